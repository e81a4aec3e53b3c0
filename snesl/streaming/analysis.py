"""Puts each shared sequence of one graph of kernels in its class, and replays what it can."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from snesl.flatten.entry import Code
from snesl.fuse.hosted import Hosted
from snesl.fuse.planning import Steps, Wiring
from snesl.fuse.ports import Source
from snesl.stream_code import ir as flat
from snesl.stream_code.ir import Stream
from snesl.streaming.conflicts import MOST_HALVES, Conflict, conflicts
from snesl.streaming.ends import Ends
from snesl.streaming.findings import Wording, purpose_of
from snesl.streaming.levels import Level, Nesting
from snesl.streaming.narrowing import Narrower
from snesl.streaming.needs import Wait
from snesl.streaming.network import Network, argument_number
from snesl.streaming.replay import Replayer, UnrepeatableError
from snesl.streaming.waits import Waits
from snesl_runtime.plan import Control, Finding, Holding, Purpose, Role


@dataclass(slots=True)
class Outcome:
    wiring: Wiring
    findings: list[Finding] = field(default_factory=list)
    purposes: dict[Stream, Purpose] = field(default_factory=dict)  # Of queues that may grow.
    reread: dict[int, Finding] = field(default_factory=dict)  # By argument.
    depends_on_printing: bool = False
    troubled: set[flat.Rate] = field(default_factory=set)  # Of the streams that do not just stream.


class Analysis:
    def __init__(
        self, code: Code, steps: Steps, wording: Wording, rounding: Collection[int]
    ) -> None:
        self._wiring, self._wording, self._rounding = Wiring(code.program, steps), wording, rounding
        self._halves = list(MOST_HALVES)
        self._ends = Ends(code.program)
        self._nesting, self._narrower = Nesting(self._ends), Narrower(code.b, steps)
        self._top = self._nesting.row_of(code.b.top)

    def outcome(self, pipes: Collection[int], is_printed: bool, chunks: Purpose) -> Outcome:
        """For a run in which those arguments can be read only once. `chunks` is the purpose of
        the queues that have no other."""
        outcome, size = Outcome(self._wiring), len(self._wiring.steps)
        replayer = Replayer(self._ends, self._top, self._narrower, size, pipes, self._rounding)
        while self._replay_one(outcome, replayer, is_printed):
            pass
        if outcome.wiring is not self._wiring:
            outcome.wiring = self._narrower.pruned(outcome.wiring)
        network = Network(outcome.wiring)
        self._note_rows(outcome, network, is_printed)
        self._note_vectors(outcome, network)
        self._note_procedures(outcome)
        self._note_streaming(outcome, network)
        purposes = dict.fromkeys([*network.writers, *network.readers], chunks) | outcome.purposes
        outcome.wiring = replace(outcome.wiring, purposes=purposes)
        return outcome

    def _conflicts(self, waits: Waits) -> Iterator[Conflict]:
        """Each is one that would be left if the queues of those before it could grow."""
        unbounded = set[int]()
        has_found = True
        while has_found:
            has_found = False
            for conflict in conflicts(waits, lambda port: id(port) in unbounded, self._halves):
                held = [id(wait.held_by) for wait in conflict.cycle if wait.held_by]
                if conflict.forks and unbounded.isdisjoint(held):
                    yield conflict
                    has_found = True
                    unbounded.add(id(conflict.forks[0].held_by))

    def _replay_one(self, outcome: Outcome, replayer: Replayer, is_printed: bool) -> bool:
        """If nothing is left to replay, it notes what must be buffered."""
        network, refused = Network(outcome.wiring), []
        waits = Waits(network, self._ends, self._top, is_printed, spares_heads=True)
        for conflict in self._conflicts(waits):
            first = conflict.cycle[0]
            outcome.depends_on_printing |= conflict.printed_later is not None
            outcome.troubled.update(x.stream.rate for x in conflict.forks if x.stream)
            for fork in conflict.forks:
                try:
                    wiring = replayer.replay(
                        network, fork, _cause(conflict, fork), is_after=bool(first.late)
                    )
                except UnrepeatableError as error:
                    refusal = error
                else:
                    self._note_replay(outcome, wiring, self._wording.replayed(conflict))
                    return True
            refused.append((conflict, self._wording.buffered(conflict, refusal)))
        for conflict, finding in refused:
            self._buffer(outcome, conflict, finding)
        return False

    def _note_replay(self, outcome: Outcome, wiring: Wiring, finding: Finding) -> None:
        outcome.wiring = wiring
        outcome.findings.append(finding)
        for stream in wiring.readings:
            outcome.reread.setdefault(argument_number(stream), finding)

    def _buffer(self, outcome: Outcome, conflict: Conflict, finding: Finding) -> None:
        outcome.findings.append(finding)
        for stream in (wait.stream for wait in conflict.cycle if wait.held_by and wait.stream):
            outcome.purposes.setdefault(stream, purpose_of(finding))
            outcome.troubled.add(stream.rate)

    def _note_rows(self, outcome: Outcome, network: Network, is_printed: bool) -> None:
        levels = list(self._inner_levels(network))
        is_buffered = any(x.holding is Holding.BUFFERS_WHOLE for x in outcome.findings)
        if not is_buffered and any(map(self._ends.is_head, network.writers)):
            levels.append(self._top)  # What is left there waits for the first few rows.
        for level in levels:
            for conflict in self._conflicts(Waits(network, self._ends, level, is_printed)):
                finding = self._wording.buffered_in_row(conflict, level.is_gap)
                self._buffer(outcome, conflict, finding)

    def _note_procedures(self, outcome: Outcome) -> None:
        for node in (step.node for step in outcome.wiring.steps if isinstance(step, Hosted)):
            if isinstance(node.how, flat.Sorting):
                outcome.findings.append(self._wording.stored(node))
                continue
            if node.how.buffered:
                outcome.findings.append(self._wording.passed(node, node.how.buffered))
            if node.how.control is Control.CALL:
                outcome.findings.append(self._wording.recursion(node, node.how.name))

    def _inner_levels(self, network: Network) -> Iterator[Level]:
        rates = {stream.rate for stream in network.writers}
        seen = {(self._top.own, self._top.coarse)}
        for level in self._nesting.rows():
            if (level.own, level.coarse) not in seen and not rates.isdisjoint(level.own):
                seen.add((level.own, level.coarse))
                if any(map(level.is_fine, rates)):
                    yield level
        for party in network.parties:
            for port in party.inputs:
                if port.role is Role.AHEAD and (value := port.source.stream):
                    ends = party.descriptor and party.descriptor.streams[-1]
                    rows = ends.rate if ends else flat.lineage(value.rate)[1]
                    yield self._nesting.gap(value.rate, rows)

    def _note_vectors(self, outcome: Outcome, network: Network) -> None:
        addresses = (x for x in reversed(self._ends.nodes) if isinstance(x, flat.Address))
        tabs = {Source.of(x.value).streams[0].serial: x for x in addresses}
        for stream, readers in network.readers.items():
            for _, port in readers:
                if port.role is Role.KEEP and port.count:
                    finding = self._wording.stored(tabs.get(stream.serial), port.count, stream)
                    outcome.purposes[stream] = purpose_of(finding)
                    if not self._ends.is_short(port.count):
                        outcome.findings.append(finding)
                        outcome.troubled.add(stream.rate)

    def _note_streaming(self, outcome: Outcome, network: Network) -> None:
        for stream, readers in network.readers.items():
            is_shared = len({party for party, _ in readers}) > 1
            if is_shared and self._top.is_fine(stream.rate) and stream.rate not in outcome.troubled:
                outcome.findings.append(self._wording.streams(stream.rate))


def _cause(conflict: Conflict, fork: Wait) -> Hashable:
    """Is equal for readers that could share a pass."""
    if printed := conflict.printed_later:
        return tuple(takewhile(lambda key: key is not None, printed.path))
    first = conflict.cycle[0]
    return first.stream if first.late else (conflict.out_of_step, fork.side)

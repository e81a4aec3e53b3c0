"""Gives a reader that would hold a queue up its own copy of the kernels that fill the queue.

Before:  s = scan(x)    m = sum(s)    y = s - m
After:   s = scan(x)    m = sum(s)    s' = scan(x')    y = s' - m

The copy reaches down to ranges, vectors and arguments, which are read again. Values that have been
worked out once, such as `m`, are shared. It declines where something cannot be done twice.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace

from snesl.fuse.hosted import Hosted
from snesl.fuse.kernels import Fused
from snesl.fuse.planning import Steps, Wiring
from snesl.fuse.ports import InputPort, Source
from snesl.stream_code import ir as flat
from snesl.stream_code.ir import Stream
from snesl.streaming.ends import Ends, ends_late
from snesl.streaming.levels import Level
from snesl.streaming.narrowing import Narrower, changes_a_table, live_steps, rounds
from snesl.streaming.needs import Wait
from snesl.streaming.network import Network, Party
from snesl.streaming.waits import follows_watermark, serials
from snesl_runtime.plan import Role

# Replays can multiply: `s ++ s` of `s ++ s`, and so on. The plan may grow by this factor.
_MOST_GROWTH = 16


class UnrepeatableError(Exception):
    """Its message says why the sequence cannot be replayed."""

    def __init__(self, reason: str, pipe: int | None = None) -> None:
        super().__init__(reason)
        self.pipe = pipe  # The argument that is to blame.


@dataclass(slots=True)
class _Pass:
    """One further pass, which readers that wait for the same thing share."""

    copies: dict[Stream, Stream] = field(default_factory=dict)
    readings: dict[int, int] = field(default_factory=dict)  # The new one for each earlier one.
    takers: set[tuple[int, str]] = field(default_factory=set)  # Each port joins it once at most.


class Replayer:
    def __init__(
        self,
        ends: Ends,
        top: Level,
        narrower: Narrower,
        kernels: int,
        pipes: Collection[int],
        rounding: Collection[int],
    ) -> None:
        """`rounding` has the procedures whose floats may depend on how their rows are batched."""
        self._rounding = rounding
        self._ends, self._top, self._narrower, self._pipes = ends, top, narrower, pipes
        self._allowance = _MOST_GROWTH * (kernels + 1)  # Of copies.
        self._passes: dict[Hashable, _Pass] = {}
        self.reading_numbers = itertools.count(1)

    def replay(self, network: Network, fork: Wait, cause: Hashable, is_after: bool) -> Wiring:
        """`is_after` says that the first pass is over when this one starts."""
        assert fork.held_by
        port = fork.held_by
        if port.role is Role.BOUNDS:  # It goes where the kernel's own descriptor does.
            port = next(x for x in fork.party.inputs if x.role is Role.ENDS)
        reader = fork.party.result.stream if fork.party.result else next(iter(fork.party.outputs))
        taker, earlier = (reader.serial, port.name), self._passes.get(cause)
        if not earlier or taker in earlier.takers or port.source.stream in earlier.copies.values():
            earlier = _Pass()
        pass_ = _Pass(dict(earlier.copies), dict(earlier.readings), earlier.takers | {taker})
        copier = _Copier(self, network, pass_, is_after)
        wiring = copier.rewired(fork.party, port)
        if len(copier.kernels) >= self._allowance:
            raise UnrepeatableError("replaying it would take too many passes")
        self._allowance -= len(copier.kernels) + (not earlier.takers)
        self._passes[cause] = pass_
        return wiring

    def is_copied(self, stream: Stream, is_watermark: bool, is_after: bool) -> bool:
        if isinstance(stream, flat.Given):
            return False
        if self._top.is_fine(stream.rate):
            return True
        return (
            is_watermark and not is_after and ends_late(stream) and not self._ends.is_short(stream)
        )

    def repeatable(self, party: Party) -> Fused | Hosted | None:
        """The part of a kernel that may run twice; None for an argument."""
        if party.argument in self._pipes:
            raise UnrepeatableError(
                "comes from a pipe, which can be read only once", party.argument
            )
        if isinstance(party.step, Hosted):
            if party.step.node.procedure in self._rounding:
                raise UnrepeatableError(
                    "a loop or recursion that folds floats could round it in another way"
                )
            return party.step
        if party.step is None:
            return None
        tables = [x for x in party.outputs if changes_a_table(x)]
        if not tables:
            return party.step
        others = [x for x in party.outputs if x not in tables]
        if all(self._top.is_fine(x.rate) for x in tables):  # Each copy gets its own tables.
            kernel = None if any(map(rounds, tables)) else party.step
        else:
            is_exact = not any(rounds(x) and not x.is_uniform for x in others)
            kernel = self._narrower.narrowed(party.step, others) if is_exact else None
        if kernel is None:
            raise UnrepeatableError("a fold by index, which cannot be repeated, helps to make it")
        return kernel


class _Copier:
    def __init__(self, replayer: Replayer, network: Network, pass_: _Pass, is_after: bool) -> None:
        self._replayer, self._network, self._is_after = replayer, network, is_after
        self._pass = pass_
        self.kernels: list[Fused | Hosted] = []
        self._made: set[Stream] = set()
        self._readings = dict(network.wiring.readings)

    def rewired(self, reader: Party, port: InputPort) -> Wiring:
        assert port.source.stream
        program, kernels = self._network.wiring.program, list(self._network.wiring.steps)
        copy = self._copy(port.source.stream)
        if reader.step:
            moved = replace(port, source=replace(port.source, stream=copy))
            inputs = tuple(moved if x is port else x for x in reader.step.inputs)
            new = replace(reader.step, inputs=inputs)
            kernels = [new if each is reader.step else each for each in kernels]
        else:
            results = tuple(
                replace(x, stream=_under_gates(x.stream, copy)) if x is reader.result else x
                for x in program.results
            )
            program = replace(program, results=results)
        steps = _with_covered_bounds([*kernels, *self.kernels])
        return Wiring(program, live_steps(program, steps), self._readings)

    def _copy(self, stream: Stream) -> Stream:
        copies = self._pass.copies
        if (known := copies.get(stream)) and (
            known in self._made or known in self._network.writers
        ):
            return known
        party = self._network.writers[stream]
        if known and party.argument is not None:
            return known
        if kernel := self._replayer.repeatable(party):
            self._copy_kernel(party, kernel)
        else:
            copies[stream] = self._argument(stream)
        return copies[stream]

    def _argument(self, stream: Stream) -> Stream:
        copy, earlier = replace(stream), self._readings.get(stream, 0)
        if earlier not in self._pass.readings:
            self._pass.readings[earlier] = next(self._replayer.reading_numbers)
        self._readings[copy] = self._pass.readings[earlier]
        self._made.add(copy)
        return copy

    def _copy_kernel(self, party: Party, kernel: Fused | Hosted) -> None:
        inputs = tuple(self._copy_port(party, port) for port in kernel.inputs)
        outputs = tuple(replace(port, stream=replace(port.stream)) for port in kernel.outputs)
        for old, new in zip(kernel.outputs, outputs, strict=True):
            self._pass.copies[old.stream] = new.stream
            self._made.add(new.stream)
        self.kernels.append(replace(kernel, inputs=inputs, outputs=outputs))

    def _copy_port(self, party: Party, port: InputPort) -> InputPort:
        def copied(stream: Stream, is_watermark: bool) -> Stream:
            is_copied = self._replayer.is_copied(stream, is_watermark, self._is_after)
            return self._copy(stream) if is_copied else stream

        stream = port.source.stream and copied(port.source.stream, follows_watermark(party, port))
        gates = tuple(copied(gate, True) for gate in port.source.gates)
        return replace(port, source=Source(stream, gates))


def _with_covered_bounds(steps: Steps) -> Steps:
    """A kernel reads the bounds of an append's sides without waiting, since its own descriptor was
    made from them. Another copy of them could be behind, so it must read those very streams."""
    writers = {port.stream: step for step in steps for port in step.outputs}

    def covered(step: Fused | Hosted, port: InputPort) -> InputPort:
        if port.role is not Role.BOUNDS:
            return port
        (ends,) = (x.source.stream for x in step.inputs if x.role is Role.ENDS)
        assert ends
        sides = (x.source for x in writers[ends].inputs)
        return replace(port, source=next(x for x in sides if serials(x) == serials(port.source)))

    return [replace(x, inputs=tuple(covered(x, port) for port in x.inputs)) for x in steps]


def _under_gates(stream: Stream, copy: Stream) -> Stream:
    if isinstance(stream, flat.Queued):
        return replace(stream, value=_under_gates(stream.value, copy))
    return copy

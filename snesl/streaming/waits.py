"""Who waits for whom while one row of a level lasts.

A party that goes through the row's fine elements drags along the writers of what it reads, and the
readers of what it writes, since queues are bounded. That alone never blocks. A wait is *late* if
the other party must finish the row first, as for a fold's result.
"""

from __future__ import annotations

from collections.abc import Iterator

from snesl.fuse.ports import PULLS, InputPort, Source
from snesl.stream_code import ir as flat
from snesl.stream_code.ir import Stream
from snesl.streaming.ends import DERIVED, Ends, ends_late, is_known_ahead, sides, takes_fixed_few
from snesl.streaming.levels import Level, is_short_prefix
from snesl.streaming.needs import Goal, Late, Wait
from snesl.streaming.network import Network, Party
from snesl.streaming.printing import printing_waits
from snesl.streaming.shifts import Shifts
from snesl_runtime.plan import Part, Role


class Waits:
    def __init__(
        self,
        network: Network,
        ends: Ends,
        level: Level,
        is_printed: bool,
        spares_heads: bool = False,
    ) -> None:
        """With `spares_heads`, the first few rows of a sequence count as taking no room."""
        self._spares_heads = spares_heads
        self.network, self.level, self.shifts = network, level, Shifts(ends, level)
        self._ends = ends
        results = network.wiring.program.results
        self._lists = {x.path: x.stream for x in results if x.part is Part.ENDS}
        self._known: dict[tuple[Party, Goal], list[Wait]] = {}
        self._printing = printing_waits(network.taps, level) if is_printed else {}

    def of(self, party: Party, goal: Goal) -> list[Wait]:
        if (party, goal) not in self._known:
            waits = [x for port in party.inputs for x in self._for_input(party, port, goal)]
            if goal is not Goal.START:
                waits += self._for_room(party)
            self._known[party, goal] = waits + self._printing.get(party, [])
        return self._known[party, goal]

    # Readers wait for writers

    def _for_input(self, party: Party, port: InputPort, goal: Goal) -> Iterator[Wait]:
        source, stream = port.source, port.source.stream
        if stream is None or port.role is Role.BOUNDS:  # The kernel's own descriptor covers those.
            return
        if self._spares_heads and any(map(self._ends.is_head, source.streams)):
            for each in source.streams:
                yield from self._wait(each, Goal.START, None, 0, None)
            return
        shifts = self.shifts.through_gates(source)
        for extra, side in self._sides_read(party, port):
            start = self._to_port(party, port) + extra
            for gate, shift in zip(source.gates, shifts, strict=False):
                yield from self._wait(gate, *self._watermark(gate, goal), start + shift, side)
            for need in self._needs(party, port, goal):
                yield from self._wait(stream, *need, start + shifts[-1], side)

    def _needs(
        self, party: Party, port: InputPort, goal: Goal
    ) -> Iterator[tuple[Goal, Late | None]]:
        level, stream = self.level, port.source.stream
        assert stream is not None
        is_own = stream.rate in level.own and not level.is_gap
        is_peek = port.role is Role.STARTED and not follows_watermark(party, port)
        is_search = is_peek and is_own and not self._ends.starts_promptly(stream)
        if is_search or (level.is_fine(stream.rate) and self._is_needed_whole(party, port, goal)):
            yield Goal.THROUGH, Late.VALUE
        elif is_peek and not level.is_fine(stream.rate):
            yield Goal.START, None
        elif level.is_fine(stream.rate) or follows_watermark(party, port):
            yield self._watermark(stream, goal)
        elif port.role is Role.AHEAD and stream.rate in level.own:
            yield Goal.NEXT, Late.LOOK_AHEAD
        elif is_own and self._is_late(stream):
            yield Goal.THROUGH, Late.VALUE
        elif is_own or (level.is_gap and not stream.is_uniform):
            yield (Goal.NEXT if goal is Goal.NEXT else Goal.START), None
        if port.role is Role.ENDS and any(self._looks_ahead(x) for x in party.inputs):
            yield Goal.NEXT, Late.LOOK_AHEAD

    def _looks_ahead(self, port: InputPort) -> bool:
        stream = port.source.stream
        return port.role is Role.AHEAD and stream is not None and stream.rate in self.level.own

    def _is_needed_whole(self, party: Party, port: InputPort, goal: Goal) -> bool:
        """Whether it takes from a fine stream something that the row needs as a whole: a vector,
        or a few entries that may lie anywhere in the row."""
        if self.level.is_gap or follows_watermark(party, port):
            return False
        if port.role is Role.KEEP:
            return port.count is not None and port.count.rate in self.level.own
        is_prefix = goal is Goal.START and self._admits_few(port, flat.CappedEnds)
        return is_prefix or self._admits_few(port, flat.AgreedEnds)

    def _admits_few(self, port: InputPort, kind: type[Stream]) -> bool:
        gates = (x for x in port.source.gates if isinstance(x, kind) and x.rate in self.level.own)
        return any(map(self._ends.is_short, gates))

    def _watermark(self, stream: Stream, goal: Goal) -> tuple[Goal, None]:
        """What it takes of a stream's writer to keep pace with the reader."""
        if goal is Goal.START:
            return goal, None
        if self.level.is_fine(stream.rate):
            return Goal.THROUGH, None
        elements = self._ends.elements(stream)
        moves = not is_known_ahead(stream) and (elements is None or self.level.is_fine(elements))
        return (goal if moves or goal is Goal.NEXT else Goal.START), None

    def _is_late(self, stream: Stream) -> bool:
        writer = self.network.writers.get(stream)
        return ends_late(stream) or bool(writer and writer.outputs[stream] is Role.ROW)

    def _wait(
        self,
        stream: Stream,
        goal: Goal,
        late: Late | None,
        shift: int,
        side: tuple[int, int] | None,
    ) -> Iterator[Wait]:
        if writer := self.network.writers.get(stream):
            is_element = not late and writer.outputs[stream] is not Role.ROW
            halves = self._halves_of_elements(writer) if is_element else []
            shift -= self._to_output(writer, stream)
            yield Wait(writer, goal, stream, late, shift, None, side, tuple(halves))

    def _sides_read(
        self, party: Party, port: InputPort
    ) -> list[tuple[int, tuple[int, int] | None]]:
        """For each way in which the port is used: a further shift, and the side of an append."""
        if port.count and (found := self._ends.side_counted_by(port.count)):
            return [(0, (found[0].serial, found[1]))]
        made = next(iter(party.outputs), None)
        if not isinstance(made, flat.AppendedEnds | flat.AgreedEnds):
            return [(0, None)]
        is_append = isinstance(made, flat.AppendedEnds)
        return [
            (self.shifts.own(made, i), (made.serial, i) if is_append else None)
            for i, side in enumerate(sides(made))
            if serials(Source.of(side)) == serials(port.source)
        ]

    # Writers wait for readers

    def _for_room(self, party: Party) -> Iterator[Wait]:
        for stream in party.outputs:
            readers = self.network.readers[stream]
            if not self.level.is_fine(stream.rate) or is_short_prefix(stream.rate, self.level):
                continue
            if any(self._keeps_whole_row(port) for _, port in readers):
                continue  # The program has asked for a vector, and the queue is its storage.
            for reader, port in readers:
                is_head = self._spares_heads and any(map(self._ends.is_head, port.source.gates))
                if is_head or self._admits_few(port, flat.AgreedEnds) or _is_set_aside(port):
                    continue
                inward = self._to_port(reader, port) + self.shifts.through_gates(port.source)[-1]
                for extra, side in self._sides_read(reader, port):
                    shift = self._to_output(party, stream) - inward - extra
                    halves = self._first_halves(reader, port)
                    halves += [side[0]] if side and side[1] == 0 else []
                    yield Wait(reader, Goal.THROUGH, stream, None, shift, port, side, (*halves,))

    def _first_halves(self, party: Party, port: InputPort) -> list[int]:
        if party.result:
            return [
                x for ends in self._outer_lists(party.result) for x in self._ends.first_halves(ends)
            ]
        if port.role in PULLS and port.count:
            return self._ends.first_halves(port.count)
        return self._halves_of_elements(party) if port.role in (Role.ELEMENT, Role.AHEAD) else []

    def _halves_of_elements(self, party: Party) -> list[int]:
        ends = party.descriptor and party.descriptor.stream
        return self._ends.first_halves(ends) if ends else []

    def _keeps_whole_row(self, port: InputPort) -> bool:
        return port.role is Role.KEEP and bool(port.count and port.count.rate in self.level.coarse)

    def _outer_lists(self, result: flat.Result) -> list[Stream]:
        return [self._lists[result.path[:i]] for i, key in enumerate(result.path) if key is None]

    # Shifts inside a party, from its elements to a port

    def _to_rows(self, party: Party) -> int:
        descriptor = party.descriptor
        if not party.step or not descriptor or not descriptor.stream:
            return 0
        return -self.shifts.through_gates(descriptor)[-1] - self.shifts.across(descriptor.stream)

    def _to_output(self, party: Party, stream: Stream) -> int:
        return self._to_rows(party) if party.outputs[stream] is Role.ROW else 0

    def _to_port(self, party: Party, port: InputPort) -> int:
        if party.result:
            return sum(map(self.shifts.across, self._outer_lists(party.result)))
        if port.role in PULLS and port.count:
            return self.shifts.across(port.count)
        return self._to_rows(party) if port.role in (Role.ENDS, Role.ROW, Role.BOUNDS) else 0


def follows_watermark(party: Party, port: InputPort) -> bool:
    made = next(iter(party.outputs), None)
    if isinstance(made, flat.KeptEnds | flat.CappedEnds):
        return serials(Source.of(made.ends)) == serials(port.source)
    return isinstance(made, DERIVED) or port.role is Role.ENDS or port.counts_elements


def _is_set_aside(port: InputPort) -> bool:
    """The scheduler copies the few entries of such a prefix out of their queue."""
    return any(isinstance(x, flat.CappedEnds) and takes_fixed_few(x) for x in port.source.gates)


def serials(source: Source) -> list[int]:
    return [stream.serial for stream in source.streams]

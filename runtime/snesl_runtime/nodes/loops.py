"""The nodes that run the rounds of loops which one thread cannot run alone."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from snesl_runtime.memory import Block
from snesl_runtime.nodes.invocations import COUNT, InvocationNode
from snesl_runtime.nodes.recording import GO, Recorder
from snesl_runtime.plan import Invocation, Role, Slot
from snesl_runtime.scheduling.entries import Entries, Values
from snesl_runtime.scheduling.queues import NEVER, Queue
from snesl_runtime.scheduling.scheduler import Patience, Task

if TYPE_CHECKING:
    from snesl_runtime.running.network import Frame

_LOW, _ENDS = (Slot.LOW, 0), (Slot.ENDS, 0)


class RepeatNode(InvocationNode):
    """A loop with one row. A round gives the next state, and says whether another is due."""

    def _take(self, rows: int) -> Task:
        frame, values, sieve = self._frame, self._given(1), _Sieve(self._step)
        step, shared = self._step, frame.shared
        recorder = Recorder(step, shared.procedures[step.procedure], frame.memory, shared.launches)
        while values[GO].read(frame.memory, "u1")[0]:
            recording = recorder.recording
            values |= yield from frame.run(step.procedure, values, 1, recording=recording)
            if sieve.sift(values, frame) and recording:
                recording.spoil()
            values = recorder.after_round(values)
        self._deliver(values, Slot.STATE, 0, 1)
        self._advance(1)


class RepeatRowsNode(InvocationNode):
    """A round writes the rows that have finished to their places, and packs the others."""

    def _take(self, rows: int) -> Task:
        frame, values, sieve = self._frame, self._given(rows) | self._targets(), _Sieve(self._step)
        pins: list[set[Block]] = [set() for _ in self.outputs]
        active = rows
        while active:
            values[COUNT] = frame.number(active)
            results = yield from frame.run(self._step.procedure, values, active)
            for i, kept in enumerate(pins):
                kept |= results.pop((Slot.TARGET, i)).pins
            values |= results
            active = results[Slot.STATE, 0].count
            sieve.sift(values, frame)
        for queue, kept in zip(self.outputs, pins, strict=True):
            queue.publish_pinned(self._row + rows, frozenset(kept))
        self._advance(rows)


class WalkNode(InvocationNode):
    """A loop over the elements of a stream. The procedure takes whole rows side by side, or else
    as much of one row as has come, and then the state waits here for the rest."""

    def __init__(self, step: Invocation, frame: Frame) -> None:
        super().__init__(step, frame)
        self._ends = self._readers[Role.ENDS][_ENDS]
        self._by_row.append(self._ends)
        self._position = 0
        self._carry: Values = {}
        self._sieve = _Sieve(step)
        self._writes_states = step.outputs[0].role is Role.ELEMENT
        # Its reader may want only a few states of very many, so it starts with a few.
        self._stride = step.first_stride or NEVER
        if step.first_stride:
            self._patience = Patience.GRADUAL

    def _next_work(self) -> Task | None:
        ends, row = self._ends, self._row
        row_inputs = self._readers[Role.ROW].values()
        uniforms = self._readers[Role.UNIFORM].values()
        if any(x.limit() <= row for x in row_inputs) or not all(
            x.limit() or x.is_complete() for x in uniforms
        ):
            return None
        reach = self._reach()
        rows = self._rows_within(min(self._ready_rows(), 1 if self._carry else NEVER), reach)
        if rows:
            return self._take(rows)
        reach = min(reach, self._end_of(row) if row < ends.limit() else ends.watermark())
        return self._take_piece(reach) if reach >= self._position + self._fewest() else None

    def _fewest(self) -> int:
        """Of the elements of a row that goes on."""
        return 1

    def _reach(self) -> int:
        limits = [reader.limit() for reader in self._readers[Role.ELEMENT].values()]
        limits += [queue.make_room() for queue in self.outputs if self._writes_states]
        return min([*limits, self._position + self._stride])

    def _end_of(self, row: int) -> int:
        return int(self._ends.queue.read(row, row + 1)[0])

    def _rows_within(self, rows: int, reach: int) -> int:
        if not rows or self._end_of(self._row + rows - 1) <= reach:
            return rows
        return bisect_right(range(self._row, self._row + rows - 1), reach, key=self._end_of)

    def _take(self, rows: int) -> Task:
        ends = self._ends.queue.entries(self._row, self._row + rows)
        results = yield from self._run(rows, ends, self._end_of(self._row + rows - 1))
        self._carry = {}
        if not self._writes_states:
            self._deliver(results, Slot.STATE, 0, rows)
        self._advance(rows)

    def _take_piece(self, stop: int) -> Task:
        results = yield from self._run(1, self._frame.number(stop), stop)
        self._carry = {name: x for name, x in results.items() if name[0] is Slot.STATE}
        self._sieve.sift(self._carry, self._frame)

    def _run(self, rows: int, ends: Entries, stop: int) -> Generator[Task, object, Values]:
        frame, start, number = self._frame, self._position, self._frame.number
        given = self._given(rows) | self._carry | {_ENDS: ends, _LOW: number(start)}
        given |= {COUNT: number(rows), **(self._targets() if self._writes_states else {})}
        for name, reader in self._readers[Role.ELEMENT].items():
            pins = reader.queue.entries(start, stop).pins
            given[name] = replace(number(reader.queue.address()), pins=pins)
        results = yield from frame.run(self._step.procedure, given, rows)
        for i, queue in enumerate(self.outputs if self._writes_states else ()):
            queue.publish_pinned(stop, results[Slot.TARGET, i].pins)
        for reader in self._readers[Role.ELEMENT].values():
            reader.advance(stop)
        self._position, self._stride = stop, min(2 * self._stride, NEVER)
        self.turns += self._patience is Patience.GRADUAL
        frame.note(stop)
        return results

    def starved_queues(self) -> Iterable[Queue]:
        return [*super().starved_queues(), *self._ends.unfinished_queues()]


class PiecesNode(WalkNode):
    """Takes up to a chunk at a time, or waits for more if its state asks. The scheduler then makes
    the queues as long as that needs."""

    def _fewest(self) -> int:
        state = self._carry or self._given(1)
        return max(int(state[Slot.STATE, 0].read(self._frame.memory, "i8")[0]), 1)

    def _reach(self) -> int:
        self._stride = max(self._fewest(), self._frame.sizes.inner_chunk)
        return super()._reach()

    def starved_queues(self) -> Iterable[Queue]:
        elements = self._readers[Role.ELEMENT].values()
        return [
            *super().starved_queues(),
            *(x for each in elements for x in each.unfinished_queues()),
        ]


class _Sieve:
    """Lets go of the storage that a loop's state no longer names.

    A state that is now the old vector and now a new one is taken to name both, so what it pins
    would grow with each round. Reading the addresses back costs time, so this waits for growth.
    """

    def __init__(self, step: Invocation) -> None:
        self._most = dict.fromkeys(step.addresses, 2)

    def sift(self, values: Values, frame: Frame) -> bool:
        """Whether it has looked at any address."""
        grown = [i for i, most in self._most.items() if len(values[Slot.STATE, i].pins) > most]
        for index in grown:
            entries = values[Slot.STATE, index]
            named = entries.read(frame.memory, "u8")
            pins = frozenset(x for x in entries.pins if x.is_named_by(named))
            values[Slot.STATE, index] = replace(entries, pins=pins)
            self._most[index] = max(2 * len(pins), 2)
        return bool(grown)

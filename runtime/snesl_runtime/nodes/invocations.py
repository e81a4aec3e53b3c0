"""What the nodes that run procedures have in common: those of recursion, and those of loops.

They wait until nothing else can move, so that a batch has all the rows that it can have. Values
stay on the device, and a vector goes in and out as its handle.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

from snesl_runtime.plan import Invocation, Name, Role, Slot
from snesl_runtime.scheduling.entries import Values
from snesl_runtime.scheduling.queues import Queue, Reader
from snesl_runtime.scheduling.scheduler import Node, Patience, Task

if TYPE_CHECKING:
    from snesl_runtime.running.network import Frame

COUNT = (Slot.COUNT, 0)
_ROLES = (Role.UNIFORM, Role.ROW, Role.ELEMENT, Role.ENDS)


class InvocationNode(Node):
    _patience = Patience.LOOP

    def __init__(self, step: Invocation, frame: Frame) -> None:
        queues = frame.queues
        super().__init__([queues[port.stream] for port in step.outputs])
        self._step, self._frame, self._row = step, frame, 0
        self.inputs = [Reader.of(self, port, queues) for port in step.inputs]
        self._readers: dict[Role, dict[Name, Reader]] = {role: {} for role in _ROLES}
        for name, port, reader in zip(step.names, step.inputs, self.inputs, strict=True):
            self._readers[port.role][name] = reader
        self._by_row = [*self._readers[Role.ROW].values()]

    def patience(self) -> Patience:
        return Patience.HOARDING if self.is_hoarding(self._frame.sizes) else self._patience

    def attempt(self, takes_scraps: bool) -> bool:
        if self._finish_if_drained():
            return True
        self.work = self._next_work()
        self.is_awake = self.work is not None
        return self.is_awake

    def _next_work(self) -> Task | None:
        rows = self._ready_rows()
        return self._take(rows) if rows else None

    @abstractmethod
    def _take(self, rows: int) -> Task: ...

    def _finish_if_drained(self) -> bool:
        if any(x.is_drained() for x in self._by_row):
            self.finish()
        return self.is_finished

    def _ready_rows(self) -> int:
        if not all(x.limit() or x.is_complete() for x in self._readers[Role.UNIFORM].values()):
            return 0
        outputs = zip(self._step.outputs, self.outputs, strict=True)
        limits = [queue.make_room() for port, queue in outputs if port.role is Role.ROW]
        limits += [reader.limit() for reader in self._by_row]
        return min(min(limits) - self._row, self._frame.sizes.chunk)

    def _given(self, rows: int) -> Values:
        given = {k: x.queue.entries(0, x.limit()) for k, x in self._readers[Role.UNIFORM].items()}
        for name, reader in self._readers[Role.ROW].items():
            given[name] = reader.queue.entries(self._row, self._row + rows)
        return given

    def _targets(self) -> Values:
        """Where position 0 of each output would lie, for a procedure that writes there itself."""
        number = self._frame.number
        return {(Slot.TARGET, i): number(x.address()) for i, x in enumerate(self.outputs)}

    def _deliver(self, results: Values, slot: Slot, start: int, rows: int) -> None:
        for i, queue in enumerate(self.outputs):
            queue.append(results[slot, i].part(start, rows))

    def _pass(self, rows: int) -> None:
        self._row += rows
        for reader in self._by_row:
            reader.advance(self._row)

    def _advance(self, rows: int) -> None:
        self._pass(rows)
        self._finish_if_drained()

    def starved_queues(self) -> Iterable[Queue]:
        for reader in self.inputs:
            if reader.limit() <= reader.cursor:
                yield from reader.unfinished_queues()

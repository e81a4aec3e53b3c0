"""Makes the copies of a kernel in a replay round their floats alike.

A float sum depends on where its windows end, and that depends on what else is running. So whichever
copy comes first to a stretch of the data notes its launch, and the others repeat that launch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from snesl_runtime.devices.base import ELEMENT_LIMIT, ROW_ROOM
from snesl_runtime.nodes.kernels import KernelNode
from snesl_runtime.plan import Role, Step
from snesl_runtime.scheduling.launching import BY_ROW, Launches
from snesl_runtime.scheduling.queues import Queue, Reader
from snesl_runtime.scheduling.sizes import Sizes


@dataclass(frozen=True, slots=True)
class Launch:
    view: list[int]
    limits: list[int]  # How far it may read each input.
    rooms: list[int]  # How far it may write each output.


class TwinNode(KernelNode):
    def __init__(
        self,
        launches: Launches,
        step: Step,
        queues: Sequence[Queue],
        sizes: Sizes,
        note: Callable[[int], None],
        log: list[Launch],
    ) -> None:
        """The twins share the log."""
        super().__init__(launches, step, queues, sizes, note)
        self._log, self._done = log, 0

    @property
    def _due(self) -> Launch | None:
        return self._log[self._done] if self._done < len(self._log) else None

    def attempt(self, takes_scraps: bool) -> bool:
        if (due := self._due) is None:
            return super().attempt(takes_scraps)
        if self._finish_if_drained():
            return True
        for queue, room in zip(self.outputs, due.rooms, strict=True):
            # Then it lacks room only while a reader is behind, which the scheduler can see.
            while queue.make_room() < room and queue.slots < 2 * (room - queue.end + 1):
                queue.grow()
        if any(self._lacking(due)) or any(self.full_queues()):
            self.is_awake = False
            return False
        self._done += 1
        super()._fire(due.view)
        self._finish_if_drained()
        return True

    def _view(self) -> list[int] | None:
        """A chunk at most, though a result that is written in place would allow more."""
        if view := super()._view():
            chunk = self._sizes.chunk
            view[ROW_ROOM] = min(view[ROW_ROOM], self._row + chunk)
            view[ELEMENT_LIMIT] = min(view[ELEMENT_LIMIT], self._position + chunk)
        return view

    def _fire(self, view: list[int]) -> None:
        starts, position = [queue.end for queue in self.outputs], self._position
        super()._fire(view)
        limits = []
        for port, reader in self._ins:
            reach = view[ROW_ROOM if port.role in BY_ROW else ELEMENT_LIMIT] + 1
            limits.append(min(reader.limit(), reach) if port.mark is None else reader.cursor)
        rooms = [
            queue.end if port.role is Role.ROW else start + self._position - position
            for (port, queue), start in zip(self._outs, starts, strict=True)
        ]
        self._log.append(Launch(view, limits, rooms))
        self._done += 1

    def _lacking(self, due: Launch) -> Iterator[Reader]:
        pairs = zip(self.inputs, due.limits, strict=True)
        return (reader for reader, limit in pairs if reader.limit() < limit)

    def starved_queues(self) -> Iterator[Queue]:
        if (due := self._due) is None:
            return super().starved_queues()
        return (queue for reader in self._lacking(due) for queue in reader.unfinished_queues())

    def full_queues(self) -> Iterator[Queue]:
        if (due := self._due) is None:
            return iter(super().full_queues())
        pairs = zip(self.outputs, due.rooms, strict=True)
        return (queue for queue, room in pairs if queue.make_room() < room)

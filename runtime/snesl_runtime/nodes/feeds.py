"""Nodes that bring arguments from the host into queues, a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.fitting.deferred import Deferred, Widened, shifted
from snesl_runtime.plan import Path
from snesl_runtime.scheduling.overlap import Overlapping
from snesl_runtime.scheduling.queues import NEVER, Queue
from snesl_runtime.scheduling.scheduler import Node
from snesl_runtime.streamed.batch_passes import Pass
from snesl_runtime.streamed.readings import Reading


def _free_slots(queue: Queue, takes_scraps: bool) -> int:
    free = queue.make_room() - queue.end
    return free if takes_scraps or 2 * free >= queue.slots else 0


def _write(queue: Queue, piece: Array, is_on_host: bool) -> None:
    if is_on_host and isinstance(piece, Widened):
        piece.write_at(queue.address() + queue.end * queue.entry_size)
    else:
        queue.write(np.asarray(piece) if isinstance(piece, Deferred) else piece)


def array_at(column: Any, path: Path) -> Array:
    """The scalars that the path leads to, or the ends of the lists."""
    for key in path:
        column = column.values if key is None else column[key]
    array: Array = column.offsets[1:] if isinstance(column, Lists) else column
    return array


class ArrayFeed(Node):
    """For a device that cannot read the array where it lies, or an array that is yet to be made."""

    def __init__(
        self,
        queue: Queue,
        array: Array,
        is_ends: bool,
        is_on_host: bool,
        bus: Overlapping | None = None,
    ) -> None:
        super().__init__([queue])
        self._array, self._is_ends, self._bus = array, is_ends, bus
        self._is_on_host = is_on_host

    def attempt(self, takes_scraps: bool) -> bool:
        (queue,) = self.outputs
        if not any(reader.holds_entries for reader in queue.readers):
            queue.base = queue.end = max(len(self._array) - 1, queue.end)
        piece = self._array[queue.end :][: _free_slots(queue, takes_scraps)]
        if len(piece):
            _write(queue, piece, self._is_on_host)
            queue.publish(queue.end + len(piece), int(piece[-1]) if self._is_ends else 0)
            if self._bus:
                self._bus.foresee(self._array[queue.end :][: len(piece)])
        if queue.end == len(self._array):
            self.finish()
        return self.is_finished or len(piece) > 0


class ByteFeed(Node):
    """Writes the bytes, if they are wanted, and the descriptor of their one row, if that is."""

    def __init__(self, reading: Reading, values: Queue | None, ends: Queue | None) -> None:
        super().__init__([queue for queue in (values, ends) if queue])
        self._values, self._ends, self._total = values, ends, 0
        self._reading = reading
        self._piece: Array = np.empty(0, np.uint8)

    def attempt(self, takes_scraps: bool) -> bool:
        free = _free_slots(self._values, takes_scraps) if self._values else NEVER
        if not len(self._piece):
            self._piece = self._reading.next_piece()
            if not len(self._piece):
                _end_the_row(self._ends, self._total)
                self.finish()
                return True
        piece, self._piece = self._piece[:free], self._piece[free:]
        self._total += len(piece)
        if self._values and free:
            self._values.write(piece)
            self._values.publish(self._total)
        if self._ends:
            self._ends.publish(0, self._total)
        return free > 0

    def finish(self) -> None:
        self._reading.stop()
        super().finish()


class Lane:
    """One queue of a `BatchFeed`, and what it has yet to take of the batch."""

    def __init__(self, queue: Queue, path: Path, is_ends: bool, is_on_host: bool) -> None:
        """The path starts at a row."""
        self.queue, self._path, self._is_ends = queue, path, is_ends
        self._is_on_host = is_on_host
        self.rest: Array = np.empty(0)
        self._elements = 0  # Of the lists in all the batches so far.

    def load(self, batch: Column) -> None:
        self.rest = array_at(batch, self._path)
        if self._is_ends and len(self.rest):
            self.rest = shifted(self.rest, self._elements)
            self._elements = int(self.rest[-1])

    def write(self, takes_scraps: bool) -> bool:
        queue = self.queue
        is_held = queue.entry_size and any(reader.holds_entries for reader in queue.readers)
        piece = self.rest[: _free_slots(queue, takes_scraps)] if is_held else self.rest
        if not len(piece):
            return False
        if is_held:
            _write(queue, piece, self._is_on_host)  # A long row is converted only now.
        else:
            queue.base = queue.end + len(piece)
        queue.publish(queue.end + len(piece), int(piece[-1]) if self._is_ends else 0)
        self.rest = self.rest[len(piece) :]
        return True


class BatchFeed(Node):
    """Writes each batch to its lanes, and the descriptor of the one row if that is wanted."""

    def __init__(self, batches: Pass, lanes: Sequence[Lane], ends: Queue | None) -> None:
        super().__init__([*(lane.queue for lane in lanes), *([ends] if ends else [])])
        self._batches, self._lanes, self._ends = batches, lanes, ends
        self._rows = 0

    def attempt(self, takes_scraps: bool) -> bool:
        has_moved = not self._unwritten()
        if has_moved:
            self._load_next()
        for lane in self._unwritten():
            has_moved |= lane.write(takes_scraps)
        return has_moved

    def _unwritten(self) -> list[Lane]:
        return [lane for lane in self._lanes if len(lane.rest)]

    def _load_next(self) -> None:
        batch = next(self._batches, None)
        if batch is None:
            _end_the_row(self._ends, self._rows)
            self.finish()
            return
        self._rows += layout.length(batch)
        for lane in self._lanes:
            lane.load(batch)
        if self._ends:
            self._ends.publish(0, self._rows)

    def full_queues(self) -> Iterable[Queue]:
        return [x.queue for x in self._unwritten() if x.queue.make_room() <= x.queue.end]

    def finish(self) -> None:
        self._batches.close()
        super().finish()


def _end_the_row(ends: Queue | None, length: int) -> None:
    if ends:
        ends.write(np.array([length], np.int64))
        ends.publish(1, length)

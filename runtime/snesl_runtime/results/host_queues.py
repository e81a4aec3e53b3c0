"""The queues that hold a whole result in host memory, so that kernels write it where it stays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.errors import RunError
from snesl_runtime.memory import Block, Claim, Memory
from snesl_runtime.plan import Purpose, Step, Stream
from snesl_runtime.scheduling.queues import Queue
from snesl_runtime.scheduling.sizes import Sizes
from snesl_runtime.wording import in_bytes

_LONGEST_COPIED = 1 << 12
_MOST_SLACK = 8  # A result that takes less than one part in so many of its block is copied out.


@dataclass(slots=True)
class Growth:
    """Of one stream of a plan's result."""

    length: int | None  # The descriptor that says how far it goes.
    last_slots: int = 0  # In the last call.


class ResultQueue(Queue):
    """Its block goes back to the device when the caller drops the result, so the next call touches
    no fresh page."""

    def __init__(self, memory: Memory, stream: Stream, sizes: Sizes, growth: Growth) -> None:
        super().__init__(memory, stream, sizes)
        self._spare = self.slots  # A compaction needs room even for elements that it will drop.
        self._claim: Claim | None = None
        self._growth = growth

    def _allocate(self, slots: int) -> Block:
        size = slots * self.entry_size
        try:
            return Block(self._memory.call.allocate(size), size)
        except RunError:
            problem = f"the result asks for {in_bytes(size)}, for {slots:,} values"
            raise RunError(self._purpose().report(f"out of memory: {problem}")) from None

    def _require_room(self, size: int) -> None:
        self._memory.require_room(size, self._purpose())

    def _purpose(self) -> Purpose:
        return Purpose("the result", self.stream.purpose.place, "take it in pieces, by `.stream`")

    def whole(self, count: int) -> Array:
        assert self.stream.type is not None
        self._growth.last_slots = self.slots
        block, size = self.block, count * self.entry_size
        if block is None or count <= _LONGEST_COPIED or _MOST_SLACK * size < block.size:
            return self.read(0, count)
        return np.asarray(_Exposed(block, self.stream.type.dtype, count))

    def make_room(self) -> int:
        expected = self._length.watermark if self._length else 0
        needed = max(expected, self.end) + self._spare
        if self._memory.cap is not None:
            self._count(max(expected, self.end))
        if needed > self.slots and (self.end or expected >= self.slots):
            # Pages that are never written cost nothing, so it can afford to grow fast.
            is_leap = self._is_known() or expected > self.slots * 2
            is_tight = self._memory.room_short_of(3 * self.slots * self.entry_size) is not None
            self._grow_to(needed if is_leap else max(needed, (2 if is_tight else 4) * self.slots))
        return self.slots

    def _grow_to(self, slots: int) -> None:
        """One whose length is not known yet takes a block for as much as last time, which saves
        moving it again. Launches see only `slots`, so they do not depend on earlier calls."""
        if self.block is None or self.block.size < slots * self.entry_size:
            self._move(0, slots if self._is_known() else max(slots, self._growth.last_slots))
        self.slots = slots

    def storage_to_take(self, addresses: Queue) -> Block | None:
        """The block that the one entry of `addresses` names, if this stream would be all of it."""
        if not (self._length and self._is_known() and addresses.pins and addresses.end):
            return None
        size, address = self._length.watermark * self.entry_size, addresses.read(0, 1).item()
        fitting = (x for x in addresses.pinned(0, 1) if x.origin == address and x.filled == size)
        return next(fitting, None) if size else None

    def take(self, storage: Block) -> None:
        self.block, self.slots = (
            Block(storage.buffer, storage.size),
            storage.filled // self.entry_size,
        )
        self.publish(self.slots)

    def _is_known(self) -> bool:
        return self._length is not None and self._length.is_done

    def _count(self, entries: int) -> None:
        """Only the pages that are written take memory."""
        self._claim = None
        self._claim = self._memory.claim(
            entries * self.entry_size, self._purpose(), is_buffer=False
        )

    def publish(self, end: int, watermark: int = 0) -> None:
        if self._memory.cap is not None:
            self._count(end)
        super().publish(end, watermark)

    def discard(self) -> None:
        super().discard()
        self._claim = None


def take_storage(step: Step, queues: Sequence[Queue]) -> bool:
    """Whether the step need not run, since it would only copy whole blocks into the result."""
    found = []
    for port in step.outputs:
        queue = queues[port.stream]
        if port.copies is None or not isinstance(queue, ResultQueue):
            return False
        if not (storage := queue.storage_to_take(queues[step.inputs[port.copies].stream])):
            return False
        found.append((queue, storage))
    for queue, storage in found:
        queue.take(storage)
    return True


class _Exposed:
    """Keeps a block for as long as an array lies in it."""

    def __init__(self, block: Block, dtype: str, count: int) -> None:
        self._block = block
        self.__array_interface__ = {
            "version": 3,
            "shape": (count,),
            "typestr": np.dtype(dtype).str,
            "data": (block.address, False),
        }

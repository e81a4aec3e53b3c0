"""Gathers a result in a GPU's memory, for as long as that has room to spare."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from snesl_runtime.devices.base import Buffer, Keeper
from snesl_runtime.devices.resident import DeviceArray
from snesl_runtime.errors import RunError
from snesl_runtime.memory import Block, Memory
from snesl_runtime.plan import Stream
from snesl_runtime.scheduling.entries import Entries
from snesl_runtime.scheduling.queues import Queue
from snesl_runtime.scheduling.sizes import Sizes
from snesl_runtime.types import Scalar

_UNASKED_BYTES = 1 << 20  # So much is taken without asking the device what it has.
_SHARE_OF_CAP = 4
_SHARE_FOR_GUESSES = 2
_MOST_SLACK = 8  # A result that takes less than one part in so many of its block is copied out.


class Allowance:
    """The bytes that all the streams of one result may take on the device."""

    def __init__(self, keeper: Keeper, memory: Memory) -> None:
        self.keeper, self.memory = keeper, memory
        self._taken = 0
        self._most: int | None = None

    def take(self, size: int, share: int = 1) -> bool:
        """Unless that would leave more than one part in `share` taken."""
        total, cap = share * (self._taken + size), self.memory.cap
        if self._most is None and total > _UNASKED_BYTES:
            self._most = self.keeper.room_for_results()
        if total > max(self._most or 0, _UNASKED_BYTES) or (cap and total > cap // _SHARE_OF_CAP):
            return False
        self._taken += size
        return True


class KeptQueue(Queue):
    """Holds one stream of values whole, so that kernels write it where it stays. If it runs short
    of room, it goes on as any other queue, with all that it has so far."""

    def __init__(
        self, allowance: Allowance, stream: Stream, sizes: Sizes, others: Sequence[Queue]
    ) -> None:
        super().__init__(allowance.memory, stream, sizes)
        self._allowance, self._others = allowance, others
        self._allowed = 0
        self.is_whole = True

    def make_room(self) -> int:
        if not self.is_whole:
            return super().make_room()
        assert self._length is not None
        expected = max(self._length.watermark, self.end)
        # A compaction needs room even for the elements that it will drop.
        needed = expected if self._length.is_done else expected + (self._sizes.slots + 1) // 2
        if (self.block is None or needed > self.slots) and not self._grow_for(needed):
            self.is_whole = False
            if self.end:  # Its reader makes room only after a turn that moves.
                self._move(0, self.end + self._sizes.slots)
        return self.slots

    def _grow_for(self, needed: int) -> bool:
        """One of unknown length is first given room for the longest stream that is complete, which
        is often what it filters."""
        assert self._length is not None
        if self._length.is_done:
            return self._reserve(needed + 1)
        longest = max((x.end for x in self._others if x.is_done and x.entry_size), default=0)
        guess = needed + longest
        return (not self.end and self._reserve(guess, _SHARE_FOR_GUESSES)) or self._reserve(
            max(needed, 2 * self.slots if self.end else 0)
        )

    def _reserve(self, slots: int, share: int = 1) -> bool:
        more = max(slots - self._allowed, 0)
        if not self._allowance.take(more * self.entry_size, share):
            return False
        self._allowed += more
        try:
            self._move(0, slots)
        except RunError:
            return False
        return True

    def _allocate(self, slots: int) -> Block:
        if not self.is_whole:
            return super()._allocate(slots)
        size = slots * self.entry_size
        return Block(self._memory.call.allocate(size), size)

    def kept(self, count: int) -> DeviceArray:
        """The first entries."""
        assert self.stream.type is not None
        size, call, block = count * self.entry_size, self._memory.call, self.block
        if block and _MOST_SLACK * size >= block.size:
            buffer = block.buffer
        else:
            buffer = call.allocate(max(size, 1))
            if block and size:
                call.copy(buffer, 0, block.buffer, 0, size)
        dtype = np.dtype(self.stream.type.dtype)
        return DeviceArray(self._allowance.keeper, buffer, buffer.address, (count,), dtype)

    def discard(self) -> None:
        super().discard()
        self._others = ()


class Store:
    """One stream, in one buffer. Ends follow a 0, which makes them offsets."""

    def __init__(self, allowance: Allowance, type_: Scalar, is_ends: bool) -> None:
        self._allowance, self._call, self._type = allowance, allowance.memory.call, type_
        self._buffer: Buffer | None = None
        self._slots, self._count = 0, int(is_ends)

    def append(self, entries: Entries, expected: int) -> bool:
        """False if there is no room. The stream will have at least `expected` entries."""
        size, count = self._type.size, self._count + entries.count
        if count > self._slots and not self._grow(max(count, expected + 1, 2 * self._slots)):
            return False
        assert self._buffer is not None
        assert entries.block is not None
        source, start = entries.block.buffer, entries.first * size
        self._call.copy(self._buffer, self._count * size, source, start, entries.count * size)
        self._count = count
        return True

    def _grow(self, slots: int) -> bool:
        size = self._type.size
        if not self._allowance.take((slots - self._slots) * size):
            return False
        try:
            buffer = self._call.allocate(slots * size)
        except RunError:
            return False
        if self._buffer is not None:
            self._call.copy(buffer, 0, self._buffer, 0, self._count * size)
        elif self._count:
            self._call.write(buffer, 0, np.zeros(1, np.int64))
        self._buffer, self._slots = buffer, slots
        return True

    def array(self) -> DeviceArray:
        """All so far."""
        if self._buffer is None:
            self._buffer = self._call.allocate(self._type.size)
            if self._count:
                self._call.write(self._buffer, 0, np.zeros(1, np.int64))
        keeper, buffer = self._allowance.keeper, self._buffer
        return DeviceArray(
            keeper, buffer, buffer.address, (self._count,), np.dtype(self._type.dtype)
        )

"""How large the queues and windows of one running plan are."""

from __future__ import annotations

from dataclasses import dataclass

_FIRST_SLOTS = 1 << 22  # A queue takes a larger chunk only once it has shown the need.
_FEWEST_SLOTS = 64
_GROWTH = 8
_CHUNKS_OF_STORAGE = 2
# Calls at one level of a recursion stay one batch while their vectors take no more than so many
# times those of the first call.
_STORAGE_GROWTH = 4


@dataclass(slots=True)
class Sizes:
    """A procedure may run thousands deep on a few values, so its queues start small."""

    chunk: int
    window: int
    slots: int  # What a queue has for now. It rises towards the chunk.
    storage_bytes: int  # Of the vectors that may wait in one queue, beyond the first.
    inner_chunk: int  # For its procedures, whose rounds cost more than a launch.
    batch_bytes: int = 0  # In a recursion, the vectors of one stream may share a block so large.
    reach: int = 0  # The furthest that a kernel has gone.

    @staticmethod
    def at_top(chunk: int, window: int, inner_chunk: int) -> Sizes:
        storage_bytes = _CHUNKS_OF_STORAGE * 8 * inner_chunk
        return Sizes(chunk, window, min(chunk, _FIRST_SLOTS), storage_bytes, inner_chunk)

    def expecting(self, entries: int, argument_bytes: int) -> Sizes:
        """For a procedure. The bytes are those of a recursion's first call, or else 0."""
        storage_bytes = max(_STORAGE_GROWTH * argument_bytes, self.storage_bytes)
        inner = Sizes(self.inner_chunk, self.window, 0, storage_bytes, self.inner_chunk)
        inner.batch_bytes = max(argument_bytes, self.batch_bytes)
        inner.slots = inner._fitting(entries)
        return inner

    def note(self, position: int) -> bool:
        """Whether the queues may now be larger."""
        self.reach, before = max(self.reach, position), self.slots
        if position >= before:
            self.slots = self._fitting(max(position, _GROWTH * before - 1))
        return self.slots > before

    def _fitting(self, entries: int) -> int:
        return min(max(1 << entries.bit_length(), _FEWEST_SLOTS), self.chunk, _FIRST_SLOTS)

"""Streams at run time: bounded queues in device memory, with one writer and any readers."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.memory import Block, Memory
from snesl_runtime.plan import Input, Leaf, Named, Stream
from snesl_runtime.scheduling.entries import Entries
from snesl_runtime.scheduling.overlap import Overlapping, bus_of
from snesl_runtime.scheduling.sizes import Sizes

NEVER = 2**63 - 1
_LEAST_TRIMMED = 1 << 12
_NO_STORAGE: frozenset[Block] = frozenset()


class Party(Protocol):
    """A writer or a reader of queues."""

    is_awake: bool  # Something that it may have been waiting for has changed.

    def lose_reader(self) -> None: ...

    def starved_queues(self) -> Iterable[Queue]: ...

    def full_queues(self) -> Iterable[Queue]: ...


class Queue:
    """Holds the entries from position `base` up to `end`, and has room up to `base + slots`."""

    def __init__(self, memory: Memory, stream: Stream, sizes: Sizes) -> None:
        self._memory, self.stream, self._sizes = memory, stream, sizes
        self.entry_size = stream.type.size if stream.type else 0
        self._full_slots = self.slots = 1 + stream.has_history
        if not stream.is_single:
            self._full_slots = sizes.chunk + stream.has_history
            self.slots = sizes.slots + stream.has_history
        self.base = self.end = self.watermark = 0
        self.is_done = False
        self.is_lent = False  # Vectors may name its entries, which must then stay where they are.
        self.block: Block | None = None
        self.writer: Party | None = None
        # Each with its owner. If a reader named its owner, the two would outlive the run as a
        # cycle, and with them any result that the owner holds.
        self.readers: dict[Reader, Party] = {}
        self._length: Queue | None = None
        self._measured: list[Queue] = []
        # The storage that the entries from one position up to another may name.
        self.pins: list[tuple[int, int, frozenset[Block]]] = []

    def hold(self, array: Array, watermark: int = 0) -> None:
        """Be the whole of an array, read in place."""
        self.block, self.slots = self._memory.adopt(array), len(array)
        self.end, self.watermark, self.is_done = len(array), watermark, True

    def show(self, entries: Entries) -> None:
        """Be these entries of another queue: in place, unless vectors are to be made of them."""
        if self.is_lent:
            entries = Entries.joined([entries], self._memory, self.stream.purpose)
        self.block, self.base, self.end = entries.block, -entries.first, entries.count
        self.slots = self._full_slots = entries.first + max(entries.count, 1)
        self.watermark, self.is_done = 0, True
        if entries.pins:
            self.pins.append((0, self.end, entries.pins))

    def entries(self, start: int, stop: int) -> Entries:
        pins = frozenset(self.pinned(start, stop)) if self.pins else _NO_STORAGE
        return Entries(self.block, start - self.base, stop - start, self.entry_size, pins)

    def vouched(self, limit: int, gates: Iterable[Queue]) -> tuple[int, int]:
        """The limit as far as the gates allow, and the watermark of the row at it if that may be
        read, else 0."""
        watermark = self.watermark
        for gate in gates:
            limit = min(limit, gate.watermark)
            watermark = 0 if gate.watermark <= self.end else watermark
        return limit, watermark

    def pinned(self, start: int, stop: int) -> list[Block]:
        """The storage that the entries between two positions may name."""
        found = (blocks for first, end, blocks in self.pins if first < stop and end > start)
        return [block for blocks in found for block in blocks]

    def as_storage(self) -> list[Block]:
        """Its own block, for vectors that are made of its entries where they lie."""
        if self.block is None:
            return []
        self.block.origin = self.address() % 2**64
        self.block.filled = (self.end - self.base) * self.entry_size
        return [self.block]

    def hoarded_bytes(self) -> int:
        """Of the storage that only the entries after the first few name."""
        if len(self.pins) < 2:
            return 0
        later = frozenset().union(*(blocks for _, _, blocks in self.pins)) - self.pins[0][2]
        return sum(block.size for block in later)

    def keep_all(self, most: int) -> None:
        """Have room for the whole stream, which has at most so many entries."""
        if not (self.stream.is_single or self.is_done):
            self.slots = self._full_slots = 1 << most.bit_length()

    def keep_whole(self, length: Queue) -> None:
        """Have room for as many entries as that descriptor's watermark promises."""
        self._length = length

    def reserve(self, count: int) -> None:
        """Have room for so many more entries, or for as many as a recursion's batch may take."""
        first = self.first_needed()
        slots = min(self.end - first + count + 1, self._sizes.batch_bytes // self.entry_size)
        if slots > self.slots and self._length is None:
            self._move(first, slots)

    def watch_length(self) -> None:
        """Have the writer woken when that watermark moves."""
        if self._length:
            self._length._measured.append(self)

    def address(self) -> int:
        """Where position 0 would lie."""
        if not self.entry_size:
            return 0
        if self.block is None:
            self.block = self._allocate(self.slots)
        return self.block.address - self.base * self.entry_size

    def _allocate(self, slots: int) -> Block:
        return self._memory.allocate(slots * self.entry_size, self.stream.purpose)

    def _require_room(self, size: int) -> None:
        self._memory.require_room(size, self.stream.purpose)

    def first_needed(self) -> int:
        first = self.end
        for reader in self.readers:
            if reader.cursor < first and reader.holds_entries:
                first = reader.cursor
        return first - 1 if self.stream.has_history and first else first

    def make_room(self) -> int:
        """The position below which there is room. Entries move only if that frees as many.

        A second call changes nothing, since a launch may have written there in between.
        """
        if not self.entry_size:
            return NEVER
        if self._length and self._length.watermark > self.base + self.slots:
            least = 0 if self._length.is_done else 2 * self.slots
            self._move(self.base, max(self._length.watermark + 1, least))
        if self.slots < self._sizes.slots and self.slots < self._full_slots:
            slots = self._sizes.slots + self.stream.has_history
            self._move(self.first_needed(), min(slots, self._full_slots))
        elif 2 * (self.end - self.base) >= self.slots and not self.stream.is_single:
            first = self.first_needed()
            if self.slots < self._full_slots:
                self._move(first, min(4 * self.slots, self._full_slots))
            elif first - self.base >= max(self.end - first, 1):
                self._move(first, self.slots if self.is_lent else None)
        return self.base + self.slots

    def grow(self, slots: int | None = None) -> None:
        self._move(self.first_needed(), slots or 2 * self.slots)
        self._wake_writer()

    def set_prefixes_aside(self) -> bool:
        """Give each reader that wants only entries which have all come its own copy of them, so
        that it holds up no later ones. Whether there was any such reader."""
        stops = {x: stop for x in self.readers if (stop := x.prefix_end()) is not None}
        for reader, stop in stops.items():
            own, first = copy.copy(self), max(reader.cursor - 1, self.base)
            owner = self.readers[reader]
            own.readers, own.writer, own._length, own._measured = {reader: owner}, None, None, []
            own.end, own.is_done = stop, True
            own.pins = [x for x in self.pins if x[0] < stop]
            own._move(first, max(stop - first, 1))
            del self.readers[reader]
            reader.queue, owner.is_awake = own, True
        if stops and self.writer:
            self.writer.lose_reader()
            self.release()
        return bool(stops)

    def trim(self) -> None:
        """Give back the room that it is not using, for a wait that may be long."""
        if self.block and self.writer and self.slots > _LEAST_TRIMMED and not self.is_lent:
            first = self.first_needed()
            if 4 * (self.end - first) < self.slots:
                self._move(first, 2 << (self.end - first).bit_length())

    def _move(self, first: int, slots: int | None) -> None:
        """Put the entries from `first` at the front: of a new block, if its size is given."""
        source, size = self.block, self.entry_size
        if slots is not None:
            promised = self._length.watermark if self._length else 0
            self._require_room(min(max(promised, self.end) - first, slots) * size)
            self.block, self.slots = self._allocate(slots), slots
        if source and self.block and first < self.end:
            start, count = (first - self.base) * size, (self.end - first) * size
            self._memory.call.copy(self.block.buffer, 0, source.buffer, start, count)
        self.base = first

    def write(self, array: Array) -> None:
        """Append entries from the host. There must be room."""
        self.address()
        assert self.block is not None
        self._memory.call.write(self.block.buffer, (self.end - self.base) * self.entry_size, array)

    def read(self, start: int, stop: int) -> Array:
        assert self.stream.type is not None
        array = np.empty(stop - start, self.stream.type.dtype)
        if self.block and start < stop:
            self._memory.call.read(self.block.buffer, (start - self.base) * self.entry_size, array)
        return array

    def read_soon(self, start: int, stop: int) -> tuple[Array, Overlapping | None]:
        """With the bus, if the array is whole only after its `finish_reads`."""
        if not (self.block and self.stream.type and (bus := bus_of(self._memory))):
            return self.read(start, stop), None
        array = np.empty(stop - start, self.stream.type.dtype)
        is_put_off = bus.read_later(self.block.buffer, (start - self.base) * self.entry_size, array)
        return array, bus if is_put_off else None

    def whole(self, count: int) -> Array:
        """The first entries, to keep."""
        return self.read(0, count)

    def append(self, entries: Entries) -> None:
        """From the device. It takes back the room that a trim gave up."""
        if self.end + entries.count > self.base + self.slots:
            self.grow(1 << (self.end + entries.count - self.first_needed()).bit_length())
        self.address()
        if self.block:
            entries.copy_to(self._memory, self.block, self.end - self.base)
        self.publish_pinned(self.end + entries.count, entries.pins)

    def publish_pinned(self, end: int, storage: frozenset[Block], watermark: int = 0) -> None:
        if storage and end > self.end and self.readers:
            is_same = self.pins and self.pins[-1][2] == storage
            self.pins.append((self.pins.pop()[0] if is_same else self.end, end, storage))
        self.publish(end, watermark)

    def publish(self, end: int, watermark: int = 0) -> None:
        if end != self.end or watermark > self.watermark:
            self.end, self.watermark = end, max(watermark, self.watermark)
            self._wake_readers()

    def finish(self) -> None:
        self.is_done = True
        self._wake_readers()
        self.release()

    def _wake_readers(self) -> None:
        for owner in self.readers.values():
            owner.is_awake = True
        for queue in self._measured:
            queue._wake_writer()

    def _wake_writer(self) -> None:
        if self.writer:
            self.writer.is_awake = True

    def release(self) -> None:
        """A reader has moved on, or gone."""
        self._wake_writer()
        if self.is_done and not self.readers:
            self.discard()
        while self.pins and self.pins[0][1] <= self.first_needed():
            del self.pins[0]

    def let_go(self) -> None:
        """As `discard`, for a queue that never had a reader or a writer."""
        self.block = None
        self.pins.clear()

    def discard(self) -> None:
        self.block = self.writer = self._length = None
        self.readers, self._measured = {}, []
        self.pins.clear()


class Reader:
    """A place in a queue. Gates are descriptors: only entries below their watermarks count."""

    def __init__(
        self,
        owner: Party,
        queue: Queue,
        gates: Sequence[Queue] = (),
        counts_elements: bool = False,
    ) -> None:
        self.queue, self.cursor = queue, 0
        self.holds_entries = not counts_elements
        self.gates = [Reader(owner, gate, counts_elements=True) for gate in gates]
        self._gate_queues = gates
        queue.readers[self] = owner

    @staticmethod
    def of(owner: Party, port: Input | Leaf | Named, queues: Sequence[Queue]) -> Reader:
        """`queues` has one for each stream of the port's network."""
        counts_elements = isinstance(port, Input) and port.counts_elements
        return Reader(owner, queues[port.stream], [queues[x] for x in port.gates], counts_elements)

    def limit(self) -> int:
        limit = self.queue.end if self.holds_entries else self.queue.watermark
        return self.queue.vouched(limit, self._gate_queues)[0] if self.gates else limit

    def watermark(self) -> int:
        return self.queue.vouched(0, self._gate_queues)[1]

    def is_complete(self) -> bool:
        """Whether the limit is final."""
        for gate in self.gates:
            if gate.queue.is_done and gate.queue.watermark <= self.limit():
                return True
        return self.queue.is_done and all(gate.queue.is_done for gate in self.gates)

    def is_drained(self) -> bool:
        return self.is_complete() and self.cursor >= self.limit()

    def prefix_end(self) -> int | None:
        """The limit, if a gate has made it final."""
        limit = self.limit()
        is_final = any(x.queue.is_done and x.queue.watermark <= limit for x in self.gates)
        return limit if is_final and self.holds_entries else None

    def advance(self, cursor: int) -> None:
        if cursor != self.cursor:
            self.cursor = cursor
            self.queue.release()

    def unfinished_queues(self) -> list[Queue]:
        return [x.queue for x in (self, *self.gates) if not x.queue.is_done]

    def close(self) -> None:
        for reader in (self, *self.gates):
            del reader.queue.readers[reader]
            reader.queue.release()
            if reader.queue.writer:
                reader.queue.writer.lose_reader()

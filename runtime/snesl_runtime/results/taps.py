"""Readers of one stream of a result, which gather its entries on the host or on a GPU."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.devices.resident import DeviceArray
from snesl_runtime.results.forms import offsets_of
from snesl_runtime.results.gpu_gathering import Allowance, KeptQueue, Store
from snesl_runtime.results.host_queues import ResultQueue
from snesl_runtime.scheduling.overlap import Overlapping
from snesl_runtime.scheduling.queues import Queue, Reader


class Tap:
    """One stream of the result. Its entries from `position` on wait in `entries`, on the host."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.position = reader, 0
        self.entries = reader.queue.read(0, 0)
        self._gathered: list[Array] = []
        self._bus: Overlapping | None = None  # While some of those are still on their way.

    def gather(self) -> None:
        """Keep all that is new, unless the queue itself keeps it."""
        reader = self.reader
        if not isinstance(reader.queue, ResultQueue) and reader.cursor < reader.limit():
            entries, bus = reader.queue.read_soon(reader.cursor, reader.limit())
            reader.advance(reader.limit())
            self._gathered.append(entries)
            self._bus = bus or self._bus

    def gathered(self) -> Array:
        if isinstance(queue := self.reader.queue, ResultQueue) and queue.end:
            return queue.whole(self.reader.limit())
        if self._bus:
            self._bus.finish_reads()
            self._bus = None
        if len(self._gathered) > 1:
            self._gathered = [np.concatenate(self._gathered)]
        return self._gathered[0] if self._gathered else self.entries

    def keep_gathered(self) -> None:
        """And stop reading, since the source may go on for ever."""
        self.entries = self.gathered()
        self.reader.close()

    def offsets(self, count: int) -> Array:
        """Of the first lists, once their ends are gathered."""
        return offsets_of(self.entries[:count])

    def fetch(self) -> Array:
        """Everything new in the queue."""
        reader = self.reader
        entries = reader.queue.read(reader.cursor, reader.limit())
        reader.advance(reader.cursor + len(entries))
        return entries

    def waiting(self) -> Array:
        if not len(self.entries):
            self.entries = self.fetch()
        return self.entries

    def take(self, count: int) -> Array:
        taken, self.entries = self.entries[:count], self.entries[count:]
        self.position += count
        return taken


class DeviceTap(Tap):
    """Gathers on the device, and goes on as any other if that runs short of room."""

    def __init__(self, reader: Reader, length: Queue, allowance: Allowance, is_ends: bool) -> None:
        super().__init__(reader)
        assert reader.queue.stream.type is not None
        self._store: Store | None = Store(allowance, reader.queue.stream.type, is_ends)
        self._length, self._is_ends = length, is_ends

    def gather(self) -> None:
        reader = self.reader
        if isinstance(reader.queue, KeptQueue) and reader.queue.is_whole:
            return
        if self._store and reader.cursor < (limit := reader.limit()):
            entries = reader.queue.entries(reader.cursor, limit)
            if self._store.append(entries, self._length.watermark):
                reader.advance(limit)
            else:
                self._gathered, self._store = [np.asarray(self.gathered())], None
        super().gather()

    def gathered(self) -> Array:
        if isinstance(queue := self.reader.queue, KeptQueue) and queue.is_whole:
            return queue.kept(self.reader.limit()).as_column()
        if self._store is None:
            return super().gathered()
        entries: DeviceArray = self._store.array()[int(self._is_ends) :]
        return entries.as_column()

    def offsets(self, count: int) -> Array:
        if self._store is None:
            return super().offsets(count)
        offsets: DeviceArray = self._store.array()[: count + 1]
        return replace(offsets, last=int(offsets[count])).as_column()

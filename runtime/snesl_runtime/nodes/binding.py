"""Ties a run's arguments to queues: as often as its plan asks, and each time from their start."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from snesl_runtime.columns import Array, Lists
from snesl_runtime.fitting.deferred import Deferred
from snesl_runtime.layout import common_length
from snesl_runtime.memory import Block, Memory
from snesl_runtime.nodes.feeds import ArrayFeed, BatchFeed, ByteFeed, Lane, array_at
from snesl_runtime.plan import Leaf, Part, Path, Purpose, Table
from snesl_runtime.scheduling.overlap import bus_of
from snesl_runtime.scheduling.queues import Queue
from snesl_runtime.scheduling.scheduler import Node
from snesl_runtime.streamed.batch_passes import Passes
from snesl_runtime.streamed.batches import BatchStream, narrowed
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.streamed.readings import ByteStream, Readings, open_readings

T = TypeVar("T")

_STREAMS = (ByteStream, BatchStream)
_ENDS, _ADDRESSES = Part.ENDS, (Part.VALUES_ADDRESS, Part.ENDS_ADDRESS)


class Binder:
    """One for each run, whatever its number of plans. Close it when the run ends."""

    def __init__(
        self,
        arguments: Sequence[Argument],
        reread: Mapping[int, Purpose],
        memory: Memory,
        chunk: int,
        reads_host_memory: bool,
    ) -> None:
        """Only the arguments in `reread` may be bound twice. A pipe among them is kept."""
        self._arguments, self._memory, self._is_in_place = arguments, memory, reads_host_memory
        self._readings: dict[int, Readings] = {}
        self._passes: dict[int, Passes] = {}
        for number, argument in enumerate(arguments):
            if isinstance(argument, ByteStream):
                self._readings[number] = open_readings(argument, chunk, memory, reread.get(number))
            elif isinstance(argument, BatchStream):
                self._passes[number] = Passes(argument, memory, reread.get(number))
        self._storage: dict[tuple[Path, Part] | bytes, Block] = {}  # On the device once.
        self._wholes: dict[tuple[int, frozenset[Path]], Lists | None] = {}

    def bind(self, leaves: Sequence[Leaf], queues: Sequence[Queue]) -> list[Node]:
        """Fills the leaves' queues, or gives the nodes that will."""
        feeds: list[Node] = []
        readings: dict[tuple[int, int], list[Leaf]] = {}
        for leaf in leaves:
            number, queue = leaf.path[0], queues[leaf.stream]
            assert isinstance(number, int)
            argument = self._arguments[number]
            if isinstance(argument, BatchStream):
                argument = self._at_once(number, argument, leaves) or argument
            if isinstance(argument, _STREAMS):
                readings.setdefault((number, leaf.reading), []).append(leaf)
            elif feed := self._supply(queue, array_at(argument, leaf.path[1:]), leaf):
                feeds.append(feed)
        for (number, _), read in readings.items():
            feeds.append(self._reader(number, read, queues))
        return feeds

    def _at_once(self, number: int, stream: BatchStream, leaves: Sequence[Leaf]) -> Lists | None:
        paths = frozenset(x.path[2:] for x in leaves if x.path[0] == number and x.path[1:])
        if stream.at_once and (number, paths) not in self._wholes:
            self._wholes[number, paths] = stream.at_once(narrowed(stream.element, paths))
        return self._wholes.get((number, paths))

    def _reader(self, number: int, leaves: Sequence[Leaf], queues: Sequence[Queue]) -> Node:
        argument = self._arguments[number]
        ends = next((queues[x.stream] for x in leaves if x.path == (number,)), None)
        inner = [x for x in leaves if x.path != (number,)]
        if not isinstance(argument, BatchStream):
            values = next((queues[x.stream] for x in inner), None)
            reading = self._watched("watch_reading", self._readings[number].start(), leaves[0])
            return ByteFeed(reading, values, ends)
        wanted = narrowed(argument.element, [x.path[2:] for x in inner])
        lanes = [
            Lane(queues[x.stream], x.path[2:], x.part is _ENDS, self._is_in_place) for x in inner
        ]
        batches = self._watched("watch_pass", self._passes[number].start(wanted), leaves[0])
        return BatchFeed(batches, lanes, ends)

    def _watched(self, method: str, source: T, leaf: Leaf) -> T:
        """Only the call of an observed run has such a method: see observing.py."""
        watch: Callable[[T, Leaf], T] | None = getattr(self._memory.call, method, None)
        return watch(source, leaf) if watch else source

    def bind_tables(self, tables: Sequence[Table], queues: Sequence[Queue]) -> None:
        for table in tables:
            array = np.frombuffer(table.data, table.type.dtype)
            self._hold_address(queues[table.stream], array, table.data)

    def close(self) -> None:
        for readings in self._readings.values():
            readings.close()
        for passes in self._passes.values():
            passes.close()
        self._storage.clear()
        self._wholes.clear()

    def _supply(self, queue: Queue, array: Array, leaf: Leaf) -> Node | None:
        is_ends = leaf.part is _ENDS
        if leaf.part in _ADDRESSES:
            self._hold_address(queue, array, (leaf.path, leaf.part))
        elif leaf.part is Part.WIDTH:
            queue.hold(np.array([common_length(array)], np.int64))
        elif isinstance(array, Deferred):
            return ArrayFeed(queue, array, is_ends, self._is_in_place)
        elif self._is_in_place or len(array) <= 1 or self._memory.call.holds(array):
            queue.hold(array, array.item(-1) if is_ends and len(array) else 0)
        else:
            return ArrayFeed(queue, array, is_ends, False, bus_of(self._memory))
        return None

    def _hold_address(self, queue: Queue, array: Array, key: tuple[Path, Part] | bytes) -> None:
        if key not in self._storage:
            self._storage[key] = self._memory.adopt(array)
        queue.hold(np.array([self._storage[key].address], np.uint64))
        queue.pins.append((0, 1, frozenset([self._storage[key]])))

"""Offers a batch of calls to the serial version of their function, which the CPU has.

One thread runs each small call to its end. The calls that it leaves go through the flat procedure,
whose own calls are offered in their turn. A batch of few rows has low limits, so a large problem
is divided until it can keep many cores busy. The limits never depend on the number of threads.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.devices.base import PROGRESS_WORDS
from snesl_runtime.memory import Block, Memory
from snesl_runtime.plan import Purpose, Slot, Step
from snesl_runtime.scheduling.entries import Entries, Values
from snesl_runtime.scheduling.launching import Launches

_LEFT = 2  # As in include/cpu/serial.hpp.

_SIZE_FOR_EACH_ROW, _LARGEST_SIZE = 1 << 14, 1 << 18  # In elements.
_TRIPS_FOR_EACH_ROW, _MOST_TRIPS = 1 << 19, 1 << 27
_ARENA_BYTES_FOR_EACH_ELEMENT, _LEAST_ARENA_BYTES = 256, 1 << 14
_SHARE_OF_CAP = 4
_TOLERATED_WASTE = 1 << 16  # In trips.


@dataclass(frozen=True, slots=True)
class Batch:
    given: Values
    rows: int
    result_sizes: Sequence[int]  # The bytes of each scalar of a call's result.
    addresses: Sequence[int]  # Those scalars that are addresses of storage.
    purpose: Purpose


@dataclass(frozen=True, slots=True)
class Attempt:
    """Some calls of a batch have their results."""

    columns: Sequence[Array]
    addresses: Sequence[int]
    pins: frozenset[Block]
    left: Array  # The numbers of the others.
    is_wasteful: bool

    def rest(self, memory: Memory, given: Values) -> Values:
        """The arguments of the calls that are left."""
        rest: Values = {}
        for name, x in given.items():
            block = memory.adopt(x.read(memory, f"u{x.entry_size}")[self.left])
            rest[name] = Entries(block, 0, len(self.left), x.entry_size, x.pins)
        return rest

    def results(self, memory: Memory, of_rest: Values) -> Values:
        results: Values = {}
        for number, column in enumerate(self.columns):
            name, pins = (Slot.STATE, number), self.pins
            if others := of_rest.get(name):
                column[self.left], pins = others.read(memory, column.dtype.str), pins | others.pins
            pins = pins if number in self.addresses else frozenset()
            results[name] = Entries(memory.adopt(column), 0, len(column), column.itemsize, pins)
        return results


def attempt(
    step: Step, batch: Batch, memory: Memory, launches: Launches, chunk: int, depth: int
) -> Attempt | None:
    """None if no call is small enough. They may go `depth` calls down."""
    rows, given = batch.rows, [batch.given[Slot.ROW, i] for i in range(len(step.inputs))]
    size = min(_SIZE_FOR_EACH_ROW * rows, _LARGEST_SIZE, chunk)
    budget = min(_TRIPS_FOR_EACH_ROW * rows, _MOST_TRIPS)
    arena_bytes = arena_bytes_at(size)
    columns = [np.empty(rows, f"u{entry_size}") for entry_size in batch.result_sizes]
    statuses = np.empty(rows, np.uint8)
    words = [rows, depth, size, 0, budget]
    words += [word for x in given for word in (x.address(), 0, 0)]
    words += [word for x in (*columns, statuses) for word in (x.ctypes.data, 0, 0)]
    launch = launches.call.prepare(step, rows)

    def run(arenas: Sequence[int], store: Sequence[int]) -> Sequence[int]:
        return launch([*words, *arenas, *store])[PROGRESS_WORDS:]

    workers, wanted, *_ = run((0, 0, 0), (0, 0, 0))
    if memory.cap is not None:
        workers = min(workers, memory.cap // _SHARE_OF_CAP // arena_bytes)
    if not workers:
        return None
    arenas, stores = _arenas(memory, workers * arena_bytes, batch), list[Block]()
    while wanted or not stores:
        store = memory.allocate(_rounded(wanted + 2 * sum(x.size for x in stores)), batch.purpose)
        stores.append(store)
        ports = (arenas.address, arena_bytes, workers), (store.address, store.size, 0)
        _, wanted, wasted, names_arguments, *_ = run(*ports)
    launches.count += 1
    pins = frozenset(stores).union(*(x.pins for x in given if names_arguments))
    left = np.flatnonzero(statuses == _LEFT)
    return Attempt(columns, batch.addresses, pins, left, wasted > _TOLERATED_WASTE)


def _arenas(memory: Memory, size: int, batch: Batch) -> Block:
    """Serial code takes any address inside an arena for a vector of its own. But an argument's
    address is its block's origin, which may lie anywhere before that block."""
    origins = {block.origin for x in batch.given.values() for block in x.pins}
    passed_over = []  # They are held, though no longer counted, so that the next lies elsewhere.
    while True:
        block = memory.allocate_anew(size, batch.purpose)
        if not any(0 <= origin - block.address < size for origin in origins):
            return block
        passed_over.append(block.buffer)
        del block


def arena_bytes_at(size: int) -> int:
    """Of each thread, for calls whose arguments may have so many elements."""
    return max(_ARENA_BYTES_FOR_EACH_ELEMENT * min(size, _LARGEST_SIZE), _LEAST_ARENA_BYTES)


def _rounded(size: int) -> int:
    """To one of a few sizes, which can be reused."""
    unit = 1 << max(size.bit_length() - 3, 8)
    return (size // unit + 1) * unit

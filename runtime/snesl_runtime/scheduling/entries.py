"""Stretches of a stream where they lie, as they pass into and out of procedures."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.memory import Block, Memory
from snesl_runtime.plan import Name, Purpose


@dataclass(slots=True)  # Never changed, but a frozen one is slow to make.
class Entries:
    """Neighbouring entries where they lie, and the storage that they may name."""

    block: Block | None
    first: int
    count: int
    entry_size: int
    pins: frozenset[Block] = frozenset()

    def address(self) -> int:
        return self.block.address + self.first * self.entry_size if self.block else 0

    def part(self, start: int, count: int) -> Entries:
        return Entries(self.block, self.first + start, count, self.entry_size, self.pins)

    def read(self, memory: Memory, dtype: str) -> Array:
        array = np.empty(self.count, dtype)
        if self.block and self.count:
            memory.call.read(self.block.buffer, self.first * self.entry_size, array)
        return array

    def copy_to(self, memory: Memory, target: Block, at: int) -> None:
        if self.block and self.count:
            size, source = self.entry_size, self.block.buffer
            memory.call.copy(target.buffer, at * size, source, self.first * size, self.count * size)

    @staticmethod
    def joined(parts: Sequence[Entries], memory: Memory, purpose: Purpose) -> Entries:
        count, size = sum(part.count for part in parts), parts[0].entry_size
        block, at = memory.allocate(size << count.bit_length(), purpose), 0
        for part in parts:
            part.copy_to(memory, block, at)
            at += part.count
        return Entries(block, 0, count, size, frozenset().union(*(part.pins for part in parts)))


Values: TypeAlias = dict[Name, Entries]  # What a procedure is given, or gives.


def storage_bytes(values: Iterable[Entries]) -> int:
    return sum(block.size for block in frozenset().union(*(each.pins for each in values)))

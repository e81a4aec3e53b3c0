"""How an entry of a `reduce_by_index` table lies in memory.

Its columns are side by side, so that an update touches one cache line.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from snesl.stream_code.ir import Constant, Monoid
from snesl_runtime.types import Scalar

_LEAST_ATOMIC, _LARGEST_ATOMIC = 4, 8  # In bytes.


@dataclass(frozen=True, slots=True)
class Layout:
    types: tuple[Scalar, ...]
    offsets: tuple[int, ...]  # In bytes.
    word: Scalar  # The entry is aligned to this,
    blank: tuple[int, ...]  # and these words are one that holds nothing yet.

    @property
    def stride(self) -> int:
        return self.word.size * len(self.blank)


def column_type(primitive: str, type_: Scalar) -> Scalar:
    """Wide enough for an atomic operation, and for a long sum not to drift."""
    if type_.size < _LEAST_ATOMIC:
        return Scalar.I32
    return Scalar.F64 if primitive == "add" and type_ is Scalar.F32 else type_


def layout_of(monoids: Sequence[Monoid]) -> Layout:
    identity = [z for monoid in monoids for z in monoid.identity]
    types = [z.type for z in identity]
    offsets, end = [0] * len(types), 0
    for column in sorted(range(len(types)), key=lambda i: -types[i].size):
        offsets[column], end = end, end + types[column].size
    is_swapped_whole = not isinstance(monoids[0].operator, str) and end <= _LARGEST_ATOMIC
    widest = end if is_swapped_whole else max(x.size for x in types)
    word = Scalar.I64 if widest > _LEAST_ATOMIC else Scalar.I32
    blank = bytearray(-(-end // word.size) * word.size)
    for z, offset in zip(identity, offsets, strict=True):
        blank[offset : offset + z.type.size] = _bytes_of(z)
    words = tuple(memoryview(blank).cast("q" if word is Scalar.I64 else "i"))
    return Layout(tuple(types), tuple(offsets), word, words)


def _bytes_of(z: Constant) -> bytes:
    if z.type.is_float:
        return struct.pack("<f" if z.type is Scalar.F32 else "<d", z.value)
    return int(z.value).to_bytes(z.type.size, "little", signed=z.type.is_signed)

"""The flattening rules for literals and ranges."""

from __future__ import annotations

import struct
from collections.abc import Sequence as Items
from functools import partial
from itertools import accumulate, chain
from typing import Any

from snesl.flatten import vectors
from snesl.flatten.sequences import append_all, lift
from snesl.stream_code.builder import I64, Builder
from snesl.stream_code.ir import Constant, Descriptor, Rate, Stream, TableAddress
from snesl.stream_code.scalars import STRUCT_CODES
from snesl.stream_code.values import (
    Cells,
    Ragged,
    Seq,
    Storage,
    Value,
    Vec,
    eager_value,
    holds,
    map_leaves,
    parts,
    vector,
)
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Type, Vector, is_eager, members

_LONGEST_RANGE = 2**63 - 1


def table(b: Builder, rate: Rate, type_: Vector | Sequence, values: Items[Any]) -> Value:
    """A constant list of any depth, stored once with the program."""
    stored = Vec(b.integer(0), b.integer(len(values)), _columns(b, type_.element, values))
    return as_typed(b, rate, stored, type_)


def _columns(b: Builder, type_: Type, values: Items[Any]) -> Storage:
    def address(element: Scalar, entries: Items[Any]) -> Stream:
        data = struct.pack(f"<{len(entries)}{STRUCT_CODES[element]}", *entries)
        return b.make(TableAddress, b.top, Scalar.U64, element, data)

    if isinstance(type_, Scalar):
        return Cells(address(type_, values), type_)
    if isinstance(type_, Vector | Sequence):
        ends = address(I64, list(accumulate(map(len, values))))
        lengths = set(map(len, values))
        width = b.integer(lengths.pop() if len(lengths) == 1 else -1)
        return Ragged(ends, width, _columns(b, type_.element, list(chain.from_iterable(values))))
    return {
        key: _columns(b, part, [v[key] for v in values]) for key, part in members(type_).items()
    }


def as_typed(b: Builder, rate: Rate, value: Value, type_: Type) -> Value:
    """Stream each vector of `value` for which the type has a sequence."""
    if is_eager(type_):
        return value
    if isinstance(type_, Tuple | Record):
        return {key: as_typed(b, rate, parts(value)[key], t) for key, t in members(type_).items()}
    assert isinstance(type_, Sequence)
    outer = vectors.seq(b, rate, vector(value))
    elements = as_typed(b, outer.descriptor.elements, outer.elements, type_.element)
    return Seq(outer.descriptor, elements, vector=outer.vector)


def filled(b: Builder, rate: Rate, type_: Type, zero: Any) -> Value:
    """A value whose scalars and lengths are all `zero(scalar type)`."""
    if is_eager(type_):
        return eager_value(type_, zero)
    if isinstance(type_, Tuple | Record):
        return {key: filled(b, rate, part, zero) for key, part in members(type_).items()}
    assert isinstance(type_, Sequence)
    descriptor = b.counted(rate, zero(I64))
    nothing = partial(b.constant, value=0)
    return Seq(descriptor, filled(b, descriptor.elements, type_.element, nothing))


def listed(b: Builder, rate: Rate, items: Items[Value]) -> Seq:
    """A sequence of one or more computed values."""
    if len(items) == 1:
        return Seq(Descriptor(rate), items[0])
    if holds(items[0], Seq):
        return append_all(b, [Seq(Descriptor(rate), item) for item in items])
    descriptor = b.counted(rate, b.integer(len(items)))
    apply, rank = partial(b.apply, descriptor.elements), b.rank(descriptor)

    def choose(start: int, stop: int) -> Value:
        if stop - start == 1:
            return lift(b, descriptor, items[start])
        middle = (start + stop) // 2
        select = partial(apply, "select", apply("lt", rank, middle))
        return map_leaves(select, choose(start, middle), choose(middle, stop))

    return Seq(descriptor, choose(0, len(items)))


def iota(b: Builder, rate: Rate, length: Stream) -> Seq:
    descriptor = b.counted(rate, b.apply(rate, "max", length, 0))
    return Seq(descriptor, b.rank(descriptor))


def inclusive_range(b: Builder, rate: Rate, first: Stream, last: Stream) -> Seq:
    apply = partial(b.apply, rate)
    low, high = (b.convert(rate, Scalar.U64, end) for end in (first, last))
    distance = b.convert(rate, I64, apply("min", apply("sub", high, low), _LONGEST_RANGE - 1))
    if isinstance(gap := apply("sub", last, first), Constant) and 0 <= gap.value < _LONGEST_RANGE:
        distance = b.integer(int(gap.value))
    length = apply("select", apply("le", first, last), apply("add", distance, 1), 0)
    descriptor = b.counted(rate, length)
    inner = descriptor.elements
    rank = b.convert(inner, first.type, b.rank(descriptor))
    return Seq(descriptor, b.apply(inner, "add", b.distribute(descriptor, first), rank))

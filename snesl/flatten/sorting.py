"""The flattening rules for sorting, which all end in the one kernel that is written by hand.

Before:  _order({(x, text) : …})
After:   words = tab({(ordinal(x), address of text, #text) : …})        ordinary fused code
         sort(order, ends, where each row's words lie)                  a step of the plan

The step takes handles and gives a handle, so rows of any lengths are sorted in one batch.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from snesl.flatten import vectors
from snesl.flatten.boundary import named
from snesl.stream_code.builder import I64, Builder
from snesl.stream_code.ir import Invocation, Rate, Sorting, Stream
from snesl.stream_code.values import Cells, Seq, Value, Vec, parts, scalar
from snesl_runtime.plan import Goal, Slot
from snesl_runtime.types import Scalar

U64 = Scalar.U64


def sort(b: Builder, source: Seq) -> Vec:
    """Of scalars. Those of one or two bytes are widened for it."""
    rate, type_ = source.descriptor.rows, scalar(source.elements).type
    if type_.size < 4:
        wide = sort(b, _converted(b, source, Scalar.I32))
        return vectors.tab(b, _converted(b, vectors.seq(b, rate, wide), type_))
    value = source.vector or vectors.tab(b, source)
    ends = b.ends(b.counted(rate, value.length))
    args = [ends, _pointer(b, rate, value)]
    (address,) = _step(b, rate, Sorting(Goal.SORT, (False,), type_), args, [U64])
    return Vec(b.start(ends), value.length, Cells(address, type_))


def order(b: Builder, keys: Seq) -> Vec:
    ends, length, (address,) = _on_keys(b, Goal.ORDER, keys, [U64])
    return Vec(b.start(ends), length, Cells(address, I64))


def top(b: Builder, wanted: Stream, keys: Seq) -> Vec:
    rate = keys.descriptor.rows
    ends, length, (address,) = _on_keys(b, Goal.TOP, keys, [U64], wanted)
    kept = b.apply(rate, "min", wanted, length)
    return Vec(b.apply(rate, "sub", ends, kept), kept, Cells(address, I64))


def group(b: Builder, keys: Seq) -> Value:
    ends, length, (numbers, firsts, distinct) = _on_keys(b, Goal.GROUP, keys, [U64, U64, I64])
    start = b.start(ends)
    return {0: Vec(start, length, Cells(numbers, I64)), 1: Vec(start, distinct, Cells(firsts, I64))}


def _on_keys(
    b: Builder, goal: Goal, keys: Seq, types: Sequence[Scalar], *more: Stream
) -> tuple[Stream, Stream, list[Stream]]:
    """The ends and the lengths of the rows, and the results of the step."""
    descriptor, rate = keys.descriptor, keys.descriptor.rows
    found = list(_parts_of(keys.elements))
    columns = [
        vectors.tab(b, Seq(descriptor, words))
        for part in found
        for words in _words(b, descriptor.elements, part)
    ]
    ends, how = b.ends(descriptor), Sorting(goal, tuple(isinstance(x, Vec) for x in found), U64)
    args = [ends, *(_pointer(b, rate, column) for column in columns), *more]
    return ends, columns[0].length, _step(b, rate, how, args, types)


def _parts_of(key: Value) -> Iterator[Value]:
    if isinstance(key, dict):
        for position in sorted(key):
            yield from _parts_of(parts(key)[position])
    else:
        yield key


def _words(b: Builder, rate: Rate, part: Value) -> list[Stream]:
    """Text stays where it is."""
    if isinstance(part, Vec):
        return [_pointer(b, rate, part), part.length]
    return [b.apply(rate, "_ordinal", scalar(part))]


def _pointer(b: Builder, rate: Rate, value: Vec) -> Stream:
    cells = _cells(value)
    offset = b.convert(rate, U64, b.apply(rate, "mul", value.start, cells.type.size))
    return b.apply(rate, "add", cells.address, offset)


def _step(
    b: Builder, rate: Rate, how: Sorting, args: Sequence[Stream], types: Sequence[Scalar]
) -> list[Stream]:
    given = named(Slot.ROW, [b.exactly_at(rate, x) for x in args])
    handles = tuple(i for i, type_ in enumerate(types) if type_ is U64)
    node = b.make(Invocation, rate, how, (*given,), (*given.values(),), None, (*types,), handles)
    return b.picks(node, rate, types)


def _converted(b: Builder, source: Seq, type_: Scalar) -> Seq:
    inner, each = source.descriptor.elements, scalar(source.elements)
    if type_ is Scalar.BOOL:
        return Seq(source.descriptor, b.apply(inner, "ne", each, 0))
    return Seq(source.descriptor, b.convert(inner, type_, each))


def _cells(value: Vec) -> Cells:
    assert isinstance(value.storage, Cells)
    return value.storage

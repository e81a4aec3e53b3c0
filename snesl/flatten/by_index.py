"""The flattening rule for `reduce_by_index`.

Before:  reduce_by_index(f, z, n, pairs)
After:   table = tab(replicate(n, nothing))       storage that no other value names
         done  = deposit(f, table, pairs)         updates it in place
         [f(z, table[i]) : i in &n]               read only once `done`

A table at the top level may have a copy for each of the device's workers, and the last step joins
them. Every other table has one copy, which threads share as the back end sees fit.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from snesl.core import ir as core
from snesl.flatten import literals, vectors
from snesl.flatten.folds import Operator, applied_once
from snesl.flatten.scope import Flatten, Scope
from snesl.primitives import PRIMITIVES
from snesl.stream_code.builder import I64, Builder, needs_inner_rows
from snesl.stream_code.ir import (
    Blank,
    Counted,
    Deposit,
    Descriptor,
    Flagged,
    Formal,
    Function,
    Load,
    Monoid,
    Node,
    Pick,
    Queued,
    Rate,
    Stream,
    Workers,
    is_single,
)
from snesl.stream_code.layout import Layout, column_type, layout_of
from snesl.stream_code.values import (
    Cells,
    Rereadable,
    Seq,
    Vec,
    leaves,
    parts,
    scalar,
    sequence,
    with_leaves,
)
from snesl_runtime.types import Scalar

# Beyond these, in bytes, workers share a table rather than each having a copy.
LARGEST_COPY = 32 << 20
LARGEST_COPIES = 128 << 20
# Between copies: it keeps them in different cache lines, and takes the pairs that are dropped.
_GAP_BYTES, _LEAST_GAP = 128, 8
_MOST_BYTES = 1 << 59  # No allocation gets this far, and no size below it overflows.


def reduce_by_index(b: Builder, flatten: Flatten, expr: core.Fold, scope: Scope) -> Vec:
    assert expr.size is not None
    rate, neutral = scope.rate, flatten(expr.neutral, scope)
    size = b.apply(rate, "max", scalar(flatten(expr.size, scope)), 0)
    pieces = list(_pieces(sequence(flatten(expr.source, scope))))
    operator, bins = Operator.of(b, flatten, expr, scope), literals.iota(b, rate, size)
    inner, at_bins = bins.descriptor.elements, partial(b.distribute, bins.descriptor)
    zs = [at_bins(z) for z in leaves(neutral)]
    if names := operator.primitives():
        monoids = tuple(_widened(b, name, z.type) for name, z in zip(names, zs, strict=True))
        found = _folded(b, monoids, [_as_columns(b, monoids, x) for x in pieces], size, bins)
        results = [
            applied_once(b, inner, name, z, b.convert(inner, z.type, x))
            for name, z, x in zip(names, zs, found, strict=True)
        ]
    elif monoid := operator.from_neutral(zs):
        results = _folded(b, (monoid,), pieces, size, bins)
    else:
        pairs = [_flagged(b, x, [*operator.captured.values()]) for x in pieces]
        has_any, *found = _folded(b, (operator.monoid(),), pairs, size, bins)
        captured = [at_bins(x) for x in operator.captured.values()]
        results = operator.where(inner, has_any, zs, found[: len(zs)], captured, zs)
    return vectors.tab(b, Rereadable(bins.descriptor, with_leaves(neutral, results)))


@dataclass(frozen=True, slots=True)
class _Pairs:
    descriptor: Descriptor
    index: Stream
    values: tuple[Stream, ...]


def _pieces(source: Seq) -> Iterator[_Pairs]:
    """The halves of an append are folded where they lie."""
    if source.halves:
        for half in source.halves:
            yield from _pieces(half)
    else:
        pair = parts(source.elements)
        yield _Pairs(source.descriptor, scalar(pair[0]), tuple(leaves(pair[1])))


def _widened(b: Builder, name: str, type_: Scalar) -> Monoid:
    identity = PRIMITIVES[name].identity(type_)
    assert identity is not None
    z = b.constant(column_type(name, type_), identity)
    if type_ is Scalar.BOOL:
        name = "band" if name in ("and", "min") else "bor"
    return b.make(Monoid, name, (z,), True)


def _as_columns(b: Builder, monoids: Sequence[Monoid], pairs: _Pairs) -> _Pairs:
    rate, types = pairs.descriptor.elements, [x.identity[0].type for x in monoids]
    values = (b.convert(rate, type_, x) for type_, x in zip(types, pairs.values, strict=True))
    return _Pairs(pairs.descriptor, pairs.index, tuple(values))


def _flagged(b: Builder, pairs: _Pairs, captured: Sequence[Stream]) -> _Pairs:
    carried = (b.distribute(pairs.descriptor, x) for x in captured)
    values = (b.constant(Scalar.BOOL, True), *pairs.values, *carried)
    return _Pairs(pairs.descriptor, pairs.index, values)


@dataclass(frozen=True, eq=False, repr=False)
class _Identity(Node):
    """Interned only for its serial, which two folds share just when they are the same fold."""

    key: tuple[object, ...]


def _folded(
    b: Builder, monoids: tuple[Monoid, ...], pieces: Sequence[_Pairs], size: Stream, bins: Seq
) -> list[Stream]:
    """The columns of each bin."""
    rate, layout = bins.descriptor.rows, layout_of(monoids)
    size = b.apply(rate, "min", size, _MOST_BYTES // layout.stride)
    copies, pitch = _copies(b, rate, layout, size, pieces)
    entries = b.apply(rate, "max", b.apply(rate, "mul", copies, pitch), size)
    owner = b.make(_Identity, (monoids, size, *pieces)).serial
    address = _blank_table(b, rate, layout, entries, owner)
    done: Stream = b.constant(Scalar.BOOL, True)
    for number, pairs in enumerate(pieces):
        deposited = _deposit(b, monoids, (address, size, pitch), pairs, number)
        done = b.apply(rate, "and", done, deposited)
    filled = b.distribute(bins.descriptor, b.apply(rate, "select", done, address, 0))
    inner, index = bins.descriptor.elements, scalar(bins.elements)
    if not is_single(rate):
        return _entry(b, inner, layout, filled, index)
    return b.call(inner, _joining(b, monoids, layout), [filled, index, copies, pitch])


def _copies(
    b: Builder, rate: Rate, layout: Layout, size: Stream, pieces: Sequence[_Pairs]
) -> tuple[Stream, Stream]:
    """How many there are, and how many entries apart. That is 0 for one that is shared."""
    if not is_single(rate):
        return b.integer(1), b.integer(0)
    apply, workers = partial(b.apply, rate), b.make(Workers, b.top, I64)
    pitch = apply("add", size, max(_GAP_BYTES // layout.stride, _LEAST_GAP))
    is_small = apply("le", pitch, LARGEST_COPY // layout.stride)
    all_fit = apply("le", apply("mul", pitch, workers), LARGEST_COPIES // layout.stride)
    pays = apply("and", apply("and", is_small, all_fit), apply("gt", workers, 0))
    first = pieces[0].descriptor
    if len(pieces) == 1 and first.depth == 1 and isinstance(link := first.links[0], Counted):
        pays = apply("and", pays, apply("ge", link.length, size))  # Else filling would cost more.
    return apply("select", pays, workers, 1), apply("select", pays, pitch, 0)


def _blank_table(b: Builder, rate: Rate, layout: Layout, entries: Stream, owner: int) -> Stream:
    """The address of each row's first entry."""
    words = b.counted(rate, b.apply(rate, "mul", entries, len(layout.blank)))
    apply = partial(b.apply, words.elements)
    word: Stream = b.constant(layout.word, layout.blank[0])
    for place, bits in enumerate(layout.blank):
        if bits != layout.blank[0]:
            is_there = apply("eq", apply("mod", b.rank(words), len(layout.blank)), place)
            word = apply("select", is_there, b.constant(layout.word, bits), word)
    table = vectors.tab(b, Seq(words, b.make(Blank, words.elements, layout.word, word, owner)))
    assert isinstance(table.storage, Cells)
    offset = b.convert(rate, Scalar.U64, b.apply(rate, "mul", table.start, layout.word.size))
    # A queue may move its entries between two readers, so only one may ask where they lie.
    address = b.make(Queued, rate, Scalar.U64, table.storage.address, None)
    return b.apply(rate, "add", address, offset)


def _deposit(
    b: Builder, monoids: tuple[Monoid, ...], table: Sequence[Stream], pairs: _Pairs, number: int
) -> Stream:
    """True for each row, once its pairs are in its table."""
    pairs = pairs if pairs.descriptor.depth else _one_for_each_row(b, pairs)
    whole, every = pairs.descriptor, b.primitive_monoid("and", Scalar.BOOL)
    args = (*[b.distribute(whole, x) for x in table], pairs.index, *pairs.values)
    is_nested = whole.depth > 1 and needs_inner_rows(whole, args)
    outer, inner = whole.split(whole.depth - 1 if is_nested else 0)
    node = b.make(Deposit, inner, every, args, True, monoids, number)
    return b.reduce(outer, every, [b.make(Pick, inner.rows, Scalar.BOOL, node, 0)])[0]


def _one_for_each_row(b: Builder, pairs: _Pairs) -> _Pairs:
    """A row that has no pair gets one that is dropped."""
    streams = [pairs.index, *pairs.values]
    for link in reversed(pairs.descriptor.links):
        assert isinstance(link, Flagged)
        streams = [b.join(link, x, b.constant(x.type, -(i == 0))) for i, x in enumerate(streams)]
    each = Descriptor.of(b.make(Counted, pairs.descriptor.rows, b.integer(1)))
    index, *values = (b.distribute(each, x) for x in streams)
    return _Pairs(each, index, tuple(values))


def _entry(b: Builder, rate: Rate, layout: Layout, table: Stream, index: Stream) -> list[Stream]:
    def column(type_: Scalar, offset: int) -> Stream:
        first = b.apply(rate, "mul", index, layout.stride // type_.size)
        return b.make(Load, rate, type_, table, b.apply(rate, "add", first, offset // type_.size))

    return list(map(column, layout.types, layout.offsets))


def _joining(b: Builder, monoids: Sequence[Monoid], layout: Layout) -> Function:
    """From a table, an index, its copies and their pitch, to that entry of all of them in one."""
    table = b.make(Formal, b.formal, Scalar.U64, "table")
    index, copies, pitch = (b.make(Formal, b.formal, I64, x) for x in ("index", "copies", "pitch"))
    each = b.counted(b.formal, copies)
    apply, at_each = partial(b.apply, each.elements), partial(b.distribute, each)
    place = apply("add", apply("mul", b.rank(each), at_each(pitch)), at_each(index))
    columns = iter(_entry(b, each.elements, layout, at_each(table), place))
    results = [x for m in monoids for x in b.reduce(each, m, [next(columns) for _ in m.identity])]
    return b.make(Function, (table, index, copies, pitch), tuple(results), True, None)

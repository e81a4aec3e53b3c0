"""The built-in operations on sequences and vectors, in serial code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import assert_never

from snesl.core import ir as core
from snesl.core.ir import Operation
from snesl.flatten import literals, vectors
from snesl.serial import sources
from snesl.serial.sources import (
    Local,
    Source,
    as_scalar,
    as_vector,
    eager,
    ranked,
    source,
    streamed,
)
from snesl.serial.storage import stored, tabulated
from snesl.serial.writer import DeclinedError, Writer
from snesl.stream_code.ir import Constant, Stream
from snesl.stream_code.values import (
    Value,
    Vec,
    holds,
    leaves,
    map_leaves,
    vector,
    with_leaves,
)
from snesl_runtime import types
from snesl_runtime.types import Scalar, Type


@dataclass(frozen=True, slots=True)
class _Listed(Vec):
    """A few vectors, which are copied side by side only if something needs them so."""

    items: tuple[Value, ...] = ()


def builtin(w: Writer, expr: core.Builtin, args: Sequence[Local]) -> Local:
    b, first, last, last_type = w.b, args[0], args[-1], expr.args[-1].type
    match expr.operation:
        case Operation.IOTA:
            return ranked(w, w.apply("max", as_scalar(first), 0), lambda x: x, is_cheap=True)
        case Operation.RANGE:
            return _range(w, as_scalar(first), as_scalar(last))
        case Operation.SEQ if isinstance(first, _Listed):
            items = first.items
            return sources.listed(w, [partial(items.__getitem__, i) for i in range(len(items))])
        case Operation.SEQ:
            handle = vectors.with_checked_length(b, w.rate, as_vector(first))
            return streamed(w, handle, expr.type)
        case Operation.TAB:
            return _tab(w, source(first), last_type)
        case Operation.LENGTH:
            return vectors.length_of(b, w.rate, as_vector(first))
        case Operation.INDEX:
            return _index(w, as_vector(first), as_scalar(last))
        case Operation.SLICE:
            return vectors.slice_(b, w.rate, as_vector(first), as_scalar(args[1]), as_scalar(last))
        case Operation.APPEND:
            return sources.appended(w, source(first), source(last))
        case Operation.CONCAT:
            (outer,) = expr.args
            is_filter = isinstance(outer, core.Each) and isinstance(outer.body, core.Guard)
            return sources.concatenated(source(first), is_filter)
        case Operation.THE:
            length, at = _by_rank(w, source(first), last_type)
            w.require(w.apply("eq", length, 1))
            return at(b.integer(0))
        case Operation.EMPTY:
            return w.apply("eq", sources.count(w, source(first)), 0)
        case Operation.COUNT:
            return sources.count(w, source(first))
        case Operation.ENUMERATE:
            return sources.enumerated(w, source(first))
        case Operation.TAKE:
            length, at = _by_rank(w, source(last), last_type)
            return ranked(w, w.apply("min", length, w.apply("max", as_scalar(first), 0)), at)
        case Operation.LAG:
            return _lag(w, eager(first), source(last), last_type)
        case Operation.AT_TOP:
            return b.constant(Scalar.BOOL, False)
        case Operation.KNOWN:
            return b.integer(0)
        case Operation.CHUNK:
            return first
        case Operation.VISITED:
            return last
        case Operation.PART | Operation.CUT | Operation.LINES | Operation.WORDS | Operation.PIECES:
            raise DeclinedError
        case Operation.SORT | Operation.ORDER | Operation.TOP | Operation.GROUP:
            raise DeclinedError
        case Operation.IN_PIECES | Operation.ENTRY:  # Only what sorts takes its stream in pieces.
            raise DeclinedError
        case Operation.SCATTER:
            raise AssertionError("scatter is lowered as a loop of its own")
        case _:
            assert_never(expr.operation)


def _range(w: Writer, first: Stream, last: Stream) -> Source:
    def at(rank: Stream) -> Local:
        return w.apply("add", first, w.b.convert(w.rate, first.type, rank))

    length = w.b.count(literals.inclusive_range(w.b, w.rate, first, last).descriptor)
    return ranked(w, length, at, is_cheap=True)


def _tab(w: Writer, elements: Source, type_: Type) -> Value:
    assert isinstance(type_, types.Sequence)
    if not elements.items:
        return stored(w, elements, type_)
    items = tuple([eager(item()) for item in elements.items])
    known = sources.listed(w, [partial(items.__getitem__, i) for i in range(len(items))])
    if not holds(items[0], Vec):
        return stored(w, known, type_)
    w.settle(leaf for item in items for leaf in leaves(item))
    shapes: list[Vec] = []

    def write() -> list[Stream]:
        shapes.append(tabulated(w, known, type_.element))
        return leaves(shapes[0])

    streams = w.if_needed(write)
    whole = vector(with_leaves(shapes[0], streams))
    return _Listed(whole.start, w.b.integer(len(items)), whole.storage, items=items)


def _index(w: Writer, value: Vec, at: Stream) -> Value:
    if isinstance(value, _Listed) and isinstance(at, Constant) and 0 <= at.value < len(value.items):
        return value.items[int(at.value)]
    return vectors.index(w.b, w.rate, value, at)


def _by_rank(w: Writer, elements: Source, type_: Type) -> tuple[Stream, sources.Lookup]:
    """Its length and its element of any rank, for which it may have to be stored."""
    if not elements.at:
        elements = source(streamed(w, stored(w, elements, type_), type_))
    assert elements.length and elements.at
    return elements.length, elements.at


def _lag(w: Writer, first: Value, elements: Source, type_: Type) -> Source:
    length, at = _by_rank(w, elements, type_)

    def before(rank: Stream) -> Local:
        previous = eager(at(w.apply("max", w.apply("sub", rank, 1), 0)))
        return map_leaves(partial(w.apply, "select", w.apply("eq", rank, 0)), first, previous)

    return ranked(w, length, before)


def zipped(w: Writer, drawn: Sequence[tuple[Source, Type]]) -> Source:
    """Of tuples, even where there is one source."""
    if len(drawn) == 1:
        return sources.mapped(w, drawn[0][0], sources.tupled)
    lengths, lookups = zip(*[_by_rank(w, *each) for each in drawn], strict=True)
    for other in lengths[1:]:
        w.require(w.apply("eq", lengths[0], other))
    return ranked(w, lengths[0], lambda rank: sources.tupled(*[at(rank) for at in lookups]))

"""The flattening rules for vectors: storing, indexing, slicing and streaming them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from snesl import failures
from snesl.stream_code.builder import I64, Builder
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import (
    Address,
    Apply,
    Check,
    Constant,
    Counted,
    Descriptor,
    Distribute,
    Join,
    Load,
    Node,
    Rate,
    Stream,
    has_row_for,
)
from snesl.stream_code.scalars import is_constant
from snesl.stream_code.values import (
    Cells,
    Ragged,
    Rereadable,
    Seq,
    Storage,
    Value,
    Vec,
    holds,
    map_leaves,
    scalar,
    vector,
)
from snesl_runtime.types import Scalar


def read(b: Builder, rate: Rate, storage: Storage, position: Stream) -> Value:
    match storage:
        case dict():
            return {key: read(b, rate, part, position) for key, part in storage.items()}
        case Cells():
            return b.make(Load, rate, storage.type, storage.address, position)
        case Ragged():
            apply = partial(b.apply, rate)
            previous = apply("max", apply("sub", position, 1), 0)
            before, end = (b.make(Load, rate, I64, storage.ends, at) for at in (previous, position))
            start = apply("select", apply("gt", position, 0), before, 0)
            width, length = storage.width, apply("sub", end, start)
            start = apply("if_regular", width, apply("mul", position, width), start)
            return Vec(start, apply("if_regular", width, width, length), storage.inner)


def seq(b: Builder, rate: Rate, value: Vec) -> Seq:
    if isinstance(value.source, Rereadable) and value.source.descriptor.rows is rate:
        return value.source
    descriptor = b.counted(rate, value.length)
    inner, elements = (
        vector(map_leaves(partial(b.distribute, descriptor), value)),
        descriptor.elements,
    )
    position = b.apply(elements, "add", inner.start, b.rank(descriptor))
    return Seq(descriptor, read(b, elements, inner.storage, position), vector=value)


def contents(b: Builder, rate: Rate, value: Vec) -> Seq:
    """As `seq`, but straight from what `tab` was given, if the vector was made at this rate."""
    if value.source and value.source.descriptor.rows is rate:
        return value.source
    return seq(b, rate, value)


def tab(b: Builder, value: Seq) -> Vec:
    descriptor = value.descriptor
    storage = _store(b, descriptor, value.elements)
    ends, is_filtered = b.ends(descriptor), descriptor.depth and len(descriptor.links) > 1
    start = b.start(ends)
    length = b.apply(descriptor.rows, "sub", ends, start) if is_filtered else b.count(descriptor)
    return Vec(start, length, storage, source=value)


def _store(b: Builder, descriptor: Descriptor, elements: Value) -> Storage:
    def address(stream: Stream) -> Stream:
        stored = b.exactly_at(descriptor.elements, stream)
        return b.make(Address, descriptor.rows, Scalar.U64, b.ends(descriptor), stored)

    if isinstance(elements, dict):
        return {key: _store(b, descriptor, part) for key, part in elements.items()}
    if isinstance(elements, Vec):
        inner = contents(b, descriptor.elements, elements)
        stored = _store(b, descriptor + inner.descriptor, inner.elements)
        width = _width(b, descriptor.rows, inner.descriptor)
        return Ragged(address(b.ends(inner.descriptor)), width, stored)
    return Cells(address(scalar(elements)), scalar(elements).type)


def _width(b: Builder, rate: Rate, descriptor: Descriptor) -> Stream:
    """The length of all the descriptor's rows, if it is plain that they have one; else -1."""
    match descriptor.links:
        case ():
            return b.integer(1)
        case (Counted(length=length),) if (width := _common_length(length)) and has_row_for(
            width.rate, rate
        ):
            return width
    return b.integer(-1)


def _common_length(length: Stream) -> Stream | None:
    """A map over the rows of a regular vector is as regular."""
    match length:
        case _ if length.is_uniform:
            return length
        case Apply(primitive="if_regular", args=(width, same, _)) if same is width:
            return width if width.is_uniform else None
        case Apply(primitive="max", args=(inner, Constant(value=0))):
            return _common_length(inner)
        case Distribute(value=inner) | Check(value=inner):
            return _common_length(inner)
    return None


def length_of(b: Builder, rate: Rate, value: Vec) -> Stream:
    """A row of a known width has its length wherever it lies, but its index must be in range."""
    if not checks_outside_length(value):
        return value.length
    if is_constant(value.length, 0):  # A choice between two zeros would be simplified away.
        return b.apply(rate, "min", value.start, 0)
    return b.apply(rate, "select", b.apply(rate, "ge", value.start, 0), value.length, 0)


def with_checked_length(b: Builder, rate: Rate, value: Vec) -> Vec:
    return replace(value, length=length_of(b, rate, value))


def checks_outside_length(value: Vec) -> set[Node]:
    """Of the indices that led to it: those that only a reader of its elements would make."""
    checks = _index_checks(value.start)
    return checks and checks - _index_checks(value.length)


def is_index_check(node: Node) -> bool:
    return isinstance(node, Check) and node.template == failures.INDEX


def _index_checks(stream: Stream) -> set[Node]:
    def enters(node: Node) -> bool:
        is_scalar_code = isinstance(node, Apply | Check | Distribute | Join | Load)
        return is_scalar_code and not is_index_check(node)

    return set(filter(is_index_check, reachable([stream], enters)))


def index(b: Builder, rate: Rate, value: Vec, wanted: Stream) -> Value:
    at = b.convert(rate, I64, wanted)
    if inner := _inner_vector(b, rate, value, at):
        return inner
    if not _counts_up_to(b, at, value.length):
        ok = _is_below(b, rate, "lt", at, value.length)
        at = b.check(rate, at, ok, failures.INDEX, [wanted, value.length])
    return read(b, rate, value.storage, b.apply(rate, "add", value.start, at))


def _inner_vector(b: Builder, rate: Rate, value: Vec, at: Stream) -> Value | None:
    """A known one of a known number of vectors is taken as it came, so that none is copied."""
    source, length = value.source, value.length
    if not (source and source.descriptor.rows is rate and holds(source.elements, Vec)):
        return None
    if not (isinstance(at, Constant) and isinstance(length, Constant)):
        return None
    if not 0 <= at.value < length.value:
        return None
    apply, elements = partial(b.apply, rate), source.descriptor.elements
    count = apply("add", apply("mul", b.position(rate), length), apply("add", at, 1))
    return (
        map_leaves(
            lambda x: x if x.is_uniform else b.last_pulled(rate, b.exactly_at(elements, x), count),
            source.elements,
        )
        if source.descriptor.links
        else source.elements
    )


def _counts_up_to(b: Builder, at: Stream, length: Stream) -> bool:
    """Whether `at` is the `i` of `i in &#v`, for the vector of this length."""
    outer = at
    while isinstance(outer, Distribute):
        outer = outer.value
    link = outer.rate
    if not isinstance(link, Counted) or outer is not b.rank(Descriptor.of(link)):
        return False
    limits = (length, b.apply(length.rate, "max", length, 0))
    return (
        link.length in limits
        if length.is_uniform
        else (at is outer and b.distribute(Descriptor.of(link), link.length) in limits)
    )


def slice_(b: Builder, rate: Rate, value: Vec, first: Stream, last: Stream) -> Vec:
    start, stop = b.convert(rate, I64, first), b.convert(rate, I64, last)
    in_order, fits = (
        _is_below(b, rate, "le", start, stop),
        _is_below(b, rate, "le", stop, value.length),
    )
    ok, shown = b.apply(rate, "and", in_order, fits), [first, last, value.length]
    length = b.check(rate, b.apply(rate, "sub", stop, start), ok, failures.SLICE, shown)
    start = b.check(rate, b.apply(rate, "add", value.start, start), ok, failures.SLICE, shown)
    return Vec(start, length, value.storage)


def _is_below(b: Builder, rate: Rate, comparison: str, a: Stream, limit: Stream) -> Stream:
    """Compares without sign, so that a negative number is below nothing."""
    return b.apply(rate, comparison, *(b.convert(rate, Scalar.U64, x) for x in (a, limit)))

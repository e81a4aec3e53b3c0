"""The flattening rules that cut a sequence into parts: `part`, `runs`, and those of text.

Each is three flags on the elements: where a part opens, where it closes, and what it keeps. A part
counts from its opening, so one of any length streams, and flags fuse into whatever reads them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from snesl import failures
from snesl.flatten.sequences import gated, lift, zip_
from snesl.stream_code.builder import I64, Builder
from snesl.stream_code.ir import (
    AgreedEnds,
    Delimited,
    Descriptor,
    Flagged,
    Opening,
    PartEnds,
    Relinked,
    Stream,
)
from snesl.stream_code.values import Seq, Value, scalar
from snesl_runtime.types import Scalar

_LINE_FEED, _RETURN, _TAB, _SPACE = b"\n\r\t "


def lines(b: Builder, text: Seq) -> Seq:
    source, byte = text.descriptor, scalar(text.elements)
    apply = partial(b.apply, source.elements)
    feed = b.constant(Scalar.CHAR, _LINE_FEED)
    before_feed = apply("eq", b.neighbour(source, 1, byte), feed)
    return _ended_by(b, text, feed, apply("and", apply("eq", byte, _RETURN), before_feed))


def pieces(b: Builder, separator: Stream, text: Seq) -> Seq:
    separator = b.distribute(text.descriptor, separator)
    return _ended_by(b, text, separator, b.constant(Scalar.BOOL, False))


def _ended_by(b: Builder, text: Seq, ending: Stream, also_dropped: Stream) -> Seq:
    source, byte = text.descriptor, scalar(text.elements)
    apply = partial(b.apply, source.elements)
    is_ending, follows_one = (apply("eq", x, ending) for x in (byte, b.neighbour(source, -1, byte)))
    opens = apply("or", b.edge(source, -1), follows_one)
    closes = apply("or", is_ending, b.edge(source, 1))
    return _keeping(b, text, opens, closes, apply("not", apply("or", is_ending, also_dropped)))


def words(b: Builder, text: Seq) -> Seq:
    source, byte = text.descriptor, scalar(text.elements)
    apply = partial(b.apply, source.elements)

    def is_space(x: Stream) -> Stream:
        # The controls become the least signed bytes, since x86 cannot compare unsigned vectors.
        shifted = apply("to_i8", apply("add", apply("to_u8", x), 128 - _TAB))
        is_control = apply("le", shifted, -128 + _RETURN - _TAB)
        return apply("or", apply("eq", x, _SPACE), is_control)

    keeps = apply("not", is_space(byte))
    opens, closes = (
        apply("and", keeps, apply("or", b.edge(source, i), is_space(b.neighbour(source, i, byte))))
        for i in (-1, 1)
    )
    return _keeping(b, text, opens, closes, keeps)


def _keeping(b: Builder, value: Seq, opens: Stream, closes: Stream, keeps: Stream) -> Seq:
    kept = b.make(Flagged, value.descriptor.elements, keeps)
    elements = lift(b, Descriptor.of(kept), value.elements)
    return _cut(b, value.descriptor, opens, closes, kept, Descriptor(kept), elements)


def part(b: Builder, values: Seq, flags: Seq, require: Callable[[Stream], None]) -> Seq:
    """`require` is told of a check that must run even if only the parts are counted."""
    source, closes = flags.descriptor, scalar(flags.elements)
    rate, rows = source.elements, source.rows
    apply = partial(b.apply, rate)
    opens = apply("or", b.edge(source, -1), b.neighbour(source, -1, closes))
    ok = apply("or", closes, apply("not", b.edge(source, 1)))
    taken = apply("add", b.rank(source), 1)
    kept = b.make(
        Flagged, rate, b.check(rate, apply("not", closes), ok, failures.PART_END, [taken])
    )
    both = b.ends(values.descriptor), b.ends(source + Descriptor.of(kept))
    ends = b.make(AgreedEnds, rows, I64, *both, failures.PART_COUNT)
    require(ends)
    checked = Descriptor.of(b.make(Delimited, rows, ends))
    return _cut(b, source, opens, closes, kept, checked, gated(b, values, checked))


def cut(b: Builder, values: Seq, starts: Seq) -> Seq:
    source, (elements, flag) = zip_(b, [values, starts])
    apply = partial(b.apply, source.elements)
    opens = apply("or", b.edge(source, -1), scalar(flag))
    closes = apply("or", b.edge(source, 1), b.neighbour(source, 1, scalar(flag)))
    return _keeping(b, Seq(source, elements), opens, closes, b.constant(Scalar.BOOL, True))


def _cut(
    b: Builder,
    source: Descriptor,
    opens: Stream,
    closes: Stream,
    kept: Flagged,
    contents: Descriptor,
    elements: Value,
) -> Seq:
    """`elements`, at the elements' rate of `contents`, has an entry for each one that is kept."""
    parts = b.make(Opening, source.elements, opens)
    closing = b.make(Flagged, source.elements, closes)
    ends = b.make(PartEnds, parts, I64, closing, kept)
    inner = Descriptor.of(b.make(Relinked, parts, ends, contents.elements))
    return Seq(source + Descriptor.of(parts), Seq(inner, elements))

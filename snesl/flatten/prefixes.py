"""The flattening rule for `take`.

With one row, the prefix has a descriptor of its own, which ends as soon as it is long enough. Its
readers then finish, and so the source stops. Among many rows, it is a shorter range or a filter.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from snesl.flatten.sequences import concat, lift
from snesl.stream_code.builder import I64, Builder
from snesl.stream_code.ir import (
    Apply,
    CappedEnds,
    ComposedEnds,
    Constant,
    Counted,
    Delimited,
    Descriptor,
    Flagged,
    Queued,
    Rate,
    Relinked,
    Stream,
    is_single,
)
from snesl.stream_code.transport import ImmovableError, Transport
from snesl.stream_code.values import Seq, Value, map_value


def take(b: Builder, wanted: Stream, value: Seq) -> Seq:
    old, rows = value.descriptor, value.descriptor.rows
    most = b.apply(rows, "max", wanted, 0)
    if shorter := _shortened(b, most, value):
        return shorter
    if is_single(rows) and old.depth:
        ends = b.make(CappedEnds, rows, I64, b.ends(old), most)
        new = Descriptor.of(b.make(Delimited, rows, ends))
        admit = partial(_admit, b, old.elements, new)
        moved = Transport(b, old, new, fallback=admit).stream
        return Seq(new, map_value(moved, partial(_inner, b, old.elements, new), value.elements))
    is_early = b.apply(old.elements, "lt", b.rank(old), b.distribute(old, wanted))
    kept = Descriptor.of(b.make(Flagged, old.elements, is_early))
    return Seq(old + kept, lift(b, kept, value.elements))


def filtered(b: Builder, value: Seq) -> Seq:
    """`concat(value)`. A filter `i < 3` on the positions of a range makes the range shorter."""
    old, inner = value.descriptor, value.elements
    assert isinstance(inner, Seq)
    match old.links + inner.descriptor.links:
        case Counted(), Flagged(
            flag=Apply(primitive="lt" | "le" as test, args=(position, Constant(value=int(bound))))
        ) if len(old.links) == 1 and position is b.rank(old) and bound < I64.bounds[1]:
            value = _shortened(b, b.integer(max(bound + (test == "le"), 0)), value) or value
    return concat(value)


def _shortened(b: Builder, most: Stream, value: Seq) -> Seq | None:
    old, rows = value.descriptor, value.descriptor.rows
    if len(old.links) == 1 and isinstance(link := old.links[0], Counted):
        new = b.counted(rows, b.apply(rows, "min", link.length, most))
        with suppress(ImmovableError):
            return Seq(new, Transport(b, old, new, moves_folds=True).value(value.elements))
    return None


def _admit(b: Builder, old: Rate, new: Descriptor, stream: Stream) -> Stream:
    return b.make(Queued, new.elements, stream.type, b.exactly_at(old, stream), b.ends(new))


def _inner(b: Builder, old: Rate, new: Descriptor, inner: Seq) -> Value:
    """The elements of the rows that are taken get a rate too, so that no code runs on the rest."""
    ends, source = _admit(b, old, new, b.ends(inner.descriptor)), inner.descriptor.elements
    total = b.make(ComposedEnds, new.rows, I64, b.ends(new), ends)
    taken = Descriptor.of(b.make(Delimited, new.rows, total))
    elements = map_value(
        partial(_admit, b, source, taken), partial(_inner, b, source, taken), inner.elements
    )
    return Seq(Descriptor.of(b.make(Relinked, new.elements, ends, taken.elements)), elements)

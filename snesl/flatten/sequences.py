"""The flattening rules that rearrange sequences: pack, join, append, zip and `the`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from snesl import failures
from snesl.flatten.vectors import length_of
from snesl.stream_code.builder import I64, Builder
from snesl.stream_code.ir import (
    AgreedEnds,
    AppendedEnds,
    Constant,
    Counted,
    Delimited,
    Descriptor,
    Flagged,
    Formal,
    Function,
    KeptEnds,
    Monoid,
    Pull,
    Queued,
    Rate,
    Relinked,
    RowBound,
    Stream,
    TableAddress,
    is_within,
)
from snesl.stream_code.scalars import is_constant
from snesl.stream_code.transport import ImmovableError, Transport
from snesl.stream_code.values import Seq, Value, Vec, holds, leaves, map_value, vector, with_leaves
from snesl_runtime.types import Scalar


def lift(b: Builder, descriptor: Descriptor, value: Value) -> Value:
    """An outer value, as the elements see it. Only a flag can take a sequence along."""
    for link in descriptor.links:
        step = Descriptor.of(link)
        value = map_value(partial(b.distribute, step), partial(_pack, b, step), value)
    return value


def _pack(b: Builder, kept: Descriptor, value: Seq) -> Seq:
    packed = _packed(b, kept, value)
    return replace(packed, vector=vector(lift(b, kept, value.vector))) if value.vector else packed


def _packed(b: Builder, kept: Descriptor, value: Seq) -> Seq:
    (branch,), old = kept.links, value.descriptor
    assert isinstance(branch, Flagged)
    if not old.links:
        return Seq(Descriptor(branch), lift(b, kept, value.elements))
    if isinstance(link := old.links[0], Counted):
        first, rest = old.split(1)
        new = b.counted(branch, b.distribute(kept, link.length))
        transport = Transport(b, first, new, partial(b.distribute, kept), moves_folds=True)
        with suppress(ImmovableError):
            return Seq(new + transport.descriptor(rest), transport.value(value.elements))
    survivors = Descriptor.of(b.make(Flagged, old.elements, b.distribute(old, branch.flag)))
    ends = b.make(KeptEnds, branch, I64, old + survivors, b.ends(old + survivors))
    descriptor = Descriptor.of(b.make(Relinked, branch, ends, survivors.elements))
    return Seq(descriptor, lift(b, survivors, value.elements))


def concat(value: Seq) -> Seq:
    inner = value.elements
    assert isinstance(inner, Seq)
    return Seq(value.descriptor + inner.descriptor, inner.elements)


def join(b: Builder, taken: Flagged, then: Value, otherwise: Value) -> Value:
    """The value of an `if`. For sequences it is `concat({a | c}) ++ concat({b | not(c)})`."""
    branches = [Descriptor.of(link) for link in b.branches(taken.rows, taken.flag)]
    return map_value(
        partial(b.join, taken), partial(_append_branches, b, branches), then, otherwise
    )


def _append_branches(b: Builder, branches: Sequence[Descriptor], *arms: Seq) -> Seq:
    return append(b, *(concat(Seq(d, arm)) for d, arm in zip(branches, arms, strict=True)))


def append(b: Builder, first: Seq, second: Seq) -> Seq:
    if is_always_empty(first) or is_always_empty(second):
        return second if is_always_empty(first) else first
    try:
        whole = _append_in_place(b, first, second)
    except ImmovableError:
        whole = _append_from_queues(b, _at_own_rate(b, first), _at_own_rate(b, second))
    return Seq(whole.descriptor, whole.elements, (first, second))


def append_all(b: Builder, sides: Sequence[Seq]) -> Seq:
    """As a balanced tree, since each append copies its sides' code or their elements."""
    if len(sides) == 1:
        return sides[0]
    half = (len(sides) + 1) // 2
    return append(b, append_all(b, sides[:half]), append_all(b, sides[half:]))


def count(b: Builder, value: Seq) -> Stream:
    rows = value.descriptor.rows
    if value.halves:
        return b.apply(rows, "add", *[count(b, half) for half in value.halves])
    length = b.count(value.descriptor)
    return length_of(b, rows, replace(value.vector, length=length)) if value.vector else length


def _at_own_rate(b: Builder, value: Seq) -> Seq:
    """An append links its elements to those of each side, which so cannot be the rows above it."""
    if value.descriptor.links or not holds(value.elements, Seq):
        return value
    own = Descriptor.of(b.make(Delimited, value.descriptor.rows, b.ends(value.descriptor)))
    return Seq(own, admitted(b, value, own))


def is_always_empty(value: Seq) -> bool:
    return any(isinstance(x, Counted) and is_constant(x.length, 0) for x in value.descriptor.links)


def _is_counted(descriptor: Descriptor) -> bool:
    """Whether every row's length is known before its elements are."""
    outer, _ = descriptor.split(-1)
    return not descriptor.depth or (not outer.depth and isinstance(descriptor.links[-1], Counted))


def is_made_from_ranks(b: Builder, value: Seq) -> bool:
    try:
        _append_in_place(b, value, value)
    except ImmovableError:
        return False
    return True


def _append_in_place(b: Builder, first: Seq, second: Seq) -> Seq:
    """Where both sides can be computed from a rank, an append is a range and an `if`."""
    if holds(first.elements, Seq) or not all(_is_counted(s.descriptor) for s in (first, second)):
        raise ImmovableError
    rows, length = first.descriptor.rows, b.count(first.descriptor)
    whole = b.counted(rows, b.apply(rows, "add", length, b.count(second.descriptor)))
    rate, rank, length = whole.elements, b.rank(whole), b.distribute(whole, length)
    taken, skipped = b.branches(rate, b.apply(rate, "lt", rank, length))
    then = _recomputed(b, first, whole, taken, rank)
    otherwise = _recomputed(b, second, whole, skipped, b.apply(rate, "sub", rank, length))
    return Seq(whole, join(b, taken, then, otherwise))


def _recomputed(b: Builder, side: Seq, whole: Descriptor, branch: Flagged, rank: Stream) -> Value:
    old = side.descriptor
    flags, counted = old.split(max(old.depth - 1, 0) if old.depth else len(old.links))

    def carry(stream: Stream) -> Stream:
        for link in reversed(flags.links):
            assert isinstance(link, Flagged)
            stream = b.join(link, stream, b.constant(stream.type, 0))
        return stream

    inside = Descriptor.of(branch)
    transport = Transport(b, counted, whole + inside, carry, rank=b.distribute(inside, rank))
    return transport.value(side.elements)


def _append_from_queues(b: Builder, first: Seq, second: Seq) -> Seq:
    rows, ends = first.descriptor.rows, [b.ends(side.descriptor) for side in (first, second)]
    whole = Descriptor.of(b.make(Delimited, rows, b.make(AppendedEnds, rows, I64, *ends)))
    rate = whole.elements
    first_end = b.make(RowBound, rate, I64, whole, ends[0], False)
    second_start = b.make(RowBound, rate, I64, whole, ends[1], True)
    # How many elements have been taken, this one included: in all, and from each side.
    taken = b.apply(rate, "add", b.position(rate), 1)
    wanted = b.apply(rate, "sub", taken, second_start)
    from_first = b.apply(rate, "min", wanted, first_end)
    counts = (from_first, b.apply(rate, "sub", taken, from_first))
    is_first = b.apply(rate, "le", wanted, first_end)
    sources = [side.descriptor.elements for side in (first, second)]

    # Each side is read at consecutive places, so that the loads can be vectors.
    places = [b.apply(rate, "sub", x, 1) for x in (wanted, b.apply(rate, "sub", taken, first_end))]
    flags = (is_first, b.apply(rate, "not", is_first))

    def pull(side: int, stream: Stream) -> Stream:
        if isinstance(stream, Constant | TableAddress):  # Anything else may come late.
            return stream
        stored = b.exactly_at(sources[side], stream)
        return b.make(Pull, rate, stream.type, stored, counts[side], places[side], flags[side])

    def pick(a: Stream, c: Stream) -> Stream:
        return b.apply(rate, "select", is_first, pull(0, a), pull(1, c))

    branches = [
        Descriptor.of(b.make(Relinked, rate, b.make(Queued, rate, I64, count, None), source))
        for count, source in zip(counts, sources, strict=True)
    ]
    inner = partial(_append_branches, b, branches)
    return Seq(whole, map_value(pick, inner, first.elements, second.elements))


def agreed(b: Builder, first: Descriptor, second: Descriptor, template: str) -> Descriptor:
    """The descriptor that both must be. The template shows the lengths of a row that differs."""
    rows = first.rows
    if first == second:
        return first
    if _is_counted(first) and _is_counted(second):
        lengths = [b.count(first), b.count(second)]
        ok = b.apply(rows, "eq", *lengths)
        return b.counted(rows, b.check(rows, lengths[0], ok, template, lengths))
    ends = b.make(AgreedEnds, rows, I64, b.ends(first), b.ends(second), template)
    return Descriptor.of(b.make(Delimited, rows, ends))


def admitted(b: Builder, value: Seq, new: Descriptor) -> Value:
    """The elements under an agreed descriptor. None is read before its row's length is checked."""
    old = value.descriptor
    if old == new:
        return value.elements
    admit = partial(_admit, b, old.elements, new.elements, b.ends(new))
    transport = Transport(b, old, new, fallback=admit)

    def inner_sequence(inner: Seq) -> Value:
        if not inner.descriptor.links:
            return Seq(Descriptor(new.elements), admitted(b, Seq(old, inner.elements), new))
        with suppress(ImmovableError):
            return Transport(b, old, new, fallback=admit, moves_folds=True).value(inner)
        return _relinked(b, new.elements, admit, inner)

    return map_value(transport.stream, inner_sequence, value.elements)


def gated(b: Builder, value: Seq, new: Descriptor) -> Value:
    """As `admitted`, but all through queues, for readers that follow some other descriptor."""
    admit = partial(_admit, b, value.descriptor.elements, new.elements, b.ends(new))
    return map_value(admit, partial(_relinked, b, new.elements, admit), value.elements)


def _admit(b: Builder, old: Rate, new: Rate, gate: Stream, stream: Stream) -> Stream:
    return b.make(Queued, new, stream.type, b.exactly_at(old, stream), gate)


def _relinked(b: Builder, rows: Rate, admit: Callable[[Stream], Stream], inner: Seq) -> Seq:
    link = b.make(Relinked, rows, admit(b.ends(inner.descriptor)), inner.descriptor.elements)
    return Seq(Descriptor.of(link), inner.elements)


def zip_(b: Builder, values: Sequence[Seq]) -> tuple[Descriptor, list[Value]]:
    descriptor = values[0].descriptor
    for other in dict.fromkeys(value.descriptor for value in values[1:]):
        if other != values[0].descriptor:
            descriptor = agreed(b, descriptor, other, failures.ZIP)
    return descriptor, [admitted(b, value, descriptor) for value in values]


def the(b: Builder, value: Seq, require: Callable[[Stream], None]) -> Value:
    """`require` is told of a check that must run to its end."""
    old, rows = value.descriptor, value.descriptor.rows
    if not old.links:
        return value.elements
    if not (holds(value.elements, Seq) or holds(value.elements, Vec)):
        return _the_by_folding(b, value)
    gate = b.make(AgreedEnds, rows, I64, b.ends(old), b.ends(Descriptor(rows)), failures.THE)
    require(gate)
    admit = partial(_admit, b, old.elements, rows, gate)

    def leaf(stream: Stream) -> Stream:
        return stream if stream.is_uniform and is_within(rows, stream.rate) else admit(stream)

    return map_value(leaf, partial(_relinked, b, rows, admit), value.elements)


def _the_by_folding(b: Builder, value: Seq) -> Value:
    """Count the elements and keep any one, so that a filter before it stores nothing."""
    streams, rows = leaves(value.elements), value.descriptor.rows
    types: list[Scalar] = [I64, *(stream.type for stream in streams)]
    left, right = (
        [b.make(Formal, b.formal, type_, f"{side}{i}") for i, type_ in enumerate(types)]
        for side in "ab"
    )
    has_left = b.apply(b.formal, "ne", left[0], 0)
    results = [b.apply(b.formal, "add", left[0], right[0])]
    results += [
        b.apply(b.formal, "select", has_left, *pair) for pair in zip(left, right, strict=True)
    ][1:]
    operator = b.make(Function, (*left, *right), tuple(results), True, None)
    monoid = b.make(Monoid, operator, tuple(b.constant(type_, 0) for type_ in types), True)
    count, *found = b.reduce(value.descriptor, monoid, [b.integer(1), *streams])
    ok = b.apply(rows, "eq", count, 1)
    return with_leaves(value.elements, (b.check(rows, x, ok, failures.THE, [count]) for x in found))

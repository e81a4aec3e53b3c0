"""Writes out a fold of a small constant length as plain scalar code.

Before:  reduce(counted(rows, 3), add, x(rank))
After:   x(0) + x(1) + x(2)

Each part can then move to the rate that it varies with. It declines past 128 trips or 2,000 nodes,
and where an element comes from a queue.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from snesl import failures
from snesl.stream_code.budgets import LARGEST_UNCHARGED, own_nodes, trips
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import Check, Constant, Counted, Descriptor, Formal, Pick, Reduce, Stream
from snesl.stream_code.transport import ImmovableError, Transport

LARGEST_UNROLLED = 2000  # In nodes.


def unrolled(b: Builder, link: Counted, picks: Sequence[Pick]) -> list[Stream] | None:
    """Results of independent folds over the link, unless that would be too much code."""
    length = _checked_length(link) or link.length
    with suppress(ImmovableError):
        if isinstance(length, Constant) and _is_small(b, link, picks, length):
            return _written_out(b, link, picks, int(length.value))
    return None


def _checked_length(link: Counted) -> Constant | None:
    """That of a zip with a literal, once its check has passed."""
    check = link.length
    if not (isinstance(check, Check) and check.template == failures.ZIP):
        return None
    return next((x for x in check.shown if isinstance(x, Constant)), None)


def _fold_of(pick: Pick) -> Reduce:
    assert isinstance(pick.source, Reduce)
    return pick.source


def _moved(b: Builder, transport: Transport, new: Descriptor, fold: Reduce) -> list[Stream]:
    descriptor = new + transport.descriptor(fold.descriptor.split(1)[1])
    return b.reduce(descriptor, fold.monoid, [transport.stream(arg) for arg in fold.args])


def _is_small(b: Builder, link: Counted, picks: Sequence[Pick], length: Constant) -> bool:
    def formal(stream: Stream) -> Stream:
        return b.make(Formal, b.formal, stream.type, f"outer{stream.serial}")

    new = b.counted(b.formal, length)
    transport = Transport(b, Descriptor.of(link), new, formal, moves_folds=True)
    nodes = own_nodes([_moved(b, transport, new, _fold_of(x))[x.index] for x in picks])
    if sum(trips(x) for x in nodes if isinstance(x, Counted)) > LARGEST_UNCHARGED:
        return False
    streams = (x for x in nodes if isinstance(x, Stream) and not x.is_uniform)
    return sum(trips(x.rate) for x in streams) <= LARGEST_UNROLLED


def _written_out(b: Builder, link: Counted, picks: Sequence[Pick], length: int) -> list[Stream]:
    rows, check = Descriptor(link.rows), link.length

    def checked(value: Stream) -> Stream:
        if not isinstance(check, Check):
            return value
        with b.at(check.origin):
            return b.check(link.rows, value, check.ok, check.template, check.shown)

    totals = {fold: list[Stream](fold.monoid.identity) for fold in map(_fold_of, picks)}
    for number in range(length):
        rank = checked(b.integer(number))
        trip = Transport(b, Descriptor.of(link), rows, rank=rank, moves_folds=True)
        for fold, total in totals.items():
            both = [*total, *_moved(b, trip, rows, fold)]
            totals[fold] = b.combine(link.rows, fold.monoid, both)
    return [b.exactly_at(link.rows, checked(totals[_fold_of(x)][x.index])) for x in picks]

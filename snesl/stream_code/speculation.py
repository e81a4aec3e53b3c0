"""Takes a fold out of a branch, where that is harmless for the rows that skip the branch.

Before:  if count(s) == 0 then 0 else sum({x * x : x in s})
After:   let total = sum({x * x : x in s}) in if count(s) == 0 then 0 else total

The sequence then need not wait for the condition, and so streams. The positions, scans, cuts and
inner folds that lead to the fold go with it, if the condition may come late. It declines where any
of that could fail, store, or take more than a few steps for an element.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from snesl.stream_code import ir
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import Descriptor, Flagged, Monoid, Node, Rate, Stream
from snesl_runtime.plan import Part
from snesl_runtime.types import Scalar

if TYPE_CHECKING:
    from snesl.stream_code.builder import Builder


class _HarmfulError(Exception):
    pass


def for_every_row(
    b: Builder, descriptor: Descriptor, monoid: Monoid, args: Sequence[Stream]
) -> list[Stream] | None:
    """The fold's results as if every row took the branch, which the descriptor's rows are."""
    branch = descriptor.rows
    assert isinstance(branch, Flagged)
    mover = _Mover(b, branch, [*descriptor.links, *args])
    try:
        return mover.reduce(descriptor, monoid, args)
    except _HarmfulError:
        return None


def with_the_condition(
    b: Builder, descriptor: Descriptor, monoid: Monoid, args: Sequence[Stream]
) -> list[Stream] | None:
    """As `for_every_row`, for a top-level range that the branch's own condition folds. One pass
    then does for both. A search is left alone, since by itself it may stop early."""
    branch, link = descriptor.rows, descriptor.links[0]
    if not (isinstance(branch, Flagged) and ir.is_single(branch) and isinstance(link, ir.Counted)):
        return None
    terms = reachable([branch.flag], lambda x: isinstance(x, Stream))
    for fold in (x for x in terms if type(x) is ir.Reduce):
        first, types = fold.descriptor.links[0], {x.type for x in (*fold.args, *args)}
        is_same = isinstance(first, ir.Counted) and first.length is link.length
        if is_same and first.rows is branch.rows and Scalar.BOOL not in types:
            mover = _Mover(
                b, branch, [*descriptor.links, *args], {link: fold.descriptor.split(1)[0]}
            )
            with suppress(_HarmfulError):
                return mover.reduce(descriptor, monoid, args)
    return None


class _Mover:
    """Makes the code of a branch again, without the flags that keep other rows out of it."""

    def __init__(
        self,
        b: Builder,
        branch: Flagged,
        roots: Sequence[Node],
        outside: Mapping[Rate, Descriptor] | None = None,
    ) -> None:
        """`outside` has the ranges of the branch that are there outside it as well."""
        self._outside = outside or {}
        self._b, self._is_single = b, ir.is_single(branch)
        self._is_late = _may_come_late(branch.flag)
        self._dropped: set[Rate] = {branch}  # And the elements that survive it, at each depth.
        self._moved: dict[Stream, Stream] = {}
        for node in reachable(roots, lambda x: x.serial > branch.serial):
            if isinstance(node, ir.KeptEnds) and node.rate in self._dropped:
                self._dropped.add(node.source.elements)

    def reduce(
        self, descriptor: Descriptor, monoid: Monoid, args: Sequence[Stream]
    ) -> list[Stream]:
        self._require_harmless(monoid)
        return self._b.reduce(self._descriptor(descriptor), monoid, self._all(args))

    def _require_harmless(self, code: Monoid | ir.Function) -> None:
        for node in reachable([code], lambda x: not (isinstance(x, Stream) and x.is_uniform)):
            if isinstance(node, Stream) and node.is_uniform:
                if self._is_inside(node.rate):
                    raise _HarmfulError
            elif isinstance(node, ir.Check | ir.Load | ir.Counted | ir.Repeated | ir.Recursive):
                raise _HarmfulError

    def _is_inside(self, rate: Rate) -> bool:
        return not self._dropped.isdisjoint(ir.lineage(rate))

    def _rate(self, rate: Rate) -> Rate:
        if not self._is_inside(rate):
            return rate
        if rate in self._outside:
            return self._outside[rate].elements
        if not isinstance(rate, Flagged):
            raise _HarmfulError
        return self._rate(rate.rows) if rate in self._dropped else self._flagged(rate)

    def _flagged(self, link: Flagged) -> Flagged:
        if link in self._dropped:
            raise _HarmfulError
        return self._b.make(type(link), self._rate(link.rows), self._stream(link.flag))

    def _descriptor(self, descriptor: Descriptor) -> Descriptor:
        moved = Descriptor(self._rate(descriptor.rows))
        for link in descriptor.links:
            moved += self._link(link)
        return moved

    def _link(self, link: ir.Link) -> Descriptor:
        rows = self._rate(link.rows)
        if isinstance(link, ir.Relinked):
            if isinstance(link.ends, ir.KeptEnds) and link.rows in self._dropped:
                return self._descriptor(link.ends.source)
            ends, elements = self._stream(link.ends), self._rate(link.elements)
            if (ends is link.ends) != (elements is link.elements):
                raise _HarmfulError
            return Descriptor.of(self._b.make(ir.Relinked, rows, ends, elements))
        if link in self._dropped:
            return Descriptor(rows)
        moved = self._rate(link)
        assert not isinstance(moved, ir.Root)
        return Descriptor.of(moved)

    def _all(self, streams: Sequence[Stream]) -> list[Stream]:
        return [self._stream(x) for x in streams]

    def _stream(self, stream: Stream) -> Stream:
        if not self._is_inside(stream.rate):
            return stream
        if stream not in self._moved:
            with self._b.at(stream.origin):
                self._moved[stream] = self._scalar_code(stream)
        return self._moved[stream]

    def _scalar_code(self, stream: Stream) -> Stream:
        b, rate = self._b, self._rate(stream.rate)
        match stream:
            case ir.Apply():
                return b.apply(rate, stream.primitive, *self._all(stream.args))
            case ir.Distribute():
                return b.distribute(self._descriptor(stream.descriptor), self._stream(stream.value))
            case _ if not self._is_late:  # Then nothing waits, and the work would be for nothing.
                raise _HarmfulError
            case ir.Copy() if not isinstance(stream, ir.Blank):
                return self._stream(stream.value)
            case ir.Join():
                then, otherwise = self._all([stream.then, stream.otherwise])
                taken, skipped = self._flagged(stream.taken), self._flagged(stream.skipped)
                return b.join(taken, then, otherwise, skipped)
            case ir.Pick(source=ir.Call() as call):
                self._require_harmless(call.function)
                return b.call(rate, call.function, self._all(call.args))[stream.index]
        return self._segmented(stream, rate)

    def _segmented(self, stream: Stream, rate: Rate) -> Stream:
        b = self._b
        match stream:
            case ir.Position() if self._is_single:
                return b.position(rate)
            case ir.Rank():
                return b.rank(self._descriptor(stream.descriptor))
            case ir.Edge():
                return b.edge(self._descriptor(stream.descriptor), stream.offset)
            case ir.Neighbour():
                descriptor = self._descriptor(stream.descriptor)
                return b.neighbour(descriptor, stream.offset, self._stream(stream.value))
            case ir.Pick(source=ir.Reduce() as fold) if not isinstance(fold, ir.Deposit):
                return self.reduce(fold.descriptor, fold.monoid, fold.args)[stream.index]
            case ir.Pick(source=ir.Scan() as scan):
                self._require_harmless(scan.monoid)
                descriptor, args = self._descriptor(scan.descriptor), self._all(scan.args)
                return b.scan(descriptor, scan.monoid, args, scan.is_inclusive)[stream.index]
        return self._ends(stream, rate)

    def _ends(self, stream: Stream, rate: Rate) -> Stream:
        b, type_ = self._b, stream.type
        match stream:
            case ir.Start():
                return b.start(self._stream(stream.ends))
            case ir.NonEmpty():
                return b.make(ir.NonEmpty, rate, type_, self._stream(stream.ends))
            case ir.Tally():
                return b.ends(self._descriptor(stream.descriptor))
            case ir.PartEnds():
                closing, kept = self._flagged(stream.closing), self._flagged(stream.kept)
                return b.make(ir.PartEnds, rate, type_, closing, kept)
            case ir.KeptEnds():
                source = self._descriptor(stream.source)
                ends = b.ends(source)
                is_dropped = stream.rate in self._dropped
                return ends if is_dropped else b.make(ir.KeptEnds, rate, type_, source, ends)
        raise _HarmfulError


def _may_come_late(flag: Stream) -> bool:
    """Whether it needs a fold of some sequence, or its length."""
    return any(
        map(_needs_a_whole_row, reachable([flag], lambda x: isinstance(x, Stream | ir.Call)))
    )


def _needs_a_whole_row(node: Node) -> bool:
    if isinstance(node, ir.Argument):
        return node.part is Part.ENDS
    return isinstance(node, ir.Reduce | ir.Invocation | ir.NonEmpty | ir.Start | ir.Tally)

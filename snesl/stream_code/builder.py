"""Builds descriptors, and the operations that go between their rows and their elements."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from snesl.primitives import PRIMITIVES
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import (
    Apply,
    Argument,
    Call,
    ComposedEnds,
    Counted,
    Delimited,
    Descriptor,
    Edge,
    Flagged,
    Function,
    Invocation,
    KeptEnds,
    Monoid,
    Neighbour,
    NonEmpty,
    Offsets,
    Opening,
    Pick,
    Position,
    Pull,
    Rank,
    Rate,
    Reduce,
    Relinked,
    Scan,
    Segmented,
    Start,
    Stream,
    Tally,
    is_single,
)
from snesl.stream_code.scalars import Scalars, is_constant
from snesl.stream_code.speculation import for_every_row, with_the_condition
from snesl.stream_code.values import Value, eager_value
from snesl_runtime.types import Scalar, Type

I64 = Scalar.I64


class Builder(Scalars):
    def counted(self, rows: Rate, length: Stream) -> Descriptor:
        if is_constant(length, 1):
            return Descriptor(rows)
        return Descriptor.of(self.make(Counted, rows, length))

    def position(self, rate: Rate) -> Stream:
        return self.integer(0) if is_single(rate) else self.make(Position, rate, I64)

    def rank(self, descriptor: Descriptor) -> Stream:
        if not descriptor.depth:
            return self.integer(0)
        if is_single(descriptor.rows):
            return self.position(descriptor.elements)
        while isinstance(descriptor.links[0], Flagged):
            _, descriptor = descriptor.split(1)
        return self.make(Rank, descriptor.elements, I64, descriptor)

    def edge(self, descriptor: Descriptor, offset: int) -> Stream:
        if not descriptor.depth:
            return self.constant(Scalar.BOOL, True)
        return self.make(Edge, descriptor.elements, Scalar.BOOL, descriptor, offset)

    def neighbour(self, descriptor: Descriptor, offset: int, value: Stream) -> Stream:
        if not descriptor.depth:
            return self.constant(value.type, 0)
        rate = descriptor.elements
        return self.make(
            Neighbour, rate, value.type, descriptor, offset, self.exactly_at(rate, value)
        )

    def ends(self, descriptor: Descriptor) -> Stream:
        """The descriptor in its stored form."""
        rows, depth = descriptor.rows, descriptor.depth
        if depth > 1 or (not depth and len(descriptor.links) > 1):
            outer, inner = descriptor.split(depth - 1)
            return self.make(ComposedEnds, rows, I64, self.ends(outer), self.ends(inner))
        if depth and len(descriptor.links) > 1:
            return self.make(Tally, rows, I64, descriptor)
        if depth and not isinstance(link := descriptor.links[0], Counted | Flagged):
            return link.ends
        with self.at(descriptor.links[0].origin if descriptor.links else self.origin):
            return self.make(Offsets, rows, I64, self.count(descriptor))

    def start(self, ends: Stream) -> Stream:
        return self.integer(0) if ends.is_uniform else self.make(Start, ends.rate, I64, ends)

    def count(self, descriptor: Descriptor) -> Stream:
        """The length of each row."""
        if not descriptor.links:
            return self.integer(1)
        outer, _ = descriptor.split(-1)
        last = descriptor.links[-1]
        if isinstance(last, Counted):
            length = last.length
        elif isinstance(last, Flagged):
            length = self.convert(last.rows, I64, last.flag)
        elif isinstance(last, Relinked) and isinstance(last.ends, KeptEnds):
            unfiltered, _ = last.ends.source.split(-1)
            length = self.distribute(_keeping(last), self.count(unfiltered))
        else:
            length = self.apply(last.rows, "sub", last.ends, self.start(last.ends))
        return self.reduce(outer, self.primitive_monoid("add", I64), [length])[0]

    def is_empty(self, descriptor: Descriptor) -> Stream:
        rows, links = descriptor.rows, descriptor.links
        is_counted = all(isinstance(link, Counted | Flagged) for link in links)
        # Counting is cheaper, but has to wait for the end of a row that may be very long.
        if not descriptor.depth or (is_counted and (len(links) == 1 or not is_single(rows))):
            return self.apply(rows, "eq", self.count(descriptor), 0)
        return self.apply(
            rows, "not", self.make(NonEmpty, rows, Scalar.BOOL, self.ends(descriptor))
        )

    def last_pulled(self, rate: Rate, stream: Stream, count: Stream) -> Stream:
        """Entry `count` - 1, with no branch; anything, where `count` is 0."""
        at = self.apply(rate, "sub", self.apply(rate, "max", count, 1), 1)
        return self.make(
            Pull, rate, stream.type, stream, count, at, self.constant(Scalar.BOOL, True)
        )

    def primitive_monoid(self, name: str, type_: Scalar) -> Monoid:
        identity = PRIMITIVES[name].identity(type_)
        assert identity is not None, (name, type_)
        return self.make(Monoid, name, (self.constant(type_, identity),), True)

    def combine(self, rate: Rate, monoid: Monoid, both: Sequence[Stream]) -> list[Stream]:
        """The operator, on the scalars of one value and then those of another."""
        if factors := factors_of_term(monoid, both[-1]):
            return [self.apply(rate, "fma", *factors, both[0])]
        if isinstance(monoid.operator, str):
            return [self.apply(rate, monoid.operator, *both)]
        return self.call(rate, monoid.operator, both)

    def reduce(
        self,
        descriptor: Descriptor,
        monoid: Monoid,
        args: Sequence[Stream],
        is_fallback: bool = False,
    ) -> list[Stream]:
        depth = descriptor.depth
        if depth and (results := self._reduce_before_branch(descriptor, monoid, args)):
            return results
        if depth > 1 and needs_inner_rows(descriptor, args):  # Then it is a fold of folds.
            outer, inner = descriptor.split(depth - 1)
            return self.reduce(outer, monoid, self.reduce(inner, monoid, args))
        if depth == 0:
            for link in reversed(descriptor.links):
                assert isinstance(link, Flagged)
                args = [self.join(link, x, z) for x, z in zip(args, monoid.identity, strict=True)]
            return list(args)
        node = self.make(Reduce, descriptor, monoid, tuple(args), is_fallback)
        return self.picks(node, descriptor.rows, [arg.type for arg in args])

    def _reduce_before_branch(
        self, descriptor: Descriptor, monoid: Monoid, args: Sequence[Stream]
    ) -> list[Stream]:
        """Fold an outer sequence where it lies, and take only the results into the branch.
        Empty for any other fold."""
        kept, (_, filters) = descriptor.links[0], descriptor.split(1)
        if not (isinstance(kept, Relinked) and isinstance(kept.ends, KeptEnds)):
            return with_the_condition(self, descriptor, monoid, args) or []
        results = for_every_row(self, descriptor, monoid, args)
        if not results and not filters.depth:
            results = self.reduce(kept.ends.source + filters, monoid, args)
        return [self.distribute(_keeping(kept), x) for x in results or ()]

    def scan(
        self, descriptor: Descriptor, monoid: Monoid, args: Sequence[Stream], is_inclusive: bool
    ) -> list[Stream]:
        if not descriptor.depth:
            return list(args if is_inclusive else monoid.identity)
        node = self.make(Scan, descriptor, monoid, tuple(args), is_inclusive)
        return self.picks(node, descriptor.elements, [arg.type for arg in args])

    def call(self, rate: Rate, function: Function, args: Sequence[Stream]) -> list[Stream]:
        return self.picks(self.make(Call, rate, function, tuple(args)), rate, function.result_types)

    def picks(
        self, source: Call | Reduce | Scan | Invocation, rate: Rate, types: Sequence[Scalar]
    ) -> list[Stream]:
        return [self.make(Pick, rate, type_, source, i) for i, type_ in enumerate(types)]


def factors_of_term(monoid: Monoid, term: Stream) -> tuple[Stream, ...]:
    """Those of a product that goes into a float sum, which may round as it likes; else none."""
    if monoid.operator == "add" and term.type.is_float and isinstance(term, Apply):
        return term.args if term.primitive == "mul" else ()
    return ()


def _keeping(kept: Relinked) -> Descriptor:
    assert isinstance(kept.rows, Flagged)
    return Descriptor.of(kept.rows)


def needs_inner_rows(descriptor: Descriptor, args: Sequence[Stream]) -> bool:
    """Whether a fold of a `concat` cannot simply run over the stored elements."""
    link = descriptor.links[descriptor.depth - 1]
    if any(isinstance(x, Opening) for x in descriptor.links[descriptor.depth :]):
        return False  # The inner rows that a long part passes would queue up behind its value.
    if not isinstance(link, Delimited) or not isinstance(link.ends, Argument):
        return True
    inside = reachable([*args, *descriptor.links[descriptor.depth :]], lambda x: x is not link)
    return any(isinstance(x, Segmented) and link in x.descriptor.links for x in inside)


def shape_of(b: Builder, type_: Type) -> Value:
    """A value of zeros, with a vector for each sequence, for `with_leaves` to fill."""
    return eager_value(type_, partial(b.constant, value=0))

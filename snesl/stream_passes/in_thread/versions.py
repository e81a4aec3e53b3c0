"""Makes a row's folds into a function, and deals with the rows on which that gives up.

In general the flat version's results are joined back in their places. That is needless where they
only go into folds whose order is free:

Before:  sum({f(search(row)) : row in rows})
After:   sum({quick(row) : row in rows | not(gave_up)}) + sum({f(search(row)) : … | gave_up})
"""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

from snesl.stream_code.budgets import budget_of, own_nodes, walked_links
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import (
    Deposit,
    Descriptor,
    Flagged,
    Formal,
    Function,
    Node,
    Pick,
    Rate,
    Reduce,
    Stream,
    is_single,
)
from snesl.stream_code.transport import ImmovableError
from snesl.stream_passes.in_thread.enclosure import Enclosure, flags_between
from snesl_runtime.types import Scalar

Replacements = dict[Node, Node]
_INDEX = 3  # Among the arguments of a deposit.


@dataclass(frozen=True, slots=True)
class Output:
    """A value where the row has an element of `rate`, which is under its branches."""

    rate: Rate
    value: Stream
    otherwise: Stream


@dataclass(frozen=True, slots=True)
class Code:
    """For one row, with the row's values that it takes."""

    function: Function
    args: tuple[Stream, ...]
    walks: bool

    @property
    def kind(self) -> tuple[bool, bool]:
        return self.walks, self.function.budget is not None


@dataclass(frozen=True, slots=True)
class Region:
    """Of the values of `rows`, the function computes those that are `inside`."""

    b: Builder
    rows: Rate
    inside: Set[Node]
    deposit: Deposit | None = None  # One that the function makes.

    def code(self, picks: Sequence[Pick]) -> Code:
        return replace(self, inside={*self.inside, *picks})._code(self._outputs(picks))

    def _outputs(self, picks: Sequence[Pick]) -> list[Output]:
        return [Output(x.rate, x, self.b.constant(x.type, 0)) for x in picks]

    def _code(self, outputs: Sequence[Output]) -> Code:
        b, formals = self.b, dict[Stream, Formal]()

        def formal(x: Stream) -> Stream:
            return formals.setdefault(x, b.make(Formal, b.formal, x.type, f"p{len(formals)}"))

        inside = Enclosure(b, self.rows, Descriptor(b.formal), self.inside, formal, self.deposit)
        results = tuple([inside.for_each_row(x.rate, x.value, x.otherwise) for x in outputs])
        budget = budget_of(b, results, {formal: x for x, formal in formals.items()})
        function = b.make(Function, tuple(formals.values()), results, True, budget)
        code = Code(function, tuple(formals), bool(walked_links(own_nodes(results))))
        if all(code.kind):  # The flat version could not be made for a few of the rows.
            raise ImmovableError
        return code

    def _flat(self, gave_up: Flagged) -> Enclosure:
        packed = Descriptor.of(gave_up)
        return Enclosure(self.b, self.rows, packed, self.inside, partial(self.b.distribute, packed))

    def joined(self, picks: Sequence[Pick]) -> Replacements:
        b, code = self.b, self.code(picks)
        values = b.call(self.rows, code.function, code.args)
        if code.function.budget is not None:
            gave_up, finished = b.branches(self.rows, values.pop())
            flat = self._flat(gave_up)
            slow = [flat.for_each_row(x.rate, x.value, x.otherwise) for x in self._outputs(picks)]
            quick = (b.distribute(Descriptor.of(finished), x) for x in values)
            values = list(map(partial(b.join, gave_up), slow, quick))
        pairs = zip(picks, values, strict=True)
        return {x: b.distribute(flags_between(self.rows, x.rate), value) for x, value in pairs}

    def is_sink(self, fold: Reduce) -> bool:
        """Whether it takes at most one value from each row, in any order, and never stops early."""
        if not (fold in self.inside and is_single(fold.descriptor.rows) and self._way_to(fold)):
            return False
        if isinstance(fold, Deposit):
            return self.inside.isdisjoint(fold.args[:_INDEX])
        is_logical = all(x.type is Scalar.BOOL for x in fold.args)
        return type(fold) is Reduce and fold.monoid.commutes and not is_logical

    def _way_to(self, sink: Reduce) -> Descriptor | None:
        whole = sink.descriptor
        ways = (whole.split(at)[0] for at in range(whole.depth, len(whole.links) + 1))
        return next((x for x in ways if x.elements is self.rows), None)

    def split(self, sinks: dict[Reduce, list[Pick]]) -> Replacements:
        b, outputs = self.b, {sink: self._taken_by(sink) for sink in sinks}
        code = self._code([x for each in outputs.values() for x in each.values()])
        if code.function.budget is None:
            raise ImmovableError
        *values, flag = b.call(self.rows, code.function, code.args)
        gave_up, found = b.branches(self.rows, flag)[0], Replacements()
        flat = self._flat(gave_up)
        for sink, picks in sinks.items():
            args, way = list(sink.args), self._way_to(sink)
            assert way is not None
            for i, x in outputs[sink].items():
                args[i] = b.apply(self.rows, "select", flag, x.otherwise, values.pop(0))
            rest = flat.descriptor(flags_between(self.rows, sink.descriptor.elements))
            slow = way + Descriptor.of(gave_up) + rest, [flat.stream(x) for x in sink.args]
            both = [*self._fold(sink, way, args), *self._fold(sink, *slow)]
            totals = b.combine(way.rows, sink.monoid, both)
            found |= {x: totals[x.index] for x in picks}
        return found

    def _taken_by(self, sink: Reduce) -> dict[int, Output]:
        """By their places among its arguments. Where a row has none, they change nothing."""
        b, rate, args = self.b, sink.descriptor.elements, dict(enumerate(sink.args))
        if not isinstance(sink, Deposit):
            return {i: Output(rate, x, sink.monoid.identity[i]) for i, x in args.items()}
        taken = {i: x for i, x in args.items() if i == _INDEX or not x.is_uniform}
        return {i: Output(rate, x, b.constant(x.type, -(i == _INDEX))) for i, x in taken.items()}

    def _fold(self, like: Reduce, descriptor: Descriptor, args: Sequence[Stream]) -> list[Stream]:
        fold = self.b.rebuild(replace(like, descriptor=descriptor, args=tuple(args)), lambda x: x)
        return self.b.picks(fold, descriptor.rows, [z.type for z in like.monoid.identity])

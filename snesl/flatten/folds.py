"""The flattening rule for `reduce` and `scan`.

Kernels start each tile from an identity that the compiler knows, and the program's neutral element
is applied once, afterwards. An operator that is a primitive on each scalar has such an identity.
So has one for which the neutral element is seen to be neutral. Any other is given one: a flag that
says whether anything has been folded yet.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from snesl.core import ir as core
from snesl.core.walk import free_variables
from snesl.flatten.scope import Flatten, Scope
from snesl.primitives import PRIMITIVES
from snesl.stream_code.builder import Builder, shape_of
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import (
    Apply,
    Check,
    Constant,
    Descriptor,
    Formal,
    Function,
    Monoid,
    Rate,
    Recursive,
    Repeated,
    Stream,
)
from snesl.stream_code.values import Seq, Value, leaves, map_leaves, with_leaves
from snesl_runtime.types import Scalar

Streams = Sequence[Stream]
Operands = Callable[[Seq], Streams]  # What a fold takes of a sequence.


def fold(b: Builder, flatten: Flatten, expr: core.Fold, scope: Scope, source: Seq) -> Value:
    operator = Operator.of(b, flatten, expr, scope)
    descriptor, is_scan = source.descriptor, expr.kind is not core.FoldKind.REDUCE
    after = descriptor if is_scan else Descriptor(descriptor.rows)
    neutral = [b.distribute(after, z) for z in leaves(flatten(expr.neutral, scope))]

    def run(monoid: Monoid, operands: Operands) -> list[Stream]:
        if not is_scan:
            return _reduce(b, monoid, source, operands)
        is_inclusive = expr.kind is core.FoldKind.SCAN_INCLUSIVE
        return b.scan(descriptor, monoid, operands(source), is_inclusive)

    def flagged(each: Seq) -> Streams:
        carried = [b.distribute(each.descriptor, x) for x in operator.captured.values()]
        return [b.constant(Scalar.BOOL, True), *leaves(each.elements), *carried]

    if names := operator.primitives():
        results = []
        for i, (name, z) in enumerate(zip(names, neutral, strict=True)):
            (folded,) = run(b.primitive_monoid(name, z.type), partial(_component, i))
            results.append(applied_once(b, after.elements, name, z, folded))
    elif monoid := operator.from_neutral(neutral):
        found = run(monoid, lambda each: leaves(each.elements))
        results = operator.on(neutral, found, after.elements)
    else:
        has_any, *found = run(operator.monoid(), flagged)
        captured = [b.distribute(after, x) for x in operator.captured.values()]
        found = found[: len(neutral)]
        results = operator.where(after.elements, has_any, neutral, found, captured, neutral)
    value = with_leaves(source.elements, results)
    return Seq(descriptor, value) if is_scan else value


def _component(index: int, source: Seq) -> Streams:
    return [leaves(source.elements)[index]]


def _reduce(b: Builder, monoid: Monoid, source: Seq, operands: Operands) -> list[Stream]:
    """The halves of an append are folded where they lie, so neither is copied or waits."""
    if source.halves is None:
        return b.reduce(source.descriptor, monoid, operands(source))
    both = [x for half in source.halves for x in _reduce(b, monoid, half, operands)]
    return b.combine(source.descriptor.rows, monoid, both)


def applied_once(b: Builder, rate: Rate, name: str, neutral: Stream, folded: Stream) -> Stream:
    if isinstance(neutral, Constant) and neutral.value == PRIMITIVES[name].identity(neutral.type):
        return folded
    return b.apply(rate, name, neutral, folded)


@dataclass(slots=True)
class Operator:
    """A fold's operator. The values of its own row that it uses travel in the accumulator."""

    b: Builder
    flatten: Flatten
    expr: core.Fold
    outer: dict[str, Value]  # Its free variables, with formals for what is not uniform.
    captured: dict[Stream, Stream]  # What each of those formals stands for.

    @staticmethod
    def of(b: Builder, flatten: Flatten, expr: core.Fold, scope: Scope) -> Operator:
        operator = Operator(b, flatten, expr, {}, {})

        def capture(stream: Stream) -> Stream:
            if stream.is_uniform:
                return stream
            formal = b.make(Formal, b.formal, stream.type, f"outer{len(operator.captured)}")
            operator.captured[formal] = stream
            return formal

        for name in free_variables(expr.operator):
            if name not in (expr.left, expr.right):
                operator.outer[name] = map_leaves(capture, scope.look_up(b, name))
        used = set(reachable(operator.on_formals("left", "right")))
        operator.captured = {k: v for k, v in operator.captured.items() if k in used}
        return operator

    def formals(self, side: str) -> list[Stream]:
        types = [x.type for x in leaves(self._shape())]
        return [self.b.make(Formal, self.b.formal, t, f"{side}{i}") for i, t in enumerate(types)]

    def _shape(self) -> Value:
        return shape_of(self.b, self.expr.operator.type)

    def _scope(self, rate: Rate, left: Streams, right: Streams, captured: Streams) -> Scope:
        actual = dict(zip(self.captured, captured, strict=True))

        def bind(x: Stream) -> Stream:
            return x if x.is_uniform else actual.get(x) or self.b.constant(x.type, 0)

        variables = {name: map_leaves(bind, value) for name, value in self.outer.items()}
        variables[self.expr.left] = with_leaves(self._shape(), left)
        variables[self.expr.right] = with_leaves(self._shape(), right)
        return Scope.closed(rate, variables.items())

    def on_formals(self, left: str, right: str) -> list[Stream]:
        return self.on(self.formals(left), self.formals(right))

    def on(self, left: Streams, right: Streams, rate: Rate | None = None) -> list[Stream]:
        scope = self._scope(rate or self.b.formal, left, right, [*self.captured])
        return leaves(self.flatten(self.expr.operator, scope))

    def where(
        self,
        rate: Rate,
        flag: Stream,
        left: Streams,
        right: Streams,
        captured: Streams,
        otherwise: Streams,
    ) -> list[Stream]:
        """The operator's result where the flag is set. Elsewhere it is not evaluated."""
        taken, skipped = self.b.branches(rate, flag)
        scope = self._scope(rate, left, right, captured).inside(Descriptor.of(taken))
        pairs = zip(leaves(self.flatten(self.expr.operator, scope)), otherwise, strict=True)
        return [
            self.b.join(taken, x, self.b.distribute(Descriptor.of(skipped), y)) for x, y in pairs
        ]

    def primitives(self) -> list[str] | None:
        """The primitive that combines each scalar with its like, if that is all there is."""
        names = []
        sides = zip(self.formals("left"), self.formals("right"), strict=True)
        for result, pair in zip(self.on_formals("left", "right"), sides, strict=True):
            if not isinstance(result, Apply) or set(result.args) != set(pair):
                return None
            if PRIMITIVES[result.primitive].identity(result.type) is None:
                return None
            names.append(result.primitive)
        return names

    def from_neutral(self, neutral: Streams) -> Monoid | None:
        """The operator with no flag, if it is harmless and z vanishes wherever it is put but first:
        f(x, z) is x, or f commutes and f(z, z) is z."""
        b, left = self.b, self.formals("left")
        constants = tuple(z for z in neutral if isinstance(z, Constant))
        if self.captured or len(constants) < len(neutral):
            return None
        results = tuple(self.on_formals("left", "right"))
        own = reachable(results, lambda x: not (isinstance(x, Stream) and x.is_uniform))
        if any(isinstance(x, Check | Repeated | Recursive) for x in own):
            return None
        before = list(neutral) if self._commutes() else left
        if self.on(before, neutral) != before:
            return None
        function = b.make(Function, (*left, *self.formals("right")), results, True, None)
        return b.make(Monoid, function, constants, self._commutes())

    def _commutes(self) -> bool:
        return self.expr.commutes or (
            self.on_formals("left", "right") == self.on_formals("right", "left")
        )

    def monoid(self) -> Monoid:
        b, rate, count = self.b, self.b.formal, len(self.formals("left"))
        has_left, has_right = (
            b.make(Formal, rate, Scalar.BOOL, f"has_{s}") for s in ("left", "right")
        )
        copies = [b.make(Formal, rate, x.type, f"copy{i}") for i, x in enumerate(self.captured)]
        left, right = [*self.formals("left"), *self.captured], [*self.formals("right"), *copies]
        either = [
            b.apply(rate, "select", has_left, *pair) for pair in zip(left, right, strict=True)
        ]
        both = b.apply(rate, "and", has_left, has_right)
        combined = self.where(rate, both, left[:count], right[:count], left[count:], either[:count])
        results = (b.apply(rate, "or", has_left, has_right), *combined, *either[count:])
        function = b.make(Function, (has_left, *left, has_right, *right), results, True, None)
        identity = tuple(b.constant(x.type, 0) for x in results)
        return b.make(Monoid, function, identity, self._commutes())

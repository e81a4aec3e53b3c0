"""Lowers each expression of core to serial code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, assert_never

from snesl.core import ir as core
from snesl.core.walk import descendants
from snesl.core_passes.constants import constant_of
from snesl.core_passes.contraction import contracted
from snesl.flatten import literals, storing
from snesl.primitives import PRIMITIVES
from snesl.serial import iteration, operations, sources
from snesl.serial.iteration import Variables
from snesl.serial.sources import (
    Local,
    Reader,
    Source,
    as_scalar,
    eager,
    fields,
    source,
    streamed,
)
from snesl.serial.storage import stored, tabulated
from snesl.serial.writer import Writer
from snesl.stream_code.builder import shape_of
from snesl.stream_code.ir import Constant
from snesl.stream_code.values import leaves, map_leaves, with_leaves
from snesl_runtime import types
from snesl_runtime.types import Scalar, Type, is_eager, members

_MOST_UNROLLED = 4  # The items of a literal.
_MOST_SPECULATED = 40  # In additions: so much is computed rather than branched around.
_PLAIN = (core.Literal, core.Variable, core.Project, core.Construct, core.Let, core.If)

# The function with a key, and the name of its routine unless it is inlined.
Callee: TypeAlias = Callable[[str], tuple[core.Function, str | None]]


@dataclass(frozen=True, slots=True)
class Lowerer:
    w: Writer
    callee: Callee

    def lower(self, expr: core.Expr, variables: Variables) -> Local:
        w = self.w
        if isinstance(expr.type, types.Vector | types.Sequence):
            values = constant_of(expr)
            if values is not None:
                table = literals.table(w.b, w.rate, expr.type, values)
                return streamed(w, storing.stored(w.b, table), expr.type)
        return self._lower(expr, variables)

    def _lower(self, expr: core.Expr, variables: Variables) -> Local:
        w, lower = self.w, partial(self.lower, variables=variables)
        match expr:
            case core.Literal():
                assert isinstance(expr.type, Scalar)
                return w.b.constant(expr.type, expr.value)
            case core.Variable():
                return variables[expr.name]
            case core.Project():
                return fields(lower(expr.value))[expr.key]
            case core.Let():
                for at, binding in enumerate(expr.bindings):
                    value = self.lower(binding.value, variables)
                    users = [*(x.value for x in expr.bindings[at + 1 :]), expr.body]
                    bound = self._bound(binding.name, value, binding.value.type, users)
                    variables = {**variables, binding.name: bound}
                return self.lower(expr.body, variables)
            case core.If():
                return self._if(expr, variables)
            case core.Construct():
                assert isinstance(expr.type, types.Tuple | types.Record)
                return dict(zip(members(expr.type), map(lower, expr.parts), strict=True))
            case core.Primitive():
                expr = contracted(expr)
                return w.b.primitive(w.rate, expr.name, [as_scalar(lower(x)) for x in expr.args])
            case core.Builtin(operation=core.Operation.SCATTER, args=(old, pairs, _)):
                return iteration.scatter(w, lower(old), source(lower(pairs)), expr.type)
            case core.Builtin():
                return operations.builtin(w, expr, [lower(x) for x in expr.args])
            case core.Items():
                return self._items(expr, [lower(x) for x in expr.items])
            case core.Guard():
                return self._guard(expr, variables)
            case core.Each():
                return self._each(expr, variables)
            case core.Fold():
                return iteration.fold(w, self.lower, expr, variables, _is_harmless(expr.operator))
            case core.While():
                return iteration.while_loop(w, self.lower, expr, variables)
            case core.For():
                return iteration.for_loop(w, self.lower, expr, variables)
            case core.Fail():
                w.require(w.b.constant(Scalar.BOOL, False))
                return streamed(w, shape_of(w.b, expr.type), expr.type)
            case core.Call():
                return self._call(expr, [lower(x) for x in expr.args])
            case core.Text():
                raise AssertionError("text is a table")
            case _:
                assert_never(expr)

    def _bound(self, name: str, value: Local, type_: Type, users: Iterable[core.Expr]) -> Local:
        """A sequence that is read more than once is stored, so that its work is not repeated."""
        if is_eager(type_):
            self.w.settle(leaves(eager(value)))
        elif not (isinstance(value, Source) and value.is_cheap) and _uses(name, users) > 1:
            return streamed(self.w, stored(self.w, value, type_), type_)
        return value

    def _if(self, expr: core.If, variables: Variables) -> Local:
        w, flag = self.w, as_scalar(self.lower(expr.condition, variables))
        arms = (expr.then, expr.otherwise)
        if isinstance(flag, Constant):
            return self.lower(arms[not flag.value], variables)
        if all(map(_is_harmless, arms)):
            values = [eager(self.lower(arm, variables)) for arm in arms]
            return map_leaves(partial(w.apply, "select", flag), *values)
        shape = shape_of(w.b, expr.type)
        results = [w.declare(zero) for zero in leaves(shape)]

        def take(arm: core.Expr) -> None:
            w.set(results, leaves(stored(w, self.lower(arm, variables), arm.type)))

        w.branch(flag, partial(take, expr.then), partial(take, expr.otherwise))
        return streamed(w, with_leaves(shape, map(w.get, results)), expr.type)

    def _items(self, expr: core.Items, values: Sequence[Local]) -> Local:
        assert isinstance(expr.type, types.Sequence)
        items = sources.listed(self.w, [partial(values.__getitem__, i) for i in range(len(values))])
        if len(values) <= _MOST_UNROLLED:
            return items
        return streamed(self.w, tabulated(self.w, items, expr.type.element), expr.type)

    def _guard(self, expr: core.Guard, variables: Variables) -> Source:
        def feed(reader: Reader) -> None:
            flag = as_scalar(self.lower(expr.condition, variables))
            if reader.take_if and _is_harmless(expr.body):
                reader.take_if(self.lower(expr.body, variables), flag)
            else:
                self.w.branch(flag, lambda: reader.take(self.lower(expr.body, variables)))

        return Source(feed, most=self.w.b.integer(1))

    def _each(self, expr: core.Each, variables: Variables) -> Source:
        drawn = [(source(self.lower(x.value, variables)), x.value.type) for x in expr.generators]

        def body(elements: Local) -> Local:
            inside = dict(variables)
            for at, generator in enumerate(expr.generators):
                type_, value = generator.value.type, fields(elements)[at]
                assert isinstance(type_, types.Sequence)
                inside[generator.name] = self._bound(
                    generator.name, value, type_.element, [expr.body]
                )
            return self.lower(expr.body, inside)

        return sources.mapped(self.w, operations.zipped(self.w, drawn), body)

    def _call(self, expr: core.Call, args: Sequence[Local]) -> Local:
        w, (function, routine) = self.w, self.callee(expr.function)
        pairs = list(zip(function.parameters, args, strict=True))
        if routine is None:
            given: Mapping[str, Local] = {
                p.name: self._bound(p.name, arg, p.type, [function.body]) for p, arg in pairs
            }
            return self.lower(function.body, given)
        streams = [leaf for p, arg in pairs for leaf in leaves(stored(w, arg, p.type))]
        shape = shape_of(w.b, expr.type)
        results = w.invoke(routine, streams, [leaf.type for leaf in leaves(shape)])
        return streamed(w, with_leaves(shape, results), expr.type)


def _uses(name: str, users: Iterable[core.Expr]) -> int:
    """At least as many as there are. One in a loop counts twice."""
    nodes = [x for user in users for x in descendants(user)]
    loops = [x for x in nodes if isinstance(x, core.While | core.For)]
    repeated = [x.body for x in loops] + [x.condition for x in loops if isinstance(x, core.While)]
    nodes += [x for each in repeated for x in descendants(each)]
    return sum(isinstance(x, core.Variable) and x.name == name for x in nodes)


def _is_harmless(expr: core.Expr) -> bool:
    """Whether it is cheap scalar code that cannot fail, and so may run where it is not wanted."""
    cost = 0
    for node in descendants(expr):
        if isinstance(node, core.Primitive):
            failure = PRIMITIVES[node.name].failure
            arg_types = tuple(x.type for x in node.args if isinstance(x.type, Scalar))
            if failure and failure.applies(arg_types):
                return False
            cost += PRIMITIVES[node.name].cost
        elif not (isinstance(node, _PLAIN) and is_eager(node.type)):
            return False
    return cost <= _MOST_SPECULATED

"""Comprehensions and loops."""

from __future__ import annotations

from snesl.core import ir, shorthands
from snesl.parser import syntax
from snesl.typecheck import messages, nodes, patterns
from snesl.typecheck.builtins import iota
from snesl.typecheck.context import Scope, Site, Term, operation
from snesl.typecheck.patterns import Bindings, build_bindings, under
from snesl.typecheck.types import INTEGERS, Form, Ty, ground, holds, sequence_of, stored
from snesl_runtime.types import Scalar


def comprehension(scope: Scope, expr: syntax.Comprehension) -> Term:
    """A filter is a guard for each element: `{e : x in s | c}` is `concat({{e | c} : x in s})`."""
    if not expr.generators:
        return _element(scope, expr)
    inner, span = scope.nested(levels=1), expr.span
    sources: Bindings = []
    parts: Bindings = []
    for generator in expr.generators:
        source, element = scope.body.sequence(scope.value(generator.value), "what `in` draws from")
        name, unpacked = patterns.declare(inner, generator.pattern, element)
        sources.append((name, source))
        parts += unpacked
    body = under(parts, _element(inner, expr), expr.body.span)
    type_ = sequence_of(body.type)

    def build() -> ir.Expr:
        return ir.Each(ground(type_), span, tuple(build_bindings(sources)), body.build())

    each = Term(type_, span, build)
    return each if expr.condition is None else operation(ir.Operation.CONCAT, body.type, span, each)


def _element(scope: Scope, expr: syntax.Comprehension) -> Term:
    body = scope.value(expr.body)
    if expr.condition is None:
        return body
    condition = scope.body.expect(scope.value(expr.condition), Scalar.BOOL, "a filter")
    type_, span = sequence_of(body.type), expr.span
    return Term(type_, span, lambda: ir.Guard(ground(type_), span, condition.build(), body.build()))


def annotated_value(scope: Scope, binding: syntax.Binding, value: Term) -> Term:
    if binding.type is None:
        return value
    name = f"`{binding.pattern.name}`" if isinstance(binding.pattern, syntax.Name) else "the value"
    return scope.body.expect(value, scope.type_of(binding.type), name)


def _initial_state(scope: Scope, state: syntax.Binding) -> Term:
    value = annotated_value(scope, state, scope.value(state.value))
    if holds(value.type, Form.SEQUENCE):
        raise messages.not_eager(value.span, "the state of a loop", value.type)
    scope.body.forbid_sequences(
        value.type, lambda: messages.not_eager(value.span, "the state of a loop", value.type)
    )
    return value


def _next_state(scope: Scope, expr: syntax.Expr, state: Ty) -> Term:
    return scope.body.expect(scope.value(expr), stored(state), "the loop's next state")


def while_loop(scope: Scope, expr: syntax.While) -> Term:
    initial, inner = _initial_state(scope, expr.state), scope.nested()
    name, parts = patterns.declare(inner, expr.state.pattern, initial.type)
    test = scope.body.expect(inner.value(expr.condition), Scalar.BOOL, "the condition of a loop")
    test = under(parts, test, test.span)
    step = under(parts, _next_state(inner, expr.body, initial.type), expr.body.span)

    def build() -> ir.Expr:
        state = ir.Binding(name, initial.build())
        return ir.While(ground(initial.type), expr.span, state, test.build(), step.build())

    return Term(initial.type, expr.span, build)


def for_loop(scope: Scope, expr: syntax.For) -> Term:
    initial, inner = _initial_state(scope, expr.state), scope.nested()
    name, parts = patterns.declare(inner, expr.state.pattern, initial.type)
    source, element = (_counted if expr.is_counted else _drawn)(scope, expr.generator.value)
    item, item_parts = patterns.declare(inner, expr.generator.pattern, element)
    step = _next_state(inner, expr.body, initial.type)
    step = under([*parts, *item_parts], step, expr.body.span)

    def build() -> ir.Expr:
        state = ir.Binding(name, initial.build())
        generator, body = ir.Binding(item, source.build()), step.build()
        if expr.is_counted and ground(element) is not Scalar.I64:
            # The range counts in int, and the counter has the type of its bound.
            counter = ir.Variable(Scalar.I64, expr.generator.pattern.span, item)
            narrowed = ir.Binding(item, nodes.cast(counter, ground(element)))
            body = shorthands.let([narrowed], body)
        return ir.For(ground(initial.type), expr.span, state, generator, body)

    return Term(initial.type, expr.span, build)


def _counted(scope: Scope, expr: syntax.Expr) -> tuple[Term, Ty]:
    bound = scope.body.expect_scalar(scope.value(expr), INTEGERS, "the bound of a loop")
    return iota(Site(scope.body, "&", bound.span, bound.span), bound), bound.type


def _drawn(scope: Scope, expr: syntax.Expr) -> tuple[Term, Ty]:
    source, element = scope.body.sequence(scope.value(expr), "what `in` draws from")
    scope.body.forbid_sequences(
        element, lambda: messages.elements_not_eager(source.span, "a loop", source.type)
    )
    return source, element

"""Binds patterns, and takes tuples and records apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from snesl.core import ir, shorthands
from snesl.diagnostics import Rejected
from snesl.parser import syntax
from snesl.source import Span
from snesl.typecheck import messages
from snesl.typecheck.context import Body, Local, Scope, Term, broken, unbuildable, variable
from snesl.typecheck.solver import unify
from snesl.typecheck.types import (
    BROKEN,
    PRODUCTS,
    Form,
    Ty,
    Unknown,
    compound,
    ground,
    is_open,
    resolve,
    shaped,
    show,
)
from snesl_runtime.types import Key

Bindings: TypeAlias = list[tuple[str, Term]]


def build_bindings(bindings: Bindings) -> list[ir.Binding]:
    return [ir.Binding(name, value.build()) for name, value in bindings]


def under(bindings: Bindings, term: Term, span: Span) -> Term:
    return Term(
        term.type, span, lambda: shorthands.let(build_bindings(bindings), term.build(), span)
    )


def bind(scope: Scope, pattern: syntax.Pattern, value: Term) -> Bindings:
    """Put the names of `pattern` in `scope`. Gives the bindings that compute them."""
    if isinstance(pattern, syntax.Name) and shaped(value.type, Form.FUNCTION):
        scope.locals[pattern.name] = Local(value, scope.level)
        return []
    name, parts = declare(scope, pattern, value.type)
    return [(name, value), *parts]


def declare(scope: Scope, pattern: syntax.Pattern, type_: Ty) -> tuple[str, Bindings]:
    """A variable for the whole of `pattern`, and the bindings that take it apart."""
    name = scope.body.names.fresh(pattern.name if isinstance(pattern, syntax.Name) else "tuple")
    whole = variable(name, type_, pattern.span)
    if isinstance(pattern, syntax.Name):
        scope.locals[pattern.name] = Local(whole, scope.level)
        return name, []
    parts = unpack(scope.body, whole, len(pattern.parts))
    if parts is None:
        scope.body.report(_misfit(pattern, type_))
        parts = [broken(pattern.span)] * len(pattern.parts)
    pairs = zip(pattern.parts, parts, strict=True)
    return name, [binding for inner, part in pairs for binding in bind(scope, inner, part)]


def _misfit(pattern: syntax.TuplePattern, type_: Ty) -> Rejected:
    message = f"this pattern takes a tuple of {len(pattern.parts)}, but the value is {show(type_)}"
    if record := shaped(type_, Form.RECORD):
        hint = f"give the record one name, and read its fields as in `r.{record.names[0]}`"
    elif shaped(type_, Form.TUPLE):
        hint = "give each part a name or `_`"
    else:
        hint = "give the value one name"
    return Rejected(pattern.span, message, hint)


def unpack(body: Body, whole: Term, count: int) -> list[Term] | None:
    """The parts of a variable, if it is a tuple of `count`."""
    if is_open(whole.type):
        unknowns = [body.solver.fresh(whole.span) for _ in range(count)]
        unify(whole.type, compound(Form.TUPLE, unknowns))
    tuple_ = shaped(whole.type, Form.TUPLE)
    if resolve(whole.type) is not BROKEN and (tuple_ is None or len(tuple_.parts) != count):
        return None
    return [member(body, whole, position, whole.span, whole.span) for position in range(count)]


def product(parts: Sequence[Term], span: Span, names: tuple[str, ...] = ()) -> Term:
    type_ = compound(Form.RECORD if names else Form.TUPLE, [part.type for part in parts], names)

    def build() -> ir.Expr:
        return ir.Construct(ground(type_), span, tuple([part.build() for part in parts]))

    return Term(type_, span, build)


def member(body: Body, whole: Term, key: Key, span: Span, key_span: Span) -> Term:
    type_ = _member_type(body, whole.type, key, key_span)
    return Term(type_, span, lambda: ir.Project(ground(type_), span, whole.build(), key))


def _member_type(body: Body, owner: Ty, key: Key, span: Span) -> Ty:
    owner = resolve(owner)
    if isinstance(owner, Unknown) and is_open(owner):
        return _member_type_later(body, owner, key, span)
    if whole := shaped(owner, *PRODUCTS):
        keys: Sequence[Key] = whole.names or range(len(whole.parts))
        if key in keys:
            return whole.parts[keys.index(key)]
    if owner is not BROKEN:
        body.report(messages.no_member(span, key, owner))
    return BROKEN


def _member_type_later(body: Body, owner: Unknown, key: Key, span: Span) -> Ty:
    """The elements of an empty literal may get their type from a use that comes later."""
    result = body.solver.fresh(owner.origin)

    def settle() -> None:
        if not is_open(owner):
            found = _member_type(body, owner, key, span)
            if not unify(result, found):
                body.report(messages.mismatch(span, f"`.{key}`", result, found))

    owner.watchers.append(settle)
    return result


def declare_parameter(body: Body, hint: str, type_: Ty, span: Span) -> Term:
    """A function parameter arrives as one variable for each value that it captures."""
    function = shaped(type_, Form.FUNCTION)
    if function is None:
        return variable(body.names.fresh(hint), type_, span)
    captured = zip(function.names, function.parts, strict=True)
    captures = [declare_parameter(body, name, part, span) for name, part in captured]
    return Term(type_, span, unbuildable, tuple(captures))


def passed_values(terms: Sequence[Term]) -> list[Term]:
    """`terms`, with each function replaced by the values that it captures."""
    return [
        value
        for term in terms
        for value in (passed_values(term.captures) if shaped(term.type, Form.FUNCTION) else [term])
    ]

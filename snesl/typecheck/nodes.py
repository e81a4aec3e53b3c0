"""Fresh names, scalar operations in core, and the conversion of vectors to sequences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from snesl.core import ir
from snesl.core.shorthands import let, project
from snesl.primitives import PRIMITIVES
from snesl.source import Span
from snesl_runtime import types
from snesl_runtime.types import Key, Scalar, Type, members


class NameSupply:
    """Gives each variable of a function its own name, so that moving code captures nothing."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def fresh(self, hint: str) -> str:
        self._uses[hint] += 1
        return hint if self._uses[hint] == 1 else f"{hint}${self._uses[hint]}"


def shared(value: ir.Expr, names: NameSupply, use: Callable[[ir.Expr], ir.Expr]) -> ir.Expr:
    """Evaluate `value` once, however often `use` mentions it."""
    if isinstance(value, ir.Variable | ir.Literal):
        return use(value)
    name = names.fresh("value")
    body = use(ir.Variable(value.type, value.span, name))
    return let([ir.Binding(name, value)], body)


def primitive(name: str, span: Span, *args: ir.Expr) -> ir.Expr:
    arg_types = tuple([arg.type for arg in args if isinstance(arg.type, Scalar)])
    result = PRIMITIVES[name].result_type(arg_types)
    assert result is not None, (name, arg_types)
    return ir.Primitive(result, span, name, args)


def cast(value: ir.Expr, target: Type) -> ir.Expr:
    assert isinstance(target, Scalar)
    return value if value.type is target else primitive(f"to_{target.value}", value.span, value)


def both(span: Span, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    return ir.If(Scalar.BOOL, span, left, right, ir.Literal(Scalar.BOOL, span, False))


def either(span: Span, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    return ir.If(Scalar.BOOL, span, left, ir.Literal(Scalar.BOOL, span, True), right)


def convert(value: ir.Expr, wanted: Type, names: NameSupply) -> ir.Expr:
    """Make `value` have exactly the type `wanted`, down to the order in which its fields print.

    Before:  rows                              where {{int}} is wanted and rows is [[int]]
    After:   {seq(row) : row in seq(rows)}
    """
    span = value.span
    match value, wanted:
        case _ if value.type is wanted:
            return value
        case ir.Construct(type=types.Tuple() | types.Record() as own), (
            types.Tuple() | types.Record()
        ):
            parts = dict(zip(members(own), value.parts, strict=True))
            return _construct(wanted, span, parts.__getitem__, names)
        case _ if value.type == wanted or isinstance(value, ir.Fail):
            return replace(value, type=wanted)
        case _, types.Tuple() | types.Record():
            return shared(
                value, names, lambda whole: _construct(wanted, span, _parts_of(whole), names)
            )
        case _:
            assert isinstance(wanted, types.Sequence), (value.type, wanted)
            return _to_sequence(value, wanted, names)


def _parts_of(whole: ir.Expr) -> Callable[[Key], ir.Expr]:
    return lambda key: project(whole, key)


def _construct(
    wanted: types.Tuple | types.Record,
    span: Span,
    part: Callable[[Key], ir.Expr],
    names: NameSupply,
) -> ir.Expr:
    parts = [convert(part(key), type_, names) for key, type_ in members(wanted).items()]
    return ir.Construct(wanted, span, tuple(parts))


def _to_sequence(value: ir.Expr, wanted: types.Sequence, names: NameSupply) -> ir.Expr:
    span = value.span
    match value:
        case (
            ir.Items(items=items)
            | ir.Builtin(operation=ir.Operation.TAB, args=(ir.Items(items=items),))
        ):
            converted = [convert(item, wanted.element, names) for item in items]
            return ir.Items(wanted, span, tuple(converted))
    assert isinstance(value.type, types.Vector | types.Sequence), (value.type, wanted)
    element = value.type.element
    if isinstance(value.type, types.Vector):
        elements = ir.Builtin(types.Sequence(element), span, ir.Operation.SEQ, (value,))
        return convert(elements, wanted, names)
    name = names.fresh("element")
    body = convert(ir.Variable(element, span, name), wanted.element, names)
    return ir.Each(wanted, span, (ir.Binding(name, value),), body)

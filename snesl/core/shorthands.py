"""Short ways to write core."""

from __future__ import annotations

from collections.abc import Sequence

from snesl.core import ir
from snesl.core.ir import Operation
from snesl.source import Span
from snesl_runtime import types
from snesl_runtime.types import Key, Record, Scalar, Tuple, Type, Vector, members


def let(bindings: Sequence[ir.Binding], body: ir.Expr, span: Span | None = None) -> ir.Expr:
    return ir.Let(body.type, span or body.span, tuple(bindings), body) if bindings else body


def tupled(span: Span, *parts: ir.Expr) -> ir.Expr:
    return ir.Construct(Tuple(tuple(part.type for part in parts)), span, parts)


def project(whole: ir.Expr, key: Key) -> ir.Expr:
    assert isinstance(whole.type, Tuple | Record)
    return ir.Project(members(whole.type)[key], whole.span, whole, key)


def element_of(type_: Type) -> Type:
    assert isinstance(type_, Vector | types.Sequence)
    return type_.element


def seq(vector: ir.Expr) -> ir.Expr:
    type_ = types.Sequence(element_of(vector.type))
    return ir.Builtin(type_, vector.span, Operation.SEQ, (vector,))


def tab(sequence: ir.Expr) -> ir.Expr:
    return ir.Builtin(Vector(element_of(sequence.type)), sequence.span, Operation.TAB, (sequence,))


def each(body: ir.Expr, *generators: tuple[str, ir.Expr]) -> ir.Expr:
    bindings = tuple(ir.Binding(name, value) for name, value in generators)
    return ir.Each(types.Sequence(body.type), body.span, bindings, body)


def element(name: str, sequence: ir.Expr) -> ir.Variable:
    """A variable for each element of the sequence."""
    return ir.Variable(element_of(sequence.type), sequence.span, name)


def blank(type_: Type, span: Span) -> ir.Expr:
    """Zero, or nothing, at any type."""
    match type_:
        case Scalar():
            zero = False if type_ is Scalar.BOOL else 0.0 if type_.is_float else 0
            return ir.Literal(type_, span, zero)
        case types.Tuple() | types.Record():
            parts = [blank(part, span) for part in members(type_).values()]
            return ir.Construct(type_, span, tuple(parts))
        case types.Sequence():
            return ir.Items(type_, span, ())
        case types.Vector():
            nothing = blank(types.Sequence(type_.element), span)
            return ir.Builtin(type_, span, ir.Operation.TAB, (nothing,))

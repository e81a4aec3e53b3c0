"""How the results of a fold over two neighbouring shares become that of both."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from snesl.core import ir
from snesl.core.ir import FoldKind, Operation
from snesl.core.shorthands import each, element, element_of, let, project, seq, tab, tupled
from snesl_runtime.types import Record, Scalar, Tuple, Type, Vector, members

_REFOLDED = ("reduce_by_key", "top_by")
_BOOL = Scalar.BOOL


def is_refolded(function: ir.Function) -> bool:
    """Whether it folds its last argument into a vector, and gives the same for those appended."""
    return function.span.source.is_prelude and function.name in _REFOLDED


def is_fold(value: ir.Expr | None, functions: Mapping[str, ir.Function]) -> bool:
    match value:
        case ir.Fold(kind=FoldKind.REDUCE | FoldKind.BY_INDEX):
            return True
        case ir.Builtin(operation=Operation.COUNT):
            return True
        case ir.Call():
            return is_refolded(functions[value.function])
        case _:
            return False


def joined(fold: ir.Expr, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    match fold:
        case ir.Fold(kind=FoldKind.REDUCE):
            return _applied(fold, left, right)
        case ir.Fold():
            return tab(each(fold.operator, (fold.left, seq(left)), (fold.right, seq(right))))
        case ir.Call():
            lists = (seq(left), seq(right))
            both = ir.Builtin(lists[0].type, fold.span, Operation.APPEND, lists)
            return replace(fold, args=(*fold.args[:-1], _converted(both, fold.args[-1].type)))
        case _:
            return ir.Primitive(fold.type, fold.span, "add", (left, right))


def _applied(fold: ir.Fold, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    pair = ir.Variable(Tuple((left.type, right.type)), fold.span, "<pair>")
    bindings = (
        ir.Binding(pair.name, tupled(fold.span, left, right)),
        ir.Binding(fold.left, project(pair, 0)),
        ir.Binding(fold.right, project(pair, 1)),
    )
    return let(bindings, fold.operator)


def decided_by(fold: ir.Expr | None) -> bool | None:
    """The value at which `any` or `all` stops reading."""
    if not (isinstance(fold, ir.Fold) and fold.type is _BOOL):
        return None
    match fold.operator:
        case ir.If(condition=ir.Variable(name=name), then=ir.Literal(value=True)):
            return True if name == fold.left else None
        case ir.If(condition=ir.Variable(name=name), otherwise=ir.Literal(value=False)):
            return False if name == fold.left else None
        case _:
            return None


def flagged(fold: ir.Fold) -> tuple[ir.Expr, ir.Fold]:
    """The source, and the fold over it, with a flag that says whether a value is there."""
    span, z = fold.span, fold.neutral
    yes, no = ir.Literal(_BOOL, span, True), ir.Literal(_BOOL, span, False)
    item = element("<item>", fold.source)
    marked = (
        tupled(span, project(item, 0), tupled(span, yes, project(item, 1)))
        if fold.size
        else tupled(span, yes, item)
    )
    type_ = Tuple((_BOOL, z.type))
    a, b = ir.Variable(type_, span, "<left>"), ir.Variable(type_, span, "<right>")
    both = tupled(span, yes, _applied(fold, project(a, 1), project(b, 1)))
    operator = ir.If(type_, span, project(a, 0), ir.If(type_, span, project(b, 0), both, a), b)
    return each(marked, (item.name, fold.source)), replace(
        fold,
        type=Vector(type_) if fold.size else type_,
        left=a.name,
        right=b.name,
        operator=operator,
        neutral=tupled(span, no, z),
    )


def unflagged(fold: ir.Fold, found: ir.Expr) -> ir.Expr:
    """The value of the fold, from that of its flagged form."""

    def finished(value: ir.Expr) -> ir.Expr:
        after = _applied(fold, fold.neutral, project(value, 1))
        return ir.If(after.type, fold.span, project(value, 0), after, fold.neutral)

    if not fold.size:
        return finished(found)
    entry = ir.Variable(element_of(found.type), fold.span, "<entry>")
    return tab(each(finished(entry), (entry.name, seq(found))))


def _converted(value: ir.Expr, type_: Type) -> ir.Expr:
    """As a type that differs only in which of its lists are vectors."""
    if value.type == type_:
        return value
    if isinstance(type_, Tuple | Record):
        parts = (_converted(project(value, key), part) for key, part in members(type_).items())
        return ir.Construct(type_, value.span, tuple(parts))
    items = seq(value) if isinstance(value.type, Vector) else value
    if element_of(items.type) != element_of(type_):
        items = each(_converted(element("<item>", items), element_of(type_)), ("<item>", items))
    return tab(items) if isinstance(type_, Vector) else items

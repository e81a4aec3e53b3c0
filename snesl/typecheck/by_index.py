"""The typing rules of `reduce_by_index`, and of the intrinsics that its relatives need."""

from __future__ import annotations

from snesl.core import ir, shorthands
from snesl.diagnostics import Rejected
from snesl.typecheck import folds, nodes
from snesl.typecheck.context import Site, Term, broken
from snesl.typecheck.solver import restrict, unify
from snesl.typecheck.types import INTEGERS, Form, Ty, compound, ground, is_broken, show, vector_of
from snesl_runtime.types import Scalar, Sequence, Tuple


def reduce_by_index(site: Site, function: Term, neutral: Term, size: Term, arg: Term) -> Term:
    body, span = site.body, site.span
    size = body.expect_scalar(size, INTEGERS, site.role(2, 4))
    source, pair = body.sequence(arg, site.role(3, 4))
    if is_broken(pair):
        return broken(span)
    element = _value_of(site, arg, pair)
    left, right, combined, neutral = folds.operator(site, function, neutral, arg, element)
    type_ = vector_of(element)

    def build() -> ir.Expr:
        parts = combined.build(), neutral.build(), _with_int_indices(source.build(), body.names)
        count = nodes.cast(size.build(), Scalar.I64)
        return ir.Fold(ground(type_), span, ir.FoldKind.BY_INDEX, left, right, *parts, True, count)

    return Term(type_, span, build)


def _value_of(site: Site, arg: Term, pair: Ty) -> Ty:
    position, value = site.body.solver.fresh(arg.span), site.body.solver.fresh(arg.span)
    if not unify(pair, compound(Form.TUPLE, [position, value])):
        message = f"`{site.name}` takes pairs of an index and a value, but this is {show(arg.type)}"
        raise Rejected(arg.span, message, "to count each index, write `{(i, 1) : i in ...}`")
    if not restrict(position, INTEGERS):
        message = f"an index must be an integer, but these pairs start with {show(position)}"
        raise Rejected(arg.span, message, "the index comes first, and `int(...)` makes one")
    return value


def _with_int_indices(pairs: ir.Expr, names: nodes.NameSupply) -> ir.Expr:
    assert isinstance(pairs.type, Sequence)
    name, span = names.fresh("pair"), pairs.span
    position, value = (
        shorthands.project(ir.Variable(pairs.type.element, span, name), k) for k in (0, 1)
    )
    if position.type is Scalar.I64:
        return pairs
    widened = nodes.cast(position, Scalar.I64)
    pair = ir.Construct(Tuple((Scalar.I64, value.type)), span, (widened, value))
    return ir.Each(Sequence(pair.type), span, (ir.Binding(name, pairs),), pair)


def index(site: Site, value: Term) -> Term:
    """`_index(i)` is `i`, which may have any integer type."""
    return site.body.expect_scalar(value, INTEGERS, "an index or a count")


def like(site: Site, model: Term, value: Term) -> Term:
    """`_like(model, x)` is `x`, which must have the type of `model`. That is not evaluated."""
    return site.body.expect(value, model.type, "this value")

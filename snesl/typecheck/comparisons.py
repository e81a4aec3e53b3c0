"""Comparison of keys: scalars, text, and tuples of keys.

Before:  (a, b) < (c, d)
After:   a < c || (a == c && b < d)

Text is compared by functions of the prelude.
"""

from __future__ import annotations

from snesl.core import ir, shorthands
from snesl.diagnostics import Rejected
from snesl.typecheck import calls, nodes
from snesl.typecheck.context import Site, Term
from snesl.typecheck.scalars import different_types
from snesl.typecheck.solver import join, matching_parts, unify
from snesl.typecheck.types import COLLECTIONS, Compound, Form, Ty, lift, resolve, shaped, show
from snesl_runtime.types import Scalar, Sequence, Tuple

COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_STRICT = {"lt": "lt", "le": "lt", "gt": "gt", "ge": "gt"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq"}


def comparison(site: Site, left: Term, right: Term) -> Term:
    if join(left.type, right.type) is None:
        site.body.report(_incomparable(site, left, right))
    else:
        site.body.check_later(lambda: _not_keys(site, left.type, right.type))
    name = COMPARISONS[site.name]
    return Term(Scalar.BOOL, site.span, lambda: _compare(site, name, left.build(), right.build()))


def _incomparable(site: Site, left: Term, right: Term) -> Rejected:
    error = different_types(site, left, right)
    if resolve(left.type) is Scalar.BOOL and site.name not in ("==", "!="):
        hint = "comparisons do not chain: write `a < b && b < c`"
        return Rejected(site.focus, error.diagnostic.message, hint)
    return error


def _not_keys(site: Site, left: Ty, right: Ty) -> Rejected | None:
    left, right = resolve(left), resolve(right)
    if not (isinstance(left, Compound) and isinstance(right, Compound)):
        return None
    if left.form is Form.TUPLE:
        errors = [_not_keys(site, *pair) for pair in matching_parts(left, right) or []]
        return next(filter(None, errors), None)
    if left.form in COLLECTIONS and unify(left.parts[0], Scalar.CHAR):
        if left.form is right.form is Form.SEQUENCE:
            message = "only one side of a text comparison can be a sequence, and both are {char}"
            return Rejected(site.focus, message, "store one of them with `tab(...)`")
        return None
    message = f"`{site.name}` compares scalars, text and tuples of those, not {show(left)}"
    if record := shaped(left, Form.RECORD):
        return Rejected(site.focus, message, f"compare its fields, such as `.{record.names[0]}`")
    hint = f"compare element by element: `all({{a {site.name} b : a in s, b in t}})`"
    return Rejected(site.focus, message, hint)


def _compare(site: Site, name: str, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    if isinstance(left.type, Scalar):
        return nodes.primitive(name, site.span, left, right)
    if name == "ne":
        return nodes.primitive("not", site.span, _compare(site, "eq", left, right))
    if not isinstance(left.type, Tuple):
        return _compare_text(site, name, left, right)
    names = site.body.names
    return nodes.shared(
        left, names, lambda a: nodes.shared(right, names, lambda b: _in_order(site, name, a, b))
    )


def _in_order(site: Site, name: str, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    assert isinstance(left.type, Tuple)

    def part(test: str, position: int) -> ir.Expr:
        return _compare(
            site, test, shorthands.project(left, position), shorthands.project(right, position)
        )

    *earlier, last = range(len(left.type.items))
    rest = part(name, last)
    for position in reversed(earlier):
        rest = nodes.both(site.span, part("eq", position), rest)
        if name != "eq":
            rest = nodes.either(site.span, part(_STRICT[name], position), rest)
    return rest


def _compare_text(site: Site, name: str, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    if isinstance(right.type, Sequence):
        return _compare_text(site, _MIRRORED[name], right, left)
    kind = "streamed" if isinstance(left.type, Sequence) else "stored"
    if name == "eq":
        return _call(site, f"_{kind}_text_is", Scalar.BOOL, left, right)
    order = _call(site, f"_{kind}_text_order", Scalar.I64, left, right)
    return nodes.primitive(name, site.span, order, ir.Literal(Scalar.I64, site.span, 0))


def _call(site: Site, helper: str, result: Scalar, *args: ir.Expr) -> ir.Expr:
    routine = site.body.program.library.prelude_routine(helper)
    types = [lift(arg.type) for arg in args]
    return calls.build_call(site.body, routine, types, result, site.span, list(args))

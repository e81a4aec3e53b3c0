"""The typing rules of the built-in functions, constants and operators.

A name that starts with `_` is an intrinsic, which only the prelude can see.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from snesl import failures
from snesl.core import ir, shorthands
from snesl.core.ir import Operation
from snesl.diagnostics import Rejected
from snesl.primitives import PRIMITIVES
from snesl.source import Span
from snesl.typecheck import (
    by_index,
    calls,
    folds,
    keys,
    messages,
    nodes,
    numerals,
    scalars,
    sorting,
)
from snesl.typecheck.accumulation import accumulate
from snesl.typecheck.comparisons import COMPARISONS, comparison
from snesl.typecheck.context import Body, Builtin, Site, Term, operation
from snesl.typecheck.solver import Relation
from snesl.typecheck.types import (
    COLLECTIONS,
    INTEGERS,
    NUMBERS,
    SCALAR_NAMES,
    SCALARS,
    TEXT,
    Form,
    Ty,
    compound,
    ground,
    holds,
    sequence_of,
    show,
    vector_of,
)
from snesl_runtime.types import Scalar


def _only_sequence(site: Site, arg: Term) -> tuple[Term, Ty]:
    return site.body.sequence(arg, site.role(0, 1))


def _seq(site: Site, arg: Term) -> Term:
    return _only_sequence(site, arg)[0]._replace(span=site.span)


def _tab(site: Site, arg: Term) -> Term:
    return tabulate(site.body, _only_sequence(site, arg)[0], site.span, None)


def tabulate(body: Body, sequence: Term, span: Span, element_span: Span | None) -> Term:
    element = body.element_of(sequence.type, span)
    assert element is not None
    if holds(element, Form.SEQUENCE):
        raise messages.vector_of_sequences(sequence.span, element, element_span)
    body.forbid_sequences(
        element, lambda: messages.vector_of_sequences(sequence.span, element, element_span)
    )
    return operation(Operation.TAB, vector_of(element), span, sequence)


def _length(site: Site, arg: Term) -> Term:
    site.body.vector_element(arg, "length")
    return operation(Operation.LENGTH, Scalar.I64, site.span, arg)


def iota(site: Site, count: Term) -> Term:
    count = site.body.expect_scalar(count, INTEGERS, site.role(0, 1))
    widened = Term(Scalar.I64, count.span, lambda: nodes.cast(count.build(), Scalar.I64))
    return operation(Operation.IOTA, sequence_of(Scalar.I64), site.span, widened)


def _of_any_sequence(kind: Operation, result: Callable[[Ty], Ty]) -> Builtin:
    def rule(site: Site, arg: Term) -> Term:
        sequence, element = _only_sequence(site, arg)
        return operation(kind, result(element), site.span, sequence)

    return Builtin(kind.value, 1, rule)


def _numbered(element: Ty) -> Ty:
    return sequence_of(compound(Form.TUPLE, [Scalar.I64, element]))


def _append(site: Site, left: Term, right: Term) -> Term:
    sides = [site.body.sequence(side, site.role(n, 2))[0] for n, side in enumerate((left, right))]
    type_, sides = site.body.joined(sides, "the two sides of `++`")
    return operation(Operation.APPEND, type_, site.span, *sides)


def _concat(site: Site, arg: Term) -> Term:
    rows, row = _only_sequence(site, arg)
    element = site.body.element_of(row, arg.span)
    if element is None:
        message = f"`concat` takes a sequence of sequences, but this is {show(arg.type)}"
        raise Rejected(arg.span, message, "to append two sequences, write `s ++ t`")
    flat = sequence_of(element)
    return operation(
        Operation.CONCAT, flat, site.span, site.body.converted(rows, sequence_of(flat))
    )


def _lag(site: Site, first: Term, arg: Term) -> Term:
    body = site.body
    sequence, element = body.sequence(arg, site.role(1, 2))
    first = body.expect(first, element, site.role(0, 2))
    body.forbid_sequences(
        element, lambda: messages.elements_not_eager(arg.span, "`lag`", sequence.type)
    )
    return operation(Operation.LAG, sequence.type, site.span, first, sequence)


def _take(site: Site, count: Term, arg: Term) -> Term:
    count = site.body.expect(count, Scalar.I64, site.role(0, 2))
    sequence, _ = site.body.sequence(arg, site.role(1, 2))
    return operation(Operation.TAKE, sequence.type, site.span, count, sequence)


def _visited(site: Site, last: Term, states: Term) -> Term:
    """`_visited(x, s)` is s: the states that a loop, which counted them, passed before x."""
    return operation(Operation.VISITED, states.type, site.span, last, states)


def _scattered(site: Site, old: Term, pairs: Term, new: Term) -> Term:
    """`_scattered(v, pairs, w)` is w, which is `scatter(v, pairs)`: there may be a quicker way."""
    return operation(Operation.SCATTER, new.type, site.span, old, pairs, new)


def _at_top(site: Site) -> Term:
    """`_at_top` picks between two forms of one function: it is T outside all comprehensions."""
    return operation(Operation.AT_TOP, Scalar.BOOL, site.span, _truth(True, site))


def _known(site: Site, number: Term) -> Term:
    """`_known(n)` is n where the compiler has that as a constant, and else 0."""
    number = site.body.expect(number, Scalar.I64, site.role(0, 1))
    return operation(Operation.KNOWN, Scalar.I64, site.span, number)


def _chunk_or(site: Site, least: Term) -> Term:
    """`_chunk_or(n)` is the chunk size, or n if that is more. No result may depend on it."""
    least = site.body.expect(least, Scalar.I64, site.role(0, 1))
    return operation(Operation.CHUNK, Scalar.I64, site.span, least)


def _part(kind: Operation, site: Site, arg: Term, flags: Term) -> Term:
    sequence, _ = site.body.sequence(arg, site.role(0, 2))
    flags = site.body.expect(flags, sequence_of(Scalar.BOOL), "the flags of `part`")
    return operation(kind, sequence_of(sequence.type), site.span, sequence, flags)


def _split_text(kind: Operation, site: Site, arg: Term) -> Term:
    text = site.body.expect(arg, sequence_of(Scalar.CHAR), site.role(0, 1))
    return operation(kind, sequence_of(text.type), site.span, text)


def _pieces(site: Site, separator: Term, arg: Term) -> Term:
    separator = site.body.expect(separator, Scalar.CHAR, site.role(0, 2))
    text = site.body.expect(arg, sequence_of(Scalar.CHAR), site.role(1, 2))
    return operation(Operation.PIECES, sequence_of(text.type), site.span, separator, text)


def _assert(site: Site, condition: Term, message: Term, value: Term) -> Term:
    condition = site.body.expect(condition, Scalar.BOOL, "the condition of `assert`")
    message = site.body.expect(message, TEXT, "the message of `assert`")

    def build() -> ir.Expr:
        result = value.build()
        failure = ir.Fail(result.type, site.span, failures.assertion(_written_text(message)))
        return ir.If(result.type, site.span, condition.build(), result, failure)

    return Term(value.type, site.span, build)


def _written_text(message: Term) -> str:
    text = message.build()
    if not isinstance(text, ir.Text):
        hint = 'write it in the call: `assert(n > 0, "n must be positive", ...)`'
        raise Rejected(message.span, "the message of `assert` must be text in quotes", hint)
    return text.value.decode(errors="replace")


def _fail(site: Site, template: Term, first: Term, second: Term) -> Term:
    """`_fail("... {0} ... {1}", a, b)` is a run-time error, in place of a value of any type."""
    type_ = site.body.solver.fresh(site.span)
    values = [site.body.expect(value, Scalar.I64, "a value") for value in (first, second)]

    def build() -> ir.Expr:
        built = tuple([value.build() for value in values])
        return ir.Fail(ground(type_), site.span, _written_text(template), built)

    return Term(type_, site.span, build)


def _blank(site: Site) -> Term:
    """`_blank` is zero or empty, at whatever type is asked for."""
    type_ = site.body.solver.fresh(site.span)
    return Term(type_, site.span, lambda: shorthands.blank(ground(type_), site.span))


def _neutral_of(name: str, site: Site) -> Term:
    """`_least` and `_greatest` are the ends of whatever scalar type is asked for."""
    type_ = site.body.solver.fresh(site.span, SCALARS)

    def build() -> ir.Expr:
        scalar = ground(type_)
        assert isinstance(scalar, Scalar)
        value = PRIMITIVES[name].identity(scalar)
        assert value is not None
        return ir.Literal(scalar, site.span, value)

    return Term(type_, site.span, build)


def _as_mean_of(site: Site, numbers: Term, mean: Term) -> Term:
    """`_as_mean_of(s, x)` is the float `x`, as an f32 if `s` holds those. `s` is not read."""
    body = site.body
    _, element = _only_sequence(site, numbers)
    body.expect_scalar(numbers._replace(type=element), NUMBERS, "each element")
    result = body.solver.fresh(site.span)
    rows = tuple((scalar, scalar if scalar.is_float else Scalar.F64) for scalar in NUMBERS)
    body.solver.relate(Relation(rows, (element, result)))
    return Term(result, site.span, lambda: nodes.cast(mean.build(), ground(result)))


def _if_foldable(site: Site, sequence: Term, fast: Term, general: Term) -> Term:
    """`_if_foldable(s, f, g)` is `f(s)` if a fold can carry the elements of `s`, else `g(s)`."""
    _, element = _only_sequence(site, sequence)
    chosen = general if holds(element, *COLLECTIONS) else fast
    return calls.apply(site.body, chosen, [sequence], site.span)


def _table(*builtins: Builtin) -> dict[str, Builtin]:
    return {builtin.name: builtin for builtin in builtins}


def _truth(value: bool, site: Site) -> Term:
    return scalars.constant(Scalar.BOOL, site.span, value)


def _primitive(name: str, primitive: str) -> Builtin:
    return Builtin(name, PRIMITIVES[primitive].arity, partial(scalars.primitive, primitive))


def _fold(name: str, kind: ir.FoldKind, commutes: bool = False) -> Builtin:
    return Builtin(name, 3, partial(folds.fold, kind, commutes), function_parameters=(0,))


_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "mod", "^": "pow"}
_TRUTHS = {"T": True, "true": True, "F": False, "false": False}
_FLOATS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}

PREFIX_OPERATORS = _table(_primitive("-", "neg"), Builtin("&", 1, iota), Builtin("#", 1, _length))

OPERATORS = _table(
    *[_primitive(symbol, name) for symbol, name in _ARITHMETIC.items()],
    *[Builtin(symbol, 2, comparison) for symbol in COMPARISONS],
    Builtin("&&", 2, scalars.logical),
    Builtin("||", 2, scalars.logical),
    Builtin("++", 2, _append),
)

BUILTINS = _table(
    *[Builtin(name, 0, partial(_truth, value)) for name, value in _TRUTHS.items()],
    *[Builtin(name, 0, partial(scalars.float_constant, x)) for name, x in _FLOATS.items()],
    *[Builtin(name, 1, partial(scalars.conversion, to)) for name, to in SCALAR_NAMES.items()],
    *[_primitive(name, name) for name, primitive in PRIMITIVES.items() if primitive.public],
    Builtin("seq", 1, _seq),
    Builtin("tab", 1, _tab),
    Builtin("length", 1, _length),
    Builtin("concat", 1, _concat),
    _of_any_sequence(Operation.THE, lambda element: element),
    _of_any_sequence(Operation.EMPTY, lambda _: Scalar.BOOL),
    _of_any_sequence(Operation.COUNT, lambda _: Scalar.I64),
    _of_any_sequence(Operation.ENUMERATE, _numbered),
    Builtin("lag", 2, _lag),
    Builtin("part", 2, partial(_part, Operation.PART)),
    Builtin("lines", 1, partial(_split_text, Operation.LINES)),
    Builtin("words", 1, partial(_split_text, Operation.WORDS)),
    _fold("reduce", ir.FoldKind.REDUCE),
    _fold("reduce_comm", ir.FoldKind.REDUCE, commutes=True),
    _fold("scan", ir.FoldKind.SCAN),
    _fold("scan_inclusive", ir.FoldKind.SCAN_INCLUSIVE),
    Builtin("reduce_by_index", 4, by_index.reduce_by_index, function_parameters=(0,)),
    Builtin("accumulate", 3, accumulate, function_parameters=(0,)),
    Builtin("assert", 3, _assert),
    *numerals.INTRINSICS,
    *sorting.INTRINSICS,
    Builtin("_cut", 2, partial(_part, Operation.CUT)),
    Builtin("_pieces", 2, _pieces),
    Builtin("_take", 2, _take),
    Builtin("_visited", 2, _visited),
    Builtin("_scattered", 3, _scattered),
    Builtin("_chunk_or", 1, _chunk_or),
    Builtin("_at_top", 0, _at_top),
    Builtin("_known", 1, _known),
    Builtin("_fail", 3, _fail),
    Builtin("_blank", 0, _blank),
    Builtin("_index", 1, by_index.index),
    Builtin("_like", 2, by_index.like),
    Builtin("_key", 1, keys.key),
    Builtin("_fold_keys", 5, keys.fold_keys, function_parameters=(0, 1)),
    Builtin("_least", 0, partial(_neutral_of, "max")),
    Builtin("_greatest", 0, partial(_neutral_of, "min")),
    Builtin("_as_mean_of", 2, _as_mean_of),
    Builtin("_if_foldable", 3, _if_foldable, function_parameters=(1, 2)),
)

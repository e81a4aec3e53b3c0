"""The intrinsics with which the prelude reads and writes text.

Before:  _written((n, xs))
After:   "(" ++ _written_number(n) ++ ", [" ++ _written_items(xs) ++ "])"
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import groupby

from snesl.core import ir, shorthands
from snesl.core.ir import Operation
from snesl.typecheck import calls, nodes
from snesl.typecheck.context import Builtin, Site, Term
from snesl.typecheck.types import TEXT, Form, compound, ground, lift, sequence_of, shaped
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Type, Vector, members

_CHARS = Sequence(Scalar.CHAR)
_Piece = str | ir.Expr


def _if_stored(site: Site, text: Term, stored: Term, streamed: Term) -> Term:
    """`_if_stored(s, f, g)` is `f(s)` if the text is a vector, else `g(s)`."""
    is_stored = shaped(text.type, Form.VECTOR)
    text = site.body.expect(text, TEXT if is_stored else sequence_of(Scalar.CHAR), "the text")
    return calls.apply(site.body, stored if is_stored else streamed, [text], site.span)


def _fail_on_text(site: Site, template: Term, excerpt: Term) -> Term:
    """As `_fail`, for a template whose `{text}` shows an excerpt: see check_messages.py."""
    type_ = site.body.solver.fresh(site.span)
    excerpt = site.body.expect(excerpt, compound(Form.TUPLE, [Scalar.U64] * 3), "the excerpt")

    def failure(words: ir.Expr) -> ir.Expr:
        text = template.build()
        assert isinstance(text, ir.Text)
        values = tuple([nodes.cast(shorthands.project(words, i), Scalar.I64) for i in range(3)])
        return ir.Fail(ground(type_), site.span, text.value.decode(), values)

    return Term(type_, site.span, lambda: nodes.shared(excerpt.build(), site.body.names, failure))


def _as_text(spell: Callable[[Site, ir.Expr], ir.Expr], site: Site, value: Term) -> Term:
    def build() -> ir.Expr:
        return nodes.shared(value.build(), site.body.names, partial(spell, site))

    return Term(sequence_of(Scalar.CHAR), site.span, build)


def _is_text(type_: Type) -> bool:
    return isinstance(type_, Sequence | Vector) and type_.element is Scalar.CHAR


def _printed(site: Site, value: ir.Expr) -> ir.Expr:
    """As a result is printed: like `_written`, but a text, or a list of texts, is plain lines."""
    if _is_text(value.type):
        return nodes.convert(value, _CHARS, site.body.names)
    if isinstance(value.type, Sequence | Vector) and _is_text(value.type.element):
        return _call(site, "_printed_lines", value, Sequence(_CHARS))
    return _written(site, value)


def _written(site: Site, value: ir.Expr) -> ir.Expr:
    """As the language writes the value."""
    texts: list[ir.Expr] = []
    for is_punctuation, pieces in groupby(_pieces(site, value), lambda x: isinstance(x, str)):
        if is_punctuation:
            text = ir.Text(Vector(Scalar.CHAR), site.span, "".join(map(str, pieces)).encode())
            texts.append(nodes.convert(text, _CHARS, site.body.names))
        else:
            texts += [piece for piece in pieces if not isinstance(piece, str)]
    return _appended(site, texts)


def _pieces(site: Site, value: ir.Expr) -> list[_Piece]:
    type_ = value.type
    if isinstance(type_, Scalar):
        kind = type_.value if type_ in (Scalar.BOOL, Scalar.CHAR) else "number"
        return [_call(site, f"_written_{kind}", value, type_)]
    if isinstance(type_, Tuple | Record):
        pieces: list[_Piece] = []
        for key in members(type_):
            pieces += [", " if pieces else "(", "" if isinstance(key, int) else f"{key}: "]
            pieces += _pieces(site, shorthands.project(value, key))
        return [*pieces, ")"]
    if _is_text(type_):
        return ['"', _call(site, "_written_text", value, _CHARS), '"']
    opening, closing = ("[", "]") if isinstance(type_, Vector) else ("{", "}")
    return [opening, _call(site, "_written_items", value, type_), closing]


def _appended(site: Site, texts: list[ir.Expr]) -> ir.Expr:
    if len(texts) == 1:
        return texts[0]
    half = len(texts) // 2
    sides = (_appended(site, texts[:half]), _appended(site, texts[half:]))
    return ir.Builtin(_CHARS, site.span, Operation.APPEND, sides)


def _call(site: Site, helper: str, value: ir.Expr, type_: Type) -> ir.Expr:
    routine = site.body.program.library.prelude_routine(helper)
    argument = nodes.convert(value, type_, site.body.names)
    return calls.build_call(site.body, routine, [lift(type_)], lift(_CHARS), site.span, [argument])


INTRINSICS = (
    Builtin("_if_stored", 3, _if_stored, function_parameters=(1, 2)),
    Builtin("_fail_on_text", 2, _fail_on_text),
    Builtin("_printed", 1, partial(_as_text, _printed)),
    Builtin("_written", 1, partial(_as_text, _written)),
)

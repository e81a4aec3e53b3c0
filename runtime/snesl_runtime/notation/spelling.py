"""How values are spelled, as the language writes them and as JSON, a column at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column
from snesl_runtime.layout import Compound, ListType
from snesl_runtime.notation.floats import shortest
from snesl_runtime.types import Key, Record, Scalar, Sequence, Tuple, Type, Vector, members

SEPARATOR = ", "

_ROUND, _SQUARE, _CURLY = ("(", ")"), ("[", "]"), ("{", "}")
_NAMED_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r", "\\": r"\\", '"': r"\"", "'": r"\'"}
_UNWRITABLE = "\\\\\x00-\x1f\x7f\udc80-\udcff"  # The last are bytes that are not UTF-8.


@dataclass(frozen=True, slots=True)
class Notation:
    bools: tuple[str, str]
    not_finite: Mapping[str, str]  # Where it differs from Python's `repr`.
    brackets: Mapping[type, tuple[str, str]]
    field: str  # A format for a field's name.
    text: Callable[[str], str]  # With its quotes.
    char: Callable[[str], str]

    def label(self, key: Key) -> str:
        return "" if isinstance(key, int) else self.field.format(key)


def _quoter(quote: str) -> Callable[[str], str]:
    def escape(match: re.Match[str]) -> str:
        return _NAMED_ESCAPES.get(match[0]) or f"\\x{ord(match[0]) & 0xFF:02x}"

    pattern = f"[{quote}{_UNWRITABLE}]"
    return lambda text: quote + re.sub(pattern, escape, text) + quote


TEXT = Notation(
    bools=("F", "T"),
    not_finite={},
    brackets={Sequence: _CURLY, Vector: _SQUARE, Tuple: _ROUND, Record: _ROUND},
    field="{}: ",
    text=_quoter('"'),
    char=_quoter("'"),
)
JSON = Notation(
    bools=("false", "true"),
    not_finite={"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"},
    brackets={Sequence: _SQUARE, Vector: _SQUARE, Tuple: _SQUARE, Record: _CURLY},
    field='"{}": ',
    text=json.dumps,
    char=json.dumps,
)


def spell(column: Column, type_: Type, notation: Notation) -> list[str]:
    """The text of each value in the column."""
    if isinstance(type_, Scalar):
        return _spell_scalars(layout.as_array(column), type_, notation)
    if isinstance(type_, Compound):
        return _spell_compounds(layout.as_parts(column), type_, notation)
    if layout.is_text(type_):
        return list(map(notation.text, layout.to_python(column, type_)))
    return _spell_lists(column, type_, notation)


def _spell_scalars(array: Array, type_: Scalar, notation: Notation) -> list[str]:
    if type_ is Scalar.BOOL:
        return list(map(notation.bools.__getitem__, array.tolist()))
    if type_ is Scalar.CHAR:
        return list(map(notation.char, layout.to_python(array, type_)))
    texts = list(map(repr, (shortest(array) if type_ is Scalar.F32 else array).tolist()))
    if type_.is_float and not np.isfinite(array).all():
        return [notation.not_finite.get(text, text) for text in texts]
    return texts


def _spell_compounds(parts: Mapping[Key, Column], type_: Compound, notation: Notation) -> list[str]:
    opening, closing = notation.brackets[type(type_)]
    template = opening + SEPARATOR.join(f"{notation.label(k)}%s" for k in members(type_)) + closing
    texts = (spell(parts[key], part, notation) for key, part in members(type_).items())
    return list(map(template.__mod__, zip(*texts, strict=True)))


def _spell_lists(column: Column, type_: ListType, notation: Notation) -> list[str]:
    opening, closing = notation.brackets[type(type_)]
    lists = layout.as_lists(column)
    rows = layout.split(spell(lists.values, type_.element, notation), lists.offsets)
    return [f"{opening}{row}{closing}" for row in map(SEPARATOR.join, rows)]

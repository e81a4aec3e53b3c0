"""Writes results as CSV or TSV: a row for each element, and a header where they are records."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from snesl_runtime import layout, pieces
from snesl_runtime.columns import Column
from snesl_runtime.layout import Compound, ListType
from snesl_runtime.notation.spelling import JSON, spell
from snesl_runtime.pieces import Piece
from snesl_runtime.types import Record, Scalar, Type, members
from snesl_runtime.wording import shortened

_NUMBERS = replace(JSON, not_finite={})
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
# Unless a header announces the separator, a reader might take these for one, or for a comment, an
# encoding or the signature of another format.
_MISLEADING = r"[,;|\0-\x1f\udc80-\udcff]|^[#%\ufeff]"
_BLANK = r"^\t*\Z|^[ \t]* | \Z"  # Readers skip a blank line, and may drop padding.


def fits_csv(type_: Type) -> bool:
    row = _row_type(type_)
    if isinstance(row, Compound):
        return all(map(_is_cell, members(row).values()))
    return _is_cell(row.element if layout.is_collection(row) else row)


def as_table(
    separator: str, on_escape: Callable[[str], None] | None, result: Piece, type_: Type
) -> Iterator[bytes]:
    """Formulas are escaped if there is an `on_escape`, which hears of the first."""
    row = _row_type(type_)
    header = [separator.join(name for name, _ in row.fields)] if isinstance(row, Record) else []
    writer = _Rows(separator, any(separator in line for line in header), on_escape)
    for piece in pieces.elements(result, type_) if layout.is_collection(type_) else [result]:
        if isinstance(piece, Iterator) and layout.is_collection(row):
            yield from writer.long_row(piece, row)
        else:
            yield _encoded([*header, *writer.rows(pieces.whole(piece, row), row)])
            header = []
    yield _encoded(header)


def _row_type(type_: Type) -> Type:
    return type_.element if layout.is_collection(type_) else type_


def _is_cell(type_: Type) -> bool:
    return isinstance(type_, Scalar) or layout.is_text(type_)


class _Rows:
    def __init__(
        self, separator: str, is_announced: bool, on_escape: Callable[[str], None] | None
    ) -> None:
        self._separator, self._on_escape, self._has_escaped = separator, on_escape, False
        special = [f'["{separator}\r\n]', _BLANK, *([] if is_announced else [_MISLEADING])]
        self._needs_quotes = re.compile("|".join(special)).search

    def rows(self, column: Column, row: Type) -> Iterable[str]:
        join = self._separator.join
        if isinstance(row, Compound):
            parts = layout.as_parts(column)
            columns = (self._cells(parts[key], part) for key, part in members(row).items())
            return map(join, zip(*columns, strict=True))
        if layout.is_collection(row):
            lists = layout.as_lists(column)
            return map(join, layout.split(self._cells(lists.values, row.element), lists.offsets))
        return self._cells(column, row)

    def long_row(self, piece: Piece, row: ListType) -> Iterator[bytes]:
        for index, inner in enumerate(pieces.elements(piece, row)):
            cells = self._cells(pieces.whole(inner, row.element), row.element)
            text = self._separator.join(["", *cells] if index else cells)
            yield text.encode(errors="surrogateescape")
        yield b"\n"

    def _cells(self, column: Column, type_: Type) -> list[str]:
        if not (type_ is Scalar.CHAR or layout.is_text(type_)):
            return spell(column, type_, _NUMBERS)
        texts, needs_quotes = self._escaped(layout.to_python(column, type_)), self._needs_quotes
        return [
            '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text for text in texts
        ]

    def _escaped(self, texts: list[str]) -> list[str]:
        first = next(filter(_FORMULA.match, texts), None) if self._on_escape else None
        if first is None or self._on_escape is None:
            return texts
        if not self._has_escaped:
            self._has_escaped = True
            self._on_escape(
                f"snesl: note: text that a spreadsheet would run as a formula, such as "
                f"{shortened(first, 30)!r}, is escaped with a ' in front; "
                "--verbatim leaves it as it is"
            )
        return ["'" + text if _FORMULA.match(text) else text for text in texts]


def _encoded(rows: list[str]) -> bytes:
    return "\n".join([*rows, ""]).encode(errors="surrogateescape")

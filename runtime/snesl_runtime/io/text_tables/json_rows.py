"""Reads JSON whole, and JSON Lines a block at a time.

pyarrow is the fast way through JSON Lines, but it takes no NaN, no tuples and no bytes outside
UTF-8, and names no line. So a block that it does not plainly read goes to Python's `json`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from snesl_runtime import layout
from snesl_runtime.columns import Column
from snesl_runtime.fitting.fills import Fills
from snesl_runtime.io.text_tables import lines as line_blocks
from snesl_runtime.io.text_tables.json_values import DECODER, Converter, require_fields
from snesl_runtime.io.text_tables.lines import Lines, count_lines
from snesl_runtime.io.text_tables.source import NOT_UTF8, TextFile
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Record, Tuple, Type
from snesl_runtime.wording import counted, shortened

# Between values there may be blank lines and lines of comment.
_GAP = re.compile(r"(?:[ \t\r\n\x1e]+|(?:#|//)[^\r\n]*)*+")


class Values:
    """The JSON values in some whole lines. Unless those are the last, a value may be cut off."""

    def __init__(self, source: TextFile, data: bytes, line: int, is_last: bool) -> None:
        self._source, self._line = source, line
        try:
            self._text = data.decode()
        except UnicodeDecodeError as error:
            source.note("encoding", NOT_UTF8, line + count_lines(data[: error.start]))
            self._text = layout.decoded(data)
        self.items: list[Any] = []
        self._starts: list[int] = []
        self._end = self._after_gap(0)
        while self._end < len(self._text) and self._take(is_last):
            pass

    def _take(self, is_last: bool) -> bool:
        try:
            item, end = DECODER.raw_decode(self._text, self._end)
        except json.JSONDecodeError as error:
            if error.pos >= len(self._text) and not is_last:
                return False
            raise self._malformed(error) from None
        except (RecursionError, ValueError) as error:
            cause = "a number is too long" if isinstance(error, ValueError) else "it nests too deep"
            raise self._source.fault(
                f"cannot read JSON: {cause}", self._line_at(self._end)
            ) from None
        if self._text[end] not in " \t\r\n{[":
            raise self._malformed(json.JSONDecodeError("Expecting the line's end", self._text, end))
        self.items.append(item)
        self._starts.append(self._end)
        self._end = self._after_gap(end)
        return True

    def _malformed(self, error: json.JSONDecodeError) -> Exception:
        begins, line = self._line_at(self._end), self._line_at(min(error.pos, len(self._text) - 1))
        rest = re.split("[\r\n]", self._text[error.pos : error.pos + 100])[0]
        where = repr(shortened(rest, 30)) if rest else "the line's end"
        where = "the file's end" if error.pos >= len(self._text) else where
        problem = f"not JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} at {where}"
        problem += f", in the value that begins on line {begins}" if begins != line else ""
        return self._source.fault(problem, line)

    def _after_gap(self, start: int) -> int:
        gap = _GAP.match(self._text, start)
        return gap.end() if gap else start

    def _line_at(self, offset: int) -> int:
        return self._line + count_lines(self._before(offset))

    def _before(self, offset: int) -> bytes:
        return self._text[:offset].encode(errors="surrogateescape")

    def used(self) -> bytes:
        return self._before(self._end)

    def line_of(self, item: int) -> int:
        return self._line_at(self._starts[item])

    def line_of_element(self, row: int) -> int:
        """In the one value, which is an array."""
        return self._line_at(next(islice(self._element_starts(), row, None)))

    def _element_starts(self) -> Iterator[int]:
        end = self._starts[0]
        while True:
            start = self._after_gap(self._after_gap(end) + 1)
            yield start
            end = DECODER.raw_decode(self._text, start)[1]


def next_values(source: TextFile, lines: Lines) -> Values:
    size = line_blocks.BLOCK_BYTES
    while True:
        data, is_last = lines.peek(size)
        values = Values(source, data, lines.number, is_last)
        if used := values.used():
            lines.skip(used)
            return values
        size *= 2


def document_rows(
    source: TextFile, values: Values, element: Type, wanted: Type, fills: Fills
) -> Column:
    """The elements of an array. An object of arrays is a table, and several values are its rows."""
    if not values.items:
        raise source.fault("it is empty, and JSON has `[]` for no rows")
    items = values.items
    line_of: Callable[[int], int] = values.line_of
    if len(items) == 1 and isinstance(items[0], list):
        items, line_of = items[0], values.line_of_element
    elif len(items) == 1 and (rows := _rows_in_object(source, items[0], element)) is not None:
        items, line_of = rows, lambda _: 0
    try:
        require_fields(items, element)
        return Converter().column(items, wanted, fills)
    except Mismatch as mismatch:
        row = mismatch.row or 0
        raise source.mismatch(mismatch, line_of(row), row, _label(mismatch)) from None


def _rows_in_object(source: TextFile, item: Any, element: Type) -> list[Any] | None:
    if not (isinstance(item, dict) and item and all(isinstance(v, list) for v in item.values())):
        return None
    first, *others = item.values()
    if not others and (not first or isinstance(first[0], dict) or isinstance(element, Tuple)):
        return list(first)
    if isinstance(element, Record) and any(layout.is_collection(t) for _, t in element.fields):
        return None  # It may as well be one row.
    if any(len(other) != len(first) for other in others):
        lengths = {key: len(column) for key, column in item.items()}
        raise source.fault(f"the columns have different lengths: {lengths}")
    return [dict(zip(item, row, strict=True)) for row in zip(first, *others, strict=True)]


def document(source: TextFile, lines: Lines, type_: Type, fills: Fills) -> Column:
    values = Values(source, lines.rest(), 1, True)
    if len(values.items) != 1:
        raise source.fault(f"expected {type_}, found {counted(len(values.items), 'JSON value')}")
    try:
        return Converter().column(values.items, type_, fills)
    except Mismatch as mismatch:
        raise source.mismatch(mismatch, None, None, _label(mismatch)) from None


def line_rows(
    source: TextFile, lines: Lines, element: Type, wanted: Type, fills: Fills
) -> Iterator[Column]:
    from snesl_runtime.io.text_tables.json_arrow import quickly

    converter, count = Converter(), 0
    while data := lines.peek(line_blocks.BLOCK_BYTES)[0]:
        if count and (column := quickly(data, wanted, converter.keys)) is not None:
            lines.skip(data)
        else:
            values = next_values(source, lines)
            try:
                require_fields([] if count else values.items, element)
                column = converter.column(values.items, wanted, fills)
            except Mismatch as mismatch:
                row = mismatch.row or 0
                line = values.line_of(row)
                raise source.mismatch(mismatch, line, count + row, _label(mismatch)) from None
        count += layout.length(column)
        if layout.length(column):
            yield column


def _label(mismatch: Mismatch) -> str:
    column = [f"column `{'.'.join(mismatch.columns)}`"] if mismatch.columns else []
    return ", ".join(column + ([f"at {mismatch.path}"] if "[" in mismatch.path else []))

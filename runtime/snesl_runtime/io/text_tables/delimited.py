"""Reads CSV, TSV and plain columns as rows of a declared type, a block at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Column, Lists
from snesl_runtime.fitting.fills import NO_FILLS, Fills
from snesl_runtime.io.text_tables import records, spellings
from snesl_runtime.io.text_tables.lines import BLOCK_BYTES, Lines
from snesl_runtime.io.text_tables.numbers import Marks, Numbers, any_matches
from snesl_runtime.io.text_tables.records import Block
from snesl_runtime.io.text_tables.shape import Shape
from snesl_runtime.io.text_tables.source import NOT_UTF8, TextFile
from snesl_runtime.io.text_tables.splitting import Splitter, line_of
from snesl_runtime.layout import Compound
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Key, Scalar, Type, members
from snesl_runtime.wording import counted, shortened


class Table:
    def __init__(self, source: TextFile, lines: Lines, shape: Shape) -> None:
        self._source, self._lines, self._shape = source, lines, shape
        self._splitter = Splitter(source, shape)
        self.marks = Marks.of(source.dialect.decimal_mark, shape.rows, shape.separator)

    def rows(self, element: Type, wanted: Type, fills: Fills) -> Iterator[Column]:
        """One cell, or a tuple or record of them, from each row."""
        shape = self._shape
        picks = dict(zip(_parts(element), shape.picks, strict=True))
        readers: dict[Key, Callable[[Lists], Column]] = {}
        for key, type_ in _parts(wanted).items():
            name = "" if isinstance(key, str) else shape.name(picks[key])
            readers[key] = self._reader(type_, fills.inside(name or key), picks[key])
        for spare in range(shape.used, shape.width):
            picks[spare], readers[spare] = spare, partial(_nothing, shape.used)
        columns, count = [picks[key] for key in readers], 0
        for block in self._blocks(wanted):
            if fills != NO_FILLS:
                self._note_rows_of_nulls(block)
            values = {}
            for key, cells in zip(
                readers, self._splitter.columns(block, columns, count), strict=True
            ):
                try:
                    values[key] = readers[key](cells)
                except Mismatch as mismatch:
                    row = mismatch.row or 0
                    line = line_of(block, row, self._splitter.is_row)
                    label = shape.label(picks[key])
                    raise self._source.mismatch(mismatch, line, count + row, label) from None
            parts = {key: values[key] for key in _parts(wanted)}
            count += layout.length(parts)
            if layout.length(parts):
                yield parts if isinstance(wanted, Compound) else parts[0]

    def _note_rows_of_nulls(self, block: Block) -> None:
        """A blank row as wide as the table might have been meant for the fill."""
        empty = rb"\n%s\r?\n" % re.escape(self._shape.separator * (self._shape.width - 1))
        if self._source.format != "text" and re.search(empty, b"\n" + block.data.rstrip()):
            self._source.note("nulls", "rows with nothing in them are skipped, and not filled")

    def lists(self, cell: Type, fills: Fills) -> Iterator[Column]:
        """Each row as a list, however many cells it has."""
        read, is_row, count = self._reader(cell, fills, None), self._list_rows(), 0
        for block in self._blocks(cell):
            offsets, cells = self._splitter.lists(block, is_row)
            try:
                values = read(cells)
            except Mismatch as mismatch:
                row = int(np.searchsorted(offsets, mismatch.row or 0, "right")) - 1
                label = self._shape.label((mismatch.row or 0) - int(offsets[row]))
                line = line_of(block, row, is_row)
                raise self._source.mismatch(mismatch, line, count + row, label) from None
            count += len(offsets) - 1
            if len(offsets) > 1:
                yield Lists(offsets, values)

    def _list_rows(self) -> Callable[[bytes], bool]:
        """A blank line is an empty row, as snesl writes one, unless the file is plainly a table."""
        shape, is_plain = self._shape, self._source.format == "text"
        is_even = len({row.width for row in shape.rows}) == 1
        is_titled = not all(row.is_comment for row in shape.above)
        keeps_blank = not (is_titled or (is_plain and is_even))

        def is_row(masked: bytes) -> bool:
            if not records.is_blank(masked, shape.separator):
                return not masked.startswith(b"#")
            if masked.strip():
                return False
            if is_even and not is_titled:
                reading = "are read as empty rows" if keeps_blank else "are skipped"
                self._source.note("blank", f"blank lines {reading}")
            return keeps_blank

        return is_row

    def _blocks(self, wanted: Type) -> Iterator[Block]:
        shape, lines = self._shape, self._lines
        while shape.above and (count := shape.above[-1].next_line - lines.number) > 0:
            lines.skip(b"".join(lines.peek(BLOCK_BYTES)[0].splitlines(keepends=True)[:count]))
        trims = shape.is_padded and not all(map(spellings.is_spelled, _parts(wanted).values()))
        for block in records.blocks(self._source, lines, shape.separator):
            yield (
                Block(records.unpadded(block.data, shape.separator), block.line) if trims else block
            )

    def _reader(self, type_: Type, fills: Fills, column: int | None) -> Callable[[Lists], Column]:
        label = "" if column is None else self._shape.label(column)

        def note(message: str) -> None:
            self._source.note(f"{label} {type_}", message, column=label)

        if not isinstance(type_, Scalar):
            return partial(_texts, note)
        if type_ is Scalar.CHAR:
            return _chars
        return partial(_numbers, Numbers(type_, self.marks.within(column), note), type_, fills)


def _parts(element: Type) -> dict[Key, Type]:
    return members(element) if isinstance(element, Compound) else {0: element}


def _numbers(numbers: Numbers, type_: Scalar, fills: Fills, cells: Lists) -> Column:
    values, is_null = numbers.read(cells)
    if not is_null.any():
        return values
    row = int(is_null.argmax())
    fills.check(type_, row, f"null ({_shown(cells, row)})")
    return fills.spread(values, is_null, type_)


def _texts(note: Callable[[str], None], cells: Lists) -> Column:
    data = layout.as_array(cells.values).tobytes()
    try:
        data.decode()
    except UnicodeDecodeError:
        note(NOT_UTF8)
    return cells


def _chars(cells: Lists) -> Column:
    is_wrong = np.diff(cells.offsets) != 1
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise Mismatch.expected(Scalar.CHAR, _shown(cells, row), row)
    return cells.values


def _nothing(used: int, cells: Lists) -> Column:
    if any_matches(cells, r"\S"):
        texts = layout.split(layout.as_array(cells.values).tobytes(), cells.offsets)
        row = next(at for at, text in enumerate(texts) if text.strip(b" \t\n\r\f"))
        raise Mismatch(f"found {_shown(cells, row)} after {counted(used, 'column')}", row)
    return cells


def _shown(cells: Lists, row: int) -> str:
    text = layout.as_array(cells.values)[cells.offsets[row] : cells.offsets[row + 1]].tobytes()
    return shortened(repr(spellings.decoded(text))) if text.strip() else "an empty cell"

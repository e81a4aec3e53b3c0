"""Tells where a table's data begins, below any comments, titles and header."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

from snesl_runtime.fitting.column_names import folded
from snesl_runtime.io.text_tables.sample import TELLING_CELLS, Row, usual_width
from snesl_runtime.io.text_tables.spellings import decimal_marks, is_name, is_spelled, is_value
from snesl_runtime.types import Record, Type


@dataclass(frozen=True, slots=True)
class Cells:
    """What a row holds, by position."""

    types: tuple[Type, ...]
    is_list: bool = False  # Then there may be any number, of the one type.

    @property
    def are_all_text(self) -> bool:
        return not any(map(is_spelled, self.types))

    def have_width_of(self, row: Row) -> bool:
        return self.is_list or row.filled <= len(self.types) <= row.width

    def fit(self, row: Row) -> bool:
        return self.have_width_of(row) and all(is_value(*pair) for pair in self._pairs(row))

    def tally(self, row: Row) -> tuple[int, int]:
        """How many values and how many names stand where numbers should."""
        pairs = [(cell, type_) for cell, type_ in self._pairs(row) if cell and is_spelled(type_)]
        return sum(is_value(*pair) for pair in pairs), sum(is_name(*pair) for pair in pairs)

    def _pairs(self, row: Row) -> Iterator[tuple[bytes, Type]]:
        return zip(
            row.cells,
            repeat(self.types[0], TELLING_CELLS) if self.is_list else self.types,
            strict=False,
        )


@dataclass(frozen=True, slots=True)
class Start:
    skipped: int  # Rows above the data.
    header: Row | None = None
    doubt: str | None = None  # What the user should hear, if another reading was possible.


def by_name(rows: Sequence[Row], record: Record) -> Start | None:
    """The row that names every field. A title or comment may do so too, and is a worse header."""
    wanted, width = {folded(name) for name, _ in record.fields}, usual_width(rows)
    found = [
        at
        for at, row in enumerate(rows)
        if wanted <= set(map(folded, row.names)) and (len(wanted) > 1 or not _is_data(rows, at))
    ]

    def oddness(at: int) -> tuple[bool, ...]:
        row = rows[at]
        return row.is_comment, row.filled == 1 < width, row.width != width

    at = min(found, key=oddness, default=None)
    return None if at is None else Start(at + 1, rows[at])


def _is_data(rows: Sequence[Row], at: int) -> bool:
    """Whether a row continues a table, so that its one cell matches a field by chance."""
    row, above = rows[at], 0
    for earlier in reversed(rows[:at]):
        is_like = earlier.width == row.width and earlier.filled > 1 and not earlier.is_comment
        if not is_like or earlier.next_line != rows[at - above].line:
            break
        above += 1
    return above > 1 or (above == 1 and any(map(decimal_marks, row.cells)))


def by_position(rows: Sequence[Row], cells: Cells, has_header: bool) -> Start:
    """A header has names wherever the type wants numbers."""
    if cells.are_all_text:
        return _above_texts(rows, cells, has_header)
    first = next(
        (at for at, row in enumerate(rows) if cells.fit(row) and cells.tally(row)[0]), None
    )
    headers = [at for at, row in enumerate(rows[:first]) if has_header and _is_header(row, cells)]
    if not headers:
        return _below_titles(rows[:first], cells, first is not None)
    at = headers[0] if first is None else headers[-1]
    while at - 1 in headers and not is_prose(rows[at - 1], rows[at]):
        at -= 1  # What follows a header is data, even if it is wrong.
    doubt = "this line and the next are taken for a title and a header"
    is_doubtful = at - 1 in headers and rows[at - 1].next_line == rows[at].line
    return Start(at + 1, rows[at], doubt if is_doubtful else None)


def _is_header(row: Row, cells: Cells) -> bool:
    values, names = cells.tally(row)
    is_remark = row.is_comment and row.cells[0] != b"#"
    return cells.have_width_of(row) and not is_remark and not values and names > 0


def is_prose(row: Row, below: Row) -> bool:
    """Whether the upper of two rows of names is more like a title than a header."""
    if row.next_line != below.line or row.filled != below.filled:
        return True
    has_words = b" " in row.cells[0]
    return has_words if row.filled == 1 else row.is_padded and (has_words or not below.is_padded)


def _below_titles(above: Sequence[Row], cells: Cells, has_data: bool) -> Start:
    count = 0
    for row in above:
        if not (row.is_comment or (has_data and _is_title(row, cells))):
            break
        count += 1
    has_title = not all(row.is_comment for row in above[:count])
    return Start(count, None, "this line is taken for a title" if has_title else None)


def _is_title(row: Row, cells: Cells) -> bool:
    values, names = cells.tally(row)
    if cells.have_width_of(row):
        return names > values > 0 and is_name(row.cells[0], cells.types[0])
    return names >= values and not decimal_marks(row.cells[0])


def _above_texts(rows: Sequence[Row], cells: Cells, has_header: bool) -> Start:
    """Nothing tells names from data, so a table is believed to have a header."""
    has_header = has_header and not cells.is_list
    is_wide = has_header and len(cells.types) > 1
    at = 0
    while at < len(rows) and (rows[at].is_comment or (is_wide and rows[at].filled == 1)):
        at += 1
    if not has_header or at == len(rows):
        return Start(at)
    return Start(
        at + 1, rows[at], "this line is taken for a header; if it is data, use --no-header"
    )

"""Finds how a table was saved: the separator and header with which its first rows fit the type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from snesl_runtime import layout
from snesl_runtime.fitting.column_names import find_field, pick_columns
from snesl_runtime.io.text_tables import headers, spellings
from snesl_runtime.io.text_tables.headers import Cells, Start
from snesl_runtime.io.text_tables.records import BLANKS
from snesl_runtime.io.text_tables.sample import Row, Sample, tabular_rows, usual_width
from snesl_runtime.layout import Compound
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Record, Scalar, Type, members
from snesl_runtime.wording import counted, quoted

_COMMA_OR_COLUMNS = "if its commas are decimal or thousands marks, say so with --separator ';'"


@dataclass(frozen=True, slots=True)
class Shape:
    separator: bytes
    start: Start
    above: Sequence[Row]
    rows: Sequence[Row]  # The first of the data.
    width: int = 0  # Of every row, unless rows are lists.
    used: int = 0  # Cells from here on must be empty.
    picks: Sequence[int] = ()  # A column for each part of the type.
    fitting: int = 0  # How many of `rows` fit the type.
    problem: str | None = None

    @property
    def is_padded(self) -> bool:
        """Whether spaces around texts are layout. If only some rows have them, they are data."""
        if self.start.header and self.start.header.is_padded:
            return True
        spaced = [row.is_spaced for row in self.rows if row.width > 1]
        return sum(spaced) * 2 > len(spaced)

    @property
    def is_one_column(self) -> bool:
        are_lists = not (self.width or self.problem)
        return all(row.width == 1 for row in self.rows) if are_lists else self.width == 1

    def name(self, column: int) -> str:
        """Empty if there is no header, or the header stops short of it."""
        header = self.start.header
        return header.names[column] if header and column < header.width else ""

    def label(self, column: int) -> str:
        name = self.name(column)
        return f"column `{name}`" if name else f"column {column}"


def cells_of(element: Type) -> Cells | None:
    """None if no table holds rows of the type."""
    if isinstance(element, Compound):
        cells = Cells(tuple(members(element).values()))
    elif layout.is_collection(element):
        cells = Cells((element.element,), is_list=True)
    else:
        cells = Cells((element,))
    return cells if all(isinstance(t, Scalar) or layout.is_text(t) for t in cells.types) else None


def find_shape(sample: Sample, element: Type, cells: Cells) -> Shape:
    is_named = isinstance(element, Record) and sample.source.dialect.has_header
    has_only_texts = cells.are_all_text and not is_named

    def merit(shape: Shape) -> tuple[int, ...]:
        tabular, strays = tabular_rows(shape.rows), sum(r.has_stray_quote for r in shape.rows)
        return (
            is_named and shape.start.header is not None and shape.problem is None,
            has_only_texts and tabular == len(shape.rows) > 0,  # Any line is a text.
            -strays * has_only_texts,
            shape.fitting,
            shape.fitting and shape.fitting - len(shape.rows),
            shape.fitting and -strays,
            tabular_rows([*shape.above[-1:], *shape.rows]),
            -sum(not cell for row in shape.rows for cell in row.cells),
        )

    shapes = [
        _shape(sample, separator, element, cells)
        for separator in _separators(sample, cells, has_only_texts)
    ]
    if not sample.named:
        shapes = [shape for shape in shapes if not _hides_columns(sample, shape)] or shapes
    shape = max(shapes, key=merit)
    if shape.problem:
        raise sample.source.fault(shape.problem)
    _note_doubts(sample, shape)
    return shape


def _separators(sample: Sample, cells: Cells, has_only_texts: bool) -> list[bytes]:
    found = sample.separators()
    if sample.named:
        return found
    if has_only_texts:
        unlikely = [b"|", BLANKS, *([b","] if len(cells.types) == 1 else [])]
        return [mark for mark in found if mark == sample.usual or mark not in unlikely]
    # One column with decimal commas shows no separator at all.
    is_lone_number = len(cells.types) == 1 and not (cells.is_list or cells.are_all_text)
    return [*found, b";"] if is_lone_number and sample.usual == b"," else found


def _has_bare_commas(shape: Shape) -> bool:
    return shape.separator != b"," and shape.is_one_column and any(r.has_comma for r in shape.rows)


def _hides_columns(sample: Sample, shape: Shape) -> bool:
    """Whether this reads as one column what is more likely several, with commas between."""
    header = shape.start.header
    is_likely = header.has_comma if header else sample.usual == b","
    return _has_bare_commas(shape) and is_likely


def _note_doubts(sample: Sample, shape: Shape) -> None:
    note = sample.source.note
    if shape.start.doubt:
        titles = [row for row in shape.above if not row.is_comment]
        note("header", shape.start.doubt, titles[-2:][0].line)
    if not sample.named and sample.usual != b"\t" and _has_bare_commas(shape):
        note("commas", "read as one column, whose commas are part of its values")


def _shape(sample: Sample, separator: bytes, element: Type, cells: Cells) -> Shape:
    rows, source = sample.rows(separator), sample.source
    is_plain, has_header = source.format == "text", source.dialect.has_header
    if isinstance(element, Record) and has_header:
        if start := headers.by_name(rows, element):
            return _named(_split(separator, rows, start), element)
        # Plain columns of numbers seldom have names.
        unnamed = _split(separator, rows, headers.by_position(rows, cells, False))
        unnamed = _positional(unnamed, element, cells)
        is_bare = not any(cells.have_width_of(r) and not r.is_comment for r in unnamed.above)
        if is_plain and is_bare and (not unnamed.rows or cells.fit(unnamed.rows[0])):
            return unnamed
        return Shape(separator, Start(0), [], rows, problem=_missing_column(rows, element))
    start = headers.by_position(rows, cells, has_header and not (is_plain and cells.are_all_text))
    return _positional(_split(separator, rows, start), element, cells)


def _split(separator: bytes, rows: Sequence[Row], start: Start) -> Shape:
    data = [row for row in rows[start.skipped :] if not row.is_comment]
    return Shape(separator, start, rows[: start.skipped], data)


def _width(rows: Sequence[Row], least: int, used: int) -> int:
    """Rows may all end with a separator too many, or the header may."""
    widths = {row.width for row in rows}
    is_even = len(widths) == 1 and all(row.filled <= used for row in rows)
    return min(widths) if is_even and min(widths) >= least else used


def _named(shape: Shape, record: Record) -> Shape:
    header = shape.start.header
    assert header is not None
    try:
        picks = pick_columns(record, header.names)
    except Mismatch as mismatch:
        return replace(shape, fitting=len(shape.rows), problem=f"{mismatch} (line {header.line})")
    width = _width(shape.rows, header.filled, header.width)
    pairs = list(zip(picks, members(record).values(), strict=True))
    fitting = sum(
        row.width == width and all(spellings.is_value(row.cells[at], t) for at, t in pairs)
        for row in shape.rows
    )
    return replace(shape, width=width, used=header.width, picks=picks, fitting=fitting)


def _positional(shape: Shape, element: Type, cells: Cells) -> Shape:
    fitting = sum(map(cells.fit, shape.rows))
    if cells.is_list:
        return replace(shape, fitting=fitting)
    count, rows = len(cells.types), shape.rows
    header = [shape.start.header] if shape.start.header else []
    if rows and not any(map(cells.have_width_of, [*header, *rows])):
        return replace(shape, problem=_wrong_width(shape, element))
    width = _width(rows, count, count)
    return replace(shape, width=width, used=count, picks=range(count), fitting=fitting)


def _wrong_width(shape: Shape, element: Type) -> str:
    width = usual_width(shape.rows)
    first = next(row for row in shape.rows if row.width == width)
    found = f"expected {element}, found {counted(width, 'column')}"
    found += f": line {first.line} has {quoted(first.names)}"
    might_be_one = shape.separator == b"," and isinstance(element, Scalar)
    is_one = might_be_one and spellings.decimal_marks(b",".join(shape.rows[-1].cells))
    return f"{found}; {_COMMA_OR_COLUMNS}" if is_one else found


def _missing_column(rows: Sequence[Row], record: Record) -> str:
    header = likely_header(rows)
    if header is None:
        return f"it is empty, with no header to name {quoted(members(record))}"
    try:
        for name, _ in record.fields:
            find_field(name, header.names)
    except Mismatch as mismatch:
        problem = f"{mismatch} (line {header.line})"
        if any(map(spellings.decimal_marks, header.cells)):
            problem += "; if it has no header, --no-header takes the fields in order"
        return problem
    return f"line {header.line} names the fields, but stands among the data"


def likely_header(rows: Sequence[Row]) -> Row | None:
    """The first row as wide as the table, found with no type to go by."""
    width, rows = usual_width(rows), [row for row in rows if not row.is_comment]
    full = (row for row in rows if row.width == width and row.filled >= min(width, 2))
    return next(full, rows[0] if rows else None)

"""Finds a type that reads a file. The whole file is seen, since any row may be the odd one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile
from typing import Any

from snesl_runtime import layout, types
from snesl_runtime.columns import Lists
from snesl_runtime.fitting.fills import NO_FILLS
from snesl_runtime.io.arrow_import import row_type
from snesl_runtime.io.text_tables import json_rows, spellings
from snesl_runtime.io.text_tables.delimited import Table
from snesl_runtime.io.text_tables.headers import Start, is_prose
from snesl_runtime.io.text_tables.lines import Lines
from snesl_runtime.io.text_tables.numbers import Marks, Numbers, any_matches
from snesl_runtime.io.text_tables.records import BLANKS
from snesl_runtime.io.text_tables.sample import Row, Sample, tabular_rows, usual_width
from snesl_runtime.io.text_tables.shape import Shape, likely_header
from snesl_runtime.io.text_tables.source import TextFile
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Scalar, Tuple, Type, Vector

_TEXT = Vector(Scalar.CHAR)
_MOST_TITLES = 3
_CODE = r"^\s*[-+]?0\d"  # Such as 007, which is no number.
_WHOLE_FLOAT = r"^[^,]*\.0+\s*$|,0{1,2}\s*$"


class _Guess:
    """The types that still fit a column, narrowest first."""

    def __init__(self, marks: Marks) -> None:
        candidates = (Scalar.I64, Scalar.U64, Scalar.F64, Scalar.BOOL)
        self._left = {type_: Numbers(type_, marks, lambda _: None) for type_ in candidates}
        self._has_values = False

    def meet(self, cells: Lists) -> None:
        if self._left and any_matches(cells, _CODE):
            self._left.clear()
        for type_, numbers in list(self._left.items()):
            try:
                self._has_values |= len(numbers.read(cells)[0]) > 0
                if type_.is_integer and any_matches(cells, _WHOLE_FLOAT):
                    del self._left[type_]
            except Mismatch:
                del self._left[type_]

    @property
    def type(self) -> Type:
        return next(iter(self._left), _TEXT) if self._has_values else _TEXT


def table_type(source: TextFile, lines: Lines) -> Type:
    sample = Sample(source, lines)
    separator = _separator(sample)
    all_rows = sample.rows(separator)
    rows = [row for row in all_rows if not row.is_comment]
    first = _first_row(rows)
    if first is None:
        raise source.fault("it is empty, so any type of sequence reads it")
    if source.format == "text" and not _numbers_in(rows[-1]) * 2 >= rows[-1].width:
        return types.Sequence(Scalar.CHAR)
    is_header = source.dialect.has_header and not _numbers_in(first) * 2 >= first.filled
    is_ragged = not is_header and len({row.width for row in rows if _numbers_in(row)}) > 1
    if is_ragged:
        first = next(filter(_numbers_in, rows))
    above = [row for row in all_rows if row.line < first.line + is_header]
    data = [row for row in rows if row.line >= first.line + is_header]
    width = usual_width([row for row in rows if row.line >= first.line])
    used = max(row.filled for row in [first, *data] if is_ragged or row.width == width)
    start = Start(len(above), first if is_header else None)
    table = Table(source, lines, Shape(separator, start, above, data, width, used, range(used)))
    if is_ragged:
        batches = ([layout.as_lists(each).values] for each in table.lists(_TEXT, NO_FILLS))
        return types.Sequence(Vector(_column_types(batches, 1, table.marks)[0]))
    texts = Tuple((_TEXT,) * used)
    columns = (layout.as_parts(batch).values() for batch in table.rows(texts, texts, NO_FILLS))
    names = first.names if is_header else map(str, range(used))
    found = _column_types(columns, used, table.marks)
    return types.Sequence(row_type(list(zip(names, found, strict=False))))


def _numbers_in(row: Row) -> int:
    return sum(bool(spellings.decimal_marks(cell)) for cell in row.cells)


def _separator(sample: Sample) -> bytes:
    def merit(separator: bytes) -> tuple[int, ...]:
        rows = [row for row in sample.rows(separator) if not row.is_comment]
        is_possible, count = separator != BLANKS or sample.usual == BLANKS, tabular_rows(rows)
        is_table = is_possible and count * 2 > len(rows)
        all_numbers = sum(_numbers_in(row) == row.filled for row in rows)
        return is_table, all_numbers, count * is_table, separator == sample.usual

    if not sample.named and _is_one_named_column(sample.rows(b";")):
        return b";"
    return max(sample.separators(), key=merit)


def _is_one_named_column(rows: Sequence[Row]) -> bool:
    """Of numbers, which may have commas."""
    names = list(takewhile(lambda row: not _numbers_in(row), rows))
    data = rows[len(names) :]
    is_named = bool(names) and not (b"," in names[-1].cells[0] or names[-1].is_comment)
    return is_named and bool(data) and all(_numbers_in(row) == row.width == 1 for row in data)


def _first_row(rows: Sequence[Row]) -> Row | None:
    """Of the table, be it the header or data."""
    first = likely_header(rows)
    table = rows[rows.index(first) :] if first else []
    names = list(takewhile(lambda row: not _numbers_in(row), table))
    has_title = 1 < len(names) < min(len(table), _MOST_TITLES + 2)
    return names[-1] if has_title and is_prose(*names[-2:]) else first


def _column_types(batches: Iterable[Iterable[Any]], count: int, marks: Marks) -> list[Type]:
    guesses = [_Guess(marks) for _ in range(count)]
    for batch in batches:
        for guess, cells in zip(guesses, batch, strict=True):
            guess.meet(cells)
    return [guess.type for guess in guesses]


def json_type(source: TextFile, lines: Lines) -> Type:
    def blocks() -> Iterator[list[Any]]:
        while lines.peek(1)[0]:
            yield json_rows.next_values(source, lines).items

    seen, count = _Seen(), 0
    try:
        for items in blocks():
            seen.meet(items)
            count += len(items)
        found = seen.type()
    except Mismatch as mismatch:
        raise source.fault(str(mismatch)) from None
    except RecursionError:
        raise source.fault("it nests too deep") from None
    if source.format == "jsonl" or count != 1:
        return types.Sequence(found)
    return types.Sequence(found.element) if layout.is_collection(found) else found


class _Seen:
    """What the JSON values at one place have been."""

    _LONGEST_TUPLE = 16

    def __init__(self) -> None:
        self._classes: set[type] = set()
        self._is_large = False
        self._lengths: set[int] = set()
        self._inside: dict[str | int | None, _Seen] = {}  # By key or position; None is all.

    def meet(self, items: list[Any]) -> None:
        self._classes |= set(map(type, items)) - {type(None)}
        self._is_large |= any(type(item) is int and item >= 2**63 for item in items)
        objects = [item for item in items if isinstance(item, dict)]
        for key in dict.fromkeys(chain.from_iterable(objects)):
            self._at(key).meet([each[key] for each in objects if key in each])
        if arrays := [item for item in items if isinstance(item, list)]:
            self._lengths |= set(map(len, arrays))
            self._at(None).meet(list(chain.from_iterable(arrays)))
            for at in range(self._tuple_size()):
                self._at(at).meet([array[at] for array in arrays])

    def _at(self, key: str | int | None) -> _Seen:
        return self._inside.setdefault(key, _Seen())

    def _tuple_size(self) -> int:
        size = max(self._lengths)
        return size if len(self._lengths) == 1 and 1 < size <= self._LONGEST_TUPLE else 0

    def type(self) -> Type:
        classes = self._classes
        if classes <= {int}:
            return Scalar.U64 if self._is_large else Scalar.I64
        if classes <= {int, float}:
            return Scalar.F64
        if classes in ({bool}, {str}):
            return Scalar.BOOL if classes == {bool} else _TEXT
        if classes == {dict}:
            return row_type([(str(key), seen._or_none()) for key, seen in self._inside.items()])
        if classes != {list}:
            raise Mismatch("no type stands for its values, which are of different kinds")
        if self._at(None)._or_none() is None and self._tuple_size():
            return Tuple(tuple(self._at(at).type() for at in range(self._tuple_size())))
        return Vector(self._at(None).type())

    def _or_none(self) -> Type | None:
        try:
            return self.type()
        except Mismatch:
            return None

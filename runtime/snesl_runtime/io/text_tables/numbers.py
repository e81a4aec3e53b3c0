"""Turns cells of text into numbers of the declared type.

`1,234` and `1.234` are numbers with either decimal mark. A column's own cells settle which it has
(`1,5` or `1,234.5`), else the other columns do, else the separator, and then a notice says so.
Once settled it holds for the whole column.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as compute

from snesl_runtime import layout
from snesl_runtime.columns import Array, Lists
from snesl_runtime.fitting import scalars
from snesl_runtime.io.text_tables import spellings
from snesl_runtime.io.text_tables.sample import TELLING_CELLS, Row
from snesl_runtime.mismatch import Mismatch, among
from snesl_runtime.types import Scalar
from snesl_runtime.wording import shortened

_NAMES = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}
_USUAL = {b",": ".", b";": ","}  # By separator.


@dataclass(frozen=True, slots=True)
class Marks:
    """What is known of a file's decimal mark."""

    known: str | None
    seen: str | None  # In the first rows of other columns.
    usual: str | None
    by_column: Sequence[set[str]]

    @classmethod
    def of(cls, named: str | None, rows: Sequence[Row], separator: bytes) -> Marks:
        is_one_column = all(row.width == 1 for row in rows)
        usual = None if is_one_column and separator == b";" else _USUAL.get(separator)
        columns = zip(*(row.cells[:TELLING_CELLS] for row in rows), strict=False)
        by_column = list(map(_shown_marks, columns))
        seen = set[str]().union(*by_column) - ({","} if separator == b"," else set())
        return cls(named, _only(seen), usual, by_column)

    def within(self, column: int | None) -> Marks:
        """For one column, or for all as one."""
        shown = self.by_column if column is None else self.by_column[column : column + 1]
        return replace(self, known=self.known or _only(set[str]().union(*shown)))


def _shown_marks(cells: Sequence[bytes]) -> set[str]:
    """The decimal mark, if the cells are numbers with one and not with the other."""
    numbers = (cell for cell in cells if not spellings.matches(spellings.NULL, cell))
    possible = {".", ","}.intersection(*map(spellings.decimal_marks, numbers))
    return possible if len(possible) == 1 else set()


def _only(marks: set[str]) -> str | None:
    return min(marks) if len(marks) == 1 else None


class Numbers:
    """Reads the cells of one column, a block at a time."""

    def __init__(self, type_: Scalar, marks: Marks, note: Callable[[str], None]) -> None:
        self._type, self._marks, self._note, self._mark = type_, marks, note, marks.known

    def read(self, cells: Lists) -> tuple[Array, Array]:
        """The values of the cells that are not null, and a mask of those that are."""
        if self._type is not Scalar.BOOL:
            is_null = np.diff(cells.offsets) == 0
            with among(np.flatnonzero(~is_null)):
                values = self._plain(_without_empty(cells, is_null))
            if values is not None:
                return values, is_null
        texts = _trimmed(_as_arrow(cells))
        is_null = _matching(texts, spellings.NULL)
        if is_null.any():
            texts = texts.filter(compute.invert(_match(texts, spellings.NULL)))
        with among(np.flatnonzero(~is_null)):
            return self._truths(texts) if self._type is Scalar.BOOL else self._any(texts), is_null

    def _plain(self, cells: Lists) -> Array | None:
        """Quick, for numbers as programs write them."""
        data = layout.as_array(cells.values).tobytes()
        expects_comma = "," in (self._marks.seen, self._marks.usual)
        has_point = b"." in data
        if has_point and (self._mark == "," or (self._mark is None and expects_comma)):
            return None
        if self._mark == "," and self._type.is_float:
            data = data.replace(b",", b".")
            cells = Lists(cells.offsets, np.frombuffer(data, np.uint8))
        if any(odd in data for odd in (b",", b"x", b"X", b"(")):  # pyarrow takes 0xff and nan(1).
            return None
        texts = _as_arrow(cells)
        try:
            values = self._cast(_trimmed(texts) if b" " in data else texts)
        except pa.ArrowInvalid:
            return None
        self._mark = "." if has_point else self._mark
        return values

    def _cast(self, texts: Any) -> Array:
        wide = self._type if self._type.is_float or self._type is Scalar.U64 else Scalar.I64
        numbers = texts.cast(pa.from_numpy_dtype(np.dtype(wide.dtype)))
        return scalars.from_array(_as_numpy(numbers, wide.dtype), self._type)

    def _truths(self, texts: Any) -> Array:
        is_true = _matching(texts, spellings.TRUE)
        self._require(is_true | _matching(texts, spellings.FALSE), texts)
        return is_true

    def _any(self, texts: Any) -> Array:
        fits = {mark: _matching(texts, pattern) for mark, pattern in spellings.NUMBER.items()}
        self._require(fits["."] | fits[","], texts)
        self._mark = self._mark or self._settled(texts, fits)
        mark = self._mark or "."
        self._require(fits[mark], texts, f"this column's decimal mark is a {_NAMES[mark]}")
        plain = _replaced(texts, spellings.MINUS_SIGN, "-")
        plain = _replaced(plain, rf"^\+|[{_OTHER[mark]}]|{spellings.GROUPING}", "")
        if self._type.is_float:
            return self._cast(compute.replace_substring(plain, ",", ".") if mark == "," else plain)
        plain = _replaced(plain, r"[.,]0*$", "")
        self._require(_matching(plain, r"^-?\d+$"), texts)
        try:
            return self._cast(plain)
        except pa.ArrowInvalid:  # Past 64 bits, which Python's integers can tell of.
            digits = (text.lstrip(b"0") or b"0" for text in plain.to_pylist())
            return scalars.from_items([int(text[:100]) for text in digits], self._type)

    def _settled(self, texts: Any, fits: dict[str, Array]) -> str | None:
        """None while no cell has a mark."""
        is_telling = fits["."] != fits[","]
        if is_telling.any():
            return "." if fits["."][is_telling.argmax()] else ","
        is_marked = _matching(texts, "[.,]")
        if not is_marked.any():
            return None
        row = int(is_marked.argmax())
        cell = spellings.decoded(texts[row].as_py())
        own = "." if "." in cell else ","
        mark = self._marks.seen or self._likely(own)
        if mark is None:
            readings = f"{cell.replace(',', '.')} or {cell.replace(',', '')}"
            raise Mismatch(f"`{cell}` may be {readings}", row, "say which with --decimal-mark")
        is_expected = own == mark == "." and self._marks.usual != ","
        is_confirmed = self._marks.seen and mark in (own, self._marks.usual)
        if not (is_expected or is_confirmed):
            role = "the decimal mark" if own == mark else "a thousands mark"
            self._note(f"the {_NAMES[own]} in `{cell}` is taken for {role}; see --decimal-mark")
        return mark

    def _likely(self, own: str) -> str | None:
        """The decimal mark, where all that there is to go by is a cell like `1,234` or `1.234`."""
        if self._type.is_integer:
            return _OTHER[own] if own == "," or self._marks.usual == "," else "."
        return "." if own == "." else self._marks.usual

    def _require(self, is_right: Array, texts: Any, hint: str | None = None) -> None:
        if not is_right.all():
            row = int(is_right.argmin())
            cell = shortened(repr(spellings.decoded(texts[row].as_py())))
            raise Mismatch(f"expected {self._type}, found {cell}", row, hint)


def _without_empty(cells: Lists, is_empty: Array) -> Lists:
    return (
        Lists(cells.offsets[np.append(~is_empty, True)], cells.values) if is_empty.any() else cells
    )


def _as_arrow(cells: Lists) -> Any:
    buffers = [None, pa.py_buffer(cells.offsets), pa.py_buffer(cells.values)]
    return pa.Array.from_buffers(pa.large_binary(), layout.length(cells), buffers)


def _as_numpy(numbers: Any, dtype: str) -> Array:
    """By its buffer, since `to_numpy` loads pandas where that is installed."""
    return np.frombuffer(numbers.buffers()[1] or b"", dtype)[numbers.offset :][: len(numbers)]


def _trimmed(texts: Any) -> Any:
    return compute.ascii_trim_whitespace(texts.view(pa.large_string())).view(pa.large_binary())


def _match(texts: Any, pattern: str) -> Any:
    return compute.match_substring_regex(texts, pattern)


def _matching(texts: Any, pattern: str) -> Array:
    return _as_numpy(_match(texts, pattern).cast(pa.uint8()), "bool")


def _replaced(texts: Any, pattern: str, by: str) -> Any:
    if not _matching(texts, pattern).any():  # Looking is several times as fast as replacing.
        return texts
    return compute.replace_substring_regex(texts, pattern, by)


def any_matches(cells: Lists, pattern: str) -> bool:
    return bool(_matching(_as_arrow(cells), pattern).any())

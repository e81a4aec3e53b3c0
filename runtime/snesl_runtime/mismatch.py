"""Says where in an argument its data fails to fit its type."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager

from snesl_runtime.columns import Array
from snesl_runtime.errors import InputError
from snesl_runtime.types import Key, Type


class Mismatch(Exception):
    """Raised on a column. Each level that it passes on the way out adds to its path."""

    def __init__(self, problem: str, row: int | None = None, hint: str | None = None) -> None:
        super().__init__(problem)
        self.row = row  # In the column at hand; None where every row is wrong.
        self.path = ""  # From a row of that column down to the fault.
        self.columns: tuple[str, ...] = ()  # The data's own names along that path.
        self.hint = hint
        self._outer_row: int | None = None  # In the last list that was left.

    @classmethod
    def expected(cls, type_: Type, found: str, row: int | None = None) -> Mismatch:
        return cls(f"expected {type_}, found {found}", row)

    def leave_list(self, first_row: int = 0) -> None:
        """The column at hand was the elements of one list, from `first_row` on."""
        self._outer_row = None if self.row is None else first_row + self.row
        self.path = f"[{':' if self.row is None else self._outer_row}]{self.path}"
        self.row = None

    def in_value(self, name: str, type_: Type, origin: str | None = None) -> InputError:
        """The error, where the column at hand held the whole argument."""
        source = f" ({origin})" if origin else ""
        place = f" at {name}{self.path}" if self.path else ""
        cell = [f"column `{'.'.join(self.columns)}`"] if self.columns else []
        if self._outer_row is not None and (self.columns or self.hint):
            cell.append(f"row {self._outer_row}")
        ending = (f" ({', '.join(cell)})" if cell else "") + (f"; {self.hint}" if self.hint else "")
        return InputError(f"argument `{name}: {type_}`{source}{place}: {self}{ending}")

    def in_rows(
        self, name: str, type_: Type, origin: str | None = None, first_row: int = 0
    ) -> InputError:
        """The error, where the column at hand held the argument's rows from `first_row` on."""
        self.leave_list(first_row)
        return self.in_value(name, type_, origin)


@contextmanager
def inside_part(key: Key | None, column: Key | None = None) -> Iterator[None]:
    """`key` is what the type calls the part, and `column` what the data does, where they do."""
    try:
        yield
    except Mismatch as mismatch:
        if key is not None:
            mismatch.path = f".{key}{mismatch.path}"
        if column is not None:
            mismatch.columns = (str(column), *mismatch.columns)
        raise


@contextmanager
def inside_lists(offsets: Array, first: int = 0) -> Iterator[None]:
    """Around the conversion of the lists' elements, from the one at offset `first` on."""
    try:
        yield
    except Mismatch as mismatch:
        row = None
        if mismatch.row is not None:
            row = bisect_right(offsets, first + mismatch.row) - 1
            mismatch.row += first - int(offsets[row])
        mismatch.leave_list()
        mismatch.row = row
        raise


@contextmanager
def among(rows: range | Array) -> Iterator[None]:
    """Around the conversion of only these rows of the column at hand."""
    try:
        yield
    except Mismatch as mismatch:
        if mismatch.row is not None:
            mismatch.row = int(rows[mismatch.row])
        raise

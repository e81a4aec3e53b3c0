"""What stands for a null: the values of `--fill-null` and of the option `fill_null`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.fitting.column_names import folded
from snesl_runtime.layout import Compound
from snesl_runtime.mismatch import Mismatch, inside_part
from snesl_runtime.types import Key, Scalar, Type, members

Number = int | float

_HINT = "`--fill-null` (`fill_null` in Python) gives a number to use, and makes a null list empty"


@dataclass(frozen=True, slots=True)
class Fills:
    """A column's value also covers the columns inside it. `Jet.pt` names one by its path."""

    default: Number | None = None
    by_column: tuple[tuple[str, Number], ...] = ()
    path: tuple[str, ...] = ()  # Of the column at hand.

    @classmethod
    def of(cls, numbers: Mapping[str | None, Number]) -> Fills:
        """From numbers by column. The one under None is for all the other columns."""
        by_column = tuple((name, value) for name, value in numbers.items() if name is not None)
        return cls(numbers.get(None), by_column)

    def inside(self, column: Key) -> Fills:
        """The fills as a column of the table at hand sees them."""
        if not self.by_column:
            return self
        path = (*self.path, str(column))
        for start in range(len(path)):
            name = ".".join(path[start:])
            found = [value for key, value in self.by_column if key == name]
            found = found or [value for key, value in self.by_column if folded(key) == folded(name)]
            if found:
                return Fills(found[-1], self.by_column, path)
        return Fills(self.default, self.by_column, path)

    def check(self, type_: Type, row: int, found: str = "null") -> None:
        """Refuses the null in `row`, unless there is a value of the type to stand for it."""
        if isinstance(type_, Compound) and (self.by_column or self.default is not None):
            for key, part in members(type_).items():
                with inside_part(key, key):
                    self.inside(key).check(part, row, found)
        elif self.default is None:
            raise Mismatch(f"expected {type_}, found {found}", row, _HINT)
        elif isinstance(type_, Scalar) and not _fits(self.default, type_):
            hint = "give this column a fill of its own"
            raise Mismatch(f"found {found}, and its fill {self.default} is no {type_}", row, hint)

    def spread(self, column: Column, is_null: Array, type_: Type) -> Column:
        """The column's values where the mask is clear, and fills elsewhere. Call `check` first."""
        if isinstance(type_, Compound):
            parts = layout.as_parts(column)
            return {
                key: self.inside(key).spread(parts[key], is_null, part)
                for key, part in members(type_).items()
            }
        if isinstance(type_, Scalar):
            assert self.default is not None
            with np.errstate(over="ignore"):
                fill = float(self.default) if type_.is_float else int(self.default)
                values = np.full(len(is_null), fill, type_.dtype)
            values[~is_null] = column
            return values
        lists, lengths = layout.as_lists(column), np.zeros(len(is_null), np.int64)
        lengths[~is_null] = np.diff(lists.offsets)
        return Lists(layout.offsets_of(lengths), lists.values)


NO_FILLS = Fills()


def _fits(value: Number, type_: Scalar) -> bool:
    if type_.is_float:
        return isinstance(value, float) or value.bit_length() < 1024
    least, greatest = (0, 1) if type_ is Scalar.BOOL else type_.bounds
    return least <= value <= greatest and value == int(value)

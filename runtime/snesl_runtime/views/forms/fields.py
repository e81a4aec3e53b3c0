"""The view of a table, whose rows are tuples or records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from snesl_runtime.columns import Column
from snesl_runtime.fitting.column_names import pick_columns
from snesl_runtime.fitting.fills import NO_FILLS
from snesl_runtime.layout import Compound
from snesl_runtime.mismatch import Mismatch, inside_part
from snesl_runtime.types import Key, Record, Type, members
from snesl_runtime.views.base import Allowance, Terms, View
from snesl_runtime.views.selections import Selection


class Fields(View):
    """A table. A column is looked at only when a type names it."""

    def __init__(
        self, count: int, names: Sequence[Any], column: Callable[[int], View], schema: object = None
    ) -> None:
        """Tables that have equal schemas can be read as the same types."""
        self.count, self._names, self._make, self.schema = count, names, column, schema
        self._made: dict[int, View] = {}
        self._is_just_its_column: dict[Type, bool] = {}

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        read = self._only_column if self.is_just_its_column(type_) else self._columns
        return read(at, type_, terms)

    def is_just_its_column(self, type_: Type) -> bool:
        """A name does not settle it: the only column may have a field of its own name, and that
        may be all of a record that a program reads."""
        if len(self._names) != 1 or not isinstance(type_, Record):
            return len(self._names) == 1
        if type_ not in self._is_just_its_column:
            is_so = _fits(self._only_column, type_) and not _fits(self._columns, type_)
            self._is_just_its_column[type_] = is_so
        return self._is_just_its_column[type_]

    def _only_column(self, at: Selection, type_: Type, terms: Terms) -> Column:
        return self._part(None, 0, at, type_, terms)

    def _columns(self, at: Selection, type_: Type, terms: Terms) -> Column:
        picked = pick_columns(type_, self._names)
        assert isinstance(type_, Compound)
        return {
            key: self._part(key, number, at, part, terms)
            for (key, part), number in zip(members(type_).items(), picked, strict=True)
        }

    def _part(
        self, key: Key | None, number: int, at: Selection, type_: Type, terms: Terms
    ) -> Column:
        name = self._names[number]
        with inside_part(key, name):
            if number not in self._made:
                self._made[number] = self._make(number)
            return self._made[number].read(at, type_, terms.inside(name))


def _fits(read: Callable[[Selection, Type, Terms], Column], type_: Type) -> bool:
    with suppress(Mismatch):
        read(range(0), type_, Terms(NO_FILLS, Allowance()))
        return True
    return False

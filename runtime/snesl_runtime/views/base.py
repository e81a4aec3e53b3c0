"""The layouts of columnar data, and how each is read as a type."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from snesl_runtime import layout
from snesl_runtime.arguments import scalars
from snesl_runtime.arguments.column_names import pick_columns
from snesl_runtime.arguments.deferred import Deferred, Widened
from snesl_runtime.arguments.fills import Fills
from snesl_runtime.arguments.mismatch import Mismatch, among, inside_lists, inside_part
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.layout import Compound, ListType
from snesl_runtime.types import Key, Record, Scalar, Tuple, Type, members
from snesl_runtime.views.long_rows import deferred, is_flat

Selection: TypeAlias = range | Array  # Positions in a view; an array of them is int64.
Getter: TypeAlias = Callable[[Selection], Array]

_INDEX = 8  # The bytes of a position or an offset.


class TooLarge(Exception):
    """Reading these rows would copy more than is allowed. About `share` of them might do."""

    def __init__(self, share: Fraction) -> None:
        self.share = share


@dataclass(slots=True)
class Allowance:
    """Counts the bytes that a read allocates, before it does. What is read in place is free."""

    most: float = math.inf
    is_for_batch: bool = False  # Then no offsets are free: they are shifted to follow the last.
    most_for_list: float | None = None  # The elements of lists that take more are deferred.
    widens_later: bool = False  # Then a run of numbers that cannot fail to convert is free.
    spent: int = 0

    def spend(self, size: int, share: Fraction | None = None) -> None:
        self.spent += size
        if self.spent > self.most:
            raise TooLarge(share or Fraction(int(self.most), 2 * self.spent))

    def offsets(self, make: Callable[[range], Array], count: int) -> Array:
        """Those of a whole argument can wait, so that its values may still be read in place."""
        if not self.is_for_batch and self.spent + _INDEX * count > self.most:
            return Deferred(make, range(count), "i8").as_column()
        self.spend(_INDEX * count * (1 + self.is_for_batch))
        return make(range(count))


@dataclass(frozen=True, slots=True)
class Terms:
    fills: Fills
    allowance: Allowance

    def inside(self, column: Key) -> Terms:
        return Terms(self.fills.inside(column), self.allowance)


class View(ABC):
    count: int

    @abstractmethod
    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        """The selected values, each as the type. A `Mismatch` counts rows within the selection."""


def read_all(view: View, type_: Type, fills: Fills, widens_later: bool = False) -> Column:
    return view.read(range(view.count), type_, Terms(fills, Allowance(widens_later=widens_later)))


def take(array: Array, at: Selection) -> Array:
    return array[at.start : at.stop : at.step] if isinstance(at, range) else array[at]


def positions(at: Selection) -> Array:
    return np.arange(at.start, at.stop, at.step) if isinstance(at, range) else at


def bits(data: Array, at: Selection, first: int = 0, is_reversed: bool = False) -> Array:
    """From a bitmap. Each byte's lowest bit comes first, unless it `is_reversed`."""
    if isinstance(at, range):
        start, stop = first + at.start, first + max(at.start, at.stop)
        covering = data[start // 8 : (stop + 7) // 8]
        unpacked = np.unpackbits(covering, bitorder="big" if is_reversed else "little")
        return unpacked[start % 8 :][: stop - start : at.step].view(bool)
    at = at + first
    shifts = (at & 7).astype("u1") ^ (7 * is_reversed)
    chosen: Array = data[at >> 3] >> shifts & 1
    return chosen.astype(bool)


def _is_run(at: Selection) -> bool:
    return isinstance(at, range) and at.step == 1


def _is_in_place(array: Array, dtype: str) -> bool:
    return array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned


@dataclass(slots=True)
class Nothing(View):
    """No values, so it fits any type."""

    count: int = 0

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        return layout.joined([], type_)


@dataclass(slots=True)
class Unreadable(View):
    """Is an error only if a type names it."""

    count: int
    name: str

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        raise Mismatch.expected(type_, self.name)


@dataclass(slots=True)
class Numbers(View):
    """Scalars in a flat array, with any stride."""

    count: int
    array: Array
    name: str | None = None

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        if not (isinstance(type_, Scalar) and scalars.takes(type_, self.array.dtype.kind)):
            raise Mismatch.expected(type_, self.name or f"{self.array.dtype.name} data")
        if not (_is_run(at) and _is_in_place(self.array, type_.dtype)):
            cannot_fail = type_ is not Scalar.BOOL and np.can_cast(self.array.dtype, type_.dtype)
            if terms.allowance.widens_later and _is_run(at) and cannot_fail:
                return Widened(take(self.array, at), type_.dtype).as_column()
            gathered = 0 if isinstance(at, range) else self.array.itemsize
            terms.allowance.spend(len(at) * (gathered + type_.size))
        return scalars.from_array(take(self.array, at), type_)


@dataclass(slots=True)
class Decoded(View):
    """Scalars that must be worked out, which takes `cost` bytes for each."""

    count: int
    get: Getter
    kind: str  # As in NumPy.
    name: str
    cost: int

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        if not (isinstance(type_, Scalar) and scalars.takes(type_, self.kind)):
            raise Mismatch.expected(type_, self.name)
        terms.allowance.spend(len(at) * (self.cost + type_.size))
        return scalars.from_array(self.get(at), type_)


@dataclass(slots=True)
class Rows(View):
    """Lists, each a stretch of `content`. One of the right length is also a tuple."""

    count: int
    content: View
    name: str
    is_text: bool

    @abstractmethod
    def _bounds(self, at: Selection) -> tuple[Array, Array]:
        """Where each selected list starts and stops."""

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        if isinstance(type_, ListType) and (
            not self.is_text or type_.element in (Scalar.CHAR, Scalar.U8)
        ):
            offsets, inner = self._elements(at, terms.allowance)
            with inside_lists(offsets):
                return Lists(offsets, self._read_content(inner, type_.element, terms))
        if self.is_text and type_ is Scalar.CHAR:
            return self.content.read(self._starts(at, 1, type_, terms.allowance), type_, terms)
        if self.is_text or not isinstance(type_, Tuple):
            raise Mismatch.expected(type_, self.name)
        starts = self._starts(at, len(type_.items), type_, terms.allowance)
        parts: dict[Key, Column] = {}
        for key, part in enumerate(type_.items):
            with inside_part(key):
                parts[key] = self.content.read(_shifted(starts, key), part, terms)
        return parts

    def _read_content(self, at: Selection, type_: Type, terms: Terms) -> Column:
        most = terms.allowance.most_for_list
        if most is None or not (isinstance(at, range) and is_flat(type_)):
            return self.content.read(at, type_, terms)

        def read(stretch: range, wanted: Type, most: float = math.inf) -> Column:
            return self.content.read(stretch, wanted, Terms(terms.fills, Allowance(most, True)))

        try:
            return read(at, type_, most)
        except TooLarge:
            return deferred(read, at, type_)

    def _elements(self, at: Selection, allowance: Allowance) -> tuple[Array, Selection]:
        """The offsets of the selected lists, and the positions of their elements."""
        starts, lengths = self._stretches(at, allowance)
        offsets = layout.offsets_of(lengths)
        total, shifts = int(offsets[-1]), starts - offsets[:-1]
        used = shifts[lengths > 0]
        if not total or used.min() == used.max():
            first = int(used[0]) if total else 0
            return offsets, range(first, first + total)
        allowance.spend(2 * _INDEX * total)
        inner = np.repeat(shifts, lengths)
        inner += np.arange(total)
        return offsets, inner

    def _starts(self, at: Selection, width: int, type_: Type, allowance: Allowance) -> Selection:
        """Of lists that must all have this length."""
        starts, lengths = self._stretches(at, allowance)
        if (wrong := lengths != width).any():
            row, kind = int(wrong.argmax()), "text" if self.is_text else "a list"
            raise Mismatch.expected(type_, f"{kind} of length {lengths[row]}", row)
        return starts

    def _stretches(self, at: Selection, allowance: Allowance) -> tuple[Array, Array]:
        allowance.spend(6 * _INDEX * len(at))
        starts, stops = (each.astype(np.int64, copy=False) for each in self._bounds(at))
        wrong = (starts != stops) & ((starts < 0) | (stops < starts) | (stops > self.content.count))
        if wrong.any():
            row = int(wrong.argmax())
            raise self._bad_offsets(starts[row], stops[row], row)
        return starts, stops - starts

    def _bad_offsets(self, start: object, stop: object, row: int) -> Mismatch:
        held = f"and there are {self.content.count} values"
        return Mismatch(f"the offsets of a list run from {start} to {stop}, {held}", row)


def _shifted(at: Selection, by: int) -> Selection:
    return range(at.start + by, at.stop + by, at.step) if isinstance(at, range) else at + by


@dataclass(slots=True)
class Offsets(Rows):
    offsets: Array

    def _bounds(self, at: Selection) -> tuple[Array, Array]:
        return take(self.offsets[:-1], at), take(self.offsets[1:], at)

    def _elements(self, at: Selection, allowance: Allowance) -> tuple[Array, Selection]:
        if not (isinstance(at, range) and at.step == 1 and at):
            return Rows._elements(self, at, allowance)
        offsets = self.offsets[at.start : at.stop + 1]
        first, last = int(offsets[0]), int(offsets[-1])
        if allowance.widens_later and (first or not _is_in_place(offsets, "i8")):
            shifted = Widened(offsets, "i8", -first).as_column()
        elif first or not _is_in_place(offsets, "i8"):
            shifted = allowance.offsets(partial(_from_first, offsets), len(offsets))
        else:
            allowance.spend(_INDEX * len(offsets) * allowance.is_for_batch)
            shifted = offsets
        # Kernels trust offsets, and the array may have changed since it was made.
        if fall := layout.first_fall(offsets):
            raise self._bad_offsets(offsets[fall - 1], offsets[fall], fall - 1)
        if first < 0 or last > self.content.count:
            row = 0 if first < 0 else max(bisect_right(offsets, self.content.count) - 1, 0)
            raise self._bad_offsets(offsets[row], offsets[row + 1], row)
        return shifted, range(first, last)


def _from_first(offsets: Array, at: range) -> Array:
    shifted: Array = np.subtract(take(offsets, at), offsets[0], dtype=np.int64, casting="unsafe")
    return shifted


@dataclass(slots=True)
class Stretches(Rows):
    """Lists that lie in any order, and may overlap."""

    starts: Getter
    stops: Getter

    def _bounds(self, at: Selection) -> tuple[Array, Array]:
        return self.starts(at), self.stops(at)


@dataclass(slots=True)
class Regular(Rows):
    width: int
    first: int = 0  # The list of `content` that this view starts at.

    def _bounds(self, at: Selection) -> tuple[Array, Array]:
        starts = (positions(at) + self.first) * self.width
        return starts, starts + self.width

    def _elements(self, at: Selection, allowance: Allowance) -> tuple[Array, Selection]:
        if not (isinstance(at, range) and at.step == 1 and self.width):
            return Rows._elements(self, at, allowance)
        start, total = (self.first + at.start) * self.width, len(at) * self.width
        return allowance.offsets(self._multiples, len(at) + 1), range(start, start + total)

    def _multiples(self, at: range) -> Array:
        return np.arange(at.start * self.width, at.stop * self.width, self.width)

    def _starts(self, at: Selection, width: int, type_: Type, allowance: Allowance) -> Selection:
        if width != self.width:
            raise Mismatch.expected(type_, self.name)
        if not isinstance(at, range):
            return Rows._starts(self, at, width, type_, allowance)
        start = (self.first + at.start) * width
        return range(start, start + len(at) * at.step * width, at.step * width)


class Fields(View):
    """A table. A column is looked at only when a type names it."""

    def __init__(
        self, count: int, names: Sequence[Any], column: Callable[[int], View], schema: object = None
    ) -> None:
        """Tables that have equal schemas can be read as the same types."""
        self.count, self._names, self._make, self.schema = count, names, column, schema
        self._made: dict[int, View] = {}

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        if len(self._names) == 1 and self._is_just_its_column(type_, terms):
            return self._part(None, 0, at, type_, terms)
        picked = self._picked(type_)
        assert isinstance(type_, Compound)
        return {
            key: self._part(key, number, at, part, terms)
            for (key, part), number in zip(members(type_).items(), picked, strict=True)
        }

    def _picked(self, type_: Type) -> Sequence[int]:
        return pick_columns(type_, self._names)

    def _is_just_its_column(self, type_: Type, terms: Terms) -> bool:
        if not isinstance(type_, Record):
            return True
        with suppress(Mismatch):
            self._picked(type_)
            return False
        with suppress(Mismatch):
            self._part(None, 0, range(0), type_, terms)
            return True
        return False

    def _part(
        self, key: Key | None, number: int, at: Selection, type_: Type, terms: Terms
    ) -> Column:
        name = self._names[number]
        with inside_part(key, name):
            if number not in self._made:
                self._made[number] = self._make(number)
            return self._made[number].read(at, type_, terms.inside(name))


@dataclass(slots=True)
class Nullable(View):
    """What lies under a null is never read, so it may be anything."""

    count: int
    is_null: Getter
    content: View
    name: str = "null"

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        terms.allowance.spend(2 * len(at))
        is_null = self.is_null(at)
        if not is_null.any():
            return self.content.read(at, type_, terms)
        terms.allowance.spend(3 * _INDEX * len(at))
        first = int(is_null.argmax())
        try:
            terms.fills.check(type_, first, self.name)
        except Mismatch:
            self.content.read(
                at[:first], type_, terms
            )  # A wrong type or row before it comes first.
            raise
        rows = np.flatnonzero(~is_null)
        with among(rows):
            present = at.start + at.step * rows if isinstance(at, range) else at[rows]
            column = self.content.read(present, type_, terms)
        terms.allowance.spend(_INDEX * len(at) * layout.width(type_))
        return terms.fills.spread(column, is_null, type_)


@dataclass(slots=True)
class Indexed(View):
    """Each value is one of `content`, by its position."""

    count: int
    index: Getter
    content: View

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        terms.allowance.spend(2 * _INDEX * len(at))
        index = self.index(at).astype(np.int64, copy=False)
        if len(index) and not 0 <= index.min() <= index.max() < self.content.count:
            row = int(((index < 0) | (index >= self.content.count)).argmax())
            raise Mismatch(f"index {index[row]} is outside the {self.content.count} values", row)
        return self.content.read(index, type_, terms)


@dataclass(slots=True)
class Union(View):
    """Each value is in the one of `contents` that has its tag. Only the tags in use must fit."""

    count: int
    tags: Getter
    contents: dict[int, View]

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        terms.allowance.spend(_INDEX * len(at) * (4 + layout.width(type_)))
        tags, at = self.tags(at), positions(at)
        columns, order, done = [], np.full(len(at), -1), 0
        for tag, content in self.contents.items():
            if len(rows := np.flatnonzero(tags == tag)):
                with among(rows):
                    columns.append(layout.copied(content.read(at[rows], type_, terms)))
                order[rows] = np.arange(done, done + len(rows))
                done += len(rows)
        if done < len(at):
            row = int(order.argmin())
            raise Mismatch(f"the union has no tag {tags[row]}", row)
        return of_column(layout.joined(columns, type_)).read(order, type_, terms)


class Chunks(View):
    """Views end to end. Positions in it must be selected in order."""

    def __init__(self, counts: Sequence[int], chunk: Callable[[int], View]) -> None:
        self._starts, self._chunk = list(accumulate(counts, initial=0)), chunk
        self.count = self._starts[-1]

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        if not len(at):
            return self._chunk(0).read(range(0), type_, terms)
        columns: list[Column] = []
        done = 0
        while done < len(at):
            number = bisect_right(self._starts, at[done]) - 1
            rows = range(done, bisect_right(at, self._starts[number + 1] - 1, done))
            with among(rows):
                part = _shifted(at[rows.start : rows.stop], -self._starts[number])
                columns.append(self._chunk(number).read(part, type_, terms))
            if len(rows) < len(at):
                share = Fraction(done or len(rows), len(at))
                terms.allowance.spend(layout.size_in_bytes(columns[-1]), share)
            done = rows.stop
        return layout.joined(columns, type_)


def of_column(column: Column) -> View:
    count = layout.length(column)
    if isinstance(column, Lists):
        return Offsets(count, of_column(column.values), "rows", False, column.offsets)
    if isinstance(column, dict):
        parts = list(column.values())
        return Fields(count, list(column), lambda number: of_column(parts[number]))
    return Numbers(count, column) if count else Nothing()

"""Views of lists and texts."""

from __future__ import annotations

import math
from abc import abstractmethod
from bisect import bisect_right
from dataclasses import dataclass
from functools import partial

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.fitting.deferred import Widened
from snesl_runtime.layout import ListType
from snesl_runtime.mismatch import Mismatch, inside_lists, inside_part
from snesl_runtime.types import Key, Scalar, Tuple, Type
from snesl_runtime.views.base import Allowance, Terms, TooLarge, View, is_in_place
from snesl_runtime.views.forms.long_rows import deferred, is_flat
from snesl_runtime.views.selections import INDEX_BYTES, Getter, Selection, moved, positions, take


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
                parts[key] = self.content.read(moved(starts, key), part, terms)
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
        allowance.spend(2 * INDEX_BYTES * total)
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
        allowance.spend(6 * INDEX_BYTES * len(at))
        starts, stops = (each.astype(np.int64, copy=False) for each in self._bounds(at))
        wrong = (starts != stops) & ((starts < 0) | (stops < starts) | (stops > self.content.count))
        if wrong.any():
            row = int(wrong.argmax())
            raise self._bad_offsets(starts[row], stops[row], row)
        return starts, stops - starts

    def _bad_offsets(self, start: object, stop: object, row: int) -> Mismatch:
        held = f"and there are {self.content.count} values"
        return Mismatch(f"the offsets of a list run from {start} to {stop}, {held}", row)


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
        if allowance.widens_later and (first or not is_in_place(offsets, "i8")):
            shifted = Widened(offsets, "i8", -first).as_column()
        elif first or not is_in_place(offsets, "i8"):
            shifted = allowance.offsets(partial(_from_first, offsets), len(offsets))
        else:
            allowance.spend(INDEX_BYTES * len(offsets) * allowance.is_for_batch)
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

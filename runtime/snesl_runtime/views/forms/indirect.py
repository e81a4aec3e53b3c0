"""Views that take each value from another view, or else have a null."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Column
from snesl_runtime.mismatch import Mismatch, among
from snesl_runtime.types import Type
from snesl_runtime.views.base import Terms, View
from snesl_runtime.views.forms.own import of_column
from snesl_runtime.views.selections import INDEX_BYTES, Getter, Selection, moved, positions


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
        terms.allowance.spend(3 * INDEX_BYTES * len(at))
        first = int(is_null.argmax())
        try:
            terms.fills.check(type_, first, self.name)
        except Mismatch:
            # A wrong type or row before it comes first.
            self.content.read(at[:first], type_, terms)
            raise
        rows = np.flatnonzero(~is_null)
        with among(rows):
            present = at.start + at.step * rows if isinstance(at, range) else at[rows]
            column = self.content.read(present, type_, terms)
        terms.allowance.spend(INDEX_BYTES * len(at) * layout.width(type_))
        return terms.fills.spread(column, is_null, type_)


@dataclass(slots=True)
class Indexed(View):
    """Each value is one of `content`, by its position."""

    count: int
    index: Getter
    content: View

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        terms.allowance.spend(2 * INDEX_BYTES * len(at))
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
        terms.allowance.spend(INDEX_BYTES * len(at) * (4 + layout.width(type_)))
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
                part = moved(at[rows.start : rows.stop], -self._starts[number])
                columns.append(self._chunk(number).read(part, type_, terms))
            if len(rows) < len(at):
                share = Fraction(done or len(rows), len(at))
                terms.allowance.spend(layout.size_in_bytes(columns[-1]), share)
            done = rows.stop
        return layout.joined(columns, type_)

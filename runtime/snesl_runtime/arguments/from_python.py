"""Makes a Python value an argument: in place if it can be, and else a batch at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from snesl_runtime import layout
from snesl_runtime.columns import Column, Lists
from snesl_runtime.fitting.fills import Fills
from snesl_runtime.fitting.scalars import describe
from snesl_runtime.layout import ListType
from snesl_runtime.mismatch import Mismatch, among
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.types import Sequence, Type
from snesl_runtime.views import libraries
from snesl_runtime.views.base import Allowance, Terms, TooLarge, View
from snesl_runtime.views.checks import check_type
from snesl_runtime.views.items import to_column
from snesl_runtime.views.python import view_of

WHOLE_BYTES = 24 << 20  # A sequence whose conversion takes no more is converted before the run.
BATCH_BYTES = 4 << 20
MANY_ROWS = 1 << 15  # A sequence of more is looked at only in the fields that the program reads.


def to_argument(value: object, type_: ListType, name: str, fills: Fills) -> Column | BatchStream:
    try:
        argument = _Reader(name, type_, fills).argument(value)
    except Mismatch as mismatch:
        raise mismatch.in_rows(name, type_) from None
    return to_column(value, type_, name, fills=fills) if argument is None else argument


@dataclass(frozen=True, slots=True)
class _Reader:
    name: str
    type: ListType
    fills: Fills

    def argument(self, value: object) -> Column | BatchStream | None:
        """None if the value is no collection."""
        element = self.type.element
        if stream := libraries.stream_of(value):
            self._check_type(stream[0])
            return self._once(stream[1])
        if isinstance(value, Iterator):
            return self._once(self._views(value))
        if not (view := view_of(value, element)):
            return None
        if not isinstance(self.type, Sequence):
            return self._whole(view, element, Allowance())
        is_long = view.count > MANY_ROWS
        if not is_long and (whole := self._whole(view, element, Allowance(WHOLE_BYTES))):
            return whole
        self._check_type(view)
        at_once = partial(self._at_once, view) if is_long else None
        return BatchStream(element, partial(self._batches, [view]), True, at_once=at_once)

    def _whole(self, view: View, type_: Type, allowance: Allowance) -> Lists | None:
        with suppress(TooLarge):
            terms = Terms(self.fills, allowance)
            return layout.one_list(view.read(range(view.count), type_, terms))
        return None

    def _at_once(self, view: View, wanted: Type) -> Lists | None:
        try:
            return self._whole(view, wanted, Allowance(WHOLE_BYTES, widens_later=True))
        except Mismatch as mismatch:
            raise mismatch.in_rows(self.name, self.type) from None

    def _once(self, views: Iterator[View]) -> Column | BatchStream:
        stream = BatchStream(self.type.element, partial(self._batches, views))
        if isinstance(self.type, Sequence):
            return stream
        # An iterator may fill the same arrays again for its next batch.
        batches = list(map(layout.copied, stream.read(stream.element)))
        return layout.one_list(layout.joined(batches, stream.element))

    def _check_type(self, view: View) -> None:
        """Of the fields that the program does not read too, and before it runs."""
        check_type(view, self.type.element, self.fills)

    def _views(self, batches: Iterator[object]) -> Iterator[View]:
        for number, batch in enumerate(batches):
            if not (view := view_of(batch, self.type.element)):
                raise Mismatch(
                    f"an iterator gives batches, each a {self.type}, "
                    f"and batch {number} is {describe(batch)}"
                )
            self._check_type(view)
            yield view

    def _batches(self, views: Iterable[View], wanted: Type) -> Iterator[Column]:
        first_row = 0
        try:
            for view in views:
                yield from _cut(view, wanted, self.fills)
                first_row += view.count
        except Mismatch as mismatch:
            raise mismatch.in_rows(self.name, self.type, None, first_row) from None


def _cut(view: View, type_: Type, fills: Fills) -> Iterator[Column]:
    """The rows, in batches that each take at most `BATCH_BYTES` to make, or are one row."""
    start, count, tries = 0, view.count, 0
    while start < view.count:
        rows = range(start, min(start + count, view.count))
        allowance = Allowance(BATCH_BYTES, is_for_batch=True)
        if len(rows) == 1:
            allowance = Allowance(is_for_batch=True, most_for_list=BATCH_BYTES)
        try:
            with among(rows):
                batch = view.read(rows, type_, Terms(fills, allowance))
        except TooLarge as excess:
            tries += 1
            share = excess.share if tries < 4 else min(excess.share, Fraction(1, 2))
            count = max(int(len(rows) * share), 1)
            continue
        yield batch
        start, tries = rows.stop, 0
        count = len(rows) * max(min(BATCH_BYTES // (allowance.spent + 1), 16), 1)

"""What a view is, and what a reading of one may cost."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from snesl_runtime.columns import Array, Column
from snesl_runtime.fitting.deferred import Deferred
from snesl_runtime.fitting.fills import Fills
from snesl_runtime.types import Key, Type
from snesl_runtime.views.selections import INDEX_BYTES, Selection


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
        if not self.is_for_batch and self.spent + INDEX_BYTES * count > self.most:
            return Deferred(make, range(count), "i8").as_column()
        self.spend(INDEX_BYTES * count * (1 + self.is_for_batch))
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


def is_in_place(array: Array, dtype: str) -> bool:
    return array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned

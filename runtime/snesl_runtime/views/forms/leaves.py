"""Views that have no other view inside them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column
from snesl_runtime.fitting import scalars
from snesl_runtime.fitting.deferred import Widened
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Scalar, Type
from snesl_runtime.views.base import Terms, View, is_in_place
from snesl_runtime.views.selections import Getter, Selection, is_run, take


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
        if not (is_run(at) and is_in_place(self.array, type_.dtype)):
            cannot_fail = type_ is not Scalar.BOOL and np.can_cast(self.array.dtype, type_.dtype)
            if terms.allowance.widens_later and is_run(at) and cannot_fail:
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

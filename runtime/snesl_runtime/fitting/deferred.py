"""An array of an argument that is too large to convert at once, and is converted as it is fed."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from snesl_runtime.columns import Array

PIECE = 2**16


class Deferred:
    """Acts as a NumPy array as far as feeds need. `get` converts a stretch, and cannot fail."""

    __slots__ = ("_at", "_get", "dtype")

    def __init__(
        self, get: Callable[[range], Array], at: range, dtype: str | np.dtype[Any]
    ) -> None:
        self._get, self._at, self.dtype = get, at, np.dtype(dtype)

    def as_column(self) -> Array:
        return cast(Array, self)

    @property
    def nbytes(self) -> int:
        return len(self) * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self._at)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Deferred(self._get, self._at[index], self.dtype)
        return self._get(range(self._at[index], self._at[index] + 1))[0]

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self.copy()

    def copy(self) -> Array:
        array = np.empty(len(self), self.dtype)
        for start in range(0, len(self), PIECE):
            array[start : start + PIECE] = self._get(self._at[start : start + PIECE])
        return array

    def tolist(self) -> Any:
        return self.copy().tolist()


class Widened(Deferred):
    """An array in a type that holds all its values, each moved by `shift`. It takes one pass to
    put it where a kernel will read it."""

    __slots__ = ("_array", "_shift")

    def __init__(self, array: Array, dtype: str | np.dtype[Any], shift: int = 0) -> None:
        self._at, self.dtype = range(len(array)), np.dtype(dtype)
        self._array, self._shift = array, shift

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Widened(self._array[index], self.dtype, self._shift)
        return self.dtype.type(self._array.item(index) + self._shift)

    def moved(self, shift: int) -> Widened:
        return Widened(self._array, self.dtype, self._shift + shift)

    def copy(self) -> Array:
        return self._into(np.empty(len(self), self.dtype))

    def write_at(self, address: int) -> None:
        """Into the host's memory."""
        layout = {"shape": (len(self),), "typestr": self.dtype.str, "data": (address, False)}
        self._into(np.asarray(SimpleNamespace(__array_interface__=layout | {"version": 3})))

    def _into(self, target: Array) -> Array:
        if self._shift:
            np.add(self._array, self._shift, out=target, dtype=self.dtype, casting="unsafe")
        else:
            with np.errstate(invalid="ignore"):
                np.copyto(target, self._array, casting="unsafe")
        return target


def shifted(offsets: Array, shift: int) -> Array:
    wide = offsets if isinstance(offsets, Widened) else Widened(np.asarray(offsets), "i8")
    return wide.moved(shift).as_column()

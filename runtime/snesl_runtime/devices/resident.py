"""Arrays in a GPU's memory. They stand in columns, and cross only when the host reads them."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.devices.base import Home


@dataclass(frozen=True, slots=True, eq=False)
class DeviceArray:
    """Contiguous and complete. It acts as a NumPy array as far as the code on columns needs."""

    home: Home
    owner: object  # Keeps the memory alive.
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    last: int | None = None  # Of offsets, the last one, which is known without a read.

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int | slice) -> Any:
        """Along the first axis. A slice takes no step."""
        if not isinstance(index, slice):
            at = range(len(self))[operator.index(index)]
            if at == len(self) - 1 and self.last is not None:
                return self.last
            return np.asarray(self[at : at + 1])[0]
        rows, inner = range(len(self))[index], self.shape[1:]
        assert rows.step == 1
        return replace(
            self,
            address=self.address + rows.start * math.prod(inner) * self.dtype.itemsize,
            shape=(len(rows), *inner),
            last=self.last if rows.stop == len(self) else None,
        )

    def __sub__(self, number: int) -> Array:
        return cast(Array, np.asarray(self) - number)

    def reshape(self, *shape: int) -> DeviceArray:
        assert math.prod(shape) == self.size
        return replace(self, shape=shape, last=None)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError(f"the data is on {self.home.name}, so a NumPy array must be a copy")
        array = np.empty(self.shape, self.dtype)
        if array.size:
            self.home.fetch(self.address, array)
        return np.asarray(array, dtype)

    def item(self, index: int) -> Any:
        return np.asarray(self[index]).item()

    def tolist(self) -> Any:
        return np.asarray(self).tolist()

    def tobytes(self) -> bytes:
        return np.asarray(self).tobytes()

    def as_column(self) -> Array:
        return cast(Array, self)


def home_of(column: Column) -> Home | None:
    """The device that holds some of the column, if one does."""
    if isinstance(column, Lists):
        return home_of(column.values) or home_of(column.offsets)
    if isinstance(column, dict):
        return next(filter(None, map(home_of, column.values())), None)
    return column.home if isinstance(column, DeviceArray) else None


def on_host(column: Column) -> Column:
    if isinstance(column, Lists):
        return Lists(np.asarray(column.offsets), on_host(column.values))
    if isinstance(column, dict):
        return {key: on_host(part) for key, part in column.items()}
    return np.asarray(column)

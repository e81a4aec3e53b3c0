"""What the readers of binary files share."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from snesl_runtime import layout
from snesl_runtime.columns import Column
from snesl_runtime.fitting.fills import NO_FILLS
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Type
from snesl_runtime.views.base import read_all
from snesl_runtime.views.python import view_of

T = TypeVar("T")


class Mapped:
    """A file in memory. The mapping lasts while anything points into it."""

    def __init__(self, descriptor: int) -> None:
        is_empty = not os.fstat(descriptor).st_size
        self.data = b"" if is_empty else mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)

    def passed_over(self, batches: Iterable[T]) -> Iterator[T]:
        """Gives its pages back after each batch. Those still in use come in again by themselves."""
        for batch in batches:
            yield batch
            if isinstance(self.data, mmap.mmap):
                self.data.madvise(mmap.MADV_DONTNEED)


def elements_of(data: object, element: Type) -> Column:
    """Of an array, a table of arrays or a ragged one."""
    view = view_of(data, element)
    assert view is not None
    return read_all(view, element, NO_FILLS)


def only_row(batches: Iterator[Column], type_: Type) -> Column:
    column = layout.joined(list(islice(filter(layout.length, batches), 2)), type_)
    if (count := layout.length(column)) != 1:
        raise Mismatch(f"expected one {type_}, found {'many rows' if count else 'no rows'}")
    return column

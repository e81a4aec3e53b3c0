"""Bare little-endian scalars, with no lengths and no padding."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column
from snesl_runtime.errors import InputError
from snesl_runtime.io.bytes_in import Layer
from snesl_runtime.io.readers import BATCH_SCALARS, Request
from snesl_runtime.io.readers.common import Mapped, elements_of, only_row
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Scalar, Type, members
from snesl_runtime.wording import counted


def rows(request: Request, element: Type, wanted: Type) -> Iterator[Column]:
    dtype, source = _dtype(element), request.source

    def check(size: int) -> None:
        if size % dtype.itemsize:
            raise InputError(
                f"{source.name} has {counted(size, 'byte')}, which is no whole number of "
                f"{element} at {dtype.itemsize} bytes each"
            )

    if source.is_plain:
        with source.on_disk() as descriptor:
            mapped = Mapped(descriptor)
        check(len(mapped.data))
        for batch in slices(np.frombuffer(mapped.data, dtype), mapped, request):
            yield elements_of(batch, wanted)
    else:
        with source.opened() as file:
            check((yield from read_rows(file, dtype, (), wanted)))


def starts(request: Request, element: Type) -> range:
    return range(request.source.extent.size // _dtype(element).itemsize + 1)


def value(request: Request, type_: Type) -> Column:
    return only_row(rows(request, type_, type_), type_)


def type_of(request: Request) -> Type:
    raise InputError(f"{request.source.name} is raw binary, which does not say what it holds")


def slices(array: Array, mapped: Mapped, request: Request) -> Iterator[Array]:
    request.source.extent.rows = len(array)
    if (share := request.source.rows) is not None:
        array = array[share.start : share.stop]
    if request.is_whole:
        return iter([array])
    step = _batch_rows(array.dtype, array.shape[1:])
    return mapped.passed_over(array[at : at + step] for at in range(0, len(array), step))


def read_rows(
    file: Layer, dtype: np.dtype[Any], shape: tuple[int, ...], wanted: Type
) -> Generator[Column, None, int]:
    """Rows of that shape, which must not be empty, to the end. Returns how many bytes it read."""
    row_bytes, total = math.prod(shape) * dtype.itemsize, 0
    while True:
        buffer = np.empty(_batch_rows(dtype, shape) * row_bytes, np.uint8)
        size = file.fill(buffer.data)
        total += size
        yield elements_of(np.ndarray((size // row_bytes, *shape), dtype, buffer), wanted)
        if size < len(buffer):
            return total


def _batch_rows(dtype: np.dtype[Any], shape: tuple[int, ...]) -> int:
    scalars = math.prod(shape) * max(len(dtype.names or ()), dtype.itemsize // 8, 1)
    return max(BATCH_SCALARS // max(scalars, 1), 1)


def _dtype(type_: Type) -> np.dtype[Any]:
    if isinstance(type_, Scalar):
        return np.dtype(type_.dtype)
    if isinstance(type_, layout.ListType):
        raise Mismatch(f"raw binary has no lengths, so it cannot hold a {type_} in each row")
    return np.dtype([(str(key), _dtype(part)) for key, part in members(type_).items()])

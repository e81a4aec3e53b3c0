"""NumPy's `.npy` files, whose first axis counts the rows."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from snesl_runtime.columns import Array, Column
from snesl_runtime.errors import InputError
from snesl_runtime.fitting.scalars import describe
from snesl_runtime.io.bytes_in import Peekable
from snesl_runtime.io.npy import MAGIC
from snesl_runtime.io.readers import Request, raw
from snesl_runtime.io.readers.common import Mapped, elements_of
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Scalar, Sequence, Type, Vector

_LONGEST_HEADER = 1 << 20


@dataclass(frozen=True, slots=True)
class _Header:
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]
    size: int

    @property
    def data_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def check(self, present: int, name: str) -> None:
        if present != self.data_bytes:
            raise InputError(
                f"{name} is {'cut short' if present < self.data_bytes else 'more than one array'}: "
                f"its header promises {self.data_bytes} bytes of data (shape {self.shape}), and it "
                f"has {present}"
            )


def rows(request: Request, element: Type, wanted: Type) -> Iterator[Column]:
    source = request.source
    with source.opened() as file:
        header = _peek_header(file, source.name)
        if not header.shape:
            raise Mismatch.expected(Sequence(element), f"one {header.dtype.name}")
        if header.data_bytes and wanted != element:  # The fields that are not read must fit too.
            elements_of(np.zeros((1, *header.shape[1:]), header.dtype), element)
        if header.data_bytes and not (source.is_plain or header.is_fortran):
            file.take(header.size)
            size = yield from raw.read_rows(file, header.dtype, header.shape[1:], wanted)
            header.check(size, source.name)
            return
    array, mapped = _mapped(request, header)
    for batch in raw.slices(array, mapped, request):
        yield elements_of(batch, wanted)


def starts(request: Request, element: Type) -> range | None:
    with request.source.opened() as file:
        shape = _peek_header(file, request.source.name).shape
    return range(shape[0] + 1) if shape else None


def value(request: Request, type_: Type) -> Column:
    with request.source.opened() as file:
        header = _peek_header(file, request.source.name)
    array, _ = _mapped(request, header)
    if array.ndim and isinstance(type_, Scalar):
        raise Mismatch.expected(type_, describe(array))
    return elements_of([array], type_)


def type_of(request: Request) -> Type:
    with request.source.opened() as file:
        header = _peek_header(file, request.source.name)
    type_ = _type(header.dtype)
    for _ in header.shape[1:]:
        type_ = Vector(type_)
    return Sequence(type_) if header.shape else type_


def _mapped(request: Request, header: _Header) -> tuple[Array, Mapped]:
    with request.source.on_disk() as descriptor:
        mapped = Mapped(descriptor)
    header.check(len(mapped.data) - header.size, request.source.name)
    order: Any = "F" if header.is_fortran else "C"
    return np.ndarray(header.shape, header.dtype, mapped.data, header.size, order=order), mapped


def _peek_header(file: Peekable, name: str) -> _Header:
    start = file.peek(len(MAGIC) + 6)
    if not start.startswith(MAGIC):
        raise InputError(f"{name} is {'not a .npy file' if start else 'empty'}")
    version, width = start[6:7], 2 if start[6:7] == b"\1" else 4
    size = 8 + width + int.from_bytes(start[8 : 8 + width], "little")
    text = file.peek(min(size, _LONGEST_HEADER))[8 + width :]
    try:
        if version == b"\3":  # It differs from version 2 by being UTF-8.
            text = text.decode().encode("ascii", "backslashreplace")
        text = re.sub(rb"(?<=[0-9])L(?=[,)])", b"", text)  # From Python 2; NumPy would warn.
        header = io.BytesIO(len(text).to_bytes(4, "little") + text)
        shape, is_fortran, dtype = npy_format.read_array_header_2_0(header, _LONGEST_HEADER)
        np.empty([min(extent, 0) for extent in shape], dtype)  # Refuses what no array can have.
    except Exception:  # NumPy's parser has no one error for bad text.
        raise InputError(f"{name} is damaged: its .npy header cannot be read") from None
    if dtype.hasobject:
        raise InputError(f"{name} holds pickled Python objects, which snesl does not load")
    return _Header(shape, is_fortran, dtype, size)


def _type(dtype: np.dtype[Any]) -> Type:
    if dtype.names:
        from snesl_runtime.io.arrow_import import row_type

        return row_type([(name, _type(dtype[name])) for name in dtype.names])
    if dtype.subdtype:
        type_ = _type(dtype.base)
        for _ in dtype.shape:
            type_ = Vector(type_)
        return type_
    if dtype.kind in "SU":
        return Vector(Scalar.CHAR)
    if dtype.kind not in "biuf":
        raise Mismatch(f"no type holds {dtype.name} data")
    bits = min(max(dtype.itemsize, 4), 8) * 8 if dtype.kind == "f" else dtype.itemsize * 8
    return Scalar.BOOL if dtype.kind == "b" else Scalar(f"{dtype.kind}{bits}")

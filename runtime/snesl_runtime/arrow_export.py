"""Columns and types as Arrow's. Importing this loads pyarrow, so do it only when needed."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column
from snesl_runtime.layout import Compound
from snesl_runtime.types import Scalar, Type, members


def to_arrow(column: Column, element_type: Type) -> Any:
    """An array of `arrow_type(element_type)`, save that text which is not UTF-8 is binary.

    Only `bool`s are copied.
    """
    if element_type is Scalar.CHAR:
        return _texts(np.arange(layout.length(column) + 1), layout.as_array(column))
    count = layout.length(column)
    if isinstance(element_type, Scalar):
        values = np.ascontiguousarray(layout.as_array(column))
        data = np.packbits(values, bitorder="little") if element_type is Scalar.BOOL else values
        return pa.Array.from_buffers(arrow_type(element_type), count, [None, pa.py_buffer(data)])
    if isinstance(element_type, Compound):
        types = members(element_type)
        parts = [to_arrow(layout.as_parts(column)[key], part) for key, part in types.items()]
        return pa.StructArray.from_arrays(parts, list(map(str, types)))
    lists = layout.as_lists(column)
    if layout.is_text(element_type):
        return _texts(lists.offsets, layout.as_array(lists.values))
    inner, buffers = (
        to_arrow(lists.values, element_type.element),
        [None, pa.py_buffer(lists.offsets)],
    )
    return pa.Array.from_buffers(pa.large_list(inner.type), count, buffers, children=[inner])


def _texts(offsets: Array, data: Array) -> Any:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(np.ascontiguousarray(data))]
    with suppress(pa.ArrowInvalid):
        texts = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
        texts.validate(full=True)
        return texts
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def arrow_type(type_: Type) -> Any:
    """A `char` is a string of one byte, and a tuple is a struct with fields "0", "1" and so on."""
    if type_ is Scalar.CHAR or layout.is_text(type_):
        return pa.large_string()
    if isinstance(type_, Scalar):
        return pa.from_numpy_dtype(np.dtype(type_.dtype))
    if isinstance(type_, Compound):
        return pa.struct([(str(key), arrow_type(part)) for key, part in members(type_).items()])
    return pa.large_list(arrow_type(type_.element))

"""Gives the elements of a result to other libraries, without a copy where the layout allows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from snesl_runtime import dlpack, layout
from snesl_runtime.columns import Array, Column
from snesl_runtime.devices.resident import DeviceArray, home_of, on_host
from snesl_runtime.layout import Compound, ListType
from snesl_runtime.types import Key, Scalar, Tuple, Type, members

_HOST = (dlpack.CPU, 0)


def to_numpy(column: Column, element: Type, dtype: DTypeLike | None, copy: bool | None) -> Array:
    if _lies_as_array(element):
        return np.array(_array(column, element), dtype, copy=copy)
    if copy is False:
        raise ValueError(f"an array of {element} cannot be made without a copy")
    return np.asarray(_array(on_host(column), element), dtype)


def _lies_as_array(element: Type) -> bool:
    """Whether one buffer has all the scalars, in the order of an array."""
    if layout.is_collection(element):
        return _lies_as_array(element.element)
    return isinstance(element, Scalar)


def _array(column: Column, type_: Type) -> Array:
    if isinstance(type_, Scalar):
        return layout.as_array(column)
    if isinstance(type_, Compound):
        return _parts_to_array(layout.as_parts(column), type_)
    if layout.is_text(type_):
        return np.array(layout.to_python(column, type_), object)
    lists = layout.as_lists(column)
    inner = _array(lists.values, type_.element)
    lengths = np.diff(lists.offsets)
    width = int(lengths[0]) if len(lengths) else 0
    if (lengths != width).any():
        raise ValueError(
            f"rows of different lengths ({lengths.min()} to {lengths.max()}) make no array; "
            "use `.offsets` and `.values`, or `.tolist()`"
        )
    return inner.reshape(len(lengths), width, *inner.shape[1:])


def _parts_to_array(columns: Mapping[Key, Column], type_: Compound) -> Array:
    """Tuples of one type gain an axis. Other tuples, and records, are a structured array."""
    arrays = {key: _array(columns[key], part) for key, part in members(type_).items()}
    if isinstance(type_, Tuple) and len(set(type_.items)) == 1:
        return np.stack(list(arrays.values()), axis=1)
    named = {f"f{key}" if isinstance(key, int) else key: array for key, array in arrays.items()}
    fields = [(name, array.dtype, array.shape[1:]) for name, array in named.items()]
    table = np.empty(layout.length(dict(columns)), fields)
    for name, array in named.items():
        table[name] = array
    return table


def to_awkward(column: Column, element: Type) -> Any:
    try:
        import awkward
    except ModuleNotFoundError:
        raise ModuleNotFoundError("`to_awkward` needs Awkward: `pip install awkward`") from None
    return awkward.Array(_content(awkward, on_host(column), element))


def _content(awkward: Any, column: Column, type_: Type) -> Any:
    contents = awkward.contents
    if isinstance(type_, Scalar):
        marks = {"__array__": "char"} if type_ is Scalar.CHAR else None
        return contents.NumpyArray(column, parameters=marks)
    if isinstance(type_, ListType):
        lists, marks = layout.as_lists(column), {"__array__": "string"}
        return contents.ListOffsetArray(
            awkward.index.Index64(lists.offsets),
            _content(awkward, lists.values, type_.element),
            parameters=marks if layout.is_text(type_) else None,
        )
    columns, types = layout.as_parts(column), members(type_)
    parts = [_content(awkward, columns[key], part) for key, part in types.items()]
    return contents.RecordArray(parts, None if isinstance(type_, Tuple) else list(types))


def dlpack_device(column: Column, element: Type) -> tuple[int, int]:
    """Where the scalars lie. Those of tuples are put together on the host."""
    while layout.is_collection(element):
        column, element = layout.as_lists(column).values, element.element
    home = home_of(column) if isinstance(element, Scalar) else None
    return (dlpack.CUDA, home.index) if home else _HOST


def to_dlpack(column: Column, element: Type, stream: object, options: dict[str, Any]) -> object:
    """A result is complete when its call returns, so no stream has anything to wait for."""
    here = dlpack_device(column, element)
    target, copy = tuple(options.get("dl_device") or here), options.get("copy")
    if target not in (here, _HOST):
        raise BufferError(f"the result is on DLPack device {here}, and cannot go to {target}")
    if stream is not None and (target == _HOST or not isinstance(stream, int) or stream == 0):
        raise ValueError(f"{stream!r} is no stream of DLPack device {target}")
    try:
        if target == _HOST:
            return to_numpy(column, element, None, False if copy is False else None).__dlpack__(
                **options
            )
        array = _on_device(column, element)
    except ValueError as error:
        raise BufferError(str(error)) from None
    array = array.home.duplicate(array) if copy else array
    array.home.lend(array.owner)
    version = {key: x for key, x in options.items() if key == "max_version"}
    return dlpack.capsule_of(array, version, dlpack.IS_COPIED if copy else 0)


def cuda_interface(column: Column, element: Type) -> dict[str, Any]:
    """Libraries ask whether a value has this attribute, so any refusal is an AttributeError."""
    if dlpack_device(column, element) == _HOST:
        raise AttributeError("only an array of scalars on a GPU has `__cuda_array_interface__`")
    try:
        array = _on_device(column, element)
    except ValueError as error:
        raise AttributeError(f"no `__cuda_array_interface__`: {error}") from None
    array.home.lend(array.owner)
    return {
        "version": 3,
        "shape": array.shape,
        "typestr": array.dtype.str,
        "data": (array.address if array.size else 0, False),
        "strides": None,
        "stream": None,
    }


def _on_device(column: Column, element: Type) -> DeviceArray:
    array: object = _array(column, element)
    assert isinstance(array, DeviceArray)
    return array

"""Makes a column of scalars from an array or from Python numbers, if the data fits the type.

Data may widen, an integer may narrow where its value fits, and a float narrows by rounding.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Scalar
from snesl_runtime.wording import shortened


def from_array(array: Array, type_: Scalar) -> Array:
    """The flat array itself where its layout allows, else a copy."""
    if not array.size:
        return np.empty(0, type_.dtype)
    if array.dtype.kind not in _kinds(type_):
        raise Mismatch.expected(type_, f"{array.dtype.name} data")
    if type_ is Scalar.BOOL and array.view("u1").max() > 1:
        return array.view("u1").astype(bool)  # Kernels take a bool to be 0 or 1.
    if array.dtype == type_.dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    if not type_.is_float and not np.can_cast(array.dtype, type_.dtype):
        _check_range(array, type_)
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(type_.dtype, order="C")


def from_items(items: Sequence[Any], type_: Scalar, classes: set[type] | None = None) -> Array:
    """`classes` are those of the items, if the caller has found them."""
    classes = classes or set(map(type, items))
    if classes == {float} and type_ is Scalar.F64:
        return np.array(items)
    if classes == {int} and type_ is Scalar.I64 and -(2**63) <= min(items) <= max(items) < 2**63:
        return np.array(items, np.int64)
    if not all(_kind_of(class_) in _kinds(type_) for class_ in classes):
        items = [_number(item, type_, row) for row, item in enumerate(items)]
    if type_.is_float:
        return _floats(items, type_)
    if type_ is not Scalar.BOOL and items:
        least, greatest = type_.bounds
        if min(items) < least or max(items) > greatest:
            _check_range(np.array(list(map(int, items)), object), type_)
    return np.array(items, type_.dtype)


def describe(value: object) -> str:
    """A value that does not fit, for a message."""
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype.name} with shape {value.shape}"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an integer of {value.bit_length()} bits"
    if isinstance(value, str | bytes | int | float):
        return f"the {type(value).__name__} {shortened(repr(value))}"
    if isinstance(value, list | tuple | dict):
        return f"a {type(value).__name__} of length {len(value)}"
    return "None" if value is None else f"a {type(value).__name__}"


def encoded(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise Mismatch(f"character {error.start} of the text has no UTF-8 form") from None


def takes(type_: Scalar, kind: str) -> bool:
    """Whether data of this NumPy kind can be read as the type."""
    return kind in _kinds(type_)


def _kinds(type_: Scalar) -> str:
    """The NumPy kinds of data that a type takes."""
    return "b" if type_ is Scalar.BOOL else "iuf" if type_.is_float else "iu"


def _kind_of(class_: type) -> str:
    if issubclass(class_, bool | np.bool_):
        return "b"
    if issubclass(class_, int | np.integer) and not issubclass(class_, np.timedelta64):
        return "i"
    return "f" if issubclass(class_, float | np.floating) else "O"


def _number(item: Any, type_: Scalar, row: int) -> Any:
    if isinstance(item, np.ndarray) and item.ndim == 0:
        item = item[()]
    if type_ is Scalar.CHAR and isinstance(item, str | bytes):
        data = encoded(item) if isinstance(item, str) else item
        if len(data) == 1:
            return data[0]
    if _kind_of(type(item)) not in _kinds(type_):
        raise Mismatch.expected(type_, describe(item), row)
    return item


def _floats(items: Sequence[Any], type_: Scalar) -> Array:
    try:
        with np.errstate(over="ignore"):
            return np.array(items, type_.dtype)
    except OverflowError:
        sizes = [abs(item) if isinstance(item, int) else -math.inf for item in items]
        row = sizes.index(max(sizes))
        raise Mismatch(f"{describe(items[row])} does not fit {type_}", row) from None


def _check_range(array: Array, type_: Scalar) -> None:
    least, greatest = type_.bounds
    if int(array.min()) < least or int(array.max()) > greatest:
        row = int(((array < least) | (array > greatest)).argmax())
        value = int(array[row])
        shown = value if value.bit_length() <= 128 else describe(value)
        raise Mismatch(f"{shown} does not fit {type_}, which holds {least} to {greatest}", row)

"""Makes columns of the arguments that are small or need no converting, since calls may be tiny.

A taker gives None for any other value, or a faulty one. Then `convert` takes it or says why not.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate, chain
from typing import Any, TypeAlias

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.fitting import scalars
from snesl_runtime.layout import Compound, ListType
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Key, Scalar, Tuple, Type, members
from snesl_runtime.values import ListValue, Ragged, Table

Taker: TypeAlias = Callable[[Any], Column | None]

_FEW = 256  # For more items or offsets, the way of `convert` costs little more.
_NUMBERS = frozenset({bool, int, float})
_F32_MAX = float(np.finfo(np.float32).max)


def taker(type_: Type) -> Taker:
    """Gives a column of one value."""
    if isinstance(type_, Scalar):
        return _scalar(type_)
    if not isinstance(type_, ListType):
        return _compound(type_)
    elements = _elements(type_.element)

    def take(value: object) -> Column | None:
        column = elements(value)
        return None if column is None else layout.one_list(column)

    return take


def _compound(type_: Compound) -> Taker:
    takers = {key: taker(part) for key, part in members(type_).items()}
    class_ = tuple if isinstance(type_, Tuple) else dict
    return lambda value: _each(takers, _keyed(value)) if type(value) is class_ else None


def _keyed(parts: Any) -> dict[Key, object]:
    return parts if type(parts) is dict else dict(enumerate(parts))


def _each(takers: dict[Key, Taker], parts: dict[Key, object]) -> Column | None:
    if parts.keys() != takers.keys():
        return None
    columns: dict[Key, Column] = {}
    for key, take in takers.items():
        if (column := take(parts[key])) is None:
            return None
        columns[key] = column
    return columns if len(set(map(layout.length, columns.values()))) == 1 else None


def _scalar(type_: Scalar) -> Taker:
    dtype = np.dtype(type_.dtype)
    if type_ is Scalar.BOOL:
        return lambda x: np.array([x], dtype) if type(x) is bool else None
    if type_.is_float:
        kinds, least, greatest = {int, float, dtype.type}, -_F32_MAX, _F32_MAX
    else:
        kinds, (least, greatest) = {int, dtype.type}, type_.bounds
    return lambda x: np.array([x], dtype) if type(x) in kinds and least <= x <= greatest else None


def _elements(element: Type) -> Taker:
    if isinstance(element, Scalar):
        return _scalars(element)
    if isinstance(element, ListType):
        return _rows(_elements(element.element))
    return _parts({key: _elements(part) for key, part in members(element).items()})


def _scalars(type_: Scalar) -> Taker:
    dtype, is_bool, is_char = np.dtype(type_.dtype), type_ is Scalar.BOOL, type_ is Scalar.CHAR

    def take(array: Any) -> Column | None:
        if type(array) is ListValue:
            array = array.stored
        elif type(array) is list:
            return _numbers(array, type_)
        elif is_char and (type(array) is bytes or (type(array) is str and array.isascii())):
            return np.frombuffer(array.encode() if isinstance(array, str) else array, dtype)
        if type(array) is not np.ndarray or array.ndim != 1:
            return None
        flags = array.flags  # The bytes of `bool`s must be checked.
        if array.dtype == dtype and flags.c_contiguous and flags.aligned and not is_bool:
            return array
        is_few = len(array) <= _FEW and array.dtype.kind in "biuf"
        return _converted(array, type_) if is_few else None

    return take


def _converted(array: Array, type_: Scalar) -> Column | None:
    try:
        return scalars.from_array(array, type_)
    except Mismatch:
        return None


def _numbers(items: list[Any], type_: Scalar) -> Column | None:
    if len(items) > _FEW or not (classes := set(map(type, items))) <= _NUMBERS:
        return None
    try:
        return scalars.from_items(items, type_, classes)
    except Mismatch:
        return None


def _rows(elements: Taker) -> Taker:
    def take(rows: Any) -> Column | None:
        found = _bounds_and_values(rows.stored if type(rows) is ListValue else rows)
        if found is None or (values := elements(found[1])) is None:
            return None
        bounds = found[0]
        if bounds[:1] != [0] or bounds[-1] != layout.length(values) or bounds != sorted(bounds):
            return None
        return Lists(np.array(bounds, np.int64), values)

    return take


def _bounds_and_values(rows: Any) -> tuple[list[int], object] | None:
    """Of a few rows."""
    class_ = type(rows)
    if class_ is Ragged or class_ is Lists:
        is_few = type(rows.offsets) is np.ndarray and len(rows.offsets) <= _FEW
        return (rows.offsets.tolist(), rows.values) if is_few else None
    if class_ is list and len(rows) <= _FEW and set(map(type, rows)) <= {list}:
        bounds = [0, *accumulate(map(len, rows))]
        return (bounds, [*chain.from_iterable(rows)]) if bounds[-1] <= _FEW else None
    if class_ is np.ndarray and rows.ndim > 1 and 0 < rows.size <= _FEW:
        return [*range(0, (len(rows) + 1) * rows.shape[1], rows.shape[1])], rows.reshape(
            -1, *rows.shape[2:]
        )
    return None


def _parts(takers: dict[Key, Taker]) -> Taker:
    def take(table: Any) -> Column | None:
        if type(table) is ListValue:
            table = table.stored
        elif type(table) is Table:
            table = table.columns
        elif 0 in takers:  # A dict gives only records.
            return None
        return _each(takers, table) if type(table) is dict else None

    return take

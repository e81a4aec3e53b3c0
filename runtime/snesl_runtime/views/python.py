"""Python's own collections, and the choice of a view for a value of any kind."""

from __future__ import annotations

import array as standard_array
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column
from snesl_runtime.devices.resident import on_host
from snesl_runtime.fitting import foreign_arrays, scalars
from snesl_runtime.fitting.column_names import pick_columns
from snesl_runtime.fitting.fills import Fills
from snesl_runtime.fitting.scalars import describe
from snesl_runtime.layout import Compound, ListType
from snesl_runtime.mismatch import Mismatch, among, inside_lists, inside_part
from snesl_runtime.types import Record, Scalar, Tuple, Type, Vector, members
from snesl_runtime.values import ListValue, Ragged, Table
from snesl_runtime.views import forms, libraries, numpy
from snesl_runtime.views.base import Terms, View, read_all
from snesl_runtime.views.items import PLAIN, from_items
from snesl_runtime.views.selections import Getter, Selection, take

_BUILT_IN = (list, tuple, range, str, bytes, bytearray, memoryview, standard_array.array, Mapping)
_ARRAY_PROTOCOLS = ("__array__", "__arrow_c_array__", "__arrow_c_stream__", "__dlpack__")
_OBJECT_BYTES = 64  # A guess at what the conversion of one Python object takes.


def view_of(value: Any, element: Type) -> View | None:
    """The elements of the value, if it is a collection at all."""
    if isinstance(value, np.ndarray):
        return numpy.view_of(value, _Objects) if value.ndim else None
    if isinstance(value, Ragged):
        if not isinstance(element, ListType):
            return forms.Unreadable(len(value), "rows")
        with inside_lists(value.offsets):
            content = _elements(value.values, element.element)
        return forms.Offsets(len(value), content, "rows", False, value.offsets)
    if isinstance(value, ListValue):
        if resident := foreign_arrays.earlier(value.stored, value.type.element, element):
            return _Resident.of(resident.column)
        return forms.of_column(value.elements)
    if isinstance(value, Table):
        return _table(value.columns, element)
    if type(value) not in PLAIN and (view := libraries.view_of(value, element, _Objects)):
        return view
    return _built_in(value, element) if isinstance(value, _BUILT_IN) else _lent(value, element)


def _built_in(value: Any, element: Type) -> View | None:
    if isinstance(value, str):
        return view_of(scalars.encoded(value), element) if element is Scalar.CHAR else None
    if isinstance(value, bytes | bytearray):
        is_bytes = element in (Scalar.CHAR, Scalar.U8)
        return forms.Numbers(len(value), np.frombuffer(value, "u1")) if is_bytes else None
    if isinstance(value, memoryview | standard_array.array):
        return view_of(np.asarray(value), element)
    if isinstance(value, Mapping):
        return _table(value, element) if isinstance(element, Record) else None
    if isinstance(value, tuple) and _are_columns(value, element):
        return _table(dict(enumerate(value)), element)
    return _Items.of(value)


def _lent(value: Any, element: Type) -> View | None:
    """An array of any other library, on any device."""
    array = foreign_arrays.collection(value, element)
    if isinstance(array, foreign_arrays.Resident):
        return _Resident.of(array.column)
    if array is None and hasattr(type(value), "__array__"):
        try:
            array = np.asarray(value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise Mismatch(f"the {type(value).__name__} gives no array: {error}") from None
    return None if array is None else view_of(array, element)


def _are_columns(value: tuple[Any, ...], element: Type) -> bool:
    """A tuple of arrays gives a sequence of tuples by column; any other tuple lists elements."""
    return isinstance(element, Tuple) and bool(value) and all(map(_is_array, value))


def _is_array(value: object) -> bool:
    if isinstance(value, Ragged) or hasattr(value, "__cuda_array_interface__"):
        return True
    has_protocol = any(hasattr(type(value), protocol) for protocol in _ARRAY_PROTOCOLS)
    return has_protocol and not isinstance(value, np.generic)


def _elements(value: object, element: Type) -> View:
    """Of a column, which may hold numbers as bytes."""
    if view := view_of(
        memoryview(value) if isinstance(value, bytes | bytearray) else value, element
    ):
        return view
    raise Mismatch.expected(Vector(element), describe(value))


def _table(columns: Mapping[Any, Any], element: Type) -> View:
    names = list(columns)
    if len(names) == 1 and not isinstance(element, Record):
        only = _elements(columns[names[0]], element)
        return forms.Fields(only.count, names, lambda _: only)
    picked, views = pick_columns(element, names), {}
    assert isinstance(element, Compound)
    for (key, part), at in zip(members(element).items(), picked, strict=True):
        with inside_part(key, names[at]):
            views[at] = _elements(columns[names[at]], part)
    lengths = {names[at]: view.count for at, view in views.items()}
    if len(set(lengths.values())) > 1:
        raise Mismatch(f"the columns have different lengths: {lengths}")
    return forms.Fields(min(lengths.values()), names, views.__getitem__)


@dataclass(slots=True)
class _Items(View):
    """A list, tuple or range."""

    count: int
    items: Sequence[Any]

    @classmethod
    def of(cls, items: Sequence[Any]) -> View:
        try:
            return cls(len(items), items)
        except OverflowError:
            raise Mismatch("the range has 2^63 elements or more") from None

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        terms.allowance.spend(_OBJECT_BYTES * len(at))
        if isinstance(at, range):
            return from_items(self.items[at.start : at.stop : at.step], type_, terms.fills)
        return from_items([self.items[row] for row in at.tolist()], type_, terms.fills)


@dataclass(slots=True)
class _Objects(View):
    """The objects or strings of a NumPy array."""

    count: int
    get: Getter

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        terms.allowance.spend(2 * _OBJECT_BYTES * len(at))
        array = self.get(at)
        if array.dtype.kind == "U":
            _require_unicode(array)
        if type_ is Scalar.CHAR and array.dtype.kind in "SU":  # NumPy drops a final zero byte.
            return from_items([item or "\0" for item in array.tolist()], type_, terms.fills)
        return from_items(array.tolist(), type_, terms.fills)


def _require_unicode(texts: Array) -> None:
    """NumPy does not check the code points that it has read from a file."""
    code = np.dtype(np.uint32).newbyteorder(texts.dtype.byteorder)
    wrong = np.flatnonzero(np.frombuffer(texts.tobytes(), code) > sys.maxunicode)
    if len(wrong):
        raise Mismatch("this text is not Unicode", int(wrong[0]) * code.itemsize // texts.itemsize)


@dataclass(slots=True)
class _Resident(View):
    """Elements on a device that fit their type. They stay there if a stretch of them is read."""

    count: int
    column: Column

    @classmethod
    def of(cls, column: Column) -> View:
        return cls(layout.length(column), column)

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        if not (isinstance(at, range) and at.step == 1):
            return forms.of_column(on_host(self.column)).read(at, type_, terms)
        is_whole = len(at) == self.count
        column = self.column if is_whole else layout.sliced(self.column, at.start, at.stop)
        return on_host(column) if terms.allowance.is_for_batch else column


def with_nulls(items: Sequence[Any], type_: Type, fills: Fills) -> Column:
    is_null = np.array([item is None for item in items])
    nullable = forms.Nullable(len(items), partial(take, is_null), _Items.of(items), "None")
    return read_all(nullable, type_, fills)


def single(item: object, type_: Type, fills: Fills, row: int) -> Column:
    with among(range(row, row + 1)):
        view = libraries.view_of_one(item, _Objects)
        return read_all(view, type_, fills) if view else from_items([item], type_, fills)


def one_list(value: object, type_: ListType, fills: Fills, row: int) -> Column:
    """The elements of one sequence or vector."""
    try:
        if view := view_of(value, type_.element):
            return read_all(view, type_.element, fills)
    except Mismatch as mismatch:
        mismatch.leave_list()
        mismatch.row = row
        raise
    raise Mismatch.expected(type_, describe(value), row)

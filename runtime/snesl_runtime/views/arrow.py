"""Arrow arrays, read from their buffers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from snesl_runtime.columns import Array, Column
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Type
from snesl_runtime.views import forms
from snesl_runtime.views.base import Terms, View
from snesl_runtime.views.selections import Selection, bits, positions, take
from snesl_runtime.wording import shortened

_is = pa.types


def view_of(data: Any) -> View:
    """The rows of an array, a chunked array, a record batch or a table."""
    if isinstance(data, pa.Table | pa.RecordBatch):
        schema = data.schema
        return forms.Fields(len(data), schema.names, lambda at: view_of(data.column(at)), schema)
    if not isinstance(data, pa.ChunkedArray):
        return _nullable(data)
    if data.num_chunks < 2:
        return _nullable(data.chunk(0)) if data.num_chunks else of_type(data.type)
    chunk = lru_cache(2)(lambda number: _nullable(data.chunk(number)))
    return forms.Chunks([len(each) for each in data.iterchunks()], chunk)


def of_schema(schema: Any) -> forms.Fields:
    """No rows of a schema or of a struct type."""
    names = [field.name for field in schema]
    return forms.Fields(0, names, lambda at: of_type(schema.field(at).type), schema)


def of_type(type_: Any) -> View:
    """No values."""
    return _nullable(pa.nulls(0, type_))


def number_dtype(type_: Any) -> np.dtype[Any] | None:
    """How a type of plain numbers is stored. Dates, times and durations count their own unit."""
    if _is.is_floating(type_):
        kind = "f"
    elif _is.is_unsigned_integer(type_):
        kind = "u"
    elif _is.is_integer(type_) or (_is.is_temporal(type_) and not _is.is_interval(type_)):
        kind = "i"
    else:
        return None
    return np.dtype(f"{kind}{type_.bit_width // 8}")


def is_text(type_: Any) -> bool:
    kinds = (_is.is_string, _is.is_large_string, _is.is_binary, _is.is_large_binary)
    return any(kind(type_) for kind in (*kinds, _is.is_fixed_size_binary, _is_viewed_text))


def is_list(type_: Any) -> bool:
    kinds = (_is.is_list, _is.is_large_list, _is.is_fixed_size_list, _is.is_map, _is_list_view)
    return any(kind(type_) for kind in kinds)


def _is_viewed_text(type_: Any) -> bool:
    return bool(_is.is_string_view(type_) or _is.is_binary_view(type_))


def _is_list_view(type_: Any) -> bool:
    return bool(_is.is_list_view(type_) or _is.is_large_list_view(type_))


def _nullable(array: Any) -> View:
    count = len(array)
    if isinstance(array.type, pa.Bool8Type):
        stored = _buffer(array.storage, 1, "i1")
        view: View = forms.Decoded(count, lambda at: take(stored, at) != 0, "b", "bool data", 1)
    elif isinstance(array.type, pa.BaseExtensionType):
        return _nullable(array.storage)
    elif _is.is_null(array.type):
        return forms.Nullable(count, lambda at: np.ones(len(at), bool), forms.Nothing())
    else:
        view = _present(array)
    if not array.null_count or array.buffers()[0] is None:
        return view
    valid = _bytes(array.buffers()[0])
    return forms.Nullable(count, lambda at: ~bits(valid, at, array.offset), view)


def _present(array: Any) -> View:
    """The values, as if none were null."""
    type_, count = array.type, len(array)
    if dtype := number_dtype(type_):
        name = f"{type_} data" if _is.is_temporal(type_) else None
        return forms.Numbers(count, _buffer(array, 1, dtype), name)
    if _is.is_struct(type_):
        names = [field.name for field in type_]
        return forms.Fields(count, names, lambda at: _nullable(array.field(at)))
    name = f"{shortened(str(type_))} data"
    if _is.is_boolean(type_):
        get = partial(bits, _bytes(array.buffers()[1]), first=array.offset)
        return forms.Decoded(count, get, "b", name, 1)
    if _is.is_decimal(type_):
        return _Decimals(count, _buffer(array, 1, f"V{type_.byte_width}"), type_.scale, name)
    if is_text(type_):
        return _texts(array, name)
    if is_list(type_):
        return _lists(array, name)
    if _is.is_dictionary(type_):
        index = _buffer(array, 1, number_dtype(type_.index_type))
        return forms.Indexed(count, partial(take, index), _nullable(array.dictionary))
    if _is.is_run_end_encoded(type_):
        ends = _buffer(array.run_ends, 1, number_dtype(type_.run_end_type))
        return forms.Indexed(count, partial(_runs, ends, array.offset), _nullable(array.values))
    return _union(array) if _is.is_union(type_) else forms.Unreadable(count, name)


def _bytes(buffer: Any) -> Array:
    if buffer is not None and not buffer.is_cpu:
        raise Mismatch("the Arrow data is not in the host's memory")
    return np.frombuffer(buffer or b"", "u1")


def _buffer(array: Any, number: int, dtype: str | np.dtype[Any] | None, extra: int = 0) -> Array:
    """One of the array's own buffers, with an entry for each value and `extra` more."""
    if not len(array):
        return np.zeros(extra, dtype)
    size, count = np.dtype(dtype).itemsize, len(array) + extra
    data: Array = _bytes(array.buffers()[number])[array.offset * size :][: count * size]
    return data.view(np.dtype(dtype))


def _runs(ends: Array, first: int, at: Selection) -> Array:
    return np.searchsorted(ends, (positions(at) + first).astype(ends.dtype), "right")


def _texts(array: Any, name: str) -> View:
    type_, count = array.type, len(array)
    if _is_viewed_text(type_):
        return _ViewedTexts(count, _buffer(array, 1, "V16"), array.buffers()[2:], name)
    data = _bytes(array.buffers()[-1])
    content = forms.Numbers(len(data), data)
    if _is.is_fixed_size_binary(type_):
        return forms.Regular(count, content, name, True, type_.byte_width, array.offset)
    dtype = "i8" if _is.is_large_string(type_) or _is.is_large_binary(type_) else "i4"
    return forms.Offsets(count, content, name, True, _buffer(array, 1, dtype, extra=1))


def _lists(array: Any, name: str) -> View:
    type_, count, content = array.type, len(array), _nullable(array.values)
    if _is.is_fixed_size_list(type_):
        return forms.Regular(count, content, name, False, type_.list_size, array.offset)
    dtype = "i8" if _is.is_large_list(type_) or _is.is_large_list_view(type_) else "i4"
    if not _is_list_view(type_):
        return forms.Offsets(count, content, name, False, _buffer(array, 1, dtype, extra=1))
    starts, sizes = (partial(take, _buffer(array, number, dtype)) for number in (1, 2))
    return forms.Stretches(count, content, name, False, starts, lambda at: starts(at) + sizes(at))


def _union(array: Any) -> View:
    contents = {tag: _nullable(array.field(at)) for at, tag in enumerate(array.type.type_codes)}
    if array.type.mode == "dense":
        index = partial(take, _buffer(array, 2, "i4"))
        contents = {tag: forms.Indexed(len(array), index, each) for tag, each in contents.items()}
    return forms.Union(len(array), partial(take, _buffer(array, 1, "i1")), contents)


@dataclass(slots=True)
class _ViewedTexts(View):
    """Each has 16 bytes: its length, and then itself or its place in one of the buffers."""

    count: int
    entries: Array
    buffers: list[Any]
    name: str

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        terms.allowance.spend(24 * len(at))
        entries = np.ascontiguousarray(take(self.entries, at)).view("i4")
        terms.allowance.spend(int(entries[::4].sum(dtype=np.int64)))
        buffers = [None, pa.py_buffer(entries), *self.buffers]
        selected = pa.Array.from_buffers(pa.binary_view(), len(at), buffers)
        try:
            selected.validate(full=True)
        except pa.ArrowException as error:
            raise Mismatch(f"the {self.name} is damaged: {error}") from None
        return _texts(selected.cast(pa.large_binary()), self.name).read(
            range(len(at)), type_, terms
        )


@dataclass(slots=True)
class _Decimals(View):
    """Round to floats. Those with no places after the point are also integers."""

    count: int
    entries: Array
    scale: int
    name: str

    def read(self, at: Selection, type_: Type, terms: Terms) -> Column:
        is_whole = self.scale == 0 and not getattr(type_, "is_float", False)
        get, kind = (self._integers, "i") if is_whole else (self._floats, "f")
        cost = 3 * self.entries.itemsize + 48
        return forms.Decoded(self.count, get, kind, self.name, cost).read(at, type_, terms)

    def _words(self, at: Selection) -> Array:
        """Signed, and the least significant first."""
        size = min(self.entries.itemsize, 8)
        words = np.ascontiguousarray(take(self.entries, at)).view(f"i{size}")
        return words.astype(np.int64, copy=False).reshape(len(at), self.entries.itemsize // size)

    def _integers(self, at: Selection) -> Array:
        words = self._words(at)
        if not words[:, 1:].any() and words.shape[1] > 1:
            return words[:, 0].view(np.uint64)
        if (is_wide := (words[:, 1:] != words[:, :1] >> 63).any(axis=1)).any():
            raise Mismatch("the decimal does not fit in 64 bits", int(is_wide.argmax()))
        return words[:, 0]

    def _floats(self, at: Selection) -> Array:
        words = self._words(at)
        values = words[:, -1].astype(np.longdouble)
        for word in words.T[-2::-1]:
            values = values * 2.0**64 + word.view(np.uint64)
        if abs(self.scale) <= 22 and not (abs(values) > 2**53).any():
            values = values.astype(np.float64)  # Both operands are exact, so it rounds once.
        power = values.dtype.type(f"1e{abs(self.scale)}")
        scaled: Array = values / power if self.scale > 0 else values * power
        return scaled

"""Makes columns from Python data, checking it against its type. The data is never changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.fitting import scalars
from snesl_runtime.fitting.column_names import find_field
from snesl_runtime.fitting.fills import NO_FILLS, Fills
from snesl_runtime.fitting.scalars import describe
from snesl_runtime.layout import Compound
from snesl_runtime.mismatch import Mismatch, inside_lists, inside_part
from snesl_runtime.types import Key, Record, Scalar, Tuple, Type, members

PLAIN = frozenset({int, float, bool, str, bytes, list, tuple, dict, np.ndarray})


def to_column(
    value: object, type_: Type, name: str, origin: str | None = None, fills: Fills = NO_FILLS
) -> Column:
    """A column that holds the one value. Messages call it `name`, and say if a file held it."""
    try:
        return from_items([value], type_, NO_FILLS if value is None else fills)
    except Mismatch as mismatch:
        if value is None:
            mismatch.hint = None
        raise mismatch.in_value(name, type_, origin) from None


def from_items(items: Sequence[Any], type_: Type, fills: Fills) -> Column:
    """A column of the items, each a value of the type."""
    classes = set(map(type, items))
    if not classes <= PLAIN and (column := _unusual(items, type_, fills, classes)) is not None:
        return column
    if isinstance(type_, Scalar):
        return scalars.from_items(items, type_, classes)
    if isinstance(type_, Compound):
        return _compound_rows(items, type_, fills, classes)
    if classes <= {list}:
        offsets = layout.offsets_of(map(len, items))
        with inside_lists(offsets):
            elements = list(chain.from_iterable(items))
            return Lists(offsets, from_items(elements, type_.element, fills))
    if classes == {str} and layout.is_text(type_) and (text := "".join(items)).isascii():
        return Lists(layout.offsets_of(map(len, items)), np.frombuffer(text.encode(), "u1"))
    from snesl_runtime.views import python  # A call on numbers and lists starts without the views.

    lists = [python.one_list(item, type_, fills, row) for row, item in enumerate(items)]
    if len(lists) == 1:
        return layout.one_list(lists[0])
    return Lists(layout.offsets_of(map(layout.length, lists)), layout.joined(lists, type_.element))


def _unusual(items: Sequence[Any], type_: Type, fills: Fills, classes: set[type]) -> Column | None:
    """Where some of the items are null, or are another library's scalars or records."""
    from snesl_runtime.views import libraries, python

    if type(None) in classes:
        return python.with_nulls(items, type_, fills)
    if not libraries.has_single_values(classes):
        return None
    return layout.joined([python.single(x, type_, fills, at) for at, x in enumerate(items)], type_)


def _compound_rows(
    items: Sequence[Any], type_: Compound, fills: Fills, classes: set[type]
) -> Column:
    keys = members(type_)
    are_plain_tuples = classes <= {tuple} and set(map(len, items)) <= {len(keys)}
    if not (isinstance(type_, Tuple) and are_plain_tuples):
        items = [_parts(item, type_, row) for row, item in enumerate(items)]
    parts: dict[Key, Column] = {}
    for at, (key, part) in enumerate(keys.items()):
        with inside_part(key):
            parts[key] = from_items([item[at] for item in items], part, fills.inside(key))
    return parts


def _parts(item: Any, type_: Compound, row: int) -> Sequence[Any] | Array:
    """The parts of one tuple or record, in the order of its type."""
    if isinstance(item, np.ndarray) and item.ndim == 0:
        item = item[()]
    if isinstance(item, np.void) and item.dtype.names:
        item = {name: item[name] for name in item.dtype.names}
        item = tuple(item.values()) if isinstance(type_, Tuple) else item
    if isinstance(type_, Record):
        item = item._asdict() if isinstance(item, tuple) and hasattr(item, "_asdict") else item
        if isinstance(item, Mapping):
            return [item[_key(name, item, row)] for name, _ in type_.fields]
    elif isinstance(item, tuple | list | np.ndarray) and len(item) == len(type_.items):
        return item
    raise Mismatch.expected(type_, describe(item), row)


def _key(name: str, fields: Mapping[Any, Any], row: int) -> Any:
    return name if name in fields else list(fields)[find_field(name, list(fields), row)]

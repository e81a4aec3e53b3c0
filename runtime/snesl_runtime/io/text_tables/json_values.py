"""Makes columns from what Python's `json` has read, checking it against the declared type."""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Column, Lists
from snesl_runtime.fitting import scalars
from snesl_runtime.fitting.column_names import find_field, folded
from snesl_runtime.fitting.fills import Fills
from snesl_runtime.layout import Compound, ListType
from snesl_runtime.mismatch import Mismatch, among, inside_lists, inside_part
from snesl_runtime.types import Key, Record, Scalar, Tuple, Type
from snesl_runtime.wording import counted, shortened

_NOT_FINITE = ("nan", "inf", "infinity")  # Strict JSON can hold these only as strings.


class _Repeated:
    """Stands for the values of a key that an object has twice."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        keys = [key for key, _ in pairs]
        fields |= {key: _Repeated() for key in fields if keys.count(key) > 1}
    return fields


DECODER = json.JSONDecoder(object_pairs_hook=_object)


class Converter:
    """A key that an object lacks is a null, once some object has had it."""

    def __init__(self) -> None:
        self.keys: dict[tuple[Key, ...], str] = {}  # For each field's path, as first spelled.

    def column(
        self, items: Sequence[Any], type_: Type, fills: Fills, path: tuple[Key, ...] = ()
    ) -> Column:
        if None in items:
            is_null = np.array([item is None for item in items])
            fills.check(type_, int(is_null.argmax()))
            with among(np.flatnonzero(~is_null)):
                present = self.column([i for i in items if i is not None], type_, fills, path)
            return fills.spread(present, is_null, type_)
        classes = set(map(type, items))
        if classes == {dict} and _is_lone_column(items, type_):
            return self.column([value for i in items for value in i.values()], type_, fills, path)
        if isinstance(type_, Scalar):
            return _scalars(items, classes, type_)
        if isinstance(type_, Compound):
            return self._compounds(items, type_, fills, path)
        if layout.is_text(type_):
            return _texts(items, type_)
        return self._lists(items, type_, fills, path)

    def _lists(
        self, items: Sequence[Any], type_: ListType, fills: Fills, path: tuple[Key, ...]
    ) -> Column:
        _require([isinstance(item, list) for item in items], items, type_)
        offsets = layout.offsets_of(map(len, items))
        with inside_lists(offsets):
            values = self.column(list(chain.from_iterable(items)), type_.element, fills, path)
        return Lists(offsets, values)

    def _compounds(
        self, items: Sequence[Any], type_: Compound, fills: Fills, path: tuple[Key, ...]
    ) -> Column:
        parts: dict[Key, Column] = {}
        if isinstance(type_, Tuple):
            size = len(type_.items)
            _require([isinstance(i, list | dict) and len(i) == size for i in items], items, type_)
            rows = _in_order(items)
            for at, part in enumerate(type_.items):
                with inside_part(at, at):
                    values = [row[at] for row in rows]
                    parts[at] = self.column(values, part, fills.inside(at), (*path, at))
            return parts
        _require([isinstance(item, dict) for item in items], items, type_)
        for name, part in type_.fields:
            values = self._field(items, (*path, name))
            with inside_part(name, self.keys.get((*path, name), name)):
                parts[name] = self.column(values, part, fills.inside(name), (*path, name))
        return parts

    def _field(self, objects: Sequence[dict[str, Any]], path: tuple[Key, ...]) -> list[Any]:
        name, keys = str(path[-1]), list(dict.fromkeys(chain.from_iterable(objects)))
        alike = [key for key in keys if folded(key) == folded(name)]
        if objects and not alike and path not in self.keys:
            find_field(name, keys, 0)
        if len(alike) <= 1:
            key = alike[0] if alike else name
            if alike:
                self.keys.setdefault(path, key)
            return [each.get(key) for each in objects]
        self.keys.setdefault(path, name)
        own = ([key for key in alike if key in each] for each in objects)
        return [
            each[found[find_field(name, found, row)]] if found else None
            for row, (each, found) in enumerate(zip(objects, own, strict=True))
        ]


def require_fields(items: Sequence[Any], element: Type) -> None:
    """Even those that are not read."""
    keys = list(dict.fromkeys(key for item in items if isinstance(item, dict) for key in item))
    for name, _ in element.fields if keys and isinstance(element, Record) else ():
        if folded(name) not in map(folded, keys):
            find_field(name, keys, 0)


def _is_lone_column(objects: Sequence[dict[str, Any]], type_: Type) -> bool:
    keys = set(map(tuple, objects))
    return not isinstance(type_, Record) and len(keys) == 1 and len(objects[0]) == 1


def _in_order(items: Sequence[Any]) -> list[Any]:
    """The values of objects go by position only if all have their keys in the same order."""
    first = next((list(item) for item in items if isinstance(item, dict)), None)
    for row, item in enumerate(items):
        if isinstance(item, dict) and list(item) != first:
            raise Mismatch("its keys differ from an earlier row's", row, "use a record type")
    return [list(item.values()) if isinstance(item, dict) else item for item in items]


def _scalars(items: Sequence[Any], classes: set[type], type_: Scalar) -> Column:
    allowed: set[type] = {bool if type_ is Scalar.BOOL else str if type_ is Scalar.CHAR else int}
    if type_.is_float:
        allowed = {int, float}
        if str in classes:
            items = [float(item) if _is_not_finite(item) else item for item in items]
    if not classes <= allowed:
        _require([type(item) in allowed for item in items], items, type_)
    return scalars.from_items(items, type_)


def _is_not_finite(item: object) -> bool:
    return isinstance(item, str) and item.lower().removeprefix("-") in _NOT_FINITE


def _texts(items: Sequence[Any], type_: Type) -> Column:
    _require([isinstance(item, str) for item in items], items, type_)
    texts: list[bytes] = []
    try:
        texts.extend(map(scalars.encoded, items))
    except Mismatch as mismatch:
        mismatch.row = len(texts)
        raise
    return Lists(layout.offsets_of(map(len, texts)), np.frombuffer(b"".join(texts), np.uint8))


def _require(are_right: list[bool], items: Sequence[Any], type_: Type) -> None:
    if not all(are_right):
        row = are_right.index(False)
        raise Mismatch.expected(type_, describe(items[row]), row)


def describe(item: object) -> str:
    if isinstance(item, _Repeated):
        return "the key twice in one object"
    if isinstance(item, list):
        return f"an array of {counted(len(item), 'value')}"
    if isinstance(item, dict):
        return f"an object with the keys {shortened(json.dumps(list(item))[1:-1]) or 'none'}"
    return f"{'the string ' * isinstance(item, str)}{shortened(json.dumps(item))}"

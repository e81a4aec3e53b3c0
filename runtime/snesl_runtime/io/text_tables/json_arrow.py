"""The fast way through a block of JSON Lines in which nothing is unusual."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyarrow import json

from snesl_runtime import layout
from snesl_runtime.arrow_export import arrow_type
from snesl_runtime.columns import Column
from snesl_runtime.io.arrow_import import from_arrow
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Key, Record, Scalar, Tuple, Type


def quickly(data: bytes, type_: Type, keys: Mapping[tuple[Key, ...], str]) -> Column | None:
    """`keys` spells each field. A null may be a key spelled otherwise, so it is unusual."""
    try:
        if not data.isascii():
            data.decode()  # Older pyarrow, such as 21, does not check it.
        expected = _expected(type_, keys, ())
        if isinstance(type_, Record):
            schema, others = pa.schema(list(expected)), "ignore"
        else:  # pyarrow reads only objects.
            data = b'{"v":' + b'}\n{"v":'.join(data.splitlines()) + b"}\n"
            schema, others = pa.schema([("v", expected)]), "error"
        table = json.read_json(
            pa.BufferReader(data),
            json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others),
        )
        return from_arrow(table if isinstance(type_, Record) else table["v"], type_)
    except (pa.ArrowException, Mismatch, LookupError, UnicodeError):
        return None


def _expected(type_: Type, keys: Mapping[tuple[Key, ...], str], path: tuple[Key, ...]) -> Any:
    if isinstance(type_, Tuple) or type_ is Scalar.CHAR:
        raise LookupError(type_)
    if isinstance(type_, Scalar):
        return pa.float64() if type_.is_float else arrow_type(type_)  # An f32 rounds as in Python.
    if isinstance(type_, Record):
        fields = (((*path, name), part) for name, part in type_.fields)
        return pa.struct([(keys[at], _expected(part, keys, at)) for at, part in fields])
    return pa.string() if layout.is_text(type_) else pa.list_(_expected(type_.element, keys, path))

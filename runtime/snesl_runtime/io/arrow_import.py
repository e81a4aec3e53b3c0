"""Columns and types from Arrow's. Importing this loads pyarrow, so do it only when needed."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from snesl_runtime.columns import Column
from snesl_runtime.fitting.column_names import find_field
from snesl_runtime.fitting.fills import NO_FILLS, Fills
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Record, Scalar, Tuple, Type, Vector
from snesl_runtime.views.arrow import is_list, is_text, number_dtype, view_of
from snesl_runtime.views.base import read_all


def from_arrow(
    data: Any, element_type: Type, fills: Fills = NO_FILLS, widens_later: bool = False
) -> Column:
    """The rows of an array, chunked array, record batch or table, in place where they can be.

    Only the columns that the type names are read. Raises `Mismatch`; see its `in_rows`.
    """
    return read_all(view_of(data), element_type, fills, widens_later)


def type_of(arrow: Any) -> Type:
    """A type that reads one value of an Arrow type, or one row of a schema. Raises `Mismatch`.

    Lists are vectors, which serve as sequences too. Columns that no type reads are left out.
    """
    if isinstance(arrow, pa.Schema) or pa.types.is_struct(arrow):
        return row_type([(field.name, _type_or_none(field.type)) for field in arrow])
    if isinstance(arrow, pa.Bool8Type) or pa.types.is_boolean(arrow):
        return Scalar.BOOL
    if isinstance(arrow, pa.BaseExtensionType):
        return type_of(arrow.storage_type)
    if dtype := number_dtype(arrow):
        return Scalar.F32 if dtype == np.float16 else Scalar(f"{dtype.kind}{8 * dtype.itemsize}")
    if pa.types.is_decimal(arrow):
        return Scalar.I64 if arrow.scale == 0 and arrow.precision <= 18 else Scalar.F64
    if pa.types.is_null(arrow):
        return Scalar.I64
    if is_text(arrow):
        return Vector(Scalar.CHAR)
    if pa.types.is_map(arrow):
        return Vector(Tuple((type_of(arrow.key_type), type_of(arrow.item_type))))
    if is_list(arrow):
        return Vector(type_of(arrow.value_type))
    if pa.types.is_dictionary(arrow) or pa.types.is_run_end_encoded(arrow):
        return type_of(arrow.value_type)
    raise Mismatch(f"no type stands for Arrow's {arrow}")


def _type_or_none(arrow: Any) -> Type | None:
    with suppress(Mismatch):
        return type_of(arrow)
    return None


def row_type(columns: list[tuple[str, Type | None]]) -> Type:
    """A record whose fields pick the columns, or a tuple where some column's name cannot."""
    names = [name for name, _ in columns]
    typed = [(at, name, type_) for at, (name, type_) in enumerate(columns) if type_]
    fields = [(field, type_) for at, _, type_ in typed if (field := _field_for(at, names))]
    is_numbered = names == list(map(str, range(len(names))))
    if typed and len(typed) == len(columns) and (is_numbered or len(fields) < len(typed)):
        items = tuple(type_ for _, _, type_ in typed)
        return Tuple(items) if len(items) > 1 else items[0]
    if not fields:
        raise Mismatch("no type stands for any of the columns")
    return Record(tuple(fields))


def _field_for(at: int, names: list[str]) -> str | None:
    field = re.sub(r"[^0-9A-Za-z_]+", " ", names[at]).strip().replace(" ", "_")
    field = "_" * field[:1].isdigit() + field
    with suppress(Mismatch):
        return field if field.strip("_") and find_field(field, names) == at else None
    return None

"""Reads CSV, TSV, JSON, JSON Lines and plain text as the declared type says.

pyarrow is loaded only when a file is read.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Column, Lists
from snesl_runtime.errors import InputError
from snesl_runtime.fitting.fills import NO_FILLS, Fills
from snesl_runtime.io.text_tables import json_rows, printed
from snesl_runtime.io.text_tables.headers import Cells
from snesl_runtime.io.text_tables.lines import Lines, wide_encoding
from snesl_runtime.io.text_tables.sample import Sample
from snesl_runtime.io.text_tables.shape import cells_of, find_shape
from snesl_runtime.io.text_tables.source import Dialect, TextFile
from snesl_runtime.types import Record, Scalar, Sequence, Type, members
from snesl_runtime.wording import counted

__all__ = [
    "TEXT_FORMATS",
    "Dialect",
    "TextFile",
    "guess_format",
    "read_rows",
    "read_value",
    "type_of",
]

TEXT_FORMATS = ("csv", "tsv", "json", "jsonl", "text")


def guess_format(head: bytes) -> str:
    """For a file whose name does not say. Plain text finds any separator."""
    text = head.decode(wide_encoding(head) or "utf-8-sig", "replace").lstrip()
    is_object = re.match(r'\{\s*"[^"]*"\s*:', text)
    if not (is_object or text.startswith("[")):
        return "text"
    try:
        rest = text[json.JSONDecoder().raw_decode(text)[1] :].lstrip(" \t")
    except json.JSONDecodeError as error:
        is_cut_off = re.fullmatch(r'[-+.\w]*|"[^\r\n]*', text[error.pos :])
        is_long_line = is_object and "\n" not in text
        return "jsonl" if is_long_line else "json" if is_object or is_cut_off else "text"
    except (RecursionError, ValueError):
        return "json"
    return "json" if not rest.strip() else "jsonl" if is_object or rest[0] in "\r\n" else "text"


def read_rows(
    source: TextFile, element: Type, wanted: Type, fills: Fills = NO_FILLS
) -> Iterator[Column]:
    """Batches of rows. `wanted` is `element`, less the fields that need not be read."""
    lines = Lines(source)
    if source.format == "json":
        yield _array(source, lines.rest(), element, wanted, fills)
    elif source.format == "jsonl":
        yield from json_rows.line_rows(source, lines, element, wanted, fills)
    elif source.format == "text" and layout.is_text(element):
        yield from _texts(lines)
    elif source.format == "text" and printed.is_literal(lines):
        yield layout.as_lists(printed.literal(source, lines.rest(), Sequence(element))).values
    else:
        yield from _table_rows(source, lines, element, wanted, fills)


def read_value(source: TextFile, type_: Type, fills: Fills = NO_FILLS) -> Column:
    """A column of the file's one value, for a type that is no sequence or vector."""
    lines = Lines(source)
    if source.format in ("json", "jsonl"):
        return json_rows.document(source, lines, type_, fills)
    if source.format == "text" and (type_ is Scalar.CHAR or printed.is_literal(lines)):
        return printed.literal(source, lines.rest(), type_)
    if row := _row_of_columns(type_):
        columns = layout.joined(list(_table_rows(source, lines, row, row, fills)), row)
        return {key: layout.one_list(part) for key, part in layout.as_parts(columns).items()}
    rows = layout.joined(list(_table_rows(source, lines, type_, type_, fills)), type_)
    if layout.length(rows) != 1:
        raise source.fault(f"expected one {type_}, found {counted(layout.length(rows), 'row')}")
    return rows


def type_of(source: TextFile) -> Type:
    from snesl_runtime.io.text_tables import guessing

    is_json = source.format in ("json", "jsonl")
    return (guessing.json_type if is_json else guessing.table_type)(source, Lines(source))


def _array(source: TextFile, data: bytes, element: Type, wanted: Type, fills: Fills) -> Column:
    try:
        values = json_rows.Values(source, data, 1, True)
    except InputError:
        with suppress(InputError):  # A printed vector looks like JSON until its first `nan` or `T`.
            return layout.as_lists(printed.literal(source, data, Sequence(element))).values
        raise
    return json_rows.document_rows(source, values, element, wanted, fills)


def _row_of_columns(type_: Type) -> Type | None:
    """The row of the table that a record of lists holds by column."""
    parts = members(type_) if isinstance(type_, Record) else {}
    fields = tuple((str(key), t.element) for key, t in parts.items() if layout.is_collection(t))
    return Record(fields) if parts and len(fields) == len(parts) else None


def _texts(lines: Lines) -> Iterator[Column]:
    for block in iter(lines.take, b""):
        texts = block.splitlines()
        yield Lists(layout.offsets_of(map(len, texts)), np.frombuffer(b"".join(texts), np.uint8))


def _table_rows(
    source: TextFile, lines: Lines, element: Type, wanted: Type, fills: Fills
) -> Iterator[Column]:
    from snesl_runtime.io.text_tables.delimited import Table

    cells = cells_of(element)
    if cells is None:
        raise source.fault(
            f"the cells of a table are scalars or texts, so its rows cannot be {element}; "
            "JSON, Parquet and Arrow files hold any type"
        )
    sample = Sample(source, lines)
    if isinstance(element, Scalar) and sample.is_one_line_of_numbers():
        rows = Sequence(element)
        table = Table(source, lines, find_shape(sample, rows, Cells((element,), is_list=True)))
        return (layout.as_lists(batch).values for batch in table.lists(element, fills))
    table = Table(source, lines, find_shape(sample, element, cells))
    return (
        table.lists(cells.types[0], fills) if cells.is_list else table.rows(element, wanted, fills)
    )

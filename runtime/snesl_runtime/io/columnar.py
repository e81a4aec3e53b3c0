"""Writes results as Parquet and Arrow IPC: a row for each element, in groups of bounded size.

A record's fields and a tuple's parts are the columns, and anything else is the one column `value`.
Text is a string. Where some of it proves not to be UTF-8, its column is binary instead, and what
was already written is written again.
"""

from __future__ import annotations

import shutil
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa

from snesl_runtime import layout, pieces
from snesl_runtime.arrow_export import to_arrow
from snesl_runtime.columns import Column
from snesl_runtime.io import sinks
from snesl_runtime.layout import Compound
from snesl_runtime.pieces import Piece
from snesl_runtime.types import Scalar, Type, members

GROUP_SCALARS = 1 << 20


def write_table(container: str, result: Piece, type_: Type, destination: BinaryIO) -> None:
    """The container is `parquet`, `arrow` or `arrows`, which is Arrow's streaming form."""
    row = type_.element if layout.is_collection(type_) else type_
    tables: Iterator[Any] = (_table(group, row) for group in _groups(_batches(result, type_), row))
    with (
        sinks.revisable(destination) if _has_text(row) else nullcontext(destination) as file,
        ExitStack() as drafts,
    ):
        first = next(tables)
        while (misfit := _write(container, first, tables, file)) is not None:
            draft = drafts.enter_context(sinks.scratch(file))
            file.seek(0)
            shutil.copyfileobj(file, draft)
            file.seek(0)
            file.truncate()
            tables = chain(_read(container, draft), [misfit], tables)
            first = next(tables).cast(_common_schema(first.schema, misfit.schema))


def _write(container: str, first: Any, others: Iterator[Any], file: BinaryIO) -> Any | None:
    """Stops at a table that does not fit the schema of the first, and gives that."""
    schema = first.schema
    with sinks.encoding(file, lambda relay: _writer(container, relay, schema)) as writer:
        for table in chain([first], others):
            if _common_schema(schema, table.schema) != schema:
                return table
            writer.write_table(
                table if table.schema == schema else table.cast(schema), len(table) or None
            )
    return None


def _writer(container: str, sink: sinks.Relay, schema: Any) -> Any:
    if container != "parquet":
        return (pa.ipc.new_file if container == "arrow" else pa.ipc.new_stream)(sink, schema)
    from pyarrow import parquet

    return parquet.ParquetWriter(sink, schema)


def _read(container: str, file: BinaryIO) -> Iterator[Any]:
    file.seek(0)
    if container == "parquet":
        from pyarrow import parquet

        groups = parquet.ParquetFile(file)
        return (groups.read_row_group(at, use_threads=False) for at in range(groups.num_row_groups))
    if container == "arrows":
        return (pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(file))
    batches = pa.ipc.open_file(file)
    return (
        pa.Table.from_batches([batches.get_batch(at)]) for at in range(batches.num_record_batches)
    )


def _common_schema(one: Any, other: Any) -> Any:
    return pa.schema(list(_common_type(pa.struct(one), pa.struct(other))))


def _common_type(one: Any, other: Any) -> Any:
    if pa.types.is_struct(one):
        pairs = zip(one, other, strict=True)
        return pa.struct([(a.name, _common_type(a.type, b.type)) for a, b in pairs])
    if pa.types.is_large_list(one):
        return pa.large_list(_common_type(one.value_type, other.value_type))
    return one if one == other else pa.large_binary()


def _has_text(type_: Type) -> bool:
    if isinstance(type_, Scalar):
        return type_ is Scalar.CHAR
    parts = members(type_).values() if isinstance(type_, Compound) else [type_.element]
    return any(map(_has_text, parts))


def _table(rows: Column, row: Type) -> Any:
    if not isinstance(row, Compound):
        return pa.Table.from_arrays([to_arrow(rows, row)], ["value"])
    return pa.Table.from_batches([pa.RecordBatch.from_struct_array(to_arrow(rows, row))])


def _batches(result: Piece, type_: Type) -> Iterator[Column]:
    """These formats hold a row whole, however long it is."""
    if not layout.is_collection(type_):
        return iter([pieces.whole(result, type_)])
    return (pieces.whole(piece, type_.element) for piece in pieces.inside(result))


def _groups(batches: Iterator[Column], row: Type) -> Iterator[Column]:
    """At least one. Where they end does not depend on how the rows arrive."""
    held: list[Column] = []
    room, is_first = GROUP_SCALARS, True
    for batch in batches:
        start, count = 0, layout.length(batch)
        while start < count:
            stop = _filling(batch, start, room)
            _gather(held, layout.sliced(batch, start, stop), row)
            room, start = room - layout.size(batch, start, stop), stop
            if room <= 0:
                yield layout.joined(held, row)
                held, room, is_first = [], GROUP_SCALARS, False
    if held or is_first:
        yield layout.joined(held, row)


def _filling(batch: Column, start: int, room: int) -> int:
    """The end of the fewest rows from `start` that fill the room, or of all."""
    stops = range(start + 1, layout.length(batch))
    return start + 1 + bisect_left(stops, room, key=lambda stop: layout.size(batch, start, stop))


def _gather(held: list[Column], rows: Column, row: Type) -> None:
    """Joins batches that are so small that they would take more room than their rows."""
    held.append(rows)
    while len(held) > 1 and layout.length(held[-2]) <= min(layout.length(held[-1]), 1024):
        held[-2:] = [layout.joined(held[-2:], row)]

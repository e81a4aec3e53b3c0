"""Parquet, decoded a few pages at a time, so that a row group may have any size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate, chain, starmap
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from snesl_runtime.columns import Column
from snesl_runtime.devices.processor import usable_cores
from snesl_runtime.io import arrow_import
from snesl_runtime.io.readers import BATCH_SCALARS, Request, columnar
from snesl_runtime.io.readers.common import only_row
from snesl_runtime.streamed.batch_passes import side_by_side
from snesl_runtime.types import Sequence, Type

_BUFFER_BYTES = 1 << 18  # For each column; a page that is larger is read whole.
_MOST_THREADS = 8  # That decode row groups. Each holds a few batches.
_JOINED_SCALARS = 1 << 16
_SCALARS_IN_A_TEXT = 32  # A guess, since a dictionary hides how long texts are.


def rows(request: Request, element: Type, wanted: Type) -> Iterator[Column]:
    with _opened(request) as open_reader:
        file = open_reader(None)
        request.source.extent.rows = file.metadata.num_rows
        schema = file.schema_arrow
        columnar.check_schema(schema, element)
        used = columnar.used_leaves(pa.struct(schema), wanted)
        leaves = [at for at, is_used in enumerate(used) if is_used]
        threads = min(request.options.threads or usable_cores(), _MOST_THREADS)
        # Older pyarrow, such as 21, cannot make one batch of two dictionaries inside a column.
        joined = 0 if any(_holds_dictionary(x.type) for x in schema) else _JOINED_SCALARS
        stretches = list(_stretches(file.metadata, leaves, request.source.rows, joined))
        idle, metadata = [file], file.metadata  # A reader is slow to open, and serves one thread.

        def decoded(groups: list[int], size: int) -> Iterator[Column]:
            try:
                reader = idle.pop()
            except IndexError:
                reader = open_reader(metadata)
            for batch in reader.iter_batches(size, groups, leaves, len(stretches) < threads):
                yield arrow_import.from_arrow(batch, wanted, request.fills, request.widens_later)
            idle.append(reader)

        parts = starmap(decoded, stretches)
        yield from chain.from_iterable(parts) if threads == 1 else side_by_side(parts, threads)


def starts(request: Request, element: Type) -> list[int]:
    with _opened(request) as open_reader:
        return _starts(open_reader(None).metadata)


def _starts(metadata: Any) -> list[int]:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return list(accumulate((group.num_rows for group in groups), initial=0))


def value(request: Request, type_: Type) -> Column:
    return only_row(rows(request, type_, type_), type_)


def type_of(request: Request) -> Type:
    with _opened(request) as open_reader:
        return Sequence(arrow_import.type_of(open_reader(None).schema_arrow))


@contextmanager
def _opened(request: Request) -> Iterator[Callable[[Any], Any]]:
    """Gives a reader for one thread, from the metadata if that has been read."""
    with (
        request.source.on_disk() as descriptor,
        columnar.decoding(request, "Parquet"),
        pa.OSFile(f"/dev/fd/{descriptor}") as file,
    ):
        how = {
            "buffer_size": _BUFFER_BYTES,
            "pre_buffer": False,
            "page_checksum_verification": True,
        }
        yield lambda metadata: pq.ParquetFile(file, metadata=metadata, **how).reader


def _holds_dictionary(type_: Any) -> bool:
    type_ = getattr(type_, "storage_type", type_)
    inner = (type_.field(at).type for at in range(type_.num_fields))
    return any(pa.types.is_dictionary(each) or _holds_dictionary(each) for each in inner)


def _stretches(
    metadata: Any, leaves: list[int], share: range | None, most_joined: int
) -> Iterator[tuple[list[int], int]]:
    """Row groups to read together, and the rows of a batch. Only small groups are joined."""
    groups: list[int] = []
    rows = total = 0
    for number, start in enumerate(_starts(metadata)[:-1]):
        if share is not None and start not in share:
            continue
        group = metadata.row_group(number)
        scalars = sum(_scalars(group.column(leaf)) for leaf in leaves)
        if groups and total + scalars > most_joined:
            yield groups, _batch_rows(rows, total, len(leaves))
            groups, rows, total = [], 0, 0
        groups.append(number)
        rows, total = rows + group.num_rows, total + scalars
    if groups:
        yield groups, _batch_rows(rows, total, len(leaves))


def _batch_rows(rows: int, scalars: int, columns: int) -> int:
    """Each column of a batch has a fixed cost, so a batch of many is up to four times as large."""
    batch = BATCH_SCALARS * min(max(columns // 2, 1), 4)
    return max(min(rows * batch // max(scalars, 1), rows), 1)


def _scalars(column: Any) -> int:
    each = _SCALARS_IN_A_TEXT if column.physical_type.endswith("BYTE_ARRAY") else 1
    return int(max(column.num_values * each, column.total_uncompressed_size // 8))

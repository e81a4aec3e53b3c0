"""Arrow IPC, as a file or as a stream. A regular file is read where it lies."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from snesl_runtime.columns import Column
from snesl_runtime.io import arrow_import
from snesl_runtime.io.bytes_in import Layer, Peekable
from snesl_runtime.io.readers import ARROW_STREAM, BATCH_SCALARS, Request, columnar
from snesl_runtime.io.readers.common import Mapped, only_row
from snesl_runtime.types import Sequence, Type

_FILE_MAGIC = b"ARROW1"
_HUGE_BATCH_BYTES = 32 << 20


# Opens a reader of some columns, or of all. Unless the file is mapped, it can do so only once.
_Table = Callable[[list[int] | None], Any]


def rows(request: Request, element: Type, wanted: Type) -> Iterator[Column]:
    with _opened(request) as (tables, mapped):
        for open_columns in tables:
            reader = open_columns(None)
            columnar.check_schema(reader.schema, element)
            used = sorted(columnar.used_columns(reader.schema, wanted))
            if mapped and len(used) < len(reader.schema) and not _has_huge_batches(reader, mapped):
                reader = open_columns(used)  # Compressed columns would else all be unpacked.
            slices = (piece for batch in _batches(reader) for piece in _slices(batch))
            for piece in mapped.passed_over(slices) if mapped else slices:
                yield arrow_import.from_arrow(piece, wanted, request.fills)


def value(request: Request, type_: Type) -> Column:
    return only_row(rows(request, type_, type_), type_)


def type_of(request: Request) -> Type:
    with _opened(request) as (tables, _):
        return Sequence(arrow_import.type_of(next(tables)(None).schema))


@contextmanager
def _opened(request: Request) -> Iterator[tuple[Iterator[_Table], Mapped | None]]:
    """Streams may lie end to end, as `cat` leaves them, and Arrow stops after the first. Each must
    be read to its end before the next is taken."""
    source = request.source
    with source.opened() as file, columnar.decoding(request, "Arrow IPC"):
        is_file = file.first_of([_FILE_MAGIC]) is not None
        if not (is_file or source.is_plain):
            yield _piped_streams(file), None
            return
        with source.on_disk() as descriptor:
            mapped = Mapped(descriptor)
        data = pa.BufferReader(pa.py_buffer(mapped.data))
        yield iter([partial(_file, data)]) if is_file else _mapped_streams(data), mapped


def _file(data: Any, columns: list[int] | None) -> Any:
    return pa.ipc.open_file(data, options=_options(columns))


def _mapped_streams(data: Any) -> Iterator[_Table]:
    def stream(start: int, columns: list[int] | None) -> Any:
        data.seek(start)
        return pa.ipc.open_stream(data, options=_options(columns))

    while True:
        yield partial(stream, data.tell())
        if data.read_at(len(ARROW_STREAM), data.tell()) != ARROW_STREAM:
            return


def _piped_streams(file: Peekable) -> Iterator[_Table]:
    while True:
        yield lambda _: pa.ipc.open_stream(_WholeReads(file))
        if not file.first_of([ARROW_STREAM]):
            return


def _options(columns: list[int] | None) -> Any:
    return pa.ipc.IpcReadOptions(included_fields=columns, use_threads=False)


class _WholeReads(Layer):
    """Arrow takes a short read for the end."""

    def __init__(self, file: Layer) -> None:
        self._file = file

    def readinto(self, buffer: Any) -> int:
        return self._file.fill(memoryview(buffer))

    def read(self, size: int = -1, /) -> bytes:
        return self._file.take(size)


def _has_huge_batches(reader: Any, mapped: Mapped) -> bool:
    """The reader of a file copies the columns that are picked, each for a whole batch."""
    is_file = isinstance(reader, pa.ipc.RecordBatchFileReader)
    return is_file and len(mapped.data) > _HUGE_BATCH_BYTES * reader.num_record_batches


def _batches(reader: Any) -> Iterator[Any]:
    if isinstance(reader, pa.ipc.RecordBatchFileReader):
        return map(reader.get_batch, range(reader.num_record_batches))
    return (batch for batch in reader)


def _slices(batch: Any) -> Iterator[Any]:
    batch.validate()
    scalars = max(batch.get_total_buffer_size() // 8, len(batch), 1)
    step = max(len(batch) * BATCH_SCALARS // scalars, 1)
    return (batch.slice(start, step) for start in range(0, len(batch), step))

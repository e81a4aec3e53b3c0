"""A module for each kind of file, imported when such a file is met."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from snesl_runtime.columns import Column
from snesl_runtime.errors import InputError
from snesl_runtime.fitting.fills import Fills
from snesl_runtime.io.sources import RAW_ENDINGS, Source
from snesl_runtime.options import Options
from snesl_runtime.types import Type

BATCH_SCALARS = 1 << 19  # About as many as a batch holds, unless one row has more.

_MODULES = {"parquet": "parquet", "arrow": "ipc", "npy": "npy", "mtx": "matrices", "raw": "raw"}
_MAGICS = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0\0": "arrow",
    b"\x93NUMPY": "npy",
    b"%%MatrixMarket": "mtx",
    b"\xef\xbb\xbf%%MatrixMarket": "mtx",
}
ARROW_STREAM = b"\xff\xff\xff\xff"  # In raw binary it is just -1.
_REFUSED = {
    b"PK\x03\x04": "a zip archive, such as .npz or .xlsx",
    b"\xfd7zXZ\0": "compressed with xz",
    b"BZh91AY&SY": "compressed with bzip2",
    b"\x04\x22\x4d\x18": "compressed with lz4",
    b"FEA1\0": "a Feather file of the old version 1 (write it again as version 2)",
    b"Obj\x01": "an Avro file",
    b"\x89HDF\r\n": "an HDF5 file",
    b"root\0": "a ROOT file",
    b"SQLite format 3\0": "an SQLite database",
}
_ENDINGS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys(RAW_ENDINGS, "raw"),
    **{f".{name}": name for name in ("npy", "mtx", "csv", "tsv", "json")},
}
_GUESSED_FROM = 4096


@dataclass(frozen=True, slots=True)
class Request:
    """A file to read, and how."""

    source: Source
    format: str
    options: Options
    notify: Callable[[str], None]
    is_whole: bool = False  # All its rows are to be held, so one batch will do.
    widens_later: bool = False  # Whether its batches may hold `Widened` arrays.

    @property
    def fills(self) -> Fills:
        return Fills.of(self.options.fill_null)

    @property
    def reader(self) -> Reader:
        return cast(Reader, import_module(f"{__name__}.{_MODULES.get(self.format, 'text')}"))


class Reader(Protocol):
    """The row of a `Mismatch` counts from the start of the batch that was being made.

    A reader that can keep to `Source.rows` also has `starts(request, element)`: see `Files.starts`.
    """

    def rows(self, request: Request, element: Type, wanted: Type) -> Iterator[Column]:
        """The file must fit `element`, and the batches have at least the fields of `wanted`."""

    def value(self, request: Request, type_: Type) -> Column:
        """A column of one scalar, tuple or record."""

    def type_of(self, request: Request) -> Type:
        """That of a parameter which takes the whole file."""


def format_of(source: Source, parameter: str | None, options: Options) -> str:
    """A format for all parameters gives way to a file that says what it is."""
    own, for_all = options.input_formats.get(parameter), options.input_formats.get(None)
    named = own or for_all or _ENDINGS.get(source.ending)
    if named == "raw" and source.name.lower().endswith(RAW_ENDINGS):
        source.may_be_compressed = False
    if own:
        return own
    with source.opened() as file:
        if magic := file.first_of(_MAGICS):
            return _MAGICS[magic]
        if named != "raw" and (magic := file.first_of(_REFUSED)):
            raise InputError(f"{source.name} is {_REFUSED[magic]}, which snesl does not read")
        if named != "raw" and file.first_of([ARROW_STREAM]):
            return "arrow"
        if named:
            return named
        from snesl_runtime.io.text_tables import guess_format

        return guess_format(file.peek(_GUESSED_FROM))

"""The files that an argument names, and their bytes, decompressed."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from snesl_runtime.disk import nameless_file
from snesl_runtime.errors import InputError
from snesl_runtime.io.bytes_in import BadBytes, Gunzipped, Layer, Peekable, Pipe, Stored, Unzstd
from snesl_runtime.streamed.extents import Extent
from snesl_runtime.streamed.readings import CHANGED, is_regular
from snesl_runtime.wording import file_error

RAW_ENDINGS = (".bin", ".raw")
_DECOMPRESSORS: dict[bytes, Callable[[Layer], Layer]] = {
    b"\x1f\x8b\x08": Gunzipped,
    b"\x28\xb5\x2f\xfd": Unzstd,
    b"\x50\x2a\x4d\x18": Unzstd,  # A skippable frame, with which parallel writers start.
}
_COMPRESSED_ENDINGS = (".gz", ".gzip", ".zst", ".zstd")
# What Spark and Dask leave beside a table's files. `_temporary` has rows that were not committed.
_NOT_DATA = (
    *(".", "_SUCCESS", "_metadata", "_common_metadata"),
    *("_started_", "_committed_", "_temporary"),
)
_COPIED_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class StandardInput:
    """Stands for standard input where a path would."""

    def __str__(self) -> str:
        return "standard input"


def find_sources(origin: Path | StandardInput, files: ExitStack) -> list[Source]:
    """One or more, in name order. A pipe stays open until `files` closes."""
    if isinstance(origin, StandardInput):
        return [Source(origin, files)]
    if "\0" in str(origin):
        raise InputError(f"{str(origin)!r} is no file name")
    with reading(origin):
        is_pattern = bool(set("*?[") & set(str(origin))) and not os.path.lexists(origin)
        paths = [p for each in (matches(origin) if is_pattern else [origin]) for p in _files(each)]
    if not paths:
        raise InputError(f"no file matches {origin}" if is_pattern else f"{origin} has no files")
    return [Source(path, files) for path in paths]


def matches(pattern: Path) -> list[Path]:
    from glob import glob

    found = map(Path, glob(os.path.expanduser(pattern), recursive=True))  # noqa: PTH111, PTH207
    kept = (path for path in found if not path.name.startswith(_NOT_DATA[1:]))
    # With `**`, the files of a folder that matches are themselves matches.
    return sorted(path for path in kept if "**" not in pattern.parts or not path.is_dir())


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(_NOT_DATA):
            yield from _files(entry)


@contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_error("read", name, error) from None


class Source:
    """One file or pipe."""

    def __init__(self, origin: Path | StandardInput, files: ExitStack) -> None:
        self.name, self._origin, self._files = str(origin), origin, files
        self.path = origin if isinstance(origin, Path) else None
        self.rows: range | None = None  # All that is read of it, if that is only a part's share.
        self.may_be_compressed = True
        self.passes = 0  # A file may change, as a log does, if it is read only once.
        self._pipe: Peekable | None = None
        self._start = 0
        with reading(origin):
            status = self._status()
            self._version = status.st_size, status.st_mtime_ns
            self.can_repeat = stat.S_ISREG(status.st_mode)
            if self.can_repeat:
                with self._open() as file:
                    self.can_repeat, self._start = is_regular(file.fileno()), file.tell()
        self.extent = Extent(status.st_size, 0.0 if self.can_repeat else None)

    @property
    def ending(self) -> str:
        """That of what it holds, such as `.csv` for `a.csv.gz`."""
        path = Path(self.name.lower())
        return (path.with_suffix("") if path.suffix in _COMPRESSED_ENDINGS else path).suffix

    @property
    def is_plain(self) -> bool:
        """Whether it is a regular file that is not compressed."""
        if not self.can_repeat:
            return False
        with self.stored() as file:
            return not self._compression(Peekable(file))

    @contextmanager
    def stored(self) -> Iterator[Stored]:
        """A regular file, as it is."""
        with reading(self.name), self._open() as file:
            yield Stored(file, self._start, self._note)

    def kept_open(self) -> Stored:
        """As `stored`, for the length of the call."""
        with reading(self.name):
            file = self._files.enter_context(self._open())
        return Stored(file, self._start, self._note)

    @contextmanager
    def opened(self) -> Iterator[Peekable]:
        """From the start, or for a pipe from as far as it has been read."""
        if self.can_repeat:
            with self.stored() as file:
                yield self._decompressed(file)
            return
        with reading(self.name):
            if self._pipe is None:
                self._pipe = self._decompressed(Pipe(self._files.enter_context(self._open())))
            yield self._pipe

    @contextmanager
    def on_disk(self) -> Iterator[int]:
        """The descriptor of a file that holds just its bytes: a nameless copy, where need be."""
        if self.is_plain and not self._start:
            with self.stored() as stored:
                self.extent.share = None
                yield stored.fileno()
            return
        from shutil import copyfileobj

        with self.opened() as file, nameless_file(f"a copy of {self.name}") as copy:
            copyfileobj(file, copy, _COPIED_BYTES)
            copy.flush()
            self.extent.share = None
            yield copy.fileno()

    def check_unchanged(self) -> None:
        if self.passes > 1:
            status = self._status()
            if (status.st_size, status.st_mtime_ns) != self._version:
                raise BadBytes(CHANGED)

    def _note(self, offset: int) -> None:
        self.extent.reach(offset)
        self.check_unchanged()

    def _status(self) -> os.stat_result:
        return self._origin.stat() if isinstance(self._origin, Path) else os.fstat(0)

    def _open(self) -> io.FileIO:
        origin = self._origin
        return io.FileIO(origin) if isinstance(origin, Path) else io.FileIO(0, closefd=False)

    def _compression(self, file: Peekable) -> bytes | None:
        return file.first_of(_DECOMPRESSORS) if self.may_be_compressed else None

    def _decompressed(self, stored: Layer) -> Peekable:
        file = Peekable(stored)
        magic = self._compression(file)
        return Peekable(_DECOMPRESSORS[magic](file)) if magic else file

"""Files that stand between a format's writer and the place that its bytes go to."""

from __future__ import annotations

import io
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from snesl_runtime.disk import nameless_file

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}


class Relay(io.RawIOBase):
    """Passes on writes, but neither a flush nor its own closing."""

    def __init__(self, file: Any) -> None:
        self._file, self._count = file, 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._count

    def write(self, data: Any) -> int:
        if self._file is not None:
            self._file.write(data)
        self._count += memoryview(data).nbytes
        return memoryview(data).nbytes

    def cut(self) -> None:
        self._file = None


@contextmanager
def encoding(file: BinaryIO, open_encoder: Callable[[Relay], Any]) -> Iterator[Any]:
    """After a failure the encoder's ending is dropped, lest a part be taken for the whole."""
    relay = Relay(file)
    encoder = open_encoder(relay)
    try:
        yield encoder
    except BaseException:
        relay.cut()
        with suppress(Exception):
            encoder.close()
        raise
    encoder.close()


@contextmanager
def compressing(file: BinaryIO, method: str) -> Iterator[BinaryIO]:
    def open_encoder(relay: Relay) -> Any:
        if method == "gzip":
            import gzip

            return gzip.GzipFile("", "wb", 6, relay, mtime=0)
        import pyarrow as pa

        return pa.CompressedOutputStream(relay, method)

    with encoding(file, open_encoder) as encoder:
        yield cast(BinaryIO, Relay(encoder))


@contextmanager
def revisable(file: BinaryIO) -> Iterator[BinaryIO]:
    """A file that can be read back and written over. For a pipe, that is a temporary one."""
    if file.readable() and file.seekable() and file.tell() == 0:
        yield file
        return
    with scratch(file) as draft:
        yield draft
        draft.seek(0)
        shutil.copyfileobj(draft, file)


def scratch(beside: BinaryIO) -> BinaryIO:
    """A temporary file, on the disk that has room for the result if that is known."""
    name = getattr(beside, "name", None)
    is_on_disk = isinstance(name, str) and beside.readable()
    return nameless_file("a draft of the result", Path(str(name)).parent if is_on_disk else None)

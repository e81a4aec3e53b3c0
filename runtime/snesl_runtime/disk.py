"""Files that say what they are, and how large they had to be, when the disk has no room."""

from __future__ import annotations

import errno
import io
import os
from pathlib import Path
from typing import Any, BinaryIO, cast

from snesl_runtime.errors import InputError
from snesl_runtime.wording import file_error, in_bytes

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Accounted(io.FileIO):
    what: str

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _FULL:
                raise
            raise no_room(self.what, self.tell() + memoryview(data).nbytes, error) from None


def no_room(what: str, size: int, error: OSError) -> InputError:
    return InputError(f"{file_error('write', what, error)}; it needs at least {in_bytes(size)}")


def no_temporary_room(what: str, size: int, error: OSError) -> InputError:
    return no_room(_in_temporary_folder(what), size, error)


def new_file(path: Path, what: str) -> BinaryIO:
    return _buffered(_Accounted(str(path), "x+"), what)


def nameless_file(what: str, folder: Path | None = None) -> BinaryIO:
    import tempfile

    with tempfile.TemporaryFile(dir=folder) as made:
        file = _Accounted(os.dup(made.fileno()), "r+")
    return _buffered(file, f"{what} in {folder}" if folder else _in_temporary_folder(what))


def _buffered(file: _Accounted, what: str) -> BinaryIO:
    file.what = what
    return cast(BinaryIO, io.BufferedRandom(file))


def _in_temporary_folder(what: str) -> str:
    import tempfile

    return f"{what} in {tempfile.tempdir or 'a temporary folder'} ($TMPDIR)"

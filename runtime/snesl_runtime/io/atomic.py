"""Writes a file whole or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from os.path import realpath
from pathlib import Path
from typing import BinaryIO

from snesl_runtime.disk import new_file
from snesl_runtime.wording import file_error

_DESCRIPTOR_NAMES = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends without an error.

    A device or a pipe cannot be replaced, so it is written directly.
    """
    try:
        with path.open("ab") if _is_special(path) else _beside(path) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise file_error("write", path, error) from None


def _is_special(path: Path) -> bool:
    return str(path).startswith(_DESCRIPTOR_NAMES) or (path.exists() and not path.is_file())


@contextmanager
def _beside(given: Path) -> Iterator[BinaryIO]:
    path = Path(realpath(given))
    temporary = path.with_name(f".{path.name[:40]}.{os.urandom(6).hex()}.part")
    try:
        with new_file(temporary, str(given)) as file:
            if path.exists():
                temporary.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)

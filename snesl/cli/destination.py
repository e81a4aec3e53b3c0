"""Where a command's output goes: standard output, or the file of `-o`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from snesl_runtime.errors import InputError
from snesl_runtime.io.atomic import replacing
from snesl_runtime.wording import file_error


@contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    with _standard_output() if path is None or str(path) == "-" else replacing(path) as file:
        yield file


def print_lines(lines: list[str], path: Path | None = None) -> None:
    with destination(path) as file:
        file.writelines(f"{line}\n".encode(errors="surrogateescape") for line in lines)


def refuse_overwriting(output: Path | None, program: str) -> None:
    try:
        is_the_program = output and output.is_file() and output.samefile(program)
    except OSError as error:
        raise file_error("write", output, error) from None
    if is_the_program:
        raise InputError(f"writing {output} would overwrite the program; name another file with -o")


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    """A file of its own, so that after a failed write Python has nothing to flush at exit."""
    if sys.stdout is None:
        raise InputError("standard output is closed")
    try:
        with os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise file_error("write", "standard output", error) from None

"""What both back ends need in order to call a native compiler."""

from __future__ import annotations

import hashlib
import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import snesl_runtime
from snesl_runtime.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

INCLUDE = Path(snesl_runtime.__file__).parent / "include"
_SHOWN_LINES = 30
_SECONDS_BETWEEN_LOOKS = 0.1

T = TypeVar("T")


def headers_digest(*folders: str) -> str:
    """Changes whenever a header in these folders of `INCLUDE` does."""
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted((INCLUDE / folder).iterdir()):
            digest.update(path.name.encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def packaged_program(package: str, pattern: str) -> str | None:
    """A program that pip has installed inside a package, which is not imported."""
    spec = find_spec(package)
    folders = (spec and spec.submodule_search_locations) or ()
    found = (path for folder in folders for path in sorted(Path(folder).glob(pattern)))
    return next((str(path) for path in found if os.access(path, os.X_OK)), None)


def packaged_zig() -> str | None:
    """It holds clang, a linker and the C library's headers. The extra `compiler` installs it."""
    return packaged_program("ziglang", "zig")


def run_compiler(command: Sequence[str | Path], cwd: Path, **environment: str) -> str:
    """Gives all that the compiler printed. An exception in this thread, as by Ctrl-C, stops it."""
    words = [str(word) for word in command]
    try:
        process = subprocess.Popen(
            words,
            cwd=cwd,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            process_group=0,  # So that the programs which it starts can be stopped with it.
        )
    except OSError as error:
        raise InputError(f"cannot run the compiler {words[0]}: {error.strerror}") from None
    with process:
        assert process.stdout
        try:
            if compilers := _THIS_THREADS_COMPILERS.get():
                compilers.add(process)
            printed: str = process.stdout.read()
        except BaseException:
            _stop(process)
            process.stdout.read()  # It ends when none of them can write to the folder any more.
            raise
    if process.returncode:
        shown = "\n".join(printed.splitlines()[:_SHOWN_LINES])
        raise InputError(f"{words[0]} failed with status {process.returncode}:\n{shown}")
    return printed


@contextmanager
def compiler_threads(count: int | None = None) -> Iterator[Executor]:
    """For jobs that call `run_compiler`. Leaving waits for them, but an exception stops them."""
    from concurrent.futures import ThreadPoolExecutor  # A cached run needs none.

    compilers = _THIS_THREADS_COMPILERS.get() or _Compilers()  # A job may wait for an outer one.
    token = _THIS_THREADS_COMPILERS.set(compilers)
    threads: list[threading.Thread] = []  # The pool misses one if Ctrl-C comes as it starts.

    def enrol() -> None:
        threads.append(threading.current_thread())
        _THIS_THREADS_COMPILERS.set(compilers)

    pool = ThreadPoolExecutor(count, initializer=enrol)
    try:
        yield pool
        pool.shutdown()
    except BaseException:
        compilers.stop()
        pool.shutdown(wait=False, cancel_futures=True)
        for thread in threads:
            thread.join()
        raise
    finally:
        _THIS_THREADS_COMPILERS.reset(token)


def result_of(job: Future[T]) -> T:
    """One long wait would sleep through a signal that came just as it began."""
    while True:
        with suppress(TimeoutError):
            job.exception(_SECONDS_BETWEEN_LOOKS)
            break
    return job.result()


class _Compilers:
    """Those that one build has started, in any of its threads."""

    def __init__(self) -> None:
        self._started: list[subprocess.Popen[str]] = []
        self._is_stopped = False

    def add(self, process: subprocess.Popen[str]) -> None:
        self._started.append(process)
        if self._is_stopped:
            _stop(process)

    def stop(self) -> None:
        """Any that starts later is stopped too."""
        self._is_stopped = True
        for process in self._started:
            _stop(process)


_THIS_THREADS_COMPILERS = ContextVar[_Compilers | None]("compilers", default=None)


def _stop(process: subprocess.Popen[str]) -> None:
    """By SIGTERM, on which a compiler removes its temporary files."""
    if process.returncode is None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGTERM)

"""Reads a `{char}` argument in pieces, from its start, as often as a run needs it.

A regular file is read again. Anything else can be read only once, so its bytes are kept, but only
if the plan may come back to them.
"""

from __future__ import annotations

import os
import stat
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Protocol

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.errors import InputError
from snesl_runtime.memory import Claim, Memory
from snesl_runtime.plan import Purpose
from snesl_runtime.streamed.extents import Extent

CHANGED = "it changed during the run, which reads it more than once; run on a copy, or pipe it in"
_LEAST_READ, _MOST_READ = 1 << 16, 1 << 26
_SECONDS_TO_STOP = 0.05  # A thread that is at work should not outlive the run; one that waits may.


@dataclass(frozen=True, slots=True)
class ByteStream:
    """A `{char}` argument that is read as the program runs."""

    file: Any  # Binary, with `readinto`.
    name: str
    reopen: Callable[[], Any] | None = None  # Gives it afresh, where it is no regular file.
    extents: Sequence[Extent] = ()
    files: object = None  # As for a `BatchStream`.

    @property
    def can_repeat(self) -> bool:
        return self.reopen is not None or self.is_regular_file

    @property
    def is_regular_file(self) -> bool:
        try:
            return is_regular(self.file.fileno())
        except (AttributeError, OSError, ValueError):
            return False


def is_regular(descriptor: int) -> bool:
    """A file that claims to be empty may be made as it is read, like those of /proc."""
    status = os.fstat(descriptor)
    return stat.S_ISREG(status.st_mode) and (status.st_size > 0 or not os.pread(descriptor, 1, 0))


class Reading(Protocol):
    """One pass over the bytes."""

    def next_piece(self) -> Array:
        """Empty at the end. The piece before it may no longer be used."""

    def stop(self) -> None: ...


class Readings(Protocol):
    def start(self) -> Reading: ...

    def close(self) -> None: ...


def open_readings(
    source: ByteStream, chunk: int, memory: Memory, reread: Purpose | None
) -> Readings:
    """`reread` says why the plan may start more than one reading, if it may."""
    size = min(max(chunk, _LEAST_READ), _MOST_READ)
    if reread is None:
        return _Once(source, size)
    if source.reopen:
        return _Reopened(source.name, source.reopen, size)
    if source.is_regular_file:
        return _File(source, size)
    return _Kept(_Once(source, size).start(), memory, reread)


class _Once:
    def __init__(self, source: ByteStream, size: int) -> None:
        self._source, self._size, self._is_started = source, size, False

    def start(self) -> Reading:
        assert not self._is_started, (
            f"the plan does not say that it reads {self._source.name} twice"
        )
        self._is_started = True
        return _ReadAhead(self._source.name, self._read, self._size)

    def _read(self, buffer: memoryview, _offset: int) -> int:
        return int(self._source.file.readinto(buffer))

    def close(self) -> None:
        """Its reading's reader stops it."""


class _Reopened:
    def __init__(self, name: str, reopen: Callable[[], Any], size: int) -> None:
        self._name, self._reopen, self._size = name, reopen, size

    def start(self) -> Reading:
        return _Once(ByteStream(self._reopen(), self._name), self._size).start()

    def close(self) -> None:
        """Each reading's reader stops it."""


class _File:
    """Starts where the file stood, which for standard input need not be at 0."""

    def __init__(self, source: ByteStream, size: int) -> None:
        self._source, self._size = source, size
        self._start, self._version = source.file.tell(), self._current_version()

    def start(self) -> Reading:
        return _ReadAhead(self._source.name, self._read, self._size)

    def _read(self, buffer: memoryview, offset: int) -> int:
        count = os.preadv(self._source.file.fileno(), [buffer], self._start + offset)
        if self._current_version() != self._version:
            raise OSError(CHANGED)
        for extent in self._source.extents:
            extent.reach(self._start + offset + count)
        return count

    def _current_version(self) -> tuple[int, int]:
        status = os.fstat(self._source.file.fileno())
        return status.st_size, status.st_mtime_ns

    def close(self) -> None:
        """The file is its opener's."""


class _Kept:
    """Holds each piece once, however many readings there are."""

    def __init__(self, reading: Reading, memory: Memory, purpose: Purpose) -> None:
        self._reading, self._memory, self._purpose = reading, memory, purpose
        self._pieces: list[tuple[Array, Claim]] = []

    def start(self) -> Reading:
        return _KeptReading(self)

    def piece(self, number: int) -> Array:
        if number == len(self._pieces):
            piece = self._reading.next_piece()
            claim = self._memory.claim(len(piece), self._purpose)
            self._pieces.append((piece.copy(), claim))
        return self._pieces[number][0]

    def close(self) -> None:
        self._reading.stop()
        self._pieces.clear()


class _KeptReading:
    def __init__(self, kept: _Kept) -> None:
        self._kept, self._taken = kept, 0

    def next_piece(self) -> Array:
        self._taken += 1
        return self._kept.piece(self._taken - 1)

    def stop(self) -> None:
        """Others may read on."""


class _ReadAhead:
    """Fills one buffer on another thread while the program works on the other. Every piece but the
    last is whole, so that results do not depend on how the bytes arrive."""

    def __init__(self, name: str, read: Callable[[memoryview, int], int], size: int) -> None:
        self._name, self._read, self._size = name, read, size
        self._empty: SimpleQueue[Array | None] = SimpleQueue()
        self._full: SimpleQueue[tuple[Array, int] | Exception] = SimpleQueue()
        self._in_use: Array | None = None
        self._is_over = False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def next_piece(self) -> Array:
        if self._is_over:
            return np.empty(0, np.uint8)
        if self._in_use is None:
            self._start()
        else:
            self._empty.put(self._in_use)
        result = self._full.get()
        if isinstance(result, InputError):
            raise result
        if isinstance(result, Exception):
            cause = getattr(result, "strerror", None) or result
            raise InputError(f"cannot read {self._name}: {cause}")
        self._in_use, count = result
        self._is_over = count < self._size
        return self._in_use[:count]

    def stop(self) -> None:
        self._is_over = True
        self._empty.put(None)
        if self._thread.is_alive():
            self._thread.join(_SECONDS_TO_STOP)

    def _start(self) -> None:
        for _ in range(2):
            self._empty.put(np.empty(self._size, np.uint8))
        self._thread.start()

    def _serve(self) -> None:
        offset = 0
        try:
            while (buffer := self._empty.get()) is not None:
                count = self._fill(buffer.data, offset)
                self._full.put((buffer, count))
                offset += count
                if count < self._size:
                    return
        except Exception as error:  # Whatever it is, the program must not wait for ever.
            self._full.put(error)

    def _fill(self, buffer: memoryview, offset: int) -> int:
        filled = 0
        while filled < len(buffer) and not self._is_over:
            if not (count := self._read(buffer[filled:], offset + filled)):
                break
            filled += count
        return filled

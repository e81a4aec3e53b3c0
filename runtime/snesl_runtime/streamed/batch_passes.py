"""Passes over a `BatchStream`, as many as a run needs. One that cannot be repeated is kept, but
only if the plan may come back to it."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from itertools import count, islice
from typing import TypeAlias

from snesl_runtime import layout
from snesl_runtime.columns import Column
from snesl_runtime.memory import Claim, Memory
from snesl_runtime.plan import Purpose
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.types import Type

Pass: TypeAlias = Generator[Column, None, None]  # Closing it stops its reader.

_BYTES_AHEAD = 8 << 20
_BATCHES_AHEAD = 16
# A run waits for its readers to stop, but a batch may take long, and a pipe may never answer.
_SECONDS_FOR_A_FILE, _SECONDS_FOR_A_PIPE = 2.0, 0.5


class Passes:
    def __init__(self, stream: BatchStream, memory: Memory, reread: Purpose | None) -> None:
        """`reread` says why the plan may start more than one, if it may."""
        self._stream, self._memory, self._reread = stream, memory, reread
        self._only: Pass | None = None
        self._kept: list[tuple[Column, Claim]] = []

    def start(self, wanted: Type) -> Pass:
        if self._stream.can_repeat:
            return self._read(wanted)
        if self._reread is None:
            assert self._only is None, "the plan does not say that it reads a pipe twice"
            self._only = self._read(wanted)
            return self._only
        self._only = self._only or self._read(self._stream.element)
        return self._from_kept(self._only, self._reread)

    def close(self) -> None:
        if self._only:
            self._only.close()
        self._kept.clear()

    def _read(self, wanted: Type) -> Pass:
        batches = (self._stream.read_narrow or self._stream.read)(wanted)
        if self._stream.reads_ahead:
            patience = _SECONDS_FOR_A_FILE if self._stream.can_repeat else _SECONDS_FOR_A_PIPE
            yield from _ReadAhead(batches).taken(patience)
        else:
            yield from batches

    def _from_kept(self, source: Pass, purpose: Purpose) -> Pass:
        for number in count():
            if number == len(self._kept):
                if (batch := next(source, None)) is None:
                    return
                claim = self._memory.claim(layout.size_in_bytes(batch), purpose)
                self._kept.append((layout.copied(batch), claim))
            yield self._kept[number][0]


def side_by_side(parts: Iterable[Iterator[Column]], threads: int) -> Pass:
    """The batches of each part of a file in turn, while so many parts are being made."""
    coming, started = iter(parts), deque[_ReadAhead]()
    try:
        while True:
            started += map(_ReadAhead, islice(coming, threads - len(started)))
            if not started:
                return
            yield from started[0].taken(_SECONDS_FOR_A_FILE)
            started.popleft()
    finally:
        for part in started:
            part.stop(_SECONDS_FOR_A_FILE)


class _ReadAhead:
    """Makes batches on another thread, from now on, while the program works on earlier ones."""

    def __init__(self, batches: Iterator[Column]) -> None:
        self._batches = batches
        self._ready: deque[Column | BaseException | None] = deque()  # None is the end.
        self._ready_bytes, self._is_stopped = 0, False
        self._change = threading.Condition()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def taken(self, seconds_to_stop: float) -> Pass:
        try:
            while (batch := self._take()) is not None:
                yield batch
        finally:
            self.stop(seconds_to_stop)

    def stop(self, seconds: float) -> None:
        with self._change:
            self._is_stopped = True
            self._ready.clear()
            self._change.notify()
        self._thread.join(seconds)

    def _take(self) -> Column | None:
        with self._change:
            self._change.wait_for(lambda: self._ready)
            item = self._ready.popleft()
            if isinstance(item, BaseException):
                raise item
            self._ready_bytes -= 0 if item is None else layout.size_in_bytes(item)
            self._change.notify()
            return item

    def _serve(self) -> None:
        try:
            for batch in self._batches:
                if not self._give(batch, layout.size_in_bytes(batch)):
                    break
            if isinstance(self._batches, Generator):
                self._batches.close()
            self._give(None)
        except BaseException as error:  # Whatever it is, the program must not wait for ever.
            self._give(error)

    def _give(self, item: Column | BaseException | None, size: int = 0) -> bool:
        """Waits until there is room for more, and says whether more is wanted."""
        with self._change:
            self._ready.append(item)
            self._ready_bytes += size
            self._change.notify()
            self._change.wait_for(lambda: not size or self._is_stopped or self._has_room())
            return not self._is_stopped

    def _has_room(self) -> bool:
        return self._ready_bytes < _BYTES_AHEAD and len(self._ready) < _BATCHES_AHEAD

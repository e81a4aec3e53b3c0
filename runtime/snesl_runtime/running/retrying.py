"""Starts a run again with a smaller chunk when its GPU has no room for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Self

from snesl_runtime.columns import Column, Event, Open
from snesl_runtime.errors import DeviceFull, RunError
from snesl_runtime.running.run import Run

_LEAST_CHUNK = 1 << 10
_SHRINKING = 8


class Retrying:
    """Acts as a `Run`. It can go back only until a part of the result has been given out."""

    def __init__(
        self, make: Callable[[int | None], Run], chunk: int | None, can_go_back: bool
    ) -> None:
        """`make` takes a chunk."""
        self._make, self._run, self._can_go_back = make, make(chunk), can_go_back
        self._opened = ExitStack()
        self._last_refusal: int | None = -1

    def __enter__(self) -> Self:
        self._opened.enter_context(self._run)
        return self

    def __exit__(self, *details: object) -> None:
        self._opened.__exit__(*details)  # type: ignore[arg-type]

    @property
    def launches(self) -> int:
        return self._run.launches

    @property
    def peak_buffer_bytes(self) -> int:
        return self._run.peak_buffer_bytes

    def collect(self) -> Column:
        while True:
            try:
                return self._run.collect()
            except DeviceFull as error:
                self._give_up_if_hopeless(error)
            self._start_again()

    def events(self) -> Iterator[Event]:
        while True:
            try:
                events, first = self._run.events(), []
                for event in events:  # Brackets alone are held back.
                    first.append(event)
                    if not isinstance(event, Open):
                        break
                self._can_go_back = False
                yield from first
                yield from events
                return
            except DeviceFull as error:
                self._give_up_if_hopeless(error)
            self._start_again()

    def _give_up_if_hopeless(self, error: DeviceFull) -> None:
        chunk = self._run.chunk
        if error.size == self._last_refusal or chunk <= _LEAST_CHUNK:
            raise RunError(f"{error}\nThe chunk was {chunk:,}; a smaller one is no help") from None
        if not self._can_go_back:
            raise RunError(f"{error}\nThe chunk was {chunk:,}; try a smaller --chunk") from None
        self._last_refusal = error.size

    def _start_again(self) -> None:
        self._opened.close()
        self._run = self._make(max(self._run.chunk // _SHRINKING, _LEAST_CHUNK))
        self._opened.enter_context(self._run)

"""Feeds a progress bar from a call, and makes it give way to what the call prints."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, cast

from snesl.cli.watching import Watcher
from snesl.progress import ProgressBar, Status
from snesl.progress.estimate import Estimate
from snesl_runtime.engine import Engine, Routine
from snesl_runtime.observing import ObservedEngine
from snesl_runtime.plan import Plan
from snesl_runtime.streamed.kinds import Argument


class BarWatcher(Watcher):
    def __init__(self, bar: ProgressBar) -> None:
        self._bar = bar

    def engine(self, engine: Engine) -> Engine:
        return _WatchedEngine(engine, self._bar)

    def report(self, message: str) -> None:
        with self._bar.hidden():
            super().report(message)

    def output(self, file: BinaryIO) -> BinaryIO:
        return cast(BinaryIO, _Terminal(file, self._bar)) if file.isatty() else file

    def follow(self, status: Callable[[], Status]) -> None:
        self._bar.follow(status)


class _WatchedEngine(ObservedEngine):
    def __init__(self, engine: Engine, bar: ProgressBar) -> None:
        super().__init__(engine, _Followed(bar))
        self._bar, self._parts = bar, getattr(engine, "progress", None)

    def prepare(self, name: str) -> Routine:
        with self._bar.hidden():  # Compiling is no part of the run.
            routine = super().prepare(name)
        if parts := self._parts:  # On several GPUs or a cluster.
            self._bar.follow(lambda: Status(parts.parts, "parts", parts.share))
        return routine


class _Followed(Estimate):
    def __init__(self, bar: ProgressBar) -> None:
        super().__init__()
        self._bar = bar

    def started(self, plan: Plan, arguments: Sequence[Argument]) -> None:
        super().started(plan, arguments)
        self._bar.follow(self.status)


class _Terminal:
    def __init__(self, file: BinaryIO, bar: ProgressBar) -> None:
        self._file, self._bar = file, bar

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, data: bytes) -> int:
        with self._bar.hidden():
            if len(data):
                self._bar.is_line_taken = bytes(data[-1:]) != b"\n"
            count = self._file.write(data)
            self._file.flush()
        return count

"""Ends a part from another thread, once its result is no longer wanted."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from snesl_runtime.devices.base import Call, Device, Module
from snesl_runtime.engine import NativeRoutine, Routine
from snesl_runtime.observing import Observer, observed
from snesl_runtime.scheduling.gauges import Work


class Stopped(Exception):
    """Raised in the part's own thread."""


class Stop(Observer):
    """A part ends after the launch that it is in. On the CPU, that launch is cut short."""

    def __init__(self) -> None:
        self._is_set = False
        self.call: Call | None = None

    def set(self) -> None:
        self._is_set = True
        if cancel := getattr(self.call, "cancel", None):
            cancel()

    def launched(self, work: Work, start: float, end: float) -> None:
        if self._is_set:
            raise Stopped

    def stoppable(self, routine: Routine) -> Routine:
        assert isinstance(routine, NativeRoutine)
        return observed(replace(routine, module=_Module(routine.module, self)), self)


@dataclass(frozen=True, slots=True)
class _Module:
    module: Module
    stop: Stop

    @property
    def device(self) -> Device:
        return self.module.device

    @contextmanager
    def call(self) -> Iterator[Call]:
        with self.module.call() as self.stop.call:
            yield self.stop.call

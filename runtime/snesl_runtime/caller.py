"""Makes calls for both interfaces: converts arguments, readies routines, and keeps the figures."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

from snesl_runtime.buffering import warn_in_python
from snesl_runtime.columns import Column
from snesl_runtime.engine import Engine, Routine, Running
from snesl_runtime.errors import HostFull
from snesl_runtime.finalisers import keep_interrupts
from snesl_runtime.fitting.fills import Fills
from snesl_runtime.forks import ForkSafeLock
from snesl_runtime.io.sources import StandardInput
from snesl_runtime.layout import ListType
from snesl_runtime.signature import Computed, Constant, Parameter, Signature
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.views.items import to_column

_IN_TRANSIT = "a batch of the input or of the result"


class _ThreadFigures(threading.local):
    def __init__(self) -> None:
        self.stats: dict[str, Any] = {}
        self.compile_seconds = 0.0  # Not yet reported by a call.


class Caller:
    def __init__(
        self,
        engine: Engine,
        compile_seconds: float = 0.0,
        warn: Callable[[str], None] = warn_in_python,
        notify: Callable[[str], None] = warnings.warn,
    ) -> None:
        """The first call reports `compile_seconds`, the time that making the engine took."""
        self._warn, self._notify, self._warned = warn, notify, set[str]()
        self.engine = engine
        self.open_engine: Callable[[], Engine] | None = None  # As a pickle can hold it.
        keep_interrupts()
        self._fills = Fills.of(engine.options.fill_null)
        self._routines: dict[str, Routine] = {}
        self._preparing = ForkSafeLock()
        self._figures = _ThreadFigures()
        self._figures.compile_seconds = compile_seconds

    @property
    def stats(self) -> dict[str, Any]:
        """The figures of this thread's last call."""
        return self._figures.stats

    @contextmanager
    def running(
        self, signature: Signature, given: Mapping[str, object], is_printed: bool
    ) -> Iterator[Running]:
        """A call in progress, on arguments that `signature.bind` gave. A result that `is_printed`
        is taken as events, and any other is collected."""
        figures = self._figures
        started, compiled_before = perf_counter(), figures.compile_seconds
        with ExitStack() as files:
            arguments = [self._roomy_argument(p, given, files) for p in signature.parameters]
            routine = self._settled(signature.name, arguments, is_printed)
            with routine.start(arguments) as run:
                try:
                    yield run
                except MemoryError as error:
                    raise HostFull.of(_IN_TRANSIT, error) from None
                finally:
                    compiling = figures.compile_seconds - compiled_before
                    self._record(routine, run, perf_counter() - started - compiling)

    def collect(self, name: str, arguments: Sequence[Column]) -> Column:
        """The whole result of a call on arguments that are columns already."""
        routine = self._settled(name, arguments, False)
        started = perf_counter()
        with routine.start(arguments) as run:
            try:
                return run.collect()
            except MemoryError as error:
                raise HostFull.of(_IN_TRANSIT, error) from None
            finally:
                self._record(routine, run, perf_counter() - started)

    def _record(self, routine: Routine, run: Running, run_seconds: float) -> None:
        self._figures.stats = {
            "device": self.engine.device_name,
            "compile_seconds": self._figures.compile_seconds,
            "run_seconds": run_seconds,
            "kernels": routine.kernels,
            "launches": run.launches,
            "peak_buffer_bytes": run.peak_buffer_bytes,
        }
        self._figures.compile_seconds = 0.0

    def _settled(self, name: str, arguments: Sequence[Argument], is_printed: bool) -> Routine:
        routine = self._routine(name).settled(arguments, is_printed)
        for warning in routine.warnings(arguments):
            if warning not in self._warned:
                self._warn(warning)  # It may raise, and must then do so next time too.
                self._warned.add(warning)
        return routine

    def _notify_once(self, notice: str) -> None:
        if notice not in self._warned:
            self._notify(notice)
            self._warned.add(notice)

    def _routine(self, name: str) -> Routine:
        if name not in self._routines:
            started = perf_counter()
            with self._preparing():
                if name not in self._routines:
                    self._routines[name] = self.engine.prepare(name)
            self._figures.compile_seconds += perf_counter() - started
        return self._routines[name]

    def _roomy_argument(
        self, parameter: Parameter, given: Mapping[str, object], files: ExitStack
    ) -> Argument:
        try:
            return self._argument(parameter, given, files)
        except MemoryError as error:
            raise HostFull.of(f"the argument `{parameter.name}`", error) from None

    def _argument(
        self, parameter: Parameter, given: Mapping[str, object], files: ExitStack
    ) -> Argument:
        value = given.get(parameter.name, parameter.default)
        if isinstance(value, Computed):
            with self._settled(value.routine, (), False).start(()) as run:
                return run.collect()
        if isinstance(value, os.PathLike | StandardInput):
            from snesl_runtime.io.inputs import read_argument

            origin = value if isinstance(value, StandardInput) else Path(os.fsdecode(value))
            return read_argument(origin, parameter, self.engine.options, self._notify_once, files)
        value = value.value if isinstance(value, Constant) else value
        if not isinstance(parameter.type, ListType) or isinstance(value, list):
            return to_column(value, parameter.type, parameter.name, fills=self._fills)
        # Only an array pays for loading it.
        from snesl_runtime.arguments.from_python import to_argument

        return to_argument(value, parameter.type, parameter.name, self._fills)

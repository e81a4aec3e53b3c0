"""Tells an observer what a run does, by standing between the scheduler and the device.

    tally = Tally()
    Program(Caller(ObservedEngine(engine, tally))).main(10)
    tally.steps  # The launches, elements and time of each step that ran.

A run that is not observed never loads this module.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Literal, cast

from snesl_runtime.columns import Array
from snesl_runtime.devices.base import Buffer, Call, Device, Launcher, Module, Round
from snesl_runtime.engine import Engine, NativeRoutine, Routine, Running
from snesl_runtime.plan import Leaf, Plan, Step
from snesl_runtime.scheduling.gauges import Gauge, Work, gauges_of
from snesl_runtime.streamed.batch_passes import Pass
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.streamed.readings import Reading

_OVERLAPPED_COPIES = ("foresee", "read_later", "finish_reads")  # Only some devices have them.


class Observer:
    """Each method is called on the run's own thread. Times are those of `perf_counter`."""

    waits_for_kernels = False  # On a GPU, so that a launch's time is all its own.

    def started(self, plan: Plan, arguments: Sequence[Argument]) -> None:
        """A run is about to start."""

    def launched(self, work: Work, start: float, end: float) -> None:
        """Once for each launch, and once for each step of the rounds that a device repeats."""

    def waited(self, kind: Literal["read", "copy"], start: float, end: float) -> None:
        """For a piece of an input, or for a copy to, from or within the device."""

    def fed(self, leaf: Leaf, has_ended: bool) -> None:
        """The reading that this leaf belongs to has given a piece, or has no more."""


@dataclass(slots=True)
class StepCounts:
    step: Step
    launches: int = 0
    rows: int = 0
    elements: int = 0
    bytes: int = 0
    seconds: float = 0.0


class Tally(Observer):
    """Adds up the work of each step. All sorts share one step. The trips of a loop that runs
    inside one element's thread are not seen."""

    def __init__(self) -> None:
        self._by_step: dict[int, StepCounts] = {}

    @property
    def steps(self) -> list[StepCounts]:
        """In the order of their first launches."""
        return list(self._by_step.values())

    def launched(self, work: Work, start: float, end: float) -> None:
        if (counts := self._by_step.get(id(work.step))) is None:
            counts = self._by_step[id(work.step)] = StepCounts(work.step)
        counts.launches += work.launches
        counts.rows += work.rows
        counts.elements += work.elements
        counts.bytes += work.bytes
        counts.seconds += end - start


class ObservedEngine:
    """The interpreter launches nothing, so its routines are left as they are."""

    def __init__(self, engine: Engine, observer: Observer) -> None:
        self._engine, self._observer = engine, observer
        self.device_name, self.options = engine.device_name, engine.options
        self.signatures = engine.signatures

    def prepare(self, name: str) -> Routine:
        return observed(self._engine.prepare(name), self._observer)


def observed(routine: Routine, observer: Observer) -> Routine:
    return _Routine(routine, observer) if isinstance(routine, NativeRoutine) else routine


@dataclass(frozen=True, slots=True)
class _Routine:
    native: NativeRoutine
    observer: Observer

    @property
    def kernels(self) -> int:
        return self.native.kernels

    def settled(self, arguments: Sequence[Argument], is_printed: bool) -> Routine:
        return observed(self.native.settled(arguments, is_printed), self.observer)

    def warnings(self, arguments: Sequence[Argument]) -> Sequence[str]:
        return self.native.warnings(arguments)

    def start(self, arguments: Sequence[Argument]) -> AbstractContextManager[Running]:
        native = self.native
        self.observer.started(native.plan, arguments)
        module = ObservedModule(native.module, native.plan, self.observer)
        return replace(native, module=module).start(arguments)


@dataclass(frozen=True, slots=True)
class ObservedModule:
    """For runs of this one plan."""

    module: Module
    plan: Plan
    observer: Observer

    @property
    def device(self) -> Device:
        return self.module.device

    @contextmanager
    def call(self) -> Iterator[Call]:
        with self.module.call() as call:
            yield cast(Call, _Call(call, self.device, gauges_of(self.plan), self.observer))


class _Call:
    """What it does not define is the device's own."""

    def __init__(
        self, call: Call, device: Device, gauges: Callable[[Step], Gauge], observer: Observer
    ) -> None:
        self._call, self._gauges, self._observer = call, gauges, observer
        self._keeper = device.keeper if observer.waits_for_kernels else None
        self._row_length = getattr(call, "row_length", None)
        self._last_seconds: dict[int, float] = {}  # Of each step's last launch.
        self.allocate, self.fault = call.allocate, call.fault
        self.write, self.read = self._copying(call.write), self._copying(call.read)
        self.copy = self._copying(call.copy)
        self.adopt: Callable[[Array], Buffer] = (
            call.adopt if device.reads_host_memory else self._copying(call.adopt)
        )

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._call, name)
        return self._copying(found) if name in _OVERLAPPED_COPIES else found

    def _copying(self, operation: Callable[..., Any]) -> Callable[..., Any]:
        return _reported(operation, "copy", self._observer)

    def prepare(self, step: Step, window: int) -> Launcher:
        launch, gauge = self._call.prepare(step, window), self._gauges(step)
        before: Sequence[int] | None = None

        def run(words: Sequence[int]) -> Sequence[int]:
            nonlocal before
            start = perf_counter()
            progress = launch(words)
            if self._keeper:
                self._keeper.finish()
            end = perf_counter()
            self._last_seconds[id(step)] = end - start
            length = self._row_length() if self._row_length else None
            self._observer.launched(gauge.work(words, before, progress, length), start, end)
            before = progress
            return progress

        return run

    def replay(self, rounds: Sequence[Round]) -> int:
        """The host sees only the whole time. It is shared out as that of the last round was."""
        start = perf_counter()
        count = self._call.replay(rounds)
        cues, seconds = rounds[0].cues, perf_counter() - start
        weights = [self._last_seconds[id(cue.step)] for cue in cues]
        for cue, weight in zip(cues, weights, strict=True):
            end = start + seconds * weight / sum(weights)
            work = self._gauges(cue.step).work(cue.words, None, cue.progress, None)
            self._observer.launched(work.times(count), start, end)
            start = end
        return count

    def watch_reading(self, reading: Reading, leaf: Leaf) -> Reading:
        return _Reading(reading, leaf, self._observer)

    def watch_pass(self, batches: Pass, leaf: Leaf) -> Pass:
        take = _reported(next, "read", self._observer)
        try:
            while (batch := take(batches, None)) is not None:
                self._observer.fed(leaf, False)
                yield batch
            self._observer.fed(leaf, True)
        finally:
            batches.close()


class _Reading:
    def __init__(self, reading: Reading, leaf: Leaf, observer: Observer) -> None:
        self._leaf, self._observer, self.stop = leaf, observer, reading.stop
        self._take = _reported(reading.next_piece, "read", observer)

    def next_piece(self) -> Array:
        piece: Array = self._take()
        self._observer.fed(self._leaf, not len(piece))
        return piece


def _reported(
    operation: Callable[..., Any], kind: Literal["read", "copy"], observer: Observer
) -> Callable[..., Any]:
    def run(*args: object) -> Any:
        start = perf_counter()
        result = operation(*args)
        observer.waited(kind, start, perf_counter())
        return result

    return run

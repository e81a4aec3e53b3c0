"""Guesses how far a run has come, from its launches and from how much of its files it has read.

A step has done a share of what its input has offered, and that input is a share of all that will
come. The product along the chain, up to a file or a range, is the step's share of its whole job.
Each step's time so far, over that share, is the time that it will take in all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter

from snesl.progress.bar import BYTES, Status
from snesl_runtime.observing import Observer
from snesl_runtime.plan import Leaf, Plan, Step
from snesl_runtime.scheduling.gauges import Work, driver_of
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.streamed.extents import Extent, bytes_read
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.streamed.readings import ByteStream

_SECONDS_BETWEEN_LOOKS = 0.01  # A look at the files takes a moment for each.
_LEAST_STALL_SECONDS = 3.0


@dataclass(slots=True, eq=False)
class _Reading:
    """One pass over an argument that is read as the run goes. A loop may repeat it."""

    extents: Sequence[Extent]
    share: float | None = None
    repeats: int = 0  # That have ended.
    bytes: int = 0  # In all.
    next_look: float = 0.0

    def look(self, has_ended: bool) -> None:
        if not has_ended and perf_counter() < self.next_look:
            return
        if known := bytes_read(self.extents):
            done, size = known
            self.share = 1.0 if has_ended else done / size
            self.bytes = int((self.repeats + self.share) * size)
        self.repeats += has_ended
        self.next_look = perf_counter() + _SECONDS_BETWEEN_LOOKS


@dataclass(slots=True, eq=False)
class _Stage:
    """A kernel of the entry point itself."""

    feeder: _Stage | _Reading | None  # None for what is all there from the start.
    share: float | None = None
    seconds: float = 0.0


class Estimate(Observer):
    def __init__(self) -> None:
        self._arguments: Sequence[Argument] = ()
        self._readings: dict[tuple[object, int], _Reading] = {}
        self._stages: dict[int, _Stage] = {}
        self._elements: Counter[int] = Counter()
        self._start = self._last_launch = self._last_advance = 0.0

    def started(self, plan: Plan, arguments: Sequence[Argument]) -> None:
        self._arguments, self._readings, self._elements = arguments, {}, Counter()
        self._stages = _stages_of(plan, {x.stream: self._reading(x) for x in plan.arguments})
        self._start = self._last_launch = self._last_advance = perf_counter()

    def _reading(self, leaf: Leaf) -> _Reading | None:
        number = leaf.path[0]
        argument = self._arguments[number] if isinstance(number, int) else None
        if not isinstance(argument, ByteStream | BatchStream):
            return None
        return self._readings.setdefault((number, leaf.reading), _Reading(argument.extents))

    def fed(self, leaf: Leaf, has_ended: bool) -> None:
        if reading := self._reading(leaf):
            reading.look(has_ended)

    def launched(self, work: Work, start: float, end: float) -> None:
        self._elements[id(work.step)] += work.elements
        self._last_launch = end
        if stage := self._stages.get(id(work.step)):
            fed = stage.feeder.share if stage.feeder else 1.0
            stage.share = work.share * fed if work.share and fed else None
            stage.seconds += end - start
            self._last_advance = end

    def status(self) -> Status:
        """It may be asked for on any thread."""
        share, age = self._share(), perf_counter() - self._last_launch
        if read := sum(x.bytes for x in self._readings.copy().values()):
            return Status(read, BYTES, share, age)
        return Status(max(self._elements.copy().values(), default=0), share=share, age=age)

    def _share(self) -> float | None:
        """None where the time goes into a loop or a pipe, whose end nobody knows."""
        stall = perf_counter() - self._last_advance
        if stall > max(_LEAST_STALL_SECONDS, self._last_advance - self._start):
            return None
        shares = [(x.seconds, x.share) for x in self._stages.values()]
        known = sum(seconds for seconds, share in shares if share)
        if 2 * known <= sum(seconds for seconds, _ in shares):
            return None
        share = known / sum(seconds / share for seconds, share in shares if share)
        share *= self._share_of_passes()
        return share if share < 0.9999 else None

    def _share_of_passes(self) -> float:
        """Those that have begun. Each of the others is taken to cost as much."""
        readers = [x for x in self._stages.values() if isinstance(x.feeder, _Reading)]
        begun = {x.feeder for x in readers if x.seconds}
        return len(begun) / len({x.feeder for x in readers}) if begun else 1.0


def _stages_of(plan: Plan, readings: Mapping[int, _Reading | None]) -> dict[int, _Stage]:
    """By the identity of their steps. A loop, a call or a sort passes on its input's share."""
    feeders: dict[int, _Stage | _Reading | None] = {**readings}
    stages = {}
    for step in plan.steps:
        driver = driver_of(step) if isinstance(step, Step) else None
        feeder = feeders.get(step.inputs[driver or 0].stream) if step.inputs else None
        if isinstance(step, Step):
            feeder = stages[id(step)] = _Stage(feeder)
        feeders |= dict.fromkeys((port.stream for port in step.outputs), feeder)
    return stages

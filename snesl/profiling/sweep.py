"""Times a call at a range of chunk sizes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from time import perf_counter

from snesl.profiling.measuring import Subject
from snesl.profiling.timeline import Timeline
from snesl_runtime.errors import RunError
from snesl_runtime.scheduling.gauges import Work

_LARGEST_POWER = {"cpu": 22, "cuda": 26}
_POINTS, _POWERS_APART = 7, 2
_MOST_REPEATS, _SECONDS_FOR_REPEATS = 5, 0.3
_TIMES_THE_BEST, _LEAST_PATIENCE = 5, 0.5  # A run is stopped past both. The second is in seconds.


@dataclass(frozen=True, slots=True)
class Trial:
    chunk: int | None  # None is `auto`.
    seconds: float | None = None  # The least of its runs. None if it did not finish.
    launches: int | None = None
    peak_buffer_bytes: int | None = None
    failure: str | None = None


class _TooSlow(Exception):
    pass


class _Impatient(Timeline):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._deadline = perf_counter() + seconds

    def launched(self, work: Work, start: float, end: float) -> None:
        if end > self._deadline:
            raise _TooSlow


def sweep(subject: Subject, tell: Callable[[int, int], None]) -> list[Trial]:
    """From the smallest chunk up, then `auto`. `tell` gets the trials done, and their number."""
    top = _LARGEST_POWER[subject.engine.device_name.partition(":")[0]]
    chunks = [None, *(1 << top - _POWERS_APART * i for i in range(_POINTS))]  # `auto` sets a pace.
    trials: list[Trial] = []
    for chunk in chunks:
        tell(len(trials), len(chunks))
        best = min((x.seconds for x in trials if x.seconds), default=inf)
        trials.append(_trial(subject, chunk, max(_TIMES_THE_BEST * best, _LEAST_PATIENCE)))
    return trials[::-1]


def _trial(subject: Subject, chunk: int | None, patience: float) -> Trial:
    times: list[float] = []
    try:
        while len(times) < _MOST_REPEATS and sum(times) < _SECONDS_FOR_REPEATS:
            stats = subject.run(_Impatient(patience), chunk)
            times.append(stats["run_seconds"])
    except _TooSlow:
        if not times:
            return Trial(chunk, failure=f"stopped after {patience:.1f} s")
    except RunError as error:
        if "out of memory" not in str(error):
            raise
        return Trial(chunk, failure="out of memory")
    return Trial(chunk, min(times), stats["launches"], stats["peak_buffer_bytes"])

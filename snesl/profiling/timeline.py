"""Times phases that nest, and the launches and waits inside them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Literal, NamedTuple

from snesl_runtime.errors import Place
from snesl_runtime.observing import Tally
from snesl_runtime.plan import SORT_KERNEL, Invocation, Plan, Sort, Step
from snesl_runtime.scheduling.gauges import Work
from snesl_runtime.streamed.kinds import Argument

PHASES = (
    *("start-up", "parse", "check", "flatten", "native compile", "load"),
    *("read", "copy", "kernels", "scheduler", "write"),
)


class Span(NamedTuple):
    phase: str
    start: float
    end: float
    work: Work | None = None


class Timeline(Tally):
    """A moment counts for the innermost phase alone."""

    waits_for_kernels = True

    def __init__(self, most_spans: int = 0) -> None:
        super().__init__()
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self.spans: list[Span] = []
        self.spans_left_out = 0
        self._most_spans = most_spans
        self._open: list[str] = []
        self._places: dict[int, list[Place]] = {}

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = perf_counter()
        self._open.append(name)
        try:
            yield
        finally:
            self._open.pop()
            self.add(Span(name, start, perf_counter()))

    def add(self, span: Span) -> None:
        """One that has just ended, inside whatever phase is open."""
        seconds = span.end - span.start
        self.seconds[span.phase] += seconds
        if self._open:
            self.seconds[self._open[-1]] -= seconds
        if len(self.spans) < self._most_spans or not self._open:
            self.spans.append(span)
        else:
            self.spans_left_out += 1

    def launched(self, work: Work, start: float, end: float) -> None:
        super().launched(work, start, end)
        self.add(Span("kernels", start, end, work))

    def waited(self, kind: Literal["read", "copy"], start: float, end: float) -> None:
        self.add(Span(kind, start, end))

    def started(self, plan: Plan, arguments: Sequence[Argument]) -> None:
        for step in (x for network in (plan, *plan.procedures) for x in network.steps):
            if isinstance(step, Sort):
                self._places.setdefault(id(SORT_KERNEL), []).append(step.place)
            elif isinstance(step, Invocation) and (
                serial := plan.procedures[step.procedure].serial
            ):
                self._places.setdefault(id(serial), []).append(step.place)

    def lines_of(self, step: Step) -> list[Place]:
        """For a sort, or a recursive function in one thread, those that call it."""
        places = step.lines or self._places.get(id(step), ())
        by_line = {(x.file, x.line): x for x in places}
        return [by_line[key] for key in sorted(by_line)]

"""The contract of docs/cost.md: what compiled code takes, against what the model predicts."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from snesl import interpreter
from snesl.cost.measuring import report_of
from snesl_runtime.observing import ObservedModule, Tally
from tests.compiled.native import Compiled
from tests.properties.watching import WatchedModule

CHUNK = 4
GROWTH, MOST_RISE = 16, 1.5
# A rise may be that of passing a threshold, or of a constant that still weighs. Then it is gone
# when the growth starts from a larger size.
STARTS = (1, 4, 16)
PATIENT_STARTS = (*STARTS, 64, 256)  # A recursion's queues and arenas weigh for long.


class Figures(NamedTuple):
    elements: float
    launches: float
    memory: float


MOST = Figures(elements=3, launches=3, memory=1)  # Of measured over predicted, at any size.


class TooMuchWork(Exception):
    pass


@dataclass(frozen=True)
class Subject:
    program: object  # Core, with a `main`.
    compiled: Compiled
    module: object

    def predicted(self, arguments, most_work):
        def watch(work, elements):
            if work + elements > most_work:
                raise TooMuchWork

        cost = interpreter.cost(self.program, "main", arguments, CHUNK, watch)
        threads = self.module.device.threads
        report = report_of(cost, self.compiled.plan, arguments, CHUNK, threads)
        return Figures(report.elements, report.chunked_steps, report.memory_bound.total)

    def measured(self, arguments):
        """Arguments come a chunk at a time, as from a file, so that what holds them counts."""
        tally, fed = Tally(), WatchedModule(self.module, None, set(), is_fed=True)
        module = ObservedModule(fed, self.compiled.plan, tally)
        with self.compiled.start(module, arguments, CHUNK) as run:
            for _ in run.events():
                pass
        elements = sum(x.rows + x.elements for x in tally.steps)
        return Figures(elements, run.launches, run.peak_buffer_bytes)


@dataclass
class Verdict:
    ratios: dict = field(default_factory=dict)  # Measured over predicted, by scale.
    rising: set = field(default_factory=lambda: set(Figures._fields))
    is_cut_short: bool = False  # The interpreter's allowance of work ran out.

    @property
    def is_compared(self):
        return GROWTH in self.ratios

    @property
    def breaches(self):
        worst = Figures(*map(max, zip(*self.ratios.values(), Figures(0, 0, 0), strict=True)))
        pairs = zip(Figures._fields, worst, MOST, strict=True)
        found = {f"too high: {name}" for name, ratio, most in pairs if ratio > most}
        return found | {f"grows: {name}" for name in self.rising if not self.is_cut_short}

    def __str__(self):
        lines = [
            f"at scale {scale}: " + ", ".join(f"{k} {x:.3g}" for k, x in each._asdict().items())
            for scale, each in sorted(self.ratios.items())
        ]
        return "\n".join([*sorted(self.breaches), "measured over predicted:", *lines])


def judge(subject, arguments_at, most_work, starts=STARTS):
    """`arguments_at(scale)` gives an input whose size is in proportion to the scale. The
    interpreter may do `most_work` for the first growth, and more in proportion for the others."""
    verdict = Verdict()

    @cache
    def ratios_at(scale):
        arguments, allowance = arguments_at(scale), most_work * max(scale // GROWTH, 1)
        pairs = zip(
            subject.predicted(arguments, allowance), subject.measured(arguments), strict=True
        )
        verdict.ratios[scale] = Figures(*(measured / predicted for predicted, measured in pairs))
        return verdict.ratios[scale]

    try:
        for start in starts:
            if verdict.rising:
                pairs = zip(
                    Figures._fields, ratios_at(start), ratios_at(GROWTH * start), strict=True
                )
                verdict.rising &= {
                    name for name, small, large in pairs if large > MOST_RISE * small
                }
    except TooMuchWork:
        verdict.is_cut_short = True
    return verdict

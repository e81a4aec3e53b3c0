"""Runs a call on the interpreter for its costs, and asks the plan what may be buffered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial

from snesl import interpreter, pipeline
from snesl.cost.memory import memory_bound
from snesl.cost.report import Line, Report
from snesl.cost.size_guard import SizeGuard
from snesl.entries import Checked
from snesl.interpreted import Finished, Function, InterpreterEngine
from snesl.interpreter.meter import Cost
from snesl_runtime import buffering
from snesl_runtime.caller import Caller
from snesl_runtime.devices.cpu import open_device
from snesl_runtime.engine import Routine, Running
from snesl_runtime.options import Options
from snesl_runtime.plan import Holding, Plan
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.types import Scalar
from snesl_runtime.views.items import to_column


def measure(
    checked: Checked,
    entry: str,
    given: Mapping[str, object] | None = None,
    options: Options | None = None,
    notify: Callable[[str], None] = lambda _: None,
) -> Report:
    """`given` has values and paths by parameter. `notify` is told if the input is large."""
    signature, given, options = checked.signatures[entry], given or {}, options or Options()
    guard = SizeGuard(signature, given, notify)
    guard.look_at_files()
    cpu = open_device(options.threads)
    chunk = options.chunk or cpu.auto_chunk
    metered = _Metered(checked.program, entry, chunk=chunk, threads=cpu.threads, guard=guard)
    caller = Caller(_Engine(checked, options, metered), warn=notify, notify=notify)
    with caller.running(signature, given, is_printed=True):
        return metered.reports.pop()


@dataclass(frozen=True, kw_only=True)
class _Metered(Function):
    """Its result is of no interest: each call leaves a report."""

    chunk: int
    threads: int
    guard: SizeGuard
    reports: list[Report] = field(default_factory=list)

    def start(self, arguments: Sequence[Argument]) -> AbstractContextManager[Running]:
        values = self.values(arguments, partial(self.guard.watch, 0))
        cost = interpreter.cost(self.program, self.name, values, self.chunk, self.guard.watch)
        plan = pipeline.lower(self.program, [self.name]).plans[self.name]
        self.reports.append(report_of(cost, plan, arguments, self.chunk, self.threads))
        return nullcontext(Finished(to_column(True, Scalar.BOOL, "result")))


class _Engine(InterpreterEngine):
    def __init__(self, checked: Checked, options: Options, metered: _Metered) -> None:
        super().__init__(checked, options)
        self._metered = metered

    def prepare(self, name: str) -> Routine:
        """Any other routine is a parameter's default, which costs the call nothing."""
        return self._metered if name == self._metered.name else super().prepare(name)


def report_of(
    cost: Cost, plan: Plan, arguments: Sequence[object], chunk: int, threads: int
) -> Report:
    """For a result that is printed."""
    plan = buffering.settled(plan, arguments, is_printed=True)
    rows = [x for x in plan.findings if x.holding is Holding.BUFFERS_ROW]
    buffered = (*buffering.whole_sequences(plan, arguments), *rows)
    return Report(
        work=cost.work,
        steps=cost.steps,
        sequential_space=cost.space.sequential,
        parallel_space=cost.space.parallel,
        elements=cost.elements,
        chunk=chunk,
        chunked_steps=cost.chunked_steps + cost.elements // chunk,
        memory_bound=memory_bound(cost, plan, buffered, chunk, threads),
        lines=_lines(cost),
        buffered=buffered,
    )


def _lines(cost: Cost) -> tuple[Line, ...]:
    work, vectors = Counter[tuple[str, int, str]](), Counter[tuple[str, int, str]]()
    for span, amount in cost.work_at.items():
        place = span.place
        line = place.file, place.line, place.text
        work[line] += amount
        vectors[line] = max(vectors[line], cost.stored_at.get(span, 0))
    return tuple(Line(*line, amount, vectors[line]) for line, amount in work.most_common())

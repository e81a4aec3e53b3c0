"""How much a launch did, worked out from the words that it took and gave."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from snesl_runtime.devices.base import ELEMENT_LIMIT, ROW_LIMIT, limit_word
from snesl_runtime.plan import SORT_KERNEL, Input, Network, Output, Plan, Role, Shape, Step
from snesl_runtime.scheduling.launching import DRIVERS, progress_word


class Work(NamedTuple):
    step: Step
    launches: int
    rows: int
    elements: int
    bytes: int  # Through its queues, and a lower bound on those from vectors.
    # For a step of the entry point itself: how much it has now done of what its input has offered.
    share: float | None = None

    def times(self, count: int) -> Work:
        launches, rows, elements, bytes_ = (count * x for x in self[1:5])
        return Work(self.step, launches, rows, elements, bytes_)


class Gauge(Protocol):
    def work(
        self,
        words: Sequence[int],
        before: Sequence[int] | None,
        after: Sequence[int],
        row_length: int | None,
        /,
    ) -> Work:
        """From the step's progress before and after. Some devices tell a constant row's length."""


def gauges_of(plan: Plan) -> Callable[[Step], Gauge]:
    gauges: dict[int, Gauge] = {id(SORT_KERNEL): _SortGauge()}
    for network in (plan, *plan.procedures):
        steps = (step for step in network.steps if isinstance(step, Step))
        gauges |= {id(step): _KernelGauge(step, network, network is plan) for step in steps}
    gauges |= {id(x.serial): _SerialGauge(x.serial) for x in plan.procedures if x.serial}
    return lambda step: gauges[id(step)]


class _KernelGauge:
    def __init__(self, step: Step, network: Network, runs_once: bool) -> None:
        self._step = step
        ports: list[Input | Output] = [x for x in step.inputs if not x.counts_elements]
        sizes: dict[int, int] = {1: step.vector_bytes}
        for port in (*ports, *step.outputs):
            type_ = network.streams[port.stream].type
            if type_ and port.role not in (Role.UNIFORM, Role.KEEP):
                sizes[progress_word(port)] = sizes.get(progress_word(port), 0) + type_.size
        self._sizes = list(sizes.items())  # The bytes for each step of a word of the progress.
        self._driver = driver_of(step) if runs_once else None

    def work(
        self,
        words: Sequence[int],
        before: Sequence[int] | None,
        after: Sequence[int],
        row_length: int | None,
    ) -> Work:
        moved = after if before is None else [b - a for a, b in zip(before, after, strict=True)]
        size = sum([moved[word] * size for word, size in self._sizes])
        share = None if self._driver is None else self._share(words, after, row_length)
        return Work(self._step, 1, moved[0], moved[1], size, share)

    def _share(
        self, words: Sequence[int], progress: Sequence[int], row_length: int | None
    ) -> float | None:
        word, (row, position) = limit_word(self._driver or 0), progress[:2]
        limit, watermark = words[word : word + 2]
        match self._step.shape:
            case Shape.FLAT:
                done, offered = position, limit
            case Shape.ENDS:
                done, offered = row + position, limit + watermark
            case Shape.CONSTANT if row_length is not None:
                done, offered = row + position, limit * (row_length + 1)
            case Shape.CONSTANT:
                done, offered = row, limit
        return min(done / offered, 1.0) if done and offered else None


def driver_of(step: Step) -> int | None:
    """The number of the input that sets its pace."""
    return next((i for i, x in enumerate(step.inputs) if x.role in DRIVERS[step.shape]), None)


class _SortGauge:
    """A sort has a launch for each of its phases, and its keys and rows count in the first."""

    def work(
        self, words: Sequence[int], before: Sequence[int] | None, _: object, __: object, /
    ) -> Work:
        return Work(SORT_KERNEL, 1, 0, words[ELEMENT_LIMIT] if before is None else 0, 0)


class _SerialGauge:
    """Its rows are the calls that it is offered. The launches after the first only bring room."""

    def __init__(self, step: Step) -> None:
        self._step = step

    def work(
        self, words: Sequence[int], before: Sequence[int] | None, _: object, __: object, /
    ) -> Work:
        is_first = before is None
        return Work(self._step, int(is_first), words[ROW_LIMIT] * is_first, 0, 0)

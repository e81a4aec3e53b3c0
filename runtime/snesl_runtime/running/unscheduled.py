"""Runs the first kernels of a plan one after another, for as long as each ends in one launch.

This is the scheduler's first sweep without its nodes and readers, which cost far more than a small
launch. The launches are the very ones that the scheduler would make, and it takes over at the first
step that has to wait or go on. Most small calls, and most rounds of a loop, never need it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from snesl_runtime.devices.base import PROGRESS_WORDS, Cue, limit_word
from snesl_runtime.memory import Block
from snesl_runtime.plan import UNIT_STREAM, Network, Plan, Procedure, Role, Step
from snesl_runtime.results.host_queues import take_storage
from snesl_runtime.scheduling.launching import (
    ADDRESSES,
    DRIVERS,
    Begun,
    Launches,
    Viewer,
    pending,
    progress_word,
)
from snesl_runtime.scheduling.queues import Queue
from snesl_runtime.scheduling.sizes import Sizes


@dataclass(frozen=True, slots=True)
class Leg:
    """A step, with all that can be worked out before it runs."""

    step: Step
    viewer: Viewer
    addressed: list[int]  # The stream of each port. The top level's row stands in for no entries.
    # Of the inputs whose end ends the step: the word of its limit, and that of its progress.
    drivers: list[tuple[int, int]]
    marks: list[tuple[int, int, int | None, tuple[int, ...]]]  # See `_publish`.
    spent: list[int]  # The streams that nothing reads afterwards.


def legs_of(network: Plan | Procedure) -> list[Leg]:
    last_use: dict[int, int] = {}
    for at, step in enumerate(network.steps):
        last_use |= {port.stream: at for port in step.outputs}
        last_use |= {x: at for port in step.inputs for x in (port.stream, *port.gates)}
    for leaf in network.results:
        last_use |= dict.fromkeys((leaf.stream, *leaf.gates), len(network.steps))
    return [
        _leg(step, [stream for stream, last in last_use.items() if last == at])
        for at, step in enumerate(_first_kernels(network))
    ]


def _first_kernels(network: Network) -> list[Step]:
    plain = takewhile(lambda x: isinstance(x, Step) and x.twins is None, network.steps)
    return [step for step in plain if isinstance(step, Step)]


def _leg(step: Step, spent: list[int]) -> Leg:
    addressed = [UNIT_STREAM if x.counts_elements else x.stream for x in step.inputs]
    addressed += [x.stream for x in step.outputs]
    drivers = [
        (limit_word(number), progress_word(x))
        for number, x in enumerate(step.inputs)
        if x.role in DRIVERS[step.shape]
    ]
    marks = [(x.stream, progress_word(x), x.watermark, x.holds) for x in step.outputs]
    return Leg(step, Viewer(step), addressed, drivers, marks, spent)


def run_unscheduled(
    legs: Sequence[Leg],
    queues: Sequence[Queue],
    sizes: Sizes,
    launches: Launches,
    cues: dict[int, Cue] | None,
) -> tuple[int, Begun | None]:
    """Every queue that no step writes must be whole. Gives the number of steps that have ended, and
    the next if that has begun. The launches are noted in `cues`."""
    call = launches.call
    for number, leg in enumerate(legs):
        step = leg.step
        is_needless = step.outputs[0].copies is not None and take_storage(step, queues)
        view = None if is_needless else _view(leg, queues, sizes.window)
        if view is None:
            for port in step.outputs:
                queues[port.stream].is_done = True
        elif pending(step.shape, view, 0, 0) <= 0 and not step.follows_watermarks:
            return number, None
        else:
            launch = call.prepare(step, sizes.window)
            progress = launch(view)
            launches.raise_any_failure(step)
            if not _has_ended(leg, view, progress):
                view[ADDRESSES] = [0] * len(leg.addressed)
                return number, Begun(launch, view, progress)
            launches.count += 1
            if cues is not None:
                cues[number] = Cue(step, sizes.window, view, progress)
            _publish(leg, queues, progress)
            sizes.note(max(progress[0], progress[1]))
        for stream in leg.spent:
            queues[stream].let_go()
    return len(legs), None


def _view(leg: Leg, queues: Sequence[Queue], window: int) -> list[int] | None:
    """The arguments of the first launch; None if there is nothing to take."""
    view = leg.viewer.of_inputs([queues[x.stream] for x in leg.step.inputs], queues, window)
    for word, _ in leg.drivers:
        if view[word] <= 0:
            return None
    leg.viewer.add_outputs(view, queues, 0)
    view[ADDRESSES] = [queues[stream].address() for stream in leg.addressed]
    return view


def _has_ended(leg: Leg, view: list[int], progress: Sequence[int]) -> bool:
    for limit, cursor in leg.drivers:
        if progress[cursor] >= view[limit]:
            return True
    return leg.step.stops_early and progress[0] > 0


def _publish(leg: Leg, queues: Sequence[Queue], progress: Sequence[int]) -> None:
    for stream, end, watermark, holds in leg.marks:
        queue = queues[stream]
        queue.publish(
            progress[end], 0 if watermark is None else progress[PROGRESS_WORDS + watermark]
        )
        queue.is_done = True
        if holds and queue.end and (storage := _storage(leg.step, holds, queues)):
            queue.pins.append((0, queue.end, storage))


def _storage(step: Step, holds: Sequence[int], queues: Sequence[Queue]) -> frozenset[Block]:
    """That of every vector in these inputs."""
    blocks: list[Block] = []
    for number in holds:
        port = step.inputs[number]
        queue = queues[port.stream]
        if port.role is Role.KEEP:
            blocks += queue.as_storage()
        for _, _, pinned in queue.pins:
            blocks += pinned
    return frozenset(blocks)

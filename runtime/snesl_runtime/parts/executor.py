"""What running in parts needs of several GPUs or a cluster, and how one of those runs a routine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeAlias

from snesl_runtime import layout
from snesl_runtime.artifact import Artifact
from snesl_runtime.columns import Column, Lists
from snesl_runtime.devices.resident import on_host
from snesl_runtime.engine import Routine
from snesl_runtime.parts.file_shares import FileShare
from snesl_runtime.parts.held import Held
from snesl_runtime.parts.stages import Divided
from snesl_runtime.parts.stopping import Stop
from snesl_runtime.streamed.kinds import Argument

Given: TypeAlias = Held | FileShare


@dataclass(frozen=True, slots=True)
class Partial:
    """The outputs of a stage for some neighbouring shares, and what making them took."""

    folded: tuple[Column, ...]
    appended: tuple[Column, ...]
    launches: int
    peak_buffer_bytes: int
    notices: tuple[str, ...] = ()  # From reading files.

    def __sizeof__(self) -> int:
        """For Dask, which would else take it for a few bytes."""
        return sum(map(layout.size_in_bytes, (*self.folded, *self.appended)))


class Hardware(NamedTuple):
    target: str
    has: frozenset[str]  # A processor's features, or a GPU's architecture.


class Task(Protocol):
    def wait(self) -> None:
        """Raises what the task raised."""

    def result(self) -> Partial: ...

    def cancel(self) -> None: ...


class Places(Protocol):
    """An executor with one artifact loaded."""

    def at_home(self, held: Held) -> Argument:
        """For a routine that runs in one place."""

    def part(self, stage: Divided, arguments: Sequence[Given], number: int) -> Task:
        """Of the shares of a division, those of one number go to one place, if that can be."""

    def combine(self, stage: Divided, tasks: Sequence[Any], copies: Sequence[Held]) -> Task | None:
        """Where the results of its own tasks lie. None leaves that to the host."""


class Executor(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def shares_per_place(self) -> int:
        """More even out uneven work, and each has a cost."""

    def width(self) -> int:
        """How many parts run at once."""

    def warnings(self) -> Sequence[str]:
        """For a call that is about to start."""

    def hardware(self) -> set[Hardware]: ...

    def load(self, artifact: Artifact, name: str) -> Places: ...


def run_part(
    routine: Routine,
    stage: Divided,
    given: Sequence[Argument | FileShare],
    stop: Stop,
) -> Partial:
    notices: list[str] = []
    with ExitStack() as files:
        arguments = [
            x.open(files, notices.append) if isinstance(x, FileShare) else x for x in given
        ]
        found = run_once(stop.stoppable(routine), arguments)
    folded, appended = found.folded[: len(stage.folded)], found.folded[len(stage.folded) :]
    return replace(
        found, folded=folded, appended=tuple(map(on_host, appended)), notices=tuple(notices)
    )


def run_once(routine: Routine, arguments: Sequence[Argument]) -> Partial:
    """The parts of its result stand as `folded`."""
    with routine.settled(arguments, False).start(arguments) as run:
        outputs = layout.as_parts(run.collect())
        columns = tuple(outputs[i] for i in range(len(outputs)))
        return Partial(columns, (), run.launches, run.peak_buffer_bytes)


def combined(
    prepare: Callable[[str], Routine],
    stage: Divided,
    partials: Sequence[Partial],
    copies: Sequence[Argument],
) -> Partial:
    """That of all their shares, which are neighbours and in order."""
    folded, runs = partials[0].folded, list(partials)
    for partial in partials[1:] if stage.combine else ():
        assert stage.combine
        sides: list[Column] = [dict(enumerate(side)) for side in (folded, partial.folded)]
        runs.append(run_once(prepare(stage.combine.routine), [*sides, *copies]))
        folded = runs[-1].folded
    appended = []
    for i, output in enumerate(stage.appended):
        assert isinstance(output.type, layout.ListType)
        lists = [x for partial in partials if isinstance(x := partial.appended[i], Lists)]
        appended.append(
            layout.one_list(layout.joined([x.values for x in lists], output.type.element))
        )
    return Partial(
        folded,
        tuple(appended),
        sum(run.launches for run in runs),
        max(run.peak_buffer_bytes for run in runs),
        tuple(dict.fromkeys(notice for partial in partials for notice in partial.notices)),
    )

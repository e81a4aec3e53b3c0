"""Launches steps, and waits only where the host cannot go on without their news."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from snesl_runtime.devices.base import (
    ELEMENT_LIMIT,
    PROGRESS_WORDS,
    ROW_LIMIT,
    ROW_ROOM,
    WINDOW,
    Fault,
    Round,
    limit_word,
)
from snesl_runtime.devices.cuda.kernels import Kernel
from snesl_runtime.devices.cuda.transfers import Transfers
from snesl_runtime.devices.cuda.workspace import CONTEXTS, Workspace
from snesl_runtime.plan import Role, Shape, Step

# Launches of a replay between two waits. Those past the loop's end do nothing, but are not free.
_BATCH = 256


class Stepper:
    """A step and its state. `launch` needs the context current."""

    def __init__(self, step: Step, kernel: Kernel, window: int, workspace: Workspace) -> None:
        self._shape, self._kernel, self._window = step.shape, kernel, window
        self._workspace = workspace
        self._is_foregone, self._may_run_long = _is_foregone(step), step.may_run_long
        self._progress_words = PROGRESS_WORDS + step.marks
        self._state = [0] * kernel.geometry.state_words
        self._no_cue = [0, 0, *self._state]

    def launch(
        self, words: Sequence[int], transfers: Transfers
    ) -> tuple[Sequence[int], Fault | None]:
        workspace, state, failed = self._workspace, self._state, None
        if self._is_foregone:
            self._enqueue(words, self._no_cue, 0, workspace.unreported_state)
            state[1:PROGRESS_WORDS] = _flat_progress(words, position=state[1])
            transfers.while_busy()
        else:

            def start() -> None:
                self._enqueue(words, self._no_cue, 0, workspace.reported_state)
                transfers.while_busy()

            workspace.watch(1)
            workspace.see_through(start, self._may_run_long)
            failed = workspace.first_fault()
            state[:] = workspace.state(len(state))
        return state[: self._progress_words], failed[1] if failed else None

    def launch_on_cue(
        self, words: Sequence[int], progress: Sequence[int], context: int, go: int
    ) -> None:
        """As `Cue` in include/cuda/arguments.cuh says. The state stays zeroed."""
        cue = [self._workspace.context(context - 1), go, *progress, *self._state[len(progress) :]]
        self._enqueue(words, cue, context, self._workspace.unreported_state)

    def _enqueue(self, words: Sequence[int], cue: list[int], context: int, report: int) -> None:
        workspace, state = self._workspace, self._state
        steps = min(_most_steps(self._shape, words, row=state[0], position=state[1]), self._window)
        leading = (*cue, *state, workspace.context(context), report)
        self._kernel.enqueue(steps, leading, words, workspace)


class Replay:
    """Makes a loop's rounds in batches. The device itself sees where the loop ends, or goes off its
    cues, so the host hears from it once for each batch. Its methods need the context current."""

    def __init__(
        self,
        rounds: Sequence[Round],
        stepper: Callable[[Step, int], Stepper],
        workspace: Workspace,
    ) -> None:
        self._rounds, self._workspace = rounds, workspace
        self._steppers = [stepper(cue.step, cue.window) for cue in rounds[0].cues]
        self._may_run_long = any(cue.step.may_run_long for cue in rounds[0].cues)
        self.made = 0

    def make_batch(self) -> bool:
        """Whether more rounds may follow."""
        workspace, length = self._workspace, len(self._steppers)
        if length >= CONTEXTS:
            return False
        count = max(_BATCH // length, 1)
        workspace.watch(1 + count * length)  # Context 0 stays clear, to come before the first.
        workspace.see_through(lambda: self._enqueue_rounds(count), self._may_run_long)
        failed = workspace.first_fault()
        self.made += (failed[0] - 1) // length if failed else count
        return failed is None

    def _enqueue_rounds(self, count: int) -> None:
        for number in range(count):
            if self._workspace.is_alarmed():
                break
            self._enqueue(self.made + number, first_context=1 + number * len(self._steppers))

    def _enqueue(self, number: int, first_context: int) -> None:
        rounds = self._rounds
        go = rounds[(number - 1) % len(rounds)].go if number else 0
        cues = zip(self._steppers, rounds[number % len(rounds)].cues, strict=True)
        for i, (stepper, cue) in enumerate(cues):
            stepper.launch_on_cue(cue.words, cue.progress, first_context + i, 0 if i else go)


def _is_foregone(step: Step) -> bool:
    """Whether the host can tell how each launch will end."""
    looks_around = any(port.role in (Role.AHEAD, Role.STARTED, Role.ROW) for port in step.inputs)
    has_news = step.marks or step.fold_bytes or step.sites or step.may_run_long
    return step.shape is Shape.FLAT and not (looks_around or has_news)


def _flat_progress(words: Sequence[int], position: int) -> tuple[int, int]:
    """The position and `more`, as `find_window` in include/common/window.hpp finds them."""
    stop, window = max(words[ELEMENT_LIMIT], position), words[WINDOW]
    return min(stop, position + window), int(stop > position + window)


def _most_steps(shape: Shape, words: Sequence[int], row: int, position: int) -> int:
    """How long the window can be, as far as the host knows without seeing the descriptor."""
    row_limit = min(words[ROW_LIMIT], words[ROW_ROOM])
    if shape is Shape.ENDS:
        row_limit = min(row_limit, words[limit_word(0)])
    rows = 0 if shape is Shape.FLAT else max(row_limit - row, 0)
    return min(rows + max(words[ELEMENT_LIMIT] - position, 0), words[WINDOW])

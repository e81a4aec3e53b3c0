"""Records the rounds of a loop, so that the device can repeat them without the host.

A round's launches follow from where its state lies, and from the progress of each launch. While
rounds are recorded, each takes the buffers of the one before, but for those that hold the state. So
the state soon lies where it lay before, and the rounds since then are a cycle. The device repeats
that for as long as each launch makes the same progress. The round at which one does not is run
again by the host.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from snesl_runtime.devices.base import Cue, Round
from snesl_runtime.memory import Block, Memory
from snesl_runtime.plan import Invocation, Procedure, Purpose, Role, Slot, Step
from snesl_runtime.scheduling.entries import Values
from snesl_runtime.scheduling.launching import Launches
from snesl_runtime.scheduling.queues import Queue

GO = (Slot.GO, 0)
_LONGEST_RECORDING = 16  # In rounds.
_FREE_BYTES = 64 << 20  # Beyond these, a recording may add half to the run's peak.


class Recorder:
    """Decides which rounds of one loop to record. Where that keeps failing, it is seldom tried."""

    def __init__(
        self, loop: Invocation, procedure: Procedure, memory: Memory, launches: Launches
    ) -> None:
        self._loop, self._procedure = loop, procedure
        self._memory, self._launches = memory, launches
        self.recording: Recording | None = None  # For the next round.
        self._pause = self._rounds_to_wait = 1

    def after_round(self, state: Values) -> Values:
        """The state, once the device has made what further rounds it can."""
        if (recording := self.recording) is None:
            self._rounds_to_wait -= 1
            if not self._rounds_to_wait and self._memory.cap is None:
                self.recording = Recording(self._memory, _steady_steps(self._loop, self._procedure))
        elif cycle := recording.end(state):
            if state[GO].read(self._memory, "u1")[0]:
                state, rounds = recording.replay(cycle, self._launches)
                self._pause = 1 if rounds > _LONGEST_RECORDING else self._pause
            recording.spoil()
        if recording and recording.is_spoiled:
            self.recording, self._rounds_to_wait, self._pause = None, self._pause, 2 * self._pause
        return state


class Recording:
    """The allocator of the rounds that it records, and the keeper of all that they use."""

    def __init__(self, memory: Memory, skipped: frozenset[int]) -> None:
        """The steps with those numbers write the same in every round."""
        self._memory, self._skipped = memory, skipped
        self._most_bytes = memory.peak + max(memory.peak // 2, _FREE_BYTES)
        self._rings: list[list[Block]] = []  # For a round's first allocation, its second, ...
        self._allocations = 0
        self._in_use: set[Block] = set()
        self._kept: list[Block | None] = []
        self._progress: dict[int, list[int]] | None = None
        self._rounds: list[Round] = []
        self._states: list[Values] = []  # After each round.
        self._places: list[Hashable] = []
        self.cues: dict[int, Cue] = {}  # Of the round that is running, by the number of the step.
        self.is_spoiled = False

    @contextmanager
    def lending(self, state: Values) -> Iterator[None]:
        """For the round that starts from this state."""
        self._allocations, self.cues = 0, {}
        self._in_use = {x for each in state.values() for x in (each.block, *each.pins) if x}
        self._memory.lender = self._lend
        try:
            yield
        finally:
            self._memory.lender, self._in_use = None, set()

    def _lend(self, size: int, purpose: Purpose) -> Block:
        if self._allocations == len(self._rings):
            self._rings.append([])
        ring = self._rings[self._allocations]
        self._allocations += 1
        free = next((x for x in ring if x not in self._in_use), None)
        if free and free.size == size and not self.is_spoiled:
            return free
        if (ring and ring[0].size != size) or self._memory.held + size > self._most_bytes:
            self.spoil()
        block = self._memory.allocate_anew(size, purpose)
        if not self.is_spoiled:
            ring.append(block)
        return block

    def keep(self, queues: Sequence[Queue]) -> None:
        """What the host has put in them."""
        self._kept += [queue.block for queue in queues]

    def spoil(self) -> None:
        self.is_spoiled = True
        self._kept, self._states, self._places = [], [], []
        for ring in self._rings:
            ring.clear()

    def end(self, state: Values) -> int:
        """The length of the cycle that this round closes, or 0."""
        progress = {number: list(cue.progress) for number, cue in self.cues.items()}
        cues = [cue for number, cue in self.cues.items() if number not in self._skipped]
        is_like_last = self._progress is None or progress == self._progress
        if (
            self.is_spoiled
            or not (cues and is_like_last)
            or len(self._rounds) >= _LONGEST_RECORDING
        ):
            self.spoil()
            return 0
        place, earlier = _place(state), self._places[::-1]
        self._progress = progress
        self._rounds.append(Round(cues, state[GO].address()))
        self._states.append(dict(state))
        self._places.append(place)
        return earlier.index(place) + 1 if place in earlier else 0

    def replay(self, cycle: int, launches: Launches) -> tuple[Values, int]:
        """The state after the rounds that the device has made, and their number."""
        rounds, states = self._rounds[-cycle:], self._states[-cycle:]
        count = launches.call.replay(rounds)
        launches.count += count * len(rounds[0].cues)
        return states[(count - 1) % cycle], count


def _place(state: Values) -> Hashable:
    return tuple((x.block, x.first, x.count, x.pins) for x in state.values())


def _steady_steps(loop: Invocation, procedure: Procedure) -> frozenset[int]:
    """The numbers of the steps that write the same in every round after the first: those that
    work out shapes which do not change. A vector that is no descriptor may be updated in place."""
    varying = {
        x.stream
        for x in procedure.given
        if x.name[0] is Slot.STATE and x.name[1] not in loop.settled
    }
    lent = {x.stream for step in procedure.steps for x in step.inputs if x.role is Role.KEEP}
    steady = set()
    for number, step in enumerate(procedure.steps):
        if (
            isinstance(step, Step)
            and varying.isdisjoint(x for port in step.inputs for x in (port.stream, *port.gates))
            and not any(x.holds or (x.stream in lent and x.watermark is None) for x in step.outputs)
        ):
            steady.add(number)
        else:
            varying.update(x.stream for x in step.outputs)
    return frozenset(steady)

"""Fires the nodes of a plan, in an order that depends on the data and the chunk alone.

A node fires when it has half a chunk of work, or all its input. Failing that, any node fires that
can make progress, and the patient ones last. Failing that, the smallest full queue on a cycle of
waits is doubled (Geilen and Basten, ESOP 2003). So no program deadlocks, and queues grow only where
they must.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import TypeAlias

from snesl_runtime.scheduling.queues import Party, Queue, Reader
from snesl_runtime.scheduling.sizes import Sizes

# Scraps of work are taken this often anyway, so that a rare result is not held back for long.
# One long launch takes the time of many sweeps, so they are also taken after each of those.
_SWEEPS_BETWEEN_SCRAPS = 16
_SWEEPS_OF_PATIENCE = 64

# Work that may need other work done first, which it yields. So recursion takes no Python stack.
Task: TypeAlias = Generator["Task", object, None]


class Patience(IntEnum):
    """The order in which nodes fire when no other can."""

    NONE = 0
    LOOP = 1
    CALL = 2  # After loops, which may bring more rows for its batch.
    GRADUAL = 3  # Its readers may soon have all that they want.
    HOARDING = 4  # The vectors in its outputs already take a chunk's worth of bytes.


class Onlooker:
    """Reads queues once they are whole."""

    is_awake = True

    def lose_reader(self) -> None:
        """It writes nothing."""

    def starved_queues(self) -> Iterable[Queue]:
        return ()

    def full_queues(self) -> Iterable[Queue]:
        return ()


class Node(ABC):
    """Writes some queues, until its input ends or nothing reads them."""

    def __init__(self, outputs: Sequence[Queue], must_finish: bool = False) -> None:
        self.inputs: list[Reader] = []
        self.outputs, self._must_finish = outputs, must_finish
        self.is_awake, self.is_finished, self.is_unread = True, False, False
        self.work: Task | None = None  # What an attempt has left for the scheduler to do.
        self.has_run_long = False  # Its last launch took many chunks, and gave only scraps.
        self.turns = 0  # Gradual nodes take theirs in rotation.
        for queue in outputs:
            queue.writer = self

    @abstractmethod
    def attempt(self, takes_scraps: bool) -> bool:
        """Do some work if there is enough. A node that has none at all falls asleep."""

    def patience(self) -> Patience:
        return Patience.NONE

    def is_hoarding(self, sizes: Sizes) -> bool:
        return any(queue.hoarded_bytes() > sizes.storage_bytes for queue in self.outputs)

    def finish(self) -> None:
        self.is_finished = True
        for reader in self.inputs:
            reader.close()
        for queue in self.outputs:
            queue.finish()

    def lose_reader(self) -> None:
        self.is_unread = not (self._must_finish or any(queue.readers for queue in self.outputs))

    def starved_queues(self) -> Iterable[Queue]:
        return ()

    def full_queues(self) -> Iterable[Queue]:
        return [queue for queue in self.outputs if queue.make_room() <= queue.end]


class Scheduler:
    def __init__(self, nodes: Sequence[Node]) -> None:
        """Producers come before their readers."""
        self._running = list(nodes)
        self._sweeps = 0
        self.has_run_long = False  # Whether a node did in the last sweep, and has more to do.

    @property
    def is_finished(self) -> bool:
        return not self._running

    def advance(self) -> None:
        while not self.sweep():
            self._grow_a_queue()

    def sweep(self) -> bool:
        """Whether anything could be done without growing a queue."""
        has_moved = self._sweep()
        if not has_moved or self.has_run_long or self._sweeps % _SWEEPS_OF_PATIENCE == 0:
            node = self._patient_turn(Patience.GRADUAL if has_moved else Patience.HOARDING)
            if node and node.work:
                _carry_out(node.work)
            return has_moved or node is not None
        return True

    def to_the_end(self) -> Task:
        while self._running:
            if self._sweep():
                continue
            if not (node := self._patient_turn(Patience.HOARDING)):
                self._grow_a_queue()
            elif node.work:
                yield node.work

    def _sweep(self) -> bool:
        self._sweeps += 1
        are_scraps_due = self.has_run_long or self._sweeps % _SWEEPS_BETWEEN_SCRAPS == 0
        has_moved = not are_scraps_due and self._visit(takes_scraps=False)
        return has_moved or self._visit(takes_scraps=True)

    def _visit(self, takes_scraps: bool) -> bool:
        for node in reversed(self._running):
            if node.is_unread and not node.is_finished:
                node.finish()
        has_moved = self.has_run_long = False
        for node in self._running:
            is_ready = node.is_awake and not node.is_finished and not node.patience()
            if is_ready and node.attempt(takes_scraps):
                has_moved = True
                if node.has_run_long and not node.is_finished:
                    takes_scraps = self.has_run_long = True
        before, self._running = self._running, [x for x in self._running if not x.is_finished]
        return has_moved or len(self._running) < len(before)

    def _patient_turn(self, most: Patience) -> Node | None:
        """Of those that hoard, the last goes first, since it frees what the others have made."""
        waiting = [
            (patience, -i if patience is Patience.HOARDING else node.turns, i, node)
            for i, node in enumerate(self._running)
            if node.is_awake and not node.is_unread and (patience := node.patience())
        ]
        ordered = (node for patience, *_, node in sorted(waiting) if patience <= most)
        return next((node for node in ordered if node.attempt(takes_scraps=True)), None)

    def _grow_a_queue(self) -> None:
        full = [(queue, node) for node in self._running for queue in node.full_queues()]
        for queue, writer in sorted(full, key=lambda pair: pair[0].slots):
            if _waits_for(_holders(queue), writer):
                if not queue.set_prefixes_aside():
                    queue.grow()
                return
        raise AssertionError("the plan is stuck, but not for lack of room")


def _carry_out(task: Task) -> None:
    stack = [task]
    try:
        while stack:
            if inner := next(stack[-1], None):
                stack.append(inner)
            else:
                stack.pop()
    finally:
        while stack:
            stack.pop().close()


def _holders(queue: Queue) -> Iterator[Party]:
    """The readers that are too far behind for a full queue to be given room."""
    middle = queue.base + (queue.end - queue.base) // 2 + 1
    return (owner for x, owner in queue.readers.items() if x.holds_entries and x.cursor <= middle)


def _waits_for(parties: Iterable[Party], target: Party) -> bool:
    pending, seen = list(parties), set()
    while pending:
        party = pending.pop()
        if party is target:
            return True
        if party not in seen:
            seen.add(party)
            pending += [queue.writer for queue in party.starved_queues() if queue.writer]
            pending += [holder for queue in party.full_queues() for holder in _holders(queue)]
    return False

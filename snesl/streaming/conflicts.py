"""Finds the cycles of waits that bounded queues cannot satisfy.

A cycle is such a *conflict* if one of its waits is late, or if its shifts do not cancel. The
scheduler would then grow the queues on it without limit.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from snesl.fuse.ports import InputPort
from snesl.searches import components
from snesl.stream_code.ir import Result
from snesl.streaming.needs import Goal, Late, Wait
from snesl.streaming.network import Party
from snesl.streaming.shifts import Combined
from snesl.streaming.waits import Waits

# How many appends a state remembers. Fewer is safe, and is tried if the states get too many.
MOST_HALVES = (4, 2, 1)
_STATES_PER_PARTY = 24

# The appends are those that are known to be still in their first half.
State: TypeAlias = tuple[Party, Goal, tuple[int, ...]]
Edge: TypeAlias = tuple[State, Wait, State]
Graph: TypeAlias = dict[State, list[Edge]]


@dataclass(frozen=True, slots=True)
class Conflict:
    """The cycle starts with its late wait, if it has one."""

    waiter: Party
    cycle: tuple[Wait, ...]
    out_of_step: Combined | None = None

    @property
    def printed_later(self) -> Result | None:
        """The part of the result that waits for an earlier part, if that is the trouble."""
        if self.cycle[0].late is Late.PRINT_ORDER:
            return self.waiter.result
        *_, before, last = self.cycle
        is_in_line = self.cycle[0].late and last.party.result and not last.held_by
        return before.party.result if is_in_line else None

    @property
    def forks(self) -> list[Wait]:
        """Where a writer that is dragged by one reader is held up by another."""
        pairs = zip((self.cycle[-1], *self.cycle), self.cycle, strict=False)
        return [wait for before, wait in pairs if wait.held_by and not before.held_by]


def conflicts(
    waits: Waits, is_unbounded: Callable[[InputPort], bool], halves: list[int]
) -> Iterator[Conflict]:
    """Those nearest the arguments first. A port for which the queue may grow holds up nothing.

    `halves` starts as `MOST_HALVES`, and loses each number that has once been too many.
    """
    inner, component = _cycles(_explore(waits, is_unbounded, set(), 0))
    if not any(_found_in(waits, inner, component)):
        return
    on_cycles = (wait for out in inner.values() for _, wait, _ in out)
    appends = {wait.side[0] for wait in on_cycles if wait.side and wait.side[1] == 1}
    if appends:  # Some of the cycles may need an append to be in both halves at once.
        while not (graph := _explore(waits, is_unbounded, appends, halves[0])):
            del halves[0]
        inner, component = _cycles(graph)
    yield from _found_in(waits, inner, component)


def _cycles(edges: Graph) -> tuple[Graph, dict[State, int]]:
    """The edges that lie on cycles, and each state's component."""
    component = components({state: [x[2] for x in out] for state, out in edges.items()})
    inner = {
        state: [edge for edge in out if component[edge[2]] == component[state]]
        for state, out in edges.items()
    }
    return inner, component


def _found_in(waits: Waits, inner: Graph, component: dict[State, int]) -> Iterator[Conflict]:
    explained, seen = set(), set()
    for out in inner.values():
        for source, wait, target in out:
            if wait.late and wait not in seen:
                seen.add(wait)
                explained.add(component[source])
                yield _late_conflict((wait, *_path(inner, target, source)))
    for state, out in inner.items():
        if out and component[state] not in explained:
            explained.add(component[state])
            if cycle := _uneven_cycle(inner, state):
                causes = waits.shifts.causes(sum(wait.shift for wait in cycle))
                yield Conflict(state[0], cycle, max(causes, key=lambda x: x.serial))


def _late_conflict(cycle: tuple[Wait, ...]) -> Conflict:
    """Of several parts of the result in a line, it blames the one whose reader holds a queue up.
    Each then gets a pass of its own at once, rather than by way of those of the earlier ones."""
    if cycle[0].late is Late.PRINT_ORDER:
        held = max((i for i, wait in enumerate(cycle) if wait.held_by), default=0)
        at = next((i for i in range(held, len(cycle)) if cycle[i].late is Late.PRINT_ORDER), 0)
        cycle = cycle[at:] + cycle[:at]
    return Conflict(cycle[-1].party, cycle)


def _explore(
    waits: Waits, is_unbounded: Callable[[InputPort], bool], appends: set[int], most: int
) -> Graph:
    """Empty if remembering so many of these appends gives too many states."""
    edges: Graph = {}
    parties = waits.network.parties
    pending: deque[State] = deque((party, Goal.THROUGH, ()) for party in parties)
    while pending:
        if most > 1 and len(edges) > _STATES_PER_PARTY * len(parties):
            return {}
        if (state := pending.popleft()) not in edges:
            edges[state] = []
            for wait in waits.of(state[0], state[1]):
                if _is_possible(wait, state[2]) and not (
                    wait.held_by and is_unbounded(wait.held_by)
                ):
                    halves = _halves_after(wait, state[2], appends)[:most]
                    edges[state].append((state, wait, (wait.party, wait.goal, (*sorted(halves),))))
                    pending.append(edges[state][-1][2])
    return edges


def _is_possible(wait: Wait, halves: tuple[int, ...]) -> bool:
    """Nothing waits for the second side of an append that has not got there."""
    return bool(wait.held_by or not wait.side or wait.side[1] == 0 or wait.side[0] not in halves)


def _halves_after(wait: Wait, halves: tuple[int, ...], appends: set[int]) -> list[int]:
    """The latest first."""
    if wait.late:
        return []
    kept = (x for x in halves if not wait.side or x != wait.side[0])
    return [x for x in dict.fromkeys([*reversed(wait.first_halves), *kept]) if x in appends]


def _tree(edges: Graph, root: State) -> dict[State, tuple[Wait, ...]]:
    """A shortest path to each state."""
    paths: dict[State, tuple[Wait, ...]] = {root: ()}
    pending = deque([root])
    while pending:
        for source, wait, target in edges[pending.popleft()]:
            if target not in paths:
                paths[target] = (*paths[source], wait)
                pending.append(target)
    return paths


def _path(edges: Graph, start: State, end: State) -> tuple[Wait, ...]:
    return _tree(edges, start)[end]


def _uneven_cycle(edges: Graph, root: State) -> tuple[Wait, ...] | None:
    paths = _tree(edges, root)
    shift = {state: sum(wait.shift for wait in path) for state, path in paths.items()}
    for state in paths:
        for _, wait, target in edges[state]:
            if shift[state] + wait.shift != shift[target]:
                back = _path(edges, target, root)
                walks = ((*paths[state], wait, *back), (*paths[target], *back))
                return _simple(next(x for x in walks if sum(each.shift for each in x)))
    return None


def _simple(walk: tuple[Wait, ...]) -> tuple[Wait, ...]:
    """An uneven cycle within an uneven walk that passes no party twice."""
    seen: dict[Party, int] = {}
    for i, wait in enumerate(walk):
        if wait.party in seen:
            first = seen[wait.party] + 1
            loop, rest = walk[first : i + 1], walk[:first] + walk[i + 1 :]
            return _simple(loop if sum(x.shift for x in loop) else rest)
        seen[wait.party] = i
    return walk

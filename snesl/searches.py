"""Searches of a directed graph that is given by what follows each vertex."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

V = TypeVar("V", bound=Hashable)


def closure(starts: Iterable[V], following: Callable[[V], Iterable[V]]) -> list[V]:
    """The starts, and all that they lead to."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for vertex in found:
        new = [x for x in dict.fromkeys(following(vertex)) if x not in seen]
        seen.update(new)
        found += new
    return found


def cycle_breakers(starts: Iterable[V], following: Callable[[V], Iterable[V]]) -> set[V]:
    """Enough of the vertices that every cycle has one."""
    is_active: dict[V, bool] = {}
    breakers: set[V] = set()

    def visit(vertex: V) -> None:
        if vertex not in is_active:
            is_active[vertex] = True
            for target in following(vertex):
                visit(target)
            is_active[vertex] = False
        elif is_active[vertex]:
            breakers.add(vertex)

    for start in starts:
        visit(start)
    return breakers


def components(following: Mapping[V, Iterable[V]]) -> dict[V, int]:
    """Numbers the strongly connected components (Tarjan)."""
    low: dict[V, int] = {}
    component: dict[V, int] = {}
    stack: list[V] = []

    def visit(vertex: V) -> None:
        low[vertex] = number = len(low)
        stack.append(vertex)
        for target in following[vertex]:
            if target not in low:
                visit(target)
            if target not in component:
                low[vertex] = min(low[vertex], low[target])
        while low[vertex] == number and vertex not in component:
            component[stack.pop()] = number

    for vertex in following:
        if vertex not in low:
            visit(vertex)
    return component

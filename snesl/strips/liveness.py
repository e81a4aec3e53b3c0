"""The values of a strip that its results, checks and loops depend on."""

from __future__ import annotations

from collections.abc import Iterator

from snesl.strips.graph import Assume, Event, Exit, Graph, Keep, Limit, Loop, Node, Scope, reached


def events_of(g: Graph) -> list[Event]:
    return [*_events(g.run), *_events(g.block)]


def live_nodes(items: list[list[Node]], events: list[Event]) -> set[Node]:
    return reached([*(x for item in items for x in item), *_roots(events)])


def _events(scope: Scope) -> Iterator[Event]:
    for event in scope.events:
        yield event
        if isinstance(event, Loop):
            yield from _events(event.body)


def _roots(events: list[Event]) -> Iterator[Node]:
    for event in events:
        match event:
            case Assume():
                yield from (event.node, event.guard)
            case Exit():
                yield event.condition
            case Keep():
                yield event.value
            case Limit():
                yield from (event.claim.base, event.guard)
            case Loop():
                yield from (x for each in event.carried for x in (each.initial, each.next))
                yield from [event.trips] if event.trips else []

"""How many trips the loops of a function may take before it leaves its row to the flat version."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import (
    Apply,
    Check,
    Constant,
    Counted,
    Distribute,
    Function,
    Kept,
    Node,
    Rate,
    Recurrence,
    Reduce,
    Scan,
    State,
    Stream,
    is_within,
    lineage,
)

# A plain loop loses to the flat version's SIMD beyond this length, so each trip of a longer one is
# charged this many times. Other loops are no faster when flat, and leave only to spread the load.
SHORT_LOOP = 32
NEST_BUDGET = 1 << 15
LARGEST_UNCHARGED = 128


def own_nodes(results: Sequence[Node]) -> list[Node]:
    """Of a function, without those of its callees and of the uniform values that it reads."""
    return reachable(results, _is_own)


def _is_own(node: Node) -> bool:
    return not (isinstance(node, Function) or (isinstance(node, Stream) and node.is_uniform))


def constant_length(link: Counted) -> int | None:
    return int(link.length.value) if isinstance(link.length, Constant) else None


def trips(rate: Rate) -> int:
    """For one row of the function. An unknown length counts as too many to leave uncharged."""
    links = (x for x in lineage(rate) if isinstance(x, Counted))
    return math.prod(LARGEST_UNCHARGED + 1 if x is None else x for x in map(constant_length, links))


def walked_links(nodes: Sequence[Node]) -> list[Rate]:
    """The loops that are sequential in any version, and so are never charged."""
    states = [x for x in nodes if isinstance(x, State)]
    links: list[Rate] = [x.rate for x in nodes if isinstance(x, Kept)]
    for state in states:
        walk = state.source
        links.append(walk.descriptor.elements if isinstance(walk, Recurrence) else state.rate)
    return [next(x for x in lineage(link) if isinstance(x, Counted)) for link in links]


def plain_links(nodes: Sequence[Node]) -> set[Rate]:
    """The innermost loops that only fold by primitives."""
    loops = [x for x in nodes if isinstance(x, Counted)]
    others = {outer for link in loops for outer in lineage(link.rows)}
    for node in nodes:
        if isinstance(node, Scan | Reduce):
            is_plain = isinstance(node, Reduce) and isinstance(node.monoid.operator, str)
            others.update(() if is_plain else lineage(node.descriptor.elements))
    return {x for x in loops if x not in others}


def _loops(b: Builder, nodes: Sequence[Node]) -> list[Counted]:
    return [x for x in nodes if isinstance(x, Counted) and is_within(x, b.formal)]


def constant_trips(b: Builder, results: Sequence[Stream]) -> int | None:
    """Of all the folds in a function, if each has a constant length."""
    loops = _loops(b, own_nodes(results))
    return None if None in map(constant_length, loops) else sum(map(trips, loops))


def budget_of(b: Builder, results: Sequence[Stream], given: Mapping[Stream, Stream]) -> int | None:
    """`given` has the argument for each parameter. Loops that are sure to be short need none."""
    nodes = own_nodes(results)
    free = walked_links(nodes)
    loops = [x for x in _loops(b, nodes) if x not in free]
    longest: dict[Rate, int] = {x: _longest(x.length, given) for x in loops}
    most_trips = [math.prod([longest.get(x, 1) for x in lineage(link)]) for link in loops]
    if sum(most_trips) <= LARGEST_UNCHARGED:
        return None
    return SHORT_LOOP * len(loops) if plain_links(nodes).issuperset(loops) else NEST_BUDGET


def _longest(length: Stream, given: Mapping[Stream, Stream], depth: int = 8) -> int:
    """A bound on a length, such as that of `v[i:i + 8]` or `take(3, v)`. It is too many to leave
    uncharged where there is none, or where the length varies and may pass a short loop's."""
    unknown = LARGEST_UNCHARGED + 1

    def of(*streams: Stream) -> list[int]:
        return [_longest(x, given, depth - 1) if depth else unknown for x in streams]

    match given.get(length, length):
        case Constant(value=value):
            return max(int(value), 0)
        case Check(value=inner) | Distribute(value=inner):
            return of(inner)[0]
        case Apply(primitive="max", args=args):
            return max(of(*args))
        case Apply(primitive="select", args=(_, yes, no)):
            return max(of(yes, no))
        case Apply(primitive="min", args=args) if (least := min(of(*args))) <= SHORT_LOOP:
            return least
    return unknown

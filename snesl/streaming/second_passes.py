"""Finds the ranges that are gone through again, since their elements need a fold of themselves.

    let s = &n; total = sum(s) in {x + total : x in s}

No queue holds such a sequence, so the analysis of queues does not see it.
"""

from __future__ import annotations

from collections.abc import Iterator

from snesl.source import Span
from snesl.stream_code import ir as flat
from snesl.stream_code.graph import operands, reachable
from snesl.stream_code.ir import Node, Reduce


def awaited_folds(program: flat.Program) -> list[Span]:
    awaited: dict[Node, frozenset[Reduce]] = {}
    found: dict[Span | None, None] = {}
    for node in reachable(program.roots):
        folds = frozenset[Reduce]().union(*[awaited[x] for x in operands(node)])
        awaited[node] = folds | {node} if isinstance(node, Reduce) else folds
        if folds and (ranges := set(_ranges_under(node))):
            for fold in sorted(folds, key=lambda x: x.serial):
                if not ranges.isdisjoint(_lengths(fold.descriptor.links)):
                    found[fold.origin] = None
    return [x for x in found if x]


def _ranges_under(node: Node) -> Iterator[flat.Stream]:
    if isinstance(node, Reduce):
        yield from _lengths(tuple(flat.lineage(node.descriptor.elements)))
    elif isinstance(node, flat.Stream):
        yield from _lengths(tuple(flat.lineage(node.rate)))


def _lengths(links: tuple[Node, ...]) -> Iterator[flat.Stream]:
    """A range is known by its length, which is the same inside a branch."""
    for link in links:
        if isinstance(link, flat.Counted):
            length = link.length
            while isinstance(length, flat.Distribute) and not length.descriptor.depth:
                length = length.value
            yield length

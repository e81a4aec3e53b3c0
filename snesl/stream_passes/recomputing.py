"""Computes an entry of a row's vector where it is read, if that costs little more than a load.

Before:  both = tab(u ++ v)        x = both[i]
After:   x = if i < #u then u[i] else v[i - #u]

The vector is then stored only if something else needs it whole. One at the top level is left alone.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce

from snesl.primitives import PRIMITIVES
from snesl.stream_code.budgets import constant_length
from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import Visit, reachable
from snesl.stream_code.ir import (
    Address,
    Apply,
    Check,
    ComposedEnds,
    Copy,
    Counted,
    Descriptor,
    Distribute,
    Flagged,
    Join,
    Load,
    Node,
    Offsets,
    Pick,
    Program,
    Rate,
    Start,
    Stream,
    is_within,
)
from snesl.stream_code.patterns import entry_read_by, origin_of
from snesl.stream_code.transport import ImmovableError, Transport

_MOST_COST = 12  # In additions.
_COST_OF_A_LOAD = 2
_MOST_PIECES = 4


def recompute_cheap_vectors(b: Builder, program: Program) -> Program:
    def rule(node: Node, visit: Visit) -> Stream | None:
        if isinstance(node, Apply):
            with suppress(ImmovableError):
                return _length_of_pieces(b, node, visit)
        if not isinstance(node, Load):
            return None
        load = b.rebuild(node, visit)
        with suppress(ImmovableError):
            return b.exactly_at(load.rate, _recomputed(b, load))
        return load

    return b.rewrite(program, rule)


def _recomputed(b: Builder, load: Load) -> Stream:
    address, way, index = entry_read_by(b, load)
    link = address.value.rate
    if not isinstance(link, Counted) or _cost(address.value, link) > _MOST_COST:
        raise ImmovableError
    if address.ends is b.ends(Descriptor.of(link)):
        value = Transport(b, Descriptor.of(link), way, rank=index).stream(address.value)
    else:
        value = _from_pieces(b, address, way, index)
    checked, _ = origin_of(index)
    if isinstance(checked, Check) and checked not in reachable([value], _is_scalar_code):
        raise ImmovableError  # All the entries are equal, but the index must still be in range.
    return value


def _few_pieces(rate: Rate) -> tuple[Counted, int]:
    if isinstance(rate, Counted) and 0 < (count := constant_length(rate) or 0) <= _MOST_PIECES:
        return rate, count
    raise ImmovableError


def _of_piece(b: Builder, pieces: Counted, number: int) -> Callable[[Stream], Stream]:
    rows = Descriptor(pieces.rows)
    return Transport(b, Descriptor.of(pieces), rows, rank=b.integer(number)).stream


def _length_of_pieces(b: Builder, length: Apply, visit: Visit) -> Stream:
    """As their sum, which needs no offsets."""
    match length.primitive, length.args:
        case "sub", (ComposedEnds(inner=Offsets() as inner) as ends, Start() as start):
            pieces, count = _few_pieces(visit(inner.rate))
            if start.ends is ends and visit(ends.outer) is b.ends(Descriptor.of(pieces)):
                each = (_of_piece(b, pieces, i)(visit(inner.length)) for i in range(count))
                return b.exactly_at(pieces.rows, reduce(partial(b.apply, pieces.rows, "add"), each))
    raise ImmovableError


def _from_pieces(
    b: Builder, address: Address, way: Descriptor, index: Stream, first: int = 0
) -> Stream:
    """Of a vector that is a few others end to end. The index counts from the piece `first`."""
    link = address.value.rate
    assert isinstance(link, Counted)
    pieces, count = _few_pieces(link.rows)
    if address.ends is not b.ends(Descriptor(pieces.rows, (pieces, link))):
        raise ImmovableError
    of_piece = _of_piece(b, pieces, first)

    def entry(to: Descriptor, rank: Stream) -> Stream:
        return Transport(b, Descriptor.of(link), to, of_piece, rank=rank).stream(address.value)

    if first == count - 1:
        return entry(way, index)
    length = b.distribute(way, of_piece(link.length))
    taken, skipped = b.branches(way.elements, b.apply(way.elements, "lt", index, length))
    inside, beyond = Descriptor.of(taken), Descriptor.of(skipped)
    rest = b.distribute(beyond, b.apply(way.elements, "sub", index, length))
    later = _from_pieces(b, address, way + beyond, rest, first + 1)
    return b.join(taken, entry(way + inside, b.distribute(inside, index)), later, skipped)


def _is_scalar_code(node: Node) -> bool:
    return isinstance(node, Apply | Check | Copy | Distribute | Flagged | Join | Load)


def _cost(value: Stream, link: Counted) -> int:
    def is_own(node: Node) -> bool:
        return isinstance(node, Stream) and is_within(node.rate, link)

    def cost(node: Node) -> int:
        if isinstance(node, Apply):
            return PRIMITIVES[node.primitive].cost
        if isinstance(node, Load | Join):
            return _COST_OF_A_LOAD
        return _MOST_COST + 1 if isinstance(node, Pick) else 0

    nodes = reachable([value], lambda x: is_own(x) or (x is not link and x.serial > link.serial))
    return sum(map(cost, filter(is_own, nodes)))

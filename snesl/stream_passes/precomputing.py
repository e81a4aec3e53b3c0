"""Works out costly maths on the entries of an argument's vectors ahead of the loops that read them.

Before:  sum({cos(a.phi) * cos(b.phi) : (a, b) in pairs(e.Muon)})
After:   c = [cos(m.phi) : m in e.Muon]     sum({c[i] * c[j] : i < j})

The new vector is made over the flat column, in SIMD lanes, once for each entry. That is done only
for what a nest of loops needs, since it meets an entry many times. An entry may also be one of
either of two vectors, as in their `++`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace

from snesl.primitives import PRIMITIVES
from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import Visit, reachable
from snesl.stream_code.ir import (
    Address,
    Apply,
    Argument,
    Constant,
    Copy,
    Counted,
    Distribute,
    Function,
    Join,
    Load,
    Node,
    Program,
    Stream,
    lineage,
)
from snesl.stream_code.patterns import origin_of

_WORTH_A_COLUMN = 20  # In additions.


@dataclass(frozen=True, slots=True)
class _Entry:
    """A value that depends only on one entry of some vectors."""

    place: Hashable  # Equal for values of the same entry.
    columns: tuple[Stream, ...]  # The value for all the elements of each vector that it may be in.
    read: Callable[[Iterator[Stream]], Stream]  # That entry of other columns.
    is_costly: bool = False


def precompute_columns(b: Builder, program: Program) -> Program:
    entries: dict[Node, _Entry] = {}
    for node in reachable(program.roots, lambda x: not isinstance(x, Function)):
        if entry := _entry(b, node, entries):
            entries[node] = entry
    costly = {k: v for k, v in entries.items() if v.is_costly and isinstance(k, Apply)}
    wanted = {x for k, v in costly.items() if _loops_around(k) > 1 for x in v.columns}

    def rule(node: Node, visit: Visit) -> Node | None:
        if node not in costly or not wanted.issuperset(costly[node].columns):
            return None
        read: Stream = visit(costly[node].read(iter(costly[node].columns)))
        return read

    return b.rewrite(program, rule) if wanted else program


def _loops_around(stream: Stream) -> int:
    return sum(isinstance(x, Counted) for x in lineage(stream.rate))


def _entry(b: Builder, node: Node, entries: dict[Node, _Entry]) -> _Entry | None:
    match node:
        case Load():
            return _loaded(b, node)
        case Copy() if node.value in entries:
            return entries[node.value]
        case Distribute() if outer := entries.get(node.value):
            return replace(outer, read=lambda x: b.distribute(node.descriptor, outer.read(x)))
        case Join() if (yes := entries.get(node.then)) and (no := entries.get(node.otherwise)):
            return _Entry(
                (node.taken, yes.place, no.place),
                yes.columns + no.columns,
                lambda x: b.join(node.taken, yes.read(x), no.read(x), node.skipped),
            )
        case Apply():
            return _applied(b, node, entries)
    return None


def _loaded(b: Builder, load: Load) -> _Entry | None:
    address, way = origin_of(load.address)
    if not isinstance(address, Address) or address.is_uniform:
        return None
    if not isinstance(address.value, Argument):
        return None

    def read(columns: Iterator[Stream]) -> Stream:
        column = next(columns)
        stored = b.make(Address, address.rate, address.type, address.ends, column)
        return b.load(load.rate, column.type, b.distribute(way, stored), load.index)

    return _Entry((address.ends, load.index), (address.value,), read)


def _applied(b: Builder, node: Apply, entries: dict[Node, _Entry]) -> _Entry | None:
    varying = [x for x in node.args if not isinstance(x, Constant)]
    if not all(x in entries for x in varying) or len({entries[x].place for x in varying}) != 1:
        return None
    first = entries[varying[0]]

    def column(side: int) -> Stream:
        args = (entries[x].columns[side] if x in entries else x for x in node.args)
        rate = first.columns[side].rate
        return b.exactly_at(rate, b.apply(rate, node.primitive, *args))

    with b.at(node.origin):
        columns = tuple(map(column, range(len(first.columns))))
    is_costly = _is_costly(node) or any(entries[x].is_costly for x in varying)
    return replace(first, columns=columns, is_costly=is_costly)


def _is_costly(node: Apply) -> bool:
    is_product = node.primitive == "pow" and node.args[1].type.is_integer
    return PRIMITIVES[node.primitive].cost >= _WORTH_A_COLUMN and not is_product

"""Shapes of stream code that more than one stage looks for."""

from __future__ import annotations

from collections.abc import Sequence

from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import operands
from snesl.stream_code.ir import (
    Address,
    Apply,
    Call,
    Check,
    Copy,
    Deposit,
    Descriptor,
    Distribute,
    Join,
    Load,
    Node,
    Pick,
    Put,
    Reduce,
    Stream,
)
from snesl.stream_code.transport import ImmovableError


def scalar_operands(stream: Stream) -> tuple[Stream, ...] | None:
    """The operands of plain scalar code, which needs no position or queue; else None."""
    match stream:
        case Apply():
            return stream.args
        case Check():
            return (stream.value, stream.ok, *stream.shown)
        case Load():
            return (stream.address, stream.index)
        case Put():
            return (stream.address, stream.index, stream.value)
        case Copy():
            return (stream.value,)
        case Join():
            return (stream.taken.flag, stream.then, stream.otherwise)
        case Pick(source=Call() as call) if call.function.budget is None:
            return call.args
    return None


def origin_of(stream: Stream) -> tuple[Stream, Descriptor]:
    """The outer value that a stream hands down, and the way from that value's rate."""
    way = Descriptor(stream.rate)
    while isinstance(stream, Distribute):
        way, stream = stream.descriptor + way, stream.value
    return stream, way


def entry_read_by(b: Builder, load: Load) -> tuple[Address, Descriptor, Stream]:
    """The column of a row's vector, the way from that row to the load, and the index."""
    address, way = origin_of(load.address)
    if not isinstance(address, Address) or address.is_uniform:
        raise ImmovableError
    return address, way, _less(b, load.index, b.start(address.ends))


def _less(b: Builder, total: Stream, term: Stream) -> Stream:
    """What a sum is without one of its terms."""
    if total is term:
        return b.integer(0)
    if isinstance(total, Distribute):
        return b.distribute(total.descriptor, _less(b, total.value, term))
    if isinstance(total, Apply) and total.primitive == "add":
        for own, other in (total.args, total.args[::-1]):
            if origin_of(own)[0] is term:
                return other
    raise ImmovableError


def inner_fold(outer: Reduce) -> Reduce | None:
    """If this one only carries it on through outer rows, as for a `concat`."""
    first = outer.args[0]
    inner = first.source if isinstance(first, Pick) else None
    if isinstance(outer, Deposit) or not isinstance(inner, Reduce):
        return None
    picks = [(x.source, x.index) if isinstance(x, Pick) else None for x in outer.args]
    is_same = inner.monoid is outer.monoid and picks == [(inner, i) for i in range(len(picks))]
    return inner if is_same and inner.descriptor.rows is outer.descriptor.elements else None


def fold_depths(nodes: Sequence[Node]) -> dict[Node, int]:
    """The longest chain of folds that ends at each node. Folds of one depth are independent."""
    depths: dict[Node, int] = {}
    for node in nodes:
        deepest = max((depths.get(operand, 0) for operand in operands(node)), default=0)
        depths[node] = deepest + isinstance(node, Reduce)
    return depths

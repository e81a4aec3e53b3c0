"""Runs code that looks at one element of an argument's vectors at a time over the flat column.

Before:  d = counted(events, #e.Jet)     total = reduce(d, add, f(load(e.Jet.pt, start + rank(d))))
After:   total = reduce(the argument's own descriptor, add, f(pt))

So short rows fill SIMD lanes together, and a fold of their `concat` never visits a row. It does
this for folds and for `tab`, unless the code needs the element's rank or a value of its row.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from snesl.stream_code.builder import Builder, needs_inner_rows
from snesl.stream_code.graph import Visit
from snesl.stream_code.ir import (
    Address,
    Apply,
    Argument,
    Counted,
    Delimited,
    Descriptor,
    Load,
    Node,
    Offsets,
    Program,
    Rank,
    Reduce,
    Start,
    Stream,
    is_single,
)
from snesl.stream_code.patterns import entry_read_by, inner_fold
from snesl.stream_code.transport import ImmovableError, Transport


def read_flat_columns(b: Builder, program: Program) -> Program:
    moved = set[Node]()

    def rule(node: Node, visit: Visit) -> Node | None:
        if not isinstance(node, Address | Reduce):
            return None
        node = b.rebuild(node, visit)
        with suppress(ImmovableError):
            if isinstance(node, Address):
                return _stored_flat(b, node)
            moved.add(fold := _joined(b, node, moved) or _folded_flat(b, node))
            return fold
        return node

    def start(node: Node, visit: Visit) -> Node | None:
        ends = isinstance(node, Start) and isinstance(node.ends, Offsets) and node.ends
        own = ends and _argument_ends(ends.length)
        return b.start(own) if own else None

    return b.rewrite(b.rewrite(program, rule), start)


def _argument_ends(length: Stream) -> Argument | None:
    """If this is the length of each row of an argument."""
    match length:
        case Apply(primitive="sub", args=(Argument() as ends, Start() as start)):
            return ends if start.ends is ends else None
    return None


class _ToColumns(Transport):
    def __init__(self, b: Builder, link: Node) -> None:
        if not isinstance(link, Counted) or not (ends := _argument_ends(link.length)):
            raise ImmovableError
        self.ends, self.flat = ends, Descriptor.of(b.make(Delimited, link.rows, ends))
        super().__init__(b, Descriptor.of(link), self.flat, _refuse)

    def stream(self, stream: Stream) -> Stream:
        if isinstance(stream, Rank):
            raise ImmovableError
        if isinstance(stream, Load):
            with suppress(ImmovableError):
                return self._column(stream)
        return super().stream(stream)

    def _column(self, load: Load) -> Stream:
        address, way, index = entry_read_by(self._builder, load)
        is_own = address.ends is self.ends and isinstance(address.value, Argument)
        if not (is_own and way == self._old and index is self._builder.rank(way)):
            raise ImmovableError
        return address.value


def _refuse(stream: Stream) -> Stream:
    raise ImmovableError


def _stored_flat(b: Builder, address: Address) -> Stream:
    mover = _ToColumns(b, address.value.rate)
    if not isinstance(address.ends, Offsets) or address.ends.rate is not mover.flat.rows:
        raise ImmovableError
    value = b.exactly_at(mover.flat.elements, mover.stream(address.value))
    return b.make(Address, address.rate, address.type, mover.ends, value)


def _folded_flat(b: Builder, fold: Reduce) -> Reduce:
    mover = _ToColumns(b, fold.descriptor.links[0])
    descriptor = mover.flat + mover.descriptor(fold.descriptor.split(1)[1])
    return _over(b, fold, descriptor, tuple([mover.stream(x) for x in fold.args]))


def _joined(b: Builder, outer: Reduce, moved: set[Node]) -> Reduce | None:
    """A fold of folds as one, now that the inner needs no rows."""
    inner = inner_fold(outer)
    if inner not in moved or not inner or is_single(inner.descriptor.rows):
        return None
    whole = outer.descriptor + inner.descriptor
    return None if needs_inner_rows(whole, inner.args) else _over(b, inner, whole, inner.args)


def _over(b: Builder, fold: Reduce, descriptor: Descriptor, args: tuple[Stream, ...]) -> Reduce:
    return b.rebuild(replace(fold, descriptor=descriptor, args=args), lambda x: x)

"""The flattening rule for a `scatter` whose pairs all have one value.

Before:  scatter(v, {(i, x) : i in s})
After:   table = tab(v)                       storage that no other value names
         done  = all({put(table, i, x) : i in s | 0 <= i < #v})
         table                                read only once `done`

The order of the writes cannot matter, so no entry needs the time of its last one. It declines where
the values of one row may differ.
"""

from __future__ import annotations

from functools import partial

from snesl.flatten import vectors
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import Blank, Descriptor, Distribute, Put, Queued, Rate, Stream
from snesl.stream_code.values import Seq, Vec, leaves, parts, scalar, vector, with_leaves
from snesl_runtime.types import Scalar


def scatter(b: Builder, old: Vec, pairs: Seq, in_general: Vec) -> Vec:
    rate, elements = pairs.descriptor.rows, pairs.descriptor.elements
    index, values = scalar(parts(pairs.elements)[0]), leaves(parts(pairs.elements)[1])
    if not all(_is_of_row(x, rate) for x in values):
        return in_general
    unsigned = partial(b.convert, elements, Scalar.U64)
    length = b.distribute(pairs.descriptor, old.length)
    inside, _ = b.branches(elements, b.apply(elements, "lt", unsigned(index), unsigned(length)))
    kept = Descriptor.of(inside)
    at_pairs, index = partial(b.distribute, pairs.descriptor + kept), b.distribute(kept, index)

    def put(address: Stream, start: Stream, value: Stream) -> Stream:
        place = b.apply(inside, "add", at_pairs(start), index)
        return b.make(Put, inside, Scalar.U64, at_pairs(address), place, b.distribute(kept, value))

    # Two copies are the same storage just when the same is written to both.
    owners = [put(b.constant(Scalar.U64, 0), b.integer(0), x).serial for x in values]
    start, addresses = _copied(b, vectors.contents(b, rate, old), owners)
    written: Stream = b.constant(Scalar.BOOL, True)
    for address, value in zip(addresses, values, strict=True):
        is_put = b.apply(inside, "ne", put(address, start, value), 0)
        written = b.apply(inside, "and", written, is_put)
    (done,) = b.reduce(pairs.descriptor + kept, b.primitive_monoid("and", Scalar.BOOL), [written])
    filled = [b.apply(rate, "select", done, address, 0) for address in addresses]
    return vector(with_leaves(old, [start, old.length, *filled]))


def _is_of_row(stream: Stream, rows: Rate) -> bool:
    while isinstance(stream, Distribute) and stream.rate is not rows:
        stream = stream.value
    return stream.is_uniform or stream.rate is rows


def _copied(b: Builder, old: Seq, owners: list[int]) -> tuple[Stream, list[Stream]]:
    """Where each row starts, and the address of each column."""
    rate, pairs = old.descriptor.elements, zip(leaves(old.elements), owners, strict=True)
    blanks = with_leaves(old.elements, [b.make(Blank, rate, x.type, x, n) for x, n in pairs])
    table, rows = vectors.tab(b, Seq(old.descriptor, blanks)), old.descriptor.rows
    # A queue may move its entries between two readers, so only one may ask where they lie.
    return table.start, [b.make(Queued, rows, x.type, x, None) for x in leaves(table.storage)]

"""Finds the scalars of a loop's state that are the same after every round.

In `loop g = first for … do [[f(x) : x in row] : row in g]` all are, but the address of the values.
The address of the rows' ends counts too, since the same ends lie there. So the steps that work out
shapes from these need not be repeated.
"""

from __future__ import annotations

from collections.abc import Iterator

from snesl.flatten import vectors
from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import Apply, Check, Constant, Counted, Descriptor, Given, Rate, Stream
from snesl.stream_code.values import Ragged, Storage, Value, Vec, leaves, parts, vector
from snesl_runtime.plan import Slot


def settled(b: Builder, state: Value, following: Value) -> tuple[int, ...]:
    """By their numbers, for a loop with one row."""
    same_ends = {x for old, new in _vectors(state, following) for x in _same_ends(b, old, new)}
    return tuple(
        number
        for number, (old, new) in enumerate(zip(leaves(state), leaves(following), strict=True))
        if _unchecked(new) is old or old in same_ends or not _depends_on_state(new)
    )


def _depends_on_state(stream: Stream) -> bool:
    return any(isinstance(x, Given) and x.slot is Slot.STATE for x in reachable([stream]))


def _vectors(old: Value, new: Value) -> Iterator[tuple[Vec, Vec]]:
    if isinstance(old, dict):
        for key, part in old.items():
            yield from _vectors(part, parts(new)[key])
    elif isinstance(old, Vec):
        yield old, vector(new)


def _same_ends(b: Builder, old: Vec, new: Vec) -> Iterator[Stream]:
    """The addresses of ends in the old vector's storage, at the levels whose lengths it keeps."""
    if new.source and new.source.descriptor.rows is b.top:
        before = vectors.seq(b, b.top, old)
        if before.descriptor == new.source.descriptor:
            rate = before.descriptor.elements
            yield from _same_inside(b, rate, old.storage, before.elements, new.source.elements)


def _same_inside(
    b: Builder, rate: Rate, storage: Storage, old: Value, new: Value
) -> Iterator[Stream]:
    if isinstance(storage, dict):
        for key, part in storage.items():
            yield from _same_inside(b, rate, part, parts(old)[key], parts(new)[key])
    elif isinstance(storage, Ragged):
        before, after = vectors.seq(b, rate, vector(old)), vectors.contents(b, rate, vector(new))
        if _length(after.descriptor) is vector(old).length:
            yield storage.ends
        if before.descriptor == after.descriptor:
            inner = before.descriptor.elements
            yield from _same_inside(b, inner, storage.inner, before.elements, after.elements)


def _length(descriptor: Descriptor) -> Stream | None:
    match descriptor.links:
        case (Counted(length=length),):
            return _unclamped(length)
    return None


def _unclamped(length: Stream) -> Stream:
    match _unchecked(length):
        case Apply(primitive="max", args=(inner, Constant(value=0))):
            return _unclamped(inner)
        case bare:
            return bare


def _unchecked(stream: Stream) -> Stream:
    while isinstance(stream, Check):
        stream = stream.value
    return stream

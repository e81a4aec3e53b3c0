"""A sequence in serial code is a *source*: it writes the loop that gives its elements to a reader.

So a chain of maps and filters is one loop, and only `tab` stores anything.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, cast

from snesl import failures
from snesl.flatten import vectors
from snesl.serial.writer import Writer
from snesl.stream_code.ir import Stream
from snesl.stream_code.values import Value, Vec, scalar, vector
from snesl_runtime import types
from snesl_runtime.types import Key, Type, is_eager, members


@dataclass(frozen=True, slots=True)
class Reader:
    take: Callable[[Local], None]
    # As `take` where the flag is set, but with no branch. The element is harmless either way.
    take_if: Callable[[Local, Stream], None] | None = None


@dataclass(frozen=True, slots=True)
class Source:
    feed: Callable[[Reader], None]
    length: Stream | None = None
    most: Stream | None = None  # A bound on the length.
    at: Lookup | None = None  # The element of a rank.
    vector: Vec | None = None  # Where all of it is stored already.
    items: Sequence[Callable[[], Local]] | None = None  # Its few elements, one by one.
    pieces: Callable[[Callable[[Source], None]], None] | None = None  # What was joined to make it.
    is_cheap: bool = False  # To read again.


Local: TypeAlias = Value | Source | dict[Key, "Local"]
Lookup: TypeAlias = Callable[[Stream], Local]


def source(value: Local) -> Source:
    assert isinstance(value, Source)
    return value


def eager(value: Local) -> Value:
    return cast(Value, value)


def as_scalar(value: Local) -> Stream:
    return scalar(eager(value))


def as_vector(value: Local) -> Vec:
    return vector(eager(value))


def fields(value: Local) -> dict[Key, Local]:
    assert isinstance(value, dict)
    return cast(dict[Key, Local], value)


def tupled(*parts: Local) -> Local:
    result: dict[Key, Local] = dict(enumerate(parts))
    return result


def ranked(
    w: Writer,
    length: Stream,
    at: Lookup,
    stored: Vec | None = None,
    is_cheap: bool = False,
) -> Source:
    def feed(reader: Reader) -> None:
        w.count(length, lambda rank: reader.take(at(rank)))

    return Source(feed, length, length, at, stored, is_cheap=is_cheap)


def streamed(w: Writer, value: Local, type_: Type) -> Local:
    """A source for each vector of `value` for which the type has a sequence."""
    if is_eager(type_):
        return value
    if isinstance(type_, types.Tuple | types.Record):
        return {key: streamed(w, fields(value)[key], t) for key, t in members(type_).items()}
    assert isinstance(type_, types.Sequence)
    handle, element = as_vector(value), type_.element

    def at(rank: Stream) -> Local:
        position = w.apply("add", handle.start, rank)
        return streamed(w, vectors.read(w.b, w.rate, handle.storage, position), element)

    return ranked(w, handle.length, at, handle, is_cheap=True)


def listed(w: Writer, items: Sequence[Callable[[], Local]]) -> Source:
    def feed(reader: Reader) -> None:
        for item in items:
            reader.take(item())

    length = w.b.integer(len(items))
    return Source(feed, length, length, items=items)


def joined(
    pieces: Callable[[Callable[[Source], None]], None],
    length: Stream | None = None,
    most: Stream | None = None,
) -> Source:
    return Source(lambda reader: pieces(lambda x: x.feed(reader)), length, most, pieces=pieces)


def appended(w: Writer, first: Source, second: Source) -> Source:
    def pieces(take: Callable[[Source], None]) -> None:
        take(first)
        take(second)

    def total(a: Stream | None, b: Stream | None) -> Stream | None:
        if not (a and b):
            return None
        both = w.apply("add", a, b)  # A range may be so long that this wraps.
        return w.b.check(w.rate, both, w.apply("ge", both, 0), failures.TOO_LONG)

    return joined(pieces, total(first.length, second.length), total(first.most, second.most))


def concatenated(outer: Source, is_filter: bool) -> Source:
    """In a filter, no inner sequence has two elements."""
    if is_filter:
        return Source(joined(_inner_sequences(outer)).feed, most=outer.most)
    return joined(_inner_sequences(outer))


def _inner_sequences(outer: Source) -> Callable[[Callable[[Source], None]], None]:
    return lambda take: outer.feed(Reader(lambda inner: take(source(inner))))


def mapped(w: Writer, old: Source, change: Callable[[Local], Local]) -> Source:
    if old.items is not None:
        return listed(w, [_composed(change, item) for item in old.items])
    if (at := old.at) and old.length:
        return ranked(w, old.length, lambda rank: change(at(rank)))

    def feed(reader: Reader) -> None:
        old.feed(Reader(lambda element: reader.take(change(element))))

    return Source(feed, old.length, old.most)


def _composed(change: Callable[[Local], Local], item: Callable[[], Local]) -> Callable[[], Local]:
    return lambda: change(item())


def count(w: Writer, elements: Source) -> Stream:
    if elements.length:
        return elements.length
    total = w.declare(w.b.integer(0))

    def add(amount: Stream | int) -> None:
        w.set([total], [w.apply("add", w.get(total), amount)])

    def take_if(_: Local, flag: Stream) -> None:
        add(w.b.convert(w.rate, total.type, flag))

    elements.feed(Reader(lambda _: add(1), take_if))
    return w.get(total)


def enumerated(w: Writer, old: Source) -> Source:
    if (at := old.at) and old.length:
        return ranked(w, old.length, lambda rank: tupled(rank, at(rank)))

    def feed(reader: Reader) -> None:
        counter = w.declare(w.b.integer(0))

        def take(element: Local) -> None:
            rank = w.get(counter)
            w.set([counter], [w.apply("add", rank, 1)])
            reader.take(tupled(rank, element))

        old.feed(Reader(take))

    return Source(feed, old.length, old.most)

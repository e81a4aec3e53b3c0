"""How a value of each type is spread over streams."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from snesl.stream_code.ir import Descriptor, Stream
from snesl_runtime.types import Key, Record, Scalar, Sequence, Type, Vector, members
from snesl_runtime.types import Tuple as TupleType


@dataclass(frozen=True, slots=True)
class Seq:
    """A sequence for each row of the descriptor. `elements` is at its elements' rate."""

    descriptor: Descriptor
    elements: Value
    halves: tuple[Seq, Seq] | None = None  # What was appended, which a fold can read instead.
    vector: Vec | None = None  # Where all of it is stored already.


@dataclass(frozen=True, slots=True)
class Rereadable(Seq):
    """Its elements come straight from memory, so its `tab` is needed only to index them."""


@dataclass(frozen=True, slots=True)
class Cells:
    """The storage of scalars. As a value, it is the bare address of a column."""

    address: Stream
    type: Scalar


@dataclass(frozen=True, slots=True)
class Ragged:
    """The storage of vectors: a column of their ends, and the storage of their elements."""

    ends: Stream
    width: Stream  # The length of every one of them, if that is known to be the same; else -1.
    inner: Storage


Storage: TypeAlias = Cells | Ragged | dict[Key, "Storage"]


@dataclass(frozen=True, slots=True)
class Vec:
    """A handle to `length` entries of storage from position `start`. Copying it copies no entry."""

    start: Stream
    length: Stream
    storage: Storage
    source: Seq | None = None  # What `tab` was given, for a vector that is only the result.


Value: TypeAlias = Stream | Seq | Vec | Cells | dict[Key, "Value"]


def scalar(value: Value) -> Stream:
    assert isinstance(value, Stream)
    return value


def sequence(value: Value) -> Seq:
    assert isinstance(value, Seq)
    return value


def vector(value: Value) -> Vec:
    assert isinstance(value, Vec)
    return value


def parts(value: Value) -> dict[Key, Value]:
    assert isinstance(value, dict)
    return value


def holds(value: Value, kind: type[Seq | Vec]) -> bool:
    if isinstance(value, dict):
        return any(holds(part, kind) for part in value.values())
    return isinstance(value, kind)


def leaves(value: Value | Storage) -> list[Stream]:
    """The streams of an eager value, in an order that depends on its type alone."""
    match value:
        case dict():
            return [leaf for key in sorted(value) for leaf in leaves(value[key])]
        case Vec():
            return [value.start, value.length, *leaves(value.storage)]
        case Ragged():
            return [value.ends, value.width, *leaves(value.inner)]
        case Cells():
            return [value.address]
    return [scalar(value)]


def addresses(value: Value, bare: bool = True) -> list[bool]:
    """Which of its leaves are addresses: those in handles, and perhaps those outside them."""
    if isinstance(value, dict):
        return [x for key in sorted(value) for x in addresses(value[key], bare)]
    if isinstance(value, Vec):
        return [False, False, *(x.type is Scalar.U64 for x in leaves(value.storage))]
    return [bare and isinstance(value, Cells)]


def with_leaves(shape: Value, streams: Iterable[Stream]) -> Value:
    """A value like `shape`, made of other streams."""
    return _refill(shape, iter(streams))


def _refill(shape: Value, streams: Iterator[Stream]) -> Value:
    if isinstance(shape, dict):
        return {key: _refill(shape[key], streams) for key in sorted(shape)}
    if isinstance(shape, Vec):
        return Vec(next(streams), next(streams), _refill_storage(shape.storage, streams))
    return Cells(next(streams), shape.type) if isinstance(shape, Cells) else next(streams)


def _refill_storage(shape: Storage, streams: Iterator[Stream]) -> Storage:
    if isinstance(shape, dict):
        return {key: _refill_storage(shape[key], streams) for key in sorted(shape)}
    if isinstance(shape, Ragged):
        return Ragged(next(streams), next(streams), _refill_storage(shape.inner, streams))
    return Cells(next(streams), shape.type)


def map_leaves(change: Callable[..., Stream], *values: Value) -> Value:
    """Combine eager values of one type, stream by stream."""
    return with_leaves(values[0], map(change, *map(leaves, values)))


def map_value(
    on_stream: Callable[..., Stream], on_sequence: Callable[..., Value], *values: Value
) -> Value:
    """As `map_leaves`, for any type. Sequences are passed whole."""
    first = values[0]
    if isinstance(first, dict):
        return {k: map_value(on_stream, on_sequence, *(parts(v)[k] for v in values)) for k in first}
    return on_sequence(*values) if isinstance(first, Seq) else map_leaves(on_stream, *values)


def eager_value(type_: Type, leaf: Callable[[Scalar], Stream]) -> Value:
    """A value with a vector for each sequence. `leaf` is called in the order of `leaves`."""
    match type_:
        case Scalar():
            return leaf(type_)
        case Vector() | Sequence():
            return Vec(leaf(Scalar.I64), leaf(Scalar.I64), _storage(type_.element, leaf))
        case TupleType() | Record():
            types = members(type_)
            return {key: eager_value(types[key], leaf) for key in sorted(types)}


def _storage(type_: Type, leaf: Callable[[Scalar], Stream]) -> Storage:
    if isinstance(type_, Scalar):
        return Cells(leaf(Scalar.U64), type_)
    if isinstance(type_, Vector | Sequence):
        return Ragged(leaf(Scalar.U64), leaf(Scalar.I64), _storage(type_.element, leaf))
    types = members(type_)
    return {key: _storage(types[key], leaf) for key in sorted(types)}

"""Stores a source as a vector in the thread's arena, laid out as every other vector is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from snesl.fuse.ir import Variable
from snesl.serial.ir import Service
from snesl.serial.sources import Local, Reader, Source, as_scalar, eager, fields, source, streamed
from snesl.serial.writer import Writer
from snesl.stream_code.ir import Stream
from snesl.stream_code.values import Cells, Ragged, Storage, Value, Vec
from snesl_runtime import types
from snesl_runtime.types import Key, Scalar, Type, is_eager, members

_FIRST_CAPACITY = 8


def stored(w: Writer, value: Local, type_: Type) -> Value:
    """With a vector for each sequence. `sources.streamed` is the way back."""
    if is_eager(type_):
        return eager(value)
    if isinstance(type_, types.Tuple | types.Record):
        return {key: stored(w, fields(value)[key], t) for key, t in members(type_).items()}
    assert isinstance(type_, types.Sequence)
    return source(value).vector or tabulated(w, source(value), type_.element)


def tabulated(w: Writer, elements: Source, type_: Type) -> Vec:
    """In storage of its own."""
    level = _Level(w, type_, elements.most)
    level.extend(elements, has_room=elements.most is not None)
    return Vec(w.b.integer(0), w.get(level.count), level.storage())


@dataclass(frozen=True, slots=True)
class _Column:
    address: Variable
    type: Scalar
    inner: _Level | None = None  # Where it holds the ends of vectors.


_Columns: TypeAlias = _Column | dict[Key, "_Columns"]


class _Level:
    """The columns of one level of nesting, which grow together."""

    def __init__(self, w: Writer, type_: Type, capacity: Stream | None = None) -> None:
        capacity = capacity or w.b.integer(_FIRST_CAPACITY)
        self._w, self._type = w, type_
        self._all: list[_Column] = []
        self.count, self._capacity = w.declare(w.b.integer(0)), w.declare(capacity)
        self._columns = self._allocate(type_, capacity)

    def _allocate(self, type_: Type, capacity: Stream) -> _Columns:
        if isinstance(type_, types.Tuple | types.Record):
            return {key: self._allocate(part, capacity) for key, part in members(type_).items()}
        w, entry = self._w, type_ if isinstance(type_, Scalar) else Scalar.I64
        (address,) = w.invoke(Service.ALLOCATE, [capacity, w.b.integer(entry.size)], [Scalar.U64])
        inner = None if isinstance(type_, Scalar) else _Level(w, type_.element)
        self._all.append(_Column(w.declare(address), entry, inner))
        return self._all[-1]

    def extend(self, elements: Source, has_room: bool = False) -> None:
        if elements.most and not has_room:
            self._reserve(elements.most)
            has_room = True
        if elements.vector and not any(column.inner for column in self._all):
            self._copy(elements.vector)
        elif elements.pieces:
            elements.pieces(lambda piece: self.extend(piece, has_room))
        else:
            is_flat = not any(column.inner for column in self._all)

            def push(element: Local, flag: Stream | None = None) -> None:
                self._push(element, has_room, flag)

            elements.feed(Reader(push, push if is_flat else None))

    def _reserve(self, more: Stream) -> None:
        w = self._w
        count = w.get(self.count)

        def enlarge() -> None:
            w.invoke(Service.CHARGE, [more])
            capacity = w.apply("add", w.apply("mul", count, 2), more)
            for column in self._all:
                args = [w.get(column.address), capacity, w.b.integer(column.type.size)]
                w.set([column.address], w.invoke(Service.ENLARGE, args, [Scalar.U64]))
            w.set([self._capacity], [capacity])

        w.branch(w.apply("gt", more, w.apply("sub", w.get(self._capacity), count)), enlarge)

    def _copy(self, old: Vec) -> None:
        w = self._w
        count = w.get(self.count)

        def copy(columns: _Columns, storage: Storage) -> None:
            if isinstance(columns, dict) and isinstance(storage, dict):
                for key, part in columns.items():
                    copy(part, storage[key])
                return
            assert isinstance(columns, _Column) and isinstance(storage, Cells)
            places = [w.get(columns.address), count, storage.address, old.start]
            w.invoke(Service.COPY, [*places, old.length, w.b.integer(columns.type.size)])

        copy(self._columns, old.storage)
        w.set([self.count], [w.apply("add", count, old.length)])

    def _push(self, element: Local, has_room: bool, flag: Stream | None) -> None:
        """Without its flag, the element is written where the next will overwrite it."""
        w = self._w
        if not has_room:
            self._reserve(w.b.integer(1))
        count = w.get(self.count)
        self._write(self._columns, count, element, self._type)
        step = w.b.convert(w.rate, Scalar.I64, flag) if flag else 1
        w.set([self.count], [w.apply("add", count, step)])

    def _write(self, columns: _Columns, at: Stream, value: Local, type_: Type) -> None:
        w = self._w
        if isinstance(columns, dict):
            assert isinstance(type_, types.Tuple | types.Record)
            for key, part in members(type_).items():
                self._write(columns[key], at, fields(value)[key], part)
            return
        if columns.inner:
            assert isinstance(type_, types.Vector | types.Sequence)
            if isinstance(type_, types.Vector):
                value = streamed(w, value, types.Sequence(type_.element))
            columns.inner.extend(source(value))
            value = w.get(columns.inner.count)
        w.store(w.get(columns.address), at, as_scalar(value))

    def storage(self, columns: _Columns | None = None) -> Storage:
        """Once all is written."""
        w, columns = self._w, self._columns if columns is None else columns
        if isinstance(columns, dict):
            return {key: self.storage(part) for key, part in columns.items()}
        address = w.get(columns.address)
        w.invoke(Service.TRIM, [address, w.get(self.count), w.b.integer(columns.type.size)])
        if columns.inner:
            return Ragged(address, w.b.integer(-1), columns.inner.storage())
        return Cells(address, columns.type)

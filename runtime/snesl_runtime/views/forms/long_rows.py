"""Lets a row that is too long to convert at once be converted as the program reads it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from snesl_runtime.columns import Array, Column
from snesl_runtime.fitting.deferred import PIECE, Deferred
from snesl_runtime.layout import Compound, as_array, as_parts
from snesl_runtime.mismatch import among
from snesl_runtime.streamed.batches import narrowed
from snesl_runtime.types import Key, Scalar, Type, members

Reader = Callable[[range, Type], Column]


def is_flat(type_: Type) -> bool:
    """Whether the type has no lists, so that any stretch of its values can be read alone."""
    if isinstance(type_, Compound):
        return all(map(is_flat, members(type_).values()))
    return isinstance(type_, Scalar)


def deferred(read: Reader, at: range, type_: Type) -> Column:
    """Faults are looked for now, while the levels around the values can still add their places."""
    for start in range(0, len(at), PIECE):
        with among(range(start, len(at))):
            read(at[start : start + PIECE], type_)

    def leaves(part: Type, path: tuple[Key, ...]) -> Column:
        if isinstance(part, Compound):
            return {key: leaves(inner, (*path, key)) for key, inner in members(part).items()}
        assert isinstance(part, Scalar)
        get = partial(_leaf, read, narrowed(type_, [path]), path)
        return Deferred(get, at, part.dtype).as_column()

    return leaves(type_, ())


def _leaf(read: Reader, type_: Type, path: tuple[Key, ...], at: range) -> Array:
    column = read(at, type_)
    for key in path:
        column = as_parts(column)[key]
    return as_array(column)

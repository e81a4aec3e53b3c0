"""NumPy arrays of any rank and strides. The first axis counts the values."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.views import forms
from snesl_runtime.views.base import View
from snesl_runtime.views.selections import Getter, Selection, positions, take

Objects = Callable[[int, Getter], View]  # Gives the view of so many Python objects or strings.

_NOT_A_TIME = -(2**63)
_SHORT_AXIS = 4  # NumPy's own copy would spend its time starting loops of this length.


def view_of(array: Array, objects: Objects, axes: int = 1) -> View:
    """The values at each position of the first `axes` axes, in C's order."""
    count = math.prod(array.shape[:axes])
    if array.ndim > axes:
        name = f"rows of shape {array.shape[axes:]}"
        return forms.Regular(
            count, view_of(array, objects, axes + 1), name, False, array.shape[axes]
        )
    if not count:
        return forms.Nothing()
    if names := array.dtype.names:
        return forms.Fields(count, names, lambda at: view_of(array[names[at]], objects, axes))
    view = _values(np.asarray(array), objects)
    mask = getattr(array, "mask", None) if hasattr(array, "filled") else None
    if isinstance(mask, np.ndarray):
        return forms.Nullable(count, partial(_take, np.asarray(mask)), view, "a masked value")
    return view


def _values(array: Array, objects: Objects) -> View:
    count, kind = array.size, array.dtype.kind
    if kind in "OSTU":
        return objects(count, partial(_take, array))
    if kind in "Mm":
        ticks = array.view(np.dtype(np.int64).newbyteorder(array.dtype.byteorder))
        times = _numbers(ticks, f"{array.dtype.name} data")
        return forms.Nullable(count, lambda at: _take(ticks, at) == _NOT_A_TIME, times, "NaT")
    return _numbers(array)


def _numbers(array: Array, name: str | None = None) -> View:
    if _has_one_stride(array):
        return forms.Numbers(array.size, array.reshape(-1), name)
    name, cost = name or f"{array.dtype.name} data", 8 * array.ndim + 2 * array.itemsize
    return forms.Decoded(array.size, partial(_take, array), array.dtype.kind, name, cost)


def _has_one_stride(array: Array) -> bool:
    if array.flags.c_contiguous:
        return True
    axes = [axis for axis in zip(array.shape, array.strides, strict=True) if axis[0] > 1]
    return all(outer == length * inner for (_, outer), (length, inner) in pairwise(axes))


def _take(array: Array, at: Selection) -> Array:
    """From the array as if it were flat, copying no more than lies between the positions."""
    if _has_one_stride(array):
        return take(array.reshape(-1), at)
    if not (isinstance(at, range) and at):
        return array[np.unravel_index(positions(at), array.shape)]
    width = array.size // len(array)
    if at.step == array.shape[-1]:
        first, column = divmod(at.start, at.step)
        return _take(array[..., column], range(first, first + len(at)))
    return _between(array, at.start, at[-1] + 1, width)[:: at.step]


def _flat(array: Array) -> Array:
    if array.shape[-1] > _SHORT_AXIS:
        return array.reshape(-1)
    copy = np.empty(array.shape, array.dtype)
    for column in range(array.shape[-1]):
        copy[..., column] = array[..., column]
    return copy.reshape(-1)


def _between(array: Array, start: int, stop: int, width: int) -> Array:
    """Whole rows are copied at once, and the part of a row at either end by itself."""
    first, last = -(-start // width), stop // width
    if first > last:
        return _take(array[last], range(start - last * width, stop - last * width))
    pieces = [_flat(array[first:last])]
    if start % width:
        pieces.insert(0, _take(array[first - 1], range(start % width, width)))
    if stop % width:
        pieces.append(_take(array[last], range(stop % width)))
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]

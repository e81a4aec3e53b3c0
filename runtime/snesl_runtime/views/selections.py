"""Which rows of a view to read: a range, or an array of positions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from snesl_runtime.columns import Array

Selection: TypeAlias = range | Array  # Positions in a view; an array of them is int64.
Getter: TypeAlias = Callable[[Selection], Array]

INDEX_BYTES = 8  # The bytes of a position or an offset.


def take(array: Array, at: Selection) -> Array:
    return array[at.start : at.stop : at.step] if isinstance(at, range) else array[at]


def positions(at: Selection) -> Array:
    return np.arange(at.start, at.stop, at.step) if isinstance(at, range) else at


def bits(data: Array, at: Selection, first: int = 0, is_reversed: bool = False) -> Array:
    """From a bitmap. Each byte's lowest bit comes first, unless it `is_reversed`."""
    if isinstance(at, range):
        start, stop = first + at.start, first + max(at.start, at.stop)
        covering = data[start // 8 : (stop + 7) // 8]
        unpacked = np.unpackbits(covering, bitorder="big" if is_reversed else "little")
        return unpacked[start % 8 :][: stop - start : at.step].view(bool)
    at = at + first
    shifts = (at & 7).astype("u1") ^ (7 * is_reversed)
    chosen: Array = data[at >> 3] >> shifts & 1
    return chosen.astype(bool)


def is_run(at: Selection) -> bool:
    return isinstance(at, range) and at.step == 1


def moved(at: Selection, by: int) -> Selection:
    return range(at.start + by, at.stop + by, at.step) if isinstance(at, range) else at + by

"""Prepares `f32` values so that Python's `repr` prints their own shortest digits."""

from __future__ import annotations

import numpy as np

from snesl_runtime.columns import Array

# Powers of ten up to here are exact in f64, so scaling by one rounds only once.
_POWERS = np.array([float(10**exponent) for exponent in range(23)])
# `repr` writes out every digit of a whole number below this, so dropping some saves nothing.
_POSITIONAL_LIMIT = 1e16


def shortest(values: Array) -> Array:
    """For each f32, the f64 with the fewest decimal digits that rounds back to it."""
    with np.errstate(invalid="ignore"):
        wide = values.astype(np.float64)
        sizes = np.abs(wide)
        is_whole = (wide == np.floor(wide)) & (sizes < _POSITIONAL_LIMIT)
    is_ordinary = (sizes > 1e-13) & (sizes < _POSITIONAL_LIMIT)
    extreme = ~is_ordinary & ~is_whole
    wide[extreme] = values[extreme].astype(str).astype(np.float64)  # Right for all, but slow.
    left = np.flatnonzero(is_ordinary & ~is_whole)
    places = -np.floor(np.log10(sizes[left])).astype(np.intp) - 1
    for digits in range(6, 10):  # Six digits always survive f32, and nine always suffice.
        scale = _POWERS[np.maximum(places + digits, 0)]
        rounded = np.rint(wide[left] * scale) / scale
        is_exact = rounded.astype(np.float32) == values[left]
        wide[left[is_exact]] = rounded[is_exact]
        left, places = left[~is_exact], places[~is_exact]
    return wide

"""Arguments that end where unreadable memory begins, so that a read past their end is a crash."""

import ctypes
import mmap

import numpy as np

from snesl_runtime.columns import Lists

_LARGEST = 1 << 20  # In bytes. A larger array is not worth copying.
_mprotect = ctypes.CDLL(None).mprotect


def fenced(column):
    if isinstance(column, Lists):
        return Lists(fenced(column.offsets), fenced(column.values))
    if isinstance(column, dict):
        return {key: fenced(part) for key, part in column.items()}
    is_small = isinstance(column, np.ndarray) and column.nbytes <= _LARGEST
    return _before_a_fence(column) if is_small else column


def _before_a_fence(array):
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE, mmap.MAP_PRIVATE), np.uint8)
    assert _mprotect(ctypes.c_void_p(pages.ctypes.data + size), mmap.PAGESIZE, 0) == 0
    copy = pages[size - array.nbytes : size].view(array.dtype)
    copy[:] = array
    return copy

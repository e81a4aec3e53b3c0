"""Kernels read nothing past an argument's end, even where they would drop what they read."""

import ctypes
import mmap

import numpy as np
import pytest

import snesl
from tests.compiled import native

SHORT, LONG = [5, 900], list(range(400))
BOTH = SHORT + LONG
# The vector is never stored, so an index that is checked against it may lie far past `u`.
APPENDED = {
    "in strips": ("{w[i] - w[i + 1] : i in &(#w - 1)}", (-np.diff(BOTH)).tolist()),
    "under a proof": ("min_by(\\(i, j) -> w[i] - w[j], pairs(tab(&#w)))", [(0, 1)]),
}


def fenced(values):
    """An array that ends where a page begins which cannot be read."""
    words = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.int64)
    fence = ctypes.c_void_p(words.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(fence, mmap.PAGESIZE, 0) == 0
    array = words[: len(words) // 2][-len(values) :]
    array[:] = values
    return array


@pytest.fixture(scope="module")
def programs():
    head = "function main(us: [[int]], vs: [[int]])"
    return {
        name: native.main_of(f"{head} = {{let w = tab(u ++ v) in {body} : u in us, v in vs}}")
        for name, (body, _) in APPENDED.items()
    }


@pytest.fixture(scope="module")
def module(programs):
    return native.on_cpu(programs.values(), tiny_tiles=True, optimised=False)


@pytest.mark.parametrize("name", APPENDED)
def test_each_half_of_an_append_is_read_within_its_own_length(programs, module, name):
    arguments = [snesl.ragged([0, len(x)], fenced(x)) for x in (SHORT, LONG)]
    assert programs[name].run(module, arguments) == [APPENDED[name][1]]

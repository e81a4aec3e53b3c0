"""Kernels read nothing past an argument's end, even where they would drop what they read.

Such a read would crash: see fences.py.
"""

import numpy as np
import pytest

from tests.compiled import native

SHORT, LONG = [5, 900], list(range(400))
BOTH = SHORT + LONG
# It does not commute, and so takes a range proof rather than strips.
LATEST = "scan(\\(a, b) -> if b > 0 then b else a, -1, {})"
# Each has an index that passes its check, and yet lies far past the end of `u`.
CASES = {
    "an append, in strips": (
        "let w = tab(u ++ v) in {w[i] - w[i + 1] : i in &(#w - 1)}",
        (-np.diff(BOTH)).tolist(),
    ),
    "an append, under a proof": (
        "let w = tab(u ++ v) in min_by(\\(i, j) -> w[i] - w[j], pairs(tab(&#w)))",
        [(0, 1)],
    ),
    "a slice in a branch": (
        LATEST.format("{if #v <= #u then u[:#v][i] else 0 : i in &#v}"),
        [-1] * len(LONG),
    ),
    "a zip in a branch": (
        LATEST.format("{if #v == #u then [a + b : a in v, b in u][i] else 0 : i in &#v}"),
        [-1] * len(LONG),
    ),
}


@pytest.fixture(scope="module")
def programs():
    head = "function main(us: [[int]], vs: [[int]])"
    return {
        name: native.main_of(f"{head} = {{({body}) : u in us, v in vs}}")
        for name, (body, _) in CASES.items()
    }


@pytest.fixture(scope="module")
def module(programs):
    return native.on_cpu(programs.values(), tiny_tiles=True, optimised=False)


@pytest.mark.parametrize("name", CASES)
def test_a_load_that_its_branch_rules_out_is_not_made(programs, module, name):
    assert programs[name].run(module, [[SHORT], [LONG]]) == [CASES[name][1]]

"""Results as other libraries see them, and the short way of a plain call."""

import gc
from concurrent.futures import ThreadPoolExecutor

import awkward as ak
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import snesl
from snesl_runtime import layout
from snesl_runtime.arguments import small_values
from snesl_runtime.types import Record, Scalar, Sequence, Tuple
from snesl_runtime.values import ListValue
from snesl_runtime.views.items import to_column

SOURCE = """
function twice(xs: {float}) = {2.0 * x : x in xs}
function rows(m: {{float}}) = m
function words_of(text: {char}) = words(text)
function mixed(n: int) = {(i: i, odd: i % 2 == 1, pairs: {(j, 'a') : j in &i}) : i in &n}
function pairs(n: int) = {(i, -i) : i in &n}
"""


@pytest.fixture(scope="module")
def program():
    return snesl.compile(SOURCE, device="interp")


def test_arrow_and_awkward_have_the_values(program):
    for result in (program.twice([]), program.rows([[], [1, 2]]), program.words_of("é b")):
        wanted = result.tolist()
        assert result.to_arrow().to_pylist() == pa.array(result).to_pylist() == wanted
        assert result.to_awkward().tolist() == pl.Series(result).to_list() == wanted
    mixed = program.mixed(3)
    assert mixed.to_awkward().tolist() == mixed[:].tolist()
    assert pa.table(mixed)["odd"].to_pylist() == [False, True, False]
    assert pa.array(program.twice([1]), pa.float32()).type == pa.float32()


def test_no_library_gets_a_copy(program):
    rows = program.rows([[1, 2], [3, 4]])
    seen = [
        np.asarray(rows, copy=False),
        np.from_dlpack(rows),
        pa.array(rows).values.to_numpy(),
        ak.to_numpy(rows.to_awkward().layout.content),
    ]
    assert {array.ctypes.data for array in seen} == {np.asarray(rows.values).ctypes.data}
    assert not np.shares_memory(np.from_dlpack(rows, copy=True), seen[0])
    assert (rows.__dlpack_device__(), rows.device) == ((1, 0), "cpu")
    assert not hasattr(rows, "__cuda_array_interface__")
    del rows
    gc.collect()
    assert [array.ravel().tolist() for array in seen] == [[1, 2, 3, 4]] * 4


def test_what_makes_no_array_is_refused_as_each_protocol_asks(program):
    assert np.from_dlpack(program.pairs(2)).tolist() == [[0, 0], [1, -1]]
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(program.pairs(2), copy=False)
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(program.pairs(2), copy=False)
    with pytest.raises(BufferError, match="rows of different lengths"):
        np.from_dlpack(program.rows([[], [1]]))
    with pytest.raises(BufferError):
        np.from_dlpack(program.words_of("a"))


class Lender:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_a_dlpack_array_on_the_host_is_read_in_place(program):
    grid = np.arange(6.0).reshape(2, 3)
    column = to_column(Lender(grid), Sequence(Sequence(Scalar.F64)), "m")
    assert np.shares_memory(column.values.values, grid)
    assert program.rows(Lender(grid.T)).tolist() == grid.T.tolist()
    assert program.rows(snesl.ragged([0, 1, 3], Lender(grid[1]))).tolist() == [[3], [4, 5]]


def test_results_are_their_own_in_any_thread_and_after_the_program():
    compiled = snesl.compile(SOURCE, device="cpu")
    sizes = [0, 1, 5, 4096, 4097, 2**19 + 1] * 5
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(compiled.twice, [np.full(n, i / 2) for i, n in enumerate(sizes)]))
    del compiled
    gc.collect()
    for i, (result, size) in enumerate(zip(results, sizes, strict=True)):
        np.testing.assert_array_equal(result, np.full(size, i))


def changed(offsets):
    rows = snesl.ragged(np.array([0, 1, 3]), np.arange(3.0))
    rows.offsets[:] = offsets
    return rows


SCALARS = [Scalar.BOOL, Scalar.CHAR, Scalar.U8, Scalar.I32, Scalar.I64, Scalar.F32, Scalar.F64]
COMPOUNDS = [Record((("a", Scalar.F64), ("b", Scalar.I64))), Tuple((Scalar.F64, Scalar.I64))]
ELEMENTS = [*SCALARS, *COMPOUNDS]
TYPES = [*ELEMENTS, *map(Sequence, ELEMENTS), *(Sequence(Sequence(x)) for x in ELEMENTS)]
VALUES = [
    *(True, 0, -1, 256, 2**31, 2**63, 2**53 + 2**29 + 1, 0.5, 1e300, float("inf"), np.int32(3)),
    *("a", "é", b"ab", None, [], [1, 2], [True], [1.5, 2], [None], [2**40], [[]], [[1], [], [2.5]]),
    *(np.arange(3), np.arange(4.0)[::2], np.uint8([0, 2]).view(bool), np.arange(2.0).astype(">f8")),
    *(
        np.ma.masked_equal([1.0, 2.0], 2),
        np.ones((2, 2)),
        ListValue(np.arange(2), Sequence(Scalar.I64)),
    ),
    *map(changed, [(0, 1, 3), (1, 1, 3), (0, 1, 2), (0, 4, 3), (0, 1, 4), (0, -1, 3)]),
    *((1, 2), (1, 2.5), (1, 2, 3), {"b": 1, "a": 2}, {0: 1, 1: 2}, {0: [1], 1: [2]}, np.int8([-1])),
    *({"a": [1], "b": np.arange(2)}, {"a": [1], "b": [2]}, np.arange(6).reshape(2, 3).T),
    *(np.ones((2, 1, 2)), snesl.ragged(np.uint8([0, 2]), ([1, 2], np.arange(2)))),
    snesl.ragged([0, 2], {"b": np.arange(2), "a": np.ones(2)}),
]


def test_the_short_way_takes_nothing_that_conversion_would_refuse_or_read_otherwise():
    taken = [
        (x, t, c) for t in TYPES for x in VALUES if (c := small_values.taker(t)(x)) is not None
    ]
    assert len(taken) > 50
    for value, type_, column in taken:
        wanted = layout.to_python(to_column(value, type_, "x"), type_)
        assert repr(layout.to_python(column, type_)) == repr(wanted), (value, type_)

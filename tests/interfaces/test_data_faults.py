"""Inputs that other array libraries have got wrong, and other libraries' data in compiled code."""

import functools
import math
from unittest import mock

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import snesl
from snesl.cli.outcome import run_command
from snesl.codegen_cpu import compiler
from snesl_runtime.arguments import from_python
from tests.compiled.native import UNOPTIMISED

SOURCE = """\
function scans(rows: {{int}}) = {scanExPlus(row) : row in rows}
function argmins(rows: {{int}}) = {argmin(row) : row in rows}
function sums(rows: {{int}}) = {sum(row) : row in rows}
function lengths(rows: {[int]}) = {#row : row in rows}
function minima(rows: {{float}}) = {minimum(row) : row in rows}
function greatest(xs: {float}) = maximum(xs)
function sorted(xs: [float]) = sort(xs)
function total(xs: {int}) = sum(xs)
function above_least(xs: {int}) = let m = minimum(xs) in {x - m : x in xs}
function first_two(xs: {int}) = take(2, xs)
function spmv(m: {{(col: i32, val: float)}}, x: [float]) =
  {sum({e.val * x[e.col] : e in row}) : row in m}
function masses(ps: {(name: [char], mass: float)}) = sum({p.mass : p in ps})
"""


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "faults.snesl"
    path.write_text(SOURCE)
    unoptimised = functools.partial(compiler.build, flags=UNOPTIMISED)
    with mock.patch.object(compiler, "build", unoptimised):
        assert run_command(["compile", str(path), "--target", "cpu"]) == 0
    return path.with_suffix(".snx")


@pytest.fixture(params=["whole", "row by row"])
def _either_way(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(from_python, "WHOLE_BYTES", 0)
        monkeypatch.setattr(from_python, "BATCH_BYTES", 0)


@pytest.fixture(params=[1, 2, 3, None])
def load(request, artifact, _either_way):
    program = functools.partial(snesl.load, artifact, device="cpu", chunk=request.param)
    return lambda **options: program(**options) if options else _loaded(artifact, request.param)


@functools.cache
def _loaded(artifact, chunk):
    return snesl.load(artifact, device="cpu", chunk=chunk)


def in_each_library(rows, type_="int64"):
    return [rows, pa.array(rows, pa.list_(pa.type_for_alias(type_))), ak.Array(rows)]


def test_scans_of_empty_rows(load):
    for rows, expected in [([], []), ([[], []], [[], []]), ([[], [4, 5], []], [[], [0, 4], []])]:
        for data in in_each_library(rows):
            assert load().scans(data).tolist() == expected


def test_argmin_of_an_empty_row_is_a_located_error(load):
    for data in in_each_library([[-8, -3], []]):
        with pytest.raises(snesl.RunError, match=r"(?s)faults.snesl:2:36.*empty"):
            load().argmins(data)


def test_a_slice_starts_at_its_own_offset(load):
    for data in in_each_library([[7], [], [8, 9], [6]]):
        assert load().sums(data[2:]).tolist() == [17, 6]


def test_a_null_row_is_not_an_empty_one(load):
    hiding = pa.ListArray.from_arrays([0, 1, 3, 3], [5, 6, 7], mask=pa.array([False, True, False]))
    for data in [*in_each_library([[5], None, []]), hiding]:
        with pytest.raises(snesl.InputError, match=r"argument `rows.* at rows\[1\]: .*\(row 1\)"):
            load().lengths(data)
        assert load(fill_null=0).lengths(data).tolist() == [1, 0, 0]


def test_nan_wherever_it_stands(load):
    for kind in (list, np.array, pa.array, ak.Array):
        assert math.isnan(load().greatest(kind([2, math.nan, 9])))
        assert math.isnan(load().greatest(kind([math.nan, 2, 9])))
        assert str(load().sorted(kind([2, math.nan, -9])).tolist()) == "[-9.0, 2.0, nan]"


def test_minima_of_negative_floats(load):
    for data in in_each_library([[0.5, -6.5], [-1, -2]], "float32"):
        assert load().minima(data).tolist() == [-6.5, -2]


def test_strides(load):
    assert load().sums(np.array([[0, 1, 2], [3, 4, 5]]).T).tolist() == [3, 5, 7]
    assert load().total(np.arange(10)[8::-3]) == 15


@pytest.mark.parametrize("wrong", [[0, 2, 1], [0, 1, 4], [-1, 1, 3]])
def test_offsets_that_fall_or_pass_the_end(load, wrong):
    with pytest.raises(snesl.InputError, match="offsets"):
        load().sums(snesl.ragged(wrong, np.arange(3)))
    offsets = np.array([0, 1, 3])
    rows = snesl.ragged(offsets, np.arange(3))
    offsets[:] = wrong
    with pytest.raises(snesl.InputError, match="offsets"):
        load().sums(rows)


def test_a_sparse_matrix_times_a_vector(load):
    matrix = scipy.sparse.random_array((9, 7), density=0.3, dtype="f4", rng=0)
    x = np.arange(7.0)
    for each in (matrix, matrix.tocsr()):
        assert np.allclose(load().spmv(each, x), matrix @ x)


def test_inputs_are_never_changed(load):
    values = np.array([3.0, 1, 2])
    assert load().sorted(values).tolist() == [1, 2, 3]
    assert load().sorted(pd.Series(values, copy=False)).tolist() == [1, 2, 3]
    assert values.tolist() == [3, 1, 2]


def test_converted_data_is_read_again_rather_than_kept(load):
    chunks = pa.chunked_array([[5, 3], [], [4]], pa.int8())
    assert load(strict=True).above_least(chunks).tolist() == [2, 0, 1]


def test_a_table_gives_the_columns_that_are_named(load):
    frame = pd.DataFrame({"Name": ["a", "b"], "Mass": [1.5, np.nan], "other": [object(), None]})
    assert load(fill_null={"mass": 1}).masses(frame) == 2.5
    with pytest.raises(snesl.InputError, match=r"\(column `Mass`, row 1\)"):
        load().masses(frame)
    with pytest.raises(snesl.InputError, match=r"expected \[char\], found int64 data"):
        load().masses(frame.assign(Name=1, Mass=1))


def refilled(count):
    """Batches that all lie in one array."""
    batch = np.empty(2, np.int64)
    for at in range(count):
        batch[:] = 2 * at + 1, 2 * at + 2
        yield batch


def test_an_iterator_streams(load):
    assert load(strict=True).total(refilled(4)) == 36
    assert load().total(iter([])) == 0
    assert load().first_two(refilled(2**60)).tolist() == [1, 2]
    assert load().sorted(refilled(2)).tolist() == [1, 2, 3, 4]
    reader = pa.table({"rows": pa.chunked_array([[[1, 2]], [[], [3]]])}).to_reader()
    assert load().sums(reader).tolist() == [3, 0, 3]


def test_an_iterator_that_is_read_twice_is_buffered(load):
    with pytest.warns(snesl.BufferingWarning):
        assert load(strict=False).above_least(refilled(2)).tolist() == [0, 1, 2, 3]
    with pytest.raises(snesl.InputError, match="buffered"):
        load(strict=True).above_least(refilled(2))


def test_an_iterator_s_own_error_comes_through(load):
    with pytest.raises(ZeroDivisionError):
        load().total([1 // n] for n in (1, 0))


def test_the_interpreter_takes_batches(_either_way):
    program = snesl.compile(SOURCE, device="interp")
    assert program.total(refilled(3)) == 21
    assert program.sums(np.arange(6, dtype="i2").reshape(2, 3)).tolist() == [3, 12]

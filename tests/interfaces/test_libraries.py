"""Other libraries' data as arguments, short of running a program on it."""

import datetime
import tracemalloc
from decimal import Decimal
from itertools import permutations
from random import Random

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import snesl
from snesl_runtime import arrow_export, layout
from snesl_runtime.arguments import from_python
from snesl_runtime.fitting.deferred import Widened
from snesl_runtime.fitting.fills import NO_FILLS, Fills
from snesl_runtime.io import arrow_import
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Vector
from tests.interfaces import layouts

INT, FLOAT, BOOL, TEXT = Scalar.I64, Scalar.F64, Scalar.BOOL, Vector(Scalar.CHAR)
INTS = Sequence(INT)
PAIR = Tuple((INT, FLOAT))
POINT = Record((("x", INT), ("mass", FLOAT)))
ENTRIES = Sequence(Record((("col", Scalar.I32), ("val", FLOAT))))
DENSE = np.array([[0, 2.0, 3], [0, 0, 0], [4, 0, 0]])


def argument(value, element, fills=NO_FILLS):
    return from_python.to_argument(value, Sequence(element), "x", fills)


def batches(value, element, fills=NO_FILLS):
    made = argument(value, element, fills)
    return made.read(element) if isinstance(made, BatchStream) else [made.values]


def rows(value, element, fills=NO_FILLS):
    columns = map(layout.copied, batches(value, element, fills))
    return [row for column in columns for row in layout.to_python(column, element)]


def refusal(value, element, fills=NO_FILLS):
    with pytest.raises(snesl.InputError) as error:
        rows(value, element, fills)
    return str(error.value)


@pytest.fixture(params=["whole", "in batches", "row by row"])
def _any_way(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(from_python, "WHOLE_BYTES", 0)
        monkeypatch.setattr(from_python, "BATCH_BYTES", 0 if request.param == "row by row" else 900)


class Exporter:
    """Knows nothing but the PyCapsule interface."""

    def __init__(self, array):
        self.array = array

    def __arrow_c_array__(self, requested_schema=None):
        return self.array.__arrow_c_array__(requested_schema)


class Streamer:
    def __init__(self, data):
        self.data = data

    def __arrow_c_stream__(self, requested_schema=None):
        return self.data.__arrow_c_stream__(requested_schema)


@pytest.mark.usefixtures("_any_way")
@pytest.mark.parametrize("encode", [layouts.as_arrow, layouts.as_chunks, layouts.as_awkward])
def test_every_layout_gives_the_same_rows(encode):
    for seed in range(60):
        random = Random(seed)
        type_, nulls = layouts.draw_type(random), random.choice([0, 0.2])
        values = [layouts.draw_value(type_, random, nulls) for _ in range(random.randrange(9))]
        data = encode(values, type_, random)
        expected = [layouts.filled(value, type_) for value in values]
        assert rows(data, type_, Fills(layouts.FILL)) == expected, seed
        assert rows(values, type_, Fills(layouts.FILL)) == expected, seed
        if with_nulls := [at for at, value in enumerate(values) if "None" in repr(value)]:
            message = refusal(data, type_)
            assert any(f" at x[{at}]" in message and f"row {at})" in message for at in with_nulls)
        else:
            assert rows(data, type_) == expected, seed


@pytest.mark.usefixtures("_any_way")
def test_numpy_of_any_rank_and_strides():
    cube = np.arange(120, dtype="i4").reshape(4, 5, 6)
    for axes in permutations(range(3)):
        for array in (cube, cube[::-1, 1::2, :2], np.broadcast_to(cube[0, 0], (2, 2, 6))):
            array = array.transpose(axes)
            assert rows(array, Sequence(INTS)) == array.tolist()
            tuples = Sequence(Tuple((INT,) * array.shape[2]))
            assert rows(array, tuples) == [list(map(tuple, plane)) for plane in array.tolist()]
    lines = cube.transpose(1, 0, 2).reshape(5, 4, 6)[:, ::2]
    assert rows(snesl.ragged([1, 2, 5], lines), Sequence(Sequence(INTS))) == [
        lines[1:2].tolist(),
        lines[2:].tolist(),
    ]


@pytest.mark.usefixtures("_any_way")
@pytest.mark.parametrize(
    ("value", "element", "expected"),
    [
        (pa.array(np.float16([0.5, -2])), FLOAT, [0.5, -2.0]),
        (pa.array([Decimal("0.1"), Decimal("-7.25")], pa.decimal32(5, 2)), FLOAT, [0.1, -7.25]),
        (pa.array([Decimal("0.1"), Decimal("-1e19")], pa.decimal128(38, 18)), FLOAT, [0.1, -1e19]),
        (pa.array([Decimal("-0.3"), Decimal("1e50")], pa.decimal256(60, 1)), FLOAT, [-0.3, 1e50]),
        (pa.array([-3, 2**63 - 1], pa.decimal128(20)), INT, [-3, 2**63 - 1]),
        (pa.array([2**64 - 1], pa.decimal128(20)), Scalar.U64, [2**64 - 1]),
        (pa.array([datetime.date(1970, 1, 3)]), INT, [2]),
        (pa.array([datetime.time(0, 1)], pa.time32("s")), INT, [60]),
        (pa.array([5], pa.timestamp("ms", "UTC")), INT, [5]),
        (pa.array([datetime.timedelta(seconds=1)]), INT, [10**6]),
        (pa.array([b"ab", b"cd", b"ef"], pa.binary(2))[1:], TEXT, ["cd", "ef"]),
        (pa.array([b"\0\1"], pa.large_binary()), Vector(Scalar.U8), [[0, 1]]),
        (pa.array(["a", "b"]), Scalar.CHAR, ["a", "b"]),
        (pa.array([[], []]), Sequence(POINT), [[], []]),
        (pa.array([[1, 2], [3, 4]]), PAIR, [(1, 2.0), (3, 4.0)]),
        (pa.array([0, 5], pa.int8()).view(pa.bool8()), BOOL, [False, True]),
        (
            pa.array([[(9, 9)], [(1, 2)], []], pa.map_(pa.int8(), pa.int8()))[1:],
            Sequence(PAIR),
            [[(1, 2.0)], []],
        ),
        (
            pa.UnionArray.from_dense(
                pa.array([1, 0, 1], "i1"),
                pa.array([0, 0, 1], "i4"),
                [pa.array([0.5]), pa.array([1, 2])],
            )[1:],
            FLOAT,
            [0.5, 2.0],
        ),
        (pa.chunked_array([], pa.int8()), INT, []),
        (pa.table({"only": [1, 2]}), INT, [1, 2]),
        (pa.table({"p": [{"mass": 2, "x": 1}]}), POINT, [{"x": 1, "mass": 2.0}]),
        (pa.record_batch({"X": [1], "Mass ": [2], "z": [None]}), POINT, [{"x": 1, "mass": 2.0}]),
        (Exporter(pa.array([[7], [], [8, 9]])[1:]), INTS, [[], [8, 9]]),
        (Exporter(pa.record_batch({"a": [1], "b": [2]})), PAIR, [(1, 2.0)]),
        (Streamer(pa.chunked_array([[1], [2, 3]])), INT, [1, 2, 3]),
        (Streamer(pa.table({"a": pa.chunked_array([[1], [2]])})), INT, [1, 2]),
        (pl.Series([[1], [], [2, 3]]), INTS, [[1], [], [2, 3]]),
        (pl.Series(["b", "a", "b"], dtype=pl.Categorical), TEXT, ["b", "a", "b"]),
        (
            pl.Series(["a text of over twelve bytes", "é"]),
            TEXT,
            ["a text of over twelve bytes", "é"],
        ),
        (
            pl.DataFrame({"x": [1], "mass": [2], "z": pl.Series([object()], dtype=pl.Object)}),
            POINT,
            [{"x": 1, "mass": 2.0}],
        ),
        (pd.DataFrame({"a": [1], "b": [0.5]}, index=["q"]), PAIR, [(1, 0.5)]),
        (pd.DataFrame({"x": [1], "mass": [2], "z": [object()]}), POINT, [{"x": 1, "mass": 2.0}]),
        (pd.Series(["a", "é"]), TEXT, ["a", "é"]),
        (pd.Series(["a", "é"], dtype=object), TEXT, ["a", "é"]),
        (pd.Series(["b", "a"], dtype="category"), TEXT, ["b", "a"]),
        (pd.Series([[1], np.arange(2)]), INTS, [[1], [0, 1]]),
        (pd.Series([Decimal("1.5")]), FLOAT, [1.5]),
        (pd.Series([1, 2], dtype="Int8"), INT, [1, 2]),
        (pd.Series([0, 2], dtype="Sparse[int]"), INT, [0, 2]),
        (pd.Series([1, 2], dtype="Int8").array, INT, [1, 2]),
        (pd.array(["a"]), TEXT, ["a"]),
        (pl.Series(["a"], dtype=pl.Object), TEXT, ["a"]),
        (pd.RangeIndex(2), INT, [0, 1]),
        (ak.Array([[], []]), INTS, [[], []]),
        (ak.Array(np.arange(6).reshape(2, 3).T), INTS, [[0, 3], [1, 4], [2, 5]]),
        (
            ak.Array([{"x": 1, "mass": 2}, [0], {"x": 3, "mass": 4}])[2:],
            POINT,
            [{"x": 3, "mass": 4.0}],
        ),
        ((pa.array([1]), pd.Series([0.5])), PAIR, [(1, 0.5)]),
        ({"x": ak.Array([1]), "mass": pl.Series([2]), "z": 3}, POINT, [{"x": 1, "mass": 2.0}]),
        (snesl.ragged([0, 1, 3], pa.chunked_array([[1, 2], [3]])), INTS, [[1], [2, 3]]),
        ([pa.array([1]), ak.Array([2, 3])], INTS, [[1], [2, 3]]),
        ([pa.scalar(1), 2], INT, [1, 2]),
        (
            list(ak.Array([{"x": 0, "mass": 0}, {"x": 1, "mass": 2}]))[1:],
            POINT,
            [{"x": 1, "mass": 2.0}],
        ),
        (scipy.sparse.csr_array(DENSE), Sequence(PAIR), [[(1, 2.0), (2, 3.0)], [], [(0, 4.0)]]),
        (scipy.sparse.coo_array(DENSE[0]), PAIR, [(1, 2.0), (2, 3.0)]),
        (scipy.sparse.csr_array(DENSE[2:]), Sequence(POINT), [[{"x": 0, "mass": 4.0}]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_fits(value, element, expected):
    assert repr(rows(value, element)) == repr(expected)


def damaged(type_, *buffers, **children):
    """An array that pyarrow's own constructors let through."""
    return pa.Array.from_buffers(type_, 2, [None, *map(pa.py_buffer, buffers)], **children)


@pytest.mark.usefixtures("_any_way")
@pytest.mark.parametrize(
    ("value", "element", "message"),
    [
        (pa.array([0.5]), INT, "`x: {int}` at x[:]: expected int, found float64 data"),
        (pa.array([None, "1"]), INT, "expected int, found string data"),
        (pa.array(["1"]), INTS, "expected {int}, found string data"),
        (pa.array(["a", "bc"]), Scalar.CHAR, "at x[1]: expected char, found text of length 2"),
        (pa.array([True]), INT, "found bool data"),
        (pa.array([Decimal("1.5")]), INT, "found decimal128(2, 1) data"),
        (pa.array([0, 2**64], pa.decimal128(30)), INT, "at x[1]: the decimal does not fit"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), INT, "found month_day_nano_interval"),
        (pa.array([[1, 2], [3]]), PAIR, "at x[1]: expected (int, float), found a list of length 1"),
        (pa.chunked_array([[1], [], [2, 300]]), Scalar.U8, "at x[2]: 300 does not fit u8"),
        (pa.array([[1], [2, 3, 300]]), Sequence(Scalar.U8), "at x[1][2]: 300 does not fit u8"),
        (pa.table({"x": [1], "m": [2]}), POINT, "no field `mass`; the data has `x` and `m`"),
        (pa.table([[1], [2]], ["x", "x"]), POINT, "the data has 2 columns named `x`"),
        (pa.table({"a": [1], "b": [2]}), INT, "expected int, found 2 columns: `a` and `b`"),
        (
            pa.table({"Jet": [[], [{"x": 1, "Mass": 1}, {"x": 1, "Mass": None}]]}),
            Record((("jet", Vector(POINT)),)),
            "at x[1].jet[1].mass: expected float, found null (column `Jet.Mass`, row 1); `--fill",
        ),
        (pd.DataFrame({"x": [1, 2], "mass": [0, np.nan]}), POINT, "null (column `mass`, row 1)"),
        (pd.Series(["a", None], dtype=object), TEXT, "at x[1]: expected [char], found null"),
        (pl.Series([1, None]), INT, "at x[1]: expected int, found null"),
        (pl.Series([1], dtype=pl.Int128), INT, "cannot read the Series as Arrow"),
        (pd.array([1, None]), INT, "at x[1]: expected int, found null"),
        (ak.Array([[1]]).layout, INT, "the ListOffsetArray gives no array"),
        (range(2**63), INT, "the range has 2^63 elements or more"),
        (ak.Array([1, "a"]), INT, "expected int, found string data"),
        (scipy.sparse.csr_array(DENSE), FLOAT, "expected float, found sparse rows of (col, val)"),
        (scipy.sparse.csr_array(DENSE * 1j), ENTRIES, "found complex128 data (column `val`)"),
        (
            damaged(pa.list_(pa.int64()), np.int32([0, 9, 2]), children=[pa.array([1, 2])]),
            INTS,
            "the offsets of a list run from",
        ),
        (
            pa.DictionaryArray.from_arrays([0, 5], [1], safe=False),
            INT,
            "at x[1]: index 5 is outside the 1 values",
        ),
        (damaged(pa.string_view(), np.int32([0] * 4 + [99, 0, 0, 0]), b"a"), TEXT, "is damaged"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_does_not_fit_is_named_and_placed(value, element, message):
    assert message in refusal(value, element)


def test_what_lies_under_a_null_or_outside_a_slice_need_not_fit():
    hidden = pa.ListArray.from_arrays([0, 2, 3], [300, None, 4], mask=pa.array([True, False]))
    assert rows(hidden, Sequence(Scalar.U8), Fills(0)) == [[], [4]]
    assert rows(hidden[1:], Sequence(Scalar.U8)) == [[4]]
    assert rows(pa.DictionaryArray.from_arrays([1], [None, 2, 300]), Scalar.U8) == [2]


def test_fills_go_by_column():
    table = pa.table({"x": [None], "mass": [None], "In": [{"x": None, "mass": None}]})
    type_ = Record((*POINT.fields, ("in", POINT)))

    def fill(numbers):
        (row,) = rows(table, type_, Fills.of(numbers))
        return [row["x"], row["mass"], *row["in"].values()]

    assert fill({None: 7, "MASS": 0.5}) == [7, 0.5, 7, 0.5]
    assert fill({None: 7.0, "in": 8}) == [7, 7, 8, 8]
    assert fill({"in.x": 3, "x": 1, "mass": 2}) == [1, 2, 3, 2]
    assert "(column `mass`, row 0)" in refusal(table, type_, Fills.of({"x": 1}))
    assert "its fill 0.5 is no int (column `x`, row 0)" in refusal(table, type_, Fills(0.5))
    assert rows(np.ma.array([1, 2], mask=[0, 1]), INT, Fills(9)) == [1, 9]


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
def test_sparse_formats(form):
    for kind in (scipy.sparse.csr_array, scipy.sparse.csr_matrix):
        dense = np.zeros_like(DENSE)
        for at, row in enumerate(rows(kind(DENSE).asformat(form), ENTRIES)):
            for entry in row:
                dense[at, entry["col"]] += entry["val"]
        assert (dense == DENSE).all()


def test_a_sparse_matrix_is_left_as_it_was():
    matrix = scipy.sparse.coo_array(([1.0, 2, 3], ([0, 0, 0], [1, 0, 1])))
    assert rows(matrix, Sequence(PAIR)) == [[(0, 2.0), (1, 4.0)]]
    assert (matrix.data.tolist(), matrix.col.tolist()) == ([1, 2, 3], [1, 0, 1])


def test_nothing_is_copied_where_the_layout_allows():
    values, offsets = np.arange(6), np.array([0, 2, 6])
    lists = pa.LargeListArray.from_arrays(offsets, values)
    for data in (lists, Exporter(lists), pa.table({"a": lists}), ak.from_arrow(lists)):
        column = argument(data, INTS).values
        assert np.shares_memory(column.offsets, offsets)
        assert np.shares_memory(column.values, values)
    for data in (pl.Series(values), pd.Series(values, copy=False), pa.array(values)[2:]):
        assert np.shares_memory(argument(data, INT).values, values)
    matrix = scipy.sparse.csr_array(DENSE)
    entries = argument(matrix, ENTRIES).values.values
    assert np.shares_memory(entries["col"], matrix.indices)
    assert np.shares_memory(entries["val"], matrix.data)


def test_values_stay_in_place_when_only_their_offsets_need_making(monkeypatch):
    monkeypatch.setattr(from_python, "WHOLE_BYTES", 0)
    values = np.arange(6)
    for data in (values.reshape(3, 2), pa.ListArray.from_arrays(np.int32([0, 2, 4, 6]), values)):
        column = argument(data, INTS).values
        assert np.shares_memory(column.values, values)
        assert column.offsets.tolist() == [0, 2, 4, 6]


def test_a_long_sequence_is_read_only_in_the_wanted_fields_and_widened_as_it_is_fed():
    count = from_python.MANY_ROWS + 1
    lists = pa.ListArray.from_arrays(np.arange(count + 2, dtype="i4"), np.ones(count + 1, "f4"))[1:]
    table = pa.table({"x": pa.nulls(count, pa.int64()), "hits": lists})
    hits = ("hits", Vector(FLOAT))
    stream = argument(table, Record((("x", INT), hits)))
    column = stream.at_once(Record((hits,))).values["hits"]
    assert isinstance(column.offsets, Widened) and isinstance(column.values, Widened)
    room = np.zeros(4, np.int64)
    column.offsets[5:8].write_at(room.ctypes.data)
    assert room.tolist() == [5, 6, 7, 0]
    assert np.asarray(column.values).dtype == np.float64 and len(column.values) == count
    with pytest.raises(snesl.InputError, match="row 0"):
        stream.at_once(stream.element)


_COUNT = 2**21
_LARGE = {
    "narrower": lambda: (np.ones(_COUNT, "i1"), INT),
    "strided": lambda: (np.ones(2 * _COUNT, int)[::2], INT),
    "short rows": lambda: (np.ones((_COUNT, 1), int), INTS),
    "transposed": lambda: (np.ones((2, _COUNT // 2), int).T, INTS),
    "two long rows": lambda: (np.ones((_COUNT // 2, 2), int).T, INTS),
    "chunks": lambda: (pa.chunked_array(np.split(np.ones(_COUNT, int), 8)), INT),
    "bitmap": lambda: (pa.array(np.ones(8 * _COUNT, bool)), BOOL),
    "32-bit offsets": lambda: (pa.array([[1]]).take(np.zeros(_COUNT, int)), INTS),
}


@pytest.mark.parametrize("name", _LARGE)
def test_a_large_sequence_is_converted_a_piece_at_a_time(name, monkeypatch):
    monkeypatch.setattr(from_python, "WHOLE_BYTES", 2**20)
    monkeypatch.setattr(from_python, "BATCH_BYTES", 2**19)
    (value, element), total = _LARGE[name](), 0
    tracemalloc.start()
    try:
        for batch in batches(value, element):
            leaf = getattr(batch, "values", batch)
            total += sum(np.sum(leaf[at : at + 2**14]) for at in range(0, len(leaf), 2**14))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert total == _COUNT * (8 if element is BOOL else 1)
    assert peak < 2**21  # An eighth of the whole.


def test_an_iterator_gives_batches_of_any_kind():
    mixed = [np.arange(2), [], pa.array([2]), pd.Series([3]), range(4, 6)]
    assert rows(iter(mixed), INT) == list(range(6))
    assert "at x[7]: expected int, found None (row 7)" in refusal(iter([*mixed, [6, None]]), INT)
    assert "each a {int}, and batch 0 is the int 1" in refusal(iter([1]), INT)


def test_an_arrow_stream_is_read_as_it_comes():
    schema = pa.schema({"a": pa.int8()})

    def failing():
        yield pa.record_batch([[1, 2]], schema)
        raise OSError("the disk is gone")

    for wrap in (Streamer, lambda reader: reader):
        coming = batches(wrap(pa.RecordBatchReader.from_batches(schema, failing())), INT)
        assert next(coming).tolist() == [1, 2]
        with pytest.raises(snesl.InputError, match="the disk is gone"):
            next(coming)
    assert "found int8 data (column `a`)" in refusal(Streamer(schema.empty_table()), BOOL)


def test_arrow_types_read_back_as_they_were_written():
    for seed in range(40):
        random = Random(seed)
        type_ = layouts.draw_type(random)
        values = [layouts.draw_value(type_, random) for _ in range(3)]
        array = arrow_export.to_arrow(argument(values, type_).values, type_)
        array.validate(full=True)
        assert array.type == arrow_export.arrow_type(type_)
        assert str(arrow_import.type_of(array.type)) == str(type_).translate(
            str.maketrans("{}", "[]")
        )
        assert rows(array, type_) == values
    assert arrow_export.to_arrow(argument([b"\xff"], TEXT).values, TEXT).to_pylist() == [b"\xff"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Cost ($)", "2nd try"], "(Cost: int, _2nd_try: int)"),
        (["a b", "a-b"], "(int, int)"),
        (["größe", "b"], "(int, int)"),
    ],
)
def test_the_type_of_a_table_reads_it(names, expected):
    table = pa.table([[1], [2]], names)
    assert str(arrow_import.type_of(table.schema)) == expected
    (row,) = rows(table, arrow_import.type_of(table.schema))
    assert list(row.values() if isinstance(row, dict) else row) == [1, 2]


def test_a_schema_that_passed_vouches_for_no_other_schema_or_type():
    rows = from_python.MANY_ROWS + 1
    good = pa.table({"x": np.arange(rows), "mass": np.ones(rows)})
    for _ in range(2):
        assert isinstance(argument(good, POINT), BatchStream)
    with pytest.raises(snesl.InputError, match="mass"):
        argument(good.set_column(1, "mass", pa.array(["a"] * rows)), POINT)
    with pytest.raises(snesl.InputError, match="mass"):
        argument(good, Record((("x", INT), ("mass", BOOL))))

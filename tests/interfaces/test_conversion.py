import array
import collections

import numpy as np
import pytest
from hypothesis import given, settings

import snesl
from snesl_runtime import layout
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Vector
from snesl_runtime.values import result_value
from snesl_runtime.views.items import to_column
from tests.interfaces.drawing import typed_values

INT, FLOAT, TEXT = Scalar.I64, Scalar.F64, Vector(Scalar.CHAR)
INTS, FLOATS = Sequence(INT), Sequence(FLOAT)
ROWS = Sequence(INTS)
PAIRS = Sequence(Tuple((INT, FLOAT)))
POINT = Record((("x", INT), ("mass", FLOAT)))
TABLE = np.array([(1, 0.5, 9), (2, 1.5, 9)], [("X", "i2"), ("mass", ">f4"), ("other", "u1")])


def converted(value, type_):
    return layout.to_python(to_column(value, type_, "x"), type_)[0]


def result(value, type_):
    return result_value(to_column(value, type_, "x"), type_)


@pytest.mark.parametrize(
    ("value", "type_", "expected"),
    [
        (np.int8(3), FLOAT, 3.0),
        (np.array(7), Scalar.U8, 7),
        (2**64 - 1, Scalar.U64, 2**64 - 1),
        (1e300, Scalar.F32, np.inf),
        (b"a", Scalar.CHAR, "a"),
        ("é\udcff", TEXT, "é\udcff"),
        (range(3), INTS, [0, 1, 2]),
        (array.array("h", [1, 2]), INTS, [1, 2]),
        (np.array([]), ROWS, []),
        (np.zeros((2, 0)), ROWS, [[], []]),
        (np.arange(10)[8::-3], INTS, [8, 5, 2]),
        (np.arange(6).reshape(2, 3).T, ROWS, [[0, 3], [1, 4], [2, 5]]),
        (np.array([1, 2], ">M8[s]"), INTS, [1, 2]),
        (np.array([b"a", b""]), TEXT, "a\0"),
        (np.arange(3, dtype=">u2"), FLOATS, [0.0, 1.0, 2.0]),
        (np.array([0, 2], "u1").view(bool), Vector(Scalar.BOOL), [False, True]),
        ([np.arange(2), [], (5,)], ROWS, [[0, 1], [], [5]]),
        (np.array(["ab", "é"]), Sequence(TEXT), ["ab", "é"]),
        ((np.arange(2), np.ones(2)), PAIRS, [(0, 1.0), (1, 1.0)]),
        (((0, 1), (2, 3)), PAIRS, [(0, 1.0), (2, 3.0)]),
        (np.array([[0, 1], [2, 3]]), PAIRS, [(0, 1.0), (2, 3.0)]),
        (TABLE, Sequence(POINT), [{"x": 1, "mass": 0.5}, {"x": 2, "mass": 1.5}]),
        (TABLE[0], POINT, {"x": 1, "mass": 0.5}),
        (TABLE[["mass"]], FLOATS, [0.5, 1.5]),
        (collections.namedtuple("P", "mass x")(2, 1), POINT, {"x": 1, "mass": 2.0}),
        ({"mass": [2], "x": np.arange(1)}, Sequence(POINT), [{"x": 0, "mass": 2.0}]),
        (snesl.ragged(np.int32([1, 1, 3]), np.arange(9)), ROWS, [[], [1, 2]]),
        (snesl.ragged([0, 1, 3], b"abc"), Sequence(TEXT), ["a", "bc"]),
        (snesl.ragged([1, 2], ([1, 2], [3, 4])), Sequence(PAIRS), [[(2, 4.0)]]),
        (
            snesl.ragged([1, 3], snesl.ragged([0, 1, 1, 3], [7, 8, 9])),
            Sequence(ROWS),
            [[[], [8, 9]]],
        ),
    ],
)
def test_what_fits(value, type_, expected):
    assert repr(converted(value, type_)) == repr(expected)


@pytest.mark.parametrize(
    ("value", "type_", "message"),
    [
        (2.0, INT, "`x: int`: expected int, found the float 2.0"),
        (True, INT, "found the bool True"),
        (1, Scalar.BOOL, "expected bool, found the int 1"),
        (-1, Scalar.U64, "-1 does not fit u64"),
        (10**400, FLOAT, "does not fit float"),
        ("é", Scalar.CHAR, "expected char, found the str 'é'"),
        ("\ud800", TEXT, "character 0 of the text has no UTF-8 form"),
        ("abc", INTS, "expected {int}, found the str 'abc'"),
        (3, INTS, "expected {int}, found the int 3"),
        ({1, 2}, INTS, "found a set"),
        (iter([1]), INTS, "found a list_iterator"),
        ([[1], [], [2, None]], ROWS, "at x[2][1]: expected int, found None"),
        (np.ones(3), INTS, "at x[:]: expected int, found float64 data"),
        (np.ones(3, complex), FLOATS, "found complex128 data"),
        (np.array([1, "NaT"], "M8[s]"), INTS, "at x[1]: expected int, found NaT (row 1)"),
        (np.ones((2, 3), int), INTS, "expected int, found rows of shape (3,)"),
        (np.ones(3, int), ROWS, "expected {int}, found int64 data"),
        (
            np.array([[1, 2], [3, 300]]),
            Vector(Vector(Scalar.U8)),
            "at x[1][1]: 300 does not fit u8",
        ),
        (np.array([2**63], "u8"), INTS, "at x[0]: 9223372036854775808 does not fit int"),
        (np.ma.array([1, 2], mask=[0, 1]), INTS, "at x[1]: expected int, found a masked value"),
        ([(1, 2, 3)], PAIRS, "at x[0]: expected (int, float), found a tuple of length 3"),
        ({"x": 1, "y": 2}, POINT, "no field `mass`; the data has `x` and `y`"),
        ({"x": 1, "Mass": 2, "MASS": 3}, POINT, "could be `Mass` or `MASS`"),
        ({"x": [1], "mass": []}, Sequence(POINT), "the columns have different lengths"),
        (TABLE, PAIRS, "found 3 columns"),
        (snesl.ragged([1, 2, 4], [None, 1, 2, 0.5]), ROWS, "at x[1][1]: expected int"),
        (snesl.ragged([0, 1], [1]), INTS, "expected int, found rows"),
    ],
)
def test_what_does_not_fit_is_named_and_placed(value, type_, message):
    with pytest.raises(snesl.InputError) as refusal:
        converted(value, type_)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("offsets", "values", "message"),
    [
        ([0, 2, 1], [1, 2], "must not fall: offset 2 is 1, after 2"),
        ([0, 3], [1, 2], "the last is 3, and there are 2 values"),
        ([-1, 1], [1, 2], "must not be negative"),
        ([0.0, 1.0], [1], "must be integers"),
        ([], [], "one more than the rows"),
        ([[0], [1, 2]], [], "are no array"),
        ([0, 1], 5, "must be an array, not int"),
        ([0, 1], {"a": [1], "b": [1, 2]}, "must have one length"),
    ],
)
def test_bad_ragged(offsets, values, message):
    with pytest.raises(snesl.InputError, match=message):
        snesl.ragged(offsets, values)


@pytest.mark.parametrize("changed", [[0, 9, 3], [0, 1, 9], [-1, 1, 3]])
def test_offsets_changed_after_ragged_are_checked_again(changed):
    offsets = np.array([0, 1, 3])
    rows = snesl.ragged(offsets, np.arange(3))
    offsets[:] = changed
    with pytest.raises(snesl.InputError, match="offsets"):
        converted(rows, ROWS)


def test_arrays_are_not_copied_where_the_layout_allows():
    offsets, values = np.array([0, 2, 6]), np.arange(6)
    rows = to_column(snesl.ragged(offsets, values), ROWS, "x").values
    assert np.shares_memory(rows.offsets, offsets)
    assert np.shares_memory(rows.values, values)
    assert np.shares_memory(to_column(values.reshape(2, 3), ROWS, "x").values.values, values)
    assert np.shares_memory(np.asarray(result(values, INTS)), values)


def test_a_misaligned_array_is_copied():
    misaligned = np.zeros(17, "u1")[1:].view("i8")
    assert to_column(misaligned, INTS, "x").values.flags.aligned


@settings(max_examples=150, derandomize=True, deadline=None)
@given(typed_values)
def test_a_result_is_an_argument_again(typed):
    type_, value = typed
    column = to_column(result(value, type_), type_, "x")
    assert layout.to_python(column, type_, as_text=False) == [value]


def test_results_as_arrays():
    assert np.asarray(result([[1, 2], [3, 4]], ROWS), float).tolist() == [[1.0, 2.0], [3.0, 4.0]]
    assert np.asarray(result([(1, 2)], Sequence(Tuple((INT, INT))))).shape == (1, 2)
    assert np.asarray(result(TABLE, Sequence(POINT)))["mass"].tolist() == [0.5, 1.5]
    with pytest.raises(ValueError, match=r"different lengths \(0 to 1\)"):
        np.asarray(result([[1], []], ROWS))


def test_results_as_lists():
    rows = result([[1], [], [2, 3]], ROWS)
    assert [list(row) for row in rows] == [[1], [], [2, 3]]
    assert (len(rows), rows[-1][0], rows[1:].tolist(), rows[2:1].tolist()) == (
        3,
        2,
        [[], [2, 3]],
        [],
    )
    with pytest.raises(IndexError):
        rows[3]


def test_a_repr_is_short():
    assert repr(result([[1], []], ROWS)) == "<snesl {{int}} of length 2: {{1}, {}}>"
    assert repr(result(np.arange(10**6), INTS)).endswith(", 38, 39, ...}>")

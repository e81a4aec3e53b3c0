import csv
import io
import json
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snesl import frontend, interpreter
from snesl.source import Source
from snesl_runtime import layout
from snesl_runtime.columns import Whole
from snesl_runtime.errors import InputError
from snesl_runtime.io.output import FORMATS, write_result
from snesl_runtime.notation.floats import shortest
from snesl_runtime.notation.literals import NotPlain, read_literal
from snesl_runtime.notation.spelling import TEXT, spell
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Vector
from snesl_runtime.views.items import to_column
from tests.interfaces.drawing import events, typed_values

INT, FLOAT, CHARS = Scalar.I64, Scalar.F64, Vector(Scalar.CHAR)


def written(stream, type_, format_):
    file = io.BytesIO()
    try:
        write_result(iter(stream), type_, FORMATS[format_], file)
    except InputError as error:
        return "refused: " + str(error).partition("(")[0]
    return file.getvalue()


def printed(value, type_, format_):
    return written([Whole(to_column(value, type_, "x"))], type_, format_)


@pytest.mark.parametrize(
    ("value", "type_", "text", "as_json"),
    [
        (True, Scalar.BOOL, "T", "true"),
        ("'", Scalar.CHAR, r"'\''", '"\'"'),
        (2**64 - 1, Scalar.U64, "18446744073709551615", "18446744073709551615"),
        ([0.1, 2**28, 1e-20], Vector(Scalar.F32), *["[0.1, 268435456.0, 1e-20]"] * 2),
        ([math.nan, -math.inf], Sequence(FLOAT), "{nan, -inf}", "[NaN, -Infinity]"),
        ([[], [1, 2]], Sequence(Vector(INT)), "{[], [1, 2]}", "[[], [1, 2]]"),
        ({"a": 1, "b": 2}, Record((("b", INT), ("a", INT))), "(b: 2, a: 1)", '{"b": 2, "a": 1}'),
        ((1, b'\xc3\xa9"\xff'), Tuple((INT, CHARS)), r'(1, "é\"\xff")', r'[1, "\u00e9\"\udcff"]'),
        ("a\tb", CHARS, "a\tb", r'"a\tb"'),
        ("line\n", CHARS, "line", r'"line\n"'),
        (["a", "", "b"], Sequence(CHARS), "a\n\nb", '["a", "", "b"]'),
    ],
)
def test_text_and_json(value, type_, text, as_json):
    assert printed(value, type_, "text").decode() == text + "\n"
    assert printed(value, type_, "json").decode() == as_json + "\n"


@settings(max_examples=200, derandomize=True, deadline=None)
@given(typed_values, st.randoms(use_true_random=False))
def test_output_does_not_depend_on_how_the_result_arrives(typed, random):
    type_, value = typed
    column = to_column(value, type_, "x")
    for name, format_ in FORMATS.items():
        if format_.fits(type_):
            expected = written([Whole(column)], type_, name)
            assert written(events(column, type_, random), type_, name) == expected


@settings(max_examples=150, derandomize=True, deadline=None)
@given(typed_values)
def test_printed_values_read_back_the_same_with_and_without_the_compiler(typed):
    type_, value = typed
    (text,) = spell(to_column(value, type_, "x"), type_, TEXT)
    program = frontend.check_expression(Source("x", text), None, type_)
    assert interpreter.run(program, frontend.EXPRESSION, []) == value
    try:
        plain = read_literal(text, type_)
    except NotPlain:
        return
    assert layout.to_python(to_column(plain, type_, "x"), type_, as_text=False) == [value]


def test_f32_has_its_own_shortest_digits():
    random = np.random.default_rng(0)
    everywhere = random.integers(0, 2**32, 50_000, np.uint32).view("f4")
    decimals = np.round(random.uniform(-100, 100, 20_000), 3).astype("f4")
    for values in (everywhere[np.isfinite(everywhere)], decimals):
        is_spelled_out = (values == np.floor(values)) & (np.abs(values) < 1e16)
        expected = np.where(is_spelled_out, values, values.astype(str).astype("f8"))
        np.testing.assert_array_equal(shortest(values), expected)


def test_json_lines_have_an_element_each():
    assert printed([[1], [], [2, 3]], Sequence(Sequence(INT)), "jsonl") == b"[1]\n[]\n[2, 3]\n"
    assert printed("ab", CHARS, "jsonl") == b'"ab"\n'


def test_csv_is_read_back_by_python():
    rows = [{"name": 'a "b", c\n', "n": 1}, {"name": "", "n": -2}]
    text = printed(rows, Sequence(Record((("name", CHARS), ("n", INT)))), "csv").decode()
    assert list(csv.reader(io.StringIO(text))) == [
        ["name", "n"],
        [rows[0]["name"], "1"],
        ["", "-2"],
    ]
    assert printed([], Sequence(Record((("a", INT),))), "csv") == b"a\n"
    assert printed([[1, 2], [3]], Sequence(Vector(INT)), "csv") == b"1,2\n3\n"


def test_raw_interleaves_the_parts_of_tuples():
    type_ = Sequence(Tuple((Scalar.U8, Scalar.I16)))
    assert printed([(1, 2), (3, -1)], type_, "raw") == b"\x01\x02\x00\x03\xff\xff"


def test_npy_is_read_back_by_numpy():
    grid = np.arange(24, dtype="f4").reshape(2, 3, 4)
    type_ = Sequence(Vector(Vector(Scalar.F32)))
    np.testing.assert_array_equal(
        np.load(io.BytesIO(printed(grid, type_, "npy"))), grid, strict=True
    )
    pairs = np.load(io.BytesIO(printed([(1, 0.5)], Sequence(Tuple((INT, FLOAT))), "npy")))
    assert pairs.tolist() == [(1, 0.5)]
    assert "different lengths" in printed([[1], []], Sequence(Vector(INT)), "npy")


def test_a_large_whole_value_is_printed_in_bounded_memory(tmp_path):
    row = np.arange(400_000)
    type_ = Vector(Tuple((INT, Vector(INT))))
    column = to_column([(0, []), (1, row), (2, [7])], type_, "x")
    with (tmp_path / "out").open("wb") as file:
        tracemalloc.start()
        write_result(iter([Whole(column)]), type_, FORMATS["json"], file)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 10e6
    assert json.loads((tmp_path / "out").read_text()) == [[0, []], [1, row.tolist()], [2, [7]]]

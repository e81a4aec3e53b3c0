"""What snesl writes, it reads back, and so do the libraries that people use."""

import csv
import gzip
import io
import math
import tracemalloc
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from snesl_runtime import layout
from snesl_runtime.columns import Close, Open, Whole
from snesl_runtime.errors import InputError, RunError
from snesl_runtime.io import columnar
from snesl_runtime.io.inputs import read_argument
from snesl_runtime.io.output import FORMATS, choose_format, write_result
from snesl_runtime.options import Options
from snesl_runtime.signature import Parameter
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Vector
from snesl_runtime.views.items import to_column
from tests.interfaces.texts import FLOAT, INT, TEXT, record, tuple_

ENDINGS = [format_.endings[0] for format_ in FORMATS.values()]
ODD_TEXTS = [
    b"",
    b" a ",
    b'"',
    b"a,b;c\td",
    b"\r\n",
    b"\xff\xfe",
    b"\0",
    b"#",
    b"=1",
    b"007",
    b"NA",
]
ODD_TEXTS += [b"\xef\xbb\xbfa", b"1,5", b"\\", "é€".encode()]


def save(path, value, type_):
    column = to_column(value, type_, "x")
    with Path(path).open("w+b") as file:
        format_ = choose_format(None, Path(path), type_, verbatim=True)
        write_result(iter([Whole(column)]), type_, format_, file)
    return column


def table_of(data, name):
    if name == "parquet":
        return parquet.ParquetFile(pa.BufferReader(data)).read()
    return (pa.ipc.open_file if name == "arrow" else pa.ipc.open_stream)(data).read_all()


@pytest.mark.parametrize("name", ["parquet", "arrow", "arrows"])
def test_only_columns_with_bytes_outside_utf8_are_binary_however_late_they_come(
    name, monkeypatch, folder
):
    monkeypatch.setattr(columnar, "GROUP_SCALARS", 10)
    type_ = Sequence(record(good=TEXT, bad=TEXT, worse=Vector(TEXT)))
    rows = [{"good": "é", "bad": b"a", "worse": [b"b"]} for _ in range(9)]
    rows[4]["bad"], rows[7]["worse"] = b"\xff", [b"\xfe"]
    save(f"out.{name}", rows, type_)
    assert table_of(Path(f"out.{name}").read_bytes(), name).to_pylist() == rows


@pytest.mark.parametrize("name", ["parquet", "arrow"])
def test_the_columns_of_a_table(name, interpret):
    def columns(result):
        assert interpret(f"function main() = {result}", "-o", f"out.{name}").status == 0
        return table_of(Path(f"out.{name}").read_bytes(), name).to_pydict()

    assert columns("{(n: i, sub: &i) : i in &2}") == {"n": [0, 1], "sub": [[], [0]]}
    assert columns("{(i, 0.5) : i in &1}") == {"0": [0], "1": [0.5]}
    assert columns("&0") == {"value": []}
    assert columns("(low: 1, high: 2)") == {"low": [1], "high": [2]}


@pytest.mark.parametrize("name", ["parquet", "arrow", "npy"])
def test_binary_formats_go_to_standard_output_too(name, interpret):
    interpret("function main() = &3", "-o", f"out.{name}")
    out = interpret("function main() = &3", "--format", name).out
    assert out.encode(errors="surrogateescape") == Path(f"out.{name}").read_bytes()


@pytest.mark.parametrize("ending", ENDINGS)
def test_compressed_files_hold_the_plain_file(ending, folder):
    for name in (f"a{ending}", f"a{ending}.gz", f"a{ending}.zst"):
        save(name, [(1, 0.5), (2, -1.0)], Sequence(tuple_(INT, FLOAT)))
    plain = Path(f"a{ending}").read_bytes()
    assert gzip.decompress(Path(f"a{ending}.gz").read_bytes()) == plain
    assert pa.input_stream(f"a{ending}.zst", "zstd").read() == plain


@pytest.mark.parametrize("name", ["out.parquet", "out.arrow", "out.csv.gz"])
def test_a_failed_run_leaves_nothing_that_looks_complete(name, interpret, folder, monkeypatch):
    Path(name).write_text("earlier")
    assert interpret("function main() = {1 / (2 - i) : i in &3}", "-o", name).status == 3
    assert sorted(path.name for path in folder.iterdir()) == [name, "p.snesl"]
    assert Path(name).read_text() == "earlier"

    def failing():
        yield from (Open(), Whole(np.arange(100)))
        raise RunError("late")

    monkeypatch.setattr(columnar, "GROUP_SCALARS", 10)
    pipe, type_ = io.BytesIO(), Sequence(INT)
    with pytest.raises(RunError):
        write_result(failing(), type_, choose_format(None, Path(name), type_), pipe)
    with pytest.raises(EOFError if name.endswith("gz") else pa.ArrowInvalid):
        gzip.decompress(pipe.getvalue()) if "gz" in name else table_of(pipe.getvalue(), name[4:])


@pytest.mark.parametrize("name", ["parquet", "arrow"])
def test_tables_are_written_in_bounded_memory(name, folder, monkeypatch):
    monkeypatch.setattr(columnar, "GROUP_SCALARS", 2**16)
    batches = (Whole(np.arange(10_000)) for _ in range(200))
    events = (event for part in ([Open()], batches, [Close()]) for event in part)
    with Path("out").open("wb") as file:
        tracemalloc.start()
        write_result(events, Sequence(INT), FORMATS[name], file)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 6e6
    assert len(table_of(Path("out").read_bytes(), name)) == 2_000_000


@pytest.mark.parametrize(("name", "separator"), [("csv", ","), ("tsv", "\t")])
def test_formulas_are_escaped_with_one_notice(name, separator, interpret):
    texts = ["=1+1", "+x", "-2+3", "@SUM(A1)", " =1", "a=b"]
    program = "function main(ts: [[char]]) = {(text: t, n: -1) : t in ts}"
    words = (program, str(texts).replace("'", '"'), "--format", name)

    def cells(out):
        return list(csv.reader(io.StringIO(out), delimiter=separator))[1:]

    _, out, err = interpret(*words)
    assert cells(out) == [[f"'{text}", "-1"] for text in texts[:-1]] + [["a=b", "-1"]]
    assert err.count("\n") == 1
    assert "formula, such as '=1+1'" in err
    _, out, err = interpret(*words, "--verbatim")
    assert (cells(out), err) == ([[text, "-1"] for text in texts], "")


def values(type_):
    if type_ == TEXT:
        return (st.sampled_from(ODD_TEXTS) | st.binary(max_size=4)).map(list)
    if type_ is Scalar.BOOL:
        return st.booleans()
    if isinstance(type_, Scalar) and type_.is_float:
        return st.sampled_from([math.nan, -0.0, -math.inf]) | st.floats(width=8 * type_.size)
    if isinstance(type_, Scalar):
        return st.sampled_from(type_.bounds) | st.integers(*type_.bounds)
    if isinstance(type_, Tuple):
        return st.tuples(*map(values, type_.items))
    if isinstance(type_, Record):
        return st.fixed_dictionaries({name: values(part) for name, part in type_.fields})
    return st.lists(values(type_.element), max_size=3)


def _around(inner):
    parts = st.lists(inner, min_size=2, max_size=3)
    records = st.lists(inner, min_size=1, max_size=3).map(lambda ts: zip("zab", ts, strict=False))
    return st.one_of(
        inner.map(Vector),
        parts.map(lambda items: Tuple(tuple(items))),
        records.map(lambda fields: Record(tuple(fields))),
    )


elements = st.recursive(st.sampled_from(Scalar) | st.just(TEXT), _around, max_leaves=4)
types = (elements.map(Sequence) | elements).filter(lambda type_: not layout.is_text(type_))


def load(path, type_, has_header=True):
    with ExitStack() as files:
        options = Options(has_header=has_header)
        found = read_argument(Path(path), Parameter("x", type_), options, [].append, files)
        return found.whole() if isinstance(found, BatchStream) else found


def says_nothing_of_lengths(ending, type_):
    """Raw binary holds only scalars, and lines of text cannot hold a line's end."""
    row = type_.element if layout.is_collection(type_) else type_
    if ending == ".raw":
        return isinstance(row, layout.ListType)
    return ending == ".txt" and row == TEXT


def assert_round_trips(value, type_, endings):
    for ending in endings:
        name = ending.removesuffix(".gz").removesuffix(".zst")
        if says_nothing_of_lengths(name, type_):
            continue
        try:
            column = save(f"a{ending}", value, type_)
        except InputError as error:
            assert "cannot be written as" in str(error) or "different lengths" in str(error)
            continue
        row = type_.element if layout.is_collection(type_) else type_
        is_bare = name in (".csv", ".tsv") and not isinstance(row, Record) and has_no_numbers(row)
        found = load(f"a{ending}", type_, has_header=not is_bare)
        expected = repr(layout.to_python(column, type_))
        assert repr(layout.to_python(found, type_)) == expected, Path(f"a{ending}").read_bytes()


def has_no_numbers(row):
    return set(row.items if isinstance(row, Tuple) else [row]) <= {TEXT, Scalar.CHAR}


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(types.flatmap(lambda type_: st.tuples(st.just(type_), values(type_))))
def test_every_format_survives_a_round_trip(folder, typed):
    type_, value = typed
    assert_round_trips(value, type_, ENDINGS)


@pytest.mark.parametrize(
    ("element", "value"),
    [
        (INT, []),
        (record(a=INT, b=TEXT), []),
        (Vector(INT), [[], [4, 5], []]),
        (Vector(INT), [[], []]),
        (Vector(TEXT), [[b""], [], ODD_TEXTS]),
        (Vector(TEXT), [[b"a", b"b"], [b"c;d\te"]]),  # Other separators, but only in quotes.
        (FLOAT, [math.nan, -0.0, math.inf, 5e-324, 1.234]),
        (tuple_(Scalar.U64, INT, Scalar.F32), [(2**64 - 1, -(2**63), 3.4028235e38), (0, 1, 0.1)]),
        (TEXT, ODD_TEXTS),
        (record(a=TEXT), [{"a": text} for text in ODD_TEXTS]),
        (record(a=TEXT), [{"a": b"x|"}]),
        *((TEXT, [start]) for start in (b"Obj\x01", b"\x28\xb5\x2f\xfd", b"%%MatrixMarket")),
        (tuple_(TEXT, FLOAT), [(text, 5) for text in ODD_TEXTS]),
        (record(a=Vector(record(b=TEXT, c=Vector(Scalar.BOOL)))), [{"a": [{"b": "", "c": []}]}]),
    ],
)
def test_round_trips_at_the_edges(element, value, folder):
    assert_round_trips(value, Sequence(element), [*ENDINGS, ".csv.gz", ".jsonl.zst", ".npy.gz"])

"""Each kind of Arrow column in each container, as real writers leave them."""

import gzip
from contextlib import ExitStack
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import snesl
from snesl_runtime import layout
from snesl_runtime.io import arrow_import
from snesl_runtime.io.inputs import read_argument
from snesl_runtime.options import checked_options
from snesl_runtime.signature import Parameter
from snesl_runtime.streamed.batches import narrowed
from snesl_runtime.types import Record, Scalar, Sequence

INT = Scalar.I64
LABEL = pa.dictionary(pa.int32(), pa.string())
PAIR = pa.struct([("a", pa.int64()), ("b", pa.string())])
PAIRS = [[{"a": i, "b": "x" * i}] * 2 for i in range(3)]
LABELS = [["a"], [], ["c", "a"]]
LABELLED = [{"a": 1, "k": k} for k in "abc"]
ENTRIES = [[("k", 1)], [], [("l", 2), ("m", 3)]]
TEXTS = ["a" * 20, "", "b"]
COLUMNS = {
    "dictionary": (pa.array(TEXTS, LABEL), TEXTS),
    "dictionary in a list": (pa.array(LABELS, pa.list_(LABEL)), LABELS),
    "dictionary in a struct": (pa.array(LABELLED, pa.struct({"a": "int8", "k": LABEL})), LABELLED),
    "map": (pa.array(ENTRIES, pa.map_(pa.string(), pa.int8())), ENTRIES),
    "large list": (pa.array(PAIRS, pa.large_list(PAIR)), PAIRS),
    "fixed-size list": (pa.array(PAIRS, pa.list_(PAIR, 2)), PAIRS),
    "string view": (pa.array(TEXTS, pa.string_view()), TEXTS),
    "only empty texts": (pa.array([""] * 3), [""] * 3),
    "only nulls": (pa.array([[None], None, []]), [[0], [], []]),
    "decimal": (pa.array([Decimal("-1.5"), None, 2], pa.decimal256(50, 1)), [-1.5, 0, 2]),
    "uuid": (pa.array([b"a" * 16] * 3, pa.uuid()), ["a" * 16] * 3),
    "tensor": (
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12).reshape(3, 2, 2)),
        np.arange(12).reshape(3, 4).tolist(),
    ),
}


def ipc_writer(new, compression):
    def write(table, path):
        options = pa.ipc.IpcWriteOptions(compression=compression)
        with new(path, table.schema, options=options) as writer:
            writer.write_table(table, 2)

    return write


WRITERS = {
    "parquet": lambda table, path: pq.write_table(table, path, 2),
    "file": ipc_writer(pa.ipc.new_file, "zstd"),
    "stream": ipc_writer(pa.ipc.new_stream, None),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def rows(path, element, *used):
    """As a program reads them that uses only these paths, if there are any."""
    wanted = narrowed(element, used) if used else element
    options = checked_options("cpu", None, None, fill_null=0)
    with ExitStack() as files:
        stream = read_argument(path, Parameter("x", Sequence(element), None), options, print, files)
        return [row for batch in stream.read(wanted) for row in layout.to_python(batch, wanted)]


@pytest.mark.parametrize("container", WRITERS)
def test_each_kind_of_column_is_read_or_left_out(path, container):
    for kind, (column, expected) in COLUMNS.items():
        table = pa.table({"v": column, "v.a": [4, 5, 6]})
        WRITERS[container](table, path)
        element = arrow_import.type_of(table.schema)
        assert [row["v"] for row in rows(path, element)] == expected, kind
        assert rows(path, element, ("v_a",)) == [{"v_a": x} for x in (4, 5, 6)], kind


@pytest.mark.parametrize("container", WRITERS)
def test_an_only_column_may_have_a_field_of_its_own_name(path, container):
    struct = pa.struct({"unit": "int64", "value": "int64"})
    WRITERS[container](pa.table({"value": pa.array([(2, 1)], struct)}), path)
    assert rows(path, arrow_import.type_of(struct), ("value",)) == [{"value": 1}]


@pytest.mark.parametrize("new", [pq.ParquetWriter, pa.ipc.new_file, pa.ipc.new_stream])
def test_a_file_with_only_a_schema_has_no_rows(path, new):
    new(path, pa.schema(PAIR)).close()
    assert rows(path, arrow_import.type_of(PAIR)) == []


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_streams_that_lie_end_to_end_are_all_read(path, pack):
    def stream(**columns):
        WRITERS["stream"](pa.table(columns), path)
        return path.read_bytes()

    data = stream(a=[1, 2, 3], b=[0, 0, 0]) + stream(b=[0], a=[4]) + stream(a=[5])
    path.write_bytes(pack(data))
    assert rows(path, Record((("a", INT),))) == [{"a": x} for x in range(1, 6)]
    with pytest.raises(snesl.InputError, match="no field `b`"):
        rows(path, Record((("b", INT),)))


def test_feather_1_is_refused_by_name_but_not_a_header_like_it(tmp_path):
    (old := tmp_path / "old.feather").write_bytes(b"FEA1" + bytes(20) + b"FEA1")
    with pytest.raises(snesl.InputError, match=r"old\.feather is a Feather file of the old"):
        rows(old, INT)
    (table := tmp_path / "features.csv").write_text("FEA1\n7\n")
    assert rows(table, INT) == [7]


def test_rows_that_spark_did_not_commit_are_left_out(tmp_path):
    (tmp_path / "_temporary").mkdir()
    for name in ("part-0.parquet", "_temporary/part-0.parquet"):
        pq.write_table(pa.table({"x": [1]}), tmp_path / name)
    assert rows(tmp_path, INT) == [1]

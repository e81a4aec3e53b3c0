"""Data, through each reader that is our own. Parquet and Arrow files are parsed by pyarrow.

An input is a byte that picks the parameter's type, a byte that picks the options, and the file.
"""

import gzip
import io
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow

from snesl_runtime import layout
from snesl_runtime.errors import InputError
from snesl_runtime.io.inputs import file_type, read_argument
from snesl_runtime.io.text_tables import lines
from snesl_runtime.notation.literals import NotPlain, read_literal
from snesl_runtime.options import Options
from snesl_runtime.signature import Parameter
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Type, Vector
from tools.fuzzers import Fuzzer

_TEXT = Vector(Scalar.CHAR)
_NAMED = Record((("a", Scalar.I64), ("b", Scalar.F64)))
_TYPES: dict[str, Type] = {
    "ints": Sequence(Scalar.I64),
    "floats": Vector(Scalar.F32),
    "bytes": Sequence(Scalar.U8),
    "flags": Sequence(Scalar.BOOL),
    "texts": Sequence(_TEXT),
    "records": Sequence(_NAMED),
    "tuples": Sequence(Tuple((_TEXT, Scalar.F64))),
    "rows": Sequence(Vector(Scalar.F64)),
    "nested": Sequence(Record((("a", Vector(_NAMED)), ("b", _TEXT)))),
    "sparse": Sequence(Sequence(Record((("col", Scalar.I32), ("val", Scalar.F64))))),
    "record": _NAMED,
    "scalar": Scalar.U64,
    "text": _TEXT,
}
_OPTIONS = (
    Options(),
    Options(fill_null={None: 0}),
    Options(has_header=False),
    Options(separator=";", decimal_mark=","),
)


def _npy(array: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


_MATRIX = b"%%MatrixMarket matrix "
_CSV = b"a,b\n1,2.5\n-3,1e9\n"
# For each reader: the file's ending, and files that fit some of the types.
_SAMPLES: dict[str, tuple[str, list[tuple[str, bytes]]]] = {
    "csv": (
        ".csv",
        [
            ("records", _CSV),
            ("records", "# note\r\nA;B\r\n1 234;2,5\r\n".encode("utf-16")),
            ("tuples", b'name, size\n"x, ""y""\nz", 1\nw, NaN\n'),
            ("rows", b"1,2\n\n3,4,5\n"),
            ("flags", b"ok\nTRUE\nno\n"),
        ],
    ),
    "tsv": (".tsv", [("records", b"a\tb\n1\t2.5\n"), ("tuples", b"x y\t1\nz\t2\n")]),
    "json": (
        ".json",
        [
            ("nested", b'[{"a": [{"a": 1, "b": 2.5}], "b": "\\u00e9"}, {"a": [], "b": ""}]'),
            ("record", b'{"a": 1, "b": -Infinity}'),
            ("records", b'{"a": [1, 2], "b": [0.5, 1e3]}'),
            ("rows", b"[[1, 2.5], []]"),
            ("scalar", b"18446744073709551615"),
        ],
    ),
    "jsonl": (
        ".jsonl",
        [
            ("records", b'{"a": 1, "b": 2.5}\n{"b": 1, "a": 2, "c": null}\n'),
            ("nested", b'{"a": [{"a": 1, "b": 2}], "b": "x"}\n'),
            ("tuples", b'["x", 1]\n["y", 2.5]\n'),
            ("ints", b"1\n2\n"),
        ],
    ),
    "text": (
        "",
        [
            ("ints", b"1\n2\n3\n"),
            ("rows", b"# two rows\n1 2.5\n3   4\n"),
            ("records", b"{(a: 1, b: 2.5), (a: 2, b: inf)}\n"),
            ("records", _CSV),
            ("texts", b"to be\nor not\n"),
        ],
    ),
    "mtx": (
        ".mtx",
        [
            ("sparse", _MATRIX + b"coordinate real general\n% c\n2 3 2\n1 1 0.5\n2 3 -1\n"),
            ("sparse", _MATRIX + b"coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n"),
            ("sparse", _MATRIX + b"coordinate integer skew-symmetric\n2 2 1\n2 1 7\n"),
            ("rows", _MATRIX + b"array real general\n2 2\n1\n2\n3\n4\n"),
        ],
    ),
    "npy": (
        ".npy",
        [
            ("ints", _npy(np.arange(3, dtype=">i4"))),
            ("rows", _npy(np.ones((2, 3), order="F"))),
            ("records", _npy(np.zeros(2, [("a", "i8"), ("b", "f4")]))),
            ("texts", _npy(np.array(["ab", "c"]))),
            ("scalar", _npy(np.array(7, "u8"))),
        ],
    ),
    "raw": (".bin", [("ints", bytes(16)), ("floats", bytes(8)), ("flags", b"\0\1")]),
    "compressed": (
        "",
        [
            ("records", gzip.compress(_CSV, mtime=0)),
            ("text", gzip.compress(b"a", mtime=0) * 2),
            ("records", pyarrow.compress(_CSV, "zstd", asbytes=True)),
            ("ints", gzip.compress(_npy(np.arange(2)), mtime=0)),
        ],
    ),
}
_LITERALS = [
    ("ints", b"{2^20, -0x1f, 1_000}"),
    ("floats", b"[1.5e-3, -inf, pi]"),
    ("nested", b'[(a: [(a: 1, b: 2)], b: "\\x41\\n")]'),
    ("tuples", b'{("x", 1)}'),
]


def _seeds(samples: list[tuple[str, bytes]]) -> Iterator[bytes]:
    return (bytes([list(_TYPES).index(type_), 0]) + data for type_, data in samples)


def _parts(data: bytes) -> tuple[Type, Options, bytes]:
    type_, options = data[:2].ljust(2, b"\0")
    return list(_TYPES.values())[type_ % len(_TYPES)], _OPTIONS[options % len(_OPTIONS)], data[2:]


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="snesl-fuzz-")


def _value(path: Path, type_: Type, options: Options) -> str:
    with ExitStack() as files:
        argument = read_argument(path, Parameter("x", type_), options, lambda _: None, files)
        column = argument.whole() if isinstance(argument, BatchStream) else argument
        assert layout.length(column) == 1
        is_small = layout.size_in_bytes(column) < 1 << 16  # A header can promise many empty rows.
        return repr(layout.to_python(column, type_) if is_small else layout.size_in_bytes(column))


def _read(ending: str, data: bytes) -> None:
    """Nothing warns, and a file has one value however it is cut into blocks."""
    type_, options, contents = _parts(data)
    path = Path(_scratch().name, f"data{ending}")
    path.write_bytes(contents)
    with warnings.catch_warnings(action="error"):
        with suppress(InputError):
            file_type(path, options, lambda _: None)
        value = _value(path, type_, options)
        with mock.patch.object(lines, "BLOCK_BYTES", 1), suppress(InputError):
            assert _value(path, type_, options) == value


def _read_literal(data: bytes) -> None:
    type_, _, text = _parts(data)
    with suppress(NotPlain):
        read_literal(text.decode(errors="surrogateescape"), type_)


FUZZERS = (
    *(
        Fuzzer(name, partial(_read, ending), partial(_seeds, samples), longest=512)
        for name, (ending, samples) in _SAMPLES.items()
    ),
    Fuzzer("literal", _read_literal, partial(_seeds, _LITERALS), longest=512),
)

"""Tells which library a value is from. None is imported that the caller has not imported."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from snesl_runtime.fitting.column_names import folded
from snesl_runtime.layout import ListType
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Record, Scalar, Type
from snesl_runtime.views import forms, numpy
from snesl_runtime.views.base import View
from snesl_runtime.views.numpy import Objects
from snesl_runtime.views.selections import take

_SPARSE_PARTS = ("col", "val")
_PANDAS_NAN = "NaN, which pandas takes for null"
_ONLY_ARROW_READS = ("decimal", "date", "time", "datetime", "timedelta")  # Kinds of objects.


def view_of(value: Any, element: Type, objects: Objects) -> View | None:
    """The elements of the value, if it is a collection from one of the libraries."""
    if _is(value, "awkward", "Array"):
        from snesl_runtime.views import awkward

        return awkward.view_of(value, objects)
    if _is(value, "scipy.sparse", "sparray", "spmatrix"):
        return _sparse(value, element, objects)
    # A frame goes by column, since its own export converts all of them, and pandas's its index.
    if _is(value, "pandas", "DataFrame"):
        names = list(value.columns)
        return forms.Fields(len(value), names, lambda at: _series(value.iloc[:, at], objects))
    if _is(value, "pandas", "Series", "Index"):
        return _series(value, objects)
    if _is(value, "pandas.api.extensions", "ExtensionArray"):
        return _series(sys.modules["pandas"].Series(value, copy=False), objects)
    if _is(value, "polars", "DataFrame"):
        names = value.columns
        return forms.Fields(len(value), names, lambda at: _polars(value.to_series(at), objects))
    if _is(value, "polars", "Series"):
        return _polars(value, objects)
    if hasattr(type(value), "__arrow_c_array__") or hasattr(type(value), "__arrow_c_stream__"):
        return _exported(value)
    return None


def has_single_values(classes: set[type]) -> bool:
    """Whether `view_of_one` takes the values of any of the classes."""
    singles = (*_classes("awkward", "Record"), *_classes("pyarrow", "Scalar"))
    return any(issubclass(class_, singles) for class_ in classes)


def view_of_one(value: Any, objects: Objects) -> View | None:
    """A view that has just this value, if it is an Arrow scalar or an Awkward record."""
    if _is(value, "awkward", "Record"):
        from snesl_runtime.views import awkward

        record = value.layout
        return awkward.view_of(record.array[record.at : record.at + 1], objects)
    if _is(value, "pyarrow", "Scalar"):
        with _arrow_errors(value):
            return _exported(sys.modules["pyarrow"].repeat(value, 1))
    return None


def stream_of(value: Any) -> tuple[View, Iterator[View]] | None:
    """Of an Arrow stream that has no length: a view of no rows, and its batches."""
    kind = type(value)
    if not hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__len__"):
        return None
    import pyarrow as pa

    from snesl_runtime.views import arrow, arrow_stream

    with _arrow_errors(value):
        is_reader = isinstance(value, pa.RecordBatchReader)  # Its errors can stay Python's own.
        stream = value if is_reader else arrow_stream.Stream(value)
        empty = arrow.of_schema(value.schema) if is_reader else arrow.of_type(stream.type)

    def batches() -> Iterator[View]:
        with _arrow_errors(value):
            yield from map(arrow.view_of, stream)

    return empty, batches()


def _classes(module: str, *names: str) -> tuple[type, ...]:
    library = sys.modules.get(module)
    return tuple(getattr(library, name) for name in names if hasattr(library, name))


def _is(value: object, module: str, *names: str) -> bool:
    return isinstance(value, _classes(module, *names))


@contextmanager
def _arrow_errors(value: object) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise Mismatch(f"cannot read the {type(value).__name__} as Arrow: {error}") from None


def _exported(value: Any) -> View:
    import pyarrow as pa

    from snesl_runtime.views import arrow

    if not isinstance(value, pa.Array | pa.ChunkedArray | pa.RecordBatch | pa.Table):
        with _arrow_errors(value):
            is_array = hasattr(value, "__arrow_c_array__")
            value = pa.array(value) if is_array else pa.chunked_array(value)
    return arrow.view_of(value)


def _series(series: Any, objects: Objects) -> View:
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, np.dtype) and (
        series.dtype.kind != "O" or pandas.api.types.infer_dtype(series) not in _ONLY_ARROW_READS
    ):
        array = series.to_numpy()
        view = numpy.view_of(array, objects)
        if array.dtype.kind not in "fO":
            return view
        name = _PANDAS_NAN if array.dtype.kind == "f" else "null"
        return forms.Nullable(len(array), lambda at: pandas.isna(take(array, at)), view, name)
    if isinstance(series.dtype, pandas.SparseDtype):
        return _series(pandas.Series(np.asarray(series)), objects)
    import pyarrow as pa

    with _arrow_errors(series):
        return _exported(pa.array(series))


def _polars(series: Any, objects: Objects) -> View:
    """Its export of Python objects is their addresses."""
    if series.dtype == sys.modules["polars"].Object:
        return numpy.view_of(series.to_numpy(), objects)
    return _exported(series)


def _sparse(matrix: Any, element: Type, objects: Objects) -> View:
    """Rows of (column, value), as they are stored. A sparse vector is one such row."""
    if matrix.ndim > 2:
        raise Mismatch(f"a sparse array must have one or two axes, and this has {matrix.ndim}")
    is_vector = matrix.ndim == 1  # SciPy 1.13 converts one only as a row.
    csr = (
        matrix.reshape(1, *matrix.shape) if is_vector and matrix.format != "csr" else matrix
    ).tocsr()
    entry = element.element if isinstance(element, ListType) else element
    names, parts = _entry_names(entry), (csr.indices, csr.data)
    count = min(map(len, parts))
    entries = forms.Fields(count, names, lambda at: numpy.view_of(parts[at], objects))
    if is_vector:
        return entries
    name = "sparse rows of (col, val)"
    return forms.Offsets(len(csr.indptr) - 1, entries, name, False, csr.indptr)


def _entry_names(entry: Type) -> tuple[str, ...]:
    """A record may call the two anything, if one is an integer and the other a float."""
    if isinstance(entry, Record) and len(entry.fields) == 2:
        scalars = [(name, type_) for name, type_ in entry.fields if isinstance(type_, Scalar)]
        columns = [name for name, type_ in scalars if type_.is_integer and folded(name) != "val"]
        values = [name for name, type_ in scalars if type_.is_float and folded(name) != "col"]
        if columns and values:
            return columns[0], values[0]
    return _SPARSE_PARTS

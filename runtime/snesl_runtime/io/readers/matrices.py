"""Gives a Matrix Market file the form that a parameter's type asks for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Column
from snesl_runtime.io.readers import Request
from snesl_runtime.io.readers.common import elements_of
from snesl_runtime.io.readers.matrix_market import Matrix, parse
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Type
from snesl_runtime.values import ragged


def rows(request: Request, element: Type, _wanted: Type) -> Iterator[Column]:
    yield elements_of(_shaped(_matrix(request), element), element)


def value(request: Request, type_: Type) -> Column:
    raise Mismatch.expected(type_, f"a matrix, which is a {type_of(request)}")


def type_of(request: Request) -> Type:
    return Sequence(_row_type(_matrix(request)))


def _matrix(request: Request) -> Matrix:
    with request.source.opened() as file:
        return parse(file.readall(), request.source.name)


def _row_type(matrix: Matrix) -> Type:
    value: Type = Scalar.I64 if matrix.field == "integer" else Scalar.F64
    if matrix.field == "complex":
        value = Record((("re", Scalar.F64), ("im", Scalar.F64)))
    index = Scalar.I32 if matrix.shape[1] <= 2**31 else Scalar.I64
    return Sequence(value if matrix.is_dense else Record((("col", index), ("val", value))))


def _shaped(matrix: Matrix, element: Type) -> object:
    values = matrix.values
    if matrix.field == "complex":
        values = values.view([("re", "f8"), ("im", "f8")])
    if isinstance(element, layout.Compound):
        return _columns({"row": matrix.rows, "col": matrix.columns, "val": values}, element)
    if isinstance(element, Scalar):
        if matrix.is_dense and 1 in matrix.shape:
            return values
        raise Mismatch.expected(element, f"rows of a matrix, such as {_row_type(matrix)}")
    offsets = layout.offsets_of(np.bincount(matrix.rows, minlength=matrix.shape[0]))
    entry = element.element
    if matrix.is_dense and (isinstance(entry, Scalar) or Sequence(entry) == _row_type(matrix)):
        return ragged(offsets, values)
    if isinstance(entry, layout.Compound):
        return ragged(offsets, _columns({"col": matrix.columns, "val": values}, entry))
    if matrix.field == "pattern" and isinstance(entry, Scalar) and entry.is_integer:
        return ragged(offsets, matrix.columns)
    raise Mismatch.expected(element, f"sparse rows, such as {_row_type(matrix)}")


def _columns(columns: Mapping[str, object], entry: layout.Compound) -> object:
    """A tuple may leave out the value. An integer and a float need no names to be told apart."""
    if isinstance(entry, Tuple):
        return tuple(columns.values())[: len(entry.items)]
    scalars = [(name, part) for name, part in entry.fields if isinstance(part, Scalar)]
    index = [name for name, part in scalars if part.is_integer and name != "val"]
    number = [name for name, part in scalars if part.is_float and name != "col"]
    if len(columns) == len(entry.fields) == 2 and index and number:
        return {index[0]: columns["col"], number[0]: columns["val"]}
    return columns

"""Reads bytes as a file of text, with no program around it."""

import io

from snesl_runtime import layout
from snesl_runtime.fitting.fills import Fills
from snesl_runtime.io import text_tables
from snesl_runtime.types import Record, Scalar, Tuple, Vector

INT, FLOAT, TEXT = Scalar.I64, Scalar.F64, Vector(Scalar.CHAR)


def record(**fields):
    return Record(tuple(fields.items()))


def tuple_(*items):
    return Tuple(items)


def source(data, format_, notes=None, **dialect):
    file = io.BytesIO(data.encode() if isinstance(data, str) else data)
    notify = ([] if notes is None else notes).append
    return text_tables.TextFile(file, "t", format_, text_tables.Dialect(**dialect), notify)


def rows(data, format_, element, fill=None, notes=None, wanted=None, **dialect):
    wanted = wanted or element
    file = source(data, format_, notes, **dialect)
    batches = list(
        text_tables.read_rows(file, element, wanted, Fills.of({} if fill is None else {None: fill}))
    )
    return layout.to_python(layout.joined(batches, wanted), wanted)

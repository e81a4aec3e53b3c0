"""Sequences and vectors as Python sees them: `ragged` arguments, and results."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from snesl_runtime import exports, layout
from snesl_runtime.columns import Array, Column
from snesl_runtime.devices.resident import home_of, on_host
from snesl_runtime.errors import InputError
from snesl_runtime.fitting import foreign_arrays
from snesl_runtime.layout import ListType
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.notation.spelling import TEXT, spell
from snesl_runtime.types import Key, Scalar, Tuple, Type, members

_SHOWN_SIZE = 40  # Scalars and lists in a repr.
_ITERATION_BATCH = 4096
_CHAR = Scalar.CHAR


class ListValue:
    """A sequence or vector that a program gave, stored whole. It can be an argument again.

    One that a GPU made stays there, and each reading by the host copies what it reads.
    """

    __slots__ = ("stored", "type")

    def __init__(self, stored: Column, type_: ListType) -> None:
        self.stored = stored  # Where it was made.
        self.type = type_

    @property
    def elements(self) -> Column:
        """On the host."""
        return on_host(self.stored)

    def __len__(self) -> int:
        return layout.length(self.stored)

    def __getitem__(self, index: int | slice) -> Any:
        """An element, or a slice without a step. Neither copies the data."""
        if not isinstance(index, slice):
            if not -len(self) <= operator.index(index) < len(self):
                raise IndexError(f"index {index} is out of range for length {len(self)}")
            at = index % len(self)
            return result_value(layout.sliced(self.stored, at, at + 1), self.type.element)
        start, stop, step = index.indices(len(self))
        if step != 1:
            raise ValueError(
                "a slice of a result takes no step; use `np.asarray` or `tolist` first"
            )
        return ListValue(layout.sliced(self.stored, start, max(start, stop)), self.type)

    def __iter__(self) -> Iterator[Any]:
        if not isinstance(self.type.element, Scalar):
            yield from map(ListValue(self.elements, self.type).__getitem__, range(len(self)))
            return
        for start in range(0, len(self), _ITERATION_BATCH):
            batch = layout.sliced(self.stored, start, start + _ITERATION_BATCH)
            yield from layout.to_python(batch, self.type.element)

    def __reduce__(self) -> tuple[Any, ...]:
        return ListValue, (self.elements, self.type)

    def tolist(self) -> Any:
        """Nested lists of Python values. Text, at any depth, is a `str`."""
        return layout.to_python(layout.one_list(self.elements), self.type)[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return exports.to_numpy(self.stored, self.type.element, dtype, copy)

    def to_arrow(self) -> Any:
        """A `pyarrow.Array` of the elements."""
        from snesl_runtime import arrow_export

        return arrow_export.to_arrow(self.elements, self.type.element)

    def to_awkward(self) -> Any:
        """An `awkward.Array` of the elements, on the host."""
        return exports.to_awkward(self.stored, self.type.element)

    def __arrow_c_array__(self, requested_schema: object = None) -> Any:
        return self.to_arrow().__arrow_c_array__(requested_schema)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        options = {"max_version": max_version, "dl_device": dl_device, "copy": copy}
        given = {name: x for name, x in options.items() if x is not None}
        return exports.to_dlpack(self.stored, self.type.element, stream, given)

    def __dlpack_device__(self) -> tuple[int, int]:
        return exports.dlpack_device(self.stored, self.type.element)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return exports.cuda_interface(self.stored, self.type.element)

    @property
    def device(self) -> str:
        """Where it is stored: "cpu" or "cuda:N"."""
        home = home_of(self.stored)
        return home.name if home else "cpu"

    @property
    def offsets(self) -> Array:
        """Where each row starts and the last ends, when the elements are sequences or vectors."""
        self._row_type("offsets")
        return np.asarray(layout.as_lists(self.stored).offsets)

    @property
    def values(self) -> ListValue:
        """The rows, one after another, when the elements are sequences or vectors."""
        row = self._row_type("values")
        return ListValue(layout.as_lists(self.stored).values, row)

    def _row_type(self, attribute: str) -> ListType:
        if not isinstance(self.type.element, ListType):
            raise AttributeError(f"a {self.type} has no rows, so it has no `{attribute}`")
        return self.type.element

    def __repr__(self) -> str:
        shown = 0
        while shown < len(self) and layout.size(self.stored, 0, shown + 1) <= _SHOWN_SIZE:
            shown += 1
        first = on_host(layout.sliced(self.stored, 0, shown))
        (text,) = spell(layout.one_list(first), self.type, TEXT)
        if shown < len(self):
            comma = ", " if shown and not layout.is_text(self.type) else ""
            text = f"{text[:-1]}{comma}...{text[-1]}"
        where = f" on {home.name}" if (home := home_of(self.stored)) else ""
        return f"<snesl {self.type} of length {len(self)}{where}: {text}>"


def result_value(column: Column, type_: Type) -> Any:
    """The one value of a column, as a call returns it."""
    if isinstance(type_, Scalar):
        return (
            layout.to_python(column, type_)[0]
            if type_ is _CHAR
            else layout.as_array(column).item(0)
        )
    if isinstance(type_, ListType):
        return ListValue(layout.as_lists(column).values, type_)
    parts = {k: result_value(layout.as_parts(column)[k], t) for k, t in members(type_).items()}
    return tuple(parts.values()) if isinstance(type_, Tuple) else parts


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """Tuples or records, given as a collection for each part."""

    columns: Mapping[Key, object]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Ragged:
    """Rows in CSR form; see `ragged`."""

    offsets: Array
    values: object

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<snesl.ragged: {len(self)} rows, {self.offsets[-1] - self.offsets[0]} elements>"


def ragged(offsets: ArrayLike, values: object) -> Ragged:
    """Rows in CSR form, without copying: row i is `values[offsets[i]:offsets[i + 1]]`.

    `values` is an array, bytes, another `ragged`, or a tuple or dict of those, which gives rows of
    tuples or of records.
    """
    try:
        bounds = np.asarray(foreign_arrays.imported(offsets))
    except (Mismatch, TypeError, ValueError) as error:
        raise InputError(f"the offsets of `ragged` are no array: {error}") from None
    if bounds.ndim != 1 or not bounds.size:
        raise InputError(
            "the offsets of `ragged` must be flat, and one more than the rows; "
            f"these have shape {bounds.shape}"
        )
    if bounds.dtype.kind not in "iu":
        raise InputError(f"the offsets of `ragged` must be integers, not {bounds.dtype}")
    values = _tabled(values)
    check_offsets(bounds, _count(values))
    return Ragged(bounds, values)


def check_offsets(offsets: Array, count: int) -> None:
    """Kernels trust offsets, so every call checks them: the array may have changed."""
    if offsets[0] < 0:
        raise InputError(f"the offsets of `ragged` must not be negative: offset 0 is {offsets[0]}")
    if (at := layout.first_fall(offsets)) is not None:
        raise InputError(
            f"the offsets of `ragged` must not fall: offset {at} is {offsets[at]}, "
            f"after {offsets[at - 1]}"
        )
    if offsets[-1] > count:
        raise InputError(
            f"the offsets of `ragged` pass the end: the last is {offsets[-1]}, "
            f"and there are {count} values"
        )


def _tabled(values: object) -> object:
    if isinstance(values, tuple):
        return Table(dict(enumerate(map(_tabled, values))))
    if isinstance(values, Mapping):
        return Table({key: _tabled(part) for key, part in values.items()})
    return values


def _count(values: Any) -> int:
    if isinstance(values, str):
        raise InputError("offsets count bytes, so the values of `ragged` must be bytes, not str")
    if not isinstance(values, Table):
        try:
            return len(values if isinstance(values, Sized) else foreign_arrays.imported(values))
        except Mismatch as error:
            raise InputError(f"the values of `ragged` are no array: {error}") from None
        except TypeError:
            found = type(values).__name__
            raise InputError(f"the values of `ragged` must be an array, not {found}") from None
    counts = {key: _count(part) for key, part in values.columns.items()}
    if len(set(counts.values())) != 1:
        raise InputError(f"the columns of `ragged` must have one length, not {counts}")
    return next(iter(counts.values()))

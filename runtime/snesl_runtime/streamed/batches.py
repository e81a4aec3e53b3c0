"""A sequence argument that comes as batches of whole rows, and the part of it that a plan reads."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from snesl_runtime import layout
from snesl_runtime.columns import Column, Lists
from snesl_runtime.plan import Path
from snesl_runtime.streamed.extents import Extent
from snesl_runtime.types import Record, Scalar, Tuple, Type, members


@dataclass(frozen=True, slots=True)
class BatchStream:
    """`read(wanted)` makes one pass. `wanted` is the element type less the fields that nothing
    reads, and each batch is a column that has at least the fields of `wanted`. The batches must
    depend on the data alone, and a fault in it is an `InputError`."""

    element: Type
    read: Callable[[Type], Iterator[Column]]
    can_repeat: bool = False  # Whether there may be a second pass.
    reads_ahead: bool = False  # Whether a pass runs on another thread; a user's code does not.
    extents: Sequence[Extent] = ()  # Of its files.
    # For data in memory: all of `wanted` as one list, unless that would take much copying.
    at_once: Callable[[Type], Lists | None] | None = None
    files: object = None  # Its `io.inputs.Files`, from which a part can read its own share.
    # As `read`, but its numbers may be widened only as they are written to a queue.
    read_narrow: Callable[[Type], Iterator[Column]] | None = None

    def whole(self) -> Column:
        """As a column of one list."""
        return layout.one_list(layout.joined(list(self.read(self.element)), self.element))


def narrowed(type_: Type, paths: Collection[Path]) -> Type:
    """The type without the record fields that no path enters. A record keeps at least one, so that
    its column has a length."""
    if isinstance(type_, Scalar):
        return type_
    if isinstance(type_, layout.ListType):
        return type(type_)(narrowed(type_.element, [path[1:] for path in paths if path]))
    inner = {key: [path[1:] for path in paths if path[:1] == (key,)] for key in members(type_)}
    if isinstance(type_, Tuple):
        return Tuple(tuple(narrowed(item, inner[at]) for at, item in enumerate(type_.items)))
    used = [field for field in type_.fields if inner[field[0]]]
    kept = used or [min(type_.fields, key=lambda field: _depth(field[1]))]
    return Record(tuple((name, narrowed(part, inner[name])) for name, part in kept))


def _depth(type_: Type) -> int:
    """Of the lists around its shallowest scalar."""
    if isinstance(type_, Scalar):
        return 0
    if isinstance(type_, layout.ListType):
        return 1 + _depth(type_.element)
    return min(map(_depth, members(type_).values()))

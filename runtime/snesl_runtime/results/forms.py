"""Which streams hold which parts of a result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.plan import Leaf, Part, Path
from snesl_runtime.scheduling.queues import Queue
from snesl_runtime.types import Key, Record, Scalar, Tuple, Type, members


@dataclass(frozen=True, slots=True)
class ListForm:
    ends: Leaf
    values: Form


Form: TypeAlias = Leaf | ListForm | dict[Key, "Form"]  # The streams of a result, by its type.


def form_of(type_: Type, leaves: Sequence[Leaf]) -> Form:
    return _form(type_, (), {(leaf.path, leaf.part): leaf for leaf in leaves})


def _form(type_: Type, path: Path, leaves: Mapping[tuple[Path, Part], Leaf]) -> Form:
    if isinstance(type_, Scalar):
        return leaves[path, Part.VALUES]
    if isinstance(type_, Tuple | Record):
        return {key: _form(part, (*path, key), leaves) for key, part in members(type_).items()}
    return ListForm(leaves[path, Part.ENDS], _form(type_.element, (*path, None), leaves))


def lengths_in(form: Form, outer: int | None = None) -> dict[int, int | None]:
    """For each stream, the descriptor of the lists that it lies in."""
    if isinstance(form, dict):
        return {i: x for part in form.values() for i, x in lengths_in(part, outer).items()}
    if isinstance(form, Leaf):
        return {form.stream: outer}
    return {form.ends.stream: outer} | lengths_in(form.values, form.ends.stream)


def whole_result(form: Form, queues: Sequence[Queue], count: int) -> Column:
    """So many values, from queues that hold their streams whole."""
    if isinstance(form, Leaf):
        return queues[form.stream].whole(count)
    if isinstance(form, dict):
        return {key: whole_result(part, queues, count) for key, part in form.items()}
    offsets = offsets_of(queues[form.ends.stream].whole(count))
    return Lists(offsets, whole_result(form.values, queues, offsets.item(count)))


def offsets_of(ends: Array) -> Array:
    offsets = np.zeros(len(ends) + 1, np.int64)
    offsets[1:] = ends
    return offsets

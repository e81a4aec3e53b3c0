"""The values that the host holds between stages, and what each routine reads of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.devices.resident import home_of, on_host
from snesl_runtime.io.bytes_in import Stored
from snesl_runtime.plan import Leaf, Part, Path, Plan
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.streamed.readings import ByteStream

T = TypeVar("T")


class Held:
    """A column of one value, or a stream. What is made from it lasts as long as it does, which is
    how a loop's inputs stay where they have been sent, while its state is sent each round."""

    __slots__ = ("_made", "content", "is_reused", "kept_rows")

    def __init__(self, content: Argument, is_reused: bool = False) -> None:
        self.content = content
        self.is_reused = is_reused  # By several runs, so it is worth leaving where they are.
        self.kept_rows = 0  # In all the shares of it that are kept.
        self._made: dict[Hashable, Any] = {}

    def made(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])

    def has_made(self, key: Hashable) -> bool:
        return key in self._made

    @property
    def column(self) -> Column:
        assert not isinstance(self.content, ByteStream | BatchStream)
        return self.content

    @property
    def number(self) -> int:
        return int(layout.as_array(self.column).item(0))

    def on_host(self) -> Column:
        column = self.column
        return self.made("host", lambda: on_host(column)) if home_of(column) else column

    def argument(self) -> Argument:
        """For one run. Bytes start again from their beginning, where they can."""
        stream = self.content
        if not (isinstance(stream, ByteStream) and stream.can_repeat):
            return stream
        if stream.reopen:
            return replace(stream, file=stream.reopen())
        return replace(stream, file=Stored(stream.file, stream.file.tell(), lambda _: None))


def scalar(value: bool | int | float, dtype: Any) -> Held:
    return Held(np.array([value], dtype))


def has_lists(column: Column) -> bool:
    if isinstance(column, dict):
        return any(map(has_lists, column.values()))
    return isinstance(column, Lists)


def mapped(change: Callable[[Array], Array], column: Column) -> Column:
    if isinstance(column, Lists):
        return Lists(change(column.offsets), mapped(change, column.values))
    if isinstance(column, dict):
        return {key: mapped(change, part) for key, part in column.items()}
    return change(column)


def _leaves(plan: Plan, number: int) -> Iterator[Leaf]:
    for each in (plan, *(variant.plan for variant in plan.variants)):
        for network in (each, *each.procedures):
            yield from (leaf for leaf in network.arguments if leaf.path[0] == number)


def element_paths(plan: Plan, number: int) -> set[Path]:
    """What the plan reads of each element of an argument."""
    return {leaf.path[2:] for leaf in _leaves(plan, number) if leaf.path[1:]}


def as_read(held: Held, plan: Plan, number: int) -> Held:
    """Of a vector whose length alone is read, only that, so that its entries are sent nowhere."""
    content = held.content
    if isinstance(content, Lists) and all(x.part is Part.LENGTH for x in _leaves(plan, number)):
        return Held(Lists(np.asarray(content.offsets), {}))
    held.is_reused = True
    return held

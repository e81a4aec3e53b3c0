"""The blocks of a divided stage, as things to take elements from: ranges, columns and streams."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Column, Lists
from snesl_runtime.devices.resident import on_host
from snesl_runtime.parts.held import Held, scalar
from snesl_runtime.parts.stages import Over
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.streamed.readings import ByteStream
from snesl_runtime.types import Scalar, Type, members
from snesl_runtime.wording import file_error

_NEWLINE = ord("\n")
_READ_BYTES, _SCANNED_BYTES = 1 << 20, 1 << 12


class Dividend(ABC):
    available: int  # Elements that can be taken now.
    is_exhausted = True  # No more will come.

    @abstractmethod
    def take(self, count: int) -> list[Held]:
        """The part's arguments for the next elements."""

    def fill(self) -> None:  # noqa: B027
        """Makes more elements available, unless it is exhausted."""

    def weight(self, count: int) -> int:
        """The scalars and lists that the host holds of the next elements."""
        return 0


def numbers_of(over: Over, values: Sequence[Held]) -> range:
    if over is Over.IOTA:
        return range(max(values[0].number, 0))
    return range(values[0].number, max(values[1].number + 1, values[0].number))


class Numbers(Dividend):
    def __init__(self, over: Over, values: Sequence[Held]) -> None:
        numbers, self._dtype = numbers_of(over, values), _dtype(values[0])
        self._next, self.available = numbers.start, numbers.stop - numbers.start

    def take(self, count: int) -> list[Held]:
        bounds = (self._next, self._next + count - 1) if count else (1, 0)
        self._next, self.available = self._next + count, self.available - count
        return [scalar(bound, self._dtype) for bound in bounds]


class Elements(Dividend):
    """Of a list that the host holds. With `keeps`, a share that is taken again is the same one."""

    def __init__(self, whole: Held, wanted: Type, keeps: bool) -> None:
        self._whole, self._wanted, self._keeps = whole, wanted, keeps
        self._elements = _projected(layout.as_lists(whole.on_host()).values, wanted)
        self._at, self.available = 0, layout.length(self._elements)

    def take(self, count: int) -> list[Held]:
        start, whole = self._at, self._whole
        self._at, self.available = start + count, self.available - count
        key = (start, count, self._wanted)

        def share(is_reused: bool = True) -> Held:
            whole.kept_rows += count * is_reused
            return Held(layout.one_list(layout.sliced(self._elements, start, self._at)), is_reused)

        # Slices that overlap could otherwise fill a device.
        has_room = whole.kept_rows + count <= 2 * layout.length(self._elements)
        is_kept = self._keeps and (has_room or whole.has_made(key))
        return [whole.made(key, share) if is_kept else share(False)]

    def weight(self, count: int) -> int:
        return layout.size(self._elements, self._at, self._at + count)

    def line_end(self, least: int) -> int | None:
        """The fewest elements, and at least so many, that end in a line feed."""
        text = layout.as_array(self._elements)[self._at : self._at + self.available]
        for start in range(least - 1, len(text), _SCANNED_BYTES):
            block = np.asarray(text[start : start + _SCANNED_BYTES])
            if len(found := np.flatnonzero(block == _NEWLINE)):
                return start + int(found[0]) + 1
        return None


class Slice(Elements):
    def __init__(self, values: Sequence[Held], wanted: Type, keeps: bool) -> None:
        super().__init__(values[0], wanted, keeps)
        self._values, (start, stop) = list(values), (x.number for x in values[1:])
        self._is_in_range = 0 <= start <= stop <= self.available
        self._at, self.available = (start, stop - start) if self._is_in_range else (0, 0)

    def take(self, count: int) -> list[Held]:
        if not self._is_in_range:  # The part reports it.
            return self._values
        _, start, stop = self._values
        return [*super().take(count), scalar(0, _dtype(start)), scalar(count, _dtype(stop))]


class Dealt(Elements):
    """Of a stream that the host reads, about `size` bytes at a time."""

    def __init__(self, batches: Iterator[Column], wanted: Type, size: int) -> None:
        super().__init__(Held(layout.one_list(layout.joined([], wanted))), wanted, False)
        self._batches, self._size, self.is_exhausted = batches, size, False

    def fill(self) -> None:
        if self.is_exhausted:
            return
        pieces = [layout.sliced(self._elements, self._at, self._at + self.available)]
        room = max(self._size, layout.size_in_bytes(pieces[0]))  # A long line doubles it.
        for batch in self._batches:
            pieces.append(batch)
            if (room := room - layout.size_in_bytes(batch)) <= 0 and layout.length(batch):
                break
        else:
            self.is_exhausted = True
        self._elements, self._at = layout.joined(pieces, self._wanted), 0
        self.available = layout.length(self._elements)


def dividend(
    over: Over, values: Sequence[Held], wanted: Type, keeps: bool, size: int, stack: ExitStack
) -> Dividend:
    """`wanted` is the element type, less the fields that the part does not read."""
    if over in (Over.IOTA, Over.RANGE):
        return Numbers(over, values)
    if over is Over.SLICE:
        return Slice(values, wanted, keeps)
    (held,) = values
    stream = held.argument()
    if not isinstance(stream, ByteStream | BatchStream):
        return Elements(held, wanted, keeps)
    key = ("whole", wanted)
    at_once = stream.at_once if isinstance(stream, BatchStream) else None
    if at_once and not held.has_made(key) and (in_memory := at_once(wanted)):
        held.made(key, lambda: Held(in_memory))
    if not held.has_made(key):
        batches = _batches(stream, wanted)
        stack.callback(batches.close)
        dealt = Dealt(batches, wanted, size)
        dealt.fill()
        if not (keeps and dealt.is_exhausted):
            return dealt
        (whole,) = dealt.take(dealt.available)
        held.made(key, lambda: whole)
    return Elements(held.made(key, lambda: held), wanted, keeps)


def _batches(stream: ByteStream | BatchStream, wanted: Type) -> Generator[Column, None, None]:
    if isinstance(stream, BatchStream):
        for batch in stream.read(wanted):
            column = on_host(_projected(batch, wanted))
            # An iterator may fill the same arrays again for its next batch.
            yield column if stream.can_repeat else layout.copied(column)
        return
    try:
        while data := stream.file.read(_READ_BYTES):
            yield np.frombuffer(data, np.uint8)
    except OSError as error:
        raise file_error("read", stream.name, error) from None


def _projected(column: Column, type_: Type) -> Column:
    if isinstance(type_, Scalar):
        return column
    if isinstance(type_, layout.ListType):
        lists = layout.as_lists(column)
        return Lists(np.asarray(lists.offsets), _projected(lists.values, type_.element))
    return {k: _projected(layout.as_parts(column)[k], t) for k, t in members(type_).items()}


def _dtype(held: Held) -> Any:
    return layout.as_array(held.column).dtype


def reaching(weight: int, dividends: Sequence[Dividend], most: int) -> int:
    """The fewest of the next elements, up to `most`, that weigh so much together."""

    def weigh(count: int) -> int:
        return sum(each.weight(count) for each in dividends)

    return bisect_left(range(most), weight, 1, key=weigh)

"""Cuts the files of an argument into shares, which each part reads for itself."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from snesl_runtime import layout
from snesl_runtime.errors import InputError
from snesl_runtime.io.bytes_in import BadBytes, Joined, Layer
from snesl_runtime.io.inputs import Files
from snesl_runtime.io.sources import Source
from snesl_runtime.options import Options
from snesl_runtime.signature import Parameter
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.streamed.readings import ByteStream

_SCANNED_BYTES = 1 << 16


class Stretch(NamedTuple):
    path: Path  # Absolute, since a worker has a working directory of its own.
    name: str
    size: int  # Of the whole file, as the driver saw it.
    span: range | None  # Bytes of a text, or else rows. None is all of them.

    def source(self, files: ExitStack) -> Source:
        source = Source(self.path, files)
        if source.extent.size != self.size:
            raise InputError(
                f"{self.name} has changed during the run, or is another file where a part reads it"
            )
        source.name, source.rows = self.name, self.span
        return source


@dataclass(frozen=True, slots=True)
class FileShare:
    stretches: tuple[Stretch, ...]
    parameter: Parameter
    options: Options
    start: int  # The position of its first element, if that was asked for.

    def open(self, files: ExitStack, notify: Callable[[str], None]) -> Argument:
        sources = [stretch.source(files) for stretch in self.stretches]
        if not layout.is_text(self.parameter.type):
            return Files(sources, self.parameter, self.options, notify).stream()

        def text() -> Joined:
            return Joined(map(_bytes_of, sources))

        return ByteStream(text(), self.stretches[0].name, text)


class _Span(Layer):
    def __init__(self, descriptor: int, span: range) -> None:
        self._descriptor, self._left = descriptor, span

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer).cast("B")[: len(self._left)]
        count = os.preadv(self._descriptor, [room], self._left.start)
        if len(room) and not count:
            raise BadBytes("it was cut short during the run")
        self._left = self._left[count:]
        return count


@contextmanager
def _bytes_of(source: Source) -> Iterator[Layer]:
    assert source.rows is not None
    with source.stored() as file:
        yield _Span(file.fileno(), source.rows)


def file_shares(
    files: Files, count: int, most_bytes: int | None, counts: bool, cuts_at_lines: bool
) -> list[FileShare] | None:
    """About `count` of one size, or None if the files cannot be cut as is asked."""
    if not all(source.path and source.can_repeat for source in files.sources):
        return None
    total = sum(source.extent.size for source in files.sources)
    size = max(min(-(-total // count), most_bytes or total), 1)
    if layout.is_text(files.parameter.type):
        groups = _of_text(files.sources, size, cuts_at_lines)
    else:
        groups = _of_rows(files, size, counts, most_bytes)
    if not groups:
        return None
    lengths = (sum(len(x.span or ()) for x in group) for group in groups)
    parameter, options = (
        replace(files.parameter, default=None),
        replace(files.options, cluster=None),
    )
    return [
        FileShare(tuple(group), parameter, options, start)
        for group, start in zip(groups, accumulate(lengths, initial=0), strict=False)
    ]


def _stretch(source: Source, span: range | None) -> Stretch:
    assert source.path
    return Stretch(source.path.absolute(), source.name, source.extent.size, span)


def _of_text(sources: Sequence[Source], size: int, cuts_at_lines: bool) -> list[list[Stretch]]:
    """The files lie end to end, so a line may go on in the next."""
    if not all(source.is_plain for source in sources):
        return []
    groups: list[list[Stretch]] = [[]]
    room = size
    for source in sources:
        at, end = 0, source.extent.size
        while at < end:
            cut = _line_end(source, at + room - 1) if cuts_at_lines else at + room
            stop = end if cut is None else min(cut, end)
            groups[-1].append(_stretch(source, range(at, stop)))
            room, at = max(room - (stop - at), 1), stop
            if cut == stop:
                groups.append([])
                room = size
    return [group for group in groups if group]


def _line_end(source: Source, at: int) -> int | None:
    """Just after the first line feed from there on."""
    with source.stored() as file:
        while block := os.pread(file.fileno(), _SCANNED_BYTES, at):
            if (found := block.find(b"\n")) >= 0:
                return at + found + 1
            at += len(block)
    return None


def _of_rows(files: Files, size: int, counts: bool, most_bytes: int | None) -> list[list[Stretch]]:
    """Only a file that is to be cut, or whose rows must be counted, is opened here."""
    groups: list[list[Stretch]] = [[]]
    taken = 0
    for source in files.sources:
        whole = source.extent.size
        starts = files.starts(source) if counts or whole > size else None
        if starts is None and (counts or whole > 4 * (most_bytes or whole)):
            return []
        for span in [None] if starts is None else _spans(starts, round(whole / size)):
            weight = whole * len(span) // starts[-1] if span and starts else whole
            if groups[-1] and taken + weight // 2 > size:
                groups.append([])
                taken = 0
            groups[-1].append(_stretch(source, span))
            taken += weight
    return groups


def _spans(starts: Sequence[int], count: int) -> list[range | None]:
    rows = starts[-1]
    cuts = {starts[bisect_left(starts, rows * i // count)] for i in range(1, count)}
    return [range(*pair) for pair in pairwise(sorted({0, *cuts, rows}))] or [range(0)]

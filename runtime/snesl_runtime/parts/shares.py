"""Decides how the blocks of a divided stage are cut, and gives their shares in order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

from snesl_runtime.io.inputs import Files
from snesl_runtime.parts.dividends import Dealt, Dividend, Elements, dividend, reaching
from snesl_runtime.parts.executor import Given
from snesl_runtime.parts.file_shares import file_shares
from snesl_runtime.parts.held import Held, element_paths, scalar
from snesl_runtime.parts.stages import Divided, Over
from snesl_runtime.plan import Plan
from snesl_runtime.streamed.batches import narrowed
from snesl_runtime.types import Scalar

DEALT_BYTES = 4 << 20  # Of a stream, the host reads so much for each place at a time.
KEPT_BYTES = 256 << 20  # In a loop, a stream of no more is read once and kept in its places.
# A part whose elements stream gives them all at once, so it gets at most these.
STREAMED_ROWS, STREAMED_FILE_BYTES = 1 << 20, 16 << 20
_SENT_SCALARS = 1 << 22  # The most in a share that is sent and not kept.
_FEWER_IN_A_LOOP = 8


class Share(NamedTuple):
    arguments: list[Given]
    reach: float | None  # How much of the whole has been taken with it, if that is known.


@dataclass(frozen=True, slots=True)
class Terms:
    width: int
    shares_per_place: int
    is_in_loop: bool
    is_streamed: bool

    @property
    def count(self) -> int:
        each = (
            self.shares_per_place // _FEWER_IN_A_LOOP if self.is_in_loop else self.shares_per_place
        )
        return self.width * max(each, 1)


class Shares:
    """There is always at least one. Close `stack` when no more are wanted."""

    def __init__(
        self,
        stage: Divided,
        values: Sequence[Sequence[Held]],
        plan: Plan,
        terms: Terms,
        stack: ExitStack,
    ) -> None:
        self._stage, self._terms = stage, terms
        self.notify: Callable[[str], None] | None = None  # Takes what parts say of their files.
        self.is_uneven = False  # Blocks proved to differ in length, after some had been given out.
        self.carry_data = False  # They hold elements that only the host has.
        self._of_files = self._from_files(values)
        self._dividends = [] if self._of_files else list(self._opened(values, plan, stack))

    def __iter__(self) -> Iterator[Share]:
        return iter(self._of_files) if self._of_files else self._cut()

    def _from_files(self, values: Sequence[Sequence[Held]]) -> list[Share]:
        stage, terms = self._stage, self._terms
        files = getattr(values[0][0].content, "files", None)
        if len(values) > 1 or not isinstance(files, Files):
            return []
        if terms.is_in_loop and sum(x.extent.size for x in files.sources) <= KEPT_BYTES // 4:
            return []
        most_bytes = STREAMED_FILE_BYTES if terms.is_streamed else None
        found = file_shares(files, terms.count, most_bytes, stage.counts, stage.cuts_at_lines)
        if not found or 2 * len(found) <= terms.width:  # Most places would have nothing to read.
            return []
        self.notify = files.notify
        return [self._share([x], x.start, (i + 1) / len(found)) for i, x in enumerate(found)]

    def _opened(
        self, values: Sequence[Sequence[Held]], plan: Plan, stack: ExitStack
    ) -> Iterator[Dividend]:
        keeps, number = self._terms.is_in_loop, 0
        size = KEPT_BYTES if keeps else DEALT_BYTES * self._terms.width
        for block, given in zip(self._stage.blocks, values, strict=True):
            wanted = narrowed(block.element, element_paths(plan, number))
            found = dividend(block.over, given, wanted, keeps, size, stack)
            self.carry_data |= isinstance(found, Dealt if keeps else Elements)
            number += len(given) + (block.over is Over.IOTA)
            yield found

    def _share(self, arguments: list[Given], start: int, reach: float | None) -> Share:
        position = [scalar(start, Scalar.I64.dtype)] if self._stage.counts else []
        return Share([*arguments, *position], reach)

    def _cut(self) -> Iterator[Share]:
        dividends, start, count = self._dividends, 0, self._terms.count
        while True:
            ready = min(each.available for each in dividends)
            is_last = any(x.is_exhausted and x.available == ready for x in dividends)
            if is_last and any(x.available == ready and not x.is_exhausted for x in dividends):
                self._fill(ready)
                continue
            is_uneven = is_last and any(x.available > ready for x in dividends)
            if is_uneven or (is_last and not start and not ready):
                self.is_uneven = is_uneven and (start > 0 or not self._are_exhausted())
                yield self._share([x for d in dividends for x in d.take(d.available)], start, None)
                return
            total = start + ready
            for length in self._lengths(ready, count, is_last):
                arguments: list[Given] = [x for each in dividends for x in each.take(length)]
                yield self._share(arguments, start, (start + length) / total if is_last else None)
                start += length
            if is_last:
                return
            self._fill(min(each.available for each in dividends))
            count = self._terms.width

    def _are_exhausted(self) -> bool:
        return all(each.is_exhausted for each in self._dividends)

    def _fill(self, least: int) -> None:
        for each in self._dividends:
            if each.available == least:
                each.fill()

    def _lengths(self, ready: int, count: int, is_last: bool) -> Iterator[int]:
        """Of about `count` shares, which weigh alike. Each must be taken before the next."""
        dividends, terms = self._dividends, self._terms
        weight = -(-sum(each.weight(ready) for each in dividends) // count)
        weight = min(weight, _SENT_SCALARS) if self.carry_data else weight
        most = min(-(-ready // count), STREAMED_ROWS if terms.is_streamed else ready)
        while ready:
            length: int | None = min(most, ready)
            if weight:
                length = reaching(weight, dividends, ready)
                length = min(length, STREAMED_ROWS) if terms.is_streamed else length
            if self._stage.cuts_at_lines:
                (text,) = dividends
                assert isinstance(text, Elements) and length
                length = text.line_end(length) or (ready if is_last else None)
            if not length:
                return
            yield length
            ready -= length

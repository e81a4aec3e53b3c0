"""Measures how far zips and appends put streams out of step.

Filters, ranges and cuts keep every element at the moment at which its source passes. A zip or an
append moves each of its sides by an amount that only the data knows. Each such amount is a symbol
here, a *shift* is a sum of symbols, and streams can move together only if the shifts along every
cycle cancel. A sum is held as one integer, with a digit for each symbol.
"""

from __future__ import annotations

from collections.abc import Hashable

from snesl.fuse.ports import Source
from snesl.stream_code import ir as flat
from snesl.stream_code.ir import Rate, Stream
from snesl.streaming.ends import Ends, sides
from snesl.streaming.levels import Level

_DIGIT_BITS = 20

Combined = flat.AppendedEnds | flat.AgreedEnds


class Shifts:
    """Those that arise within one row of a level."""

    def __init__(self, ends: Ends, level: Level) -> None:
        self._ends, self._level = ends, level
        self._digits: dict[Hashable, int] = {}
        self._causes: list[Combined] = []
        self._known: dict[int, int] = {}

    def causes(self, shift: int) -> list[Combined]:
        """The zips and appends that are left in a sum."""
        found, half = [], 1 << _DIGIT_BITS - 1
        for cause in self._causes:
            digit = (shift + half) % (2 * half) - half
            shift = (shift - digit) >> _DIGIT_BITS
            found += [cause] * bool(digit)
        return found

    def own(self, whole: Combined, side: int) -> int:
        """What this zip or append adds to one side."""
        if self._level.is_gap or whole.rate not in self._level.own:
            return 0
        if isinstance(whole, flat.AppendedEnds):
            # Even a side of a few elements is out of step with the other, since each may hold a
            # long sequence. It takes the shift, as the other has moved by only a few places.
            is_short = [self._ends.is_short(x) for x in sides(whole)]
            moves = side == (0 if is_short == [True, False] else 1)
            moves = moves and not self._ends.are_exclusive(whole)
            return self._symbol(whole.serial, whole) if moves else 0
        # All the zips of one sequence pair its elements by their positions, and so agree.
        rate = self._elements(sides(whole)[side])
        if rate is None or _is_hub(rate, whole):
            return 0
        return self._symbol(rate, whole)

    def _elements(self, ends: Stream) -> Rate | None:
        """A prefix has the positions of its source."""
        return self._ends.without_prefixes(self._ends.elements(ends))

    def _symbol(self, key: Hashable, cause: Combined) -> int:
        if key not in self._digits:
            self._digits[key] = 1 << _DIGIT_BITS * len(self._causes)
            self._causes.append(cause)
        return self._digits[key]

    def across(self, ends: Stream) -> int:
        """From the rows of a descriptor to its elements, or along a pull with this count."""
        if ends.serial not in self._known:
            self._known[ends.serial] = self._across(ends)
        return self._known[ends.serial]

    def _across(self, ends: Stream) -> int:
        match ends:
            case flat.Queued():
                source = Source.of(ends)
                assert source.stream
                return self.through_gates(source)[-1] + self.across(source.stream)
            case flat.CappedEnds():
                return self.across(ends.ends)
            case flat.ComposedEnds():
                return self.across(ends.outer) + self.across(ends.inner)
            case flat.Tally(descriptor=descriptor) | flat.KeptEnds(source=descriptor):
                links = (x for x in descriptor.links if isinstance(x, flat.Relinked))
                return sum(self.across(link.ends) for link in links)
        found = self._ends.side_counted_by(ends)
        return self._to_side(*found) if found else 0

    def _to_side(self, whole: Combined, side: int) -> int:
        return self.own(whole, side) + self.across(sides(whole)[side])

    def through_gates(self, source: Source) -> list[int]:
        """From the reader to each gate, and last to the stream."""
        shifts = [0]
        for gate, inner in zip(source.gates, (*source.gates[1:], None), strict=False):
            step = 0
            if isinstance(gate, flat.AgreedEnds):
                assert source.stream
                rate = self._ends.elements(inner) if inner else source.stream.rate
                is_first = self._elements(gate.first) is self._ends.without_prefixes(rate)
                step = self._to_side(gate, int(not is_first))
            shifts.append(shifts[-1] + step)
        return shifts


def _is_hub(rate: Rate, whole: flat.AgreedEnds) -> bool:
    """Whether the rate stands for the zipped positions themselves: it is that of another zip, or of
    the flags of a `part` that take an element, or it has just those flags."""
    if isinstance(rate, flat.Delimited):
        return isinstance(rate.ends, flat.AgreedEnds) and rate.rows is whole.rate
    match whole.second:
        case flat.Tally(descriptor=descriptor) if isinstance(rate, flat.Flagged):
            kept = descriptor.elements
            if isinstance(kept, flat.Flagged) and isinstance(kept.flag, flat.Check):
                return rate.rows is kept.rows and _test(rate.flag) == _test(kept.flag)
    return False


def _test(flag: Stream) -> tuple[Hashable, bool]:
    """What a flag tests, and whether it is set where that holds."""
    if isinstance(flag, flat.Check):
        return _test(flag.value)
    if isinstance(flag, flat.Apply) and flag.primitive == "not":
        tested, holds = _test(flag.args[0])
        return tested, not holds
    if isinstance(flag, flat.Apply) and flag.primitive in ("eq", "ne"):
        return flag.args, flag.primitive == "eq"
    return flag, True

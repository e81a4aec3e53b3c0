"""Says which rates can pass any number of rows while one row of another rate lasts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from snesl.searches import closure
from snesl.stream_code import ir as flat
from snesl.stream_code.ir import Rate
from snesl.streaming.ends import FEW, Ends, cut_descriptor, sides


@dataclass(frozen=True, slots=True)
class Level:
    """A stretch of the run: one row of `rate`, or with `is_gap` the time between two of them."""

    rate: Rate
    own: frozenset[Rate]  # Their rows are that row, or a few parts of it.
    coarse: frozenset[Rate]  # They move by a few rows at most. All other rates are *fine*.
    is_gap: bool = False

    def is_fine(self, rate: Rate) -> bool:
        return rate not in self.coarse


class Nesting:
    def __init__(self, ends: Ends) -> None:
        self._ends = ends
        kinds = (flat.Root, flat.Counted, flat.Flagged, flat.Delimited)
        self._rates = [x for x in ends.nodes if isinstance(x, kinds)]
        self._children: dict[Rate, list[flat.Counted | flat.Flagged | flat.Delimited]]
        self._children = defaultdict(list)
        self._wholes: dict[Rate, list[Rate]] = defaultdict(list)  # Its zips, appends and prefixes.
        self._sides: dict[Rate, list[Rate]] = defaultdict(list)
        for rate in self._rates:
            if not isinstance(rate, flat.Root):
                self._children[rate.rows].append(rate)
            for side in self._long_sides(rate):
                self._wholes[side].append(rate)
                self._sides[rate].append(side)

    def _long_sides(self, rate: Rate) -> Iterator[Rate]:
        ends = rate.ends if isinstance(rate, flat.Delimited) else None
        if isinstance(ends, flat.AppendedEnds | flat.AgreedEnds):
            long = (side for side in sides(ends) if not self._ends.is_short(side))
            yield from filter(None, map(self._ends.elements, long))
        elif source := self._ends.prefix_source(rate):
            yield source

    def rows(self) -> Iterator[Level]:
        """The levels below the top. A filter or a branch belongs to that of the rate before it."""
        for rate in self._rates:
            if not isinstance(rate, flat.Root) and not _is_filter(rate):
                yield self.row_of(rate)

    def gap(self, rate: Rate, rows: Rate) -> Level:
        """The wait for the next element of `rate` within one of the rows."""
        below = _closure([rate], lambda x: [*self._children[x], *self._wholes[x], *self._sides[x]])
        return Level(rate, frozenset([rate]), self.row_of(rows).coarse | below, is_gap=True)

    def row_of(self, rate: Rate) -> Level:
        mine = set(flat.lineage(rate))

        def peers(x: Rate) -> Iterator[Rate]:
            """The rates of which a row of `x` is a row too."""
            yield from self._wholes[x]
            if _is_filter(x):
                assert not isinstance(x, flat.Root)
                yield x.rows
            for side in self._sides[x]:
                # In `concat(m) ++ {sum(r) : r in m}`, one side's rows hold the other's.
                assert not isinstance(x, flat.Root)
                if mine.intersection(flat.lineage(side)) <= set(flat.lineage(x.rows)):
                    yield side

        same = _closure([rate], peers)
        around = _closure(same, lambda x: [*peers(x), *_enclosing(x)])
        own = _closure(same, lambda x: (y for y in self._few(x) if not isinstance(y, flat.Opening)))
        return Level(rate, own, _closure(around, self._few))

    def _few(self, rate: Rate) -> Iterator[Rate]:
        """The rates with a few rows at most for each of this one's."""
        yield from (x for x in self._children[rate] if self._ends.is_short_link(x))
        for whole in self._wholes[rate]:
            assert isinstance(whole, flat.Delimited)
            if not isinstance(whole.ends, flat.AppendedEnds):
                yield whole


def is_short_prefix(rate: Rate, level: Level) -> bool:
    """Whether a filter lets only the first few elements of each row through."""
    while isinstance(rate, flat.Flagged):
        match rate.flag:
            case flat.Apply(primitive="lt" | "le" | "eq", args=(rank, flat.Constant(value=most))):
                is_rank = isinstance(rank, flat.Rank) and not level.is_fine(rank.descriptor.rows)
                if most <= FEW and (is_rank or isinstance(rank, flat.Position)):
                    return True
        rate = rate.rows
    return False


def _is_filter(rate: Rate) -> bool:
    return isinstance(rate, flat.Flagged) and not isinstance(rate, flat.Opening)


def _enclosing(rate: Rate) -> list[Rate]:
    """A part lies in a row of what was cut, and spans many of that row's elements."""
    if isinstance(rate, flat.Opening) and (descriptor := cut_descriptor(rate)):
        return [descriptor.rows]
    return [] if isinstance(rate, flat.Root) else [rate.rows]


def _closure(start: Iterable[Rate], step: Callable[[Rate], Iterable[Rate]]) -> frozenset[Rate]:
    return frozenset(closure(start, step))

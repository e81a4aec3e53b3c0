"""Moves the folds of a row, and the scalar code between them, to other rows or into a function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from snesl.primitives import PRIMITIVES
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import (
    Apply,
    Call,
    Constant,
    Counted,
    Deposit,
    Descriptor,
    Distribute,
    Edge,
    Flagged,
    Kept,
    Load,
    Neighbour,
    Node,
    Pick,
    Rank,
    Rate,
    Recurrence,
    Reduce,
    Root,
    Scan,
    State,
    Stream,
    is_within,
)
from snesl.stream_code.patterns import entry_read_by, origin_of
from snesl.stream_code.transport import ImmovableError, Transport


class Enclosure(Transport):
    """Of the values of `rows`, those that are `inside` are computed again, and the others `given`.

    Outside a function, a fold of unknown length that it moves is the fallback of one in a thread.
    It moves no deposit but the one that it is given.
    """

    def __init__(
        self,
        b: Builder,
        rows: Rate,
        new: Descriptor,
        inside: Collection[Node],
        given: Callable[[Stream], Stream],
        deposit: Deposit | None = None,
    ) -> None:
        assert not isinstance(rows, Root)
        super().__init__(b, Descriptor.of(rows), new, moves_folds=True)
        self._rows, self._inside, self._given = rows, inside, given
        self._is_flat, self._deposit = new.rows is not b.formal, deposit

    def for_each_row(self, rate: Rate, stream: Stream, otherwise: Stream) -> Stream:
        """The stream where the row has an element of this rate, which is under its branches."""
        value = self.stream(stream)
        for link in reversed(flags_between(self._rows, rate).links):
            assert isinstance(link, Flagged)
            value = self._builder.join(self._flagged(link), value, otherwise)
        return value

    def stream(self, stream: Stream) -> Stream:
        if stream not in self._inside:
            is_given = stream.rate is self._rows and not _follows_cheaply(stream)
            return self._given(stream) if is_given else super().stream(stream)
        if stream.is_uniform:
            raise ImmovableError
        return super().stream(stream)

    def _move(self, stream: Stream) -> Stream:
        b, rate = self._builder, self._rate(stream.rate)
        match stream:
            case Distribute() if not is_within(stream.descriptor.rows, self._rows):
                return self._from_outer_rows(stream)
            case Rank():
                return b.rank(self._inner(stream.descriptor))
            case Edge(offset=-1):
                return b.edge(self._inner(stream.descriptor), -1)
            case Neighbour(offset=-1):
                return b.neighbour(self._inner(stream.descriptor), -1, self.stream(stream.value))
            case Pick(source=Scan() as scan):
                descriptor, args = self._inner(scan.descriptor), self._all(scan.args)
                return b.scan(descriptor, scan.monoid, args, scan.is_inclusive)[stream.index]
            case Pick(source=Reduce() as fold) if type(fold) is Reduce:
                is_own = fold in self._inside or not _has_constant_length(fold)
                descriptor, args = self._inner(fold.descriptor), self._all(fold.args)
                return b.reduce(descriptor, fold.monoid, args, self._is_flat and is_own)[
                    stream.index
                ]
            case Pick(source=Deposit() as fold) if fold is self._deposit:
                moved = replace(
                    fold, descriptor=self._inner(fold.descriptor), args=self._all(fold.args)
                )
                return b.make(Pick, rate, stream.type, b.rebuild(moved, lambda x: x), 0)
            case State():
                return b.make(State, rate, stream.type, self._walk(stream), stream.index, None)
            case Load() if origin_of(stream.address)[0] in self._inside:
                return self._kept(stream)
        return super()._move(stream)

    def _all(self, streams: Sequence[Stream]) -> tuple[Stream, ...]:
        return tuple([self.stream(x) for x in streams])

    def _from_outer_rows(self, stream: Distribute) -> Stream:
        b, way = self._builder, stream.descriptor
        halves = (way.split(at) for at in range(1, len(way.links)))
        outer, flags = next((x for x in halves if x[0].elements is self._rows), (None, None))
        if not (outer and flags) or stream.value in self._inside:
            raise ImmovableError
        return b.distribute(self.descriptor(flags), self._given(b.distribute(outer, stream.value)))

    def _walk(self, state: State) -> Node:
        b, walk = self._builder, state.source
        if isinstance(walk, Call):
            return b.make(Call, self._rate(walk.rate), walk.function, self._all(walk.args))
        first, args = self._all(walk.first), self._all(walk.args)
        return b.make(Recurrence, self._inner(walk.descriptor), walk.step, first, args)

    def _kept(self, load: Load) -> Stream:
        """A thread has no vector of states, but it can go through their entries again in order."""
        b, link = self._builder, load.rate
        if origin_of(load.address)[0].rate is not self._rows:
            return super()._move(load)
        address, way, index = entry_read_by(b, load)
        stored, flags = address.value.rate, way.split(-1)[0]
        if not (isinstance(link, Counted) and isinstance(stored, Counted)) or flags.depth:
            raise ImmovableError
        is_whole = link.length is b.distribute(flags, stored.length)
        is_in_order = index is b.rank(Descriptor.of(link))
        if not (is_whole and is_in_order and address.ends is b.ends(Descriptor.of(stored))):
            raise ImmovableError
        value = b.exactly_at(self._rate(stored), self.stream(address.value))
        return b.make(Kept, self._rate(link), load.type, value)


def flags_between(rows: Rate, rate: Rate) -> Descriptor:
    """Raises ImmovableError unless `rate` is `rows` under some branches."""
    if rate is rows:
        return Descriptor(rows)
    if type(rate) is not Flagged:
        raise ImmovableError
    return flags_between(rows, rate.rows) + Descriptor.of(rate)


def _follows_cheaply(stream: Stream) -> bool:
    """From one other value of the row, which may be given anyway."""
    if not isinstance(stream, Apply) or PRIMITIVES[stream.primitive].cost > 1:
        return False
    return sum(not x.is_uniform for x in stream.args) == 1


def _has_constant_length(fold: Reduce) -> bool:
    link = fold.descriptor.links[0]
    return isinstance(link, Counted) and isinstance(link.length, Constant)

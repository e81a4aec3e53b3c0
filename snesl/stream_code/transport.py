"""Computes a sequence's elements again under another descriptor, rather than storing them.

Before:  squares = rank(d) * rank(d)        kept = pack(distribute(d, flag), squares)
After:   e = counted(pack(flag, length))    kept = rank(e) * rank(e)

It reaches through scalar code, branches and nested ranges, and stops at anything that is stored.
"""

from __future__ import annotations

from collections.abc import Callable

from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import (
    Apply,
    Call,
    Check,
    Copy,
    Counted,
    Descriptor,
    Distribute,
    Flagged,
    Join,
    Load,
    Pick,
    Position,
    Put,
    Rank,
    Rate,
    Reduce,
    Stream,
    is_single,
    is_within,
)
from snesl.stream_code.values import Seq, Value, map_value


class ImmovableError(Exception):
    """A stream cannot be computed under the new descriptor."""


class Transport:
    """Moves streams from the elements of `old` to those of `new`.

    `carry` takes a value of the old rows to the new rows. `rank` replaces the old rank. `fallback`
    is for what cannot be moved, and folds are among that unless `moves_folds`.
    """

    def __init__(
        self,
        builder: Builder,
        old: Descriptor,
        new: Descriptor,
        carry: Callable[[Stream], Stream] = lambda stream: stream,
        *,
        rank: Stream | None = None,
        fallback: Callable[[Stream], Stream] | None = None,
        moves_folds: bool = False,
    ) -> None:
        self._builder, self._old, self._new, self._carry = builder, old, new, carry
        self._rank = rank or builder.rank(new)
        self._fallback, self._moves_folds = fallback, moves_folds
        self._moved: dict[Stream, Stream] = {}
        self._rates: dict[Rate, Rate] = {}

    def value(self, value: Value) -> Value:
        return map_value(self.stream, self._sequence, value)

    def _sequence(self, value: Seq) -> Seq:
        if is_single(self._old.elements) or not self._old.links:
            raise ImmovableError  # Its streams would pass for uniform, or for values of the rows.
        return Seq(self.descriptor(value.descriptor), self.value(value.elements))

    def descriptor(self, descriptor: Descriptor) -> Descriptor:
        moved = Descriptor(self._rate(descriptor.rows))
        for link in descriptor.links:
            if isinstance(link, Flagged):
                moved += Descriptor.of(self._flagged(link))
            elif isinstance(link, Counted):
                moved += self._builder.counted(moved.elements, self.stream(link.length))
            else:
                raise ImmovableError
        return moved

    def _flagged(self, link: Flagged) -> Flagged:
        return self._builder.make(Flagged, self._rate(link.rows), self.stream(link.flag))

    def _rate(self, rate: Rate) -> Rate:
        if rate is self._old.elements:
            return self._new.elements
        if not isinstance(rate, Counted | Flagged):
            raise ImmovableError
        if rate not in self._rates:
            self._rates[rate] = self.descriptor(Descriptor.of(rate)).elements
        return self._rates[rate]

    def stream(self, stream: Stream) -> Stream:
        if stream.is_uniform:
            return stream
        if not self._old.links:
            return self._builder.distribute(self._new, self._carry(stream))
        if stream not in self._moved:
            with self._builder.at(stream.origin):
                self._moved[stream] = self._moved_or_stored(stream)
        return self._moved[stream]

    def _moved_or_stored(self, stream: Stream) -> Stream:
        try:
            return self._move(stream)
        except ImmovableError:
            if self._fallback is None or stream.rate is not self._old.elements:
                raise
            return self._fallback(stream)

    def _move(self, stream: Stream) -> Stream:
        b, move, rate = self._builder, self.stream, self._rate(stream.rate)
        match stream:
            case Apply():
                return b.apply(rate, stream.primitive, *[move(x) for x in stream.args])
            case Check():
                shown = [move(x) for x in stream.shown]
                return b.check(rate, move(stream.value), move(stream.ok), stream.template, shown)
            case Load():
                return b.load(rate, stream.type, move(stream.address), move(stream.index))
            case Put():
                where = move(stream.address), move(stream.index)
                return b.make(Put, rate, stream.type, *where, move(stream.value))
            case Copy():
                return move(stream.value)
            case Join():
                taken, skipped = self._flagged(stream.taken), self._flagged(stream.skipped)
                return b.join(taken, move(stream.then), move(stream.otherwise), skipped)
            case Position() | Rank() if stream is b.rank(self._old):
                return self._rank
            case Rank() if len(stream.descriptor.links) == 1:
                return b.rank(self._inner(stream.descriptor))
            case Distribute():
                return self._distributed(stream)
            case Pick(source=Call() as call):
                return b.call(rate, call.function, [move(x) for x in call.args])[stream.index]
            case Pick(source=Reduce() as fold) if self._moves_folds and type(fold) is Reduce:
                descriptor = self._inner(fold.descriptor)
                return b.reduce(descriptor, fold.monoid, [move(x) for x in fold.args])[stream.index]
        raise ImmovableError

    def _distributed(self, stream: Distribute) -> Stream:
        outer, flags = stream.descriptor.split(len(self._old.links))
        if outer == self._old:
            descriptor, value = self._new + self.descriptor(flags), self._carry(stream.value)
        else:
            descriptor, value = self._inner(stream.descriptor), self.stream(stream.value)
        return self._builder.distribute(descriptor, value)

    def _inner(self, descriptor: Descriptor) -> Descriptor:
        if not is_within(descriptor.rows, self._old.elements):
            raise ImmovableError
        return self.descriptor(descriptor)

"""Finds the branches that a thread can evaluate by testing their flags."""

from __future__ import annotations

from snesl.stream_code.ir import Distribute, Flagged, Rate, Stream, is_within
from snesl.stream_code.patterns import scalar_operands


class Predication:
    """Says whether a thread that works on a row of `base` can compute a stream whose rate is `base`
    under some flags, by testing those flags."""

    def __init__(self) -> None:
        self._known: dict[tuple[Stream, Rate], bool] = {}

    def reaches(self, rate: Rate, base: Rate) -> bool:
        """Whether the thread can tell if it has a row of `rate`."""
        if rate is base:
            return True
        return (
            isinstance(rate, Flagged)
            and self.reaches(rate.rows, base)
            and self.computes(rate.flag, base)
        )

    def computes(self, stream: Stream, base: Rate) -> bool:
        if stream.rate is base or not is_within(stream.rate, base):
            return True
        if (stream, base) not in self._known:
            self._known[stream, base] = self.reaches(stream.rate, base) and self._of(stream, base)
        return self._known[stream, base]

    def _of(self, stream: Stream, base: Rate) -> bool:
        if isinstance(stream, Distribute):
            outer, _ = stream.descriptor.split(-1)
            if stream.descriptor.links[-1] is not stream.rate:
                return False
            if not outer.links:
                return self.computes(stream.value, base)
            return is_within(base, outer.split(1)[0].elements)
        args = scalar_operands(stream)
        for arg in args or ():
            if not self.computes(arg, base):
                return False
        return args is not None

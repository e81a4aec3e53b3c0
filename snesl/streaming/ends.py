"""What can be told about a stored descriptor from the way it is made."""

from __future__ import annotations

from collections.abc import Iterator

from snesl.stream_code import ir as flat
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import Rate, Stream
from snesl.stream_code.scalars import is_bit
from snesl_runtime.plan import Part

# A row of at most this many elements counts as taking no room.
FEW = 64


class Ends:
    """Streams are known by their serial numbers, which a replayed copy shares with its original."""

    def __init__(self, program: flat.Program) -> None:
        self.nodes = reachable(program.roots)
        self._links = {x.ends.serial: x for x in self.nodes if isinstance(x, flat.Delimited)}
        self._sides: dict[int, tuple[flat.AppendedEnds, int]] = {}
        self._short: dict[int, bool] = {}
        self._made: dict[tuple[Rate, Stream | None], Rate] = {}  # From rows, by a length or flag.
        for node in self.nodes:
            if isinstance(node, flat.Counted):
                self._made[node.rows, node.length] = node
            elif isinstance(node, flat.Flagged):
                self._made.setdefault((node.rows, node.flag), node)
            elif found := _taken_from_side(node):
                self._sides[node.serial] = found

    def side_counted_by(self, count: Stream) -> tuple[flat.AppendedEnds, int] | None:
        """The append and its side, 0 or 1, if this counts what has been taken from that side."""
        return self._sides.get(count.serial)

    def first_halves(self, ends: Stream) -> list[int]:
        """The appends that are in their first half while this descriptor, or a pull with this
        count, has an element to give."""
        if isinstance(ends, flat.ComposedEnds):
            return self.first_halves(ends.outer) + self.first_halves(ends.inner)
        if isinstance(ends, flat.Queued):
            return self.first_halves(ends.value)
        if not (found := self.side_counted_by(ends)):
            return []
        append, side = found
        return [append.serial] * (side == 0) + self.first_halves(sides(append)[side])

    def elements(self, ends: Stream) -> Rate | None:
        """None if nothing uses them, or if a row's length is known before they are."""
        match ends:
            case flat.Tally():
                return ends.descriptor.elements
            case flat.PartEnds():
                return ends.kept
            case flat.KeptEnds():
                return ends.source.elements
            case flat.ComposedEnds(inner=inner) | flat.Queued(value=inner):
                if side := self.side_counted_by(inner):
                    return self.elements(sides(side[0])[side[1]])
                return self.elements(inner)
            case flat.CappedEnds():
                return self.elements(ends.ends)
            case flat.Offsets():
                return self._counted_by(ends)
        return self._links.get(ends.serial)

    def _counted_by(self, ends: flat.Offsets) -> Rate | None:
        length = ends.length
        flag = length.args[0] if isinstance(length, flat.Apply) and is_bit(length) else None
        return self._made.get((ends.rate, length)) or self._made.get((ends.rate, flag))

    def is_short(self, ends: Stream) -> bool:
        """Whether each row has few elements."""
        if ends.serial not in self._short:
            self._short[ends.serial] = self._is_short(ends)
        return self._short[ends.serial]

    def _is_short(self, ends: Stream) -> bool:
        match ends:
            case flat.Offsets():
                return is_few(ends.length)
            case flat.Queued():
                return self.is_short(ends.value)
            case flat.CappedEnds():
                return is_few(ends.most) or self.is_short(ends.ends)
            case flat.ComposedEnds():
                return self.is_short(ends.outer) and self.is_short(ends.inner)
            case flat.AppendedEnds():
                return all(map(self.is_short, sides(ends)))
            case flat.AgreedEnds():
                return any(map(self.is_short, sides(ends)))
            case flat.Tally(descriptor=descriptor) | flat.KeptEnds(source=descriptor):
                return all(map(self.is_short_link, descriptor.links))
        return ends.serial in self._sides

    def is_short_link(self, link: flat.Link) -> bool:
        if isinstance(link, flat.Counted):
            return is_few(link.length)
        return isinstance(link, flat.Flagged) or self.is_short(link.ends)

    def starts_promptly(self, ends: Stream) -> bool:
        """Whether a row shows at once that it is not empty, with no search for an element."""
        match ends:
            case flat.Queued():
                return self.starts_promptly(ends.value)
            case flat.KeptEnds() | flat.CappedEnds():
                return self.starts_promptly(ends.ends)
            case flat.AppendedEnds() | flat.AgreedEnds():
                return all(map(self.starts_promptly, sides(ends)))
            case flat.ComposedEnds():
                return self.is_short(ends.outer) and self.starts_promptly(ends.inner)
            case flat.Tally(descriptor=flat.Descriptor(links=(first, *flags))):
                is_prompt = isinstance(first, flat.Counted | flat.Flagged) or self.starts_promptly(
                    first.ends
                )
                return is_prompt and all(map(_keeps_the_first, flags))
        return True

    def prefix_source(self, rate: Rate) -> Rate | None:
        """The rate whose first rows these are, if they are what `take` gives, or lie inside it."""
        ends = rate.ends if isinstance(rate, flat.Delimited) else None
        return (
            self.elements(ends) if isinstance(ends, flat.CappedEnds | flat.ComposedEnds) else None
        )

    def without_prefixes(self, rate: Rate | None) -> Rate | None:
        while rate and (source := self.prefix_source(rate)):
            rate = source
        return rate

    def is_head(self, ends: Stream) -> bool:
        """Whether it stands for the first few rows of a sequence, which no filter has to find."""
        if isinstance(ends, flat.Queued):
            return self.is_head(ends.value)
        if isinstance(ends, flat.ComposedEnds):
            return self.is_head(ends.outer) and not _are_stretches(ends.inner)
        if not isinstance(ends, flat.CappedEnds) or not takes_fixed_few(ends):
            return False
        links = ends.ends.descriptor.links if isinstance(ends.ends, flat.Tally) else ()
        is_cut = bool(links) and all(isinstance(x, flat.Opening) for x in links[1:])
        return is_cut or isinstance(ends.ends, flat.Argument)

    def are_exclusive(self, append: flat.AppendedEnds) -> bool:
        """Whether no row has elements on both sides, as when they are the arms of an `if`."""
        first, second = map(_outermost, sides(append))
        if (a := self.side_counted_by(first)) and (b := self.side_counted_by(second)):
            return a[0] is b[0] and a[1] != b[1]
        yes, no = _counted_flag(first), _counted_flag(second)
        return bool(yes and no and (_is_negation(yes, no) or _is_negation(no, yes)))


def sides(ends: flat.AppendedEnds | flat.AgreedEnds) -> tuple[Stream, Stream]:
    return ends.first, ends.second


def is_few(length: Stream) -> bool:
    if isinstance(length, flat.Constant):
        return length.value <= FEW
    if isinstance(length, flat.Apply) and length.primitive == "min":
        return any(map(is_few, length.args))
    if isinstance(length, flat.Apply) and length.primitive in ("add", "max", "select"):
        return all(map(is_few, length.args[-2:]))
    return is_bit(length)


def takes_fixed_few(ends: flat.CappedEnds) -> bool:
    """Even a small number may be known only when the source has ended."""
    return is_few(ends.most) and _is_given(ends.most)


def _is_given(number: Stream) -> bool:
    terms = reachable([number], lambda x: isinstance(x, flat.Apply))
    return not any(
        ends_late(x) or not isinstance(x, flat.Apply | flat.Constant | flat.Argument | flat.Given)
        for x in terms
        if isinstance(x, Stream)
    )


def is_known_ahead(ends: Stream) -> bool:
    """Whether a row's end is there when the row starts. An argument's inner rows come whole."""
    if isinstance(ends, flat.Argument):
        return not ends.is_uniform
    return isinstance(ends, flat.Offsets | flat.Apply)


def ends_late(stream: Stream) -> bool:
    """Whether it is a descriptor with a watermark, whose entry comes when a row is over."""
    if isinstance(stream, flat.Argument):
        return stream.part is Part.ENDS and not is_known_ahead(stream)
    return isinstance(stream, (flat.Tally, flat.PartEnds, *DERIVED))


# Descriptors whose watermarks follow those of others.
DERIVED = (flat.KeptEnds, flat.ComposedEnds, flat.AppendedEnds, flat.AgreedEnds, flat.CappedEnds)


def cut_descriptor(opening: flat.Opening) -> flat.Descriptor | None:
    """That of the sequence which is cut into these parts."""
    edges = (x for x in _terms(opening.flag, ("and", "or")) if isinstance(x, flat.Edge))
    return min((x.descriptor for x in edges), key=lambda x: -x.rows.serial, default=None)


def _terms(flag: Stream, primitives: tuple[str, ...]) -> Iterator[Stream]:
    if isinstance(flag, flat.Apply) and flag.primitive in primitives:
        for arg in flag.args:
            yield from _terms(arg, primitives)
    else:
        yield flag


def _are_stretches(ends: Stream) -> bool:
    """Whether parts end only where a test says, as in `take_while`, so that one may well be all."""
    while isinstance(ends, flat.Queued):
        ends = ends.value
    return isinstance(ends, flat.PartEnds) and isinstance(ends.kept.flag, flat.Constant)


def _keeps_the_first(link: flat.Link) -> bool:
    """Whether a flag passes the first element of a row, or none of the row."""
    assert isinstance(link, flat.Flagged)
    flag = link.flag
    if flag.is_uniform or (isinstance(flag, flat.Distribute) and flag.descriptor.depth):
        return True
    return any(isinstance(x, flat.Edge) and x.offset < 0 for x in _terms(flag, ("or",)))


def _taken_from_side(node: flat.Node) -> tuple[flat.AppendedEnds, int] | None:
    """The first side's count is `min(…, where it ends)`, and the second's is all less that."""
    if not isinstance(node, flat.Apply) or not isinstance(node.rate, flat.Delimited):
        return None
    append = node.rate.ends
    if not isinstance(append, flat.AppendedEnds):
        return None
    if node.primitive == "min" and any(isinstance(x, flat.RowBound) for x in node.args):
        return append, 0
    if node.primitive == "sub" and _taken_from_side(node.args[1]) == (append, 0):
        return append, 1
    return None


def _outermost(ends: Stream) -> Stream:
    while isinstance(ends, flat.ComposedEnds | flat.Queued):
        ends = ends.outer if isinstance(ends, flat.ComposedEnds) else ends.value
    return ends


def _counted_flag(ends: Stream) -> Stream | None:
    """The flag without which a row of a plain count is empty."""
    length = ends.length if isinstance(ends, flat.Offsets) else None
    if isinstance(length, flat.Join):
        is_zero = isinstance(length.otherwise, flat.Constant) and not length.otherwise.value
        return length.taken.flag if is_zero else None
    if not isinstance(length, flat.Apply):
        return None
    if length.primitive == "select":
        is_zero = isinstance(length.args[2], flat.Constant) and not length.args[2].value
        return length.args[0] if is_zero else None
    return length.args[0] if is_bit(length) else None


def _is_negation(flag: Stream, other: Stream) -> bool:
    return isinstance(flag, flat.Apply) and flag.primitive == "not" and flag.args[0] is other

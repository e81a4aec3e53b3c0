"""Puts what the analysis found in the user's terms: a place, a reason and a way forward."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from snesl.source import Span
from snesl.stream_code import ir as flat
from snesl.streaming.conflicts import Conflict
from snesl.streaming.needs import Late
from snesl.streaming.replay import UnrepeatableError
from snesl_runtime.errors import Place
from snesl_runtime.plan import Finding, Holding, Purpose

FROM_A_FILE = "give it as a file, which is read again, or store what must wait with `tab`"
_UNSTORED = "give it more memory, or leave it a sequence, which is not stored"
_AS_VECTORS = "pass and return vectors, which says that they are stored"
_WITH_TAB = "if it fits in memory, say so with `tab`"
_IN_A_ROW = "if a row can be too long for memory, get what is needed from it in one pass"
_TO_STREAM = "to save the second pass, get what is needed in one, or store the sequence with `tab`"
NEEDS_ALL = "its elements wait for a value here that needs all of them"
SECOND_HALF = "the second half of this waits until the first has passed"


class Wording:
    def __init__(self, entry: Span, parameters: Sequence[str]) -> None:
        self._entry, self._parameters = entry, parameters
        self._place: Callable[[Span], Place] = cache(lambda span: span.place)

    def place(self, *nodes: flat.Node | None) -> Place:
        """That of the first node which has one of its own. An argument has only the entry's."""
        candidates = (x for node in nodes if node for x in _stand_ins(node))
        spans = (x.origin for x in candidates if x.origin and x.origin != self._entry)
        return self._place(next(spans, self._entry))

    def streams(self, rate: flat.Rate) -> Finding:
        subject = "this sequence"
        if isinstance(rate, flat.Delimited) and isinstance(rate.ends, flat.Argument):
            subject = self._named(rate.ends.path[0])
        return Finding(Holding.STREAMS, self.place(rate), f"the readers of {subject} keep in step")

    def replayed(self, conflict: Conflict) -> Finding:
        return made_again(self._of(conflict), _cause(conflict))

    def buffered(self, conflict: Conflict, refusal: UnrepeatableError) -> Finding:
        why, hint = str(refusal), _WITH_TAB
        if refusal.pipe is not None:
            why, hint = f"{self._named(refusal.pipe)} {refusal}", FROM_A_FILE
        reason = f"a whole sequence may be buffered, since {_cause(conflict)}; {why}"
        return Finding(
            Holding.BUFFERS_WHOLE, self._of(conflict), reason, hint, refusal.pipe is not None
        )

    def buffered_in_row(self, conflict: Conflict, is_gap: bool) -> Finding:
        reason = f"one row may be buffered, since {_cause(conflict)}"
        if is_gap:
            reason = "a run of empty rows may be buffered, since this looks at the next element"
        return Finding(Holding.BUFFERS_ROW, self._of(conflict), reason, _IN_A_ROW)

    def stored(self, *nodes: flat.Node | None) -> Finding:
        return Finding(Holding.STORED, self.place(*nodes), "this builds a vector")

    def passed(self, node: flat.Invocation, why: str) -> Finding:
        """A sequence that becomes a vector on its way into or out of a procedure."""
        if flat.is_single(node.rate):
            reason = f"a whole sequence is buffered, since {why}"
            return Finding(Holding.BUFFERS_WHOLE, self.place(node), reason, _AS_VECTORS)
        reason = f"a row's sequence is buffered, since {why}"
        return Finding(Holding.BUFFERS_ROW, self.place(node), reason, _AS_VECTORS)

    def recursion(self, node: flat.Invocation, name: str) -> Finding:
        reason = f"each level of the recursion of `{name}` holds its own values"
        return Finding(Holding.STORED, self.place(node), reason)

    def looped_over(self, argument: int, node: flat.Invocation) -> Finding:
        reason = f"{self._named(argument)} is read again in each round of this loop"
        return Finding(Holding.REPLAYED, self.place(node), reason, _TO_STREAM)

    def kept_pipe(self, argument: int, replay: Finding) -> Purpose:
        return Purpose(f"the pipe for {self._named(argument)}", replay.place, FROM_A_FILE)

    def chunks(self, procedure: flat.Invocation | None) -> Purpose:
        """Of the ordinary queues of the entry point, or of the procedure that this runs."""
        what = "the room for chunks"
        if procedure and isinstance(procedure.how, flat.Running):
            name = procedure.how.name
            what = f"the recursion of `{name}`" if name else "this loop"
        return Purpose(what, self.place(procedure), "give it more memory, or a smaller chunk")

    def _named(self, argument: object) -> str:
        assert isinstance(argument, int)
        return f"`{self._parameters[argument]}`"

    def _of(self, conflict: Conflict) -> Place:
        if conflict.out_of_step:
            return self.place(conflict.out_of_step)
        first, waiter = conflict.cycle[0], conflict.waiter
        if printed := conflict.printed_later:
            held = (x for fork in conflict.forks for x in fork.party.outputs)
            return self.place(printed.stream, *held, first.stream)
        waiting = [x for wait in reversed(conflict.cycle) for x in wait.party.outputs]
        if first.late is Late.VALUE:
            return self.place(_search(conflict), first.stream, *waiting)
        return self.place(*waiter.outputs, first.stream)


def made_again(place: Place, cause: str) -> Finding:
    return Finding(Holding.REPLAYED, place, f"a sequence is made again, since {cause}", _TO_STREAM)


def purpose_of(finding: Finding) -> Purpose:
    what = {Holding.STORED: "this vector", Holding.BUFFERS_ROW: "the row that waits here"}
    hint = _UNSTORED if finding.holding is Holding.STORED else finding.reason
    return Purpose(what.get(finding.holding, "the sequence that waits here"), finding.place, hint)


def _stand_ins(node: flat.Node) -> Iterator[flat.Node]:
    """The node, then what it is part of: a descriptor is stored where it is used, not made."""
    yield node
    if isinstance(node, flat.Tally):
        yield node.descriptor.elements
    elif isinstance(node, flat.Copy | flat.Queued):
        yield from _stand_ins(node.value)
    elif isinstance(node, flat.ComposedEnds):
        yield from (*_stand_ins(node.outer), *_stand_ins(node.inner))


def _search(conflict: Conflict) -> flat.NonEmpty | None:
    return next((x for x in conflict.waiter.outputs if isinstance(x, flat.NonEmpty)), None)


def _cause(conflict: Conflict) -> str:
    if isinstance(conflict.out_of_step, flat.AppendedEnds):
        return SECOND_HALF
    if conflict.out_of_step:
        return "this pairs up two views of it that may move at different paces"
    first = conflict.cycle[0]
    if conflict.printed_later:
        return "this part of the result waits until those before it have been printed"
    if first.late is Late.LOOK_AHEAD:
        return "this looks at the row after it"
    if _search(conflict):
        return "its elements wait for this search for the first one"
    return NEEDS_ALL

"""What a launch takes and gives, in words, for the scheduler and for steps that run without it.

A *view* is the words of a `Launch` from `row_limit` on: see include/common/kernel.hpp.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from snesl_runtime.check_messages import filled
from snesl_runtime.devices.base import (
    AHEAD_LIMIT,
    ELEMENT_LIMIT,
    FIRST_PORT,
    PORT_WORDS,
    PROGRESS_WORDS,
    ROW_LIMIT,
    ROW_ROOM,
    Call,
    Fault,
    Launcher,
)
from snesl_runtime.errors import RunError
from snesl_runtime.plan import Input, Output, Role, Shape, Step
from snesl_runtime.scheduling.queues import NEVER, Queue

ADDRESSES = slice(FIRST_PORT, None, PORT_WORDS)

BY_ROW = (Role.ENDS, Role.ROW, Role.BOUNDS)
# The roles of the inputs whose end ends a step.
DRIVERS = {
    Shape.ENDS: (Role.ENDS,),
    Shape.CONSTANT: (Role.ROW,),
    Shape.FLAT: (Role.ELEMENT, Role.AHEAD, Role.STARTED),
}
_BOUNDED = {
    Role.ROW: (ROW_LIMIT,),
    Role.ELEMENT: (ELEMENT_LIMIT,),
    Role.AHEAD: (ELEMENT_LIMIT, AHEAD_LIMIT),
}


@dataclass(slots=True)
class Launches:
    call: Call
    count: int = 0

    def raise_any_failure(self, step: Step) -> None:
        """Of the launch just made, which then counts although it is never published."""
        if fault := self.call.fault():
            self.count += 1
            raise _failure(step, fault)


@dataclass(frozen=True, slots=True)
class Begun:
    """A step whose first launch has been made, but not published."""

    launch: Launcher
    view: list[int]  # Less its addresses.
    progress: Sequence[int]


class Viewer:
    """Makes the views of one step. It leaves addresses 0, since asking for one allocates."""

    def __init__(self, step: Step) -> None:
        self._inputs = [(x.gates, x.counts_elements, _BOUNDED.get(x.role, ())) for x in step.inputs]
        self._outputs = [(x.stream, x.role is Role.ROW) for x in step.outputs]

    def of_inputs(
        self, sources: Sequence[Queue], queues: Sequence[Queue], window: int
    ) -> list[int]:
        """`sources` has a queue for each input, and `queues` one for each stream."""
        view = [NEVER, NEVER, NEVER, NEVER, window]
        for queue, (gates, counts_elements, bounded) in zip(sources, self._inputs, strict=True):
            limit, watermark = queue.watermark if counts_elements else queue.end, queue.watermark
            if gates:
                limit, watermark = queue.vouched(limit, [queues[gate] for gate in gates])
            for word in bounded:
                if limit < view[word]:
                    view[word] = limit
            view += (0, limit, watermark)
        return view

    def add_outputs(self, view: list[int], queues: Sequence[Queue], position: int) -> None:
        for stream, is_by_row in self._outputs:
            queue = queues[stream]
            room, word = queue.make_room(), ROW_ROOM
            if not is_by_row and room != NEVER:  # A compaction may keep every element.
                room, word = position + room - queue.end, ELEMENT_LIMIT
            if room < view[word]:
                view[word] = room
            view += (0, 0, 0)


def progress_word(port: Input | Output) -> int:
    """The word of a launch's progress that says how far it has gone along a stream that moves."""
    if port.mark is not None:
        return PROGRESS_WORDS + port.mark
    return 0 if port.role in BY_ROW else 1


def pending(shape: Shape, view: Sequence[int], row: int, position: int) -> int:
    """An upper bound on the rows, or on the elements, that a launch could take."""
    row_limit, row_room, element_limit = view[:AHEAD_LIMIT]
    if shape is Shape.FLAT:
        return element_limit - position
    if row_limit <= row:
        return 0
    if shape is Shape.ENDS:
        _, closed, watermark = view[FIRST_PORT : FIRST_PORT + PORT_WORDS]
        if closed <= row:
            return min(element_limit, watermark) - position
        row_limit = min(row_limit, closed)
    return max(min(row_limit, row_room) - row, element_limit - position)


def _failure(step: Step, fault: Fault) -> RunError:
    site = step.sites[fault.site - 1]
    unsigned = {i for i, is_unsigned in enumerate(site.unsigned) if is_unsigned}
    values = [x % 2**64 if i in unsigned else x for i, x in enumerate(fault.values)]
    return RunError(site.place.report(filled(site.template, values)))

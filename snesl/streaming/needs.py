"""What one party may need of another: the edges of the graph that the analysis searches."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from snesl.fuse.ports import InputPort
from snesl.stream_code.ir import Stream
from snesl.streaming.network import Party


class Goal(Enum):
    """How far a party must get."""

    START = "start"  # Of the row.
    THROUGH = "through"  # Its fine elements.
    NEXT = "next"  # To the start of the row after it.


class Late(Enum):
    """Why the whole row must pass first."""

    VALUE = "value"
    LOOK_AHEAD = "look ahead"
    PRINT_ORDER = "print order"


@dataclass(frozen=True, slots=True, eq=False)
class Wait:
    party: Party
    goal: Goal
    stream: Stream | None = None
    late: Late | None = None
    shift: int = 0
    held_by: InputPort | None = None  # Where a writer waits for room: the port that holds it up.
    side: tuple[int, int] | None = None  # The serial of an append, and the side that this reads.
    first_halves: tuple[int, ...] = ()  # The appends that must be in theirs for it to happen.

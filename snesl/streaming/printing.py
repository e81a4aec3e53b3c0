"""How the parts of a printed result wait for each other.

What lies in one list is printed a row at a time, and within a row in order. A wait that follows
from two others is left out, so that a result with n columns has about n waits, not n * n.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from snesl.stream_code.ir import Rate, Result
from snesl.streaming.levels import Level
from snesl.streaming.needs import Goal, Late, Wait
from snesl.streaming.network import Party
from snesl_runtime.plan import Part, Path


@dataclass(slots=True)
class _Row:
    """The taps so far of one list's row, or of the whole result."""

    rate: Rate | None = None
    ends: Party | None = None
    scalars: list[Party] = field(default_factory=list)
    lists: list[list[Party]] = field(default_factory=list)  # Each one's ends, and all inside it.


def printing_waits(taps: Sequence[Party], level: Level) -> dict[Party, list[Wait]]:
    """The taps are in the order of printing, in which a list's ends come before its elements."""
    rows = defaultdict[Path, _Row](_Row)
    waits: dict[Party, list[Wait]] = {tap: [] for tap in taps}
    for result in map(_result, taps):
        rows[_enclosing(result.path)[-1]].rate = result.stream.rate
    for tap in taps:
        result = _result(tap)
        *outer, own = (rows[path] for path in _enclosing(result.path))
        if result.part is Part.ENDS:
            rows[*result.path, None].ends = tap
            own.lists.append([])
        for row in (*outer, own):
            is_scalar = row is own and result.part is not Part.ENDS
            waits[tap] += _in_row(row, level, is_scalar)
            (row.scalars if is_scalar else row.lists[-1]).append(tap)
            if row.ends and row.rate and level.is_fine(row.rate):
                waits[row.ends].append(Wait(tap, Goal.THROUGH))
    place = {tap: number for number, tap in enumerate(taps)}
    return {tap: sorted(own, key=lambda wait: place[wait.party]) for tap, own in waits.items()}


def _in_row(row: _Row, level: Level, is_scalar: bool) -> Iterator[Wait]:
    """Of the next tap: a scalar of the row, or else part of its last list."""
    assert row.rate
    if row.ends:  # All that lies in many short rows keeps in step, by way of their ends.
        yield Wait(row.ends, Goal.THROUGH if level.is_fine(row.rate) else Goal.START)
    if level.is_gap or row.rate not in level.own:
        return
    # A list waits for each scalar itself, since the tap before a late one is the one to blame.
    for tap in row.scalars[-1:] if is_scalar else row.scalars:
        yield Wait(tap, Goal.START, _result(tap).stream)
    for before in row.lists[-1:] if is_scalar else row.lists[-2:-1]:
        yield from (Wait(x, Goal.THROUGH, _result(x).stream, Late.PRINT_ORDER) for x in before)


def _result(tap: Party) -> Result:
    assert tap.result is not None
    return tap.result


def _enclosing(path: Path) -> list[Path]:
    """The path into the whole result, and then into each list on the way."""
    return [(), *(path[: i + 1] for i, key in enumerate(path) if key is None)]

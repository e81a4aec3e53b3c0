"""Takes a result out of its queues: whole, or piece by piece in the order in which it prints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from snesl_runtime.columns import Close, Column, Event, Lists, Open, Whole
from snesl_runtime.plan import Leaf, Part
from snesl_runtime.results.forms import Form
from snesl_runtime.results.gpu_gathering import Allowance
from snesl_runtime.results.taps import DeviceTap, Tap
from snesl_runtime.scheduling.queues import Queue, Reader
from snesl_runtime.scheduling.scheduler import Onlooker, Scheduler
from snesl_runtime.types import Key

# A result that is ready this soon is given whole, and so after its last check.
_FIRST_SWEEPS = 32


@dataclass(frozen=True, slots=True, eq=False)
class _ListTap:
    ends: Tap
    values: _Layout


_Layout: TypeAlias = Tap | _ListTap | dict[Key, "_Layout"]


def _parts(layout: _Layout) -> list[_Layout]:
    if isinstance(layout, dict):
        return [x for part in layout.values() for x in _parts(part)]
    return [layout]


def _taps(layout: _Layout) -> list[Tap]:
    if isinstance(layout, dict):
        return [tap for part in layout.values() for tap in _taps(part)]
    return [layout] if isinstance(layout, Tap) else [layout.ends, *_taps(layout.values)]


def _has_gathered(layout: _Layout, count: int) -> bool:
    if isinstance(layout, dict):
        return all(_has_gathered(part, count) for part in layout.values())
    if isinstance(layout, Tap):
        return layout.reader.limit() >= count
    if not count or layout.ends.reader.limit() < count:
        return not count
    return _has_gathered(layout.values, int(layout.ends.gathered()[count - 1]))


def _position(layout: _Layout) -> int:
    if isinstance(layout, dict):
        return _position(next(iter(layout.values())))
    return layout.position if isinstance(layout, Tap) else layout.ends.position


def _ready(layout: _Layout) -> int:
    """How many whole values could be taken."""
    if isinstance(layout, dict):
        return min([_ready(part) for part in layout.values()])
    if isinstance(layout, Tap):
        return len(layout.waiting())
    reach = _position(layout.values) + _ready(layout.values)
    return int(np.searchsorted(layout.ends.waiting(), reach, side="right"))


def _take(layout: _Layout, count: int) -> Column:
    if isinstance(layout, dict):
        return {key: _take(part, count) for key, part in layout.items()}
    if isinstance(layout, Tap):
        return layout.take(count)
    offsets = np.zeros(count + 1, np.int64)
    np.subtract(layout.ends.take(count), _position(layout.values), out=offsets[1:])
    return Lists(offsets, _take(layout.values, int(offsets[-1])))


def _gathered(layout: _Layout, count: int) -> Column:
    if isinstance(layout, dict):
        return {key: _gathered(part, count) for key, part in layout.items()}
    if isinstance(layout, Tap):
        return layout.entries[:count]
    offsets = layout.ends.offsets(count)
    return Lists(offsets, _gathered(layout.values, int(offsets[count])))


class Results(Onlooker):
    """The reader of the result's queues."""

    def __init__(
        self, form: Form, queues: Sequence[Queue], allowance: Allowance | None = None
    ) -> None:
        """With an allowance, what `collect` finds inside lists stays on the device."""
        self._queues, self._allowance = queues, allowance
        self._root = self._layout(form, None)
        self._awaited: Tap | None = None

    def _layout(self, form: Form, outer: Leaf | None) -> _Layout:
        if isinstance(form, dict):
            return {key: self._layout(part, outer) for key, part in form.items()}
        if isinstance(form, Leaf):
            return self._tap(form, outer)
        return _ListTap(self._tap(form.ends, outer), self._layout(form.values, form.ends))

    def _tap(self, leaf: Leaf, outer: Leaf | None) -> Tap:
        queues = self._queues
        reader = Reader.of(self, leaf, queues)
        if self._allowance is None or outer is None:
            return Tap(reader)
        return DeviceTap(reader, queues[outer.stream], self._allowance, leaf.part is Part.ENDS)

    def starved_queues(self) -> Iterable[Queue]:
        return self._awaited.reader.unfinished_queues() if self._awaited else ()

    def collect(self, scheduler: Scheduler) -> Column:
        unfinished = _parts(self._root)
        while True:
            for part in unfinished.copy():
                for tap in _taps(part):
                    tap.gather()
                if _has_gathered(part, 1) or scheduler.is_finished:
                    unfinished.remove(part)
                    for tap in _taps(part):
                        tap.keep_gathered()
            if scheduler.is_finished:
                return _gathered(self._root, 1)
            scheduler.advance()

    def events(self, scheduler: Scheduler) -> Iterator[Event]:
        for _ in range(_FIRST_SWEEPS):
            if not scheduler.sweep() or scheduler.has_run_long:
                break
        events: Iterable[Event] = self._top(self._root, scheduler)
        if _ready(self._root):
            events = list(events)
            self._run_to_the_end(scheduler)
        yield from events
        self._run_to_the_end(scheduler)

    def _run_to_the_end(self, scheduler: Scheduler) -> None:
        self._awaited = None
        while not scheduler.is_finished:
            scheduler.advance()

    def _top(self, layout: _Layout, scheduler: Scheduler) -> Iterator[Event]:
        """A part that has been given stops reading, since its source may go on for ever."""
        if isinstance(layout, dict) and not _ready(layout):
            yield Open()
            for part in layout.values():
                yield from self._top(part, scheduler)
            yield Close()
        else:
            yield from self._one(layout, scheduler)
            for tap in _taps(layout):
                tap.reader.close()

    def _one(self, layout: _Layout, scheduler: Scheduler) -> Iterator[Event]:
        if isinstance(layout, Tap):
            while not _ready(layout):
                self._wait(layout, scheduler)
        if _ready(layout):
            yield Whole(_take(layout, 1))
            return
        yield Open()
        if isinstance(layout, dict):
            for part in layout.values():
                yield from self._one(part, scheduler)
        elif isinstance(layout, _ListTap):
            yield from self._elements(layout, scheduler)
        yield Close()

    def _elements(self, layout: _ListTap, scheduler: Scheduler) -> Iterator[Event]:
        ends, values = layout.ends, layout.values
        while True:
            is_closed = len(ends.waiting()) > 0
            known = int(ends.entries[0]) if is_closed else ends.reader.watermark()
            remaining = known - _position(values)
            if remaining > 0 and (count := min(_ready(values), remaining)):
                yield Whole(_take(values, count))
            elif remaining > 0 and (tap := _lacking(values)):
                self._wait(tap, scheduler)
            elif remaining > 0:
                yield from self._one(values, scheduler)
            elif is_closed:
                ends.take(1)
                return
            else:
                self._wait(ends, scheduler)

    def _wait(self, tap: Tap, scheduler: Scheduler) -> None:
        self._awaited = tap
        scheduler.advance()


def _lacking(layout: _Layout) -> Tap | None:
    """The stream that the next value starts with, if that is a scalar that has not come."""
    if isinstance(layout, dict):
        return _lacking(next(iter(layout.values())))
    return layout if isinstance(layout, Tap) and not _ready(layout) else None

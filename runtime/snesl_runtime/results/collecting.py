"""Takes a result out of its queues: whole, or piece by piece in the order in which it prints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from snesl_runtime.columns import Array, Close, Column, Event, Lists, Open, Whole
from snesl_runtime.devices.resident import DeviceArray
from snesl_runtime.plan import Leaf, Part, Path
from snesl_runtime.results.gpu_gathering import Allowance, KeptQueue, Store
from snesl_runtime.results.host_queues import ResultQueue
from snesl_runtime.scheduling.overlap import Overlapping
from snesl_runtime.scheduling.queues import Queue, Reader
from snesl_runtime.scheduling.scheduler import Onlooker, Scheduler
from snesl_runtime.types import Key, Record, Scalar, Tuple, Type, members

# A result that is ready this soon is given whole, and so after its last check.
_FIRST_SWEEPS = 32


@dataclass(frozen=True, slots=True)
class ListForm:
    ends: Leaf
    values: Form


Form: TypeAlias = Leaf | ListForm | dict[Key, "Form"]  # The streams of a result, by its type.


def form_of(type_: Type, leaves: Sequence[Leaf]) -> Form:
    return _form(type_, (), {(leaf.path, leaf.part): leaf for leaf in leaves})


def _form(type_: Type, path: Path, leaves: Mapping[tuple[Path, Part], Leaf]) -> Form:
    if isinstance(type_, Scalar):
        return leaves[path, Part.VALUES]
    if isinstance(type_, Tuple | Record):
        return {key: _form(part, (*path, key), leaves) for key, part in members(type_).items()}
    return ListForm(leaves[path, Part.ENDS], _form(type_.element, (*path, None), leaves))


def lengths_in(form: Form, outer: int | None = None) -> dict[int, int | None]:
    """For each stream, the descriptor of the lists that it lies in."""
    if isinstance(form, dict):
        return {i: x for part in form.values() for i, x in lengths_in(part, outer).items()}
    if isinstance(form, Leaf):
        return {form.stream: outer}
    return {form.ends.stream: outer} | lengths_in(form.values, form.ends.stream)


def whole_result(form: Form, queues: Sequence[Queue], count: int) -> Column:
    """So many values, from queues that hold their streams whole."""
    if isinstance(form, Leaf):
        return queues[form.stream].whole(count)
    if isinstance(form, dict):
        return {key: whole_result(part, queues, count) for key, part in form.items()}
    offsets = _offsets(queues[form.ends.stream].whole(count))
    return Lists(offsets, whole_result(form.values, queues, offsets.item(count)))


def _offsets(ends: Array) -> Array:
    offsets = np.zeros(len(ends) + 1, np.int64)
    offsets[1:] = ends
    return offsets


class _Tap:
    """One stream of the result. Its entries from `position` on wait in `entries`, on the host."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.position = reader, 0
        self.entries = reader.queue.read(0, 0)
        self._gathered: list[Array] = []
        self._bus: Overlapping | None = None  # While some of those are still on their way.

    def gather(self) -> None:
        """Keep all that is new, unless the queue itself keeps it."""
        reader = self.reader
        if not isinstance(reader.queue, ResultQueue) and reader.cursor < reader.limit():
            entries, bus = reader.queue.read_soon(reader.cursor, reader.limit())
            reader.advance(reader.limit())
            self._gathered.append(entries)
            self._bus = bus or self._bus

    def gathered(self) -> Array:
        if isinstance(queue := self.reader.queue, ResultQueue) and queue.end:
            return queue.whole(self.reader.limit())
        if self._bus:
            self._bus.finish_reads()
            self._bus = None
        if len(self._gathered) > 1:
            self._gathered = [np.concatenate(self._gathered)]
        return self._gathered[0] if self._gathered else self.entries

    def keep_gathered(self) -> None:
        """And stop reading, since the source may go on for ever."""
        self.entries = self.gathered()
        self.reader.close()

    def offsets(self, count: int) -> Array:
        """Of the first lists, once their ends are gathered."""
        return _offsets(self.entries[:count])

    def fetch(self) -> Array:
        """Everything new in the queue."""
        reader = self.reader
        entries = reader.queue.read(reader.cursor, reader.limit())
        reader.advance(reader.cursor + len(entries))
        return entries

    def waiting(self) -> Array:
        if not len(self.entries):
            self.entries = self.fetch()
        return self.entries

    def take(self, count: int) -> Array:
        taken, self.entries = self.entries[:count], self.entries[count:]
        self.position += count
        return taken


class _DeviceTap(_Tap):
    """Gathers on the device, and goes on as any other if that runs short of room."""

    def __init__(self, reader: Reader, length: Queue, allowance: Allowance, is_ends: bool) -> None:
        super().__init__(reader)
        assert reader.queue.stream.type is not None
        self._store: Store | None = Store(allowance, reader.queue.stream.type, is_ends)
        self._length, self._is_ends = length, is_ends

    def gather(self) -> None:
        reader = self.reader
        if isinstance(reader.queue, KeptQueue) and reader.queue.is_whole:
            return
        if self._store and reader.cursor < (limit := reader.limit()):
            entries = reader.queue.entries(reader.cursor, limit)
            if self._store.append(entries, self._length.watermark):
                reader.advance(limit)
            else:
                self._gathered, self._store = [np.asarray(self.gathered())], None
        super().gather()

    def gathered(self) -> Array:
        if isinstance(queue := self.reader.queue, KeptQueue) and queue.is_whole:
            return queue.kept(self.reader.limit()).as_column()
        if self._store is None:
            return super().gathered()
        entries: DeviceArray = self._store.array()[int(self._is_ends) :]
        return entries.as_column()

    def offsets(self, count: int) -> Array:
        if self._store is None:
            return super().offsets(count)
        offsets: DeviceArray = self._store.array()[: count + 1]
        return replace(offsets, last=int(offsets[count])).as_column()


@dataclass(frozen=True, slots=True, eq=False)
class _ListTap:
    ends: _Tap
    values: _Layout


_Layout: TypeAlias = _Tap | _ListTap | dict[Key, "_Layout"]


def _parts(layout: _Layout) -> list[_Layout]:
    if isinstance(layout, dict):
        return [x for part in layout.values() for x in _parts(part)]
    return [layout]


def _taps(layout: _Layout) -> list[_Tap]:
    if isinstance(layout, dict):
        return [tap for part in layout.values() for tap in _taps(part)]
    return [layout] if isinstance(layout, _Tap) else [layout.ends, *_taps(layout.values)]


def _has_gathered(layout: _Layout, count: int) -> bool:
    if isinstance(layout, dict):
        return all(_has_gathered(part, count) for part in layout.values())
    if isinstance(layout, _Tap):
        return layout.reader.limit() >= count
    if not count or layout.ends.reader.limit() < count:
        return not count
    return _has_gathered(layout.values, int(layout.ends.gathered()[count - 1]))


def _position(layout: _Layout) -> int:
    if isinstance(layout, dict):
        return _position(next(iter(layout.values())))
    return layout.position if isinstance(layout, _Tap) else layout.ends.position


def _ready(layout: _Layout) -> int:
    """How many whole values could be taken."""
    if isinstance(layout, dict):
        return min([_ready(part) for part in layout.values()])
    if isinstance(layout, _Tap):
        return len(layout.waiting())
    reach = _position(layout.values) + _ready(layout.values)
    return int(np.searchsorted(layout.ends.waiting(), reach, side="right"))


def _take(layout: _Layout, count: int) -> Column:
    if isinstance(layout, dict):
        return {key: _take(part, count) for key, part in layout.items()}
    if isinstance(layout, _Tap):
        return layout.take(count)
    offsets = np.zeros(count + 1, np.int64)
    np.subtract(layout.ends.take(count), _position(layout.values), out=offsets[1:])
    return Lists(offsets, _take(layout.values, int(offsets[-1])))


def _gathered(layout: _Layout, count: int) -> Column:
    if isinstance(layout, dict):
        return {key: _gathered(part, count) for key, part in layout.items()}
    if isinstance(layout, _Tap):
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
        self._awaited: _Tap | None = None

    def _layout(self, form: Form, outer: Leaf | None) -> _Layout:
        if isinstance(form, dict):
            return {key: self._layout(part, outer) for key, part in form.items()}
        if isinstance(form, Leaf):
            return self._tap(form, outer)
        return _ListTap(self._tap(form.ends, outer), self._layout(form.values, form.ends))

    def _tap(self, leaf: Leaf, outer: Leaf | None) -> _Tap:
        queues = self._queues
        reader = Reader(self, queues[leaf.stream], [queues[gate] for gate in leaf.gates])
        if self._allowance is None or outer is None:
            return _Tap(reader)
        return _DeviceTap(reader, queues[outer.stream], self._allowance, leaf.part is Part.ENDS)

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
        if isinstance(layout, _Tap):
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

    def _wait(self, tap: _Tap, scheduler: Scheduler) -> None:
        self._awaited = tap
        scheduler.advance()


def _lacking(layout: _Layout) -> _Tap | None:
    """The stream that the next value starts with, if that is a scalar that has not come."""
    if isinstance(layout, dict):
        return _lacking(next(iter(layout.values())))
    return layout if isinstance(layout, _Tap) and not _ready(layout) else None

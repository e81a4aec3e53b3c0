"""A kernel at run time: works out how far it may go, launches it, and moves its queues on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from snesl_runtime.devices.base import PROGRESS_WORDS
from snesl_runtime.memory import Block
from snesl_runtime.plan import Input, Output, Role, Shape, Step
from snesl_runtime.results.host_queues import take_storage
from snesl_runtime.scheduling.launching import (
    ADDRESSES,
    DRIVERS,
    Begun,
    Launches,
    Viewer,
    pending,
    progress_word,
)
from snesl_runtime.scheduling.queues import Queue, Reader
from snesl_runtime.scheduling.scheduler import Node, Patience
from snesl_runtime.scheduling.sizes import Sizes

_LONG_LAUNCH = 1 << 20  # In steps. Next to so many, a small launch of each reader costs little.


def _cursor(port: Input, progress: Sequence[int]) -> int:
    return progress[progress_word(port)] if _moves(port) else 0


def _moves(port: Input) -> bool:
    return port.role is not Role.UNIFORM or port.mark is not None


class KernelNode(Node):
    def __init__(
        self,
        launches: Launches,
        step: Step,
        queues: Sequence[Queue],
        sizes: Sizes,
        note: Callable[[int], None],
        begun: Begun | None = None,
    ) -> None:
        """`note` is told how far the kernel has gone."""
        super().__init__([queues[port.stream] for port in step.outputs], step.must_finish)
        self._launches, self._call, self._step = launches, launches.call, step
        self._sizes, self._window, self._note = sizes, sizes.window, note
        self._begun, self._viewer, self._queues = begun, Viewer(step), queues
        self._launch = begun.launch if begun else None
        self.inputs = [Reader.of(self, port, queues) for port in step.inputs]
        self._ins = list(zip(step.inputs, self.inputs, strict=True))
        self._outs = list(zip(step.outputs, self.outputs, strict=True))
        self._moving = [(reader, progress_word(x)) for x, reader in self._ins if _moves(x)]
        self._drivers = [reader for x, reader in self._ins if x.role in DRIVERS[step.shape]]
        self._uniforms = [reader for x, reader in self._ins if x.role is Role.UNIFORM]
        self._pins = any(port.holds for port in step.outputs)
        readers = {x.stream: reader for x, reader in self._ins if reader.holds_entries}
        self._kept = [(reader, readers[x.ends]) for x, reader in self._ins if x.ends is not None]
        self._row = self._position = 0
        self._last_view: list[int] | None = None  # From when it last ran until it had to wait.

    def patience(self) -> Patience:
        is_hoarding = self._pins and self.is_hoarding(self._sizes)
        return Patience.HOARDING if is_hoarding else Patience.NONE

    def attempt(self, takes_scraps: bool) -> bool:
        if begun := self._begun:  # Before anything can move the queues that it has written to.
            self._begun = None
            self._publish(begun.view, begun.progress)
            self._finish_if_drained()
            return True
        if self._finish_if_drained():
            return True
        if self._launch is None and take_storage(self._step, self._queues):
            self.finish()
            return True
        for reader, ends in self._kept:
            if slots := self._slots_for_next_vector(reader, ends.queue):
                reader.queue.grow(slots)
                return True
        if self._sizes.batch_bytes:
            self._reserve_storage()
        view = self._view()
        if view is None or view == self._last_view:
            self.is_awake = False
            return False
        work = pending(self._step.shape, view, self._row, self._position)
        if work <= 0 and not self._step.follows_watermarks:
            self.is_awake = False
            return False
        is_enough = 2 * work >= self._sizes.slots or self._step.inputs[0].role is Role.STARTED
        if not (takes_scraps or is_enough or self._has_all_input()):
            return False
        self._fire(view)
        self._finish_if_drained()
        return True

    def _reserve_storage(self) -> None:
        """The vectors of a batch of calls go in one block, since each move to a new block would
        copy the vector that is half written. A filter starts small, in case it keeps little."""
        if self._step.shape is Shape.ENDS:
            for port, queue in self._outs:
                is_filling = port.role is Role.ELEMENT or 8 * queue.end >= self._position > 0
                if queue.is_lent and port.role is not Role.ROW and is_filling:
                    queue.reserve(self.inputs[0].queue.watermark - self._position)

    def _slots_for_next_vector(self, reader: Reader, ends: Queue) -> int | None:
        """A long vector must lie in one block, so its queue grows before it is full."""
        queue, row = reader.queue, self._position
        if queue.is_done or 4 * (queue.end - reader.cursor) < queue.slots:
            return None
        is_closed = row < ends.end
        stop = int(ends.read(row, row + 1)[0]) if is_closed else ends.watermark
        if 2 * (stop - reader.cursor) <= queue.slots:
            return None
        if not is_closed:
            return 2 * queue.slots if queue.end - reader.cursor >= queue.slots // 2 else None
        fits = stop <= queue.base + queue.slots
        return None if fits else stop - queue.first_needed() + self._sizes.slots

    def _finish_if_drained(self) -> bool:
        if self._row and self._step.stops_early:
            self.finish()
            return True
        for reader in self._drivers:
            if reader.is_drained():
                self.finish()
                return True
        return False

    def _has_all_input(self) -> bool:
        return all(reader.is_complete() for reader in self.inputs)

    def _view(self) -> list[int] | None:
        """The arguments of a launch, but for addresses; None while a uniform value is awaited."""
        for reader in self._uniforms:
            if not (reader.limit() or reader.is_complete()):
                return None
        view = self._viewer.of_inputs([x.queue for x in self.inputs], self._queues, self._window)
        self._viewer.add_outputs(view, self._queues, self._position)
        return view

    def _fire(self, view: list[int]) -> None:
        if self._launch is None:
            self._launch = self._call.prepare(self._step, self._window)
        arguments = view.copy()
        arguments[ADDRESSES] = [
            *(reader.queue.address() if reader.holds_entries else 0 for reader in self.inputs),
            *(queue.address() for queue in self.outputs),
        ]
        progress = self._launch(arguments)
        self._launches.raise_any_failure(self._step)
        self._publish(view, progress)

    def _publish(self, view: list[int], progress: Sequence[int]) -> None:
        self._launches.count += 1
        before = self._row + self._position
        self._row, self._position, has_more = progress[:PROGRESS_WORDS]
        for output, queue in self._outs:
            end = progress[progress_word(output)]
            mark = 0 if output.watermark is None else progress[PROGRESS_WORDS + output.watermark]
            if output.holds and end > queue.end:
                queue.publish_pinned(end, frozenset(self._storage_in_sight(output, progress)), mark)
            else:
                queue.publish(end, mark)
        for reader, word in self._moving:
            reader.advance(progress[word])
        self._last_view = None if has_more else view
        steps = self._row + self._position - before
        self.has_run_long = steps >= _LONG_LAUNCH and self._has_given_scraps_for(steps)
        self._note(max(self._row, self._position))

    def _has_given_scraps_for(self, steps: int) -> bool:
        """Whether they were many chunks, and have left less than a reader waits for."""
        waiting = max(queue.end - queue.first_needed() for queue in self.outputs)
        return 2 * waiting < self._sizes.slots and steps > 2 * self._sizes.chunk

    def _storage_in_sight(self, output: Output, progress: Sequence[int]) -> Iterator[Block]:
        """The storage of every vector that the launch could have passed on to this output."""
        for number in output.holds:
            port, reader = self._ins[number]
            if port.role is Role.KEEP:
                yield from reader.queue.as_storage()
            yield from reader.queue.pinned(reader.cursor - 1, _cursor(port, progress) + 1)

    def starved_queues(self) -> Iterator[Queue]:
        """Errs on the side of too many: only the device knows what a pull or a long row lacks."""
        for port, reader in self._ins:
            needed = reader.cursor + (port.role is Role.AHEAD)
            if port.mark is not None or reader.limit() <= needed:
                yield from reader.unfinished_queues()

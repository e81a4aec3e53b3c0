"""The node that sorts. It takes a batch of rows as handles, and gives handles to new storage.

Its kernel is written by hand, and include/common/sort.hpp describes what it is given.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from snesl_runtime.devices.base import PROGRESS_WORDS
from snesl_runtime.memory import Block, Memory
from snesl_runtime.plan import SORT_KERNEL, Goal, Purpose, Sort
from snesl_runtime.scheduling.launching import Launches
from snesl_runtime.scheduling.queues import Queue, Reader
from snesl_runtime.scheduling.scheduler import Node, Patience
from snesl_runtime.scheduling.sizes import Sizes

_GOALS = list(Goal)
_NEXT_PHASE, _SCRATCH_BYTES = PROGRESS_WORDS - 1, PROGRESS_WORDS
_SPARE_BYTES = 64  # A kernel may read a little past a vector, and ignore what it finds.


class SortNode(Node):
    def __init__(
        self, step: Sort, queues: Sequence[Queue], sizes: Sizes, memory: Memory, launches: Launches
    ) -> None:
        super().__init__([queues[port.stream] for port in step.outputs])
        self._step, self._sizes, self._memory, self._launches = step, sizes, memory, launches
        self.inputs = [Reader.of(self, port, queues) for port in step.inputs]
        self._purpose = Purpose("this sort", step.place, "give it more memory")
        self._row = self._position = 0

    def patience(self) -> Patience:
        return Patience.HOARDING if self.is_hoarding(self._sizes) else Patience.NONE

    def attempt(self, takes_scraps: bool) -> bool:
        if self._finish_if_drained():
            return True
        limits = [*(x.limit() for x in self.inputs), *(x.make_room() for x in self.outputs)]
        if min(limits) <= self._row:
            self.is_awake = False
            return False
        self._sort(*self._batch(min(limits)))
        self._finish_if_drained()
        return True

    def _finish_if_drained(self) -> bool:
        if any(x.is_drained() for x in self.inputs):
            self.finish()
        return self.is_finished

    def starved_queues(self) -> Iterable[Queue]:
        return [
            x for each in self.inputs if each.limit() <= self._row for x in each.unfinished_queues()
        ]

    def _end_of(self, row: int) -> int:
        return int(self.inputs[0].queue.read(row, row + 1)[0])

    def _batch(self, limit: int) -> tuple[int, int]:
        """The row and the position at which it stops: within a chunk, or after one long row."""
        reach, end = self._position + self._sizes.inner_chunk, self._end_of(limit - 1)
        if end <= reach or limit == self._row + 1:
            return limit, end
        stop = bisect_right(range(limit - 1), reach, self._row + 1, key=self._end_of)
        return stop, self._end_of(stop - 1)

    def _sort(self, stop: int, end: int) -> None:
        size, total = self._step.numbers.size, end - self._position
        self._memory.require_room(total * size, self._purpose)
        blocks = [self._allocate(total * size) for _ in self.outputs[:2]]
        for block in blocks:
            block.origin = (block.address - self._position * size) % 2**64
            block.filled = total * size
        job = self._memory.adopt(np.array(self._job(stop, total, blocks), np.int64))
        self._run(job, total + stop - self._row)
        for i, queue in enumerate(self.outputs):
            queue.publish_pinned(stop, frozenset(blocks[i : i + 1]))
        for reader in self.inputs:
            reader.advance(stop)
        self._row, self._position = stop, end

    def _job(self, stop: int, total: int, blocks: Sequence[Block]) -> list[int]:
        step, at = self._step, 8 * self._row
        ends, *columns = (reader.queue.address() + at for reader in self.inputs)
        wanted = columns.pop() if step.goal is Goal.TOP else 0
        number = step.numbers.is_signed + 2 * step.numbers.is_float
        outputs = [*(queue.address() + at for queue in self.outputs), 0, 0][:3]
        words = [_GOALS.index(step.goal), number, step.numbers.size, stop - self._row]
        words += [self._position, total, ends, wanted, blocks[0].address, blocks[-1].address]
        words += [*outputs, 0, len(step.texts)]
        for is_text in step.texts:
            words += [columns.pop(0), columns.pop(0) if is_text else 0]
        return words

    def _run(self, job: Block, steps: int) -> None:
        launch = self._launches.call.prepare(SORT_KERNEL, steps)

        def run(phase: int, scratch: int) -> Sequence[int]:
            self._launches.count += 1
            return launch([0, 0, steps, 0, steps, job.address, phase, scratch])

        progress = run(0, 0)
        scratch = self._allocate(progress[_SCRATCH_BYTES])
        while progress[_NEXT_PHASE]:
            progress = run(progress[_NEXT_PHASE], scratch.address)

    def _allocate(self, size: int) -> Block:
        """In few sizes, so that the next batch can have the same buffer."""
        unit = 1 << max(size.bit_length() - 4, 8)
        return self._memory.allocate(-(-(size + _SPARE_BYTES) // unit) * unit, self._purpose)

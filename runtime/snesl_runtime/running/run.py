"""One run of one plan: ties arguments, kernels and the result together with queues."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Self

from snesl_runtime.columns import Column, Event
from snesl_runtime.devices.base import Module
from snesl_runtime.memory import Memory
from snesl_runtime.nodes.binding import Binder
from snesl_runtime.plan import Part, Plan
from snesl_runtime.results.collecting import Results
from snesl_runtime.results.forms import whole_result
from snesl_runtime.results.gpu_gathering import Allowance, KeptQueue
from snesl_runtime.running.network import Frame, Shared
from snesl_runtime.running.outline import outline_of
from snesl_runtime.scheduling.launching import Launches
from snesl_runtime.scheduling.queues import Queue
from snesl_runtime.scheduling.scheduler import Scheduler
from snesl_runtime.scheduling.sizes import Sizes
from snesl_runtime.streamed.kinds import Argument

_LEAST_CHUNK = 64
_CHUNKS_SHARE = 4  # Chunks take at most this fraction of a cap, and leave the rest for vectors.
_ENTRY_BYTES_AT_FULL_CHUNK, _MOST_HALVINGS = 64, 4


class Run:
    """A context manager. Each argument is a column of one value. A chunk of None is `auto`."""

    def __init__(
        self,
        plan: Plan,
        module: Module,
        arguments: Sequence[Argument],
        chunk: int | None,
        memory_cap: int | None = None,
    ) -> None:
        self._plan, self._arguments = plan, arguments
        self._outline, self._device = outline_of(plan), module.device
        self._chunk = chunk or _fitting_chunk(plan, self._device.auto_chunk, memory_cap)
        self._top_chunk = chunk or _chunk_for_queues(self._outline.entry_bytes, self._chunk)
        self._window = chunk or self._device.auto_window
        self._opening = module.call()
        self._memory_cap = memory_cap

    def __enter__(self) -> Self:
        reread, in_place = dict(self._plan.reread), self._device.reads_host_memory
        self._memory = Memory(self._opening.__enter__(), self._memory_cap, in_place)
        self._binder = Binder(self._arguments, reread, self._memory, self._chunk, in_place)
        self._launches = Launches(self._memory.call)
        shared = Shared(self._memory, self._binder, self._plan.procedures, self._launches, in_place)
        self._frame = Frame(shared, Sizes.at_top(self._top_chunk, self._window, self._chunk))
        return self

    def __exit__(self, *details: Any) -> None:
        try:
            self._frame.close()
            self._binder.close()
        finally:
            self._opening.__exit__(*details)

    @property
    def chunk(self) -> int:
        return self._chunk

    @property
    def launches(self) -> int:
        return self._launches.count

    @property
    def peak_buffer_bytes(self) -> int:
        return self._memory.peak

    def collect(self) -> Column:
        """The whole result. On a GPU its lists stay there, if there is room."""
        frame, form, keeper = self._frame, self._outline.form, self._device.keeper
        queues = frame.make_queues(self._plan, self._outline, self._device.reads_host_memory)
        allowance = Allowance(keeper, self._memory) if keeper else None
        if allowance:
            self._keep_in_place(queues, allowance)
        frame.start(self._plan, self._outline)
        if not frame.nodes and keeper is None:
            return whole_result(form, queues, 1)
        results = Results(form, queues, allowance)
        column = results.collect(Scheduler(frame.nodes))
        if keeper:
            keeper.finish()
        return column

    def _keep_in_place(self, queues: list[Queue], allowance: Allowance) -> None:
        """Descriptors are left out, since their offsets need a 0 before them."""
        ends = {leaf.stream for leaf in self._plan.results if leaf.part is Part.ENDS}
        for i, growth in self._outline.grown.items():
            if i not in ends and growth.length is not None:
                kept = KeptQueue(allowance, queues[i].stream, self._frame.sizes, queues)
                kept.keep_whole(queues[growth.length])
                kept.is_lent, queues[i] = queues[i].is_lent, kept

    def events(self) -> Iterator[Event]:
        """The result as it is made, in bounded memory."""
        queues = self._frame.make_queues(self._plan, self._outline)
        self._frame.start(self._plan, self._outline)
        return Results(self._outline.form, queues).events(Scheduler(self._frame.nodes))


@cache
def _chunk_for_queues(entry_bytes: int, chunk: int) -> int:
    """Many queues get a smaller chunk each, which saves memory and costs no time."""
    halvings = max(entry_bytes - 1, 0) // _ENTRY_BYTES_AT_FULL_CHUNK
    return max(chunk >> min(halvings.bit_length(), _MOST_HALVINGS), min(chunk, _LEAST_CHUNK))


def _fitting_chunk(plan: Plan, chunk: int, memory_cap: int | None) -> int:
    if memory_cap is None:
        return chunk
    streams = (x for each in (plan, *plan.procedures) for x in each.streams if not x.is_single)
    entries = memory_cap // _CHUNKS_SHARE // max(sum(x.type.size for x in streams if x.type), 1)
    return min(chunk, 1 << max(entries, _LEAST_CHUNK).bit_length() - 1)

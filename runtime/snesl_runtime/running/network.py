"""One running plan: its queues, and the nodes between them. Procedures run as more of these."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np

from snesl_runtime.memory import Memory
from snesl_runtime.nodes.binding import Binder
from snesl_runtime.nodes.calls import CallNode
from snesl_runtime.nodes.invocations import InvocationNode
from snesl_runtime.nodes.kernels import KernelNode
from snesl_runtime.nodes.loops import PiecesNode, RepeatNode, RepeatRowsNode, WalkNode
from snesl_runtime.nodes.recording import Recording
from snesl_runtime.nodes.replayed_kernels import Launch, TwinNode
from snesl_runtime.nodes.sorting import SortNode
from snesl_runtime.plan import (
    UNIT_STREAM,
    Control,
    Invocation,
    Name,
    Named,
    Network,
    Procedure,
    Sort,
    Step,
)
from snesl_runtime.results.host_queues import ResultQueue
from snesl_runtime.running.outline import Outline, outline_of
from snesl_runtime.running.unscheduled import run_unscheduled
from snesl_runtime.scheduling.entries import Entries, Values, storage_bytes
from snesl_runtime.scheduling.launching import Begun, Launches
from snesl_runtime.scheduling.queues import Queue, Reader
from snesl_runtime.scheduling.scheduler import Node, Onlooker, Scheduler, Task
from snesl_runtime.scheduling.sizes import Sizes

_NODES: dict[Control, type[InvocationNode]] = {
    Control.CALL: CallNode,
    Control.REPEAT: RepeatNode,
    Control.REPEAT_ROWS: RepeatRowsNode,
    Control.WALK: WalkNode,
    Control.PIECES: PiecesNode,
}


@dataclass(slots=True)
class Shared:
    """What all the plans of one run have in common."""

    memory: Memory
    binder: Binder
    procedures: Sequence[Procedure]
    launches: Launches
    runs_serially: bool  # Whether the device has the serial versions of procedures.
    reaches: dict[int, int] = field(default_factory=dict)  # Of each procedure, when it last ran.
    # The procedures and depths at which that version is not tried, since it would waste work.
    barred: set[tuple[int, int]] = field(default_factory=set)


class Frame:
    """Close it when it has ended, or failed."""

    def __init__(self, shared: Shared, sizes: Sizes, depth: int = 0, number: int = -1) -> None:
        self.shared, self._number = shared, number
        self.memory, self.sizes, self.depth = shared.memory, sizes, depth
        self.queues: list[Queue] = []
        self.nodes: list[Node] = []
        self.callers: dict[int, list[Node]] = {}
        self._ran_unscheduled = False

    def make_queues(self, network: Network, outline: Outline, grows: bool = False) -> list[Queue]:
        """With `grows`, the queues of the result hold it whole."""
        memory, sizes, grown = self.memory, self.sizes, outline.grown if grows else {}
        self.queues = queues = [
            ResultQueue(memory, stream, sizes, grown[i])
            if i in grown
            else Queue(memory, stream, sizes)
            for i, stream in enumerate(network.streams)
        ]
        for stream in outline.lent:
            queues[stream].is_lent = True
        for stream, length in (*outline.measured, *((i, x.length) for i, x in grown.items())):
            if length is not None:
                queues[stream].keep_whole(queues[length])
        queues[UNIT_STREAM].end, queues[UNIT_STREAM].is_done = 1, True
        return queues

    def start(self, network: Network, outline: Outline, recording: Recording | None = None) -> None:
        """Runs the steps that need no scheduler, and makes nodes of the rest."""
        shared, queues = self.shared, self.queues
        if network.tables:
            shared.binder.bind_tables(network.tables, queues)
        if network.chunk_size is not None:
            queues[network.chunk_size].hold(np.array([self.sizes.inner_chunk], np.int64))
        if network.arguments:
            self.nodes += shared.binder.bind(network.arguments, queues)
        legs = () if self.nodes else outline.legs
        if recording:
            recording.keep(queues)
        cues = recording.cues if recording else None
        ended, begun = run_unscheduled(legs, queues, self.sizes, shared.launches, cues)
        self._ran_unscheduled = ended == len(network.steps) and not self.nodes
        if not self._ran_unscheduled:
            if recording:
                recording.spoil()
            self._make_nodes(network.steps[ended:], begun)

    def _make_nodes(self, steps: Sequence[Step | Invocation | Sort], begun: Begun | None) -> None:
        queues = self.queues
        for queue in queues:
            queue.watch_length()
        logs: dict[int, list[Launch]] = defaultdict(list)
        launches, sizes = self.shared.launches, self.sizes
        for step in steps:
            if isinstance(step, Invocation):
                self.nodes.append(_NODES[step.control](step, self))
            elif isinstance(step, Sort):
                self.nodes.append(SortNode(step, queues, sizes, self.memory, launches))
            elif step.twins is not None:
                log = logs[step.twins]
                self.nodes.append(TwinNode(launches, step, queues, sizes, self.note, log))
            else:
                self.nodes.append(KernelNode(launches, step, queues, sizes, self.note, begun))
            begun = None

    def close(self) -> None:
        for node in self.nodes:
            if not node.is_finished:
                node.finish()
        for queue in self.queues:  # Queues and nodes name each other, which would delay this.
            if queue.readers or not self._ran_unscheduled:
                queue.discard()
        self.queues = []
        self.nodes.clear()
        self.callers.clear()

    def note(self, position: int) -> None:
        """A node has gone this far."""
        if self.sizes.note(position):
            for node in self.nodes:
                node.is_awake = True

    def number(self, value: int) -> Entries:
        """A uniform value or an address, from the host."""
        return Entries(self.memory.adopt(np.array([value % 2**64], np.uint64)), 0, 1, 8)

    def run(
        self,
        number: int,
        given: Values,
        rows: int,
        is_call: bool = False,
        recording: Recording | None = None,
    ) -> Generator[Task, object, Values]:
        """The results of a procedure. This frame stands still meanwhile."""
        shared = self.shared
        shared.reaches[self._number] = self.sizes.reach
        is_first_call = is_call and not self.depth
        held = storage_bytes(given.values()) if is_first_call else 0
        reach = shared.reaches.get(number) or (0 if is_call else _longest_vector(given))
        sizes = self.sizes.expecting(max(rows, reach), held)
        if is_call and self.depth:
            for queue in self.queues:
                queue.trim()
        inner, procedure = (
            Frame(shared, sizes, self.depth + is_call, number),
            shared.procedures[number],
        )
        try:
            with recording.lending(given) if recording else nullcontext():
                readers = inner._start_procedure(procedure, given, rows, recording)
            del given
            if readers is not None:
                yield Scheduler(inner.nodes).to_the_end()
            shared.reaches[number] = sizes.reach
            if readers is None:
                return {leaf.name: _all_of(leaf, inner.queues) for leaf in procedure.results}
            return {name: x.queue.entries(0, x.limit()) for name, x in readers.items()}
        finally:
            inner.close()

    def _start_procedure(
        self, procedure: Procedure, given: Values, rows: int, recording: Recording | None
    ) -> dict[Name, Reader] | None:
        """The readers of its results; None if it has already ended."""
        outline = outline_of(procedure)
        queues = self.make_queues(procedure, outline)
        for leaf in procedure.results:
            queues[leaf.stream].keep_all(rows)
        for leaf in procedure.given:
            queues[leaf.stream].show(given[leaf.name])
        self.start(procedure, outline, recording)
        if not self.nodes:
            return None
        onlooker = Onlooker()
        return {leaf.name: Reader.of(onlooker, leaf, queues) for leaf in procedure.results}


def _longest_vector(values: Values) -> int:
    """A guess, from which a loop's first round sizes its queues."""
    return max((block.size for each in values.values() for block in each.pins), default=0) // 8


def _all_of(leaf: Named, queues: Sequence[Queue]) -> Entries:
    queue = queues[leaf.stream]
    return queue.entries(0, queue.vouched(queue.end, [queues[gate] for gate in leaf.gates])[0])

"""The node that runs a recursive function on a batch of rows."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from typing import TYPE_CHECKING

from snesl_runtime.errors import RunError
from snesl_runtime.nodes.invocations import COUNT, InvocationNode
from snesl_runtime.nodes.serial_calls import Attempt, Batch, attempt
from snesl_runtime.plan import Invocation, Purpose, Role, Slot
from snesl_runtime.scheduling.entries import Entries, Values
from snesl_runtime.scheduling.scheduler import Patience, Task

if TYPE_CHECKING:
    from snesl_runtime.running.network import Frame

MAX_DEPTH = 10_000
_DEPTH_HINT = "see that it ends; a tail call or a `loop` has no limit on its depth"


class CallNode(InvocationNode):
    """Takes along the rows of every other call of the procedure that has some ready."""

    _patience = Patience.CALL

    def __init__(self, step: Invocation, frame: Frame) -> None:
        super().__init__(step, frame)
        frame.callers.setdefault(step.procedure, []).append(self)

    def _take(self, rows: int) -> Task:
        frame, step = self._frame, self._step
        if frame.depth >= MAX_DEPTH:
            message = f"recursion is too deep: `{step.name}` is called {MAX_DEPTH:,} calls down"
            raise RunError(step.place.report(message, _DEPTH_HINT))
        shares = {self: rows}
        for other in frame.callers[step.procedure]:
            assert isinstance(other, CallNode)
            if not (other is self or other.is_finished or other.is_unread):
                share = min(other._ready_rows(), frame.sizes.chunk - sum(shares.values()))
                shares |= {other: share} if share else {}
        results = yield from self._results(shares)
        start = 0
        for node, share in shares.items():
            node._deliver(results, Slot.STATE, start, share)
            node._finish_if_drained()
            start += share

    def _results(self, shares: Mapping[CallNode, int]) -> Generator[Task, object, Values]:
        """Nothing here holds on to the arguments, so the procedure frees them when it has read
        them."""
        frame, rows, of_rest = self._frame, sum(shares.values()), Values()
        given = self._joined([node._taken(share) for node, share in shares.items()])
        if tried := self._try_serially(given, rows):
            given, rows = tried.rest(frame.memory, given), len(tried.left)
        if rows:
            given[COUNT] = frame.number(rows)
            running = frame.run(self._step.procedure, given, rows, is_call=True)
            del given
            of_rest = yield from running
        return tried.results(frame.memory, of_rest) if tried else of_rest

    def _taken(self, rows: int) -> Values:
        given = self._given(rows)
        self._pass(rows)
        return given

    def _try_serially(self, given: Values, rows: int) -> Attempt | None:
        """After much work was given up, the next levels are not tried: so a long chain of calls
        wastes its budget only a few times."""
        frame, step = self._frame, self._step
        shared, depth = frame.shared, frame.depth
        serial = shared.procedures[step.procedure].serial
        if not (serial and shared.runs_serially) or (step.procedure, depth) in shared.barred:
            return None
        sizes = [queue.entry_size for queue in self.outputs]
        purpose = Purpose(f"the recursion of `{step.name}`", step.place)
        batch = Batch(given, rows, sizes, step.addresses, purpose)
        found = attempt(
            serial, batch, frame.memory, shared.launches, frame.sizes.chunk, MAX_DEPTH - depth
        )
        if found and found.is_wasteful:
            shared.barred |= {(step.procedure, depth + 1 + i) for i in range(depth // 2)}
        return found

    def _joined(self, batches: Sequence[Values]) -> Values:
        if len(batches) == 1:
            return batches[0]
        purposes = {name: x.queue.stream.purpose for name, x in self._readers[Role.ROW].items()}
        return {
            name: Entries.joined([batch[name] for batch in batches], self._frame.memory, purpose)
            for name, purpose in purposes.items()
        }

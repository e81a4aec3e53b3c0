"""The most bytes that a call's buffers take, from its space in the model and from its plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from snesl.interpreter.meter import Cost
from snesl_runtime.nodes.serial_calls import arena_bytes_at
from snesl_runtime.plan import Control, Finding, Holding, Invocation, Plan, Procedure, Sort, Step
from snesl_runtime.running.outline import outline_of

SCALAR_BYTES = 8
_WHILE_GROWING = 3  # A buffer doubles, and is held twice while it is copied.
_WHILE_A_ROW_GROWS = 6  # The buffer of a row's vector doubles when it is only half full.
_WHILE_SORTING = 5  # Two results and twice as much scratch, all rounded up, and the bins.
_LEAST_SORT_BYTES = 5 * 512  # For the scratch, and the results of two batches.
_LEAST_SLOTS, _SLOTS_FOR_AN_ELEMENT = 64, 16  # Of a procedure's queues, which grow by need.
_TABLE_GAP = 16  # In scalars, between the threads' copies.


@dataclass(frozen=True, slots=True)
class MemoryBound:
    """In bytes."""

    queues: int  # Between kernels.
    values: int  # Vectors, and sequences that wait.
    threads: int  # What each has to itself, for all of them.

    @property
    def total(self) -> int:
        return self.queues + self.values + self.threads


def memory_bound(
    cost: Cost, plan: Plan, buffered: Sequence[Finding], chunk: int, threads: int
) -> MemoryBound:
    steps = [step for network in (plan, *plan.procedures) for step in network.steps]
    recurses = any(isinstance(x, Invocation) and x.control is Control.CALL for x in steps)
    levels = cost.deepest_call if recurses else 1
    slots = min(levels * chunk, levels * _LEAST_SLOTS + _SLOTS_FOR_AN_ELEMENT * cost.elements)
    queues = _queue_bytes(plan, chunk) + sum(_queue_bytes(x, slots) for x in plan.procedures)
    own = SCALAR_BYTES * (cost.largest_table + _TABLE_GAP) if cost.largest_table else 0
    own += arena_bytes_at(chunk) * any(x.serial for x in plan.procedures)
    sorts = sum(isinstance(x, Sort) for x in steps)
    ports = (port for x in steps if isinstance(x, Step) for port in x.inputs)
    copies = _WHILE_A_ROW_GROWS if any(x.ends is not None for x in ports) else _WHILE_GROWING
    copies += _WHILE_SORTING if sorts else 0
    values = copies * SCALAR_BYTES * _scalars_held(cost, buffered)
    values += levels * sorts * _LEAST_SORT_BYTES
    return MemoryBound(queues, values, threads * own)


def _queue_bytes(network: Plan | Procedure, slots: int) -> int:
    # A queue that vectors lie in moves on to a new block, and so has two.
    lent = (network.streams[number] for number in set(outline_of(network).lent))
    streams = (*network.streams, *lent)
    return sum(x.type.size * (2 if x.is_single else slots + 1) for x in streams if x.type)


def _scalars_held(cost: Cost, buffered: Sequence[Finding]) -> int:
    if any(x.holding is Holding.BUFFERS_WHOLE for x in buffered):
        return cost.space.parallel
    rows = cost.largest_row if buffered else 0
    return min(cost.space.chunked + rows, cost.space.parallel)

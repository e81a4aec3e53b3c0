"""What every run of a plan needs to know of it, worked out at the first."""

from __future__ import annotations

from dataclasses import dataclass

from snesl_runtime.plan import Plan, Procedure, Role, Stream
from snesl_runtime.results.forms import Form, form_of, lengths_in
from snesl_runtime.results.host_queues import Growth
from snesl_runtime.running.unscheduled import Leg, legs_of

_FALLBACK_DISCOUNT = 8  # Those queues are mostly empty, and then take no memory.


@dataclass(frozen=True, slots=True)
class Outline:
    legs: list[Leg]
    lent: list[int]  # The streams whose entries become the storage of vectors.
    measured: list[tuple[int, int]]  # Each stream that is kept whole, and its descriptor.
    entry_bytes: int  # Of one entry of every queue that takes a chunk.
    # Of an entry point's result: its streams, and those that can grow to hold it.
    form: Form
    grown: dict[int, Growth]


def outline_of(network: Plan | Procedure) -> Outline:
    outline: Outline | None = network.memo.get(Outline)
    if outline is None:
        outline = network.memo[Outline] = _outline(network)
    return outline


def _outline(network: Plan | Procedure) -> Outline:
    streams, steps = network.streams, network.steps
    form: Form = {}
    grown = {}
    if isinstance(network, Plan):
        form = form_of(network.result_type, network.results)
        computed = {x.stream for step in steps for x in step.outputs}
        lengths = lengths_in(form)
        grown = {
            i: Growth(x) for i, x in lengths.items() if i in computed and not streams[i].is_single
        }
    return Outline(
        legs_of(network),
        [x.stream for step in steps for x in step.inputs if x.role is Role.KEEP],
        [(i, x.length) for i, x in enumerate(streams) if x.length is not None],
        sum(map(_entry_bytes, streams)),
        form,
        grown,
    )


def _entry_bytes(stream: Stream) -> int:
    if stream.type is None or stream.is_single:
        return 0
    return stream.type.size // (_FALLBACK_DISCOUNT if stream.is_fallback else 1)

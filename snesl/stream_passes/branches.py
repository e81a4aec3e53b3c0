"""Joins through queues the branches that one thread cannot evaluate.

Before:  y = join(c, reduce(…), 0)
After:   y = join(c, pull(offsets(c), reduce(…)), 0)

An arm that is plain scalar code is left for its thread to evaluate under the flag.
"""

from __future__ import annotations

from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import Visit
from snesl.stream_code.ir import (
    Descriptor,
    Flagged,
    Join,
    Node,
    OnlyEntry,
    Program,
    Stream,
    is_single,
    is_within,
)
from snesl.stream_code.predication import Predication


def queue_parallel_branches(b: Builder, program: Program) -> Program:
    predication = Predication()

    def arm(branch: Flagged, stream: Stream, count: Stream) -> Stream:
        rate = branch.rows
        if predication.computes(stream, rate):
            return stream
        if is_single(rate):
            return b.make(OnlyEntry, rate, stream.type, stream)
        return b.distribute(Descriptor.of(branch), b.last_pulled(rate, stream, count))

    def rule(node: Node, visit: Visit) -> Stream | None:
        if not isinstance(node, Join) or is_within(node.rate, b.formal):
            return None
        join = b.rebuild(node, visit)
        rate, taken = join.rate, b.ends(Descriptor.of(join.taken))
        skipped = b.apply(rate, "sub", b.apply(rate, "add", b.position(rate), 1), taken)
        then = arm(join.taken, join.then, taken)
        otherwise = arm(join.skipped, join.otherwise, skipped)
        return b.exactly_at(rate, b.join(join.taken, then, otherwise, join.skipped))

    return b.rewrite(program, rule)

"""Whether a strip pays, and how wide it should be."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from snesl.primitives import PRIMITIVES
from snesl.strips.arithmetic import is_slow_in_lanes
from snesl.strips.graph import (
    BOOL,
    I32,
    I64,
    U64,
    Kind,
    Loop,
    Node,
    UnsuitableError,
    reached,
)
from snesl.strips.liveness import events_of, live_nodes
from snesl.strips.strip import Strip
from snesl_runtime.devices.processor import register_bytes
from snesl_runtime.types import Scalar

_WORK_FOR_A_GATHER = 10  # In additions. With less, plain code keeps up with the loads anyway.
_WORK_WORTH_A_BUILD = 16
_LIGHT_WORK, _LIGHT_SEARCH = 12, 40


@dataclass(frozen=True)
class Sizes:
    live: set[Node]
    width: int  # In lanes.
    mask: Scalar  # As wide as most of what is compared, which saves conversions.


def sizes_of(strip: Strip) -> Sizes:
    events = events_of(strip.g)
    live = live_nodes([strip.item, *(x.nodes for x in strip.tails)], events)
    lanes = [x for x in live if x.varies]
    work = sum(PRIMITIVES[x.text].cost for x in lanes if x.kind is Kind.PRIMITIVE)
    gathers = sum(x.kind is Kind.GATHER for x in lanes)
    has_loops = any(isinstance(x, Loop) for x in events)
    if any(map(is_slow_in_lanes, lanes)) or (not has_loops and work < gathers * _WORK_FOR_A_GATHER):
        raise UnsuitableError
    if not has_loops and not any(map(_reads_a_vector, lanes)) and work < _WORK_WORTH_A_BUILD:
        raise UnsuitableError
    tests = (x for x in lanes if x.type is BOOL and x.args and x.args[0].type is not BOOL)
    sizes = Counter(x.args[0].type.size for x in tests)
    # Light work needs many lanes under way, to hide how long each step takes.
    is_light = work <= (_LIGHT_SEARCH if gathers else _LIGHT_WORK * (1 + 3 * strip.slides))
    width = 2 * register_bytes() if has_loops and is_light else 32
    return Sizes(live, width, I64 if sizes[8] > sizes[4] else I32)


def _reads_a_vector(node: Node) -> bool:
    """As opposed to a queue, which plain code reads with no check."""
    addresses = (x for x in reached(node.args[:1]) if x.type is U64 and not x.args)
    is_load = node.kind is not Kind.PRIMITIVE
    return is_load and any(x.text.startswith(("env.", "row.")) for x in addresses)

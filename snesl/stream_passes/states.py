"""Has what is left of the states of `iterate` and `accumulate` read those that the host stores.

Before:  x = state(the loop that makes them, stored = pick(walk procedure))
After:   x = pick(walk procedure)

It runs after `add_in_thread_versions`, so a fold that took the loop into its thread keeps it.
"""

from __future__ import annotations

from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import Visit
from snesl.stream_code.ir import Node, Program, State


def read_stored_states(b: Builder, program: Program) -> Program:
    def rule(node: Node, visit: Visit) -> Node | None:
        return visit(node.stored) if isinstance(node, State) else None

    return b.rewrite(program, rule)

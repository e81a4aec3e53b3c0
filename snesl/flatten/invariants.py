"""Computes once a fold or a vector that is the same for every row.

Before:  {x - mean(v) : x in v}
After:   let m = mean(v) in {x - m : x in v}

It leaves alone what could fail or never end. It leaves what is inside a branch or after a filter
too, which may never run, unless that is a constant.
"""

from __future__ import annotations

from snesl.core import ir as core
from snesl.core.walk import free_variables
from snesl.core_passes.summaries import Summaries
from snesl.flatten.scope import Flatten, Scope
from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import (
    AgreedEnds,
    Check,
    Flagged,
    Invocation,
    Node,
    Recursive,
    Repeated,
    Stream,
    has_row_for,
    is_single,
    lineage,
)
from snesl.stream_code.values import Value, leaves
from snesl_runtime.types import is_eager

_RISKY = (Check, AgreedEnds, Repeated, Recursive)


def _is_risky(node: Node) -> bool:
    return isinstance(node, _RISKY) or (isinstance(node, Invocation) and node.procedure is not None)


def is_worth_hoisting(expr: core.Expr, summaries: Summaries) -> bool:
    """Whether it makes an eager value out of a sequence."""
    if isinstance(expr, core.Call):
        is_parallel = not summaries.is_scalar_function(expr.function)
    else:
        is_parallel = isinstance(expr, core.Fold) or (
            isinstance(expr, core.Builtin) and not is_eager(expr.args[0].type)
        )
    return is_parallel and is_eager(expr.type)


def hoisted(
    b: Builder,
    flatten: Flatten,
    checks: list[Stream],
    expr: core.Expr,
    scope: Scope,
) -> Value | None:
    rates = lineage(scope.rate)
    depth = next((i for i, rate in enumerate(rates) if is_single(rate)), 0)
    is_constant = isinstance(expr, core.Call) and not expr.args
    if not depth or (not is_constant and any(isinstance(x, Flagged) for x in rates[:depth])):
        return None
    free = free_variables(expr)
    if not all(map(is_eager, free.values())):
        return None
    variables = {name: scope.look_up(b, name) for name in free}
    given = {leaf for value in variables.values() for leaf in leaves(value)}
    if not all(x.is_uniform and has_row_for(x.rate, rates[depth]) for x in given):
        return None
    required = len(checks)
    value = flatten(expr, Scope.closed(rates[depth], variables.items()))
    outer = {*given, rates[depth]}
    own = (x for x in reachable(leaves(value), lambda x: x not in outer) if x not in outer)
    if len(checks) == required and not any(map(_is_risky, own)):
        return value
    del checks[required:]
    return None

"""The flattening rules for calls of functions that are not inlined.

A scalar function stays a function, which one thread runs, on a stack of its own if it recurs.
Any other is a procedure. It takes a batch of rows, and their sequences go in and out as vectors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

from snesl.core import ir as core
from snesl.flatten.boundary import batch_of, given, invoke, named
from snesl.flatten.literals import as_typed
from snesl.flatten.scope import Context, Scope
from snesl.flatten.storing import flatten_stored, needs_storage, stored
from snesl.stream_code.builder import Builder, shape_of
from snesl.stream_code.graph import Visit, reachable
from snesl.stream_code.ir import (
    Formal,
    Function,
    Invocation,
    Join,
    Node,
    Queued,
    Rate,
    Recursive,
    Running,
    Stream,
)
from snesl.stream_code.values import Value, addresses, eager_value, leaves, with_leaves
from snesl_runtime.plan import Control, Slot
from snesl_runtime.types import Scalar, is_eager


def _formals(b: Builder) -> Callable[[Scalar], Stream]:
    numbers = count()
    return lambda type_: b.make(Formal, b.formal, type_, f"p{next(numbers)}")


def _scalar_body(context: Context, function: core.Function) -> tuple[list[Stream], list[Stream]]:
    """The function's parameters and results."""
    b, formal = context.b, _formals(context.b)
    variables = [(each.name, eager_value(each.type, formal)) for each in function.parameters]
    results = leaves(context.flatten(function.body, Scope.closed(b.formal, variables)))
    return [leaf for _, value in variables for leaf in leaves(value)], results


def scalar_function(context: Context, function: core.Function) -> tuple[Function, list[bool]]:
    """The function's code, and which of the scalars in its arguments that takes."""
    formals, results = _scalar_body(context, function)
    used = set(reachable(results, lambda node: not isinstance(node, Function)))
    taken = tuple(x for x in formals if x in used)
    code = context.b.make(Function, taken, tuple(results), False, None)
    return code, [x in used for x in formals]


def recursive_scalar_function(context: Context, key: str, function: core.Function) -> Function:
    b, formal = context.b, _formals(context.b)
    parameters = [x for each in function.parameters for x in leaves(eager_value(each.type, formal))]
    zeros = tuple(leaves(shape_of(b, function.body.type)))
    stand_in = b.make(Recursive, tuple(parameters), zeros, False, None, key, function.name)
    if key not in b.definitions:
        b.definitions[key] = stand_in  # Until its body, which calls it, is flattened.
        formals, results = _scalar_body(context, function)
        b.definitions[key] = b.make(Function, tuple(formals), tuple(results), False, None)
    return stand_in


def define_procedure(context: Context, function: core.Function) -> None:
    b, rate, numbers = context.b, batch_of(context.b), count()
    variables = []
    for parameter in function.parameters:
        shape = shape_of(b, parameter.type)
        streams = [
            given(b, rate, leaf.type, (Slot.ROW, next(numbers)), is_address)
            for leaf, is_address in zip(leaves(shape), addresses(shape), strict=True)
        ]
        value = as_typed(b, rate, with_leaves(shape, streams), parameter.type)
        variables.append((parameter.name, value))
    result = flatten_stored(context, function.body, Scope.closed(rate, variables))
    visit = b.visitor(partial(_set_base_case_aside, b))
    context.checks[:] = visit(tuple(context.checks))
    results = [b.exactly_at(rate, visit(x)) for x in leaves(result)]
    context.end_procedure(named(Slot.STATE, results))


def _set_base_case_aside(b: Builder, node: Node, visit: Visit) -> Stream | None:
    """In `if #v <= 1 then v else …`, only the rows that take `v` keep its address until the others
    come back. So the storage of the rest is freed before their calls, not after."""
    if not (isinstance(node, Join) and node.type is Scalar.U64):
        return None
    join = b.rebuild(node, visit)
    waits = [_has_call(join.then), _has_call(join.otherwise)]

    def arm(branch: Rate, stream: Stream, is_early: bool) -> Stream:
        is_queued = is_early and not stream.is_uniform
        return b.make(Queued, branch, stream.type, stream, None) if is_queued else stream

    then = arm(join.taken, join.then, waits == [False, True])
    otherwise = arm(join.skipped, join.otherwise, waits == [True, False])
    return b.make(Join, join.rate, join.type, join.taken, then, join.skipped, otherwise)


def _has_call(stream: Stream) -> bool:
    return any(isinstance(x, Invocation) for x in reachable([stream]))


def call_procedure(
    b: Builder, rate: Rate, number: int, function: core.Function, args: Sequence[Value]
) -> Value:
    type_, buffered = function.body.type, None
    if any(map(needs_storage, args)) or not is_eager(type_):
        way = "into" if any(map(needs_storage, args)) else "out of"
        buffered = f"it goes {way} the recursion of `{function.name}`"
    streams = [leaf for arg in args for leaf in leaves(stored(b, arg))] or [b.integer(0)]
    how = Running(Control.CALL, number, None, function.name, buffered)
    rows = named(Slot.ROW, [b.exactly_at(rate, x) for x in streams])
    return as_typed(b, rate, invoke(b, rate, how, rows, shape_of(b, type_)), type_)

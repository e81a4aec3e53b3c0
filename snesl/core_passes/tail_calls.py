"""Makes loops of tail calls. The state of these loops may hold sequences.

Before:  function gcd(a, b) = if b == 0 then a else gcd(b, a % b)
After:   function gcd(a, b) = let (a, b) = loop (a, b) while not(b == 0) do (b, a % b) in a

That uses the body three times: to say whether it calls itself, with what, and else what it gives.
Where the first is costly, or functions call each other, the state says which body runs next:

After:   (loop (next, f's parameters, g's parameters, result) while next >= 0 do …).result

A call that is not in tail position, or that cannot lead back to its caller, stays a call.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from snesl.core import ir as core
from snesl.core.shorthands import blank, let
from snesl.core.walk import descendants, free_variables
from snesl.core_passes.summaries import callees
from snesl.searches import closure, cycle_breakers
from snesl.source import Span
from snesl_runtime.types import Scalar, Tuple, is_eager

_STATE = "<parameters>"
Functions = Mapping[str, core.Function]


def loops_for_tail_calls(functions: Functions, entry: str) -> dict[str, core.Function]:
    """The functions that the entry point reaches."""

    @cache
    def tail_callees(key: str) -> list[str]:
        return [x.function for x, _ in _tails(functions[key].body) if isinstance(x, core.Call)]

    reached = closure([entry], lambda key: callees(functions[key].body))
    changed = {key: functions[key] for key in reached}
    for breaker in cycle_breakers(reached, tail_callees):
        after = closure([breaker], tail_callees)
        ring = [key for key in sorted(after) if breaker in closure([key], tail_callees)]
        for key in ring:
            body = _plain_loop(key, functions) if len(ring) == 1 else None
            changed[key] = replace(functions[key], body=body or _dispatch(key, ring, functions))
    return changed


def _plain_loop(key: str, functions: Functions) -> core.Expr | None:
    function, varying = functions[key], _varying(key, functions[key])
    type_ = Tuple(tuple(function.parameters[i].type for i in varying))
    span = _first_call(function, [key]).span
    state = core.Variable(type_, span, _STATE)

    def is_call(expr: core.Expr) -> bool:
        return isinstance(expr, core.Call) and expr.function == key

    def arguments(expr: core.Expr) -> core.Expr | None:
        if not (isinstance(expr, core.Call) and is_call(expr)):
            return None
        return core.Construct(type_, span, tuple(expr.args[i] for i in varying))

    goes_on = _at_tails(function.body, lambda x: core.Literal(Scalar.BOOL, span, is_call(x)))
    step = _at_tails(function.body, arguments)
    result = _at_tails(function.body, lambda x: None if is_call(x) else x)
    if not (varying and goes_on and step and result and _is_light(goes_on, functions)):
        return None
    parameters = [function.parameters[i] for i in varying]
    unpacked = _unpacked(parameters, state, 0)
    first = core.Construct(type_, span, _variables(parameters, span))
    loop = core.While(
        type_,
        span,
        core.Binding(_STATE, first),
        let(unpacked, goes_on),
        let(unpacked, step),
    )
    return let((core.Binding(_STATE, loop), *unpacked), result)


def _dispatch(key: str, ring: Sequence[str], functions: Functions) -> core.Expr:
    span, result_type = _first_call(functions[key], ring).span, functions[key].body.type
    every = {k: list(range(len(functions[k].parameters))) for k in ring}
    varying = every if len(ring) > 1 else {key: _varying(key, functions[key])}
    carried = {k: [functions[k].parameters[i] for i in varying[k]] for k in ring}
    type_ = Tuple((Scalar.I64, result_type, *(x.type for k in ring for x in carried[k])))
    state = core.Variable(type_, span, _STATE)

    def going_to(target: str | None, args: Sequence[core.Expr], result: core.Expr) -> core.Expr:
        parts = [core.Literal(Scalar.I64, span, ring.index(target) if target else -1), result]
        for k in ring:
            blanks = [blank(x.type, span) for x in carried[k]]
            parts += [args[i] for i in varying[k]] if k == target else blanks
        return core.Construct(type_, span, tuple(parts))

    def following(tail: core.Expr) -> core.Expr:
        if isinstance(tail, core.Call) and tail.function in ring:
            return going_to(tail.function, tail.args, blank(result_type, span))
        return going_to(None, (), tail)

    def next_is(comparison: str, number: int) -> core.Expr:
        args = (core.Project(Scalar.I64, span, state, 0), core.Literal(Scalar.I64, span, number))
        return core.Primitive(Scalar.BOOL, span, comparison, args)

    step, offset = None, 2
    for number, k in enumerate(ring):
        own = _at_tails(functions[k].body, following)
        assert own is not None
        own = let(_unpacked(carried[k], state, offset), own)
        step = core.If(type_, span, next_is("eq", number), own, step) if step else own
        offset += len(carried[k])
    assert step is not None
    first = going_to(key, _variables(functions[key].parameters, span), blank(result_type, span))
    loop = core.While(type_, span, core.Binding(_STATE, first), next_is("ge", 0), step)
    return core.Project(result_type, span, loop, 1)


def _variables(parameters: Sequence[core.Parameter], span: Span) -> tuple[core.Expr, ...]:
    return tuple(core.Variable(each.type, span, each.name) for each in parameters)


def _unpacked(
    parameters: Sequence[core.Parameter], state: core.Expr, offset: int
) -> tuple[core.Binding, ...]:
    return tuple(
        core.Binding(each.name, core.Project(each.type, state.span, state, i))
        for i, each in enumerate(parameters, offset)
    )


def _first_call(function: core.Function, ring: Sequence[str]) -> core.Call:
    tails = (tail for tail, _ in _tails(function.body))
    return next(x for x in tails if isinstance(x, core.Call) and x.function in ring)


def _varying(key: str, function: core.Function) -> list[int]:
    """The parameters that some tail call changes. The others stay outside the loop."""
    calls = [
        (tail.args, hidden)
        for tail, hidden in _tails(function.body)
        if isinstance(tail, core.Call) and tail.function == key
    ]

    def is_kept(name: str, arg: core.Expr, hidden: frozenset[str]) -> bool:
        return isinstance(arg, core.Variable) and arg.name == name and name not in hidden

    return [
        i
        for i, parameter in enumerate(function.parameters)
        if not all(is_kept(parameter.name, args[i], hidden) for args, hidden in calls)
    ]


def _is_light(expr: core.Expr, functions: Functions) -> bool:
    """Whether it works on no sequence and starts no recursion."""

    def following(key: str) -> list[str]:
        return callees(functions[key].body)

    bodies = [expr, *(functions[key].body for key in closure(callees(expr), following))]
    is_scalar = all(is_eager(x.type) for body in bodies for x in descendants(body))
    return is_scalar and not cycle_breakers(callees(expr), following)


def _tails(
    expr: core.Expr, hidden: frozenset[str] = frozenset()
) -> Iterator[tuple[core.Expr, frozenset[str]]]:
    """Each expression in tail position, with the names that are bound on the way to it."""
    pending = [(expr, hidden)]
    while pending:
        expr, hidden = pending.pop()
        if isinstance(expr, core.Let):
            pending.append((expr.body, hidden | {binding.name for binding in expr.bindings}))
        elif isinstance(expr, core.If):
            pending += [(expr.otherwise, hidden), (expr.then, hidden)]
        else:
            yield expr, hidden


def _at_tails(expr: core.Expr, change: Callable[[core.Expr], core.Expr | None]) -> core.Expr | None:
    """Changes each expression in tail position. None stands for one that is never reached."""
    if isinstance(expr, core.Let):
        body = _at_tails(expr.body, change)
        return body and let(_used(expr.bindings, body), body)
    if not isinstance(expr, core.If):
        return change(expr)
    then, otherwise = _at_tails(expr.then, change), _at_tails(expr.otherwise, change)
    if then and otherwise:
        return replace(expr, type=then.type, then=then, otherwise=otherwise)
    return then or otherwise


def _used(bindings: Sequence[core.Binding], body: core.Expr) -> tuple[core.Binding, ...]:
    free, used = free_variables(body), []
    for binding in reversed(bindings):
        if free.pop(binding.name, None) is not None:
            free |= free_variables(binding.value)
            used.append(binding)
    return tuple(reversed(used))

"""Keeps a loop in its row's thread for as long as the folds in its body are short.

Before:  loop x = z while c do e                                  c and e fold over ranges
After:   (x, status) = loop in one thread, giving up at a round that would pass a budget
         if status is gave up then (loop x = x while c do e, in rounds) else x

Folds of small constant lengths need no second loop. It declines where the body stores or scans.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from snesl.flatten.boundary import given, made_up_batch
from snesl.flatten.loops.rounds import in_rounds
from snesl.flatten.loops.thread_loops import Loop, in_thread
from snesl.flatten.scope import Context, Scope
from snesl.flatten.sequences import join, lift
from snesl.stream_code.budgets import constant_trips
from snesl.stream_code.ir import Descriptor, Formal, Function, Rate, Stream
from snesl.stream_code.transport import ImmovableError, Transport
from snesl.stream_code.values import Value, leaves, map_leaves, parts, scalar, with_leaves
from snesl_runtime.plan import Slot
from snesl_runtime.types import Scalar, is_eager

# In trips of the folds of one round. A round that the host runs costs about as much on a GPU.
ROUND_BUDGET = 4096
_RUNNING, _FINISHED, _GAVE_UP = range(3)


def in_thread_or_rounds(context: Context, loop: Loop, rate: Rate) -> Value:
    b, required = context.b, len(context.checks)
    try:
        if loop.buffered or not all(map(is_eager, loop.types.values())):
            raise ImmovableError
        code = _one_round(context, loop)
    except ImmovableError:
        del context.checks[required:]
        return in_rounds(context, loop, rate)
    quick = parts(in_thread(context, _with_status(context, loop, code), rate))
    if code.budget is None:
        return quick[0]
    gave_up, finished = b.branches(rate, b.apply(rate, "eq", scalar(quick[1]), _GAVE_UP))
    pack = partial(lift, b, Descriptor.of(gave_up))
    rest = replace(loop, first=pack(quick[0]), outer={k: pack(x) for k, x in loop.outer.items()})
    slow = in_rounds(context, rest, gave_up)
    return join(b, gave_up, slow, lift(b, Descriptor.of(finished), quick[0]))


def _one_round(context: Context, loop: Loop) -> Function:
    """From the state and the outer values that are not uniform, to the test and the next state.

    It is flattened for a made-up batch of rows, and then moved into a thread.
    """
    b, required = context.b, len(context.checks)
    batch = made_up_batch(b)
    formals: dict[Stream, Formal] = {}

    def parameter(like: Stream) -> Stream:
        stream = given(b, batch, like.type, (Slot.ROW, len(formals)))
        formals[stream] = b.make(Formal, b.formal, like.type, f"p{len(formals)}")
        return stream

    def formal(stream: Stream) -> Stream:
        if stream not in formals:
            raise ImmovableError
        return formals[stream]

    state, outer = map_leaves(parameter, loop.first), []
    for name, value in loop.outer.items():
        outer.append((name, map_leaves(lambda x: x if x.is_uniform else parameter(x), value)))
    inside = Scope.closed(batch, outer)
    test = scalar(loop.condition(context, inside, state))
    taken, skipped = map(Descriptor.of, links := b.branches(batch, test))
    following = loop.step(context, inside.inside(taken), lift(b, taken, state))
    following = join(b, links[0], following, lift(b, skipped, state))
    move = Transport(
        b, Descriptor.of(batch), Descriptor(b.formal), fallback=formal, moves_folds=True
    ).stream
    results = tuple([move(x) for x in (test, *leaves(following))])
    trips = constant_trips(b, results)
    if len(context.checks) > required or (trips or 0) > ROUND_BUDGET:
        raise ImmovableError
    budget = ROUND_BUDGET if trips is None else None
    return b.make(Function, tuple(formals.values()), results, True, budget)


def _with_status(context: Context, loop: Loop, code: Function) -> Loop:
    b = context.b
    is_passed = [not x.is_uniform for value in loop.outer.values() for x in leaves(value)]

    def condition(_: Context, inside: Scope, state: Value) -> Value:
        return b.apply(inside.rate, "eq", scalar(parts(state)[1]), _RUNNING)

    def step(_: Context, inside: Scope, state: Value) -> Value:
        apply, old = partial(b.apply, inside.rate), parts(state)[0]
        outer = [x for name in loop.outer for x in leaves(inside.look_up(b, name))]
        args = [*leaves(old), *(x for x, passed in zip(outer, is_passed, strict=True) if passed)]
        test, *new = b.call(inside.rate, code, args)
        gave_up = b.constant(Scalar.BOOL, False) if code.budget is None else new.pop()
        status = apply("select", test, b.integer(_RUNNING), _FINISHED)
        kept = map_leaves(partial(apply, "select", gave_up), old, with_leaves(old, new))
        return {0: kept, 1: apply("select", gave_up, b.integer(_GAVE_UP), status)}

    return Loop({0: loop.first, 1: b.integer(_RUNNING)}, loop.outer, {}, condition, step)

"""Makes a procedure of one round of a loop, for the host to repeat."""

from __future__ import annotations

from snesl.flatten.boundary import Boundary, end_any_trial, given, named
from snesl.flatten.loops.settling import settled
from snesl.flatten.loops.thread_loops import Loop
from snesl.flatten.scope import Context, Scope
from snesl.flatten.sequences import lift
from snesl.stream_code.ir import Descriptor, Put, Rate, Stream, is_single
from snesl.stream_code.values import Value, leaves, scalar
from snesl_runtime.plan import Control, Slot
from snesl_runtime.types import Scalar


def in_rounds(context: Context, loop: Loop, rate: Rate) -> Value:
    end_any_trial(rate)
    boundary = Boundary(context, rate)
    boundary.buffered = loop.buffered
    state = boundary.state(loop.first)
    outer = [(name, boundary.variable(x, loop.types.get(name))) for name, x in loop.outer.items()]
    inside = Scope.closed(boundary.rate, outer)
    if not is_single(rate):
        places = boundary.add(Slot.ROW, context.b.position(rate))
        return _for_many_rows(boundary, loop, inside, state, places)
    first_test = loop.condition(context, Scope.closed(rate, loop.outer.items()), loop.first)
    boundary.add(Slot.GO, context.b.exactly_at(rate, scalar(first_test)))
    following = loop.step(boundary.context, inside, state)
    results = named(Slot.GO, leaves(loop.condition(boundary.context, inside, following)))
    results |= named(Slot.STATE, leaves(following))
    results = {name: boundary.b.exactly_at(boundary.rate, x) for name, x in results.items()}
    return boundary.invoke(
        Control.REPEAT, results, loop.first, settled=settled(boundary.b, state, following)
    )


def _for_many_rows(
    boundary: Boundary, loop: Loop, inside: Scope, state: Value, places: Stream
) -> Value:
    """Rows that have finished go to their places in the result, and the others are packed."""
    b, context = boundary.b, boundary.context
    taken, skipped = b.branches(boundary.rate, scalar(loop.condition(context, inside, state)))
    going_on, finished = Descriptor.of(taken), Descriptor.of(skipped)
    following = loop.step(context, inside.inside(going_on), lift(b, going_on, state))
    results = named(Slot.STATE, [b.exactly_at(taken, x) for x in leaves(following)])
    place = b.distribute(finished, places)
    for name, value in named(Slot.TARGET, leaves(lift(b, finished, state))).items():
        target = given(b, b.top, Scalar.U64, name)
        results[name] = b.make(Put, skipped, Scalar.U64, target, place, value)
    boundary.drop_unused([*results.values(), *context.checks])
    for name, seen in boundary.seen(Slot.ROW).items():
        results[name] = b.distribute(going_on, seen)
    return boundary.invoke(Control.REPEAT_ROWS, results, loop.first)

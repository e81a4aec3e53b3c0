"""Lets a thread walk through the states of `iterate` or `accumulate`, rather than the host.

Before:  x = pick(walk procedure)
After:   x = state(the loop that makes them, stored = pick(walk procedure))

A fold that moves into its row's thread takes the loop along. Whatever is left reads what is stored.
"""

from __future__ import annotations

from snesl.core import ir as core
from snesl.flatten.scope import Context, Scope
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import (
    Call,
    Counted,
    Descriptor,
    Formal,
    Function,
    Pick,
    Recurrence,
    Repeated,
    State,
    Stream,
    is_single,
)
from snesl.stream_code.values import Seq, Value, leaves, map_leaves, with_leaves


def visited(b: Builder, last: Value, states: Seq) -> Seq:
    """`states` are those at which a loop's test held. It counted them, and ended at `last`."""
    picks = [x for x in leaves(last) if isinstance(x, Pick)]
    call = picks[0].source if picks else None
    if not (isinstance(call, Call) and _counts_its_trips(b, call.function)):
        return states
    stored = (x.stored if isinstance(x, State) else x for x in leaves(states.elements))
    pairs = zip(picks, stored, strict=True)
    rate = states.descriptor.elements
    marked = [b.make(State, rate, x.type, call, x.index, each) for x, each in pairs]
    return Seq(states.descriptor, with_leaves(states.elements, marked))


def _counts_its_trips(b: Builder, code: Function) -> bool:
    return isinstance(code, Repeated) and code.results[0] is b.apply(
        b.formal, "add", code.parameters[0], 1
    )


def accumulated(
    context: Context, expr: core.For, before: dict[str, Value], source: Seq, states: Seq
) -> Seq:
    """Of a scalar body. `before` has its outer values, and under the state's name the first one."""
    b, descriptor = context.b, source.descriptor
    if is_single(descriptor.rows) or not _is_one_range(descriptor):
        return states
    first, actual = before[expr.state.name], dict[Formal, Stream]()

    def formal(stream: Stream) -> Stream:
        parameter = b.make(Formal, b.formal, stream.type, f"p{len(actual)}")
        actual[parameter] = stream
        return parameter

    def capture(stream: Stream) -> Stream:
        return stream if stream.is_uniform else formal(b.distribute(descriptor, stream))

    variables = {expr.state.name: map_leaves(formal, first)}
    variables |= {k: map_leaves(capture, x) for k, x in before.items() if k not in variables}
    variables[expr.generator.name] = map_leaves(formal, source.elements)
    results = leaves(context.flatten(expr.body, Scope.closed(b.formal, variables.items())))
    step = b.make(Function, tuple(actual), tuple(results), True, None)
    args = tuple(actual.values())
    walk = b.make(Recurrence, descriptor, step, args[: len(results)], args[len(results) :])
    stored = enumerate(leaves(states.elements))
    marked = [b.make(State, x.rate, x.type, walk, i, x) for i, x in stored]
    return Seq(descriptor, with_leaves(states.elements, marked))


def _is_one_range(descriptor: Descriptor) -> bool:
    return descriptor.depth == 1 and isinstance(descriptor.links[0], Counted)

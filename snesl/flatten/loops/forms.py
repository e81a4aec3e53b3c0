"""The flattening rule for loops, which chooses among their forms.

A loop whose body is scalar code runs in its row's thread. Any other has its body as a procedure,
which the host runs again and again. A loop over a stream is one of these over each piece of it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from snesl.core import ir as core
from snesl.core.walk import free_variables
from snesl.core_passes.summaries import is_range_or_vector
from snesl.flatten import vectors
from snesl.flatten.boundary import Boundary, end_any_trial, given, named
from snesl.flatten.literals import as_typed
from snesl.flatten.loops.short_rounds import in_thread_or_rounds
from snesl.flatten.loops.thread_loops import Loop, in_thread, in_thread_over
from snesl.flatten.loops.walks import accumulated
from snesl.flatten.scope import Context, Scope
from snesl.flatten.storing import flatten_stored
from snesl.stream_code.builder import I64
from snesl.stream_code.ir import Load, Put, Stream, is_single
from snesl.stream_code.transport import ImmovableError
from snesl.stream_code.values import (
    Cells,
    Seq,
    Value,
    addresses,
    leaves,
    parts,
    scalar,
    sequence,
    vector,
    with_leaves,
)
from snesl_runtime.plan import Control, Slot
from snesl_runtime.types import Scalar, Type, is_eager

# The elements that `accumulate` takes at first, with a scalar body and with a parallel one.
_FIRST_STRIDES = {True: 4096, False: 1}
_SOURCE, _STOP = "<source>", "<stop>"
_VALUE, _INDEX, _TARGETS = range(3)  # The parts of the state of a loop that counts.

Element = Callable[[Context, Scope, Value, Stream], Value]  # Of a source, at an index.


@dataclass(frozen=True, slots=True)
class _Start:
    """A loop's first state, and the outer variables that it uses."""

    first: Value
    outer: dict[str, Value]
    types: dict[str, Type]


def loop(context: Context, expr: core.While | core.For, scope: Scope) -> Value:
    types = _outer_types(expr)
    outer = {name: scope.look_up(context.b, name) for name in types}
    first = flatten_stored(context, expr.state.value, scope)
    if isinstance(expr, core.While):
        return _while(context, expr, scope, _Start(first, outer, types))
    source = sequence(context.flatten(expr.generator.value, scope))
    is_scalar = context.is_scalar(expr.body)
    if is_scalar and not expr.keeps_states:
        with suppress(ImmovableError):
            return in_thread_over(context, expr, scope.rate, first, outer, source)
    if expr.keeps_states or not (source.vector or is_range_or_vector(expr.generator.value)):
        if not is_scalar:  # Else it is cheap, and only the number of its states may be wanted.
            end_any_trial(scope.rate)
        walked = _walk(context, expr, scope, _Start(first, outer, types), source)
        if not (is_scalar and expr.keeps_states):
            return walked
        before = outer | {expr.state.name: first}
        return accumulated(context, expr, before, source, sequence(walked))
    b, drawn = context.b, expr.generator.value
    if source.vector:
        outer[_SOURCE], element = source.vector, _from_vector
    else:
        assert isinstance(drawn, core.Builtin)
        is_range = drawn.operation is core.Operation.RANGE
        outer[_SOURCE] = context.flatten(drawn.args[0], scope) if is_range else b.integer(0)
        element = _from_range
    outer[_STOP] = b.count(source.descriptor)
    counting = _counting(expr, _Start({_VALUE: first, _INDEX: b.integer(0)}, outer, types), element)
    return parts(in_thread_or_rounds(context, counting, scope.rate))[_VALUE]


def _outer_types(expr: core.While | core.For) -> dict[str, Type]:
    types = free_variables(expr.body)
    if isinstance(expr, core.While):
        types |= free_variables(expr.condition)
    else:
        types.pop(expr.generator.name, None)
    types.pop(expr.state.name, None)
    return types


def _while(context: Context, expr: core.While, scope: Scope, start: _Start) -> Value:
    def on(code: core.Expr) -> Callable[[Context, Scope, Value], Value]:
        def run(inner: Context, inside: Scope, state: Value) -> Value:
            value = as_typed(inner.b, inside.rate, state, expr.type)
            return flatten_stored(inner, code, inside.extended([(expr.state.name, value)]))

        return run

    buffered = None if is_eager(expr.type) else "a tail call passes it on or returns it"
    whole = Loop(start.first, start.outer, start.types, on(expr.condition), on(expr.body), buffered)
    if not buffered and context.is_scalar(expr.condition) and context.is_scalar(expr.body):
        return in_thread(context, whole, scope.rate)
    return as_typed(
        context.b, scope.rate, in_thread_or_rounds(context, whole, scope.rate), expr.type
    )


def _counting(expr: core.For, start: _Start, element: Element) -> Loop:
    """From the state's index up to `_STOP`. With targets, it writes each state to them."""

    def condition(inner: Context, inside: Scope, state: Value) -> Value:
        stop = scalar(inside.look_up(inner.b, _STOP))
        return inner.b.apply(inside.rate, "lt", scalar(parts(state)[_INDEX]), stop)

    def step(inner: Context, inside: Scope, state: Value) -> Value:
        b, rate, old = inner.b, inside.rate, parts(state)
        index = scalar(old[_INDEX])
        drawn = element(inner, inside, inside.look_up(b, _SOURCE), index)
        bound = [(expr.state.name, old[_VALUE]), (expr.generator.name, drawn)]
        value = inner.flatten(expr.body, inside.extended(bound))
        new: dict[int | str, Value] = {_VALUE: value, _INDEX: b.apply(rate, "add", index, 1)}
        if _TARGETS in old:
            pairs = zip(leaves(old[_TARGETS]), leaves(value), strict=True)
            written = [b.make(Put, rate, Scalar.U64, target, index, x) for target, x in pairs]
            new[_TARGETS] = _bare(written)
        return new

    return Loop(start.first, start.outer, start.types, condition, step)


def _bare(columns: Sequence[Stream]) -> Value:
    return {i: Cells(address, Scalar.U8) for i, address in enumerate(columns)}


def _from_vector(context: Context, scope: Scope, source: Value, index: Stream) -> Value:
    b, handle = context.b, vector(source)
    position = b.apply(scope.rate, "add", handle.start, index)
    return vectors.read(b, scope.rate, handle.storage, position)


def _from_range(context: Context, scope: Scope, source: Value, index: Stream) -> Value:
    b, first = context.b, scalar(source)
    return b.apply(scope.rate, "add", first, b.convert(scope.rate, first.type, index))


def _walk(context: Context, expr: core.For, scope: Scope, start: _Start, source: Seq) -> Value:
    """The procedure loops over its rows' elements where they lie in their queues."""
    boundary, shape, first = Boundary(context, scope.rate), source.elements, start.first
    b, rate, stream_rate = boundary.b, boundary.rate, source.descriptor.elements
    columns = [
        boundary.add(Slot.ELEMENTS, context.b.exactly_at(stream_rate, leaf), is_address)
        for leaf, is_address in zip(leaves(shape), addresses(shape), strict=True)
    ]

    def element(inner: Context, inside: Scope, at: Value, index: Stream) -> Value:
        pairs = zip(leaves(shape), leaves(at), strict=True)
        loads = [inner.b.make(Load, inside.rate, x.type, column, index) for x, column in pairs]
        return with_leaves(shape, loads)

    ends = boundary.add(Slot.ENDS, context.b.ends(source.descriptor))
    low = b.apply(rate, "max", b.start(ends), given(b, b.top, I64, (Slot.LOW, 0)))
    state: dict[int | str, Value] = {_VALUE: boundary.state(first), _INDEX: low}
    if expr.keeps_states:
        names = named(Slot.TARGET, leaves(first))
        state[_TARGETS] = _bare([given(b, b.top, Scalar.U64, name) for name in names])
    inside = {name: boundary.variable(x, start.types[name]) for name, x in start.outer.items()}
    inside |= {_SOURCE: _bare(columns), _STOP: ends}
    is_scalar = context.is_scalar(expr.body)
    counting = _counting(expr, _Start(state, inside, start.types), element)
    last = parts(
        (in_thread if is_scalar else in_thread_or_rounds)(boundary.context, counting, rate)
    )
    results = named(Slot.STATE, leaves(last[_VALUE]))
    results |= named(Slot.TARGET, leaves(last[_TARGETS])) if expr.keeps_states else {}
    results = {name: b.exactly_at(rate, x) for name, x in results.items()}
    if not expr.keeps_states:
        return boundary.invoke(Control.WALK, results, first)
    stride = _FIRST_STRIDES[is_scalar] if is_single(scope.rate) else None
    states = boundary.invoke(
        Control.WALK, results, first, elements=stream_rate, first_stride=stride
    )
    return Seq(source.descriptor, states)

"""The flattening rule for a loop that takes a stream a piece at a time.

Before:  loop state = z for piece in _in_pieces(s) do e
After:   a walk over s whose procedure is e, run once on as much of each row as has come

A piece is the stretch of the queues in which its elements wait, so nothing is cut or copied. The
vectors in it are still handles, and so it is read by `_entry`, not by an index.
"""

from __future__ import annotations

from snesl.core import ir as core
from snesl.core.walk import free_variables
from snesl.flatten import vectors
from snesl.flatten.boundary import Boundary, end_any_trial, given, named
from snesl.flatten.scope import Context, Scope
from snesl.stream_code.builder import I64, Builder, shape_of
from snesl.stream_code.ir import Rate, Stream
from snesl.stream_code.values import (
    Cells,
    Seq,
    Value,
    Vec,
    addresses,
    leaves,
    sequence,
    with_leaves,
)
from snesl_runtime.plan import Control, Slot
from snesl_runtime.types import Type


def loop_over_pieces(context: Context, expr: core.For, stream: core.Expr, scope: Scope) -> Value:
    end_any_trial(scope.rate)
    first = context.flatten(expr.state.value, scope)
    source, boundary = sequence(context.flatten(stream, scope)), Boundary(context, scope.rate)
    bound = {
        expr.state.name: boundary.state(first),
        expr.generator.name: _piece(context.b, boundary, source),
    }
    for name, type_ in free_variables(expr.body).items():
        if name not in bound:
            bound[name] = boundary.variable(scope.look_up(context.b, name), type_)
    following = boundary.context.flatten(expr.body, Scope.closed(boundary.rate, bound.items()))
    states = [boundary.b.exactly_at(boundary.rate, x) for x in leaves(following)]
    return boundary.invoke(Control.PIECES, named(Slot.STATE, states), first)


def _piece(caller: Builder, boundary: Boundary, source: Seq) -> Vec:
    b, rate, elements = boundary.b, boundary.rate, source.descriptor.elements
    columns = [
        Cells(boundary.add(Slot.ELEMENTS, caller.exactly_at(elements, x), is_address), x.type)
        for x, is_address in zip(leaves(source.elements), addresses(source.elements), strict=True)
    ]
    ends = boundary.add(Slot.ENDS, caller.ends(source.descriptor))
    start = b.apply(rate, "max", b.start(ends), given(b, b.top, I64, (Slot.LOW, 0)))
    return Vec(start, b.apply(rate, "sub", ends, start), dict(enumerate(columns)))


def entry(b: Builder, rate: Rate, piece: Vec, index: Stream, type_: Type) -> Value:
    return with_leaves(shape_of(b, type_), leaves(vectors.index(b, rate, piece, index)))

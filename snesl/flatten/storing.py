"""Turns the sequences in a value into vectors, so that it can cross into or out of a procedure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from snesl.core import ir as core
from snesl.flatten import sequences, vectors
from snesl.flatten.control import control
from snesl.flatten.literals import listed
from snesl.flatten.scope import Context, Scope
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import is_single
from snesl.stream_code.values import Seq, Value, Vec, holds, map_leaves, map_value, vector
from snesl_runtime.types import is_eager


def tabulated(b: Builder, value: Seq) -> Vec:
    """`tab`. Nothing streams past it, so appended rows may wait to be copied in one pass."""
    sides = _sides(value)
    if len(sides) == 1 or holds(value.elements, Vec):
        return vectors.tab(b, value)
    if any(x.vector for x in sides) and not any(_is_computed_in_place(b, x) for x in sides):
        return replace(vectors.tab(b, _copied(b, sides)), source=value)
    if is_single(value.descriptor.rows):
        return vectors.tab(b, value)
    return replace(vectors.tab(b, _by_rank(b, value)), source=value)


def _sides(value: Seq) -> list[Seq]:
    return [x for half in value.halves for x in _sides(half)] if value.halves else [value]


def _is_computed_in_place(b: Builder, side: Seq) -> bool:
    """Whether storing it first would write a long stretch twice."""
    is_long = bool(side.descriptor.depth) and not side.vector
    return is_long and sequences.is_made_from_ranks(b, side)


def _copied(b: Builder, sides: Sequence[Seq]) -> Seq:
    """As `concat({u, v, …})`, in which each side is one plain run of loads."""
    handles = listed(b, sides[0].descriptor.rows, [x.vector or vectors.tab(b, x) for x in sides])
    inner = vectors.seq(b, handles.descriptor.elements, vector(handles.elements))
    return sequences.concat(Seq(handles.descriptor, inner))


def _by_rank(b: Builder, value: Seq) -> Seq:
    if value.halves:
        return sequences.append(b, *(_by_rank(b, half) for half in value.halves))
    if sequences.is_made_from_ranks(b, value):
        return value
    return vectors.seq(b, value.descriptor.rows, vectors.tab(b, value))


def stored(b: Builder, value: Value) -> Value:
    """`literals.as_typed` is the way back."""
    if isinstance(value, dict):
        return {key: stored(b, part) for key, part in value.items()}
    if not isinstance(value, Seq):
        return value
    if value.vector:
        return value.vector
    is_flat = not holds(value.elements, Seq)
    whole = tabulated(b, value if is_flat else Seq(value.descriptor, stored(b, value.elements)))
    if sequences.is_always_empty(value):
        return map_leaves(lambda leaf: b.constant(leaf.type, 0), whole)
    return whole


def needs_storage(value: Value) -> bool:
    """Whether `stored` would keep elements that are not in a vector already."""
    found = []

    def note(each: Seq) -> Seq:
        found.append(not (each.vector or sequences.is_always_empty(each)))
        return each

    map_value(lambda stream: stream, note, value)
    return any(found)


def flatten_stored(context: Context, expr: core.Expr, scope: Scope) -> Value:
    """Each branch stores its own value, so that an `if` joins handles and copies no element."""
    if is_eager(expr.type):
        return context.flatten(expr, scope)
    if isinstance(expr, core.Let | core.If | core.Construct):
        return control(context, expr, scope, partial(flatten_stored, context))
    b, value = context.b, context.flatten(expr, scope)
    with b.at(b.origin if expr.span.source.is_prelude else expr.span):
        return stored(b, value)

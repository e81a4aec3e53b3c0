"""Makes a loop whose body is scalar code into a function that its row's thread runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

from snesl.core import ir as core
from snesl.flatten.scope import Context, Scope
from snesl.primitives import PRIMITIVES
from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import Visit, reachable
from snesl.stream_code.ir import (
    Apply,
    Counted,
    Descriptor,
    Flagged,
    Formal,
    Function,
    Monoid,
    Node,
    Rate,
    Repeated,
    Stream,
    lineage,
)
from snesl.stream_code.patterns import origin_of
from snesl.stream_code.transport import ImmovableError, Transport
from snesl.stream_code.values import Seq, Value, leaves, map_leaves, with_leaves
from snesl_runtime.types import Type

_WORTH_HOISTING = 10  # In additions.


@dataclass(frozen=True, slots=True)
class Loop:
    """Its code takes a scope with the outer variables, and the state, which is eager."""

    first: Value
    outer: Mapping[str, Value]
    types: Mapping[str, Type]  # Of at least those outer variables that hold sequences.
    condition: Callable[[Context, Scope, Value], Value]
    step: Callable[[Context, Scope, Value], Value]
    buffered: str | None = None  # Why its state holds a sequence as a vector.


def in_thread(context: Context, loop: Loop, rate: Rate) -> Value:
    code = _LoopCode(context.b)
    state, inside = map_leaves(code.carry, loop.first), code.scope_with(loop.outer)
    (condition,) = leaves(loop.condition(context, inside, state))
    following = leaves(loop.step(context, inside, state))
    return with_leaves(loop.first, code.call(rate, condition, following))


def in_thread_over(
    context: Context,
    expr: core.For,
    rate: Rate,
    first: Value,
    outer: Mapping[str, Value],
    source: Seq,
) -> Value:
    """Counts through a range and computes each element from its rank, or raises ImmovableError."""
    b, code = context.b, _LoopCode(context.b)
    counted, filters = source.descriptor.split(source.descriptor.depth)
    is_range = len(counted.links) == 1 and isinstance(counted.links[0], Counted)
    if source.descriptor.links and not is_range:
        raise ImmovableError
    state = (expr.state.name, map_leaves(code.carry, first))
    inside, previous = code.scope_with(outer).extended([state]), list(code.state)
    rank, length = code.carry(b.integer(0)), code.capture(b.count(counted))
    transport = Transport(b, counted, Descriptor(b.formal), code.capture, rank=rank)
    kept = transport.descriptor(filters)
    element = (expr.generator.name, transport.value(source.elements))
    following = leaves(context.flatten(expr.body, inside.inside(kept, [element])))
    for depth in reversed(range(len(kept.links))):
        before, _ = kept.split(depth)
        taken, skipped = b.branches(before.elements, _flag(kept, depth))
        unchanged = (b.distribute(before + Descriptor.of(skipped), x) for x in previous)
        following = [b.join(taken, *pair) for pair in zip(following, unchanged, strict=True)]
    following.append(b.apply(b.formal, "add", rank, 1))
    return with_leaves(first, code.call(rate, b.apply(b.formal, "lt", rank, length), following))


@dataclass(slots=True)
class _LoopCode:
    """The formals of a loop, and what each one is or starts as."""

    b: Builder
    state: dict[Formal, Stream] = field(default_factory=dict)
    captured: dict[Stream, Formal] = field(default_factory=dict)

    def carry(self, first: Stream) -> Stream:
        formal = self.b.make(Formal, self.b.formal, first.type, f"state{len(self.state)}")
        self.state[formal] = first
        return formal

    def capture(self, stream: Stream) -> Stream:
        if stream.is_uniform:
            return stream
        formal = self.b.make(Formal, self.b.formal, stream.type, f"given{len(self.captured)}")
        return self.captured.setdefault(stream, formal)

    def scope_with(self, outer: Mapping[str, Value]) -> Scope:
        given = [(name, map_leaves(self.capture, value)) for name, value in outer.items()]
        return Scope.closed(self.b.formal, given)

    def call(self, rate: Rate, condition: Stream, following: list[Stream]) -> list[Stream]:
        condition, *following = self._without_invariants(rate, (condition, *following))
        used = set(reachable([condition, *following], lambda x: not isinstance(x, Function)))
        given = {formal: actual for actual, formal in self.captured.items() if formal in used}
        arguments = self.state | given
        code = self.b.make(Repeated, tuple(arguments), tuple(following), True, None, condition)
        return self.b.call(rate, code, list(arguments.values()))

    def _without_invariants(self, rate: Rate, roots: tuple[Stream, ...]) -> tuple[Stream, ...]:
        """A costly primitive of captured values is done before the loop, even if in a branch."""
        b, actuals = self.b, dict[Stream, Stream]((v, k) for k, v in self.captured.items())

        @cache
        def outside(stream: Stream) -> Stream | None:
            stream, _ = origin_of(stream)
            if stream.is_uniform or not isinstance(stream, Apply):
                return stream if stream.rate is b.top else actuals.get(stream)
            args = [outside(x) for x in stream.args]
            return b.apply(rate, stream.primitive, *filter(None, args)) if all(args) else None

        def rule(node: Node, visit: Visit) -> Node | None:
            if isinstance(node, Function | Monoid) or (
                isinstance(node, Stream) and node.is_uniform
            ):
                return node
            if not isinstance(node, Apply) or PRIMITIVES[node.primitive].cost < _WORTH_HOISTING:
                return None
            value, way = outside(node), lineage(node.rate)[-2::-1]
            if value is None or not all(isinstance(x, Flagged) for x in way):
                return None
            return b.distribute(Descriptor(b.formal, visit(tuple(way))), self.capture(value))

        hoisted: tuple[Stream, ...] = b.visitor(rule)(roots)
        return hoisted


def _flag(descriptor: Descriptor, depth: int) -> Stream:
    link = descriptor.links[depth]
    assert isinstance(link, Flagged)
    return link.flag

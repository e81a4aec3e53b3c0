"""Lowers a kernel to a strip, whose lanes are neighbouring elements and share their loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import compress

from snesl.fuse import ir
from snesl.strips.arithmetic import Value
from snesl.strips.graph import (
    BOOL,
    I32,
    I64,
    U64,
    Carried,
    Exit,
    Gather,
    Graph,
    Keep,
    Kind,
    Loop,
    Node,
    Scope,
    UnsuitableError,
    deepest,
)
from snesl.strips.linear import Linear
from snesl.strips.liveness import events_of, live_nodes
from snesl.strips.lowering import Findings, Lowering, Place
from snesl.strips.survey import Survey
from snesl.strips.tails import (
    MOST_ARRAYS,
    MOST_KEPT,
    Tail,
    outer_variables,
    updates_a_table,
    widening,
)
from snesl_runtime.devices.processor import register_bytes
from snesl_runtime.types import Scalar

# All lanes share a loop of one length, so it can be far longer than one thread's budget allows.
MOST_TRIPS = 1 << 16
_MOST_WASTEFUL_TRIPS = 64
_LOADS_OF_A_STENCIL = 4
_SLIDING_TRIPS, _LARGEST_SLIDING = 4, 16
_LARGEST_UNROLLED = 2500  # In statements.

_Indices = Callable[[Node], list[Linear]]


@dataclass(frozen=True)
class Strip:
    g: Graph
    item: list[Node]
    has_pairs: bool
    slides: bool  # Several trips of a loop share their loads.
    tails: list[Tail]


def lower(kernel: ir.Kernel, item: Sequence[ir.Operand], survey: Survey) -> Strip:
    findings = Findings(survey.guarded_loads >= _LOADS_OF_A_STENCIL)
    folds_in_order = not all(each.commutes for each in kernel.accumulators)
    adds_up_lengths = any(x.type is I64 for x in kernel.counters)  # Its scan is most of its work.
    is_hopeless = kernel.is_single or kernel.has_recursion or folds_in_order or adds_up_lengths
    if is_hopeless or not survey.keeps_loops_scalar:
        raise UnsuitableError
    while True:
        known = deepcopy(findings)
        lowering = _Lanes(survey, findings)
        fields = lowering.element(kernel, item)
        if findings == known:
            return Strip(
                lowering.g, fields, findings.has_pairs, bool(findings.sliding), lowering.tails
            )


class _Lanes(Lowering):
    def __init__(self, survey: Survey, findings: Findings) -> None:
        super().__init__(survey, findings)
        self.tails: list[Tail] = []
        self._arrays, self._narrow = 0, set[ir.Operand]()  # Those hold indices in 32 bits.
        self._last_states: dict[Node, ir.Variable] = {}  # Of uneven loops.

    def element(self, kernel: ir.Kernel, item: Sequence[ir.Operand]) -> list[Node]:
        g, findings, coordinates = self.g, self._findings, {}
        aligned = ir.RANK if ir.RANK in ir.variables_read(kernel.element) else ir.POSITION
        for coordinate in (ir.POSITION, ir.RANK):
            first = g.native(coordinate.name, I64)
            form = Linear.of(first)
            if findings.has_pairs and coordinate is aligned:
                g.assume(g.apply("eq", g.apply("mod", first, 2), 0))
                form = Linear.of(g.apply("div", first, 2)) * 2
            coordinates[coordinate] = self.arithmetic.stepping(replace(form, stride=1))
        fields = self._item(kernel, item, coordinates, "row")
        findings.may_blend &= not findings.has_pairs or self._loads.blends_stay_inside
        findings.has_pairs |= self.arithmetic.has_pairs
        if self._last_states:
            live = live_nodes([fields, *(x.nodes for x in self.tails)], events_of(g))
            findings.read_later.update(x for node, x in self._last_states.items() if node in live)
        return fields

    def _assigned(self, statement: ir.Assign, place: Place) -> Value:
        g = self.g
        match statement.expression:
            case ir.LocalArray() if self._arrays < MOST_ARRAYS and place.scope is g.run:
                self._arrays += 1
                return Value(g.native(self._name("local"), U64))
            case ir.Keep(array, _, value):
                g.assume(g.apply("le", g.native("trip", I64, scope=place.scope), MOST_KEPT))
                kept = self._value(value).node
                if kept.is_a("to_i64") and kept.args[0].type is I32:
                    kept = kept.args[0]
                    self._narrow.add(array)
                place.scope.events.append(Keep(self._value(array).node, kept))
                return self._value(array)
            case ir.Overflows():
                return Value(g.false)
        return super()._assigned(statement, place)

    def _leave_to_tail(self, loop: ir.Loop, place: Place) -> None:
        if place.scope is not self.g.run:
            raise UnsuitableError
        outer = (x for x in outer_variables(loop) if x.level is not ir.Level.SETUP)
        given = {x: self._value(x).node for x in outer}
        self.tails.append(Tail(widening(loop, self._narrow), self.g.all(place.guard), given))
        self._values |= {x.variable: self._value(x.initial) for x in loop.carried}

    def _counted_loop(self, loop: ir.Loop, place: Place) -> None:
        if updates_a_table(loop):
            self._leave_to_tail(loop, place)
            return
        g, trips, guard = self.g, self._value(loop.trips).node, place.guard
        if trips.varies and trips.is_a("select") and trips.args[2].equals(0):
            guard, trips = guard | g.conjuncts(trips.args[0]), trips.args[1]
        if trips.varies:
            raise UnsuitableError
        if trips.kind is Kind.CONSTANT and trips.value * _body_size(loop) <= _LARGEST_UNROLLED:
            self._unrolled(loop, int(trips.value), replace(place, guard=guard))
            return
        trips = g.apply("select", g.all(x for x in guard if not x.varies), trips, 0)
        total = g.apply("mul", g.apply("min", trips, MOST_TRIPS + 1), place.trips or 1)
        inside = replace(place, guard=guard, trips=total)
        initial = [self._value(x.initial).node for x in loop.carried]
        if place.budget:
            is_wasteful = any(x.varies for x in guard) or loop.index in self._findings.walking
            most = min(place.budget, _MOST_WASTEFUL_TRIPS) if is_wasteful else MOST_TRIPS
            g.assume(g.apply("le", total, most))
        if loop.index in self._findings.sliding:
            self._sliding(loop, inside, trips, initial)
        else:
            self._study(loop, place, self._trips(loop, inside, trips, initial, _in_order))

    def _trips(
        self,
        loop: ir.Loop,
        place: Place,
        trips: Node,
        initial: list[Node],
        indices: _Indices,
        apart: int = 0,
    ) -> Loop:
        """A loop, each of whose trips runs the body for some indices."""
        body = Scope(self._around(place).depth + 1)
        counter = self.g.native(self._name("k"), I64, scope=body)
        sums = [bool(place.budget) and self._is_f32_sum(x) for x in loop.carried]
        self._findings.varying.update(x.variable for x in compress(loop.carried, sums))
        states = self._states(loop.carried, initial, body)
        for number, index in enumerate(indices(counter)):
            if number:
                self._values |= {x.variable: self._value(x.next) for x in loop.carried}
            self._values[loop.index] = self.arithmetic.stepping(index)
            self._block(loop.body, replace(place, scope=body))
        carried = zip(self._carried(loop.carried, states, {}), sums, strict=True)
        made = Loop(
            body, tuple(replace(x, is_long_sum=y) for x, y in carried), counter, trips, apart
        )
        self._close(made, loop.carried, place)
        return made

    def _study(self, loop: ir.Loop, place: Place, made: Loop) -> None:
        if _reads_along_trips(made.body):
            self._findings.walking.add(loop.index)
        only_folds = place.budget and all(map(self._survey.operator, loop.carried))
        is_light = _body_size(loop) <= _LARGEST_SLIDING
        slides = any(x.stride == 1 and (made.index, 1) in x.terms for x in self._loads.stepping)
        if only_folds and is_light and slides:
            self._findings.sliding.add(loop.index)

    def _sliding(self, loop: ir.Loop, place: Place, trips: Node, initial: list[Node]) -> None:
        """In a convolution, trips that lie a register's lanes apart load the same vectors of
        samples, so several of them are taken together."""
        g, apart = self.g, register_bytes() // loop.carried[0].variable.type.size
        groups = g.apply("div", trips, apart * _SLIDING_TRIPS)
        taken = g.apply("mul", groups, apart * _SLIDING_TRIPS)

        def together(k: Node) -> list[Linear]:
            skipped = g.apply("mul", g.apply("div", k, apart), apart * (_SLIDING_TRIPS - 1))
            first = Linear.of(g.apply("add", k, skipped))
            return [first + Linear((), apart * i) for i in range(_SLIDING_TRIPS)]

        self._trips(loop, place, g.apply("mul", groups, apart), initial, together, apart)
        so_far = [self._value(x.variable).node for x in loop.carried]
        rest = g.apply("sub", trips, taken)
        self._trips(loop, place, rest, so_far, lambda k: [Linear.of(k) + Linear.of(taken)])

    def _is_f32_sum(self, carried: ir.Carried) -> bool:
        return carried.variable.type is Scalar.F32 and self._survey.operator(carried) == "add"

    def _unrolled(self, loop: ir.Loop, trips: int, place: Place) -> None:
        states = {x.variable: self._value(x.initial) for x in loop.carried}
        for trip in range(trips):
            self._values |= states | {loop.index: self.arithmetic.of(self.g.integer(trip))}
            self._block(loop.body, place)
            states = {x.variable: self._value(x.next) for x in loop.carried}
        self._values |= states

    def _open_loop(self, loop: ir.While, place: Place) -> None:
        g, body = self.g, Scope(self._around(place).depth + 1)
        initial = [self._value(x.initial).node for x in loop.carried]
        states = self._states(loop.carried, initial, body)
        if loop.condition not in self._findings.uneven:
            self._block(loop.test, replace(place, scope=body))
            if self._value(loop.condition).node.varies:
                self._findings.uneven.add(loop.condition)
        if loop.condition in self._findings.uneven:
            self._uneven_loop(loop, states, place, body)
            return
        condition = self._value(loop.condition).node
        if condition is g.false and self.tails:  # The walk for what did not fit.
            self._values |= {x.variable: self._value(x.initial) for x in loop.carried}
            return
        body.events += [Exit(condition), Exit(g.all(place.guard))]
        self._block(loop.body, replace(place, scope=body))
        self._close(Loop(body, self._carried(loop.carried, states, {})), loop.carried, place)

    def _uneven_loop(
        self, loop: ir.While, states: Sequence[Carried], place: Place, body: Scope
    ) -> None:
        """A lane that has finished keeps only the states that are read later. The others run on,
        so a counter is one scalar for all lanes, and each lane counts its trips instead."""
        g, name, variables = self.g, self._name("s"), {x.variable for x in loop.carried}
        wanted = variables & self._findings.read_later
        kept = wanted & self._findings.irregular
        fails_again = (variables - kept).isdisjoint(ir.variables_read(loop.test, loop.condition))
        was_active = g.native(f"{name}[lane]", BOOL, scope=body, varies=True)
        guard = place.guard if fails_again else place.guard | {was_active}
        self._block(loop.test, replace(place, scope=body, guard=guard))
        active = g.all([self._value(loop.condition).node, *guard])
        trips = self._name("trips") if wanted - kept else None
        body.events.append(Exit(active, True, trips, may_wait=_only_computes(loop.body)))
        self._block(loop.body, replace(place, scope=body, guard=guard | g.conjuncts(active)))
        carried = self._carried(loop.carried, states, dict.fromkeys(kept, active))
        mask = () if fails_again else (Carried(name, was_active, g.true, active),)
        self._close(Loop(body, (*carried, *mask)), loop.carried, place)
        taken = g.native(f"i64({trips}[lane])", I64, scope=self._around(place), varies=True)
        for each, state in zip(loop.carried, carried, strict=True):
            self._last_states[self._value(each.variable).node] = each.variable
            if not (step := _step(state)):
                self._findings.irregular.add(each.variable)
            elif each.variable in wanted:
                distance = g.apply("mul", g.apply(f"to_{each.variable.type.value}", taken), step)
                self._values[each.variable] = Value(g.apply("add", state.initial, distance))

    def _around(self, place: Place) -> Scope:
        return deepest([place.scope, self.g.block])

    def _states(
        self, carried: Sequence[ir.Carried], firsts: Sequence[Node], body: Scope
    ) -> list[Carried]:
        states = []
        for each, initial in zip(carried, firsts, strict=True):
            name = self._name("s")
            varies = initial.varies or each.variable in self._findings.varying
            state = self._state(name, each.variable, varies, body)
            states.append(Carried(name, state, initial, state))
        return states

    def _carried(
        self,
        carried: Sequence[ir.Carried],
        states: Sequence[Carried],
        only_where: Mapping[ir.Variable, Node],
    ) -> tuple[Carried, ...]:
        result = []
        for each, old in zip(carried, states, strict=True):
            active = only_where.get(each.variable, self.g.true)
            following = self.g.apply("select", active, self._value(each.next).node, old.state)
            if following.varies:
                self._findings.varying.add(each.variable)
            result.append(replace(old, next=following))
        return tuple(result)

    def _close(self, loop: Loop, carried: Sequence[ir.Carried], place: Place) -> None:
        around = self._around(place)
        around.events.append(loop)
        for each, lowered in zip(carried, loop.carried, strict=False):
            self._state(lowered.name, each.variable, lowered.state.varies, around)


def _in_order(counter: Node) -> list[Linear]:
    return [Linear.of(counter)]


def _step(carried: Carried) -> int:
    """The constant that each trip adds to an integer, or 0 if there is none."""
    node = carried.next
    if not (node.is_a("add", "sub") and node.type.is_integer and node.args[0] is carried.state):
        return 0
    step = int(node.args[1].value) if node.args[1].kind is Kind.CONSTANT else 0
    return step if node.is_a("add") else -step


def _only_computes(block: ir.Block) -> bool:
    return all(isinstance(x, ir.Assign) and isinstance(x.expression, ir.Compute) for x in block)


def _unrolled_size(statement: ir.Statement) -> float:
    if not isinstance(statement, ir.Loop):
        return math.inf if isinstance(statement, ir.While) else 1
    trips = int(statement.trips.text) if isinstance(statement.trips, ir.Literal) else math.inf
    return trips * _body_size(statement)


def _body_size(loop: ir.Loop) -> float:
    return 1 + sum(map(_unrolled_size, loop.body))


def _reads_along_trips(body: Scope) -> bool:
    """Whether each lane walks through a stretch of its own, which a flat kernel does far better."""
    for event in body.events:
        if isinstance(event, Gather):
            index = event.node.args[1]
            if index.is_a("add") and all(x.varies != (x.scope is body) for x in index.args):
                return True
    return False

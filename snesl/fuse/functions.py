"""Turns a function of stream code into statements, with a loop for each range that is folded.

A fold, a scan and a rank are all state that passes through the loops of their descriptor. A fold
of a `concat` has one accumulator for the whole nest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from snesl.fuse import ir
from snesl.fuse.ir import Level, Operand, Variable
from snesl.fuse.thread import FALSE, GUARDED_COST, ONE, TRUE, ZERO, Shared, Thread, cost_of
from snesl.stream_code import ir as flat
from snesl.stream_code.budgets import NEST_BUDGET, SHORT_LOOP, own_nodes, plain_links, walked_links
from snesl.stream_code.builder import factors_of_term
from snesl.stream_code.graph import reachable
from snesl.stream_code.patterns import fold_depths, inner_fold
from snesl_runtime.types import Scalar

TYPICAL_REPEATS = 64
_TYPICAL_TRIPS = 8

Operands = Sequence[Operand]


@dataclass(slots=True)
class OpenLoop:
    """One whose body is being made."""

    index: Variable
    body: list[ir.Statement] = field(default_factory=list)
    carried: list[ir.Carried] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Nest:
    """A fold, the loops that it has yet to enter, and its accumulator before them."""

    fold: flat.Reduce  # The innermost of a fold of folds.
    links: tuple[flat.Counted, ...]
    state: tuple[Operand, ...]


class FunctionThread(Thread):
    def __init__(self, shared: Shared, function: flat.Function, is_lone: bool) -> None:
        super().__init__(shared)
        self._function = function
        self._parameters = self._fresh(function.parameters)
        self._values.update(zip(function.parameters, self._parameters, strict=True))
        self._body: list[ir.Statement] = []
        self._open: dict[flat.Rate, OpenLoop] = {}
        self._results: dict[flat.Node, tuple[flat.Rate, Operands]] = {}  # Of folds and scans.
        self._nodes = own_nodes(function.results)
        self._plain, depths = plain_links(self._nodes), fold_depths(self._nodes)
        folds = [x for x in self._nodes if isinstance(x, flat.Reduce)]
        carried_on = set(map(_carried_on, folds))
        together = defaultdict[tuple[flat.Link, int], list[flat.Reduce]](list)
        for fold in folds:
            if fold not in carried_on:
                together[fold.descriptor.links[0], depths[fold]].append(fold)
        self._companions = {fold: group for group in together.values() for fold in group}
        is_irregular = function.budget == NEST_BUDGET or bool(walked_links(self._nodes))
        self.is_lone = is_lone or is_irregular or isinstance(function, flat.Repeated)
        self._branches = _costly_branches(self._nodes) if self.is_lone else set()

    def code(self) -> ir.Function:
        """It has no name yet."""
        function = self._function
        if isinstance(function, flat.Repeated):
            results = self._repeat(function)
        else:
            results = self._all(function.results)
        body, how = tuple(self._body), (function.is_inlined, function.budget)
        return ir.Function("", self._parameters, body, results, *how, is_lone=self.is_lone)

    def _all(self, streams: Sequence[flat.Stream]) -> tuple[Operand, ...]:
        return tuple([self.value(x) for x in streams])

    def _fresh(self, like: Sequence[flat.Stream | Operand]) -> tuple[Variable, ...]:
        return tuple(self.shared.variable(x.type, Level.ELEMENT) for x in like)

    def _is_unconditional(self, rate: flat.Rate) -> bool:
        return not isinstance(rate, flat.Flagged)

    def _is_skipped(self, stream: flat.Stream) -> bool:
        return stream.rate in self._branches or super()._is_skipped(stream)

    def _level(self, operands: Sequence[Operand | None]) -> Level:
        return Level.ELEMENT

    def _append(self, rate: flat.Rate, level: Level, statement: ir.Statement) -> None:
        while isinstance(rate, flat.Flagged):
            rate = rate.rows
        (self._body if isinstance(rate, flat.Root) else self._open[rate].body).append(statement)

    def _compute(self, stream: flat.Stream) -> Operand:
        match stream:
            case _ if stream.is_uniform:
                return self.shared.uniform(stream)
            case flat.Distribute():
                return self.value(stream.value)
            case flat.Join() if stream.taken in self._branches or stream.skipped in self._branches:
                self._evaluate_outside(
                    [stream.then, stream.otherwise], [stream.taken, stream.skipped]
                )
            case flat.Rank() if len(stream.descriptor.links) == 1:
                return self._open[stream.rate].index
            case flat.Rank():
                return self._before(
                    stream, ZERO, lambda x: self.compute(stream.rate, "add", x, ONE)
                )
            case flat.Edge():
                return self._before(stream, TRUE, lambda _: FALSE)
            case flat.Neighbour():
                zero = self.value(self.shared.b.constant(stream.type, 0))
                return self._before(stream, zero, lambda _: self.value(stream.value))
            case flat.Pick(source=flat.Reduce() as fold):
                if fold not in self._results:
                    self._reduce(fold)
                return self._results[fold][1][stream.index]
            case flat.Pick(source=flat.Scan() as scan):
                if scan not in self._results:
                    self._scan(scan)
                return self._results[scan][1][stream.index]
        return self._scalar(stream)

    def _repeat(self, function: flat.Repeated) -> tuple[Operand, ...]:
        """Makes the whole function one loop, and gives its state."""
        state, block = self._fresh(function.results), self._body
        self._values.update(zip(function.parameters, state, strict=False))
        condition = self.value(function.condition)
        tested = len(block)
        carried = tuple(map(ir.Carried, state, self._parameters, self._all(function.results)))
        test, body = tuple(block[:tested]), tuple(block[tested:])
        block[:] = [ir.While(test, condition, carried, body, self.shared.is_seated)]
        self.cost = (self.cost + 1) * TYPICAL_REPEATS
        return state

    def _running(
        self, descriptor: flat.Descriptor, first: Operands, step: Callable[[Operands], Operands]
    ) -> tuple[Operands, Operands]:
        """A state that passes through open loops: before the current element, and after it."""
        loops = [self._open[x] for x in descriptor.links if isinstance(x, flat.Counted)]
        states = [self._fresh(first) for _ in loops]
        before, after = states[-1], step(states[-1])
        following = [*states[1:], self._where(descriptor.elements, after, before)]
        for loop, *each in zip(loops, states, [first, *states], following, strict=False):
            loop.carried += map(ir.Carried, *each)
        return before, after

    def _where(self, rate: flat.Rate, values: Operands, otherwise: Operands) -> Operands:
        guard, pairs = self.guard(rate), zip(values, otherwise, strict=True)
        return [self.compute(rate, "select", guard, *pair) for pair in pairs] if guard else values

    def _before(
        self, stream: flat.Segmented, first: Operand, step: Callable[[Operand], Operand]
    ) -> Operand:
        return self._running(stream.descriptor, [first], lambda x: [step(x[0])])[0][0]

    def _scan(self, scan: flat.Scan) -> None:
        rate = scan.descriptor.elements

        def step(state: Operands) -> Operands:
            return self._applied(rate, scan.monoid.operator, [*state, *self._all(scan.args)])

        states = self._running(scan.descriptor, self._all(scan.monoid.identity), step)
        self._results[scan] = rate, states[scan.is_inclusive]

    def _applied(self, rate: flat.Rate, code: str | flat.Function, args: Operands) -> Operands:
        if isinstance(code, str):
            return [self.compute(rate, code, *args)]
        (name, cost), targets = self.shared.function(code, self.is_lone), self._fresh(code.results)
        self._append(rate, Level.ELEMENT, ir.Invoke(targets, name, tuple(args), self.guard(rate)))
        self.cost += cost
        return targets

    def _reduce(self, fold: flat.Reduce) -> None:
        folds = self._companions.get(fold, [fold])
        totals = self._nest([self._unfolded(x) for x in folds])
        for each, total in zip(folds, totals, strict=True):
            self._results[each] = each.descriptor.rows, total

    def _unfolded(self, fold: flat.Reduce) -> Nest:
        links = list(fold.descriptor.links)
        while inner := _carried_on(fold):
            fold, links = inner, [*links, *inner.descriptor.links]
        loops = tuple(x for x in links if isinstance(x, flat.Counted))
        return Nest(fold, loops, self._all(fold.monoid.identity))

    def _nest(self, nests: Sequence[Nest]) -> list[Operands]:
        """The accumulators of independent folds after the loop that they all enter next."""
        link = nests[0].links[0]
        self._look_outside(nests, [link])
        trips, cost_before = self.or_else(link.rows, link.length, ZERO), self.cost
        self._open[link] = loop = OpenLoop(self.shared.variable(Scalar.I64, Level.ELEMENT))
        totals = self._trip(loop, nests)
        stop = self._decided(nests, totals) if self.cost - cost_before > GUARDED_COST else None
        charge = SHORT_LOOP if link in self._plain else 1
        made = ir.Loop(loop.index, trips, tuple(loop.carried), tuple(loop.body), charge, stop)
        self._close([link], made)
        self.cost += (self.cost - cost_before + 1) * _TYPICAL_TRIPS
        return totals

    def _look_outside(self, nests: Sequence[Nest], links: Sequence[flat.Rate]) -> list[flat.Node]:
        """Evaluates the outer values that a loop needs, which may take loops over the same range.
        Gives the nodes of its body."""
        roots = [x for each in nests for x in (*each.fold.args, each.fold.descriptor.elements)]
        return self._evaluate_outside(roots, links)

    def _evaluate_outside(
        self, roots: Sequence[flat.Node], links: Sequence[flat.Rate]
    ) -> list[flat.Node]:
        """So that the code under these links comes in one piece."""

        def is_inside(node: flat.Node) -> bool:
            return node not in links and any(flat.is_within(_rate_of(node), x) for x in links)

        def enters(node: flat.Node) -> bool:
            is_call = isinstance(node, flat.State) and isinstance(node.source, flat.Call)
            return not (is_call or isinstance(node, flat.Function | flat.Monoid)) and is_inside(
                node
            )

        nodes = [
            x for x in reachable(roots, enters) if not isinstance(x, flat.Function | flat.Monoid)
        ]
        self._all([x for x in nodes if isinstance(x, flat.Stream) and not is_inside(x)])
        return list(filter(is_inside, nodes))

    def _trip(self, loop: OpenLoop, nests: Sequence[Nest]) -> list[Operands]:
        """Makes the loop's body, and gives the accumulators that it carries."""
        states = [self._fresh(x.state) for x in nests]
        inside = [
            replace(x, links=x.links[1:], state=s) for x, s in zip(nests, states, strict=True)
        ]
        following: dict[Nest, Operands] = {}
        for link in dict.fromkeys(x.links[:1] for x in inside):
            group = [x for x in inside if x.links[:1] == link]
            totals = self._nest(group) if link else [self._take(x.fold, x.state) for x in group]
            following.update(zip(group, totals, strict=True))
        for nest, state, inner in zip(nests, states, inside, strict=True):
            loop.carried += map(ir.Carried, state, nest.state, following[inner])
        return list(states)

    def _take(self, fold: flat.Reduce, state: Operands) -> Operands:
        """The accumulator with the current element in it."""
        rate, operator = fold.descriptor.elements, fold.monoid.operator
        if (factors := factors_of_term(fold.monoid, fold.args[0])) and not self.guard(rate):
            return [self.compute(rate, "fma", *self._all(factors), *state)]
        if isinstance(operator, str):  # With no select on the accumulator's own chain.
            item = self.or_else(rate, fold.args[0], self.value(fold.monoid.identity[0]))
            return self._applied(rate, operator, [*state, item])
        updated = self._applied(rate, operator, [*state, *self._all(fold.args)])
        return self._where(rate, updated, state)

    def _decided(self, nests: Sequence[Nest], totals: Sequence[Operands]) -> Operand | None:
        """Whether `any` and `all` have their answers, if the loop has no other folds."""
        if any(x.fold.monoid.operator not in ("and", "or") for x in nests):
            return None
        link = nests[0].links[0]
        stop: Operand = TRUE
        following = {x.variable: x.next for x in self._open[link].carried}
        for nest, (total,) in zip(nests, totals, strict=True):
            assert isinstance(total, Variable)
            neutral = self.value(nest.fold.monoid.identity[0])
            stop = self.compute(
                link, "and", stop, self.compute(link, "ne", following[total], neutral)
            )
        return stop

    def _close(self, links: Sequence[flat.Counted], loop: ir.Statement) -> None:
        """What a loop computed is out of sight in the next one over the same range."""

        def is_outside(rate: flat.Rate) -> bool:
            return not any(flat.is_within(rate, x) for x in links)

        self._open = {k: v for k, v in self._open.items() if is_outside(k)}
        self._values = {k: v for k, v in self._values.items() if is_outside(k.rate)}
        self._guards = {k: v for k, v in self._guards.items() if is_outside(k)}
        self._calls = {k: v for k, v in self._calls.items() if is_outside(k.rate)}
        self._results = {k: v for k, v in self._results.items() if is_outside(v[0])}
        self._append(links[0].rows, Level.ELEMENT, loop)


def _costly_branches(nodes: Sequence[flat.Node]) -> set[flat.Rate]:
    """Those that a thread had better jump over whole."""
    costs = defaultdict[flat.Rate, int](int)
    for node in nodes:
        if isinstance(node, flat.Apply):
            costs[node.rate] += cost_of(node)
    return {k for k, v in costs.items() if isinstance(k, flat.Flagged) and v >= GUARDED_COST}


def _carried_on(fold: flat.Reduce) -> flat.Reduce | None:
    """A primitive is better off with an accumulator for each loop, whose chains overlap."""
    return None if isinstance(fold.monoid.operator, str) else inner_fold(fold)


def _rate_of(node: flat.Node) -> flat.Rate:
    if isinstance(node, flat.Stream | flat.Call):
        return node.rate
    if isinstance(node, flat.Reduce | flat.Scan | flat.Recurrence):
        return node.descriptor.elements
    assert isinstance(node, flat.Rate)
    return node

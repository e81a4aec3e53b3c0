"""Loops over the states of `iterate` and `accumulate`, in the function that folds them.

Before:  path = tab(iterate(f, c, z))     t = sum(path)     deposit({g(x, t) : x in path})
After:   while c(x): local[i] = x; t += x; x = f(x)
         for each i: deposit g(local[i], t)        or, if it did not fit, the `while` again

The back end says how long a local array is.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from snesl.fuse import ir
from snesl.fuse.functions import TYPICAL_REPEATS, FunctionThread, Nest, OpenLoop, Operands
from snesl.fuse.ir import Level, Operand
from snesl.fuse.thread import ONE, ZERO, Shared, literal
from snesl.stream_code import ir as flat
from snesl.stream_code.budgets import walked_links
from snesl.stream_code.graph import reachable
from snesl.stream_code.layout import layout_of
from snesl_runtime.types import Scalar


def lower_function(
    shared: Shared, function: flat.Function, is_lone: bool
) -> tuple[ir.Function, int]:
    """Its code, and its cost."""
    thread = _WalkingThread(shared, function, is_lone)
    return thread.code(), thread.cost


class _WalkingThread(FunctionThread):
    def __init__(self, shared: Shared, function: flat.Function, is_lone: bool) -> None:
        super().__init__(shared, function, is_lone)
        self._walked = walked_links(self._nodes)
        self._kept = [x for x in self._nodes if isinstance(x, flat.Kept)]
        states = (x for x in self._nodes if isinstance(x, flat.State))
        self._whiles = {x.rate: x.source for x in states if isinstance(x.source, flat.Call)}
        self._states: dict[flat.Call, Operands] = {}
        # The local array of each stored value, and what it belongs to: a trip, or the function.
        self._arrays: dict[flat.Stream, tuple[Operand, OpenLoop | None]] = {}

    def _compute(self, stream: flat.Stream) -> Operand:
        match stream:
            case flat.Kept():
                return self.value(stream.value)
            case flat.State(source=flat.Call() as call):
                return self._states[call][stream.index]
            case flat.State(source=flat.Recurrence() as walk):
                if walk not in self._results:
                    self._recur(walk)
                return self._results[walk][1][stream.index]
        return super()._compute(stream)

    def _recur(self, walk: flat.Recurrence) -> None:
        rate = walk.descriptor.elements

        def step(state: Operands) -> Operands:
            return self._applied(rate, walk.step, [*state, *self._all(walk.args)])

        self._results[walk] = rate, self._running(walk.descriptor, self._all(walk.first), step)[1]

    def _nest(self, nests: Sequence[Nest]) -> list[Operands]:
        link = nests[0].links[0]
        if link not in self._walked:
            return super()._nest(nests)
        # The range of a vector in a branch stands for that of the states which fill it.
        source = next((x.value.rate for x in self._kept if x.rate is link), link)
        assert isinstance(source, flat.Counted)
        links = list(dict.fromkeys([link, source]))
        body, guard = self._look_outside(nests, links), self.guard(link.rows)
        kept = [x for x in body if isinstance(x, flat.Kept) and x.rate is link]
        if not (kept and all(self._is_at_hand(x.value) for x in kept)) or _walks_itself(
            nests, link
        ):
            return self._walk(nests, links, guard)
        rows, length = link.rows, self.or_else(link.rows, link.length, ZERO)
        is_long = self.assign(rows, Scalar.BOOL, ir.Overflows(length))
        totals = self._recall(nests, kept, self.compute(rows, "select", is_long, ZERO, length))
        again = [replace(x, state=tuple(total)) for x, total in zip(nests, totals, strict=True)]
        return self._walk(again, links, is_long)

    def _is_at_hand(self, value: flat.Stream) -> bool:
        return value in self._arrays and self._arrays[value][1] is self._around(value.rate)

    def _around(self, link: flat.Rate) -> OpenLoop | None:
        return next((self._open[x] for x in flat.lineage(link)[1:] if x in self._open), None)

    def _recall(
        self, nests: Sequence[Nest], kept: Sequence[flat.Kept], trips: Operand
    ) -> list[Operands]:
        link = nests[0].links[0]
        self._open[link] = loop = OpenLoop(self.shared.variable(Scalar.I64, Level.ELEMENT))
        for x in kept:
            self._values[x] = self.assign(
                link, x.type, ir.Recall(self._arrays[x.value][0], loop.index)
            )
        totals = self._trip(loop, nests)
        self._close([link], ir.Loop(loop.index, trips, tuple(loop.carried), tuple(loop.body)))
        return totals

    def _walk(
        self, nests: Sequence[Nest], links: Sequence[flat.Counted], guard: Operand | None
    ) -> list[Operands]:
        link, source, cost_before = links[0], links[-1], self.cost
        call = self._whiles.get(source)
        given = self._all(call.args) if call else [self.value(link.length)]
        is_whole = link is source and guard == self.guard(link.rows)
        arrays = self._new_arrays(link) if is_whole else {}
        loop = OpenLoop(self.shared.variable(Scalar.I64, Level.ELEMENT))
        self._open.update(dict.fromkeys(links, loop))
        if call:
            state = self._states[call] = self._fresh(call.function.results)
            loop.index, args = state[0], [*state, *given[len(state) :]]  # It counts its own trips.
            condition = self._test(link, call, args, guard)
        else:
            condition = self.compute(link, "lt", loop.index, given[0])
        condition = self.compute(link, "and", guard, condition) if guard else condition
        test, loop.body = tuple(loop.body), []
        totals = self._trip(loop, nests)
        self._fill(link, arrays)
        if call:
            loop.carried += map(ir.Carried, state, given, self._step(link, call, args))
        else:
            following = self.compute(link, "add", loop.index, ONE)
            loop.carried.append(ir.Carried(loop.index, ZERO, following))
        carried, body = tuple(loop.carried), tuple(loop.body)
        self._close(links, ir.While(test, condition, carried, body, self.shared.is_seated))
        if call and is_whole and call.rate is link.rows:
            self._calls.setdefault(call, state)
        self.cost += (self.cost - cost_before + 1) * TYPICAL_REPEATS
        return totals

    def _test(
        self, link: flat.Counted, call: flat.Call, args: Operands, guard: Operand | None
    ) -> Operand:
        code = call.function
        assert isinstance(code, flat.Repeated)
        test = self.shared.b.make(flat.Function, code.parameters, (code.condition,), True, None)
        name, holds = self.shared.function(test, True)[0], self._fresh(test.results)
        self._append(link, Level.ELEMENT, ir.Invoke(holds, name, tuple(args), guard))
        return holds[0]

    def _step(self, link: flat.Counted, call: flat.Call, args: Operands) -> Operands:
        code = call.function
        step = self.shared.b.make(flat.Function, code.parameters, code.results, True, None)
        return self._applied(link, step, args)

    def _new_arrays(self, link: flat.Counted) -> dict[flat.Stream, Operand]:
        """For the first of several loops over a vector."""
        ranges = {link, *(x.rate for x in self._kept if x.value.rate is link)}
        groups = {id(v) for k, v in self._companions.items() if k.descriptor.links[0] in ranges}
        values = (x.value for x in self._kept if x.value.rate is link and len(groups) > 1)
        new = [x for x in dict.fromkeys(values) if not self._is_at_hand(x)]
        return {x: self.assign(link.rows, Scalar.U64, ir.LocalArray(x.type)) for x in new}

    def _fill(self, link: flat.Counted, arrays: dict[flat.Stream, Operand]) -> None:
        for value, array in arrays.items():
            self.assign(link, Scalar.U64, ir.Keep(array, self._open[link].index, self.value(value)))
            self._arrays[value] = array, self._around(link)

    def _take(self, fold: flat.Reduce, state: Operands) -> Operands:
        if not isinstance(fold, flat.Deposit):
            return super()._take(fold, state)
        rate, layout = fold.descriptor.elements, layout_of(fold.columns)
        table, size, pitch, index, *values = self._all(fold.args)

        def compute(name: str, *args: Operand | int) -> Operand:
            numbers = (literal(Scalar.I64, x) if isinstance(x, int) else x for x in args)
            return self.compute(rate, name, *numbers)

        room = compute("to_u64", compute("select", ir.IS_FRESH, size, 0))
        is_taken, guard = compute("lt", compute("to_u64", index), room), self.guard(rate)
        is_taken = compute("and", guard, is_taken) if guard else is_taken
        is_own = compute("or", ir.IS_ALONE, compute("ne", pitch, 0))
        entry = compute("add", compute("mul", ir.WORKER, pitch), index)
        for monoid, value, offset in zip(fold.columns, values, layout.offsets, strict=True):
            assert isinstance(monoid.operator, str)
            first = compute("mul", entry, layout.stride // value.type.size)
            place = compute("add", first, offset // value.type.size)
            update = ir.Update(monoid.operator, table, place, value, is_own)
            self.assign(rate, Scalar.BOOL, update, is_taken)
        return state


def _walks_itself(nests: Sequence[Nest], link: flat.Counted) -> bool:
    """Whether the folds need states other than through a vector."""
    roots = [x for each in nests for x in (*each.fold.args, each.fold.descriptor.elements)]

    def enters(node: flat.Node) -> bool:
        is_outer = isinstance(node, flat.Stream) and not flat.is_within(node.rate, link)
        return not (is_outer or isinstance(node, flat.Kept | flat.Function) or node is link)

    nodes = reachable(roots, enters)
    return any(isinstance(x, flat.State) and flat.is_within(x.rate, link) for x in nodes)

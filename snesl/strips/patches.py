"""Works out a small rectangle of elements at once, where each folds a long loop of its own.

Element:  sum over k of a[row][k] * b[column][k]
Patch:    for each vector of k: 3 loads from a and 4 from b serve 12 sums, kept in registers

Here the lanes are the trips of the loop, and all else is scalar. It declines unless the elements of
a column share loads, and those of a row do too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from snesl.codegen_c.statements import c_type, indented
from snesl.fuse import ir
from snesl.primitives import PRIMITIVES
from snesl.strips.arithmetic import is_slow_in_lanes
from snesl.strips.graph import I64, Assume, Kind, Node, Scope, UnsuitableError, reached
from snesl.strips.linear import Linear
from snesl.strips.liveness import live_nodes
from snesl.strips.lowering import Findings, Lowering, Place
from snesl.strips.survey import Survey
from snesl.strips.writing import Writer
from snesl_runtime.devices.processor import register_bytes
from snesl_runtime.plan import Role, Shape

# With one register for each sum, these leave enough of 16 for the loads.
ROWS, COLUMNS = 3, 4
_LARGEST_BODY = 40  # In statements. A costly one is not held up by its loads.


@dataclass(frozen=True)
class _Fold:
    name: str  # Of its array of lanes.
    operator: str
    next: Node


def patch_code(kernel: ir.Kernel, item: Sequence[ir.Operand], survey: Survey) -> Iterator[str]:
    """The members of a functor that include/cpu/patches.hpp describes."""
    only_stores = all(x.role is Role.ELEMENT for x in kernel.ports if x.is_output)
    if kernel.shape is not Shape.CONSTANT or kernel.is_ordered or not only_stores:
        raise UnsuitableError
    if kernel.has_one_row or kernel.has_recursion or not any(x.budget for x in kernel.functions):
        raise UnsuitableError
    patch = _Patch(survey)
    places = [(row, column) for row in range(ROWS) for column in range(COLUMNS)]
    items = [patch.element_at(kernel, item, *place) for place in places]
    patch.confirm(items)
    return patch.lines(dict(zip(places, items, strict=True)))


class _Patch(Lowering):
    def __init__(self, survey: Survey) -> None:
        super().__init__(survey, Findings(keeps_inside=False))
        self._after = Scope(self.g.block.depth + 1)
        self._folds: list[_Fold] = []
        self._trips: Node | None = None

    def element_at(
        self, kernel: ir.Kernel, item: Sequence[ir.Operand], row: int, column: int
    ) -> list[Node]:
        g, rank = self.g, self.g.native(f"ranks[{column}]", I64)
        position = g.apply("add", g.native(f"starts[{row}]", I64), rank)
        coordinates = {ir.RANK: self.arithmetic.of(rank), ir.POSITION: self.arithmetic.of(position)}
        return self._item(kernel, item, coordinates, f"rows[{row}]")

    def _open_loop(self, loop: ir.While, place: Place) -> None:
        raise UnsuitableError

    def _counted_loop(self, loop: ir.Loop, place: Place) -> None:
        g, trips = self.g, self._value(loop.trips).node
        is_alone = place.scope is trips.scope is g.run and not place.guard
        if not (is_alone and place.budget) or len(loop.body) > _LARGEST_BODY:
            raise UnsuitableError
        self._trips = self._trips or trips
        g.assume(g.true if trips is self._trips else g.apply("eq", trips, self._trips))
        self._values[loop.index] = self.arithmetic.stepping(Linear(stride=1))
        names = [self._name("s") for _ in loop.carried]
        for each, name in zip(loop.carried, names, strict=True):
            self._state(name, each.variable, True, g.block)
        self._block(loop.body, replace(place, scope=g.block))
        for each, name in zip(loop.carried, names, strict=True):
            self._finish(each, name)

    def _finish(self, carried: ir.Carried, name: str) -> None:
        g, operator = self.g, self._survey.operator(carried)
        if operator is None:
            raise UnsuitableError
        self._folds.append(_Fold(name, operator, self._value(carried.next).node))
        join = f"[](auto a, auto b) SNESL_LAMBDA {{{{ return snesl::{operator}(a, b); }}}}"
        total = g.native(f"cpu::joined({name}, {join})", carried.variable.type, scope=self._after)
        result = g.apply(operator, self._value(carried.initial).node, total)
        self._values[carried.variable] = self.arithmetic.of(result)

    def confirm(self, items: list[list[Node]]) -> None:
        g, lanes = self.g, [x for x in reached(x.next for x in self._folds) if x.varies]
        loads = [x for x in lanes if x.kind is Kind.NATIVE and x.args]
        is_plain = all(x.scope is g.block and x.kind is not Kind.GATHER for x in lanes)
        checks = [x for x in g.block.events if isinstance(x, Assume)]
        if self.arithmetic.has_pairs or not is_plain or checks or any(map(is_slow_in_lanes, lanes)):
            raise UnsuitableError
        if not ROWS + COLUMNS <= len(loads) < len(self._folds):
            raise UnsuitableError

    def lines(self, items: dict[tuple[int, int], list[Node]]) -> Iterator[str]:
        g, folds = self.g, self._folds
        scopes = (g.run, g.block, self._after)
        events = [x for scope in scopes for x in scope.events]
        writer = Writer(live_nodes([*items.values(), [x.next for x in folds]], events))
        run, block, after = map(writer.scope, scopes)
        assert self._trips is not None
        trips = writer.scalar(self._trips)
        values = writer.in_one_loop([x.next for x in folds], block)
        trip = [
            *block.open.body,
            *(f"{x.name}[lane] = {v};" for x, v in zip(folds, values, strict=True)),
        ]
        widest = max(x.next.type.size for x in folds)
        fields = {place: ", ".join(map(writer.scalar, item)) for place, item in items.items()}
        yield f"static constexpr int kPatchRows = {ROWS}, kPatchColumns = {COLUMNS};"
        yield "static SNESL_INLINE bool patch("
        yield "    const Env& env, const Row* rows, const i64* starts, const i64* ranks) {"
        yield f"  constexpr int kStrip = {register_bytes() // widest};"
        yield "  i64 done = 0, count = kNever;"
        yield from indented(run.lines())
        yield f"  if (count < {trips} || !cpu::suits_a_patch({trips})) return false;"
        for fold in folds:
            type_ = fold.next.type
            identity = PRIMITIVES[fold.operator].identity(type_)
            assert identity is not None
            yield f"  {c_type(type_)} {fold.name}[kStrip];"
            yield f"  cpu::fill({fold.name}, {writer.scalar(g.constant(type_, identity))});"
        yield f"  cpu::for_each_trip<kStrip>({trips}, [&](i64 at, i64 lane) SNESL_LAMBDA {{"
        yield from indented(indented([*block.lines(), *trip]))
        yield "  });"
        yield from indented(after.lines())
        for (row, column), text in fields.items():
            yield f"  store(env, starts[{row}] + ranks[{column}], Item{{{text}}});"
        yield "  return true;"
        yield "}"

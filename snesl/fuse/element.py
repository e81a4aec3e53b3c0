"""The code that a kernel runs for a row and for each of its elements.

Everything that a thread can compute is computed, and so fused; the rest is read from a port. A
statement goes in the row's code whenever its operands are the same for the whole row.
"""

from __future__ import annotations

from collections.abc import Sequence

from snesl.fuse import ir
from snesl.fuse.ir import Level, Operand
from snesl.fuse.placement import before_last_flag
from snesl.fuse.thread import REPEATED_COST, ZERO, Shared, Thread, cost_of, literal
from snesl.stream_code import ir as flat
from snesl.stream_code.patterns import scalar_operands
from snesl.stream_code.scalars import is_constant
from snesl_runtime.plan import Role
from snesl_runtime.types import Scalar


class ElementThread(Thread):
    def __init__(self, shared: Shared, base: flat.Rate, descriptor: flat.Descriptor | None) -> None:
        super().__init__(shared)
        self._base, self._descriptor = base, descriptor
        self.row: list[ir.Statement] = []
        self.element: list[ir.Statement] = []
        # Values of a branch that the row's code computes early, and the tests that make them valid.
        self._early: dict[Operand, tuple[Operand, ...]] = {}
        self._assigned: dict[tuple[object, ...], ir.Variable] = {}

    def assign(
        self,
        rate: flat.Rate,
        type_: Scalar,
        expression: ir.Expression,
        guard: Operand | None = None,
    ) -> ir.Variable:
        """Branches have streams of their own, but one thread computes what they share just once."""
        key = (type_, expression, guard)
        if key not in self._assigned:
            self._assigned[key] = super().assign(rate, type_, expression, guard)
        return self._assigned[key]

    def _is_unconditional(self, rate: flat.Rate) -> bool:
        return rate is self._base or not flat.is_within(rate, self._base)

    def _level(self, operands: Sequence[Operand | None]) -> Level:
        return max([Level.ROW, *(x.level for x in operands if isinstance(x, ir.Variable))])

    def _append(self, rate: flat.Rate, level: Level, statement: ir.Statement) -> None:
        (self.row if level is Level.ROW else self.element).append(statement)

    def _compute(self, stream: flat.Stream) -> Operand:
        if not flat.is_within(stream.rate, self._base):
            return self.shared.uniform(stream) if stream.is_uniform else self._of_row(stream)
        if scalar_operands(stream) is not None:
            return self._scalar(stream)
        if stream.rate is not self._base:
            assert isinstance(stream, flat.Distribute)
            return self.value(before_last_flag(self.shared.b, stream))
        if isinstance(stream, flat.Segmented) and stream.descriptor == self._descriptor:
            return self._segmented(stream)
        return self._positional(stream)

    def _scalar(self, stream: flat.Stream) -> Operand:
        """In `if x > 0 then g[y - 1][x] else 0`, the row looks up `g[y - 1]` once, if it can."""
        guard = self.guard(stream.rate)
        if not isinstance(guard, ir.Variable) or guard.level is not Level.ELEMENT:
            return super()._scalar(stream)
        args = [self.value(x) for x in scalar_operands(stream) or ()]
        used = args[:2] if isinstance(stream, flat.Check) else args
        if self._level(used) is Level.ELEMENT:
            return super()._scalar(stream)
        tests = tuple(dict.fromkeys(test for x in used for test in self._early.get(x, ())))
        if isinstance(stream, flat.Check) and isinstance(args[1], ir.Variable):
            super()._scalar(stream)
            checked = self.compute(stream.rate, "select", args[1], args[0], args[0])
            return self._mark(checked, *tests, args[1])
        if isinstance(stream, flat.Load) and args[1] in self._early:
            is_safe = self.compute(stream.rate, "ne", args[0], literal(Scalar.U64, 0))
            for test in tests:
                is_safe = self.compute(stream.rate, "and", is_safe, test)
            return self._mark(
                self.assign(stream.rate, stream.type, ir.Read(args[0], args[1]), is_safe), *tests
            )
        value = super()._scalar(stream)
        if tests and isinstance(stream, flat.Join):  # Each arm is valid only where it is taken.
            return self.compute(stream.rate, "select", guard, value, value)
        return self._mark(value, *tests) if tests and self._level([value]) is Level.ROW else value

    def _mark(self, value: Operand, *tests: Operand) -> Operand:
        self._early[value] = tests
        return value

    def _of_row(self, stream: flat.Stream) -> Operand:
        match stream:
            case flat.Apply() if cost_of(stream) < REPEATED_COST:
                return self._scalar(stream)
            case flat.Check() | flat.Load() | flat.Copy():
                return self._scalar(stream)
            case flat.Position():
                return ir.ROW
            case flat.Start():
                return self._previous(stream.ends, Role.ROW, ir.ROW)
        return self.read(stream, Role.ROW, ir.ROW)

    def _segmented(self, stream: flat.Segmented) -> Operand:
        match stream:
            case flat.Distribute():
                return self.value(stream.value)
            case flat.Rank():
                return ir.RANK
            case flat.Edge():
                return _edge(stream.offset)
            case flat.Neighbour():
                role = Role.AHEAD if stream.offset > 0 else Role.ELEMENT
                is_inside = self.compute(self._base, "not", _edge(stream.offset))
                return self.read(stream.value, role, ir.POSITION, stream.offset, is_inside)
            case flat.RowBound(is_start=True):
                return self._previous(stream.ends, Role.BOUNDS, ir.ROW)
            case flat.RowBound():
                port = self.shared.inputs.open(stream.ends, Role.BOUNDS)
                return self.assign(self._base, stream.type, ir.Bound(port, ir.ROW))
        raise AssertionError(type(stream).__name__)

    def _positional(self, stream: flat.Stream) -> Operand:
        match stream:
            case flat.Position():
                return ir.POSITION
            case flat.Start():
                return self._previous(stream.ends, Role.ELEMENT, ir.POSITION)
            case flat.OnlyEntry():
                return self.shared.only_entry(stream.value)
            case flat.Pull():
                return self._pull(stream)
            case flat.Address():
                port = self.shared.inputs.open(stream.value, Role.KEEP, count=stream.ends)
                return self.assign(self._base, stream.type, ir.AddressOf(port))
        return self.read(stream, Role.ELEMENT, ir.POSITION)

    def read(
        self,
        stream: flat.Stream,
        role: Role,
        index: Operand,
        offset: int = 0,
        guard: Operand | None = None,
    ) -> Operand:
        port = self.shared.inputs.open(stream, role, looks_back=offset < 0)
        self.cost += 1
        return self.assign(self._base, stream.type, ir.Read(port, index, offset), guard)

    def _pull(self, pull: flat.Pull) -> Operand:
        port = self.shared.inputs.open(pull.value, Role.PULL, count=pull.count)
        guard = None if is_constant(pull.where, True) else self.value(pull.where)
        self.cost += 2
        return self.assign(self._base, pull.type, ir.Read(port, self.value(pull.at)), guard)

    def _previous(self, ends: flat.Stream, role: Role, index: Operand) -> Operand:
        return self.read(ends, role, index, -1, self.compute(self._base, "gt", index, ZERO))


def _edge(offset: int) -> Operand:
    return ir.IS_FIRST if offset < 0 else ir.IS_LAST

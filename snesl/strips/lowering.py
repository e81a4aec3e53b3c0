"""Lowers the statements of a kernel's element to lanes, with its functions inlined."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from snesl.fuse import ir
from snesl.strips.arithmetic import Arithmetic, Value
from snesl.strips.graph import (
    U64,
    Graph,
    Guard,
    Node,
    Scope,
    UnsuitableError,
    plain,
)
from snesl.strips.loads import Loads
from snesl.strips.survey import Survey


@dataclass
class Findings:
    """Each lowering starts from the best case, and is done again if that was wrong."""

    keeps_inside: bool  # It leaves the edges of a stencil to plain code, and so has no guards.
    has_pairs: bool = False  # Then a run starts at an even element, and has an even length.
    may_blend: bool = True
    varying: set[ir.Variable] = field(default_factory=set)  # Among the states of loops.
    # The conditions of loops that end lane by lane. Of their states, those that are read after the
    # loop, and those that are no counters.
    uneven: set[ir.Operand] = field(default_factory=set)
    read_later: set[ir.Variable] = field(default_factory=set)
    irregular: set[ir.Variable] = field(default_factory=set)
    # By their indices, the loops that read x[lane + k], and those that read x[start of lane + k].
    sliding: set[ir.Variable] = field(default_factory=set)
    walking: set[ir.Variable] = field(default_factory=set)


@dataclass(frozen=True)
class Place:
    scope: Scope
    guard: Guard = frozenset()  # Of the calls and loops around it.
    budget: int | None = None
    trips: Node | None = None  # Of the counted loops around it, in all.


class Lowering(ABC):
    def __init__(self, survey: Survey, findings: Findings) -> None:
        self.g = Graph()
        self.arithmetic = Arithmetic(self.g)
        self._loads = Loads(self.g, self.arithmetic, findings.may_blend)
        self._survey, self._findings = survey, findings
        self._values: dict[ir.Variable, Value] = {}
        self._row, self._names = "row", 0

    def _item(
        self,
        kernel: ir.Kernel,
        item: Sequence[ir.Operand],
        coordinates: dict[ir.Variable, Value],
        row: str,
    ) -> list[Node]:
        """No element is at an edge of its row."""
        edges = dict.fromkeys((ir.IS_FIRST, ir.IS_LAST), Value(self.g.false))
        self._values, self._row = coordinates | edges, row
        self._block(kernel.element, Place(self.g.run))
        return [self._value(x).node for x in item]

    def _value(self, operand: ir.Operand) -> Value:
        if isinstance(operand, ir.Literal):
            number = (float if operand.type.is_float else ast.literal_eval)(operand.text)
            return self.arithmetic.of(self.g.constant(operand.type, number))
        if operand.level is ir.Level.ELEMENT:
            return self._values[operand]
        holder = "env" if operand.level is ir.Level.SETUP else self._row
        return self.arithmetic.of(self.g.native(f"{holder}.{operand.name}", operand.type))

    def _tests(self, guard: ir.Operand | None) -> Guard:
        tests = self.g.conjuncts(self._value(guard).node if guard else self.g.true)
        return self.arithmetic.open(tests)

    def _require(self, check: ir.Require, place: Place) -> None:
        value, ok = self._value(check.value), self._value(check.ok).node
        if self._findings.keeps_inside and ok is not self.g.false:
            self._findings.keeps_inside = self.arithmetic.keep_inside(self._tests(check.guard))
        guard = place.guard | self._tests(check.guard)
        self._values[check.target] = self.arithmetic.checked(value, ok, guard)

    def _block(self, block: ir.Block, place: Place) -> None:
        for statement in block:
            match statement:
                case ir.Assign():
                    self._values[statement.target] = self._assigned(statement, place)
                case ir.Require():
                    self._require(statement, place)
                case ir.Invoke():
                    self._invoke(statement, place)
                case ir.Loop():
                    self._counted_loop(statement, place)
                case ir.While():
                    self._open_loop(statement, place)
                case _:
                    raise UnsuitableError

    def _assigned(self, statement: ir.Assign, place: Place) -> Value:
        own, target = self._tests(statement.guard), statement.target
        match statement.expression:
            case ir.Compute(primitive, args):
                is_index, values = target in self._survey.indices, [*map(self._value, args)]
                return self.arithmetic.apply(primitive, values, place.guard | own, is_index)
            case ir.Read() as read:
                return self.arithmetic.of(self._read(statement, read, own, place))
        raise UnsuitableError

    def _read(self, load: ir.Assign, read: ir.Read, own: Guard, place: Place) -> Node:
        target = load.target
        g, index, guard = self.g, self._value(read.index), place.guard | own
        if isinstance(read.source, str):
            address = Value(g.native(f"reinterpret_cast<u64>(env.{read.source})", U64))
            offset = self.arithmetic.of(g.integer(read.offset))
            index = self.arithmetic.apply("add", [index, offset], guard, False)
        else:
            address = self._value(read.source)
            if self._survey.is_checked(load, read.index):
                return self._loads.load(target.type, address, index, guard, plain(guard), g.run)
        needed = own | {x for x in place.guard if not x.varies}
        return self._loads.load(target.type, address, index, guard, needed, place.scope)

    def _invoke(self, call: ir.Invoke, place: Place) -> None:
        code = self._survey.functions[call.function]
        self._values.update(zip(code.parameters, [*map(self._value, call.args)], strict=True))
        guard, budget = place.guard | self._tests(call.guard), code.budget or place.budget
        self._block(code.body, replace(place, guard=guard, budget=budget))
        results = [*map(self._value, code.results), Value(self.g.false)]  # It never gives up.
        self._values.update(zip(call.targets, results, strict=False))

    @abstractmethod
    def _counted_loop(self, loop: ir.Loop, place: Place) -> None: ...

    @abstractmethod
    def _open_loop(self, loop: ir.While, place: Place) -> None: ...

    def _name(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def _state(self, name: str, variable: ir.Variable, varies: bool, scope: Scope) -> Node:
        text = f"{name}[lane]" if varies else name
        node = self.g.native(text, variable.type, scope=scope, varies=varies)
        self._values[variable] = self.arithmetic.of(node)
        return node

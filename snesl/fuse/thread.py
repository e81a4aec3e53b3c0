"""Turns scalar stream code into the statements that one thread runs.

A branch becomes a guard on its costly and unsafe statements, and a select of its results.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from snesl import failures
from snesl.fuse import ir
from snesl.fuse.ir import Level, Operand, Variable
from snesl.fuse.ports import Inputs
from snesl.primitives import PRIMITIVES, Value
from snesl.source import Span
from snesl.stream_code import ir as flat
from snesl.stream_code.builder import Builder
from snesl_runtime.plan import Role, Site
from snesl_runtime.types import Scalar

# In additions. Below the first, work is done rather than branched around; below the second, it is
# repeated rather than stored.
GUARDED_COST = 10
REPEATED_COST = 21
_RECURSION_COST = 1 << 12


def literal(type_: Scalar, value: Value) -> ir.Literal:
    return ir.Literal(type_, repr(value))


ZERO, ONE = literal(Scalar.I64, 0), literal(Scalar.I64, 1)
FALSE, TRUE = literal(Scalar.BOOL, False), literal(Scalar.BOOL, True)


def cost_of(stream: flat.Apply) -> int:
    primitive = PRIMITIVES[stream.primitive]
    is_by_constant = primitive.failure and isinstance(stream.args[-1], flat.Constant)
    return 4 if is_by_constant and stream.type.is_integer else primitive.cost


@dataclass(slots=True)
class Shared:
    """What all the code of one kernel has in common."""

    b: Builder
    lower: Callable[[Shared, flat.Function, bool], tuple[ir.Function, int]]
    is_seated: bool = False  # Whether its threads update a table themselves.
    inputs: Inputs = field(default_factory=Inputs)
    setup: list[ir.Statement] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    origins: dict[Span, None] = field(default_factory=dict)
    functions: dict[tuple[flat.Function, bool], tuple[ir.Function, int]] = field(
        default_factory=dict
    )
    _uniforms: dict[flat.Stream, Operand] = field(default_factory=dict)
    _recursions: dict[flat.Recursive, str] = field(default_factory=dict)
    _variables: int = 0

    def variable(self, type_: Scalar, level: Level) -> Variable:
        self._variables += 1
        return Variable(f"v{self._variables}", type_, level)

    def site(self, node: flat.Node, template: str, types: Sequence[Scalar] = ()) -> int:
        assert node.origin is not None
        self.sites.append(Site(node.origin.place, template, tuple(t is Scalar.U64 for t in types)))
        return len(self.sites)

    def note(self, node: flat.Node) -> None:
        if node.origin:
            self.origins[node.origin] = None

    def uniform(self, stream: flat.Stream) -> Operand:
        if isinstance(stream, flat.Constant):
            return literal(stream.type, stream.value)
        if isinstance(stream, flat.Workers) and stream not in self._uniforms:
            self._uniforms[stream] = self._set_up(stream.type, ir.Workers())
        if stream not in self._uniforms:
            is_cheap = isinstance(stream, flat.Apply) and cost_of(stream) < REPEATED_COST
            if isinstance(stream, flat.Apply) and is_cheap and stream.rate is self.b.top:
                args = tuple([self.uniform(arg) for arg in stream.args])
                self._uniforms[stream] = self._set_up(
                    stream.type, ir.Compute(stream.primitive, args)
                )
            else:
                self._uniforms[stream] = self.only_entry(stream)
        return self._uniforms[stream]

    def take_seat(self) -> None:
        """As for a thread that shares everything. A skeleton may know better."""
        self.is_seated = True
        defaults = (ZERO, TRUE, FALSE, literal(Scalar.U64, 0))
        for variable, x in zip(ir.SEAT, defaults, strict=True):
            self.setup.append(ir.Assign(variable, ir.Compute("select", (TRUE, x, x))))

    def only_entry(self, stream: flat.Stream) -> Operand:
        return self._set_up(stream.type, ir.Read(self.inputs.open(stream, Role.UNIFORM), ZERO))

    def _set_up(self, type_: Scalar, expression: ir.Expression) -> Operand:
        target = self.variable(type_, Level.SETUP)
        self.setup.append(ir.Assign(target, expression))
        return target

    def function(self, function: flat.Function, is_lone: bool = False) -> tuple[str, int]:
        """Its name in this kernel, and its cost. No vector loop runs a caller that `is_lone`."""
        if isinstance(function, flat.Recursive):
            return self._recursive(function), _RECURSION_COST
        key = function, is_lone and function.is_inlined
        if key not in self.functions:
            code, cost = self.lower(self, *key)
            self.functions[key] = replace(code, name=f"f{len(self.functions)}"), cost
        code, cost = self.functions[key]
        return code.name, cost

    def _recursive(self, function: flat.Recursive) -> str:
        if function not in self._recursions:
            self._recursions[function] = name = f"r{len(self._recursions)}"
            code, _ = self.lower(self, self.b.definitions[function.key], False)
            code = replace(code, name=name, is_inlined=False, is_recursive=True)
            self.functions[function, False] = code, _RECURSION_COST
        return self._recursions[function]

    def depth_site(self, call: flat.Call) -> int:
        """For a call that may be pushed on the stack of a recursion; else 0."""
        if isinstance(call.function, flat.Recursive):
            return self.site(call, failures.too_deep(call.function.name))
        if not self._recursions:
            return 0
        return self.site(call, failures.too_deep([*self._recursions][-1].name))


class Thread(ABC):
    """The code of one C++ function, or of a row's and its elements'."""

    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self.cost, self.is_lone = 0, False
        self._values: dict[flat.Stream, Operand] = {}
        self._guards: dict[flat.Rate, Operand] = {}
        self._calls: dict[flat.Call, tuple[Variable, ...]] = {}

    @abstractmethod
    def _compute(self, stream: flat.Stream) -> Operand: ...

    @abstractmethod
    def _is_unconditional(self, rate: flat.Rate) -> bool: ...

    @abstractmethod
    def _level(self, operands: Sequence[Operand | None]) -> Level: ...

    @abstractmethod
    def _append(self, rate: flat.Rate, level: Level, statement: ir.Statement) -> None: ...

    def value(self, stream: flat.Stream) -> Operand:
        if isinstance(stream, flat.Constant | flat.Workers):
            return self.shared.uniform(stream)
        if stream not in self._values:
            self._values[stream] = self._compute(stream)
        return self._values[stream]

    def guard(self, rate: flat.Rate) -> Operand | None:
        """Whether the thread has a row of this rate; None where it always has."""
        if self._is_unconditional(rate):
            return None
        assert isinstance(rate, flat.Flagged)
        if rate not in self._guards:
            outer, flag = self.guard(rate.rows), self.value(rate.flag)
            self._guards[rate] = self.compute(rate.rows, "and", outer, flag) if outer else flag
        return self._guards[rate]

    def assign(
        self,
        rate: flat.Rate,
        type_: Scalar,
        expression: ir.Expression,
        guard: Operand | None = None,
    ) -> Variable:
        target = self.shared.variable(type_, self._level([*ir.used_by(expression), guard]))
        self._append(rate, target.level, ir.Assign(target, expression, guard))
        return target

    def compute(
        self, rate: flat.Rate, primitive: str, *args: Operand, guard: Operand | None = None
    ) -> Variable:
        type_ = PRIMITIVES[primitive].result_type(tuple(arg.type for arg in args))
        assert type_ is not None, (primitive, args)
        return self.assign(rate, type_, ir.Compute(primitive, args), guard)

    def or_else(self, rate: flat.Rate, stream: flat.Stream, otherwise: Operand) -> Operand:
        """The stream's value where the thread has a row of this rate."""
        value, guard = self.value(stream), self.guard(rate)
        return self.compute(rate, "select", guard, value, otherwise) if guard else value

    def require(
        self, rate: flat.Rate, value: Operand, ok: Operand, site: int, shown: Sequence[Operand]
    ) -> Variable:
        guard = self.guard(rate)
        target = self.shared.variable(value.type, self._level([value, ok, *shown, guard]))
        self._append(rate, target.level, ir.Require(target, value, ok, site, tuple(shown), guard))
        return target

    def _is_skipped(self, stream: flat.Stream) -> bool:
        """Whether harmless work is left undone where the thread has no row of its rate."""
        return isinstance(stream, flat.Apply) and cost_of(stream) >= GUARDED_COST

    def _scalar(self, stream: flat.Stream) -> Operand:
        rate, value = stream.rate, self.value
        self.shared.note(stream)
        self.cost += cost_of(stream) if isinstance(stream, flat.Apply) else 1
        match stream:
            case flat.Apply():
                args = [value(arg) for arg in stream.args]
                guard = self.guard(rate) if self._is_skipped(stream) else None
                return self.compute(rate, stream.primitive, *args, guard=guard)
            case flat.Check():
                shown = [value(x) for x in stream.shown]
                site = self.shared.site(stream, stream.template, [x.type for x in shown])
                return self.require(rate, value(stream.value), value(stream.ok), site, shown)
            case flat.Load():
                read = ir.Read(value(stream.address), value(stream.index))
                return self.assign(rate, stream.type, read, self.guard(rate))
            case flat.Put():
                write = ir.Write(value(stream.address), value(stream.index), value(stream.value))
                return self.assign(rate, stream.type, write, self.guard(rate))
            case flat.Copy():
                return value(stream.value)
            case flat.Join():
                arms = value(stream.taken.flag), value(stream.then), value(stream.otherwise)
                guard = self.guard(rate) if self._is_skipped(stream) else None
                return self.compute(rate, "select", *arms, guard=guard)
            case flat.Pick(source=flat.Call() as call):
                return self.invoke(call)[stream.index]
        raise AssertionError(f"a thread cannot compute a {type(stream).__name__}")

    def invoke(self, call: flat.Call) -> tuple[Variable, ...]:
        if call not in self._calls:
            args, guard = tuple([self.value(arg) for arg in call.args]), self.guard(call.rate)
            name, cost = self.shared.function(call.function, self.is_lone)
            # Equal elements each make their own deposits.
            level = Level.ELEMENT if self.shared.is_seated else self._level([*args, guard])
            targets = tuple(self.shared.variable(t, level) for t in call.function.result_types)
            site = self.shared.depth_site(call)
            self._append(call.rate, level, ir.Invoke(targets, name, args, guard, site))
            self._calls[call] = targets
            self.cost += cost
        return self._calls[call]

"""Finds a test on a whole run of elements that makes the checks of each one needless.

Element:  require(i + 1 < n); x[i + 1]
Proof:    lt(add(range of i, exactly(1)), exactly(n))

A back end may evaluate the proof for a run, and where it holds leave the checks out, which lets the
loop vectorise. There is a proof only if it covers every check: one is enough to keep a loop scalar.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from snesl.fuse import ir
from snesl.fuse.ir import Operand, RangeStep
from snesl_runtime.types import Scalar

_ARITHMETIC = ("add", "sub", "mul", "div", "quot", "mod", "min", "max", "select")
_LARGEST_BOUNDED = 2  # In bytes: a table is seldom long enough for all the values of a wider type.


class _NoProofError(Exception):
    pass


def find_proof(
    element: ir.Block, functions: Iterable[ir.Function]
) -> tuple[ir.Proof | None, ir.Block]:
    """Also the element's code, with the shortcuts that the proof allows."""
    prover = _Prover({function.name: function for function in functions})
    try:
        prover.walk(element)
    except _NoProofError:
        return None, element
    if not prover.claims:
        return None, element
    element = prover.with_shortcuts(element)
    return ir.Proof(tuple(prover.steps), tuple(prover.claims)), element


class _Prover:
    def __init__(self, functions: dict[str, ir.Function]) -> None:
        self._functions = functions
        self._ranges: dict[Operand, int] = {}
        self._definitions: dict[Operand, ir.Compute] = {}
        self._actuals: dict[Operand, Operand] = {}
        self._harmless: set[str] = set()
        self.steps: dict[RangeStep, int] = {}
        self.claims: dict[int, None] = {}

    def walk(self, block: ir.Block) -> None:
        for statement in block:
            match statement:
                case ir.Assign(expression=ir.Compute() as compute):
                    self._definitions[statement.target] = compute
                case ir.Require():
                    if isinstance(
                        statement.ok, ir.Literal
                    ):  # An `assert`, which its guard decides.
                        raise _NoProofError
                    self._claim(statement.ok)
                    self._actuals[statement.target] = statement.value
                case ir.Invoke():
                    self._enter(self._functions[statement.function], statement.args)
                case ir.While():
                    raise _NoProofError
                case ir.Loop():
                    self._ranges[statement.index] = self._step(
                        "below", self._range(statement.trips)
                    )
                    self.walk(statement.body)

    def with_shortcuts(self, block: ir.Block) -> ir.Block:
        """A checked load needs no guard, and a clamp on its index is claimed to do nothing. Its
        neighbours are then read as one vector."""
        checks: dict[Operand, ir.Require] = {
            x.target: x for x in block if isinstance(x, ir.Require)
        }
        shortcuts: dict[Operand, ir.Expression | Operand] = {}
        for statement in block:
            match statement:
                case ir.Assign(expression=ir.Read(ir.Variable() as address, index) as read):
                    terms = (checks[x] for x in self._terms(index) if x in checks)
                    checked = [x for x in terms if self._is(x.ok, "lt")]
                    for check in checked:
                        self._unclamp(check.value, shortcuts)
                    is_safe = any(ir.vouches_for(x, statement) for x in checked)
                    if is_safe and statement.guard and ir.is_fixed(address):
                        self._claim(address)  # That of a row outside the branch may be null.
                        self._claim_row_branches(statement.guard)
                        shortcuts[statement.target] = read
        return tuple(
            replace(x, proved=shortcuts.get(x.target)) if isinstance(x, ir.Assign) else x
            for x in block
        )

    def _claim_row_branches(self, guard: Operand) -> None:
        """A row outside a branch has skipped its checks, so the length of a slice may be wild."""
        if ir.is_fixed(guard):
            self._claim(guard)
        elif self._is(guard, "and"):
            for part in self._definitions[guard].args:
                self._claim_row_branches(part)

    def _is(self, value: Operand | None, *primitives: str) -> bool:
        return value in self._definitions and self._definitions[value].primitive in primitives

    def _terms(self, index: Operand) -> tuple[Operand, ...]:
        return self._definitions[index].args if self._is(index, "add") else (index,)

    def _unclamp(self, index: Operand, shortcuts: dict[Operand, ir.Expression | Operand]) -> None:
        clamps: list[tuple[Operand, Operand, Operand]] = []
        while self._is(index, "min", "max") and index.type is Scalar.I64:
            inner, limit = sorted(self._definitions[index].args, key=ir.is_fixed)
            if not ir.is_fixed(limit):
                return
            clamps.append((index, inner, limit))
            index = inner
        if self._unshifted(index) in (ir.RANK, ir.POSITION):
            for clamp, inner, limit in clamps:
                pair = (inner, limit) if self._is(clamp, "min") else (limit, inner)
                self.claims[self._step("le", *map(self._range, pair))] = None
                shortcuts[clamp] = inner

    def _unshifted(self, value: Operand) -> Operand:
        """What it is, but for sums with values that are the same for the whole row."""
        while self._is(value, "add", "sub"):
            a, b = self._definitions[value].args
            if not ir.is_fixed(b) and not (ir.is_fixed(a) and self._is(value, "add")):
                break
            value = a if ir.is_fixed(b) else b
        return value

    def _enter(self, function: ir.Function, args: tuple[Operand, ...]) -> None:
        if function.name in self._harmless:
            return
        if function.budget is not None or function.is_recursive:
            raise _NoProofError
        self._actuals.update(zip(function.parameters, args, strict=True))
        for statement in ir.statements(function.body):  # They may differ from the last call's.
            for variable in ir.defined_by(statement):
                self._ranges.pop(variable, None)
        self.walk(function.body)
        if not self._can_fail(function):
            self._harmless.add(function.name)
        elif not function.is_inlined:
            raise _NoProofError

    def _can_fail(self, function: ir.Function) -> bool:
        return any(
            isinstance(x, ir.Require)
            or (isinstance(x, ir.Invoke) and x.function not in self._harmless)
            for x in ir.statements(function.body)
        )

    def _claim(self, ok: Operand) -> None:
        match self._definitions.get(ok):
            case ir.Compute("and", parts):
                for part in parts:
                    self._claim(part)
            case ir.Compute("lt" | "le" as comparison, (a, b)):
                self.claims[self._step(comparison, self._range(a), self._range(b))] = None
            case _ if ir.is_fixed(ok):
                zero = self._step("exactly", ir.Literal(Scalar.I64, "0"))
                self.claims[self._step("lt", zero, self._range(ok))] = None
            case _:
                raise _NoProofError

    def _step(self, operation: str, *args: int | Operand) -> int:
        return self.steps.setdefault(RangeStep(operation, args), len(self.steps))

    def _range(self, value: Operand) -> int:
        """The step that bounds an integer, read as an i64."""
        if value in self._actuals:
            return self._range(self._actuals[value])
        if value not in self._ranges:
            self._ranges[value] = self._bounded(value)
        return self._ranges[value]

    def _bounded(self, value: Operand) -> int:
        if value.type.is_float:
            raise _NoProofError
        if value in (ir.POSITION, ir.RANK):
            return self._step("given", value)
        if ir.is_fixed(value):
            return self._step("exactly", value)
        if value.type.size <= _LARGEST_BOUNDED:
            low, high = (0, 1) if value.type is Scalar.BOOL else value.type.bounds
            ends = (self._step("exactly", ir.Literal(Scalar.I64, str(x))) for x in (low, high))
            return self._step("select", *ends)
        match self._definitions.get(value):
            case ir.Compute("to_i64" | "to_u64", (source,)):
                return self._range(source)
            case ir.Compute(name, args) if name in _ARITHMETIC and value.type is Scalar.I64:
                return self._step(name, *[self._range(arg) for arg in args[name == "select" :]])
        raise _NoProofError

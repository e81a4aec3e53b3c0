"""Uses a kernel's proof to drop the special cases of conversions and logarithms.

Element:  x = to_f64(i + 1); log(x)
Proof:    1 <= i + 1 < 2^51
Proved:   x = _small_to_f64(i + 1); _normal_log(x)

The bits are the same, in two thirds of the instructions. A run for which the proof fails is scalar,
so this only takes integers that are a position or a rank, and a shift that is the same for the row.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from snesl.fuse import ir
from snesl.fuse.ir import Operand
from snesl.fuse.ranges import find_proof
from snesl.primitives.ordinary import SMALL_LIMIT
from snesl_runtime.types import Scalar

_NORMAL = 2.0**120  # Leaves every float type some room for rounding, either way.
_GROWING: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "mul": operator.mul,
    "fma": lambda a, b, c: a * b + c,
    "sqrt": math.sqrt,
}


@dataclass(frozen=True, slots=True)
class _Positive:
    """Bounds on a float, provided that some integers are at least 1."""

    low: float
    high: float
    integers: tuple[Operand, ...] = ()


def prove(
    element: ir.Block, functions: Sequence[ir.Function], has_one_row: bool
) -> tuple[ir.Proof | None, ir.Block]:
    """As `find_proof`. Among rows, which may be short, conversions alone are not worth a proof."""
    finder = _Finder(element)
    if finder.positive or (finder.small and has_one_row):
        checks = [x for each in finder.small for x in _is_small(each)]
        checks += [x for each in finder.positive for x in _check("le", _integer(1), each)]
        proof, proved = find_proof((*element, *checks), functions)
        if proof:
            return proof, tuple(map(finder.with_shortcut, proved[: len(element)]))
    return find_proof(element, functions)


def _integer(value: int) -> Operand:
    return ir.Literal(Scalar.I64, str(value))


def _is_small(integer: Operand) -> ir.Block:
    moved = ir.Variable(f"moved {integer}", Scalar.I64, ir.Level.ELEMENT)
    move = ir.Assign(moved, ir.Compute("add", (integer, _integer(SMALL_LIMIT))))
    return (move, *_check("lt", moved, _integer(2 * SMALL_LIMIT)))


def _check(comparison: str, a: Operand, b: Operand) -> ir.Block:
    """It is only there to be proved."""
    test = ir.Compute(comparison, (a, b))
    ok, checked = (ir.Variable(f"{x} {test}", Scalar.BOOL, ir.Level.ELEMENT) for x in "ab")
    return ir.Assign(ok, test), ir.Require(checked, ok, ok, 0, ())


class _Finder:
    def __init__(self, element: ir.Block) -> None:
        self._shifted: set[Operand] = {ir.POSITION, ir.RANK}
        self._floats: dict[Operand, _Positive] = {}
        self.small: list[Operand] = []  # What is claimed of integers.
        self.positive: list[Operand] = []
        self.shortcuts: dict[Operand, ir.Compute] = {}
        for statement in element:
            match statement:
                case ir.Assign(target, ir.Compute() as compute, None):
                    self._note(target, compute)

    def with_shortcut(self, statement: ir.Statement) -> ir.Statement:
        if isinstance(statement, ir.Assign) and statement.target in self.shortcuts:
            return replace(statement, proved=self.shortcuts[statement.target])
        return statement

    def _note(self, target: ir.Variable, compute: ir.Compute) -> None:
        name, args = compute.primitive, compute.args
        if name in ("add", "sub") and self._is_shift(*args):
            self._shifted.add(target)
        elif name in ("to_f32", "to_f64") and args[0] in self._shifted:
            self.small += args
            self.shortcuts[target] = ir.Compute(f"_small_{name}", args)
            self._floats[target] = _Positive(1, SMALL_LIMIT, args)
        elif name == "log" and args[0] in self._floats:
            self.positive += self._floats[args[0]].integers
            self.shortcuts[target] = ir.Compute("_normal_log", args)
        elif target.type.is_float and (bounds := self._bounds(name, args)):
            self._floats[target] = bounds

    def _is_shift(self, *args: Operand) -> bool:
        moving = [x for x in args if not ir.is_fixed(x)]
        return len(moving) == 1 and moving[0] in self._shifted

    def _bounds(self, name: str, args: Sequence[Operand]) -> _Positive | None:
        known = [x for x in map(self._known, args) if x]
        if name not in _GROWING or len(known) < len(args):
            return None
        low, high = (
            _GROWING[name](*(x.low for x in known)),
            _GROWING[name](*(x.high for x in known)),
        )
        integers = tuple(i for x in known for i in x.integers)
        return _Positive(low, high, integers) if low > 1 / _NORMAL and high < _NORMAL else None

    def _known(self, value: Operand) -> _Positive | None:
        if isinstance(value, ir.Literal) and value.type.is_float and float(value.text) > 0:
            return _Positive(float(value.text), float(value.text))
        return self._floats.get(value)

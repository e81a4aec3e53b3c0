"""Every scalar primitive. Most have their C++ in `include/common/scalar.hpp` and `maths.hpp`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from snesl import failures
from snesl.primitives import numbers
from snesl.primitives.numerals import NUMERALS
from snesl.primitives.ordinary import ORDINARY
from snesl.primitives.primitive import Failure, Primitive, Signature, Types
from snesl_runtime.types import Scalar

SCALARS = tuple(Scalar)
INTEGERS = tuple(t for t in Scalar if t.is_integer)
FLOATS = tuple(t for t in Scalar if t.is_float)
NUMBERS = INTEGERS + FLOATS
BOOLS = (Scalar.BOOL,)


def _uniform(arity: int, domain: Types, result: Scalar | None = None) -> Signature:
    """Arguments of one type, which is also the result's unless that is given."""

    def result_type(types: Types) -> Scalar | None:
        return (result or types[0]) if types.count(types[0]) == arity else None

    return Signature(arity, domain, result_type)


def _power_type(types: Types) -> Scalar | None:
    base, exponent = types
    return base if base is exponent or (base.is_float and exponent.is_integer) else None


def _select_type(types: Types) -> Scalar | None:
    return types[1] if types[1] is types[2] else None


_DIVISION = Failure(
    failures.DIVISION, "ne", lambda types: types[0].is_integer, lambda values: values[1] == 0
)
_NEGATIVE_POWER = Failure(
    failures.NEGATIVE_POWER, "ge", lambda types: types[0].is_signed, lambda values: values[1] < 0
)

_hidden = partial(Primitive, public=False)
_monoid = partial(Primitive, commutes=True)
_hidden_monoid = partial(Primitive, public=False, commutes=True)
_ONE_NUMBER, _TWO_NUMBERS = _uniform(1, NUMBERS), _uniform(2, NUMBERS)
_ONE_INTEGER, _TWO_INTEGERS = _uniform(1, INTEGERS), _uniform(2, INTEGERS)
_ONE_FLOAT, _TWO_BOOLS = _uniform(1, FLOATS), _uniform(2, BOOLS)
_FLOAT_TEST = _uniform(1, FLOATS, Scalar.BOOL)

_ARITHMETIC = (
    _hidden_monoid("add", _TWO_NUMBERS, lambda _, a, b: a + b, neutral=lambda _: 0),
    _hidden_monoid("mul", _TWO_NUMBERS, lambda _, a, b: a * b, neutral=lambda _: 1),
    _hidden("sub", _TWO_NUMBERS, lambda _, a, b: a - b),
    _hidden("neg", _ONE_NUMBER, lambda _, a: -a),
    _hidden("fma", _uniform(3, FLOATS), numbers.fused_multiply_add),
    _hidden("div", _TWO_NUMBERS, numbers.divide, cost=10, failure=_DIVISION),
    _hidden("mod", _TWO_NUMBERS, numbers.modulo, cost=12, failure=_DIVISION),
    Primitive("quot", _TWO_NUMBERS, numbers.quotient, cost=10, failure=_DIVISION),
    Primitive("rem", _TWO_NUMBERS, numbers.remainder, cost=12, failure=_DIVISION),
    _hidden(
        "pow",
        Signature(2, NUMBERS, _power_type),
        numbers.power,
        cost=60,
        exact=False,
        failure=_NEGATIVE_POWER,
    ),
    _monoid("min", _uniform(2, SCALARS), numbers.minimum, neutral=numbers.greatest),
    _monoid("max", _uniform(2, SCALARS), numbers.maximum, neutral=numbers.least),
    Primitive("abs", _ONE_NUMBER, lambda _, a: abs(a)),
    Primitive("sign", _ONE_NUMBER, numbers.sign, cost=2),
    Primitive("floor", _ONE_FLOAT, lambda _, a: numbers.to_whole(math.floor, a)),
    Primitive("ceil", _ONE_FLOAT, lambda _, a: numbers.to_whole(math.ceil, a)),
    Primitive("round", _ONE_FLOAT, lambda _, a: numbers.to_whole(round, a)),
    Primitive("sqrt", _ONE_FLOAT, numbers.real(math.sqrt), cost=10),
    Primitive("isnan", _FLOAT_TEST, lambda _, a: math.isnan(a), native="snesl::is_nan({})"),
    Primitive("isinf", _FLOAT_TEST, lambda _, a: math.isinf(a), native="snesl::is_inf({})"),
    Primitive("random", _uniform(2, (Scalar.I64,), Scalar.F64), numbers.random, cost=20),
)

_LOGIC = (
    Primitive("not", _uniform(1, BOOLS), lambda _, a: not a, native="(!{})"),
    _hidden_monoid(
        "and", _TWO_BOOLS, lambda _, a, b: a & b, neutral=lambda _: True, native="bool({} & {})"
    ),
    _hidden_monoid(
        "or", _TWO_BOOLS, lambda _, a, b: a | b, neutral=lambda _: False, native="bool({} | {})"
    ),
    _hidden("select", Signature(3, BOOLS, _select_type), lambda _, c, a, b: a if c else b),
    # Of a width, and two ways to one value, of which the first needs the width to be known. Empty
    # rows take the second, since they have no element to check the row's index.
    _hidden(
        "if_regular",
        _uniform(3, (Scalar.I64,)),
        lambda _, width, a, b: a if width > 0 else b,
        native="({} > 0 ? {} : {})",
    ),
)

_BITS = (
    _monoid("band", _TWO_INTEGERS, lambda _, a, b: a & b, neutral=lambda _: -1),
    _monoid("bor", _TWO_INTEGERS, lambda _, a, b: a | b, neutral=lambda _: 0),
    _monoid("bxor", _TWO_INTEGERS, lambda _, a, b: a ^ b, neutral=lambda _: 0),
    Primitive("bnot", _ONE_INTEGER, lambda _, a: ~a),
    Primitive("shl", _TWO_INTEGERS, numbers.shift_left),
    Primitive("shr", _TWO_INTEGERS, numbers.shift_right),
    Primitive("popcount", _ONE_INTEGER, numbers.popcount, cost=2),
    Primitive(
        "_ordinal",
        _uniform(1, SCALARS, Scalar.U64),
        numbers.ordinal,
        cost=4,
        native="snesl::ordinal({})",
    ),
)


def _comparison(name: str, symbol: str, meaning: Callable[..., bool]) -> Primitive:
    signature, commutes = _uniform(2, SCALARS, Scalar.BOOL), name in ("eq", "ne")
    return _hidden(name, signature, meaning, commutes=commutes, native=f"({{}} {symbol} {{}})")


_COMPARISONS = (
    _comparison("eq", "==", lambda _, a, b: a == b),
    _comparison("ne", "!=", lambda _, a, b: a != b),
    _comparison("lt", "<", lambda _, a, b: a < b),
    _comparison("le", "<=", lambda _, a, b: a <= b),
    _comparison("gt", ">", lambda _, a, b: a > b),
    _comparison("ge", ">=", lambda _, a, b: a >= b),
)


def _conversion(target: Scalar) -> Primitive:
    signature = _uniform(1, SCALARS, target)
    return _hidden(f"to_{target.value}", signature, lambda _, a: numbers.convert(target, a))


def _real(name: str, function: Callable[..., float], cost: int, arity: int = 1) -> Primitive:
    return Primitive(name, _uniform(arity, FLOATS), numbers.real(function), cost=cost, exact=False)


_MATHS = (
    _real("rsqrt", numbers.reciprocal_sqrt, 15),
    _real("exp", math.exp, 20),
    _real("log", math.log, 25),
    _real("log2", math.log2, 30),
    _real("log10", math.log10, 30),
    _real("sin", math.sin, 30),
    _real("cos", math.cos, 30),
    _real("tan", math.tan, 45),
    _real("asin", math.asin, 35),
    _real("acos", math.acos, 35),
    _real("atan", math.atan, 40),
    _real("atan2", math.atan2, 50, arity=2),
    _real("sinh", math.sinh, 45),
    _real("cosh", math.cosh, 35),
    _real("tanh", math.tanh, 40),
    _real("erf", math.erf, 60),
)

_CONVERSIONS = tuple(map(_conversion, Scalar))

PRIMITIVES: dict[str, Primitive] = {
    primitive.name: primitive
    for primitive in _ARITHMETIC
    + _LOGIC
    + _BITS
    + _COMPARISONS
    + _CONVERSIONS
    + _MATHS
    + NUMERALS
    + ORDINARY
}

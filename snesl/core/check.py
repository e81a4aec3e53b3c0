"""Checks that core is well scoped and well typed. A failure here is a bug in the compiler."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias, assert_never

from snesl.core import ir
from snesl.core.ir import Operation
from snesl.primitives import PRIMITIVES, convert
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Type, Vector, is_eager, members

Scope: TypeAlias = Mapping[str, Type]
INT, BOOL, CHAR = Scalar.I64, Scalar.BOOL, Scalar.CHAR


class MalformedCore(AssertionError):
    def __init__(self, expr: ir.Expr, problem: str) -> None:
        super().__init__(expr.span.place.report(f"{type(expr).__name__} in core: {problem}"))


def check(program: ir.Program) -> None:
    if missing := set(program.entries) - program.functions.keys():
        raise AssertionError(f"entries without a function: {sorted(missing)}")
    checker = _Checker(program.functions)
    for function in program.functions.values():
        for parameter in function.parameters:
            if parameter.default is not None:
                checker.expect(parameter.default, {}, parameter.type)
        checker.type_of(function.body, {p.name: p.type for p in function.parameters})


def _require(expr: ir.Expr, holds: bool, problem: str) -> None:
    if not holds:
        raise MalformedCore(expr, problem)


def _eager_part(scope: Scope) -> dict[str, Type]:
    return {name: type_ for name, type_ in scope.items() if is_eager(type_)}


class _Checker:
    def __init__(self, functions: Mapping[str, ir.Function]) -> None:
        self._functions = functions

    def expect(self, expr: ir.Expr, scope: Scope, wanted: Type) -> None:
        if self.type_of(expr, scope) != wanted:
            raise MalformedCore(expr, f"{expr.type} stands where {wanted} is needed")

    def type_of(self, expr: ir.Expr, scope: Scope) -> Type:
        derived = self._derive(expr, scope)
        if derived != expr.type:
            raise MalformedCore(expr, f"it claims {expr.type}, but its parts give {derived}")
        return expr.type

    def _types(self, exprs: tuple[ir.Expr, ...], scope: Scope) -> list[Type]:
        return [self.type_of(expr, scope) for expr in exprs]

    def _element(self, expr: ir.Expr, scope: Scope) -> Type:
        type_ = self.type_of(expr, scope)
        if not isinstance(type_, Sequence):
            raise MalformedCore(expr, f"{type_} stands where a sequence is needed")
        return type_.element

    def _derive(self, expr: ir.Expr, scope: Scope) -> Type | None:
        """The type that the parts of `expr` give it, or None if they do not fit."""
        match expr:
            case ir.Literal():
                return expr.type if _is_value_of(expr.value, expr.type) else None
            case ir.Text():
                return Vector(CHAR)
            case ir.Variable():
                _require(expr, expr.name in scope, f"`{expr.name}` is not in scope")
                return scope[expr.name]
            case ir.Let():
                inner = dict(scope)
                for binding in expr.bindings:
                    inner[binding.name] = self.type_of(binding.value, inner)
                return self.type_of(expr.body, inner)
            case ir.If():
                self.expect(expr.condition, scope, BOOL)
                self.expect(expr.otherwise, scope, expr.type)
                return self.type_of(expr.then, scope)
            case ir.Construct():
                return expr.type if self._types(expr.parts, scope) == _parts(expr.type) else None
            case ir.Project():
                whole = self.type_of(expr.value, scope)
                return members(whole).get(expr.key) if isinstance(whole, Tuple | Record) else None
            case ir.Primitive():
                types = self._types(expr.args, scope)
                scalars = tuple(type_ for type_ in types if isinstance(type_, Scalar))
                _require(expr, len(scalars) == len(types), "its arguments must be scalars")
                return PRIMITIVES[expr.name].result_type(scalars)
            case ir.Builtin():
                return _result_of(expr.operation, self._types(expr.args, scope))
            case ir.Items():
                fit = all(Sequence(type_) == expr.type for type_ in self._types(expr.items, scope))
                return expr.type if fit and isinstance(expr.type, Sequence) else None
            case ir.Guard():
                self.expect(expr.condition, scope, BOOL)
                return Sequence(self.type_of(expr.body, scope))
            case ir.Each():
                bound = {g.name: self._element(g.value, scope) for g in expr.generators}
                return Sequence(self.type_of(expr.body, _eager_part(scope) | bound))
            case ir.Fold():
                return self._fold(expr, scope)
            case ir.Fail():
                return expr.type if set(self._types(expr.values, scope)) <= {INT} else None
            case ir.Call():
                _require(expr, expr.function in self._functions, f"`{expr.function}` is missing")
                callee = self._functions[expr.function]
                fit = self._types(expr.args, scope) == [p.type for p in callee.parameters]
                return callee.body.type if fit else None
            case ir.While() | ir.For():
                return self._loop(expr, scope)
            case _:
                assert_never(expr)

    def _fold(self, fold: ir.Fold, scope: Scope) -> Type:
        element = self._element(fold.source, scope)
        _require(fold, bool(fold.size) == (fold.kind is ir.FoldKind.BY_INDEX), "a size is amiss")
        if fold.size:
            self.expect(fold.size, scope, INT)
            _require(fold, element == Tuple((INT, fold.neutral.type)), "it needs indexed elements")
            element = fold.neutral.type
        _require(fold, _is_flat(element), f"it cannot carry {element}")
        self.expect(fold.neutral, scope, element)
        operands = {fold.left: element, fold.right: element}
        self.expect(fold.operator, _eager_part(scope) | operands, element)
        if fold.size:
            return Vector(element)
        return element if fold.kind is ir.FoldKind.REDUCE else Sequence(element)

    def _loop(self, loop: ir.While | ir.For, scope: Scope) -> Type:
        state = self.type_of(loop.state.value, scope)
        bound = {loop.state.name: state}
        if isinstance(loop, ir.For):
            bound[loop.generator.name] = self._element(loop.generator.value, scope)
        else:
            self.expect(loop.condition, {**scope, **bound}, BOOL)
        _require(loop, all(map(is_eager, bound.values())), "its state and element must be eager")
        self.expect(loop.body, {**scope, **bound}, state)
        return Sequence(state) if isinstance(loop, ir.For) and loop.keeps_states else state


def _parts(type_: Type) -> list[Type] | None:
    return list(members(type_).values()) if isinstance(type_, Tuple | Record) else None


def _is_flat(type_: Type) -> bool:
    parts = _parts(type_)
    return isinstance(type_, Scalar) if parts is None else all(map(_is_flat, parts))


def _is_key(type_: Type) -> bool:
    if isinstance(type_, Tuple):
        return all(map(_is_key, type_.items))
    return isinstance(type_, Scalar) or type_ == Vector(CHAR)


def _is_value_of(value: bool | int | float, type_: Type) -> bool:
    if not isinstance(type_, Scalar):
        return False
    fitted = convert(type_, value)
    return type(fitted) is type(value) and (fitted == value or value != value)


def _is_integer(type_: Type) -> bool:
    return isinstance(type_, Scalar) and type_.is_integer


def _result_of(operation: Operation, args: list[Type]) -> Type | None:
    match operation, args:
        case Operation.IOTA, [Scalar.I64]:
            return Sequence(INT)
        case Operation.RANGE, [first, last] if first == last and _is_integer(first):
            return Sequence(first)
        case Operation.SEQ, [Vector(element)]:
            return Sequence(element)
        case Operation.TAB, [Sequence(element)] if is_eager(element):
            return Vector(element)
        case (Operation.LENGTH, [Vector()]) | (Operation.COUNT, [Sequence()]):
            return INT
        case Operation.INDEX | Operation.ENTRY, [Vector(element), index] if _is_integer(index):
            return element
        case Operation.SLICE, [Vector(), start, stop] if _is_integer(start) and _is_integer(stop):
            return args[0]
        case Operation.APPEND, [Sequence(), other] if other == args[0]:
            return other
        case (Operation.CONCAT, [Sequence(Sequence() as element)]) | (
            Operation.THE,
            [Sequence(element)],
        ):
            return element
        case Operation.EMPTY, [Sequence()]:
            return BOOL
        case Operation.ENUMERATE, [Sequence(element)]:
            return Sequence(Tuple((INT, element)))
        case Operation.TAKE, [Scalar.I64, Sequence()]:
            return args[1]
        case Operation.AT_TOP, [Scalar.BOOL]:
            return BOOL
        case Operation.SCATTER, [Vector(element), pairs, result] if result == args[0]:
            return result if pairs == Sequence(Tuple((INT, element))) else None
        case Operation.CHUNK | Operation.KNOWN, [Scalar.I64]:
            return INT
        case Operation.LAG | Operation.VISITED, [first, Sequence(element)] if (
            first == element and is_eager(first)
        ):
            return args[1]
        case Operation.PART | Operation.CUT, [Sequence(), Sequence(Scalar.BOOL)]:
            return Sequence(args[0])
        case (Operation.LINES | Operation.WORDS, [Sequence(Scalar.CHAR)]) | (
            Operation.PIECES,
            [Scalar.CHAR, Sequence(Scalar.CHAR)],
        ):
            return Sequence(args[-1])
        case Operation.SORT, [Sequence(Scalar() as element)]:
            return Vector(element)
        case (Operation.ORDER, [Sequence(key)]) | (Operation.TOP, [Scalar.I64, Sequence(key)]):
            return Vector(INT) if _is_key(key) else None
        case Operation.GROUP, [Sequence(key)] if _is_key(key):
            return Tuple((Vector(INT), Vector(INT)))
        case Operation.IN_PIECES, [Sequence(element)] if is_eager(element):
            return Sequence(Vector(element))
        case _:
            return None

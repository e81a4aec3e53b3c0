"""In-thread code as C++."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import assert_never

from snesl.fuse import ir
from snesl.limits import LONGEST_BLOCK
from snesl.primitives import PRIMITIVES
from snesl_runtime.types import Scalar

_SHOWN_VALUES = 3
_STRETCH = 250  # The statements of each function that a long block is cut into.
_ATOMIC_ON_INTEGERS = ("add", "min", "max", "band", "bor", "bxor")
CHECKED = "template <bool kChecked = true> "  # False leaves out checks that a proof has covered.


def c_type(type_: Scalar) -> str:
    return "u8" if type_ is Scalar.CHAR else type_.value


def stored_type(type_: Scalar) -> str:
    """Bools are stored as bytes: any byte is then safe to read, and loops over them vectorise."""
    return "u8" if type_ is Scalar.BOOL else c_type(type_)


def operand(value: ir.Operand) -> str:
    if isinstance(value, ir.Variable):
        return value.name
    if value.type is Scalar.BOOL:
        return value.text.lower()
    return f"{c_type(value.type)}({_number(value)})"


def _number(value: ir.Literal) -> str:
    if not value.type.is_float:
        return value.text if abs(int(value.text)) < 2**63 else f"{int(value.text) % 2**64}ull"
    number = float(value.text)
    if math.isfinite(number):
        return value.text
    bits = "0x7ff8" if math.isnan(number) else "0x7ff0" if number > 0 else "0xfff0"
    return f"bit_cast<f64>({bits}ull << 48)"


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def imports(variables: Sequence[ir.Variable], level: ir.Level, holder: str) -> list[str]:
    """Declarations that bring the variables of an outer level into sight."""
    outer = [x for x in variables if x.level is level and x not in ir.COORDINATES]
    by_reference = "&" * (len(outer) > _STRETCH)  # So many copies would be slow to build.
    return [f"const {c_type(x.type)}{by_reference} {x.name} = {holder}.{x.name};" for x in outer]


def block(statements: ir.Block, has_budget: bool = False) -> Iterator[str]:
    """After a failed check, the code returns `{}`: zeros, or false."""
    for guard, run in groupby(statements, _branch_of):
        together = list(run)
        if guard and len(together) > 1:
            yield from _branch(guard, [x for x in together if isinstance(x, ir.Assign)])
        else:
            yield from _one_by_one(together, has_budget)


def long_block(
    statements: ir.Block, later: Iterable[ir.Operand | None], has_budget: bool = False
) -> Iterator[str]:
    """As `block`, but builds in time in proportion to its length. `later` is all that is read
    after it."""
    if len(statements) <= LONGEST_BLOCK:
        yield from block(statements, has_budget)
        return
    last_reader = {
        x: number
        for number, outer in enumerate(statements)
        for statement in ir.statements((outer,))
        for x in _mentioned(statement)
    } | dict.fromkeys(later, len(statements))
    for start in range(0, len(statements), _STRETCH):
        end = start
        for is_plain, run in groupby(statements[start : start + _STRETCH], _is_plain):
            together = tuple(run)
            end += len(together)
            made = (x for statement in together for x in ir.defined_by(statement))
            kept = [x for x in made if last_reader.get(x, 0) >= end]
            yield from _stretch(together, kept) if is_plain else block(together, has_budget)


def _mentioned(statement: ir.Statement) -> Iterator[ir.Operand | None]:
    yield from ir.used_by(statement)
    if isinstance(statement, ir.Loop):
        yield statement.stop
    elif isinstance(statement, ir.Assign) and (quick := statement.proved):
        yield from [quick] if isinstance(quick, ir.Variable | ir.Literal) else ir.used_by(quick)


def _is_plain(statement: ir.Statement) -> bool:
    """Whether it can move into a function of its own."""
    if isinstance(statement, ir.Assign):
        return not isinstance(statement.expression, ir.LocalArray)
    return isinstance(statement, ir.Require | ir.Invoke)


def _stretch(statements: ir.Block, kept: Sequence[ir.Variable]) -> Iterator[str]:
    yield from (f"{c_type(x.type)} kept_{x.name}{{}};" for x in kept)
    yield "if (![&]() __attribute__((noinline)) -> bool {"
    yield from indented([*block(statements), *(f"kept_{x.name} = {x.name};" for x in kept)])
    yield "  return true;"
    yield "}()) return {};"
    yield from (f"const {c_type(x.type)}& {x.name} = kept_{x.name};" for x in kept)


def _branch_of(statement: ir.Statement) -> ir.Operand | None:
    if not isinstance(statement, ir.Assign) or statement.proved:
        return None
    return statement.guard


def _branch(guard: ir.Operand, run: Sequence[ir.Assign]) -> Iterator[str]:
    yield " ".join(f"{c_type(x.target.type)} {x.target.name}{{}};" for x in run)
    yield f"if ({operand(guard)}) {{"
    yield from (f"  {x.target.name} = {_expression(x.expression, x.target.type)};" for x in run)
    yield "}"


def _one_by_one(statements: Iterable[ir.Statement], has_budget: bool) -> Iterator[str]:
    for statement in statements:
        match statement:
            case ir.Assign(expression=ir.LocalArray(type=type_), target=target):
                yield f"{c_type(type_)} {target.name}_local[kLocalEntries + 1];"
                yield _declare(target, f"reinterpret_cast<u64>({target.name}_local)")
            case ir.Assign():
                yield _declare(statement.target, assigned(statement))
            case ir.Require():
                yield from failure(statement)
                yield _declare(statement.target, operand(statement.value))
            case ir.Invoke():
                yield " ".join(f"{c_type(x.type)} {x.name}{{}};" for x in statement.targets)
                yield invocation(statement)
            case ir.Loop():
                yield from _loop(statement, has_budget)
            case ir.While():
                yield from _while(statement)
            case _:
                assert_never(statement)


def _declare(target: ir.Variable, text: str) -> str:
    return f"const {c_type(target.type)} {target.name} = {text};"


def assigned(statement: ir.Assign) -> str:
    type_ = statement.target.type
    text = _expression(statement.expression, type_)
    if statement.guard:
        text = f"{operand(statement.guard)} ? {text} : {c_type(type_)}()"
    if isinstance(quick := statement.proved, ir.Variable | ir.Literal):
        return f"kChecked ? ({text}) : {operand(quick)}"
    return f"kChecked ? ({text}) : {_expression(quick, type_)}" if quick else text


def _expression(expression: ir.Expression, type_: Scalar) -> str:
    match expression:
        case ir.Compute(args=args):
            types = tuple(arg.type for arg in args)
            return PRIMITIVES[expression.primitive].cpp(types, [operand(arg) for arg in args])
        case ir.Read(source=source):
            pointer = (
                f"env.{source}"
                if isinstance(source, str)
                else f"reinterpret_cast<const {stored_type(type_)}*>({operand(source)})"
            )
            offset = {-1: " - 1", 0: "", 1: " + 1"}[expression.offset]
            entry = f"{pointer}[{operand(expression.index)}{offset}]"
            return f"({entry} != 0)" if type_ is Scalar.BOOL else entry
        case ir.Write():
            address, value = operand(expression.address), expression.value
            entry = f"reinterpret_cast<{stored_type(value.type)}*>({address})"
            return f"({entry}[{operand(expression.index)}] = {operand(value)}, {address})"
        case ir.AddressOf():
            return f"reinterpret_cast<u64>(env.{expression.port})"
        case ir.Workers():
            return "workers_of(launch.scratch)"
        case ir.Keep():
            return f"keep({', '.join(map(operand, ir.used_by(expression)))})"
        case ir.Recall():
            array = f"reinterpret_cast<const {c_type(type_)}*>({operand(expression.array)})"
            return f"{array}[{operand(expression.index)} * kLocalStride]"
        case ir.Overflows():
            return f"({operand(expression.length)} > kLocalEntries)"
        case ir.LocalArray():
            raise AssertionError("an array is declared")
        case ir.Update():
            return _update(expression)
        case ir.Bound():
            return f"env.{expression.port}_ends.bound({operand(expression.row)})"
        case _:
            assert_never(expression)


def _update(update: ir.Update) -> str:
    name, type_, value = update.primitive, update.value.type, operand(update.value)
    column = f"reinterpret_cast<{c_type(type_)}*>({operand(update.address)})"
    entry = f"{column}[{operand(update.index)}]"
    plain = f"void({entry} = {applied(name, type_, entry, value)})"
    return f"({operand(update.is_own)} ? {plain} : {atomic(name, type_, entry, value)}, true)"


def applied(name: str, type_: Scalar, a: str, b: str) -> str:
    return PRIMITIVES[name].cpp((type_, type_), [a, b])


def atomic(name: str, type_: Scalar, entry: str, value: str) -> str:
    if name == "add" or (type_.is_integer and name in _ATOMIC_ON_INTEGERS):
        return f"Atomic::{name}(&{entry}, {value})"
    body = f"return {applied(name, type_, 'x', value)};"
    return f"Atomic::change(&{entry}, [&]({c_type(type_)} x) {{ {body} }})"


def when(guard: ir.Operand | None, condition: str) -> str:
    return f"if ({operand(guard)} && {condition})" if guard else f"if ({condition})"


def failure(statement: ir.Require) -> Iterator[str]:
    shown = [f"i64({operand(x)})" for x in statement.shown] + ["0"] * _SHOWN_VALUES
    yield f"{when(statement.guard, f'kChecked && !{operand(statement.ok)}')} {{"
    yield f"  fail(env.context, {statement.site}, position, {', '.join(shown[:_SHOWN_VALUES])});"
    yield "  return {};"
    yield "}"


def invocation(statement: ir.Invoke) -> str:
    args = ", ".join(["env", "position", *map(operand, (*statement.args, *statement.targets))])
    return f"{when(statement.guard, f'!{statement.function}<kChecked>({args})')} return {{}};"


def _loop(loop: ir.Loop, has_budget: bool) -> Iterator[str]:
    index, trips = loop.index.name, operand(loop.trips)
    if has_budget:
        yield f"if ({trips} > budget) return gave_up = true;"
        factor = f" * ({trips} > {loop.charge} ? {loop.charge} : 1)" * (loop.charge > 1)
        yield f"budget -= {trips}{factor};"
        if factor:
            yield "if (budget < 0) return gave_up = true;"
    header = f"for (i64 {index} = 0; {index} < {trips}; {index}++)"
    body = long_block(loop.body, [loop.stop, *(x.next for x in loop.carried)], has_budget)
    yield from _carrying(header, loop.carried, body, loop.stop)


def _while(loop: ir.While) -> Iterator[str]:
    body = [*block(loop.test), f"if (!{operand(loop.condition)}) break;"]
    body += long_block(loop.body, [x.next for x in loop.carried])
    may_end = " && is_abandoned(env, trip)" * loop.is_patient
    # Short loops inside short loops would never come to a trip that looks.
    inner = ir.statements((*loop.test, *loop.body))
    trip = "64 * trip" if any(isinstance(x, ir.While | ir.Invoke) for x in inner) else "trip"
    body.append(f"if (is_cancelled(env.context, {trip}){may_end}) return {{}};")
    return _carrying("for (u32 trip = 1;; trip++)", loop.carried, body)


def _carrying(
    header: str, carried: Sequence[ir.Carried], body: Iterable[str], stop: ir.Operand | None = None
) -> Iterator[str]:
    """The next values are all read before any is assigned, since one may be another's last."""
    variables = [each.variable for each in carried]
    for each in carried:
        yield f"{c_type(each.variable.type)} {each.variable.name} = {operand(each.initial)};"
    yield f"{header} {{"
    yield from indented(body)
    for each, x in zip(carried, variables, strict=True):
        yield f"  const {c_type(x.type)} next_{x.name} = {operand(each.next)};"
    yield from indented(f"{x.name} = next_{x.name};" for x in variables)
    if stop:
        yield f"  if ({operand(stop)}) break;"
    yield "}"


def signature(code: ir.Function) -> str:
    """It gives its results by reference, and returns false if a check failed."""
    parameters = ["const Env& env", "i64 position"]
    parameters += [f"{c_type(x.type)} {x.name}" for x in code.parameters]
    parameters += [f"{c_type(x.type)}& result{i}" for i, x in enumerate(code.results)]
    parameters += ["bool& gave_up"] * (code.budget is not None)
    return f"bool {code.name}({', '.join(parameters)})"


def function(code: ir.Function, namespace: str = "") -> Iterator[str]:
    """`namespace` is one of include/common/lone.hpp, to take the primitives from."""
    has_budget = code.budget is not None
    kind = "SNESL_INLINE" if code.is_inlined else "SNESL_FUNCTION"
    namespace = namespace or "lone" * code.is_lone
    body = [f"namespace snesl = {namespace};"] if namespace else []
    body += [f"i64 budget = least({code.budget}, kMostTrips);"] * has_budget
    body += imports(ir.variables_read(code.body, *code.results), ir.Level.SETUP, "env")
    body += long_block(code.body, code.results, has_budget)
    body += [f"result{i} = {operand(x)};" for i, x in enumerate(code.results)]
    yield f"{CHECKED}static {kind} {signature(code)} {{"
    yield from indented([*body, "return true;"])
    yield "}"

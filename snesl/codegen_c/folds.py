"""A kernel's accumulators as C++: one struct for a tile's partial folds, and one for wide ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from snesl.codegen_c.members import Fields, array_by_field, method, struct
from snesl.codegen_c.statements import c_type, function, operand
from snesl.fuse import ir
from snesl.primitives import PRIMITIVES
from snesl_runtime.types import Scalar

TypesOf = Callable[[ir.Accumulator], Sequence[Scalar]]
_ORDERINGS = {"lt", "le", "gt", "ge"}
_LOGIC = {"select", "and", "or", "not", "eq", "ne", "isnan"}


def field_name(accumulator: int, component: int) -> str:
    return f"a{accumulator}_{component}"


def members(kernel: ir.Kernel, in_item: Callable[[ir.Operand], str]) -> Iterator[str]:
    folds = kernel.accumulators
    if not folds:
        return
    partial, wide = _fields(folds, _partial_types), _fields(folds, _wide_types)
    identity = [operand(z) for each in folds for z in each.identity]
    operands = [_part(kernel, each, in_item(x)) for each in folds for x in each.operands]
    widest = max(type_.size for type_ in partial.values())  # Lanes of one width vectorise best.
    yield struct("Partial", partial)
    yield struct("Fold", wide)
    yield from array_by_field("Partials", "Partial", partial, f"u{8 * widest}")
    yield from method("Partial none()", [_return(partial, identity)])
    yield from method("Partial part(const Item& item)", [_return(partial, operands)])
    yield from method("Fold widen(Partial a)", [_return(wide, [f"a.{x}" for x in partial])])
    if not kernel.has_one_row and all(each.is_primitive for each in folds):
        yield from _primitives(folds)
    yield from _choice("Partial", partial)
    if kernel.has_scans:
        yield from _choice("Fold", wide)
    yield from _lone_operators(kernel)
    yield from _combination("Partial", "join", folds, _partial_types, is_lone=False)
    yield from _combination("Partial", "join_one", folds, _partial_types)
    if kernel.decides:
        tests = [f"{'!' * (x.operator == 'band')}a.{field_name(i, 0)}" for i, x in enumerate(folds)]
        yield from method("bool is_decided(Fold a)", [f"return {' && '.join(tests)};"])
    yield from _combination("Fold", "combine", folds, _wide_types)


def _is_count(accumulator: ir.Accumulator) -> bool:
    return (*accumulator.partial_types, *accumulator.wide_types) == (Scalar.I32, Scalar.I64)


def _part(kernel: ir.Kernel, accumulator: ir.Accumulator, value: str) -> str:
    inputs = [port.type for port in kernel.ports if port.type and not port.is_output]
    is_of_bytes = kernel.has_one_row and any(type_.size == 1 for type_ in inputs)
    return f"counted_as_byte({value})" if _is_count(accumulator) and is_of_bytes else value


def _partial_types(accumulator: ir.Accumulator) -> Sequence[Scalar]:
    return accumulator.partial_types


def _wide_types(accumulator: ir.Accumulator) -> Sequence[Scalar]:
    return accumulator.wide_types


def _fields(folds: Sequence[ir.Accumulator], types_of: TypesOf) -> Fields:
    return {
        field_name(i, j): t for i, each in enumerate(folds) for j, t in enumerate(types_of(each))
    }


def _return(fields: Fields, values: Sequence[str]) -> str:
    casts = (f"{c_type(type_)}({x})" for type_, x in zip(fields.values(), values, strict=True))
    return f"return {{{', '.join(casts)}}};"


def _choice(type_: str, fields: Fields) -> Iterator[str]:
    chosen = [f"snesl::select(is_a, a.{x}, b.{x})" for x in fields]
    return method(f"{type_} choose(bool is_a, {type_} a, {type_} b)", [_return(fields, chosen)])


def _primitives(folds: Sequence[ir.Accumulator]) -> Iterator[str]:
    calls = []
    for i, each in enumerate(folds):
        (type_,), name = each.partial_types, field_name(i, 0)
        joined = PRIMITIVES[each.operator].cpp((type_, type_), "ab")
        yield f"struct Operator{i} {{"
        yield f"  using T = {c_type(type_)};"
        yield f"  static constexpr bool kAdds = {str(each.operator == 'add').lower()};"
        yield f"  static SNESL_INLINE T none() {{ return T({operand(each.identity[0])}); }}"
        yield f"  static SNESL_INLINE T join(T a, T b) {{ return {joined}; }}"
        yield "};"
        calls.append(f"f(Operator{i}(), out.{name}, in.{name});")
    signature = "void primitives(O& out, const I& in, F f)"
    yield from method(signature, calls, "template <class O, class I, class F> ")


def _lone_operators(kernel: ir.Kernel) -> Iterator[str]:
    """Each operator again, with the primitives that suit code outside vector loops."""
    names = {x.operator for x in kernel.accumulators if not x.is_primitive}
    for code in kernel.functions:
        if code.name in names:
            namespace = "picking" if _keeps_the_better(code) else "lone"
            yield from function(replace(code, name=f"lone_{code.name}"), namespace)


def _keeps_the_better(code: ir.Function) -> bool:
    """Whether it only compares its operands and picks among them, as `max_by` does."""
    steps = [x.expression for x in code.body if isinstance(x, ir.Assign)]
    if not all(isinstance(x, ir.Compute) and x.primitive in _ORDERINGS | _LOGIC for x in steps):
        return False
    orderings = (x for x in steps if isinstance(x, ir.Compute) and x.primitive in _ORDERINGS)
    return any(not any(map(ir.is_fixed, x.args)) for x in orderings)


def _combination(
    type_: str, name: str, folds: Sequence[ir.Accumulator], types_of: TypesOf, is_lone: bool = True
) -> Iterator[str]:
    results = _fields(folds, types_of)
    body = ["namespace snesl = lone;"] * is_lone
    body.append(" ".join(f"{c_type(t)} {x}{{}};" for x, t in results.items()))
    for i, each in enumerate(folds):
        both = [field_name(i, j) for j in range(len(each.operands))]
        a, b = ([f"{side}.{x}" for x in both] for side in "ab")
        if _is_count(each):  # It cannot wrap, and g++ knows more ways to add what cannot.
            body.append(f"{both[0]} = {a[0]} + {b[0]};")
        elif each.is_primitive:
            body.append(
                f"{both[0]} = {PRIMITIVES[each.operator].cpp((*types_of(each),) * 2, a + b)};"
            )
        else:
            operator = f"lone_{each.operator}" if is_lone else each.operator
            body.append(f"{operator}({', '.join(['env', 'kNever', *a, *b, *both])});")
    body.append(f"return {{{', '.join(results)}}};")
    return method(f"{type_} {name}(const Env& env, {type_} a, {type_} b)", body)

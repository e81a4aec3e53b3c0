"""A kernel's deposits as C++: for each, the struct D that include/common/kernel.hpp describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from snesl.codegen_c.members import method
from snesl.codegen_c.statements import applied, atomic, block, c_type, indented, operand
from snesl.fuse import ir

InItem = Callable[[ir.Operand], str]


def item_operands(deposit: ir.Deposit) -> list[ir.Operand]:
    """Those that an element must carry. After a failed check they are zeros, which an operator that
    is not a primitive must see in its flag."""
    carried = [x for x in deposit.operands if not _is_uniform(x)]
    return carried if deposit.is_primitive else [*carried, deposit.values[0]]


def _is_uniform(value: ir.Operand) -> bool:
    return isinstance(value, ir.Literal) or value.level is ir.Level.SETUP


def members(kernel: ir.Kernel, in_item: InItem) -> Iterator[str]:
    if not kernel.deposits:
        return
    for number, deposit in enumerate(kernel.deposits):
        yield f"struct Deposit{number} {{"
        yield from indented(_deposit(deposit, number, in_item))
        yield "};"
    calls = [f"f(Deposit{number}{{}});" for number in range(len(kernel.deposits))]
    yield from method("void deposits(F f)", calls, "template <class F> ")


def _deposit(deposit: ir.Deposit, number: int, in_item: InItem) -> Iterator[str]:
    def text(value: ir.Operand) -> str:
        if value in item_operands(deposit):
            return in_item(value)
        return operand(value) if isinstance(value, ir.Literal) else f"env.{value.name}"

    switches = {
        "kIsPrimitive": deposit.is_primitive,
        "kIsUniform": _is_uniform(deposit.table) and _is_uniform(deposit.size),
        "kHasCopies": deposit.has_copies,
        "kComputesIndex": bool(deposit.index_code),
        "kIsCount": deposit.is_count,
    }
    flags = ", ".join(f"{name} = {str(is_set).lower()}" for name, is_set in switches.items())
    yield f"static constexpr int kNumber = {number};"
    yield f"static constexpr bool {flags};"
    yield from _entry(deposit)
    place = ", ".join(map(text, (deposit.size, deposit.pitch)))
    table = f"return {{reinterpret_cast<Entry*>({text(deposit.table)}), {place}}};"
    given = "const Env& env, const Item& item"
    yield from method(f"Table<Entry> table({given})", [table])
    inputs = [f"const {c_type(x.type)} {x.name} = {text(x)};" for x in deposit.index_inputs]
    index = [*inputs, *block(deposit.index_code), f"return {operand(deposit.index)};"]
    yield from method(f"{c_type(deposit.index.type)} index({given})", index)
    yield from method(f"Entry value({given})", _made_of([text(x) for x in deposit.values]))
    yield from method("Entry none()", _made_of([operand(z) for z in deposit.identity]))
    same = " && ".join(f"a.c{i} == {operand(z)}" for i, z in enumerate(deposit.identity))
    yield from method("bool is_none(Entry a)", [f"return {same};"])
    yield from method("bool add(const Env& env, Entry& a, Entry b)", _addition(deposit))
    if deposit.is_primitive:
        signature = "void add_by_column(Entry& to, Entry b)"
        yield from method(signature, _by_column(deposit), "template <class Atomic> ")


def _entry(deposit: ir.Deposit) -> Iterator[str]:
    layout = deposit.layout
    fields = {at: f"{c_type(layout.types[i])} c{i};" for i, at in enumerate(layout.offsets)}
    in_order = " ".join(fields[offset] for offset in sorted(fields))
    yield f"struct alignas({layout.word.size}) Entry {{ {in_order} }};"
    yield f"static_assert(sizeof(Entry) == {layout.stride});"


def _made_of(values: list[str]) -> list[str]:
    return ["Entry a{};", *(f"a.c{i} = {x};" for i, x in enumerate(values)), "return a;"]


def _addition(deposit: ir.Deposit) -> list[str]:
    a, b = ([f"{side}.c{i}" for i in range(len(deposit.values))] for side in "ab")
    if not deposit.is_primitive:
        return [f"return {deposit.operators[0]}({', '.join(['env', 'kNever', *a, *b, *a])});"]
    columns = zip(deposit.operators, deposit.layout.types, a, b, strict=True)
    return [*(f"{x} = {applied(name, t, x, y)};" for name, t, x, y in columns), "return true;"]


def _by_column(deposit: ir.Deposit) -> Iterator[str]:
    for i, (name, type_) in enumerate(zip(deposit.operators, deposit.layout.types, strict=True)):
        yield f"{atomic(name, type_, f'to.c{i}', f'b.c{i}')};"

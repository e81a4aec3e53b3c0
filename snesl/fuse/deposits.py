"""Lowers the update of a `reduce_by_index` table to the kernel IR, and splits off its index."""

from __future__ import annotations

from dataclasses import replace

from snesl.fuse import ir
from snesl.fuse.thread import GUARDED_COST, Thread, literal
from snesl.primitives import PRIMITIVES
from snesl.stream_code import ir as flat
from snesl.stream_code.layout import layout_of
from snesl.stream_code.scalars import is_bit
from snesl_runtime.types import Scalar

_COST_OF_A_COLUMN = 2
_FEWEST_DEFERRED, _MOST_CARRIED = 12, 3  # Statements, and the values that they need.


def lower_deposit(thread: Thread, node: flat.Deposit) -> ir.Deposit:
    table, size, pitch, index, *values = node.args
    if isinstance(index, flat.Apply) and index.primitive == "to_i64":  # Carried at its own width.
        index = index.args[0] if index.args[0].type is Scalar.I32 else index
    operators: list[str] = []
    for monoid in node.columns:
        operator = monoid.operator
        name, cost = (
            (operator, 0) if isinstance(operator, str) else thread.shared.function(operator)
        )
        operators.append(name)
        thread.cost += cost + _COST_OF_A_COLUMN * len(monoid.identity)
    return ir.Deposit(
        table=thread.value(table),
        size=thread.value(size),
        pitch=thread.value(pitch),
        index=thread.or_else(node.descriptor.elements, index, literal(index.type, -1)),
        values=tuple([thread.value(x) for x in values]),
        operators=tuple(operators),
        is_primitive=isinstance(node.columns[0].operator, str),
        is_count=operators == ["add"] and values[0].type.is_integer and is_bit(values[0]),
        identity=tuple(literal(z.type, z.value) for x in node.columns for z in x.identity),
        layout=layout_of(node.columns),
    )


def defer_indices(kernel: ir.Kernel) -> ir.Kernel:
    """Moves the plain arithmetic that only a deposit's index needs out of the element's code.

    Before:  x = v[check(i)]; k = bin(x)     table[k] takes 1
    After:   x = v[check(i)]                 table[bin(x)] takes 1

    A back end can then find the bins in a vector loop, though `x` comes from a scalar one. It
    declines where that is little work or needs many values, and where elements are only read.
    """
    for number, deposit in enumerate(kernel.deposits):
        others = (*kernel.deposits[:number], *kernel.deposits[number + 1 :])
        needed = {*_outputs(kernel), *(x for other in others for x in other.operands)}
        needed |= {deposit.table, deposit.size, *deposit.values}
        stays, moves = _split(kernel.element, deposit.index, needed)
        deferred = replace(deposit, index_code=moves)
        carried = [x for x in deferred.index_inputs if x.level is not ir.Level.SETUP]
        is_worth_it = len(moves) >= _FEWEST_DEFERRED and len(carried) <= _MOST_CARRIED
        if is_worth_it and not all(map(_is_plain_read, stays)):
            deposits = (*others[:number], deferred, *others[number:])
            kernel = replace(kernel, element=stays, deposits=deposits)
    return kernel


def _outputs(kernel: ir.Kernel) -> list[ir.Operand]:
    stored = [x.value for x in kernel.sinks if isinstance(x.value, ir.Variable)]
    return [*stored, *kernel.counters, *(x for fold in kernel.accumulators for x in fold.operands)]


def _split(
    element: ir.Block, index: ir.Operand, needed: set[ir.Operand]
) -> tuple[ir.Block, ir.Block]:
    stays: list[ir.Statement] = []
    moves: list[ir.Statement] = []
    wanted = {index}
    for statement in reversed(element):
        target = statement.target if isinstance(statement, ir.Assign) else None
        if target in wanted and target not in needed and _is_arithmetic(statement):
            moves.append(statement)
            wanted.update(ir.used_by(statement))
        else:
            stays.append(statement)
            needed = needed | set(ir.variables_read((statement,)))
    return tuple(reversed(stays)), tuple(reversed(moves))


def _is_arithmetic(statement: ir.Statement) -> bool:
    match statement:
        case ir.Assign(expression=ir.Compute(primitive=name), guard=None):
            return PRIMITIVES[name].cost < GUARDED_COST and not PRIMITIVES[name].failure
    return False


def _is_plain_read(statement: ir.Statement) -> bool:
    match statement:
        case ir.Assign(expression=ir.Read(), guard=None):
            return True
    return False

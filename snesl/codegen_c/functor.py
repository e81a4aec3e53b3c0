"""One kernel as the struct that a skeleton runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from snesl.codegen_c import deposits, folds, machine
from snesl.codegen_c.headers import with_includes
from snesl.codegen_c.members import method, struct
from snesl.codegen_c.sinks import Sinks
from snesl.codegen_c.statements import (
    CHECKED,
    block,
    c_type,
    function,
    imports,
    indented,
    long_block,
    operand,
    stored_type,
)
from snesl.fuse import ir
from snesl.fuse.ir import Level
from snesl.primitives import PRIMITIVES
from snesl_runtime.errors import Place
from snesl_runtime.plan import Role
from snesl_runtime.types import Scalar

_MOST_COMMENTS, _COMMENT_WIDTH = 12, 120
_MANY_LOOKUPS = 6


# Gives the members that one back end adds, from a kernel and the fields of its item.
Extras = Callable[[ir.Kernel, Sequence[ir.Operand]], Iterable[str]]


def render_kernels(kernels: Sequence[ir.Kernel], extras: Extras = lambda *_: ()) -> str:
    lines = (line for kernel in kernels for line in (*_functor(kernel, extras), ""))
    return with_includes("\n".join(lines))


def _functor(kernel: ir.Kernel, extras: Extras) -> Iterator[str]:
    sinks = Sinks(kernel)
    read = ir.variables_read(kernel.element, *sinks.item)
    yield from map(_comment, kernel.lines[:_MOST_COMMENTS])
    yield f"struct {kernel.name}_t : KernelDefaults {{"
    yield from indented(_constants(kernel, sinks, read))
    yield from indented(_setup(kernel))
    recursive = machine.members(kernel.functions)
    for code in kernel.functions:
        yield from indented(() if code in recursive else function(code))
    if recursive:
        yield from indented(machine.render(recursive))
    yield from indented(_row(kernel, read))
    yield from indented(_element(kernel, sinks, read))
    if kernel.proof:
        yield from indented(_proof(kernel.proof))
    yield from indented(folds.members(kernel, sinks.in_item))
    yield from indented(deposits.members(kernel, sinks.in_item))
    yield from indented(sinks.members())
    yield from indented(_demands(kernel))
    yield from indented(extras(kernel, list(sinks.item)))
    yield "};"


def _comment(place: Place) -> str:
    """The closing bar keeps a backslash from joining the next line to the comment."""
    text = f"{place.file}:{place.line}: {place.text.strip()}"[:_COMMENT_WIDTH]
    return f"// {''.join(c if ' ' <= c <= '~' else '?' for c in text)} |"


def _constants(kernel: ir.Kernel, sinks: Sinks, read: Sequence[ir.Variable]) -> Iterator[str]:
    """Those that differ from `KernelDefaults`."""
    roles, accumulators = [port.role for port in kernel.ports], kernel.accumulators
    numbers = {
        "kPorts": len(roles),
        "kMarks": kernel.marks,
        "kCounters": len(kernel.counters),
        "kFlags": len(sinks.flags),
        "kEmitting": sinks.emitting,
        "kPulls": len(kernel.demands),
        "kFirstPull": next((i for i, x in enumerate(roles) if x in (Role.PULL, Role.KEEP)), 0),
        "kDeposits": len(kernel.deposits),
        "kElementCost": _element_cost(kernel),
        "kCost": kernel.cost,
    }
    switches = {
        "kReduces": sinks.folds,
        "kScans": kernel.has_scans,
        "kTallies": sinks.tallies,
        "kEmitsAlways": not all(sink.where for sink in sinks.emits),
        "kBranches": _branches(kernel),
        "kMayRunLong": kernel.may_run_long,
        "kHasCopies": kernel.deposits and all(x.has_copies for x in kernel.deposits),
        "kComputesIndices": any(x.index_code for x in kernel.deposits),
        "kDecides": kernel.decides,
        "kProves": kernel.proof,
        "kRowless": ir.RANK not in read and ir.ROW not in read and not _reads_rows(kernel),
        "kEdges": ir.IS_FIRST in read or ir.IS_LAST in read,
        "kAhead": ir.IS_LAST in read,
        "kStarted": Role.STARTED in roles,
    }
    flags = [f"{name} = true" for name, is_set in switches.items() if is_set]
    if not all(each.commutes for each in accumulators):
        flags.append("kCommutes = false")
    if not all(each.is_primitive for each in accumulators):
        flags.append("kPrimitives = false")
    if not all(each.is_primitive and each.partial_types[0].is_integer for each in accumulators):
        flags.append("kWholeNumbers = false")
    yield f"static constexpr Shape kShape = Shape::{kernel.shape.value};"
    yield f"static constexpr int {', '.join(f'{k} = {v}' for k, v in numbers.items() if v)};"
    if flags:
        yield f"static constexpr bool {', '.join(flags)};"


def _element_cost(kernel: ir.Kernel) -> int:
    """Without the code for rows, folds and deposits."""

    def cost(statement: ir.Statement) -> int:
        match statement:
            case ir.Assign(expression=ir.Compute(primitive=name)):
                return PRIMITIVES[name].cost
        return kernel.cost if isinstance(statement, ir.Invoke) else 1

    return sum(map(cost, kernel.element))


def _branches(kernel: ir.Kernel) -> bool:
    blocks = (kernel.element, *(code.body for code in kernel.functions))
    has_budget = any(code.budget is not None for code in kernel.functions)
    return (
        has_budget
        or kernel.has_recursion
        or any(_needs_branch(x) for each in blocks for x in ir.statements(each))
    )


def _needs_branch(statement: ir.Statement) -> bool:
    """A masked load is very slow where its idle lanes lie in unmapped memory."""
    match statement:
        case ir.Assign(expression=ir.Read(offset=0) | ir.Write()):
            return statement.guard is not None
    return isinstance(statement, ir.Require | ir.While)


def _reads_rows(kernel: ir.Kernel) -> bool:
    return ir.ROW in ir.variables_read(kernel.row)


def _setup(kernel: ir.Kernel) -> Iterator[str]:
    fields, body = ["Context* context;"], ["Env env;", "env.context = launch.context;"]
    for number, port in enumerate(kernel.ports):
        if port.type:
            entry = "const " * (not port.is_output) + stored_type(port.type)
            fields.append(f"{entry}* {port.name};")
            body.append(f"env.{port.name} = launch.ports[{number}].template data<{entry}>();")
        if port.role in (Role.BOUNDS, Role.STARTED):
            fields.append(f"Ends {port.name}_ends;")
            body.append(f"env.{port.name}_ends = ends_of(launch.ports[{number}]);")
    kept: dict[str, ir.Operand] = {x.name: x for each in kernel.setup for x in ir.defined_by(each)}
    if kernel.row_length:
        kept["row_length"] = kernel.row_length
    if kernel.enough:
        kept["enough"] = kernel.enough
    fields += [f"{c_type(value.type)} {name};" for name, value in kept.items()]
    body += long_block(kernel.setup, kept.values())
    body += [f"env.{name} = {operand(x)};" for name, x in kept.items()]
    yield f"struct Env {{ {' '.join(fields)} }};"
    yield from method("Env setup(const L& launch)", [*body, "return env;"], "template <class L> ")


def _row(kernel: ir.Kernel, read: Sequence[ir.Variable]) -> Iterator[str]:
    kept = [x for x in read if x.level is Level.ROW]
    body = imports(ir.variables_read(kernel.row), Level.SETUP, "env")
    code = [
        *long_block(kernel.row, kept),
        f"return {{{', '.join(['true', *map(operand, kept)])}}};",
    ]
    if widths := _widths(kernel.row):  # In this copy, the compiler drops the loads of rows' ends.
        body += [f"if ({' && '.join(f'{x.name} > 0' for x in widths)}) {{", *indented(code), "}"]
    body += code
    yield struct("Row", {"ok": Scalar.BOOL} | {x.name: x.type for x in kept})
    yield from method("Row row(const Env& env, i64 r, i64 position)", body, CHECKED)


def _widths(row: ir.Block) -> list[ir.Variable]:
    """Of the nested vectors in which a row looks up several others."""
    steps = (x.expression for x in row if isinstance(x, ir.Assign))
    found = [x.args[0] for x in steps if isinstance(x, ir.Compute) and x.primitive == "if_regular"]
    uniform = [x for x in found if isinstance(x, ir.Variable) and x.level is Level.SETUP]
    return list(dict.fromkeys(uniform)) if len(uniform) >= _MANY_LOOKUPS else []


def _element(kernel: ir.Kernel, sinks: Sinks, read: Sequence[ir.Variable]) -> Iterator[str]:
    body = [
        *_imports(read),
        *long_block(kernel.element, sinks.item),
        f"return {{{', '.join(map(operand, sinks.item))}}};",
    ]
    coordinates = "i64 position, i64 rank, bool is_first, bool is_last"
    yield struct("Item", sinks.fields)
    signature = f"Item element(const E& env, const Row& row, {coordinates})"
    # E is Env, or on CUDA one derived from it, which has some inputs in registers.
    yield from method(signature, body, "template <bool kChecked = true, class E> ")


def _proof(proof: ir.Proof) -> Iterator[str]:
    read = ir.variables_read((), *proof.operands)
    body = _imports(read)
    for number, step in enumerate(proof.steps):
        args = ", ".join(f"s{x}" if isinstance(x, int) else operand(x) for x in step.args)
        text = f"{args}s" if step.operation == "given" else f"range::{step.operation}({args})"
        body.append(f"const auto s{number} = {text};")
    body.append(f"return {' && '.join(f's{number}' for number in proof.claims)};")
    return method("bool passes(const Env& env, const Row& row, Range positions, Range ranks)", body)


def _imports(read: Sequence[ir.Variable]) -> list[str]:
    body = [*imports(read, Level.SETUP, "env"), *imports(read, Level.ROW, "row")]
    return body + ["const i64 r = row.r;"] * (ir.ROW in read)


def _demands(kernel: ir.Kernel) -> Iterator[str]:
    if kernel.demands:
        body = imports(ir.variables_read(kernel.demand_code, *kernel.demands), Level.SETUP, "env")
        body += block(kernel.demand_code)
        body.append(f"return {{{{{', '.join(map(operand, kernel.demands))}}}}};")
        yield from method("Words<kPulls> demands(const Env& env, i64 r, i64 position)", body)

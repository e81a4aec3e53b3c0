"""Makes one kernel of tasks that run over the same elements."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from snesl import failures
from snesl.fuse import ir
from snesl.fuse.deposits import defer_indices, lower_deposit
from snesl.fuse.element import ElementThread
from snesl.fuse.ir import Mark, Operand
from snesl.fuse.ordinary import prove
from snesl.fuse.placement import Task
from snesl.fuse.ports import PULLS, InputPort, OutputPort, constant_length
from snesl.fuse.thread import ZERO, Shared, literal
from snesl.fuse.walks import lower_function
from snesl.stream_code import ir as flat
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import Descriptor, Stream
from snesl.stream_code.scalars import is_bit
from snesl_runtime.errors import Place
from snesl_runtime.plan import Role, Shape, Site
from snesl_runtime.types import Scalar

_MOST_COST = 1 << 20


@dataclass(frozen=True, slots=True)
class Fused:
    """A kernel, and the streams at its ports."""

    kernel: ir.Kernel
    inputs: tuple[InputPort, ...]
    outputs: tuple[OutputPort, ...]
    sites: tuple[Site, ...]


# A task, and for each of its streams that is wanted, whether its entries are or just its watermark.
Order = tuple[Task, dict[Stream, bool]]


def fuse(b: Builder, orders: Sequence[Order]) -> Fused:
    descriptor = next((task.descriptor for task, _ in orders if task.descriptor), None)
    maker = _KernelMaker(b, orders[0][0].base, descriptor)
    for task, wanted in orders:
        maker.add(task, wanted)
    return maker.finish()


class _KernelMaker:
    def __init__(self, b: Builder, base: flat.Rate, descriptor: Descriptor | None) -> None:
        self._b, self._base, self._descriptor = b, base, descriptor
        self._shared = Shared(b, lower_function)
        self._thread = ElementThread(self._shared, base, descriptor)
        self._accumulators: list[ir.Accumulator] = []
        self._deposits: list[ir.Deposit] = []
        self._sinks: list[ir.Sink] = []
        self._outputs: list[OutputPort] = []
        self._watermark: ir.Watermark | None = None
        self._enough: Operand | None = None

    def add(self, task: Task, wanted: dict[Stream, bool]) -> None:
        node = task.producer
        self._shared.note(node)
        if isinstance(node, Stream):
            self._add_stream(node, wanted[node])
            return
        assert not isinstance(node, flat.Invocation)
        picks = sorted((x for x in wanted if isinstance(x, flat.Pick)), key=lambda x: x.index)
        if isinstance(node, flat.Call):
            for pick in picks:
                self._write(pick, self._thread.invoke(node)[pick.index])
            return
        if isinstance(node, flat.Deposit):
            self._deposits.append(lower_deposit(self._thread, node))
            self._write(picks[0], literal(Scalar.BOOL, True), is_row=True)
            return
        if isinstance(node, flat.Depositing):
            self._shared.take_seat()
        accumulator = self._accumulate(node)
        for pick in picks:
            is_inclusive = isinstance(node, flat.Reduce) or node.is_inclusive
            value = ir.Folded(accumulator, pick.index, is_inclusive)
            self._write(pick, value, is_row=isinstance(node, flat.Reduce))

    def _add_stream(self, node: Stream, is_stored: bool) -> None:
        thread = self._thread
        match node:
            case flat.Offsets():
                self._add_offsets(node, is_stored)
            case flat.Tally():
                total = ir.Total(self._flag(node.descriptor.elements))
                self._write(node, total, is_row=True, is_stored=is_stored)
            case flat.PartEnds():
                self._write(node, ir.Total(self._flag(node.kept)), under=node.closing)
            case flat.KeptEnds():
                self._write(node, self._from_ends(Mark.FORWARDED, node.ends)[0])
            case flat.AppendedEnds():
                ends = self._from_ends(Mark.APPENDED, node.first, node.second)
                self._write(node, thread.compute(self._base, "add", *ends))
            case flat.AgreedEnds():
                self._write(node, self._agreed(node), is_stored=is_stored)
            case flat.ComposedEnds():
                self._write(node, self._composed(node))
            case flat.CappedEnds():
                self._write(node, self._capped(node))
            case flat.NonEmpty():
                self._write(node, self._non_empty(node))
            case _:
                self._write(node, thread.value(node))

    def _write(
        self,
        stream: Stream,
        value: Operand | ir.Folded | ir.Total,
        *,
        is_row: bool = False,
        is_stored: bool = True,
        under: flat.Rate | None = None,
    ) -> None:
        where = None if is_row else self._thread.guard(under or stream.rate)
        role = Role.ROW if is_row else Role.COMPACT if where else Role.ELEMENT
        total = value.counter if isinstance(value, ir.Total) else None
        name = f"out{len(self._outputs)}"
        self._outputs.append(OutputPort(name, stream, role, where, total, is_stored))
        if is_stored:
            self._sinks.append(ir.Sink(name, value, where))

    def _flag(self, rate: flat.Rate) -> Operand:
        guard = self._thread.guard(rate)
        assert guard is not None
        return guard

    def _add_offsets(self, node: flat.Offsets, is_stored: bool) -> None:
        length = node.length
        if isinstance(length, flat.Apply) and is_bit(length) and len(length.args) == 1:
            # Counted as a flag, which skeletons do by the word.
            flag = self._thread.or_else(node.rate, length.args[0], literal(Scalar.BOOL, False))
            self._write(node, ir.Total(flag), is_stored=is_stored)
        else:
            can_wrap = not (node.is_uniform or is_bit(length))
            site = self._shared.site(node, failures.TOO_LONG) if can_wrap else 0
            self._write(node, ir.Total(self._thread.or_else(node.rate, length, ZERO), site))

    def _from_ends(self, rule: Mark, *ends: Stream) -> list[Operand]:
        ports = tuple(self._shared.inputs.open(x, Role.ELEMENT, looks_back=True) for x in ends)
        self._watermark = ir.Watermark(rule, ports)
        return [self._thread.read(x, Role.ELEMENT, ir.POSITION) for x in ends]

    def _agreed(self, node: flat.AgreedEnds) -> Operand:
        thread, base, template = self._thread, self._base, node.template
        ends = self._from_ends(Mark.AGREED, node.first, node.second)
        start = thread.value(self._b.start(node.first))
        lengths = [thread.compute(base, "sub", end, start) for end in ends]
        site = self._shared.site(node, template)
        for number in ("{0}", "{1}"):
            self._shared.site(node, template.replace(number, f"at least {number}"))
        assert self._watermark is not None
        self._watermark = replace(self._watermark, site=site + 1)
        return thread.require(base, ends[0], thread.compute(base, "eq", *ends), site, lengths)

    def _composed(self, node: flat.ComposedEnds) -> Operand:
        thread, inputs = self._thread, self._shared.inputs
        (parts,) = self._from_ends(Mark.COMPOSED, node.outer)
        end = thread.value(self._b.last_pulled(self._base, node.inner, node.outer))
        outer = inputs.open(node.outer, Role.ELEMENT)
        inner = inputs.open(node.inner, Role.PULL, count=node.outer)
        self._watermark = ir.Watermark(Mark.COMPOSED, (outer, inner))
        has_parts = thread.compute(self._base, "gt", parts, ZERO)
        return thread.compute(self._base, "select", has_parts, end, ZERO)

    def _capped(self, node: flat.CappedEnds) -> Operand:
        thread, base = self._thread, self._base
        port = self._shared.inputs.open(node.ends, Role.STARTED)
        self._enough = self._shared.uniform(node.most)
        self._watermark = ir.Watermark(Mark.CAPPED, (port,))
        reach = thread.assign(base, Scalar.I64, ir.Bound(port, ir.POSITION))
        return thread.compute(base, "min", reach, self._enough)

    def _non_empty(self, node: flat.NonEmpty) -> Operand:
        thread, base, self._enough = self._thread, self._base, literal(Scalar.I64, 1)
        port = self._shared.inputs.open(node.ends, Role.STARTED)
        has_previous = thread.compute(base, "gt", ir.POSITION, ZERO)
        start = thread.read(node.ends, Role.STARTED, ir.POSITION, -1, has_previous)
        reach = thread.assign(base, Scalar.I64, ir.Bound(port, ir.POSITION))
        return thread.compute(base, "gt", reach, start)

    def _accumulate(self, fold: flat.Reduce | flat.Scan) -> int:
        monoid, rate = fold.monoid, fold.descriptor.elements
        identity = tuple(literal(z.type, z.value) for z in monoid.identity)
        pairs = zip(fold.args, identity, strict=True)
        operands = tuple([self._thread.or_else(rate, arg, z) for arg, z in pairs])
        if isinstance(monoid.operator, str):
            name, partial, wide = _primitive_fold(monoid.operator, fold.args[0])
            accumulator = ir.Accumulator(name, True, True, operands, identity, (partial,), (wide,))
        else:
            name, cost = self._shared.function(monoid.operator)
            self._thread.cost += cost
            types = tuple(z.type for z in identity)
            accumulator = ir.Accumulator(
                name, False, monoid.commutes, operands, identity, types, types
            )
        self._accumulators.append(accumulator)
        return len(self._accumulators) - 1

    def _shape(self) -> tuple[Shape, Operand | None]:
        """Also opens the ports that say how many rows and elements there are."""
        b, base, inputs, descriptor = self._b, self._base, self._shared.inputs, self._descriptor
        is_driven = descriptor or inputs.has(Role.ELEMENT, Role.AHEAD, Role.STARTED)
        if not is_driven and isinstance(base, flat.Counted) and base.length.is_uniform:
            descriptor = Descriptor.of(base)
        if not descriptor:
            inputs.count_rows(b, base, Role.ELEMENT)
            return Shape.FLAT, None
        if length := constant_length(descriptor):
            inputs.count_rows(b, descriptor.rows, Role.ROW)
            return Shape.CONSTANT, self._shared.uniform(length)
        inputs.open(b.ends(descriptor), Role.ENDS)
        return Shape.ENDS, None

    def _demands(self) -> tuple[ir.Block, tuple[Operand, ...]]:
        thread = ElementThread(self._shared, self._base, self._descriptor)
        counts = [port.count for port in self._shared.inputs.in_order() if port.role in PULLS]
        demands = tuple(thread.value(count) for count in counts if count)
        return (*thread.row, *thread.element), demands

    def _counters(self) -> tuple[Operand, ...]:
        used = (x for port in self._outputs for x in (port.where, port.total) if x)
        return tuple(sorted(dict.fromkeys(used), key=lambda x: x.type is not Scalar.BOOL))

    def _decides(self) -> bool:
        folds, descriptor = self._accumulators, self._descriptor
        if not (folds and descriptor and flat.is_single(descriptor.rows)):
            return False
        is_logical = all(x.is_primitive and x.operands[0].type is Scalar.BOOL for x in folds)
        return is_logical and all(x.role is Role.ROW and not x.total for x in self._outputs)

    def finish(self) -> Fused:
        shared, thread = self._shared, self._thread
        demand_code, demands = self._demands()
        shape, row_length = self._shape()
        inputs = tuple(shared.inputs.in_order())
        ports = [ir.Port(x.name, x.type, x.role, False) for x in inputs]
        ports += [
            ir.Port(x.name, x.stream.type if x.is_stored else None, x.role, True)
            for x in self._outputs
        ]
        functions = tuple(code for code, _ in shared.functions.values())
        has_one_row = not self._descriptor or flat.is_single(self._descriptor.rows)
        proof, element = prove(tuple(thread.element), functions, has_one_row)
        kernel = ir.Kernel(
            name="",
            shape=shape,
            ports=tuple(ports),
            functions=functions,
            setup=tuple(shared.setup),
            row_length=row_length,
            row=tuple(thread.row),
            element=element,
            proof=proof,
            accumulators=tuple(self._accumulators),
            counters=self._counters(),
            sinks=tuple(self._sinks),
            demand_code=demand_code,
            demands=demands,
            watermark=self._watermark,
            deposits=tuple(self._deposits),
            cost=1 << min(thread.cost, _MOST_COST).bit_length(),
            enough=self._enough,
            decides=self._decides(),
            is_single=shape is Shape.FLAT and flat.is_single(self._base),
            has_one_row=has_one_row,
            is_fallback=is_fallback(self._base),
        )
        kernel = defer_indices(kernel)
        named = replace(kernel, name=_name(kernel), lines=_lines(shared))
        return Fused(named, inputs, tuple(self._outputs), tuple(shared.sites))


def is_fallback(rate: flat.Rate) -> bool:
    """Whether it has elements only in rows on which an in-thread version gave up."""
    return any(map(has_given_up, flat.lineage(rate)))


def has_given_up(rate: flat.Rate) -> bool:
    match rate:
        case flat.Flagged(flag=flat.Pick(source=flat.Call(function=function), index=index)):
            return function.budget is not None and index == len(function.results)
    return False


def _primitive_fold(name: str, operand: Stream) -> tuple[str, Scalar, Scalar]:
    """The primitive, and the types in which it folds one tile and many."""
    if operand.type is Scalar.BOOL:  # As bytes, which vectorise.
        return "band" if name in ("and", "min") else "bor", Scalar.U8, Scalar.U8
    if name == "add" and operand.type is Scalar.F32:  # So that a long sum does not drift.
        return name, Scalar.F32, Scalar.F64
    if name == "add" and operand.type is Scalar.I64 and is_bit(operand):
        return name, Scalar.I32, Scalar.I64
    return name, operand.type, operand.type


def _name(kernel: ir.Kernel) -> str:
    """Says what the kernel does, and is the same for equal kernels, which are built once."""
    tests: dict[str, Callable[[], object]] = {
        "deposit": lambda: kernel.deposits,
        "ends": lambda: kernel.watermark,
        "pack": lambda: any(port.role is Role.COMPACT for port in kernel.ports),
        "scan": lambda: kernel.is_ordered,
        "fold": lambda: kernel.accumulators,
    }
    kind = next((name for name, test in tests.items() if test()), "map")
    return f"{kind}_{hashlib.sha256(repr(kernel).encode()).hexdigest()[:12]}"


def _lines(shared: Shared) -> tuple[Place, ...]:
    places = {(x.file, x.line): x for x in (span.place for span in shared.origins)}
    return tuple(places[key] for key in sorted(places))

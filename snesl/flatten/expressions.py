"""Flattens core: each expression becomes streams with one entry for each row of its scope."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import partial
from typing import assert_never

from snesl.core import ir as core
from snesl.core.ir import Operation
from snesl.core_passes.constants import constant_of
from snesl.core_passes.contraction import contracted
from snesl.core_passes.summaries import Summaries
from snesl.diagnostics import too_large
from snesl.flatten import cutting, literals, prefixes, recursion, sequences, sorting, vectors
from snesl.flatten.by_index import reduce_by_index
from snesl.flatten.control import control
from snesl.flatten.folds import fold
from snesl.flatten.invariants import hoisted, is_worth_hoisting
from snesl.flatten.loops import pieces, walks
from snesl.flatten.loops.forms import loop
from snesl.flatten.scattering import scatter
from snesl.flatten.scope import Scope
from snesl.flatten.storing import tabulated
from snesl.limits import MAX_INLINED_CALLS
from snesl.source import Span
from snesl.stream_code.builder import Builder, shape_of
from snesl.stream_code.ir import ChunkSize, Constant, Descriptor, Function, Rate, Stream, is_single
from snesl.stream_code.values import (
    Seq,
    Value,
    Vec,
    leaves,
    map_leaves,
    parts,
    scalar,
    sequence,
    vector,
    with_leaves,
)
from snesl_runtime.plan import Name
from snesl_runtime.types import Key, Scalar, Sequence, Vector


@dataclass(slots=True)
class Library:
    """What the flatteners of one entry point and of its procedures have in common."""

    functions: Mapping[str, core.Function]
    summaries: Summaries
    # The places of index checks that the length of a row is to make, since no element does,
    lost_checks: Set[Span | None] = frozenset()
    element_checks: set[Span | None] = field(default_factory=set)  # and of those left to elements.
    procedures: list[Flattener] = field(default_factory=list)
    recursive: dict[str, int] = field(default_factory=dict)  # The procedure of each function.
    inlined_calls: int = 0  # A few lines can ask for an exponential number.


@dataclass(slots=True)
class Flattener:
    library: Library
    b: Builder = field(default_factory=Builder)
    checks: list[Stream] = field(default_factory=list)
    results: Mapping[Name, Stream] = field(default_factory=dict)  # Of a procedure.
    _functions: dict[str, tuple[Function, list[bool]]] = field(default_factory=dict)

    def is_scalar(self, expr: core.Expr) -> bool:
        return self.library.summaries.is_scalar(expr)

    def new_procedure(self) -> tuple[int, Flattener]:
        procedures = self.library.procedures
        procedures.append(Flattener(self.library))
        procedures[-1].b.origin = self.b.origin
        return len(procedures) - 1, procedures[-1]

    def end_procedure(self, results: Mapping[Name, Stream]) -> None:
        self.results = results

    def flatten(self, expr: core.Expr, scope: Scope) -> Value:
        # The prelude's operations are reported at the user's call.
        with self.b.at(self.b.origin if expr.span.source.is_prelude else expr.span):
            return self._flatten(expr, scope)

    def _flatten(self, expr: core.Expr, scope: Scope) -> Value:
        b, rate = self.b, scope.rate
        if isinstance(expr.type, Vector | Sequence):
            values = constant_of(expr)
            if values is not None and (isinstance(expr.type, Vector) or len(values) > 1):
                return literals.table(b, rate, expr.type, values)
        if is_worth_hoisting(expr, self.library.summaries) and (
            value := hoisted(b, self.flatten, self.checks, expr, scope)
        ):
            return value
        match expr:
            case core.Literal():
                assert isinstance(expr.type, Scalar)
                return b.constant(expr.type, expr.value)
            case core.Variable() | core.Project():
                return self._part(expr, (), scope)
            case core.Let() | core.If() | core.Construct():
                return control(self, expr, scope, self.flatten)
            case core.Primitive():
                expr = contracted(expr)
                return b.primitive(
                    rate, expr.name, [scalar(x) for x in self._all(expr.args, scope)]
                )
            case core.Builtin(operation=Operation.APPEND):
                sides = self._all(tuple(_appended(expr)), scope)
                return sequences.append_all(b, [sequence(side) for side in sides])
            case core.Builtin(operation=Operation.ENTRY):
                piece, index = self._all(expr.args, scope)
                return pieces.entry(b, rate, vector(piece), scalar(index), expr.type)
            case core.Builtin():
                return self._builtin(expr.operation, self._all(expr.args, scope), rate)
            case core.Items():
                if not expr.items:
                    return literals.filled(b, rate, expr.type, partial(b.constant, value=0))
                return literals.listed(b, rate, self._all(expr.items, scope))
            case core.Guard():
                taken, _ = b.branches(rate, scalar(self.flatten(expr.condition, scope)))
                kept = Descriptor.of(taken)
                return Seq(kept, self.flatten(expr.body, scope.inside(kept)))
            case core.Each():
                return self._each(expr, scope)
            case core.Fold(kind=core.FoldKind.BY_INDEX):
                return reduce_by_index(b, self.flatten, expr, scope)
            case core.Fold():
                return fold(
                    b, self.flatten, expr, scope, sequence(self.flatten(expr.source, scope))
                )
            case core.Fail():
                return self._fail(expr, scope)
            case core.Call():
                return self._call(expr.function, self._all(expr.args, scope), rate)
            case core.For(
                generator=core.Binding(value=core.Builtin(operation=Operation.IN_PIECES) as x)
            ):
                return pieces.loop_over_pieces(self, expr, x.args[0], scope)
            case core.While() | core.For():
                return loop(self, expr, scope)
            case core.Text():
                raise AssertionError("text is a table")
            case _:
                assert_never(expr)

    def _all(self, exprs: tuple[core.Expr, ...], scope: Scope) -> list[Value]:
        return [self.flatten(expr, scope) for expr in exprs]

    def _part(self, expr: core.Expr, keys: tuple[Key, ...], scope: Scope) -> Value:
        if isinstance(expr, core.Project):
            return self._part(expr.value, (expr.key, *keys), scope)
        if isinstance(expr, core.Variable):
            return scope.look_up(self.b, expr.name, keys)
        value = self.flatten(expr, scope)
        for key in keys:
            value = parts(value)[key]
        return value

    def _each(self, expr: core.Each, scope: Scope) -> Value:
        sources = [sequence(self.flatten(each.value, scope)) for each in expr.generators]
        descriptor, elements = sequences.zip_(self.b, sources)
        names = [generator.name for generator in expr.generators]
        inner = scope.inside(descriptor, zip(names, elements, strict=True))
        return Seq(descriptor, self.flatten(expr.body, inner))

    def _fail(self, expr: core.Fail, scope: Scope) -> Value:
        b, shown = self.b, [scalar(x) for x in self._all(expr.values, scope)]

        def failing(type_: Scalar) -> Stream:
            never = b.constant(Scalar.BOOL, False)
            return b.check(scope.rate, b.constant(type_, 0), never, expr.template, shown)

        return literals.filled(b, scope.rate, expr.type, failing)

    def _builtin(self, operation: Operation, args: list[Value], rate: Rate) -> Value:
        b, first, last = self.b, args[0], args[-1]
        match operation:
            case Operation.IOTA:
                return literals.iota(b, rate, scalar(first))
            case Operation.RANGE:
                return literals.inclusive_range(b, rate, scalar(first), scalar(last))
            case Operation.SEQ:
                return self._seq(rate, vector(first))
            case Operation.TAB:
                return tabulated(b, sequence(first))
            case Operation.LENGTH:
                return vectors.length_of(b, rate, vector(first))
            case Operation.INDEX:
                return vectors.index(b, rate, vector(first), scalar(last))
            case Operation.SLICE:
                return vectors.slice_(b, rate, vector(first), scalar(args[1]), scalar(last))
            case Operation.APPEND | Operation.IN_PIECES | Operation.ENTRY:
                raise AssertionError(f"{operation.value} needs more than its arguments")
            case Operation.CONCAT:
                return prefixes.filtered(b, sequence(first))
            case Operation.THE:
                return sequences.the(b, sequence(first), self.checks.append)
            case Operation.EMPTY:
                return b.is_empty(sequence(first).descriptor)
            case Operation.COUNT:
                return sequences.count(b, sequence(first))
            case Operation.ENUMERATE:
                descriptor = sequence(first).descriptor
                return Seq(descriptor, {0: b.rank(descriptor), 1: sequence(first).elements})
            case Operation.TAKE:
                return prefixes.take(b, scalar(first), sequence(last))
            case Operation.AT_TOP:
                return b.constant(Scalar.BOOL, is_single(rate))
            case Operation.KNOWN:
                return first if isinstance(first, Constant) else b.integer(0)
            case Operation.CHUNK:
                return b.apply(rate, "max", scalar(first), b.make(ChunkSize, b.top, Scalar.I64))
            case Operation.VISITED:
                return walks.visited(b, first, sequence(last))
            case Operation.SCATTER:
                return scatter(b, vector(first), sequence(args[1]), vector(last))
            case Operation.LAG:
                return self._lag(first, sequence(last))
            case Operation.PART:
                return cutting.part(b, sequence(first), sequence(last), self.checks.append)
            case Operation.CUT:
                return cutting.cut(b, sequence(first), sequence(last))
            case Operation.LINES:
                return cutting.lines(b, sequence(first))
            case Operation.PIECES:
                return cutting.pieces(b, scalar(first), sequence(last))
            case Operation.WORDS:
                return cutting.words(b, sequence(first))
            case Operation.SORT:
                return sorting.sort(b, sequence(first))
            case Operation.ORDER:
                return sorting.order(b, sequence(first))
            case Operation.TOP:
                return sorting.top(b, scalar(first), sequence(last))
            case Operation.GROUP:
                return sorting.group(b, sequence(first))
            case _:
                assert_never(operation)

    def _seq(self, rate: Rate, value: Vec) -> Seq:
        """A row's known width makes better code as it is, with the row's check in its elements."""
        places = {check.origin for check in vectors.checks_outside_length(value)}
        self.library.element_checks |= places
        if not places.isdisjoint(self.library.lost_checks):
            value = vectors.with_checked_length(self.b, rate, value)
        return vectors.seq(self.b, rate, value)

    def _lag(self, first: Value, source: Seq) -> Seq:
        b, descriptor = self.b, source.descriptor

        def lagged(fill: Stream, stream: Stream) -> Stream:
            choices = b.distribute(descriptor, fill), b.neighbour(descriptor, -1, stream)
            return b.apply(descriptor.elements, "select", b.edge(descriptor, -1), *choices)

        return Seq(descriptor, map_leaves(lagged, first, source.elements))

    def _call(self, key: str, args: list[Value], rate: Rate) -> Value:
        function, summaries = self.library.functions[key], self.library.summaries
        is_recursive = key in summaries.recursive
        if summaries.is_inlined(key) or (function.span.source.is_prelude and not is_recursive):
            return self._inlined(function, args, rate)
        if not summaries.is_scalar_function(key):
            return recursion.call_procedure(self.b, rate, self._procedure(key), function, args)
        actual = [leaf for arg in args for leaf in leaves(arg)]
        if is_recursive:
            code = recursion.recursive_scalar_function(self, key, function)
        else:
            if key not in self._functions:
                self._functions[key] = recursion.scalar_function(self, function)
            code, is_used = self._functions[key]
            actual = [x for x, used in zip(actual, is_used, strict=True) if used]
        shape = shape_of(self.b, function.body.type)
        return with_leaves(shape, self.b.call(rate, code, actual))

    def _procedure(self, key: str) -> int:
        numbers = self.library.recursive
        if key not in numbers:
            numbers[key], context = self.new_procedure()
            recursion.define_procedure(context, self.library.functions[key])
        return numbers[key]

    def _inlined(self, function: core.Function, args: list[Value], rate: Rate) -> Value:
        self.library.inlined_calls += 1
        if self.library.inlined_calls > MAX_INLINED_CALLS:
            excess = f"it inlines over {MAX_INLINED_CALLS} calls"
            hint = "a function that works on sequences is copied at each call; call fewer of them"
            raise too_large(self.b.origin or function.span, excess, hint)
        names = [parameter.name for parameter in function.parameters]
        return self.flatten(function.body, Scope.closed(rate, zip(names, args, strict=True)))


def _appended(expr: core.Expr) -> list[core.Expr]:
    if isinstance(expr, core.Builtin) and expr.operation is Operation.APPEND:
        return [side for arg in expr.args for side in _appended(arg)]
    return [expr]

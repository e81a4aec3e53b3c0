"""Gives a name of its own to each value that an entry point computes outside all comprehensions.

Before:  mean({f(x) : x in s}) + 1.0
After:   a = {f(x) : x in s};  b = {(x, 1) : x in a};  c = reduce(…, b);  d = c.0 / float(c.1) …

Calls that work on sequences are inlined, but for recursive ones and those that `joins` knows.
Scalar code stays in one piece. So do branches and loops, whose insides are also named.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

from snesl.core import ir
from snesl.core.ir import Operation
from snesl.core.shorthands import element_of, let, seq, tab
from snesl.core.walk import descendants, free_variables
from snesl.core_passes.constants import constant_of
from snesl.core_passes.summaries import Summaries, is_range_or_vector
from snesl.core_passes.tail_calls import loops_for_tail_calls
from snesl.searches import closure
from snesl.source import Span
from snesl.split import joins
from snesl_runtime.types import Record, Scalar, Tuple, Type, is_eager, members
from snesl_runtime.wording import shortened

_MOST_VALUES = 4000  # Past this, calls are no longer inlined.
_LABEL_WIDTH = 40
_UNOPENED = (Operation.SCATTER, Operation.VISITED)  # Their operands are two ways to one value.

Names: TypeAlias = ChainMap[str, ir.Variable]


@dataclass(eq=False)
class Scope:
    """The entry point, a side of a branch, or the test or the step of a loop."""

    loops: int = 0  # Around it.
    names: list[str] = field(default_factory=list)
    result: str = ""


@dataclass(eq=False)
class Node:
    variable: ir.Variable
    value: ir.Expr | None  # None for a parameter, and for the state and the element of a loop.
    scope: Scope
    site: Span  # In the user's text.
    inner: tuple[Scope, ...] = ()  # Of a branch or a loop that the host could run.
    bound: tuple[str, ...] = ()  # Of such a loop: its state, then any element.
    called: str | None = None  # The prelude function that the user called.

    @cached_property
    def operands(self) -> list[str]:
        return list(free_variables(self.value)) if self.value else []


class Graph:
    def __init__(self, program: ir.Program, entry: str) -> None:
        self.program, self.entry = program, entry
        self.functions = {
            key: function if _has_plain_loops(function) else program.functions[key]
            for key, function in loops_for_tail_calls(program.functions, entry).items()
        }
        self.summaries = Summaries(self.functions, entry)
        self.nodes: dict[str, Node] = {}  # Each after its operands.
        self.labels: dict[str, str] = {}
        self.top = Scope()
        self.parameters: tuple[str, ...] = ()

    def add(
        self, type_: Type, value: ir.Expr | None, scope: Scope, site: Span, called: str | None
    ) -> Node:
        name = f"#{len(self.nodes)}"
        node = Node(ir.Variable(type_, site, name), value, scope, site, called=called)
        self.nodes[name] = node
        text = " ".join(site.source.text[site.start : site.end].split())
        self.labels[name] = shortened(text, _LABEL_WIDTH)
        scope.names.append(name)
        return node

    def is_flat(self, name: str) -> bool:
        return _is_flat(self.nodes[name].variable.type)


def top_level(program: ir.Program, entry: str) -> Graph:
    graph = Graph(program, entry)
    _Namer(graph).name_entry()
    return graph


def _has_plain_loops(function: ir.Function) -> bool:
    """Tail calls that pass on sequences give loops that only flattening can take."""
    return all(is_eager(x.type) for x in descendants(function.body) if isinstance(x, ir.While))


def _is_flat(type_: Type) -> bool:
    if isinstance(type_, Tuple | Record):
        return all(map(_is_flat, members(type_).values()))
    return isinstance(type_, Scalar)


@dataclass(frozen=True, slots=True)
class _Where:
    names: Names
    scope: Scope
    site: Span
    called: str | None = None


class _Namer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._literals: dict[tuple[Type, str], ir.Variable] = {}
        self._named = set[str]()

    def name_entry(self) -> None:
        graph = self._graph
        function = graph.functions[graph.entry]
        where = _Where(ChainMap(), graph.top, function.span)
        graph.parameters = tuple(self._unknown(x.name, x.type, where) for x in function.parameters)
        self._fill(function.body, where)

    def _unknown(self, name: str, type_: Type, where: _Where) -> str:
        variable = self._graph.add(type_, None, where.scope, where.site, where.called).variable
        self._bind(name, variable, where)
        return variable.name

    def _bind(self, name: str, variable: ir.Variable, where: _Where) -> None:
        where.names[name] = variable
        plain = name.partition("$")[0]
        is_users = not where.called and plain.isidentifier() and plain not in ("tuple", "_")
        if is_users and variable.name not in self._named:
            self._named.add(variable.name)
            self._graph.labels[variable.name] = plain

    def _fill(self, expr: ir.Expr, where: _Where) -> Scope:
        """What the result does not need is left out."""
        scope, nodes = where.scope, self._graph.nodes
        scope.result = self._name(expr, where).name
        live = set(closure([scope.result], lambda name: nodes[name].operands))
        scope.names = [name for name in scope.names if name in live]
        return scope

    def _name(self, expr: ir.Expr, where: _Where) -> ir.Variable:
        if not expr.span.source.is_prelude:
            where = replace(where, site=expr.span, called=None)
        match expr:
            case ir.Variable():
                return where.names[expr.name]
            case ir.Literal():
                return self._literal(expr, where)
            case ir.Let():
                where = replace(where, names=where.names.new_child())
                for binding in expr.bindings:
                    self._bind(binding.name, self._name(binding.value, where), where)
                return self._name(expr.body, where)
            case ir.Project():
                return self._project(expr, where)
            case ir.Construct():
                parts = tuple(self._name(part, where) for part in expr.parts)
                return self._add(replace(expr, parts=parts), where).variable
            case ir.Builtin(operation=Operation.SLICE | Operation.LENGTH):
                pass
            case _ if self._graph.summaries.is_scalar(expr) or constant_of(expr) is not None:
                return self._whole(expr, where)
        return self._parallel(expr, where)

    def _parallel(self, expr: ir.Expr, where: _Where) -> ir.Variable:
        def named(operand: ir.Expr) -> ir.Variable:
            return self._name(operand, where)

        match expr:
            case ir.Call() if self._is_inlined(expr.function):
                return self._inline(expr, where)
            case ir.Builtin() if expr.operation in _UNOPENED:
                return self._whole(expr, where)
            case ir.Builtin() | ir.Primitive() | ir.Call():
                expr = replace(expr, args=tuple(map(named, expr.args)))
            case ir.Items():
                expr = replace(expr, items=tuple(map(named, expr.items)))
            case ir.Each():
                generators = tuple(ir.Binding(x.name, named(x.value)) for x in expr.generators)
                body = self._closed(expr.body, where, *(x.name for x in generators))
                expr = replace(expr, generators=generators, body=body)
            case ir.Fold():
                expr = replace(
                    expr,
                    operator=self._closed(expr.operator, where, expr.left, expr.right),
                    neutral=named(expr.neutral),
                    size=expr.size and named(expr.size),
                    source=named(expr.source),
                )
            case ir.If():
                return self._branch(expr, where)
            case ir.While() | ir.For():
                return self._loop(expr, where)
            case _:
                return self._whole(expr, where)
        return self._add(expr, where).variable

    def _add(self, value: ir.Expr, where: _Where) -> Node:
        return self._graph.add(value.type, value, where.scope, where.site, where.called)

    def _whole(self, expr: ir.Expr, where: _Where) -> ir.Variable:
        """Under a let, so that nothing takes its operands for names."""
        value = ir.Let(expr.type, expr.span, (), self._closed(expr, where))
        return self._add(value, where).variable

    def _closed(self, expr: ir.Expr, where: _Where, *bound: str) -> ir.Expr:
        """As it is, under lets that give its free variables their values."""
        free = [name for name in free_variables(expr) if name not in bound]
        return let([ir.Binding(name, where.names[name]) for name in free], expr)

    def _literal(self, literal: ir.Literal, where: _Where) -> ir.Variable:
        key = (literal.type, repr(literal.value))
        if key not in self._literals:
            self._literals[key] = self._add(literal, replace(where, scope=self._graph.top)).variable
        return self._literals[key]

    def _project(self, expr: ir.Project, where: _Where) -> ir.Variable:
        whole = self._name(expr.value, where)
        if isinstance(made := self._graph.nodes[whole.name].value, ir.Construct):
            assert isinstance(made.type, Tuple | Record)
            part = dict(zip(members(made.type), made.parts, strict=True))[expr.key]
            return self._graph.nodes[name_of(part)].variable
        return self._add(replace(expr, value=whole), where).variable

    def _is_inlined(self, key: str) -> bool:
        graph = self._graph
        is_kept = key in graph.summaries.recursive or joins.is_refolded(graph.functions[key])
        return not is_kept and len(graph.nodes) < _MOST_VALUES

    def _inline(self, call: ir.Call, where: _Where) -> ir.Variable:
        function = self._graph.functions[call.function]
        args = [self._name(arg, where) for arg in call.args]
        where = replace(where, names=ChainMap())
        if function.span.source.is_prelude:
            where = replace(where, called=where.called or function.name)
        for parameter, arg in zip(function.parameters, args, strict=True):
            self._bind(parameter.name, arg, where)
        return self._name(function.body, where)

    def _branch(self, expr: ir.If, where: _Where) -> ir.Variable:
        if isinstance(test := expr.condition, ir.Builtin) and test.operation is Operation.AT_TOP:
            if _is_flat(expr.type):  # Of a fold's two forms, the one that needs no positions.
                return self._name(expr.otherwise, where)
            return self._whole(expr, where)
        condition, sides = self._name(test, where), (expr.then, expr.otherwise)
        inner = [
            self._fill(side, replace(where, scope=Scope(where.scope.loops)))
            for side in (sides if is_eager(expr.type) else ())
        ]
        then, otherwise = (self._closed(side, where) for side in sides)
        node = self._add(ir.If(expr.type, expr.span, condition, then, otherwise), where)
        node.inner = tuple(inner)
        return node.variable

    def _loop(self, loop: ir.While | ir.For, where: _Where) -> ir.Variable:
        state = ir.Binding(loop.state.name, self._name(loop.state.value, where))
        inside = _Where(
            where.names.new_child(), Scope(where.scope.loops + 1), where.site, where.called
        )
        bound = [self._unknown(state.name, state.value.type, inside)]
        if isinstance(loop, ir.While):
            test, body = (self._closed(x, where, state.name) for x in (loop.condition, loop.body))
            value: ir.Expr = replace(loop, state=state, condition=test, body=body)
            insides = [loop.condition, loop.body]
        else:
            item, source = loop.generator.name, loop.generator.value
            source = seq(tab(source)) if isinstance(source, ir.Items) else source
            generator = ir.Binding(item, self._operands(source, lambda x: self._name(x, where)))
            body = self._closed(loop.body, where, state.name, item)
            value = replace(loop, state=state, generator=generator, body=body)
            bound.append(self._unknown(item, element_of(source.type), inside))
            insides = [loop.body] if is_range_or_vector(source) and not loop.keeps_states else []
        inner = [self._fill(x, replace(inside, scope=Scope(inside.scope.loops))) for x in insides]
        node = self._add(value, where)
        node.inner, node.bound = tuple(inner), tuple(bound)
        return node.variable

    @staticmethod
    def _operands(source: ir.Expr, named: Callable[[ir.Expr], ir.Variable]) -> ir.Expr:
        """A loop's own operation stays, since flattening looks for it there."""
        if isinstance(source, ir.Builtin) and source.operation not in _UNOPENED:
            return replace(source, args=tuple(map(named, source.args)))
        return named(source)


def name_of(operand: ir.Expr) -> str:
    assert isinstance(operand, ir.Variable), "the operands of a top-level value are variables"
    return operand.name

"""Writes the core of each routine of a split."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from snesl.core import ir
from snesl.core.ir import Operation
from snesl.core.shorthands import each, element, let, project, tupled
from snesl.core.walk import free_variables
from snesl.searches import closure
from snesl.split import joins
from snesl.split.flows import Analysis
from snesl.split.top_level import Graph, Node, name_of
from snesl_runtime.parts.stages import Block, Over
from snesl_runtime.types import Scalar, Tuple

_INT = Scalar.I64


def located(node: Node, value: ir.Expr) -> ir.Expr:
    """A failure in the prelude is reported at the user's call, which has been inlined."""
    return ir.Let(value.type, node.site, (), value) if value.span.source.is_prelude else value


def _share(variable: ir.Variable) -> ir.Variable:
    """Within a part. It has a name of its own, since a body may also use the whole."""
    return replace(variable, name=f"{variable.name} share")


class PartWriter:
    """The part that gives the values of some sinks for one share of their blocks."""

    def __init__(self, graph: Graph, analysis: Analysis, sinks: Sequence[str]) -> None:
        self._graph, self._nodes, self._flows = graph, graph.nodes, analysis.flows
        self._sinks = {name: analysis.sinks[name] for name in sinks}
        flows = [self._flows[source] for source in self._sinks.values()]
        self.blocks = tuple(dict.fromkeys(block for flow in flows for block in flow.blocks))
        self.counts = any(flow.counts for flow in flows)
        self.cuts_at_lines = any(flow.cuts_at_lines for flow in flows)
        self.chain = closure(self._sinks.values(), lambda name: self._flows[name].operands)
        self._span = self._nodes[sinks[0]].site
        self._start = ir.Variable(_INT, self._span, "<start>")

    def parameters(self) -> list[ir.Variable]:
        shares = [x for block in self.blocks for x in self._parameters_of(block)]
        return [*shares, self._start] if self.counts else shares

    def body(self) -> ir.Expr:
        bindings: dict[str, ir.Binding] = {}

        def bind(name: str) -> None:
            if name not in bindings:
                for operand in self._flows[name].operands:
                    bind(operand)
                bindings[name] = ir.Binding(self._shared(name).name, self._flowing(name))

        for name in self.chain:
            bind(name)
        results = [
            self._shared(name) if name == source else self._on_shares(self._nodes[name])
            for name, source in self._sinks.items()
        ]
        return let(list(bindings.values()), tupled(self._span, *results))

    def _shared(self, name: str) -> ir.Variable:
        return _share(self._nodes[name].variable)

    def _parameters_of(self, block: Block) -> list[ir.Variable]:
        types = [self._nodes[name].variable.type for name in block.names]
        number = self.blocks.index(block)
        return [
            ir.Variable(type_, self._span, f"<block {number}.{i}>")
            for i, type_ in enumerate(types * 2 if block.over is Over.IOTA else types)
        ]

    def _flowing(self, name: str) -> ir.Expr:
        node, flow = self._nodes[name], self._flows[name]
        if flow.operands:
            return self._on_shares(node)
        given = tuple(self._parameters_of(block := flow.blocks[0]))
        if block.over is Over.ELEMENTS:
            return given[0]
        operation = Operation.SLICE if block.over is Over.SLICE else Operation.RANGE
        return ir.Builtin(node.variable.type, node.site, operation, given)

    def _on_shares(self, node: Node) -> ir.Expr:
        value = node.value
        match value:
            case ir.Each():
                shares = (
                    replace(x, value=self._shared(name_of(x.value))) for x in value.generators
                )
                value = replace(value, generators=tuple(shares))
            case ir.Fold():
                value = replace(value, source=self._shared(name_of(value.source)))
            case _:
                assert isinstance(value, ir.Builtin | ir.Call)
                share = self._shared(name_of(value.args[-1]))
                value = replace(value, args=(*value.args[:-1], share))
        if isinstance(value, ir.Builtin) and value.operation is Operation.ENUMERATE:
            pair = element("<pair>", value)
            position = ir.Primitive(_INT, value.span, "add", (self._start, project(pair, 0)))
            value = each(tupled(value.span, position, project(pair, 1)), (pair.name, value))
        return located(node, value)


def combine(folds: Sequence[Node]) -> tuple[list[ir.Variable], ir.Expr]:
    """Its first two parameters, and its body."""
    span, type_ = folds[0].site, Tuple(tuple(node.variable.type for node in folds))
    sides = [ir.Variable(type_, span, name) for name in ("<before>", "<after>")]
    parts = [
        located(node, joins.joined(node.value, *(project(side, i) for side in sides)))
        for i, node in enumerate(folds)
        if node.value
    ]
    return sides, tupled(span, *parts)


def used_by(body: ir.Expr, own: Iterable[ir.Variable]) -> list[str]:
    """The top-level values that a routine's body names."""
    parameters = {variable.name for variable in own}
    return [name for name in free_variables(body) if name not in parameters]

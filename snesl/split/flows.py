"""Finds the sequences that can be made a share at a time, and chooses the work to divide.

An operation *flows* if its result on two sequences end to end is its results end to end. A chain
of those leads from blocks to a *sink*: a fold, or a vector or sequence whose shares are appended.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from snesl import interpreter
from snesl.core import ir
from snesl.core.ir import Operation
from snesl.core.shorthands import element_of, let
from snesl.core.walk import free_variables
from snesl.split import joins
from snesl.split.neutrality import is_neutral
from snesl.split.top_level import Graph, Node, Scope, name_of
from snesl.split.weights import Scales, Weight
from snesl_runtime.errors import RunError
from snesl_runtime.parts.stages import Block, Over
from snesl_runtime.types import Scalar, Sequence, Vector, is_eager

_NEWLINE = ord("\n")
_ENDS_A_PIECE = {Operation.LINES: b"\n", Operation.WORDS: b" \t\n\v\f\r"}
_RANGES = {Operation.IOTA: Over.IOTA, Operation.RANGE: Over.RANGE}
_STOP_EARLY = (Operation.TAKE, Operation.EMPTY)


@dataclass(frozen=True, slots=True)
class Flow:
    blocks: tuple[Block, ...]
    operands: tuple[str, ...] = ()  # Those that flow into it. A block itself has none.
    shape: str | None = None  # The value that set its length, unless that is the blocks' own.
    weight: Weight = Weight.LIGHT
    counts: bool = False  # It needs the position of its share.
    cuts_at_lines: bool = False
    line_end: int | None = None  # Of a text: what each line end of its block has become.


def block_of(source: ir.Expr | None) -> Block | None:
    """That of a range or a slice."""
    if not isinstance(source, ir.Builtin):
        return None
    over = Over.SLICE if source.operation is Operation.SLICE else _RANGES.get(source.operation)
    return over and Block(over, tuple(map(name_of, source.args)), element_of(source.type))


class Analysis:
    def __init__(self, graph: Graph, stored: Collection[str]) -> None:
        """The vectors in `stored` are made once and held, rather than made within each part."""
        self._graph, self._nodes, self._stored = graph, graph.nodes, stored
        self._scales = Scales(graph)
        self.flows: dict[str, Flow] = {}  # Of each sequence and vector that can be divided.
        self.sinks: dict[str, str] = {}  # Each with the sequence or vector that it takes.
        self.hosted = set[str]()  # The loops and branches that have sinks inside.
        self.depths = Counter[str]()  # How many sinks and rounds come before each value.
        self.obstacles: list[tuple[Node, Flow]] = []  # What reads a flow, and must read all of it.
        self._indexed = self._read_whole()
        self._scan(graph.top, self._results(graph.top.result))

    def is_cheap(self, name: str) -> bool:
        """Whether a routine should rather compute the eager value again than be given it."""
        node = self._nodes[name]
        if isinstance(node.value, ir.Builtin) and node.value.operation is Operation.LENGTH:
            return True
        return (
            node.value is not None
            and self._graph.summaries.is_scalar(node.value)
            and all(map(self._graph.is_flat, node.operands))
            and self._scales.weigh(node.value) is Weight.LIGHT
        )

    def is_given(self, name: str) -> bool:
        """Whether it is a parameter, or part of one."""
        if isinstance(value := self._nodes[name].value, ir.Project):
            return self.is_given(name_of(value.value))
        return name in self._graph.parameters

    def _read_whole(self) -> set[str]:
        """The values that something uses other than by `seq`."""
        readers = (x for x in self._nodes.values() if not _is(x.value, Operation.SEQ))
        return {name for node in readers for name in node.operands}

    def _results(self, name: str) -> set[str]:
        value = self._nodes[name].value
        if isinstance(value, ir.Construct):
            return {x for part in value.parts for x in self._results(name_of(part))}
        return {name}

    def _scan(self, scope: Scope, results: Collection[str]) -> None:
        pending = scope.names[::-1]
        while pending:
            node = self._nodes[name := pending.pop()]
            self.depths[name] = max([self.depths[x] for x in node.operands], default=0)
            if before := self._flag(node):
                pending += [name, *before[::-1]]
                at = scope.names.index(name)
                scope.names[at:at] = before
                continue
            self._visit(node, name in results, name == scope.result)

    def _visit(self, node: Node, is_result: bool, ends_scope: bool) -> None:
        name, value = node.variable.name, node.value
        if source := self._folded(node):
            self._sink(name, source)
        elif _is(value, Operation.TAB):
            self._vector(node, is_result, ends_scope)
        elif flow := self._flow(node):
            self.flows[name] = flow
            is_sequence = isinstance(node.variable.type, Sequence)
            if is_result and is_sequence and self._is_worth(flow, node, True, True):
                self._sink(name, name)
        elif not self._is_hosted(node) and not joins.is_fold(value, self._graph.functions):
            self._blocked(node)
        if name not in self.flows:
            self._start(node)

    def _sink(self, name: str, source: str) -> None:
        self.sinks[name] = source
        self.depths[name] += name != source

    def _start(self, node: Node) -> None:
        name, type_ = node.variable.name, node.variable.type
        if not isinstance(type_, Vector | Sequence):
            return
        if is_eager(type_.element) or self.is_given(name):  # Else a row might not fit in a batch.
            block = block_of(node.value) or Block(Over.ELEMENTS, (name,), type_.element)
            is_text = type_.element is Scalar.CHAR
            self.flows[name] = Flow((block,), line_end=_NEWLINE if is_text else None)

    def _folded(self, node: Node) -> str | None:
        """What a fold takes, if that is to be divided."""
        if not joins.is_fold(node.value, self._graph.functions):
            return None
        fold = node.value
        assert isinstance(fold, ir.Fold | ir.Builtin | ir.Call)
        source = name_of(fold.source if isinstance(fold, ir.Fold) else fold.args[-1])
        flow = self.flows.get(source)
        return source if flow and self._is_worth(flow, node, False, False) else None

    def _flag(self, node: Node) -> list[str]:
        """Rewrites a fold whose z may not be neutral, and gives the values that it adds."""
        fold, graph = node.value, self._graph
        if not (isinstance(fold, ir.Fold) and isinstance(fold.neutral, ir.Variable)):
            return []
        if not self._folded(node) or is_neutral(fold, graph):
            return []

        def added(value: ir.Expr) -> ir.Variable:
            new = graph.add(value.type, value, node.scope, node.site, node.called).variable
            graph.labels[new.name] = graph.labels[node.variable.name]
            return self._nodes[node.scope.names.pop()].variable

        items, marked = joins.flagged(fold)
        source = added(items)
        found = added(replace(marked, source=source))
        finished = joins.unflagged(fold, found)
        # Under a let, so that nothing takes it for a map to divide.
        value = ir.Let(finished.type, finished.span, (), finished)
        self._nodes[node.variable.name] = replace(node, value=value)
        return [source.name, found.name]

    def _vector(self, node: Node, is_result: bool, ends_scope: bool) -> None:
        name, (source,) = node.variable.name, node.operands
        if not (flow := self.flows.get(source)):
            return
        is_passed = not (is_result or ends_scope or name in self._indexed or name in self._stored)
        if is_passed and flow.operands:
            self.flows[name] = replace(flow, operands=(source,))
        elif self._is_worth(flow, node, True, is_result):
            self._sink(name, source)

    def _flow(self, node: Node) -> Flow | None:
        name, value = node.variable.name, node.value
        if isinstance(value, ir.Each):
            return self._mapped(value)
        if not isinstance(value, ir.Builtin) or len(value.args) != 1:
            return None
        (source,) = node.operands
        if not (flow := self.flows.get(source)):
            return None
        flow, is_aligned = replace(flow, operands=(source,)), flow.shape is None
        match value.operation:
            case Operation.SEQ:
                return flow
            case Operation.CONCAT:
                return replace(flow, shape=name, line_end=None)
            case Operation.ENUMERATE if is_aligned:
                return replace(flow, counts=True, line_end=None)
            case Operation.LINES | Operation.WORDS if flow.line_end is not None:
                if flow.line_end in _ENDS_A_PIECE[value.operation]:
                    return replace(flow, shape=name, cuts_at_lines=True, line_end=None)
        return None

    def _mapped(self, each: ir.Each) -> Flow | None:
        sources = tuple(name_of(x.value) for x in each.generators)
        flows = [self.flows[x] for x in sources if x in self.flows]
        if len(flows) < len(sources) or len({x.shape for x in flows}) > 1:
            return None
        blocks = tuple(dict.fromkeys(block for flow in flows for block in flow.blocks))
        return Flow(
            blocks,
            sources,
            flows[0].shape,
            max(self._scales.weigh(each.body), *(x.weight for x in flows)),
            any(x.counts for x in flows),
            any(x.cuts_at_lines for x in flows),
            self._line_end(each, flows) if len(blocks) == 1 else None,
        )

    def _line_end(self, each: ir.Each, flows: list[Flow]) -> int | None:
        """Text that is changed a byte at a time may still be cut at its source's line ends."""
        if each.body.type is not Scalar.CHAR or self._scales.weigh(each.body) > Weight.LIGHT:
            return None
        bindings = [
            ir.Binding(generator.name, ir.Literal(Scalar.CHAR, each.span, flow.line_end))
            for generator, flow in zip(each.generators, flows, strict=True)
            if flow.line_end is not None
        ]
        expr = let(bindings, each.body)
        while free := free_variables(expr):
            values = {name: self._nodes[name].value for name in free if name in self._nodes}
            constants = [ir.Binding(k, x) for k, x in values.items() if x and self.is_cheap(k)]
            if len(constants) < len(free):
                return None
            expr = let(constants, expr)
        try:
            found: int = interpreter.evaluate(self._graph.program, expr)
        except RunError:
            return None
        return found

    def _is_worth(self, flow: Flow, sink: Node, is_appended: bool, is_result: bool) -> bool:
        """Light work is divided only where its data need not be sent for that alone."""
        if flow.weight >= (Weight.HEAVY if is_appended else Weight.NESTED):
            return True
        if is_appended and not (is_result and flow.operands):
            return False
        follows = is_appended and self.depths[sink.variable.name] > 0
        return all(self._is_at_hand(block, sink.scope, follows) for block in flow.blocks)

    def _is_at_hand(self, block: Block, scope: Scope, follows: bool) -> bool:
        first = block.names[0]
        if block.over in _RANGES.values():
            return not follows and not any(self.depths[name] for name in block.names)
        if self.is_given(first):
            return True
        node = self._nodes[first]
        return (
            isinstance(node.variable.type, Vector)
            and node.scope.loops < scope.loops
            and (node.value is not None)
        )

    def _is_hosted(self, node: Node) -> bool:
        """Looks inside a loop or a branch, and says whether the host is to run it."""
        name, before = node.variable.name, len(self.sinks)
        for bound in node.bound if node.inner else ():
            self.depths[bound] = self.depths[name] + 1
            self._start(self._nodes[bound])
        for scope in node.inner:
            self._scan(scope, ())
        if len(self.sinks) == before:
            return False
        self.hosted.add(name)
        self.depths[name] += 1
        return True

    def _blocked(self, node: Node) -> None:
        """What comes before it is still divided, if that is heavy and all of it will be read."""
        value = node.value
        if isinstance(value, ir.Construct | ir.Project) or node.inner:
            return
        reads_all = isinstance(value, ir.Builtin | ir.Fold | ir.Each | ir.For)
        reads_all &= not any(_is(value, operation) for operation in _STOP_EARLY)
        for name in node.operands:
            if isinstance(self._nodes[name].variable.type, Sequence) and name in self.flows:
                self.obstacles.append((node, self.flows[name]))
                if reads_all and self.flows[name].weight is Weight.HEAVY:
                    self._sink(name, name)


def _is(value: ir.Expr | None, operation: Operation) -> bool:
    return isinstance(value, ir.Builtin) and value.operation is operation

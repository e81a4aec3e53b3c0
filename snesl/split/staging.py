"""Orders the work of an entry point into stages, starting from what its result needs.

The host *holds* the parameters and what stages have given. A routine is given what it needs of
those, and computes the rest. Sequences and cheap scalars are computed again where they are read.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from snesl.core import ir
from snesl.core.ir import Operation
from snesl.core.shorthands import element_of, let, tupled
from snesl.split import joins, reasons, routines
from snesl.split.flows import Analysis, block_of
from snesl.split.top_level import Graph, Node, Scope, name_of
from snesl_runtime import types
from snesl_runtime.parts import stages
from snesl_runtime.parts.stages import Block, Body, Call, Output, Over, Split, Stage
from snesl_runtime.types import Record, Tuple, is_eager, members

_MANY = 2


class Stager:
    def __init__(self, graph: Graph, analysis: Analysis) -> None:
        self._graph, self._nodes, self._analysis = graph, graph.nodes, analysis
        self.routines: dict[str, ir.Function] = {}
        self._stages = defaultdict[Scope, list[Stage]](list)
        self._held = {name for name, node in graph.nodes.items() if node.value is None}
        self._readers = defaultdict[str, list[str]](list)
        self._note_readers(graph.top)
        self._made = Counter[str]()  # By how many routines; each in a loop counts as many.
        self._reads = Counter[str]()  # The same, for what routines are given.
        self._lazy: dict[str, Sequence[str]] = {}  # Streams, with what each reading of one reads.

    def split(self) -> Split:
        graph = self._graph
        warnings = reasons.warnings_of(graph, self._analysis)
        if not self._analysis.sinks:
            return Split(graph.parameters, (), Call(graph.entry, graph.parameters), warnings, ())
        finish = self._finish(graph.top.result)
        for name, inputs in reversed(self._lazy.items()):
            self._reads.update(dict.fromkeys(inputs, self._reads[name]))
        reread = tuple(
            (number, reasons.about_a_pipe(graph, name))
            for number, name in enumerate(graph.parameters)
            if self._reads[name] >= _MANY and not is_eager(self._type(name))
        )
        return Split(graph.parameters, tuple(self._stages[graph.top]), finish, warnings, reread)

    def repeated_vectors(self) -> set[str]:
        """Those that were to be made within the parts, but are then made more than once."""
        return {name for name, count in self._made.items() if count > 1 and self._is_passed(name)}

    def _note_readers(self, scope: Scope) -> None:
        for name in scope.names:
            for operand in self._nodes[name].operands:
                self._readers[operand].append(name)
            for inner in self._nodes[name].inner if name in self._analysis.hosted else ():
                self._note_readers(inner)

    def _type(self, name: str) -> types.Type:
        return self._nodes[name].variable.type

    def _is_passed(self, name: str) -> bool:
        flow = self._analysis.flows.get(name)
        return isinstance(self._type(name), types.Vector) and bool(flow and flow.operands)

    def _is_remade(self, name: str) -> bool:
        is_sequence = not is_eager(self._type(name))
        return is_sequence or self._is_passed(name) or self._analysis.is_cheap(name)

    def _is_hosts(self, name: str) -> bool:
        """Whether only the host can have it: no routine computes it whole."""
        value = self._nodes[name].value
        if isinstance(value, ir.Project):
            return self._is_hosts(name_of(value.value))
        return value is None or name in self._analysis.sinks or name in self._analysis.hosted

    def _is_input(self, name: str, scope: Scope | None) -> bool:
        """Of a routine that computes the values of `scope`; a part or a combine has none."""
        if self._is_hosts(name):
            return True
        is_elsewhere = name in self._held or self._nodes[name].scope is not scope
        return is_elsewhere and not self._is_remade(name)

    def _finish(self, name: str) -> Call | Output:
        node, sinks = self._nodes[name], self._analysis.sinks
        is_vector = isinstance(node.value, ir.Builtin) and node.value.operation is Operation.TAB
        if is_vector and (source := sinks.pop(name, None)):  # It leaves as a sequence, unheld.
            name = sinks[source] = source
        if all(self._is_hosts(x) for x in self._packed(name)):
            self._provide([name])
            self._reads[name] += 1
            return Output(name, self._type(name))
        return self._call("finish", [], node.variable, node.scope, node.scope)

    def _packed(self, name: str) -> list[str]:
        """The values that the host would put together to get this one."""
        node = self._nodes[name]
        if name in self._held or not isinstance(node.value, ir.Construct):
            return [name]
        if not is_eager(node.value.type):
            return [name]
        return [x for part in node.value.parts for x in self._packed(name_of(part))]

    def _provide(self, names: Iterable[str]) -> None:
        """Adds the stages after which the host holds the values, each in its own scope."""
        names = list(names)
        computed = defaultdict[Scope, list[str]](list)
        for name in dict.fromkeys(x for each in names for x in self._packed(each)):
            node = self._nodes[name]
            if name in self._held:
                continue
            if isinstance(node.value, ir.Literal) or self._is_hosts(name):
                self._host(node)
            elif is_eager(node.variable.type):
                computed[node.scope].append(name)
            else:
                call = self._call("single", [], node.variable, node.scope, None)
                self._add_lazy(node, stages.Streamed(call, self._output(name)), call.inputs)
        for scope, wanted in computed.items():
            self._single(wanted, scope)
        for name in names:
            self._pack(self._nodes[name])

    def _add(self, scope: Scope, stage: Stage, *given: str) -> None:
        self._stages[scope].append(stage)
        self._held.update(given)

    def _add_lazy(self, node: Node, stage: Stage, inputs: Sequence[str]) -> None:
        self._add(node.scope, stage, node.variable.name)
        self._lazy[node.variable.name] = inputs

    def _pack(self, node: Node) -> None:
        if (name := node.variable.name) in self._held:
            return
        assert isinstance(node.value, ir.Construct) and isinstance(node.value.type, Tuple | Record)
        parts = list(map(name_of, node.value.parts))
        self._provide(parts)
        keyed = tuple(zip(members(node.value.type), parts, strict=True))
        self._add(node.scope, stages.Pack(name, keyed), name)

    def _host(self, node: Node) -> None:
        name, value = node.variable.name, node.value
        stage: Stage
        if name in self._analysis.sinks:
            self._divide(node)
            return
        if isinstance(value, ir.Literal):
            assert isinstance(value.type, types.Scalar)
            stage = stages.Literal(name, value.type, value.value)
        elif isinstance(value, ir.Project):
            self._provide(node.operands)
            stage = stages.Pick(name, name_of(value.value), value.key)
        elif isinstance(value, ir.If):
            self._provide([name_of(value.condition)])
            stage = stages.Branch(name, name_of(value.condition), *map(self._body, node.inner))
        else:
            stage = self._loop(node)
        self._add(node.scope, stage, name)

    def _loop(self, node: Node) -> stages.Loop:
        loop = node.value
        assert isinstance(loop, ir.While | ir.For)
        initial, control = name_of(loop.state.value), None
        if isinstance(loop, ir.For):
            source = loop.generator.value
            assert isinstance(source, ir.Builtin)
            vector = (name_of(source.args[0]),)
            block = block_of(source) or Block(Over.ELEMENTS, vector, element_of(source.type))
            control = stages.Counter(node.bound[1], block)
        self._provide([initial, *(control.block.names if control else ())])
        bodies = list(map(self._body, node.inner))
        return stages.Loop(
            node.variable.name, node.bound[0], initial, control or bodies[0], bodies[-1]
        )

    def _body(self, scope: Scope) -> Body:
        self._provide([scope.result])
        return Body(tuple(self._stages[scope]), scope.result)

    def _single(self, wanted: Sequence[str], scope: Scope) -> None:
        made, _ = self._prepared(wanted, scope)
        if not (wanted := [name for name in wanted if name not in self._held]):
            return
        needed_later = set[str]()
        for name in reversed(made):
            readers = (x for x in self._readers[name] if x not in self._held)
            if any(x not in made or (x in needed_later and self._is_remade(x)) for x in readers):
                needed_later.add(name)
        kept = (name for name in made if name in needed_later and not self._is_remade(name))
        outputs = tuple(dict.fromkeys([*wanted, *kept]))
        body = tupled(self._nodes[wanted[0]].site, *(self._nodes[x].variable for x in outputs))
        self._add(scope, stages.Single(self._call("single", [], body, scope, scope), outputs))
        self._held.update(outputs)

    def _divide(self, sink: Node) -> None:
        name, scope, analysis = sink.variable.name, sink.scope, self._analysis
        is_lazy = analysis.sinks[name] == name
        names = [name] if is_lazy else self._sharing_a_pass(name)
        folds = [x for x in names if joins.is_fold(self._nodes[x].value, self._graph.functions)]
        appended = [x for x in names if x not in folds]
        writer = routines.PartWriter(self._graph, analysis, [*folds, *appended])
        own, body = writer.parameters(), writer.body()
        sources = [x for block in writer.blocks for x in block.names]
        self._prepared(routines.used_by(body, own), None, sources)
        part = self._call("part", own, body, None, None if is_lazy else scope)
        combine = None
        if folds:
            sides, joined = routines.combine([self._nodes[x] for x in folds])
            combine = self._call("combine", sides, joined, None, scope)
        self._note(self._made, writer.chain, scope)
        outputs = (tuple(map(self._output, each)) for each in (folds, appended))
        stage = stages.Divided(
            part, writer.blocks, next(outputs), next(outputs), combine,
            writer.counts, writer.cuts_at_lines,
        )  # fmt: skip
        if is_lazy:
            self._add_lazy(sink, stage, sources)
        else:
            self._note(self._reads, sources, scope)
            self._add(scope, stage, *names)

    def _output(self, name: str) -> Output:
        return Output(name, self._type(name), joins.decided_by(self._nodes[name].value))

    def _sharing_a_pass(self, name: str) -> list[str]:
        """The sinks that read the same blocks. Those of one depth do not wait for each other."""
        analysis = self._analysis
        flows = {
            other: analysis.flows[analysis.sinks[other]]
            for other in self._nodes[name].scope.names
            if analysis.sinks.get(other, other) != other
            and analysis.depths[other] == analysis.depths[name]
            and other not in self._held
        }
        blocks, cuts_at_lines = set(flows[name].blocks), flows[name].cuts_at_lines
        group = [name]
        for other, flow in flows.items():
            both, cuts = blocks | set(flow.blocks), cuts_at_lines or flow.cuts_at_lines
            if other != name and blocks & set(flow.blocks) and not (cuts and len(both) > 1):
                blocks, cuts_at_lines = both, cuts
                group.append(other)
        return [other for other in flows if other in group]

    def _call(
        self,
        kind: str,
        own: Sequence[ir.Variable],
        body: ir.Expr,
        computes: Scope | None,
        runs_in: Scope | None,
    ) -> Call:
        """A new routine, after the stages that give its inputs."""
        used = routines.used_by(body, own)
        made, inputs = self._prepared(used, computes)
        nodes = [self._nodes[name] for name in made]
        bindings = [
            ir.Binding(x.variable.name, routines.located(x, x.value)) for x in nodes if x.value
        ]
        variables = [*own, *(self._nodes[name].variable for name in inputs)]
        parameters = tuple(ir.Parameter(x.name, x.type) for x in variables)
        entry = self._graph.functions[self._graph.entry]
        key = f"{self._graph.entry}/{kind} {len(self.routines)}"
        self.routines[key] = replace(entry, parameters=parameters, body=let(bindings, body))
        self._made.update(dict.fromkeys(made, _MANY))
        if runs_in:
            self._note(self._reads, inputs, runs_in)
        return Call(key, tuple(inputs))

    def _note(self, tally: Counter[str], names: Iterable[str], scope: Scope) -> None:
        for name in names:
            tally[name] += _MANY if scope.loops > self._nodes[name].scope.loops else 1

    def _prepared(
        self, used: Sequence[str], scope: Scope | None, also: Sequence[str] = ()
    ) -> tuple[list[str], list[str]]:
        """The values that a routine must compute, in order, and its inputs, which are then held.

        Providing an input may leave the host holding more, so it looks again.
        """
        while True:
            made, inputs = self._needs(used, scope)
            if self._held.issuperset([*inputs, *also]):
                return made, inputs
            self._provide([*inputs, *also])

    def _needs(self, used: Sequence[str], scope: Scope | None) -> tuple[list[str], list[str]]:
        made: dict[str, None] = {}
        inputs: dict[str, None] = {}

        def visit(name: str) -> None:
            if name in made or name in inputs:
                return
            if self._is_input(name, scope):
                inputs[name] = None
                return
            for operand in self._nodes[name].operands:
                visit(operand)
            made[name] = None

        for name in used:
            visit(name)
        return list(made), list(inputs)

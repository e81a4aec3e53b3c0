"""Finds the sequences that a program names and reads more than once."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from snesl.core import ir
from snesl.core.walk import children
from snesl.source import Span
from snesl_runtime.errors import Place
from snesl_runtime.types import Sequence, is_eager


@dataclass(eq=False, slots=True)
class Named:
    """A variable, or a field of one."""

    name: str
    span: Span  # Where it is bound.
    sources: list[Span]  # The expressions that give it its value.
    loops: int  # How many loops it is bound in.
    is_row: bool = False  # A generator binds it.
    is_sequence: bool = False
    uses: dict[Span, None] = field(default_factory=dict)
    loop: Span | None = None  # One that reads it in each round.
    fields: dict[str, Named] = field(default_factory=dict)

    @property
    def is_shared(self) -> bool:
        is_users = not any(x.source.is_prelude for x in (self.span, *self.uses))
        return self.is_sequence and is_users and (len(self.uses) > 1 or self.loop is not None)


Scope = Mapping[str, Named]


class Sharing:
    def __init__(self, program: ir.Program, entry: str) -> None:
        self._functions, self._all = program.functions, list[Named]()
        self._parameters: dict[str, dict[str, Named]] = {}
        self._exprs: dict[tuple[str, int], list[ir.Expr]] = defaultdict(list)  # By line.
        self.appends: list[tuple[Span, list[Span]]] = []  # Each with its sides.
        self.arguments = list(self._function(entry).values())
        uses = ((use, number) for number, x in enumerate(self._all) for use in x.uses)
        self._uses = sorted(uses, key=_start_of_use)
        self._taken: dict[Span, list[Named]] = {}

    @property
    def shared(self) -> list[Named]:
        return [x for x in self._all if x.is_shared]

    def exprs_at(self, place: Place) -> list[ir.Expr]:
        return [x for x in self._exprs[place.file, place.line] if x.span.place == place]

    def feeding(self, spans: Iterable[Span], across_rows: bool = False) -> list[Named]:
        """The variables that these expressions take from outside, and what those are made from."""
        found: dict[Named, None] = {}
        pending = deque(spans)
        while pending:
            for x in self._taken_by(pending.popleft()):
                if x not in found:
                    found[x] = None
                    pending += x.sources if across_rows or not x.is_row else ()
        return list(found)

    def _taken_by(self, span: Span) -> list[Named]:
        """The variables that it reads and does not bind, in the order in which they are bound."""
        if span not in self._taken:
            first = bisect_left(self._uses, span.start, key=_start_of_use)
            stop = bisect_right(self._uses, span.end, key=_start_of_use)
            numbers = {number for use, number in self._uses[first:stop] if _contains(span, use)}
            read = (self._all[number] for number in sorted(numbers))
            self._taken[span] = [x for x in read if not _encloses(span, x.span)]
        return self._taken[span]

    def is_a_row_of(self, named: Named, spans: list[Span]) -> bool:
        """Whether it comes from a row of what these expressions make; with none, of an argument."""
        rows = [x for x in (named, *self.feeding(named.sources)) if x.is_row]
        origins = [*rows, *self.feeding(span for x in rows for span in x.sources)]
        if not spans:
            return any(x in self.arguments for x in origins)
        return any(_contains(s, span) for x in origins for s in x.sources for span in spans)

    def _function(self, key: str) -> dict[str, Named]:
        if key not in self._parameters:
            function = self._functions[key]
            scope = {x.name: self._bind(x.name, function.span, [], 0) for x in function.parameters}
            self._parameters[key] = scope
            self._visit(function.body, scope, ())
        return self._parameters[key]

    def _bind(
        self, name: str, span: Span, sources: list[Span], loops: int, is_row: bool = False
    ) -> Named:
        self._all.append(Named(name, span, sources, loops, is_row))
        return self._all[-1]

    def _bound(self, binding: ir.Binding, loops: int, is_row: bool = False) -> dict[str, Named]:
        span = binding.value.span
        return {binding.name: self._bind(binding.name, span, [span], loops, is_row)}

    def _visit(self, expr: ir.Expr, scope: Scope, loops: tuple[Span, ...]) -> None:
        if not expr.span.source.is_prelude:
            place = expr.span.place
            self._exprs[place.file, place.line].append(expr)
        if named := self._named(expr, scope):
            named.uses[expr.span] = None
            named.is_sequence = isinstance(expr.type, Sequence)
            named.loop = named.loop or next(iter(loops[named.loops :]), None)
            return
        match expr:
            case ir.Let():
                for binding in expr.bindings:
                    self._visit(binding.value, scope, loops)
                    scope = {**scope, **self._bound(binding, len(loops))}
                self._visit(expr.body, scope, loops)
            case ir.Each():
                inner = dict(scope)
                for generator in expr.generators:
                    self._visit(generator.value, scope, loops)
                    inner |= self._bound(generator, len(loops), is_row=True)
                self._visit(expr.body, inner, loops)
            case ir.While() | ir.For():
                self._loop(expr, scope, loops)
            case _:
                for child in children(expr):
                    self._visit(child, scope, loops)
                self._note(expr)

    def _loop(self, loop: ir.While | ir.For, scope: Scope, loops: tuple[Span, ...]) -> None:
        bindings = [loop.state, loop.generator] if isinstance(loop, ir.For) else [loop.state]
        eager = {binding.name for binding in bindings}
        inner = {name: x for name, x in scope.items() if name not in eager}
        for binding in bindings:
            self._visit(binding.value, scope, loops)
        for part in children(loop)[len(bindings) :]:
            self._visit(part, inner, (*loops, loop.span))

    def _note(self, expr: ir.Expr) -> None:
        match expr:
            case ir.Call():
                parameters = self._function(expr.function).values()
                for parameter, arg in zip(parameters, expr.args, strict=True):
                    parameter.sources.append(arg.span)
            case ir.Items(items=sides) | ir.Builtin(operation=ir.Operation.APPEND, args=sides):
                listed = [x.span for x in sides if isinstance(x.type, Sequence)]
                if len(listed) > 1 and not expr.span.source.is_prelude:
                    self.appends.append((expr.span, listed))

    def _named(self, expr: ir.Expr, scope: Scope) -> Named | None:
        if isinstance(expr, ir.Variable):
            return None if is_eager(expr.type) else scope.get(expr.name)
        if isinstance(expr, ir.Project) and (whole := self._named(expr.value, scope)):
            name = f"{whole.name}.{expr.key}"
            if name not in whole.fields:
                part = self._bind(name, whole.span, whole.sources, whole.loops, whole.is_row)
                whole.fields[name] = part
            return None if is_eager(expr.type) else whole.fields[name]
        return None


def _start_of_use(use: tuple[Span, int]) -> int:
    return use[0].start


def _contains(outer: Span, inner: Span) -> bool:
    return outer.source is inner.source and outer.start <= inner.start and inner.end <= outer.end


def _encloses(outer: Span, inner: Span) -> bool:
    return outer != inner and _contains(outer, inner)

"""Makes, walks and rewrites the nodes of stream code, whatever their kind."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

from snesl.diagnostics import too_large
from snesl.limits import MAX_OPERATIONS
from snesl.source import Span
from snesl.stream_code.ir import Descriptor, Function, Node, Program, Root

N = TypeVar("N", bound=Node)
Visit = Callable[[Any], Any]  # Rewrites a node, or any attribute of one.


class Graph:
    """Interns nodes, so that what is equal is computed once."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[object, ...], Node] = {}
        self.definitions: dict[str, Function] = {}  # Of recursive scalar functions.
        self.origin: Span | None = None
        self.top = self.make(Root, True)
        self.formal = self.make(Root, False)

    def __len__(self) -> int:
        return len(self._nodes)

    def make(self, kind: type[N], *values: Any) -> N:
        # As text, since 0.0 equals -0.0 and NaN equals nothing.
        key = (kind, *[repr(x) if isinstance(x, float) else x for x in values])
        node = self._nodes.get(key)
        if node is None:
            if len(self._nodes) >= MAX_OPERATIONS and self.origin:
                excess = f"it has over {MAX_OPERATIONS:,} operations once its calls are inlined"
                raise too_large(self.origin, excess, "write what repeats as a loop")
            node = self._nodes[key] = kind(*values, serial=len(self._nodes), origin=self.origin)
        assert isinstance(node, kind)
        return node

    @contextmanager
    def at(self, origin: Span | None) -> Iterator[None]:
        """New nodes get this origin."""
        outer, self.origin = self.origin, origin
        try:
            yield
        finally:
            self.origin = outer

    def rewrite(self, program: Program, rule: Callable[[Node, Visit], Node | None]) -> Program:
        visit = self.visitor(rule)
        results = tuple(replace(result, stream=visit(result.stream)) for result in program.results)
        return replace(program, results=results, checks=visit(program.checks))

    def visitor(self, rule: Callable[[Node, Visit], Node | None]) -> Visit:
        """Replaces each node by `rule(node, visit)`, or where that is None by itself over rewritten
        operands. `visit` rewrites another node. The nodes may be those of another graph."""
        done: dict[Node, Any] = {}

        def visit(value: Any) -> Any:
            if isinstance(value, Node):
                if value not in done:
                    with self.at(value.origin):
                        done[value] = rule(value, visit) or self.rebuild(value, visit)
                return done[value]
            if isinstance(value, tuple):
                return tuple([visit(item) for item in value])
            if isinstance(value, Descriptor):
                return Descriptor(visit(value.rows), visit(value.links))
            return value

        return visit

    def rebuild(self, node: N, visit: Visit) -> N:
        kind: type = type(node)
        return self.make(type(node), *[visit(getattr(node, x)) for x in _field_names(kind)])


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind) if not field.kw_only)


def attributes(node: Node) -> Iterator[tuple[str, Any]]:
    kind: type = type(node)
    return ((name, getattr(node, name)) for name in _field_names(kind))


def operands(node: Node) -> tuple[Node, ...]:
    """Every node that this one names, rates and links included."""
    kept = vars(node)  # A node never changes, and each pass asks again.
    if "_operands" not in kept:
        kept["_operands"] = tuple(_operands(node))
    found: tuple[Node, ...] = kept["_operands"]
    return found


def _operands(node: Node) -> Iterator[Node]:
    for _, value in attributes(node):
        if isinstance(value, Descriptor):
            value = (value.rows, *value.links)
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, Node):
                yield item


def reachable(roots: Iterable[Node], enter: Callable[[Node], bool] = lambda _: True) -> list[Node]:
    """The roots and the operands of those that `enter` accepts, and so on; operands come first."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        node = pending.pop()
        if enter(node):
            new = set(operands(node)) - seen
            seen |= new
            pending += new
    return sorted(seen, key=lambda node: node.serial)

"""Drops the parts of a fold's accumulator that nothing needs, and so the code that makes them.

Before:  (key, pt, btag) = reduce(d, keep_the_least_key, (k, p, b))     and only pt is read
After:   (key, pt)       = reduce(d, keep_the_least_key, (k, p))

A field stays if the operator needs it for one that is read. A primitive's fold has only one.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import TypeAlias, TypeGuard

from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import Visit, operands, reachable
from snesl.stream_code.ir import Function, Monoid, Node, Pick, Program, Reduce, Scan, Stream

Fold: TypeAlias = Reduce | Scan


def drop_dead_fields(b: Builder, program: Program) -> Program:
    kept = {k: v for k, v in _live_fields(program).items() if len(v) < len(k.args)}

    def rule(node: Node, visit: Visit) -> Stream | None:
        if not (isinstance(node, Pick) and _is_fold(node.source) and node.source in kept):
            return None
        fold, fields = node.source, kept[node.source]
        args = tuple(fold.args[i] for i in fields)
        with b.at(fold.origin):
            narrow = replace(fold, monoid=_narrowed(b, fold.monoid, fields), args=args)
            narrow = b.rebuild(narrow, visit)
        return b.make(Pick, visit(node.rate), node.type, narrow, fields.index(node.index))

    return b.rewrite(program, rule) if kept else program


def _is_fold(node: Node) -> TypeGuard[Fold]:
    return isinstance(node, Fold) and isinstance(node.monoid.operator, Function)


def _live_fields(program: Program) -> dict[Fold, list[int]]:
    live, read, fields = set[Node](program.roots), defaultdict[Node, set[int]](set), {}
    for node in reversed(reachable(program.roots)):
        if node not in live:
            continue
        if isinstance(node, Pick):
            read[node.source].add(node.index)
        if _is_fold(node):
            fields[node] = _with_their_inputs(node.monoid, read[node])
            live.update((node.monoid, node.descriptor.rows, *node.descriptor.links))
            live.update(node.args[i] for i in fields[node])
        else:
            live.update(operands(node))
    return fields


def _with_their_inputs(monoid: Monoid, fields: set[int]) -> list[int]:
    operator, count = monoid.operator, len(monoid.identity)
    assert isinstance(operator, Function)
    while True:
        roots = [operator.results[i] for i in fields]
        used = set(reachable(roots, lambda x: not isinstance(x, Function)))
        inputs = {i % count for i, x in enumerate(operator.parameters) if x in used}
        if inputs <= fields:
            return sorted(fields)
        fields = fields | inputs


def _narrowed(b: Builder, monoid: Monoid, fields: list[int]) -> Monoid:
    operator, count = monoid.operator, len(monoid.identity)
    assert isinstance(operator, Function)
    parameters = tuple(operator.parameters[side + i] for side in (0, count) for i in fields)
    results = tuple(operator.results[i] for i in fields)
    narrow = b.make(Function, parameters, results, operator.is_inlined, None)
    return b.make(Monoid, narrow, tuple(monoid.identity[i] for i in fields), monoid.commutes)

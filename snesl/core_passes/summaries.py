"""Finds which functions and expressions are scalar code, which recur, and which stay functions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from snesl.core import ir as core
from snesl.core.walk import children, descendants
from snesl.core_passes.constants import constant_of
from snesl.searches import closure, cycle_breakers
from snesl_runtime.types import Vector, is_eager

# Scalar functions up to this many nodes are inlined, so that the simplifier sees through them.
LARGEST_INLINED = 400


def callees(expr: core.Expr) -> list[str]:
    return [x.function for x in descendants(expr) if isinstance(x, core.Call)]


def is_range_or_vector(expr: core.Expr) -> bool:
    sources = (core.Operation.IOTA, core.Operation.RANGE, core.Operation.SEQ)
    return isinstance(expr, core.Builtin) and expr.operation in sources


class Summaries:
    """Of the functions that an entry point reaches.

    Scalar code makes no sequence and stores no vector, so one thread can run it.
    """

    def __init__(self, functions: Mapping[str, core.Function], entry: str) -> None:
        self._functions = functions
        self._sizes: dict[str, int] = {}
        self._callees = cache(lambda key: callees(functions[key].body))
        self.recursive = cycle_breakers([entry], self._callees)
        callers, reached = defaultdict(list), closure([entry], self._callees)
        for key in reached:
            for callee in self._callees(key):
                callers[callee].append(key)
        own = (key for key in reached if not all(map(_is_eager, _parts(functions[key].body))))
        self._parallel = set(closure(own, callers.__getitem__))

    def is_scalar_function(self, key: str) -> bool:
        return key not in self._parallel

    def is_scalar(self, expr: core.Expr) -> bool:
        return all(map(_is_eager, _parts(expr))) and self._parallel.isdisjoint(callees(expr))

    def is_inlined(self, key: str) -> bool:
        if key in self.recursive:
            return False
        return key in self._parallel or self._size(key) <= LARGEST_INLINED

    def _size(self, key: str) -> int:
        """In nodes of core, with its inlined calls."""
        if key not in self._sizes:
            inlined = [self._size(x) for x in self._callees(key) if self.is_inlined(x)]
            self._sizes[key] = sum(1 for _ in _parts(self._functions[key].body)) + sum(inlined)
        return self._sizes[key]


def _is_eager(expr: core.Expr) -> bool:
    return is_eager(expr.type)


def _parts(expr: core.Expr) -> Iterator[core.Expr]:
    """What is evaluated: not the items of a table, nor a range that a loop counts through."""
    pending = [expr]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, core.For) and is_range_or_vector(node.generator.value):
            pending += [node.state.value, *children(node.generator.value), node.body]
        elif not (isinstance(node.type, Vector) and constant_of(node) is not None):
            pending += children(node)

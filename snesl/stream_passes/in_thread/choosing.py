"""Chooses the folds that share a version, and which kind of version they get."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from snesl.stream_code.budgets import LARGEST_UNCHARGED, constant_length
from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import Visit, operands, reachable
from snesl.stream_code.ir import (
    Call,
    Counted,
    Deposit,
    Depositing,
    Function,
    Node,
    Pick,
    Program,
    Rate,
    Recurrence,
    Recursive,
    Reduce,
    State,
    is_single,
    lineage,
)
from snesl.stream_code.patterns import fold_depths, inner_fold
from snesl.stream_code.transport import ImmovableError
from snesl.stream_passes.in_thread.enclosure import flags_between
from snesl.stream_passes.in_thread.unrolling import unrolled
from snesl.stream_passes.in_thread.versions import Code, Region, Replacements


def add_in_thread_versions(b: Builder, program: Program) -> Program:
    """Works from the outside in, since a flat version has inner folds of its own."""
    alone: dict[Reduce, Code | None] = {}
    while replacements := _Round(b, program, alone).replacements():
        program = b.rewrite(program, partial(_replace, replacements))
    return program


def _replace(replacements: Replacements, node: Node, visit: Visit) -> Node | None:
    return visit(replacements[node]) if node in replacements else None


class _Round:
    """Finds versions for the outermost folds that have none."""

    def __init__(self, b: Builder, program: Program, alone: dict[Reduce, Code | None]) -> None:
        self._b, self._roots, self._alone = b, program.roots, alone
        self._nodes = reachable(program.roots, lambda node: not isinstance(node, Function))
        self._picks: dict[Reduce, list[Pick]] = defaultdict(list)
        for node in self._nodes:
            if isinstance(node, Pick) and isinstance(node.source, Reduce):
                self._picks[node.source].append(node)
        self._walks = [x.source for x in self._nodes if isinstance(x, State)]
        self._after_walks: dict[Rate, set[Node]] = {}

    def replacements(self) -> Replacements:
        for node in self._nodes if self._walks else ():
            with suppress(ImmovableError), self._b.at(node.origin):
                return {node: self._depositing(node)}
        folds = [x for x in self._picks if _is_candidate(x)]
        for depth in sorted({_depth(x) for x in folds}):
            if movable := [x for x in folds if _depth(x) == depth and self._code_of(x)]:
                return self._without_fallbacks(movable) or self._region(movable[0], folds)
        return {}

    def _dependents(self, seeds: Collection[Node]) -> set[Node]:
        found = set(seeds)
        for node in self._nodes if found else ():
            if not found.isdisjoint(operands(node)):
                found.add(node)
        return found

    def _walked(self, rows: Rate) -> set[Node]:
        """What depends on the loops that make the states of these rows."""
        if rows not in self._after_walks:
            own = [x for x in self._walks if _rows_walked(x) is rows]
            self._after_walks[rows] = self._dependents(own)
        return self._after_walks[rows]

    def _code_of(self, fold: Reduce) -> Code | None:
        if fold not in self._alone:
            rows, self._alone[fold] = self._rows_of(fold), None
            with suppress(ImmovableError):
                self._alone[fold] = Region(self._b, rows, self._walked(rows)).code(
                    self._picks[fold]
                )
        return self._alone[fold]

    def _rows_of(self, fold: Reduce) -> Rate:
        """Its own, or if it is in a branch, those whose states it goes through."""
        rows = fold.descriptor.rows
        for outer in lineage(rows) if self._walks else ():
            with suppress(ImmovableError):
                flags_between(outer, fold.descriptor.rows)
                if not is_single(outer) and fold.descriptor.links[0] in self._walked(outer):
                    rows = outer
        return rows

    def _without_fallbacks(self, folds: Sequence[Reduce]) -> Replacements:
        """For those of small constant lengths. Independent ones over a range share its loop."""
        b, depths = self._b, fold_depths(self._nodes)
        groups: dict[tuple[Node, int], list[Pick]] = defaultdict(list)
        for fold in folds:
            if (code := self._code_of(fold)) and not code.walks:
                groups[fold.descriptor.links[0], depths[fold]] += self._picks[fold]
        found: Replacements = {}
        for (link, _), picks in groups.items():
            assert isinstance(link, Counted)
            with b.at(picks[0].origin):
                values = unrolled(b, link, picks)
                if not values and constant_length(link) is not None:
                    code = Region(b, link.rows, set()).code(picks)
                    if code.function.budget is None:
                        values = b.call(link.rows, code.function, code.args)
            found.update(zip(picks, values or (), strict=False))
        return found

    def _region(self, first: Reduce, folds: Sequence[Reduce]) -> Replacements:
        """One version for all the folds of its rows that can join it."""
        b, rows, alone = self._b, self._rows_of(first), self._code_of(first)
        assert alone is not None
        chosen, walked = [first], self._walked(rows) if alone.walks else set()
        for fold in sorted(folds, key=lambda x: x.serial):
            with suppress(ImmovableError):
                flags_between(rows, fold.descriptor.rows)
                if fold is not first and (code := self._code_of(fold)) and code.kind == alone.kind:
                    picks = [x for each in (*chosen, fold) for x in self._picks[each]]
                    Region(b, rows, walked | self._dependents([*chosen, fold])).code(picks)
                    chosen.append(fold)
        with b.at(first.origin):
            return self._versions(Region(b, rows, walked | self._dependents(chosen)), chosen)

    def _versions(self, region: Region, folds: Sequence[Reduce]) -> Replacements:
        sinks = {x: picks for x, picks in self._picks.items() if region.is_sink(x)}
        if sinks and set(folds).isdisjoint(reachable(self._roots, lambda x: x not in sinks)):
            with suppress(ImmovableError):
                return region.split(sinks)
        read = set(reachable(self._roots, lambda x: x not in folds))
        return region.joined([x for fold in folds for x in self._picks[fold] if x in read])

    def _depositing(self, outer: Node) -> Depositing:
        """From a fold that waits for each row's deposit, one whose rows' threads make them."""
        if type(outer) is not Reduce or not isinstance(deposit := inner_fold(outer), Deposit):
            raise ImmovableError
        is_plain = isinstance(deposit.columns[0].operator, str)
        if not (is_plain and all(x.is_uniform for x in deposit.args[:3])):
            raise ImmovableError
        b, rows = self._b, deposit.descriptor.rows
        code = Region(b, rows, self._walked(rows), deposit).code(self._picks[deposit])
        args = tuple(b.call(rows, code.function, code.args))
        # A recursion that is cancelled stops at once, half way through its tile's deposits.
        if not code.walks or any(isinstance(x, Recursive) for x in reachable(args)):
            raise ImmovableError
        return b.make(Depositing, outer.descriptor, outer.monoid, args, True)


def _rows_walked(walk: Call | Recurrence) -> Rate:
    return walk.rate if isinstance(walk, Call) else walk.descriptor.rows


def _is_candidate(fold: Reduce) -> bool:
    link = fold.descriptor.links[0]
    if fold.is_fallback or is_single(link.rows) or not isinstance(link, Counted):
        return False
    return (constant_length(link) or 0) <= LARGEST_UNCHARGED


def _depth(fold: Reduce) -> int:
    return len(lineage(fold.descriptor.rows))

"""Values that the even and the odd lanes get in different ways, as for `v[i / 2]`.

Putting the two together costs more than adding, so a sum of integers does that once for each kind.

Before:  blend(a, b) - interleave(p, q) + blend(b, a) - interleave(r, s)
After:   a + b + interleave(-p - r, -q - s)

Floats are left in their order, which decides how they round.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce

from snesl.strips.graph import Graph, Node, Scope, deepest
from snesl_runtime.types import Scalar

_MOST_LOADS = 16  # In one sum. A value that is added to itself again and again would double them.


@dataclass(frozen=True)
class Stepping:
    """The entries `pointer[stride * i + offset]`, where i counts pairs of lanes."""

    pointer: Node
    stride: int
    offset: int


@dataclass(frozen=True)
class Interleaving:
    even: Stepping
    odd: Stepping
    floor: Scope  # It is safe to load in this scope.
    is_subtracted: bool = False


@dataclass(frozen=True)
class _Sum:
    plain: tuple[Node, ...] = ()
    blends: tuple[Node, ...] = ()
    loads: tuple[Interleaving, ...] = ()


class Pairs:
    def __init__(self, g: Graph) -> None:
        self._g = g
        self._sums: dict[Node, _Sum] = {}  # The terms of the values that have been made here.

    def load(self, type_: Scalar, load: Interleaving) -> Node:
        return self._total(type_, _Sum(loads=(load,)))

    def regrouped(self, name: str, args: list[Node]) -> Node | None:
        if name not in ("add", "sub"):
            return None
        a, b = map(self._terms, args)
        if not (a.blends or a.loads or b.blends or b.loads):
            return None
        b = self._negated(b) if name == "sub" else b
        blends = self._added(a.blends + b.blends)
        if blends and not self._is_blend(blends[0]):  # Both kinds of lane have the same terms.
            a, blends = replace(a, plain=a.plain + blends), ()
        return self._total(
            args[0].type, _Sum(self._added(a.plain + b.plain), blends, a.loads + b.loads)
        )

    def _is_blend(self, node: Node) -> bool:
        return node.is_a("select") and node.args[0] is self._g.is_odd

    def _terms(self, node: Node) -> _Sum:
        if node in self._sums:
            return self._sums[node]
        return _Sum(blends=(node,)) if self._is_blend(node) else _Sum(plain=(node,))

    def _negated(self, terms: _Sum) -> _Sum:
        g, negative = self._g, partial(self._g.apply, "neg")
        return _Sum(
            tuple(map(negative, terms.plain)),
            tuple(g.apply("select", g.is_odd, *map(negative, x.args[1:])) for x in terms.blends),
            tuple(replace(x, is_subtracted=not x.is_subtracted) for x in terms.loads),
        )

    def _added(self, terms: tuple[Node, ...]) -> tuple[Node, ...]:
        """As one term, or none."""
        return (reduce(partial(self._g.apply, "add"), terms),) if terms else ()

    def _total(self, type_: Scalar, terms: _Sum) -> Node:
        loads = (self._interleaved(type_, terms.loads),) if terms.loads else ()
        (total,) = self._added(terms.plain + terms.blends + loads)
        if len(terms.loads) < _MOST_LOADS:
            self._sums[total] = terms
        return total

    def _interleaved(self, type_: Scalar, loads: tuple[Interleaving, ...]) -> Node:
        pointers = list(dict.fromkeys(side.pointer for x in loads for side in (x.even, x.odd)))

        def half(is_odd: bool) -> str:
            text = ""
            for load in loads:
                at = load.odd if is_odd else load.even
                array = f"reinterpret_cast<const {type_.value}*>({{{pointers.index(at.pointer)}}})"
                entry = f"{array}[{at.stride} * i + {at.offset}]"
                if load.is_subtracted:
                    text = f"snesl::sub({text or f'{type_.value}()'}, {entry})"
                else:
                    text = f"snesl::add({text}, {entry})" if text else entry
            return f"[&](i64 i) SNESL_LAMBDA {{{{ return {text}; }}}}"

        template = f"cpu::interleaved<{type_.value}, kStrip>({half(False)}, {half(True)})"
        scope = deepest([self._g.block, *(x.floor for x in loads)])
        return self._g.lanes(template, type_, *pointers, scope=scope)

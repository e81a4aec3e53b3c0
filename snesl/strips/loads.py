"""A load in a strip: one entry for all lanes, a vector load, or a gather."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from snesl.codegen_c.statements import stored_type
from snesl.strips.arithmetic import Arithmetic, Value
from snesl.strips.graph import BOOL, U64, Graph, Guard, Node, Scope, UnsuitableError, deepest
from snesl.strips.linear import Halves, Linear
from snesl.strips.pairs import Interleaving, Stepping
from snesl_runtime.types import Scalar

# The zeros of include/cpu/strips.hpp reach this far.
_LONGEST_STRIDE, _LARGEST_OFFSET = 4, 64


class Loads:
    def __init__(self, g: Graph, arithmetic: Arithmetic, may_blend: bool) -> None:
        self._g, self._arithmetic = g, arithmetic
        self._may_blend = may_blend
        self._blended: dict[Node, list[tuple[int, int]]] = defaultdict(list)  # By their pointers.
        self.stepping: list[Linear] = []  # The indices of the vector loads.
        self._gathers: dict[tuple[object, ...], list[tuple[Guard, Node]]] = defaultdict(list)

    def load(
        self, type_: Scalar, address: Value, index: Value, guard: Guard, needed: Guard, floor: Scope
    ) -> Node:
        """It is safe where `needed` holds, which is part of `guard`, and not outside `floor`."""
        if address.node.varies:
            raise UnsuitableError
        floor = deepest([floor, index.checked, address.checked])
        stored, form = Scalar(stored_type(type_)), index.linear
        is_safe = not (index.is_pending or address.is_pending or any(x.varies for x in needed))
        if is_safe and not index.node.varies:
            entry = self._one(stored, address.node, index.node, needed, floor)
        elif is_safe and form and abs(form.stride) <= _LONGEST_STRIDE:
            entry = self._stepping(stored, address.node, form, needed, floor)
        elif (
            is_safe and index.halves and all(abs(x.stride) <= _LONGEST_STRIDE for x in index.halves)
        ):
            entry = self._alternating(stored, address.node, index.halves, needed, floor)
        else:
            entry = self._gathered(stored, address.node, index, guard, floor)
        if type_ is BOOL:
            return self._g.apply("ne", entry, 0)
        return entry if type_ is stored else self._g.apply(f"to_{type_.value}", entry)

    def _one(self, type_: Scalar, address: Node, index: Node, guard: Guard, floor: Scope) -> Node:
        g, entry = self._g, f"reinterpret_cast<const {type_.value}*>({{0}})[{{1}}]"
        if not guard:
            return g.native(entry, type_, address, index, scope=floor)
        template = f"({{2}} ? {entry} : {type_.value}())"
        return g.native(template, type_, address, index, g.all(guard), scope=floor)

    def _stepping(
        self, type_: Scalar, address: Node, at: Linear, guard: Guard, floor: Scope
    ) -> Node:
        self.stepping.append(at)
        pointer, offset, floor = self._pointer(type_, address, at, guard, floor)
        return self._vector(type_, pointer, f"{at.stride} * lane + {offset}", floor)

    def _vector(self, type_: Scalar, pointer: Node, index: str, floor: Scope) -> Node:
        template = f"reinterpret_cast<const {type_.value}*>({{0}})[{index}]"
        return self._g.native(template, type_, pointer, scope=floor, varies=True)

    def _pointer(
        self, type_: Scalar, address: Node, at: Linear, guard: Guard, floor: Scope
    ) -> tuple[Node, int, Scope]:
        """Neighbours share one, and add an offset. Under a guard that fails, it points to zeros."""
        g = self._g

        def moved(pointer: Node, entries: Node) -> Node:
            return g.apply("add", pointer, g.apply("to_u64", g.apply("mul", entries, type_.size)))

        floor = deepest([floor, *self._arithmetic.rely_on(at.needs)])
        offset = at.constant if abs(at.constant) <= _LARGEST_OFFSET else 0
        first = moved(address, replace(at, constant=at.constant - offset).first(g))
        first = g.apply("select", g.all(guard), first, g.native("cpu::zeros()", U64))
        pointer = moved(first, at.advance(g))
        if pointer.scope.depth > g.block.depth:
            pointer = g.native("cpu::opaque({0})", U64, pointer)
        return pointer, offset, floor

    def _alternating(
        self, type_: Scalar, address: Node, at: Halves, guard: Guard, floor: Scope
    ) -> Node:
        """v[2 * (x / 2)] is a blend of two vector loads. Others are interleaved beforehand."""
        g = self._g
        even, first, floor = self._pointer(type_, address, at[0], guard, floor)
        odd, second, floor = self._pointer(type_, address, at[1], guard, floor)
        if self._may_blend and even is odd and at[0].stride == 2:
            self._blended[even].append((first, second))
            loads = (
                self._vector(type_, even, f"1 * lane + {x}", floor) for x in (second - 1, first)
            )
            return g.apply("select", g.is_odd, *loads)
        sides = Stepping(even, at[0].stride, first), Stepping(odd, at[1].stride, second)
        return self._arithmetic.pairs.load(type_, Interleaving(*sides, floor))

    @property
    def blends_stay_inside(self) -> bool:
        """Whether the entries that blends load and drop all lie between entries that are wanted."""
        return all(
            min(map(min, offsets)) < second and first < max(map(max, offsets))
            for offsets in self._blended.values()
            for first, second in offsets
        )

    def _gathered(
        self, type_: Scalar, address: Node, at: Value, guard: Guard, floor: Scope
    ) -> Node:
        g = self._g
        index = g.apply("to_i32", at.node) if at.bound else at.node
        earlier = self._gathers[type_, address, index, floor]
        for other, entry in earlier:
            if other <= guard:
                return entry
        entry = g.gather(type_, address, index, g.all(guard), floor)
        earlier.append((guard, entry))
        return entry

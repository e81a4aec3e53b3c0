"""The code of a strip: interned values, each in the outermost scope that can compute it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypeAlias

from snesl.primitives import PRIMITIVES, convert
from snesl.primitives import Value as Number
from snesl_runtime.types import Scalar

BOOL, I32, I64, U64 = Scalar.BOOL, Scalar.I32, Scalar.I64, Scalar.U64
_MOST_NODES = 6000


class UnsuitableError(Exception):
    """The kernel is better off without strips."""


class Kind(Enum):
    CONSTANT = auto()
    PRIMITIVE = auto()
    NATIVE = auto()  # A template of C++, which may name `at`, and if it varies `lane`.
    GATHER = auto()  # Of an address, an index, and whether the lane reads at all.
    LANES = auto()  # A template of C++ that gives an array, with an entry for each lane.
    SPLIT = auto()  # A test, and the number of lanes for which it stays as it is.


@dataclass(eq=False)
class Scope:
    """The whole run, a block of lanes, or the body of a loop."""

    depth: int
    events: list[Event] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Node:
    kind: Kind
    text: str
    type: Scalar
    args: tuple[Node, ...]
    scope: Scope
    varies: bool
    is_split: bool  # It is the same in all lanes only because the run ends where it would change.
    serial: int
    value: Number = 0  # Of a constant.

    def is_a(self, *primitives: str) -> bool:
        return self.kind is Kind.PRIMITIVE and self.text in primitives

    def equals(self, value: Number) -> bool:
        return self.kind is Kind.CONSTANT and self.value == value


@dataclass(frozen=True)
class Assume:
    node: Node
    guard: Node


@dataclass(frozen=True)
class Negative:
    """The claim that sign * base + constant + stride * lane < 0."""

    base: Node
    sign: int
    constant: int
    stride: int
    in_pairs: bool  # Then "lane" counts pairs of lanes.

    @property
    def denied(self) -> Negative:
        return Negative(self.base, -self.sign, -self.constant - 1, -self.stride, self.in_pairs)


@dataclass
class Limit:
    """Keeps to the lanes for which the claim holds. Later claims about its base may tighten it."""

    claim: Negative
    guard: Node


@dataclass(frozen=True)
class Gather:
    node: Node


@dataclass(frozen=True)
class Keep:
    """Writes every lane's value to a local array, in the row of this trip."""

    array: Node
    value: Node


@dataclass(frozen=True)
class Exit:
    """Leaves the loop unless the condition holds, in some lane."""

    condition: Node
    is_uneven: bool = False  # Lanes finish at different times, and then wait for the last.
    trips: str | None = None  # An array in which each lane counts how often it went on.
    may_wait: bool = False  # The rest of the trip does no harm, and shares its loop over lanes.


@dataclass(frozen=True)
class Carried:
    name: str  # Of a variable, or of an array of lanes.
    state: Node
    initial: Node
    next: Node
    is_long_sum: bool = False


@dataclass(frozen=True)
class Loop:
    body: Scope
    carried: tuple[Carried, ...]
    index: Node | None = None  # Without these, it runs until an `Exit`.
    trips: Node | None = None
    apart: int = 0  # Lanes this far apart load the same entries.


Event: TypeAlias = Assume | Limit | Gather | Keep | Exit | Loop
Need: TypeAlias = Node | Negative
Guard: TypeAlias = frozenset[Node]  # All of these hold.


class Graph:
    def __init__(self) -> None:
        self.run, self.block = Scope(0), Scope(1)
        self._nodes: dict[tuple[object, ...], Node] = {}
        self._assumed: dict[Node, list[Guard]] = defaultdict(list)
        self._limits: dict[Negative, dict[Guard, Limit]] = defaultdict(dict)
        self.true, self.false = self.constant(BOOL, True), self.constant(BOOL, False)
        self.is_odd = self.native("cpu::kOdd<Mask>.n[lane]", BOOL, varies=True)
        self._conjunctions: dict[Guard, Node] = {frozenset(): self.true}
        self.at = self.native("at", I64, scope=self.block)  # The number of the block's first lane.

    def _make(
        self,
        kind: Kind,
        text: str,
        type_: Scalar,
        args: tuple[Node, ...] = (),
        *,
        scope: Scope | None = None,
        varies: bool = False,
        value: Number = 0,
    ) -> Node:
        varies |= any(x.varies for x in args)
        home = deepest([self.block if varies else self.run, scope, *(x.scope for x in args)])
        key = (kind, text, type_, args, home)
        if key not in self._nodes:
            if len(self._nodes) > _MOST_NODES:
                raise UnsuitableError
            is_split = kind is Kind.SPLIT or any(x.is_split for x in args)
            serial = len(self._nodes)
            self._nodes[key] = Node(kind, text, type_, args, home, varies, is_split, serial, value)
            if kind is Kind.GATHER:
                home.events.append(Gather(self._nodes[key]))
        return self._nodes[key]

    def constant(self, type_: Scalar, value: Number) -> Node:
        value = convert(type_, value)
        return self._make(Kind.CONSTANT, repr(value), type_, value=value)

    def integer(self, value: int) -> Node:
        return self.constant(I64, value)

    def native(
        self,
        template: str,
        type_: Scalar,
        *args: Node,
        scope: Scope | None = None,
        varies: bool = False,
    ) -> Node:
        return self._make(Kind.NATIVE, template, type_, args, scope=scope, varies=varies)

    def lanes(self, template: str, type_: Scalar, *args: Node, scope: Scope) -> Node:
        array = self._make(Kind.LANES, template, type_, args, scope=scope)
        return self.native("{0}.n[lane]", type_, array, varies=True)

    def split(self, claim: Negative) -> Node:
        """Whether the claim holds, for a run that ends where that changes."""
        value = self.apply("add", self.apply("mul", claim.base, claim.sign), claim.constant)
        lanes = self.native(f"cpu::steady_lanes<{claim.stride}>({{0}})", I64, value)
        return self._make(Kind.SPLIT, "", BOOL, (self.apply("lt", value, 0), lanes))

    def gather(self, type_: Scalar, address: Node, index: Node, where: Node, scope: Scope) -> Node:
        return self._make(Kind.GATHER, "", type_, (address, index, where), scope=scope, varies=True)

    def apply(self, name: str, *operands: Node | int) -> Node:
        """A number has the type of the first node."""
        like = next(x for x in operands[name == "select" :] if isinstance(x, Node))
        args = tuple(x if isinstance(x, Node) else self.constant(like.type, x) for x in operands)
        primitive, types = PRIMITIVES[name], tuple(x.type for x in args)
        type_ = primitive.result_type(types)
        assert type_ is not None, (name, types)
        if all(x.kind is Kind.CONSTANT for x in args) and (primitive.exact or type_.is_integer):
            return self.constant(type_, primitive.evaluate(types, [x.value for x in args]))
        if primitive.commutes:
            args = tuple(sorted(args, key=lambda x: (x.kind is Kind.CONSTANT, x.serial)))
        return self._simplified(name, type_, args) or self._make(Kind.PRIMITIVE, name, type_, args)

    def _simplified(self, name: str, type_: Scalar, args: tuple[Node, ...]) -> Node | None:
        first, last = args[0], args[-1]
        if name == "select":
            return self._simplified_select(*args)
        if blended := self._blended_later(name, args):
            return blended
        if name.startswith("to_") and first.type is type_:
            return first
        if (
            name.startswith("to_")
            and first.is_a("to_i64", "to_u64")
            and first.args[0].type is type_
            and type_.is_integer
        ):
            return first.args[0]
        if name == "not" and first.is_a("not"):
            return first.args[0]
        if name in ("and", "or") and first is last:
            return first
        if last.kind is Kind.CONSTANT and not type_.is_float:
            if last.value == (0 if name == "sub" else PRIMITIVES[name].identity(type_)):
                return first
            if name in ("and", "or"):
                return last
        return None

    def _blended_later(self, name: str, args: tuple[Node, ...]) -> Node | None:
        """What the even lanes work out is often what the odd ones need elsewhere."""
        blends = [x.is_a("select") and x.args[0] is self.is_odd for x in args]
        is_scaling = name in ("div", "quot", "shr") and args[-1].kind is Kind.CONSTANT
        if not ((name in ("add", "sub") and all(blends)) or (is_scaling and blends[0])):
            return None
        odd, even = (
            self.apply(name, *(x.args[i] if y else x for x, y in zip(args, blends, strict=True)))
            for i in (1, 2)
        )
        return self.apply("select", self.is_odd, odd, even)

    def _simplified_select(self, test: Node, yes: Node, no: Node) -> Node | None:
        if test.kind is Kind.CONSTANT:
            return yes if test.value else no
        if yes is no:
            return yes
        if yes.type is BOOL and no.kind is Kind.CONSTANT:
            return self.apply("or", self.negated(test), yes) if no.value else self.all([test, yes])
        if yes.type is BOOL and yes.kind is Kind.CONSTANT:
            return self.apply("or", test, no) if yes.value else self.all([self.negated(test), no])
        return None

    def negated(self, test: Node) -> Node:
        return self.apply("not", test)

    def all(self, tests: Iterable[Node]) -> Node:
        """Built on the largest part that is there already, and then from what varies least."""
        wanted = frozenset(x for test in tests for x in self.conjuncts(test))
        known = max((x for x in self._conjunctions if x <= wanted), key=len)
        total = self._conjunctions[known]
        for test in sorted(wanted - known, key=lambda x: (x.varies, x.scope.depth, x.serial)):
            known, total = known | {test}, self.apply("and", total, test)
            self._conjunctions[known] = total
        return total

    def conjuncts(self, test: Node) -> Guard:
        if test is self.true:
            return frozenset()
        if test.is_a("and"):
            return self.conjuncts(test.args[0]) | self.conjuncts(test.args[1])
        if test.is_a("not") and test.args[0].is_a("or"):
            a, b = map(self.negated, test.args[0].args)
            return self.conjuncts(a) | self.conjuncts(b)
        return frozenset([test])

    def assume(self, need: Need, guard: Guard = frozenset()) -> Scope:
        """Where the guard holds. Gives the scope in which that is tested."""
        return self._assume(need, guard) if isinstance(need, Node) else self._limit(need, guard)

    def _limit(self, claim: Negative, guard: Guard) -> Scope:
        if claim.base.scope is self.run:  # A claim about the whole run cannot wait for a loop.
            guard = frozenset(x for x in guard if x.scope is self.run)
        limits = self._limits[replace(claim, constant=0)]
        for other, limit in limits.items():
            if other == guard and limit.claim.constant < claim.constant:
                limit.claim = claim
            if other <= guard and limit.claim.constant >= claim.constant:
                return deepest([claim.base.scope, limit.guard.scope])
        limits[guard] = limit = Limit(claim, self.all(guard))
        scope = deepest([claim.base.scope, limit.guard.scope])
        scope.events.append(limit)
        return scope

    def _assume(self, node: Node, guard: Guard) -> Scope:
        if node in guard or node is self.true:
            return node.scope
        for earlier in self._assumed[node]:
            if earlier <= guard:
                return deepest(x.scope for x in (node, *earlier))
        self._assumed[node].append(guard)
        if node is self.false and not guard:
            raise UnsuitableError
        event = Assume(node, self.all(guard))
        scope = deepest([node.scope, event.guard.scope])
        scope.events.append(event)
        return scope


def deepest(scopes: Iterable[Scope | None]) -> Scope:
    return max(filter(None, scopes), key=lambda scope: scope.depth)


def reached(roots: Iterable[Node]) -> set[Node]:
    found, pending = set[Node](), list(roots)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.args
    return found


def plain(guard: Guard) -> Guard:
    """The tests that do not depend on the lane at all."""
    return frozenset(x for x in guard if not (x.varies or x.is_split))

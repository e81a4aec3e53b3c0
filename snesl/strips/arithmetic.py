"""Applies primitives to a strip's values, and keeps track of how integers go from lane to lane."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from snesl.primitives import PRIMITIVES
from snesl.strips import linear
from snesl.strips.graph import (
    I32,
    I64,
    U64,
    Graph,
    Guard,
    Kind,
    Need,
    Negative,
    Node,
    Scope,
    deepest,
    plain,
    reached,
)
from snesl.strips.linear import Halves, Linear
from snesl.strips.pairs import Pairs

_LEAST_SPLITTING_DIVISOR = 64
_DIVISIONS, _REMAINDERS = ("div", "quot"), ("mod", "rem")
_SCALINGS = (*_DIVISIONS, *_REMAINDERS, "shr")
_NARROWED = ("add", "sub", "mul", "min", "max", "select")
_SMALL = 2**30
_LARGEST_I32 = 2**31 - 1


@dataclass(frozen=True)
class Value:
    node: Node
    linear: Linear | None = None
    bound: Node | None = None  # Of its magnitude, where it is an i32 made wider.
    checked: Scope | None = None  # Where the last check that it has been through is made.
    is_pending: bool = False  # Lanes make that check, and only a gather waits for its result.
    halves: Halves | None = None  # Where it has no one form, such as x / 2.

    @property
    def by_parity(self) -> Halves | None:
        return self.linear.halves if self.linear else self.halves


class Arithmetic:
    def __init__(self, g: Graph) -> None:
        self._g, self.pairs = g, Pairs(g)
        self.has_pairs = False  # Some index has a form for the even lanes and one for the odd.
        self._facts: set[Node] = set()
        self._claims: dict[Node, tuple[Need, ...]] = {}  # What makes a test hold in all lanes.

    def open(self, guard: Guard) -> Guard:
        """The tests that are not known to hold."""
        return guard - self._facts

    def keep_inside(self, guard: Guard) -> bool:
        """Takes the tests on where an element lies to hold. False if one has been denied before."""
        g = self._g
        for test in sorted(self.open(guard), key=lambda x: x.serial):
            if g.negated(test) in self._facts:
                return False
            is_steady = test in self._claims or not test.varies
            if is_steady and test.scope.depth <= test.varies and _depends_on_place(test):
                self.rely_on(self._claims.get(test, [test]))
                self._facts.add(test)
        return True

    def of(self, node: Node) -> Value:
        if node.varies or not node.type.is_integer:
            return Value(node)
        return Value(node, Linear.of(self._g.apply("to_i64", node)))

    def stepping(self, form: Linear) -> Value:
        return Value(form.in_lanes(self._g), form)

    def rely_on(self, needs: Iterable[Need], guard: Guard = frozenset()) -> list[Scope]:
        return [self._g.assume(need, guard) for need in needs]

    def apply(self, name: str, args: Sequence[Value], guard: Guard, is_index: bool) -> Value:
        """Only on the way to an index is anything assumed that a program could well deny."""
        checked = [x.checked for x in args if x.checked]
        value = self._apply(name, args, guard, is_index)
        if not checked:
            return value
        return replace(value, checked=deepest(checked), is_pending=any(x.is_pending for x in args))

    def _apply(self, name: str, args: Sequence[Value], guard: Guard, is_index: bool) -> Value:
        g, nodes = self._g, [x.node for x in args]
        if name in ("lt", "le", "gt", "ge", "eq", "ne") and nodes[0].type.is_integer:
            return Value(self._compared(name, *args))
        if name == "if_regular" and not nodes[0].varies and nodes[2].varies:
            g.assume(g.apply("gt", nodes[0], 0), plain(guard))
            return args[1]
        if name == "select" and (nodes[1] is nodes[2] or not self.open(g.conjuncts(nodes[0]))):
            return args[1]
        if name == "select" and not self.open(g.conjuncts(g.negated(nodes[0]))):
            return args[2]
        if name == "and":
            return Value(g.all(nodes))
        if name == "select" and (entry := _one_gather(g, *nodes)):
            return Value(entry)
        node = self._safe(name, nodes)
        if not node.type.is_integer:
            return Value(node)
        if form := self._linear(name, node, args, is_index):
            if form.stride and name not in _DIVISIONS + _REMAINDERS:
                return Value(node, form)
            self.rely_on(form.needs)  # Lanes would divide slowly, or not need to.
            form = replace(form, needs=())
            return Value(g.apply(f"to_{node.type.value}", form.in_lanes(g)), form)
        may_alternate = any(x.halves for x in args) or (is_index and name in _SCALINGS)
        if may_alternate and node.varies and (halves := self._halves(name, node, args, is_index)):
            self.has_pairs = True
            return Value(node, halves=halves)
        narrowed = self._narrow(name, node, args, guard, is_index)
        return narrowed or self.of(self.pairs.regrouped(name, nodes) or node)

    def _halves(
        self, name: str, node: Node, args: Sequence[Value], is_index: bool
    ) -> Halves | None:
        sides = ([replace(x, linear=x.by_parity and x.by_parity[i]) for x in args] for i in (0, 1))
        even, odd = (self._linear(name, node, side, is_index) for side in sides)
        return (even, odd) if even and odd else None

    def _safe(self, name: str, nodes: list[Node]) -> Node:
        """It is evaluated whatever its guard, so a divisor must not be the 0 of a branch."""
        g, failure = self._g, PRIMITIVES[name].failure
        if failure and failure.applies(tuple(x.type for x in nodes)):
            is_safe = g.apply(failure.safe_when, nodes[-1], 0)
            nodes = [*nodes[:-1], g.apply("select", is_safe, nodes[-1], 1)]
        return g.apply(name, *nodes)

    def _linear(
        self, name: str, node: Node, args: Sequence[Value], is_index: bool
    ) -> Linear | None:
        forms = [x.linear for x in args[name == "select" :] if x.linear]
        if len(forms) < len(args) - (name == "select"):
            return None
        if name in ("to_i64", "to_u64"):
            return forms[0]
        if node.type is U64 or not (node.type is I64 or (node.varies and node.type.size == 4)):
            return None
        form = self._exact(name, forms)
        if not form and node.varies:
            form = self._divided(name, forms[0], args[-1].node)
        if not form and node.varies and is_index:
            form = self._guessed(name, forms, args[0].node)
        if form and node.type is not I64:
            return linear.within(self._g, form, *node.type.bounds)
        return form

    def _exact(self, name: str, forms: Sequence[Linear]) -> Linear | None:
        a, b = forms[0], forms[-1]
        match name:
            case "add":
                return a + b
            case "sub":
                return a - b
            case "neg":
                return a * -1
            case "mul" if a.is_constant or b.is_constant:
                return b * a.constant if a.is_constant else a * b.constant
            case "shl" if b.is_constant and 0 <= b.constant < 8:
                return a * (1 << b.constant)
        return a if name.startswith("to_") else None

    def _divided(self, name: str, x: Linear, by: Node) -> Linear | None:
        g = self._g
        if name == "shr" and by.kind is Kind.CONSTANT and 0 < by.value < 8:
            name, by = "div", g.integer(2 ** int(by.value))
        if name not in _DIVISIONS + _REMAINDERS or by.varies:
            return None
        if by.kind is Kind.CONSTANT and 0 < (divisor := int(by.value)) < _LEAST_SPLITTING_DIVISOR:
            if x.stride % divisor:
                return None
            quotient = linear.evenly_divided(g, x, divisor)
            return quotient if name in _DIVISIONS else x - quotient * divisor
        if (
            x.first(g).scope is not g.run
            or by.scope is not g.run
            or x.in_pairs
            or abs(x.stride) > 1
        ):
            return None
        quotient, remainder = linear.divided_once(g, x, g.apply("to_i64", by))
        return quotient if name in _DIVISIONS else remainder

    def _guessed(self, name: str, forms: Sequence[Linear], test: Node) -> Linear | None:
        """An index that is clamped, or replaced at an edge, is taken to be in the interior."""
        g, a, b = self._g, forms[0], forms[-1]
        if name == "select" and not test.varies and a.stride == b.stride:
            first = Linear.of(g.apply("select", test, a.first(g), b.first(g)))
            return replace(first, stride=a.stride, in_pairs=a.in_pairs).needing(*a.needs, *b.needs)
        if bool(a.stride) == bool(b.stride):
            return None
        moving, limit = (a, b) if a.stride else (b, a)
        if name == "select" and not test.varies:
            test = test if moving is a else g.negated(test)
            return moving.needing(*self._claims.get(test, [test]))
        if name in ("min", "max"):
            pair = (moving, limit) if name == "min" else (limit, moving)
            return moving.needing(*linear.at_most(g, *pair))
        return None

    def _narrow(
        self, name: str, node: Node, args: Sequence[Value], guard: Guard, is_index: bool
    ) -> Value | None:
        """Indices are computed in 32 bits, of which a vector holds twice as many."""
        g, source = self._g, args[0].node
        if name == "to_u64" or (name == "to_i64" and source.type is I64):
            return Value(node, None, args[0].bound) if args[0].bound else None
        if not (node.varies and node.type is I64):
            return None
        if name == "to_i64" and source.type.is_float and is_index:
            fits = g.apply("lt", g.apply("abs", source), _SMALL)
            g.assume(fits, guard)
            whole = g.native("i32({0})", I32, g.apply("select", fits, source, 0))
            return Value(g.apply("to_i64", whole), None, g.integer(_SMALL))
        if name == "to_i64" and (source.type is I32 or source.type.size < 4):
            bound = g.integer(2 ** (8 * source.type.size - source.type.is_signed))
            return Value(g.apply("to_i64", g.apply("to_i32", source)), None, bound)
        operands = args[name == "select" :]
        if not (is_index and name in _NARROWED and _can_narrow(operands)):
            return None
        a, b = map(self._magnitude, _limits(name, *operands))
        bound = g.apply({"mul": "mul", "add": "add", "sub": "add"}.get(name, "max"), a, b)
        if any(x.kind is Kind.CONSTANT and x.value > _LARGEST_I32 for x in (a, b, bound)):
            return None
        g.assume(g.apply("le", bound, _LARGEST_I32), plain(guard))
        narrow = [x.node for x in args[: name == "select"]] + [*map(self._as_i32, operands)]
        return Value(g.apply("to_i64", g.apply(name, *narrow)), None, bound)

    def _magnitude(self, value: Value) -> Node:
        """It stops at 2^31, so that a product cannot wrap."""
        g = self._g
        if value.bound or value.node.varies:
            return value.bound or g.integer(_SMALL)
        size = g.apply("to_u64", g.apply("abs", g.apply("to_i64", value.node)))
        return g.apply("to_i64", g.apply("min", size, 2**31))

    def _as_i32(self, value: Value) -> Node:
        g = self._g
        if value.linear and not value.bound:
            limit = _SMALL if value.node.varies else _LARGEST_I32
            self.rely_on(linear.within(g, value.linear, -limit, limit).needs)
        return g.apply("to_i32", value.node)

    def _compared(self, name: str, a: Value, b: Value) -> Node:
        """All become `lt` or `eq`, so that a check is seen to follow from the tests around it."""
        g = self._g
        if name in ("gt", "le"):
            a, b = b, a
        test = self._equal(a, b) if name in ("eq", "ne") else self._less(a, b)
        return g.negated(test) if name in ("le", "ge", "ne") else test

    def _equal(self, a: Value, b: Value) -> Node:
        g = self._g
        if a.linear and b.linear and (a.node.varies or b.node.varies):
            a, b = (replace(x, node=g.apply("to_i64", x.node)) for x in (a, b))
            return g.negated(g.apply("or", self._signed_less(a, b), self._signed_less(b, a)))
        return g.apply("eq", a.node, b.node)

    def _less(self, a: Value, b: Value) -> Node:
        g = self._g
        if a.node.type is not U64 or not (a.node.varies or b.node.varies):
            return self._signed_less(a, b)
        x, y, zero = self._signed(a), self._signed(b), self.of(g.integer(0))
        if not (x and y and y.linear):
            return g.apply("lt", a.node, b.node)
        # That is how an index is checked, against a length, which is not negative.
        self.rely_on(linear.at_most(g, Linear(), y.linear))
        if x.linear and y.node.varies:  # So is the end of a slice, and its start.
            self.rely_on(linear.at_most(g, Linear(), x.linear))
            return self._signed_less(x, y)
        return g.all([g.negated(self._signed_less(x, zero)), self._signed_less(x, y)])

    def _signed(self, value: Value) -> Value | None:
        node = value.node
        if not node.varies:
            return replace(value, node=self._g.apply("to_i64", node))
        is_cast = node.is_a("to_u64") and node.args[0].type is I64
        return replace(value, node=node.args[0]) if is_cast else None

    def _signed_less(self, a: Value, b: Value) -> Node:
        g = self._g
        if a.node.type is I64 and _can_narrow([a, b]) and not any(map(_is_wide, (a, b))):
            return g.apply("lt", self._as_i32(a), self._as_i32(b))
        test = g.apply("lt", a.node, b.node)
        if test.varies and (a.halves or b.halves) and a.by_parity and b.by_parity:
            pairs = [*zip(a.by_parity, b.by_parity, strict=True)]
            holds = tuple(x for pair in pairs for x in linear.below(g, *pair))
            fails = tuple(x for first, second in pairs for x in linear.at_most(g, second, first))
            if g.false not in holds + fails:
                self._claims[test], self._claims[g.negated(test)] = holds, fails
        if not (test.varies and a.linear and b.linear):
            return test
        *needs, claim = linear.below(g, a.linear, b.linear)
        if not isinstance(claim, Negative) or g.false in needs:
            return test
        if claim.base.scope is g.run:
            self.rely_on(needs)
            test = g.split(claim)
        self._claims[test], self._claims[g.negated(test)] = (*needs, claim), (*needs, claim.denied)
        return test

    def checked(self, value: Value, ok: Node, guard: Guard) -> Value:
        """Assumes that the check passes. If it is the same for all lanes or goes by their steps,
        that covers idle lanes too, so that they can load along with the others."""
        g, scopes, is_pending = self._g, [value.checked, self._g.run], value.is_pending
        for test in sorted(g.conjuncts(ok), key=lambda x: x.serial):
            if test in self._claims or not (test.varies or test is g.false):
                scopes += self.rely_on(self._claims.get(test, [test]), plain(guard))
            else:
                scopes.append(g.assume(test, guard))
                is_pending = True
        bound = self._checked_bound(value, ok)
        return replace(value, bound=bound, checked=deepest(scopes), is_pending=is_pending)

    def _checked_bound(self, value: Value, ok: Node) -> Node | None:
        if not value.bound:
            return None
        g, narrow = self._g, self._g.apply("to_i32", value.node)
        tests = g.conjuncts(ok)
        limits = [x.args[1] for x in tests if x.is_a("lt") and x.args[0] is narrow]
        if len(limits) != 1 or limits[0].varies or g.negated(g.apply("lt", narrow, 0)) not in tests:
            return value.bound
        return g.apply("max", g.apply("to_i64", limits[0]), 0)


def _one_gather(g: Graph, test: Node, yes: Node, no: Node) -> Node | None:
    """`if c then u[i] else v[j]` chooses between the addresses, and loads once."""
    if not (yes.kind is no.kind is Kind.GATHER and test.varies):
        return None
    size, base = yes.type.size, g.apply("min", yes.args[0], no.args[0])
    places = []
    for address, index, _ in (yes.args, no.args):
        distance = g.apply("to_i64", g.apply("sub", address, base))
        g.assume(g.apply("eq", g.apply("mod", distance, size), 0))
        places.append(g.apply("add", g.apply("to_i64", index), g.apply("div", distance, size)))
    where = g.apply("select", test, yes.args[2], no.args[2])
    index = g.apply("select", test, *places)
    return g.gather(yes.type, base, index, where, deepest([yes.scope, no.scope]))


def _limits(name: str, first: Value, second: Value) -> tuple[Value, Value]:
    """Those whose magnitudes bound the result. min(max(x, a), b) lies between a and b, whatever x
    is. Only one side can be replaced so."""
    opposite = {"min": "max", "max": "min"}.get(name, "")
    for clamped, other in ((first, second), (second, first)):
        if clamped.node.is_a("to_i64") and (inner := clamped.node.args[0]).is_a(opposite):
            for limit in (x for x in inner.args if not x.varies):
                return Value(limit), other
    return first, second


def _depends_on_place(node: Node) -> bool:
    return node.varies or node.is_split or any(x.text.startswith("row.") for x in reached([node]))


def _can_narrow(values: Sequence[Value]) -> bool:
    return any(x.bound for x in values) and all(x.bound or x.linear for x in values)


def _is_wide(value: Value) -> bool:
    return value.node.kind is Kind.CONSTANT and abs(value.node.value) > _LARGEST_I32


def is_slow_in_lanes(node: Node) -> bool:
    """Whether the C++ compiler would have to take the lanes one by one."""
    if node.kind is not Kind.PRIMITIVE:
        return False
    last, type_ = node.args[-1], node.type
    is_constant = last.kind is Kind.CONSTANT
    if node.is_a(*_DIVISIONS, *_REMAINDERS) and type_.is_integer:
        is_shift = is_constant and last.value > 0 and int(last.value).bit_count() == 1
        return not (is_shift or (is_constant and type_.size <= 4))
    if node.is_a("quot", *_REMAINDERS):
        return True
    if node.is_a("pow"):
        return not (is_constant or last.type.is_float)
    return node.is_a("popcount") or PRIMITIVES[node.text].header is not None

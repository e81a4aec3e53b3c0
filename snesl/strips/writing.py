"""A strip as C++: scalar statements, with plain loops over the lanes between them.

A loop over lanes is as long as it can be. It ends where the code needs all the lanes at once: at a
gather, or at a loop of the program's own. Values that outlive it are kept in arrays.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from snesl.codegen_c.statements import c_type, indented, operand
from snesl.fuse import ir
from snesl.primitives import PRIMITIVES
from snesl.strips.graph import BOOL, Assume, Exit, Gather, Keep, Kind, Limit, Loop, Node, Scope
from snesl.strips.tails import MOST_KEPT
from snesl_runtime.types import Scalar

_ON_MASKS = {"and": "{} & {}", "or": "{} | {}", "not": "~{}", "select": "cpu::by_mask({}, {}, {})"}
_EACH_LANE = "SNESL_VECTOR_LOOP for (i64 lane = 0; lane < kStrip; lane++)"


@dataclass(eq=False)
class _Lanes:
    """One loop over the lanes."""

    number: int
    before: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    in_sight: set[Node] = field(default_factory=set)
    checks: dict[str, list[str]] = field(default_factory=dict)  # By their guards.
    apart: int = 0  # As in `Loop`.

    def lines(self) -> Iterator[str]:
        failed, body = f"failed{self.number}", self.body
        yield from self.before
        if self.checks:
            each = (f"({guard} & ~({' & '.join(tests)}))" for guard, tests in self.checks.items())
            body = [*body, f"{failed} |= {' | '.join(each)};"]
            yield f"Mask {failed} = 0;"
        if body and self.apart:
            head = f"cpu::for_lanes_apart<kStrip, {self.apart}>([&](i64 lane) SNESL_LAMBDA {{"
            yield from (head, *indented(body), "});")
        elif body:
            yield from (f"{_EACH_LANE} {{", *indented(body), "}")
        if self.checks:
            yield _give_up_if(failed)
        yield from self.after


@dataclass(eq=False)
class Block:
    """The code of one scope so far. What is written now comes before the open loop over lanes."""

    open: _Lanes
    parts: list[str | _Lanes | Block] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        for part in self.parts:
            if isinstance(part, str):
                yield part
            else:
                yield from indented(part.lines()) if isinstance(part, Block) else part.lines()


class Writer:
    """Its code names `Mask`, `kStrip`, `count`, `at` and `done`, and gives up by returning that."""

    def __init__(self, live: set[Node]) -> None:
        self._live = live
        self._blocks: dict[Scope, Block] = {}
        self._declared: set[Node] = set()
        self._homes: dict[Node, _Lanes] = {}
        self._arrays: set[Node] = set()
        self._locals: dict[Node, str] = {}  # How a lane names its own part of each.
        self._loops = 0

    def in_one_loop(self, nodes: Sequence[Node], block: Block) -> list[str]:
        """Their names in the block's open loop over lanes."""
        self._prepare(nodes)
        return [self._as_plain(x, block) for x in nodes]

    def for_plain_code(self, nodes: Sequence[Node], block: Block) -> dict[Node, str]:
        """How code that comes after the block's open loop names a lane's values."""
        values = [x for x in nodes if x not in self._locals]
        texts = dict(zip(values, self.in_one_loop(values, block), strict=True))
        for node in filter(lambda x: x.varies, texts):
            name = f"{_name(node)}_{block.open.number}"
            block.open.before.append(f"alignas(64) {c_type(node.type)} {name}[kStrip];")
            block.open.body.append(f"{name}[lane] = {texts[node]};")
            texts[node] = f"{name}[lane]"
        return texts | self._locals

    def _keep(self, keep: Keep, block: Block) -> None:
        name, run = keep.array.text, self._blocks[keep.array.scope]
        run.parts.append(f"alignas(64) {c_type(keep.value.type)} {name}[{MOST_KEPT}][kStrip];")
        self._locals[keep.array] = f"reinterpret_cast<u64>({name}[0] + lane)"
        value = self._as_plain(keep.value, block)
        block.open.body.append(f"{name}[trip - 1][lane] = {value};")

    def _lanes(self) -> _Lanes:
        self._loops += 1
        return _Lanes(self._loops)

    def close(self, block: Block) -> None:
        block.parts.append(block.open)
        block.open = self._lanes()

    def scope(self, scope: Scope) -> Block:
        block = self._blocks[scope] = Block(self._lanes())
        for event in scope.events:
            match event:
                case Assume():
                    self._assume(event, block)
                case Limit():
                    self._limit(event, scope)
                case Gather(node) if node in self._live:
                    self._gather(node, block)
                case Keep():
                    self._keep(event, block)
                case Exit():
                    self._exit(event, block)
                case Loop():
                    self._loop(event, block)
        return block

    def _assume(self, event: Assume, block: Block) -> None:
        test, guard = event.node, event.guard
        if test.varies or guard.varies:
            self._prepare([test, guard])
            where, holds = self._in_lane(guard, block), self._in_lane(test, block)
            block.open.checks.setdefault(where, []).append(holds)
        else:
            where = "" if guard.equals(True) else f"{self.scalar(guard)} && "
            block.parts.append(_give_up_if(f"{where}!{self.scalar(test)}"))

    def _limit(self, limit: Limit, scope: Scope) -> None:
        claim = limit.claim
        value = f"{claim.constant}ll {'+' if claim.sign > 0 else '-'} {self.scalar(claim.base)}"
        lanes = f"cpu::negative_lanes<{claim.stride}, {1 + claim.in_pairs}>({value})"
        guard = "" if limit.guard.equals(True) else f"{self.scalar(limit.guard)} && "
        self._keep_to(lanes, scope, guard)

    def _keep_to(self, lanes: str, scope: Scope, guard: str = "") -> None:
        lanes = lanes if scope.depth else f"(count = least(count, {lanes}))"
        self._blocks[scope].parts.append(_give_up_if(f"{guard}{lanes} < kStrip"))

    def _gather(self, node: Node, block: Block) -> None:
        """Idle lanes read again an entry that some lane has read before."""
        address, index, where = node.args
        self._prepare([index, where])
        name, args = _name(node), self.scalar(address)
        entry, is_masked = self._in_lane(index, block), not where.equals(True)
        if is_masked:
            self._blocks[address.scope].parts.append(f"{c_type(index.type)} {name}_idle = -1;")
            entry = f"cpu::by_mask({self._in_lane(where, block)}, {entry}, {name}_idle)"
            args += f", {name}_idle"
        lanes = self._homes[node] = block.open
        self._arrays.add(node)
        lanes.before += [_array(index.type, f"{name}_at"), _array(node.type, f"{name}_")]
        lanes.body.append(f"{name}_at[lane] = {entry};")
        lanes.after.append(f"cpu::gather({name}_, {name}_at, {args});")

    def _exit(self, exit_: Exit, block: Block) -> None:
        if not exit_.condition.varies:
            block.parts.append(f"if (!{self.scalar(exit_.condition)}) break;")
            return
        test, lanes = self._in_lane(exit_.condition, block), block.open
        active = f"active{lanes.number}"
        lanes.before.append(f"Mask {active} = 0;")
        lanes.body.append(f"{active} -= {test};")
        lanes.after.append(f"if (!{active}) break;")
        if exit_.is_uneven:
            lanes.after.append(_give_up_if(f"cpu::is_too_idle<kStrip>(idle, {active})"))
        if exit_.trips:
            lanes.body.append(f"{exit_.trips}[lane] -= {test};")
            lanes.after.append(_give_up_if("trip == cpu::kMostCounted"))
        if not exit_.may_wait:
            self.close(block)

    def _loop(self, loop: Loop, block: Block) -> None:
        self._prepare(x.initial for x in loop.carried)
        for each in loop.carried:
            if each.state.varies:
                initial = self._in_lane(each.initial, block)
                block.open.before.append(_array(each.state.type, each.name))
                block.open.body.append(f"{each.name}[lane] = {initial};")
            else:
                initial = self.scalar(each.initial)
                block.parts.append(f"{c_type(each.state.type)} {each.name} = {initial};")
        for name in (x.trips for x in loop.body.events if isinstance(x, Exit) and x.trips):
            block.open.before.append(f"alignas(64) Mask {name}[kStrip] = {{}};")
        body = self.scope(loop.body)
        self._advance(loop, body)
        before, after = self._loop_control(loop)
        self.close(block)
        block.parts += [*before, body, *after]

    def _advance(self, loop: Loop, body: Block) -> None:
        """The next values are all read before any is assigned."""
        self._prepare(x.next for x in loop.carried)
        in_lanes = {x.name: self._in_lane(x.next, body) for x in loop.carried if x.state.varies}
        body.open.body += (f"{name}[lane] = {value};" for name, value in in_lanes.items())
        scalars = [(x, self.scalar(x.next)) for x in loop.carried if not x.state.varies]
        body.open.apart = loop.apart
        self.close(body)
        body.parts += (f"const auto next_{x.name} = {value};" for x, value in scalars)
        body.parts += (f"{x.name} = next_{x.name};" for x, _ in scalars)

    def _loop_control(self, loop: Loop) -> tuple[list[str], list[str]]:
        if not (loop.index and loop.trips):
            head = "for (i64 trip = 1, idle = 0;; trip++) {"
            trip = "64 * trip" if any(isinstance(x, Loop) for x in loop.body.events) else "trip"
            return [head], [_give_up_if(f"is_cancelled(env.context, {trip})"), "}"]
        k, trips = loop.index.text, self.scalar(loop.trips)
        sums = [x.name for x in loop.carried if x.is_long_sum]
        # Hiding the counter keeps g++ from jamming trips together, after which it cannot vectorise.
        step = f"{k} = cpu::opaque({k} + 1)"
        if not sums:
            return [f"for (i64 {k} = 0; {k} < {trips}; {step}) {{"], ["}"]
        before = [
            *(f"cpu::LongSum<kStrip> {x}_long;" for x in sums),
            f"for (i64 {k} = 0; {k} < {trips};) {{",
            f"for (const i64 stop = least({k} + cpu::kStretch, {trips}); {k} < stop; {step}) {{",
        ]
        stretch = [f"{x}_long.take({x}, {k}, {trips});" for x in sums]
        return before, ["}", *stretch, "}"]

    def scalar(self, node: Node) -> str:
        if node.kind is Kind.CONSTANT:
            return operand(ir.Literal(node.type, node.text))
        if node not in self._declared:
            args = [self.scalar(x) for x in node.args]
            text = args[0] if node.kind is Kind.SPLIT else _expression(node, args)
            if node.kind is Kind.SPLIT:
                self._keep_to(args[1], node.scope)
            type_ = "auto" if node.kind is Kind.LANES else c_type(node.type)
            self._blocks[node.scope].parts.append(f"const {type_} {_name(node)} = {text};")
            self._declared.add(node)
        return _name(node)

    def _prepare(self, nodes: Iterable[Node]) -> None:
        """Afterwards the open loop over lanes can use them all, with no need to end first."""
        for node in nodes:
            if not node.varies or _is_leaf(node):
                continue
            block = self._blocks[node.scope]
            if node not in self._homes:
                self._prepare(node.args)
                self._define(node, block)
                self._homes[node] = block.open
            if _ends_a_loop(node) and self._homes[node] is block.open:
                self.close(block)

    def _define(self, node: Node, block: Block) -> None:
        if node.is_a(*_ON_MASKS):
            text = _ON_MASKS[node.text].format(*[self._in_lane(x, block) for x in node.args])
        else:
            text = _expression(node, [self._as_plain(x, block) for x in node.args])
            text = f"-Mask({text})" if node.type is BOOL and not _is_leaf(node) else text
        block.open.body.append(f"const {_lane_type(node.type)} {_name(node)} = {text};")
        block.open.in_sight.add(node)

    def _in_lane(self, node: Node, block: Block) -> str:
        """A bool comes as a mask, since g++ often fails to vectorise logic on bools."""
        if not node.varies:
            return f"-Mask({self.scalar(node)})" if node.type is BOOL else self.scalar(node)
        self._prepare([node])
        name = _name(node)
        if node not in block.open.in_sight and _is_leaf(node):
            self._define(node, block)
        if node in block.open.in_sight:
            return name
        if node not in self._arrays:
            self._arrays.add(node)
            self._homes[node].before.append(_array(node.type, f"{name}_"))
            self._homes[node].body.append(f"{name}_[lane] = {name};")
        return f"{name}_[lane]"

    def _as_plain(self, node: Node, block: Block) -> str:
        if not node.varies:
            return self.scalar(node)
        text = self._in_lane(node, block)
        return f"({text} != 0)" if node.type is BOOL else text


def _give_up_if(test: str) -> str:
    return f"if (cpu::rarely({test})) return done;"


def _ends_a_loop(node: Node) -> bool:
    """A processor cannot look far enough past a division to start on the next lanes meanwhile."""
    is_slow = node.is_a("div", "sqrt", "rsqrt") and node.type.is_float
    return node.kind is Kind.GATHER or (is_slow and node.scope.depth > 1)


def _is_leaf(node: Node) -> bool:
    """A load or a state, which is read again wherever it is needed."""
    return node.kind is Kind.NATIVE and not any(x.varies for x in node.args)


def _name(node: Node) -> str:
    return f"t{node.serial}"


def _lane_type(type_: Scalar) -> str:
    return "Mask" if type_ is BOOL else c_type(type_)


def _array(type_: Scalar, name: str) -> str:
    return f"alignas(64) {_lane_type(type_)} {name}[kStrip];"


def _expression(node: Node, args: list[str]) -> str:
    if node.kind is not Kind.PRIMITIVE:
        return node.text.format(*args)
    return PRIMITIVES[node.text].cpp(tuple(x.type for x in node.args), args)

"""Folds and loops in serial code: a state in variables, which each trip updates."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from snesl.core import ir as core
from snesl.serial.sources import (
    Local,
    Reader,
    Source,
    as_scalar,
    eager,
    fields,
    ranked,
    source,
    streamed,
)
from snesl.serial.storage import stored, tabulated
from snesl.serial.writer import DeclinedError, Writer
from snesl.stream_code.ir import Apply, Stream
from snesl.stream_code.values import Value, Vec, leaves, map_leaves, scalar, with_leaves
from snesl_runtime.types import Scalar, Sequence, Type, Vector

Variables: TypeAlias = Mapping[str, Local]
Lower: TypeAlias = Callable[[core.Expr, Variables], Local]
Combine: TypeAlias = Callable[[Value, Value], Value]


class _State:
    def __init__(self, w: Writer, first: Value) -> None:
        self._w, self._shape = w, first
        self._variables = [w.declare(leaf) for leaf in leaves(first)]

    def get(self) -> Value:
        return with_leaves(self._shape, map(self._w.get, self._variables))

    def set(self, value: Value) -> None:
        self._w.set(self._variables, leaves(value))


def while_loop(w: Writer, lower: Lower, expr: core.While, variables: Variables) -> Local:
    state = _State(w, stored(w, lower(expr.state.value, variables), expr.type))

    def on_state(code: core.Expr) -> Value:
        inside = {**variables, expr.state.name: streamed(w, state.get(), expr.type)}
        return stored(w, lower(code, inside), code.type)

    w.repeat(lambda: scalar(on_state(expr.condition)), lambda: state.set(on_state(expr.body)))
    return streamed(w, state.get(), expr.type)


def for_loop(w: Writer, lower: Lower, expr: core.For, variables: Variables) -> Local:
    first = eager(lower(expr.state.value, variables))
    elements = source(lower(expr.generator.value, variables))

    def run(after: Callable[[Local], None]) -> _State:
        state = _State(w, first)

        def take(element: Local) -> None:
            bound = {expr.state.name: state.get(), expr.generator.name: element}
            state.set(value := eager(lower(expr.body, {**variables, **bound})))
            after(value)

        elements.feed(Reader(take))
        return state

    def feed(reader: Reader) -> None:
        run(reader.take)

    if expr.keeps_states:
        return Source(feed, elements.length, elements.most)
    return run(lambda _: None).get()


def fold(
    w: Writer, lower: Lower, expr: core.Fold, variables: Variables, is_harmless: bool
) -> Local:
    def combine(left: Value, right: Value) -> Value:
        return eager(lower(expr.operator, {**variables, expr.left: left, expr.right: right}))

    neutral = eager(lower(expr.neutral, variables))
    elements = source(lower(expr.source, variables))
    is_wide = _f32_sums(w, neutral, combine)
    if expr.size is not None:
        if any(is_wide):
            raise DeclinedError
        size = w.apply("max", as_scalar(lower(expr.size, variables)), 0)
        table = tabulated(w, ranked(w, size, lambda _: neutral), expr.neutral.type)
        elements.feed(Reader(partial(_deposit, w, combine, table)))
        return table
    if expr.kind is core.FoldKind.REDUCE:
        total = _Total(w, neutral, combine, is_wide)
        elements.feed(Reader(total.add, total.add if is_harmless else None))
        return total.get()

    def feed(reader: Reader) -> None:
        total = _Total(w, neutral, combine, is_wide)

        def take(element: Local) -> None:
            before = total.get()
            total.add(element)
            reader.take(before if expr.kind is core.FoldKind.SCAN else total.get())

        elements.feed(Reader(take))

    return Source(feed, elements.length, elements.most)


def scatter(w: Writer, old: Local, pairs: Source, type_: Type) -> Vec:
    assert isinstance(type_, Vector)
    table = tabulated(w, source(streamed(w, old, Sequence(type_.element))), type_.element)
    pairs.feed(Reader(partial(_deposit, w, lambda _, new: new, table)))
    return table


def _f32_sums(w: Writer, neutral: Value, combine: Combine) -> list[bool]:
    """Which scalars of a fold are plain sums of `f32`."""
    if all(z.type is not Scalar.F32 for z in leaves(neutral)):
        return [False] * len(leaves(neutral))
    with w.nested():
        left, right = (
            map_leaves(lambda z: w.stream(w.variable(z.type)), neutral) for _ in range(2)
        )
        triples = zip(*map(leaves, (combine(left, right), left, right)), strict=True)
    return [
        isinstance(x, Apply) and (x.type, x.primitive, set(x.args)) == (Scalar.F32, "add", {a, b})
        for x, a, b in triples
    ]


class _Total:
    """A fold so far. Sums of `f32` are carried in `f64`, so that they do not drift."""

    def __init__(self, w: Writer, neutral: Value, combine: Combine, is_wide: list[bool]) -> None:
        self._w, self._neutral, self._combine, self._is_wide = w, neutral, combine, is_wide
        self._convert = partial(w.b.convert, w.rate)
        pairs = zip(leaves(neutral), is_wide, strict=True)
        self._variables = [
            w.declare(self._convert(Scalar.F64, z) if wide else z) for z, wide in pairs
        ]

    def get(self) -> Value:
        pairs = zip(leaves(self._neutral), self._variables, strict=True)
        return with_leaves(self._neutral, [self._convert(z.type, self._w.get(x)) for z, x in pairs])

    def add(self, element: Local, flag: Stream | None = None) -> None:
        w, added = self._w, leaves(eager(element))
        old, new = map(w.get, self._variables), leaves(self._combine(self.get(), eager(element)))
        results = []
        for before, after, x, is_wide in zip(old, new, added, self._is_wide, strict=True):
            value = w.apply("add", before, self._convert(Scalar.F64, x)) if is_wide else after
            results.append(w.apply("select", flag, value, before) if flag else value)
        w.set(self._variables, results)


def _deposit(w: Writer, combine: Combine, table: Vec, pair: Local) -> None:
    index, value = as_scalar(fields(pair)[0]), eager(fields(pair)[1])

    def update() -> None:
        columns = list(zip(leaves(value), leaves(table.storage), strict=True))
        old = with_leaves(value, [w.load(x.type, address, index) for x, address in columns])
        for (_, address), new in zip(columns, leaves(combine(old, value)), strict=True):
            w.store(address, index, new)

    w.branch(w.apply("and", w.apply("ge", index, 0), w.apply("lt", index, table.length)), update)

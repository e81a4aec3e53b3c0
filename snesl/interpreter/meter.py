"""Evaluates core and counts its work, steps and space, by the rules in docs/cost.md.

An operation takes room for its result. When an expression ends, the room that was taken inside it
is given back, but for as much as its value could fill.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from snesl.core import ir
from snesl.core.ir import Operation
from snesl.core.walk import children
from snesl.interpreter.evaluator import Evaluator, Strict, Variables
from snesl.interpreter.operations import Value
from snesl.interpreter.sizes import (
    NOTHING,
    SCALAR,
    Space,
    entries_in,
    largest_row_in,
    room_for,
    scalars_in,
    streamed,
)
from snesl.source import Span
from snesl_runtime.types import Type

_SORTS = (Operation.SORT, Operation.ORDER, Operation.TOP, Operation.GROUP)
_RANGES = (Operation.IOTA, Operation.RANGE)
_IMMEDIATE = (
    Operation.LENGTH,
    Operation.INDEX,
    Operation.ENTRY,
    Operation.SLICE,
    Operation.AT_TOP,
    Operation.KNOWN,
    Operation.CHUNK,
    Operation.SCATTER,
    Operation.VISITED,
)
_WORK_BETWEEN_REPORTS = 1 << 14

# Is told the work so far, and the elements of a list that is about to be made. It may raise.
Watcher = Callable[[int, int], None]


@dataclass(frozen=True, slots=True)
class Cost:
    work: int
    elements: int  # The part of the work that is not scalar code.
    steps: int
    chunked_steps: int  # Where a comprehension takes its rows a chunk at a time.
    space: Space
    largest_row: int  # The most parallel space that one row of a sequence took.
    largest_table: int  # Of a fold by index, in scalars.
    deepest_call: int
    work_at: Counter[Span]  # The prelude's is put down to the user's call.
    stored_at: dict[Span, int]  # The largest vector that was built there.


@dataclass(slots=True)
class _Rows:
    """The evaluations of a comprehension's body or a fold's operator, which are independent."""

    body: ir.Expr
    count: int = 0
    steps: int = 0
    steps_of_full_chunks: int = 0
    steps_of_last_chunk: int = 0
    space: Space = NOTHING


@dataclass(slots=True)
class _Rounds:
    """The evaluations of a loop's body, of which each replaces the state before it."""

    body: ir.Expr
    over_pieces: ir.For | None = None
    base: Space | None = None  # What was held as the first began.


class Meter(Evaluator):
    def __init__(self, program: ir.Program, chunk: int, watch: Watcher) -> None:
        super().__init__(program)
        self._chunk, self._watch = chunk, watch
        self._work = self._elements = self._steps = self._chunked_steps = 0
        self._largest_row = self._largest_table = self._deepest_call = self._next_report = 0
        self._held = self._peak = self._base = self._constant_space = NOTHING
        self._repeated: _Rows | _Rounds | None = None
        self._work_at, self._stored_at = Counter[Span](), dict[Span, int]()

    def cost(self, function: ir.Function, args: Sequence[Value]) -> Cost:
        variables, body = {}, function.body
        for parameter, value in zip(function.parameters, args, strict=True):
            variables[parameter.name] = value
            self._pass(function.span, entries_in(value, parameter.type))
            self._take(room_for(value, parameter.type, self._chunk))
            self._note_rows(value, parameter.type)
        self._pass(body.span, scalars_in(self.run(body, variables), body.type), 1)
        return Cost(
            work=self._work,
            elements=self._elements,
            steps=self._steps,
            chunked_steps=self._chunked_steps,
            space=self._peak.plus(self._constant_space).at_least(SCALAR),
            largest_row=self._largest_row,
            largest_table=self._largest_table,
            deepest_call=self._deepest_call,
            work_at=self._work_at,
            stored_at=self._stored_at,
        )

    def _pass(self, span: Span, elements: int, steps: int = 0) -> None:
        self._elements += elements
        self._charge(span, elements, steps)

    def _charge(self, span: Span, work: int, steps: int = 1) -> None:
        self._work += work
        self._steps += steps
        self._chunked_steps += steps
        self._work_at[span] += work
        if self._work > self._next_report:
            self._next_report = self._work + _WORK_BETWEEN_REPORTS
            self._watch(self._work, 0)

    def _take(self, space: Space) -> None:
        self._held = self._held.plus(space)
        self._peak = self._peak.at_least(self._held)

    def _note_rows(self, value: Value, type_: Type) -> None:
        self._largest_row = max(self._largest_row, largest_row_in(value, type_))

    def _store(self, span: Span, scalars: int) -> None:
        self._take(Space.stored(scalars))
        self._stored_at[span] = max(self._stored_at.get(span, 0), scalars)

    def _release(self, base: Space, values: Sequence[Value], exprs: Sequence[ir.Expr]) -> None:
        """Of what was taken since `base`, keeps no more than the values could fill."""
        if self._held is not base:
            taken = self._held.minus(base)
            pairs = zip(values, exprs, strict=True)
            kept = sum([scalars_in(value, x.type, taken.parallel) for value, x in pairs])
            self._held = base.plus(taken.at_most(kept))

    def _value(self, expr: ir.Expr, variables: Variables, site: Span) -> Value:
        repeated = self._repeated
        if repeated and expr is repeated.body:
            self._repeated = None
            if isinstance(repeated, _Rows):
                value = self._row(repeated, variables, site)
            else:
                value = self._round(repeated, variables, site)
            self._repeated = repeated
            return value
        if isinstance(expr, ir.Variable):
            return variables[expr.name]
        outer, base = self._base, self._held
        self._base = base
        value = super()._value(expr, variables, site)
        self._base = outer
        self._release(base, (value,), (expr,))
        return value

    def _apart(self, evaluate: Callable[[], Value]) -> tuple[Value, Space]:
        """The value and the most room that it took, which is not counted yet."""
        held, peak = self._held, self._peak
        self._held = self._peak = NOTHING
        value, space = evaluate(), self._peak
        self._held, self._peak = held, peak
        return value, space

    def _row(self, rows: _Rows, variables: Variables, site: Span) -> Value:
        before, chunked = self._steps, self._chunked_steps
        value, space = self._apart(lambda: self._value(rows.body, variables, site))
        self._pass(_users(rows.body, site), 1)
        rows.steps, self._steps = max(rows.steps, self._steps - before), before
        rows.steps_of_last_chunk = max(rows.steps_of_last_chunk, self._chunked_steps - chunked)
        self._chunked_steps, rows.count = chunked, rows.count + 1
        if rows.count % self._chunk == 0:
            rows.steps_of_full_chunks += rows.steps_of_last_chunk
            rows.steps_of_last_chunk = 0
        rows.space = rows.space.beside(space.plus(SCALAR), self._chunk)
        self._largest_row = max(self._largest_row, space.parallel)
        return value

    def _round(self, rounds: _Rounds, variables: Variables, site: Span) -> Value:
        body = rounds.body
        self._pass(_users(body, site), 1, 1)
        if loop := rounds.over_pieces:  # The interpreter's one piece stands for many.
            self._take(self._room_for_a_piece(loop, variables))
            state, _ = self._apart(lambda: self._value(body, variables, site))
            self._store(_users(body, site), scalars_in(state, body.type))
            return state
        rounds.base = rounds.base or self._held
        state = self._value(body, variables, site)
        self._release(rounds.base, (state,), (body,))
        return state

    def _room_for_a_piece(self, loop: ir.For, variables: Variables) -> Space:
        """It has a chunk of the elements, or as many as the state asks for."""
        whole, (fewest, *_) = variables[loop.generator.name], variables[loop.state.name]
        (source,) = children(loop.generator.value)
        return Space(0, scalars_in(whole[: max(fewest, self._chunk)], source.type), 0)

    def _constant(self, call: ir.Call, site: Span) -> Value:
        evaluate = super()._constant
        value, space = self._apart(lambda: evaluate(call, site))
        self._constant_space = self._constant_space.plus(space)
        return value

    def _arguments(self, call: ir.Call, variables: Variables, site: Span) -> Variables:
        """A call is the last thing that its expression does, so only its arguments stay."""
        arguments = super()._arguments(call, variables, site)
        self._release(self._base, list(arguments.values()), call.args)
        self._charge(_users(call, site), 1)
        self._deepest_call = max(self._deepest_call, self._depth + 1)
        self._take(SCALAR)
        return arguments

    def _strict(self, expr: Strict, variables: Variables, site: Span) -> Value:
        span, outer = _users(expr, site), self._repeated
        self._repeated = repeated = _repetition(expr)
        value = super()._strict(expr, variables, site)
        self._repeated = outer
        if isinstance(expr, ir.Literal | ir.Construct | ir.Project):
            return value
        if isinstance(repeated, _Rows):
            self._steps += repeated.steps
            self._chunked_steps += repeated.steps_of_full_chunks + repeated.steps_of_last_chunk
            self._take(repeated.space)
        if isinstance(expr, ir.For) and expr.keeps_states:
            self._take(room_for(value, expr.type, self._chunk))
        is_table = isinstance(expr, ir.Text) or (isinstance(expr, ir.Fold) and expr.size)
        scalars = scalars_in(value, expr.type) if is_table else 0
        if elements := scalars + (len(value) if isinstance(expr, ir.Items) else 0):
            self._pass(span, elements)
        self._charge(span, 1)
        self._take(SCALAR)
        if is_table:
            self._store(span, scalars)
        if isinstance(expr, ir.Fold):
            self._largest_table = max(self._largest_table, scalars)
        return value

    def _operate(self, expr: ir.Builtin, args: list[Value], site: Span) -> Value:
        operation, span = expr.operation, _users(expr, site)
        if operation in _RANGES:
            self._watch(self._work, args[-1] - args[0] if len(args) > 1 else args[0])
        value = super()._operate(expr, args, site)
        if operation is Operation.TAB or operation in _SORTS:
            scalars = scalars_in(args[-1], expr.args[-1].type)
            ordered = value[1] if operation is Operation.GROUP else value
            rounds = 0 if operation is Operation.TAB else len(ordered).bit_length()
            self._pass(span, scalars * (1 + rounds), rounds)
            self._store(span, scalars)
        elif operation not in _IMMEDIATE:
            pairs = zip((value, *args), (expr, *expr.args), strict=True)
            entries = max(entries_in(each, x.type) for each, x in pairs)
            self._pass(span, entries)
            self._take(streamed(entries))
            self._note_rows(value, expr.type)
            self._watch(self._work, entries)
        return value

    def _table(self, size: int, pairs: list[Value]) -> list[list[Value]]:
        self._watch(self._work, size)
        return super()._table(size, pairs)


def _users(expr: ir.Expr, site: Span) -> Span:
    return site if expr.span.source.is_prelude else expr.span


def _repetition(expr: ir.Expr) -> _Rows | _Rounds | None:
    match expr:
        case ir.Each(body=body) | ir.Fold(operator=body):
            return _Rows(body)
        case ir.For(generator=ir.Binding(value=ir.Builtin(operation=Operation.IN_PIECES))):
            return _Rounds(expr.body, expr)
        case ir.While() | ir.For():
            return _Rounds(expr.body)
        case _:
            return None

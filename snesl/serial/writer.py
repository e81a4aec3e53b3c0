"""Collects the statements of one routine.

Scalar code is built as stream code, so that it is simplified and rounded as in any kernel. A stream
becomes a statement where it is first needed. A `Formal` stands for a variable that never changes.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from snesl.fuse.ir import Assign, Compute, Expression, Level, Operand, Read, Variable, Write
from snesl.fuse.thread import literal
from snesl.serial import ir
from snesl.serial.ir import Service
from snesl.stream_code import ir as flat
from snesl.stream_code.builder import I64, Builder
from snesl.stream_code.ir import Stream
from snesl_runtime.types import Scalar

MOST_STATEMENTS = 2_000


class DeclinedError(Exception):
    """The function has no serial version."""


@dataclass(slots=True)
class Spare:
    """Statements that are left out unless something reads their variables."""

    statements: list[ir.Statement | Spare] = field(default_factory=list)
    is_needed: bool = False


class Writer:
    def __init__(self) -> None:
        self.b = Builder()
        self.rate = self.b.formal
        self._block: list[ir.Statement | Spare] = []
        self._operands: ChainMap[Stream, Operand] = ChainMap()
        self._spare_of: dict[Stream, Spare] = {}
        self._variables: dict[Stream, Variable] = {}
        self._numbers: dict[Variable, int] = {}
        self._changed: list[Variable] = []
        self._allocations = self._statements = 0

    def apply(self, primitive: str, *args: Stream | int) -> Stream:
        return self.b.apply(self.rate, primitive, *args)

    def variable(self, type_: Scalar) -> Variable:
        variable = Variable(f"v{len(self._numbers)}", type_, Level.ELEMENT)
        self._numbers[variable] = len(self._numbers)
        return variable

    def stream(self, variable: Variable) -> Stream:
        """For a variable that will not change."""
        formal = self.b.make(flat.Formal, self.rate, variable.type, variable.name)
        self._variables[formal] = variable
        return formal

    def emit(self, statement: ir.Statement) -> None:
        self._statements += 1
        if self._statements > MOST_STATEMENTS:
            raise DeclinedError
        self._block.append(statement)

    def operand(self, stream: Stream) -> Operand:
        if isinstance(stream, flat.Constant):
            return literal(stream.type, stream.value)
        if spare := self._spare_of.get(stream):
            spare.is_needed = True
        if stream in self._variables:
            return self._variables[stream]
        if stream not in self._operands:
            self._operands[stream] = self._computed(stream)
        return self._operands[stream]

    def operands(self, streams: Iterable[Stream]) -> tuple[Operand, ...]:
        return tuple([self.operand(stream) for stream in streams])

    def settle(self, streams: Iterable[Stream]) -> None:
        """Compute them here, rather than in each loop that uses them."""
        self.operands(x for x in streams if x not in self._variables)

    def _computed(self, stream: Stream) -> Operand:
        match stream:
            case flat.Apply():
                return self._assign(
                    stream.type, Compute(stream.primitive, self.operands(stream.args))
                )
            case flat.Load():
                return self.operand(self.load(stream.type, stream.address, stream.index))
            case flat.Check():
                self.require(stream.ok)
                return self.operand(stream.value)
            case flat.TableAddress():
                target = self.variable(stream.type)
                self.emit(ir.Table(target, stream.element, stream.data))
                return target
        raise DeclinedError

    def _assign(self, type_: Scalar, expression: Expression) -> Variable:
        target = self.variable(type_)
        self.emit(Assign(target, expression))
        return target

    def require(self, ok: Stream) -> None:
        self.emit(ir.Require(self.operand(ok)))

    def load(self, type_: Scalar, address: Stream, index: Stream) -> Stream:
        """Here and now, so the storage may be changed later."""
        return self.stream(self._assign(type_, Read(self.operand(address), self.operand(index))))

    def store(self, address: Stream, index: Stream, value: Stream) -> None:
        self._assign(Scalar.U64, Write(*self.operands([address, index, value])))

    def declare(self, first: Stream) -> Variable:
        value, target = self.operand(first), self.variable(first.type)
        self.emit(ir.Declare(target, value))
        return target

    def get(self, variable: Variable) -> Stream:
        """Its value now."""
        target = self.variable(variable.type)
        self.emit(ir.Declare(target, variable))
        return self.stream(target)

    def set(self, variables: Sequence[Variable], values: Iterable[Stream]) -> None:
        for target, value in zip(variables, self.operands(values), strict=True):
            self.emit(ir.Set(target, value))
        self._changed += variables

    def invoke(
        self, callee: str | Service, args: Iterable[Stream], types: Iterable[Scalar] = ()
    ) -> list[Stream]:
        operands, targets = (
            self.operands(args),
            [self.declare(self.b.constant(t, 0)) for t in types],
        )
        self.emit(ir.Invoke(callee, operands, tuple(targets)))
        gives_storage = isinstance(callee, str) and any(x.type is Scalar.U64 for x in targets)
        self._allocations += gives_storage or callee is Service.ALLOCATE
        return [self.stream(target) for target in targets]

    @contextmanager
    def nested(self) -> Iterator[list[ir.Statement | Spare]]:
        """What is written inside goes to the list, and is out of sight afterwards."""
        outer, operands = self._block, self._operands
        self._block, self._operands = [], operands.new_child()
        try:
            yield self._block
        finally:
            self._block, self._operands = outer, operands

    def if_needed(self, write: Callable[[], Sequence[Stream]]) -> list[Stream]:
        """The results of some code, which is dropped if none of them is read."""
        with self.nested() as block:
            results = [x if isinstance(x, flat.Constant) else self._named(x) for x in write()]
        spare = Spare(block)
        self._block.append(spare)
        self._spare_of |= {x: spare for x in results if x in self._variables}
        return results

    def _named(self, stream: Stream) -> Stream:
        return self.stream(self.declare(stream))

    def branch(
        self, flag: Stream, then: Callable[[], None], otherwise: Callable[[], None] = lambda: None
    ) -> None:
        if isinstance(flag, flat.Constant):
            (then if flag.value else otherwise)()
            return
        condition, arms = self.operand(flag), []
        for write in (then, otherwise):
            with self.nested() as block:
                write()
            arms.append(finished(block))
        self.emit(ir.If(condition, *arms))

    def count(self, trips: Stream, body: Callable[[Stream], None]) -> None:
        self.invoke(Service.CHARGE, [trips])
        index = self.variable(I64)
        with self._trip() as block:
            body(self.stream(index))
        self.emit(ir.For(index, self.operand(trips), finished(block)))

    def repeat(self, test: Callable[[], Stream], body: Callable[[], None]) -> None:
        with self._trip() as block:
            condition, tested = self.operand(test()), len(block)
            self.invoke(Service.CHARGE, [self.b.integer(1)])
            body()
        self.emit(ir.While(finished(block[:tested]), condition, finished(block[tested:])))

    @contextmanager
    def _trip(self) -> Iterator[list[ir.Statement | Spare]]:
        """A loop's body frees what it has allocated, but for what it leaves in outer variables."""
        outer, changes, allocations = len(self._numbers), len(self._changed), self._allocations
        (mark,) = self.if_needed(lambda: self.invoke(Service.MARK, [], [I64]))
        with self.nested() as block:
            yield block
            if self._allocations > allocations:
                changed = dict.fromkeys(self._changed[changes:])
                kept = [x for x in changed if x.type is Scalar.U64 and self._numbers[x] < outer]
                self.invoke(Service.RELEASE, [mark, *map(self.get, kept)])


def finished(block: Iterable[ir.Statement | Spare]) -> ir.Block:
    statements: list[ir.Statement] = []
    for each in block:
        if not isinstance(each, Spare):
            statements.append(each)
        elif each.is_needed:
            statements += finished(each.statements)
    return tuple(statements)

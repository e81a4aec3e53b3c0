"""The kernel IR, from which both back ends generate code.

    setup: uniform values → row: a row's values → element: its results → sinks

Variables are assigned once. A statement with a guard runs only where the guard is set, and its
results are otherwise zero. The loops over rows and elements belong to the back end's skeleton.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import TypeAlias, assert_never

from snesl.stream_code.layout import Layout
from snesl_runtime.errors import Place
from snesl_runtime.plan import Role, Shape
from snesl_runtime.types import Scalar


class Level(IntEnum):
    SETUP = 0
    ROW = 1
    ELEMENT = 2  # Also all that is local to a function.


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    type: Scalar
    level: Level


@dataclass(frozen=True, slots=True)
class Literal:
    type: Scalar
    text: str  # Python's `repr`, which unlike the value tells 0.0 from -0.0 and NaN from nothing.


Operand: TypeAlias = Variable | Literal

# What the skeleton passes in.
ROW = Variable("r", Scalar.I64, Level.ROW)
POSITION = Variable("position", Scalar.I64, Level.ELEMENT)
RANK = Variable("rank", Scalar.I64, Level.ELEMENT)
IS_FIRST = Variable("is_first", Scalar.BOOL, Level.ELEMENT)
IS_LAST = Variable("is_last", Scalar.BOOL, Level.ELEMENT)
COORDINATES = (ROW, POSITION, RANK, IS_FIRST, IS_LAST)

# Where threads update a table themselves, the setup gives these values, and a skeleton may change
# them for each tile: whose copy to update, whether the tile has yet to, whether no other thread
# runs, and the address of a flag to set if it is left half done.
WORKER = Variable("worker", Scalar.I64, Level.SETUP)
IS_FRESH = Variable("is_fresh", Scalar.BOOL, Level.SETUP)
IS_ALONE = Variable("is_alone", Scalar.BOOL, Level.SETUP)
SEAT = (WORKER, IS_FRESH, IS_ALONE, Variable("torn", Scalar.U64, Level.SETUP))


@dataclass(frozen=True, slots=True)
class Port:
    name: str
    type: Scalar | None  # None where no entry is read or written.
    role: Role
    is_output: bool


@dataclass(frozen=True, slots=True)
class Compute:
    primitive: str
    args: tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class Read:
    """An entry of a port's stream, or of the storage at an address."""

    source: str | Operand
    index: Operand
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Write:
    """Gives the address."""

    address: Operand
    index: Operand
    value: Operand


@dataclass(frozen=True, slots=True)
class AddressOf:
    port: str


@dataclass(frozen=True, slots=True)
class Bound:
    """A row's end in a descriptor, or its watermark while the row is open."""

    port: str
    row: Operand


@dataclass(frozen=True, slots=True)
class Workers:
    """As in stream code. Only the setup can ask."""


@dataclass(frozen=True, slots=True)
class Update:
    """Folds a value into an entry of storage, atomically unless the storage `is_own`."""

    primitive: str
    address: Operand
    index: Operand
    value: Operand
    is_own: Operand


@dataclass(frozen=True, slots=True)
class LocalArray:
    """The address of a thread's own storage, until the end of its block. The back end sizes it."""

    type: Scalar


@dataclass(frozen=True, slots=True)
class Keep:
    """Writes to a local array, if there is room. The index counts the trips of the loop."""

    array: Operand
    index: Operand
    value: Operand


@dataclass(frozen=True, slots=True)
class Recall:
    array: Operand
    index: Operand


@dataclass(frozen=True, slots=True)
class Overflows:
    """Whether a local array had no room for so many entries."""

    length: Operand


Expression: TypeAlias = (
    Update
    | LocalArray
    | Keep
    | Recall
    | Overflows
    | Compute
    | Read
    | Write
    | AddressOf
    | Bound
    | Workers
)


@dataclass(frozen=True, slots=True)
class Assign:
    target: Variable
    expression: Expression
    guard: Operand | None = None
    proved: Expression | Operand | None = None  # What will do, unguarded, under the kernel's proof.


@dataclass(frozen=True, slots=True)
class Require:
    """Gives `value` a new name, once `ok` is known to hold. Otherwise the thread fails."""

    target: Variable
    value: Operand
    ok: Operand
    site: int
    shown: tuple[Operand, ...]
    guard: Operand | None = None


@dataclass(frozen=True, slots=True)
class Invoke:
    targets: tuple[Variable, ...]
    function: str
    args: tuple[Operand, ...]
    guard: Operand | None = None
    site: int = 0  # Where it fails if a recursion has gone too deep.


@dataclass(frozen=True, slots=True)
class Carried:
    variable: Variable  # Holds the last value once the loop is over.
    initial: Operand
    next: Operand


@dataclass(frozen=True, slots=True)
class Loop:
    """In a function with a budget, the trips are charged before the first one starts."""

    index: Variable
    trips: Operand
    carried: tuple[Carried, ...]
    body: Block
    charge: int = 1  # For each trip, if there are more trips than this.
    stop: Operand | None = None  # Ends the loop after a trip.


@dataclass(frozen=True, slots=True)
class While:
    """Runs `test`, and while the condition then holds, `body`. A cancel ends it."""

    test: Block
    condition: Operand
    carried: tuple[Carried, ...]
    body: Block
    is_patient: bool = False  # Then only once it has run for long.


Statement: TypeAlias = Assign | Require | Invoke | Loop | While
Block: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True, slots=True)
class Function:
    """With a budget, it has a last result that says whether it gave up."""

    name: str
    parameters: tuple[Variable, ...]
    body: Block
    results: tuple[Operand, ...]
    is_inlined: bool
    budget: int | None
    is_recursive: bool = False  # Every cycle of calls has one of these.
    is_lone: bool = False  # No vector loop runs it.


@dataclass(frozen=True, slots=True)
class Accumulator:
    """One fold, restarted at each row. Only a primitive's types may differ from its operands'."""

    operator: str  # A primitive, or one of the kernel's functions.
    is_primitive: bool
    commutes: bool
    operands: tuple[Operand, ...]
    identity: tuple[Literal, ...]
    partial_types: tuple[Scalar, ...]  # Enough for one tile.
    wide_types: tuple[Scalar, ...]


@dataclass(frozen=True, slots=True)
class Deposit:
    """Folds each element's values into an entry of a table, exactly once, if it has that index."""

    table: Operand
    size: Operand
    pitch: Operand  # How many entries apart the workers' copies are; 0 if they share the table.
    index: Operand
    values: tuple[Operand, ...]
    operators: tuple[str, ...]  # A primitive for each value, or one of the kernel's functions.
    is_primitive: bool
    is_count: bool  # It only adds 0 or 1.
    identity: tuple[Literal, ...]
    layout: Layout
    index_code: Block = ()  # The last steps to the index, if the element's code leaves them out.

    @property
    def index_inputs(self) -> list[Variable]:
        own = {x for statement in self.index_code for x in defined_by(statement)}
        return [x for x in variables_read(self.index_code, self.index) if x not in own]

    @property
    def has_copies(self) -> bool:
        return isinstance(self.pitch, Variable)

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.table, self.size, self.pitch, *self.index_inputs, *self.values)


@dataclass(frozen=True, slots=True)
class Folded:
    accumulator: int
    component: int
    is_inclusive: bool = True  # Whether it includes the current element.


@dataclass(frozen=True, slots=True)
class Total:
    """The sum of a counter so far, the current element included."""

    counter: Operand
    site: int = 0  # Where it fails if it passes kMostElements; 0 if it cannot.


@dataclass(frozen=True, slots=True)
class Sink:
    """Writes a value for each row, for each element, or for each element at which the flag `where`
    is set, as its port's role says."""

    port: str
    value: Operand | Folded | Total
    where: Operand | None = None


class Mark(Enum):
    """The rules in include/common/watermarks.hpp."""

    FORWARDED = "forwarded"
    COMPOSED = "composed"
    APPENDED = "appended"
    AGREED = "agreed"
    CAPPED = "capped"


@dataclass(frozen=True, slots=True)
class Watermark:
    rule: Mark
    ports: tuple[str, ...]
    site: int = 0


@dataclass(frozen=True, slots=True)
class RangeStep:
    """A function of include/common/ranges.hpp, on values or on earlier steps by their numbers."""

    operation: str  # Or "given", for the range of positions or of ranks.
    args: tuple[int | Operand, ...]


@dataclass(frozen=True, slots=True)
class Proof:
    """Where the steps that are claims all hold for a run of elements, none of them can fail."""

    steps: tuple[RangeStep, ...]
    claims: tuple[int, ...]

    @property
    def operands(self) -> list[Operand]:
        return [x for step in self.steps for x in step.args if not isinstance(x, int)]


@dataclass(frozen=True, slots=True)
class Kernel:
    name: str
    shape: Shape
    ports: tuple[Port, ...] = ()  # The descriptor first, the pulls together, the outputs last.
    functions: tuple[Function, ...] = ()  # Callees first, but for recursive ones.
    setup: Block = ()
    row_length: Operand | None = None
    row: Block = ()
    element: Block = ()
    proof: Proof | None = None
    accumulators: tuple[Accumulator, ...] = ()
    counters: tuple[Operand, ...] = ()  # What each element adds; the flags come first.
    sinks: tuple[Sink, ...] = ()
    demand_code: Block = ()
    demands: tuple[Operand, ...] = ()  # For each pull, the entries needed up to this element.
    watermark: Watermark | None = None
    cost: int = 1  # Of one element, roughly in additions.
    deposits: tuple[Deposit, ...] = ()
    enough: Operand | None = None  # The elements at which an open row counts as started.
    decides: bool = False  # It only folds `&&` and `||` over one row, so it may stop early.
    is_single: bool = False  # It is flat, and has at most one element.
    has_one_row: bool = False  # At most; or none of its code knows of rows.
    lines: tuple[Place, ...] = field(default=(), compare=False, repr=False)
    # It takes only the rows on which an in-thread version gave up.
    is_fallback: bool = field(default=False, compare=False, repr=False)

    def port(self, name: str) -> Port:
        return next(port for port in self.ports if port.name == name)

    @property
    def has_scans(self) -> bool:
        return any(
            isinstance(sink.value, Folded) and self.port(sink.port).role is not Role.ROW
            for sink in self.sinks
        )

    @property
    def is_ordered(self) -> bool:
        """Whether an element's outputs depend on the elements before it."""
        return bool(self.counters) or self.has_scans

    @property
    def runs_alone(self) -> bool:
        """Whether one thread can run it, with no skeleton."""
        return self.is_single and not (self.accumulators or self.deposits)

    @property
    def has_recursion(self) -> bool:
        return any(code.is_recursive for code in self.functions)

    @property
    def may_run_long(self) -> bool:
        """Whether one element can take any time."""
        inside = (x for code in self.functions for x in statements(code.body))
        return self.has_recursion or any(isinstance(x, While) for x in inside)

    @property
    def has_long_folds(self) -> bool:
        """Whether a tile may take seconds, and can be left half done and run again."""
        inside = (x for code in self.functions for x in statements(code.body))
        updates = self.deposits or any(isinstance(x, While) and x.is_patient for x in inside)
        return not updates and any(code.budget is not None for code in self.functions)

    @property
    def marks(self) -> int:
        return len(self.counters) + len(self.demands) + (self.watermark is not None)


def statements(block: Block) -> Iterator[Statement]:
    """All of them, those in loops too."""
    for statement in block:
        yield statement
        if isinstance(statement, While):
            yield from statements(statement.test)
        if isinstance(statement, Loop | While):
            yield from statements(statement.body)


def used_by(item: Statement | Expression) -> tuple[Operand, ...]:
    """The operands that it reads itself, leaving out the body of a loop."""
    match item:
        case Compute():
            return item.args
        case Read():
            return (item.index,) if isinstance(item.source, str) else (item.source, item.index)
        case Write():
            return (item.address, item.index, item.value)
        case Keep():
            return (item.array, item.index, item.value)
        case Recall():
            return (item.array, item.index)
        case Overflows():
            return (item.length,)
        case Update():
            return (item.address, item.index, item.value, item.is_own)
        case AddressOf() | Workers() | LocalArray():
            return ()
        case Bound():
            return (item.row,)
        case Loop(trips=control) | While(condition=control):
            return (control, *(x for each in item.carried for x in (each.initial, each.next)))
        case Assign():
            own = used_by(item.expression)
        case Require():
            own = (item.value, item.ok, *item.shown)
        case Invoke():
            own = item.args
        case _:
            assert_never(item)
    return own if item.guard is None else (*own, item.guard)


def defined_by(statement: Statement) -> tuple[Variable, ...]:
    """The variables that are in sight after it."""
    if isinstance(statement, Loop | While):
        return tuple(each.variable for each in statement.carried)
    return statement.targets if isinstance(statement, Invoke) else (statement.target,)


def variables_read(block: Block, *operands: Operand | None) -> list[Variable]:
    read = [x for statement in statements(block) for x in used_by(statement)]
    return list(dict.fromkeys(x for x in (*read, *operands) if isinstance(x, Variable)))


def is_fixed(value: Operand) -> bool:
    """Whether it is the same for all the elements of a row."""
    return isinstance(value, Literal) or value.level is not Level.ELEMENT


def vouches_for(check: Require, load: Assign) -> bool:
    """Whether a check of a load's index makes the load safe even where its guard fails.

    Not if the load is in a further branch. The check is then that of a vector which is never
    stored: an index into `tab(u ++ v)` may lie far past the end of `u`.
    """
    return check.guard == load.guard

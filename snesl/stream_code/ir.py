"""Stream code: a graph of flat streams, and of the descriptors that nest them.

An expression is evaluated once for each row of a *rate*. A *stream* has one scalar for each row of
its rate. A *link* gives each row of one rate some rows, its elements, of another, and a
*descriptor* is a chain of links. An operand is at the rate of its user or is *uniform*: its rate
has at most one row. Nodes are interned, so equal nodes are the same object.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from snesl.source import Span
from snesl_runtime.plan import Control, Goal, Name, Part, Path, Slot
from snesl_runtime.types import Scalar, Type


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    serial: int = field(kw_only=True)  # Greater than that of every operand.
    origin: Span | None = field(kw_only=True)  # Where the program first asked for it.


# Rates and descriptors


@dataclass(frozen=True, eq=False, repr=False)
class Root(Node):
    """The top level, which has one row, or the body of a scalar function."""

    is_top: bool


@dataclass(frozen=True, eq=False, repr=False)
class Counted(Node):
    """Each row has `length` elements, which is never negative."""

    rows: Rate
    length: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Flagged(Node):
    """Each row has one element where its flag is set: a filter, or a branch."""

    rows: Rate
    flag: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Opening(Flagged):
    """The rows at which parts open. A part's values may be known only many rows later."""


@dataclass(frozen=True, eq=False, repr=False)
class Delimited(Node):
    """Each row's elements end at the position in `ends`, and so may come before it is known."""

    rows: Rate
    ends: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Relinked(Node):
    """As `Delimited`, but divides up a rate that another link has made."""

    rows: Rate
    ends: Stream
    elements: Rate


Rate: TypeAlias = Root | Counted | Flagged | Delimited  # A link stands for its elements.
Link: TypeAlias = Counted | Flagged | Delimited | Relinked


@dataclass(frozen=True, slots=True)
class Descriptor:
    """With no links, each row is its own only element."""

    rows: Rate
    links: tuple[Link, ...] = ()

    @staticmethod
    def of(link: Link) -> Descriptor:
        return Descriptor(link.rows, (link,))

    @property
    def elements(self) -> Rate:
        last = self.links[-1] if self.links else self.rows
        return last.elements if isinstance(last, Relinked) else last

    @property
    def depth(self) -> int:
        """How many links come before the flags at the end. With 0, no row has two elements."""
        return max(
            (i + 1 for i, x in enumerate(self.links) if not isinstance(x, Flagged)), default=0
        )

    def __add__(self, inner: Descriptor) -> Descriptor:
        return Descriptor(self.rows, self.links + inner.links)

    def split(self, at: int) -> tuple[Descriptor, Descriptor]:
        outer = Descriptor(self.rows, self.links[:at])
        return outer, Descriptor(outer.elements, self.links[at:])


def is_single(rate: Rate) -> bool:
    """Whether the rate has at most one row."""
    while isinstance(rate, Flagged):
        rate = rate.rows
    return isinstance(rate, Root) and rate.is_top


def lineage(rate: Rate) -> list[Rate]:
    """The rate, the rate that it was made from, and so on to the root."""
    rates = [rate]
    while not isinstance(rate, Root):
        rates.append(rate := rate.rows)
    return rates


def is_within(rate: Rate, outer: Rate) -> bool:
    return outer in lineage(rate)


def has_row_for(outer: Rate, rate: Rate) -> bool:
    """Whether a single rate is sure to have its row whenever `rate` has any."""
    return isinstance(outer, Root) or is_within(rate, outer)


# Streams that a thread computes from other streams


@dataclass(frozen=True, eq=False, repr=False)
class Stream(Node):
    rate: Rate
    type: Scalar

    @property
    def is_uniform(self) -> bool:
        return is_single(self.rate)


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Stream):
    value: bool | int | float


@dataclass(frozen=True, eq=False, repr=False)
class Formal(Stream):
    """A parameter of a scalar function."""

    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Stream):
    """A primitive. It cannot fail: an operand that could make it has passed through a `Check`."""

    primitive: str
    args: tuple[Stream, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Check(Stream):
    """`value`, where `ok` holds; else a run-time error that shows `shown`."""

    value: Stream
    ok: Stream
    template: str
    shown: tuple[Stream, ...]
    site: Span | None  # Tells apart equal checks in different functions.


@dataclass(frozen=True, eq=False, repr=False)
class Load(Stream):
    """An entry of a vector's storage, known to be there."""

    address: Stream
    index: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Put(Stream):
    """`address`, once `value` has been written there. Writing it again does no harm."""

    address: Stream
    index: Stream
    value: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Copy(Stream):
    """`value` as a stream of its own at this rate."""

    value: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Blank(Copy):
    """The words that a table starts from. Deposits change them once stored, so no other value and
    no other run of the fold may share them."""

    owner: int


@dataclass(frozen=True, eq=False, repr=False)
class Column(Copy):
    """Neighbouring entries of the storage at one address, in order. Where they are all of it, the
    host can take that storage for a result rather than copy it."""

    address: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Workers(Stream):
    """How many threads of the device could each use a copy of a table. It may be 0."""


@dataclass(frozen=True, eq=False, repr=False)
class Join(Stream):
    """The result of an `if`. `then` is at the rate `taken`, and `otherwise` at `skipped`."""

    taken: Flagged
    then: Stream
    skipped: Flagged
    otherwise: Stream


# Streams that depend on where an element lies


@dataclass(frozen=True, eq=False, repr=False)
class Position(Stream):
    """0, 1, 2, … through the whole rate."""


@dataclass(frozen=True, eq=False, repr=False)
class Segmented(Stream):
    descriptor: Descriptor


@dataclass(frozen=True, eq=False, repr=False)
class Rank(Segmented):
    """0, 1, 2, … in each row."""


@dataclass(frozen=True, eq=False, repr=False)
class Distribute(Segmented):
    """Each row's value, for each of its elements. The descriptor is one flag, which makes this a
    pack, or one other link and any flags."""

    value: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Edge(Segmented):
    """Whether the element has no neighbour in its row at `offset`, which is -1 or 1."""

    offset: int


@dataclass(frozen=True, eq=False, repr=False)
class Neighbour(Segmented):
    """The value of the element at `offset` in the same row, else 0."""

    offset: int
    value: Stream


@dataclass(frozen=True, eq=False, repr=False)
class RowBound(Segmented):
    """Where the element's row starts in another descriptor, or how far it is known to reach."""

    ends: Stream
    is_start: bool


# Streams that are read from queues


@dataclass(frozen=True, eq=False, repr=False)
class Argument(Stream):
    path: Path
    part: Part


@dataclass(frozen=True, eq=False, repr=False)
class Given(Stream):
    """A parameter of a procedure."""

    slot: Slot
    index: int
    is_address: bool


@dataclass(frozen=True, eq=False, repr=False)
class TableAddress(Stream):
    element: Scalar
    data: bytes


@dataclass(frozen=True, eq=False, repr=False)
class ChunkSize(Stream):
    """That of the run, which the host gives."""


@dataclass(frozen=True, eq=False, repr=False)
class Queued(Stream):
    """The stored entries of `value`, taken as this rate's as far as the ends `gate` vouch."""

    value: Stream
    gate: Stream | None


@dataclass(frozen=True, eq=False, repr=False)
class Start(Stream):
    """The end before this one, or 0."""

    ends: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Pull(Stream):
    """Entry `at` of a stream of another rate, or 0 unless `where` holds.

    `count`, which never falls, is how many entries have been reached. None before the last is read.
    """

    value: Stream
    count: Stream
    at: Stream
    where: Stream


@dataclass(frozen=True, eq=False, repr=False)
class OnlyEntry(Stream):
    """The entry of a uniform stream; anything, where it has none."""

    value: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Address(Stream):
    """Where position 0 of `value` would lie, in storage that holds the row's entries."""

    ends: Stream
    value: Stream


@dataclass(frozen=True, eq=False, repr=False)
class NonEmpty(Stream):
    """Known at a row's first element."""

    ends: Stream


# Ends: descriptors as stored streams, each with a watermark


@dataclass(frozen=True, eq=False, repr=False)
class Offsets(Stream):
    """The running total of lengths."""

    length: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Tally(Stream):
    """The ends of a descriptor that is one link and then flags."""

    descriptor: Descriptor


@dataclass(frozen=True, eq=False, repr=False)
class PartEnds(Stream):
    """How many elements were `kept`, at each element that is `closing`."""

    closing: Flagged
    kept: Flagged


@dataclass(frozen=True, eq=False, repr=False)
class KeptEnds(Stream):
    """The ends of the rows of `source` that the rate keeps. The others have no elements."""

    source: Descriptor
    ends: Stream


@dataclass(frozen=True, eq=False, repr=False)
class ComposedEnds(Stream):
    outer: Stream
    inner: Stream


@dataclass(frozen=True, eq=False, repr=False)
class AppendedEnds(Stream):
    first: Stream
    second: Stream


@dataclass(frozen=True, eq=False, repr=False)
class CappedEnds(Stream):
    """One row, which ends as soon as it has `most` elements."""

    ends: Stream
    most: Stream


@dataclass(frozen=True, eq=False, repr=False)
class AgreedEnds(Stream):
    """Two descriptors that must be equal. The template shows a row's two lengths."""

    first: Stream
    second: Stream
    template: str


# Operations with several results


@dataclass(frozen=True, eq=False, repr=False)
class Function(Node):
    """Code that one thread runs. A `Reduce` in it is a plain loop.

    With a budget, it gives up when its loops would take more trips, and says so in an extra result.
    """

    parameters: tuple[Formal, ...]
    results: tuple[Stream, ...]
    is_inlined: bool
    budget: int | None

    @property
    def result_types(self) -> list[Scalar]:
        return [x.type for x in self.results] + [Scalar.BOOL] * (self.budget is not None)


@dataclass(frozen=True, eq=False, repr=False)
class Repeated(Function):
    """While the condition holds, its results become its first parameters.

    It gives their last values.
    """

    condition: Stream


@dataclass(frozen=True, eq=False, repr=False)
class Recursive(Function):
    """Stands for the graph's definition of `key`, which may call it. Its results give the types."""

    key: str
    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Monoid(Node):
    """A primitive, or a function from two tuples of scalars to one."""

    operator: str | Function
    identity: tuple[Constant, ...]
    commutes: bool


@dataclass(frozen=True, eq=False, repr=False)
class Call(Node):
    rate: Rate
    function: Function
    args: tuple[Stream, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Reduce(Node):
    descriptor: Descriptor
    monoid: Monoid
    args: tuple[Stream, ...]
    is_fallback: bool  # Takes the rows on which the in-thread version gave up.


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Reduce):
    """Its elements change a table, so each is evaluated just once. It gives true when they have."""


@dataclass(frozen=True, eq=False, repr=False)
class Depositing(Effect):
    """Each element calls a function that has a `Deposit`."""


@dataclass(frozen=True, eq=False, repr=False)
class Deposit(Effect):
    """Folds each element into a table, in place.

    The arguments are the table's address, size and pitch, the index, and a value for each column.
    """

    columns: tuple[Monoid, ...]  # Primitives, or one function.
    number: int  # Tells apart the halves of `s ++ s`.


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Node):
    descriptor: Descriptor
    monoid: Monoid
    args: tuple[Stream, ...]
    is_inclusive: bool


@dataclass(frozen=True, eq=False, repr=False)
class Recurrence(Node):
    """In each row a state starts as `first`, and `step` takes it and an element's `args`."""

    descriptor: Descriptor
    step: Function
    first: tuple[Stream, ...]
    args: tuple[Stream, ...]


@dataclass(frozen=True, eq=False, repr=False)
class State(Stream):
    """A scalar of the state after each element, or of that at each trip of a call's loop.

    Outside a function it is `stored`, which the host works out.
    """

    source: Recurrence | Call
    index: int
    stored: Stream | None


@dataclass(frozen=True, eq=False, repr=False)
class Kept(Stream):
    """In a function: the entry at this rank of the `tab` of `value`, which is made from states."""

    value: Stream


@dataclass(frozen=True, slots=True)
class Running:
    control: Control
    procedure: int
    first_stride: int | None
    name: str  # Of a recursive function.
    buffered: str | None  # Why a sequence is stored as a vector on its way in or out.
    settled: tuple[int, ...] = ()  # The scalars of the state that are the same after every round.


@dataclass(frozen=True, slots=True)
class Sorting:
    """As `plan.Sort`."""

    goal: Goal
    texts: tuple[bool, ...]
    numbers: Scalar


@dataclass(frozen=True, eq=False, repr=False)
class Invocation(Node):
    """Has the host run a procedure, or a sort. Its results are at `elements`, or else at `rate`."""

    rate: Rate
    how: Running | Sorting
    names: tuple[Name, ...]
    args: tuple[Stream, ...]
    elements: Rate | None
    types: tuple[Scalar, ...]
    handles: tuple[int, ...]  # The results that are the addresses in handles.

    @property
    def procedure(self) -> int | None:
        return self.how.procedure if isinstance(self.how, Running) else None


@dataclass(frozen=True, eq=False, repr=False)
class Pick(Stream):
    source: Call | Reduce | Scan | Invocation
    index: int


@dataclass(frozen=True, slots=True)
class Result:
    stream: Stream
    path: Path
    part: Part


@dataclass(frozen=True, slots=True)
class Program:
    """One entry point, or one procedure."""

    results: tuple[Result, ...]
    checks: tuple[Stream, ...]  # Evaluated for their errors, whether or not a result reads them.
    result_type: Type | None  # None for a procedure,
    names: tuple[Name, ...] = ()  # whose results have these.

    @property
    def roots(self) -> tuple[Stream, ...]:
        return tuple(result.stream for result in self.results) + self.checks

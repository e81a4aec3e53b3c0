"""The nodes of core.

Nothing is implicit here. Patterns are lets and projections; a vector used as a sequence is wrapped
in `SEQ`; `&&` and `||` are `If`; a filter is `CONCAT` of an `Each` of a `Guard`; `[a, b]` is `TAB`
of a literal; generics and function arguments are specialised away; a `const` is a function of no
parameters. Types that must agree are equal (record fields may be in any order). Variables are
lexically scoped and may shadow.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from snesl.source import Source, Span
from snesl_runtime.types import Key, Type


@dataclass(frozen=True, slots=True, eq=False)
class Typed:
    type: Type
    span: Span


@dataclass(frozen=True, slots=True, eq=False)
class Literal(Typed):
    """A scalar. A `char` is its byte; an `f32` is already rounded."""

    value: bool | int | float


@dataclass(frozen=True, slots=True, eq=False)
class Text(Typed):
    """A `[char]` literal."""

    value: bytes


@dataclass(frozen=True, slots=True, eq=False)
class Variable(Typed):
    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Binding:
    name: str
    value: Expr


@dataclass(frozen=True, slots=True, eq=False)
class Let(Typed):
    """Each binding sees those before it."""

    bindings: tuple[Binding, ...]
    body: Expr


@dataclass(frozen=True, slots=True, eq=False)
class If(Typed):
    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True, slots=True, eq=False)
class Construct(Typed):
    """A tuple or a record, with its parts in the order of `members(type)`."""

    parts: tuple[Expr, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Project(Typed):
    value: Expr
    key: Key


@dataclass(frozen=True, slots=True, eq=False)
class Primitive(Typed):
    """An entry of `snesl.primitives.PRIMITIVES`, applied to scalars."""

    name: str
    args: tuple[Expr, ...]


class Operation(Enum):
    """The built-in operations on sequences and vectors."""

    IOTA = "iota"  # (int) -> {int}
    RANGE = "range"  # (a, b) of one integer type -> {that type}, inclusive
    SEQ = "seq"  # ([t]) -> {t}, the outer level only
    TAB = "tab"  # ({t}) -> [t], for eager t
    LENGTH = "length"  # ([t]) -> int
    INDEX = "index"  # ([t], any integer type) -> t
    SLICE = "slice"  # ([t], any integer type, any integer type) -> [t]
    APPEND = "append"  # ({s}, {s}) -> {s}
    CONCAT = "concat"  # ({{s}}) -> {s}
    THE = "the"  # ({s}) -> s
    EMPTY = "empty"  # ({s}) -> bool
    COUNT = "count"  # ({s}) -> int
    ENUMERATE = "enumerate"  # ({s}) -> {(int, s)}
    TAKE = "take"  # (int, {s}) -> {s}
    AT_TOP = "at_top"  # (bool) -> bool: whether compiled code evaluates it at most once at a time
    KNOWN = "known"  # (int) -> int: itself if compiled code has it as a constant, and else 0
    CHUNK = "chunk"  # (int) -> int: the larger of it and the chunk size of compiled code
    VISITED = "visited"  # (t, {t}) -> {t}: the second, which a loop passed on its way to the first
    SCATTER = "scatter"  # ([t], {(int, t)}, [t]) -> [t]: the last, a `scatter` of the others
    LAG = "lag"  # (t, {t}) -> {t}, for eager t
    PART = "part"  # ({s}, {bool}) -> {{s}}
    CUT = "cut"  # ({s}, {bool}) of one length -> {{s}}, with a cut before each T but a first
    LINES = "lines"  # ({char}) -> {{char}}
    WORDS = "words"  # ({char}) -> {{char}}
    PIECES = "pieces"  # (char, {char}) -> {{char}}: as `split`, but for an empty last piece
    # Keys rise with NaN last, and equal ones keep their order.
    SORT = "sort"  # ({t}) -> [t], for scalar t
    ORDER = "order"  # ({key}) -> [int]: where to find each key, in order
    TOP = "top"  # (k, {key}) -> [int]: the last k of those, for k >= 0
    GROUP = "group"  # ({key}) -> ([int], [int]): each one's place among the distinct; their firsts
    IN_PIECES = "in_pieces"  # ({t}) -> {[t]}, cut anywhere, for a loop to draw from
    ENTRY = "entry"  # ([t], int) -> t: as INDEX, of a piece


@dataclass(frozen=True, slots=True, eq=False)
class Builtin(Typed):
    operation: Operation
    args: tuple[Expr, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Items(Typed):
    """A sequence literal, perhaps empty."""

    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Guard(Typed):
    """`{body | condition}`."""

    condition: Expr
    body: Expr


@dataclass(frozen=True, slots=True, eq=False)
class Each(Typed):
    """A comprehension. Each generator's value is a sequence; several are zipped."""

    generators: tuple[Binding, ...]
    body: Expr


class FoldKind(Enum):
    REDUCE = "reduce"
    SCAN = "scan"
    SCAN_INCLUSIVE = "scan_inclusive"
    BY_INDEX = "reduce_by_index"  # Of pairs (int, element), into a vector of `size` entries.


@dataclass(frozen=True, slots=True, eq=False)
class Fold(Typed):
    """`operator` combines the variables `left` and `right`, and may use outer eager values.

    Elements are scalars, or tuples and records of them. The operator makes no sequence or vector.
    """

    kind: FoldKind
    left: str
    right: str
    operator: Expr
    neutral: Expr
    source: Expr
    commutes: bool  # Promised by `reduce_comm` and `reduce_by_index`.
    size: Expr | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Fail(Typed):
    """A run-time error in place of a value: `assert(c, m, e)` is `If(c, e, Fail)`."""

    template: str  # As in `snesl.failures`.
    values: tuple[Expr, ...] = ()  # At most three, of type int, for the template.


@dataclass(frozen=True, slots=True, eq=False)
class Call(Typed):
    function: str  # A key of `Program.functions`.
    args: tuple[Expr, ...]


@dataclass(frozen=True, slots=True, eq=False)
class While(Typed):
    state: Binding
    condition: Expr
    body: Expr


@dataclass(frozen=True, slots=True, eq=False)
class For(Typed):
    """A loop over the elements of a sequence; `for i < n` is one over a range."""

    state: Binding
    generator: Binding
    body: Expr
    keeps_states: bool = False  # Gives the sequence of the states after each element.


Expr: TypeAlias = (
    Literal
    | Text
    | Variable
    | Let
    | If
    | Construct
    | Project
    | Primitive
    | Builtin
    | Items
    | Guard
    | Each
    | Fold
    | Fail
    | Call
    | While
    | For
)


@dataclass(frozen=True, slots=True, eq=False)
class Parameter:
    name: str
    type: Type
    default: Expr | None = None  # Closed, and kept only for entry points.


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    name: str  # As the user wrote it; the specialisations of a generic share it.
    parameters: tuple[Parameter, ...]
    body: Expr
    span: Span


@dataclass(frozen=True, slots=True, eq=False)
class Program:
    functions: Mapping[str, Function]
    entries: tuple[str, ...]  # The user's functions with annotated parameters, under their names.
    sources: tuple[Source, ...] = ()  # The user's files: the main one, then its imports.

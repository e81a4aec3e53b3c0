"""Flattens an entry point, and ties its streams to its arguments and its result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from snesl.core import ir as core
from snesl.core_passes.summaries import Summaries
from snesl.core_passes.tail_calls import loops_for_tail_calls
from snesl.flatten import vectors
from snesl.flatten.expressions import Flattener, Library
from snesl.flatten.scope import Scope
from snesl.source import Span
from snesl.stream_code.builder import I64, Builder
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import (
    Argument,
    Column,
    Delimited,
    Descriptor,
    Invocation,
    Load,
    Program,
    Rate,
    Result,
    Stream,
)
from snesl.stream_code.values import Cells, Ragged, Seq, Storage, Value, Vec
from snesl_runtime.plan import Part, Path
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Type, Vector, members


@dataclass(frozen=True, slots=True)
class Code:
    """A program, and the graph that its nodes are in."""

    b: Builder
    program: Program
    recursion: tuple[Library, str] | None = None  # The function, for the procedure of one.


def flatten(
    program: core.Program, entry: str, improve: Callable[[Code], Code]
) -> dict[int | None, Code]:
    """The entry point, under None, and each procedure that it can still run once it has been
    improved, under its number."""
    functions = loops_for_tail_calls(program.functions, entry)
    library = Library(functions, Summaries(functions, entry))
    main = _entry(Flattener(library), functions[entry])
    if lost := _lost_checks(library, main):
        library = Library(functions, library.summaries, lost)
        main = _entry(Flattener(library), functions[entry])
    found: dict[int | None, Code] = {None: improve(main)}
    pending = [found[None]]
    while pending:
        for node in reachable(pending.pop().program.roots):
            if isinstance(node, Invocation) and (number := node.procedure) not in found:
                assert number is not None  # That is the entry point's, which has been found.
                found[number] = improve(_procedure(library, number))
                pending.append(found[number])
    return found


def _lost_checks(library: Library, main: Code) -> set[Span | None]:
    """The index checks that were left to elements which nothing reads, as in `{1 : _ in m[i]}`."""
    if not library.element_checks:
        return set()
    codes = [main, *(_procedure(library, number) for number in range(len(library.procedures)))]
    nodes = reachable(x for c in codes for x in (*c.program.roots, *c.b.definitions.values()))
    return library.element_checks - {x.origin for x in nodes if vectors.is_index_check(x)}


def _entry(flattener: Flattener, function: core.Function) -> Code:
    b = flattener.b
    with b.at(function.span):
        arguments = [
            (parameter.name, _argument(b, b.top, (i,), parameter.type))
            for i, parameter in enumerate(function.parameters)
        ]
        value = flattener.flatten(function.body, Scope.closed(b.top, arguments))
        results = tuple(_results(b, b.top, (), value))
    return Code(b, Program(results, tuple(dict.fromkeys(flattener.checks)), function.body.type))


def _procedure(library: Library, number: int) -> Code:
    flattener = library.procedures[number]
    recursion = next(((library, key) for key, x in library.recursive.items() if x == number), None)
    results = tuple(Result(stream, (), Part.VALUES) for stream in flattener.results.values())
    checks = tuple(dict.fromkeys(flattener.checks))
    return Code(flattener.b, Program(results, checks, None, tuple(flattener.results)), recursion)


def _argument(b: Builder, rate: Rate, path: Path, type_: Type) -> Value:
    match type_:
        case Scalar():
            return b.make(Argument, rate, type_, path, Part.VALUES)
        case Tuple() | Record():
            return {k: _argument(b, rate, (*path, k), t) for k, t in members(type_).items()}
        case Vector() if rate is b.top:
            length = b.make(Argument, rate, I64, path, Part.LENGTH)
            return Vec(b.integer(0), length, _stored_argument(b, (*path, None), type_.element))
        case Vector() | Sequence():
            link = b.make(Delimited, rate, b.make(Argument, rate, I64, path, Part.ENDS))
            value = Seq(Descriptor.of(link), _argument(b, link, (*path, None), type_.element))
            return vectors.tab(b, value) if isinstance(type_, Vector) else value


def _stored_argument(b: Builder, path: Path, type_: Type) -> Storage:
    address = partial(b.make, Argument, b.top, Scalar.U64, path)
    if isinstance(type_, Scalar):
        return Cells(address(Part.VALUES_ADDRESS), type_)
    if isinstance(type_, Vector | Sequence):
        inner = _stored_argument(b, (*path, None), type_.element)
        width = b.make(Argument, b.top, I64, path, Part.WIDTH)
        return Ragged(address(Part.ENDS_ADDRESS), width, inner)
    return {key: _stored_argument(b, (*path, key), t) for key, t in members(type_).items()}


def _results(
    b: Builder, rate: Rate, path: Path, value: Value, is_stored: bool = False
) -> Iterator[Result]:
    """Vectors leave as sequences, so one that is only the result is never stored on the device.

    A value `is_stored` if it is part of one vector at the top level that had to be stored.
    """
    match value:
        case dict():
            for key, part in value.items():
                yield from _results(b, rate, (*path, key), part, is_stored)
        case Vec():
            checked = vectors.with_checked_length(b, rate, value)  # It may have no elements.
            yield from _results(b, rate, path, vectors.contents(b, rate, checked), is_stored)
        case Seq():
            is_stored |= rate is b.top and value.vector is not None
            yield Result(b.ends(value.descriptor), path, Part.ENDS)
            inner = value.descriptor.elements
            yield from _results(b, inner, (*path, None), value.elements, is_stored)
        case Load() if is_stored and not value.is_uniform:
            yield Result(b.make(Column, rate, value.type, value, value.address), path, Part.VALUES)
        case Stream():
            yield Result(b.exactly_at(rate, value), path, Part.VALUES)

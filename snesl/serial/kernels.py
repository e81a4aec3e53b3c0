"""Makes the serial kernel of a recursive function, and gives it to the function's procedure."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from snesl.core import ir as core
from snesl.core.walk import descendants
from snesl.flatten.expressions import Library
from snesl.serial.expressions import Lowerer
from snesl.serial.ir import Routine, SerialKernel, Service
from snesl.serial.sources import streamed
from snesl.serial.storage import stored
from snesl.serial.writer import DeclinedError, Writer, finished
from snesl.stream_code.builder import I64, Builder, shape_of
from snesl.stream_code.ir import Stream
from snesl.stream_code.values import Vec, addresses, eager_value, leaves
from snesl_runtime import plan, types
from snesl_runtime.plan import SERIAL_EXTRA_PORTS, SERIAL_MARKS, UNIT_STREAM, Role, Shape
from snesl_runtime.types import Scalar, Type, members


def serial_kernel(library: Library, key: str) -> SerialKernel | None:
    try:
        routines = _routines(library, key)
    except DeclinedError:
        return None
    function, b = library.functions[key], Builder()
    lengths, result = tuple(_lengths(b, library, function)), function.body.type
    digest = hashlib.sha256(repr((routines, lengths, result)).encode()).hexdigest()
    return SerialKernel(
        name=f"serial_{digest[:12]}",
        shape=Shape.FLAT,
        lines=(function.span.place,),
        routines=routines,
        lengths=lengths,
        addresses=tuple(i for i, x in enumerate(addresses(shape_of(b, result))) if x),
        entry_bytes=_entry_bytes(result),
    )


def _routines(library: Library, first: str) -> tuple[Routine, ...]:
    keys = [first]

    def callee(key: str) -> tuple[core.Function, str | None]:
        if library.summaries.is_inlined(key):
            return library.functions[key], None
        if key not in keys:
            keys.append(key)
        return library.functions[key], f"f{keys.index(key)}"

    # The list grows as calls are found.
    return tuple(
        _routine(Lowerer(Writer(), callee), f"f{number}", library.functions[key])
        for number, key in enumerate(keys)
    )


def _routine(lowerer: Lowerer, name: str, function: core.Function) -> Routine:
    w, parameters = lowerer.w, []

    def parameter(type_: Scalar) -> Stream:
        parameters.append(w.variable(type_))
        return w.stream(parameters[-1])

    with w.nested() as block:
        given = {
            x.name: streamed(w, eager_value(x.type, parameter), x.type) for x in function.parameters
        }
        (mark,) = w.invoke(Service.MARK, [], [I64])
        results = leaves(stored(w, lowerer.lower(function.body, given), function.body.type))
        operands = w.operands(results)
        w.invoke(Service.RELEASE, [mark, *(x for x in results if x.type is Scalar.U64)])
    return Routine(name, tuple(parameters), finished(block), operands)


def _lengths(b: Builder, library: Library, function: core.Function) -> Iterator[int]:
    """A vector that is passed on as it is says nothing of the size of a call."""
    calls = (x for x in descendants(function.body) if isinstance(x, core.Call))
    args = (x for call in calls if call.function in library.summaries.recursive for x in call.args)
    passed_on, first = {x.name for x in args if isinstance(x, core.Variable)}, 0
    for parameter in function.parameters:
        shape = shape_of(b, parameter.type)
        if isinstance(shape, Vec) and parameter.name not in passed_on:
            yield first + 1
        first += len(leaves(shape))


def _entry_bytes(type_: Type, is_stored: bool = False) -> int:
    if isinstance(type_, types.Tuple | types.Record):
        return sum(_entry_bytes(part, is_stored) for part in members(type_).values())
    if isinstance(type_, Scalar):
        return type_.size * is_stored
    return I64.size * is_stored + _entry_bytes(type_.element, True)


def with_serial_steps(entry: plan.Plan, kernels: Sequence[SerialKernel | None]) -> plan.Plan:
    """There is a kernel, or None, for each of its procedures."""
    pairs = zip(entry.procedures, kernels, strict=True)
    return replace(
        entry,
        procedures=tuple(replace(x, serial=_step(kernel)) if kernel else x for x, kernel in pairs),
        variants=tuple(replace(x, plan=with_serial_steps(x.plan, kernels)) for x in entry.variants),
    )


def _step(kernel: SerialKernel) -> plan.Step:
    """Its ports belong to no stream."""
    routine = kernel.routines[0]
    return plan.Step(
        kernel=kernel.name,
        shape=kernel.shape,
        inputs=(plan.Input(UNIT_STREAM, Role.ROW),) * len(routine.parameters),
        outputs=(plan.Output(UNIT_STREAM, Role.ROW),) * (len(routine.results) + SERIAL_EXTRA_PORTS),
        marks=SERIAL_MARKS,
        counters=0,
        fold_bytes=0,
        has_scans=False,
        sites=(),
        may_run_long=True,
    )

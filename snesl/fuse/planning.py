"""Numbers the stored streams, and writes down the plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from snesl.fuse.hosted import Hosted
from snesl.fuse.ir import Assign, Kernel, Operand, Read
from snesl.fuse.kernels import Fused, is_fallback
from snesl.fuse.ports import PULLS, Source
from snesl.fuse.provenance import holders
from snesl.stream_code import ir as flat
from snesl.stream_code.ir import Column
from snesl_runtime import plan
from snesl_runtime.plan import UNIT_STREAM, Role

Steps = Sequence[Fused | Hosted]
Numbers = dict[flat.Stream, int]


@dataclass(frozen=True, slots=True)
class Wiring:
    """What one network is made from. A replayed stream is a copy of a node, with its serial."""

    program: flat.Program
    steps: Steps  # Producers first.
    readings: Mapping[flat.Stream, int] = field(default_factory=dict)  # Of copied arguments.
    twins: Mapping[flat.Stream, int] = field(default_factory=dict)  # By a step's first output.
    purposes: Mapping[flat.Stream, plan.Purpose] = field(default_factory=dict)


def make_plan(wirings: Mapping[int | None, Wiring]) -> plan.Plan:
    """Of an entry point, which is under None, and its procedures."""
    places = {number: i for i, number in enumerate(x for x in wirings if x is not None)}
    program = wirings[None].program
    network, numbers = _network(wirings[None], places)
    assert program.result_type is not None
    return plan.Plan(
        *_fields(network),
        results=tuple(_leaf(result, numbers) for result in program.results),
        result_type=program.result_type,
        procedures=tuple(_procedure(wirings[x], places) for x in places),
    )


def _procedure(wiring: Wiring, places: Mapping[int, int]) -> plan.Procedure:
    program, (network, numbers) = wiring.program, _network(wiring, places)
    given = [x for x in numbers if isinstance(x, flat.Given)]
    results = [_leaf(result, numbers) for result in program.results]
    return plan.Procedure(
        *_fields(network),
        given=tuple(plan.Named(numbers[x], (x.slot, x.index)) for x in given),
        results=tuple(
            plan.Named(leaf.stream, name, leaf.gates)
            for leaf, name in zip(results, program.names, strict=True)
        ),
    )


def _fields(
    network: plan.Network,
) -> tuple[
    tuple[plan.Stream, ...],
    tuple[plan.Step | plan.Invocation | plan.Sort, ...],
    tuple[plan.Leaf, ...],
    tuple[plan.Table, ...],
    int | None,
]:
    return network.streams, network.steps, network.arguments, network.tables, network.chunk_size


def _network(wiring: Wiring, places: Mapping[int, int]) -> tuple[plan.Network, Numbers]:
    program, kernels = wiring.program, wiring.steps
    sources = [port.source for each in kernels for port in each.inputs]
    sources += [Source.of(result.stream) for result in program.results]
    outputs = {port.stream: port.is_stored for each in kernels for port in each.outputs}
    stored = list(dict.fromkeys([*(x for source in sources for x in source.streams), *outputs]))
    numbers = {stream: number for number, stream in enumerate(stored, UNIT_STREAM + 1)}
    with_history = {x.source.stream for each in kernels for x in each.inputs if x.looks_back}
    lengths = {
        port.source.stream: numbers[ends]
        for port in (port for each in kernels for port in each.inputs if port.role is Role.KEEP)
        if port.count and port.count.is_uniform and (ends := Source.of(port.count).stream)
    }
    streams = [
        plan.Stream(
            type=stream.type if outputs.get(stream, True) else None,
            is_single=stream.is_uniform,
            has_history=stream in with_history,
            length=lengths.get(stream),
            purpose=wiring.purposes.get(stream, plan.Purpose()),
            is_fallback=is_fallback(stream.rate),
        )
        for stream in stored
    ]
    network = plan.Network(
        streams=(plan.Stream(None, is_single=True), *streams),
        steps=tuple(
            _invocation(each, numbers, places)
            if isinstance(each, Hosted)
            else _step(each, numbers, wiring)
            for each in kernels
        ),
        arguments=tuple(
            plan.Leaf(numbers[x], x.path, x.part, reading=wiring.readings.get(x, 0))
            for x in stored
            if isinstance(x, flat.Argument)
        ),
        tables=tuple(
            plan.Table(numbers[x], x.element, x.data)
            for x in stored
            if isinstance(x, flat.TableAddress)
        ),
        chunk_size=next((numbers[x] for x in stored if isinstance(x, flat.ChunkSize)), None),
    )
    return network, numbers


def _numbered(source: Source, numbers: dict[flat.Stream, int]) -> tuple[int, tuple[int, ...]]:
    stream = numbers[source.stream] if source.stream else UNIT_STREAM
    return stream, tuple(numbers[gate] for gate in source.gates)


def _leaf(result: flat.Result, numbers: dict[flat.Stream, int]) -> plan.Leaf:
    stream, gates = _numbered(Source.of(result.stream), numbers)
    return plan.Leaf(stream, result.path, result.part, gates)


def _invocation(
    hosted: Hosted, numbers: Numbers, places: Mapping[int, int]
) -> plan.Invocation | plan.Sort:
    node, how = hosted.node, hosted.node.how
    assert node.origin is not None
    sources = [(port.role, *_numbered(port.source, numbers)) for port in hosted.inputs]
    inputs = tuple(plan.Input(stream, role, gates) for role, stream, gates in sources)
    outputs = tuple(plan.Output(numbers[port.stream], port.role) for port in hosted.outputs)
    if isinstance(how, flat.Sorting):
        return plan.Sort(how.goal, how.texts, how.numbers, inputs, outputs, node.origin.place)
    return plan.Invocation(
        control=how.control,
        procedure=places[how.procedure],
        inputs=inputs,
        names=node.names,
        outputs=outputs,
        addresses=node.handles,
        first_stride=how.first_stride,
        name=how.name,
        place=node.origin.place,
        settled=how.settled,
    )


def _as_read(stream: flat.Stream, fused: Fused) -> flat.Stream:
    """The stored stream behind this one, or the copy of it that the kernel reads in a replay."""
    stored = Source.of(stream).streams[0]
    read = (x for port in fused.inputs for x in port.source.streams)
    return next((x for x in read if x.serial == stored.serial), stored)


def _copied(stream: flat.Stream, fused: Fused) -> int | None:
    address = stream.address if isinstance(stream, Column) else None
    return next(
        (i for i, x in enumerate(fused.inputs) if address and x.source.stream is address), None
    )


def _vector_bytes(kernel: Kernel) -> int:
    assigns = (x for x in kernel.element if isinstance(x, Assign))
    return sum(
        x.target.type.size
        for x in assigns
        if isinstance(x.expression, Read) and not isinstance(x.expression.source, str)
    )


def _step(fused: Fused, numbers: Numbers, wiring: Wiring) -> plan.Step:
    kernel = fused.kernel
    pulls = [port.name for port in fused.inputs if port.role in PULLS]

    def counter(operand: Operand | None) -> int | None:
        return None if operand is None else kernel.counters.index(operand)

    inputs = []
    for port in fused.inputs:
        stream, gates = _numbered(port.source, numbers)
        mark = len(kernel.counters) + pulls.index(port.name) if port.name in pulls else None
        has_many = port.role is Role.KEEP and port.count and not port.count.is_uniform
        ends = numbers[_as_read(port.count, fused)] if port.count and has_many else None
        inputs.append(plan.Input(stream, port.role, gates, port.counts_elements, mark, ends))
    outputs = [
        plan.Output(
            stream=numbers[port.stream],
            role=port.role,
            mark=counter(port.where),
            watermark=kernel.marks - 1 if kernel.watermark else counter(port.total),
            holds=holders(port.stream, fused.inputs),
            copies=_copied(port.stream, fused),
        )
        for port in fused.outputs
    ]
    return plan.Step(
        kernel=kernel.name,
        shape=kernel.shape,
        inputs=tuple(inputs),
        outputs=tuple(outputs),
        marks=kernel.marks,
        counters=len(kernel.counters),
        fold_bytes=8 * sum(len(each.operands) for each in kernel.accumulators),
        has_scans=kernel.has_scans,
        sites=fused.sites,
        follows_watermarks=bool(kernel.watermark) or inputs[0].role is Role.STARTED,
        may_run_long=kernel.may_run_long,
        has_long_folds=kernel.has_long_folds,
        must_finish=any(port.stream in wiring.program.checks for port in fused.outputs),
        twins=wiring.twins.get(fused.outputs[0].stream),
        stops_early=kernel.decides,
        vector_bytes=_vector_bytes(kernel),
        lines=kernel.lines,
    )

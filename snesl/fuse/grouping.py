"""Finds the streams that must be stored, and puts their tasks together into kernels.

Tasks over the same elements share a kernel unless that would make a cycle, or would tie together
streams that could have moved at different paces: the two halves of `a ++ b`, say.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import count

from snesl.diagnostics import too_large
from snesl.fuse.hosted import Hosted, host
from snesl.fuse.kernels import Fused, Order, fuse, has_given_up
from snesl.fuse.placement import SOLITARY, Placer, Producer, Task, producer_of
from snesl.fuse.ports import InputPort, Source
from snesl.limits import MAX_KERNELS
from snesl.stream_code import ir as flat
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import Stream
from snesl_runtime.plan import Part, Role

# Bounds the registers of a kernel, and the bits of `kEmitting`.
MOST_TASKS = 12
_ENDS = (flat.Offsets, flat.Tally, flat.PartEnds)


@dataclass(slots=True, eq=False)
class _Job:
    """A task, with what it would read if it had a kernel to itself."""

    task: Task
    inputs: tuple[InputPort, ...]
    sources: list[_Job] = field(default_factory=list)
    readers: list[tuple[_Job, Hashable]] = field(default_factory=list)  # With their paces.
    results: set[Hashable] = field(default_factory=set)  # The lists of the result that it is in.
    awaited: frozenset[Stream] = frozenset()  # What it needs whole rows of, however indirectly.
    group: list[_Job] = field(default_factory=list)


def fuse_all(b: Builder, program: flat.Program) -> list[Fused | Hosted]:
    """The program's steps, producers first."""
    jobs = _discover(b, program)
    groups: list[list[_Job]] = []
    for job in reversed(jobs):
        downstream = _downstream_groups(job)
        suitable = (g for g in groups if id(g) not in downstream and _may_join(job, g))
        job.group = next(suitable, [])
        groups += [] if job.group else [job.group]
        job.group.insert(0, job)
    return _kernels(b, program, _in_order(jobs))


def _discover(b: Builder, program: flat.Program) -> list[_Job]:
    placer, jobs, started = Placer(b), dict[Producer, _Job](), count(1)

    def job_of(stream: Stream) -> _Job | None:
        producer = producer_of(stream)
        if producer is None or producer in jobs:
            return jobs[producer] if producer else None
        if next(started) > MAX_KERNELS and stream.origin:
            excess = f"it needs over {MAX_KERNELS:,} kernels"
            raise too_large(
                stream.origin, excess, "write what repeats as a loop or a comprehension"
            )
        task = placer.place(producer)
        job = _Job(task, _step(b, [(task, {stream: True})]).inputs)
        for port in job.inputs:
            for source in [job_of(x) for x in port.source.streams]:
                if source:
                    job.sources.append(source)
                    # A vector's queue grows to hold it, so it keeps the pace of the rows.
                    source.readers.append((job, None if port.role is Role.KEEP else port.count))
                    job.awaited |= frozenset() if _is_blank_table(port) else source.awaited
            job.awaited |= frozenset() if _is_blank_table(port) else _awaited(port)
        jobs[producer] = job
        return job

    for result in program.results:
        last_list = max((i for i, key in enumerate(result.path) if key is None), default=0)
        for job in filter(None, map(job_of, Source.of(result.stream).streams)):
            job.results.add(result.path[:last_list] if None in result.path else "top")
    for check in program.checks:
        job_of(check)
    return list(jobs.values())


def _is_blank_table(port: InputPort) -> bool:
    """One at the top level waits only for its size, which its deposit reads as well."""
    x = port.source.stream
    return isinstance(x, flat.Address) and x.is_uniform and isinstance(x.value, flat.Blank)


def _awaited(port: InputPort) -> set[Stream]:
    stream = port.source.stream
    if stream is None or port.counts_elements or port.role in (Role.ENDS, Role.BOUNDS):
        return set()
    if isinstance(stream, flat.TableAddress | flat.ChunkSize | flat.Argument | flat.Given):
        is_ends = isinstance(stream, flat.Argument) and stream.part is Part.ENDS
        return {stream} if is_ends else set()
    is_late = port.role in (Role.UNIFORM, Role.ROW, Role.KEEP) or stream.is_uniform
    is_late |= isinstance(producer_of(stream), flat.Reduce | flat.Invocation)
    return {stream} if is_late else set()


def _downstream_groups(job: _Job) -> set[int]:
    found: set[int] = set()
    pending = [job]
    while pending:
        for reader, _ in pending.pop().readers:
            if id(reader.group) not in found:
                found.add(id(reader.group))
                pending += reader.group
    return found


def _may_join(job: _Job, group: list[_Job]) -> bool:
    tasks = [job.task, *(other.task for other in group)]
    return (
        job.task.base is group[0].task.base
        and _packs_rarely(job) == _packs_rarely(group[0])
        and len(group) < MOST_TASKS * (1 + _packs_rarely(job))
        and not any(isinstance(task.producer, SOLITARY) for task in tasks)
        and len({task.descriptor for task in tasks} - {None}) <= 1
        and any(_keep_pace(job, other) for other in group)
    )


def _packs_rarely(job: _Job) -> bool:
    """Whether it only takes rows on which an in-thread version gave up. A kernel of such tasks
    skips a tile that has none, so its registers hardly matter."""
    node = job.task.producer
    if isinstance(node, flat.Tally):
        rate = node.descriptor.elements
    else:
        rate = node.rate if isinstance(node, Stream) else job.task.base
    return rate is not job.task.base and has_given_up(rate)


def _keep_pace(a: _Job, b: _Job) -> bool:
    """Whether the two are tied together already, or neither can hold the other up."""
    if _consumers(a) & _consumers(b) or _queues(a) & _queues(b):
        return True
    if a.awaited != b.awaited:
        return False
    if flat.is_single(a.task.base) or (_has_rows_only(a) and _has_rows_only(b)):
        return True
    has_ends = isinstance(a.task.producer, _ENDS) or isinstance(b.task.producer, _ENDS)
    return has_ends and bool(_flags(a) & _flags(b))


def _consumers(job: _Job) -> set[Hashable]:
    return {(id(reader.group), pace) for reader, pace in job.readers} | job.results


def _queues(job: _Job) -> set[Stream]:
    """The computed streams that it reads element by element. An argument may lie in memory, where
    each reader goes at its own pace."""
    ports = (x for x in job.inputs if x.role in (Role.ELEMENT, Role.AHEAD) and x.type)
    streams = (port.source.stream for port in ports)
    return {x for x in streams if x and producer_of(x) and not x.is_uniform}


def _has_rows_only(job: _Job) -> bool:
    return isinstance(job.task.producer, flat.Reduce | flat.Tally)


def _flags(job: _Job) -> set[Stream]:
    """The flags that it packs by or counts."""
    node = job.task.producer
    if isinstance(node, flat.Offsets) and isinstance(node.length, flat.Apply):
        return set(node.length.args)
    if isinstance(node, flat.PartEnds):
        return {node.kept.flag}
    rate = (
        node.descriptor.elements
        if isinstance(node, flat.Tally | flat.Reduce | flat.Scan)
        else node.rate
    )
    return {rate.flag} if isinstance(rate, flat.Flagged) and rate is not job.task.base else set()


def _in_order(jobs: Iterable[_Job]) -> list[list[_Job]]:
    ordered: dict[int, list[_Job]] = {}

    def add(group: list[_Job]) -> None:
        if id(group) not in ordered:
            for job in group:
                for source in job.sources:
                    add(source.group)
            ordered[id(group)] = group

    for job in jobs:
        add(job.group)
    return list(ordered.values())


def _step(b: Builder, orders: list[Order]) -> Fused | Hosted:
    producer = orders[0][0].producer
    return host(b, producer) if isinstance(producer, flat.Invocation) else fuse(b, orders)


def _kernels(b: Builder, program: flat.Program, groups: list[list[_Job]]) -> list[Fused | Hosted]:
    """Readers are made first, since a kernel may read less than its tasks would apart."""
    wanted: dict[Producer | None, dict[Stream, bool]] = defaultdict(dict)

    def want(source: Source, entries: bool) -> None:
        for stream in source.streams:
            streams = wanted[producer_of(stream)]
            streams[stream] = streams.get(stream, False) or (entries and stream is source.stream)

    for result in program.results:
        want(Source.of(result.stream), True)
    for check in program.checks:
        want(Source.of(check), False)
    kernels = []
    for group in reversed(groups):
        orders = [(job.task, wanted[job.task.producer]) for job in group]
        if orders := [order for order in orders if order[1]]:
            kernels.append(_step(b, orders))
            for port in kernels[-1].inputs:
                want(port.source, not port.counts_elements)
    return kernels[::-1]

"""Rids a replayed plan of the kernels, and the parts of kernels, that nothing reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import replace

from snesl.fuse.hosted import Hosted
from snesl.fuse.kernels import Fused, fuse
from snesl.fuse.placement import Placer, Producer, producer_of
from snesl.fuse.planning import Steps, Wiring
from snesl.fuse.ports import InputPort, Source
from snesl.stream_code import ir as flat
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import Stream
from snesl_runtime.plan import Role


def live_steps(program: flat.Program, kernels: Steps) -> Steps:
    """Those that the result or a check needs, producers first."""
    writers = {port.stream: each for each in kernels for port in each.outputs}
    ordered: dict[int, Fused | Hosted] = {}

    def add(source: Source) -> None:
        for kernel in filter(None, map(writers.get, source.streams)):
            if id(kernel) not in ordered:
                for port in kernel.inputs:
                    add(port.source)
                ordered[id(kernel)] = kernel

    for root in program.roots:
        add(Source.of(root))
    return list(ordered.values())


def rounds(stream: Stream) -> bool:
    """Whether its bits may depend on where the windows of its kernel end."""
    if not isinstance(stream, flat.Pick) or not isinstance(stream.source, flat.Reduce | flat.Scan):
        return False
    fold = stream.source
    return fold.monoid.operator not in ("min", "max") and any(x.type.is_float for x in fold.args)


def changes_a_table(stream: Stream) -> bool:
    return isinstance(stream, flat.Pick) and isinstance(stream.source, flat.Effect)


class Narrower:
    def __init__(self, b: Builder, originals: Steps) -> None:
        self._b, self._placer = b, Placer(b)
        self._originals = {x.stream.serial: x.stream for each in originals for x in each.outputs}

    def pruned(self, wiring: Wiring) -> Wiring:
        """Also numbers the sets of *twins*: copies whose floats must agree to the bit. They stay as
        they are, since another kernel could round in another way."""
        twins = _twins(wiring.program, wiring.steps)
        read, kept = _roots(wiring.program), list[Fused | Hosted]()
        for step in reversed(wiring.steps):
            if wanted := [port.stream for port in step.outputs if port.stream in read]:
                is_whole = len(wanted) == len(step.outputs) or step.outputs[0].stream in twins
                if is_whole or isinstance(step, Hosted):
                    kept.append(step)
                else:
                    kept.append(self.narrowed(step, wanted) or step)
                read.update(x for port in kept[-1].inputs for x in port.source.streams)
        return replace(wiring, steps=kept[::-1], twins=twins)

    def narrowed(self, kernel: Fused, wanted: Collection[Stream]) -> Fused | None:
        """A kernel for some of the outputs, unless it would need a stream that is not there."""
        outputs = {port.stream.serial: port for port in kernel.outputs if port.stream in wanted}
        orders: dict[Producer, dict[Stream, bool]] = defaultdict(dict)
        for serial, port in outputs.items():
            producer = producer_of(self._originals[serial])
            assert producer is not None
            orders[producer][self._originals[serial]] = port.is_stored
        new = fuse(self._b, [(self._placer.place(x), streams) for x, streams in orders.items()])
        sources = {_use(port): port.source for port in kernel.inputs}
        if not all(_use(port) in sources for port in new.inputs):
            return None
        return replace(
            new,
            inputs=tuple(replace(port, source=sources[_use(port)]) for port in new.inputs),
            outputs=tuple(replace(x, stream=outputs[x.stream.serial].stream) for x in new.outputs),
        )


def _use(port: InputPort) -> Hashable:
    pace = Role.ELEMENT if port.role is Role.AHEAD else port.role
    serials = tuple(stream.serial for stream in port.source.streams)
    return serials, pace, port.count, port.counts_elements


def _roots(program: flat.Program) -> set[Stream]:
    return {stream for root in program.roots for stream in Source.of(root).streams}


def _twins(program: flat.Program, kernels: Steps) -> dict[Stream, int]:
    """By each twin's first output."""
    read = _roots(program)
    read.update(x for each in kernels for port in each.inputs for x in port.source.streams)
    copies: dict[int, list[Fused | Hosted]] = defaultdict(list)
    for kernel in kernels:
        streams = [port.stream for port in kernel.outputs]
        if any(x in read and rounds(x) and not x.is_uniform for x in streams):
            copies[streams[0].serial].append(kernel)
    sets = [each for each in copies.values() if len(each) > 1]
    return {kernel.outputs[0].stream: i for i, each in enumerate(sets) for kernel in each}

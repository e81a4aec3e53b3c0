"""The steps of a plan as parties that read and write streams, with the arguments and the result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from snesl.fuse.hosted import Hosted
from snesl.fuse.kernels import Fused
from snesl.fuse.planning import Wiring
from snesl.fuse.ports import InputPort, Source
from snesl.stream_code import ir as flat
from snesl.stream_code.ir import Stream
from snesl_runtime.plan import Part, Role


@dataclass(eq=False, slots=True)
class Party:
    """A step, one reading of an argument, or what takes one stream of the result."""

    inputs: Sequence[InputPort] = ()
    outputs: dict[Stream, Role] = field(default_factory=dict)
    step: Fused | Hosted | None = None
    argument: int | None = None
    result: flat.Result | None = None

    @property
    def descriptor(self) -> Source | None:
        return next((port.source for port in self.inputs if port.role is Role.ENDS), None)


class Network:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.taps = [_tap(result) for result in wiring.program.results]
        kernels = [
            Party(each.inputs, {port.stream: port.role for port in each.outputs}, step=each)
            for each in wiring.steps
        ]
        self.readers: dict[Stream, list[tuple[Party, InputPort]]] = defaultdict(list)
        readings: dict[tuple[int, int], Party] = {}
        for party in (*kernels, *self.taps):
            for port in party.inputs:
                if port.source.stream and not port.counts_elements:
                    self.readers[port.source.stream].append((party, port))
                for stream in filter(is_streamed_argument, port.source.streams):
                    key = (argument_number(stream), wiring.readings.get(stream, 0))
                    readings.setdefault(key, Party(argument=key[0])).outputs[stream] = Role.ELEMENT
        self.parties = [*readings.values(), *kernels, *self.taps]
        self.writers = {stream: party for party in self.parties for stream in party.outputs}


def is_streamed_argument(stream: Stream) -> bool:
    return isinstance(stream, flat.Argument) and (stream.part is Part.ENDS or not stream.is_uniform)


def argument_number(stream: Stream) -> int:
    assert isinstance(stream, flat.Argument) and isinstance(stream.path[0], int)
    return stream.path[0]


def _tap(result: flat.Result) -> Party:
    role = Role.ENDS if result.part is Part.ENDS else Role.ELEMENT
    return Party([InputPort("result", Source.of(result.stream), role)], result=result)

"""The stored streams that a kernel reads and writes, gathered while its code is made."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from snesl.fuse import ir
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import Counted, Descriptor, Queued, Rate, Root, Stream, is_single
from snesl_runtime.plan import Role
from snesl_runtime.types import Scalar

PULLS = (Role.PULL, Role.KEEP)


@dataclass(frozen=True, slots=True)
class Source:
    """A stored stream, and the descriptors that must vouch for its entries."""

    stream: Stream | None  # None for the one row of the top level.
    gates: tuple[Stream, ...] = ()

    @staticmethod
    def of(stream: Stream) -> Source:
        gates: list[Stream] = []
        while isinstance(stream, Queued):
            gates += [stream.gate] if stream.gate else []
            stream = stream.value
        return Source(stream, tuple(gates))

    @property
    def streams(self) -> tuple[Stream, ...]:
        return (self.stream, *self.gates) if self.stream else ()


@dataclass(slots=True)
class InputPort:
    name: str
    source: Source
    role: Role
    count: Stream | None = None  # What sets the pace of a pull.
    counts_elements: bool = False
    looks_back: bool = False

    @property
    def type(self) -> Scalar | None:
        stream = self.source.stream
        return stream.type if stream and not self.counts_elements else None


@dataclass(frozen=True, slots=True)
class OutputPort:
    name: str
    stream: Stream
    role: Role
    where: ir.Operand | None  # The flag of a compaction.
    total: ir.Operand | None  # The counter that is a descriptor's watermark.
    is_stored: bool


@dataclass(slots=True)
class Inputs:
    _ports: dict[Hashable, InputPort] = field(default_factory=dict)

    def open(
        self, stream: Stream, role: Role, *, count: Stream | None = None, looks_back: bool = False
    ) -> str:
        """The name of the port that reads the stream at this pace."""
        source, pace = Source.of(stream), Role.ELEMENT if role is Role.AHEAD else role
        fresh = InputPort(f"in{len(self._ports)}", source, role, count)
        port = self._ports.setdefault((source, pace, count), fresh)
        if role is Role.AHEAD:
            port.role = role
        port.looks_back |= looks_back or role not in (
            Role.UNIFORM,
            Role.ROW,
            Role.ELEMENT,
            Role.AHEAD,
        )
        return port.name

    def count_rows(self, b: Builder, rate: Rate, role: Role) -> None:
        """Make sure that the kernel can tell how many rows the rate has."""
        paces = [Role.ROW] if role is Role.ROW else [Role.ELEMENT, Role.AHEAD]
        if role is not Role.ROW and not is_single(rate):  # One row can finish once it has started.
            paces.append(Role.STARTED)
        if isinstance(rate, Root):  # Always, since it lets the kernel finish before its inputs.
            source = Source(None)
        elif self.has(*paces):
            return
        else:
            source = Source.of(b.ends(Descriptor.of(rate)))
        name = f"in{len(self._ports)}"
        self._ports[name] = InputPort(
            name, source, role, counts_elements=not isinstance(rate, Root)
        )

    def has(self, *roles: Role) -> bool:
        return any(port.role in roles for port in self._ports.values())

    def in_order(self) -> list[InputPort]:
        return sorted(
            self._ports.values(),
            key=lambda port: (port.role not in (Role.ENDS, Role.STARTED), port.role in PULLS),
        )


def constant_length(descriptor: Descriptor) -> Stream | None:
    """The length of every row, if there is just one."""
    match descriptor.links:
        case (Counted(length=length),) if length.is_uniform:
            return length
    return None

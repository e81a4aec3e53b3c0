"""Chooses where each stored stream is computed: over which rate, and under which descriptor.

A stream that follows a filter is computed at the rate before it, under a predicate, wherever that
is possible. So a filter that feeds a fold copies nothing, and one that feeds a map copies once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from snesl.stream_code import ir as flat
from snesl.stream_code.builder import Builder
from snesl.stream_code.graph import reachable
from snesl.stream_code.ir import Descriptor, Rate, Stream
from snesl.stream_code.patterns import scalar_operands
from snesl.stream_code.predication import Predication
from snesl_runtime.plan import Part

Producer: TypeAlias = Stream | flat.Reduce | flat.Scan | flat.Call | flat.Invocation

# Each has a step to itself: a procedure, a kernel that moves a watermark, or one that must run
# just once.
SOLITARY = (
    *(flat.KeptEnds, flat.ComposedEnds, flat.AppendedEnds, flat.AgreedEnds, flat.CappedEnds),
    *(flat.NonEmpty, flat.Invocation, flat.Depositing),
)


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    """Computing one producer's streams, for each element of `base`."""

    producer: Producer
    base: Rate
    descriptor: Descriptor | None  # None where it needs nothing of the elements' rows.


def producer_of(stream: Stream) -> Producer | None:
    """None for what the host supplies."""
    if isinstance(stream, flat.Argument | flat.Given | flat.TableAddress | flat.ChunkSize):
        return None
    if isinstance(stream, flat.Pick) and scalar_operands(stream) is None:
        return stream.source
    return stream


class Placer:
    def __init__(self, b: Builder) -> None:
        self._b = b
        self._predication = Predication()

    def place(self, node: Producer) -> Task:
        match node:
            case flat.Reduce() | flat.Scan():
                return self._under_descriptor(node, node.descriptor, node.args)
            case flat.Tally():
                return self._under_descriptor(node, node.descriptor, ())
            case flat.Call():
                return self._at(node, node.rate, node.args)
            case flat.PartEnds():
                return self._at(node, node.kept.rows, (node.closing.flag, node.kept.flag))
            case flat.KeptEnds(rate=flat.Flagged() as kept):
                return Task(node, kept.rows, None)
            case Stream(rate=rate) | flat.Invocation(rate=rate) if isinstance(node, SOLITARY):
                return Task(node, rate, None)
        assert isinstance(node, Stream)
        operand = node.length if isinstance(node, flat.Offsets) else node
        bases = [node.rate]
        while isinstance(bases[0], flat.Flagged):
            bases.insert(0, bases[0].rows)
        if isinstance(node, flat.Distribute) and not node.descriptor.depth:
            bases.pop()  # A pack is made by the rate that it packs.
        base = next((x for x in bases if self._suits(x, node.rate, [operand])), bases[-1])
        return self._at(node, base, [operand, *_flags(node.rate, base)])

    def _under_descriptor(self, node: Producer, whole: Descriptor, args: Sequence[Stream]) -> Task:
        longest = len(whole.links) - isinstance(node, flat.Tally)
        prefixes = [whole.split(at)[0] for at in range(whole.depth, longest + 1)]
        suitable = (x for x in prefixes if self._suits(x.elements, whole.elements, args))
        descriptor = next(suitable, prefixes[-1])
        return Task(node, descriptor.elements, descriptor)

    def _suits(self, base: Rate, rate: Rate, streams: Sequence[Stream]) -> bool:
        if not self._predication.reaches(rate, base):
            return False
        if not all(self._predication.computes(stream, base) for stream in streams):
            return False
        if rate is base or not any(isinstance(x, flat.Delimited) for x in flat.lineage(base)):
            return True
        # In `{x * sum(s) : x in s | x < 3}`, only what passes the filter should wait for the sum.
        return self._late_values(base, streams) <= self._late_values(base, _flags(rate, base))

    def _late_values(self, base: Rate, streams: Sequence[Stream]) -> set[flat.Node]:
        """The folds and lengths that the outer values in this code wait for."""
        cone = list(self._cone(base, streams))
        outer = [x for x in cone if x.is_uniform]
        outer += [x.value for x in cone if isinstance(x, flat.Distribute) and x.descriptor.depth]
        return {x for x in reachable(outer, _is_prompt) if not _is_prompt(x)}

    def _at(self, node: Producer, base: Rate, streams: Sequence[Stream]) -> Task:
        needs = (x for x in self._cone(base, streams) if isinstance(x, flat.Segmented))
        descriptors = (x.descriptor for x in needs if x.rate is base and x.descriptor.depth)
        return Task(node, base, next(descriptors, None))

    def _cone(self, base: Rate, streams: Sequence[Stream]) -> Iterator[Stream]:
        """What a thread at `base` evaluates or reads in order to compute these, nearest first."""
        queue, seen = list(streams), set(streams)
        for stream in queue:
            yield stream
            if not flat.is_within(stream.rate, base):
                continue
            inner = scalar_operands(stream) or ()
            if isinstance(stream, flat.Pull):
                inner = (stream.count, stream.at, stream.where)
            elif isinstance(stream, flat.Distribute) and stream.rate is not base:
                inner = (before_last_flag(self._b, stream),)
            new = [x for x in inner if x not in seen]
            seen.update(new)
            queue += new


def before_last_flag(b: Builder, stream: flat.Distribute) -> Stream:
    outer, _ = stream.descriptor.split(-1)
    return b.distribute(outer, stream.value)


def _flags(rate: Rate, base: Rate) -> list[Stream]:
    rates = flat.lineage(rate)
    return [x.flag for x in rates[: rates.index(base)] if isinstance(x, flat.Flagged)]


def _is_prompt(node: flat.Node) -> bool:
    if isinstance(node, flat.Argument):
        return node.part is not Part.ENDS
    if isinstance(node, flat.Address) and isinstance(node.value, flat.Blank):
        return True  # A table waits only for its size.
    late = (flat.Reduce, flat.Tally, flat.Address, flat.Delimited, flat.Invocation)
    return not isinstance(node, late)

"""Passes values between a caller and the procedure that it runs. Each has a graph of its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from snesl.flatten.literals import as_typed
from snesl.flatten.scope import Context
from snesl.flatten.sequences import concat
from snesl.flatten.storing import needs_storage, stored
from snesl.stream_code import ir
from snesl.stream_code.builder import I64, Builder
from snesl.stream_code.graph import Visit, reachable
from snesl.stream_code.ir import Descriptor, Rate, Stream
from snesl.stream_code.transport import ImmovableError
from snesl.stream_code.values import Seq, Value, addresses, leaves, map_value, with_leaves
from snesl_runtime.plan import Control, Name, Part, Slot
from snesl_runtime.types import Scalar, Type, is_eager

# None of these is ever a descriptor's ends, so a copy of one need not keep step with elements.
_PLAIN_VALUES = (ir.Apply, ir.Check, ir.Load, ir.Join, ir.Pick, ir.Address, ir.NonEmpty, ir.Given)


def given(b: Builder, rate: Rate, type_: Scalar, name: Name, is_address: bool = False) -> Stream:
    return b.make(ir.Given, rate, type_, *name, is_address)


def batch_of(b: Builder) -> Rate:
    """The rate of the rows that a procedure is given."""
    return b.counted(b.top, given(b, b.top, I64, (Slot.COUNT, 0))).elements


def made_up_batch(b: Builder) -> ir.Counted:
    """Rows for code that is flattened on trial, to be moved into a thread."""
    return b.make(ir.Counted, b.top, given(b, b.top, I64, (Slot.COUNT, len(b))))


def end_any_trial(rate: Rate) -> None:
    """No thread runs a procedure. To finish the trial would double the work with each level."""
    if any(map(_is_made_up, ir.lineage(rate))):
        raise ImmovableError


def _is_made_up(rate: Rate) -> bool:
    """A procedure's own count has the index 0."""
    count = rate.length if isinstance(rate, ir.Counted) else None
    return isinstance(count, ir.Given) and count.slot is Slot.COUNT and count.index > 0


def named(slot: Slot, streams: Sequence[Stream]) -> dict[Name, Stream]:
    return {(slot, i): stream for i, stream in enumerate(streams)}


class Boundary:
    """A new procedure for the rows of `rate`. For a single row, its rate is its top level."""

    def __init__(self, caller: Context, rate: Rate) -> None:
        self._caller, self._rate = caller.b, rate
        self._number, self.context = caller.new_procedure()
        self.b = self.context.b
        self.rate = self.b.top if ir.is_single(rate) else batch_of(self.b)
        self.args: dict[Name, Stream] = {}
        self.buffered: str | None = None  # Why a sequence is stored on its way in.
        self._counts = Counter[Slot]()
        self._seen: dict[Name, Stream] = {}
        self._passed: dict[Stream, Stream] = {}
        self._copy = self.b.visitor(self._copied)

    def add(self, slot: Slot, stream: Stream, is_address: bool = False) -> Stream:
        """What the procedure sees of a stream. Of elements, it sees their address."""
        name = (slot, self._counts[slot])
        self._counts[slot] += 1
        self.args[name] = stream
        rate = self.b.top if slot in (Slot.UNIFORM, Slot.ELEMENTS) else self.rate
        type_ = Scalar.U64 if slot is Slot.ELEMENTS else stream.type
        self._seen[name] = given(self.b, rate, type_, name, is_address)
        return self._seen[name]

    def seen(self, slot: Slot) -> dict[Name, Stream]:
        return {name: self._seen[name] for name in self.args if name[0] is slot}

    def state(self, first: Value) -> Value:
        streams = (self._caller.exactly_at(self._rate, x) for x in leaves(first))
        pairs = zip(streams, addresses(first), strict=True)
        return with_leaves(first, [self.add(Slot.STATE, *pair) for pair in pairs])

    def variable(self, value: Value, type_: Type | None) -> Value:
        """An outer value. A sequence is made again from its source, or else stored."""
        if type_ is None or is_eager(type_):
            return self._eager(value)
        if needs_storage(value):
            if self.rate is self.b.top:
                return self._replayed(value)
            self.buffered = "a loop inside a comprehension passes over it"
        return as_typed(self.b, self.rate, self._eager(stored(self._caller, value)), type_)

    def _eager(self, value: Value) -> Value:
        pairs = zip(leaves(value), addresses(value), strict=True)
        return with_leaves(value, [self._pass(*pair) for pair in pairs])

    def _pass(self, stream: Stream, is_address: bool) -> Stream:
        if isinstance(stream, ir.Constant | ir.TableAddress | ir.ChunkSize):
            return self.b.rebuild(stream, self._copy)
        if stream not in self._passed:
            slot = Slot.UNIFORM if stream.is_uniform else Slot.ROW
            self._passed[stream] = self.add(slot, stream, is_address)
        return self._passed[stream]

    def _replayed(self, value: Value) -> Value:
        """The flags on the way to the caller's rate are all set, or there would be no loop."""
        if isinstance(value, dict):
            return {key: self._replayed(part) for key, part in value.items()}
        if not isinstance(value, Seq):
            return self._eager(value)
        flags = [x for x in reversed(ir.lineage(self._rate)) if isinstance(x, ir.Flagged)]
        inside = self._copy(Descriptor(self._caller.top, tuple(flags)))
        return concat(Seq(inside, self._sequence(value))) if flags else self._sequence(value)

    def _sequence(self, value: Seq) -> Seq:
        halves = value.halves and (self._sequence(value.halves[0]), self._sequence(value.halves[1]))
        elements = map_value(self._copy, self._sequence, value.elements)
        return Seq(self._copy(value.descriptor), elements, halves)

    def _copied(self, node: ir.Node, visit: Visit) -> ir.Node | None:
        """What the caller has worked out once is passed in, and the rest is done again."""
        if isinstance(node, ir.Recursive) and node.key not in self.b.definitions:
            self.b.definitions[node.key] = self.b.rebuild(node, visit)  # Until it is copied.
            self.b.definitions[node.key] = visit(self._caller.definitions[node.key])
        if not (isinstance(node, Stream) and node.is_uniform and _is_plain_value(node)):
            return None
        if not ir.has_row_for(node.rate, self._rate):
            return None
        return self.b.exactly_at(visit(node.rate), self._pass(node, node.type is Scalar.U64))

    def drop_unused(self, roots: Sequence[Stream]) -> None:
        nodes = reachable(roots)
        used = {(x.slot, x.index) for x in nodes if isinstance(x, ir.Given)}
        optional = (Slot.ROW, Slot.UNIFORM, Slot.ELEMENTS)
        self.args = {k: v for k, v in self.args.items() if k in used or k[0] not in optional}

    def invoke(
        self,
        control: Control,
        results: Mapping[Name, Stream],
        state: Value,
        *,
        elements: Rate | None = None,
        first_stride: int | None = None,
        settled: tuple[int, ...] = (),
    ) -> Value:
        """The last state of each row, or that after each of the elements."""
        self.drop_unused([*results.values(), *self.context.checks])
        self.context.end_procedure(results)
        how = ir.Running(control, self._number, first_stride, "", self.buffered, settled)
        return invoke(self._caller, self._rate, how, self.args, state, elements)


def invoke(
    b: Builder,
    rate: Rate,
    how: ir.Running,
    args: Mapping[Name, Stream],
    shape: Value,
    elements: Rate | None = None,
) -> Value:
    types = tuple(leaf.type for leaf in leaves(shape))
    found = tuple(i for i, is_address in enumerate(addresses(shape, bare=False)) if is_address)
    node = b.make(
        ir.Invocation, rate, how, tuple(args), tuple(args.values()), elements, types, found
    )
    return with_leaves(shape, b.picks(node, elements or rate, types))


def _is_plain_value(stream: Stream) -> bool:
    if isinstance(stream, ir.Argument):
        return stream.part is not Part.ENDS
    return isinstance(stream, _PLAIN_VALUES)

"""Builds scalar stream operations, simplifying as it goes and moving each to its outermost rate."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

from snesl import failures
from snesl.primitives import PRIMITIVES, Value, convert
from snesl.stream_code.graph import Graph
from snesl.stream_code.ir import (
    Apply,
    Argument,
    Check,
    Constant,
    Copy,
    Descriptor,
    Distribute,
    Flagged,
    Join,
    Load,
    Rate,
    Stream,
    TableAddress,
    has_row_for,
    is_within,
    lineage,
)
from snesl_runtime.plan import Part
from snesl_runtime.types import Scalar

STRUCT_CODES = dict(zip(Scalar, "?BbhiqBHIQfd", strict=True))


def is_constant(stream: Stream, value: Value) -> bool:
    return isinstance(stream, Constant) and stream.value == value


def is_bit(stream: Stream) -> bool:
    """Whether an integer stream is known to hold only 0 and 1."""
    if isinstance(stream, Apply) and stream.primitive == "select":
        return all(map(is_bit, stream.args[1:]))
    if isinstance(stream, Apply):
        return stream.primitive.startswith("to_") and stream.args[0].type is Scalar.BOOL
    return is_constant(stream, 0) or is_constant(stream, 1)


def is_length(stream: Stream) -> bool:
    """Whether an `int` is known never to be negative."""
    match stream:
        case _ if stream.type is not Scalar.I64:
            return False
        case Constant():
            return stream.value >= 0
        case Apply(primitive="max", args=args):
            return any(map(is_length, args))
        case Apply(primitive="if_regular", args=(width, length, _)):
            return width is length
    return isinstance(stream, Argument) and stream.part is Part.LENGTH


def _other_term(total: Stream, term: Stream) -> Stream | None:
    if isinstance(total, Apply) and total.primitive == "add" and term in total.args:
        return total.args[total.args[0] is term]
    return None


def _offset(stream: Stream, depth: int = 4) -> tuple[Stream, int]:
    """An integer as another plus a constant."""
    match stream:
        case Apply(primitive="add" | "sub" as name, args=(inner, Constant(value=value))) if depth:
            base, offset = _offset(inner, depth - 1)
            return base, offset + (int(value) if name == "add" else -int(value))
    return stream, 0


def _is_power_of_two(stream: Stream) -> bool:
    """And so has an exact reciprocal, in either precision."""
    fraction, exponent = math.frexp(stream.value) if isinstance(stream, Constant) else (0, 0)
    return abs(fraction) == 0.5 and abs(exponent) < 100


class Scalars(Graph):
    def constant(self, type_: Scalar, value: Value) -> Constant:
        return self.make(Constant, self.top, type_, convert(type_, value))

    def integer(self, value: int) -> Constant:
        return self.constant(Scalar.I64, value)

    def apply(self, rate: Rate, name: str, *operands: Stream | int) -> Stream:
        """A primitive that cannot fail, wanted at `rate`. A number has the first stream's type."""
        like = next(x for x in operands[name == "select" :] if isinstance(x, Stream))
        args = tuple(x if isinstance(x, Stream) else self.constant(like.type, x) for x in operands)
        primitive, types = PRIMITIVES[name], tuple(arg.type for arg in args)
        type_ = primitive.result_type(types)
        assert type_ is not None, (name, types)
        values = [arg.value for arg in args if isinstance(arg, Constant)]
        if len(values) == len(args) and (primitive.exact or type_.is_integer):
            return self.constant(type_, primitive.evaluate(types, values))
        if primitive.commutes:
            args = tuple(sorted(args, key=lambda x: (isinstance(x, Constant), x.serial)))
        return (
            self._simplified(rate, name, type_, args)
            or self._hoisted(name, args)
            or self.make(Apply, _outermost(rate, args), type_, name, args)
        )

    def _simplified(
        self, rate: Rate, name: str, type_: Scalar, args: tuple[Stream, ...]
    ) -> Stream | None:
        first, last = args[0], args[-1]
        if name == "select":
            return self._simplified_select(rate, *args)
        if name == "if_regular" and isinstance(first, Constant):
            return args[1] if first.value > 0 else last
        if name == "if_regular" and is_length(first):
            return args[1]
        if name == "max" and is_constant(last, 0) and is_length(first):
            return first
        if name == "sub" and type_.is_integer and (term := _other_term(first, last)):
            return term
        if name == "sub" and type_.is_integer and _offset(first)[0] is _offset(last)[0]:
            return self.constant(type_, _offset(first)[1] - _offset(last)[1])
        if name == "div" and type_.is_float and _is_power_of_two(last):
            return self.apply(rate, "mul", first, self.apply(rate, "div", 1, last))
        if name.startswith("to_") and first.type is type_:
            return first
        if name == "not" and isinstance(first, Apply) and first.primitive == "not":
            return first.args[0]
        if name in ("eq", "le", "ge") and first is last and not first.type.is_float:
            return self.constant(Scalar.BOOL, True)
        if isinstance(last, Constant) and not type_.is_float:
            if last.value == (0 if name == "sub" else PRIMITIVES[name].identity(type_)):
                return first
            if name in ("and", "or"):
                return last
        return None

    def _simplified_select(
        self, rate: Rate, test: Stream, yes: Stream, no: Stream
    ) -> Stream | None:
        if isinstance(test, Constant):
            return yes if test.value else no
        if yes is no:
            return yes
        if yes.type is Scalar.BOOL and is_constant(no, False):
            return self.apply(rate, "and", test, yes)
        if yes.type is Scalar.BOOL and is_constant(yes, True):
            return self.apply(rate, "or", test, no)
        if (
            isinstance(test, Apply)
            and test.primitive in ("lt", "le", "gt", "ge")
            and test.args in ((yes, no), (no, yes))
            and yes.type.is_integer
        ):
            takes_less = test.primitive.startswith("l") == (test.args[0] is yes)
            return self.apply(rate, "min" if takes_less else "max", yes, no)
        return None

    def _hoisted(self, name: str, args: tuple[Stream, ...]) -> Stream | None:
        """What is the same for all the elements of a row is computed once for the row."""
        varying = [arg for arg in args if not arg.is_uniform]
        shared = {x.descriptor if isinstance(x, Distribute) else None for x in varying}
        if len(shared) != 1 or (descriptor := shared.pop()) is None or not descriptor.depth:
            return None
        if not all(has_row_for(x.rate, descriptor.rows) for x in args if x.is_uniform):
            return None
        outer = [x.value if isinstance(x, Distribute) and x in varying else x for x in args]
        return self.distribute(descriptor, self.apply(descriptor.rows, name, *outer))

    def load(self, rate: Rate, type_: Scalar, address: Stream, index: Stream) -> Stream:
        """A known entry of a literal is a constant. An unrolled zip checks its result as well."""
        at = index
        while isinstance(at, Distribute) or (isinstance(at, Check) and at.template == failures.ZIP):
            at = at.value
        if isinstance(address, TableAddress) and isinstance(at, Constant):
            offset = int(at.value) * type_.size
            if 0 <= offset < len(address.data):
                (entry,) = struct.unpack_from(f"<{STRUCT_CODES[type_]}", address.data, offset)
                return self.constant(type_, entry)
        return self.make(Load, rate, type_, address, index)

    def convert(self, rate: Rate, type_: Scalar, value: Stream) -> Stream:
        return self.apply(rate, f"to_{type_.value}", value)

    def check(
        self, rate: Rate, value: Stream, ok: Stream, template: str, shown: Sequence[Stream] = ()
    ) -> Stream:
        if is_constant(ok, True):
            return value
        site = self.origin if is_within(rate, self.formal) else None
        return self.make(Check, rate, value.type, value, ok, template, tuple(shown), site)

    def primitive(self, rate: Rate, name: str, args: Sequence[Stream]) -> Stream:
        """Any primitive, behind its check if it has one."""
        failure = PRIMITIVES[name].failure
        if failure and failure.applies(tuple(arg.type for arg in args)):
            ok = self.apply(rate, failure.safe_when, args[-1], 0)
            args = [*args[:-1], self.check(rate, args[-1], ok, failure.template, args)]
        return self.apply(rate, name, *args)

    def exactly_at(self, rate: Rate, stream: Stream) -> Stream:
        """A stream with an entry for each row of the rate, even if they are all the same."""
        return stream if stream.rate is rate else self.make(Copy, rate, stream.type, stream)

    def distribute(self, descriptor: Descriptor, stream: Stream) -> Stream:
        for link in descriptor.links:
            if stream.is_uniform:
                break
            step = Descriptor.of(link)
            if isinstance(stream, Distribute) and stream.descriptor.depth and not step.depth:
                # Straight from the outer row, so that dropped elements never wait for the value.
                step, stream = stream.descriptor + step, stream.value
            stream = self.make(Distribute, step.elements, stream.type, step, stream)
        return stream

    def branches(self, rate: Rate, flag: Stream) -> tuple[Flagged, Flagged]:
        return self.make(Flagged, rate, flag), self.make(
            Flagged, rate, self.apply(rate, "not", flag)
        )

    def join(
        self, taken: Flagged, then: Stream, otherwise: Stream, skipped: Flagged | None = None
    ) -> Stream:
        rate = taken.rows
        skipped = skipped or self.branches(rate, taken.flag)[1]
        yes, no = self.unpacked(taken, then), self.unpacked(skipped, otherwise)
        if yes and no:
            return self.apply(rate, "select", taken.flag, yes, no)
        return self.make(Join, rate, then.type, taken, then, skipped, otherwise)

    def unpacked(self, branch: Flagged, stream: Stream) -> Stream | None:
        """The stream for all the rows, if the branch has only picked out its entries."""
        if stream.is_uniform:
            return stream if has_row_for(stream.rate, branch.rows) else None
        if isinstance(stream, Distribute) and stream.descriptor.links[-1] is branch:
            outer, _ = stream.descriptor.split(-1)
            return self.distribute(outer, stream.value)
        return None


def _outermost(rate: Rate, args: tuple[Stream, ...]) -> Rate:
    if not all(arg.is_uniform for arg in args):
        return rate
    deepest = max((arg.rate for arg in args), key=lambda each: len(lineage(each)))
    return deepest if all(is_within(deepest, arg.rate) for arg in args) else rate

"""Checks that stream code is well formed: every operand is at the rate its user needs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from snesl.primitives import PRIMITIVES
from snesl.stream_code import ir
from snesl.stream_code.graph import attributes, reachable
from snesl.stream_code.patterns import scalar_operands
from snesl_runtime.plan import Slot
from snesl_runtime.types import Scalar


def faults(program: ir.Program, checked: set[ir.Node] | None = None) -> Iterator[str]:
    """A node never changes, so those in `checked` are passed over. It gains the others."""
    checked = set() if checked is None else checked
    for node in reachable(program.roots, lambda node: node not in checked):
        if node in checked:
            continue
        checked.add(node)
        for fault in _faults(node):
            yield f"{type(node).__name__} number {node.serial}: {fault}"


def _faults(node: ir.Node) -> Iterator[str]:
    for rate, stream in _wanted_rates(node):
        if stream.rate is not rate and not stream.is_uniform:
            yield f"operand {stream.serial} is at rate {stream.rate.serial}, not {rate.serial}"
    for _, value in attributes(node):
        if isinstance(value, ir.Descriptor) and not _is_chain(value):
            yield "the links of its descriptor do not meet"
    if isinstance(node, ir.Segmented) and node.descriptor.elements is not node.rate:
        yield "it is not at the rate of its descriptor's elements"
    if isinstance(node, ir.Tally | ir.Distribute) and node.descriptor.depth > 1:
        yield "its descriptor has more than flags after the first link"
    if not _is_typed(node):
        yield "its types do not fit"


def _is_chain(descriptor: ir.Descriptor) -> bool:
    prefixes = accumulate(
        map(ir.Descriptor.of, descriptor.links), initial=ir.Descriptor(descriptor.rows)
    )
    return all(x.elements is link.rows for x, link in zip(prefixes, descriptor.links, strict=False))


def _wanted_rates(node: ir.Node) -> list[tuple[ir.Rate, ir.Stream]]:
    match node:
        case ir.Counted(length=x) | ir.Flagged(flag=x) | ir.Delimited(ends=x) | ir.Relinked(ends=x):
            return [(node.rows, x)]
        case ir.Join():
            return [(node.taken, node.then), (node.skipped, node.otherwise)]
        case ir.Distribute(value=x) | ir.RowBound(ends=x):
            return [(node.descriptor.rows, x)]
        case ir.Reduce() | ir.Scan():
            return [(node.descriptor.elements, arg) for arg in node.args]
        case ir.Call():
            return [(node.rate, arg) for arg in node.args]
        case ir.Invocation():
            pairs = zip(node.names, node.args, strict=True)
            return [(node.rate, arg) for (slot, _), arg in pairs if slot is not Slot.ELEMENTS]
        case ir.AppendedEnds() | ir.AgreedEnds():
            return [(node.rate, node.first), (node.rate, node.second)]
        case (
            ir.Neighbour(value=x)
            | ir.Offsets(length=x)
            | ir.Pull(count=x)
            | ir.ComposedEnds(outer=x)
            | ir.Start(ends=x)
            | ir.Address(ends=x)
            | ir.NonEmpty(ends=x)
        ):
            return [(node.rate, x)]
        case ir.Stream():
            return [(node.rate, arg) for arg in scalar_operands(node) or ()]
    return []


def _is_typed(node: ir.Node) -> bool:
    match node:
        case ir.Apply():
            return (
                PRIMITIVES[node.primitive].result_type(tuple(x.type for x in node.args))
                is node.type
            )
        case ir.Flagged(flag=x) | ir.Check(ok=x):
            return x.type is Scalar.BOOL
        case ir.Counted(length=x) | ir.Load(index=x) | ir.Pull(count=x):
            return x.type is Scalar.I64
        case ir.Join():
            return node.then.type is node.otherwise.type is node.type
        case ir.Deposit():
            types = [z.type for monoid in node.columns for z in monoid.identity]
            return [x.type for x in node.args] == [Scalar.U64, *[Scalar.I64] * 3, *types]
        case ir.Reduce() | ir.Scan():
            return [x.type for x in node.args] == [x.type for x in node.monoid.identity]
        case ir.Call():
            return [x.type for x in node.args] == [x.type for x in node.function.parameters]
    return True

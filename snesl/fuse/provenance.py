"""Finds whose storage the addresses in a stream may name, so that just that is kept alive."""

from __future__ import annotations

from collections.abc import Sequence

from snesl.fuse.ports import InputPort, Source
from snesl.stream_code import ir as flat
from snesl.stream_code.graph import operands
from snesl_runtime.plan import Part, Role
from snesl_runtime.types import Scalar

_RATES = (flat.Root, flat.Counted, flat.Flagged, flat.Delimited, flat.Relinked)


def holders(stream: flat.Stream, inputs: Sequence[InputPort]) -> tuple[int, ...]:
    """The inputs, by number, from which a kernel may take an address into the stream."""
    cone = _cone(stream)
    stored = {x.value for x in cone if isinstance(x, flat.Address)}
    # By their serials, which the copies in a replay share.
    kept = {x.serial for value in stored for x in Source.of(value).streams[:1]}
    reached = {x.serial for x in cone}
    return tuple(
        number
        for number, port in enumerate(inputs)
        if (source := port.source.stream)
        and (
            (port.role is Role.KEEP and source.serial in kept)
            or (source.serial in reached and any(map(_names_storage, _cone(source))))
        )
    )


def _cone(stream: flat.Stream) -> set[flat.Node]:
    """All that its bits can come from. An address is a u64, and never becomes anything else."""
    found: set[flat.Node] = set()
    pending: list[flat.Node] = [stream]
    while pending:
        node = pending.pop()
        is_other = isinstance(node, flat.Stream) and node.type is not Scalar.U64
        if not (node in found or is_other or isinstance(node, _RATES)):
            found.add(node)
            pending += () if isinstance(node, flat.Address | flat.Invocation) else operands(node)
    return found


def _names_storage(node: flat.Node) -> bool:
    if isinstance(node, flat.Argument):
        return node.part in (Part.VALUES_ADDRESS, Part.ENDS_ADDRESS)
    if isinstance(node, flat.Given):
        return node.is_address
    return isinstance(node, flat.Address | flat.Invocation)

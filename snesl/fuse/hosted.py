"""The ports of a step that the host runs: a procedure, or a sort. Neither has generated code."""

from __future__ import annotations

from dataclasses import dataclass

from snesl.fuse.ir import Kernel
from snesl.fuse.ports import InputPort, OutputPort, Source
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import Invocation, Sorting
from snesl_runtime.plan import SORT_KERNEL, Role, Slot

_ROLES = {Slot.UNIFORM: Role.UNIFORM, Slot.ENDS: Role.ENDS, Slot.ELEMENTS: Role.ELEMENT}

# Stands for include/common/sort.hpp among a program's kernels. It has no functor.
SORT = Kernel(name=SORT_KERNEL.kernel, shape=SORT_KERNEL.shape)


@dataclass(frozen=True, slots=True)
class Hosted:
    node: Invocation
    inputs: tuple[InputPort, ...]
    outputs: tuple[OutputPort, ...]

    @property
    def is_sort(self) -> bool:
        return isinstance(self.node.how, Sorting)


def host(b: Builder, node: Invocation) -> Hosted:
    inputs = tuple(
        InputPort(f"{slot.value}{i}", Source.of(arg), _ROLES.get(slot, Role.ROW))
        for (slot, i), arg in zip(node.names, node.args, strict=True)
    )
    role = Role.ELEMENT if node.elements else Role.ROW
    outputs = tuple(
        OutputPort(f"out{i}", pick, role, None, None, True)
        for i, pick in enumerate(b.picks(node, node.elements or node.rate, node.types))
    )
    return Hosted(node, inputs, outputs)

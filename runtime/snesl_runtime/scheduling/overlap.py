"""What a device across a bus adds to a `Call`, so that its copies can run beside its kernels."""

from __future__ import annotations

from typing import Protocol, cast

from snesl_runtime.columns import Array
from snesl_runtime.devices.base import Buffer
from snesl_runtime.memory import Memory


class Overlapping(Protocol):
    def foresee(self, array: Array) -> None:
        """The array is likely to be written soon, whole or in order, and will not change."""

    def read_later(self, source: Buffer, offset: int, array: Array) -> bool:
        """As `read`, but if it gives True, the array is whole only after `finish_reads`."""

    def finish_reads(self) -> None: ...


def bus_of(memory: Memory) -> Overlapping | None:
    """None under a cap on memory too, since each such copy takes a buffer that is not counted."""
    can_overlap = memory.cap is None and hasattr(memory.call, "foresee")
    return cast(Overlapping, memory.call) if can_overlap else None

"""A loaded kernel, and the size of grid that suits it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from snesl_runtime.devices.base import WINDOW
from snesl_runtime.devices.cuda.context import Context
from snesl_runtime.devices.cuda.images import GEOMETRY_SUFFIX, PASS_SUFFIXES
from snesl_runtime.devices.cuda.streams import Streams
from snesl_runtime.devices.cuda.workspace import Workspace

_LANES = 32
_REGISTER_UNIT = 256  # A warp is given registers in multiples of this,
_SCHEDULERS = 4  # from one of the equal parts of a multiprocessor's register file.
_SHARED_OVERHEAD = 1024  # The bytes of shared memory that the system takes for each block.
_MOST_SECTIONS = 1 << 17  # Of a look-back in one launch, which sets the size of its board.


@dataclass(frozen=True, slots=True)
class Geometry:
    """As in include/cuda/skeleton.cuh."""

    tile: int
    block_warps: int
    most_warps: int
    state_words: int
    passes: int
    node_bytes: int
    notice_bytes: int
    longest_span: int


class Kernel:
    """Its constructor and `enqueue` need the context current."""

    def __init__(
        self, context: Context, streams: Streams, module: Any, name: str, launch_words: int
    ) -> None:
        self._streams = streams
        address, size = module.get_global(name + GEOMETRY_SUFFIX)
        words = np.empty(size // 8, np.int64)
        streams.read(int(address), words)
        self.geometry = geometry = Geometry(*words.tolist())
        # `Arguments` in include/cuda/arguments.cuh.
        parameter = "q" * (3 + 2 * geometry.state_words + launch_words)
        self._passes = [
            module.get_function(name + suffix).prepare(parameter)
            for suffix in PASS_SUFFIXES[: geometry.passes]
        ]
        blocks = min(_resident_blocks(context, x, geometry.block_warps) for x in self._passes)
        wave = blocks * geometry.block_warps * context.attribute("MULTIPROCESSOR_COUNT")
        self._most_warps = min(wave, geometry.most_warps)

    def enqueue(
        self, steps: int, leading: Sequence[int], words: Sequence[int], workspace: Workspace
    ) -> None:
        """`steps` only sizes the grid. The kernel finds the window, and any grid will cover it.

        `leading` are the words between the serial and the address of the scratch memory.
        """
        geometry, (blocks, threads) = self.geometry, self._grid(steps)
        if geometry.notice_bytes:
            scratch, serial = workspace.board(_MOST_SECTIONS * geometry.notice_bytes)
            most = _MOST_SECTIONS * geometry.longest_span * (threads // _LANES)
            words = [*words[:WINDOW], min(words[WINDOW], most), *words[WINDOW + 1 :]]
        else:  # The spine has a leaf for each warp, and at most as many nodes again above them.
            nodes = 2 * blocks * (threads // _LANES)
            scratch, serial = workspace.spine(nodes * geometry.node_bytes), 0
        arguments = (serial, *leading, scratch, *words)
        for function in self._passes:
            stream = self._streams.for_kernels()
            function.prepared_async_call((blocks, 1), (threads, 1, 1), stream, *arguments)

    def _grid(self, steps: int) -> tuple[int, int]:
        """Spans are equal, so a grid that is resident all at once leaves no partial last wave."""
        warps = min(max(-(-steps // self.geometry.tile), 1), self._most_warps)
        block_warps = min(warps, self.geometry.block_warps)
        return -(-warps // block_warps), block_warps * _LANES


def _resident_blocks(context: Context, function: Any, block_warps: int) -> int:
    """On one multiprocessor."""
    warp_registers = -(-function.num_regs * _LANES // _REGISTER_UNIT) * _REGISTER_UNIT
    file = context.attribute("MAX_REGISTERS_PER_MULTIPROCESSOR")
    by_registers = file // _SCHEDULERS // warp_registers * _SCHEDULERS
    warps = min(by_registers, context.attribute("MAX_THREADS_PER_MULTIPROCESSOR") // _LANES)
    shared = context.attribute("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR")
    return int(min(warps // block_warps, shared // (function.shared_size_bytes + _SHARED_OVERHEAD)))

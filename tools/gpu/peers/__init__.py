"""For each workload that has them, its peers on a GPU: CUB, and kernels written by hand.

Each function takes the workload's inputs, with the arrays on the device. A peer's call waits for
its work, as snesl's does. It gives an array where that lies, and reads a scalar or a length back.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.timing import Call, Calls
from snesl_runtime.devices.resident import DeviceArray
from tools.gpu.peers.rig import THREADS, Rig, Work
from tools.gpu.workloads import BINS

CUB, BY_HAND = "CUB", "by hand"
_BLOCKS_PER_PROCESSOR = 8


def _giving(rig: Rig, result: DeviceArray, *works: Work) -> Call:
    return lambda: rig.run(*works) or result


def _reading(rig: Rig, scalar: DeviceArray, *works: Work) -> Call:
    def call() -> Any:
        found = np.empty(1, scalar.dtype)
        rig.run(*works, lambda: rig.device.streams.read(scalar.address, found))
        return found.item()

    return call


def reduce(rig: Rig, x: DeviceArray) -> Calls:
    total = rig.zeros(1, np.float32)
    return {CUB: _reading(rig, total, rig.cub("reduce", x, len(x), total))}


def dot(rig: Rig, x: DeviceArray, y: DeviceArray) -> Calls:
    total = rig.zeros(1, np.float32)
    return {CUB: _reading(rig, total, rig.cub("dot", x, y, len(x), total))}


def logsum(rig: Rig, n: int) -> Calls:
    total = rig.zeros(1, np.float64)
    return {CUB: _reading(rig, total, rig.cub("logsum", n, total))}


def scan(rig: Rig, x: DeviceArray) -> Calls:
    sums = rig.zeros(len(x), x.dtype)
    return {CUB: _giving(rig, sums, rig.cub("scan", x, len(x), sums))}


def compact(rig: Rig, x: DeviceArray, cut: float) -> Calls:
    kept, count = rig.zeros(len(x), x.dtype), rig.zeros(1, np.int32)
    length = _reading(rig, count, rig.cub("compact", x, len(x), cut, kept, count))
    return {CUB: lambda: kept[: length()]}


def sort(rig: Rig, keys: DeviceArray) -> Calls:
    ordered = rig.zeros(len(keys), keys.dtype)
    return {CUB: _giving(rig, ordered, rig.cub("sort", keys, len(keys), ordered))}


def histogram(rig: Rig, x: DeviceArray) -> Calls:
    counts = rig.zeros(BINS, np.uint32)
    return {CUB: _giving(rig, counts, rig.cub("histogram", x, len(x), BINS, counts))}


def spmv(rig: Rig, offsets: DeviceArray, *rest: DeviceArray) -> Calls:
    rows = len(offsets) - 1
    y, z = (rig.zeros(rows, np.float64) for _ in range(2))
    return {
        CUB: _giving(rig, y, rig.cub("spmv", offsets, *rest, rows, y)),
        BY_HAND: _giving(rig, z, rig.kernel("spmv", 8 * rows, offsets, *rest, rows, z)),
    }


def ragged(rig: Rig, offsets: DeviceArray, values: DeviceArray, cut: float) -> Calls:
    rows = len(offsets) - 1
    y, z = (rig.zeros(rows, np.float32) for _ in range(2))
    return {
        CUB: _giving(rig, y, rig.cub("ragged", offsets, values, rows, cut, y)),
        BY_HAND: _giving(rig, z, rig.kernel("ragged", rows, offsets, values, rows, cut, z)),
    }


def logsumsum(rig: Rig, n: int) -> Calls:
    total = rig.zeros(1, np.float64)
    add = rig.kernel("logsumsum", (n + 1) // 2 * THREADS, n, total)
    return {BY_HAND: _reading(rig, total, rig.clear(total), add)}


def nbody(rig: Rig, positions: DeviceArray, masses: DeviceArray, eps2: float) -> Calls:
    n, pulls = len(masses), rig.zeros(positions.shape, np.float32)
    tiles = -(-n // THREADS)
    parts = min(-(-_BLOCKS_PER_PROCESSOR * rig.processors // tiles), tiles)
    add = rig.kernel("nbody", tiles * parts * THREADS, positions, masses, n, parts, eps2, pulls)
    return {BY_HAND: _giving(rig, pulls, rig.clear(pulls), add)}


def superres(rig: Rig, small: DeviceArray, image: DeviceArray, steps: int) -> Calls:
    side, pixels = len(image), image.size
    seen, *spares = (rig.zeros(image.shape, np.int32) for _ in range(3))
    works = [rig.kernel("superres_seen", pixels, small, 0, side, seen)]
    for step in range(steps):
        works.append(rig.kernel("superres_step", pixels, image, seen, side, spares[step % 2]))
        image = spares[step % 2]
    return {BY_HAND: _giving(rig, image, *works)}


_ALL = (reduce, dot, logsum, scan, compact, histogram, spmv, ragged, logsumsum, nbody, superres)
PEERS: dict[str, Callable[..., Calls]] = {make.__name__: make for make in (*_ALL, sort)}
PEERS["nbody_large"] = nbody

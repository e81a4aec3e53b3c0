"""The benchmarks' workloads and three more, called on data that is already on the device."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import benchmarks.workloads
import snesl
from benchmarks.workloads.base import Workload, scaled, uniform
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.devices.cuda import CudaDevice
from snesl_runtime.devices.resident import DeviceArray
from snesl_runtime.layout import ListType
from snesl_runtime.values import ListValue
from snesl_runtime.views.items import to_column

BINS = 256
_PRIMITIVES = Path(__file__).with_name("primitives.snesl")
_LENGTH = 1e8


def _primitive(entry: str, data: Array, answer: Callable[[], Any], **rest: Any) -> Workload:
    return Workload(
        entry,
        f"{len(data):,} values",
        _PRIMITIVES,
        (data,),
        lambda program: getattr(program, entry)(data),
        lambda _: answer(),
        answer=answer,
        **rest,
    )


def _keys(scale: float, stop: int) -> Array:
    return np.random.default_rng(31).integers(0, stop, scaled(_LENGTH, scale), np.int32)


def reduce(scale: float) -> Workload:
    x = uniform(30, scaled(_LENGTH, scale))
    return _primitive("total", x, lambda: x.sum(dtype=float), tolerance=1e-4, bytes_moved=x.nbytes)


def scan(scale: float) -> Workload:
    x = _keys(scale, 3)
    return _primitive("running", x, lambda: x.cumsum(dtype=np.int32) - x, bytes_moved=2 * x.nbytes)


def histogram(scale: float) -> Workload:
    x = _keys(scale, BINS)
    return _primitive("tally", x, lambda: np.bincount(x, minlength=BINS), bytes_moved=x.nbytes)


WORKLOADS = {make.__name__: make for make in (reduce, scan, histogram)}
WORKLOADS |= benchmarks.workloads.WORKLOADS


class _Eavesdropper:
    """Stands for a program, and gives back each call that is made of it."""

    def __getattr__(self, entry: str) -> Callable[..., tuple[str, tuple[Any, ...]]]:
        return lambda *arguments: (entry, arguments)


def entry_of(workload: Workload) -> str:
    return workload.in_snesl(_Eavesdropper())[0]


def resident_call(workload: Workload, program: snesl.Program, device: CudaDevice) -> partial[Any]:
    """Its sequences and vectors lie on the device, as the results of an earlier call would."""
    entry, arguments = workload.in_snesl(_Eavesdropper())
    placed = [
        ListValue(to_device(to_column(value, x.type, x.name).values, device), x.type)
        if isinstance(x.type, ListType)
        else value
        for value, x in zip(arguments, program._signatures[entry].parameters, strict=False)
    ]
    return partial(getattr(program, entry), *placed)


def to_device(column: Column, device: CudaDevice, last: int | None = None) -> Any:
    if isinstance(column, Lists):
        offsets = to_device(column.offsets, device, int(column.offsets[-1]))
        return Lists(offsets, to_device(column.values, device))
    if isinstance(column, dict):
        return {key: to_device(part, device) for key, part in column.items()}
    array = np.asarray(column)
    with device.context:
        buffer = device.pool.allocate(max(array.nbytes, 1))
        device.streams.write(buffer.address, array)
        device.streams.finish()
    return DeviceArray(device, buffer, buffer.address, array.shape, array.dtype, last)

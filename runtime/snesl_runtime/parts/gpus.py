"""Several GPUs of this machine, each with its own context and a thread that drives it."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from snesl_runtime import layout
from snesl_runtime.artifact import Artifact
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.devices.cuda import CudaDevice
from snesl_runtime.devices.resident import DeviceArray, home_of, on_host
from snesl_runtime.engine import ArtifactEngine
from snesl_runtime.options import Options
from snesl_runtime.parts.executor import Given, Hardware, Partial, Task, run_part
from snesl_runtime.parts.held import Held
from snesl_runtime.parts.stages import Divided
from snesl_runtime.parts.stopping import Stop
from snesl_runtime.streamed.kinds import Argument

_SHARES_OF_ROOM = 2  # A value stays on a device if it takes at most so many results' room.
_UNASKED_BYTES = 1 << 20


class Gpus:
    shares_per_place = 4

    def __init__(self, devices: Sequence[CudaDevice], options: Options) -> None:
        """The first also runs what is not divided."""
        self._devices, self._options = devices, options
        self.name = f"cuda:{','.join(str(device.index) for device in devices)}"
        self._threads = [ThreadPoolExecutor(1, f"snesl {device.name}") for device in devices]

    def width(self) -> int:
        return len(self._devices)

    def warnings(self) -> Sequence[str]:
        return ()

    def hardware(self) -> set[Hardware]:
        return {Hardware("cuda", frozenset([device.arch])) for device in self._devices}

    def load(self, artifact: Artifact, name: str) -> _Places:
        engines = [
            ArtifactEngine(artifact, name, replace(self._options, device=device.name))
            for device in self._devices
        ]
        return _Places(self._devices, engines, self._threads)


@dataclass(frozen=True, slots=True)
class _Task:
    future: Future[Partial]
    stop: Stop

    def wait(self) -> None:
        self.future.result()

    def result(self) -> Partial:
        return self.future.result()

    def cancel(self) -> None:
        self.stop.set()
        self.future.cancel()


@dataclass(frozen=True, slots=True)
class _Places:
    devices: Sequence[CudaDevice]
    engines: Sequence[ArtifactEngine]
    threads: Sequence[ThreadPoolExecutor]

    def at_home(self, held: Held) -> Argument:
        return _for_device(held, self.devices[0])

    def part(self, stage: Divided, arguments: Sequence[Given], number: int) -> Task:
        place, stop = number % len(self.devices), Stop()
        device, routine = self.devices[place], self.engines[place].prepare(stage.part.routine)
        for held in arguments:
            if isinstance(held, Held) and home_of(held.column) not in (None, device):
                held.on_host()  # Here, so that it is read once, however many devices need it.

        def run() -> Partial:
            given = [_for_device(x, device) if isinstance(x, Held) else x for x in arguments]
            found = run_part(routine, stage, given, stop)
            return replace(found, folded=tuple(map(on_host, found.folded))) if place else found

        return _Task(self.threads[place].submit(run), stop)

    def combine(self, stage: Divided, tasks: Sequence[Any], copies: Sequence[Held]) -> None:
        """The first device does that."""


def _for_device(held: Held, device: CudaDevice) -> Argument:
    if not isinstance(held.content, Lists | dict):
        return held.argument()
    if home_of(held.column) is device:
        return held.column
    if not held.is_reused:
        return held.on_host()
    return held.made(device.name, lambda: _resident(held.on_host(), device))


def _resident(column: Column, device: CudaDevice) -> Column:
    """The value with its elements on the device, unless that is short of room."""
    size = layout.size_in_bytes(column)
    if size > _UNASKED_BYTES and size > _SHARES_OF_ROOM * device.room_for_results():
        return column
    return _inside_lists(column, device)


def _inside_lists(column: Column, device: CudaDevice) -> Column:
    if isinstance(column, dict):
        return {key: _inside_lists(part, device) for key, part in column.items()}
    if isinstance(column, Lists):
        return Lists(column.offsets, _uploaded(column.values, device))
    return column


def _uploaded(column: Column, device: CudaDevice) -> Column:
    if isinstance(column, dict):
        return {key: _uploaded(part, device) for key, part in column.items()}
    if isinstance(column, Lists):
        offsets = _upload(column.offsets, device, int(column.offsets[-1]))
        return Lists(offsets, _uploaded(column.values, device))
    return _upload(column, device, None)


def _upload(array: Array, device: CudaDevice, last: int | None) -> Array:
    array = np.ascontiguousarray(array)
    if not array.size:
        return array
    buffer = device.store(array)
    return DeviceArray(device, buffer, buffer.address, array.shape, array.dtype, last).as_column()

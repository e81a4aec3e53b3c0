"""The device, its modules and their calls, as devices/base.py describes them."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.devices.base import Buffer, Fault, Launcher, NativeCode, Round, launch_words
from snesl_runtime.devices.cuda.context import (
    Context,
    disown_after_fork,
    load_driver,
    refuse_after_fork,
)
from snesl_runtime.devices.cuda.images import choose_image
from snesl_runtime.devices.cuda.kernels import Kernel
from snesl_runtime.devices.cuda.launches import Replay, Stepper
from snesl_runtime.devices.cuda.memory import DeviceBuffer, Pool
from snesl_runtime.devices.cuda.pointers import wait_for_stream
from snesl_runtime.devices.cuda.streams import Streams
from snesl_runtime.devices.cuda.transfers import Transfers
from snesl_runtime.devices.cuda.workspace import Workspace
from snesl_runtime.devices.resident import DeviceArray
from snesl_runtime.errors import InputError, RunError
from snesl_runtime.plan import Step

_RESULT_SHARE = 4  # A result may take one part in so many of the device's free memory.

# A primary context is retained once and kept: pycuda cannot release one properly.
_devices: dict[int, CudaDevice] = {}
_opening = threading.Lock()


def open_device(index: int = 0) -> CudaDevice:
    refuse_after_fork()
    with _opening:
        if index not in _devices:
            try:
                _devices[index] = CudaDevice(Context(load_driver(), index))
            except RunError as error:  # Such as no memory left, so `auto` takes the CPU.
                raise InputError(f"cannot open cuda:{index}: {error}") from None
            disown_after_fork(_devices[index])
        return _devices[index]


class CudaDevice:
    reads_host_memory = False
    auto_window = 1 << 28

    def __init__(self, context: Context) -> None:
        self.context = context
        self.name, self.index = context.name, context.index
        with context:
            self.model: str = context.gpu.name()
            self._capability: tuple[int, int] = context.gpu.compute_capability()
            self.auto_chunk = _auto_chunk(context.gpu.total_memory())
            self.pool = Pool(context)
            self.streams = Streams(context)
            self.workspace = Workspace(context, self.pool, self.streams)

    @property
    def arch(self) -> str:
        return "sm_{}{}".format(*self._capability)

    @property
    def keeper(self) -> CudaDevice:
        return self

    @property
    def stream(self) -> int:
        """The handle of the stream that runs kernels."""
        return self.streams.handle

    def wait_for(self, stream: int) -> None:
        with self.context:
            wait_for_stream(stream)

    def fetch(self, address: int, array: Array) -> None:
        with self.context:
            self.streams.read(address, array)

    def store(self, array: Array) -> DeviceBuffer:
        """A copy that outlasts any call."""
        with self.context:
            buffer = self.pool.allocate(array.nbytes)
            self.streams.write(buffer.address, array)
        return buffer

    def lend(self, owner: object) -> None:
        if isinstance(owner, DeviceBuffer):
            owner.is_lent = True

    def duplicate(self, array: DeviceArray) -> DeviceArray:
        with self.context:
            buffer = self.pool.allocate(max(array.nbytes, 1))
            if array.size:
                self.streams.copy(buffer.address, array.address, array.nbytes)
            self.streams.finish()
        return replace(array, owner=buffer, address=buffer.address)

    def room_for_results(self) -> int:
        with self.context:
            free: int = self.context.driver.mem_get_info()[0]
            return (free + self.pool.idle_bytes()) // _RESULT_SHARE

    def finish(self) -> None:
        with self.context:
            self.streams.drain()

    def load(self, code: NativeCode) -> CudaModule:
        driver = self.context.driver
        image = choose_image(code, *self._capability)
        with self.context:
            try:
                return CudaModule(self, _Loaded(driver.module_from_buffer(image)))
            except driver.MemoryError:
                raise  # Its recursion's stacks may not fit, which is no fault of the code.
            except driver.Error as error:
                raise InputError(
                    f"{self.name} ({self.model}) cannot load this program: {error}; compile it "
                    f"for {self.arch}, with a CUDA toolkit that is no newer than the driver"
                ) from None


@dataclass(frozen=True, slots=True)
class _Loaded:
    module: Any
    kernels: dict[str, Kernel] = field(default_factory=dict)


class CudaModule:
    def __init__(self, device: CudaDevice, loaded: _Loaded) -> None:
        self.device = device
        self._loaded = loaded
        weakref.finalize(self, device.context.retire, loaded)

    @contextmanager
    def call(self) -> Iterator[CudaCall]:
        # A plain close calls no driver and takes no lock, so the collector may do it anywhere.
        try:
            yield CudaCall(self)
        except KeyboardInterrupt:
            self.device.context.recover()
            raise

    def kernel(self, step: Step) -> Kernel:
        """Needs the context current."""
        kernels = self._loaded.kernels
        if step.kernel not in kernels:
            context, streams, size = self.device.context, self.device.streams, launch_words(step)
            kernels[step.kernel] = Kernel(context, streams, self._loaded.module, step.kernel, size)
        return kernels[step.kernel]


class CudaCall:
    def __init__(self, module: CudaModule) -> None:
        self._module = module
        self._context = module.device.context
        self._pool = module.device.pool
        self._streams = module.device.streams
        self._workspace = module.device.workspace
        self._transfers = Transfers(self._pool, self._streams)
        self._fault: Fault | None = None

    def allocate(self, size: int) -> Buffer:
        with self._context:
            return self._pool.allocate(size)

    def adopt(self, array: Array) -> Buffer:
        if self.holds(array):
            return cast(DeviceArray, array)
        buffer = self.allocate(array.nbytes)
        self.write(buffer, 0, np.asarray(array))
        return buffer

    def holds(self, array: Array) -> bool:
        return isinstance(array, DeviceArray) and array.home is self._module.device

    def write(self, target: Buffer, offset: int, array: Array) -> None:
        with self._context:
            self._transfers.write(target.address + offset, array)

    def foresee(self, array: Array) -> None:
        with self._context:
            self._transfers.foresee(array)

    def read_later(self, source: Buffer, offset: int, array: Array) -> bool:
        with self._context:
            return self._transfers.read_later(source.address + offset, array)

    def finish_reads(self) -> None:
        with self._context:
            self._transfers.finish_reads()

    def read(self, source: Buffer, offset: int, array: Array) -> None:
        with self._context:
            self._streams.read(source.address + offset, array)

    def copy(self, target: Buffer, to: int, source: Buffer, start: int, size: int) -> None:
        with self._context:
            self._streams.copy(target.address + to, source.address + start, size)
            if isinstance(source, DeviceArray):  # Its owner may change it once the call has ended.
                self._streams.finish()

    def fault(self) -> Fault | None:
        return self._fault

    def prepare(self, step: Step, window: int) -> Launcher:
        with self._context:
            stepper = self._stepper(step, window)

        def launch(words: Sequence[int]) -> Sequence[int]:
            with self._context:
                progress, self._fault = stepper.launch(words, self._transfers)
            return progress

        return launch

    def replay(self, rounds: Sequence[Round]) -> int:
        with self._context:
            replay = Replay(rounds, self._stepper, self._workspace)
        while True:
            with self._context:
                if not replay.make_batch():
                    return replay.made

    def _stepper(self, step: Step, window: int) -> Stepper:
        return Stepper(step, self._module.kernel(step), window, self._workspace)


def _auto_chunk(memory: int) -> int:
    """Large, since a launch costs a round trip; but 256 queues of 8-byte entries must fit."""
    return min(1 << (memory // (256 * 8)).bit_length() - 1, 1 << 24)

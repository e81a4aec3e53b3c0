"""Builds the GPU peers, and runs them on snesl's own device and stream."""

from __future__ import annotations

import ctypes
import functools
import struct
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from snesl.toolchain import run_compiler
from snesl_runtime.devices.cuda import CudaDevice
from snesl_runtime.devices.resident import DeviceArray
from tools.gpu.workloads import to_device

KERNELS, LIBRARY = (Path(__file__).with_name(name) for name in ("kernels.cu", "library.cu"))
THREADS = 256  # In a block of kernels.cu.

Work = Callable[[], None]  # Queues some on the stream. It needs the context current.


def build_kernels(arch: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="snesl-peers-") as folder:
        # Flushing subnormals makes `rsqrtf` one instruction.
        flags = ["-cubin", "-std=c++17", "-ftz=true", f"-arch={arch}"]
        run_compiler(["nvcc", *flags, str(KERNELS), "-o", "peers.cubin"], Path(folder))
        return Path(folder, "peers.cubin").read_bytes()


def build_library(arch: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(prefix="snesl-peers-") as folder:
        target = f"-gencode=arch={arch.replace('sm', 'compute')},code={arch}"
        flags = ["-shared", "-std=c++17", "-O2", "-Xcompiler=-fPIC", target]
        run_compiler(["nvcc", *flags, str(LIBRARY), "--output-file=peers.so"], Path(folder))
        return ctypes.CDLL(str(Path(folder, "peers.so")))


class Rig:
    """Memory is allocated before the clock starts, which spares the peers a cost that snesl has."""

    def __init__(self, device: CudaDevice, kernels: bytes, library: ctypes.CDLL) -> None:
        self.device, self._library = device, library
        with device.context:
            self._module = device.context.driver.module_from_buffer(kernels)
            self.processors = device.context.attribute("MULTIPROCESSOR_COUNT")

    def place(self, value: Any) -> Any:
        return to_device(value, self.device) if isinstance(value, np.ndarray) else value

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self.place(np.zeros(shape, dtype))

    def clear(self, array: DeviceArray) -> Work:
        return functools.partial(self.device.streams.clear, array.address, array.nbytes)

    def kernel(self, name: str, threads: int, *arguments: Any) -> Work:
        """One of kernels.cu, with at least so many threads."""
        with self.device.context:
            function = self._module.get_function(name).prepare("q" * len(arguments))
        words, shape = _words(arguments), ((-(-threads // THREADS), 1), (THREADS, 1, 1))

        def launch(kept: object = arguments) -> None:
            function.prepared_async_call(*shape, self.device.streams.for_kernels(), *words)

        return launch

    def cub(self, name: str, *arguments: Any) -> Work:
        """One of library.cu."""
        function, size = getattr(self._library, f"cub_{name}"), ctypes.c_size_t()
        words = (ctypes.c_int64 * len(arguments))(*_words(arguments))

        def call(scratch: DeviceArray | None, kept: object = arguments) -> None:
            address = ctypes.c_void_p(None if scratch is None else scratch.address)
            stream = ctypes.c_void_p(int(self.device.streams.for_kernels().handle))
            if status := function(address, ctypes.byref(size), words, stream):
                raise RuntimeError(f"CUB's {name} failed with CUDA error {status}")

        with self.device.context:
            call(None)
        return functools.partial(call, self.zeros(size.value, np.uint8))

    def run(self, *works: Work) -> None:
        with self.device.context:
            for work in works:
                work()
            self.device.streams.finish()

    def close(self) -> None:
        self.device.context.retire(self._module)
        del self._module


def _words(arguments: tuple[Any, ...]) -> list[int]:
    """An array goes as its address, and a float as a double."""
    return [
        x.address
        if isinstance(x, DeviceArray)
        else struct.unpack("q", struct.pack("d", x))[0]
        if isinstance(x, float | np.floating)
        else int(x)
        for x in arguments
    ]

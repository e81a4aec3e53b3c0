"""How tests reach CUDA: on the stand-in driver, or with SNESL_TEST_GPU=1 on a real GPU.

Every function here skips the calling test, saying why, if the machine lacks what it needs. With
CI=true or SNESL_TEST_GPU=1 it fails the test instead. `needs_nvcc` and `needs_cuda` do the same
as marks.
"""

from __future__ import annotations

import importlib.util
import os
import platform
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING

import pytest

from snesl import codegen_cuda
from snesl_runtime import devices
from snesl_runtime.devices.base import NativeCode
from snesl_runtime.devices.cuda import CudaDevice, open_device
from snesl_runtime.devices.cuda.images import PTX, SOURCE
from tests import effort
from tests.cuda.emulator import builds

if TYPE_CHECKING:
    from snesl.fuse.ir import Kernel
    from snesl_runtime.devices.base import Module

ON_GPU = os.environ.get("SNESL_TEST_GPU") == "1"
_MUST_RUN = ON_GPU or os.environ.get("CI") == "true"

# With `tiny_tiles`: the steps of the merge path in a tile.
TINY_TILE = 32


def lack(*, to_run: bool) -> str | None:
    if not codegen_cuda.is_available():
        return "no CUDA toolkit: nvcc is not on PATH"
    if to_run and not importlib.util.find_spec("pycuda"):
        return "pycuda is not installed: run `make cuda-setup`"
    if to_run and not ON_GPU and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "the CUDA emulator runs on x86-64 Linux only"
    return None


def _skip_mark(reason: str | None) -> pytest.MarkDecorator:
    """Where tests must run, it skips nothing, and the test fails for what it lacks."""
    return pytest.mark.skipif(bool(reason) and not _MUST_RUN, reason=reason or "")


needs_nvcc = _skip_mark(lack(to_run=False))
needs_cuda = _skip_mark(lack(to_run=True))
stand_in_only = pytest.mark.skipif(ON_GPU, reason="tests the stand-in driver, or needs its knobs")


def emulated(items, stride, first=0):
    """Those that CUDA runs. The emulator is slow to build for, so it gets a sample."""
    return list(items) if ON_GPU else effort.sample(items, stride, first)


def _require_cuda() -> None:
    if reason := lack(to_run=True):
        (pytest.fail if _MUST_RUN else pytest.skip)(reason)


def cuda_device() -> CudaDevice:
    """Device 0. Call this before anything else opens CUDA in the process."""
    _require_cuda()
    if not ON_GPU:
        builds.load_driver()
        # The stand-in cannot be unloaded, and the device "auto" must not choose it in other tests.
        devices._has_cuda_driver = lambda: False
    return open_device()


def load_emulated(
    kernels: Sequence[Kernel],
    *,
    tiny_tiles: bool = False,
    checked: bool = False,
    nvcc: bool = False,
) -> Module:
    """The kernels, ready to run. It may be called from several threads, to build in parallel.

    `checked` shuffles threads and blocks, and checks bounds, races and undefined behaviour. `nvcc`
    also builds the real cubin and loads that, which is slower and on the stand-in shows only that
    it builds. A fault that the emulator finds is sticky, so later tests in the process fail too.
    """
    return load_text(codegen_cuda.render(kernels, tiny_tiles), checked=checked, nvcc=nvcc)


_loading = threading.Lock()


def load_text(text: str, *, checked: bool = False, nvcc: bool = False) -> Module:
    device = cuda_device()
    if ON_GPU:
        return device.load(codegen_cuda.build(text, [device.arch]))
    if nvcc:
        return load_code(codegen_cuda.build(text, [device.arch]), checked=checked)
    placeholder = f"// Stands for {builds.build_twin(text, checked).name}".encode()
    return load_code(NativeCode("cuda", {SOURCE: text.encode(), PTX: placeholder}), checked=checked)


def load_code(code: NativeCode, *, checked: bool = False) -> Module:
    """Code that is already built, such as an artifact's."""
    device = cuda_device()
    if ON_GPU:
        return device.load(code)
    twin = builds.build_twin(code.files[SOURCE].decode(), checked)
    for name, image in code.files.items():
        if name.endswith((".cubin", ".ptx")):
            builds.file_twin(twin, image)
    with _loading:
        os.environ["CUEMU_TWINS"] = str(twin.parent)
        return device.load(code)


_COUNTS = (
    # Calls of the driver. A wait counts only if the host could not know that the work had ended.
    *("launches", "waits", "copies", "fills"),
    # Bytes copied, and those of them that no wait put after the latest launch.
    *("to_device", "to_host", "within_device"),
    *("to_device_beside_kernels", "to_host_beside_kernels"),
    # Of checked twins in device memory: the warps' requests, the 32-byte sectors that those touch,
    # and the fewest that could hold their bytes.
    *("loads", "load_sectors", "least_load_sectors"),
    *("stores", "store_sectors", "least_store_sectors"),
    *("atomics", "bytes_read", "bytes_written"),  # A sector counts once in each launch.
)


@contextmanager
def counting() -> Iterator[SimpleNamespace]:
    """Once the block has ended, it has the stand-in's count of each of `_COUNTS` for that block."""
    driver, spent = builds.load_driver(), SimpleNamespace()
    before = {name: driver.cuemu_count(name.encode()) for name in _COUNTS}
    driver.cuemu_meter(True)
    try:
        yield spent
    finally:
        driver.cuemu_meter(False)
    vars(spent).update({x: driver.cuemu_count(x.encode()) - n for x, n in before.items()})


def child_environment(*, checked: bool = False, **settings: str) -> dict[str, str]:
    """For a child process, such as `snesl run --device cuda`, that compiles and runs for itself.

    `settings` are more variables; docs/testing.md lists the stand-in's.
    """
    _require_cuda()
    return {**os.environ, **({} if ON_GPU else builds.stand_in_variables(checked)), **settings}

"""The CPU: kernels in a shared object, called through ctypes, on a pool of threads."""

from __future__ import annotations

import ctypes
import hashlib
import os
import struct
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.devices.base import (
    CONTEXT_WORDS,
    PROGRESS_WORDS,
    Buffer,
    Cue,
    Fault,
    Launcher,
    NativeCode,
    Round,
    launch_words,
    state_words,
)
from snesl_runtime.devices.cpu_replay import Ready, replay
from snesl_runtime.devices.host_memory import Allocation
from snesl_runtime.devices.processor import KERNELS, POOL, features, usable_cores
from snesl_runtime.disk import no_temporary_room
from snesl_runtime.errors import InputError, RunError
from snesl_runtime.plan import Step

_CANCELLED, _ROW_LENGTH = 6, 7  # Words of the context.
_WORKERS_WORDS, _IS_TORN = 11, 2  # Of `Workers` in include/cpu/threads.hpp.
_OBJECT_HEAD = object.__basicsize__
_Context, _Workers = ctypes.c_int64 * CONTEXT_WORDS, ctypes.c_int64 * _WORKERS_WORDS
_Entrance = Callable[[Any, object, object], object]

# Loading is for good, and all programs share the threads of one pool. So this is the process's.
_LIBRARIES: dict[bytes, ctypes.CDLL] = {}


def open_device(threads: int | None = None) -> CpuDevice:
    return CpuDevice(threads or usable_cores())


class CpuDevice:
    name = "cpu"
    reads_host_memory = True
    keeper = None
    auto_chunk = 1 << 19
    auto_window = 1 << 22

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def load(self, code: NativeCode) -> CpuModule:
        if missing := sorted(set(code.needs) - features()):
            raise InputError(
                f"the program was compiled for a machine with {', '.join(missing)}, "
                "which this one lacks; compile it again here"
            )
        return CpuModule(self, _library(code.files[KERNELS]), _library(code.files[POOL]))


def _library(image: bytes) -> ctypes.CDLL:
    digest = hashlib.sha256(image).digest()
    if digest not in _LIBRARIES:
        try:
            _LIBRARIES[digest] = _load(image)
        except OSError as error:
            raise InputError(f"cannot load the program's native code: {error}") from None
    return _LIBRARIES[digest]


def _load(image: bytes) -> ctypes.CDLL:
    # The loader knows a library by its path, so the name must never come back with other contents.
    prefix = f"snesl-{os.getpid()}-{len(_LIBRARIES)}-"
    with ExitStack() as stack:
        try:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=prefix)), "code.so")
            path.write_bytes(image)
        except OSError as error:
            raise no_temporary_room("the program's native code", len(image), error) from None
        return ctypes.CDLL(str(path))


def _address_in_object(array: Array) -> int:
    """What NumPy's C interface reads: the first field. `array.ctypes` takes ten times as long."""
    return _word_at(id(array) + _OBJECT_HEAD).value


_word_at, _sample = ctypes.c_size_t.from_address, np.empty(1)
_address_of: Callable[[Array], int] = (
    _address_in_object
    if sys.implementation.name == "cpython" and _address_in_object(_sample) == _sample.ctypes.data
    else lambda array: array.ctypes.data
)


class _InPlace:
    __slots__ = ("_array", "address")

    def __init__(self, array: Array) -> None:
        self._array = array = np.asarray(array)  # It may have been on a GPU.
        self.address = _address_of(array)


@dataclass(frozen=True, slots=True)
class _Kernel:
    """A native function, and the layout of the words that hold its `Launch`, then its `State`."""

    function: Any
    words: type[ctypes.Array[ctypes.c_int64]]
    pack: Callable[..., None]
    state: int
    progress: slice


@dataclass(frozen=True)
class CpuModule:
    device: CpuDevice
    kernels: ctypes.CDLL
    pool: ctypes.CDLL
    _kernels: dict[str, _Kernel] = field(default_factory=dict, init=False)

    @cached_property
    def pool_run(self) -> int:
        return ctypes.cast(self.pool.snesl_pool_run, ctypes.c_void_p).value or 0

    @cached_property
    def host_calls(self) -> ctypes.PyDLL:
        """The pool, for calls that keep Python's lock and may raise."""
        return ctypes.PyDLL("", handle=self.pool._handle)

    @cached_property
    def enter(self) -> _Entrance:
        """`snesl_call` in include/cpu/interrupts.hpp, or the nearest that format version 2 has."""
        pool = self.pool
        if hasattr(pool, "snesl_call"):
            return self.host_calls.snesl_call
        return lambda kernel, launch, flag: (
            pool.snesl_call_interruptibly(kernel, launch, flag) if flag else kernel(launch)
        )

    def call(self) -> CpuCall:
        return CpuCall(self)

    def kernel(self, step: Step) -> _Kernel:
        if step.kernel not in self._kernels:
            function = getattr(self.kernels, step.kernel)
            function.restype = None
            state = launch_words(step)
            self._kernels[step.kernel] = _Kernel(
                function,
                ctypes.c_int64 * (state + state_words(step)),
                struct.Struct(f"{state}q").pack_into,
                state,
                slice(state, state + PROGRESS_WORDS + step.marks),
            )
        return self._kernels[step.kernel]


class CpuCall:
    adopt, allocate = _InPlace, Allocation

    def __init__(self, module: CpuModule) -> None:
        self._module = module
        self._context = _Context()
        self._workers = _Workers(module.pool_run, module.device.threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """It holds nothing that must be closed."""

    def holds(self, array: Array) -> bool:
        return False

    def write(self, target: Buffer, offset: int, array: Array) -> None:
        array = np.asarray(array)
        ctypes.memmove(target.address + offset, _address_of(array), array.nbytes)

    def read(self, source: Buffer, offset: int, array: Array) -> None:
        ctypes.memmove(_address_of(array), source.address + offset, array.nbytes)

    def copy(self, target: Buffer, to: int, source: Buffer, start: int, size: int) -> None:
        ctypes.memmove(target.address + to, source.address + start, size)

    def prepare(self, step: Step, window: int) -> Launcher:
        kernel = self._module.kernel(step)
        function, pack, progress = kernel.function, kernel.pack, kernel.progress
        words, enter = kernel.words(), self._entrance(step)
        state = ctypes.addressof(words) + 8 * kernel.state

        def run(arguments: Sequence[int]) -> Sequence[int]:
            context, workers = ctypes.addressof(self._context), ctypes.addressof(self._workers)
            pack(words, 0, context, state, workers, *arguments)
            enter(function, words, None)
            return words[progress]

        return run

    def replay(self, rounds: Sequence[Round]) -> int:
        run: Any = getattr(self._module.pool, "snesl_replay", None)
        if run is None:  # The pool of format version 2 leaves every round to the host.
            return 0
        enter = self._entrance(*(cue.step for cue in rounds[0].cues))
        context = ctypes.addressof(self._context)
        count = replay(rounds, self._ready, context, lambda tape: enter(run, tape, None))
        self._context[:] = [0] * CONTEXT_WORDS
        self._workers[_IS_TORN:] = [0] * (len(self._workers) - _IS_TORN)
        return count

    def _ready(self, cue: Cue) -> Ready:
        kernel = self._module.kernel(cue.step)
        words = kernel.words()
        context, start, workers = map(ctypes.addressof, (self._context, words, self._workers))
        kernel.pack(words, 0, context, start + 8 * kernel.state, workers, *cue.words)
        return Ready(kernel.function, words)

    def _entrance(self, *steps: Step) -> _Entrance:
        module = self._module
        enter = module.enter
        for step in steps:
            if step.may_run_long:
                return partial(self._cancellably, module.enter)
            if step.has_long_folds:
                enter = partial(self._cancellably, module.host_calls.snesl_call_bounded)
        return enter

    def _cancellably(self, enter: _Entrance, kernel: Any, launch: object, _flag: object) -> None:
        """A cancelled window leaves no trace, so it runs again if the signal's handler returns."""
        if threading.current_thread() is not threading.main_thread():
            enter(kernel, launch, None)
            return
        context = self._context
        while True:
            enter(kernel, launch, ctypes.byref(context, 8 * _CANCELLED))
            if not context[_CANCELLED]:
                return
            if self._workers[_IS_TORN]:
                raise RunError("a signal interrupted a loop in the operator of `reduce_by_index`")
            context[:] = [0] * CONTEXT_WORDS

    def cancel(self) -> None:
        """From another thread. The launch under way ends soon, and its results are worthless."""
        self._context[_CANCELLED] = 1

    def row_length(self) -> int:
        """In the last launch, if all its rows have one length."""
        return int(self._context[_ROW_LENGTH])

    def fault(self) -> Fault | None:
        context = self._context
        return Fault(context[0], tuple(context[1:4])) if context[0] else None

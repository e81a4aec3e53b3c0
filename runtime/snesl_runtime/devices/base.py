"""What the scheduler needs of a device: allocate, copy, launch, and read counts back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from snesl_runtime.plan import Step

if TYPE_CHECKING:  # Compiling needs no NumPy.
    from snesl_runtime.columns import Array
    from snesl_runtime.devices.resident import DeviceArray

# Sizes, in 64-bit words, of the structures in include/common/kernel.hpp.
CONTEXT_WORDS = 8
PROGRESS_WORDS = 3
POINTER_WORDS = 3  # With which a `Launch` starts. The device fills them in.
PORT_WORDS = 3  # An address, a limit and a watermark.
# The places of the words of a `Launch` after those pointers.
ROW_LIMIT, ROW_ROOM, ELEMENT_LIMIT, AHEAD_LIMIT, WINDOW, FIRST_PORT = range(6)


@dataclass(frozen=True, slots=True)
class NativeCode:
    """What a back end builds and its device loads."""

    target: str  # "cpu" or "cuda".
    files: Mapping[str, bytes]
    needs: tuple[str, ...] = ()  # Processor features.


@dataclass(frozen=True, slots=True)
class Fault:
    site: int
    values: tuple[int, ...]


class Buffer(Protocol):
    """Device memory, which is given back when the last reference to it goes."""

    @property
    def address(self) -> int: ...


# Takes the words of a `Launch` from `row_limit` on, the ports included. Gives the step's progress:
# row, position, whether it stopped with work left, and its marks.
Launcher = Callable[[Sequence[int]], Sequence[int]]


@dataclass(frozen=True, slots=True)
class Cue:
    """The first launch of a step, as it was once made: what its launcher took, and gave."""

    step: Step
    window: int
    words: Sequence[int]
    progress: Sequence[int]


@dataclass(frozen=True, slots=True)
class Round:
    cues: Sequence[Cue]  # At least one.
    go: int  # The address of a byte that is 0 once they have run, if no round follows.


class Call(Protocol):
    """One run of one program. Its operations take effect in the order in which they are made.

    Offsets and sizes are in bytes, and no size is 0.
    """

    def allocate(self, size: int) -> Buffer: ...

    def adopt(self, array: Array) -> Buffer:
        """A contiguous array as read-only device memory: itself where it can be, else a copy."""

    def holds(self, array: Array) -> bool:
        """Whether the array is a `DeviceArray` in this device's own memory."""

    def write(self, target: Buffer, offset: int, array: Array) -> None:
        """The array may change as soon as this returns."""

    def read(self, source: Buffer, offset: int, array: Array) -> None:
        """Fills the array before it returns."""

    def copy(self, target: Buffer, to: int, source: Buffer, start: int, size: int) -> None:
        """The two ranges do not overlap."""

    def prepare(self, step: Step, window: int) -> Launcher:
        """Gives the step a zeroed state. No launch of it has a larger window."""

    def fault(self) -> Fault | None:
        """The check that failed in the last launch, if one did."""

    def replay(self, rounds: Sequence[Round]) -> int:
        """Makes these rounds in a cycle, and gives the number that it has made whole.

        It stops after one that has none to follow, and may stop sooner. It must stop at a launch
        that fails or makes other progress than its cue's; that leaves no fault.
        """


class Module(Protocol):
    """Native code, loaded on a device."""

    @property
    def device(self) -> Device: ...

    def call(self) -> AbstractContextManager[Call]: ...


class Home(Protocol):
    """The device that holds an array."""

    @property
    def name(self) -> str: ...

    @property
    def index(self) -> int: ...

    def fetch(self, address: int, array: Array) -> None:
        """Fills a contiguous array."""

    def lend(self, owner: object) -> None:
        """Another library may use that memory from now on, on streams of its own."""

    def duplicate(self, array: DeviceArray) -> DeviceArray: ...


class Keeper(Home, Protocol):
    """A device with memory of its own, where results can stay."""

    def room_for_results(self) -> int:
        """The bytes that one more result may take."""

    def finish(self) -> None:
        """Waits for all its work."""


class Device(Protocol):
    @property
    def name(self) -> str:
        """As `--stats` reports it: "cpu", "cuda:0"."""

    @property
    def reads_host_memory(self) -> bool:
        """Whether `adopt` is free, so that sequences in memory need not go through a queue."""

    @property
    def keeper(self) -> Keeper | None: ...

    @property
    def auto_chunk(self) -> int: ...

    @property
    def auto_window(self) -> int:
        """The window that goes with `auto_chunk`, for kernels that no queue holds back."""

    def load(self, code: NativeCode) -> Module: ...


def limit_word(port_number: int) -> int:
    """The place of a port's limit. Its watermark comes next."""
    return FIRST_PORT + PORT_WORDS * port_number + 1


def launch_words(step: Step) -> int:
    """The size of a step's `Launch`."""
    return POINTER_WORDS + FIRST_PORT + PORT_WORDS * (len(step.inputs) + len(step.outputs))


def state_words(step: Step) -> int:
    """The size of a step's `State`, which has room for one mark and one word of fold at least."""
    return PROGRESS_WORDS + max(step.marks, 1) + max(-(-step.fold_bytes // 8), 1)

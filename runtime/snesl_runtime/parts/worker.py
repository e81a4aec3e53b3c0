"""What a Dask worker runs. As a program, it is one of the workers of `--cluster local:N`."""

from __future__ import annotations

import os
import sys
import threading
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from snesl_runtime.artifact import parse_artifact
from snesl_runtime.columns import Column
from snesl_runtime.devices import choose_device, target_of
from snesl_runtime.devices.processor import features
from snesl_runtime.devices.resident import on_host
from snesl_runtime.engine import ArtifactEngine
from snesl_runtime.errors import InputError
from snesl_runtime.layout import size_in_bytes
from snesl_runtime.options import Options
from snesl_runtime.parts.executor import Hardware, Partial, combined, run_part
from snesl_runtime.parts.held import mapped
from snesl_runtime.parts.stages import Divided
from snesl_runtime.parts.stopping import Stop, Stopped

# For the scheduler and each worker: no dashboard, and nothing else served by HTTP.
LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "dashboard": False,
    "dashboard_address": "127.0.0.1:0",
}
_KEPT_PROGRAMS = 16
_SECONDS_BETWEEN_LOOKS = 0.1


@dataclass(frozen=True, slots=True)
class Parcel:
    """An artifact, and how to run it."""

    key: str  # Another for each.
    data: bytes = field(compare=False, repr=False)
    name: str = field(compare=False)
    options: Options = field(compare=False)


@dataclass(frozen=True, slots=True)
class Sent:
    """Keeps Dask from looking inside a column."""

    column: Column

    def __sizeof__(self) -> int:
        """By this Dask weighs moving it, and spills it when a worker is short of memory."""
        return size_in_bytes(self.column)


def hold(value: Parcel | Sent) -> Parcel | Sent:
    """As a task, so that its value is sent once to each worker, and outlives any of them."""
    return replace(value, column=_aligned(value.column)) if isinstance(value, Sent) else value


def hardware(device_name: str) -> Hardware:
    device: Any = choose_device(device_name, 1, lambda _: True)
    target = target_of(device)
    return Hardware(target, frozenset([device.arch] if target == "cuda" else features()))


def part(parcel: Parcel, stage: Divided, *given: Any) -> Partial:
    """Dask only marks a running task as cancelled, and has no public way to tell. So a thread
    watches the worker's own record of it."""
    from distributed import Reschedule, get_worker

    worker, stop, has_ended = get_worker(), Stop(), threading.Event()
    task = worker.state.tasks[worker.get_current_task()]

    def watch() -> None:
        while not has_ended.wait(_SECONDS_BETWEEN_LOOKS):
            if task.state == "cancelled":
                stop.set()

    routine = _engine(parcel).prepare(stage.part.routine)
    threading.Thread(target=watch, daemon=True).start()
    try:
        return _to_send(run_part(routine, stage, list(map(_opened, given)), stop))
    except Stopped:
        raise Reschedule from None  # It runs again only if the scheduler wants it after all.
    finally:
        has_ended.set()


def combine(parcel: Parcel, stage: Divided, count: int, *given: Any) -> Partial:
    partials, copies = list(map(received, given[:count])), list(map(_opened, given[count:]))
    return _to_send(combined(_engine(parcel).prepare, stage, partials, copies))


def received(partial: Partial) -> Partial:
    folded, appended = (tuple(map(_aligned, x)) for x in (partial.folded, partial.appended))
    return replace(partial, folded=folded, appended=appended)


def _to_send(partial: Partial) -> Partial:
    return replace(partial, folded=tuple(map(on_host, partial.folded)))


def _opened(value: Any) -> Any:
    return _aligned(value.column) if isinstance(value, Sent) else value


def _aligned(column: Column) -> Column:
    """An array that has crossed the network may lie anywhere in its message."""
    return mapped(lambda array: np.require(array, requirements=["C", "A"]), column)


@lru_cache(_KEPT_PROGRAMS)
def _engine(parcel: Parcel) -> ArtifactEngine:
    try:
        return ArtifactEngine(parse_artifact(parcel.data, parcel.name), parcel.name, parcel.options)
    except InputError as error:
        raise InputError(f"on the worker {os.uname().nodename}: {error}") from None


def _serve(scheduler: str) -> None:
    import asyncio

    import dask
    from distributed import Worker

    def end_with_the_driver() -> None:
        sys.stdin.buffer.read()
        os._exit(0)

    async def work() -> None:
        async with Worker(scheduler, nthreads=1, memory_limit=0, **LOOPBACK) as worker:
            await worker.finished()

    threading.Thread(target=end_with_the_driver, daemon=True).start()
    quiet = {"distributed.worker.http.routes": [], "distributed.worker.profile.enabled": False}
    with dask.config.set(quiet):
        asyncio.run(work())
    os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1])

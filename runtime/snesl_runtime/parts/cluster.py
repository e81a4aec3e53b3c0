"""A Dask cluster. Each part and each join is a task, which Dask runs again if its worker dies."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from snesl_runtime.artifact import Artifact, packed
from snesl_runtime.devices.processor import usable_cores
from snesl_runtime.devices.resident import on_host
from snesl_runtime.options import Options
from snesl_runtime.parts import worker
from snesl_runtime.parts.connection import Connection, has_failed
from snesl_runtime.parts.executor import Given, Hardware, Partial, Task
from snesl_runtime.parts.held import Held, has_lists
from snesl_runtime.parts.stages import Divided
from snesl_runtime.streamed.kinds import Argument


class Cluster:
    shares_per_place = 16

    def __init__(self, options: Options) -> None:
        self._connection = Connection(options.cluster)
        self.name, self._count = self._connection.name, self._connection.local_count
        threads = max(usable_cores() // self._count, 1) if self._count else 1
        self._options = replace(options, cluster=None, threads=options.threads or threads)

    def width(self) -> int:
        return max(self._threads(), 1)

    def warnings(self) -> list[str]:
        """A cluster may start workers once it has tasks, so having none is no error."""
        note = f"snesl: warning: the cluster {self.name} has no workers, so this waits for one"
        return [] if self._threads() else [note]

    def _threads(self) -> int:
        return self._count or sum(self._connection.threads().values())

    def hardware(self) -> set[Hardware]:
        if self._count:
            return {worker.hardware(self._options.device)}
        return set(self._connection.on_each(worker.hardware, self._options.device))

    def load(self, artifact: Artifact, name: str) -> _Places:
        parcel = worker.Parcel(uuid.uuid4().hex, packed(artifact), name, self._options)
        return _Places(self._connection, parcel)


@dataclass(frozen=True, slots=True)
class _Task:
    connection: Connection
    future: Any

    def wait(self) -> None:
        self.connection.wait(self.future)

    def result(self) -> Partial:
        return worker.received(self.connection.fetch(self.future))

    def cancel(self) -> None:
        with suppress(Exception):  # The cluster itself may be what failed.
            self.future.release()


class _Places:
    def __init__(self, connection: Connection, parcel: worker.Parcel) -> None:
        self._connection, self._parcel = connection, parcel
        self._sent_parcel = connection.submit(worker.hold, parcel)
        self._turns: list[str] = []  # The address of a worker, once for each of its threads.

    def at_home(self, held: Held) -> Argument:
        return held.argument()

    def part(self, stage: Divided, arguments: Sequence[Given], number: int) -> Task:
        near = self._worker_for(number)
        return self._task(worker.part, stage, *(self._sent(x, near) for x in arguments), near=near)

    def combine(self, stage: Divided, tasks: Sequence[Any], copies: Sequence[Held]) -> Task:
        futures = [task.future for task in tasks]
        return self._task(worker.combine, stage, len(tasks), *futures, *map(self._sent, copies))

    def _worker_for(self, number: int) -> str | None:
        """Left to itself, Dask gives a few parts all to the worker that has the program, and others
        steal them only once a second. Workers come and go, so each round of turns asks again."""
        turns = self._turns
        if not turns or number % len(turns) == 0:
            threads = self._connection.threads()
            in_turn = sorted((i, address) for address, n in threads.items() for i in range(n))
            turns = self._turns = [address for _, address in in_turn]
        return turns[number % len(turns)] if turns else None

    def _task(self, function: Any, *arguments: object, near: str | None = None) -> Task:
        connection = self._connection
        if has_failed(self._sent_parcel):  # As it has once the cluster is restarted.
            self._sent_parcel = connection.submit(worker.hold, self._parcel)
        future = connection.submit(function, self._sent_parcel, *arguments, near=near)
        return _Task(connection, future)

    def _sent(self, given: Given, near: str | None = None) -> object:
        if not isinstance(given, Held):
            return given
        sent = worker.Sent(on_host(given.column))
        if not (given.is_reused and has_lists(sent.column)):
            return sent
        return given.made("cluster", lambda: self._connection.submit(worker.hold, sent, near=near))

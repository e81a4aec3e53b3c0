"""A Dask cluster. Each part and each join is a task, which Dask runs again if its worker dies."""

from __future__ import annotations

import threading
import uuid
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import distributed

from snesl_runtime.arguments.kinds import Argument
from snesl_runtime.artifact import Artifact, packed
from snesl_runtime.devices.processor import usable_cores
from snesl_runtime.devices.resident import on_host
from snesl_runtime.errors import Error, InputError, RunError
from snesl_runtime.options import Options, local_workers
from snesl_runtime.parts import worker
from snesl_runtime.parts.executor import Given, Hardware, Partial, Task
from snesl_runtime.parts.held import Held, has_lists
from snesl_runtime.parts.local_cluster import LocalWorkers
from snesl_runtime.parts.stages import Divided

CONNECT_SECONDS = 5
_SECONDS_BETWEEN_LOOKS = 0.5
_NEEDS = "its scheduler and its workers need snesl_runtime, of this version"

# A vector is sent as a task so that it can be sent again. Dask would rather have it scattered.
warnings.filterwarnings("ignore", "Sending large graph", module="distributed")


class Cluster:
    shares_per_place = 16

    def __init__(self, options: Options) -> None:
        """Workers of its own are started when there is first something to divide."""
        where = options.cluster
        self._count = local_workers(where)
        self._local: LocalWorkers | None = None
        self._starting = threading.Lock()
        self._client: Any = where
        if not self._count and not isinstance(where, distributed.Client):
            self._client = _connect(where)
        self.name = where if isinstance(where, str) else _address_of(self._client)
        threads = max(usable_cores() // self._count, 1) if self._count else 1
        self._options = replace(options, cluster=None, threads=options.threads or threads)

    @property
    def client(self) -> Any:
        with self._starting:
            if self._count and self._local is None:
                self._local = LocalWorkers(self._count)
                self._client = self._local.client
        return self._client

    def width(self) -> int:
        return max(self._threads(), 1)

    def warnings(self) -> list[str]:
        """A cluster may start workers once it has tasks, so having none is no error."""
        note = f"snesl: warning: the cluster {self.name} has no workers, so this waits for one"
        return [] if self._threads() else [note]

    def _threads(self) -> int:
        if self._count:
            return self._count
        with self.asking():
            return int(sum(self.client.nthreads().values()))

    def hardware(self) -> set[Hardware]:
        if self._count:
            return {worker.hardware(self._options.device)}
        with self.asking():
            return set(self.client.run(worker.hardware, self._options.device).values())

    def load(self, artifact: Artifact, name: str) -> _Places:
        parcel = worker.Parcel(uuid.uuid4().hex, packed(artifact), name, self._options)
        return _Places(self, self.submit(worker.hold, parcel))

    def submit(self, function: Any, *arguments: object) -> Any:
        key = f"snesl-{function.__name__}-{uuid.uuid4().hex}"
        with self.asking():
            return self.client.submit(function, *arguments, key=key)

    def wait(self, future: Any) -> None:
        with self.asking():
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(_SECONDS_BETWEEN_LOOKS)
                if self._local:
                    self._local.revive()
            if future.status != "finished" and future.status != "lost":
                future.result()

    @contextmanager
    def asking(self) -> Iterator[None]:
        """What snesl reports on a worker stays as it is, and Dask's own failures are explained."""
        try:
            yield
        except Error as error:
            raise (InputError if isinstance(error, InputError) else RunError)(str(error)) from None
        except distributed.KilledWorker:
            raise RunError(
                f"on the cluster {self.name}, each worker that ran one of the parts died; "
                "it may be short of memory"
            ) from None
        except (CancelledError, OSError) as error:
            raise InputError(f"lost the cluster {self.name}: {_gist(error)}") from None
        except MemoryError:
            raise RunError(f"a worker of the cluster {self.name} is out of memory") from None
        except Exception as error:  # Dask has no one error for a closed client or a bad task.
            hint = "" if self._client.status != "running" else f"; {_NEEDS}"
            raise InputError(f"the cluster {self.name} failed: {_gist(error)}{hint}") from None


def _connect(where: object) -> Any:
    try:
        return distributed.Client(where, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise InputError(
            f"cannot reach a Dask scheduler at {where} within {CONNECT_SECONDS} s; "
            "check the address, and for tls:// the certificates"
        ) from None
    except Exception as error:  # Dask has no one error for a bad address.
        raise InputError(
            f"cannot use the cluster {where}: {_gist(error)}; give local:N, an address such as "
            "tcp://host:8786, or in Python a Dask client"
        ) from None


def _address_of(client: Any) -> str:
    if client.asynchronous or client.scheduler is None:
        raise InputError("the Dask client must be open, and not asynchronous")
    return str(client.scheduler.address)


def _gist(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


@dataclass(frozen=True, slots=True)
class _Task:
    cluster: Cluster
    future: Any

    def wait(self) -> None:
        self.cluster.wait(self.future)

    def result(self) -> Partial:
        while True:  # It may be lost after it is made, and must then be waited for again.
            self.wait()
            with self.cluster.asking(), suppress(TimeoutError):
                return worker.received(self.future.result(_SECONDS_BETWEEN_LOOKS))

    def cancel(self) -> None:
        with suppress(Exception):  # The cluster itself may be what failed.
            self.future.release()


@dataclass(frozen=True, slots=True)
class _Places:
    cluster: Cluster
    parcel: Any

    def at_home(self, held: Held) -> Argument:
        return held.argument()

    def part(self, stage: Divided, arguments: Sequence[Given], number: int) -> Task:
        return self._task(worker.part, stage, *map(self._sent, arguments))

    def combine(self, stage: Divided, tasks: Sequence[Any], copies: Sequence[Held]) -> Task:
        futures = [task.future for task in tasks]
        return self._task(worker.combine, stage, len(tasks), *futures, *map(self._sent, copies))

    def _task(self, function: Any, *arguments: object) -> Task:
        return _Task(self.cluster, self.cluster.submit(function, self.parcel, *arguments))

    def _sent(self, given: Given) -> object:
        if not isinstance(given, Held):
            return given
        sent = worker.Sent(on_host(given.column))
        if not (given.is_reused and has_lists(sent.column)):
            return sent
        return given.made("cluster", lambda: self.cluster.submit(worker.hold, sent))

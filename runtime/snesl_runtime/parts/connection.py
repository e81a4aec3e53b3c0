"""The driver's line to a Dask scheduler: opening it, waiting on it, and explaining its failures."""

from __future__ import annotations

import asyncio
import os
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from typing import Any

import dask
import distributed

from snesl_runtime.errors import Error, InputError, RunError
from snesl_runtime.forks import ForkSafeLock
from snesl_runtime.options import local_workers
from snesl_runtime.parts.local_cluster import LocalWorkers

CONNECT_SECONDS = 5
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_WHILE_STARTING = 0.02
_NEEDS = "its scheduler and its workers need snesl_runtime, of this version"
# A vector is sent as a task so that it can be sent again. Dask would rather have it scattered.
_NO_SIZE_WARNING = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
_configuring = ForkSafeLock()  # Dask's settings belong to the whole process.


class Connection:
    """What it opens is closed when it is dropped. A client that it is given is left open."""

    def __init__(self, where: object) -> None:
        """Workers of its own are started when there is first something to divide."""
        self.local_count = local_workers(where)
        self._local: LocalWorkers | None = None
        self._starting, self._process = threading.Lock(), os.getpid()
        self._client: Any = where
        if not self.local_count and not isinstance(where, distributed.Client):
            self._client = _connect(where)
            self._owns(self._client.close)
        self.name = where if isinstance(where, str) else _address_of(self._client)

    def threads(self) -> dict[str, int]:
        """Of each worker, by its address."""
        with self._asking() as client:
            while len(found := dict(client.nthreads())) < (self.local_count or 0):
                self._revive()
                time.sleep(_SECONDS_WHILE_STARTING)
            return found

    def on_each(self, function: Callable[..., object], *arguments: object) -> list[Any]:
        """The answers of the workers, less those that leave meanwhile."""
        with self._asking() as client:
            answers = client.run(function, *arguments, on_error="return").values()
            answers = [answer for answer in answers if not isinstance(answer, OSError)]
            for answer in answers:
                if isinstance(answer, Exception):
                    raise answer
            return answers

    def submit(self, function: Any, *arguments: object, near: str | None = None) -> Any:
        """Another worker takes the task if the one that it is `near` is gone or busy."""
        key = f"snesl-{function.__name__}-{uuid.uuid4().hex}"
        with self._asking() as client, _configuring(), dask.config.set(_NO_SIZE_WARNING):
            return client.submit(
                function, *arguments, key=key, workers=near, allow_other_workers=bool(near)
            )

    def wait(self, future: Any) -> None:
        with self._asking():
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(_SECONDS_BETWEEN_LOOKS)
                self._revive()
            _raise_failure(future)

    def fetch(self, future: Any) -> Any:
        """`Future.result` with a time limit would abandon a longer transfer, and with none it would
        wait for ever on a result that is lost with the last local worker."""
        with self._asking() as client:
            gathering = client.gather(future, asynchronous=True)
            fetching = asyncio.run_coroutine_threadsafe(gathering, client.loop.asyncio_loop)
            while not futures.wait([fetching], _SECONDS_BETWEEN_LOOKS).done:
                self._revive()
                _raise_failure(future)
            return fetching.result()

    def _revive(self) -> None:
        if self._local:
            self._local.revive()

    def _owns(self, close: Callable[[], object]) -> None:
        weakref.finalize(self, _close, self._client, close, self._process)

    def _started(self) -> Any:
        with self._starting:
            if self.local_count and self._local is None:
                self._local = LocalWorkers(self.local_count)
                self._client = self._local.client
                self._owns(self._local.close)
        return self._client

    @contextmanager
    def _asking(self) -> Iterator[Any]:
        """Gives the client. What snesl reports on a worker stays as it is, and Dask's own failures
        are explained."""
        if os.getpid() != self._process:  # The thread that would answer is in the parent.
            raise InputError(
                f"a child of `fork` cannot use its parent's connection to the cluster {self.name}; "
                "start children with `spawn`"
            )
        if getattr(self._client, "status", None) == "closed":
            raise InputError(f"lost the cluster {self.name}: its client is closed")
        try:
            yield self._started()
        except Error as error:
            raise (InputError if isinstance(error, InputError) else RunError)(str(error)) from None
        except distributed.KilledWorker:
            raise RunError(
                f"on the cluster {self.name}, each worker that ran one of the parts died; "
                "it may be short of memory"
            ) from None
        except (futures.CancelledError, OSError) as error:
            raise InputError(f"lost the cluster {self.name}: {_gist(error)}") from None
        except MemoryError:
            raise RunError(f"a worker of the cluster {self.name} is out of memory") from None
        except Exception as error:  # Dask has no one error for a closed client or a bad task.
            hint = f"; {_NEEDS}" if getattr(self._client, "status", None) == "running" else ""
            raise InputError(f"the cluster {self.name} failed: {_gist(error)}{hint}") from None


def has_failed(future: Any) -> bool:
    """For good: one that is only lost is made again."""
    return future.status in ("error", "cancelled")


def _raise_failure(future: Any) -> None:
    if has_failed(future):
        future.result()


def _close(client: Any, close: Callable[[], object], owner: int) -> None:
    if os.getpid() != owner:
        return
    if client.asynchronous:  # The collector has run on the client's thread, which cannot wait.
        threading.Thread(target=close).start()
    else:
        close()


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

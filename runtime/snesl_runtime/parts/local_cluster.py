"""A scheduler in this process and workers in others, all on loopback."""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import dask
import distributed

import snesl_runtime
from snesl_runtime.errors import InputError
from snesl_runtime.parts.worker import LOOPBACK

_LOG_BYTES = 2000
# A site's settings for its shared clusters might close this one between two calls.
_SETTINGS: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.idle-timeout": None,
}


class LocalWorkers:
    """They end with `close`, or when this process ends in any way."""

    def __init__(self, count: int) -> None:
        self._stack, self._lock = ExitStack(), threading.Lock()
        self._folder = self._stack.enter_context(
            tempfile.TemporaryDirectory(prefix="snesl-workers-", ignore_cleanup_errors=True)
        )
        self._log = self._stack.enter_context(Path(self._folder, "log").open("a+b"))  # noqa: SIM115
        with dask.config.set(_SETTINGS):
            cluster = distributed.LocalCluster(
                n_workers=0,
                host=LOOPBACK["host"],
                dashboard_address=LOOPBACK["dashboard_address"],
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        self._stack.callback(cluster.close)
        self._address: str = cluster.scheduler_address
        self.processes = [self._start() for _ in range(count)]
        self._stack.callback(_end, self.processes)
        self.client: Any = distributed.Client(cluster, set_as_default=False)
        self._stack.callback(self.client.close)

    def close(self) -> None:
        self._stack.close()

    def revive(self) -> None:
        """Starts a worker for each that was killed. One that ended by itself would do so again."""
        with self._lock:
            for number, process in enumerate(self.processes):
                if (status := process.poll()) is None:
                    continue
                if status > 0:
                    log = Path(self._log.name).read_bytes()[-_LOG_BYTES:].decode(errors="replace")
                    reason = log.strip().rpartition("\n")[2]
                    raise InputError(f"a local worker could not run: {reason}")
                _end([process])
                self.processes[number] = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        path = [str(Path(snesl_runtime.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, path)),
            "DASK_TEMPORARY_DIRECTORY": self._folder,
            "OPENBLAS_NUM_THREADS": "1",
        }
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "snesl_runtime.parts.worker", self._address],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            process_group=0,  # Ctrl-C is for the driver, which then cancels their tasks.
        )


def _end(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.kill()
        process.communicate()

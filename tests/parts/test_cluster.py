"""Real worker processes on loopback."""

import gzip
import os
import platform
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import dask
import distributed
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import snesl
from snesl import spreading
from snesl.codegen_cpu.architectures import ARCHITECTURES
from snesl_runtime.devices.processor import features
from snesl_runtime.options import checked_options
from snesl_runtime.parts import cluster, connection, shares, worker
from snesl_runtime.parts.executor import Partial
from snesl_runtime.parts.local_cluster import LocalWorkers
from tests.parts.batch import Batch, Entry, loaded, outcome
from tests.parts.workloads import TEXT, workloads

SOURCE = """\
function mix(s) =
  reduce(\\(f, g) -> (f.0 * g.0, f.1 * g.0 + g.1), (1, 0), {(3, i * x) : (i, x) in enumerate(s)}).1
function ordered(s: {int}) = mix(s)
function products(s: {int}, t: {int}) = {a * b : a in s, b in t}
function spread(s: {int}) = let m = count(s) in sum({x / m : x in s})
function nearest(s: {int}) = argmin(s)
function found(n: int) = any({i == 5 : i in &n})
function spin(n: int, turns: int) =
  sum({loop x = i for _ < turns do x * x + 1 : i in &n})
"""
NAMES = ("ordered", "products", "spread", "nearest", "found", "spin")
OWN = {name: Entry(SOURCE, name, needs_whole=name == "spread") for name in NAMES}
WORKLOADS = workloads("osem")
BATCH = Batch([*(each.entry for each in WORKLOADS.values()), *OWN.values()])
NUMBERS = np.arange(3000) % 17


@pytest.fixture(scope="module")
def workers():
    with closing(LocalWorkers(2)) as started:
        started.client.wait_for_workers(2, 120)
        yield started


@pytest.fixture
def load(workers):
    def load(name, **options):
        entry = OWN.get(name) or WORKLOADS[name].entry
        return loaded(BATCH.artifact(entry, "cpu"), cluster=workers.client, **options)[entry.name]

    return load


def interpreted(name):
    return snesl.compile(SOURCE, device="interp")[name]


def until(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def running(workers):
    return sum(workers.client.run(lambda dask_worker: len(dask_worker.state.executing)).values())


@pytest.mark.parametrize("name", WORKLOADS)
def test_it_gives_the_result_of_one_device(load, name, tmp_path):
    arguments = WORKLOADS[name].arguments(tmp_path)
    WORKLOADS[name].check(outcome(load(name), arguments), arguments)


def test_workers_say_what_hardware_they_have(workers):
    executor = cluster.Cluster(checked_options("cpu", None, None, cluster=workers.client))
    assert (executor.width(), executor.hardware()) == (2, {("cpu", features())})


def test_workers_read_the_files_and_need_no_compiler(load, workers, tmp_path, monkeypatch):
    arguments = WORKLOADS["q4"].arguments(tmp_path)
    monkeypatch.setattr("snesl_runtime.io.readers.parquet.rows", None)
    assert sum(load("q4")(*arguments)) > 0
    assert not any(workers.client.run(lambda: "snesl" in sys.modules).values())


def write_numbers(path):
    if path.suffix == ".npy":
        np.save(path, NUMBERS)
    elif path.suffix == ".parquet":
        pq.write_table(pa.table({"x": NUMBERS}), path, 500)
    elif path.suffix == ".bin":
        NUMBERS.tofile(path)
    else:
        np.savetxt(path, NUMBERS, "%d")
    return path


@pytest.mark.parametrize("ending", ["npy", "parquet", "bin", "txt"])
def test_each_share_of_a_file_knows_its_position(load, ending, tmp_path):
    assert load("ordered")(write_numbers(tmp_path / f"x.{ending}")) == interpreted("ordered")(
        NUMBERS
    )


def test_what_only_the_driver_can_read_is_dealt_out(load, tmp_path, monkeypatch):
    monkeypatch.setattr(shares, "DEALT_BYTES", 3000)
    monkeypatch.setattr("snesl_runtime.parts.dividends._READ_BYTES", 1000)
    assert load("ordered")(iter(np.split(NUMBERS, 10))) == interpreted("ordered")(NUMBERS)
    squares = load("products").stream(iter(np.split(NUMBERS, 3)), iter(np.split(NUMBERS, 30)))
    assert np.concatenate(list(squares)).tolist() == (NUMBERS**2).tolist()
    text = TEXT * 30 + b"long " * 3000 + TEXT
    (tmp_path / "text.gz").write_bytes(gzip.compress(text))
    longest = max(map(len, text.splitlines()))
    expected = (text.count(b"\n"), len(text.split()), len(text), longest)
    assert load("wc")(tmp_path / "text.gz") == expected


def test_nothing_is_divided_into_one_empty_share(load):
    assert load("wc")(b"") == (0, 0, 0, 0)
    assert load("products")([], []).tolist() == []


def test_a_pipe_that_would_be_read_twice_runs_in_one_place(load):
    assert load("spread")([4, 8, 12, 16]) == 10
    with pytest.warns(UserWarning) as caught:
        assert load("spread")(iter([[4, 8], [12, 16]])) == 10
    assert caught[0].category is snesl.SplitWarning
    assert "would read `s` more than once" in str(caught[0].message)


def test_any_stops_the_parts_that_it_does_not_need(load, workers):
    assert load("found")(2**55)
    until(lambda: not running(workers))


def message(function, *arguments):
    with pytest.raises(snesl.Error) as caught:
        function(*arguments)
    return caught.type, str(caught.value).replace("<source>", "p")


def test_errors_are_those_of_one_device(load, tmp_path, monkeypatch):
    monkeypatch.setattr(shares, "DEALT_BYTES", 3000)
    holed = tmp_path / "holed.parquet"
    pq.write_table(pa.table({"x": [*range(700), None, *range(300), None]}), holed, 100)
    long = write_numbers(tmp_path / "x.parquet")
    for name, *arguments in [
        ("nearest", []),
        ("products", [1, 2, 3], [1, 2]),
        ("products", long, NUMBERS[:-1]),
        ("ordered", holed),
    ]:
        assert message(load(name), *arguments) == message(interpreted(name), *arguments)
    spmv = snesl.compile(WORKLOADS["spmv"].entry.text, device="interp").main
    rows = [[{"col": column, "val": 1.0}] for column in (0, 0, 7, 0, 9)]
    assert message(load("spmv"), rows, [1.0]) == message(spmv, rows, [1.0])


def test_ctrl_c_cancels_the_tasks(load, workers):
    def interrupt():
        until(lambda: running(workers) == 2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    spin = load("spin")
    with ThreadPoolExecutor() as threads, pytest.raises(KeyboardInterrupt):
        threads.submit(interrupt)
        spin(64, 10**15)
    until(lambda: not running(workers))
    assert spin(3, 1) == 8


def test_a_result_may_take_longer_to_fetch_than_the_driver_waits_at_once(workers, monkeypatch):
    class Slow:
        def __reduce__(self):
            time.sleep(0.05)
            return int, (7,)

    monkeypatch.setattr(connection, "_SECONDS_BETWEEN_LOOKS", 0.01)
    line = connection.Connection(workers.client)
    assert line.fetch(line.submit(lambda: Slow())) == 7


def test_even_a_few_parts_are_spread_over_the_workers(load, workers):
    spin = load("spin")
    with distributed.get_task_stream(workers.client) as stream:
        assert spin(2, 1) == 3
    assert len({x["worker"] for x in stream.data if x["key"].startswith("snesl-part")}) == 2


def test_a_program_outlives_the_cancelling_of_all_tasks(load, workers):
    """Which is what a restart of the cluster does to them."""
    spin, client = load("spin"), workers.client
    client.cancel([distributed.Future(key, client) for key in list(client.futures)])
    assert spin(3, 1) == 8


def test_a_worker_that_leaves_when_asked_is_passed_over(workers):
    line, leaver = connection.Connection(workers.client), min(workers.client.nthreads())

    def answer(error, dask_worker):
        if dask_worker.address == leaver:
            raise error
        return "here"

    assert line.on_each(answer, distributed.comm.CommClosedError()) == ["here"]
    with pytest.raises(snesl.InputError, match="no GPU"):
        line.on_each(answer, snesl.InputError("no GPU"))


def test_dask_knows_the_size_of_what_workers_hold():
    column = np.zeros(1000)
    assert dask.sizeof.sizeof(worker.Sent(column)) >= 8000
    assert dask.sizeof.sizeof(Partial((column,), (column,), 0, 0)) >= 16000


def test_only_snesl_s_own_large_tasks_go_without_a_warning(workers, recwarn):
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 kB"}):
        connection.Connection(workers.client).submit(len, bytes(2000))
        assert not recwarn
        with pytest.warns(UserWarning, match="large graph"):
            workers.client.submit(len, bytes(2000))


def test_a_client_that_snesl_opened_is_no_default_and_is_closed(workers):
    line = connection.Connection(workers.client.scheduler.address)
    client = line._client
    with pytest.raises(ValueError, match="No clients found"):
        distributed.default_client()
    del line
    until(lambda: client.status == "closed")


def test_a_client_that_has_been_closed_is_named_as_the_cause(workers):
    with distributed.Client(workers.client.scheduler.address, set_as_default=False) as client:
        line = connection.Connection(client)
    with pytest.raises(snesl.InputError, match="its client is closed"):
        line.threads()


def test_a_child_of_fork_is_refused_and_does_not_hang(load, monkeypatch):
    spin, parent = load("spin"), os.getpid()
    monkeypatch.setattr(connection, "os", SimpleNamespace(getpid=lambda: parent + 1))
    with pytest.raises(snesl.InputError, match="child of `fork`"):
        spin(3, 1)


def test_a_worker_killed_in_mid_run_changes_nothing(load, workers):
    """Its source waits for the kill, so there is work both before it and after."""
    victim = workers.processes[0]

    def batches():
        for number, batch in enumerate(np.split(np.tile(NUMBERS, 10), 30)):
            if number == 15:
                os.kill(victim.pid, signal.SIGKILL)
            yield batch

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shares, "DEALT_BYTES", 20_000)
        found = load("products")(batches(), np.ones(10 * len(NUMBERS), int))
    assert victim.wait() == -signal.SIGKILL
    assert found.tolist() == np.tile(NUMBERS, 10).tolist()


def test_a_killed_worker_is_replaced_and_its_results_are_made_again(workers, monkeypatch):
    borrowed = SimpleNamespace(client=workers.client, revive=workers.revive, close=lambda: None)
    monkeypatch.setattr(connection, "LocalWorkers", lambda _count: borrowed)
    program, join = (
        loaded(BATCH.artifact(OWN["spin"], "cpu"), cluster="local:2"),
        cluster._Places.combine,
    )
    victims = []

    def kill_then_join(*arguments):
        if not victims:
            victims.extend(workers.processes)
            for victim in victims:
                victim.kill()
        return join(*arguments)

    monkeypatch.setattr(cluster._Places, "combine", kill_then_join)
    assert program.spin(100, 3) == interpreted("spin")(100, 3)
    assert len(victims) == 2 and not set(victims) & set(workers.processes)


def test_an_address_where_nothing_listens_is_an_error(monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as closed:
        address = f"127.0.0.1:{closed.getsockname()[1]}"
    with pytest.raises(snesl.InputError, match=f"cannot reach a Dask scheduler at {address}"):
        snesl.compile(SOURCE, cluster=address)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cluster": "local:two"}, "starts N workers"),
        ({"cluster": "local:2", "device": "interp"}, "the interpreter runs in one place"),
        ({"cluster": "local:2", "device": "cuda:all"}, "start a worker for each GPU"),
        ({"cluster": "pigeon://127.0.0.1"}, "cannot use the cluster pigeon://"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, words):
    with pytest.raises(snesl.InputError, match=words):
        snesl.compile(SOURCE, **options)


def test_a_long_array_is_widened_a_share_at_a_time(load):
    numbers = np.arange(100_000, dtype=np.int32)
    assert np.array_equal(load("products")(numbers, numbers), numbers.astype(int) ** 2)


def test_a_compiled_program_with_no_split_says_how_to_get_one():
    artifact = replace(BATCH.artifact(OWN["spread"], "cpu"), splits={})
    with pytest.warns(snesl.SplitWarning, match="compile it with `--split`"):
        assert loaded(artifact, cluster="local:2").spread([2, 4]) == 3


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the levels are those of x86-64")
def test_code_is_built_for_the_oldest_processor(monkeypatch):
    monkeypatch.delenv("SNESL_CPU_ARCH", raising=False)
    old, new = (frozenset(ARCHITECTURES[f"x86-64-{level}"].needs) for level in ("v2", "v4"))
    assert spreading._cpu_target([new, old]).archs == ("x86-64-v2",)
    with pytest.raises(snesl.InputError, match="different kinds"):
        spreading._cpu_target([old, frozenset(ARCHITECTURES["aarch64"].needs)])

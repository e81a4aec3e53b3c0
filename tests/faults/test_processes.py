"""Threads, `fork`, pickles, and what many calls leave behind."""

import gc
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest

import snesl
import snesl_runtime
from snesl_runtime.devices.host_memory import Allocation
from tests import effort
from tests.faults.sample import run_python


def test_eight_threads_call_one_program_at_once(snx):
    program, together = snesl.load(snx, threads=3, chunk=2**14), Barrier(8)

    def work(seed):
        numbers = np.random.default_rng(seed).integers(0, 1000, 100_000)
        together.wait()
        for _ in range(5):
            sums = program.sums(numbers.reshape(-1, 10))
            assert np.array_equal(sums, numbers.reshape(-1, 10).sum(1))
            assert np.array_equal(program.ordered(numbers), np.sort(numbers))
            assert np.array_equal(program.rotated(numbers, 9 + seed), np.roll(numbers, -9 - seed))
            assert program.leaves(20) == 10946
            with pytest.raises(snesl.RunError, match=f"index {seed + 3}, length 3"):
                program.entry(3, seed + 3)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_eight_threads_make_the_first_call_at_once():
    program = snesl.compile("function main(n: int) = n + 1", device="cpu")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(program.main, range(8))) == [*range(1, 9)]


def test_a_child_works_though_other_threads_were_running_and_compiling(snx):
    script = """
        import os, signal, sys, threading, warnings, numpy as np, snesl
        from snesl import frontend
        warnings.simplefilter("ignore", DeprecationWarning)
        program, rows = snesl.load(sys.argv[1], threads=3), np.ones((200_000, 4), int)
        late = snesl.compile("function main(n: int) = n + 2", device="interp")
        inside, parent, translate = threading.Event(), os.getpid(), frontend._translate

        def stall(*arguments):
            if os.getpid() == parent:
                inside.set(), threading.Event().wait()
            return translate(*arguments)

        def call():
            while True:
                program.sums(rows)

        def prepare(name, prepare=late._caller.engine.prepare):
            snesl.compile(f"function unseen{os.getpid()}() = 1")
            return prepare(name)

        frontend._translate, late._caller.engine.prepare = stall, prepare
        threading.Thread(target=call, daemon=True).start()
        threading.Thread(target=late.main, args=[1], daemon=True).start()
        inside.wait()
        for _ in range(5):
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(int(np.sum(program.sums(rows)) != 800_000 or late.main(1) != 3))
            print(os.waitpid(child, 0)[1], end="")
    """
    assert run_python(script, snx) == "00000"


@pytest.mark.parametrize("device", ["cpu", "interp"])
def test_a_pickle_holds_the_imports_and_the_options(tmp_path, monkeypatch, device):
    monkeypatch.chdir(tmp_path)
    Path("one.snesl").write_text("const ONE = 1")
    program = snesl.compile('import "one.snesl"\nfunction main(n: int) = n + ONE', device=device)
    pickled = pickle.dumps(program)
    Path("one.snesl").write_text("const ONE = 7")
    copy = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert (copy.main(1), copy.stats["device"]) == (2, device)


@pytest.mark.parametrize("load", [snesl.load, snesl_runtime.load])
def test_a_pickle_holds_the_compiled_file(snx, tmp_path, load):
    program = load(shutil.copy(snx, tmp_path), memory="1M")
    assert program.leaves(5) == 8
    (tmp_path / snx.name).unlink()
    copy = pickle.loads(pickle.dumps(program))
    assert copy.leaves(6) == 13
    with pytest.raises(snesl.RunError, match="the cap is 1 MiB"):
        copy.entry(10**6, 0)


def test_entry_points_results_and_errors_pass_through_multiprocessing(snx):
    script = """
        import multiprocessing, sys, snesl
        program = snesl.load(sys.argv[1])
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            rows = [snesl.ragged([0, 2, 3], [1, 2, 4]), [[5]]]
            print([x.tolist() for x in pool.map(program.sums, rows)])
            try:
                pool.apply(program.entry, (3, 4))
            except snesl.RunError as error:
                print("index 4, length 3" in str(error))
    """
    assert run_python(script, snx) == "[[3, 4], [5]]\nTrue\n"


CALLS = {
    "a sort": lambda program, _: program.ordered(np.arange(50_000)),
    "a stream": lambda program, _: program.sums(np.ones((5000, 3), int)),
    "a file": lambda program, file: program.sums(file),
    "a loop": lambda program, _: program.rotated(np.arange(5000), 3),
    "a recursion": lambda program, _: program.leaves(18),
    "an unfinished stream": lambda program, _: next(program.upto.stream(10**6)),
    "a failure": lambda program, _: program.entry(5000, 5000),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_call_frees_its_buffers_without_the_cycle_collector(snx, tmp_path, call):
    program, file = snesl.load(snx, chunk=1024), tmp_path / "rows.json"
    file.write_text("[[1, 2], [3]]")

    def buffers_after_a_call():
        with suppress(snesl.RunError):
            call(program, file)
        return sum(type(x) is Allocation for x in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        assert buffers_after_a_call() == buffers_after_a_call()
    finally:
        gc.enable()


@effort.limits_memory
def test_ten_thousand_calls_leak_nothing(snx, tmp_path, monkeypatch):
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # It leaks for each thread.
    script = """
        import contextlib, ctypes, gc, os, pathlib, sys, numpy as np, snesl
        program, file = snesl.load(sys.argv[1], threads=2), pathlib.Path(sys.argv[2])
        file.write_text("[[1, 2], [3]]")

        def call(rounds):
            for i in range(rounds):
                program.sums(file if i % 20 == 0 else [[i], [1, 2]])
                for _ in range(5):
                    program.endless(0)
                program.ordered(np.arange(i % 50))
                program.rotated([1, 2], 1) if i % 2 else program.leaves(4)
                next(program.upto.stream(5))
                with contextlib.suppress(snesl.RunError):
                    program.entry(3, 4)

        def held():
            gc.collect()
            pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
            folders = (os.listdir(f"/proc/self/{x}") for x in ("fd", "task"))
            return np.array([sys.getallocatedblocks(), pages, *map(len, folders)])

        call(60)
        before = held()
        call(1000)
        print(*(held() - before))
    """
    objects, pages, descriptors, threads = map(
        int, run_python(script, snx, tmp_path / "rows.json").split()
    )
    # A leak would take an object for each of a kind's 500 calls, or 100 bytes for each of all.
    assert (objects < 400, pages < 250, descriptors, threads <= 0) == (True, True, 0, True)

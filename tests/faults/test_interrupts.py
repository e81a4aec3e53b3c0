"""Ctrl-C on the CPU. Delays are in the main thread's own time, which load does not change."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import snesl
from tests.faults.sample import AT_ANY_MOMENT, run_python

ONES = np.ones(60_000, np.float32)
# For each entry point: arguments that would take hours, and a small case with its result.
CASES = {
    "endless": ((1,), (0,), 0),
    "nested": ((250,), (1,), sum(x * 3 + x // 7 for x in range(1000))),
    "strips": ((ONES, 2**40), (ONES[:2], 1), 0.0),
    "leaves": ((90,), (10,), 89),
    "rotated": ((np.arange(1000), 2**50), ([1, 2, 3], 50), [3, 1, 2]),
}


@pytest.fixture
def handle():
    """Sets a signal's handler for one test."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    previous = {x: signal.getsignal(x) for x in (signal.SIGINT, signal.SIGVTALRM)}
    yield signal.signal
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    for number, handler in previous.items():
        signal.signal(number, handler)


def plain(value):
    return value.tolist() if isinstance(value, snesl.ListValue) else value


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", CASES)
def test_ctrl_c_stops_a_run_and_the_program_works_again(snx, handle, name, threads):
    entry, (large, small, expected) = snesl.load(snx, threads=threads)[name], CASES[name]
    clock, sent = time.pthread_getcpuclockid(threading.get_ident()), []

    def send():
        sent.append(time.clock_gettime(clock))
        os.kill(os.getpid(), signal.SIGINT)

    handle(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, send).start()
        entry(*large)
    assert time.clock_gettime(clock) - sent[0] < 1
    assert plain(entry(*small)) == expected


def test_handlers_run_during_a_sort_and_one_that_raises_ends_it(snx, handle):
    program = snesl.load(snx, threads=2)
    numbers = np.random.default_rng(0).integers(0, 2**62, 10**7)
    inner, expected = [], np.sort(numbers)

    def in_sort(frame):
        return frame and (frame.f_code.co_filename.endswith("sorting.py") or in_sort(frame.f_back))

    def look(_number, frame):
        if in_sort(frame) and len(inner) < 100:
            inner.append(program.leaves(10))

    def stop(_number, frame):
        if in_sort(frame):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise TimeoutError

    handle(signal.SIGVTALRM, stop)
    with pytest.raises(TimeoutError):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
        program.ordered(numbers)
    handle(signal.SIGVTALRM, look)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
    assert np.array_equal(program.ordered(numbers), expected)
    assert set(inner) == {89}


def test_a_signal_that_is_handled_changes_no_long_fold(snx, handle):
    program, seen = snesl.load(snx), []
    expected = program.strips(ONES[:9000] / 9000, 9000)
    handle(signal.SIGINT, lambda *_: seen.append(True))
    timer = threading.Timer(0.005, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    found = program.strips(ONES[:9000] / 9000, 9000)
    timer.join()
    assert (found, seen) == (expected, [True])


def test_ctrl_c_at_any_moment_is_neither_lost_nor_harmful(snx):
    assert run_python(AT_ANY_MOMENT, snx, "cpu", 500) == "ok\n"


def test_no_part_of_a_sort_keeps_handlers_waiting_for_most_of_it(snx, handle):
    program = snesl.load(snx, threads=1)
    numbers = np.random.default_rng(0).integers(0, 2**62, 2 * 10**7)
    program.ordered(numbers)  # In a virtual machine, a first touch of memory can outlast the sort.
    gaps, last = [], [time.thread_time()]

    def note(*_):
        gaps.append(time.thread_time() - last[0])
        last[0] += gaps[-1]

    handle(signal.SIGVTALRM, note)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
    program.ordered(numbers)
    assert max(gaps) < sum(gaps) / 2

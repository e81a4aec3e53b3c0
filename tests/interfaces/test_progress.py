"""The progress bar: its guesses, its line, and what a terminal shows of it."""

import os
import time
from pathlib import Path

import pytest

from snesl.build import open_program
from snesl.engines import engine_for
from snesl.progress import Status
from snesl.progress import estimate as estimating
from snesl.progress.bar import BYTES, render
from snesl_runtime.caller import Caller
from snesl_runtime.observing import ObservedEngine
from snesl_runtime.options import Options
from snesl_runtime.program import Program
from tests.interfaces.terminal import CTRL_C, Terminal
from tests.interfaces.test_process import ECHO

PROGRAMS = Path(__file__).parents[2] / "programs"


@pytest.mark.parametrize(
    ("status", "width", "line"),
    [
        (Status(3 << 30, BYTES, 0.25), 48, "##------- 25%  0:12  3 GiB  256 MiB/s  0:36 left"),
        (Status(3 << 30, BYTES, 0.25), 30, "25%  0:36 left  256 MiB/s"),
        (Status(5000, "rows", 0.5, age=2), 48, "####---- 50%  0:12  5.00k rows  500/s  0:08 left"),
        (Status(24 * 10**9), 79, "running  0:12  24.0G elements  2.00G/s"),
        (Status(10, age=11), 79, "running  0:12"),
    ],
)
def test_the_line(status, width, line):
    assert render(status, 12.0, width, "ascii") == line


def statuses(name, argument, monkeypatch):
    """After each launch, as if an element took a nanosecond in any kernel."""
    monkeypatch.setattr(estimating, "_SECONDS_BETWEEN_LOOKS", 0)
    seen = []

    class Noting(estimating.Estimate):
        def launched(self, work, start, end):
            super().launched(work, end - 1e-9 * work.elements, end)
            seen.append(self.status())

    engine = engine_for(open_program(str(PROGRAMS / name)), name, Options("cpu", chunk=64))
    Program(Caller(ObservedEngine(engine, Noting()))).main(argument)
    return seen


def test_the_share_of_a_nested_range(monkeypatch):
    seen = statuses("logsumsum.snesl", 2000, monkeypatch)
    shares = [x.share for x in seen if x.share]
    assert shares[len(shares) // 2] == pytest.approx(0.5, abs=0.15)
    assert shares[-1] > 0.9
    assert seen[-1].done == pytest.approx(2000 * 2001 / 2, rel=0.01)


def test_the_share_of_a_file_and_none_for_an_iterator(folder, monkeypatch):
    monkeypatch.setattr("snesl_runtime.streamed.readings._LEAST_READ", 64)
    text = b"some words\n" * 400
    Path("a.txt").write_bytes(text)
    seen = statuses("wc.snesl", Path("a.txt"), monkeypatch)
    assert seen[len(seen) // 2].share == pytest.approx(0.5, abs=0.15)
    assert seen[-1][:2] == (len(text), BYTES)
    assert not any(x.share for x in statuses("wc.snesl", iter([text] * 2), monkeypatch))


def echoing(*words):
    """A run that lasts for as long as the test keeps its pipe open, and uses no processor."""
    Path("p.snesl").write_text(ECHO)
    os.mkfifo("pipe")
    words = ("run", "p.snesl", "pipe", "--device", "cpu", "--chunk", "2^10", *words)
    return Terminal(*words), Path("pipe").open("r+b", buffering=0)


def test_the_bar_gives_way_to_the_result_and_leaves_nothing(folder):
    terminal, pipe = echoing()
    with terminal, pipe:
        terminal.wait_for(r"\Arunning  0:\d\d\Z")
        pipe.write(b"o n e\n".ljust(1 << 16))
        terminal.wait_for(r"\Aone\nrunning  0:\d\d.*\Z")
        pipe.write(b"t w o\n")
        pipe.close()
        assert (terminal.wait_for_exit(), terminal.text) == (0, "one\ntwo")


def test_no_bar_is_drawn_over_half_a_line(folder):
    terminal, pipe = echoing()
    with terminal, pipe:
        pipe.write(b"h a l f".ljust(1 << 16))
        terminal.wait_for("half")
        time.sleep(1.3)
        terminal.press(CTRL_C)
        assert terminal.wait_for_exit() == 130
        assert b"running" not in terminal.received.partition(b"half")[2]


def test_it_can_be_turned_off(folder):
    terminal, pipe = echoing("--no-progress")
    with terminal, pipe:
        pipe.write(b"o n e\n".ljust(1 << 16))
        terminal.wait_for("one")
        time.sleep(1.3)
        pipe.close()
        assert (terminal.wait_for_exit(), terminal.received) == (0, b"one\r\n")

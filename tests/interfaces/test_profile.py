"""`snesl profile`."""

import json
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import pytest

from snesl.profiling import sweep, trace
from tests.cuda.emulation import child_environment

PROGRAMS = Path(__file__).parents[2] / "programs"
COMPILING = ("parse", "check", "flatten", "native compile")
SQUARES = "function main(n: int) =\n  sum({i * i : i in &n})"


def in_a_child(*words, env=None):
    """The report, and the time that the whole process took."""
    start = perf_counter()
    command = [sys.executable, "-m", "snesl", "profile", *map(str, words), "--format", "json"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), perf_counter() - start


def assert_adds_up(report, seconds):
    phases = report["phases"]
    assert min(phases.values()) >= 0
    assert sum(phases.values()) == pytest.approx(report["wall_seconds"], rel=0.05)
    assert report["wall_seconds"] < seconds
    assert sum(x["seconds"] for x in report["kernels"]) == pytest.approx(phases["kernels"])
    assert sum(x["launches"] for x in report["kernels"]) == report["launches"]


@pytest.fixture
def profile(cli):
    Path("a.txt").write_text("some words\n" * 1000)
    return lambda *words: cli("profile", PROGRAMS / "wc.snesl", "--device", "cpu", *words)


def test_the_phases_of_a_first_run_add_up_to_its_wall_time(folder):
    Path("p.snesl").write_text(SQUARES)
    report, seconds = in_a_child("p.snesl", "10^6", "--device", "cpu", "--no-cache")
    assert_adds_up(report, seconds)
    assert all(report["phases"][x] > 0 for x in (*COMPILING, "start-up", "kernels", "scheduler"))
    busiest = max(report["kernels"], key=lambda x: x["elements"])
    assert busiest["elements"] == 10**6
    assert {"file": "p.snesl", "line": 2, "text": "sum({i * i : i in &n})"} in busiest["lines"]


def test_on_cuda():
    words = PROGRAMS / "huge.snesl", "[3000, 0, 50]", "--device", "cuda"
    report, seconds = in_a_child(*words, env=child_environment(checked=True))
    assert_adds_up(report, seconds)
    assert (report["device"], report["phases"]["copy"] > 0) == ("cuda:0", True)
    assert 3050 in [x["elements"] for x in report["kernels"]]


def test_a_cached_run_reads_and_writes_and_compiles_nothing(profile):
    text = profile("a.txt").out
    assert all(f"\n{x} " in text for x in (*COMPILING, "read", "copy", "kernels", "scheduler"))
    assert "wc.snesl:6  count(words(text))," in text
    report = json.loads(profile("a.txt", "--format", "json", "-o", "out.json").out)
    assert json.loads(Path("out.json").read_text()) == [1000, 2000, 11000, 10]
    assert [report["phases"][x] for x in COMPILING] == [0, 0, 0, 0]
    assert all(report["phases"][x] > 0 for x in ("read", "copy", "write"))
    assert max(x["bytes"] for x in report["kernels"]) >= 11000


def test_a_trace_has_each_launch_and_its_spans_nest(profile, monkeypatch):
    words = "a.txt", "--chunk", "1000", "--trace", "t.json", "--format", "json"
    report = json.loads(profile(*words).out)
    spans = [x for x in json.loads(Path("t.json").read_text())["traceEvents"] if x["ph"] == "X"]
    assert sum(x["cat"] == "kernels" for x in spans) == report["launches"] > 10
    ends = []
    for span in spans:
        ends = [end for end in ends if end > span["ts"]]
        assert all(span["ts"] + span["dur"] <= end for end in ends)
        ends.append(span["ts"] + span["dur"])
    monkeypatch.setattr(trace, "MOST_SPANS", 9)
    assert "the trace has the first 9 events" in profile(*words).err


def test_a_sweep(profile, monkeypatch):
    monkeypatch.setattr(sweep, "_MOST_REPEATS", 1)
    monkeypatch.setattr(sweep, "_LEAST_PATIENCE", 600)
    trials = json.loads(profile("a.txt", "--sweep", "--format", "json").out)["sweep"]
    assert [x["chunk"] for x in trials] == [*(2**n for n in range(10, 23, 2)), None]
    assert trials[0]["launches"] > trials[1]["launches"] > trials[2]["launches"]
    assert trials[0]["peak_buffer_bytes"] < trials[-2]["peak_buffer_bytes"]
    curve = profile("a.txt", "--sweep", "--memory", "1M").out.partition("\nchunk ")[2].splitlines()
    assert curve[-3].split()[0] == "2^22"
    assert curve[-3].endswith("out of memory")
    assert any(x.endswith(("█" * 30, "#" * 30)) for x in curve)
    monkeypatch.setattr(sweep, "_LEAST_PATIENCE", 0)
    monkeypatch.setattr(sweep, "_TIMES_THE_BEST", 1e-9)
    assert profile("a.txt", "--sweep").out.count("stopped after") == 7


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-", "--sweep"], "`text` can be read only once"),
        (["@" + "a" * 300, "--sweep"], "file name too long"),
        (["--device", "interp"], "`snesl cost`"),
        (["--trace", "absent/t.json"], "cannot write absent/t.json"),
        (["--trace", PROGRAMS / "wc.snesl", "--entry", "absent"], "would overwrite the program"),
        (["absent.txt", "--trace", "t.json"], "cannot read absent.txt"),
    ],
)
def test_misuse_leaves_no_file(profile, folder, words, message):
    status, out, err = profile(*words)
    assert (status, out, message in err) == (2, "", True)
    assert [path.name for path in folder.iterdir()] == ["a.txt"]

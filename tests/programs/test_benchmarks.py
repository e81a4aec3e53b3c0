"""The benchmarks at a tiny size: snesl and C must both give the answer that is checked."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.groups import GROUPS
from benchmarks.workloads import WORKLOADS


def run(*words):
    done = subprocess.run(
        [sys.executable, "-m", *words],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_runs_merge_into_one_page(tmp_path):
    saved, page = tmp_path / "results.json", tmp_path / "page.md"
    tiny = ["--scale", "1e-4", "--rounds", "1", "--peers", "c,numpy", "--save", saved]
    assert "goal: snesl / C, geometric mean of 1" in run("benchmarks", "spmv", *tiny)
    run("benchmarks", "logsum", "chunks:logsum", "growth:logsum", "cores:logsum", *tiny)
    marks = (f"<!-- {name} -->old<!-- /{name} -->\n" for name in ("core", "chunks", "repa"))
    page.write_text("".join(marks))
    run("benchmarks.report", saved, "--into", page)
    text = page.read_text()
    assert re.findall(r"^\| `(\w+)`", text, re.MULTILINE) == ["logsum", "spmv", "logsum"]
    assert "geometric mean of 2" in text
    assert text.count("-->old<") == 1


def test_goals_take_the_better_plain_c():
    def record(snesl):
        return {"seconds": {"snesl": snesl, "C fast-math": 3, "C strict": 2, "C AVX-512": 1}}

    goals = GROUPS["core"].goals({"logsum": record(0.5), "spmv": record(4), "quicksort": record(9)})
    assert list(map(str, goals)) == [
        "snesl / C, geometric mean of 2: 0.71. The goal of at most 1 is met",
        "snesl / C, worst of 2 (spmv): 2.00. The goal of at most 1.5 is missed",
        "snesl / C, quicksort: 4.50. The goal of at most 8 is met",
    ]


def test_a_wrong_result_is_noticed():
    for name in ("logsum", "spmv"):
        workload = WORKLOADS[name](1e-5)
        assert not workload.is_right(np.asarray(workload.expected) * 1.001)


def test_memory():
    assert run("benchmarks.memory", "--scale", "1e-4", "--only", "count: piped").count(" MB") == 4

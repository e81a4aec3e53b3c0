"""Runs the examples in the README and the pages on the interfaces.

A `console` block is a shell session and a `pycon` block a Python one. A `snesl` block must be a
sound program, and is saved if a file name follows the word.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import snesl

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    "docs/command-line.md",
    "docs/cost.md",
    "docs/data.md",
    "docs/install.md",
    "docs/limits.md",
    "docs/python.md",
    "docs/reliability.md",
    "docs/scaling-out.md",
    "docs/streaming.md",
]


def blocks(text, language):
    return re.findall(rf"^```{language} ?(\S*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def without_digests(text):
    """A kernel's name ends in a digest of its code."""
    return re.sub(r"_[0-9a-f]{12}\]", "]", text)


def shell(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        command,
        shell=True,
        env={**os.environ, "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout


@pytest.mark.parametrize("page", PAGES)
def test_examples(folder, page):
    text = (ROOT / page).read_text()
    Path("programs").symlink_to(ROOT / "programs")
    for name, source in blocks(text, "snesl"):
        Path(name or "example.snesl").write_text(source)
        snesl.load(name or "example.snesl", device="interp")
    sessions = "".join(session for _, session in blocks(text, "console"))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", sessions, re.MULTILINE)
    for command, expected in steps:
        assert without_digests(shell(command)) == without_digests(expected), command
    python = "\n".join(session for _, session in blocks(text, "pycon"))
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(python, {}, page, page, 0)
    )
    assert outcome.failed == 0
    assert outcome.attempted + len(steps) > 0


def test_the_programs_that_measure_the_maths_compile(folder):
    """Running them takes minutes."""
    for name in ("runtime", "tools"):
        Path(name).symlink_to(ROOT / name)
    scripts = "".join(script for _, script in blocks((ROOT / "docs/maths.md").read_text(), "sh"))
    measure, check = re.findall(r"(?m)^g\+\+ .*", scripts.replace("\\\n", ""))
    for command in (measure, check):
        assert subprocess.run([*command.split(), "-fsyntax-only"]).returncode == 0, command

"""What shows only from outside the process: pipes, signals and imports."""

import io
import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

SNESL = [sys.executable, "-m", "snesl"]
ECHO = "function main(text: {char}) = {c : c in text | c != ' '}"
COUNT = "function main(n: int, bad: int = -1) = {i + 0 * (1 / (i - bad)) : i in &n}"
COMPILER = ("snesl.frontend", "snesl.parser", "snesl.pipeline", "snesl.interpreter")


def command(text, *words):
    Path("p.snesl").write_text(text)
    return [*SNESL, "run", "p.snesl", "--device", "cpu", *words]


def imported_by(words):
    profiled = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(words, env=profiled, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_text_streams_from_a_pipe(folder):
    text = b"\x1f a b\xff\n" * 5000
    done = subprocess.run(command(ECHO, "-", "--chunk", "1000"), input=text, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, text.replace(b" ", b""), b"")


def test_npy_from_a_pipe(folder):
    np.save(data := io.BytesIO(), np.arange(4))
    words = command("function main(xs: {int}) = sum(xs)", "-", "--device", "interp")
    assert subprocess.run(words, input=data.getvalue(), capture_output=True).stdout == b"6\n"


def endless():
    child = subprocess.Popen(
        command(COUNT, "2^60"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert child.stdout.read(9) == b"{0, 1, 2,"
    return child


def test_a_closed_pipe_is_silent(folder):
    with endless() as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_ctrl_c(folder):
    with endless() as child:
        child.send_signal(signal.SIGINT)
        assert (child.communicate()[1], child.returncode) == (b"", 130)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_compilers_and_what_they_have_started(folder, number):
    os.mkfifo(alive := folder / "alive")
    (temporary := folder / "tmp").mkdir()
    (compiler := folder / "c++").write_text(
        f"#!/bin/sh\n(echo; exec sleep 100) > '{alive}'\nexit 1\n"
    )
    compiler.chmod(0o755)
    with (
        subprocess.Popen(
            command(COUNT, "3"),
            env=os.environ | {"CXX": str(compiler), "TMPDIR": str(temporary)},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as child,
        alive.open("rb") as pipe,
    ):
        pipe.read(2)  # That of the pool has started, and that of a kernel.
        child.send_signal(number)
        assert child.wait(60) == (130 if number == signal.SIGINT else -number)
        assert not pipe.read().strip()  # It ends once no writer is left.
    assert not list(temporary.iterdir())


def test_a_terminated_run_leaves_no_file(folder):
    text = "function main() = {i : i in &(2^60) | i % 2^40 == 0}"
    with subprocess.Popen(command(text, "-o", "out.json"), stderr=subprocess.PIPE) as child:
        while child.poll() is None and not list(folder.glob(".out.json*")):
            time.sleep(0.01)
        child.terminate()
        assert (child.stderr.read(), child.wait()) == (b"", -signal.SIGTERM)
    assert [path.name for path in folder.iterdir()] == ["p.snesl"]


def test_a_failed_run_leaves_the_old_output_file(cli):
    Path("out.json").write_text("old")
    words = command(COUNT, "1000", "900", "--chunk", "10", "-o", "out.json")
    status, _, err = cli(*words[len(SNESL) :])
    assert status == 3
    assert err.startswith("p.snesl:1:")
    assert "division by zero" in err
    assert Path("out.json").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["out.json", "p.snesl"]


def test_a_failure_ends_the_line_that_was_being_printed(cli):
    status, out, _ = cli(*command(COUNT, "1000", "900", "--chunk", "2")[len(SNESL) :])
    assert (status, out[:6], out[-1]) == (3, "{0, 1,", "\n")
    assert cli(*command(COUNT, "1000", "0")[len(SNESL) :]).out == ""


def test_stats(cli):
    status, out, err = cli(*command(COUNT, "100", "--chunk", "10", "--stats")[len(SNESL) :])
    stats = json.loads(err)
    assert (status, out.count(","), stats["device"]) == (0, 99, "cpu")
    assert stats["launches"] >= 10
    assert min(stats[key] for key in stats.keys() - {"device"}) > 0
    assert stats.keys() >= {"compile_seconds", "run_seconds", "kernels", "peak_buffer_bytes"}


def test_cached_and_compiled_runs_import_no_compiler(cli):
    words = command(COUNT, "2^2", "bad=-1")
    cli(*words[len(SNESL) :])
    cli("compile", "p.snesl", "--target", "cpu")
    for run in (words, [*SNESL, "run", "p.snx", "2^2"]):
        modules = imported_by(run)
        assert "snesl_runtime.running.run" in modules
        assert not modules & {*COMPILER, "rich", "pycuda"}
        assert not modules & {"snesl_runtime.observing", "snesl.progress", "prompt_toolkit"}


def test_compiling_imports_no_large_library(folder):
    command(COUNT)
    modules = imported_by([*SNESL, "compile", "p.snesl", "--target", "cpu"])
    assert "snesl.pipeline" in modules
    assert not modules & {"numpy", "lark", "rich", "pyarrow"}


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_asking_about_a_target_imports_no_stage_of_the_compiler(target):
    script = f"from snesl.targets import Target; Target('{target}').is_available()"
    modules = imported_by([sys.executable, "-c", script])
    assert "snesl.toolchain" in modules
    assert not modules & {*COMPILER, "snesl.codegen_c", "snesl.fuse", "snesl.stream_code", "pycuda"}


def test_the_runtime_package_runs_an_artifact_alone(cli):
    command(COUNT)
    cli("compile", "p.snesl", "--target", "cpu")
    script = (
        "import sys; sys.modules['snesl'] = None; import snesl_runtime;"
        "print(snesl_runtime.load('p.snx').main(3).tolist())"
    )
    environment = os.environ | {"PATH": ""}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (done.stdout, done.stderr) == (b"[0, 1, 2]\n", b"")


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_errors_are_coloured_on_a_terminal(no_colour):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    done = subprocess.run([*SNESL, "eval", "[nope]"], stderr=theirs, env=environment)
    message = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 1
    assert " [nope]" in message
    assert ("31m" in message) == (not no_colour)

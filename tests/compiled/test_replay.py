"""Replayed sequences, and rows far longer than the chunk, on both back ends."""

import io
import os

import numpy as np
import pytest

from benchmarks.memory import trials
from snesl import frontend, interpreter
from snesl.source import Source
from snesl_runtime import layout
from snesl_runtime.errors import InputError, RunError
from snesl_runtime.plan import Holding
from snesl_runtime.streamed.readings import ByteStream
from snesl_runtime.views.items import to_column
from tests.compiled import native
from tests.cuda.emulation import emulated

CHUNK = 64
SMALL, LARGE = 1_200, 12_000  # A GPU thread would take a shorter row by itself, in no memory.
TRIALS = {trial.title: trial for trial in trials()}

OVER_ARRAYS = [
    "let s = scanExPlus(xs); k = maximum(s) in {k - x : x in s}",
    "scanExPlus(xs) ++ scanExPlus(xs)",
    "{a - b : a in {x : x in xs | x % 2 == 0}, b in {x : x in xs | x % 2 == 1}}",
    "(sum(xs), scanExPlus(xs), xs)",
    "let k = count(xs) in {sum(r) + k : r in runs(\\x -> x / 9, xs)}",
    "{{{x}} : x in xs} ++ {{xs}}",
]
LENGTHS = "let s = {count(l) : l in lines(t)}; k = maximum(s) in sum({k - x : x in s})"
LOOP = "loop a = 0 for i < 3 do sum({(int(c) + a) % 7 : c in t})"
ECHO = "(count(t), t)"
# The first pass goes as fast as it can, and the second at the pace of a zip with a filter.
FLOATS = """
  let s = scan((+), 0.0, {sin(float(x)) : x in xs});
      total = reduce(bxor, 0, {int(x * 1e15) : x in s});
      again = {int(x * 1e15) + 0 * (i + total) : x in s, i in {i : i in &(3 * n) | i % 3 == 0}}
  in (total, reduce(bxor, 0, {x + min(total, 0) * 0 : x in again | x != total + 1}))"""

CAPPED = "zip with its scan: range"
CPU_ONLY = {*TRIALS, *OVER_ARRAYS} - {*emulated(TRIALS, 5), *emulated(OVER_ARRAYS, 3), CAPPED}


def over_array(body):
    return f"function main(n: int, xs: {{int}}) = {body}"


@pytest.fixture(scope="module")
def programs():
    texts = {x: over_array(x) for x in [*OVER_ARRAYS, FLOATS]}
    texts |= {x: f"function main(t: {{char}}) = {x}" for x in (LENGTHS, LOOP, ECHO)}
    texts |= {title: f"function main{trial.definition}" for title, trial in TRIALS.items()}
    return {key: native.main_of(text) for key, text in texts.items()}


@pytest.fixture(scope="module")
def cpu(programs):
    return native.on_cpu(programs.values(), optimised=False)


@pytest.fixture(scope="module")
def cuda(programs):
    return native.on_cuda([x for key, x in programs.items() if key not in CPU_ONLY])


@pytest.fixture(params=["cpu", "cuda"])
def module(request):
    return request.getfixturevalue(request.param)


def on_both(name, keys):
    pairs = [("cpu", x) for x in keys] + [("cuda", x) for x in keys if x not in CPU_ONLY]
    return pytest.mark.parametrize(("module", name), pairs, indirect=["module"])


def peak(program, module, args, chunk=CHUNK):
    with program.start(module, args, chunk) as run:
        for _ in run.events():
            pass
    return run.peak_buffer_bytes


def pipe(data):
    return ByteStream(io.BytesIO(data), "a pipe")


def interpreted(text, args):
    program = frontend.check_source(Source("program", text))
    type_ = program.functions["main"].body.type
    return layout.to_python(to_column(interpreter.run(program, "main", args), type_, ""), type_)[0]


@on_both("title", TRIALS)
def test_one_long_row_takes_no_more_memory_than_a_short_one(programs, module, title):
    trial, program = TRIALS[title], programs[title]
    found = []
    for size in (SMALL, LARGE):
        args = [size, pipe(b"".join(trial.blocks(size)))] if trial.is_piped else [size]
        with program.start(module, args, 4 * CHUNK) as run:
            assert run.collect().tolist() == [trial.expected(size)]
        found.append(run.peak_buffer_bytes)
    assert program.plan.is_bounded
    assert found[1] <= 1.5 * found[0]


@on_both("body", OVER_ARRAYS)
def test_an_array_is_replayed(programs, module, body):
    program = programs[body]
    assert Holding.REPLAYED in [x.holding for x in program.plan.findings]

    def args(size):
        return [size, [*range(0, size, 2), *range(1, size, 2)]]

    for chunk in (1, 3, CHUNK):
        found = program.run(module, args(20), chunk, streamed=True)
        assert found == interpreted(over_array(body), args(20))
    assert peak(program, module, args(LARGE)) <= 1.5 * peak(program, module, args(SMALL))


@pytest.mark.parametrize("chunk", [5, 100, 1000])
def test_each_pass_has_the_same_floats(programs, module, chunk):
    size = 20 * chunk
    first, second = programs[FLOATS].run(module, [size, np.arange(size)], chunk)
    assert first == second


@pytest.mark.parametrize("body", [LENGTHS, LOOP])
def test_a_file_is_read_again_and_a_pipe_is_held(programs, module, tmp_path, body):
    program, path, unit = programs[body], tmp_path / "text", b"ab\n\nabcde\n"
    expected = interpreted(f"function main(t: {{char}}) = {body}", [list(unit * 50)])
    peaks = {}
    for copies in (50, 500):
        path.write_bytes(b"skipped\n" + unit * copies)
        for is_file in (True, False):
            with io.FileIO(path) as file:
                file.seek(8)
                text = ByteStream(file, "text") if is_file else pipe(file.readall())
                with program.start(module, [text], CHUNK) as run:
                    assert run.collect().tolist() == [expected] or copies == 500
            peaks[copies, is_file] = run.peak_buffer_bytes
    assert peaks[500, True] <= 1.1 * peaks[50, True]
    assert peaks[500, False] >= peaks[50, False] + 4000


def test_a_file_that_changes_between_passes_is_an_error(programs, cpu, tmp_path):
    path = tmp_path / "text"
    path.write_bytes(b"x" * 2**20)
    with (
        io.FileIO(path) as file,
        programs[ECHO].start(cpu, [ByteStream(file, "text")], 2**10) as run,
    ):
        events = run.events()
        next(events), next(events)
        os.truncate(path, 2**19)
        with pytest.raises(InputError, match="cannot read text: it changed during the run"):
            list(events)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (LENGTHS, r"program:1:\d+: error: out of memory: the sequence that waits here asks for"),
        (LOOP, r"program:1:28: error: out of memory: the pipe for `t` asks for"),
    ],
)
def test_going_past_the_cap_names_what_holds_the_most(programs, module, body, message):
    text = pipe(b"a\n" * 2**17)
    with (
        pytest.raises(RunError, match=message + ".* the cap is 200 KiB"),
        programs[body].start(module, [text], None, memory=200 * 1024) as run,
    ):
        run.collect()


def test_the_auto_chunk_shrinks_to_suit_the_cap(programs, module):
    with programs[CAPPED].start(module, [80_000], None, memory=2**17) as run:
        assert run.collect().tolist() == [TRIALS[CAPPED].expected(80_000)]
    assert run.peak_buffer_bytes <= 2**17

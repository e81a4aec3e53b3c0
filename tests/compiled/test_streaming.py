"""Memory is set by the chunk: not by the input, nor by its longest row."""

import io
import json

import pytest

from snesl_runtime import layout
from snesl_runtime.columns import Whole
from snesl_runtime.errors import RunError
from snesl_runtime.running.run import Run
from snesl_runtime.streamed.readings import ByteStream
from tests import effort
from tests.compiled import native
from tests.frontend.support import as_json, value_of

CHUNK = 64
SMALL, LARGE = 2_000, 20_000

# Each runs on a pipe, which can be read only once: of one long line, and of many short ones.
OVER_TEXT = [
    "(count(lines(t)), count(words(t)), count(t), maximum({count(l) : l in lines(t)}))",
    "maximum({sum({int(c) : c in l}) : l in lines(t)})",
    "maximum({count(words(l)) : l in lines(t)})",
    "sum({sum({i * int(c) : c in l}) : (i, l) in enumerate(lines(t))})",
    "count({c : c in t | c != 'a'})",
    "let s = {int(c) : c in t} in sum({a * b : a in s, b in scanExPlus(s)})",
    "if count(t) == 0 then 0 else sum({int(c) : c in t})",
    "if empty(t) then 0 else count(words(t))",
    "let n = count(t) in sum({n : (i, _) in enumerate(t) | i < 3})",
    "count(words(concat({if i % 2 == 0 then l else lower(l) : (i, l) in enumerate(lines(t))})))",
    'count(words(concat({l ++ "\\n" : l in lines(t) | not(empty(l))})))',
    "maximum({count(l) : l in lines(concat({{c, c} : c in t}))})",
    "let s = {int(c) : c in t} in sum(s ++ s)",
    "count(words(t ++ {if count(t) > 0 then 'y' else 'n'}))",
    "sum({count(words(p)) : p in split('\\n', t)})",
    "sum({int(b[0]) + #b : b in batches(10, t)})",
    "sum({#w : w in {tab(w) : w in words(t)} | w[0] == 'a'})",
    "count(take_while(\\c -> c != '!', t))",
    "sum({count(r) : r in runs(\\c -> c == ' ', t)})",
    "count(words(t ++ take(3, t)))",
    "count(words(take(100, t) ++ {maximum(t)}))",
    "let k = int(maximum(t)) in sum({sum({int(c) % k : c in w}) : w in take(2, words(t))})",
    "let k = int(maximum(t)) in sum({int(w[k % #w]) : w in take(2, {tab(w) : w in words(t)})})",
]
# Each takes a length. What comes from a range is computed again rather than kept.
OVER_RANGES = [
    "sum({sum(&x) : x in {n, n}})",
    "sum(concat({if x % 2 == 0 then &n else {x} : x in &3}))",
    "sum(&n ++ {x : x in &n | x > 5})",
    "let s = &n in sum(s ++ s)",
    "let s = {x * x % 101 : x in &n}; m = maximum(s) in count({x : x in s | x == m})",
    "let s = {x : x in &n | x > 1} in if empty(s) then 0 else sum(s)",
    "sum({sum(l) : l in part(&n, concat({{F} ++ {T | i == n - 1} : i in &n}))})",
    "sum(the({{x : x in scanExPlus(&n)} : i in &5 | i == 3}))",
    "sum({sum({i + j : j in &(i % 50)}) : i in &n})",
    "sum({let v = [i + j : j in &(i % 7 + 1)] in v[#v - 1] : i in &n})",
]
TEXTS = {"one line": b"ab cd ", "many lines": b"ab c\n\nd"}


@pytest.fixture(scope="module")
def built():
    programs = {x: native.main_of(f"function main(t: {{char}}) = {x}") for x in OVER_TEXT}
    programs |= {x: native.main_of(f"function main(n: int) = {x}") for x in [*OVER_RANGES, *OTHERS]}
    return programs, native.on_cpu(programs.values(), optimised=False)


def measured(run, type_):
    with run:
        (value,) = layout.to_python(run.collect(), type_)
    return value, run.peak_buffer_bytes


@pytest.mark.parametrize("unit", TEXTS.values(), ids=TEXTS)
@pytest.mark.parametrize("body", OVER_TEXT)
def test_a_pipe_ten_times_as_long_takes_no_more_memory(built, body, unit):
    programs, module = built
    plan = programs[body].plan

    def on(size):
        pipe = ByteStream(io.BytesIO((unit * size)[:size]), "pipe")
        return measured(Run(plan, module, [pipe], CHUNK), plan.result_type)

    (value, small), (_, large) = on(SMALL), on(LARGE)
    text = json.dumps((unit * SMALL)[:SMALL].decode())
    assert json.dumps(value) == json.dumps(value_of(f"let t = seq({text}) in {body}"))
    assert large <= 1.5 * small


@pytest.mark.parametrize("body", OVER_RANGES)
def test_a_range_ten_times_as_long_takes_no_more_memory(built, body):
    programs, module = built
    program = programs[body]
    (value, small), (_, large) = (
        measured(program.start(module, [n], CHUNK), program.plan.result_type)
        for n in (SMALL, LARGE)
    )
    assert value == value_of(f"let n = {SMALL} in {body}")
    assert large <= 1.5 * small


FUTURE = """sum({
  let s = scanExPlus(&k); total = sum(s) in maximum({total - x : x in s}) : k in {n..n + n % 2}
})"""
STOPS = "empty({x : x in &n | x * x > 1000})"
ONE_LONG_ROW = "({{x : x in &k | x % 3 != 0} : k in {2, n, 0}}, {-x : x in &n})"
TOO_LONG = "empty(concat({{i : i in &k | i % 7 == 3} : k in {1, n, 5, n}}))"
STORED = "[i * i : i in &n][n / 2]"
OTHERS = [FUTURE, STOPS, ONE_LONG_ROW, STORED]


def test_a_row_that_needs_its_own_future_is_buffered_and_does_not_deadlock(built):
    programs, module = built
    program = programs[FUTURE]
    value, peak = measured(program.start(module, [LARGE], CHUNK), program.plan.result_type)
    assert value == sum(i * (i - 1) // 2 for i in range(LARGE))
    assert 8 * LARGE <= peak <= 4 * 8 * LARGE


def test_empty_stops_its_source(built):
    programs, module = built
    with programs[STOPS].start(module, [10**15], CHUNK) as run:
        assert run.collect().tolist() == [False]


def test_a_long_row_of_the_result_comes_in_pieces(built):
    programs, module = built
    program = programs[ONE_LONG_ROW]
    with program.start(module, [LARGE], CHUNK) as run:
        pieces = [event.values for event in run.events() if isinstance(event, Whole)]
    assert max(layout.size(x, 0, layout.length(x)) for x in pieces) <= 2 * CHUNK
    assert run.peak_buffer_bytes < 100 * CHUNK
    expected = value_of(f"let n = {LARGE} in {ONE_LONG_ROW}")
    found = program.run(module, [LARGE], CHUNK, streamed=True)
    assert as_json(found, program.plan.result_type) == expected


def test_a_count_past_32_bits():
    program = native.main_of("function main(n: int) = count({x : x in &n | x != 7})")
    assert program.run(native.on_cpu([program]), [2**32 + 5]) == 2**32 + 4


def test_lengths_whose_total_would_wrap_are_an_error():
    """Optimised, since billions of elements pass before `empty` hears of the first."""
    program = native.main_of(f"function main(n: int) = {TOO_LONG}")
    module = native.on_cpu([program])
    assert program.run(module, [effort.amount(2**28, 2**58)]) is False
    with pytest.raises(RunError, match=r"program:1:\d+: error: .* over 2\^60 elements"):
        program.run(module, [2**63 - 1])


def test_a_vector_of_known_length_is_allocated_once_or_refused_at_once(built):
    programs, module = built
    program = programs[STORED]
    value, peak = measured(program.start(module, [LARGE], CHUNK), program.plan.result_type)
    assert value == (LARGE // 2) ** 2
    assert peak < 1.1 * 8 * LARGE
    with pytest.raises(RunError, match="out of memory: this vector asks for 8,192 TiB"):
        program.run(module, [2**50])

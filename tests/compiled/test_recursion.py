"""Recursion, loops with parallel bodies or over streams, and prefixes that stop their source."""

import json
from itertools import islice

import numpy as np
import pytest

from snesl_runtime.errors import RunError
from snesl_runtime.nodes import calls
from tests.compiled import native
from tests.cuda.emulation import emulated, needs_cuda
from tests.frontend.support import value_of

DEFS = """
function fib(n: int): int = if n < 2 then n else fib(n - 1) + fib(n - 2)
function is_even(n: int): bool = n == 0 || is_odd(n - 1)
function is_odd(n: int): bool = n != 0 && is_even(n - 1)
function hers(n: int): int = if n == 0 then 1 else n - his(hers(n - 1))
function his(n: int): int = if n == 0 then 0 else n - hers(his(n - 1))
function halves(v: [f32]): f32 = if #v == 1 then v[0] else halves(v[:#v / 2]) + halves(v[#v / 2:])
function branches(n: int): int = loop t = fib(n) for i < n do t + branches(i)
function larger(a: int, b: int): int = if a <= 0 || b <= 0 then a + b else 1 + larger(a - 1, b - 1)
function down(n: int): int = if n == 0 then 0 else 1 + down(n - 1)
function ping(s: {int}, n: int): {int} = if n == 0 then s else pong({x + n : x in s}, n - 1)
function pong(s: {int}, n: int): {int} = if empty(s) then {n} else ping(drop(1, s), n)
function settle(v: [int], k: int): [int] =
  let w = [x / k : x in v] in if sum(w) == 0 then v else settle(w, k)
function split_sort(s: {int}): {int} =
  let v = tab(s) in
  if #v <= 1 then v
  else split_sort({x : x in v[1:] | x < v[0]}) ++ {v[0]} ++ split_sort({x : x in v[1:] | x >= v[0]})
function above(s: {int}, k: int): int =
  if count({x : x in s | x > k}) < 3 then k else above(s, k + 1)
function nested(n: int): int = sum({nested(n + i) : i in {1}})
function endless(): {int} = {i : i in &(2^60) | i % 3 == 1}
"""
EXPRESSIONS = [
    "({fib(n) : n in &12}, {is_even(n) : n in &4}, {hers(n) : n in &9}, branches(5))",
    "(halves([f32(i) : i in &11]), scan(larger, 0, {3, 1, 4, 1, 5}), {down(n) : n in {9, 5000}})",
    "{ping(&n, 3) : n in &5}",
    "{settle([i * n : i in &n], 3) : n in &6}",
    "split_sort({i * 7 % 11 : i in &14})",
    "let s = scanExPlus(&7) in (above(s, 0), {above(scanExPlus(&n), 0) : n in &7})",
    "loop m = [[1], []] for i < 3 do [tab(row ++ {i}) : row in m ++ {[i]}]",
    "{loop (v, t) = ([n], 0) while #v < n do (tab(v ++ v), t + sum(v)) : n in {5, 0, 9, 2}}",
    "loop v = [1] for i < 12 do if i % 3 == 0 then v else [x + i : x in v]",
    "{loop t = 0 for i in {n..4} do loop u = t for x in [i, n] do u + sum(&x) : n in &6}",
    "let s = {x : x in scanExPlus(&9) | x != 3} in"
    " if count(s) > 2 then loop t = 0 for i < 3 do sum({x * i + t : x in s}) else 0",
    "{loop t = n for i < 4 do t % 9 + sum(&(i * n)) : n in {3, 2000, 0}}",
    "{sum({let s = {i * i % 7 : i in &k}; m = maximum(s) in count({x : x in s | x == m})"
    " : k in &n}) : n in {3, 9}}",
    "loop t = 0 for i < 0 do t + sum({1 / x : x in &3})",
    "{loop t = n for x in scanExPlus(&n) do t * 3 + x : n in {9, 0, 0, 1, 2, 7}}",
    "loop best = [] for v in {[n * i : i in &n] : n in {2, 4, 0, 3}} do"
    " if sum(v) > sum(best) then v else best",
    "{accumulate(\\(t, x) -> (t.1, t.0 + x), (0, n), &n) : n in {3, 0, 7}}",
    "{accumulate(\\(v, x) -> tab(v ++ &x), [n], &n) : n in {3, 0, 4}}",
    "(iterate(\\x -> x * 2, \\x -> x < 99, 1), {iterate(\\x -> x / 2, \\x -> x > 0, n) : n in &5})",
    "iterate(\\v -> [x + 1 : x in v[1:]], \\v -> #v > 0, [1, 2, 3])",
    "{{9 / x : x in row} : row in take(2, part({1, 2, 3, 0}, {F, T, F, F, T, F, T}))}",
    "{(take(n, &3), take(n - 1, scanExPlus(&3)), take_while(\\x -> x < n, {1, 2, 0})) : n in &5}",
]
STOPPING = {
    "(take(3, endless()), sum(take(4, scanExPlus(endless()))))": [[1, 4, 7], 18],
    "take_while(\\x -> x < 9, endless())": [1, 4, 7],
    "(any({x > 20 : x in endless()}), all({x < 20 : x in endless()}))": [True, False],
    "let s = iterate(\\x -> x + 1, \\x -> T, 0) in fib(3) > 0 && empty(zip(s, drop(1, s)))": False,
    "take(2, {{x..x + 1} : x in endless()})": [[1, 2], [4, 5]],
    "take(3, iterate(\\v -> tab(v ++ {#v}), \\v -> T, [0]))": [[0], [0, 1], [0, 1, 2]],
}
FAILING = {
    "down(-1)": "defs:10:56: error: recursion is too deep: `down` is called 100,000 calls down",
    "{loop v = [n] for i < 3 do [v[i] : _ in &2] : n in &2}": "expr:1:29: .* index 2, length 2",
    "nested(0)": "recursion is too deep: `nested` is called 50 calls down",
}
ON_CUDA = [*emulated(EXPRESSIONS, 4), *emulated(STOPPING, 3), *FAILING]
PROGRAMS = {
    "sort": "function main(v: [int]) = split_sort(v)",
    "rare": "function main() = {i : i in &(2^58) | i == 1000}",
    "not empty": "function main() = empty({i : i in &(2^58) | i == 1000})",
    "short": "function main(n: int) = loop t = 1 for i < n do sum({t * j % 1009 : j in &(i % 5)})",
    "rounds": """function main(n: int, rounds: int) =
        sum(loop v = [i : i in &n] for r < rounds do if r % 7 == 0 then v else [x + 1 : x in v])""",
    "vectors": """function main(rows: int) = sum({
        let v = [i : i in &(900 + r % 2)]
        in sum({sum({x * y : y in v[:40]}) : x in v}) : r in &rows})""",
}


@pytest.fixture(scope="module")
def programs():
    built = {expr: native.expression(expr, DEFS) for expr in [*EXPRESSIONS, *STOPPING, *FAILING]}
    return built | {name: native.main_of(DEFS + text) for name, text in PROGRAMS.items()}


@pytest.fixture(scope="module")
def cpu(programs):
    return native.on_cpu(programs.values(), optimised=False)


@pytest.fixture(scope="module")
def cuda(programs):
    return native.on_cuda([programs[x] for x in ON_CUDA], checked=True)


@pytest.fixture
def module(request):
    return request.getfixturevalue(request.param)


def on_both(expressions):
    pairs = [("cpu", x) for x in expressions]
    pairs += [pytest.param("cuda", x, marks=needs_cuda) for x in expressions if x in ON_CUDA]
    return pytest.mark.parametrize(("module", "expr"), pairs, indirect=["module"])


@on_both(EXPRESSIONS)
def test_it_gives_what_the_interpreter_does(programs, module, expr):
    expected = json.dumps(value_of(expr, DEFS))
    for chunk, streamed in ((1, False), (3, True), (2**18, False)):
        assert json.dumps(programs[expr].run(module, chunk=chunk, streamed=streamed)) == expected


@on_both(STOPPING)
def test_a_prefix_stops_a_source_that_has_no_end(programs, module, expr):
    for chunk, streamed in ((1, True), (100, False), (100, True)):
        found = programs[expr].run(module, chunk=chunk, streamed=streamed)
        assert json.dumps(found) == json.dumps(STOPPING[expr])


@on_both(FAILING)
def test_an_error_names_its_place_and_values(programs, module, expr, monkeypatch):
    monkeypatch.setattr(calls, "MAX_DEPTH", 50)
    with pytest.raises(RunError, match=FAILING[expr]):
        programs[expr].run(module)


def figures(program, module, args, chunk=None):
    with program.start(module, args, chunk) as run:
        run.collect()
    return run.launches, run.peak_buffer_bytes


def test_a_rare_element_waits_for_no_second_long_launch(programs, cpu):
    """Each launch of the filter runs until the host must have its turn."""
    with programs["not empty"].start(cpu, chunk=8) as run:
        assert (run.collect().tolist(), run.launches) == ([False], 3)
    with programs["rare"].start(cpu, chunk=8) as run:
        _opening, first = islice(run.events(), 2)
        assert (first.values.tolist(), run.launches) == ([1000], 1)


def test_independent_calls_share_a_batch(programs, cpu):
    keys = np.random.default_rng(1).permutation(20_000)
    assert programs["sort"].run(cpu, [keys]) == sorted(keys)
    assert figures(programs["sort"], cpu, [keys])[0] < 2_000


def test_a_loop_of_short_folds_stays_in_its_thread(programs, cpu):
    assert figures(programs["short"], cpu, [10_000]) == figures(programs["short"], cpu, [1])


def test_a_loop_frees_the_states_that_it_has_passed(programs, cpu):
    _, few = figures(programs["rounds"], cpu, [5000, 10])
    _, many = figures(programs["rounds"], cpu, [5000, 200])
    assert many < few + 5000


def test_a_chunk_of_vectors_is_cut_by_its_bytes(programs, cpu):
    _, peak = figures(programs["vectors"], cpu, [500], chunk=2000)
    assert peak < 500 * 900 * 8 / 8

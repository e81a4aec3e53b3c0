"""On the CPU one thread runs each small call of a recursion to its end."""

import json

import numpy as np
import pytest

from snesl import frontend, pipeline
from snesl.fuse.ir import Read
from snesl.source import Source
from snesl_runtime.errors import RunError
from snesl_runtime.nodes import calls, serial_calls
from snesl_runtime.plan import Shape
from tests.compiled import native
from tests.frontend.support import value_of

DEFS = """
function quick(v: [int]): [int] =
  if #v <= 1 then v else
  let p = v[#v / 2]; r = [quick(w) : w in {[x : x in v | x < p], [x : x in v | x > p]}]
  in tab(r[0] ++ {x : x in v | x == p} ++ r[1])
function queens(n: int, placed: [int]): int =
  if #placed == n then 1 else sum({queens(n, tab(placed ++ {c})) : c in &n
    | all({q != c && abs(q - c) != #placed - r : (r, q) in enumerate(placed)})})
function subsets(s: {(int, bool)}): {{(int, bool)}} =
  if empty(s) then {take(0, s)} else
  let rest = subsets(drop(1, s)); v = tab(s) in rest ++ {{v[0]} ++ r : r in rest}
function mixed(v: [int], k: int): ([int], [char]) =
  if k == 0 then (v[1:], "end") else
  let (w, text) = mixed(tab(scan_inclusive((+), 0, lag(k, v))), k - 1);
      counts = reduce_by_index((+), 1, 3, {(x % 4, y) : x in w, y in {u * 2 : u in w | u == u}});
      grown = loop u = counts while #u < 9 do tab(u ++ accumulate(\\(a, x) -> a * 2 + x, k, u))
  in (tab(scatter(grown, {(x % 12 - 1, x) : x in w}) ++ {k, 2 * k, 3, 4, the({7 | k > 0})}),
      tab(text ++ "!"))
function drift(n: int): f32 =
  if n == 0 then sum({if i == 0 then 2.0 ^ 24 else 1.0 : i in &101}) else sum({drift(n - 1)})
function chain(v: [int], n: int): int = if n == 0 then v[0] else 1 + chain([x + 1 : x in v], n - 1)
function beyond(v: [int]): int = if #v == 1 then v[1] else sum({beyond(w) : w in {v[1:], v[:1]}})
function same(v: [int], n: int): [int] = if n == 0 then v else tab(same(v, n - 1) ++ v)
function widths(k: int): int = if k == 0 then 0 else count([[1], [2]][k]) + sum({widths(k - 1)})
"""
EXPRESSIONS = [
    "({quick([i * 7 % 11 : i in &n]) : n in {0, 1, 30}}, {queens(n, []) : n in &7})",
    "{subsets({(i, i % 2 == 0) : i in &n}) : n in &4}",
    "{mixed([i : i in &n], 3) : n in {2, 5}}",
]
PROGRAMS = {
    "sort": "function main(v: [int]) = quick(v)",
    "queens": "function main(n: int) = queens(n, [])",
    "drift": "function main(n: int) = drift(n)",
    "chain": "function main(n: int) = chain([i : i in &3000], n)",
    "widths": "function main(k: int) = widths(k)",
    "same": "function main(n: int) = {same([i + j : j in &(i % 5)], 0) : i in &n}",
    "fails": "function main(v: [int]) = beyond(v)",
}


@pytest.fixture(scope="module")
def programs():
    built = {expr: native.expression(expr, DEFS) for expr in EXPRESSIONS}
    return built | {name: native.main_of(DEFS + text) for name, text in PROGRAMS.items()}


@pytest.fixture(scope="module")
def cpu(programs):
    return native.on_cpu(programs.values(), optimised=False)


@pytest.fixture
def attempts(monkeypatch):
    """The rows of each batch, and how many of them were left to the flat version."""
    seen = []

    def attempt(step, batch, *others):
        found = serial_calls.attempt(step, batch, *others)
        seen.append((batch.rows, len(found.left) if found else batch.rows))
        return found

    monkeypatch.setattr(calls, "attempt", attempt)
    return seen


@pytest.mark.parametrize("expr", EXPRESSIONS)
def test_small_calls_need_no_flat_version(programs, cpu, expr, attempts):
    assert json.dumps(programs[expr].run(cpu)) == json.dumps(value_of(expr, DEFS))
    assert attempts
    assert not any(left for _, left in attempts)


@pytest.mark.parametrize("expr", EXPRESSIONS)
def test_the_two_versions_share_a_batch(programs, cpu, expr):
    for chunk in (3, 10):
        assert json.dumps(programs[expr].run(cpu, chunk=chunk)) == json.dumps(value_of(expr, DEFS))


def test_a_large_call_is_divided_first_and_frees_what_it_has_read(programs, cpu, attempts):
    keys = np.random.default_rng(1).integers(0, 10**6, 400_000)
    with programs["sort"].start(cpu, [keys], chunk=4096, streamed=False) as run:
        assert (run.collect().values == np.sort(keys)).all()
    assert attempts[:2] == [(1, 1), (2, 2)]
    assert any(0 < left < rows for rows, left in attempts)
    assert run.peak_buffer_bytes < 6 * keys.nbytes


def test_a_long_search_is_divided_though_its_arguments_are_small(programs, cpu, attempts):
    assert programs["queens"].run(cpu, [10]) == 724
    assert attempts[0][1] > 0
    assert attempts[-1][1] == 0


def test_a_long_chain_of_calls_is_seldom_tried(programs, cpu, attempts):
    assert programs["chain"].run(cpu, [1000]) == 2000
    assert len(attempts) < 30


def test_an_arguments_address_is_not_taken_for_one_in_the_arena(programs, cpu, monkeypatch):
    """A handle's address is that of position 0, which comes to lie ever further before its block.
    Here each allocation lies just before the last, so an arena is bound to be there."""
    heap = np.zeros(2**25, np.uint8)
    top = [(heap.ctypes.data + len(heap)) & -64]

    class Descending:
        def __init__(self, size):
            self.address = top[0] = (top[0] - size) & -64
            assert self.address >= heap.ctypes.data

    monkeypatch.setattr("snesl_runtime.devices.cpu.CpuCall.allocate", Descending)
    found = programs["same"].run(cpu, [2000], chunk=64)
    assert found == [[i + j for j in range(i % 5)] for i in range(2000)]


def test_a_sum_does_not_drift(programs, cpu):
    assert programs["drift"].run(cpu, [2]) == 2**24 + 100


def test_the_flat_version_reports_a_failure(programs, cpu):
    with pytest.raises(RunError, match=r"program:\d+:50: .* index 1, length 1"):
        programs["fails"].run(cpu, [[1, 2, 3, 4]])


def test_the_index_of_a_row_is_checked_though_only_its_length_is_wanted(programs, cpu):
    assert programs["widths"].run(cpu, [1]) == 1
    with pytest.raises(RunError, match="index 2, length 2"):
        programs["widths"].run(cpu, [2])


def test_a_function_that_cuts_text_has_no_serial_version():
    text = """function f(t: [char]): int = 1 + sum({f(tab(w)[1:]) : w in words(t)})
              function main(t: [char]) = f(t)"""
    plans = pipeline.lower(frontend.check_source(Source("program", text)), ["main"]).plans
    assert [x.serial for x in plans["main"].procedures] == [None]


def test_a_signal_that_is_handled_changes_no_result(programs, cpu, interrupt_soon):
    seen = []
    timer = interrupt_soon(lambda *_: seen.append(True))
    found = programs["queens"].run(cpu, [10])
    timer.join()
    assert (found, seen) == (724, [True])


def test_the_flat_version_appends_vectors_with_one_plain_load(programs):
    (procedure,), by_name = (
        programs["sort"].plan.procedures,
        {x.name: x for x in programs["sort"].kernels},
    )
    append = by_name[
        [x for x in procedure.steps if getattr(x, "shape", 0) is Shape.ENDS][-1].kernel
    ]
    reads = [x for x in append.element if isinstance(getattr(x, "expression", None), Read)]
    assert [x.guard for x in reads] == [None]

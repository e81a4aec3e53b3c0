"""A row's work as plain loops in its thread: what it compiles to, and that it is right for rows
that stay there and for rows that leave for the flat version."""

import random
from pathlib import Path

import pytest

import snesl
from snesl import codegen_cpu, frontend
from snesl.fuse import ir
from snesl.source import Source
from snesl_runtime.errors import RunError
from snesl_runtime.plan import Invocation, Role
from tests.compiled import native
from tests.compiled.test_fusion import loops, primitives
from tests.cuda.emulation import needs_cuda

PROGRAMS = Path(__file__).parents[2] / "programs"
PARAMETERS = "rows: {(u: [int], v: [int])}"
BEST_PAIR = """
  let w = tab(r.u ++ r.v);
      places = {(i, j) : (i, j) in pairs(tab(&#w)) | i != 1};
      best = min_by(\\(i, j) -> abs(w[i] + w[j] - 50), places)
  in concat({max_by(\\x -> x % 7, {x : (k, x) in enumerate(w) | k != i && k != j})
             : (i, j) in best})
"""
PATH = "iterate(\\x -> x + 3 + #r.v % 2, \\x -> x < 4 * #r.u + 2, #r.v)"
BODIES = {
    "two searches": f"{{{BEST_PAIR} : r in rows}}",
    "into a table": f"""reduce_by_index((+), 0, 9,
      {{(x % 11, x) : x in concat({{{BEST_PAIR} : r in rows}})}})""",
    "running values": """{
      let s = {a - b : (a, b) in cross(r.u, r.v) | a != b}
      in sum({i * x + y : (i, x) in enumerate(scan((+), 0, s)), y in lag(7, s)}) : r in rows}""",
    "early exit": "{all({any({a * a / 3 % 5 == b % 4 : b in r.v}) : a in r.u}) : r in rows}",
    "flat columns": """(
      sum(concat({{x * x : x in r.u | x > 9} : r in rows})),
      {let w = [x * x * x / 7 % 100 : x in r.v] in sum({a * b : (a, b) in pairs(w)})
       : r in rows})""",
    "walks": f"""{{
      let path = tab({PATH}); total = sum(path)
      in (if total % 2 == 0 then maximum({{total % (x + 1) : x in path}}) else count({PATH}),
          sum({{i * x : (i, x) in enumerate({PATH}) | x % 3 != 0}}))
      : r in rows}}""",
    "deposits on a walk": f"""reduce_by_index(\\(a, b) -> (a.0 + b.0, max(a.1, b.1)),
      (0, 0), 40, concat({{let path = tab({PATH}); total = sum(path)
      in {{(x - 2, (total + 1, x * #r.v)) : x in path | total % 5 != 1}} : r in rows}}))""",
    "maths ahead": """{
      let w = tab(r.u ++ r.v); f = \\x -> int(9.0 * sin(float(x)))
      in sum({f(w[i]) * f(w[j]) : (i, j) in pairs(tab(&#w))}) : r in rows}""",
    "accumulated": """{
      sum(accumulate(\\(s, x) -> (s * 3 + x + #r.u) % 101, #r.v, {x : x in r.v | x % 4 > 0}))
      : r in rows}""",
    "windows": """{
      let v = r.v; n = #v - 3
      in {sum(v[i:i + 3]) * sum({v[j] : j in {i - 1..i + 1}}) + sum(take(4, v[i:])) : i in {1..n}}
      : r in rows}""",
    "equal entries": "{[#r.u : _ in r.v][#r.v / 67 * 99] : r in rows | #r.v > 0}",
    "a failure": "{sum({r.u[a % 60] : (a, b) in pairs(r.v) | a + b == 197}) : r in rows}",
}


def source(body):
    return f"function main({PARAMETERS}) = {body}"


def some_rows():
    """Mostly short. The long ones pass the budget that tiny tiles have."""
    draw = random.Random(5)
    lengths = [(draw.randrange(4), draw.randrange(5)) for _ in range(60)]
    lengths[3], lengths[40], lengths[59] = (70, 2), (0, 66), (45, 40)
    return [
        {k: draw.choices(range(97), k=n) for k, n in zip("uv", x, strict=True)} for x in lengths
    ]


@pytest.fixture(scope="module")
def programs():
    return {name: native.main_of(source(body)) for name, body in BODIES.items()}


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def module(request, programs):
    if request.param == "cuda":
        return native.on_cuda(programs.values(), tiny_tiles=True)
    return native.on_cpu(programs.values(), tiny_tiles=True, optimised=False)


@pytest.mark.parametrize("name", BODIES)
def test_rows_get_the_same_value_in_a_thread_and_flat(programs, module, name):
    rows = some_rows()
    expected = plain(snesl.compile(source(BODIES[name]), device="interp").main(rows))
    for chunk in (16, 2**12):
        assert programs[name].run(module, [rows], chunk) == expected


def plain(value):
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


@pytest.mark.parametrize("length", [2, 70])
def test_a_check_fails_in_a_thread_and_flat(programs, module, length):
    row = {"u": [1], "v": [*[0] * (length - 2), 99, 98]}
    with pytest.raises(RunError, match="39"):
        programs["a failure"].run(module, [[*some_rows(), row]])


def test_an_index_is_checked_though_all_the_entries_are_equal(programs, module):
    with pytest.raises(RunError, match="index 99, length 70"):
        programs["equal entries"].run(module, [[{"u": [], "v": [0] * 70}]])


def statements(compiled):
    functions = (code for kernel in compiled.kernels for code in kernel.functions)
    return [x for code in functions for x in ir.statements(code.body)]


def test_dependent_searches_share_one_budget_and_store_no_vector(programs):
    compiled = programs["two searches"]
    assert [count for budget, count in loops(compiled) if budget] == [3]
    arguments = {leaf.stream for leaf in compiled.plan.arguments}
    kept = {x.stream for step in compiled.plan.steps for x in step.inputs if x.role is Role.KEEP}
    assert kept <= arguments
    assert not any(kernel.watermark for kernel in programs["into a table"].kernels)


def test_loops_that_are_sure_to_be_short_have_no_budget_and_no_flat_version(programs):
    assert {budget for budget, _ in loops(programs["windows"])} == {None}
    assert not any(kernel.accumulators for kernel in programs["windows"].kernels)


@pytest.mark.parametrize("window", ["v[i:i + 200]", "take(33, v[i:])"])
def test_a_longer_window_keeps_its_flat_version(window):
    compiled = native.main_of(f"function main(v: [int]) = {{sum({window}) : i in &(#v - 200)}}")
    assert any(kernel.accumulators for kernel in compiled.kernels)


def test_any_and_all_stop_early_unless_a_trip_costs_less_than_a_branch(programs):
    outer, inner = [x for x in statements(programs["early exit"]) if isinstance(x, ir.Loop)]
    assert outer.stop and not inner.stop


@pytest.mark.parametrize("name", ["walks", "deposits on a walk"])
def test_the_states_of_iterate_are_never_stored_by_the_host(programs, name):
    assert not any(isinstance(x, Invocation) for x in programs[name].plan.steps)
    made = [x.expression for x in statements(programs[name]) if isinstance(x, ir.Assign)]
    assert any(isinstance(x, ir.Recall) for x in made)


WALKS = """function main(s: {int}, weights: [int]) = reduce_by_index((+), 0, #weights, concat({
  let path = tab(iterate(\\x -> x + 1, \\x -> x < n, n % 4)); total = sum({weights[x] : x in path})
  in {(x, total) : x in path} : n in s}))"""


def test_walks_go_side_by_side_in_lanes_and_deposit_once():
    """At normal tiles, with walks too long for lanes and for a thread's own array."""
    compiled, draw = native.main_of(WALKS), random.Random(6)
    assert "kLocalStride = kStrip" in codegen_cpu.render(compiled.kernels)
    module = native.on_cpu([compiled], optimised=False)
    lengths, weights = draw.choices(range(40), k=9000), draw.choices(range(9), k=3000)
    lengths[100], lengths[7000] = 600, 3000
    expected = [0] * len(weights)
    for n in lengths:
        total = sum(weights[n % 4 : n])
        expected[n % 4 : n] = [x + total for x in expected[n % 4 : n]]
    assert compiled.run(module, [lengths, weights]) == expected
    with pytest.raises(RunError, match="index 38, length 38"):
        compiled.run(module, [lengths[:99] * 50, weights[:38]])


def test_rows_that_only_feed_a_table_are_not_joined_back(programs):
    steps = programs["into a table"].plan.steps
    assert sum(bool(kernel.deposits) for kernel in programs["into a table"].kernels) == 2
    (quick,) = [x for x in steps if x.inputs[0].role is Role.ELEMENT and len(x.outputs) == 3]
    readers = [x for x in steps if any(y.stream == quick.outputs[0].stream for y in x.inputs)]
    assert not any(port.role is Role.PULL for step in readers for port in step.inputs)


def test_maths_that_a_nest_needs_is_done_over_the_columns(programs):
    kernels = programs["maths ahead"].kernels
    assert not any("sin" in primitives(code.body) for x in kernels for code in x.functions)
    (maths,) = [x for x in kernels if "sin" in primitives(x.element)]
    assert all(port.role is Role.ELEMENT for port in maths.ports)


def adl(query):
    text = (PROGRAMS / "adl.snesl").read_text()
    return native.lowered(frontend.check_source(Source("adl", text)), query)


def test_a_fold_of_every_rows_elements_visits_no_row():
    compiled = adl("q2")
    assert not any(x.role is Role.KEEP and x.ends for s in compiled.plan.steps for x in s.inputs)
    assert not any(kernel.accumulators for kernel in compiled.kernels)


def test_a_field_that_a_search_only_carries_is_not_read():
    compiled = adl("q6_pt")
    assert not any("btag" in leaf.path for leaf in compiled.plan.arguments)
    (trigonometry,) = [x for x in compiled.kernels if "sinh" in primitives(x.element)]
    assert not any(port.role in (Role.ENDS, Role.KEEP) for port in trigonometry.ports)

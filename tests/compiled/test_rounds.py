"""The device repeats the rounds of a loop by itself, and results lie in memory that is reused."""

import numpy as np
import pytest

from snesl_runtime.errors import RunError
from snesl_runtime.running import network
from tests.compiled import native
from tests.cuda.emulation import needs_cuda


def smoothed(v, n):
    for i in range(n):
        v = (v + np.roll(v, -1, axis=-1) * i) % 1009
    return v


def leapfrog(v, n):
    a, b = v, v
    for _ in range(n):
        a, b = (a + np.roll(b, -1)) % 1009, a
    return a


def shrinking(v, n):
    for i in range(n):
        v = (v[1:] if i % 23 == 22 else v) + 1
    return v


def counted(v, n):
    for _ in range(n):
        v = (v + np.bincount(np.arange(len(v)) % 3, minlength=len(v))) % 1009
    return v


def skipping(v, n):
    return v + sum(i % 9 < 7 for i in range(n))


NEXT = "(j + 1) % #w"
LOOPS = {
    f"loop w = v for i < n do [(w[j] + w[{NEXT}] * i) % 1009 : j in &#w]": smoothed,
    f"(loop (w, u) = (v, v) for _ < n do ([(w[j] + u[{NEXT}]) % 1009 : j in &#w], w)).0": leapfrog,
    "loop w = v for i < n do [x + 1 : x in w[int(i % 23 == 22):]]": shrinking,
    "loop w = v for _ < n do [(x + c) % 1009"
    " : x in w, c in reduce_by_index((+), 0, #v, {(j % 3, 1) : j in &#v})]": counted,
    "loop w = v for i < n do if i % 9 < 7 then [x + 1 : x in w] else w": skipping,
}
OTHERS = {
    "rows": f"""function main(m: [[int]], n: int) =
        loop g = m[1:] for i < n do [[(w[j] + w[{NEXT}] * i) % 1009 : j in &#w] : w in g]""",
    "part": """function main(v: [int], n: int) =
        let w = loop w = v for _ < n do [x + 1 : x in w] in (w, w[1:], w[:#w - 1])""",
    "fails": "function main(v: [int], n: int) = loop w = v for i < n do [x + w[i] : x in w]",
    "map": "function main(m: [[int]]) = [[x + 1 : x in row] : row in m]",
    "filter": "function main(v: [int]) = [x : x in v | x % 4 > 0]",
}


@pytest.fixture(scope="module")
def programs():
    texts = {x: f"function main(v: [int], n: int) = {x}" for x in LOOPS} | OTHERS
    return {name: native.main_of(text) for name, text in texts.items()}


@pytest.fixture(scope="module")
def cpu(programs):
    return native.on_cpu(programs.values(), optimised=False)


@pytest.fixture(scope="module")
def cuda(programs):
    return native.on_cuda([programs["rows"], programs["fails"]], checked=True)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def module(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def host_rounds(monkeypatch):
    runs, run = [], network.Frame.run
    monkeypatch.setattr(network.Frame, "run", lambda *x, **k: runs.append(1) or run(*x, **k))
    return runs


def collected(program, module, *args):
    with program.start(module, args, streamed=False) as run:
        return run.collect(), run.launches


@pytest.mark.parametrize("loop", LOOPS)
def test_any_number_of_rounds_gives_the_right_state(programs, cpu, loop):
    v = np.arange(12) ** 2
    for n in (4, 5, 6, 7, 8, 9, 70):
        assert programs[loop].run(cpu, [v, n]) == LOOPS[loop](v, n).tolist()


@pytest.mark.parametrize("loop", LOOPS)
def test_a_state_of_megabytes_is_as_right(programs, cpu, loop):
    v = np.arange(150_000)
    assert (collected(programs[loop], cpu, v, 9)[0].values == LOOPS[loop](v, 9)).all()


@pytest.mark.parametrize("loop", [x for x in LOOPS if LOOPS[x] in (smoothed, leapfrog, counted)])
def test_the_host_makes_only_the_first_rounds(programs, cpu, loop, host_rounds):
    programs[loop].run(cpu, [np.arange(100), 1000])
    assert len(host_rounds) <= 10


def test_shapes_that_stay_are_not_worked_out_again(programs, module):
    rows = [np.arange(n) for n in (2, 5, 0, 1, 9)]
    found = programs["rows"].run(module, [rows, 12])
    assert found == [smoothed(row, 12).tolist() for row in rows[1:]]
    few, many = (collected(programs["rows"], module, rows, n)[1] for n in (10, 20))
    assert many - few == 2 * 10


def test_a_late_round_reports_its_error(programs, module):
    with pytest.raises(RunError, match="index 30, length 30"):
        programs["fails"].run(module, [np.zeros(30, np.int64), 40])
    assert programs["fails"].run(module, [np.zeros(30, np.int64), 30]) == [0] * 30


def test_a_result_lies_where_one_lay_that_has_been_dropped(programs, cpu):
    def call(m):
        return collected(programs["map"], cpu, m)[0].values.values

    m = np.arange(1_500_000).reshape(1000, -1)
    first, second = call(m), call(m + 1)
    assert (first == m.ravel() + 1).all()
    address = second.ctypes.data
    del second
    assert call(m).ctypes.data == address != first.ctypes.data


def test_a_stored_vector_becomes_the_result_unless_it_is_a_part_or_an_argument(programs, cpu):
    v = np.arange(150_000)
    (none, idle), (one, busy) = (collected(programs["part"], cpu, v, n) for n in (0, 1))
    for n, found in enumerate((none, one)):
        for part, wanted in zip(found.values(), (v, v[1:], v[:-1]), strict=True):
            assert (part.values == wanted + n).all()
            assert not np.shares_memory(part.values, v)
    round_launches = sum(len(x.steps) for x in programs["part"].plan.procedures)
    assert busy == idle + round_launches - 1


def test_a_result_of_unknown_length_does_not_depend_on_the_last(programs, cpu):
    seen = {}
    for n in (3_000_000, 1_000_000, 10, 3_000_000, 1_000_000):
        v = np.arange(n)
        found, launches = collected(programs["filter"], cpu, v)
        assert (found.values == v[v % 4 > 0]).all()
        assert seen.setdefault(n, launches) == launches


def test_ctrl_c_ends_rounds_that_would_not(programs, cpu, interrupt_soon):
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        programs["part"].run(cpu, [[1, 2], 10**15])

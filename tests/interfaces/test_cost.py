"""`snesl cost`: each rule of docs/cost.md, the report, and what it does about a large input."""

import json
from math import log
from pathlib import Path

import pytest

from snesl import cost
from snesl.build import Build
from snesl.source import Source
from snesl_runtime.options import Options

KEYS = ("work", "steps", "sequential_space", "parallel_space")
DEFINITIONS = """
function down(n: int): int = if n == 0 then 0 else 1 + down(n - 1)
function onward(n: int, a: int): int = if n == 0 then a else onward(n - 1, a + 1)
function halves(n: int): int = if n < 2 then 1 else sum({halves(k) : k in {n / 2, n / 2}})
"""


def measured(body, n, **options):
    text = f"{DEFINITIONS}function main(n: int) = {body}"
    return cost.measure(Build(Source("p", text)).checked, "main", {"n": n}, Options(**options))


@pytest.fixture
def report(cli):
    def run(text, *words):
        Path("p.snesl").write_text(text)
        status, out, err = cli("cost", "p.snesl", *words, "--format", "json")
        assert (status, err) == (0, "")
        return json.loads(out)

    return run


def test_work_and_parallel_space_grow_and_steps_and_sequential_space_do_not(report):
    small, large = (report("function main(n: int) = {sum(&x) : x in {n, n}}", n) for n in (50, 800))
    assert [round(large[key] / small[key]) for key in KEYS] == [15, 1, 1, 15]
    assert (small["steps"], small["sequential_space"]) == (
        large["steps"],
        large["sequential_space"],
    )


# The powers of n in the work, the steps, the sequential space and the parallel space.
@pytest.mark.parametrize(
    ("body", "powers"),
    [
        ("n * n + 1", "0000"),
        ("if n < 0 then sum(&n) else 0", "0000"),
        ("count({x : x in &n | x % 2 == 0})", "1001"),
        ("sum({sum(&n) : _ in &n})", "2002"),
        ("sum(&n ++ scanExPlus(&n))", "1001"),
        ("#tab(&n)", "1011"),
        ("let v = tab(&n) in sum({v[i] + #v[i:] : i in &n})", "1011"),
        ("sum({#tab(&n) : _ in &n})", "2012"),
        ("#[tab(&n) : _ in &n]", "2022"),
        ("let v = tab(&n) in #[v : _ in &n]", "2022"),
        ("#reduce_by_index((+), 0, 4, {(i % 4, i) : i in &n})", "1001"),
        ("#reduce_by_index((+), 0, n, {(0, 1)})", "1011"),
        ("#sort(tab(&n))", "1011"),
        ("#top_by(2, \\x -> x, &n)", "1001"),
        ("loop a = 0 while a < n do a + 1", "1100"),
        ("sum(accumulate((+), 0, &n))", "1101"),
        ("#(loop v = tab(&n) for _ < n do [x + 1 : x in v])", "2111"),
        ("sum({onward(k, 0) : k in &n})", "2101"),
        ("onward(n, 0)", "1100"),
        ("down(n)", "1111"),
        ("halves(n)", "1001"),
    ],
)
def test_how_each_construct_grows(body, powers):
    small, large = (measured(body, n) for n in (16, 64))
    found = [log(getattr(large, key) / getattr(small, key), 4) for key in KEYS]
    assert "".join(str(round(x)) for x in found) == powers, found


def test_a_loop_in_each_row_is_paid_for_each_chunk_of_rows():
    body = "sum({loop a = 0 for _ < (if i % 8 == 0 then 50 else 0) do a + 1 : i in &n})"
    whole, cut = (measured(body, 80, chunk=chunk) for chunk in (2**20, 8))
    assert whole.steps == cut.steps == whole.chunked_steps
    assert 9 < cut.chunked_steps / cut.steps < 13


def test_the_memory_bound_follows_the_chunk_and_the_vectors():
    def bound(body, n, chunk):
        return measured(body, n, chunk=chunk).memory_bound

    streamed = "sum(scanExPlus(&n))"
    assert bound(streamed, 100, 1024) == bound(streamed, 1000, 1024)
    assert bound(streamed, 100, 4096).total / bound(streamed, 100, 1024).total == pytest.approx(
        4, 0.02
    )
    assert 8 * 1000 <= bound("tab(&n)[7]", 1000, 16).values < 25 * 1000


def test_the_memory_bound_allows_for_what_waits(report):
    text = "function main(t: {char}) = {let n = count(l) in {n + int(c) : c in l} : l in lines(t)}"
    Path("t.txt").write_text("short\n" * 200 + "x" * 300)
    found = report(text, "t.txt", "--chunk", 16)
    assert [x["line"] for x in found["buffered"]] == [1]
    assert 8 * 300 <= found["memory_bound"]["values"] < 8 * found["parallel_space"] * 3 / 2


def test_the_memory_bound_allows_for_a_piece_of_a_row_that_is_folded_by_key():
    body = "{#reduce_by_key((+), 0, {(i % 2, i) : i in &k}) : k in {n, 3}}"
    assert measured(body, 500, chunk=4).memory_bound.values >= 16 * 500


def test_the_prelude_is_put_down_to_the_line_that_calls_it(report):
    lines = "function main(n: int) =", " let v = tab(&n);", " w = sort(v)", " in w[0]"
    found = report("\n".join(lines), 200)
    assert [x["line"] for x in found["lines"]][:2] == [3, 2]
    assert sum(x["work"] for x in found["lines"]) == found["work"]


def test_a_large_input_is_remarked_on_before_the_work_is_done():
    class Heard(Exception):
        pass

    def notify(message):
        raise Heard(message)

    checked = Build(Source("p", "function main(n: int) = sum({sum(&k) : k in &n})")).checked
    with pytest.raises(Heard, match=r"may take long.*interpreter.*such as `n=1000`"):
        cost.measure(checked, "main", {"n": 10**6}, notify=notify)


@pytest.mark.parametrize(
    ("text", "words", "status", "message"),
    [
        ("function main(n: int) = sum(&n)", ["10^12"], 2, "try a smaller input, such as `n=1000`"),
        ("function main(n: int) = 1 / n", [0], 3, "p.snesl:1:25: error: "),
        ("function main(n: int) = n", [], 2, "missing an argument for `n`"),
        ("function main(n: int) = n", [1, "--chunk", 0], 2, "chunk must be from 1"),
        ("function main(t: {char}) = count(t)", ["none.txt"], 2, "none.txt"),
        ("function main(s: {int}) = s", ["{1}", "--input-format", "t=csv"], 2, "no parameter `t`"),
    ],
)
def test_what_goes_wrong(cli, text, words, status, message):
    Path("p.snesl").write_text(text)
    outcome = cli("cost", "p.snesl", *words)
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err

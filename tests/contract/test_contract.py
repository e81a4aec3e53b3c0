"""Drawn programs keep to the cost model, and a compiler that is broken on purpose does not.

tests/programs holds programs/ to it, from the builds that it has anyway.
"""

import pytest

from snesl import frontend, pipeline
from snesl.source import Source
from snesl.stream_code import ir as flat
from snesl.streaming.analysis import Analysis
from snesl_runtime.scheduling.queues import Queue
from tests.compiled import native
from tests.contract import drawn
from tests.contract.terms import Figures, Subject, judge
from tests.properties import cases, growth
from tests.properties.shelves import Shelf

MOST_WORK = 30_000


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    return Shelf(tmp_path_factory.mktemp("kernels"), is_tiny=False, is_optimised=False)


def test_drawn_programs_keep_the_contract(shelf):
    some = drawn.total_cases(cases.draw(cases.keys(largest=4), 12, 11))
    found = [x for x in drawn.verdicts(some, shelf, MOST_WORK) if x[2].is_compared]
    broken = [drawn.described(*x) for x in found if x[2].breaches]
    assert not broken, "\n\n".join(broken)
    assert len(found) >= 8
    assert {place for _, place, _ in found} >= set(growth.PLACES[:2])


@pytest.fixture
def breaches(shelf):
    def of(text, arguments_at):
        program = frontend.check_source(Source("planted", text))
        code = native.lowered(program, "main")
        shelf.stock(code.kernels)
        verdict = judge(Subject(program, code, shelf.load(threads=2)), arguments_at, MOST_WORK)
        assert verdict.is_compared
        return verdict.breaches

    return of


def store_every_operation(b, program):
    def rule(node, visit):
        if isinstance(node, flat.Apply) and not node.is_uniform:
            return b.make(flat.Queued, node.rate, node.type, b.rebuild(node, visit), None)
        return None

    return b.rewrite(program, rule)


def test_it_is_broken_without_fusion(breaches, monkeypatch):
    horner = "(" * 8 + "i" + " * i + 1)" * 8
    call = f"function main(n: int) = sum({{{horner} : i in &n}})", lambda scale: [16 * scale]
    assert breaches(*call) == set()
    monkeypatch.setattr(pipeline, "STREAM_PASSES", (*pipeline.STREAM_PASSES, store_every_operation))
    assert "too high: elements" in breaches(*call)


def one_long_line(scale):
    return [list(b"a\n" + b"bc" * 6 * scale + b"\nd")]


def test_it_is_broken_without_the_watermark(breaches, monkeypatch):
    text = "function main(t: {char}) = {count({c : c in l | c > 'b'}) : l in lines(t)}"
    assert breaches(text, one_long_line) == set()
    publish = Queue.publish

    def only_when_a_row_ends(queue, end, watermark=0):
        publish(queue, end, watermark if end != queue.end else 0)

    monkeypatch.setattr(Queue, "publish", only_when_a_row_ends)
    assert breaches(text, one_long_line) == {"grows: memory", "too high: memory"}


def test_a_row_that_waits_is_allowed_for_only_if_the_compiler_has_said_so(breaches, monkeypatch):
    row = "let n = count(l) in sum({n % int(c) : c in l})"
    text = f"function main(t: {{char}}) = {{{row} : l in lines(t)}}"
    assert breaches(text, one_long_line) == set()
    monkeypatch.setattr(Analysis, "_buffer", lambda *_: None)
    assert "grows: memory" in breaches(text, one_long_line)


@pytest.mark.parametrize(
    "body",
    [
        "sort([sum(row) : row in rows])[0]",
        "{#reduce_by_key((+), 0, {(x % 2, x) : x in row}) : row in rows}",
        "{let v = [[x : _ in &(x % 9)] : x in row] in sum(v[#v - 1]) : row in rows}",
    ],
    ids=["a tiny sort", "the scratch of a grouping", "vectors that grow in a row"],
)
def test_the_memory_bound_allows_for(breaches, body):
    text = f"function main(rows: {{{{int}}}}) = {body}"
    assert "too high: memory" not in breaches(text, lambda scale: [[list(range(33 * scale))]])


class Scripted:
    """Its launches are a function of the scale, and the model predicts 1000 of everything."""

    def __init__(self, launches):
        self.predicted = lambda *_: Figures(1000, 1000, 1000)
        self.measured = lambda scale: Figures(1, launches(scale), 1)


@pytest.mark.parametrize(
    ("launches", "expected"),
    [
        (lambda scale: scale**0.14, set()),
        (lambda scale: scale**0.15, {"grows: launches"}),
        (lambda scale: 1 if scale < 3 else 100, set()),
        (lambda _: 3001, {"too high: launches"}),
    ],
)
def test_a_rise_counts_if_it_passes_one_and_a_half_and_lasts(launches, expected):
    assert judge(Scripted(launches), lambda scale: scale, 0).breaches == expected

"""The class that the analysis gives each shared sequence. Nothing is built."""

from pathlib import Path

import pytest

from snesl.streaming.replay import Replayer
from snesl_runtime.plan import Holding
from tests.compiled import native

PROGRAMS = Path(__file__).parents[2] / "programs"
HEAD = """
function halves(s: {int}): int =
  if count(s) < 2 then 1 else halves({x / 2 : x in s | x % 2 == 0}) + 1
function main(t: {char}, n: int, xs: {int}, ys: {int}, m: {{int}}) =
"""
ROW, WHOLE, REPLAYED = Holding.BUFFERS_ROW, Holding.BUFFERS_WHOLE, Holding.REPLAYED

STREAM = [
    "(count(lines(t)), count(words(t)), count(t))",
    "(t, count(t))",
    "{(l, count(l)) : l in lines(t)}",
    "split(',', t)",
    "sum({count(words(p)) : p in split(',', t)})",
    "{split(',', l) : l in lines(t)}",
    '{join("-", words(l)) : l in lines(t)}',
    '{if empty(l) then "-" else l : l in lines(t)}',
    'count({l : l in lines(t) | l == "ab"})',
    'if empty(lines(t)) then "none" else t',
    "if n > 0 then t else lower(t)",
    "(take_while(\\x -> x < 9, xs), sum(xs))",
    "if count(xs) == 0 then 0 else argmax(xs)",
    "if count(t) == 0 then 0 else count(words(t))",
    "if count(t) < 2 then 0 else maximum({count(words(l)) : l in lines(t) | not(empty(l))})",
    "if sum(xs) == 0 then 0 else if maximum(xs) > 3 then maximum(scanExPlus(xs)) else argmin(xs)",
    "if count(m) < 2 then 0 else maximum(scanExPlus(concat(m)))",
    "{count(words(l)) : l in lines(t) | count(l) > 1}",
    "t ++ {char(count(t))}",
    'lines(t) ++ {"x"}',
    'if n > 0 then {"x"} ++ lines(t) else lines(t)',
    "{(x, l) : l in lines(t), x in xs}",
    "{sum({x + int(c) : c in l}) : l in lines(t), x in xs}",
    "part({c : c in t | c != ' '}, {c == ' ' : c in t})",
    "(dot(xs, ys), dot(ys, xs), dot(xs, {x + y : x in xs, y in ys}))",
    "dot(take(n, xs), take(n, scanExPlus(xs)))",
    "(argmax(xs), mean(xs), min_by(\\x -> -x, xs))",
    "{x : x in xs, y in lag(0, xs) | x != y}",
    "{a + b : a in xs, b in accumulate(\\(a, x) -> a * 3 + x, 0, xs)}",
    "runs(\\x -> x / 10, xs)",
    "let k = sum(xs) in {x + k : x in take(3, xs)}",
    "{let k = count(r) in {x + k : x in r} : r in m}",
    "{if i % 2 == 0 then r else {x + 1 : x in r} : (i, r) in enumerate(m)}",
    "let s = &n; k = maximum(s) in {x : x in s | x == k}",
]
# The class, the text at its place, and a part of its reason.
WAIT = [
    ("let k = sum(xs) in {x - k : x in xs}", REPLAYED, "sum(xs)", "needs all of them"),
    ("take(min(3, sum(xs)), xs)", REPLAYED, "sum(xs)", "needs all of them"),
    ("if minimum(xs) > 0 then sum(scanExPlus({9 / x : x in xs})) else 0", REPLAYED, "minimum", ""),
    ("if maximum(xs) < 9 then sum({sum(&x) : x in xs}) else 0", REPLAYED, "maximum", ""),
    (
        "let k = sum(xs) in {x + k : x in take_while(\\x -> x < 9, xs)}",
        REPLAYED,
        "sum(xs)",
        "needs all of them",
    ),
    ("if maximum(xs) > 5 then xs else ys", REPLAYED, "maximum(xs)", "needs all of them"),
    ('if empty(words(t)) then "none" else t', REPLAYED, "empty(words(t))", "search for the first"),
    ("(0, xs ++ xs)", REPLAYED, "xs ++ xs", "second half"),
    ("(0, {t, t})", REPLAYED, "{t, t}", "second half"),
    ("(0, lines(t) ++ {t})", REPLAYED, "lines(t) ++ {t}", "second half"),
    ("(0, {t} ++ lines(t))", REPLAYED, "{t} ++ lines(t)", "second half"),
    ("take(3, {x : x in xs | x > 50}) ++ xs", REPLAYED, " ++ ", "second half"),
    ("sum(scanExPlus(xs ++ ys)) + sum(scanExPlus(ys ++ xs))", REPLAYED, " ++ ", "second half"),
    ("dot({x : x in xs | x > 0}, {x : x in xs | x < 0})", REPLAYED, "dot(", "two views"),
    ("(lines(t), words(t))", REPLAYED, "words(t)", "have been printed"),
    (
        "loop a = 0 for i < n do sum({x % (a + 2) : x in xs})",
        REPLAYED,
        "loop",
        "`xs` is read again",
    ),
    ("{let k = sum(r) in {x - k : x in r} : r in m}", ROW, "sum(r)", "needs all of them"),
    ("{l ++ l : l in lines(t)}", ROW, "l ++ l", "second half"),
    ("{sum(the(take(1, {&x : x in r} ++ {r}))) : r in m}", ROW, " ++ {r}", "second half"),
    ("{(lower(l), words(l)) : l in lines(t)}", ROW, "words(l)", "have been printed"),
    ("let k = count(the(take(1, lines(t)))) in {count(l) + k : l in lines(t)}", ROW, "", "row"),
    ("{halves(r) : r in m}", ROW, "halves(", "into the recursion of `halves`"),
    ("halves(xs)", WHOLE, "halves(xs)", "into the recursion of `halves`"),
]


def plan_of(body):
    return native.main_of(HEAD + body).plan


def waits(plan):
    return [x for x in plan.findings if x.holding in (REPLAYED, ROW, WHOLE)]


def marked(place):
    return place.text[place.column - 1 :][: place.width]


@pytest.mark.parametrize("body", STREAM)
def test_it_streams(body):
    plan = plan_of(body)
    assert (waits(plan), plan.is_bounded, plan.variants) == ([], True, ())


@pytest.mark.parametrize(("body", "holding", "text", "reason"), WAIT)
def test_it_waits(body, holding, text, reason):
    first, *_ = found = waits(plan_of(body))
    assert (first.holding, text in marked(first.place)) == (holding, True)
    assert reason in first.reason
    assert holding is WHOLE or WHOLE not in [x.holding for x in found]


def test_a_shared_sequence_that_streams_is_listed():
    (finding,) = plan_of("dot(xs, scanExPlus(xs))").findings
    assert finding.holding is Holding.STREAMS
    assert "`xs`" in finding.reason


def test_a_vector_is_stored_and_its_sequence_is_not_buffered_as_well():
    plan = plan_of("let v = tab(xs) in {x + v[0] : x in xs}")
    assert [(x.holding, marked(x.place)) for x in plan.findings] == [(Holding.STORED, "tab(xs)")]


def test_a_pipe_and_a_result_taken_whole_have_plans_of_their_own():
    plan = plan_of("(lines(t), words(t))")
    classes = {(x.pipe, x.is_printed): [y.holding for y in waits(x.plan)] for x in plan.variants}
    assert classes == {(0, True): [WHOLE], (0, False): [], (None, False): []}


def test_readers_that_wait_for_one_value_share_a_pass():
    plan = plan_of(
        "let k = sum(xs) in (sum({x % k : x in xs}), sum(scanExPlus({x * k : x in xs})))"
    )
    assert {leaf.reading for leaf in plan.arguments} == {0, 1}


def test_replays_that_multiply_are_given_up_with_a_warning():
    doubling = "; ".join(f"s{i + 1} = scanExPlus(s{i} ++ s{i})" for i in range(8))
    plan = plan_of(f"let s0 = xs; {doubling} in sum(s8)")
    assert any("too many passes" in x.reason for x in plan.findings if x.holding is WHOLE)


@pytest.mark.parametrize("name", ["wc", "logsumsum", "spmv", "huge", "regular/dot"])
def test_the_classic_programs_stream(name):
    plan = native.main_of((PROGRAMS / f"{name}.snesl").read_text()).plan
    assert (waits(plan), plan.is_bounded) == ([], True)


def test_each_of_many_sequences_in_a_result_is_replayed_once(monkeypatch):
    parts, causes, replay = [f"{{x * {i} : x in xs}}" for i in range(2, 10)], [], Replayer.replay

    def noted(self, network, fork, cause, is_after):
        wiring = replay(self, network, fork, cause, is_after)
        causes.append(cause)
        return wiring

    monkeypatch.setattr(Replayer, "replay", noted)
    found = waits(plan_of(f"({', '.join(parts)})"))
    assert causes == [(i,) for i in range(1, len(parts))]
    assert [(x.holding, marked(x.place)) for x in found] == [
        (REPLAYED, f"x * {i}") for i in range(3, 10)
    ]

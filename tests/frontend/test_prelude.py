"""The prelude against plain Python, on drawn inputs."""

import itertools
import math
import operator
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snesl import frontend, interpreter
from snesl.prelude import Prelude
from snesl.source import Source
from snesl.typecheck.builtins import BUILTINS

quick = settings(max_examples=40, derandomize=True, deadline=None)
numbers = st.lists(st.integers(-4, 4), max_size=9)
texts = st.text("aB ,\t\n", max_size=9).map(str.encode)


@cache
def program(parameters, body):
    return frontend.check_source(Source("test", f"function main({parameters}) = {body}"))


def on_numbers(body, v, n):
    return interpreter.run(program("v: [int], n: int", body), "main", [v, n])


def on_texts(body, s, t):
    return interpreter.run(program("s: [char], t: [char]", body), "main", [list(s), list(t)])


NUMBER_FUNCTIONS = {
    "(sum(v), product(v), dot(v, v))": lambda v, n: (sum(v), math.prod(v), sum(x * x for x in v)),
    "minimum(v)": lambda v, n: min(v, default=2**63 - 1),
    "maximum(v)": lambda v, n: max(v, default=-(2**63)),
    "mean(v ++ {n})": lambda v, n: (sum(v) + n) / (len(v) + 1),
    "scanExPlus(v)": lambda v, n: list(itertools.accumulate(v, initial=0))[:-1],
    "scan_inclusive(max, -9, v)": lambda v, n: list(itertools.accumulate(v, max)),
    "argmin(v ++ {n})": lambda v, n: [*v, n].index(min([*v, n])),
    "argmax(v ++ {n})": lambda v, n: [*v, n].index(max([*v, n])),
    "min_by(abs, v)": lambda v, n: [min(v, key=abs)] if v else [],
    "max_by(abs, v)": lambda v, n: [max(v, key=abs)] if v else [],
    r"max_by(\r -> abs(r[0]), {[x] : x in v})": lambda v, n: [[max(v, key=abs)]] if v else [],
    "take(n, v)": lambda v, n: v[: max(n, 0)],
    "drop(n, v)": lambda v, n: v[max(n, 0) :],
    r"take_while(\x -> x < n, v)": lambda v, n: list(itertools.takewhile(lambda x: x < n, v)),
    "runs(abs, v)": lambda v, n: [list(run) for _, run in itertools.groupby(v, abs)],
    "batches(3, v)": lambda v, n: [v[i : i + 3] for i in range(0, len(v), 3)],
    "lag(n, v)": lambda v, n: [n, *v][: len(v)],
    "reverse(v)": lambda v, n: v[::-1],
    "transpose([v, reverse(v)])": lambda v, n: [[a, b] for a, b in zip(v, v[::-1], strict=True)],
    "pairs(v)": lambda v, n: list(itertools.combinations(v, 2)),
    "triples(v)": lambda v, n: list(itertools.combinations(v, 3)),
    "cross(v, [0..n])": lambda v, n: list(itertools.product(v, range(n + 1))),
}

TEXT_FUNCTIONS = {
    "split(',', s)": lambda s, t: [list(piece) for piece in s.split(b",")],
    "lines(s)": lambda s, t: [list(line) for line in s.splitlines()],
    "join(t, words(s))": lambda s, t: list(t.join(s.split())),
    "(lower(s), trim(s))": lambda s, t: (list(s.lower()), list(s.strip())),
    "contains(s, t[:min(#t, 2)])": lambda s, t: t[:2] in s,
    "starts_with(s, t[:min(#t, 2)])": lambda s, t: s.startswith(t[:2]),
}


@pytest.mark.parametrize("body", NUMBER_FUNCTIONS)
@quick
@given(v=numbers, n=st.integers(-2, 10))
def test_on_numbers(body, v, n):
    assert on_numbers(body, v, n) == NUMBER_FUNCTIONS[body](v, n)


@pytest.mark.parametrize("body", TEXT_FUNCTIONS)
@quick
@given(s=texts, t=texts)
def test_on_text(body, s, t):
    assert on_texts(body, s, t) == TEXT_FUNCTIONS[body](s, t)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [("==", "eq"), ("!=", "ne"), ("<", "lt"), ("<=", "le"), (">", "gt"), (">=", "ge")],
)
def test_keys_compare_as_in_python(symbol, name):
    compare = getattr(operator, name)
    body = f"(s {symbol} t, seq(s) {symbol} t, s {symbol} seq(t), (#s, s, 1) {symbol} (#t, t, 2))"
    for s, t in itertools.product([b"", b"a", b"ab", b"b", b"\xff"], repeat=2):
        tupled = compare((len(s), s, 1), (len(t), t, 2))
        assert on_texts(body, s, t) == (*[compare(s, t)] * 3, tupled)


@pytest.mark.parametrize("before", [4093, 4094, 4095, 4096])
def test_contains_looks_across_its_blocks(before):
    text = b"." * before + b"abc.."
    assert on_texts('(contains(s, t), contains(s, "abd"))', text, b"abc") == (True, False)


def test_every_public_function_says_how_to_call_it():
    prelude = Prelude()
    public = [name for name in prelude.spans if not name.startswith("_")]
    assert "sum" in public
    assert [name for name in public if prelude.usage(name) is None] == []


def test_no_name_has_two_meanings():
    names = [*Prelude().spans, *BUILTINS]
    assert len(names) == len(set(names))

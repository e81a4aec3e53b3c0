"""The sorts and the folds by key, against Python, on the interpreter and both back ends."""

import bisect
import json
import math
import random
import re
from collections import Counter, namedtuple

import numpy as np
import pytest

from snesl import frontend, interpreter, prelude
from snesl.source import Source
from snesl_runtime.errors import RunError
from snesl_runtime.types import Scalar
from tests.compiled import native
from tests.cuda.emulation import needs_cuda
from tests.frontend.support import as_json, error_of, value_of

NAN, INF = math.nan, math.inf
FLOATS = [NAN, -NAN, INF, -INF, 0.0, -0.0, 5e-324, -5e-324, 1.5, -1.5, 2.0**60]
# Around the lengths up to which a prefix or a digest holds a whole text.
TEXTS = ["", "\0", "é"] + ["a" * n + end for n in (0, 6, 7, 8, 14, 15, 16) for end in "\0ab"]


def in_order(key):
    if isinstance(key, tuple):
        return tuple(map(in_order, key))
    return key.encode() if isinstance(key, str) else (1, 0) if key != key else (0, key)


def odd_first(pairs):
    return sorted(pairs, key=lambda pair: -(pair[1] % 2))


def by_first(pairs, reverse=False):
    return sorted(pairs, key=lambda pair: in_order(pair[0]), reverse=reverse)


def totals(pairs):
    found = {}
    for key, x in pairs:
        found.setdefault(in_order(key), [key, 0])[1] += x
    return by_first(found.values())


def groups(n, pairs):
    return [[x for i, x in pairs if i == wanted] for wanted in range(n)]


def floats(draw, n):
    return [draw.choice(FLOATS) if draw.random() < 0.5 else draw.gauss(0, 9) for _ in range(n)]


def mixed(draw, n):
    return [((draw.choice(TEXTS), draw.choice(FLOATS[:6])), i) for i in range(n)]


def rows_of(make, lengths):
    return lambda draw: [make(draw, n) for n in lengths]


# Each has a program, what it should give, and arguments for it.
CASES = {
    "sort": (
        "function main(rows: {[float]}) = {sort(row) : row in rows}",
        lambda rows: [sorted(row, key=in_order) for row in rows],
        rows_of(floats, [0, 3, 1, 16, 17, 0, 33, 65, 2, 128, 193, 0]),
    ),
    "sort_by": (
        "function main(v: [(([char], float), int)]) = sort_by(\\(key, _) -> key, v)",
        by_first,
        lambda draw: mixed(draw, 150),
    ),
    "top_by": (
        """function main(rows: {(int, {(float, [char])})}) =
             {top_by(k, \\(key, _) -> key, row) : (k, row) in rows}""",
        lambda rows: [by_first(row, reverse=True)[:k] for k, row in rows],
        lambda draw: [
            (k, [(x, str(i)) for i, x in enumerate(keys)])
            for k, keys in [
                *((k, floats(draw, n)) for k, n in [(2, 0), (0, 5), (9, 4), (3, 150), (70, 150)]),
                (3, [float(i // 2) for i in range(150)]),
            ]
        ],
    ),
    "top_by a small constant": (
        """function main(rows: {{(float, int)}}) = {
             (top_by(2, \\(key, _) -> key, row), top_by(5, \\(key, i) -> (key, i % 2), row))
             : row in rows}""",
        lambda rows: [
            (by_first(row, reverse=True)[:2], by_first(odd_first(row), reverse=True)[:5])
            for row in rows
        ],
        lambda draw: [
            [(x, i) for i, x in enumerate(floats(draw, n))] for n in (0, 1, 2, 4, 5, 6, 9, 150, 3)
        ],
    ),
    "reduce_by_key": (
        """function main(rows: {{(({char}, float), int)}}) =
             {reduce_by_key((+), 0, row) : row in rows}""",
        lambda rows: list(map(totals, rows)),
        rows_of(mixed, [0, 3, 150, 1, 0, 64]),
    ),
    "group_by_index": (
        "function main(pairs: {(i8, [char])}) = group_by_index(6, pairs)",
        lambda pairs: groups(6, pairs),
        lambda draw: [(draw.choice([-1, 1, 2, 4, 6]), str(i)) for i in range(70)],
    ),
    "searchsorted": (
        "function main(v: [float]) = [searchsorted(v[:#v - 1], x) : x in v]",
        lambda v: [bisect.bisect_left(v[:-1], in_order(x), key=in_order) for x in v],
        lambda draw: [*sorted(floats(draw, 50), key=in_order), 0.25],
    ),
    "words": (
        "function main(s: {char}) = reduce_by_key((+), 0, {(word, 1) : word in words(s)})",
        lambda text: sorted(Counter(text.split()).items()),
        lambda draw: " ".join(draw.choices(TEXTS, k=150)),
    ),
}


def with_tiny_batches(name, text, **options):
    text = re.sub(r"(const _least_batch: int =).*", r"\1 32", text)
    return Source(name, re.sub(r"(const _most_unhashed: int =).*", r"\1 4", text), **options)


@pytest.fixture(scope="module")
def checked():
    """With batches so small that these inputs take several rounds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prelude, "Source", with_tiny_batches)
        return {name: frontend.check_source(Source(name, case[0])) for name, case in CASES.items()}


@pytest.fixture(scope="module")
def programs(checked):
    return {name: native.lowered(program, "main") for name, program in checked.items()}


@pytest.fixture(scope="module")
def on_cpu(programs):
    return native.on_cpu(programs.values(), tiny_tiles=True, threads=3, optimised=False)


def sample(name):
    _, meaning, make = CASES[name]
    argument = make(random.Random(name))
    return argument, json.dumps(meaning(argument))


def interpreted(value):
    if isinstance(value, list | tuple):
        return type(value)(map(interpreted, value))
    return list(value.encode()) if isinstance(value, str) else value


@pytest.mark.parametrize("name", CASES)
def test_on_the_interpreter(name, checked):
    argument, expected = sample(name)
    result = interpreter.run(checked[name], "main", [interpreted(argument)])
    assert json.dumps(as_json(result, checked[name].functions["main"].body.type)) == expected


@pytest.mark.parametrize("name", CASES)
def test_on_the_cpu(name, programs, on_cpu):
    argument, expected = sample(name)
    for chunk in (3, 2**18):
        assert json.dumps(programs[name].run(on_cpu, [argument], chunk)) == expected, chunk


@needs_cuda
@pytest.mark.parametrize("name", ["sort_by", "words"])
def test_on_cuda(name, programs):
    argument, expected = sample(name)
    module = native.on_cuda([programs[name]], tiny_tiles=True, checked=True)
    assert json.dumps(programs[name].run(module, [argument], 100)) == expected


@pytest.mark.parametrize("pattern", ["shuffled", "rising", "falling", "few"])
def test_a_long_row_among_short_ones_sorts_as_in_numpy(pattern, programs, on_cpu):
    keys = np.random.default_rng(1).normal(size=20_011)
    patterns = {"rising": np.sort(keys), "falling": np.sort(keys)[::-1], "few": keys.round()}
    rows = [[2.0, 1.0], patterns.get(pattern, keys).tolist(), [], [3.0]]
    expected = [np.sort(row, kind="stable").tolist() for row in rows]
    assert json.dumps(programs["sort"].run(on_cpu, [rows])) == json.dumps(expected)


Stats = namedtuple("Stats", "launches peak_buffer_bytes")


def stats_of(program, module, argument):
    with program.start(module, [argument], 256) as run:
        run.collect()
        return Stats(run.launches, run.peak_buffer_bytes)


def test_memory_is_set_by_the_distinct_keys(programs, on_cpu):
    text = "".join(f"{i * i % 101:0{i % 2 * 16}} " for i in range(2000))
    less, more = (stats_of(programs["words"], on_cpu, text * n) for n in (4, 16))
    assert more.peak_buffer_bytes < 1.5 * less.peak_buffer_bytes


def test_the_memory_of_top_by_is_set_by_the_chunk(programs, on_cpu):
    rows = ([(3, [(float(-i), "x") for i in range(n)])] for n in (3000, 30_000))
    less, more = (stats_of(programs["top_by"], on_cpu, row) for row in rows)
    assert more.peak_buffer_bytes < 1.5 * less.peak_buffer_bytes


def test_a_few_of_each_row_are_kept_by_a_fold_with_only_so_many_places(programs):
    kernels = programs["top_by a small constant"].kernels
    assert sorted(len(x.operands) for each in kernels for x in each.accumulators) == [2 * 4, 5 * 5]
    assert "sort" not in [each.name for each in kernels]


def test_batches_grow_with_the_distinct_keys(programs, on_cpu):
    texts = (" ".join(f"{i % distinct:05}" for i in range(16_000)) for distinct in (2, 16_000))
    few, many = (stats_of(programs["words"], on_cpu, text) for text in texts)
    assert many.launches < few.launches


@pytest.mark.parametrize("type_", [t for t in Scalar if t.is_integer])
def test_the_ends_of_each_integer_type_keep_their_order(type_):
    least, greatest = type_.bounds
    keys = [greatest, 1, least, greatest - 1, 0]
    expr = f'let v: [{type_}] = {keys} in [x : (x, _) in sort([(x, "") : x in v])]'
    assert value_of(expr) == sorted(keys)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        ("sort([2, nan, -9])", [-9.0, 2.0, NAN]),
        ("sort([(nan, 2), (1, 5), (nan, 1)])", [[1.0, 5], [NAN, 1], [NAN, 2]]),
        ('(sort("hello"), sort([T, F]), sort([]int))', ["ehllo", [False, True], []]),
        ('sort_by(lower, ["b", "A", "a", "B"])', ["A", "a", "b", "B"]),
        ("sort_by(\\row -> #row, [[1, 2], [3], []])", [[], [3], [1, 2]]),
        ("top_by(3, \\x -> x % 7, &100)", [6, 13, 20]),
        ("top_by(2^62, \\x -> x, [1, 2])", [2, 1]),
        ('[searchsorted(["a", "c", "c"], word) : word in words("c a d")]', [1, 0, 3]),
        ("reduce_by_key((+), 100, {(2, 1), (1, 5), (2, 3)})", [[1, 105], [2, 104]]),
        ("(group_by_index(0, {(0, 1)}), group_by_index(u8(1), {(0, 1)}))", [[], [[1]]]),
    ],
)
def test_what_it_gives(expr, expected):
    assert json.dumps(value_of(expr)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        ("sort([[1]])", "`sort(v)` is a vector of keys"),
        ("sort(&3)", "store it with `tab(&3)`"),
        ("sort_by(\\x -> (a: x), [1])", "a text or a tuple of keys, not (a: int)"),
        ("top_by(1, \\x -> (x, [x]), [1])", "a text or a tuple of keys, not [int]"),
        ("reduce_by_key((+), 0, {([1.5], 1)})", "a text or a tuple of keys, not [float]"),
        ('searchsorted([1.5], "a")', "cannot be applied to [float] and [char]"),
        ("group_by_index(2, {(0.5, 1)})", "`group_by_index` cannot be applied"),
    ],
)
def test_misuse_is_reported_at_the_call(expr, message):
    error = error_of(expr)
    assert error.startswith("expr:1:")
    assert message in error
    assert "prelude" not in error


def test_a_negative_size_is_an_error(programs, on_cpu):
    with pytest.raises(RunError, match=r"top_by:2:15: .*`top_by` needs k >= 0, but it is -2"):
        programs["top_by"].run(on_cpu, [[(1, []), (-2, [])]])
    with pytest.raises(RunError, match=r"expr:1:1: .*`group_by_index` needs n >= 0, but it is -1"):
        value_of("group_by_index(-1, {(0, 1)})")

"""Drawn index arithmetic and loops on rows long enough for strips, against the interpreter.

`make fuzz` sets INDEX_PROGRAMS to draw more of them.
"""

import os
import random

import numpy as np

from tests.compiled import lanes

SEED = int(os.environ.get("INDEX_SEED", 1))
COUNT = int(os.environ.get("INDEX_PROGRAMS", 8))
_BATCH = 16
_HELPERS = """
function at(v, i) = if 0 <= i && i < #v then v[i] else 0
function clamp(i, n) = min(max(i, 0), n - 1)
"""


class Drawing:
    """Of an i32 for each x in row y, from the vector v and the rows m."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self._counters = []

    def _one_of(self, *choices):
        choice = self._random.choice(choices)
        return choice() if callable(choice) else choice

    def _small(self):
        return self._one_of("1", "2", "3", "(-1)", "(-2)", "k", "y", "70", *self._counters)

    def index(self, depth):
        if depth <= 0:
            return self._one_of("x", "x", "x", self._small)

        def inner():
            return self.index(depth - 1)

        return self._one_of(
            inner,
            lambda: f"({inner()} + {self._small()})",
            lambda: f"({inner()} + {inner()})",
            lambda: f"({self._one_of('#v - 1', '200')} - {inner()})",
            lambda: f"({inner()} * {self._one_of('2', '2', '3', 'k')})",
            lambda: (
                f"({inner()} {self._one_of('/', '%')} {self._one_of('2', '2', '4', '#v', '90')})"
            ),
            lambda: f"{self._one_of('quot', 'rem', 'min', 'max')}({inner()}, 2)",
            lambda: f"{self._one_of('min', 'max')}({inner()}, 100)",
            lambda: f"int({self._one_of('i32', 'u32', 'u8')}({inner()}))",
            lambda: f"int(f32({inner()}) * {self._one_of('0.75', '1.5', '1e9')})",
            lambda: f"int({self.value(depth - 1)})",
            lambda: f"(if {self._test(depth - 1)} then {inner()} else {inner()})",
        )

    def _test(self, depth):
        relation = self._one_of("<", "<=", ">", "==", "!=")
        return self._one_of(
            lambda: f"{self.index(depth)} {relation} {self.index(depth - 1)}",
            lambda: f"{self._small()} {relation} {self._small()}",
            lambda: f"{self._load(depth)} {relation} 4",
        )

    def _load(self, depth):
        i, row = self.index(depth), self._one_of("v", "v", "m[y]", "m[clamp(y + k, #m)]", "v[k:]")
        return self._one_of(
            *[f"at({row}, {i})"] * 3,
            f"{row}[clamp({i}, #{row})]",
            f"{row}[{i} % #{row}]",
            f"{row}[{i}]",
            f"at(m[clamp({i}, #m)], x)",
        )

    def _halved(self):
        half = f"(x + {self._one_of('0', '1', 'k')}) / 2"
        return f"at(v, {half} * {self._one_of('1', '2', '2')} + {self._one_of('0', '1', '2')})"

    def _inside_a_loop(self, depth):
        self._counters.append(name := f"j{len(self._counters)}")
        body, trips = self.value(depth), self._one_of("3", "k", "(k + 33)")
        self._counters.pop()
        return self._one_of(
            f"sum({{{body} : {name} in &{trips}}})",
            f"maximum({{{body} : {name} in &{trips}}})",
            f"(loop t = i32(0) for {name} < {self._one_of('k', 'band(x, 3)')} do t + {body})",
        )

    def _uneven_loop(self, depth):
        """Lanes leave it at different times, and its test may hold again for them later."""
        first, step = self._one_of("0", "0", "k", "x"), self._one_of(1, 1, 2, -1)
        trips = self._one_of("band(x, 7)", "5", "(k + int(at(v, x)))")
        self._counters.append(j := f"j{len(self._counters)}")
        t, u = f"t{j}", f"u{j}"
        also = self._one_of("T", f"band({t}, 7) != 3", f"{u} != 2", lambda: self._test(depth))
        term = self._one_of(f"{u}", f"i32({j})", lambda: self.value(depth))
        following = self._one_of(f"{u} - 1", f"band({u} * 3 + 1, 7)")
        self._counters.pop()
        return (
            f"(let ({j}, {t}, {u}) = loop ({j}, {t}, {u}) = ({first}, at(v, x), i32(band(x, 3)))"
            f" while {j} != {first} + {trips} * ({step}) && {also}"
            f" do ({j} + ({step}), {t} + {term}, {following})"
            f" in {self._one_of(f'i32({j})', t, u, f'{t} - {u} * i32({j})')})"
        )

    def value(self, depth):
        if depth <= 0:
            return self._load(0)

        def inner():
            return self.value(depth - 1)

        return self._one_of(
            lambda: self._load(depth),
            lambda: f"({self._load(depth)} + {inner()})",
            lambda: f"({inner()} - {inner()})",
            lambda: f"({self._halved()} - ({inner()} - {self._halved()}))",
            lambda: f"(if {self._test(depth - 1)} then {inner()} else {inner()})",
            lambda: inner() if self._counters else self._inside_a_loop(depth - 1),
            lambda: inner() if self._counters[1:] else self._uneven_loop(depth - 1),
        )

    def program(self):
        body = self.value(3)
        each = self._one_of(
            "{{{0} : x in &n}}", "sum({{{0} : x in &n}})", "{{{0} : x in &n | x > y}}"
        )
        parameters = "v: [i32], m: [[i32]], n: int, k: int"
        return f"{_HELPERS}function main({parameters}) = {{{each.format(body)} : y in &2}}"


def _arguments(seed):
    draw = np.random.default_rng(seed)
    v, m = draw.integers(0, 9, 1024, np.int32), draw.integers(0, 9, (8, 128), np.int32)
    ragged = [row[: draw.integers(60, 128)].tolist() for row in m]
    return [(v, m, 128, 2), (v[-100:], ragged, 101, 0)]


def _agree(found, expected):
    """Where several elements fail, any of their errors will do."""
    return found == expected or (isinstance(found, str) and isinstance(expected, str))


def test_drawn_indices_give_what_the_interpreter_does():
    for first in range(0, COUNT, _BATCH):
        seeds = [SEED * 1_000_000 + i for i in range(first, min(first + _BATCH, COUNT))]
        programs = [lanes.Program(Drawing(seed).program()) for seed in seeds]
        module = lanes.build(programs)
        for seed, program in zip(seeds, programs, strict=True):
            for args in _arguments(seed):
                assert _agree(program.found(module, args), program.expected(args)), program.text

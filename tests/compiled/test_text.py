"""The prelude's text functions against Python's, in the interpreter and on both back ends."""

import io
import itertools
import math
import random
import re
import runpy
import struct
from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import pytest

from snesl import codegen_cpu, frontend, interpreter
from snesl.source import Source
from snesl_runtime import layout
from snesl_runtime.errors import RunError
from snesl_runtime.notation.spelling import TEXT, spell
from snesl_runtime.running.run import Run
from snesl_runtime.streamed.readings import ByteStream
from snesl_runtime.types import Scalar, Sequence, Vector
from snesl_runtime.views.items import to_column
from tests.compiled import native
from tests.cuda.emulation import needs_cuda
from tests.frontend.support import error_of, value_of

SOURCE = """
function floats(ts: {{char}}) = {parse_float(t) : t in ts}
function ints(ts: {{char}}) = {parse_int(t) : t in ts}
function verdicts(ts: [[char]]) = {(is_int(t), is_float(t)) : t in ts}
function shown(s: {float}) = {show(x) : x in s}
function shown_f32(s: {f32}) = {show(x) : x in s}
function shown_parts(s: {(i: int, rest: (u64, bool, char))}) = {show(x) : x in s}
function shown_text(ts: {{char}}) = {show((t, 1)) : t in ts}
function rounded(s: {(int, float)}) = {fixed(n, x) : (n, x) in s}
function trimmed(ts: {{char}}) = {trim(t) : t in ts}
function pieces(ts: {{char}}) = {split(',', t) : t in ts}
function found_stored(ts: [[char]], v: [char]) = {(contains(t, v), starts_with(t, v)) : t in ts}
function found(ts: {{char}}, v: [char]) = {(contains(t, v), starts_with(t, v)) : t in ts}
"""
PROGRAM = frontend.check_source(Source("program", SOURCE))
OVER_A_PIPE = [
    "sum({parse_float(w) : w in words(t)})",
    "sum({int(c) : c in trim(t)})",
    "sum({count(p) : p in split('\\n', t)})",
    'contains(t, "1 1")',
    'sum({int(starts_with(l, "12")) : l in lines(t)})',
]
BLOCK = 4096


@pytest.fixture(scope="module")
def programs():
    return {entry: native.lowered(PROGRAM, entry) for entry in PROGRAM.entries}


def compiled(programs, module, chunks):
    def call(entry, *args):
        results = [programs[entry].run(module, args, chunk, as_text=False) for chunk in chunks]
        assert all(repr(each) == repr(results[0]) for each in results)
        return results[0]

    return call


@pytest.fixture(scope="module")
def cpu(programs):
    return compiled(programs, native.on_cpu(programs.values(), optimised=False), (61, None))


@pytest.fixture(scope="module")
def cuda(programs):
    return compiled(programs, native.on_cuda(programs.values()), (None,))


@pytest.fixture(scope="module")
def interp():
    def call(entry, *args):
        types = [parameter.type for parameter in PROGRAM.functions[entry].parameters]
        columns = [to_column(x, type_, "argument") for x, type_ in zip(args, types, strict=True)]
        values = [layout.to_python(*x, as_text=False)[0] for x in zip(columns, types, strict=True)]
        return interpreter.run(PROGRAM, entry, values)

    return call


@pytest.fixture(params=["interp", "cpu", pytest.param("cuda", marks=needs_cuda)])
def call(request):
    return request.getfixturevalue(request.param)


def decoded(texts):
    return [bytes(text).decode(errors="surrogateescape") for text in texts]


def assert_each(inputs, found, expected):
    rows = zip(inputs, map(repr, found), map(repr, expected), strict=True)
    assert [row for row in rows if row[1] != row[2]] == []


def any_floats(count):
    return list(struct.unpack(f"{count}d", random.Random(1).randbytes(8 * count)))


def around_halfway(x):
    """The tie between x and the next float, and numerals a hair to each side of it."""
    with localcontext(prec=1200):
        tie = Decimal(x) + Decimal(math.ulp(x)) / 2
        hair = Decimal(10) ** (tie.as_tuple().exponent - 25)
        return [f"{tie:e}", f"{tie + hair:e}", f"{tie - hair:e}"]


LARGEST, LEAST_NORMAL = 1.7976931348623157e308, 2.2250738585072014e-308
FLOAT_TEXTS = [
    *("0", "-0", "+.5", "5.", "1e5", "1E+5", "-1.5e-3", " \t12.25\r\n", "0.1", "1e23", "8.5e22"),
    *("inf", "-Infinity", "+INF", "nan", "-NaN", "1e309", "-1e999", "1e-400", "0e999", "3e-324"),
    *("2e-324", "9007199254740993", "18446744073709551616", "9999999999999999999e-342"),
    *("1e" + "9" * 30, "1e-" + "9" * 30, "1e" + "0" * 30 + "2", "0" * 30, "0." + "0" * 30),
    *("0" * 30 + "1.5", "." + "0" * 400 + "1e400", "1" + "0" * 400 + "e-400", "9" * 25 + "e-2"),
    *("5.000000000000000000e-01", "123456789012345678901234567890.", "1" * 400),
    *(text for x in (0.0, 5e-324, LARGEST, 1.0, 0.1, 2.0**53, 1e23) for text in around_halfway(x)),
    *around_halfway(math.nextafter(LEAST_NORMAL, 0)),
    *(f"{x:.{n % 24}e}" for n, x in enumerate(any_floats(150))),
]
INT_TEXTS = ["0", "-0", "+7", " 42\n", "007", "0" * 30 + "12", str(2**63 - 1), str(-(2**63))]
TOO_LARGE = [str(2**63), str(-(2**63) - 1), str(2**64 + 5), "1" + "0" * 40]
NO_NUMBERS = ["1_000", "0x10", "1,5", "in", "infi", "infinityy", "nann", "1e5.0", "½", "1\0", "1f"]


def test_parse_float_rounds_as_python_does(call):
    assert_each(FLOAT_TEXTS, call("floats", FLOAT_TEXTS), map(float, FLOAT_TEXTS))


def test_the_powers_of_ten_are_what_their_tool_writes():
    tool = runpy.run_path(Path(__file__).parents[2] / "tools" / "powers_of_ten.py")
    assert tool["HEADER"].read_text() == tool["header_text"]()


def test_parse_int_takes_every_int(call):
    assert call("ints", INT_TEXTS) == list(map(int, INT_TEXTS))


def accepts(parse, text):
    try:
        parse(text)
    except ValueError:
        return False
    return True


def test_the_tests_accept_what_python_does(call):
    short = ["".join(cs) for n in range(5) for cs in itertools.product("1.e- ", repeat=n)]
    texts = [*short, "inf", "nan ", "+1e+1"]
    expected = [(accepts(int, text), accepts(float, text)) for text in texts]
    assert_each(texts, call("verdicts", texts), expected)
    assert call("verdicts", TOO_LARGE) == [(False, True)] * len(TOO_LARGE)
    assert call("verdicts", NO_NUMBERS) == [(False, False)] * len(NO_NUMBERS)


@pytest.mark.parametrize(
    ("entry", "argument", "place", "message"),
    [
        (
            "floats",
            ["1", "1,5"],
            "2:34",
            '`parse_float` needs a decimal number, but is given "1,5"',
        ),
        ("floats", [""], "2:34", 'but is given ""'),
        ("floats", ['{0} "é"\n'], "2:34", r'but is given "{0} \"é\"\n"'),
        ("floats", ["x" * 23], "2:34", f'but is given "{"x" * 23}"'),
        ("floats", ["x" * 300], "2:34", f'but is given a text that starts with "{"x" * 23}"'),
        (
            "ints",
            ["1.0"],
            "3:32",
            '`parse_int` needs a whole number in decimal, but is given "1.0"',
        ),
        ("ints", TOO_LARGE[:1], "3:32", '"9223372036854775808", which does not fit in an int'),
        ("rounded", [(-1, 1.0)], "9:40", "`fixed` needs from 0 to 2^60 digits, but is given -1"),
    ],
)
def test_an_error_shows_the_call_and_the_text(call, entry, argument, place, message):
    with pytest.raises(RunError, match=f"^program:{place}: error: .*{re.escape(message)}\n"):
        call(entry, argument)


def printed(values, type_):
    rows = layout.as_lists(to_column(values, Sequence(type_), "values")).values
    return spell(rows, type_, TEXT)


def test_show_gives_floats_as_they_print(call):
    powers = [*(2.0**k for k in range(-1074, 1024, 7)), *(10.0**k for k in range(-8, 24))]
    edges = [0.0, -0.0, math.inf, -math.inf, math.nan, LARGEST, -LEAST_NORMAL, 0.3, 1e16 - 2, 12.5]
    xs = [*powers, *edges, *any_floats(300)]
    assert_each(xs, decoded(call("shown", xs)), map(repr, xs))


def test_show_gives_an_f32_its_own_digits(call):
    drawn = np.frombuffer(random.Random(2).randbytes(2000), np.float32)
    chosen = [0.1, -0.0, 3e10, 1e16, 3.4028235e38, *(2.0**k for k in range(-149, 128))]
    xs = np.concatenate([drawn[~np.isnan(drawn)], np.array(chosen, np.float32)])
    assert_each(xs, decoded(call("shown_f32", xs)), printed(xs, Scalar.F32))


def test_show_gives_records_as_they_print(call):
    ints = itertools.cycle([0, -1, 9, 10, 2**63 - 1, -(2**63), *(10**k - 1 for k in range(19))])
    rows = [
        {"i": i, "rest": (i % 2**64, byte % 2 == 0, bytes([byte]))}
        for byte, i in zip(range(256), ints, strict=False)
    ]
    type_ = PROGRAM.functions["shown_parts"].parameters[0].type.element
    assert_each(rows, decoded(call("shown_parts", rows)), printed(rows, type_))


def test_show_escapes_inner_text_as_it_prints(call):
    draw, edges = random.Random(3), bytes.fromhex("41 80 8f 90 9f a0 bf c1 c2 e0 ed ef f0 f4 f5")
    texts = [b"", bytes(range(128)), "é€😀\ud7ff\U0010ffff".encode()]
    texts += [bytes([a, b, 0x80, 0x80]) for a in edges[7:] for b in edges[:8]]
    texts += [bytes(draw.choices(edges, k=5)) for _ in range(40)]
    expected = [f"({text}, 1)" for text in printed(texts, Vector(Scalar.CHAR))]
    assert_each(texts, decoded(call("shown_text", texts)), expected)


def test_fixed_is_exact(call):
    xs = [0.0, -0.0, 0.5, 1.5, 2.5, -0.125, 0.375, 2.675, 999.9995, -1e-9, 1e18, 2e18, 1e22, 0.1]
    rows = list(itertools.product((0, 1, 2, 3, 18, 19, 30), [*xs, math.inf, -math.inf, math.nan]))
    rows += [(1500, -LARGEST), (1074, 5e-324), (1073, 5e-324), (22, 1 - 2**-53), (15, 1 - 2**-53)]
    rows += enumerate(any_floats(12))
    assert_each(rows, decoded(call("rounded", rows)), [f"{x:.{n}f}" for n, x in rows])


def test_trim_and_split_agree_with_python(call):
    texts = ["".join(cs) for n in range(5) for cs in itertools.product("a, ", repeat=n)]
    assert_each(texts, decoded(call("trimmed", texts)), map(str.strip, texts))
    assert_each(texts, map(decoded, call("pieces", texts)), [text.split(",") for text in texts])


def test_trim_keeps_the_gaps_between_its_pieces(call):
    gap = " " * BLOCK
    texts = [f"{gap} a  b\t", f" a{gap}b c{gap}", gap + " ", "a" * (BLOCK + 1) + " \n"]
    assert decoded(call("trimmed", texts)) == list(map(str.strip, texts))


@pytest.mark.parametrize("entry", ["found", "found_stored"])
@pytest.mark.parametrize("v", ["", "a", "aba", "abba"])
def test_searches_agree_with_python(call, entry, v):
    texts = ["".join(cs) for n in range(6) for cs in itertools.product("ab", repeat=n)]
    assert_each(texts, call(entry, texts, v), [(v in t, t.startswith(v)) for t in texts])


@pytest.mark.parametrize("entry", ["found", "found_stored"])
def test_a_search_crosses_blocks_with_a_pattern_of_any_length(cpu, entry):
    for v in ("abc", "a" + "b" * 2 * BLOCK + "c"):
        texts = ["." * n + end for n in (BLOCK - 2, 40 * BLOCK - 1) for end in (v, v[:-1] + ".")]
        assert cpu(entry, texts, v) == [(v in text, False) for text in texts]


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        ('show("a\\"b")', 'a"b'),
        ('show(words("a b"))', "a\nb"),
        ("show([[1.5], []float])", "[[1.5], []]"),
        ('show({(i8(-128), ["a"], {}int)})', '{(-128, ["a"], {})}'),
        ("fixed(2, 3) ++ fixed(9, f32(0.1))", "3.000.100000001"),
        ('show(reduce(\\(a, b) -> a + b + parse_int("0"), 0, &4))', "6"),
        ('show((trim(" a b "), contains("abc", "bc"), starts_with("a", "ab")))', '("a b", T, F)'),
    ],
)
def test_each_takes_every_type_that_it_should(expr, text):
    assert value_of(expr) == text


@pytest.mark.parametrize("expr", ["parse_int(3)", "is_float([1])", "fixed(2, T)", "trim(&3)"])
def test_a_wrong_type_is_reported_at_the_call(expr):
    assert f"expr:1:1: error: `{expr.partition('(')[0]}` cannot be applied to" in error_of(expr)


def test_the_usual_jobs_take_two_kernels(programs):
    summed = native.main_of(f"function main(t: {{char}}) = {OVER_A_PIPE[0]}")
    assert [len(each.kernels) for each in (summed, programs["shown"])] == [2, 2]


def test_only_kernels_that_convert_numbers_include_their_header(programs):
    assert "numerals.hpp" in codegen_cpu.render(programs["shown"].kernels)
    assert "numerals.hpp" not in codegen_cpu.render(programs["trimmed"].kernels)


def test_a_row_ten_times_as_long_takes_no_more_memory():
    programs = {x: native.main_of(f"function main(t: {{char}}) = {x}") for x in OVER_A_PIPE}
    module = native.on_cpu(programs.values(), optimised=False)

    def peak(program, size):
        pipe = ByteStream(io.BytesIO(b"12.5 " * size), "pipe")
        with Run(program.plan, module, [pipe], 1024) as run:
            run.collect()
        return run.peak_buffer_bytes

    for body, program in programs.items():
        assert peak(program, 100_000) <= 1.5 * peak(program, 10_000), body

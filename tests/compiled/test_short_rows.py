"""The CPU's paths for short rows, masks and gathers, at their real sizes."""

import platform
import re
import subprocess

import numpy as np
import pytest

import snesl
from snesl import codegen_cpu
from snesl.codegen_cpu.compiler import kernel_flags
from snesl_runtime.errors import RunError
from tests.compiled import native

SOURCES = {
    "folds": """(m: {{i16}}) = {
        (maximum(r), count({x : x in r | x > 0}), all({x > -90 : x in r}),
         sum({float(x) : x in r}), minimum({f32(x) : x in r})) : r in m}""",
    "spread": """(m: {{int}}, v: [int]) =
        {{x + k : (k, x) in enumerate(r) | x < v[i]} : (i, r) in enumerate(m)}""",
    "checked": """(m: {{int}}, v: [int], w: [int]) =
        {sum({w[x] * v[i] : x in r}) : (i, r) in enumerate(m)}""",
    "scan": "(m: {{int}}) = {scan((+), 0, {x : x in r | x > 0}) : r in m}",
    "gather": "(m: {{i32}}, v: [int]) = {sum({v[k] : k in r}) : r in m}",
    "lagged": "(m: {{int}}) = {sum({a * b : a in r, b in lag(7, r)}) : r in m}",
    "nested": "(m: {{char}}) = {{count(w) : w in words(r)} : r in m}",
    "logs": """(a: int, n: int) =
        {(f32(i), log(float(i)), log(float(i) * 0.5)) : i in {a..a + n - 1}}""",
    "wc": "(t: {char}) = (count(words(t)), maximum({count(line) : line in lines(t)}))",
    "lines": "(t: {char}) = {count(line) : line in lines(t)}",
    "words": "(t: {char}) = count(words(t))",
    "picked": """(m: {{i16}}) = {
        (max_by(\\x -> x / 9, r), reduce(\\(a, b) -> if b > 0 then b else a, 0, r)) : r in m}""",
    "rare": "(n: int) = {i : i in &n | band(i, 1023) == 0}",
}
RANDOM = np.random.default_rng(11)
LENGTHS = {
    "tiny": RANDOM.poisson(0.7, 30_000),
    "short": RANDOM.poisson(5, 9000),
    "mixed": np.concatenate([RANDOM.poisson(3, 5000), [9000], RANDOM.integers(0, 40, 900)]),
}
each_shape = pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="is about x86 instructions")


@pytest.fixture(scope="module")
def programs():
    return {name: native.main_of(f"function main{text}") for name, text in SOURCES.items()}


@pytest.fixture(scope="module")
def module(programs):
    return native.on_cpu(programs.values(), threads=3)


@pytest.fixture(scope="module")
def run(programs, module):
    return lambda name, *args, chunk=None: programs[name].run(module, args, chunk)


def drawn(lengths, low, high, dtype=np.int64):
    """Rows as an argument, and as lists."""
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    values = np.random.default_rng(5).integers(low, high, offsets[-1], dtype)
    return snesl.ragged(offsets, values), [x.tolist() for x in np.split(values, offsets[1:-1])]


@each_shape
def test_folds_of_every_width(run, lengths):
    argument, rows = drawn(lengths, -99, 99, np.int16)
    assert run("folds", argument) == [
        (
            max(r, default=-(2**15)),
            sum(x > 0 for x in r),
            all(x > -90 for x in r),
            sum(r),
            min(r, default=np.inf),
        )
        for r in rows
    ]


@each_shape
@pytest.mark.parametrize("chunk", [None, 999])
def test_elements_see_their_rows_values_and_their_ranks(run, lengths, chunk):
    argument, rows = drawn(lengths, 0, 99)
    limits = np.arange(len(rows)) * 7 % 101
    assert run("spread", argument, limits, chunk=chunk) == [
        [x + k for k, x in enumerate(r) if x < limit] for r, limit in zip(rows, limits, strict=True)
    ]


def test_the_earliest_failure_is_reported_be_it_a_rows_or_an_elements(run):
    rows, weights = [[1, 2]] * 1000 + [[]] * 9, np.ones(5, np.int64)
    assert run("checked", rows, np.ones(1000, np.int64), weights) == [2] * 1000 + [0] * 9
    with pytest.raises(RunError, match="index 990, length 990"):
        run("checked", [*rows[:991], [77]], np.ones(990, np.int64), weights)
    with pytest.raises(RunError, match="index 77, length 5"):
        run("checked", [*rows[:989], [77], [1]], np.ones(990, np.int64), weights)


@each_shape
def test_folds_by_the_programs_own_operators_keep_their_order(run, lengths):
    argument, rows = drawn(lengths, -99, 99, np.int16)
    assert run("picked", argument) == [
        (sorted(r, key=lambda x: -(x // 9))[:1], [0, *(x for x in r if x > 0)][-1]) for r in rows
    ]


@each_shape
def test_a_scan_after_a_filter(run, lengths):
    argument, rows = drawn(lengths, -9, 9)
    kept = [[x for x in r if x > 0] for r in rows]
    assert run("scan", argument) == [np.cumsum([0, *r])[:-1].tolist() for r in kept]


@each_shape
@pytest.mark.parametrize("chunk", [None, 999])
def test_neighbours_stop_at_the_edges_of_rows(run, lengths, chunk):
    argument, rows = drawn(lengths, 30, 36, np.uint8)
    assert run("lagged", argument, chunk=chunk) == [np.dot(r, [7, *r][:-1]) for r in rows]
    words = [[len(word) for word in bytes(r).split()] for r in rows]
    assert run("nested", argument, chunk=chunk) == words


@pytest.mark.parametrize("first", [1, -500, 2**51 - 500, -(2**51) - 500, 2**63 - 1001])
def test_a_range_skips_special_cases_only_where_it_has_none(run, programs, first):
    assert codegen_cpu.render(programs["logs"].kernels).count("normal_log") == 2
    one_by_one = run("logs", first, 1000, chunk=1)
    assert np.array_equal(run("logs", first, 1000), one_by_one, equal_nan=True)
    integers = first + np.arange(1000)
    with np.errstate(all="ignore"):
        expected = [integers.astype(np.float32), np.log(integers), np.log(integers * 0.5)]
    assert np.allclose(one_by_one, np.transpose(expected), rtol=1e-15, atol=0, equal_nan=True)


@each_shape
def test_a_gather_is_prefetched_and_still_checked(run, programs, lengths):
    assert "kGathers = true" in codegen_cpu.render(programs["gather"].kernels)
    argument, rows = drawn(lengths, 0, 200_000, np.int32)
    assert run("gather", argument, np.arange(200_000)) == [sum(r) for r in rows]
    with pytest.raises(RunError, match="index -2000000000, length 200000"):
        run("gather", [[0] * 500 + [-2_000_000_000] * 99], np.arange(200_000))


@pytest.mark.parametrize("size", [0, 1, 63, 64, 65, 128, 8192, 100_001])
@pytest.mark.parametrize("letters", [0, 3, 200])
def test_text_by_words_of_flags(run, size, letters):
    alphabet = np.frombuffer(b"\n\r\t \x08\x0e\x89" + b"x" * letters, np.uint8)
    text = np.random.default_rng(size).choice(alphabet, size).tobytes()
    lines = text.replace(b"\r\n", b"\n").split(b"\n")
    expected = [len(line) for line in lines[: -1 if lines[-1] == b"" else None]]
    assert run("lines", text) == run("lines", text, chunk=640) == expected
    assert run("words", text) == len(text.split())
    assert run("wc", text) == (len(text.split()), max(expected, default=-(2**63)))


def test_a_filter_that_keeps_little_is_not_held_to_a_chunk_of_its_input(programs, module):
    with programs["rare"].start(module, [2**20], chunk=2**12, streamed=False) as running:
        assert running.collect().values.tolist() == list(range(0, 2**20, 1024))
        assert running.launches < 8


@pytest.mark.parametrize("parts", ["lines(t)", "words(t)", "split(',', t)"])
def test_the_lengths_of_parts_are_found_without_copying_a_byte(parts):
    text = f"function main(t: {{char}}) = maximum({{count(x) : x in {parts}}})"
    ports = [port for kernel in native.main_of(text).kernels for port in kernel.ports]
    assert {str(port.type) for port in ports if port.is_output} == {"int"}


def assembly_of(kernels, target):
    command = ["g++", *kernel_flags(), f"-march={target}", "-S", "-xc++", "-", "-o", "-"]
    source = codegen_cpu.render(kernels)
    return subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout


@on_x86
def test_a_long_chain_takes_four_vectors_side_by_side():
    program = native.main_of("function main(s: {f32}) = {sqrt(exp(x) + log(x)) : x in s}")
    assert len(re.findall("vsqrtps.*ymm", assembly_of(program.kernels, "haswell"))) >= 4


@on_x86
@pytest.mark.parametrize(
    ("target", "instructions"),
    [
        ("icelake-server", ["vpcompressw", "vpcompressq", "vpmovb2m", "vpsadbw"]),
        ("haswell", ["vpermd", "vpmovmskb", "vpsadbw"]),
        ("x86-64", ["pmovmskb"]),
    ],
)
def test_each_processor_uses_its_own_instructions(programs, target, instructions):
    chosen = (programs[name] for name in ("lines", "words", "rare"))
    assembly = assembly_of(native.kernels_of(chosen), target)
    assert [x for x in instructions if x not in assembly] == []

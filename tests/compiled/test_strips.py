"""Neighbouring elements in SIMD lanes: that lanes take them, and give what plain code would."""

import platform
import subprocess

import numpy as np
import pytest

from snesl import codegen_cpu
from snesl.codegen_cpu.compiler import kernel_flags
from snesl_runtime.devices.processor import register_bytes
from tests.compiled import lanes, native

RANDOM = np.random.default_rng(5)


def whole(*shape, high=9, dtype=np.float32):
    """Small whole numbers, which any order of adding gives exactly."""
    return RANDOM.integers(0, high, shape).astype(dtype)


# The most lanes in a strip. Fewer than four strips of open loops go to threads, and not to lanes.
WIDEST = 2 * register_bytes()
IMAGE, LINE, KEYS = whole(4, 256), whole(1024), whole(1024, high=1024, dtype=np.int32)
RAGGED = [whole(n).tolist() for n in (200, 0, 1, 130, 3, 170)]
HELPERS = """
function at(m, y, x) = if 0 <= y && y < #m && 0 <= x && x < #m[y] then m[y][x] else 0.0
function clamp(i, n) = min(max(i, 0), n - 1)
"""

# The program, its arguments, and how many elements plain code may take.
CASES = {
    "differences": ("(m: [[f32]]) = {{r[i + 1] - r[i] : i in &(#r - 1)} : r in m}", [RAGGED], 2),
    "a fold": ("(v: [f32]) = sum({v[i + 2] * v[#v - 1 - i] : i in &(#v - 2)})", [LINE], 0),
    "a filter": ("(v: [f32]) = {v[i + 1] : i in &(#v - 1) | v[i] > 4.0}", [LINE], 0),
    "clamped": (
        """(m: [[f32]]) = {{sum({sum({m[clamp(y + i - 1, #m)][clamp(x + j - 3, #r)]
            : j in &7}) : i in &3}) : x in &#r} : (y, r) in enumerate(m)}""",
        [IMAGE],
        4 * 6 + 32,
    ),
    "guarded": (
        """(m: [[f32]]) = {{at(m, y - 1, x) + at(m, y + 1, x) + at(m, y, x - 1) + at(m, y, x + 1)
            : x in &#r} : (y, r) in enumerate(m)}""",
        [IMAGE],
        2 * 256 + 2 * 2 + 32,
    ),
    "a flag": (
        "(v: [f32], on: bool) = {if on then v[i + 5] else 1.0 : i in &2000}",
        [LINE, False],
        0,
    ),
    "periodic": ("(v: [f32]) = {v[(i + 1) % #v] - v[(i - 1) % #v] : i in &#v}", [LINE], 2),
    "flattened": ("(m: [[f32]], w: int) = {m[i / w][i % w] : i in &(#m * w)}", [IMAGE, 256], 32),
    "halved": ("(v: [f32]) = {v[i / 2] + v[(i + 1) / 2] : i in &(2 * #v - 1)}", [LINE], 1),
    "in pairs": (
        "(v: [f32]) = {v[(i + 1) / 2 * 2] - v[(i + 1) / 2 * 2 + 1] : i in &1023}",
        [LINE],
        1,  # The last has no partner.
    ),
    "sums in pairs": (
        """(v: [i32]) = {let (a, b) = ((i + 1) / 2 * 2, i / 2 * 2 + 1)
            in v[a] - v[i / 2] + v[b] - (v[i / 2 + 7] - v[(i + 1) / 2] + v[a + 1]) - v[b + 1]
            : i in &250}""",
        [KEYS * 2**21],  # The sums wrap.
        0,
    ),
    "even ones": ("(v: [f32]) = {v[i / 2 * 2 + 1] : i in &#v}", [LINE], 0),
    "sampled": (
        """(m: [[f32]]) = {sum({let (y, x) = (int(f32(i) / 32.0 - 1.0), int(f32(i + k) * 1.5 - 9.0))
            in at(m, y, x) * at(m, y + 1, x) : k in &#m}) : i in &200}""",
        [IMAGE],
        0,
    ),
    "the lesser of two clamps": (
        """(v: [f32]) = {let at = min(max(int(v[i] * 8192.0), 0), max(int(v[i + 1] * 8192.0), 1))
            in v[clamp(at * 65536, #v)] + v[i] : i in &255}""",
        [LINE],
        0,
    ),
    "convolved": ("(v: [f32], w: [f32]) = {dot(v[i:i + #w], w) : i in &200}", [LINE, LINE[:75]], 0),
    "sliced": (
        """(m: [[f32]], w: [[f32]]) = {{sum({dot(r[x:x + 3], c) : r in m[y:y + #w], c in w})
            : x in &128} : y in &2}""",
        [IMAGE, whole(2, 3)],
        0,
    ),
    "all pairs": ("(v: [f32]) = {sum({abs(x - y) : y in v}) : x in v}", [LINE[:140]], 0),
    "searched": (
        "(v: [int], keys: {i32}) = {searchsorted(v, int(k)) : k in keys}",
        [np.arange(0, 1536, 3), KEYS],
        0,
    ),
    "a tree": (
        """(a: [i32], b: [i32], keys: {i32}) =
            {loop at = k while at > 9 do if band(at, 1) == 1 then a[at] else b[at] : k in keys}""",
        [np.arange(1024, dtype=np.int32) // 2, np.arange(1024, dtype=np.int32) // 3, KEYS],
        0,
    ),
    "escape times": (
        """(cs: {f32}, n: int) =
            {(loop (z, k) = (c, 0) while k < n && z < 4.0 do (z * z + c, k + 1)).1 : c in cs}""",
        [LINE / 16, 20],
        0,
    ),
    "a test that holds again": (
        """(ns: {i32}) =
            {(loop (i, t) = (0, u8(n)) while i != band(n, 7) do (i + 1, t - 90)).1 : n in ns}""",
        [KEYS],
        0,
    ),
    "first larger": (
        "(v: [f32], xs: {f32}) = {loop i = 0 while i < #v && v[i] <= x do i + 1 : x in xs}",
        [np.arange(8, dtype=np.float32), LINE],
        0,
    ),
    "one long lane": (
        "(ns: {i32}) = {loop x = n while x > 0 do x - 1 : n in ns}",
        [np.array([3] * 200 + [5000] + [2] * 823, np.int32)],
        WIDEST,
    ),
    "a product": (
        "(a: {[f32]}, b: [[f32]]) = {{dot(r, c) : c in b} : r in a}",
        [whole(5, 70), whole(9, 70)],
        0,
    ),
    "least sums": (
        """(a: [[i32]], b: [[i32]]) =
            {{minimum({x + y : x in r, y in c}) : c in b} : r in a}""",
        [whole(27, 33, high=99, dtype=np.int32), whole(6, 33, high=99, dtype=np.int32)],
        0,
    ),
}
# Arguments that the lanes must leave to plain code, most of them because the program fails.
ODD_ARGUMENTS = [
    ("a flag", [LINE, True]),
    ("flattened", [IMAGE, 257]),
    ("flattened", [IMAGE, 3]),
    ("in pairs", [LINE[:1023]]),
    ("guarded", [RAGGED]),
    ("sampled", [RAGGED]),
    ("clamped", [RAGGED]),
    ("convolved", [LINE[:250], LINE[:75]]),
    ("a tree", [KEYS[:100] // 9, KEYS[:100] // 9, np.arange(150, dtype=np.int32)]),
    ("a product", [whole(5, 70), whole(9, 71)]),
    ("a product", [whole(4, 3), whole(9, 3)]),
]


@pytest.fixture(scope="module")
def programs():
    return {name: lanes.Program(f"{HELPERS}function main{x[0]}") for name, x in CASES.items()}


@pytest.fixture(scope="module")
def module(programs):
    return lanes.build(programs.values())


def kernels(program):
    return codegen_cpu.render(program.compiled.kernels)


@pytest.mark.parametrize("name", CASES)
def test_lanes_take_the_elements(programs, module, name):
    _, args, most_plain = CASES[name]
    program, expected = programs[name], programs[name].expected(args)
    assert not isinstance(expected, str) and "kStrip" in kernels(program)
    lanes.plain_elements(module)
    assert program.found(module, args) == expected
    assert lanes.plain_elements(module) <= most_plain
    assert program.found(module, args, chunk=101) == expected


@pytest.mark.parametrize(("name", "args"), ODD_ARGUMENTS)
def test_what_lanes_leave_is_right_or_fails_as_it_should(programs, module, name, args):
    lanes.plain_elements(module)
    assert programs[name].found(module, args) == programs[name].expected(args)
    assert lanes.plain_elements(module) > 0


def test_a_sum_of_integers_interleaves_its_loads_once_and_one_of_floats_keeps_its_order(programs):
    counts = [kernels(programs[x]).count("cpu::interleaved") for x in ("sums in pairs", "halved")]
    assert counts == [1, 2]


def test_a_long_sum_in_lanes_does_not_drift(programs, module):
    signal = np.full(40_199, 0.1, np.float32)
    found = programs["convolved"].found(module, [signal, np.ones(40_000, np.float32)])
    np.testing.assert_allclose(found, 4000, rtol=2e-5)


@pytest.mark.parametrize(
    ("name", "present", "absent"),
    [
        ("clamped", "kStrip", "cpu::gather"),
        ("sliced", "kStrip", "cpu::gather"),
        ("periodic", "kStrip", "cpu::gather"),
        ("halved", "cpu::interleaved", "cpu::gather"),
        ("in pairs", "cpu::kOdd", "cpu::interleaved"),
        ("even ones", "cpu::interleaved", "cpu::kOdd"),  # A blend would read before the vector.
        ("sampled", "alignas(64) i32", "long long"),
        ("convolved", "cpu::for_lanes_apart", "cpu::gather"),
        ("first larger", "trips", "cpu::gather"),
        ("escape times", "trips", "cpu::by_mask"),  # No state is kept in a lane that has finished.
        ("a product", "kPatchRows", "kSlides = true"),
    ],
)
def test_the_kind_of_load(programs, name, present, absent):
    assert present in kernels(programs[name]) and absent not in kernels(programs[name])


def test_a_choice_between_two_gathers_is_one(programs):
    assert kernels(programs["a tree"]).count("cpu::gather(") == 1


def assembled(program):
    """Its first kernel with lanes: the assembly for AVX2, and the calls that g++ did not inline."""
    texts = (codegen_cpu.render([x]) for x in program.compiled.kernels)
    text = next(x for x in texts if "kStrip" in x)
    flags = [*kernel_flags(), "-march=haswell", "-fopt-info-inline-missed"]
    command = ["g++", *flags, "-S", "-xc++", "-", "-o", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    return done.stdout.splitlines(), done.stderr.splitlines()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="is about x86 instructions")
@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("guarded", "vaddps"),
        ("sampled", "vcvttps2dq"),
        ("convolved", "vfmadd231ps"),
        ("a product", "vfmadd231p"),
    ],
)
def test_the_compiler_vectorises_them_and_inlines_their_lambdas(programs, name, instruction):
    code, calls = assembled(programs[name])
    assert any(instruction in line and "ymm" in line for line in code)
    callees = [x.rpartition(" -> ")[2] for x in calls if x.endswith("option mismatch")]
    assert [x for x in callees if "lambda(auto" in x] == []


@pytest.mark.parametrize(
    ("body", "fused"),
    [
        ("a * x + 1.0", 1),
        ("1.0 + x * x + a * a", 2),
        ("a * x - x * a", 0),
        ("let p = a * x in p + x", 0),
    ],
)
def test_only_a_written_sum_of_a_product_rounds_once(body, fused):
    compiled = native.main_of(f"function main(a: float, s: {{float}}) = {{{body} : x in s}}")
    assert codegen_cpu.render(compiled.kernels).count("snesl::fma(") == fused

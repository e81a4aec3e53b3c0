"""The C++ of each primitive against its meaning, in scalar code and in vector loops."""

import platform
import re
import shutil
import subprocess

import numpy as np
import pytest

from snesl.primitives import PRIMITIVES
from snesl.primitives.numbers import LARGEST_MULTIPLIED_POWER
from snesl_runtime.types import Scalar
from tests.scalar.native import COMPILER, Library, run_compiler, source_text
from tests.scalar.samples import CALLS, Call, arguments, assert_close, evaluate

F32, F64, I32, I64, U64 = Scalar.F32, Scalar.F64, Scalar.I32, Scalar.I64, Scalar.U64

# The distance allowed from the C library's result, which has an error of its own.
ULPS = dict.fromkeys(("exp", "log", "_normal_log", "log2", "acos", "pow", "rsqrt"), 1)
ULPS |= dict.fromkeys(("log10", "asin", "atan", "atan2", "sinh", "cosh", "erf"), 2)
ULPS |= {"sin": 3, "cos": 3, "tanh": 3, "tan": 5}

REMARKS = ("-fopt-info-vec", "-fno-ipa-icf")  # Merging equal functions would lose their remarks.


def should_vectorise(call):
    types = {*call.types, call.result}
    if call.primitive.header:
        return False
    if call.name in ("mod", "rem", "quot"):
        return types == {F32}
    if call.name == f"to_{call.types[0].value}":  # A copy, which becomes a call of memcpy.
        return False
    if call.name == "pow":
        return call.types[0].is_float and types <= {F32, F64, I64}
    return bool(types & {F32, F64}) and types <= {F32, F64, I32, I64, U64}


VECTOR_CALLS = [call for call in CALLS if should_vectorise(call)]
MATHS_CALLS = [call for call in VECTOR_CALLS if not call.primitive.exact]


def output_of(*command):
    return subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout


def is_gcc():
    return "Free Software Foundation" in output_of(*COMPILER, "--version")


needs_gcc_on_x86 = pytest.mark.skipif(
    platform.machine() != "x86_64" or not is_gcc() or "-fsanitize" in " ".join(COMPILER),
    reason="reads the remarks of g++ for x86-64, whose sanitizers keep loops scalar",
)


@pytest.fixture(scope="module")
def scalar(tmp_path_factory):
    """As the CUDA emulator builds it: undefined behaviour stops the process."""
    checks = ("-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error")
    pointers_aside = "-fno-sanitize=null,alignment,pointer-overflow,object-size"
    flags = ("-Og", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter", "-DSNESL_CUDA")
    return Library(tmp_path_factory.mktemp("scalar"), CALLS, *flags, *checks, pointers_aside)


@pytest.fixture(scope="module")
def vector(tmp_path_factory):
    calls = [call for call in CALLS if should_vectorise(call) or call.constant is not None]
    remarks = REMARKS if is_gcc() else ()
    return Library(tmp_path_factory.mktemp("vector"), calls, "-O3", "-march=native", *remarks)


@pytest.mark.parametrize("name", PRIMITIVES)
def test_cpp_agrees_with_evaluate(scalar, name):
    for call in (call for call in CALLS if call.name == name):
        columns = arguments(call)
        ulps = 0 if call.primitive.exact else ULPS[name]
        assert_close(call, columns, scalar.run(call, columns), evaluate(call, columns), ulps)


def test_vector_loops_give_the_bits_of_scalar_code(scalar, vector):
    for call in vector.calls:
        columns = arguments(call)
        assert_close(call, columns, vector.run(call, columns), scalar.run(call, columns))


@pytest.mark.parametrize("type_", [F32, F64])
def test_the_logarithm_of_a_normal_number_has_the_bits_of_the_general_one(scalar, type_):
    normal, general = (Call(name, (type_,)) for name in ("_normal_log", "log"))
    columns = arguments(normal)
    assert_close(normal, columns, scalar.run(normal, columns), scalar.run(general, columns))


@pytest.mark.parametrize("type_", [F32, F64])
def test_small_integer_powers_are_the_same_multiplications_everywhere(scalar, type_):
    call = Call("pow", (type_, I64))
    bases = arguments(Call("abs", (type_,)))[0]
    exponents = np.arange(-LARGEST_MULTIPLIED_POWER, LARGEST_MULTIPLIED_POWER + 1)
    columns = [bases, np.resize(exponents, len(bases))]
    assert_close(call, columns, scalar.run(call, columns), evaluate(call, columns))


@pytest.mark.parametrize("type_", [F32, F64])
def test_results_that_a_float_can_hold_are_exact(scalar, type_):
    def run(name, *values):
        columns = [np.resize(np.array(v, type_.dtype), 512) for v in values]
        return scalar.run(Call(name, (type_,) * len(values)), columns)[: len(values[0])].tolist()

    info = np.finfo(type_.dtype)
    binary = range(info.minexp - info.nmant, info.maxexp, 5)
    decimal = range(int((info.nmant + 1) / np.log2(5)) + 1)
    assert run("log2", [2.0**k for k in binary]) == list(binary)
    assert run("log10", [float(10**k) for k in decimal]) == list(decimal)
    assert run("pow", [2] * len(binary), list(binary)) == [2.0**k for k in binary]
    powers = [(x, y) for x in range(3, 32) for y in range(3, 20) if x**y < 2**info.nmant]
    assert run("pow", *zip(*powers, strict=True)) == [x**y for x, y in powers]
    assert run("exp", [0]) == run("cos", [0]) == run("cosh", [0]) == run("sin", [np.pi / 2]) == [1]
    assert run("log", [1]) == run("acos", [1]) == [0]
    assert run("acos", [-1]) == [4 * run("atan", [1])[0]] == [info.dtype.type(np.pi)]


@pytest.mark.parametrize(
    ("type_", "angle", "cosine"),
    [
        (F32, 16367173 * 2.0**72, -1.6147697982476211e-09),
        (F64, 6381956970095103 * 2.0**797, -4.687165924254628e-19),
    ],
)
def test_the_angles_nearest_to_a_multiple_of_half_pi(scalar, type_, angle, cosine):
    """The cosines are from mpmath, since glibc misses the second by 8 ulp."""
    call = Call("cos", (type_,))
    angles, cosines = (np.full(64, x, type_.dtype) for x in (angle, cosine))
    assert_close(call, [angles], scalar.run(call, [angles]), cosines, ulps=1)


@needs_gcc_on_x86
def test_loops_vectorise_for_this_machine_and_need_no_libm(vector):
    if "__AVX2__" not in output_of(*COMPILER, "-march=native", "-dM", "-E", "-xc++", "-"):
        pytest.skip("this machine has no AVX2")
    assert [str(call) for call in VECTOR_CALLS if call not in vector.vectorised()] == []
    imports = re.findall(r" U (\w+)", output_of("nm", "-Du", vector.path))
    assert [name for name in imports if "mem" not in name and "stack_chk" not in name] == []


@needs_gcc_on_x86
def test_maths_vectorises_for_avx_512(tmp_path):
    flags = ("-O3", "-march=skylake-avx512", "-mprefer-vector-width=512", *REMARKS)
    vectorised = Library(tmp_path, MATHS_CALLS, *flags).vectorised()
    assert [str(call) for call in MATHS_CALLS if call not in vectorised] == []


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_headers_compile_for_cuda(tmp_path):
    source = tmp_path / "calls.cu"
    calls = [call for call in CALLS if set(call.types) <= {Scalar.BOOL, Scalar.U8, I64, F32, F64}]
    source.write_text(source_text(calls, "__global__"))
    flags = ("-ptx", "-arch=sm_80", "-fmad=false", "-Werror=all-warnings")
    run_compiler("nvcc", *flags, source, "-o", tmp_path / "calls.ptx")

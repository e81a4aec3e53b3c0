"""Builds the C++ of primitives into loops over arrays."""

import ctypes
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np

import snesl_runtime
from snesl_runtime.types import Scalar
from tests.scalar.samples import ROW

INCLUDE = Path(snesl_runtime.__file__).parent / "include" / "common"
COMPILER = shlex.split(os.environ.get("CXX", "g++"))
IEEE = ("-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off")

PREAMBLE = """#include "maths.hpp"
#include "numerals.hpp"
template <class, class> constexpr bool same = false;
template <class T> constexpr bool same<T, T> = true;
"""


def cpp_type(type_):
    return {Scalar.BOOL: "bool", Scalar.CHAR: "snesl::u8"}.get(type_, f"snesl::{type_.value}")


def function_text(index, call, qualifier):
    """One line, so that the compiler's remarks name the call."""
    names = [f"x{k}" for k in range(len(call.types))]
    loads = [f"in{k}[i]" for k in range(len(call.types))]
    if call.constant is not None:
        loads[-1] = str(call.constant)
    types, result = list(map(cpp_type, call.types)), cpp_type(call.result)
    inputs = ", ".join(f"const {type_}* in{k}" for k, type_ in enumerate(types))
    bindings = "".join(map("const {} {} = {}; ".format, types, names, loads))
    return (
        f'extern "C" {qualifier} void f{index}(int rows, {result}* __restrict out, {inputs}) {{ '
        f"for (long i = 0; i < {ROW}L * rows; i++) {{ {bindings}"
        f"auto y = {call.primitive.cpp(call.types, names)}; "
        f"static_assert(same<decltype(y), {result}>); out[i] = y; }} }}\n"
    )


def source_text(calls, qualifier=""):
    return PREAMBLE + "".join(function_text(*each, qualifier) for each in enumerate(calls))


def run_compiler(*command):
    done = subprocess.run([*command, "-std=c++17", f"-I{INCLUDE}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:4000]
    return done.stderr


class Library:
    def __init__(self, folder, calls, *flags):
        self.calls = list(calls)
        source, self.path = folder / "calls.cpp", folder / "calls.so"
        source.write_text(source_text(calls))
        self.remarks = run_compiler(
            *COMPILER, *IEEE, *flags, "-shared", "-fPIC", source, "-o", self.path
        )

    def run(self, call, columns):
        out = np.empty(len(columns[0]), call.result.dtype)
        function = ctypes.CDLL(str(self.path))[f"f{self.calls.index(call)}"]
        function(len(out) // ROW, *(ctypes.c_void_p(a.ctypes.data) for a in (out, *columns)))
        return out

    def vectorised(self):
        """The calls whose loops `-fopt-info-vec` reported."""
        lines = re.findall(r"calls\.cpp:(\d+):\d+: optimized: loop vectorized", self.remarks)
        return {self.calls[int(line) - PREAMBLE.count("\n") - 1] for line in lines}

"""Builds the stand-in driver and twins, cached by content. Many processes may do so at once."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.cuda_toolkit import find_toolkit

EMULATOR = Path(__file__).resolve().parent
ROOT = EMULATOR.parents[2]
INCLUDE = ROOT / "runtime" / "snesl_runtime" / "include"
CACHE = ROOT / "build" / "emulator"
DRIVER = "libcuda.so.1"

_CXX = ("g++", "-std=c++17", "-fPIC", "-pipe", f"-I{EMULATOR}")
_TWIN_FLAGS = (
    *("-include", "cuda_names.hpp", f"-I{INCLUDE}", "-w"),
    *("-ffp-contract=off", "-fno-strict-aliasing", "-fno-exceptions", "-fno-rtti"),
    *("-fvisibility=hidden", "-fno-gnu-unique", "-fno-asynchronous-unwind-tables"),
    "-fstack-clash-protection",
)
# Tests spend far longer building twins than running them, so these optimise little.
_PLAIN_FLAGS = ("-Og",)
_CHECKED_FLAGS = (
    "-O0",
    "-fsanitize=thread,signed-integer-overflow,shift,alignment,bounds-strict,float-cast-overflow",
    "-fsanitize-undefined-trap-on-error",
    "--param=tsan-distinguish-volatile=1",
    "--param=tsan-instrument-func-entry-exit=0",
)


@functools.cache
def driver_folder() -> Path:
    """Holds the stand-in, and a folder of twins for each mode."""
    folder = CACHE / _digest(*_contents(EMULATOR, "*pp"), Path(__file__).read_bytes())
    folder.mkdir(parents=True, exist_ok=True)
    with _building(folder / DRIVER) as output:
        if output:
            _build_driver(output)
    return folder


@functools.cache
def load_driver() -> ctypes.CDLL:
    """Once it is loaded, pycuda finds it by its SONAME, whatever else is installed."""
    driver = ctypes.CDLL(str(driver_folder() / DRIVER))
    driver.cuemu_image_key.restype = driver.cuemu_count.restype = ctypes.c_uint64
    return driver


def twins_folder(checked: bool) -> Path:
    folder = driver_folder() / ("checked" if checked else "plain")
    folder.mkdir(exist_ok=True)
    return folder


def stand_in_variables(checked: bool) -> dict[str, str]:
    """With these in its environment, a process takes the stand-in for the driver of a GPU."""
    libraries = [str(driver_folder()), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(libraries),
        "PATH": os.pathsep.join([str(_shim_folder(checked)), os.environ["PATH"]]),
        "CUEMU_TWINS": str(twins_folder(checked)),
    }


@functools.cache
def _shim_folder(checked: bool) -> Path:
    """Holds an `nvcc` that also files twins. Its path is part of the key of snesl's own cache."""
    nvcc = f"{find_toolkit()}/bin/nvcc"
    mode = twins_folder(checked).name
    python = ["env", "-u", "LD_PRELOAD", sys.executable]  # A preloaded sanitizer crashes nvcc.
    command = shlex.join([*python, "-m", "tests.cuda.emulator.nvcc_shim", mode, nvcc])
    script = f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(ROOT))} exec {command} "$@"\n'
    shim = driver_folder() / f"shim-{_digest(script.encode())}" / "nvcc"
    shim.parent.mkdir(exist_ok=True)
    with _building(shim) as output:
        if output:
            output.write_text(script)
            output.chmod(0o755)
    return shim.parent


def build_twin(text: str, checked: bool) -> Path:
    """The `.cu` text as a library for the host."""
    twin = twins_folder(checked) / f"twin-{_digest(text.encode(), *_headers())}.so"
    with _building(twin) as output:
        if output:
            _compile_twin(text, checked, output)
    return twin


def filed_twin(image: bytes, folder: Path) -> Path:
    """Where the stand-in looks for the twin of a cubin or of PTX."""
    return folder / f"{load_driver().cuemu_image_key(image)}.so"


def file_twin(twin: Path, image: bytes) -> None:
    with contextlib.suppress(FileExistsError):
        filed_twin(image, twin.parent).symlink_to(twin.name)


def _compile_twin(text: str, checked: bool, output: Path) -> None:
    kernels = re.findall(r"(?:__global__|SNESL_KERNEL) void (\w+)\(", text)
    constants = re.findall(r'extern "C" __device__ const \S+ (\w+)', text)
    exports = [f"CUEMU_KERNEL({name})" for name in kernels]
    exports += [f"CUEMU_GLOBAL({name})" for name in constants]
    flags = (*_TWIN_FLAGS, *(_CHECKED_FLAGS if checked else _PLAIN_FLAGS))
    unit = output.with_suffix(".o")
    _run(*_CXX, *flags, "-c", "-xc++", "-", "-o", unit, stdin="\n".join([text, *exports]))
    # Linked apart, to keep the sanitizer's own library out.
    _run("gcc", "-shared", unit, driver_folder() / DRIVER, "-lm", "-Wl,-z,defs", "-o", output)


def _build_driver(output: Path) -> None:
    includes = f"-I{find_toolkit()}/include"
    header = _run("gcc", "-E", "-P", includes, "-xc", "-", stdin=_DRIVER_HEADERS)
    rest = output.with_name("rest.c")
    rest.write_text(_rest_of_driver(header))
    _run("gcc", "-fPIC", "-c", rest, "-o", rest.with_suffix(".o"))
    # As one unit, it builds in half the time.
    unit = "".join(f'#include "{path.name}"\n' for path in sorted(EMULATOR.glob("*.cpp")))
    flags = ("-O2", "-Wall", "-Werror", "-Wno-deprecated-declarations", includes)
    link = ("-shared", "-fno-semantic-interposition", f"-Wl,-soname,{DRIVER},-Bsymbolic-functions")
    _run(*_CXX, *flags, *link, rest.with_suffix(".o"), "-xc++", "-", "-o", output, stdin=unit)


_DRIVER_HEADERS = "#include <cuda.h>\n#include <cudaProfiler.h>\n"
_NOT_SUPPORTED = 801


def _rest_of_driver(header: str) -> str:
    """The names of the errors, and a weak refusal for every call, since pycuda binds them all."""
    calls = sorted(set(re.findall(r"CUresult\s+(cu\w+)\s*\(", header)) - {"cuGetErrorString"})
    errors = {code: name for name, code in re.findall(r"\b(CUDA_ERROR_\w+)\s*=\s*(\d+)", header)}
    return "\n".join(
        [
            *(
                f"__attribute__((weak)) int {call}() {{ return {_NOT_SUPPORTED}; }}"
                for call in calls
            ),
            "int cuGetErrorString(int error, const char** text) {",
            '  *text = "CUDA_ERROR_UNKNOWN";',
            *(f'  if (error == {code}) *text = "{name}";' for code, name in errors.items()),
            "  return 0;",
            "}",
        ]
    )


@contextlib.contextmanager
def _building(target: Path) -> Iterator[Path | None]:
    """Gives a path to build at, which then becomes `target`; or None if that is already there."""
    with target.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if target.exists():
            yield None
            return
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            output = Path(scratch, target.name)
            yield output
            output.rename(target)


@functools.cache
def _headers() -> list[bytes]:
    return [*_contents(INCLUDE / "common", "*"), *_contents(INCLUDE / "cuda", "*")]


def _contents(folder: Path, pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.glob(pattern))]


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


def _run(*command: str | Path, stdin: str | None = None) -> str:
    done = subprocess.run(command, input=stdin, text=True, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout

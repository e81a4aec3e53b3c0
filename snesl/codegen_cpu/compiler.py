"""Calls the C++ compiler."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from snesl import store
from snesl.codegen_cpu.architectures import architecture
from snesl.codegen_cpu.discovery import Compiler, find_compiler, required_compiler
from snesl.codegen_cpu.units import sort_unit, split
from snesl.toolchain import INCLUDE, compiler_threads, headers_digest, result_of
from snesl_runtime.artifact import Artifact
from snesl_runtime.devices.base import NativeCode
from snesl_runtime.devices.processor import KERNELS, POOL, SOURCE, usable_cores
from snesl_runtime.forks import ForkSafeLock

_COMMON = (
    "-std=c++17",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-asynchronous-unwind-tables",
    "-w",
    "-pipe",
)
# No fast maths and no contraction: an expression has the same bits in every lane and loop.
_KERNEL = ("-O3", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off")
_WINDOWS, _SORT = "windows.o", "sort.o"
_SUPPORT_LOCK = ForkSafeLock()


def kernel_flags(compiler: Compiler | None = None) -> list[str]:
    compiler = compiler or required_compiler(architecture())
    return [*_COMMON, *_KERNEL, *compiler.processor_flags(), f"-I{INCLUDE}"]


def is_available() -> bool:
    return find_compiler(architecture()) is not None


def fingerprint(archs: Sequence[str] = ()) -> str:
    """Changes with anything but the text that affects what `build` gives."""
    compiler = find_compiler(architecture(*archs))
    return _fingerprint(compiler) if compiler else ""


@contextmanager
def preparing(archs: Sequence[str] = ()) -> Iterator[None]:
    """Builds what every program needs meanwhile, on a core that Python leaves idle."""
    with compiler_threads(1) as executor:
        if compiler := find_compiler(architecture(*archs)):
            # The key comes from many files, and a thread would wait for its turn after each.
            key = _support_key(compiler)
            executor.submit(_support, key, compiler)  # If it fails, `build` does too.
        yield


def build(text: str, flags: Sequence[str] = (), archs: Sequence[str] = ()) -> NativeCode:
    """`flags` override those with which kernels are compiled. `archs` has at most one name."""
    compiler, units = required_compiler(architecture(*archs)), split(text, usable_cores())
    flags = [*kernel_flags(compiler), *flags]
    with (
        tempfile.TemporaryDirectory(prefix="snesl-") as name,
        compiler_threads(len(units) + 1) as executor,
    ):
        folder, jobs = Path(name), []
        for number, unit in enumerate(units):
            jobs.append(executor.submit(_compile, compiler, flags, unit, folder / f"{number}.o"))
        support = result_of(executor.submit(_support, _support_key(compiler), compiler))
        shared = {_WINDOWS: support[_WINDOWS]}
        if sorter := sort_unit(text):
            shared[_SORT] = result_of(
                executor.submit(_sort_object, compiler, flags, sorter, folder)
            )
        for file, contents in shared.items():
            (folder / file).write_bytes(contents)
        for job in jobs:
            result_of(job)
        objects = [*shared, *(f"{number}.o" for number in range(len(units)))]
        files = {KERNELS: _link(compiler, objects, folder / KERNELS), POOL: support[POOL]}
    return NativeCode("cpu", {**files, SOURCE: text.encode()}, compiler.arch.needs)


def _compile(compiler: Compiler, flags: Sequence[str], unit: str, output: Path) -> bytes:
    source = output.with_suffix(".cpp")
    source.write_text(unit, encoding="utf-8")
    compiler.run([*flags, "-c", source.name, "-o", output.name], output.parent)
    return output.read_bytes()


def _link(compiler: Compiler, inputs: Sequence[str], output: Path) -> bytes:
    words = [*_COMMON, "-shared", "-s", *inputs, *compiler.library_flags(), "-o", output.name]
    compiler.run(words, output.parent)
    return output.read_bytes()


def _sort_object(compiler: Compiler, flags: Sequence[str], unit: str, folder: Path) -> bytes:
    """Only the first program that sorts waits for it."""
    key = store.key_of("sort", _fingerprint(compiler), unit, *flags)
    if cached := store.fetch(key):
        return cached.code["cpu"].files[_SORT]
    files = {_SORT: _compile(compiler, flags, unit, folder / _SORT)}
    store.keep(key, Artifact(code={"cpu": NativeCode("cpu", files)}))
    return files[_SORT]


def _fingerprint(compiler: Compiler) -> str:
    changed = Path(compiler.command[0]).stat().st_mtime_ns
    return repr((compiler, changed, compiler.arch.needs, headers_digest("common", "cpu")))


def _support_key(compiler: Compiler) -> str:
    return store.key_of("support", _fingerprint(compiler))


def _support(key: str, compiler: Compiler) -> Mapping[str, bytes]:
    with _SUPPORT_LOCK():
        return _support_under(key, compiler)


@cache
def _support_under(key: str, compiler: Compiler) -> Mapping[str, bytes]:
    """What every program needs: the pool, and the search for a window."""
    if cached := store.fetch(key):
        return cached.code["cpu"].files
    flags = [*_COMMON, "-O1", f"-I{INCLUDE}"]
    with tempfile.TemporaryDirectory(prefix="snesl-") as name:
        folder = Path(name)
        windows = _compile(compiler, flags, '#include "cpu/windows.cpp"', folder / _WINDOWS)
        _compile(compiler, [*flags, "-pthread"], '#include "cpu/pool.cpp"', folder / "pool.o")
        pool = _link(compiler, ["pool.o", "-pthread", "-lpthread"], folder / POOL)
    files = {POOL: pool, _WINDOWS: windows}
    store.keep(key, Artifact(code={"cpu": NativeCode("cpu", files)}))
    return files

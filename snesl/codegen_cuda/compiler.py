"""Runs nvcc: once from `.cu` to PTX, then from that PTX to a cubin for each architecture."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from snesl.codegen_cuda.host import host_flags
from snesl.toolchain import (
    INCLUDE,
    compiler_threads,
    headers_digest,
    packaged_program,
    result_of,
    run_compiler,
)
from snesl_runtime.devices.base import NativeCode
from snesl_runtime.devices.cuda.images import PTX, SOURCE, cubin_name, report_name
from snesl_runtime.errors import InputError

DEFAULT_ARCHS = ("sm_80", "sm_90")

# Contraction would give one expression different bits in different kernels.
_COMMON_FLAGS = ("-fmad=false",)
# Generated code leaves values unused (177, 550), and that is no concern of the user's.
_PTX_FLAGS = ("-ptx", "-std=c++17", "-diag-suppress=177,550", *_COMMON_FLAGS)
_CUBIN_FLAGS = ("-cubin", "-Xptxas=-v", *_COMMON_FLAGS)


def is_available() -> bool:
    return find_nvcc() is not None


def fingerprint(archs: Sequence[str] = ()) -> str:
    """Changes when the same text might build differently. It runs no program."""
    nvcc = Path(_required_nvcc()).resolve()
    flags = " ".join([*archs, *_PTX_FLAGS, *_CUBIN_FLAGS])
    return f"{nvcc} {nvcc.stat().st_mtime_ns} {flags} {headers_digest('common', 'cuda')}"


def build(text: str, archs: Sequence[str] = DEFAULT_ARCHS) -> NativeCode:
    """The text, its PTX for the oldest of `archs`, and a cubin and ptxas's report for each."""
    nvcc = _required_nvcc()
    ordered = _checked_archs(nvcc, archs)
    with tempfile.TemporaryDirectory(prefix="snesl-") as name, host_flags() as host:
        folder, command = Path(name), [nvcc, *host]
        (folder / SOURCE).write_text(text, encoding="utf-8")
        oldest = ordered[0].replace("sm_", "compute_")
        run_compiler(
            [*command, *_PTX_FLAGS, f"-arch={oldest}", f"-I{INCLUDE}", SOURCE, "-o", PTX], folder
        )
        with compiler_threads() as pool:
            for job in [pool.submit(_assemble, command, arch, folder) for arch in ordered]:
                result_of(job)
        files = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
    return NativeCode("cuda", files)


def _assemble(nvcc: Sequence[str], arch: str, folder: Path) -> None:
    command = [*nvcc, *_CUBIN_FLAGS, f"-arch={arch}", PTX, "-o", cubin_name(arch)]
    report = run_compiler(command, folder)
    # Without its timings, the same text gives the same files.
    (folder / report_name(arch)).write_text(re.sub(r".*Compile time.*\n", "", report))


def find_nvcc() -> str | None:
    """The one on the path, else that of NVIDIA's pip package."""
    return shutil.which("nvcc") or packaged_program("nvidia", "cu*/bin/nvcc")


def _required_nvcc() -> str:
    if nvcc := find_nvcc():
        return nvcc
    raise InputError(
        "compiling for CUDA needs nvcc, which is not on PATH. "
        "The extra `nvcc` brings it: `pip install 'snesl[nvcc]'`. "
        "Or add the CUDA toolkit's bin folder to PATH, or use --device cpu"
    )


def _checked_archs(nvcc: str, archs: Sequence[str]) -> list[str]:
    """Each once, the oldest first."""
    listing = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True, check=False)
    known = sorted(re.findall(r"\bsm_\d+\b", listing.stdout), key=lambda arch: int(arch[3:]))
    unknown = [arch for arch in archs if arch not in known]
    if unknown or not archs:
        what = f"cannot compile for '{unknown[0]}'" if unknown else "needs an architecture"
        raise InputError(f"{nvcc} {what}; it knows {', '.join(known) or 'none'}")
    return [arch for arch in known if arch in archs]

"""Writes the fixtures of the current `.snx` format: a compiled sample, and a description.

    python -m tools.snx_fixture

Run it when `FORMAT_VERSION` is raised. The fixtures of a released version never change.
"""

import dataclasses
import os
import re
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path

from snesl.cli.outcome import run_command
from snesl_runtime import artifact
from snesl_runtime.parts import stages

FOLDER = Path(__file__).resolve().parents[1] / "tests/fixtures/snx"
_ENTRIES = "total,at,positives,rotated,leaves,ordered,steps"
# The structures that the host lays out or reads, by header.
_SHARED = {
    "common/kernel.hpp": ("Context", "Port", "Point", "State", "Launch"),
    "common/sort.hpp": ("Part", "Job"),
    "cpu/threads.hpp": ("Workers",),
    "cpu/replay.hpp": ("Cue", "Tape"),
    "cuda/arguments.cuh": ("Cue", "Arguments"),
    "cuda/skeleton.cuh": ("Geometry",),
}


def description() -> str:
    """All that a manifest can hold, and the interface of the native code."""
    classes = (_class(name, class_) for name, class_ in sorted(stages.CLASSES.items()))
    return "\n".join([*classes, *_native_interface()]) + "\n"


def _class(name: str, class_: type) -> str:
    if issubclass(class_, Enum):
        return f"{name}: {' | '.join(str(member.value) for member in class_)}"
    return f"{name}({', '.join(f'{x.name}: {x.type}' for x in dataclasses.fields(class_))})"


def _native_interface() -> Iterator[str]:
    def read(header: str) -> str:
        text = (Path(artifact.__file__).parent / "include" / header).read_text()
        return re.sub(r"//.*", "", text)

    for header, names in _SHARED.items():
        for name in names:
            (data,) = re.findall(rf"struct {name} {{(.*?)(?:}};|SNESL_INLINE)", read(header), re.S)
            yield f"{header} {name}: {' '.join(data.split())}"
    for header in ("cpu/pool.cpp", "cpu/interrupts.hpp", "cpu/replay.hpp"):
        for function in re.findall(r'"default"\)\)\) (\w+ snesl_[^{]*){', read(header)):
            yield f"{header} {' '.join(function.split())}"


def compile_sample(output: str) -> int:
    """For any x86-64 processor, since the tests run its code as it is."""
    os.chdir(FOLDER)
    options = ["--entry", _ENTRIES, "--target", "cpu", "--arch", "x86-64", "-o", output]
    return run_command(["compile", "sample.snesl", *options])


if __name__ == "__main__":
    stem = f"version-{artifact.FORMAT_VERSION}"
    if (FOLDER / f"{stem}.snx").exists():
        sys.exit(f"{stem}.snx exists: raise FORMAT_VERSION, or delete it if it was never released")
    (FOLDER / f"{stem}.txt").write_text(description())
    sys.exit(compile_sample(f"{stem}.snx"))

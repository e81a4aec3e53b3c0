"""The two back ends behind one interface. Each is imported only when it is asked for something."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from snesl import store
from snesl_runtime.artifact import Artifact
from snesl_runtime.devices.base import NativeCode
from snesl_runtime.disk import no_temporary_room

TARGETS = ("cpu", "cuda")
# What g++, clang and nvcc take from the environment for flags, headers and their own parts.
_COMPILERS_VARIABLES = (
    *("CPATH", "CPLUS_INCLUDE_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"),
)


class _Compiler(Protocol):
    """The module `compiler` of a back end."""

    def is_available(self) -> bool: ...

    def fingerprint(self, archs: Sequence[str]) -> str: ...

    def build(self, text: str, *, archs: Sequence[str] = ...) -> NativeCode: ...


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    archs: tuple[str, ...] = ()  # None means the back end's default. The CPU takes one.

    def is_available(self) -> bool:
        return self._compiler().is_available()

    def fingerprint(self) -> str:
        """Changes whenever the same text could give other code."""
        settings = (f"{name}={os.environ.get(name)}" for name in _COMPILERS_VARIABLES)
        return " ".join([self.name, self._compiler().fingerprint(self.archs), *settings])

    def render(self, kernels: object) -> str:
        return str(import_module(f"snesl.codegen_{self.name}").render(kernels))

    def build(self, kernels: object) -> NativeCode:
        """Cached by the generated text, so moving a program or editing a comment costs little."""
        text = self.render(kernels)
        key = store.key_of("code", self.fingerprint(), text)
        if cached := store.fetch(key):
            return cached.code[self.name]
        options = {"archs": self.archs} if self.archs else {}
        try:
            code = self._compiler().build(text, **options)
        except OSError as error:
            raise no_temporary_room("the generated code", len(text), error) from None
        store.keep(key, Artifact(code={self.name: code}))
        return code

    def _compiler(self) -> _Compiler:
        return cast(_Compiler, import_module(f"snesl.codegen_{self.name}.compiler"))


def preparing(targets: Sequence[Target]) -> AbstractContextManager[None]:
    """Meanwhile does the part of a build that needs no program."""
    cpu = next((target for target in targets if target.name == "cpu"), None)
    if cpu is None:
        return nullcontext()
    from snesl.codegen_cpu import compiler

    return compiler.preparing(cpu.archs)

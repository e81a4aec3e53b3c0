"""What stands behind a `Program`: something that can ready a routine and run it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from snesl_runtime import buffering
from snesl_runtime.artifact import Artifact
from snesl_runtime.columns import Column, Event
from snesl_runtime.devices import INTERPRETER, choose_device, target_of
from snesl_runtime.devices.base import Module
from snesl_runtime.errors import InputError
from snesl_runtime.options import Options
from snesl_runtime.plan import Plan
from snesl_runtime.running.retrying import Retrying
from snesl_runtime.running.run import Run
from snesl_runtime.signature import Signature
from snesl_runtime.streamed.kinds import Argument


class Running(Protocol):
    """One call in progress. Its result is taken once, in either way."""

    @property
    def launches(self) -> int: ...

    @property
    def peak_buffer_bytes(self) -> int: ...

    def collect(self) -> Column: ...

    def events(self) -> Iterator[Event]: ...


class Routine(Protocol):
    """An entry point or a computed default, ready to run."""

    @property
    def kernels(self) -> int: ...

    def settled(self, arguments: Sequence[Argument], is_printed: bool, /) -> Routine:
        """Itself as it must be for these arguments, and a result that is printed or taken whole."""

    def warnings(self, arguments: Sequence[Argument], /) -> Sequence[str]:
        """About the whole sequences that a call may buffer. Where those are errors, it raises."""

    def start(self, arguments: Sequence[Argument]) -> AbstractContextManager[Running]: ...


class Engine(Protocol):
    @property
    def device_name(self) -> str: ...

    @property
    def options(self) -> Options: ...

    @property
    def signatures(self) -> Mapping[str, Signature]: ...

    def prepare(self, name: str) -> Routine:
        """May take seconds, so the caller keeps what it gets."""


@dataclass(frozen=True, slots=True)
class NativeRoutine:
    plan: Plan
    module: Module
    options: Options

    @property
    def kernels(self) -> int:
        return len(self.plan.kernel_steps)

    def settled(self, arguments: Sequence[Argument], is_printed: bool) -> Routine:
        plan = buffering.settled(self.plan, arguments, is_printed)
        return self if plan is self.plan else replace(self, plan=plan)

    def warnings(self, arguments: Sequence[Argument]) -> Sequence[str]:
        findings = buffering.whole_sequences(self.plan, arguments)
        if findings and self.options.strict:
            raise buffering.refusal(findings)
        return [finding.report("warning") for finding in findings]

    def start(self, arguments: Sequence[Argument]) -> AbstractContextManager[Running]:
        if self.module.device.reads_host_memory:
            return self._run(arguments, self.options.chunk)
        can_go_back = not any(map(buffering.is_pipe, arguments))
        return Retrying(partial(self._run, arguments), self.options.chunk, can_go_back)

    def _run(self, arguments: Sequence[Argument], chunk: int | None) -> Run:
        return Run(self.plan, self.module, arguments, chunk, self.options.memory)


class UnfitCode(InputError):
    """A `.snx` has code for the device's kind, and it cannot run here."""

    def __init__(self, message: str, device_name: str = "") -> None:
        super().__init__(message)
        self.device_name = device_name


class ArtifactEngine:
    """Runs the native code of a `.snx`."""

    def __init__(
        self,
        artifact: Artifact,
        name: str,
        options: Options,
        can_rebuild: Callable[[str], bool] = lambda _target: False,
    ) -> None:
        if options.device == INTERPRETER:
            raise InputError(f"the interpreter runs source text, and {name} is compiled")
        device = choose_device(
            options.device,
            options.threads,
            lambda x: x in artifact.code or (x in artifact.outdated and can_rebuild(x)),
        )
        target = target_of(device)
        if target in artifact.outdated:
            message = f"{name} holds {target} code from an older snesl; compile it again"
            raise UnfitCode(message, device.name)
        if target not in artifact.code:
            held = " and ".join([*artifact.code, *artifact.outdated]) or "no device"
            raise InputError(
                f"{name} holds code for {held}, not for {target}; "
                f"compile it with `--target {target}`"
            )
        try:
            self._module = device.load(artifact.code[target])
        except InputError as error:
            raise UnfitCode(f"cannot load {name}: {error}", device.name) from None
        self._plans = artifact.plans
        self.options = options
        self.device_name = device.name
        self.signatures = artifact.signatures

    def prepare(self, name: str) -> Routine:
        return NativeRoutine(self._plans[name], self._module, self.options)

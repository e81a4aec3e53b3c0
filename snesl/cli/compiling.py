"""`snesl compile` and `snesl check`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from snesl.build import Build, interface_of, open_program, open_source
from snesl.cli.destination import print_lines, refuse_overwriting
from snesl.cli.messages import report
from snesl.codegen_cpu.architectures import ARCHITECTURES
from snesl.targets import TARGETS, Target, preparing
from snesl_runtime import buffering
from snesl_runtime.artifact import SUFFIX, write_artifact
from snesl_runtime.errors import InputError
from snesl_runtime.plan import Plan
from snesl_runtime.signature import find_entry, require_entries
from snesl_runtime.wording import choices


@dataclass(frozen=True, slots=True)
class Settings:
    output: Path | None
    entries: tuple[str, ...]
    targets: tuple[str, ...]
    archs: tuple[str, ...]
    emit: str | None
    strict: bool
    split: bool


def check_program(name: str, strict: bool) -> None:
    program = open_program(name)
    signatures = interface_of(program).signatures
    _report_buffering(program.plans() if isinstance(program, Build) else program.plans, strict)
    print_lines(list(map(str, signatures.values())))


def compile_program(name: str, settings: Settings) -> None:
    build = open_source(name)
    refuse_overwriting(settings.output, name)
    if settings.emit:
        text = _stage(build, _chosen_entries(build, settings.entries, name), settings.emit)
        print_lines([text.rstrip("\n")], settings.output)
        return
    output = settings.output or Path(name).with_suffix(SUFFIX)
    if str(output) == "-":
        raise InputError("a compiled program goes to a file, not to standard output; name one")
    targets = _chosen_targets(_items(settings.targets), _items(settings.archs))
    with preparing(targets):
        entries = _chosen_entries(build, settings.entries, name)
        artifact = build.artifact(entries, targets, settings.split)
    _report_buffering(artifact.plans, settings.strict)
    write_artifact(artifact, output)
    devices = " and ".join(" ".join([target.name, *target.archs]) for target in targets)
    print_lines([f"wrote {output}: {', '.join(entries)} for {devices}"])


def _report_buffering(plans: Mapping[str, Plan], strict: bool) -> None:
    """What holds whatever the arguments are. A pipe is reported when it is given."""
    found = [x for plan in plans.values() for x in buffering.whole_sequences(plan, ())]
    if found and strict:
        raise buffering.refusal(found)
    for finding in dict.fromkeys(found):
        report(finding.report("warning"))


def _items(values: Iterable[str]) -> tuple[str, ...]:
    """The values of an option that may be repeated or take a list with commas."""
    return tuple(dict.fromkeys(item.strip() for value in values for item in value.split(",")))


def _chosen_entries(build: Build, named: Sequence[str], name: str) -> list[str]:
    signatures = build.checked.signatures
    require_entries(signatures, name)
    if named:
        return [find_entry(signatures, entry).name for entry in _items(named)]
    return ["main"] if "main" in signatures else list(signatures)


def _chosen_targets(named: tuple[str, ...], archs: tuple[str, ...]) -> list[Target]:
    for name in named:
        if name not in TARGETS:
            raise InputError(f"no target `{name}`; {choices('targets', name, TARGETS)}")
    own = {name: tuple(arch for arch in archs if _target_of(arch) == name) for name in TARGETS}
    for name in TARGETS:
        if own[name] and named and name not in named:
            raise InputError(f"--arch is for the target {name}, which --target leaves out")
    if len(own["cpu"]) > 1:
        raise InputError("a .snx holds code for one CPU architecture; name the oldest")
    targets = [Target(name, own[name]) for name in named or TARGETS]
    installed = [target for target in targets if named or target.archs or target.is_available()]
    # With no compiler at all, building for the CPU says what to install.
    return installed or targets[:1]


def _target_of(arch: str) -> str:
    if arch in ARCHITECTURES:
        return "cpu"
    if re.fullmatch(r"sm_[0-9]{2,3}[a-z]?", arch):
        return "cuda"
    raise InputError(
        f"`{arch}` is no GPU architecture, such as sm_80 or sm_90, "
        f"and no CPU architecture: {', '.join(ARCHITECTURES)}"
    )


def _stage(build: Build, entries: Sequence[str], stage: str) -> str:
    from snesl import pipeline
    from snesl.core.printer import show

    program = build.checked.program
    match stage:
        case "core":
            return show(program)
        case "stream":
            return pipeline.show_stream(program, entries)
        case "kernels":
            return pipeline.show_kernels(program, entries)
        case _:
            target = Target("cuda" if stage == "cuda" else "cpu")
            return target.render(pipeline.lower(program, entries).kernels)

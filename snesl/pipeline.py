"""From core to kernels and plans: the passes in order, with the IR checked after each."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from snesl.core import ir as core
from snesl.flatten.entry import Code, flatten
from snesl.fuse import check as kernel_check
from snesl.fuse import printer as kernel_printer
from snesl.fuse.grouping import fuse_all
from snesl.fuse.ir import Kernel
from snesl.limits import deep_stack
from snesl.serial import serial_kernel, with_serial_steps
from snesl.stream_code import check as stream_check
from snesl.stream_code import printer as stream_printer
from snesl.stream_code.ir import Node
from snesl.stream_passes.branches import queue_parallel_branches
from snesl.stream_passes.columns import read_flat_columns
from snesl.stream_passes.dead_fields import drop_dead_fields
from snesl.stream_passes.in_thread import add_in_thread_versions
from snesl.stream_passes.precomputing import precompute_columns
from snesl.stream_passes.recomputing import recompute_cheap_vectors
from snesl.stream_passes.states import read_stored_states
from snesl.streaming import plan_entry
from snesl_runtime.plan import Plan

T = TypeVar("T")

STREAM_PASSES = (
    drop_dead_fields,
    recompute_cheap_vectors,
    precompute_columns,
    read_flat_columns,
    add_in_thread_versions,
    read_stored_states,
    queue_parallel_branches,
)
_STACK_BYTES = 128 << 20
_STACK_FRAMES = 400_000


@dataclass(frozen=True, slots=True)
class Lowered:
    plans: dict[str, Plan]
    kernels: tuple[Kernel, ...]  # Each once, however many steps use it.
    uses: tuple[Kernel, ...] = ()  # Once for each step, with that step's source lines.


def lower(program: core.Program, entries: Sequence[str]) -> Lowered:
    plans, kernels = {}, list[Kernel]()
    for entry in entries:
        plans[entry], own = _with_deep_stack(_lower_entry, program, entry)
        kernels += own
    return Lowered(plans, tuple({x.name: x for x in kernels}.values()), tuple(kernels))


def flattened(program: core.Program, entry: str) -> list[Code]:
    """The stream code of an entry point and its procedures, before any pass."""
    codes = _with_deep_stack(partial(flatten, improve=lambda code: code), program, entry)
    return list(codes.values())


def show_stream(program: core.Program, entries: Sequence[str]) -> str:
    return "\n".join(
        f"{f'entry {entry}' if number is None else f'procedure {number}'}\n"
        f"{stream_printer.show(code.program, code.b.definitions)}\n"
        for entry in entries
        for number, code in _with_deep_stack(_stream_code, program, entry).items()
    )


def show_kernels(program: core.Program, entries: Sequence[str]) -> str:
    lowered = lower(program, entries)
    texts = {k: kernel_printer.show(plan, lowered.kernels) for k, plan in lowered.plans.items()}
    return "\n".join(f"entry {entry}\n{text}\n" for entry, text in texts.items())


def _stream_code(program: core.Program, entry: str) -> dict[int | None, Code]:
    return flatten(program, entry, _after_passes)


def _after_passes(code: Code) -> Code:
    program, checked = code.program, set[Node]()
    _verify("flatten", stream_check.faults(program, checked))
    for run_pass in STREAM_PASSES:
        program = run_pass(code.b, program)
        _verify(run_pass.__name__, stream_check.faults(program, checked))
    return replace(code, program=program)


def _lower_entry(program: core.Program, entry: str) -> tuple[Plan, list[Kernel]]:
    codes = _stream_code(program, entry)
    fused = {number: (code, fuse_all(code.b, code.program)) for number, code in codes.items()}
    plan, kernels = plan_entry(fused, program.functions[entry])
    for kernel in kernels:
        _verify(f"fuse_all ({kernel.name})", kernel_check.kernel_faults(kernel))
    for each in (plan, *(variant.plan for variant in plan.variants)):
        _verify("plan_entry", kernel_check.plan_faults(each))
    serial = [
        x.recursion and serial_kernel(*x.recursion) for n, x in codes.items() if n is not None
    ]
    return with_serial_steps(plan, serial), [*kernels, *filter(None, serial)]


def _verify(name: str, faults: Iterable[str]) -> None:
    for fault in faults:
        raise AssertionError(f"the pass {name} gave bad code: {fault}")


def _with_deep_stack(run: Callable[[core.Program, str], T], program: core.Program, entry: str) -> T:
    """The passes recurse along chains of dependence, which are as long as the program."""
    with deep_stack(_STACK_FRAMES), ThreadPoolExecutor(1) as executor:
        previous = threading.stack_size(_STACK_BYTES)
        try:
            future = executor.submit(run, program, entry)
        finally:
            threading.stack_size(previous)
        return future.result()

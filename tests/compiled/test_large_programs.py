"""Cost grows in step with a program, and one past a limit is refused. `make check-limits` times
these at full size."""

import sys
import threading
from itertools import count
from pathlib import Path

import pytest

from snesl import codegen_cpu
from snesl.codegen_c import statements
from snesl_runtime.errors import CompileError, RunError
from tests import effort, large_programs
from tests.compiled import native
from tests.compiled.test_cases import check_all
from tests.language_cases import CASES
from tests.large_programs import BELOW_THE_LIMITS, PAST_THE_LIMITS
from tools.measure_limits import capped_compile


def wrapped(x):
    return (x + 2**63) % 2**64 - 2**63


def after_steps(x, steps):
    for i in range(steps):
        x = wrapped(x * 3 + i)
    return x


def after_collatz(x, steps):
    for _ in range(steps):
        x = 3 * x + 1 if x % 2 else x // 2
    return x + 1


def test_large_programs_give_their_values():
    functions, lets = large_programs.functions, large_programs.lets
    sizes = BELOW_THE_LIMITS | effort.amount({large_programs.literal: 5000, functions: 200}, {})
    expected = {
        large_programs.literal: 7 * 7,
        functions: sum(after_steps(i + 1, sizes[functions]) for i in range(7)),
        lets: sum(after_steps(i, sizes[lets]) for i in range(7)),
        large_programs.calls_twice: sum(after_collatz(i, 30) for i in range(7)),
    }
    programs = [native.main_of(make(sizes[make])) for make in expected]
    module = native.on_cpu(programs, optimised=False)
    assert [x.run(module, [7]) for x in programs] == list(map(wrapped, expected.values()))


def cost_of(text):
    """The calls that Python makes, which unlike time do not vary, and the length of the C++."""
    calls = count()
    hooks = (sys.setprofile, threading.setprofile)
    for hook in hooks:
        hook(lambda *_: next(calls))
    try:
        code = codegen_cpu.render(native.main_of(text).kernels)
    finally:
        for hook in hooks:
            hook(None)
    return next(calls), len(code)


@pytest.mark.parametrize(
    "make", [*BELOW_THE_LIMITS, large_programs.columns], ids=lambda x: x.__name__
)
def test_cost_grows_in_step_with_the_program(make):
    size = {large_programs.literal: 500, large_programs.calls_twice: 15}.get(make, 40)
    codegen_cpu.render(native.main_of(make(1)).kernels)  # Imports are over.
    for small, large in zip(cost_of(make(size)), cost_of(make(3 * size)), strict=True):
        assert large < 3.5 * small


def test_blocks_that_are_cut_into_functions_mean_the_same(monkeypatch):
    monkeypatch.setattr(statements, "LONGEST_BLOCK", 2)
    monkeypatch.setattr(statements, "_STRETCH", 3)

    def load(programs):
        assert "kept_" in codegen_cpu.render(native.kernels_of(programs))
        return native.on_cpu(programs, optimised=False)

    check_all(effort.sample(CASES, 25, first=2), load)


def test_a_place_on_a_long_line_keeps_only_the_text_around_it():
    padding = "let n = n in " * 100
    program = native.main_of(f"function main(n: int) = {padding}1 / n + ({padding}n)")
    with pytest.raises(RunError) as raised:
        program.run(native.on_cpu([program], optimised=False), [0])
    head, line, carets = str(raised.value).splitlines()
    assert head.startswith(f"program:1:{25 + len(padding)}: error")
    assert len(line) < 200
    assert line[carets.index("^") : len(carets)] == "1 / n"


@effort.limits_memory
@pytest.mark.parametrize("limit", ["source size", "nesting", "type size"])
def test_refusal_under_caps_on_memory_and_time(tmp_path, limit):
    make, message = PAST_THE_LIMITS[limit]
    (tmp_path / "p.snesl").write_text(make())
    status, errors, *_ = capped_compile(tmp_path / "p.snesl", tmp_path)
    assert (status, message in errors, len(errors) < 3000) == (1, True, True)


@effort.limits_memory
def test_an_endless_source_is_not_read_whole(tmp_path):
    (tmp_path / "p.snesl").write_text('import "/dev/zero"')
    for program in (Path("/dev/zero"), tmp_path / "p.snesl"):
        status, errors, *_ = capped_compile(program, tmp_path)
        assert status == 1
        assert errors.startswith("/dev/zero:1:1: error: the program is too large")


@pytest.mark.parametrize(
    ("limit", "constant", "message"),
    [
        ("specialisations", "typecheck.specialiser.MAX_SPECIALISATIONS", "200 specialised"),
        ("inlined calls", "flatten.expressions.MAX_INLINED_CALLS", "inlines over 200 calls"),
        ("operations", "stream_code.graph.MAX_OPERATIONS", "over 200 operations"),
    ],
)
def test_what_doubles_is_stopped_at_its_limit(monkeypatch, limit, constant, message):
    monkeypatch.setattr(f"snesl.{constant}", 200)
    with pytest.raises(CompileError, match=rf"^program:\d+:\d+: error: .*{message}"):
        native.main_of(PAST_THE_LIMITS[limit][0]())


def test_the_limit_on_kernels(monkeypatch):
    monkeypatch.setattr("snesl.fuse.grouping.MAX_KERNELS", 12)
    assert 8 <= len(native.main_of(large_programs.doubled_scans(3)).plan.steps) <= 12
    with pytest.raises(CompileError, match="it needs over 12 kernels"):
        native.main_of(large_programs.doubled_scans(4))


@pytest.mark.parametrize("body", ["1 +", "unknown"])
def test_a_flood_of_errors_is_cut_short(body):
    with pytest.raises(CompileError, match=r"\.\.\. and many more errors$") as raised:
        native.main_of("".join(f"function f{i}() = {body}\n" for i in range(1100)))
    assert str(raised.value).count(": error: ") == 20

"""What keeps a native build short."""

from pathlib import Path

import pytest

from snesl import codegen_cpu
from snesl.codegen_cpu import compiler, discovery, units
from snesl.flatten.loops import short_rounds
from snesl_runtime.errors import InputError
from tests.compiled import native

NESTED = "function main(n: int) = sum({sum({i * j : j in &i}) : i in &n}) + count(&(n % 7))"


def test_only_kernels_of_one_element_run_without_tiles():
    source = codegen_cpu.render(native.main_of("function main(n: int) = 1 / n").kernels)
    assert (source.count("run_alone"), source.count("run_in_tiles")) == (1, 0)
    source = codegen_cpu.render(
        native.main_of("function main(s: {int}) = {1 / x : x in s}").kernels
    )
    assert (source.count("run_alone"), source.count("run_in_tiles")) == (0, 1)


@pytest.mark.parametrize("most", [1, 2, 64])
def test_each_kernel_is_in_one_unit(most):
    kernels = native.main_of(NESTED).kernels
    some = units.split(codegen_cpu.render(kernels), most)
    assert len(some) == min(most, len(kernels))
    assert all("SNESL_EXPORT" in unit for unit in some)
    assert [sum(f"struct {x.name}_t" in unit for unit in some) for x in kernels] == [1] * len(
        kernels
    )


def test_what_all_programs_need_is_built_once(monkeypatch):
    with compiler.preparing():
        pass
    compiler._support_under.cache_clear()  # As in a new process.
    commands, run = [], discovery.run_compiler
    monkeypatch.setattr(discovery, "run_compiler", lambda x, cwd: commands.append(x) or run(x, cwd))
    codegen_cpu.build(codegen_cpu.render([]))
    sources = [Path(word).name for words in commands for word in words if word.endswith(".cpp")]
    assert sources == ["0.cpp"]


def test_a_compiler_that_fails_is_reported_by_the_build(monkeypatch):
    monkeypatch.setenv("CXX", "false")
    with compiler.preparing(), pytest.raises(InputError, match="false failed with status 1"):
        codegen_cpu.build(codegen_cpu.render([]))


@pytest.mark.parametrize("every_other", ["while @ < 9", "for _ in scanExPlus(&n)"])
def test_trying_nested_loops_in_a_thread_does_not_double_with_each_level(monkeypatch, every_other):
    depth, body = 8, "[x0 * j : j in &x0][0]"
    for k in range(depth):
        form = ("while @ < 9" if k % 2 else every_other).replace("@", f"x{k}")
        body = f"(let n = x{k + 1} in loop x{k} = n {form} do x{k} + 1 + {body})"
    trials, attempt = [], short_rounds._one_round
    monkeypatch.setattr(short_rounds, "_one_round", lambda *x: trials.append(x) or attempt(*x))
    native.main_of(f"function main(s: {{int}}) = {{{body} : x{depth} in s}}")
    assert depth <= len(trials) <= depth * depth

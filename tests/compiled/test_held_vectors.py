"""Prelude functions whose elements hold vectors keep only a few of them, even from a pipe."""

import io

import pytest

from snesl_runtime import layout
from snesl_runtime.plan import Holding
from snesl_runtime.streamed.readings import ByteStream
from tests.compiled import native

CHUNK = 256
SMALL, LARGE = 12_001, 60_001


def scattered(lines):
    table = ["a", "b", "c", "d"]
    for i, line in enumerate(lines):
        if 0 <= (at := 3 if i == 5 else i % 4 - 2) < 4:
            table[at] = line
    return table


# Each body, with its value for the lines of the text.
CASES = {
    """scatter(["a", "b", "c", "d"],
         {(if i == 5 then 3 else i % 4 - 2, tab(l)) : (i, l) in enumerate(lines(t))})""": scattered,
}


@pytest.fixture(scope="module")
def built():
    programs = {x: native.main_of(f"function main(t: {{char}}) = {x}") for x in CASES}
    return programs, native.on_cpu(programs.values(), optimised=False)


@pytest.mark.parametrize("body", CASES)
def test_more_lines_take_no_more_memory(built, body):
    programs, module = built
    plan, peaks = programs[body].plan, {}
    for size in (0, 7, SMALL, LARGE):
        lines = [f"{i:05}" for i in range(size)]
        pipe = ByteStream(io.BytesIO("\n".join(lines).encode()), "a pipe")
        with programs[body].start(module, [pipe], CHUNK) as run:
            assert layout.to_python(run.collect(), plan.result_type) == [CASES[body](lines)]
        peaks[size] = run.peak_buffer_bytes
    assert peaks[LARGE] <= 1.5 * peaks[SMALL]
    findings = [x for each in (plan, *(x.plan for x in plan.variants)) for x in each.findings]
    assert Holding.BUFFERS_WHOLE not in [x.holding for x in findings]

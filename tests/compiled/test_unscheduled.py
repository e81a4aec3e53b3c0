"""Steps that run without the scheduler make the very launches that it would have made."""

import functools
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from snesl_runtime.memory import Memory
from snesl_runtime.plan import Stream
from snesl_runtime.running import network
from snesl_runtime.scheduling.queues import Queue
from snesl_runtime.scheduling.sizes import Sizes
from snesl_runtime.types import Scalar
from tests.compiled.native import main_of, on_cpu

PROGRAMS = {
    "one kernel": "function main(m: {{int}}) = {{x : x in r | x > 2} : r in m}",
    "a vector": "function main(m: {{int}}) = let v = tab(concat(m)) in {v[#v - 1 - i] : i in &#v}",
    "a branch": "function main(m: {{int}}) = {if sum(r) > 9 then &3 else &1 ++ &2 : r in m}",
    "a loop": """function main(m: {{int}}) =
        loop v = tab(concat(m)) for i in &3 do tab({v[j] + v[(j + 1) % #v] : j in &#v})""",
}


@functools.cache
def built():
    programs = {name: main_of(text) for name, text in PROGRAMS.items()}
    return programs, on_cpu(programs.values(), optimised=False)


def observed(name, rows, chunk):
    """The result, and each launch less its addresses."""
    (programs, module), launches = built(), []

    @contextmanager
    def call():
        with module.call() as real:
            prepare = real.prepare

            def noting(step, window):
                launch = prepare(step, window)

                def noted(words):
                    launches.append((step.kernel, *words[:5], *words[6::3], *words[7::3]))
                    return launch(words)

                return noted

            real.prepare = noting
            yield real

    watched = SimpleNamespace(device=module.device, call=call)
    return programs[name].run(watched, [rows], chunk), launches


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_launches_are_the_same(name, monkeypatch):
    data = [[], [[], []], [[1, 2, 3], [], [4, 5, 6, 7]], [list(range(100))]]
    trials = [(rows, chunk) for rows in data for chunk in (1, 3, 8, None)]
    unscheduled = [observed(name, *trial) for trial in trials]
    monkeypatch.setattr(network, "run_unscheduled", lambda *_: (0, None))
    assert [observed(name, *trial) for trial in trials] == unscheduled


@pytest.mark.parametrize("name", ["one kernel", "a vector"])
def test_a_small_call_makes_no_nodes(name, monkeypatch):
    monkeypatch.setattr(network, "KernelNode", None)
    wanted = [[3], [4]] if name == "one kernel" else [4, 3, 1]
    assert observed(name, [[1, 3], [4]], None)[0] == wanted


def test_a_queue_stays_in_place_between_a_launch_and_the_scheduler_taking_over():
    sizes = Sizes.at_top(2**19, 2**19, 2**19).expecting(1, 0)
    with built()[1].call() as call:
        memory = Memory(call)
        ends, vector = (Queue(memory, Stream(Scalar.I64), sizes) for _ in range(2))
        vector.keep_whole(ends)
        ends.publish(1, 1000)
        sizes.note(100_000)
        assert (vector.make_room(), vector.address()) == (vector.make_room(), vector.address())

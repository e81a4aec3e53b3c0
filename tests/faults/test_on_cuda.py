"""Ctrl-C, `fork`, a full device and an old `.snx`, each in a process of its own."""

import pytest

from tests.cuda import emulation
from tests.faults.sample import AT_ANY_MOMENT, SOURCE, run_python
from tools.snx_fixture import FOLDER

pytestmark = emulation.needs_cuda


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a script, with the compiled program as its first argument."""
    source = tmp_path_factory.mktemp("faults") / "sample.snesl"
    source.write_text(SOURCE)
    script = """
        import sys
        from snesl.cli.outcome import run_command
        from snesl_runtime.devices.cuda import open_device
        options = ["--entry", "endless,rotated,sums", "--target", "cuda", "--arch"]
        sys.exit(run_command(["compile", sys.argv[1], *options, open_device().arch]))
    """
    run_python(script, source, env=emulation.child_environment())
    return lambda script, *arguments, **settings: run_python(
        script, source.with_suffix(".snx"), *arguments, env=emulation.child_environment(**settings)
    )


def test_ctrl_c_ends_a_loop_inside_a_kernel(run):
    script = """
        import signal, sys, time, snesl
        program = snesl.load(sys.argv[1], device="cuda")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(2):
            print(program.endless(0), end=" ")
            started = time.process_time()
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            try:
                program.endless(1)
            except KeyboardInterrupt:
                print(time.process_time() - started < 1, end=" ")
    """
    assert run(script, CUEMU_BACKGROUND="1") == "0 True 0 True "


def test_ctrl_c_at_any_moment_is_neither_lost_nor_harmful(run):
    assert run(AT_ANY_MOMENT, "cuda", 200) == "ok\n"


def test_a_child_of_fork_is_told_to_spawn_and_ends_cleanly(run):
    script = """
        import os, sys, warnings, snesl
        warnings.simplefilter("ignore", DeprecationWarning)
        program = snesl.load(sys.argv[1], device="cuda")
        result = program.sums([[1, 2]])
        if not os.fork():
            load = lambda: snesl.load(sys.argv[1], device="cuda")
            for use in (lambda: program.endless(0), result.tolist, load):
                try:
                    use()
                except snesl.InputError as error:
                    print("child of `fork`" in str(error) and "spawn" in str(error), end=" ")
            print(snesl.compile("function main() = 1"))
        else:
            print(os.wait()[1], program.sums([[3, 4]]).tolist())
    """
    assert run(script) == "True True True <snesl program on cpu\n  main(): int>\n0 [7]\n"


@emulation.stand_in_only
def test_a_full_device_gets_a_smaller_chunk_before_an_error(run):
    script = """
        import sys, numpy as np, snesl
        program = snesl.load(sys.argv[1], device="cuda", chunk=2**22)
        rows = np.ones((100, 2000), int)
        print(sum(program.sums(rows)), sum(map(sum, program.sums.stream(rows))))
        for call, *arguments in (program.rotated, rows.ravel(), 1), (program.sums, iter([rows])):
            try:
                call(*arguments)
            except snesl.RunError as error:
                print(repr(str(error)))
    """
    totals, vector, pipe = run(script, CUEMU_MEMORY_MB="1").splitlines()
    assert totals == "200000 200000"
    assert "cuda:0 is out of memory" in vector
    assert "needs 1,703,936 bytes" in vector
    assert "a smaller one is no help" in vector
    assert "try a smaller --chunk" in pipe


@emulation.stand_in_only
def test_many_calls_leak_no_device_memory(run):
    script = """
        import gc, sys, pycuda.driver as cuda, snesl
        program = snesl.load(sys.argv[1], device="cuda", chunk=64)

        def free_after(rounds):
            for i in range(rounds):
                program.sums([[i], [1, 2]]).tolist()
                next(program.sums.stream([[i]] * 100))
                program.rotated([1, 2], 2)
            gc.collect()
            (context := cuda.Device(0).retain_primary_context()).push()
            free, _ = cuda.mem_get_info()
            context.pop()
            return free

        print(free_after(30) - free_after(100))
    """
    # The pool may still grow a little. A leak would take a scalar in each round.
    assert int(run(script)) < 8 * 100


@emulation.stand_in_only
def test_a_device_that_is_full_from_the_start_is_passed_over():
    script = """
        import pycuda.driver as cuda, snesl
        cuda.init()
        (context := cuda.Device(0).retain_primary_context()).push()
        taken = cuda.mem_alloc(1 << 20)
        context.pop()
        print(snesl.compile("function main() = 1"))
    """
    assert "on cpu" in run_python(script, env=emulation.child_environment(CUEMU_MEMORY_MB="1"))


def test_cuda_code_of_format_version_2_is_built_again_or_refused():
    script = """
        import sys, snesl, snesl_runtime
        program = snesl.load(sys.argv[1])
        print(program.at([[1], [7, 8]], 1), program.stats["device"])
        try:
            snesl_runtime.load(sys.argv[1], device="cuda")
        except snesl.InputError as error:
            print(error)
    """
    path = FOLDER / "version-2-cuda.snx"
    assert run_python(script, path, env=emulation.child_environment()) == (
        f"7 cuda:0\n{path} holds cuda code from an older snesl; compile it again\n"
    )

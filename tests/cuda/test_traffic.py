"""What programs cost on CUDA, by the stand-in's counts: launches, waits, sectors and overlap."""

import functools
import re

import numpy as np
import pytest

import snesl
from snesl import codegen_cuda
from snesl_runtime.devices.cuda import CudaDevice
from snesl_runtime.results import gpu_gathering
from snesl_runtime.results.gpu_gathering import Allowance
from tests.compiled import native
from tests.cuda import emulation
from tests.cuda.entries import Entries

pytestmark = emulation.stand_in_only

PROGRAMS = Entries(
    """
    function total(xs: {f32}) = sum(xs)
    function scaled(xs: {f32}) = {2.0 * x : x in xs}
    function word_count(text: {char}) = count(words(text))
    function rises(xs: {i32}) = count(runs(\\x -> x, xs))
    function polynomial(xs: {u32}) =
      reduce(\\((a, b), (c, d)) -> (a * c, b * c + d), (1, 0), {(u32(31), x) : x in xs}).1
    function looked_up(keys: {i32}, table: [i32]) = sum({table[k] : k in keys})
    function large(xs: {f32}) = {x : x in xs | x > 0.5}
    function running(xs: {i32}) = scan((+), 0, xs)
    function running_floats(xs: {f32}) = scan((+), 0.0, xs)
    function row_sums(rows: {{f32}}) = {sum(row) : row in rows}
    function turned(v: [int], n: int) =
      loop w = v for i < n do [(w[j] + w[(j + 1) % #w] * i) % 1009 : j in &#w]
    function dwindled(v: [int], n: int) =
      loop w = v for i < n do [x + 1 : x in w[int(i % 23 == 22):]]
    function tally(xs: {i32}) = histogram(0, 256, 256, xs)
    """,
    checked=True,
)
N = 40_000
_random = np.random.default_rng(0)
FLOATS, KEYS = _random.random(N, np.float32), _random.integers(0, 256, N, np.int32)
TEXT = _random.choice(np.frombuffer(b"abc \n", np.uint8), N)
ENDS = np.append(np.sort(_random.integers(0, N, N // 4)), N)


def cost(name, *arguments, chunk=None):
    """The result, and what a call costs once the kernels are loaded."""
    function = getattr(PROGRAMS.on_gpu(chunk), name)
    function(*(x[:100] if isinstance(x, np.ndarray) and len(x) > 1000 else x for x in arguments))
    with emulation.counting() as spent:
        result = function(*arguments)
    return np.asarray(result), spent


def coalesces(spent):
    wanted = spent.least_load_sectors + spent.least_store_sectors
    return spent.load_sectors + spent.store_sectors <= 1.25 * wanted


def test_a_fold_is_one_launch_of_wide_loads():
    result, spent = cost("total", FLOATS)
    assert result == pytest.approx(FLOATS.sum(dtype=np.float64), rel=1e-6)
    assert (spent.launches, spent.fills) == (1, 0)
    assert spent.waits <= 2  # For its progress, and for the sum.
    assert coalesces(spent)
    assert spent.loads < 2 * FLOATS.nbytes / 512


def test_a_map_is_one_launch_of_wide_loads_and_stores():
    result, spent = cost("scaled", FLOATS)
    assert np.array_equal(result, 2 * FLOATS)
    assert (spent.launches, spent.fills) == (1, 0)
    assert coalesces(spent)
    assert spent.within_device < 100  # The result stays where it was written.
    assert max(spent.loads, spent.stores) < 1.2 * FLOATS.nbytes / 512


def test_bytes_are_loaded_sixteen_at_a_time():
    result, spent = cost("word_count", TEXT)
    assert result == len(TEXT.tobytes().split())
    assert spent.loads < N / 32 / 2  # Half of those are of the byte before a run.
    assert spent.bytes_read < 1.05 * N


@pytest.mark.parametrize("start", [0, 1, 3])
def test_runs_give_the_same_bits_wherever_the_data_lies(start):
    program, size = PROGRAMS.on_gpu(), 3001
    shifted = program.scaled(np.concatenate([FLOATS[:start], FLOATS[:size]]))[start:]
    assert program.total(shifted) == program.total(2 * FLOATS[:size])
    assert np.array_equal(program.scaled(shifted), 4 * FLOATS[:size])


@pytest.mark.parametrize("chunk", [None, 777])
def test_runs_keep_their_order_and_see_their_neighbours(chunk):
    program, keys = PROGRAMS.on_gpu(chunk), KEYS[:5000] // 100
    assert program.rises(keys) == 1 + np.count_nonzero(np.diff(keys))
    wanted = functools.reduce(lambda a, x: (31 * a + x) % 2**32, keys.tolist())
    assert program.polynomial(keys.astype(np.uint32)) == wanted


def test_the_earliest_fault_in_runs_is_reported_and_then_forgotten():
    keys, table = KEYS[:5000].copy(), np.arange(256, dtype=np.int32)
    keys[[2002, 2003, 4000]] = 300, 301, 302
    with pytest.raises(snesl.Error, match="300"):
        PROGRAMS.on_gpu().looked_up(keys, table)
    assert PROGRAMS.on_gpu().looked_up(KEYS[:5000], table) == KEYS[:5000].sum()


@pytest.mark.parametrize(
    ("name", "data", "wanted", "passes"),
    [
        ("large", FLOATS, FLOATS[FLOATS > 0.5], 1),
        ("running", KEYS, KEYS.cumsum() - KEYS, 1),
        ("running_floats", FLOATS, FLOATS.cumsum(dtype=np.float64) - FLOATS, 2),
    ],
)
def test_exact_scans_and_compactions_read_their_input_once(name, data, wanted, passes):
    result, spent = cost(name, data, chunk=1 << 16)
    np.testing.assert_allclose(result, wanted, rtol=1e-6 * (passes - 1), atol=1e-7 * (passes - 1))
    assert spent.launches == passes
    assert spent.within_device < 100
    assert spent.load_sectors < 1.2 * passes * data.nbytes / 32
    assert coalesces(spent)


def test_short_rows_coalesce():
    result, spent = cost("row_sums", snesl.ragged(np.append(0, ENDS), FLOATS))
    wanted = np.diff(np.append(0, FLOATS.cumsum(dtype=np.float64))[np.append(0, ENDS)])
    np.testing.assert_allclose(result, wanted, atol=1e-5)
    assert coalesces(spent)


def test_a_small_histogram_is_summed_in_shared_memory():
    result, spent = cost("tally", KEYS)
    assert np.array_equal(result, np.bincount(KEYS))
    assert spent.atomics <= 16 * 256  # The stand-in holds 16 warps.


def test_the_next_chunk_is_sent_while_a_kernel_runs():
    data = np.tile(FLOATS, 2)[: 4 << 14]
    result, spent = cost("total", data, chunk=1 << 14)
    assert result == pytest.approx(data.sum(dtype=np.float64), rel=1e-6)
    assert spent.to_device < data.nbytes + 100
    assert spent.to_device_beside_kernels == data.nbytes * 3 // 4


def test_a_result_that_leaves_the_device_is_fetched_while_a_kernel_runs(monkeypatch):
    monkeypatch.setattr(Allowance, "take", lambda *_: False)
    data = np.tile(FLOATS, 2)[: 4 << 14]
    result, spent = cost("scaled", data, chunk=1 << 14)
    assert np.array_equal(result, 2 * data)
    assert spent.to_host_beside_kernels >= data.nbytes // 2


@pytest.mark.parametrize("room", [0, 3000, 9000])
def test_a_result_may_outgrow_its_room_at_any_time(room, monkeypatch):
    monkeypatch.setattr(gpu_gathering, "_UNASKED_BYTES", 0)
    monkeypatch.setattr(CudaDevice, "room_for_results", lambda _: room)
    data = FLOATS[:6000]
    assert np.array_equal(PROGRAMS.on_gpu(300).large(data), data[data > 0.5])


def test_a_loop_waits_once_for_hundreds_of_launches():
    v, costs = np.arange(5), []
    for rounds in (20, 320):
        result, spent = cost("turned", v, rounds)
        wanted = functools.reduce(lambda w, i: (w + np.roll(w, -1) * i) % 1009, range(rounds), v)
        assert np.array_equal(result, wanted)
        costs.append(spent)
    few, many = costs
    assert many.launches - few.launches >= 300
    assert many.waits - few.waits <= 1 + many.launches // 256


def test_a_round_that_goes_off_its_cue_is_run_again_by_the_host():
    assert PROGRAMS.on_gpu().dwindled(np.arange(9), 70).tolist() == list(range(73, 79))


@emulation.needs_nvcc
def test_nvcc_keeps_runs_in_registers_and_moves_them_whole():
    kernels = native.kernels_of(PROGRAMS.compiled[name] for name in ("scaled", "word_count"))
    code = codegen_cuda.build(codegen_cuda.render(kernels), ["sm_90"])
    mapping, counting = code.files["kernels.ptx"].decode().split(".entry")[1:]
    assert all(re.search(r"ld\.global\.v4\.[ub]32", text) for text in (mapping, counting))
    assert re.search(r"st\.global\S*\.v4\.[ub]32", mapping)
    assert not any(each.stack_bytes for each in codegen_cuda.resources(code, "sm_90").values())

"""Results that stay on the GPU, and other libraries' arrays there."""

import gc
import pickle
from contextlib import contextmanager

import numpy as np
import pytest

import snesl
from snesl_runtime.devices.cuda import CudaDevice
from tests.cuda import emulation, producers
from tests.cuda.entries import Entries
from tests.cuda.producers import ByDlpack, ByInterface, ByOldDlpack

SOURCE = """
function twice(xs: {float}) = {2.0 * x : x in xs}
function same(xs: {float}) = xs
function pick(xs: [float], i: int) = xs[i]
function large(m: {{float}}) = {{x : x in row | x > 1.0} : row in m}
function sums(m: {{float}}) = {sum(row) : row in m}
function named(m: {{float}}) = {{(a: x, b: 1) : x in row} : row in m}
function first(m: {{(a: float)}}) = sum({sum({e.a : e in row}) : row in m})
"""
XS = np.arange(3000.0)
BOOKKEEPING = 1000  # Bytes: the reports of a few launches, and lengths.
PRODUCERS = [ByInterface, ByDlpack, ByOldDlpack]


on_gpu = Entries(SOURCE).on_gpu


@contextmanager
def crossing(to_device=0, to_host=0):
    """So many bytes cross the bus in each direction, besides the bookkeeping."""
    if emulation.ON_GPU:
        yield
        return
    with emulation.counting() as spent:
        yield
    assert 0 <= spent.to_device - to_device <= BOOKKEEPING
    assert 0 <= spent.to_host - to_host <= BOOKKEEPING


@pytest.mark.parametrize("chunk", [None, 1024])
def test_a_chain_of_calls_moves_only_its_input_and_what_the_host_reads(chunk):
    program = on_gpu(chunk)
    program.twice([1.0])
    program.pick([1.0], 0)
    with crossing(to_device=XS.nbytes):
        result = program.same(program.twice(program.twice(XS)))
    with crossing():
        assert (len(result), result.device, result[-1]) == (3000, "cuda:0", 4 * 2999)
        assert program.pick(result[10:], 5) == 60
        assert "of length 3000 on cuda:0: {0.0, 4.0," in repr(result)
    with crossing(to_host=XS.nbytes):
        np.testing.assert_array_equal(result, 4 * XS)


def test_rows_and_records_stay_too():
    program, rows = on_gpu(), snesl.ragged(np.arange(0, 3001, 3), XS)
    kept = program.large(rows)
    program.first(program.named(kept))
    with crossing():
        assert program.first(program.named(program.large(kept))) == XS[2:].sum()
        assert program.twice(kept.values)[0] == 4
    assert kept[:2].tolist() == [[2], [3, 4, 5]] == [row.tolist() for row in kept][:2]
    assert program.sums(kept[1:3]).tolist() == [12, 21]
    assert kept.to_arrow().to_pylist() == kept.to_awkward().tolist() == kept.tolist()


@pytest.mark.parametrize("chunk", [1, 3, None])
@pytest.mark.parametrize("rows", [[], [[], []], [[], [4.0, 0.5, 5.0], [], [2.0] * 9]])
def test_small_and_empty_results_can_be_passed_on(rows, chunk):
    program, wanted = on_gpu(chunk), [[x for x in row if x > 1] for row in rows]
    assert program.large(program.large(rows)).tolist() == wanted


def test_a_result_outlives_its_program_and_later_calls_and_serves_other_devices():
    result = on_gpu().twice(XS)
    gc.collect()
    for _ in range(3):
        on_gpu().twice(-XS)
    np.asarray(result)[:] = 0
    np.testing.assert_array_equal(result, 2 * XS)
    rows = on_gpu().large([[1, 2], [3, 4]])
    assert pickle.loads(pickle.dumps(rows)).tolist() == [[2], [3, 4]]
    for device in ("cpu", "interp"):
        assert snesl.compile(SOURCE, device=device).sums(rows).tolist() == [2, 7]
    with pytest.raises(ValueError, match="on cuda:0, so a NumPy array must be a copy"):
        np.asarray(result, copy=False)


def test_a_result_that_outgrows_its_room_goes_to_the_host(monkeypatch):
    monkeypatch.setattr("snesl_runtime.results.gpu_gathering._UNASKED_BYTES", 0)
    monkeypatch.setattr(CudaDevice, "room_for_results", lambda _: 5000)
    result = on_gpu(256).large(XS.reshape(-1, 3))
    assert result.device == "cpu"
    assert result.tolist() == [[2], *XS[3:].reshape(-1, 3).tolist()]


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_gpu_array_is_read_in_place_once_its_stream_has_written_it(producer):
    program = on_gpu()
    program.twice([1.0])
    for stream in (None, 1, 2) * 4:  # The stand-in runs a quarter of all work early.
        array = producer(XS, lambda x: x[2700:], stream)
        with crossing():
            result = program.twice(array)
        np.testing.assert_array_equal(result, 2 * XS[2700:])


@pytest.mark.parametrize("producer", PRODUCERS)
def test_gpu_arrays_of_any_layout(producer):
    program, grid = on_gpu(), np.arange(6.0).reshape(2, 3)
    assert program.sums(producer(grid)).tolist() == [3, 12]
    assert program.sums(producer(grid, np.transpose)).tolist() == [3, 5, 7]
    assert program.same(producer(XS, lambda x: x[8::-3])).tolist() == [8, 5, 2]
    assert program.same(producer(np.int32([1, 2]))).tolist() == [1, 2]
    assert program.same(producer(XS[:0])).tolist() == []
    rows = snesl.ragged(producer(np.int32([1, 3, 3, 4])), {"a": producer(XS)})
    assert program.first(rows) == 6
    assert snesl.compile(SOURCE, device="interp").sums(producer(grid)).tolist() == [3, 12]


@pytest.mark.parametrize("producer", [ByDlpack, ByOldDlpack])
def test_a_capsule_is_marked_used_and_given_back_once(producer):
    array = producer(XS[:5])
    assert on_gpu().same(array).tolist() == [0, 1, 2, 3, 4]
    assert producers.name_of(array.last).startswith(b"used_dltensor")
    assert array.lent == 0


@pytest.mark.parametrize(
    ("producer", "changes", "message"),
    [
        (ByInterface, {"changes": {"stream": 0}}, "names stream 0"),
        (ByInterface, {"changes": {"mask": object()}}, "has a mask"),
        (ByInterface, {"changes": {"data": (XS.ctypes.data, False)}}, "in no GPU's memory"),
        (ByInterface, {"changes": {"typestr": "|b1"}}, "expected float, found bool"),
        (ByInterface, {"changes": {"typestr": "what"}}, "does not give its data"),
        (ByDlpack, {"version": (2, 0)}, "is of DLPack 2"),
    ],
)
def test_a_gpu_array_that_cannot_be_read_is_refused(producer, changes, message):
    array = producer(XS[:4])
    vars(array).update(changes)
    with pytest.raises(snesl.InputError, match=f"`xs: {{float}}`.*{message}"):
        on_gpu().same(array)


def test_the_cuda_array_interface_of_a_result():
    program = on_gpu()
    for _ in range(8):
        result = program.large(XS[:12].reshape(4, 3) + 2)
        interface = result.__cuda_array_interface__
        address, is_read_only = interface.pop("data")
        wanted = {"version": 3, "shape": (4, 3), "typestr": "<f8", "strides": None, "stream": None}
        assert (interface, is_read_only) == (wanted, False)
        assert producers.read(address, (12,), "f8").tolist() == list(range(2, 14))
    assert program.twice([]).__cuda_array_interface__["data"][0] == 0
    for other in (program.large([[2], []]), program.named([[2]])):
        assert not hasattr(other, "__cuda_array_interface__")


def test_the_dlpack_capsules_of_a_result():
    result = on_gpu().twice(XS[:4])
    place = result.__cuda_array_interface__["data"][0]
    assert result.__dlpack_device__() == (2, 0)
    for options, name in [({}, b"dltensor"), ({"max_version": (1, 2)}, b"dltensor_versioned")]:
        capsule = result.__dlpack__(stream=producers.new_stream(), **options)
        device, address, flags, values = producers.opened(capsule)
        assert (producers.name_of(capsule), device, address, flags) == (name, (2, 0), place, 0)
        assert values.tolist() == [0, 2, 4, 6]
    copied = result.__dlpack__(max_version=(1, 0), copy=True)
    _, address, flags, values = producers.opened(copied)
    assert (address != place, flags, values.tolist()) == (True, 2, [0, 2, 4, 6])
    assert np.from_dlpack(result, device="cpu").tolist() == [0, 2, 4, 6]
    for options in ({"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 1)}):
        with pytest.raises(BufferError):
            result.__dlpack__(**options)
    with pytest.raises(ValueError, match="0 is no stream"):
        result.__dlpack__(stream=0)
    del result
    on_gpu().twice(-XS[:4])
    assert producers.opened(capsule)[3].tolist() == [0, 2, 4, 6]


def test_memory_that_was_lent_is_not_used_again_while_its_reader_is_queued():
    program, stream = on_gpu(), producers.new_stream()
    for _ in range(8):
        result = program.twice(XS[:7])
        reading = producers.start_reading(result.__cuda_array_interface__["data"][0], 56, stream)
        del result
        program.twice(-XS[:7])
        producers.driver("cuStreamSynchronize", stream)
        np.testing.assert_array_equal(reading.view("f8"), 2 * XS[:7])

"""Files that stream into compiled programs: every cut, replay, pipes and unread columns."""

import functools
import gzip
import os
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import snesl
from snesl import pipeline
from snesl.build import Build
from snesl.source import Source
from snesl_runtime.caller import Caller
from snesl_runtime.engine import NativeRoutine
from snesl_runtime.io import arrow_import
from snesl_runtime.io.readers import parquet
from snesl_runtime.options import checked_options
from snesl_runtime.program import Program
from tests.compiled import native
from tests.programs.shipped import BuiltEngine

SOURCE = """
type Row = (id: int, name: [char], hits: {(e: float, cells: {int})})
function same(rows: {Row}) = rows
function energies(rows: {Row}) = {sum({h.e : h in r.hits}) : r in rows}
function how_many(rows: {Row}) = count(rows)
function total(xs: {int}) = sum(xs)
function first(xs: {int}) = take(3, xs)
function reversed(xs: {int}) = reverse(tab(xs))
function above_mean(xs: {int}) = let m = mean(xs) in count({x : x in xs | float(x) > m})
function rounds(xs: {int}) = loop a = 0 for i < 3 do a + sum({x % (a + 2) : x in xs})
function both(xs: {int}, ys: {int}) = sum({x * y : x in xs, y in ys})
function commonest(text: {char}) =
  let m = maximum({int(c) : c in text}) in count({c : c in text | int(c) == m})
"""
ROWS = [
    {
        "id": i,
        "name": "n" * (i % 4),
        "hits": [{"e": i + k / 2, "cells": [*range(k % 3)]} for k in range(9 if i == 6 else i % 3)],
    }
    for i in range(13)
]
NUMBERS = [7, 1, 4, 9, 2, 8, 8, 3, 5, 6, 0]


@functools.cache
def built(device):
    checked = Build(Source("p", SOURCE)).checked
    lowered = pipeline.lower(
        checked.program, ["same"] if device == "cuda" else list(checked.signatures)
    )
    on_cpu = functools.partial(native.on_cpu, optimised=False)
    return checked, lowered, (native.on_cuda if device == "cuda" else on_cpu)([lowered])


def program(device="cpu", chunk=None, **settings):
    checked, lowered, module = built(device)
    options = checked_options(device, chunk, None, **settings)
    routines = {name: NativeRoutine(plan, module, options) for name, plan in lowered.plans.items()}
    return Program(Caller(BuiltEngine(device, checked.signatures, routines, options)))


@pytest.fixture(params=[("cpu", 1), ("cpu", 2), ("cpu", 3), ("cpu", None)], ids=str)
def p(request, folder):
    return program(*request.param, strict=True)


def saved(table, name, rows=4):
    """In batches of so many rows."""
    if name.endswith(".parquet"):
        pq.write_table(table, name, row_group_size=rows)
    else:
        new = pa.ipc.new_file if name.endswith(".arrow") else pa.ipc.new_stream
        with new(name, table.schema) as writer:
            writer.write_table(table, rows)
    return Path(name)


def piped(data):
    """A named pipe that gives the data once."""

    def write():
        with open("pipe", "wb", 0) as file:  # noqa: PTH123
            file.write(data)

    Path("pipe").unlink(missing_ok=True)
    os.mkfifo("pipe")
    threading.Thread(target=write, daemon=True).start()
    return Path("pipe")


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.arrows"])
def test_nested_rows(p, name):
    table = pa.Table.from_pylist(ROWS)
    file = saved(table, name)
    assert p.same(file).tolist() == ROWS
    assert [row for piece in p.same.stream(file) for row in piece.tolist()] == ROWS
    assert p.energies(file).tolist() == [sum(h["e"] for h in row["hits"]) for row in ROWS]
    assert p.how_many(file) == len(ROWS)
    assert p.same(saved(table[:0], name)).tolist() == []


def test_nested_rows_on_a_gpu(folder):
    assert program("cuda", 3).same(saved(pa.Table.from_pylist(ROWS), "a.parquet")).tolist() == ROWS


def test_a_file_is_read_again_where_the_program_needs_that(p):
    file = saved(pa.table({"x": NUMBERS}), "a.arrow")
    assert p.above_mean(file) == 6
    assert p.rounds(file) == functools.reduce(
        lambda a, _: a + sum(x % (a + 2) for x in NUMBERS), range(3), 0
    )
    assert p.reversed(file).tolist() == NUMBERS[::-1]
    other = saved(pa.table({"y": NUMBERS}), "b.parquet", rows=7)
    assert p.both(file, other) == sum(x * x for x in NUMBERS)


@pytest.mark.parametrize("chunk", [2, None])
@pytest.mark.parametrize("entry", ["above_mean", "rounds"])
def test_a_pipe_is_buffered_with_a_warning(folder, entry, chunk):
    file = saved(pa.table({"x": NUMBERS}), "a.arrows")
    with pytest.warns(snesl.BufferingWarning, match="pipe"):
        found = program(chunk=chunk)[entry](piped(file.read_bytes()))
    assert found == program()[entry](file)
    with pytest.raises(snesl.InputError, match="pipe"):
        program(strict=True)[entry](piped(file.read_bytes()))


def test_compressed_texts_in_a_folder_are_replayed(p):
    Path("d").mkdir()
    Path("d/1.gz").write_bytes(gzip.compress(b"azbz"))
    Path("d/2").write_bytes(b"")
    Path("d/3.zst").write_bytes(pa.compress(b"zzy", "zstd", asbytes=True))
    assert p.commonest(Path("d")) == 4


def test_a_file_that_changes_between_passes_is_an_error(folder, monkeypatch):
    file, convert = saved(pa.table({"x": NUMBERS}), "a.parquet"), arrow_import.from_arrow

    def convert_and_touch(*args):
        os.utime(file, ns=(0, file.stat().st_mtime_ns + 10**9))
        return convert(*args)

    monkeypatch.setattr(arrow_import, "from_arrow", convert_and_touch)
    assert program().total(file) == sum(NUMBERS)
    with pytest.raises(snesl.InputError, match=r"a\.parquet: it changed during the run"):
        program().rounds(file)


def test_row_groups_are_decoded_side_by_side_and_taken_in_order(folder, monkeypatch):
    monkeypatch.setattr(parquet, "_JOINED_SCALARS", 0)
    monkeypatch.setattr(parquet, "usable_cores", lambda: 3)
    file, convert = saved(pa.table({"x": range(12)}), "a.parquet"), arrow_import.from_arrow
    all_three = threading.Barrier(3, timeout=30)

    def convert_together(batch, *args):
        if len(batch):
            all_three.wait()
        return convert(batch, *args)

    monkeypatch.setattr(arrow_import, "from_arrow", convert_together)
    before = threading.active_count()
    assert program().first(file).tolist() == [0, 1, 2]
    assert threading.active_count() == before


def test_only_the_columns_that_the_program_uses_are_decoded(folder):
    file = saved(pa.Table.from_pylist([{**row, "other": 1} for row in ROWS]), "a.parquet", 99)
    data, group = bytearray(file.read_bytes()), pq.read_metadata(file).row_group(0)
    for column in map(group.column, range(group.num_columns)):
        if not column.path_in_schema.endswith(".e"):
            start, size = column.dictionary_page_offset, column.total_compressed_size
            data[start : start + size] = b"\x15" + b"\xff" * (size - 1)
    file.write_bytes(data)
    assert len(program().energies(file)) == len(ROWS)
    with pytest.raises(snesl.InputError, match=r"cannot read a\.parquet as Parquet"):
        program().same(file)


def test_a_field_that_is_not_used_must_still_be_there(folder):
    file = saved(pa.Table.from_pylist(ROWS).drop_columns("name"), "a.parquet")
    with pytest.raises(snesl.InputError, match=r"a\.parquet.*no field `name`.*`id` and `hits`"):
        program().energies(file)


def test_a_fault_beyond_what_is_taken_is_not_reported(folder):
    file = saved(pa.table({"x": [*range(400), None]}), "a.arrow")
    before = threading.active_count()
    assert program(chunk=2).first(file).tolist() == [0, 1, 2]
    assert threading.active_count() == before
    with pytest.raises(snesl.InputError, match="column `x`, row 400"):
        program(chunk=2).total(file)


@pytest.mark.parametrize("name", ["a.parquet", "a.npy.gz"])
def test_one_huge_batch_is_never_held_whole(folder, name):
    ones = np.ones(12_000_000, np.int32)
    if name.endswith(".gz"):
        with gzip.open(name, "wb", compresslevel=1) as file:
            np.save(file, ones)
    else:
        saved(pa.table({"x": ones}), name, len(ones))
    total = program().total
    tracemalloc.start()
    try:
        assert total(Path(name)) == len(ones)
        assert tracemalloc.get_traced_memory()[1] < 8 * len(ones) / 2
    finally:
        tracemalloc.stop()

"""The fuzzers start from inputs that get through, and what they have found stays mended."""

import numpy as np
import pytest

import snesl
from snesl_runtime.errors import InputError
from snesl_runtime.io import text_tables
from tests.interfaces import texts
from tools.fuzzers import all_fuzzers

FUZZERS = all_fuzzers()


@pytest.mark.parametrize("name", FUZZERS)
def test_seeds_are_accepted(name):
    seeds = list(FUZZERS[name].seeds())[:6]
    assert seeds
    for seed in seeds:
        FUZZERS[name].attempt(seed)


def test_a_header_that_is_shorter_than_the_rows_of_its_table():
    with pytest.raises(InputError, match="line 3, row 0: found 3 cells, but the table has 2"):
        text_tables.type_of(texts.source("a,b\nx\n1,2,3\nx,y\n", "csv"))


def test_titles_that_outnumber_the_rows_do_not_set_the_width():
    assert str(text_tables.type_of(texts.source("a,\na,\na,\n,,c\n1\n", "csv"))) == "{int}"


def test_json_keys_need_not_be_utf8():
    data = b'{"b\xff": 2}\n{"b": 1, "a\xf5": 0}\n'
    assert texts.rows(data, "jsonl", texts.record(b=texts.INT)) == [{"b": 2}, {"b": 1}]


@pytest.mark.parametrize("order", "<>")
def test_numpy_text_with_a_code_point_past_the_last(order):
    texts = np.array([97, 0, 98, 0x110000], f"{order}u4").view(f"{order}U2")
    program = snesl.compile("function main(s: {[char]}) = count(concat(s))", device="interp")
    with pytest.raises(InputError, match=r"at s\[1\]: this text is not Unicode"):
        program.main(texts)

"""Runs the examples of the language reference and the prelude reference."""

import re
from pathlib import Path

import pytest

from snesl.prelude import Prelude
from snesl.typecheck.builtins import BUILTINS
from snesl_runtime.errors import Error
from tests.frontend.support import checked, value_of

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {name: (DOCS / f"{name}.md").read_text("utf-8") for name in ("language", "prelude")}
BLOCKS = {
    f"{name}-{number}": block
    for name, page in PAGES.items()
    for number, block in enumerate(re.findall(r"```snesl\n(.*?)```", page, re.DOTALL))
}
EXAMPLE = re.compile(r"^(.*?) +-- (gives|error:) (.*)\n", re.MULTILINE)
PUBLIC = {name for name in (*Prelude().spans, *BUILTINS) if not name.startswith("_")}


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_block(block):
    defs = EXAMPLE.sub("", block)
    checked("T", defs)
    for expr, outcome, expected in EXAMPLE.findall(block):
        if outcome == "gives":
            assert repr(value_of(expr, defs)) == repr(value_of(expected)), expr
        else:
            with pytest.raises(Error, match=re.escape(expected)):
                value_of(expr, defs)


def test_the_prelude_reference_has_an_entry_for_each_public_name_and_no_other():
    _, entries = PAGES["prelude"].split("\n## ", 1)
    first_cells = "".join(re.findall(r"^\| (`.*?`) \|", entries, re.MULTILINE))
    assert {re.match(r"\w+", code)[0] for code in re.findall("`(.*?)`", first_cells)} == PUBLIC


def test_the_prelude_reference_has_an_example_of_each_public_name():
    expressions = " ".join(expr for expr, _, _ in EXAMPLE.findall(PAGES["prelude"]))
    assert PUBLIC - set(re.findall(r"\w+", expressions)) == set()

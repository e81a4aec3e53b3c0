"""Drawn programs are well typed, varied, and pass the checkers of each IR. Nothing is built."""

import re
from itertools import islice

import pytest

from snesl.core import ir
from snesl.core.walk import children
from snesl.prelude import Prelude
from snesl.stream_code.scalars import Scalars
from snesl_runtime.types import Scalar
from tests import effort
from tests.properties import cases, grammar, patterns
from tests.properties.shrinking import shrink
from tests.properties.trials import Finding, checked, lowered


@pytest.fixture(scope="module")
def drawn():
    return cases.draw(cases.cases(largest=10), count=200, seed_number=1)


def findings_of(drawn):
    return (x for x in map(lowered, drawn) if isinstance(x, Finding))


def nodes_of(expr):
    yield expr
    for child in children(expr):
        yield from nodes_of(child)


def depth_of(type_):
    return hasattr(type_, "element") + max(map(depth_of, patterns.inner_types(type_)), default=0)


def test_every_program_is_lowered(drawn):
    findings = list(findings_of(effort.sample(drawn, 8)))
    assert not findings, "\n\n".join(map(str, findings))


def test_the_programs_use_all_of_core(drawn):
    functions = [x for case in drawn for x in checked(case).functions.values()]
    nodes = [node for function in functions for node in nodes_of(function.body)]
    assert set(map(type, nodes)) == set(ir.Expr.__args__)
    assert {x.operation for x in nodes if isinstance(x, ir.Builtin)} == set(ir.Operation)
    assert {x.kind for x in nodes if isinstance(x, ir.Fold)} == set(ir.FoldKind)
    assert {x.type for x in nodes} >= set(Scalar)
    assert max(depth_of(x.type) for x in nodes) >= 4


def test_the_grammar_calls_the_whole_prelude():
    text = " ".join(text for _, _, text in grammar.TOTAL + grammar.PARTIAL)
    called = set(re.findall(r"(\w+)\(", text))
    assert not {name for name in Prelude().spans if not name.startswith("_")} - called


def test_a_seed_draws_the_same_programs_and_a_key_names_one():
    first, second = (cases.draw(cases.cases(), count=5, seed_number=2) for _ in range(2))
    texts = [case.program.text for case in first]
    assert texts == [cases.case_of(case.key).program.text for case in second]
    assert len(set(texts)) == 5


def test_a_planted_fault_is_found_and_shrunk(drawn, monkeypatch):
    monkeypatch.setattr(Scalars, "distribute", lambda _self, _descriptor, stream: stream)
    findings = findings_of(case for case in drawn if case.program.body.size > 20)
    # How far one shrinks depends on the draw, which changes with the grammar.
    shrunk = (shrink(x) for x in islice(findings, 3))
    small = next(x for x in shrunk if x.case.program.body.size <= 8)
    assert "gave bad code" in small.fault.detail

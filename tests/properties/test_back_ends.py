"""On drawn programs and ragged inputs, each back end gives what the interpreter gives."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from snesl.flatten import folds
from snesl.stream_code.scalars import Scalars
from tests import effort
from tests.cuda.emulation import needs_cuda
from tests.properties import batches, cases, oracle, trials, watching
from tests.properties.programs import Family
from tests.properties.trials import BACK_ENDS, CHUNKS


def drawn(count, seed_number):
    """A third are kept for needed failures, which so few programs might otherwise lack."""
    programs = cases.cases(largest=9)
    failing = programs.filter(lambda case: case.program.family is Family.NEEDED)
    some = cases.draw(failing, count // 3, -seed_number)
    return some + cases.draw(programs, count - len(some), seed_number)


@pytest.mark.parametrize(
    ("name", "count", "seed_number"),
    [
        ("cpu-tiny", effort.amount(6, 18), 1),
        ("cpu", effort.amount(4, 12), 2),
        pytest.param("cuda-tiny", 12, 3, marks=needs_cuda),
        *effort.amount([], [pytest.param("cuda", 12, 4, marks=needs_cuda)]),
    ],
)
def test_a_back_end_agrees_with_the_interpreter(name, count, seed_number):
    back_end = BACK_ENDS[name]
    report = batches.check(drawn(count, seed_number), [back_end])
    assert not report.findings, str(report)
    assert report.met.keys() >= {*map(trials.at_chunk, CHUNKS), trials.FAILURE}
    if back_end.tile:
        assert report.met.keys() >= {watching.LONG_ROW, watching.EMPTY_TILE}


CALLED = {
    *("tail", "ping", "pong", "nested", "forked", "mutual", "other", "spread", "halved", "dealt"),
    *("looping", "passing", "operator", "constant", "iterate", "take", "take_while", "any", "all"),
    *("scatter", "histogram", "group_by_index", "reduce_by_key", "sort", "sort_by", "top_by"),
    *("searchsorted", "show", "fixed", "parse_int", "parse_float"),
}
LOOPS = {
    oracle.loop_kind(*kind)
    for kind in product(("for", "while", "accumulate"), (False, True), (False, True))
}


def covering(wanted):
    """Small drawn programs, in which the interpreter comes to all of these between them."""
    met, chosen = set(), []
    for aim in sorted(wanted):
        tries = (cases.case_of(f"03{number:012x}:{aim.split()[0]}") for number in range(300))
        while aim not in met and (case := next(tries, None)):
            if aim.split()[0] in case.program.text:
                answer = oracle.answer(trials.checked(case), case.argument_lists[0])
                if answer and aim in answer.seen:
                    met |= answer.seen
                    chosen.append(case)
    return chosen


def test_kinds_of_loop_and_recursion_and_the_prelude_agree_with_the_interpreter():
    wanted = set(effort.sample(sorted(CALLED | LOOPS), 4))
    report = batches.check(covering(wanted), [BACK_ENDS["cpu-tiny-O0"]])
    assert not report.findings, str(report)
    assert wanted - report.met.keys() == set()


@cache
def _small_cases():
    return cases.draw(cases.cases(4), 300, 5)


def findings_where(holds, count):
    """In the first of so many programs that has any."""
    some = [case for case in _small_cases() if holds(case.program)][:count]
    reports = (batches.check([case], [BACK_ENDS["cpu-tiny-O0"]]) for case in some)
    return next((report.findings for report in reports if report.findings), [])


def test_a_fold_in_the_wrong_order_is_found(monkeypatch):
    where = folds.Operator.where

    def swapped(self, rate, flag, left, right, *rest):
        return where(self, rate, flag, right, left, *rest)

    monkeypatch.setattr(folds.Operator, "where", swapped)
    finding, *_ = findings_where(lambda program: "then b else a" in program.text, count=6)
    assert finding.fault.kind == "a wrong value"
    for part in (
        finding.case.program.text,
        "\nin0 = {",
        f"cpu-tiny-O0 at chunk {finding.trial.chunk}",
    ):
        assert part in str(finding)


def test_a_dropped_check_is_found(monkeypatch):
    check = Scalars.check

    def all_but_assertions(self, rate, value, ok, template, *rest):
        return value if "assertion" in template else check(self, rate, value, ok, template, *rest)

    monkeypatch.setattr(Scalars, "check", all_but_assertions)

    def needs_an_assertion(program):
        return program.family is Family.NEEDED and "assert" in program.text

    findings = findings_where(needs_an_assertion, count=5)
    assert {finding.fault.kind for finding in findings} == {"an error is missed"}


@pytest.mark.parametrize(
    ("lengths", "met"),
    [
        ([8, 0], set()),
        ([9], {watching.LONG_ROW}),
        ([2, 6, 0], {watching.LONG_ROW}),
        ([3, 0, 0, 0, 0, 1], {watching.EMPTY_TILE}),
        ([2, 0, 0, 0, 0, 1], set()),
        ([3, 0, 0, 0, 0], set()),
    ],
)
def test_what_tiles_of_four_steps_meet(lengths, met):
    assert watching.tiles_met(np.array(lengths), tile=4) == met

"""Holds drawn programs to the contract, with more rows and with one longer row."""

from functools import partial

from tests.compiled import native
from tests.contract.terms import CHUNK, STARTS, Subject, judge
from tests.properties import cases, growth, oracle, trials
from tests.properties.programs import Family

LENGTH = 8 * CHUNK
_SMALL_INPUTS = 4


def total_cases(keys):
    """Those that no input can make fail."""
    return [x for x in map(cases.case_of, keys) if x.program.family is Family.TOTAL]


def verdicts(some, shelf, most_work, starts=STARTS):
    """For each case and each place at which its input can grow."""
    programs = list(map(trials.checked, some))
    compiled = [native.lowered(program, "main") for program in programs]
    shelf.stock(native.kernels_of(compiled))
    module = shelf.load(threads=2)
    for case, program, code in zip(some, programs, compiled, strict=True):
        types = [x.type for x in case.program.parameters]
        arguments = max(case.argument_lists[:_SMALL_INPUTS], key=oracle.size)
        for depth, place in enumerate(growth.PLACES):
            at = partial(_grown, types, arguments, depth)
            if at(1) != at(2):
                yield case, place, judge(Subject(program, code, module), at, most_work, starts)


def described(case, place, verdict):
    return f"case {case.key}, with {place}\n{case.program.text}\n{verdict}"


def _grown(types, arguments, depth, scale):
    return growth.grown(types, arguments, depth, LENGTH * scale)

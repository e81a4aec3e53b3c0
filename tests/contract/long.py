"""`make contract`: the contract on more drawn programs, and on programs/ with larger inputs."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from snesl.build import open_source
from tests.compiled import native
from tests.contract import drawn, shipped_inputs
from tests.contract.terms import PATIENT_STARTS, Subject
from tests.programs.shipped import PROGRAMS
from tests.properties import cases
from tests.properties.shelves import Shelf

_BATCH = 10
_MOST_WORK = 200_000


def shipped(shelf, start):
    for name in shipped_inputs.INPUTS if start else ():
        program = open_source(str(PROGRAMS / f"{name}.snesl")).checked.program
        code = native.lowered(program, "main")
        shelf.stock(code.kernels)
        verdict = shipped_inputs.verdict_on(name, Subject(program, code, shelf.load(2)), start)
        yield verdict, f"{name}\n{verdict}"


def generated(shelf, keys):
    some = drawn.total_cases(keys)
    for first in range(0, len(some), _BATCH):
        batch = some[first : first + _BATCH]
        for case, place, verdict in drawn.verdicts(batch, shelf, _MOST_WORK, PATIENT_STARTS):
            yield verdict, drawn.described(case, place, verdict)


def outcome_of(verdict):
    if verdict.breaches:
        return "broken"
    if verdict.is_cut_short:
        return "unsettled" if verdict.is_compared else "too much work to compare"
    return "kept"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--drawn", type=int, default=500)
    parser.add_argument("--scale", type=int, default=4, help="of programs/; 0 leaves them out")
    parser.add_argument("--case", nargs="*", default=[])
    parser.add_argument("--kernels", type=Path, help="a folder that keeps them between runs")
    options, outcomes = parser.parse_args(), Counter()
    keys = options.case or cases.draw(cases.keys(largest=6), options.drawn, options.seed)
    with tempfile.TemporaryDirectory() as folder:
        shelf = Shelf(options.kernels or Path(folder), is_tiny=False, is_optimised=False)
        for source in (
            shipped(shelf, 0 if options.case else options.scale),
            generated(shelf, keys),
        ):
            for verdict, text in source:
                outcomes[outcome := outcome_of(verdict)] += 1
                if outcome in ("broken", "unsettled"):
                    print(f"{outcome}: {text}\n", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return int(outcomes["broken"] > 0)


if __name__ == "__main__":
    sys.exit(main())

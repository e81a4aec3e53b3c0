"""Makes an entry point's plan, and a variant for each kind of call that needs another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from snesl.core import ir as core
from snesl.flatten.entry import Code
from snesl.fuse.hosted import SORT, Hosted
from snesl.fuse.ir import Kernel
from snesl.fuse.kernels import Fused
from snesl.fuse.planning import Steps, make_plan
from snesl.stream_code import ir as flat
from snesl.streaming.analysis import Analysis, Outcome
from snesl.streaming.findings import Wording
from snesl.streaming.narrowing import rounds
from snesl.streaming.network import Network
from snesl_runtime import types
from snesl_runtime.plan import Finding, Plan, Variant

# An entry point, which is under None, and its procedures.
Networks = Mapping[int | None, tuple[Code, Steps]]


def plan_entry(networks: Networks, entry: core.Function) -> tuple[Plan, list[Kernel]]:
    """The plan itself is for a result that is printed, and arguments that can be read again."""
    wording = Wording(entry.span, [parameter.name for parameter in entry.parameters])
    rounding = _rounding(networks)
    analyses = {number: Analysis(*each, wording, rounding) for number, each in networks.items()}
    main = analyses.pop(None)
    callers: dict[int | None, flat.Invocation] = {
        x.procedure: x for _, steps in networks.values() for x in _invocations(steps)
    }
    inner = {
        number: each.outcome((), False, wording.chunks(callers.get(number)))
        for number, each in analyses.items()
    }
    looped = dict(_looped_over(callers.values(), inner, wording))
    streamed = (i for i, x in enumerate(entry.parameters) if isinstance(x.type, types.Sequence))
    pipes = [i for i in streamed if i not in looped]
    outcomes = _outcomes(partial(main.outcome, chunks=wording.chunks(None)), pipes)

    def plan_of(outcome: Outcome) -> Plan:
        everything = {None: outcome, **inner}
        findings = [x for each in everything.values() for x in each.findings]
        reread = outcome.reread | looped
        return replace(
            make_plan({number: each.wiring for number, each in everything.items()}),
            reread=tuple((number, wording.kept_pipe(number, x)) for number, x in reread.items()),
            findings=tuple(dict.fromkeys([*findings, *looped.values()])),
        )

    usual, *others = [Variant(*key, plan_of(each)) for key, each in outcomes.items()]
    steps = [x for each in (*outcomes.values(), *inner.values()) for x in each.wiring.steps]
    kernels = [step.kernel for step in steps if isinstance(step, Fused)]
    kernels += [SORT] * any(isinstance(step, Hosted) and step.is_sort for step in steps)
    return replace(usual.plan, variants=tuple(others)), kernels


def _outcomes(
    analyse: Callable[[list[int], bool], Outcome], pipes: list[int]
) -> dict[tuple[int | None, bool], Outcome]:
    """By the argument that is a pipe, if any, and whether the result is printed."""
    usual = analyse([], True)
    outcomes: dict[tuple[int | None, bool], Outcome] = {(None, True): usual}
    for number in pipes:
        if number in usual.reread:
            outcomes[number, True] = analyse([number], True)
    for (pipe, _), outcome in list(outcomes.items()):
        if outcome.depends_on_printing:
            outcomes[pipe, False] = analyse([] if pipe is None else [pipe], False)
    return outcomes


def _invocations(steps: Steps) -> list[flat.Invocation]:
    return [step.node for step in steps if isinstance(step, Hosted) and not step.is_sort]


def _looped_over(
    callers: Iterable[flat.Invocation], inner: Mapping[int | None, Outcome], wording: Wording
) -> Iterator[tuple[int, Finding]]:
    """The arguments that procedures read."""
    for node in callers:
        for party in Network(inner[node.procedure].wiring).parties:
            if party.argument is not None:
                yield party.argument, wording.looped_over(party.argument, node)


def _rounding(networks: Networks) -> set[int]:
    """The procedures that fold floats, or run one that does."""
    found: set[int] = set()

    def does(steps: Steps) -> bool:
        is_own = any(rounds(port.stream) for step in steps for port in step.outputs)
        return is_own or any(x.procedure in found for x in _invocations(steps))

    procedures = {number: steps for number, (_, steps) in networks.items() if number is not None}
    while new := {x for x, steps in procedures.items() if x not in found and does(steps)}:
        found |= new
    return found

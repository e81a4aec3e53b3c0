"""`snesl profile`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from locale import getpreferredencoding
from pathlib import Path
from time import perf_counter
from typing import BinaryIO

from snesl.build import definitions_of, open_program
from snesl.cache import empty_cache
from snesl.cli import STARTED
from snesl.cli.arguments import read_arguments
from snesl.cli.destination import destination, print_lines, refuse_overwriting
from snesl.cli.messages import report
from snesl.cli.reading import check_input_formats
from snesl.cli.running import CallFlags, chosen_entry
from snesl.cli.watching import watching
from snesl.engines import engine_for
from snesl.profiling import trace
from snesl.profiling.measuring import Sink, Subject, discard
from snesl.profiling.report import profile_of, render
from snesl.profiling.sweep import Trial, sweep
from snesl.profiling.timeline import Span, Timeline
from snesl.progress import Status
from snesl_runtime.columns import Event
from snesl_runtime.devices import INTERPRETER
from snesl_runtime.errors import InputError
from snesl_runtime.io.output import choose_format, write_result
from snesl_runtime.io.sources import StandardInput
from snesl_runtime.types import Type


@dataclass(frozen=True, slots=True)
class Settings(CallFlags):
    format_: str | None
    output: Path | None
    trace: Path | None
    sweep: bool
    no_cache: bool


def profile_program(name: str, entry: str | None, words: Sequence[str], settings: Settings) -> None:
    timeline = Timeline(trace.MOST_SPANS if settings.trace else 0)
    with ExitStack() as resources:
        if settings.no_cache:
            resources.enter_context(empty_cache())
        timeline.add(Span("start-up", STARTED, perf_counter()))
        with timeline.phase("load"):
            subject = _subject(name, entry, words, settings, timeline)
            sink = _sink(settings.output, subject.signature.result)
            # Opened now, so that a bad path does not waste a long run.
            file = settings.trace and resources.enter_context(destination(settings.trace))
        stats = subject.run(timeline, subject.engine.options.chunk, sink, report)
        profile = profile_of(timeline, perf_counter() - STARTED, stats)
        if file:
            _write_trace(timeline, name, file)
    if settings.sweep:
        profile = replace(profile, sweep=_sweep(subject))
    is_json = settings.format_ == "json"
    print_lines(
        [json.dumps(asdict(profile))] if is_json else render(profile, getpreferredencoding())
    )


def _subject(
    name: str, entry: str | None, words: Sequence[str], settings: Settings, timeline: Timeline
) -> Subject:
    options = settings.options()
    if options.device == INTERPRETER:
        raise InputError("a profile is of compiled code; `snesl cost` measures on the interpreter")
    if options.is_split:
        raise InputError(f"a profile is of one device, and `{options.device}` names several")
    program = open_program(name, timeline.phase)
    for path in (settings.output, settings.trace):
        refuse_overwriting(path, name)
    engine = engine_for(program, name, options)
    signature = chosen_entry(engine.signatures, entry, name)
    check_input_formats(options, signature)
    with timeline.phase("read"):
        given = read_arguments(words, signature, definitions_of(program))
    if settings.sweep:
        _refuse_pipes(given)
    return Subject(engine, signature, given)


def _refuse_pipes(given: Mapping[str, object]) -> None:
    for name, x in given.items():
        if isinstance(x, StandardInput) or (isinstance(x, Path) and _is_a_pipe(x)):
            raise InputError(
                f"--sweep runs the program many times, and `{name}` can be read only once; "
                "give it as a file"
            )


def _is_a_pipe(path: Path) -> bool:
    try:
        return path.is_fifo()
    except OSError:  # Its reader reports that.
        return False


def _sink(output: Path | None, type_: Type) -> Sink:
    if output is None:
        return discard
    format_ = choose_format(None, output, type_, notify=report)

    def write(events: Iterator[Event]) -> None:
        with destination(output) as file:
            write_result(events, type_, format_, file)

    return write


def _write_trace(timeline: Timeline, name: str, file: BinaryIO) -> None:
    file.write(json.dumps(trace.trace_of(timeline, name)).encode() + b"\n")
    if timeline.spans_left_out:
        report(
            f"snesl: note: the trace has the first {trace.MOST_SPANS:,} events, and leaves out "
            f"{timeline.spans_left_out:,}; a larger chunk or a smaller input makes fewer"
        )


def _sweep(subject: Subject) -> list[Trial]:
    with watching(()) as watcher:
        status = Status()

        def tell(done: int, total: int) -> None:
            nonlocal status
            status = Status(share=done / total)

        watcher.follow(lambda: status)
        return sweep(subject, tell)

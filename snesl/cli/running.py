"""`snesl run` and `snesl eval`."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from snesl.build import Build, definitions_of, open_program, open_source
from snesl.cli.arguments import read_arguments
from snesl.cli.destination import destination, refuse_overwriting
from snesl.cli.reading import ReadingFlags, by_name, check_input_formats
from snesl.cli.watching import watching
from snesl.engines import engine_for
from snesl.source import Source
from snesl_runtime.caller import Caller
from snesl_runtime.engine import Engine
from snesl_runtime.errors import InputError
from snesl_runtime.io.output import choose_format, write_result
from snesl_runtime.options import Options, checked_options
from snesl_runtime.signature import Signature, find_entry, require_entries
from snesl_runtime.wording import quoted

_EXPRESSION_NAME = "<expression>"


@dataclass(frozen=True, slots=True)
class CallFlags(ReadingFlags):
    chunk: str | None
    device: str | None
    threads: str | None
    strict: bool
    memory: str | None
    fills: Sequence[str]

    def options(self, cluster: str | None = None) -> Options:
        return checked_options(
            self.device,
            self.chunk,
            self.threads,
            self.strict,
            self.memory,
            cluster=cluster,
            fill_null=by_name(self.fills),
            **self.reading_options(),
        )


@dataclass(frozen=True, slots=True)
class Settings(CallFlags):
    format_: str | None
    output: Path | None
    stats: bool
    verbatim: bool
    no_progress: bool
    cluster: str | None


def run_program(name: str, entry: str | None, words: Sequence[str], settings: Settings) -> None:
    started, options = perf_counter(), settings.options(settings.cluster)
    program = open_program(name)
    refuse_overwriting(settings.output, name)
    engine = engine_for(program, name, options)
    seconds = perf_counter() - started
    signature = chosen_entry(engine.signatures, entry, name)
    arguments = read_arguments(words, signature, definitions_of(program))
    _call(engine, seconds, signature, arguments, settings)


def run_expression(text: str, load: str | None, settings: Settings) -> None:
    started, options = perf_counter(), settings.options(settings.cluster)
    definitions = None
    if load is not None:
        definitions = open_source(load).definitions
        refuse_overwriting(settings.output, load)
    build = Build(definitions, Source(_EXPRESSION_NAME, text))
    engine = engine_for(build, _EXPRESSION_NAME, options)
    (signature,) = engine.signatures.values()
    _call(engine, perf_counter() - started, signature, {}, settings)


def chosen_entry(signatures: Mapping[str, Signature], entry: str | None, name: str) -> Signature:
    require_entries(signatures, name)
    if entry is None and "main" not in signatures:
        raise InputError(
            f"{name} has no `main` with typed parameters; "
            f"choose {quoted(signatures, 'or')} with --entry"
        )
    return find_entry(signatures, "main" if entry is None else entry)


def _call(
    engine: Engine,
    compile_seconds: float,
    signature: Signature,
    arguments: Mapping[str, object],
    settings: Settings,
) -> None:
    check_input_formats(engine.options, signature)
    with watching(arguments.values(), settings.no_progress) as watcher:
        caller = Caller(watcher.engine(engine), compile_seconds, watcher.report, watcher.report)
        format_ = choose_format(
            settings.format_,
            settings.output,
            signature.result,
            verbatim=settings.verbatim,
            notify=watcher.report,
        )
        with (
            caller.running(signature, arguments, is_printed=True) as run,
            destination(settings.output) as file,
        ):
            write_result(run.events(), signature.result, format_, watcher.output(file))
    if settings.stats and sys.stderr:  # Where that is closed, `print` would add to the result.
        print(json.dumps(caller.stats), file=sys.stderr)

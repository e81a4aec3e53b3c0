"""`snesl explain` and `snesl cost`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from snesl import cost, explain
from snesl.build import open_source
from snesl.cli.arguments import read_arguments
from snesl.cli.destination import print_lines, refuse_overwriting
from snesl.cli.messages import report
from snesl.cli.reading import ReadingFlags, by_name, check_input_formats
from snesl.cli.running import chosen_entry
from snesl_runtime.errors import InputError
from snesl_runtime.options import checked_options
from snesl_runtime.wording import listed

_FORMS = {"text": explain.as_text, "dot": explain.as_dot, "svg": explain.as_svg}
_ENDINGS = {".txt": "text", ".dot": "dot", ".gv": "dot", ".svg": "svg"}


@dataclass(frozen=True, slots=True)
class CostSettings(ReadingFlags):
    chunk: str | None
    threads: str | None
    fills: Sequence[str]
    format_: str | None


def explain_program(name: str, entry: str | None, format_: str | None, output: Path | None) -> None:
    form, checked = _FORMS[format_ or _format_of(output)], open_source(name).checked
    refuse_overwriting(output, name)
    signature = chosen_entry(checked.signatures, entry, name)
    print_lines([form(explain.explain(checked, signature.name))], output)


def cost_program(
    name: str, entry: str | None, words: Sequence[str], settings: CostSettings
) -> None:
    fills, reading = by_name(settings.fills), settings.reading_options()
    options = checked_options(None, settings.chunk, settings.threads, fill_null=fills, **reading)
    build = open_source(name)
    signature = chosen_entry(build.checked.signatures, entry, name)
    check_input_formats(options, signature)
    arguments = read_arguments(words, signature, build.definitions)
    found = cost.measure(build.checked, signature.name, arguments, options, report)
    print_lines([json.dumps(found.as_json()) if settings.format_ == "json" else cost.render(found)])


def _format_of(output: Path | None) -> str:
    ending = output.suffix.lower() if output else ""
    if ending and ending not in _ENDINGS:
        raise InputError(
            f"cannot write a plan as {ending}; end the name in {listed(_ENDINGS, 'or')}, "
            "or give --format"
        )
    return _ENDINGS.get(ending, "text")

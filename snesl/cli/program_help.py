"""`snesl run PROG --help`: the program's own parameters."""

from __future__ import annotations

import re
import shlex

import click

from snesl.build import definitions_of, interface_of, open_program
from snesl.cli.destination import print_lines
from snesl_runtime.signature import Parameter, Signature, find_entry, require_entries
from snesl_runtime.types import Scalar, Sequence, Vector
from snesl_runtime.wording import shortened

_WIDTH = 100


def print_program_help(command: str, name: str, entry: str | None) -> None:
    program = open_program(name)
    interface = interface_of(program)
    texts = list(interface.sources.values())
    if definitions := definitions_of(program):
        texts.insert(0, definitions.text)
    signatures = interface.signatures
    require_entries(signatures, name)
    chosen = signatures.get("main") if entry is None else find_entry(signatures, entry)
    page = click.HelpFormatter(max_width=_WIDTH)
    usage = f"{command} {shlex.quote(name)}"
    if chosen:
        _describe(page, usage if entry is None else f"{usage} --entry {entry}", chosen, texts)
    else:
        page.write_usage(usage, "--entry NAME [ARG]... [OPTIONS]")
    if others := [x for x in signatures.values() if x is not chosen]:
        with page.section(f"{'Other entry' if chosen else 'Entry'} points, for --entry"):
            page.write("".join(f"  {shortened(str(x), _WIDTH - 2)}\n" for x in others))
    page.write(f"\nAn argument goes by position, or as name=ARG. `{command} --help` has the rest.")
    print_lines([page.getvalue()])


def _describe(page: click.HelpFormatter, usage: str, entry: Signature, texts: list[str]) -> None:
    names = [f"[{x.name}]" if x.default else x.name for x in entry.parameters]
    page.write_usage(usage, " ".join([*names, "[OPTIONS]"]))
    if comment := _comment_on(entry.name, texts):
        page.write("\n" + "".join(f"  {line}\n" for line in comment))
    if entry.parameters:
        with page.section("Parameters"):
            page.write_dl([(f"{x.name}: {x.type}", _advice(x)) for x in entry.parameters])
    page.write(f"\nResult: {entry.result}\n")


def _comment_on(function: str, texts: list[str]) -> list[str]:
    """The lines just above its definition; for `main`, else those that open the program."""
    lines = r"((?:^[ \t]*--.*\n)+)"
    above = re.compile(rf"(?m){lines}[ \t]*function\s+{re.escape(function)}\s*\(")
    found = [above.search(text) for text in texts]
    if function == "main":
        found += [re.match(f"(?m){lines}", text) for text in texts[:1]]
    comment = next((x[1] for x in found if x), "")
    return [line.strip().removeprefix("--").removeprefix(" ") for line in comment.splitlines()]


def _advice(parameter: Parameter) -> str:
    match parameter.type:
        case Vector(Scalar.CHAR):
            form = "the text itself, or @FILE"
        case Sequence(Scalar.CHAR):
            form = "any file, or - for standard input; it streams"
        case Sequence():
            form = "a file, a list, or - for standard input; it streams"
        case Vector():
            form = "a file or a list, which is read whole"
        case Scalar.BOOL:
            form = "T or F"
        case Scalar() if parameter.type is not Scalar.CHAR:
            form = "a whole number" if parameter.type.is_integer else "a number"
        case _:
            form = "a constant"
    return f"{form}  [default: {parameter.default.text}]" if parameter.default else form

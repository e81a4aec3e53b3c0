"""What Tab offers in a shell. click writes the scripts, and calls these for a word's values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import click

from snesl_runtime.errors import Error, InputError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from snesl_runtime.signature import Signature

VARIABLE = "_SNESL_COMPLETE"  # A shell's script sets it to a request, such as `bash_complete`.


def answer(commands: click.Command, request: str) -> None:
    from click.shell_completion import shell_complete

    if shell_complete(commands, {}, "snesl", VARIABLE, request):
        raise InputError(f"${VARIABLE} is `{request}`, which no shell asks for; unset it")


def files(_context: click.Context, _parameter: click.Parameter, start: str) -> list[CompletionItem]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(start, type="file")]


def devices(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    return _starting(start, ["auto", "cpu", "cuda", "cuda:all", "interp"])


def input_formats(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    from snesl_runtime.options import INPUT_FORMATS

    return _starting(start, INPUT_FORMATS)


def entries(context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    return _starting(start, _signatures(context))


def arguments(
    context: click.Context, parameter: click.Parameter, start: str
) -> list[CompletionItem] | list[str]:
    """Files, since a shell cannot offer both; else the parameters whose names start so."""
    from glob import escape, iglob

    if start and not any(iglob(f"{escape(start)}*")):  # noqa: PTH207 (it may be absolute)
        signature = _signatures(context).get(context.params.get("entry") or "main")
        names = [f"{x.name}=" for x in signature.parameters] if signature else []
        if found := _starting(start, names):
            return found
    return files(context, parameter, start)


def _starting(start: str, words: Iterable[str]) -> list[str]:
    return [word for word in words if word.startswith(start)]


def _signatures(context: click.Context) -> Mapping[str, Signature]:
    """Those of the program that is named already, if it is sound."""
    from os.path import expanduser, isfile

    from snesl.build import interface_of, open_program

    # An option that still lacks its value stops click before it assigns the arguments.
    name = expanduser(context.params.get("program") or next(iter(context.args), ""))  # noqa: PTH111
    if not isfile(name):  # noqa: PTH113 (Path's raises on a name that is too long)
        return {}
    try:
        return interface_of(open_program(name)).signatures
    except Error:
        return {}

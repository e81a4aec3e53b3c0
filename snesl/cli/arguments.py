"""Reads the ARGs of `snesl run`: each is a constant expression, a file, or text."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from snesl.cli.reading import origin_of
from snesl.source import Source
from snesl_runtime import layout
from snesl_runtime.errors import CompileError, InputError, RunError
from snesl_runtime.io.sources import StandardInput, matches
from snesl_runtime.notation.literals import NotPlain, read_literal
from snesl_runtime.signature import Parameter, Signature
from snesl_runtime.types import Scalar, Vector
from snesl_runtime.wording import shortened

_NAMED = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(?!=)(.*)", re.DOTALL)
_LIKE_A_PATH = re.compile(r"[^\[\]{}()\"&]+")
_LIKE_A_PATTERN = re.compile(r"(?![\[{])[^\0]*[*?\[][^\0]*")
_TEXT_ITSELF = Vector(Scalar.CHAR)


def read_arguments(
    words: Sequence[str], signature: Signature, definitions: Source | None
) -> dict[str, object]:
    """Values, paths and `StandardInput` by parameter. Expressions may use the `definitions`."""
    bound = signature.bind(_split_name(word, signature) for word in words)
    values = {
        parameter.name: _read(bound[parameter.name], parameter, definitions)
        for parameter in signature.parameters
        if parameter.name in bound
    }
    if sum(isinstance(value, StandardInput) for value in values.values()) > 1:
        raise InputError("only one argument can be `-`: standard input is read once")
    return values


def _split_name(word: str, signature: Signature) -> tuple[str | None, str]:
    named = _NAMED.fullmatch(word)
    if named is None:
        return None, word
    parameters = signature.parameters
    is_known = any(parameter.name == named[1] for parameter in parameters)
    if not is_known and (_exists(word) or any(p.type == _TEXT_ITSELF for p in parameters)):
        return None, word
    return named[1], named[2]


def _read(word: str, parameter: Parameter, definitions: Source | None) -> object:
    if word == "-" or word.startswith("@"):
        return origin_of(word)
    if parameter.type == _TEXT_ITSELF:
        return os.fsencode(word)
    try:
        return read_literal(word, parameter.type)
    except NotPlain:
        pass
    takes_files = isinstance(parameter.type, layout.ListType)
    if takes_files and (_exists(word) or _is_a_pattern(word)):
        return Path(word)  # Without this, naming a file would cost a run of the type checker.
    try:
        return _evaluate(word, parameter, definitions)
    except (CompileError, RunError) as error:
        if _exists(word) or (takes_files and _is_like_a_path(word)):
            return Path(word)
        raise InputError(
            f"argument `{parameter.name}: {parameter.type}`: `{shortened(word)}` is neither a file "
            f"nor a constant of that type\n{error}"
        ) from None


def _evaluate(text: str, parameter: Parameter, definitions: Source | None) -> object:
    from snesl import frontend, interpreter

    source = Source(f"<{parameter.name}>", text)
    program = frontend.check_expression(source, definitions, parameter.type)
    return interpreter.run(program, frontend.EXPRESSION, [])


def _exists(word: str) -> bool:
    return os.path.exists(word)  # noqa: PTH110 (Path's raises on a name that is too long)


def _is_a_pattern(word: str) -> bool:
    """One that matches. What starts with a bracket is left to be a list."""
    return bool(_LIKE_A_PATTERN.fullmatch(word)) and bool(matches(Path(word)))


def _is_like_a_path(word: str) -> bool:
    word = re.sub(r"(?<=.)\[[\w!-]+\](?=.*\.[A-Za-z]\w*$)", "?", word)  # As in `part-[0-9].csv`.
    return bool(_LIKE_A_PATH.fullmatch(word) and re.search("[A-Za-z/]|^[*]", word))

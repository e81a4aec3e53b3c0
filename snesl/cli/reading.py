"""The flags that say how files are read, and `snesl check --type-of`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from snesl.cli.destination import print_lines
from snesl.cli.messages import report
from snesl_runtime.errors import InputError
from snesl_runtime.io.sources import StandardInput
from snesl_runtime.options import Options, checked_options
from snesl_runtime.signature import Signature
from snesl_runtime.wording import choices


@dataclass(frozen=True, slots=True)
class ReadingFlags:
    input_formats: Sequence[str]
    separator: str | None
    no_header: bool
    decimal_mark: str | None

    def reading_options(self) -> dict[str, object]:
        """As `checked_options` takes them."""
        return {
            "input_format": by_name(self.input_formats),
            "separator": self.separator,
            "decimal_mark": self.decimal_mark,
            "header": not self.no_header,
        }


def print_file_type(word: str, flags: ReadingFlags) -> None:
    from snesl_runtime.io.inputs import file_type

    options = checked_options(None, None, None, **flags.reading_options())
    print_lines([str(file_type(origin_of(word), options, report))])


def origin_of(word: str) -> Path | StandardInput:
    """Of a word that names a file: `-`, a path, or a path after `@`."""
    if word == "-":
        return StandardInput()
    if not (name := word.removeprefix("@")):  # As a `Path` it would be the whole working folder.
        raise InputError("a file's name is empty")
    return Path(name)


def check_input_formats(options: Options, signature: Signature) -> None:
    names = [parameter.name for parameter in signature.parameters]
    for name in options.input_formats:
        if name is not None and name not in names:
            raise InputError(
                f"--input-format names no parameter `{name}`; {choices('parameters', name, names)}"
            )


def by_name(words: Sequence[str]) -> dict[str | None, str]:
    """Each word is `NAME=VALUE`, or a bare value, which goes under None."""
    return {name or None: value for name, _, value in (word.rpartition("=") for word in words)}

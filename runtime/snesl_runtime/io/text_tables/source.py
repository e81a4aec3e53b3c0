"""A file of text to read, what its user has said about it, and how its faults are worded."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from snesl_runtime.errors import InputError
from snesl_runtime.mismatch import Mismatch

NOT_UTF8 = "its text is not UTF-8 (perhaps it is Latin-1), and is read as the bytes that it is"

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True, slots=True)
class Dialect:
    """What is None is found from the file."""

    separator: str | None = None  # A space stands for any run of spaces and tabs.
    has_header: bool = True  # If so, one is looked for.
    decimal_mark: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            mark = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if not (len(mark) == 1 and mark.isascii()) or mark.isalnum() or mark in '"\r\n\0':
                raise InputError(
                    "the separator must be one character such as , ; or |, or `tab` or `space`: "
                    f"got {self.separator!r}"
                )
            object.__setattr__(self, "separator", mark)
        if self.decimal_mark not in (None, ".", ","):
            raise InputError(f"the decimal mark must be . or , but got {self.decimal_mark!r}")


@dataclass(frozen=True, slots=True)
class TextFile:
    file: Any  # Binary, with `read`.
    name: str
    format: str
    dialect: Dialect = field(default_factory=Dialect)
    notify: Callable[[str], None] | None = None  # Else a notice is one of Python's warnings.
    _noted: set[str] = field(default_factory=set, init=False)

    def fault(
        self, problem: str, line: int | None = None, row: int | None = None, column: str = ""
    ) -> InputError:
        """Lines count from 1, as in an editor, and rows from 0, as in a program."""
        return InputError(f"{self._place(line, row, column)}: {problem}")

    def mismatch(
        self, cause: Mismatch, line: int | None, row: int | None, column: str
    ) -> InputError:
        return self.fault(f"{cause}; {cause.hint}" if cause.hint else str(cause), line, row, column)

    def note(self, topic: str, message: str, line: int | None = None, column: str = "") -> None:
        """Says how something that could be read in two ways was read, once for each topic."""
        if topic not in self._noted:
            self._noted.add(topic)
            notify = self.notify or warnings.warn
            notify(f"{self._place(line, None, column)}: note: {message}")

    def _place(self, line: int | None, row: int | None, column: str) -> str:
        parts = [self.name, line and f"line {line}", row is not None and f"row {row}", column]
        return ", ".join(part for part in parts if isinstance(part, str) and part)

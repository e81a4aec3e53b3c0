"""Tells what an entry is, and whether it has ended."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from snesl.diagnostics import Rejected
from snesl.limits import deep_stack
from snesl.parser import Parser
from snesl.parser.lexer import DEFINITION_WORDS, END, next_token
from snesl.source import Source, Span

_COMMAND = re.compile(r"\s*:(\S*)\s*(.*)", re.DOTALL)
_TAKE_EXPRESSIONS = ("type", "time", "cost", "explain")


def split_command(entry: str) -> tuple[str, str] | None:
    """The word after a colon, and the rest."""
    found = _COMMAND.fullmatch(entry)
    return (found[1], found[2].rstrip()) if found else None


def first_word(entry: str) -> str:
    """Empty if there are only spaces and comments."""
    return next_token(Source("", entry), 0, ()).text


def is_definition(entry: str) -> bool:
    return first_word(entry) in DEFINITION_WORDS


def is_unfinished(entry: str) -> bool:
    """Whether its only fault is that it stops too soon."""
    if command := split_command(entry):
        word, rest = command
        return any(x.startswith(word) for x in _TAKE_EXPRESSIONS) and is_unfinished(rest)
    if not first_word(entry):
        return False
    source = Source("", entry)
    try:
        with deep_stack():
            if is_definition(entry):
                Parser().definitions(Span(source, 0, len(entry)))
            else:
                Parser().expression(source)
    except Rejected as rejected:
        return next_token(source, rejected.diagnostic.span.start, ()).kind == END
    except RecursionError:
        return False
    return False


def entries_in(lines: Iterable[str]) -> Iterator[str]:
    """Of a script. As in a file, a definition also takes the indented lines that follow it."""
    entry = gap = ""  # The gap has the empty lines and comments since the entry's last line.
    for line in lines:
        if entry and not first_word(line):
            gap += line
            if _has_an_empty_line(gap) and not is_unfinished(entry):
                yield entry
                entry = gap = ""
            continue
        if entry and not _goes_on(entry, gap, line):
            yield entry
            entry = gap = ""
        entry, gap = entry + gap + line, ""
        if not (is_definition(entry) or is_unfinished(entry)):
            yield entry
            entry = ""
    yield entry


def _goes_on(entry: str, gap: str, line: str) -> bool:
    return line[0].isspace() or (not _has_an_empty_line(gap) and is_unfinished(entry))


def _has_an_empty_line(text: str) -> bool:
    return any(line.isspace() for line in text.splitlines(keepends=True))

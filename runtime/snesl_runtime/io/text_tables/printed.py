"""Reads back a value that was printed as the language writes it. Such a file is read whole."""

from __future__ import annotations

import re

from snesl_runtime import layout
from snesl_runtime.columns import Column
from snesl_runtime.errors import InputError
from snesl_runtime.io.text_tables.lines import BLOCK_BYTES, Lines
from snesl_runtime.io.text_tables.source import TextFile
from snesl_runtime.notation.literals import NotPlain, read_literal
from snesl_runtime.types import Type
from snesl_runtime.views.items import to_column
from snesl_runtime.wording import shortened

_TITLE = re.compile(rb"[^\r\n]*[^,\s][ \t]*[\r\n]\s*[^\s\[\]{}(),]")


def is_literal(lines: Lines) -> bool:
    """A title may begin with a bracket too, but then rows follow it."""
    head = lines.peek(BLOCK_BYTES)[0].lstrip()
    is_open = re.match(rb"[\[{(]\s*[\r\n]", head)
    return head.startswith((b"{", b"[", b"(")) and bool(is_open or not _TITLE.match(head))


def literal(source: TextFile, data: bytes, type_: Type) -> Column:
    text = layout.decoded(data)
    try:
        return to_column(read_literal(text, type_), type_, "value")
    except NotPlain:
        raise source.fault(f"expected {type_}, found {shortened(text.strip())!r}") from None
    except InputError as error:
        raise source.fault(str(error).removeprefix("argument ")) from None

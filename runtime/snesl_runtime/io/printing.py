"""Writes results as text, JSON and JSON Lines, a batch at a time."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

import numpy as np

from snesl_runtime import layout, pieces
from snesl_runtime.errors import Error
from snesl_runtime.layout import Compound, ListType
from snesl_runtime.notation.spelling import JSON, SEPARATOR, TEXT, Notation, spell
from snesl_runtime.pieces import Piece
from snesl_runtime.types import Scalar, Sequence, Type

_CHARS = Sequence(Scalar.CHAR)
_NEWLINE = ord("\n")


def as_text(result: Piece, type_: Type) -> Iterator[bytes]:
    if layout.is_text(type_):
        return _plain_text(result)
    if isinstance(type_, ListType) and layout.is_text(type_.element):
        return _plain_lines(result, type_)
    return _line(result, type_, TEXT)


def as_json(result: Piece, type_: Type) -> Iterator[bytes]:
    return _line(result, type_, JSON)


def as_json_lines(result: Piece, type_: Type) -> Iterator[bytes]:
    if not layout.is_collection(type_):
        yield from _line(result, type_, JSON)
        return
    for piece in pieces.elements(result, type_):
        if isinstance(piece, Iterator):
            yield from _line(piece, type_.element, JSON)
        else:
            yield "\n".join([*spell(piece, type_.element, JSON), ""]).encode()


def _bytes_of(text: Piece) -> Iterator[bytes]:
    for batch in pieces.elements(text, _CHARS):
        yield layout.as_array(pieces.whole(batch, Scalar.CHAR)).tobytes()


def _plain_text(text: Piece) -> Iterator[bytes]:
    last = b"\n"
    for last in _bytes_of(text):
        yield last
    if not last.endswith(b"\n"):
        yield b"\n"


def _plain_lines(texts: Piece, type_: ListType) -> Iterator[bytes]:
    for piece in pieces.elements(texts, type_):
        if isinstance(piece, Iterator):
            yield from _bytes_of(piece)
            yield b"\n"
        else:
            lines = layout.as_lists(piece)
            yield np.insert(layout.as_array(lines.values), lines.offsets[1:], _NEWLINE).tobytes()


def _line(piece: Piece, type_: Type, notation: Notation) -> Iterator[bytes]:
    # Brackets wait for the data after them, so that a run that fails at once prints nothing.
    waiting, has_begun = "", False
    try:
        for text, is_data in _value(piece, type_, notation):
            waiting += text
            if is_data:
                yield waiting.encode()
                waiting, has_begun = "", True
    except Error:
        if has_begun:
            yield b"\n"  # On a terminal, the message follows.
        raise
    yield f"{waiting}\n".encode()


def _value(piece: Piece, type_: Type, notation: Notation) -> Iterator[tuple[str, bool]]:
    """Stretches of one value's text, each with whether it is data or only punctuation."""
    if isinstance(type_, Scalar):
        yield spell(pieces.whole(piece, type_), type_, notation)[0], True
        return
    opening, closing = ('"', '"') if layout.is_text(type_) else notation.brackets[type(type_)]
    yield opening, False
    if isinstance(type_, Compound):
        for index, (key, part_type, part) in enumerate(pieces.parts(piece, type_)):
            yield (SEPARATOR if index else "") + notation.label(key), False
            yield from _value(part, part_type, notation)
    elif layout.is_text(type_):
        for text in codecs.iterdecode(_bytes_of(piece), "utf-8", "surrogateescape"):
            yield notation.text(text)[1:-1], True
    else:
        for index, inner in enumerate(pieces.elements(piece, type_)):
            yield SEPARATOR if index else "", False
            if isinstance(inner, Iterator):
                yield from _value(inner, type_.element, notation)
            else:
                yield SEPARATOR.join(spell(inner, type_.element, notation)), True
    yield closing, False

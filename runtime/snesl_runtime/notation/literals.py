"""Reads plain literals, such as `2^20` and `[(1, -0.5)]`, without the compiler's parser.

It takes a subset of the language and gives the same values. Anything else, right or wrong, is left
to the compiler. An integer is given as it is, so that `2^40` for an `i32` is refused, not wrapped.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from snesl_runtime import layout
from snesl_runtime.layout import ListType
from snesl_runtime.types import Record, Scalar, Sequence, Tuple, Type

_DIGITS = r"[0-9]{1,40}(?:_[0-9]+)*"
_ESCAPE = r"""\\(?:[ntr\\"']|x[0-9a-f]{2})"""  # Those that results are printed with.
_TOKEN = re.compile(
    rf"""\s*(
        0x[0-9a-fA-F]{{1,16}}(?!\w) | {_DIGITS}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{{1,3}})?(?![\w.])
        | \w+ | "(?:[^"\\\n]|{_ESCAPE})*+" | '(?:[^'\\\n]|{_ESCAPE})' | -- | \S
    )""",
    re.VERBOSE | re.ASCII,
)
_BOOLS = {"T": True, "true": True, "F": False, "false": False}
_FLOATS = {"inf": math.inf, "nan": math.nan, "pi": math.pi}
_LARGEST_EXPONENT = 1000
_EXACT_IN_F32 = 2**24
_LARGEST_F32 = 3.4028235e38  # As it prints.


class NotPlain(Exception):
    """The text is not a plain literal of the type."""


def read_literal(text: str, type_: Type) -> Any:
    reader = _Reader(text)
    value = reader.value(type_)
    reader.expect("")
    return value


class _Reader:
    def __init__(self, text: str) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)[::-1]

    def _next(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _accept(self, token: str) -> bool:
        found = self._tokens[-1:] == [token]
        if found:
            self._next()
        return found

    def expect(self, token: str) -> None:
        _require(self._next() == token)

    def value(self, type_: Type) -> Any:
        if isinstance(type_, Scalar):
            return self._scalar(type_)
        if isinstance(type_, ListType):
            return self._list(type_)
        self.expect("(")
        return self._tuple(type_) if isinstance(type_, Tuple) else self._record(type_)

    def _items(self, closing: str, item: Callable[[int], Any]) -> list[Any]:
        items: list[Any] = []
        while not self._accept(closing):
            if items:
                self.expect(",")
            items.append(item(len(items)))
        return items

    def _list(self, type_: ListType) -> Any:
        opening = self._next()
        if layout.is_text(type_) and len(opening) > 1 and opening[0] == '"':
            return _unescaped(opening[1:-1])
        _require(opening == "[" or (opening == "{" and isinstance(type_, Sequence)))
        return self._items("]" if opening == "[" else "}", lambda _: self.value(type_.element))

    def _tuple(self, type_: Tuple) -> tuple[Any, ...]:
        def item(index: int) -> Any:
            _require(index < len(type_.items))
            return self.value(type_.items[index])

        items = self._items(")", item)
        _require(len(items) == len(type_.items))
        return tuple(items)

    def _record(self, type_: Record) -> dict[str, Any]:
        missing = dict(type_.fields)

        def field(_: int) -> tuple[str, Any]:
            name = self._next()
            _require(name in missing)
            self.expect(":")
            return name, self.value(missing.pop(name))

        fields = dict(self._items(")", field))
        _require(not missing)
        return fields

    def _scalar(self, type_: Scalar) -> Any:
        if type_.is_integer:
            return (-1 if self._accept("-") else 1) * self._power(self._next())
        if type_.is_float:
            return self._float(type_)
        token = self._next()
        if type_ is Scalar.BOOL:
            _require(token in _BOOLS)
            return _BOOLS[token]
        _require(len(token) >= 3 and token[0] == "'" and token.isascii())
        return _unescaped(token[1:-1]).encode(errors="surrogateescape")[0]

    def _float(self, type_: Scalar) -> float:
        sign = -1.0 if self._accept("-") else 1.0
        token = self._next()
        if token in _FLOATS:
            return sign * _FLOATS[token]
        if re.fullmatch(r"[0-9_]+[.eE][-+0-9eE]+", token):
            value = _number(float, token)
            _require(value <= _LARGEST_F32 if type_ is Scalar.F32 else math.isfinite(value))
            return sign * float(value)
        whole = self._power(token)
        is_exact = whole <= _EXACT_IN_F32 or whole.bit_count() == 1
        _require(is_exact and whole < 2**64 and (whole > 0 or sign > 0))
        return sign * whole

    def _power(self, token: str) -> int:
        base = _whole(token)
        if not self._accept("^"):
            return base
        exponent = _whole(self._next())
        _require(exponent <= _LARGEST_EXPONENT)
        return int(base**exponent)


def _unescaped(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        letter, digits = escape[0][1], escape[0][2:]
        if digits:
            return layout.decoded(bytes.fromhex(digits))
        return {"n": "\n", "t": "\t", "r": "\r"}.get(letter, letter)

    return re.sub(_ESCAPE, meaning, text)


def _whole(token: str) -> int:
    """A whole number, which may be written as `0xff` or `3e10`."""
    if token.startswith("0x"):
        return int(_number(lambda digits: int(digits, 16), token))
    match = re.fullmatch(rf"({_DIGITS})(?:[eE]\+?([0-9]{{1,2}}))?", token)
    if match is None:
        raise NotPlain
    return int(_number(int, match[1]) * 10 ** int(match[2] or 0))


def _number(parse: Callable[[str], float], token: str) -> float:
    try:
        return parse(token)
    except ValueError:
        raise NotPlain from None


def _require(condition: bool) -> None:
    if not condition:
        raise NotPlain

"""The meaning of the built-in operations on sequences and vectors, both held as lists."""

from __future__ import annotations

from typing import Any, TypeAlias, assert_never

from snesl import failures
from snesl.core.ir import Operation
from snesl_runtime.check_messages import filled

# Core is typed, so each use knows which of these it has: bool, int, float, tuple, dict or list.
Value: TypeAlias = Any


class Failed(Exception):
    """A run-time error that does not know its place yet."""

    def __init__(self, template: str, *values: Value) -> None:
        super().__init__(filled(template, values))


def operate(operation: Operation, args: list[Value]) -> Value:
    first, last = args[0], args[-1]
    match operation:
        case Operation.IOTA:
            return list(range(first))
        case Operation.RANGE:
            return list(range(first, last + 1))
        case Operation.SEQ | Operation.TAB:
            return first
        case Operation.LENGTH | Operation.COUNT:
            return len(first)
        case Operation.INDEX | Operation.ENTRY:
            return _index(*args)
        case Operation.SLICE:
            return _slice(*args)
        case Operation.APPEND:
            return first + last
        case Operation.CONCAT:
            return [element for row in first for element in row]
        case Operation.THE:
            return _the(first)
        case Operation.EMPTY:
            return not first
        case Operation.ENUMERATE:
            return list(enumerate(first))
        case Operation.TAKE:
            return last[: max(first, 0)]
        case Operation.AT_TOP:
            return False
        case Operation.KNOWN:
            return 0
        case Operation.CHUNK:
            return first
        case Operation.VISITED | Operation.SCATTER:
            return last
        case Operation.LAG:
            return [first, *last][:-1]
        case Operation.PART:
            return _part(first, last)
        case Operation.CUT:
            return _cut(first, last)
        case Operation.LINES:
            return _lines(bytes(first))
        case Operation.PIECES:
            *ended, rest = bytes(last).split(bytes([first]))
            return [list(piece) for piece in ([*ended, rest] if rest else ended)]
        case Operation.WORDS:
            return [list(word) for word in bytes(first).split()]
        case Operation.SORT:
            return sorted(first, key=_comparable)
        case Operation.ORDER:
            return _order(first)
        case Operation.TOP:
            return _order(last)[max(len(last) - first, 0) :]
        case Operation.GROUP:
            return _group(first)
        case Operation.IN_PIECES:
            return [first]
        case _:
            assert_never(operation)


def zipped(sequences: list[list[Value]]) -> list[tuple[Value, ...]]:
    for other in sequences[1:]:
        if len(other) != len(sequences[0]):
            raise Failed(failures.ZIP, len(sequences[0]), len(other))
    return list(zip(*sequences, strict=True))


def grouped(size: int, pairs: list[tuple[int, Value]]) -> list[list[Value]]:
    """The values for each index below `size`."""
    found: dict[int, list[Value]] = {}
    for index, value in pairs:
        found.setdefault(index, []).append(value)
    return [found.get(index, []) for index in list(range(size))]


def _index(vector: list[Value], index: int) -> Value:
    if not 0 <= index < len(vector):
        raise Failed(failures.INDEX, index, len(vector))
    return vector[index]


def _slice(vector: list[Value], start: int, stop: int) -> list[Value]:
    if not 0 <= start <= stop <= len(vector):
        raise Failed(failures.SLICE, start, stop, len(vector))
    return vector[start:stop]


def _the(sequence: list[Value]) -> Value:
    if len(sequence) != 1:
        raise Failed(failures.THE, len(sequence))
    return sequence[0]


def _part(sequence: list[Value], flags: list[bool]) -> list[list[Value]]:
    if flags.count(False) != len(sequence):
        raise Failed(failures.PART_COUNT, len(sequence), flags.count(False))
    if flags and not flags[-1]:
        raise Failed(failures.PART_END, len(flags))
    elements = iter(sequence)
    segments: list[list[Value]] = [[]]
    for ends_segment in flags:
        if ends_segment:
            segments.append([])
        else:
            segments[-1].append(next(elements))
    return segments[:-1]


def _cut(sequence: list[Value], starts: list[Value]) -> list[list[Value]]:
    segments: list[list[Value]] = []
    for element, starts_segment in zipped([sequence, starts]):
        if starts_segment or not segments:
            segments.append([])
        segments[-1].append(element)
    return segments


def _comparable(key: Value) -> Value:
    """What Python orders as the language orders the key: with NaN last."""
    if isinstance(key, tuple):
        return tuple(map(_comparable, key))
    return (1, 0) if key != key else (0, key)


def _order(keys: list[Value]) -> list[int]:
    return sorted(range(len(keys)), key=lambda i: _comparable(keys[i]))


def _group(keys: list[Value]) -> tuple[list[int], list[int]]:
    numbers, firsts = [0] * len(keys), list[int]()
    for i in _order(keys):
        if not firsts or _comparable(keys[i]) != _comparable(keys[firsts[-1]]):
            firsts.append(i)
        numbers[i] = len(firsts) - 1
    return numbers, firsts


def _lines(text: bytes) -> list[list[int]]:
    *ended, rest = text.split(b"\n")
    lines = [list(line.removesuffix(b"\r")) for line in ended]
    return [*lines, list(rest)] if rest else lines

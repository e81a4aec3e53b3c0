"""The text of a Matrix Market file, as all the entries of its matrix."""

from __future__ import annotations

import io
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.errors import InputError
from snesl_runtime.wording import counted, listed, shortened

_NUMBERS = {"real": ["f8"], "integer": ["i8"], "complex": ["f8", "f8"], "pattern": []}
_BANNER = (
    ("matrix",),
    ("coordinate", "array"),
    (*_NUMBERS, "double"),
    ("general", "symmetric", "skew-symmetric", "hermitian"),
)
_LARGEST_SIDE = 2**48
_FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")


@dataclass(frozen=True, slots=True)
class Matrix:
    """Entries are in order of row and column, which count from 0."""

    shape: tuple[int, int]
    field: str
    is_dense: bool
    rows: Array
    columns: Array
    values: Array


def parse(text: bytes, name: str) -> Matrix:
    file = io.BytesIO(text.removeprefix(b"\xef\xbb\xbf"))
    is_dense, field, symmetry = _banner(file.readline(), name)
    line, (height, width, *promised) = _sizes(file, is_dense, name)
    if symmetry != "general" and height != width:
        raise InputError(f"{name} is {symmetry}, but has {height} rows and {width} columns")
    body = _Body(file.read(), line + 1, name)
    below = int(symmetry == "skew-symmetric")  # Its diagonal is zero, and is not stored.
    if is_dense:
        triangle = (height - below) * (height - below + 1) // 2
        numbers = body.numbers(
            _NUMBERS[field], height * width if symmetry == "general" else triangle
        )
        if symmetry == "general":
            columns, rows = np.divmod(np.arange(height * width), height)
        else:
            columns, rows = np.triu_indices(height, below)
    else:
        rows, columns, *numbers = body.numbers(["i8", "i8", *_NUMBERS[field]], promised[0])
        rows, columns = body.indices(rows, height, "row"), body.indices(columns, width, "column")
    values = _values(numbers, len(rows))
    if symmetry != "general":
        rows, columns, values = _mirrored(rows, columns, values, symmetry)
    if is_dense and below:
        rows, columns = np.r_[rows, :height], np.r_[columns, :height]
        values = np.r_[values, np.zeros(height, values.dtype)]
    order = np.lexsort((columns, rows))
    return Matrix((height, width), field, is_dense, rows[order], columns[order], values[order])


def _banner(line: bytes, name: str) -> tuple[bool, str, str]:
    words = line.decode(errors="replace").lower().split()
    if len(words) != 5 or words[0].lstrip("%") != "matrixmarket":
        raise InputError(
            f"{name} does not start as Matrix Market does, with a line such as "
            "`%%MatrixMarket matrix coordinate real general`"
        )
    for word, known in zip(words[1:], _BANNER, strict=True):
        if word not in known:
            raise InputError(f"{name}, line 1: expected {listed(known, 'or')}, found `{word}`")
    if words[2:4] == ["array", "pattern"]:
        raise InputError(f"{name}, line 1: an array cannot be a pattern")
    return words[2] == "array", words[3].replace("double", "real"), words[4]


def _sizes(file: io.BytesIO, is_dense: bool, name: str) -> tuple[int, list[int]]:
    meaning = ["rows", "columns"] + ["entries"] * (not is_dense)
    for number, line in enumerate(iter(file.readline, b""), 2):
        if words := _words(line):
            sizes = [int(word) for word in words if word.isdigit() and len(word) < 20]
            if len(words) == len(sizes) == len(meaning) and max(sizes) < _LARGEST_SIDE:
                return number, sizes
            raise InputError(
                f"{name}, line {number}: expected the numbers of {listed(meaning)}, "
                f"found `{_shown(words)}`"
            )
    raise InputError(f"{name} ends before the numbers of {listed(meaning)}")


@dataclass(frozen=True, slots=True)
class _Body:
    text: bytes
    first_line: int
    name: str

    def numbers(self, types: list[str], promised: int) -> list[Array]:
        dtype = np.dtype([("", each) for each in types])
        try:
            table = _loaded(self.text, dtype)
        except ValueError:
            raise self._first_fault(dtype, promised) from None
        if len(table) != promised:
            raise self._miscount(promised, len(table))
        return [table[name] for name in dtype.names or ()]

    def indices(self, numbers: Array, count: int, kind: str) -> Array:
        if (is_outside := (numbers < 1) | (numbers > count)).any():
            entry = int(is_outside.argmax())
            raise InputError(
                f"{self.name}, line {self._lines()[entry][0]}: {kind} {numbers[entry]} is outside "
                f"the matrix, which has {counted(count, kind)}, numbered from 1"
            )
        return numbers - 1

    def _lines(self) -> list[tuple[int, bytes]]:
        return [x for x in enumerate(self.text.split(b"\n"), self.first_line) if _words(x[1])]

    def _miscount(self, promised: int, found: int) -> InputError:
        entries = "entry" if promised == 1 else "entries"
        return InputError(f"{self.name} promises {promised} {entries}, and has {found}")

    def _first_fault(self, dtype: np.dtype[Any], promised: int) -> InputError:
        lines = self._lines()
        low, high = 0, len(lines)
        while high - low > 1:
            middle = (low + high) // 2
            try:
                _loaded(b"\n".join(line for _, line in lines[low:middle]), dtype)
                low = middle
            except ValueError:
                high = middle
        number, line = lines[low]
        kinds = ["an integer" if dtype[x].kind == "i" else "a number" for x in dtype.names or ()]
        fault = f"line {number}: expected {listed(kinds)}, found `{_shown(_words(line))}`"
        if low == len(lines) - 1 and len(lines) < promised:
            return InputError(f"{self._miscount(promised, low)} and then {fault}")
        return InputError(f"{self.name}, {fault}")


def _loaded(text: bytes, dtype: np.dtype[Any]) -> Array:
    if not re.search(rb"^[ \t]*[^%\s]", text, re.MULTILINE):
        return np.empty(0, dtype)  # NumPy would warn.
    file = io.BytesIO(text.translate(_FORTRAN_EXPONENTS))
    # Older NumPy, such as 2.0, reads 1.5 as the integer 1, with only a warning that nobody sees.
    warnings.filterwarnings("error", ".*integer via a float", DeprecationWarning, __name__)
    return np.loadtxt(file, dtype, comments="%", ndmin=1, encoding="latin-1")


def _words(line: bytes) -> list[bytes]:
    return line.partition(b"%")[0].split()


def _shown(words: list[bytes]) -> str:
    return shortened(b" ".join(words).decode(errors="replace"))


def _values(numbers: list[Array], count: int) -> Array:
    if len(numbers) == 2:
        return np.stack(numbers, axis=1).view(np.complex128)[:, 0]
    return numbers[0] if numbers else np.ones(count, np.int64)


def _mirrored(
    rows: Array, columns: Array, values: Array, symmetry: str
) -> tuple[Array, Array, Array]:
    is_off = rows != columns
    images = values[is_off]
    if symmetry != "symmetric":
        images = images.conj() if symmetry == "hermitian" else -images
    return np.r_[rows, columns[is_off]], np.r_[columns, rows[is_off]], np.r_[values, images]

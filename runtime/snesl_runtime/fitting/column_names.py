"""How the parts of a tuple or record pick the columns of a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Record, Tuple
from snesl_runtime.wording import counted, quoted


def folded(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def find_field(name: str, columns: Sequence[Any], row: int | None = None) -> int:
    """The position of the column with exactly this name, else of the one with a like name."""
    found = [at for at, column in enumerate(columns) if column == name]
    if len(found) > 1:
        raise Mismatch(f"the data has {len(found)} columns named `{name}`", row)
    found = found or [at for at, c in enumerate(columns) if folded(str(c)) == folded(name)]
    if len(found) > 1:
        alike = quoted((columns[at] for at in found), "or")
        raise Mismatch(f"the field `{name}` could be {alike}", row)
    if not found:
        raise Mismatch(f"no field `{name}`; the data has {quoted(columns) or 'none'}", row)
    return found[0]


def pick_columns(type_: object, columns: Sequence[Any]) -> Sequence[int]:
    """The position of the column for each part: by name for a record, and else in order."""
    if isinstance(type_, Record):
        return [find_field(name, columns) for name, _ in type_.fields]
    if isinstance(type_, Tuple) and len(type_.items) == len(columns):
        return range(len(columns))
    found = f"{counted(len(columns), 'column')}: {quoted(columns)}" if columns else "no columns"
    raise Mismatch(f"expected {type_}, found {found}")

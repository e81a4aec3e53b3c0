"""How far a file has been read, for a progress bar on another thread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(slots=True)
class Extent:
    size: int  # In bytes, as it is stored.
    share: float | None = 0.0  # Of the pass under way. None if its reader cannot tell.
    rows: int | None = None  # Set by a reader that goes by rows, and not by offsets.

    def reach(self, offset: int) -> None:
        self.share = offset / self.size if self.size else 1.0

    def reach_row(self, row: int) -> None:
        if self.rows:
            self.share = row / self.rows


def bytes_read(extents: Sequence[Extent]) -> tuple[int, int] | None:
    """So far and in all, if both are known."""
    shares = [x.share for x in extents]
    done = sum(min(share or 0, 1) * x.size for share, x in zip(shares, extents, strict=True))
    total = sum(x.size for x in extents)
    return (int(done), total) if total and None not in shares else None

"""What a group of benchmarks is: a table, with a row for each member, and goals."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.race import Record
from benchmarks.settings import Settings

Records = Mapping[str, Record]
Figures = Mapping[str, float]  # By member.


@dataclass(frozen=True)
class Goal:
    subject: str
    value: float
    limit: float
    is_floor: bool = False

    @property
    def is_met(self) -> bool:
        return self.value >= self.limit if self.is_floor else self.value <= self.limit

    def __str__(self) -> str:
        bound = f"{'at least' if self.is_floor else 'at most'} {self.limit:.3g}"
        outcome = "met" if self.is_met else "missed"
        return f"{self.subject}: {self.value:.2f}. The goal of {bound} is {outcome}"


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    members: Sequence[str]
    measure: Callable[[str, Settings], Record]
    columns: Mapping[str, int]  # Each heading, and its width. Text has a negative width.
    cells: Callable[[Record], Sequence[str]]
    goals: Callable[[Records], Iterable[Goal]]


def mean_goal(subject: str, figures: Figures, limit: float) -> list[Goal]:
    if not figures:
        return []
    title = f"{subject}, geometric mean of {len(figures)}"
    return [Goal(title, geometric_mean(figures.values()), limit)]


def worst_goal(subject: str, figures: Figures, limit: float, is_floor: bool = False) -> list[Goal]:
    if not figures:
        return []
    worst = (min if is_floor else max)(figures, key=figures.__getitem__)
    where = f"worst of {len(figures)} ({worst})" if len(figures) > 1 else worst
    return [Goal(f"{subject}, {where}", figures[worst], limit, is_floor)]


def figures_of(
    records: Records, figure: Callable[[Record], float | None], names: Iterable[str] | None = None
) -> dict[str, float]:
    """Of those members that ran, with the peers that the figure needs."""
    found = {name: figure(records[name]) for name in names or records if name in records}
    return {name: value for name, value in found.items() if value is not None}


def quotient(a: float | None, b: float | None) -> float | None:
    return None if a is None or b is None else a / b


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.{0 if seconds >= 0.1 else 1 if seconds >= 0.01 else 2}f}"


def megabytes(size: float | None) -> str:
    return "" if size is None else f"{size / 1e6:.1f}"


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"

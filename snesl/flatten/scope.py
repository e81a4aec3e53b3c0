"""The variables in sight, and the rate at which an expression is evaluated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from snesl.core import ir as core
from snesl.flatten.sequences import lift
from snesl.stream_code.builder import Builder
from snesl.stream_code.ir import Descriptor, Rate, Stream
from snesl.stream_code.values import Value, parts
from snesl_runtime.plan import Name
from snesl_runtime.types import Key


@dataclass(slots=True)
class Scope:
    """`descriptor` leads from the outer scope's rate to this one's."""

    descriptor: Descriptor
    outer: Scope | None = None
    variables: dict[str, Value] = field(default_factory=dict)

    @staticmethod
    def closed(rate: Rate, variables: Iterable[tuple[str, Value]] = ()) -> Scope:
        return Scope(Descriptor(rate), None, dict(variables))

    @property
    def rate(self) -> Rate:
        return self.descriptor.elements

    def inside(self, descriptor: Descriptor, variables: Iterable[tuple[str, Value]] = ()) -> Scope:
        return Scope(descriptor, self, dict(variables))

    def extended(self, variables: Iterable[tuple[str, Value]] = ()) -> Scope:
        return self.inside(Descriptor(self.rate), variables)

    def look_up(self, b: Builder, name: str, keys: Sequence[Key] = ()) -> Value:
        """A variable, or a part of one. Only that part is brought to this rate."""
        if name not in self.variables:
            assert self.outer is not None, name
            return lift(b, self.descriptor, self.outer.look_up(b, name, keys))
        value = self.variables[name]
        for key in keys:
            value = parts(value)[key]
        return value


Flatten = Callable[[core.Expr, Scope], Value]


class Context(Protocol):
    """Flattens the expressions of one entry point or procedure."""

    @property
    def b(self) -> Builder: ...

    @property
    def checks(self) -> list[Stream]: ...

    def flatten(self, expr: core.Expr, scope: Scope) -> Value: ...

    def is_scalar(self, expr: core.Expr) -> bool:
        """Whether one thread can run it."""

    def new_procedure(self) -> tuple[int, Context]:
        """Its number, and the context in which to flatten it."""

    def end_procedure(self, results: Mapping[Name, Stream]) -> None: ...

"""Finds the expressions that are made of literals alone."""

from __future__ import annotations

from typing import Any

from snesl.core import ir as core
from snesl_runtime.types import Record, Tuple, members


def constant_of(expr: core.Expr) -> Any:
    """The Python value of an expression made of literals alone, else None."""
    match expr:
        case core.Literal() | core.Text():
            return expr.value
        case core.Builtin(operation=core.Operation.TAB | core.Operation.SEQ):
            return constant_of(expr.args[0])
        case core.Items(items=items) | core.Construct(parts=items):
            values = []
            for item in items:
                values.append(constant_of(item))
                if values[-1] is None:
                    return None
            if isinstance(expr.type, Tuple | Record):
                return dict(zip(members(expr.type), values, strict=True))
            return values
    return None

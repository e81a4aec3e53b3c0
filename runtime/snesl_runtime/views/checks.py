"""Whether data can be read as a type, found without reading any of its rows."""

from __future__ import annotations

from collections import deque

from snesl_runtime.fitting.fills import Fills
from snesl_runtime.types import Type
from snesl_runtime.views.base import Allowance, Terms, View
from snesl_runtime.views.forms import Fields

# The latest checks of tables. One takes about a millisecond, so it is not made again.
_PASSED: deque[tuple[Type, Fills, object]] = deque(maxlen=8)


def check_type(view: View, element: Type, fills: Fills) -> None:
    """Raises `Mismatch`."""
    schema = view.schema if isinstance(view, Fields) else None
    if (element, fills, schema) not in tuple(_PASSED):
        view.read(range(0), element, Terms(fills, Allowance()))
        if schema is not None:
            _PASSED.append((element, fills, schema))

"""The view of one of snesl's own columns."""

from __future__ import annotations

from snesl_runtime import layout
from snesl_runtime.columns import Column, Lists
from snesl_runtime.views.base import View
from snesl_runtime.views.forms.fields import Fields
from snesl_runtime.views.forms.leaves import Nothing, Numbers
from snesl_runtime.views.forms.lists import Offsets


def of_column(column: Column) -> View:
    count = layout.length(column)
    if isinstance(column, Lists):
        return Offsets(count, of_column(column.values), "rows", False, column.offsets)
    if isinstance(column, dict):
        parts = list(column.values())
        return Fields(count, list(column), lambda number: of_column(parts[number]))
    return Numbers(count, column) if count else Nothing()

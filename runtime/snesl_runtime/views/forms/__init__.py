"""The few layouts of columnar data that all libraries share, and how each is read as a type."""

from snesl_runtime.views.forms.fields import Fields
from snesl_runtime.views.forms.indirect import Chunks, Indexed, Nullable, Union
from snesl_runtime.views.forms.leaves import Decoded, Nothing, Numbers, Unreadable
from snesl_runtime.views.forms.lists import Offsets, Regular, Stretches
from snesl_runtime.views.forms.own import of_column

__all__ = [
    "Chunks",
    "Decoded",
    "Fields",
    "Indexed",
    "Nothing",
    "Nullable",
    "Numbers",
    "Offsets",
    "Regular",
    "Stretches",
    "Union",
    "Unreadable",
    "of_column",
]

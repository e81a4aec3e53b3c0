"""What Parquet and Arrow IPC share: checking a schema, and finding the columns to read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from snesl_runtime import layout
from snesl_runtime.errors import InputError
from snesl_runtime.fitting.column_names import pick_columns
from snesl_runtime.fitting.fills import NO_FILLS
from snesl_runtime.io.bytes_in import BadBytes
from snesl_runtime.io.readers import Request
from snesl_runtime.types import Type, members
from snesl_runtime.views.arrow import is_list, of_schema
from snesl_runtime.views.checks import check_type


@contextmanager
def decoding(request: Request, kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise InputError(
            f"cannot read {request.source.name} as {kind}: it is damaged, or one of its batches "
            f"needs more memory than there is ({str(error) or 'of unknown size'})"
        ) from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None) or isinstance(error, BadBytes):
            raise
        reason = " ".join(str(error).split()).rpartition("': ")[2]
        raise InputError(f"cannot read {request.source.name} as {kind}: {reason}") from None


def check_schema(schema: Any, element: Type) -> None:
    """Of every field, whether or not the program reads it."""
    check_type(of_schema(schema), element, NO_FILLS)


def used_leaves(arrow: Any, wanted: Type | None) -> list[bool]:
    """Whether the type reads each of the scalars under an Arrow type, in order."""
    if isinstance(arrow, pa.BaseExtensionType):
        return [wanted is not None] * len(used_leaves(arrow.storage_type, None))
    if pa.types.is_struct(arrow):
        parts = used_columns(arrow, wanted)
        return [x for at, field in enumerate(arrow) for x in used_leaves(field.type, parts.get(at))]
    if not is_list(arrow):
        return [wanted is not None]
    inner = arrow.field(0).type
    if isinstance(wanted, layout.ListType) and not pa.types.is_map(arrow):
        return used_leaves(inner, wanted.element)
    return [wanted is not None] * len(used_leaves(inner, None))


def used_columns(struct: Any, wanted: Type | None) -> dict[int, Type]:
    """The type that each column is read as, by its position. The type must fit."""
    if wanted is None:
        return {}
    if of_schema(struct).is_just_its_column(wanted):
        return {0: wanted}
    picked = pick_columns(wanted, [field.name for field in struct])
    assert isinstance(wanted, layout.Compound)
    return dict(zip(picked, members(wanted).values(), strict=True))

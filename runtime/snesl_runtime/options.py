"""The settings that a program runs with."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TypeAlias

from snesl_runtime.devices import AUTO, check_device_name, names_several
from snesl_runtime.errors import InputError
from snesl_runtime.notation.literals import NotPlain, read_literal
from snesl_runtime.types import Scalar
from snesl_runtime.wording import choices

_LARGEST_CHUNK = 2**32
_MOST_THREADS = _MOST_LOCAL_WORKERS = 1024
_OPTIONS = (
    "device",
    "chunk",
    "threads",
    "strict",
    "memory",
    "fill_null",
    "input_format",
    "separator",
    "header",
    "decimal_mark",
    "cluster",
)
_SIZE = re.compile(r"([0-9]+(?:\.[0-9]+)?) *(?:([KMGT])I?)?B?", re.IGNORECASE)
INPUT_FORMATS = ("parquet", "arrow", "npy", "mtx", "csv", "tsv", "json", "jsonl", "text", "raw")
_FORMAT_ALIASES = {
    "ipc": "arrow",
    "feather": "arrow",
    "ndjson": "jsonl",
    "txt": "text",
    "numbers": "text",
    "bin": "raw",
}

Fill: TypeAlias = bool | int | float


@dataclass(frozen=True, slots=True)
class Options:
    device: str = AUTO
    chunk: int | None = None  # None leaves these to the device.
    threads: int | None = None
    strict: bool = False  # Refuses a call that may buffer a whole sequence.
    memory: int | None = None  # The most bytes that a call's buffers and vectors may take.
    # By column and by parameter. What is under None is for all the others.
    fill_null: Mapping[str | None, Fill] = field(default_factory=dict)
    input_formats: Mapping[str | None, str] = field(default_factory=dict)
    separator: str | None = None  # Of the cells of a table in text. None leaves it to the file.
    has_header: bool = True
    decimal_mark: str | None = None
    cluster: object = None  # "local:N", the address of a Dask scheduler, or a client of one.

    @property
    def is_split(self) -> bool:
        return self.cluster is not None or names_several(self.device)


def checked_options(
    device: str | None,
    chunk: object,
    threads: object,
    strict: object = False,
    memory: object = None,
    *,
    fill_null: object = None,
    input_format: object = None,
    separator: object = None,
    header: object = True,
    decimal_mark: object = None,
    cluster: object = None,
    **others: object,
) -> Options:
    """Counts may be numbers or text such as "2^18"; None and "auto" mean the default."""
    for option in others:
        raise InputError(f"no option `{option}`; {choices('options', option, _OPTIONS)}")
    name = AUTO if device is None else device
    check_device_name(name)
    local_workers(cluster)
    for option, value in (("strict", strict), ("header", header)):
        if not (value is None or isinstance(value, bool)):
            raise InputError(f"{option} must be True or False: got {value!r}")
    counts = _count("chunk", chunk, _LARGEST_CHUNK), _count("threads", threads, _MOST_THREADS)
    return Options(
        name,
        *counts,
        bool(strict),
        None if memory is None else _bytes(memory),
        {column: _fill(value) for column, value in _by_name(fill_null).items()},
        {parameter: _format(value) for parameter, value in _by_name(input_format).items()},
        None if separator is None else str(separator),
        header is not False,
        None if decimal_mark is None else str(decimal_mark),
        cluster,
    )


def local_workers(cluster: object) -> int | None:
    """The N of "local:N"."""
    if isinstance(cluster, str) and cluster.partition(":")[0] == "local":
        count = cluster.removeprefix("local:")
        if not (re.fullmatch("[0-9]{1,4}", count) and 1 <= int(count) <= _MOST_LOCAL_WORKERS):
            raise InputError(
                f"`local:N` starts N workers, from 1 to {_MOST_LOCAL_WORKERS}: got `{cluster}`"
            )
        return int(count)
    if not (
        cluster is None or hasattr(cluster, "scheduler") or (isinstance(cluster, str) and cluster)
    ):
        raise InputError(
            f"cluster must be local:N, a scheduler's address or a Dask client: got {cluster!r}"
        )
    return None


def _by_name(value: object) -> Mapping[str | None, object]:
    if not isinstance(value, Mapping):
        return {} if value is None else {None: value}
    return {None if name is None else str(name): each for name, each in value.items()}


def _fill(value: object) -> Fill:
    if isinstance(value, str):
        for type_ in (Scalar.I64, Scalar.F64, Scalar.BOOL):
            with suppress(NotPlain):
                return _fill(read_literal(value, type_))
        with suppress(ValueError):
            return float(value)
    if isinstance(value, bool):
        return value
    if not isinstance(value, Real):
        raise InputError(f"the value for nulls must be a number, such as 0 or nan: got {value!r}")
    return int(value) if isinstance(value, Integral) else float(value)


def _format(value: object) -> str:
    name = _FORMAT_ALIASES.get(str(value).lower(), str(value).lower())
    if name not in INPUT_FORMATS:
        raise InputError(f"no input format `{value}`; {choices('formats', name, INPUT_FORMATS)}")
    return name


def _bytes(value: object) -> int:
    """A number, or text such as "2^30", "512M" or "1.5GiB". Units go up by 1024."""
    number = value
    if isinstance(value, str) and (size := _SIZE.fullmatch(value.strip())):
        number = float(size[1]) * 1024 ** " KMGT".index((size[2] or " ").upper())
    elif isinstance(value, str):
        with suppress(NotPlain):
            number = read_literal(value, Scalar.I64)
    if isinstance(number, bool) or not isinstance(number, Real) or not 1 <= float(number) < 2**63:
        raise InputError(f"memory must be a size above 0, such as 512M or 2G: got {value!r}")
    return int(float(number))


def _count(option: str, value: object, greatest: int) -> int | None:
    if value is None or (isinstance(value, str) and value == AUTO):
        return None
    try:
        number = read_literal(value, Scalar.I64) if isinstance(value, str) else value
    except NotPlain:
        number = None
    if isinstance(number, bool) or not isinstance(number, Integral):
        raise InputError(
            f"{option} must be a whole number, such as 64 or 2^6, or auto: got {value!r}"
        )
    if not 1 <= int(number) <= greatest:
        raise InputError(f"{option} must be from 1 to {greatest}: got {value}")
    return int(number)

"""Reads files as an argument. The parameter's type says how."""

from __future__ import annotations

from collections import abc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from snesl_runtime import layout
from snesl_runtime.columns import Column
from snesl_runtime.errors import InputError
from snesl_runtime.io.bytes_in import Joined
from snesl_runtime.io.readers import Request, format_of
from snesl_runtime.io.sources import Source, StandardInput, find_sources, reading
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.options import Options
from snesl_runtime.signature import Parameter
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.streamed.readings import ByteStream
from snesl_runtime.types import Sequence, Type, Vector

_READ_WHOLE = ("mtx",)  # Held in any case, so a second pass need not parse them again.


def read_argument(
    origin: Path | StandardInput,
    parameter: Parameter,
    options: Options,
    notify: Callable[[str], None],
    files: ExitStack,
) -> Argument:
    """A sequence is read as the program runs, so a pipe stays open until `files` closes."""
    with _for_parameter(parameter):
        sources = find_sources(origin, files)
        data = Files(sources, parameter, options, notify)
        if layout.is_text(parameter.type):
            return _text(data, str(origin))
        first = format_of(sources[0], parameter.name, options)
    if not isinstance(parameter.type, layout.ListType):
        return data.value(str(origin))
    stream = data.stream()
    return stream.whole() if isinstance(parameter.type, Vector) or first in _READ_WHOLE else stream


def file_type(
    origin: Path | StandardInput, options: Options, notify: Callable[[str], None]
) -> Type:
    """That of a parameter which takes the file, or the first of several."""
    with ExitStack() as files:
        source = find_sources(origin, files)[0]
        request = Request(source, format_of(source, None, options), options, notify)
        try:
            return request.reader.type_of(request)
        except Mismatch as mismatch:
            raise InputError(f"{source.name}: {mismatch}") from None


def _text(files: Files, name: str) -> Argument:
    sources, parameter, options = files.sources, files.parameter, files.options
    if options.input_formats.get(parameter.name, options.input_formats.get(None)) == "raw":
        for source in sources:
            source.may_be_compressed = False
    if isinstance(parameter.type, Vector):
        return layout.one_list(np.frombuffer(_joined(sources).readall(), np.uint8))
    extents = [source.extent for source in sources]
    if len(sources) == 1 and sources[0].is_plain:
        return ByteStream(sources[0].kept_open(), name, None, extents, files)
    reopen = partial(_joined, sources)
    can_repeat = all(source.can_repeat for source in sources)
    return ByteStream(reopen(), name, reopen if can_repeat else None, extents, files)


def _in_one_pass(sources: list[Source]) -> Iterator[Source]:
    for source in sources:
        if source.can_repeat:
            source.extent.reach(0)
    for source in sources:
        source.passes += 1
        yield source


def _joined(sources: list[Source]) -> Joined:
    return Joined(source.opened() for source in _in_one_pass(sources))


@dataclass(frozen=True, slots=True)
class Files:
    """Those of one parameter. The methods are for one that is not text."""

    sources: list[Source]
    parameter: Parameter
    options: Options
    notify: Callable[[str], None]

    def stream(self) -> BatchStream:
        assert isinstance(self.parameter.type, Sequence | Vector)
        return BatchStream(
            self.parameter.type.element,
            self.rows,
            all(source.can_repeat for source in self.sources),
            reads_ahead=True,
            extents=[source.extent for source in self.sources],
            files=self,
            read_narrow=partial(self.rows, widens_later=True),
        )

    def rows(self, wanted: Type, widens_later: bool = False) -> Iterator[Column]:
        name, type_ = self.parameter.name, self.parameter.type
        assert isinstance(type_, Sequence | Vector)
        for source in _in_one_pass(self.sources):
            done = source.rows.start if source.rows else 0
            try:
                with _for_parameter(self.parameter), reading(source.name):
                    request = replace(self._request(source), widens_later=widens_later)
                    for batch in request.reader.rows(request, type_.element, wanted):
                        source.check_unchanged()
                        done += layout.length(batch)
                        source.extent.reach_row(done)
                        yield batch
                    source.check_unchanged()
            except Mismatch as mismatch:
                raise mismatch.in_rows(name, type_, source.name, done) from None

    def starts(self, source: Source) -> abc.Sequence[int] | None:
        """The rows at which a reading of the file can start, then its length. None if it is read
        only from its beginning, or is faulty, which a reading of it will report."""
        assert isinstance(self.parameter.type, Sequence | Vector)
        with suppress(Mismatch), _for_parameter(self.parameter), reading(source.name):
            request = self._request(source)
            if (find := getattr(request.reader, "starts", None)) and source.is_plain:
                return cast("abc.Sequence[int] | None", find(request, self.parameter.type.element))
        return None

    def value(self, origin: str) -> Column:
        name, type_ = self.parameter.name, self.parameter.type
        try:
            with _for_parameter(self.parameter):
                if len(self.sources) > 1:
                    raise InputError(f"{origin} is {len(self.sources)} files, and this takes one")
                request = self._request(self.sources[0])
                return request.reader.value(request, type_)
        except Mismatch as mismatch:
            raise mismatch.in_value(name, type_, self.sources[0].name) from None

    def _request(self, source: Source) -> Request:
        format_ = format_of(source, self.parameter.name, self.options)
        is_whole = isinstance(self.parameter.type, Vector)
        return Request(source, format_, self.options, self.notify, is_whole)


@contextmanager
def _for_parameter(parameter: Parameter) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"argument `{parameter.name}: {parameter.type}`: {error}") from None

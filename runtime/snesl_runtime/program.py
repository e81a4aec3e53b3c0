"""A program as Python sees it: an object whose methods are its entry points."""

from __future__ import annotations

import codecs
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from keyword import iskeyword
from operator import getitem
from time import perf_counter
from typing import Any

import numpy as np

from snesl_runtime import layout, pieces
from snesl_runtime.arguments import small_values
from snesl_runtime.artifact import parse_artifact, read_program
from snesl_runtime.caller import Caller
from snesl_runtime.columns import Column
from snesl_runtime.engine import ArtifactEngine, Engine
from snesl_runtime.errors import InputError
from snesl_runtime.layout import ListType
from snesl_runtime.options import checked_options
from snesl_runtime.signature import Constant, Parameter, Signature, find_entry
from snesl_runtime.values import ListValue, result_value


class Program:
    """`program.f(…)` or `program["f"](…)` calls the entry point `f`."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._signatures = caller.engine.signatures
        for name in self._signatures:
            if not hasattr(Program, name) and name not in vars(self):
                setattr(self, name, self[name])

    @property
    def stats(self) -> dict[str, Any]:
        """The figures of this thread's last call; empty before the first."""
        return self._caller.stats

    def __getitem__(self, name: str) -> EntryPoint:
        return EntryPoint(self._caller, find_entry(self._signatures, name))

    def __getattr__(self, name: str) -> EntryPoint:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except InputError as error:
            raise _NoEntryPoint(str(error)) from None

    def __reduce__(self) -> tuple[Any, ...]:
        """As its sources or its `.snx`, and its options. The copy chooses a device for itself."""
        if self._caller.open_engine is None:
            raise TypeError("only a program from `compile` or `load` can be pickled")
        return opened, (self._caller.open_engine,)

    def __repr__(self) -> str:
        entries = "".join(f"\n  {signature}" for signature in self._signatures.values())
        return f"<snesl program on {self._caller.engine.device_name}{entries}>"


class _NoEntryPoint(InputError, AttributeError):
    """Is an AttributeError too, so that `hasattr` works."""


def opened(open_engine: Callable[[], Engine], started: float | None = None) -> Program:
    started = started or perf_counter()
    caller = Caller(open_engine(), perf_counter() - started)
    caller.open_engine = open_engine
    return Program(caller)


def load(
    path: str | os.PathLike[str],
    *,
    device: str | None = None,
    chunk: int | str | None = None,
    threads: int | None = None,
    strict: bool = False,
    memory: int | str | None = None,
    **others: object,
) -> Program:
    """Loads a compiled `.snx`. It holds native code, so trust it as you would an executable."""
    options = checked_options(device, chunk, threads, strict, memory, **others)
    name = os.fspath(path)
    artifact = parse_artifact(read_program(name), name)
    if options.is_split:
        from snesl_runtime.parts.engine import artifact_engine

        return opened(partial(artifact_engine, artifact, name, options))
    return opened(partial(ArtifactEngine, artifact, name, options))


class EntryPoint:
    """One function of a program. It is built at its first call."""

    def __init__(self, caller: Caller, signature: Signature) -> None:
        self._caller = caller
        self._signature = signature
        self._takers = [small_values.taker(x.type) for x in signature.parameters]
        self.__name__ = signature.name
        self.__doc__ = str(signature)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        signature = self._signature
        if (columns := self._plain_columns(args, kwargs)) is not None:
            return result_value(self._caller.collect(signature.name, columns), signature.result)
        with self._caller.running(signature, self._bind(args, kwargs), is_printed=False) as run:
            return result_value(run.collect(), signature.result)

    def _plain_columns(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> list[Column] | None:
        """The arguments, if none needs converting."""
        if kwargs or len(args) != len(self._takers):
            given = self._bind(args, kwargs)
            args = tuple(given.get(x.name, _constant(x)) for x in self._signature.parameters)
        columns = []
        for take, value in zip(self._takers, args, strict=True):
            if (column := take(value)) is None:
                return None
            columns.append(column)
        return columns

    def stream(self, /, *args: object, **kwargs: object) -> Iterator[ListValue]:
        """The result in pieces of whole elements, each given as soon as it is made."""
        type_ = self._signature.result
        if not isinstance(type_, ListType):
            raise InputError(f"only a sequence or vector streams, and the result is {type_}")
        return self._pieces(self._bind(args, kwargs), type_)

    def _pieces(self, arguments: Mapping[str, object], type_: ListType) -> Iterator[ListValue]:
        with self._caller.running(self._signature, arguments, is_printed=True) as run:
            for result in pieces.top_level(run.events()):
                batches = (pieces.whole(p, type_.element) for p in pieces.inside(result))
                for batch in _whole_characters(batches) if layout.is_text(type_) else batches:
                    if layout.length(batch):
                        yield ListValue(batch, type_)

    def _bind(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        named = ((_snesl_name(name), value) for name, value in kwargs.items())
        return self._signature.bind([*((None, value) for value in args), *named])

    @property
    def __signature__(self) -> inspect.Signature:
        # SNESL lets a parameter without a default follow one with, and Python does not.
        parameters = list(map(_python_parameter, self._signature.parameters))
        return inspect.Signature(
            parameters,
            return_annotation=_Spelled(self._signature.result),
            __validate_parameters__=False,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return getitem, (Program(self._caller), self.__name__)

    def __repr__(self) -> str:
        return f"<snesl entry point {self._signature}>"


class _Spelled:
    """Shows in a signature as the language writes it."""

    def __init__(self, text: object) -> None:
        self._text = str(text)

    def __repr__(self) -> str:
        return self._text


def _constant(parameter: Parameter) -> object:
    return parameter.default.value if isinstance(parameter.default, Constant) else None


def _snesl_name(keyword: str) -> str:
    """A parameter named as a Python keyword, such as `lambda`, is also `lambda_`."""
    return keyword[:-1] if keyword.endswith("_") and iskeyword(keyword[:-1]) else keyword


def _python_parameter(parameter: Parameter) -> inspect.Parameter:
    default: object = inspect.Parameter.empty
    if isinstance(parameter.default, Constant) and isinstance(parameter.default.value, int | float):
        default = parameter.default.value
    elif parameter.default:
        default = _Spelled(parameter.default.text)
    return inspect.Parameter(
        parameter.name + "_" * iskeyword(parameter.name),
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=default,
        annotation=_Spelled(parameter.type),
    )


def _whole_characters(batches: Iterator[Column]) -> Iterator[Column]:
    """Text, cut so that no UTF-8 character lies in two pieces."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    held = b""
    for batch in batches:
        data = held + layout.as_array(batch).tobytes()
        decoder.reset()
        decoder.decode(data[-3:])
        held = decoder.getstate()[0]
        yield np.frombuffer(data, "u1", len(data) - len(held))
    yield np.frombuffer(held, "u1")

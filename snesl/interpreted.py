"""The reference interpreter as the device `interp`. It holds every value whole, as Python data."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from snesl import interpreter
from snesl.core import ir
from snesl.entries import Checked
from snesl_runtime import layout
from snesl_runtime.columns import Column, Event, Whole
from snesl_runtime.devices import INTERPRETER
from snesl_runtime.engine import Routine, Running
from snesl_runtime.options import Options
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.streamed.readings import ByteStream
from snesl_runtime.views.items import to_column
from snesl_runtime.wording import file_error

_BLOCK_BYTES = 1 << 20


class InterpreterEngine:
    device_name = INTERPRETER

    def __init__(self, checked: Checked, options: Options) -> None:
        self.options = options
        self.signatures = checked.signatures
        self._program = checked.program

    def prepare(self, name: str) -> Routine:
        return Function(self._program, name)


@dataclass(frozen=True, slots=True)
class Function:
    program: ir.Program
    name: str
    kernels: int = 0

    def settled(self, _arguments: Sequence[Argument], _is_printed: bool, /) -> Routine:
        return self

    def warnings(self, _arguments: Sequence[Argument], /) -> Sequence[str]:
        return ()

    def start(self, arguments: Sequence[Argument]) -> AbstractContextManager[Running]:
        function = self.program.functions[self.name]
        result = interpreter.run(self.program, self.name, self.values(arguments))
        return nullcontext(Finished(to_column(result, function.body.type, "result")))

    def values(
        self, arguments: Sequence[Argument], note: Callable[[int], None] = lambda _: None
    ) -> list[interpreter.Value]:
        """While a stream is read, `note` is told how many elements it has had so far."""
        values: list[interpreter.Value] = []
        pairs = zip(arguments, self.program.functions[self.name].parameters, strict=True)
        for argument, parameter in pairs:
            if isinstance(argument, BatchStream | ByteStream):
                values.append([])
                for piece in _pieces(argument):
                    note(len(values[-1]) + len(piece))
                    values[-1] += piece
            else:
                values += layout.to_python(argument, parameter.type, as_text=False)
        return values


@dataclass(frozen=True, slots=True)
class Finished:
    result: Column
    launches: int = 0
    peak_buffer_bytes: int = 0

    def collect(self) -> Column:
        return self.result

    def events(self) -> Iterator[Event]:
        yield Whole(self.result)


def _pieces(argument: BatchStream | ByteStream) -> Iterator[Sequence[object]]:
    if isinstance(argument, BatchStream):
        element = argument.element
        yield from (layout.to_python(x, element, as_text=False) for x in argument.read(element))
        return
    block = bytearray(_BLOCK_BYTES)
    try:
        while size := argument.file.readinto(block):
            yield block[:size]
    except OSError as error:
        raise file_error("read", argument.name, error) from None

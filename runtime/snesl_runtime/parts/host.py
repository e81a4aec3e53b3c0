"""One call of a split entry point: runs its stages in order, and holds their values."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import assert_never

from snesl_runtime import layout, pieces
from snesl_runtime.buffering import is_pipe
from snesl_runtime.columns import Close, Column, Event, Open, Whole
from snesl_runtime.engine import Routine, Running
from snesl_runtime.errors import RunError
from snesl_runtime.parts import stages
from snesl_runtime.parts.dividends import Numbers, numbers_of
from snesl_runtime.parts.division import Division
from snesl_runtime.parts.executor import Executor, Partial, Places, run_once
from snesl_runtime.parts.held import Held, as_read, scalar
from snesl_runtime.parts.shares import Shares, Terms
from snesl_runtime.parts.stages import Body, Call, Divided, Output, Over, Split, Stage
from snesl_runtime.plan import Plan
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.streamed.kinds import Argument
from snesl_runtime.types import Scalar, Type, is_eager

Batches = Generator[Column, None, None]


@dataclass(slots=True)
class Progress:
    """Of the latest call, for a bar on another thread."""

    parts: int = 0
    share: float | None = None


@dataclass(frozen=True, slots=True)
class Loaded:
    split: Split
    plans: Mapping[str, Plan]
    prepare: Callable[[str], Routine]  # On the host's own device.
    executor: Executor
    places: Places
    progress: Progress


class SplitRun:
    def __init__(self, loaded: Loaded, arguments: Sequence[Argument], stack: ExitStack) -> None:
        """`stack` is closed when the call ends."""
        self._loaded, self._stack = loaded, stack
        self._values = dict(zip(loaded.split.parameters, map(Held, arguments), strict=True))
        self._width, self._loops = loaded.executor.width(), 0
        self.launches = self.peak_buffer_bytes = 0
        loaded.progress.parts, loaded.progress.share = 0, None

    def collect(self) -> Column:
        if isinstance(finish := self._finish(), Call):
            with self._started(finish, self._given(finish), False) as run:
                return run.collect()
        result = self._values[finish.name]
        return result.content.whole() if isinstance(result.content, BatchStream) else result.column

    def events(self) -> Iterator[Event]:
        events = self._events()
        self._stack.callback(events.close)
        return events

    def _events(self) -> Generator[Event, None, None]:
        if isinstance(finish := self._finish(), Call):
            with self._started(finish, self._given(finish), True) as run:
                yield from run.events()
        elif isinstance(stream := self._values[finish.name].content, BatchStream):
            batches = filter(layout.length, stream.read(stream.element))
            first = next(batches, None)  # An error in it comes before anything is printed.
            yield Open()
            yield from () if first is None else [Whole(first)]
            yield from map(Whole, batches)
            yield Close()
        else:
            yield Whole(self._values[finish.name].on_host())

    def _finish(self) -> Call | Output:
        for stage in self._loaded.split.stages:
            self._run(stage)
        return self._loaded.split.finish

    def _body(self, body: Body) -> Held:
        for stage in body.stages:
            self._run(stage)
        return self._values[body.result]

    def _run(self, stage: Stage) -> None:
        values = self._values
        match stage:
            case stages.Literal():
                values[stage.name] = scalar(stage.value, stage.type.dtype)
            case stages.Pick():
                values[stage.name] = Held(layout.as_parts(values[stage.whole].column)[stage.key])
            case stages.Pack():
                values[stage.name] = Held({key: values[name].column for key, name in stage.parts})
            case stages.Single():
                found = self._once(stage.call.routine, self._given(stage.call))
                values.update(zip(stage.outputs, map(Held, found.folded), strict=True))
            case stages.Streamed():
                given = self._given(stage.call)
                self._stream(stage.output, partial(self._streamed, stage, given), given)
            case Divided():
                self._divide(stage)
            case stages.Branch():
                side = stage.then if values[stage.condition].number else stage.otherwise
                values[stage.name] = self._body(side)
            case stages.Loop():
                self._loop(stage)
            case _:
                assert_never(stage)

    def _loop(self, loop: stages.Loop) -> None:
        values, control, progress = self._values, loop.control, self._loaded.progress
        values[loop.state] = values[loop.initial]
        self._loops += 1
        if isinstance(control, Body):
            while self._body(control).number:
                values[loop.state] = self._body(loop.step)
        else:
            for element, share in self._elements(control.block):
                progress.share = share if self._loops == 1 else progress.share
                values[control.name] = element
                values[loop.state] = self._body(loop.step)
        self._loops -= 1
        values[loop.name] = values.pop(loop.state)

    def _elements(self, block: stages.Block) -> Iterator[tuple[Held, float]]:
        """Each with the share of them that comes before it."""
        given = [self._values[name] for name in block.names]
        if block.over is Over.ELEMENTS:
            elements = layout.as_lists(given[0].on_host()).values
            count = layout.length(elements)
            return ((Held(layout.sliced(elements, i, i + 1)), i / count) for i in range(count))
        type_ = block.element
        assert isinstance(type_, Scalar)
        numbers = numbers_of(block.over, given)
        count = numbers.stop - numbers.start
        return ((scalar(x, type_.dtype), i / count) for i, x in enumerate(numbers))

    def _given(self, call: Call | None, first: int = 0) -> list[Held]:
        """Its inputs, which are its parameters from `first` on."""
        if call is None:
            return []
        plan = self._loaded.plans[call.routine]
        return [as_read(self._values[x], plan, i) for i, x in enumerate(call.inputs, first)]

    def _at_home(self, given: Sequence[Held]) -> list[Argument]:
        """Only a loop has a reason to leave them on the device."""
        places = self._loaded.places
        return [places.at_home(x if self._loops else Held(x.content)) for x in given]

    def _once(self, routine: str, given: Sequence[Held]) -> Partial:
        return self._count(run_once(self._loaded.prepare(routine), self._at_home(given)))

    @contextmanager
    def _started(self, call: Call, given: Sequence[Held], is_printed: bool) -> Iterator[Running]:
        arguments = self._at_home(given)
        routine = self._loaded.prepare(call.routine).settled(arguments, is_printed)
        with routine.start(arguments) as run:
            try:
                yield run
            finally:
                self._count(Partial((), (), run.launches, run.peak_buffer_bytes))

    def _count(self, found: Partial, shares: Shares | None = None) -> Partial:
        self.launches += found.launches
        self.peak_buffer_bytes = max(self.peak_buffer_bytes, found.peak_buffer_bytes)
        for notice in found.notices:
            assert shares and shares.notify
            shares.notify(notice)
        return found

    def _stream(
        self, output: Output, batches: Callable[[], Batches], sources: Sequence[Held]
    ) -> None:
        def read(_wanted: Type) -> Iterator[Column]:
            started = batches()
            self._stack.callback(started.close)
            return started

        assert isinstance(output.type, layout.ListType)
        can_repeat = not any(is_pipe(x.content) for x in sources)
        self._values[output.name] = Held(BatchStream(output.type.element, read, can_repeat))

    def _streamed(self, stage: stages.Streamed, given: Sequence[Held]) -> Batches:
        type_ = stage.output.type
        assert isinstance(type_, layout.ListType)
        with self._started(stage.call, given, True) as run:
            for result in pieces.top_level(run.events()):
                for piece in pieces.inside(result):
                    yield layout.copied(pieces.whole(piece, type_.element))

    def _divide(self, stage: Divided) -> None:
        blocks = [[self._values[name] for name in block.names] for block in stage.blocks]
        copies = self._given(stage.part, stage.own_parameters)
        is_streamed = any(not is_eager(output.type) for output in stage.appended)
        per_place = self._loaded.executor.shares_per_place
        terms = Terms(self._width, per_place, self._loops > 0, is_streamed)
        opening = partial(self._division, stage, blocks, copies, terms)
        if is_streamed:
            sources = [x for block in blocks for x in block]
            self._stream(stage.appended[0], partial(self._appended, opening), sources)
            return
        with opening() as division:
            found = self._count(division.joined(), division.shares)
        names = (output.name for output in (*stage.folded, *stage.appended))
        self._values.update(zip(names, map(Held, (*found.folded, *found.appended)), strict=True))

    def _appended(self, opening: Callable[[], AbstractContextManager[Division]]) -> Batches:
        with opening() as division, closing(division.streamed()) as partials:
            for found in partials:
                yield layout.as_lists(self._count(found, division.shares).appended[0]).values

    @contextmanager
    def _division(
        self, stage: Divided, blocks: Sequence[Sequence[Held]], copies: Sequence[Held], terms: Terms
    ) -> Iterator[Division]:
        loaded = self._loaded

        def on_part(reach: float | None) -> None:
            loaded.progress.parts += 1
            loaded.progress.share = loaded.progress.share if terms.is_in_loop else reach

        with ExitStack() as stack:
            shares = Shares(stage, blocks, loaded.plans[stage.part.routine], terms, stack)
            others = self._given(stage.combine, 2)
            try:
                yield Division(
                    stage, shares, terms, loaded.places, loaded.prepare, copies, others, on_part
                )
            except RunError:
                if shares.is_uneven:
                    self._run_undivided(stage, blocks, copies)
                raise

    def _run_undivided(
        self, stage: Divided, blocks: Sequence[Sequence[Held]], copies: Sequence[Held]
    ) -> None:
        """For its error, which then gives the lengths of whole sequences and not of shares."""
        given: list[Held] = []
        for block, values in zip(stage.blocks, blocks, strict=True):
            numbers = Numbers(block.over, values) if block.over is Over.IOTA else None
            given += numbers.take(numbers.available) if numbers else values
        given += [scalar(0, Scalar.I64.dtype)] if stage.counts else []
        if not any(is_pipe(x.content) for x in given):
            self._once(stage.part.routine, [*given, *copies])

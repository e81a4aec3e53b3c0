"""The engine for several GPUs or a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache

from snesl_runtime import buffering
from snesl_runtime.artifact import Artifact
from snesl_runtime.buffering import is_pipe
from snesl_runtime.devices import INTERPRETER, gpu_indices
from snesl_runtime.engine import ArtifactEngine, Engine, Routine, Running
from snesl_runtime.errors import InputError, SplitWarning
from snesl_runtime.options import Options
from snesl_runtime.parts.executor import Executor
from snesl_runtime.parts.host import Loaded, Progress, SplitRun
from snesl_runtime.parts.stages import decoded
from snesl_runtime.streamed.kinds import Argument

# Gives an artifact that holds the split of an entry point, if one can be had, for an executor.
Splitter = Callable[[str, Executor], Artifact | None]


class _Note(str):
    __slots__ = ()
    category = SplitWarning


def open_engine(
    name: str,
    options: Options,
    open_whole: Callable[[Options], Engine],
    splitter: Splitter,
    has_cpu_code: bool = True,
) -> Engine:
    """`open_whole` gives the engine of one device, which runs what cannot be divided."""
    executor: Executor
    if options.cluster is None:
        from snesl_runtime.devices.cuda import open_device
        from snesl_runtime.parts.gpus import Gpus

        devices = [open_device(index) for index in gpu_indices(options.device)]
        executor, home = Gpus(devices, options), devices[0].name
        if len(devices) == 1:
            return open_whole(replace(options, device=home))
    else:
        executor, home = _cluster(options), "cpu" if has_cpu_code else options.device
    whole = open_whole(replace(options, device=home, cluster=None))
    return SplitEngine(name, whole, executor, splitter)


def artifact_engine(artifact: Artifact, name: str, options: Options) -> Engine:
    return open_engine(
        name,
        options,
        lambda own: ArtifactEngine(artifact, name, own),
        lambda entry, _: artifact if entry in artifact.splits else None,
        "cpu" in artifact.code,
    )


def _cluster(options: Options) -> Executor:
    if options.device == INTERPRETER:
        raise InputError("the interpreter runs in one place, and not on a cluster")
    if replace(options, cluster=None).is_split:
        raise InputError(
            f"each worker of a cluster uses one device, and `{options.device}` names several; "
            "start a worker for each GPU, with CUDA_VISIBLE_DEVICES set"
        )
    try:
        from snesl_runtime.parts.cluster import Cluster
    except ModuleNotFoundError as error:
        raise InputError(
            f"a cluster needs Dask ({error}); install it with `pip install 'snesl[dask]'`"
        ) from None
    return Cluster(options)


class SplitEngine:
    def __init__(self, name: str, whole: Engine, executor: Executor, splitter: Splitter) -> None:
        self._name, self._whole, self._executor, self._splitter = name, whole, executor, splitter
        self.options, self.signatures = whole.options, whole.signatures
        self.device_name = executor.name
        self.progress = Progress()

    def prepare(self, name: str) -> Routine:
        if name not in self.signatures:  # A default.
            return self._whole.prepare(name)
        whole = cache(lambda: self._whole.prepare(name))
        if not (artifact := self._splitter(name, self._executor)):
            note = (
                f"{self._name}: warning: `{name}` runs in one place: it was compiled for one "
                "device; compile it with `--split`"
            )
            return _InOnePlace(whole(), (note,))
        split = decoded(artifact.splits[name])
        if not split.stages:
            return _InOnePlace(whole(), split.warnings)
        plans = {key: x for key, x in artifact.plans.items() if key.startswith(f"{name}/")}
        home = ArtifactEngine(artifact, self._name, self.options)
        places = self._executor.load(replace(artifact, plans=plans, splits={}), self._name)
        loaded = Loaded(split, plans, home.prepare, self._executor, places, self.progress)
        return _InParts(loaded, whole, self.options.strict)


@dataclass(frozen=True, slots=True)
class _InOnePlace:
    routine: Routine
    notes: Sequence[str]

    @property
    def kernels(self) -> int:
        return self.routine.kernels

    def settled(self, arguments: Sequence[Argument], is_printed: bool) -> Routine:
        return replace(self, routine=self.routine.settled(arguments, is_printed))

    def warnings(self, arguments: Sequence[Argument]) -> Sequence[str]:
        return [*map(_Note, self.notes), *self.routine.warnings(arguments)]

    def start(self, arguments: Sequence[Argument]) -> AbstractContextManager[Running]:
        return self.routine.start(arguments)


@dataclass(frozen=True, slots=True)
class _InParts:
    loaded: Loaded
    whole: Callable[[], Routine]
    is_strict: bool

    @property
    def kernels(self) -> int:
        return sum(len(plan.kernel_steps) for plan in self.loaded.plans.values())

    def settled(self, arguments: Sequence[Argument], is_printed: bool) -> Routine:
        for number, note in self.loaded.split.reread:
            if is_pipe(arguments[number]):
                return _InOnePlace(self.whole(), (note,)).settled(arguments, is_printed)
        return self

    def warnings(self, arguments: Sequence[Argument]) -> Sequence[str]:
        plans = self.loaded.plans.values()
        findings = [x for plan in plans for x in buffering.whole_sequences(plan, ())]
        if findings and self.is_strict:
            raise buffering.refusal(findings)
        notes = [*self.loaded.split.warnings, *self.loaded.executor.warnings()]
        return [*map(_Note, notes), *(x.report("warning") for x in findings)]

    @contextmanager
    def start(self, arguments: Sequence[Argument]) -> Iterator[Running]:
        with ExitStack() as stack:
            yield SplitRun(self.loaded, arguments, stack)

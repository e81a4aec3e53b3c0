"""From source text to artifacts, through the cache. A hit imports none of the compiler's stages."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from snesl import store
from snesl.limits import MAX_SOURCE_BYTES
from snesl.phases import UNTIMED, Clock
from snesl.source import Source, source_of
from snesl.targets import Target, preparing
from snesl_runtime.artifact import SUFFIX, ZIP_MAGIC, Artifact, parse_artifact, read_program
from snesl_runtime.errors import InputError
from snesl_runtime.manifest import encode
from snesl_runtime.plan import Plan
from snesl_runtime.signature import Computed, Signature

if TYPE_CHECKING:
    from snesl.entries import Checked


def open_program(name: str, clock: Clock = UNTIMED) -> Build | Artifact:
    data = read_program(name, MAX_SOURCE_BYTES + 1)
    if name.endswith(SUFFIX) or data.startswith(ZIP_MAGIC):
        return parse_artifact(data, name)
    return Build(source_of(name, data), clock=clock)


def open_source(name: str) -> Build:
    program = open_program(name)
    if isinstance(program, Artifact):
        raise InputError(f"{name} is compiled already, and this needs source text")
    return program


def interface_of(program: Build | Artifact) -> Artifact:
    """Its signatures and its sources."""
    return program.interface if isinstance(program, Build) else program


def definitions_of(program: Build | Artifact) -> Source | None:
    """Those that an argument's expression may use."""
    return program.definitions if isinstance(program, Build) else None


def rebuilt(artifact: Artifact) -> Build:
    """From the sources that it holds, of which the first is the main one."""
    name, text = next(iter(artifact.sources.items()))
    return Build(Source(name, text, bundle=artifact.sources))


class Build:
    """A program, or an expression with the definitions that it may use."""

    def __init__(
        self, definitions: Source | None, expression: Source | None = None, clock: Clock = UNTIMED
    ) -> None:
        self.definitions = definitions
        self._expression, self._clock = expression, clock
        # Not `cached_property`: in Python 3.11 it has a lock, which a fork may leave taken.
        self._checked: Checked | None = None
        self._interface: Artifact | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """With its imports, so that the copy needs no file."""
        definitions = self.definitions and replace(self.definitions, bundle=self.interface.sources)
        return Build, (definitions, self._expression)

    @property
    def checked(self) -> Checked:
        if self._checked is None:
            with self._clock("check"):
                self._checked = self._check()
        return self._checked

    def _check(self) -> Checked:
        from snesl import frontend
        from snesl.entries import describe_entries

        if self._expression:
            return describe_entries(frontend.check_expression(self._expression, self.definitions))
        assert self.definitions, "there is nothing to build"
        return describe_entries(frontend.check_source(self.definitions, self._clock))

    @property
    def interface(self) -> Artifact:
        """The signatures and the imported files, with no code. Only a sound program has one."""
        self._interface = self._interface or self._find_interface()
        return self._interface

    def _find_interface(self) -> Artifact:
        key = store.key_of("interface", *self._given())
        cached = store.fetch(key)
        if cached and all(self._is_current(*source) for source in cached.sources.items()):
            return cached
        interface = Artifact(self._imports(), self.checked.signatures)
        store.keep(key, interface)
        return interface

    def routine(self, name: str, target: Target) -> Artifact:
        """The plan and the code of one entry point or computed default."""
        return self._cached(["routine", name], [target], lambda: self._compile([name], [target]))

    def split(self, entry: str, targets: Sequence[Target]) -> Artifact:
        """The split of one entry point, with the plans and the code of its routines."""
        return self._cached(["split", entry], targets, lambda: self._compile([], targets, [entry]))

    def _cached(
        self, what: Sequence[str], targets: Sequence[Target], make: Callable[[], Artifact]
    ) -> Artifact:
        texts = chain(self._given(), *self.interface.sources.items())
        key = store.key_of(*what, *(target.fingerprint() for target in targets), *texts)
        if cached := store.fetch(key):
            return cached
        with preparing(targets):
            if self._imports() != self.interface.sources:  # Its code might not fit the signature.
                raise InputError(
                    "an import has changed since the program was loaded; load it again"
                )
            artifact = make()
        store.keep(key, artifact)
        return artifact

    def plans(self) -> Mapping[str, Plan]:
        """Those of all the entry points, with no code."""
        key = store.key_of("plans", *chain(self._given(), *self.interface.sources.items()))
        if not (artifact := store.fetch(key)):
            artifact = self._compile(_routines(self.interface.signatures.values()), [])
            store.keep(key, artifact)
        return artifact.plans

    def artifact(
        self, entries: Sequence[str], targets: Sequence[Target], has_splits: bool = False
    ) -> Artifact:
        """Everything that a `.snx` holds."""
        signatures = {name: self.checked.signatures[name] for name in entries}
        compiled = self._compile(
            _routines(signatures.values()), targets, entries if has_splits else ()
        )
        sources = {source.name: source.text for source in self.checked.program.sources}
        return replace(compiled, sources=sources, signatures=signatures)

    def _compile(
        self, routines: Sequence[str], targets: Sequence[Target], to_split: Sequence[str] = ()
    ) -> Artifact:
        program, splits = self.checked.program, {}
        with self._clock("flatten"):
            from snesl.pipeline import lower

            for entry in to_split:
                from snesl.split import split_entry

                parts = split_entry(program, entry)
                program, routines = parts.program, [*routines, *parts.routines]
                splits[entry] = encode(parts.split)
            lowered = lower(program, routines)
        with self._clock("native compile"):
            code = {target.name: target.build(lowered.kernels) for target in targets if routines}
        return Artifact(plans=lowered.plans, code=code, splits=splits)

    def _given(self) -> Iterable[str]:
        for source in (self.definitions, self._expression):
            yield from (source.name, source.text) if source else ("", "")

    def _imports(self) -> dict[str, str]:
        given = (self.definitions, self._expression)
        return {s.name: s.text for s in self.checked.program.sources if s not in given}

    def _is_current(self, name: str, text: str) -> bool:
        try:
            return self.definitions is not None and self.definitions.imported(name).text == text
        except OSError:
            return False


def _routines(signatures: Iterable[Signature]) -> list[str]:
    names = []
    for signature in signatures:
        defaults = (parameter.default for parameter in signature.parameters)
        names += [signature.name, *(d.routine for d in defaults if isinstance(d, Computed))]
    return names

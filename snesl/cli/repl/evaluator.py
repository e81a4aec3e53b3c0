"""What the REPL does with each entry."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from os.path import expanduser
from typing import Any, NamedTuple

from snesl.build import Build
from snesl.cli.destination import print_lines
from snesl.cli.messages import report
from snesl.cli.repl.entries import first_word, is_definition, is_unfinished, split_command
from snesl.cli.repl.printing import print_value
from snesl.entries import Checked
from snesl.figures import in_seconds
from snesl.frontend import EXPRESSION
from snesl.prelude import Prelude
from snesl.session import Change, Key, Session
from snesl.source import Source
from snesl.typecheck.builtins import BUILTINS
from snesl_runtime.errors import CompileError, InputError
from snesl_runtime.options import Options, checked_options
from snesl_runtime.wording import choices, in_bytes, quoted, shortened

SETTINGS = ("device", "chunk", "threads", "memory")
_WIDTH = 160  # Of a line about a definition.
_KEYS = """
Enter runs an entry once it is whole, or after an empty line. Alt-Enter adds a
line. Tab completes, Up and Ctrl-R recall, Ctrl-C stops, and Ctrl-D leaves."""


class Command(NamedTuple):
    takes: str  # In brackets if it may be left out.
    meaning: str
    run: Callable[[str], None]


class Evaluator:
    def __init__(self, flags: Mapping[str, Any], cuts_values: bool) -> None:
        self._flags, self._cuts_values = flags, cuts_values
        self._options: Options = checked_options(**flags)
        self.session, self.has_quit = Session(), False
        # Where a short form fits several, the first wins.
        self.commands = {
            "type": Command("EXPR", "its type, or a function's signature", self._type),
            "load": Command("FILE", "take in its definitions", self.load),
            "cost": Command("EXPR", "its work, steps and space", self._cost),
            "explain": Command("EXPR", "its kernels, and which sequences wait", self._explain),
            "time": Command("EXPR", "run it, and say what that took", self._time),
            "set": Command("[NAME VALUE]", f"show or change {', '.join(SETTINGS)}", self._set),
            "show": Command("", "the definitions so far, as a program", self._show),
            "reset": Command("", "forget them", self._reset),
            "help": Command("[NAME]", "this list, or what a function does", self._help),
            "quit": Command("", "leave", self._quit),
        }

    def take(self, entry: str) -> None:
        if command := split_command(entry):
            self._obey(*command)
        elif is_definition(entry):
            self._announce(self.session.define(entry.rstrip()))
        elif entry.strip() in ("exit", "quit", "help") and not self._about(entry.strip()):
            self._obey("help" if "help" in entry else "quit", "")
        elif re.fullmatch(r"\s*let\b[^;]*", entry) and _lacks_only_a_body(entry):
            raise InputError("a `let` needs `in`; to keep a value, write `const name = ...`")
        elif first_word(entry):
            print_value(self._build(entry), self._options, self._cuts_values)

    def _obey(self, word: str, rest: str) -> None:
        word = "help" if word in ("", "?") else word
        name = next((name for name in self.commands if name.startswith(word)), None)
        if name is None:
            known = [f":{name}" for name in self.commands]
            raise InputError(f"no command `:{word}`; {choices('commands', f':{word}', known)}")
        takes = self.commands[name].takes
        if bool(rest) != bool(takes) and not takes.startswith("["):
            raise InputError(f"it is written `{f':{name} {takes}'.rstrip()}`")
        self.commands[name].run(rest)

    def load(self, name: str) -> None:
        is_quoted = len(name) > 1 and name[0] == name[-1] and name[0] in "'\""
        self._announce(self.session.load(expanduser(name[1:-1] if is_quoted else name)))  # noqa: PTH111

    def _announce(self, change: Change) -> None:
        definitions = self.session.definitions()
        print_lines([self._summary(key, definitions[key]) for key in change.defined])
        if change.dropped:
            report(f"dropped, as they no longer fit: {quoted(x.name for x in change.dropped)}")

    def _summary(self, key: Key, text: str) -> str:
        if key.space == "value" and key.name in self.session.signatures:
            return shortened(str(self.session.signatures[key.name]), _WIDTH)
        return heading(text)

    def _build(self, expression: str) -> Build:
        return Build(self.session.source, Source(EXPRESSION, expression.rstrip()))

    def _subject(self, text: str) -> tuple[Checked, str]:
        """An expression, or an entry point by its name."""
        if text in self.session.signatures:
            return Build(self.session.source).checked, text
        return self._build(text).checked, EXPRESSION

    def _about(self, name: str) -> str | None:
        """The definition of a name, or else what the prelude says of it."""
        own = [text for key, text in self.session.definitions().items() if key.name == name]
        if own:
            return "\n".join(own)
        usage = Prelude().usage(name)
        if usage is None and name in BUILTINS and not name.startswith("_"):
            return f"`{name}` is built in"
        return usage

    def _type(self, text: str) -> None:
        try:
            checked, name = self._subject(text)
        except CompileError:
            if (about := self._about(text)) is None:
                raise
            print_lines([heading(about)])  # A generic function has no one type.
            return
        signature = checked.signatures[name]
        print_lines([str(signature.result if name == EXPRESSION else signature)])

    def _cost(self, text: str) -> None:
        from snesl import cost

        checked, name = self._subject(text)
        checked.signatures[name].bind(())
        print_lines([cost.render(cost.measure(checked, name, {}, self._options, report))])

    def _explain(self, text: str) -> None:
        from snesl import explain

        print_lines([explain.as_text(explain.explain(*self._subject(text)))])

    def _time(self, text: str) -> None:
        stats = print_value(self._build(text), self._options, self._cuts_values)
        times = [in_seconds(stats[key]) for key in ("run_seconds", "compile_seconds")]
        print_lines(
            [
                f"run {times[0]} on {stats['device']}, compile {times[1]}, "
                f"launches {stats['launches']:,}, buffers {in_bytes(stats['peak_buffer_bytes'])}"
            ]
        )

    def _set(self, text: str) -> None:
        name, _, value = " ".join(text.replace("=", " ").split()).partition(" ")
        if name and name not in SETTINGS:
            raise InputError(f"no setting `{name}`; {choices('settings', name, SETTINGS)}")
        if value:
            flags = {**self._flags, name: None if value == "auto" else value}
            self._flags, self._options = flags, checked_options(**flags)
        else:
            print_lines([f"{x} {self._flags[x] or 'auto'}" for x in ([name] if name else SETTINGS)])

    def _show(self, _: str) -> None:
        print_lines(self.session.text.splitlines())

    def _reset(self, _: str) -> None:
        self.session = Session()

    def _help(self, name: str) -> None:
        if name and (about := self._about(name)):
            print_lines([about])
            return
        if name and name.removeprefix(":") not in self.commands:
            raise InputError(f"nothing is called `{name}`; Tab lists the names")
        rows = [f"{f':{word} {x.takes}':20}{x.meaning}" for word, x in self.commands.items()]
        print_lines(
            ["Enter an expression, or a function, const, type or import.", "", *rows, _KEYS]
        )

    def _quit(self, _: str) -> None:
        self.has_quit = True


def heading(definition: str) -> str:
    """Its start, on one line."""
    return shortened(" ".join(re.sub(r"(?m)^\s*--.*", "", definition).split()), _WIDTH)


def _lacks_only_a_body(entry: str) -> bool:
    return is_unfinished(entry) and not is_unfinished(f"{entry}\nin 0")

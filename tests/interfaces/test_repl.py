"""`snesl repl`: what it does with entries, and how it behaves on a terminal."""

import io
import sys
from pathlib import Path

import pytest

from snesl.cli.repl.entries import is_unfinished
from tests.interfaces.terminal import ALT_ENTER, CTRL_C, CTRL_D, ENTER, TAB, UP, Terminal


@pytest.fixture
def repl(cli, monkeypatch):
    def run(script, *words):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(script.encode())))
        status, out, err = cli("repl", "--device", "interp", *words)
        assert status == 0
        assert "internal error" not in err
        return out.splitlines(), err

    return run


@pytest.mark.parametrize(
    "entry", ["1 +", "sum({i : i in", "let a = 1;", "function f(x) = -- soon", ":t (1,", "type P ="]
)
def test_an_entry_that_stops_too_soon_goes_on(entry):
    assert is_unfinished(entry)


@pytest.mark.parametrize("entry", ["", "-- (", "1 + )", '"(', "const a = 1", ":load (", ":type"])
def test_a_whole_or_hopeless_entry_does_not(entry):
    assert not is_unfinished(entry)


def test_entries_over_several_lines(repl):
    script = "function f(n: int) =\n  sum(&n)\n  + 1\nconst K = 3\n{f(n) : n in\n{K, 4}}\n'a'"
    assert repl(script) == (["f(n: int): int", "const K = 3", "{4, 7}", "'a'"], "")


def test_a_definition_goes_on_past_comments_and_empty_lines(repl):
    f, g = "function f() =\n  1\n-- And so:\n  + 2\n", "function g() =\n  let y = 4\n\n  in y\n"
    out, err = repl(f"{f}{g}\n  f() + g()\nconst a = 1\n-- No more.\na")
    assert (out, err) == (["f(): int", "g(): int", "7", "const a = 1", "1"], "")


def test_help_prefers_a_definition_to_a_command_of_its_name(repl):
    assert repl("const cost = 1\n:help cost")[0] == ["const cost = 1"] * 2


@pytest.mark.parametrize(
    ("entry", "message"),
    [(":load a\0b", "is no file name"), ("let (a, b) = (1, 2)", "write `const name = ...`")],
)
def test_an_odd_entry_gets_advice(repl, entry, message):
    assert message in repl(entry)[1]


def test_errors_are_located_in_their_entry_and_change_nothing(repl):
    out, err = repl("const a = 1\nconst b = 2\nconst a: int =\n T\n1 / (a - 1)\n1 + )\n(1,\n\na\n")
    assert out == ["const a = 1", "const b = 2", "1"]
    for message in ("<session>:2:2: error", "division by zero", "found `)`", "the text ends here"):
        assert message in err


def test_a_new_definition_takes_the_place_of_the_old(repl):
    start = "function g(x) = x\nfunction f(n: int) = g(n)\nfunction h() = f(1)\n"
    out, err = repl(f"{start}function g(x) = 2 * x\nh()\nfunction g(x, y) = x\n:show\n")
    assert out[-3:] == ["2", "function g(x, y) = x", "function g(x, y) = x"]
    assert err.endswith("dropped, as they no longer fit: `f` and `h`\n")


def test_loaded_files_can_be_overridden_and_keep_their_names_in_errors(repl):
    Path("lib").mkdir()
    Path("lib/base.snesl").write_text("function inverse(n: int) = 60 / n")
    Path('lib/a "1".snesl').write_text(
        'import "base.snesl"\nconst K = 2 -- function\n-- About main.\nfunction main() = inverse(K)'
    )
    Path("b.snesl").write_text("function main() = 7")
    script = "main()\nconst K = 3\nmain()\n:load b.snesl\nmain()\ninverse(0)\n:load none\n"
    script += "function inverse(n: int) = 0\ninverse(0)"
    out, err = repl(script, 'lib/a "1".snesl')
    assert [line for line in out if line.isdigit()] == ["30", "20", "7", "0"]
    assert "lib/base.snesl:1:" in err
    assert "cannot read none" in err


def test_files_that_share_an_import_stay_imports(repl):
    Path("base.snesl").write_text("const K = 2")
    for name in "ab":
        Path(f"{name}.snesl").write_text(f'import "base.snesl"\nconst {name} = K')
    out, err = repl(":load a.snesl\n:load b.snesl\n:load a.snesl\na + b + K\n:show")
    assert (out[-3:], err) == (["6", 'import "b.snesl"', 'import "a.snesl"'], "")


@pytest.mark.parametrize(
    ("entry", "answer"),
    [
        (":type {f(n) > 1 : n in &3}", "{bool}"),
        (":t f", "f(n: int = 9): int"),
        (":type pi", "float"),
        (":type zip", "`zip(s, t)` is"),
        (":cost f(100)", "sequential space"),
        (":cost f", "sequential space"),
        (":explain f", "function f(n: int = 9)"),
        (":explain let s = &9 in (count(s), s)", "Kernels"),
        (":time f(4)", "6\nrun "),
        (":set chunk 2^4\n:set chunk x\n:set chunk", "chunk 2^4"),
        (":help", ":explain EXPR"),
        (":help tab", "`tab"),
        (":reset\n:t f", "unknown name `f`"),
        (":lod x", "did you mean `:load`?"),
        (":load", "`:load FILE`"),
        ("let x = 1\n", "const name"),
    ],
)
def test_commands(repl, entry, answer):
    out, err = repl(f"function f(n: int = 9) = sum(&n)\n{entry}\n:quit\n777")
    assert answer in "\n".join([*out[1:], err])
    assert "777" not in out


def test_on_a_terminal(folder):
    Path("shapes.snesl").write_text("function area(r: float) = pi * r * r")
    state = {"XDG_STATE_HOME": str(folder / "state")}
    with Terminal("repl", "--device", "interp", **state) as terminal:
        terminal.wait_for("^snesl>")
        terminal.press("function triangle(n: int) =", ENTER, "sum(&n)", ALT_ENTER, "+ n", ENTER)
        terminal.wait_for(r"\.>   sum\(&n\)\n  \.\.\.>   \+ n\ntriangle\(n: int\): int\nsnesl>\Z")
        assert (terminal.colour_of("function"), terminal.colour_of("sum")) == ("magenta", "blue")
        terminal.press("tria", TAB)
        terminal.wait_for(r"^snesl> triangle\Z")
        terminal.press("(100)", ENTER)
        terminal.wait_for(r"^5050\nsnesl>\Z")
        terminal.press("triangle(T)", ENTER)
        terminal.wait_for(r"error: (.*\n)+snesl>\Z")
        terminal.press("never run", CTRL_C, ":load sh", TAB)
        terminal.wait_for(r"^snesl> :load shapes\.snesl\Z")
        terminal.press(ENTER)
        terminal.wait_for(r"^area\(r: float\): float\nsnesl>\Z")
        terminal.press("&2000", ENTER)
        terminal.wait_for(r"^\.\.\. cut after 4 KiB.*\nsnesl>\Z")

        terminal.press(":set device cpu", ENTER)
        terminal.wait_for(r"cpu\nsnesl>\Z")
        terminal.press(":set threads 1", ENTER)
        terminal.wait_for(r"threads 1\nsnesl>\Z")
        terminal.press("sum({sqrt(float(i)) : i in &10^13})", ENTER)
        terminal.wait_for(r"░ +0%  0:\d\d  \S+ elements  \S+/s  [\d:]+( days)? left\Z")
        terminal.press(CTRL_C)
        terminal.wait_for(r"10\^13}\)\ninterrupted\nsnesl>\Z")
        terminal.press(":type triangle(1)", ENTER)
        terminal.wait_for(r"^int\nsnesl>\Z")
        terminal.press(CTRL_D)
        assert terminal.wait_for_exit() == 0

    with Terminal("repl", NO_COLOR="1", **state) as terminal:
        terminal.wait_for("^snesl>")
        terminal.press("if ")
        terminal.wait_for("^snesl> if")
        assert terminal.colour_of("if") == "default"
        terminal.press("\x15", UP)
        terminal.wait_for(r"^snesl> :type triangle\(1\)\Z")

import json
from pathlib import Path

import numpy as np
import pytest

PAIR = "function main(a: int, b: float = 0.5) = (a, b)"


def identity(type_):
    return f"const K = 21\nfunction main(x: {type_}) = x"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["1"], "(1, 0.5)"),
        (["-3", "-1e-3"], "(-3, -0.001)"),
        (["b=2", "7"], "(7, 2.0)"),
        (["--format=json", "a=-2^4", "--chunk", "2^3"], "[-16, 0.5]"),
        (["--", "-1", "-pi / pi"], "(-1, -1.0)"),
        (["3e10", "2^-1"], "(30000000000, 0.5)"),
    ],
)
def test_arguments_by_position_and_name(interpret, words, expected):
    assert interpret(PAIR, *words) == (0, expected + "\n", "")


@pytest.mark.parametrize(
    ("type_", "word", "expected"),
    [
        ("int", "2 * K", "42"),
        ("u8", "0xff", "255"),
        ("{{int}}", "[[1], []]", "{{1}, {}}"),
        ("{int}", "&3", "{0, 1, 2}"),
        ("(a: bool, b: char)", "(b: 'x', a: true)", "(a: T, b: 'x')"),
        ("[char]", "x + y=[1]", "x + y=[1]"),
        ("[char]", "y=1", "y=1"),
        ("{char}", r'"a\tb"', "a\tb"),
    ],
)
def test_constant_arguments(interpret, type_, word, expected):
    assert interpret(identity(type_), word) == (0, expected + "\n", "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "missing an argument for `a`\n  in the call of main(a: int, b: float = 0.5)"),
        (["1", "2", "3"], "too many arguments for 2 parameters"),
        (["1", "a=2"], "`a` is given twice"),
        (["1", "bb=2"], "no parameter `bb`; did you mean `b`?"),
        (["1.5"], "`a: int`: `1.5` is neither a file nor a constant of that type\n<a>:1:1: error"),
        (["1 / 0"], "division by zero"),
        (["2^64"], "18446744073709551616 does not fit int"),
        (["-", "-"], "standard input is read once"),
        (["1", "--entry", "mian"], "did you mean `main`?"),
        (["1", "--chunk", "0"], "chunk must be from 1"),
        (["1", "--chunk", "big"], "chunk must be a whole number"),
        (["1", "--threads", "-2"], "threads must be from 1"),
        (["1", "--chunk", "2^33"], "chunk must be from 1 to 4294967296"),
        (["1", "--threads", "1025"], "threads must be from 1 to 1024"),
        (["1", "--device", "gpu"], "no device `gpu`"),
        (["1", "--device", "cuda:0,0"], "names one GPU twice"),
        (["1", "--format", "xml"], "'xml' is not one of"),
        (["1", "--chunck", "1"], "--chunk"),
        (["1", "--cluster=local:0"], "`local:N` starts N workers, from 1 to 1024"),
        (["1", "--memory=2Q"], "memory must be a size above 0, such as 512M or 2G: got '2Q'"),
        (["@*.txt"], "no file matches *.txt"),
        (["1", "--chunk"], "needs a value"),
        (["1", "-o", "out.xlsx"], "does not write .xlsx files"),
        (["1", "-o", "nowhere/out.json"], "cannot write nowhere/out.json: no such file"),
        (["1", "-o", "p.snesl", "--format", "text"], "would overwrite the program"),
        (["1", "-o", "a" * 300 + ".txt"], "file name too long"),
    ],
)
def test_bad_usage(interpret, words, message):
    status, out, err = interpret(PAIR, *words)
    assert (status, out) == (2, "")
    assert message in err


def test_an_empty_name_is_not_the_working_folder(interpret, cli):
    refusal = (2, "", "snesl: error: a file's name is empty\n")
    assert interpret(identity("{char}"), "@") == refusal
    assert cli("check", "--type-of", "") == refusal


def test_stats_stay_out_of_the_result_where_standard_error_is_closed(interpret, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.stderr", None)
        assert interpret(identity("int"), "1", "--stats").out == "1\n"


def test_files_as_text(interpret):
    Path("1").write_bytes(b"caf\xe9\n")
    Path("empty").touch()
    assert interpret(identity("{char}"), "1").out == "caf\udce9\n"
    assert interpret(identity("[char]"), "@1").out == "caf\udce9\n"
    assert interpret(identity("[char]"), "1").out == "1\n"
    assert interpret(identity("{char}"), "empty", "--format", "json").out == '""\n'


@pytest.mark.parametrize(
    ("type_", "array", "expected"),
    [
        ("float", np.float32(0.5), 0.5),
        ("{i8}", np.arange(3), [0, 1, 2]),
        ("{int}", np.zeros(0, int), []),
        ("[[float]]", np.arange(4, dtype=">f4").reshape(2, 2).T, [[0, 2], [1, 3]]),
        ("{(b: int)}", np.array([(1, 2)], [("α", "f4"), ("B", "i4")]), [{"b": 2}]),  # noqa: RUF001
    ],
)
@pytest.mark.filterwarnings("ignore:Stored array in format 3")
def test_npy_files(interpret, type_, array, expected):
    np.save("a.npy", array)
    assert json.loads(interpret(identity(type_), "a.npy", "--format", "json").out) == expected


@pytest.fixture
def bad_files(folder):
    np.save("good.npy", np.array([1, 300]))
    np.save("objects.npy", np.array([None]))
    np.savez("many.npz", np.arange(3))
    good = Path("good.npy").read_bytes()
    Path("short.npy").write_bytes(good[:-1])
    Path("long.npy").write_bytes(good * 2)
    Path("header.npy").write_bytes(good.replace(b"(2,)", b"(2,["))
    Path("empty.npy").touch()


@pytest.mark.parametrize(
    ("type_", "name", "message"),
    [
        ("{u8}", "good.npy", "`x: {u8}` (good.npy) at x[1]: 300 does not fit u8"),
        ("int", "good.npy", "found an array of int64 with shape (2,)"),
        ("{int}", "absent.npy", "cannot read absent.npy: no such file"),
        ("int", ".", "files, and this takes one"),
        ("{int}", "short.npy", "promises 16 bytes of data (shape (2,)), and it has 15"),
        ("{int}", "long.npy", "long.npy is more than one array"),
        ("{int}", "header.npy", "header.npy is damaged"),
        ("{int}", "objects.npy", "pickled Python objects"),
        ("{int}", "empty.npy", "empty.npy is empty"),
        ("{int}", "many.npz", "many.npz is a zip archive"),
    ],
)
def test_bad_files(interpret, bad_files, type_, name, message):
    status, out, err = interpret(identity(type_), name)
    assert (status, out) == (2, "")
    assert message in err


def test_the_output_format_comes_from_the_ending(interpret):
    assert interpret(identity("{int}"), "[1, 2]", "-o", "out.json") == (0, "", "")
    assert Path("out.json").read_text() == "[1, 2]\n"
    interpret(identity("{int}"), "[1, 2]", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [1, 2]


def test_a_type_that_does_not_fit_the_format_is_refused_before_running(interpret):
    status, _, err = interpret("function main() = {{{1 / 0}}}", "-o", "out.csv")
    assert status == 2
    assert "{{{int}}} cannot be written as csv" in err


def test_a_full_disk(interpret):
    status, _, err = interpret(PAIR, "1", "-o", "/dev/full")
    assert (status, err) == (2, "snesl: error: cannot write /dev/full: no space left on device\n")


def test_errors_in_the_program(cli):
    Path("p.snesl").write_text("function main(n: int) =\n  n + nn\n")
    for command in ("run", "check", "compile"):
        status, out, err = cli(command, "p.snesl")
        assert (status, out) == (1, "")
        assert err.startswith("p.snesl:2:7: error: ")
    assert sorted(path.name for path in Path().iterdir()) == ["p.snesl"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "has no entry point"), ("function f() = 1", "choose `f` with --entry")],
)
def test_no_main(interpret, text, message):
    status, _, err = interpret(text)
    assert status == 2
    assert message in err


def test_a_missing_program(cli):
    message = "snesl: error: cannot read p.snesl: no such file or directory\n"
    assert cli("run", "p.snesl") == (2, "", message)


def test_eval_with_definitions(cli):
    Path("defs.snesl").write_text("function twice(x) = x + x")
    assert cli("eval", "-twice(2)", "--load", "defs.snesl", "--device", "interp") == (0, "-4\n", "")


def test_a_default_fails_only_where_it_is_used(interpret):
    text = "function main(n: int = 1 / 0) = n"
    assert interpret(text, "4") == (0, "4\n", "")
    assert interpret(text).status == 3


def test_an_unexpected_exception_is_an_internal_error(interpret, monkeypatch):
    monkeypatch.setattr("snesl.interpreter.run", lambda *_: {}["oops"])
    monkeypatch.delenv("SNESL_DEBUG", raising=False)
    status, _, err = interpret(PAIR, "1")
    assert status == 70
    assert err.startswith("snesl: error: internal error: KeyError: 'oops'\n")
    monkeypatch.setenv("SNESL_DEBUG", "1")
    with pytest.raises(KeyError):
        interpret(PAIR, "1")


@pytest.mark.parametrize(
    ("stage", "mark"),
    [("core", "main"), ("stream", "log"), ("kernels", "log"), ("cpp", "#include")],
)
def test_emit_prints_and_builds_nothing(cli, stage, mark):
    Path("p.snesl").write_text("function main(n: int) = sum({log(float(i)) : i in &n})")
    status, out, _ = cli("compile", "p.snesl", "--emit", stage)
    assert status == 0
    assert mark in out
    assert not Path("p.snx").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--target", "cpu,gpu"], "no target `gpu`"),
        (["--arch", "90"], "`90` is no GPU architecture"),
        (["--target", "cpu", "--arch", "sm_90"], "--arch is for the target cuda"),
        (["--entry", "other"], "no entry point `other`"),
    ],
)
def test_bad_compile_options(cli, words, message):
    Path("p.snesl").write_text(PAIR)
    status, _, err = cli("compile", "p.snesl", *words)
    assert status == 2
    assert message in err


def test_help_and_version(cli):
    assert "name=ARG" in cli("run", "--help").out
    assert cli("--version").out.startswith("snesl 0.")


@pytest.mark.parametrize(
    ("word", "message"),
    [("explan", "No such command"), ("p.snesl", "`snesl run p.snesl`")],
)
def test_a_word_that_is_no_command(cli, word, message):
    status, _, err = cli(word)
    assert status == 2
    assert message in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["eval", "1", "--load", "p.snesl", "-o", "p.snesl", "--format", "text"], "overwrite"),
        (["compile", "p.snesl", "-o", "-"], "not to standard output"),
    ],
)
def test_output_goes_to_no_unintended_file(cli, words, message):
    Path("p.snesl").write_text(PAIR)
    status, _, err = cli(*words)
    assert (status, message in err) == (2, True)
    assert [path.read_text() for path in Path().iterdir()] == [PAIR]

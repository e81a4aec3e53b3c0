"""What the README and docs/ name exists: pages, headings, files, modules, targets and options."""

import os
import pkgutil
import re
from functools import cache
from itertools import pairwise

import pytest

from snesl import limits
from snesl.cli.commands import snesl
from snesl_runtime.nodes import calls
from tests.interfaces.test_manuals import PAGES as RUN_PAGES
from tests.interfaces.test_manuals import ROOT

PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
SOURCE_FOLDERS = ("benchmarks", "docs", "mk", "programs", "runtime", "snesl", "tests", "tools")
MADE_BY_EXAMPLES = r"(build|dist|logs)/.*|.*\.snx"
MAKEFILES = "\n".join(path.read_text() for path in (ROOT / "Makefile", *ROOT.glob("mk/*.mk")))
OPTIONS = {
    name: {"--help"}.union(*(x.opts for x in command.params if x.opts[0].startswith("-")))
    for name, command in snesl.commands.items()
}


@cache
def source_paths():
    found = []
    for top in SOURCE_FOLDERS:
        for folder, folders, files in os.walk(ROOT / top):
            folders[:] = [x for x in folders if x != "__pycache__"]
            found += [folder, *(f"{folder}/{name}" for name in files)]
    return found


def code_of(text):
    """Each inline span of code, and each command of a shell block."""
    parts = re.split(r"(?m)^```(.*)\n", text)
    found = re.findall(r"`([^`]+)`", "".join(parts[::4]))
    for language, block in list(pairwise(parts))[1::4]:
        if language in ("", "sh"):
            found += [line.partition(" #")[0] for line in block.splitlines()]
        elif language == "console":
            found += re.findall(r"(?m)^\$ (.*)", block)
    return found


def anchors_of(text):
    headings = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings}


def broken_links(page):
    for file, anchor in re.findall(r"\]\((?!https:)([\w./-]*)#?([\w-]*)\)", PAGES[page]):
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors_of(target.read_text("utf-8"))):
            yield f"{file}#{anchor}"


def exists(ending):
    return any(path.endswith(f"/{ending}") for path in source_paths())


def missing_paths(page):
    for word in " ".join(code_of(PAGES[page])).split():
        is_path = re.fullmatch(r"[a-z_]{2,}/[\w./-]*|\w+\.(py|hpp|cuh|cpp)", word)
        if is_path and not re.fullmatch(MADE_BY_EXAMPLES, word) and not exists(word.rstrip("/")):
            yield word


def missing_modules(page):
    names = r"(?<![\w/.])(?:snesl|snesl_runtime|tools|benchmarks)(?:\.[a-z_]+)+\b(?![A-Z/])"
    for name in re.findall(names, " ".join(code_of(PAGES[page]))):
        module = name.replace(".", "/")
        if not (exists(module) or exists(f"{module}.py")):
            try:
                pkgutil.resolve_name(name)
            except (ImportError, AttributeError):
                yield name


def missing_targets(page):
    targets = " ".join(re.findall(r"(?m)^([\w -]+):(?!=)", MAKEFILES)).split()
    for code in code_of(PAGES[page]):
        if call := re.search(r"(?:^| )make (\S+)(.*)", code):
            yield from {call[1]} - {*targets}
            yield from (x for x in re.findall(r"(\w+)=", call[2]) if f"$({x})" not in MAKEFILES)


def missing_options(page):
    for code in code_of(PAGES[page]):
        for command, words in re.findall(r"(?:^| )snesl ([a-z]+)((?:'[^']*'|[^|&'])*)", code):
            given = re.findall(r" (--[a-z-]+|-[a-z])\b", re.sub(r"'[^']*'", "", words))
            yield from {command} - {*OPTIONS} or {*given} - OPTIONS[command]


@pytest.mark.parametrize(
    "missing", [broken_links, missing_paths, missing_modules, missing_targets, missing_options]
)
def test_what_a_page_names_exists(missing):
    assert [(page, name) for page in PAGES for name in missing(page)] == []


@pytest.mark.parametrize(
    ("missing", "text", "expected"),
    [
        (broken_links, "[a](no.md) [b](cost.md#no) [c](cost.md#explain)", ["no.md#", "cost.md#no"]),
        (missing_paths, "`fuse/ir.py` `fuse/no.py` `no.hpp` `build/a`", ["fuse/no.py", "no.hpp"]),
        (missing_modules, "`snesl.fuse` `snesl.ragged` `snesl.no`", ["snesl.no"]),
        (missing_targets, "```sh\nmake no\nmake fuzz SEED=1 NO=2\n```\n", ["no", "NO"]),
        (missing_options, "`snesl no` `snesl check a --strict --chunk 4`", ["no", "--chunk"]),
    ],
)
def test_a_wrong_name_is_found(monkeypatch, missing, text, expected):
    monkeypatch.setitem(PAGES, "docs/new.md", text)
    assert list(missing("docs/new.md")) == expected


def test_each_option_is_in_the_manual():
    words = set(re.findall(r"--?[a-z][a-z-]*", "".join(PAGES.values())))
    assert set().union(*OPTIONS.values()) - words == set()


def test_the_readme_lists_each_page():
    assert [x for x in PAGES if f"]({x}) |" not in PAGES["README.md"]] == ["README.md"]


def test_each_session_is_on_a_page_that_is_run():
    with_sessions = {x for x, text in PAGES.items() if re.search("```(console|pycon)", text)}
    assert with_sessions - {*RUN_PAGES} == {"docs/tuning.md", "docs/tutorial.md"}


@pytest.mark.parametrize(
    ("row", "limit"),
    [
        ("one source file", f"{limits.MAX_SOURCE_BYTES >> 20} MiB"),
        ("syntax errors", f"{limits.MAX_ERRORS:,}"),
        ("nesting of expressions", f"{limits.MAX_NESTING:,}"),
        ("parts of one type", f"{limits.MAX_TYPE_SIZE:,} and {limits.MAX_TYPE_DEPTH:,}"),
        ("a chain of calls", f"{limits.MAX_INFERENCE_DEPTH:,}"),
        ("functions, once", f"{limits.MAX_SPECIALISATIONS:,}"),
        ("calls of functions", f"{limits.MAX_INLINED_CALLS:,}"),
        ("operations", f"{limits.MAX_OPERATIONS:,}"),
        ("kernels", f"{limits.MAX_KERNELS:,}"),
        ("depth of a recursion in scalar code", f"{limits.MAX_CALL_DEPTH:,}"),
        ("depth of a recursion that", f"{calls.MAX_DEPTH:,}"),
    ],
)
def test_the_stated_limits_are_the_real_ones(row, limit):
    assert re.findall(rf"(?m)^\| {row}[^|]*\| ([^|]*) \|", PAGES["docs/limits.md"]) == [limit]

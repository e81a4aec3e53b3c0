"""`snesl explain`: the classes that it gives, its text and its drawings."""

import ast
import shutil
import subprocess
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest

from snesl.build import Build, open_source
from snesl.explain import as_dot, as_svg, as_text, explain
from snesl.explain.graphs import Kind
from snesl.source import Source
from tests.shared_material import SHARED, needs_shared

PROGRAMS = Path(__file__).parents[2] / "programs"
SVG = "{http://www.w3.org/2000/svg}"
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def explained(body, parameters="n: int, t: {char}, xs: {int}, m: {{int}}", definitions=""):
    text = f"{definitions}\nfunction main({parameters}) =\n  {body}"
    return explain(Build(Source("p.snesl", text)).checked, "main")


def headlines(explanation):
    return [x.headline for x in explanation.sections[0].remarks]


def growth_table():
    module = ast.parse((SHARED / "design/stream_model.py").read_text())
    assignments = (x for x in module.body if isinstance(x, ast.Assign))
    wanted = [x for x in assignments if getattr(x.targets[0], "id", "") in ("LINES", "GROWTH")]
    names = {}
    exec(compile(ast.Module(wanted, []), "stream_model.py", "exec"), names)
    return names["GROWTH"]


@needs_shared
def test_the_growth_table():
    texts = {name: as_text(explained(x, "N: int")) for name, x in growth_table().items()}

    def saying(words):
        return [name for name, text in texts.items() if words in text]

    assert saying("buffer") == saying("`l` may buffer one row") == ["per-row mean (row = 20)"]
    assert saying("replay") == saying("`s` is replayed") == list(texts)[-2:]
    assert len(set(saying("streams")) - set(saying("buffer") + saying("replay"))) == len(texts) - 3


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("sum(xs)", []),
        ("(sum(xs), count(xs), sum(concat(m)))", ["`xs` streams"]),
        ("sum(xs ++ xs)", ["`xs` streams"]),
        (
            "let k = sum(xs) in {x - k : x in xs}",
            ["`xs` is replayed", "from a pipe, `xs` may buffer whole"],
        ),
        (
            "loop a = 0 for i < n do sum({x % (a + 2) : x in xs})",
            ["`xs` is replayed", "from a pipe, `xs` may buffer whole"],
        ),
        ("let s = &n in loop a = 0 for i < n do sum({x % (a + 2) : x in s})", ["`s` is replayed"]),
        ("let s = &n in if sum(s) > 9 then s else {}", ["`s` is replayed"]),
        ("{let s = &x; k = sum(s) in sum({k % (y + 1) : y in s}) : x in xs}", ["`s` is replayed"]),
        ("let k = sum(&n) in {x + k : x in &n}", []),
        ("({l ++ l : l in lines(t)}, count(t))", ["`l` may buffer one row", "`t` streams"]),
        (
            "({let k = count(l) in {k + int(c) : c in l} : (_, l) in "
            "enumerate(lines(t))}, count(t))",
            ["`l` may buffer one row", "`t` streams"],
        ),
        ("{centred(r) : r in m}", ["`s` may buffer one row"]),
        ("{(p.1 ++ p.1, p.0) : p in enumerate(lines(t))}", ["`p.1` may buffer one row"]),
    ],
)
def test_each_shared_sequence_is_named_with_its_class(body, expected):
    centred = "function centred(s) = let k = sum(s) in {x - k : x in s}"
    assert headlines(explained(body, definitions=centred)) == expected


@pytest.mark.parametrize(
    ("body", "folds"),
    [("if sum(s) == 0 then 0 else sum({x * x : x in s})", 1), ("sum(s ++ s)", 1)],
)
def test_a_range_that_needs_no_second_pass_gets_none(body, folds):
    (graph,) = explained(f"let s = &n in {body}").graphs
    assert [x.kind for x in graph.boxes].count(Kind.KERNEL) == folds


def test_a_row_that_waits_is_shown_between_its_kernels_with_a_reason_and_a_cure():
    text = as_text(explained("{let k = count(l) in {int(c) + k : c in l} : l in lines(t)}"))
    for part in ("may pile up here", "why: one row may be buffered", "to change it: if a row"):
        assert part in " ".join(text.split())


def test_a_recursion_has_a_graph_of_its_own():
    main, body = explain(open_source(str(PROGRAMS / "quicksort.snesl")).checked, "main").graphs
    for graph in (main, body):
        assert "recursion of `quicksort`, which runs body A" in [x.what for x in graph.boxes]


@pytest.fixture(scope="module")
def query_7():
    return explain(open_source(str(PROGRAMS / "adl.snesl")).checked, "q7")


def test_query_7_is_one_kernel_of_loops_with_a_flat_version_in_reserve(query_7):
    (graph,) = query_7.graphs
    events, *steps, _ = graph.boxes
    assert "Jet.pt" in events.what and "btag" not in events.what
    fused = [x for x in steps if any("a.eta - b.eta" in line.text for line in x.lines)]
    assert [x.kind for x in fused] == [Kind.KERNEL, Kind.FALLBACK]
    assert "loops in its thread" in fused[0].what
    assert any("is_isolated(j, e)" in line.text for line in fused[0].lines)
    assert {x.source for x in graph.arrows} == {x.name for x in graph.boxes[:-1]}


def texts_in(svg):
    return ["".join(x.itertext()) for x in ElementTree.fromstring(svg).iter(f"{SVG}text")]


@needs_graphviz
def test_graphviz_draws_query_7_on_one_screen(query_7):
    (graph,), svg = query_7.graphs, as_svg(query_7)
    groups = [x.get("class") for x in ElementTree.fromstring(svg).iter(f"{SVG}g")]
    assert (groups.count("node"), groups.count("edge")) == (len(graph.boxes), len(graph.arrows))
    assert {x.title for x in graph.boxes[1:]} <= set(texts_in(svg))
    plain = subprocess.check_output(["dot", "-Tplain"], input=as_dot(query_7), text=True)
    _, _, width, height = plain.splitlines()[0].split()
    assert float(width) < 24 and float(height) < 24  # Inches: it fits a screen.


@pytest.mark.parametrize("graphviz", [None, "#!/bin/sh\nexit 1"], ids=["absent", "broken"])
def test_query_7_is_drawn_without_graphviz(query_7, graphviz, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    if graphviz:
        (tmp_path / "dot").write_text(graphviz)
        (tmp_path / "dot").chmod(0o755)
    (graph,), svg = query_7.graphs, as_svg(query_7)
    assert {x.title for x in graph.boxes[1:]} | {x.what for x in graph.arrows} <= set(texts_in(svg))
    _, *boxes = ElementTree.fromstring(svg).iter(f"{SVG}rect")
    spans = [(int(x.get("y")), int(x.get("y")) + int(x.get("height"))) for x in boxes]
    assert len(spans) == len(graph.boxes)
    assert all(above[1] < below[0] for above, below in combinations(spans, 2))


AWKWARD = b'function main(t: {char}) = (t ++ t, "<&\\"\x01>") -- \\N \xc3\xa9\n'


@pytest.mark.parametrize("has_graphviz", [pytest.param(True, marks=needs_graphviz), False])
def test_any_source_text_makes_a_sound_picture(cli, monkeypatch, has_graphviz):
    Path("p.snesl").write_bytes(AWKWARD)
    if not has_graphviz:
        monkeypatch.setenv("PATH", "")
    assert cli("explain", "p.snesl", "-o", "plan.svg") == (0, "", "")
    svg = Path("plan.svg").read_text()
    assert ("Generated by graphviz" in svg) == has_graphviz
    assert "`t` is replayed" in texts_in(svg)
    assert any('"<&\\"?>"' in text for text in texts_in(svg))


@needs_graphviz
def test_graphviz_draws_backslashes_as_they_are(cli):
    Path("p.snesl").write_text("function main(c: char = '\\\\') =\n c > '\\\\' -- \\N")
    texts = texts_in(cli("explain", "p.snesl", "--format", "svg").out)
    assert r"main(c: char = '\\'): bool" in texts
    assert any(text.endswith(r"c > '\\' -- \N") for text in texts)


def test_a_long_path_is_not_broken(cli):
    Path(name := "p" * 120 + ".snesl").write_text("function main(t: {char}) = t ++ t")
    assert f"\n  {name}:1:" in cli("explain", name).out


def test_it_needs_no_compiler_and_no_arguments(cli, monkeypatch):
    Path("p.snesl").write_text("function main(xs: {int}) = sum(xs) / 0")
    monkeypatch.setenv("CXX", "no-such-compiler")
    status, out, _ = cli("explain", "p.snesl")
    assert (status, "1. fold" in out) == (0, True)
    assert cli("explain", "p.snesl", "-o", "plan.dot").status == 0
    assert Path("plan.dot").read_text() == cli("explain", "p.snesl", "--format", "dot").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "plan.png"], "cannot write a plan as .png; end the name in .txt, .dot"),
        (["-o", "p.snesl", "--format", "text"], "would overwrite the program"),
        (["-o", "no/plan.svg"], "cannot write no/plan.svg"),
        (["--entry", "mane"], "did you mean `main`?"),
    ],
)
def test_misuse(cli, folder, words, message):
    Path("p.snesl").write_text("function main(n: int) = n")
    status, _, err = cli("explain", "p.snesl", *words)
    assert (status, message in err) == (2, True)
    assert [x.name for x in folder.iterdir()] == ["p.snesl"]

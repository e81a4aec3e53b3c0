"""An explanation as a Graphviz graph, and as a picture."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from contextlib import suppress

from snesl.explain.cards import FAINT, FONT, INK, Card, card_of, colour_of, label_of, notes_of
from snesl.explain.column import as_column, escaped
from snesl.explain.explanation import Explanation
from snesl.explain.graphs import Graph
from snesl_runtime.wording import shortened

_MOST_SECONDS = 30


def as_svg(explanation: Explanation) -> str:
    """Laid out by Graphviz where that works, and else as one column."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            ["dot", "-Tsvg"],
            input=as_dot(explanation),
            capture_output=True,
            encoding="utf-8",
            timeout=_MOST_SECONDS,
            check=True,
        ).stdout.rstrip()
    return as_column(explanation)


def as_dot(explanation: Explanation) -> str:
    font, title = f'fontname="{FONT}", fontcolor="{INK}"', shortened(explanation.signature, 90)
    lines = [
        f"graph [{font}, fontsize=14, labelloc=t, label=<{_in_label(title)}<BR/> >]",
        "graph [ranksep=0.3, pad=0.2]",
        f'node [{font}, fontsize=11, shape=box, color="{FAINT}"]',
        f"edge [{font}, fontsize=10, arrowsize=0.7]",
    ]
    main, *bodies = explanation.graphs
    lines += _graph(main, explanation.file)
    for number, body in enumerate(bodies):
        style = (
            f'graph [label=<{_in_label(body.title)}>, fontsize=12, style=rounded, color="{FAINT}"]'
        )
        inner = (f"  {line}" for line in (style, *_graph(body, explanation.file)))
        lines += [f"subgraph cluster_{number} {{", *inner, "}"]
    last = main.boxes[-1].name
    for number, note in enumerate(notes_of(explanation)):
        name = f"note {number}"
        lines += [_node(name, note), f'"{last}" -> "{name}" [style=invis]']
        last = name
    return "\n".join(["digraph plan {", *(f"  {line}" for line in lines), "}"])


def _graph(graph: Graph, file: str) -> Iterator[str]:
    yield from (_node(box.name, card_of(box, file)) for box in graph.boxes)
    for arrow in graph.arrows:
        colour = colour_of(arrow)
        label = "".join(f"&nbsp;{part}\\l" for part in label_of(arrow).split(", "))
        style = "penwidth=1.5, weight=4" if arrow.is_bulk else "style=dashed"
        yield (
            f'"{arrow.source}" -> "{arrow.target}" '
            f'[label="{label}", color="{colour}", fontcolor="{colour}", {style}]'
        )


def _node(name: str, card: Card) -> str:
    rows = [f"<B>{_in_label(x)}</B>" for x in card.heading] + [_in_label(x) for x in card.body]
    cells = "".join(f'<TR><TD ALIGN="LEFT">{row}</TD></TR>' for row in rows)
    table = f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="1">{cells}</TABLE>'
    style = "rounded,filled" + ",dashed" * card.is_dashed
    return f'"{name}" [label=<{table}>, style="{style}", fillcolor="{card.fill}"]'


def _in_label(text: str) -> str:
    """Graphviz gives a backslash a meaning, even in a label of HTML."""
    return escaped(text).replace("\\", "\\\\")

"""An explanation as text."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import fill

from snesl.explain.explanation import Explanation, Remark
from snesl.explain.graphs import Arrow, Graph, Kind
from snesl_runtime.errors import Place
from snesl_runtime.wording import shortened

_WIDTH = 100


def as_text(explanation: Explanation) -> str:
    lines, file = [shortened(explanation.signature, _WIDTH)], explanation.file
    for graph in explanation.graphs:
        lines += ["", graph.title, *_graph(graph, file)]
    for section in explanation.sections:
        if section.remarks:
            lines += ["", section.title, *(x for each in section.remarks for x in _remark(each))]
        elif section.if_empty:
            lines += ["", section.title, f"  {section.if_empty}"]
    lines += [
        "",
        "On several GPUs or a cluster",
        *(_wrapped(x, 2) for x in explanation.distributions),
    ]
    return "\n".join(lines)


def source_line(place: Place, file: str, width: int) -> str:
    """A line of another file than the entry point's has that file's name."""
    number = str(place.line) if place.file == file else f"{place.file}:{place.line}"
    return f"{number:>3} | {shortened(' '.join(place.text.split()), width)}"


def _graph(graph: Graph, file: str) -> Iterator[str]:
    for box in graph.boxes:
        incoming = [_arrow(x) for x in graph.arrows if x.target == box.name]
        if box.kind is Kind.BOUNDARY and not (incoming or box.what):
            continue
        yield _wrapped(box.title + (f"  [{box.kernel}]" if box.kernel else ""), 2)
        yield from (f"    {source_line(x, file, _WIDTH - 10)}" for x in box.lines)
        if incoming:
            yield _wrapped(f"reads {'; '.join(incoming)}", 6)


def _arrow(arrow: Arrow) -> str:
    source = f"kernel {arrow.source}" if arrow.source.isdigit() else arrow.source
    return f"{arrow.what} from {source}{', which may pile up here' * arrow.may_grow}"


def _remark(remark: Remark) -> Iterator[str]:
    place = remark.place
    yield _wrapped(f"{place.file}:{place.line}:{place.column}: {remark.headline}", 2)
    yield from (f"    {line}" for line in place.report("").splitlines()[1:])
    for label, text in (("why", remark.reason), ("to change it", remark.hint)):
        if text:
            yield _wrapped(f"{label}: {text}", 5)


def _wrapped(text: str, indent: int) -> str:
    """A long path stays whole, so that an editor can follow it."""
    return fill(
        text,
        _WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )

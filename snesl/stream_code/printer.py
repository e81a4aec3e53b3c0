"""Stream code as text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import Enum
from typing import Any

from snesl.source import Span
from snesl.stream_code.graph import attributes, reachable
from snesl.stream_code.ir import (
    Apply,
    Constant,
    Descriptor,
    Formal,
    Node,
    Program,
    Root,
    Running,
    Sorting,
    Stream,
)

_SHOWN_BYTES = 16


def show(program: Program, definitions: Mapping[str, Node]) -> str:
    """One line for each node: its name, its type and rate, and its operation."""
    names: dict[Node, str] = {}
    lines: list[str] = []
    for node in reachable([*program.roots, *definitions.values()]):
        if name := _own_name(node):
            names[node] = name
        else:
            names[node] = f"%{len(lines)}"
            lines.append(_definition(node, names))
    lines += [f"check {names[check]}" for check in program.checks]
    lines += [f"definition {key} = {names[code]}" for key, code in definitions.items()]
    for (slot, index), result in zip(program.names, program.results, strict=False):
        lines.append(f"result {slot.value} {index} = {names[result.stream]}")
    for result in () if program.names else program.results:
        path = "".join("[]" if key is None else f".{key}" for key in result.path)
        lines.append(f"result{path} {result.part.value} = {names[result.stream]}")
    return "\n".join(lines)


def _own_name(node: Node) -> str | None:
    match node:
        case Root():
            return "top" if node.is_top else "thread"
        case Constant():
            return repr(node.value)
        case Formal():
            return node.name
    return None


def _definition(node: Node, names: dict[Node, str]) -> str:
    head, values = names[node], dict(attributes(node))
    if isinstance(node, Stream):
        head += f": {values.pop('type')} @ {names[values.pop('rate')]}"
    if isinstance(node, Apply):
        return f"{head} = {node.primitive}{_text(node.args, names)}"
    operation = re.sub("(?<=.)(?=[A-Z])", "_", type(node).__name__).lower()
    shown = [(k, v) for k, v in values.items() if not (v is None or isinstance(v, Span))]
    return f"{head} = {operation}({', '.join(f'{k}={_text(v, names)}' for k, v in shown)})"


def _text(value: Any, names: dict[Node, str]) -> str:
    match value:
        case Node():
            return names[value]
        case Descriptor():
            return "/".join(names[node] for node in (value.rows, *value.links))
        case Running():
            return f"{value.control.value} procedure {value.procedure}"
        case Sorting():
            return value.goal.value
        case tuple():
            return f"({', '.join(_text(item, names) for item in value)})"
        case Enum():
            return str(value.value)
        case bytes():
            return value[:_SHOWN_BYTES].hex() + "…" * (len(value) > _SHOWN_BYTES)
    return repr(value)

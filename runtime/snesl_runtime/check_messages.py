"""Puts the values of a failed check into its message.

`{0}`, `{1}` and `{2}` stand for the integers themselves. `{text}` reads them as the start of a
text: from the lowest byte up, its length (at most 255) and then its first 23 bytes.
"""

from __future__ import annotations

import json
from collections.abc import Sequence


def filled(template: str, values: Sequence[int]) -> str:
    return template.format(*values, text=_excerpt(values))


def _excerpt(values: Sequence[int]) -> str:
    packed = b"".join((value % 2**64).to_bytes(8, "little") for value in values)
    length, start = int.from_bytes(packed[:1], "little"), packed[1:]
    quoted = json.dumps(start[:length].decode(errors="replace"), ensure_ascii=False)
    return quoted if length <= len(start) else f"a text that starts with {quoted}"

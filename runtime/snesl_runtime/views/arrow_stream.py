"""Reads an Arrow C stream an array at a time. pyarrow does that only for streams of tables."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from snesl_runtime import capsules

_FETCH = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
# Room for an ArrowSchema or an ArrowArray. An array with no `release` ends the stream.
_Words = ctypes.c_uint64 * 10
_ARRAY_RELEASE = 8


class _Callbacks(ctypes.Structure):
    _fields_ = (
        ("get_schema", _FETCH),
        ("get_next", _FETCH),
        ("get_last_error", ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p)),
        ("release", ctypes.c_void_p),
    )


class Stream:
    """A fault of the producer is an `OSError`. The capsule releases the stream when it goes."""

    def __init__(self, producer: Any) -> None:
        self._capsule = producer.__arrow_c_stream__()
        self._address = capsules.pointer(self._capsule, b"arrow_array_stream")
        self._callbacks = _Callbacks.from_address(self._address)
        if not self._callbacks.release:
            raise OSError("the stream has already been read")
        schema = self._fetch(self._callbacks.get_schema)
        self.type = pa.DataType._import_from_c(ctypes.addressof(schema))

    def __iter__(self) -> Iterator[Any]:
        while (array := self._fetch(self._callbacks.get_next))[_ARRAY_RELEASE]:
            yield pa.Array._import_from_c(ctypes.addressof(array), self.type)

    def _fetch(self, callback: Any) -> Any:
        words = _Words()
        if code := callback(self._address, words):
            message = self._callbacks.get_last_error(self._address)
            raise OSError(message.decode(errors="replace") if message else f"error {code}")
        return words

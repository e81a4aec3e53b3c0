"""DLPack capsules of GPU memory, in both directions. NumPy deals with those of host memory."""

from __future__ import annotations

import ctypes
from ctypes import c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any

import numpy as np

from snesl_runtime import capsules
from snesl_runtime.devices.resident import DeviceArray
from snesl_runtime.mismatch import Mismatch

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13  # Kinds of device.
VERSION = (1, 0)
IS_COPIED = 2  # A flag.
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_PLAIN, _VERSIONED = b"dltensor", b"dltensor_versioned"
_USED = {name: b"used_" + name for name in (_PLAIN, _VERSIONED)}  # A capsule points into these.
_Deleter = ctypes.PYFUNCTYPE(None, c_void_p)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_kind", c_int32),
        ("device_index", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Plain(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("manager", c_void_p), ("deleter", _Deleter))


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", _Deleter),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


def _opened(capsule: object) -> tuple[bytes, _Plain | _Versioned]:
    if capsules.is_named(capsule, _VERSIONED):
        return _VERSIONED, _Versioned.from_address(capsules.pointer(capsule, _VERSIONED))
    if capsules.is_named(capsule, _PLAIN):
        return _PLAIN, _Plain.from_address(capsules.pointer(capsule, _PLAIN))
    raise Mismatch("its `__dlpack__` gives no fresh DLPack capsule")


def capsule_of(array: DeviceArray, options: dict[str, Any], flags: int) -> object:
    """NumPy makes it, for an array that it never reads, so that its deleter is native code, which
    is safe in any thread and at exit. Only the device has to be put right."""
    interface = {"version": 3, "shape": array.shape, "typestr": array.dtype.str}
    holder = SimpleNamespace(
        array=array, __array_interface__={**interface, "data": (array.address, False)}
    )
    capsule = np.asarray(holder).__dlpack__(**options)
    _, managed = _opened(capsule)
    managed.tensor.device_kind, managed.tensor.device_index = CUDA, array.home.index
    if not array.size:
        managed.tensor.data = None
    if isinstance(managed, _Versioned):
        managed.flags |= flags
    return capsule


class Tensor:
    """Takes over a capsule. The producer has its memory back when this is dropped."""

    _managed: _Plain | _Versioned | None = None

    def __init__(self, capsule: object) -> None:
        name, managed = _opened(capsule)
        capsules.rename(capsule, _USED[name])
        self._managed, self._pointer = managed, ctypes.addressof(managed)
        if isinstance(managed, _Versioned) and managed.major != VERSION[0]:
            raise Mismatch(f"it is of DLPack {managed.major}, and only {VERSION[0]} can be read")
        tensor = managed.tensor
        if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits not in (8, 16, 32, 64):
            raise Mismatch(
                f"its DLPack type (code {tensor.code}, {tensor.lanes} by {tensor.bits} bits) "
                "is no scalar of SNESL; convert it first"
            )
        self.dtype = np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
        self.address: int = (tensor.data or 0) + tensor.byte_offset
        self.shape: tuple[int, ...] = tuple(tensor.shape[: tensor.ndim])
        steps = tensor.strides[: tensor.ndim] if tensor.strides else ()
        self.strides = tuple(step * self.dtype.itemsize for step in steps) or None

    def __del__(self) -> None:
        if self._managed and self._managed.deleter:
            self._managed.deleter(self._pointer)

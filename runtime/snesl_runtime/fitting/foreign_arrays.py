"""Takes other libraries' arrays where they lie, by DLPack or the CUDA array interface."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from snesl_runtime import dlpack
from snesl_runtime.columns import Array, Column, Lists
from snesl_runtime.devices.base import Home
from snesl_runtime.devices.resident import DeviceArray, home_of
from snesl_runtime.layout import ListType
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.types import Scalar, Type, members

if TYPE_CHECKING:
    from snesl_runtime.devices.cuda import CudaDevice


@dataclass(frozen=True, slots=True, eq=False)
class Resident:
    """Elements on a device that are known to fit their type."""

    column: Column


def collection(value: object, element: Type) -> Array | Resident | None:
    """None unless it is such an array. One that needs converting comes to the host for that."""
    array = imported(value)
    if not isinstance(array, np.ndarray | DeviceArray) or not array.shape:
        return None
    column = _by_axes(array, element) if isinstance(array, DeviceArray) else None
    return np.asarray(array) if column is None else Resident(column)


def earlier(column: Column, found: Type, wanted: Type) -> Resident | None:
    """The elements of a result, if they are on a device and can be taken as they are."""
    taken = _as_wanted(column, found, wanted) if home_of(column) else None
    return None if taken is None else Resident(taken)


def _as_wanted(column: Column, found: Type, wanted: Type) -> Column | None:
    if isinstance(found, Scalar) or isinstance(wanted, Scalar):
        is_alike = isinstance(found, Scalar) and isinstance(wanted, Scalar)
        return column if is_alike and found.dtype == wanted.dtype else None  # type: ignore[union-attr]
    if isinstance(found, ListType) or isinstance(wanted, ListType):
        if not (isinstance(found, ListType) and isinstance(wanted, ListType)):
            return None
        assert isinstance(column, Lists)
        values = _as_wanted(column.values, found.element, wanted.element)
        return None if values is None else Lists(column.offsets, values)
    assert isinstance(column, dict)
    has, wants = members(found), members(wanted)
    if not wants.keys() <= has.keys() or (0 in wants and len(wants) != len(has)):
        return None
    parts = {k: x for k in wants if (x := _as_wanted(column[k], has[k], wants[k])) is not None}
    return parts if len(parts) == len(wants) else None


def _by_axes(array: DeviceArray, element: Type) -> Column | None:
    count, *inner = array.shape
    if not inner:
        fits = isinstance(element, Scalar) and array.dtype == element.dtype
        return array.as_column() if fits else None
    if not isinstance(element, ListType):
        return None
    values = _by_axes(array.reshape(count * inner[0], *inner[1:]), element.element)
    offsets = np.arange(count + 1, dtype=np.int64) * inner[0]
    return None if values is None else Lists(offsets, values)


def imported(value: Any) -> Any:
    """A NumPy array or a `DeviceArray`, once its producer's work on it has ended; anything else as
    it is. DLPack goes first, since the older CUDA interfaces name no stream."""
    kind = type(value)
    if issubclass(kind, np.ndarray) or hasattr(kind, "__arrow_c_array__"):
        return value
    try:
        if hasattr(kind, "__dlpack__") and hasattr(kind, "__dlpack_device__"):
            return _by_dlpack(value)
        if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
            return _by_interface(value, interface)
    except (BufferError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise Mismatch(f"the {kind.__name__} does not give its data: {error!r}") from None
    return value


def _by_dlpack(value: Any) -> Array | DeviceArray:
    kind, index = value.__dlpack_device__()
    if kind in (dlpack.CPU, dlpack.CUDA_HOST):
        return np.from_dlpack(value)
    if kind not in (dlpack.CUDA, dlpack.CUDA_MANAGED):
        raise Mismatch(f"the array is on a device of DLPack kind {int(kind)}; copy it to the host")
    device = _gpu(index)
    try:
        capsule = value.__dlpack__(stream=device.stream, max_version=dlpack.VERSION)
    except TypeError:  # A producer from before there were versions.
        capsule = value.__dlpack__(stream=device.stream)
    tensor = dlpack.Tensor(capsule)
    device.wait_for(device.stream)
    return _strided(device, tensor, tensor.address, tensor.shape, tensor.dtype, tensor.strides)


def _by_interface(value: object, interface: dict[str, Any]) -> Array | DeviceArray:
    from snesl_runtime.devices.cuda.pointers import device_index

    shape, dtype = tuple(map(int, interface["shape"])), np.dtype(interface["typestr"])
    if dtype.kind == "V" and interface.get("descr"):
        dtype = np.dtype(interface["descr"])
    if dtype.hasobject:
        raise Mismatch("a GPU array cannot hold Python objects")
    if interface.get("mask") is not None:
        raise Mismatch("the GPU array has a mask; give its masked values a value first")
    if (stream := interface.get("stream")) == 0:
        raise Mismatch("the GPU array names stream 0, which the CUDA array interface forbids")
    if 0 in shape:
        return np.empty(shape, dtype)
    address = int(interface["data"][0])
    if (index := device_index(address)) is None:
        raise Mismatch(f"the GPU array is at {address:#x}, which is in no GPU's memory")
    device = _gpu(index)
    if stream is not None:
        device.wait_for(stream)
    return _strided(device, value, address, shape, dtype, interface.get("strides"))


def _gpu(index: int) -> CudaDevice:
    from snesl_runtime.devices.cuda import open_device

    return open_device(index)


def _strided(
    home: Home,
    owner: object,
    address: int,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    strides: tuple[int, ...] | None,
) -> Array | DeviceArray:
    """In place if it is contiguous and aligned. Else the bytes that it spans come to the host."""
    if 0 in shape:
        return np.empty(shape, dtype)
    whole = DeviceArray(home, owner, address, shape, dtype)
    if strides is None or _is_contiguous(shape, strides, dtype.itemsize):
        return np.asarray(whole) if address % dtype.alignment else whole
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    low = sum(reach for reach in reaches if reach < 0)
    span = np.empty(sum(map(abs, reaches)) + dtype.itemsize, np.uint8)
    home.fetch(address + low, span)
    return np.ndarray(shape, dtype, span, -low, strides)


def _is_contiguous(shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> bool:
    for length, stride in zip(reversed(shape), reversed(strides), strict=True):
        if length > 1 and stride != size:
            return False
        size *= length
    return True

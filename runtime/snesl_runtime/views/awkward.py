"""Awkward arrays, read from their own layouts: a detour through Arrow would pack every field."""

from __future__ import annotations

from functools import partial
from typing import Any

import awkward as ak
import numpy as np

from snesl_runtime.columns import Array
from snesl_runtime.mismatch import Mismatch
from snesl_runtime.views import forms, numpy
from snesl_runtime.views.base import View
from snesl_runtime.views.selections import Getter, bits, take


def view_of(array: Any, objects: numpy.Objects) -> View:
    if (backend := ak.backend(array)) != "cpu":
        raise Mismatch(f"the Awkward array is on `{backend}`; move it with `ak.to_backend`")
    return _view(array.layout if isinstance(array, ak.Array) else array, objects)


def _view(node: Any, objects: numpy.Objects) -> View:
    count, kinds = int(node.length), ak.contents
    if isinstance(node, kinds.EmptyArray):
        return forms.Nothing()
    if isinstance(node, kinds.NumpyArray):
        return numpy.view_of(np.asarray(node.data), objects)
    if isinstance(node, kinds.RecordArray):
        return forms.Fields(count, node.fields, lambda at: _view(node.contents[at], objects))
    if isinstance(node, kinds.UnionArray):
        index = _getter(node.index)
        contents = (forms.Indexed(count, index, _view(each, objects)) for each in node.contents)
        return forms.Union(count, _getter(node.tags), dict(enumerate(contents)))
    content = _view(node.content, objects)
    if node.is_list:
        return _lists(node, content)
    if node.is_indexed:
        content = forms.Indexed(count, _getter(node.index), content)
    is_null = _nulls(node)
    return forms.Nullable(count, is_null, content, "None") if is_null else content


def _lists(node: Any, content: View) -> View:
    is_text = node.parameter("__array__") in ("string", "bytestring")
    shared = int(node.length), content, "string data" if is_text else "lists", is_text
    if isinstance(node, ak.contents.RegularArray):
        return forms.Regular(*shared, node.size)
    if isinstance(node, ak.contents.ListOffsetArray):
        return forms.Offsets(*shared, _array(node.offsets))
    return forms.Stretches(*shared, _getter(node.starts), _getter(node.stops))


def _nulls(node: Any) -> Getter | None:
    if isinstance(node, ak.contents.IndexedOptionArray):
        return lambda at: take(_array(node.index), at) < 0
    if isinstance(node, ak.contents.ByteMaskedArray):
        return lambda at: (take(_array(node.mask), at) != 0) != node.valid_when
    if isinstance(node, ak.contents.BitMaskedArray):
        flags = partial(bits, _array(node.mask), is_reversed=not node.lsb_order)
        return lambda at: flags(at) != node.valid_when
    return None


def _array(index: Any) -> Array:
    return np.asarray(index.data)


def _getter(index: Any) -> Getter:
    return partial(take, _array(index))

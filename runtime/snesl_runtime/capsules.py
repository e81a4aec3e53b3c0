"""Python's C functions for capsules, in which DLPack and Arrow hand over their data."""

import ctypes
from ctypes import c_char_p, c_void_p
from typing import Any


def _python_function(name: str, result: Any) -> Any:
    """Not from `ctypes.pythonapi` itself, whose declarations all libraries share."""
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, c_char_p)((name, ctypes.pythonapi))


is_named = _python_function("PyCapsule_IsValid", ctypes.c_int)
pointer = _python_function("PyCapsule_GetPointer", c_void_p)
rename = _python_function("PyCapsule_SetName", ctypes.c_int)

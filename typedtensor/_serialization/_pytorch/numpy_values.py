"""The numpy scalars and arrays that PyTorch's checkpoints often hold, such as a best accuracy."""

import re
from collections.abc import Callable
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._serialization import _limits
from typedtensor._serialization._files import Refusal
from typedtensor._serialization._pytorch.pickles import Call, Name

# What each function would have made, under its name in numpy 1 and in numpy 2.
MAKES: Final = {
    f"numpy.{core}.{function}": kind
    for core in ("core", "_core")
    for function, kind in [
        ("multiarray.scalar", "scalar"),
        ("multiarray._reconstruct", "array"),
        ("numeric._frombuffer", "array on a buffer"),
    ]
}
_READ: Final = re.compile(r"b1|[iu][1248]|f[248]|c8|c16|[SU][0-9]{1,7}")
_SCALAR_CLASSES: Final = {
    "M": "datetime64",
    "m": "timedelta64",
    "V": "void",
    "f": "longdouble",
    "c": "clongdouble",
}


def made(call: Call, bytes_of: Callable[[object], bytes]) -> Any:
    """A Python value for a scalar, a fresh array for an array, or None if not numbers or text."""
    match MAKES[call.function], call.args, call.state:
        case "scalar", (node, data), None if (dtype := _dtype(node)) is not None:
            if not dtype.itemsize:  # an empty string
                return dtype.type().item()
            return _array((), dtype, "C", bytes_of(data)).item()
        case "array", _, (1, shape, node, is_fortran, data) if (dtype := _dtype(node)) is not None:
            return _array(shape, dtype, "F" if is_fortran else "C", bytes_of(data))
        case "array on a buffer", (data, node, shape, "C" | "F" as order), None if (
            dtype := _dtype(node)
        ) is not None:
            return _array(shape, dtype, order, bytes_of(data))
        case "array on a buffer", (data, node, shape, "K", tuple(axes)), None if (
            dtype := _dtype(node)
        ) is not None:
            return _array(shape, dtype, "C", bytes_of(data)).transpose(axes)
    return None


def class_of(call: Call) -> str:
    """The name of what a call would have made."""
    match MAKES[call.function], call.args:
        case "scalar", (Call("numpy.dtype", (str(code), *_)), *_):
            return f"numpy.{_SCALAR_CLASSES.get(code[:1], 'generic')}"
        case "scalar", _:
            return "numpy.generic"
        case "array", (Name(kind), *_):
            return kind
    return "numpy.ndarray"


def _dtype(node: object) -> np.dtype[Any] | None:
    match node:
        case Call("numpy.dtype", (str(code), *_), (_, "<" | ">" | "|" as order, *_)) if (
            _READ.fullmatch(code)
        ):
            return np.dtype(str(code)).newbyteorder(order)
    return None


def _array(shape: object, dtype: np.dtype[Any], order: Any, data: bytes) -> Array:
    sizes = _limits.checked_sizes(shape)
    if _limits.element_count(sizes) * dtype.itemsize != len(data):
        raise Refusal(f"it claims a numpy array of shape {sizes}, and does not hold it")
    # numpy would make a broken `str` of a code point beyond Unicode's.
    if dtype.kind == "U" and np.frombuffer(data, f"{dtype.str[0]}u4").max(initial=0) > 0x10FFFF:
        raise Refusal("it has numpy text that is damaged")
    return np.frombuffer(data, dtype).reshape(sizes, order=order).astype(dtype.newbyteorder("="))

"""The numpy scalars and arrays that PyTorch's checkpoints often hold, such as a best accuracy."""

import re
from collections.abc import Callable
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._serialization import _limits
from typedtensor._serialization._files import Refusal
from typedtensor._serialization._pickles import Call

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
KNOWN_NAMES: Final = frozenset({*MAKES, "numpy.dtype", "numpy.ndarray"})


def made(call: Call, bytes_of: Callable[[object], bytes]) -> Any:
    """A Python number or string for a scalar, and a fresh array for an array."""
    match MAKES[call.function], call.args, call.state:
        case "scalar", (dtype, data), None:
            return _array((), _dtype(dtype), "C", bytes_of(data)).item()
        case "array", _, (1, shape, dtype, bool(is_fortran), data):
            return _array(shape, _dtype(dtype), "F" if is_fortran else "C", bytes_of(data))
        case "array on a buffer", (data, dtype, shape, "C" | "F" as order), None:
            return _array(shape, _dtype(dtype), order, bytes_of(data))
    raise Refusal("it has a numpy value in a form that is damaged or unknown")


def _dtype(node: object) -> np.dtype[Any]:
    match node:
        case Call("numpy.dtype", (str(code), *_), (_, "<" | ">" | "|" as order, *_)) if (
            re.fullmatch(r"b1|[iu][1248]|f[248]|c8|c16|[SU][1-9][0-9]{0,6}", code)
        ):
            return np.dtype(code).newbyteorder(order)
    raise Refusal("it has a numpy value that holds neither numbers nor text")


def _array(shape: object, dtype: np.dtype[Any], order: Any, data: bytes) -> Array:
    sizes = _limits.checked_sizes(shape)
    if _limits.element_count(sizes) * dtype.itemsize != len(data):
        raise Refusal(f"it claims a numpy array of shape {sizes}, and does not hold it")
    # numpy would make a broken `str` of a code point beyond Unicode's.
    if dtype.kind == "U" and np.frombuffer(data, f"{dtype.str[0]}u4").max(initial=0) > 0x10FFFF:
        raise Refusal("it has numpy text that is damaged")
    return np.frombuffer(data, dtype).reshape(sizes, order=order).astype(dtype.newbyteorder("="))

"""The promotion table, and the named dtype rules that are built on it."""

import numbers
from functools import cache, reduce
from typing import Final

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DTYPES, Bool, Complex, DType, Floating, Inexact
from typedtensor._rules.sizes.dims import Opaque, Symbolic, Unknown

# Each dtype and its nearest wider ones. Two dtypes promote to the first that both can reach.
_WIDENS_TO: Final[dict[DType, tuple[DType, ...]]] = {
    dtypes.bool_: (dtypes.uint8, dtypes.int8),
    dtypes.uint8: (dtypes.int16,),
    dtypes.int8: (dtypes.int16,),
    dtypes.int16: (dtypes.int32,),
    dtypes.int32: (dtypes.int64,),
    dtypes.int64: (dtypes.float16, dtypes.bfloat16),
    dtypes.float16: (dtypes.float32,),
    dtypes.bfloat16: (dtypes.float32,),
    dtypes.float32: (dtypes.float64, dtypes.complex64),
    dtypes.float64: (dtypes.complex128,),
    dtypes.complex64: (dtypes.complex128,),
    dtypes.complex128: (),
}

# The dtype that each kind of Python number has on its own, narrowest kind first.
SCALAR_DTYPES: Final[dict[type, DType]] = {
    bool: dtypes.bool_,
    int: dtypes.int64,
    float: dtypes.float32,
    complex: dtypes.complex64,
}


def require_tensor(dtype: object) -> None:
    """Refuse another library's array, which has a dtype and a shape and so passes for a Spec."""
    if not isinstance(dtype, DType):
        raise TypeError(f"expected a tensor, got an array of {dtype}; convert it with tt.as_tensor")


@cache
def _reachable(dtype: DType) -> frozenset[DType]:
    require_tensor(dtype)
    return frozenset({dtype}).union(*map(_reachable, _WIDENS_TO[dtype]))


@cache
def promoted(*operands: DType) -> DType:
    """The narrowest dtype that all the operands widen to."""
    common = reduce(frozenset.intersection, map(_reachable, operands))
    return next(dtype for dtype in DTYPES if dtype in common)


def category(dtype: DType) -> int:
    """Order the kinds of number: bool, integer, floating, complex."""
    if isinstance(dtype, Inexact):
        return 3 if isinstance(dtype, Complex) else 2
    return 0 if isinstance(dtype, Bool) else 1


def promoted_with_scalar(dtype: DType, scalar: DType) -> DType:
    """Python numbers are weak: one changes a tensor's dtype only if it is of a higher kind."""
    return promoted(dtype, scalar) if category(scalar) > category(dtype) else dtype


def float_promoted(dtype: DType) -> DType:
    """The dtype of `exp` and its like: bool and integers become Float32."""
    return dtype if isinstance(dtype, Inexact) else dtypes.float32


def division(*operands: DType) -> DType:
    """The dtype of a true division."""
    return float_promoted(promoted(*operands))


def summed(dtype: DType) -> DType:
    """The dtype of a sum or a product: bool and integers become Int64."""
    return dtype if isinstance(dtype, Inexact) else dtypes.int64


def real_part(dtype: DType) -> DType:
    """The dtype of a magnitude: complex dtypes become the floats that they are made of."""
    if isinstance(dtype, Complex):
        return dtypes.float32 if dtype is dtypes.complex64 else dtypes.float64
    return dtype


def accumulator(dtype: DType) -> DType:
    """The dtype that arithmetic is done in: Float32 for the 16-bit floats."""
    return dtypes.float32 if isinstance(dtype, Floating) and dtype.itemsize == 2 else dtype


def scalar_dtype(value: object) -> DType:
    """The dtype that a Python number has on its own."""
    kind = value.kind if isinstance(value, Opaque) else type(value)
    if kind in SCALAR_DTYPES:
        return SCALAR_DTYPES[kind]
    if isinstance(value, numbers.Integral | Symbolic | Unknown):
        return dtypes.int64
    if isinstance(value, numbers.Complex):
        return dtypes.float32 if isinstance(value, numbers.Real) else dtypes.complex64
    if kind.__module__ == "numpy":
        raise TypeError(
            f"expected a tensor or a number, got numpy's {kind.__name__}; convert it with tt.tensor"
        )
    raise TypeError(f"expected a tensor or a number, got {show_type(value)}")


def show_type(value: object) -> str:
    """The name of the type of what is not a tensor, although it may be called one."""
    kind = value.kind if isinstance(value, Opaque) else type(value)
    if kind.__module__.partition(".")[0] == "torch" and hasattr(value, "__dlpack__"):
        return f"PyTorch's {kind.__name__}; convert it with tt.as_tensor"
    return kind.__name__

"""The machinery beneath every op that works element by element."""

from collections.abc import Callable
from typing import Any, Final, TypeAlias

import numpy as np

from typedtensor._backend import primitives
from typedtensor._backend.arrays import NUMPY_DTYPE, Array, converted
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType
from typedtensor._rules.spec import Spec
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer

Operand: TypeAlias = "Tensor | complex"

# From this many elements on, a device is asked whether it can do better than numpy.
_LARGE: Final = 1 << 15
# With these alone, and Python's real numbers, numpy promotes as PyTorch does.
_PLAIN: Final = (dtypes.float32, dtypes.float64)


def operand_array(operand: Operand, dtype: DType) -> Any:
    """A tensor's array, or a number as a numpy scalar, in a dtype."""
    if isinstance(operand, Tensor):
        return converted(operand._array, dtype)
    return converted(np.asarray(operand), dtype)[()]


def compute(
    function: Callable[..., Any],
    rule: Callable[..., Spec],
    *operands: Operand,
    dtype: DType | None = None,
) -> Array:
    """Apply a numpy function to operands that `rule` accepts, giving the dtype that it says.

    The work is done in `dtype`, by default the result's; the 16-bit floats work in float32.
    """
    result = infer(rule, *operands).dtype
    working = promotion.accumulator(dtype or result)
    values: Array = function(*[operand_array(operand, working) for operand in operands])
    return values if values.dtype == NUMPY_DTYPE[result] else converted(values, result)


def unary(function: Callable[..., Any], rule: Callable[..., Spec], input: Tensor) -> Array:
    """`compute`, and quickly, for a rule that accepts every float32 and float64 tensor."""
    if isinstance(input, Tensor) and input._dtype in _PLAIN:
        array = input._array
        result: Array = (
            function(array) if array.size < _LARGE else primitives.apply_large(array, function)
        )
        return result
    return compute(function, rule, input)


def binary(
    function: Callable[..., Any], rule: Callable[..., Spec], input: Operand, other: Operand
) -> Array:
    """`compute`, and quickly, for a rule that accepts any two floats that broadcast."""
    if isinstance(input, Tensor) and (dtype := input._dtype) in _PLAIN:
        left = input._array
        right: Array | complex
        if isinstance(other, Tensor) and other._dtype is dtype:
            right = other._array
        elif type(other) is float or type(other) is int:
            right = other
        else:
            return compute(function, rule, input, other)
        try:
            result: Array = (
                function(left, right)
                if left.size < _LARGE
                else primitives.apply_large(left, function, right)
            )
        except ValueError:
            pass  # the rule has the words for it
        else:
            return result
    return compute(function, rule, input, other)


def conjugate(operand: Operand) -> Operand:
    """The complex conjugate of a tensor or a number, which is what gradients multiply by."""
    return operand.conj() if isinstance(operand, Tensor) else operand.conjugate()

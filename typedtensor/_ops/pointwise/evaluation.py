"""The machinery beneath every op that works element by element."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, Final, TypeAlias, overload

import numpy as np

from typedtensor._backend import primitives
from typedtensor._backend.arrays import NUMPY_DTYPE, Array, converted
from typedtensor._backend.kernels import HUGE, LARGE, SIZABLE
from typedtensor._graph.modes import mode
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DTYPES, Complex, DType
from typedtensor._rules.errors import DTypeError
from typedtensor._rules.spec import Spec
from typedtensor._tensor.base import Number, Tensor, lay_out, wrap
from typedtensor._tensor.context import contexts_for
from typedtensor._tensor.inference import infer
from typedtensor._tensor.observers import is_observed, observers
from typedtensor._tensor.recording import Edge, attach
from typedtensor._tensor.result_layouts import like_operands

Operand: TypeAlias = "Tensor | Number"

# With these alone, and Python's real numbers, numpy promotes as PyTorch does.
PLAIN: Final = (dtypes.float32, dtypes.float64)
_ndarray: Final = np.ndarray
_SCALINGS: Final = (np.multiply, np.true_divide)
_WORKING: Final = {dtype: promotion.accumulator(dtype) for dtype in DTYPES}
# Below this many elements an operator takes its short cut. numpy's loops for the 16-bit floats work
# in float32 and round once, as we do, but an element at a time.
_QUICK_BELOW: Final = (
    dict.fromkeys(DTYPES, 0)
    | dict.fromkeys(PLAIN, LARGE)
    | dict.fromkeys((dtypes.bfloat16, dtypes.float16), 4096)
)


def operand_array(operand: Operand, dtype: DType) -> Any:
    """A tensor's array, or a number as a numpy scalar, in a dtype. Integers wrap round."""
    if isinstance(operand, Tensor):
        return converted(operand._array, dtype)
    number = np.asarray(operand)
    if number.dtype.kind == "O":
        raise DTypeError(f"cannot hold {operand} in 64 bits; write it as a float")
    return converted(number, dtype)[()]


def working_array(operand: Operand, dtype: DType) -> Any:
    """An operand ready for arithmetic in `dtype`, which the 16-bit floats do in float32."""
    if isinstance(operand, Tensor):
        return converted(converted(operand._array, dtype), _WORKING[dtype])
    return operand_array(operand, _WORKING[dtype])


def evaluate(function: Callable[..., Any], dtype: DType, *operands: Operand) -> Array:
    """Apply a numpy function to operands that are already checked, in a dtype.

    Beside 16-bit floats a number keeps float32's precision, as PyTorch's factors and divisors do.
    """
    if _is_sizable(operands):
        return _in_one_pass(function, dtype, operands, _WORKING[dtype])
    values: Array = function(*[working_array(operand, dtype) for operand in operands])
    return values if values.dtype == NUMPY_DTYPE[dtype] else converted(values, dtype)


def compute(function: Callable[..., Any], rule: Callable[..., Spec], *operands: Operand) -> Array:
    """Apply a numpy function to operands that `rule` accepts, in the dtype that it says.

    Every operand is rounded to that dtype first; the 16-bit floats then work in float32.
    """
    dtype = infer(rule, *operands).dtype
    if function in _SCALINGS:
        return evaluate(function, dtype, *operands)
    if _is_sizable(operands):
        return _in_one_pass(function, dtype, operands, dtype)
    working = _WORKING[dtype]
    values: Array = function(*[converted(operand_array(each, dtype), working) for each in operands])
    return values if values.dtype == NUMPY_DTYPE[dtype] else converted(values, dtype)


def _is_sizable(operands: Sequence[Operand]) -> bool:
    for each in operands:  # noqa: SIM110 - `any` would double the cost
        if isinstance(each, Tensor) and each._array.size >= SIZABLE:
            return True
    return False


def _in_one_pass(
    function: Callable[..., Any], dtype: DType, operands: Sequence[Operand], of_numbers: DType
) -> Array:
    """The function with the conversions on each side of it, which a device may do together."""
    are_tensors = tuple([isinstance(each, Tensor) for each in operands])
    first, *others = [
        each._array if isinstance(each, Tensor) else operand_array(each, of_numbers)
        for each in operands
    ]
    whole = partial(_with_conversions, function, dtype, are_tensors)
    values: Array = primitives.apply_large(first, whole, *others)
    return values


def _with_conversions(
    function: Callable[..., Any], dtype: DType, are_tensors: Sequence[bool], *arrays: Array
) -> Array:
    pairs = zip(arrays, are_tensors, strict=True)
    rounded = [converted(array, dtype) if is_tensor else array for array, is_tensor in pairs]
    return converted(function(*[converted(each, _WORKING[dtype]) for each in rounded]), dtype)


def unary(function: Callable[..., Any], rule: Callable[..., Spec], input: Tensor) -> Array:
    """`compute`, and quickly, for a rule that accepts every float32 and float64 tensor."""
    if isinstance(input, Tensor) and input._dtype in PLAIN:
        array = input._array
        result: Array = (
            function(array) if array.size < SIZABLE else primitives.apply_large(array, function)
        )
        return result
    return compute(function, rule, input)


def binary(function: np.ufunc, rule: Callable[..., Spec], input: Operand, other: Operand) -> Array:
    """`compute`, and quickly, for a rule that accepts any two floats that broadcast."""
    if isinstance(input, Tensor):
        if (dtype := input._dtype) in PLAIN:
            left = input._array
            right: Array | complex
            if isinstance(other, Tensor) and other._dtype is dtype:
                right = other._array
                is_small = right.size < LARGE and not primitives.spreads(left, right)
            elif type(other) is float or type(other) is int:
                right, is_small = other, True
            else:
                return compute(function, rule, input, other)
            try:
                result: Array = (
                    function(left, right)
                    if left.size < LARGE and is_small
                    else primitives.apply_large(left, function, right)
                )
            except ValueError:
                pass  # the rule has the words for it
            else:
                return result
    elif type(input) in (float, int) and isinstance(other, Tensor) and other._dtype in PLAIN:
        if other._array.size >= LARGE:
            return compute(function, rule, input, other)
        reflected: Array = function(input, other._array)
        return reflected
    return compute(function, rule, input, other)


def quick_operator(
    function: np.ufunc, edges: Callable[[Operand, Operand], Sequence[Edge]]
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """An op's `as_operator`: a short cut for small tensors of one floating dtype.

    For those, the calls on the way to `function` would cost more than it does. It is taken only
    on the CPU, and while nobody watches.
    """

    def shortened(general: Callable[..., Any]) -> Callable[..., Any]:
        fresh_context = contexts_for(general.__name__)

        @wraps(general)
        def run(input: Tensor, other: Any) -> Any:
            left, dtype = input._array, input._dtype
            if (
                type(left) is not _ndarray
                or left.size >= (limit := _QUICK_BELOW[dtype])
                or (observers and is_observed())
            ):
                # `[0] * count` asks the tensor first, and repeats the list only if that declines.
                is_count = isinstance(other, (list, tuple, str)) and function is np.multiply
                return NotImplemented if is_count and not left.ndim else general(input, other)
            untracked = input._node is None and input._view is None
            is_row_major = input._strides is None
            if (type(other) is float or type(other) is int) and dtype in PLAIN:
                right = other
            elif (
                isinstance(other, Tensor)
                and other._dtype is dtype
                and type(right := other._array) is _ndarray
                and right.size < limit
                and (left.size * right.size < HUGE or not primitives.spreads(left, right))
            ):
                is_row_major = is_row_major and other._strides is None
                untracked = untracked and other._node is None and other._view is None
            else:
                return general(input, other)
            context = fresh_context()
            try:
                result = wrap(context.run(function, left, right))
            except ValueError:
                pass  # the op has the words for it
            else:
                if not is_row_major:
                    lay_out(result, like_operands(result._array.shape, (input, other)))
                if not untracked and mode.recording:
                    context.run(attach, result, edges(input, other))
                return result
            return general(input, other)

        return run

    return shortened


@overload
def conjugate(operand: Tensor) -> Tensor: ...
@overload
def conjugate(operand: Number) -> complex: ...
def conjugate(operand: Operand) -> Tensor | complex:
    """The complex conjugate of a tensor or a number, which is what gradients multiply by."""
    if isinstance(operand, Tensor):
        return operand.conj_physical() if isinstance(operand._dtype, Complex) else operand
    # numpy's own numbers would wrap round or lose digits in the arithmetic that follows.
    return (operand.item() if isinstance(operand, np.generic) else operand).conjugate()


def as_tensor_like(operand: Operand, like: Tensor) -> Tensor:
    """A tensor as it is, or a number as a tensor with the dtype and device of another."""
    return operand if isinstance(operand, Tensor) else like.new_ones(()) * operand


def unchanged(grad: Tensor) -> Tensor:
    """The gradient of an op whose slope is one."""
    return grad


def flat(grad: Tensor) -> Tensor:
    """The gradient of an op whose slope is zero wherever it has one."""
    return grad.new_zeros(grad._array.shape)

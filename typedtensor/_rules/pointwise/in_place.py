"""Rules for ops that write their result into their first argument."""

from collections.abc import Callable
from functools import cache, wraps

from typedtensor._rules.errors import ShapeError
from typedtensor._rules.pointwise.arithmetic import (
    assignable,
    float_power,
    polygamma,
    require_fits,
    require_tensors,
    stored,
)
from typedtensor._rules.sizes.dims import Dim, differ
from typedtensor._rules.spec import (
    Operand,
    Spec,
    require_same_dtype,
)


@cache
def of(plain: Callable[..., object]) -> Callable[..., Spec]:
    """The rule of an op's in-place form: its own, and the result must fit where it is written."""

    @wraps(plain)
    def in_place(input: Spec, *args: object, **kwargs: object) -> Spec:
        result = plain(input, *args, **kwargs)
        assert isinstance(result, Spec)
        return stored(result, input)

    return in_place


def copy_(input: Spec, src: Spec) -> Spec:
    require_tensors(input, src)
    return assignable(src, input)


def fill_(input: Spec, value: Operand) -> Spec:
    if isinstance(value, Spec) and value.shape:
        raise ShapeError(f"needs a number or a tensor with no dims, got {value}")
    assignable(value, input)
    require_fits(value, input.dtype)
    return input


def fill_diagonal_(input: Spec, fill_value: Operand) -> Spec:
    if input.ndim < 2:
        raise ShapeError(f"needs input with 2 dims or more, got {input}")
    if input.ndim > 2 and any(differ(input.shape[0], size) for size in input.shape):
        raise ShapeError(f"needs a matrix, or dims that all have one size, got {input}")
    return fill_(input, fill_value)


def float_power_(input: Spec, exponent: Operand) -> Spec:
    result = float_power(input, exponent)
    require_same_dtype(input=input, result=result)
    return stored(result, input)


def polygamma_(input: Spec, n: Dim) -> Spec:
    return stored(polygamma(n, input), input)


def map_(input: Spec, tensor: Spec) -> Spec:
    require_same_dtype(tensor=tensor, input=input)
    return stored(tensor, input)

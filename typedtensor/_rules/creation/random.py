"""Rules for ops that draw random numbers."""

from collections.abc import Sequence

from typedtensor._rules import dtypes
from typedtensor._rules.creation.constructors import chosen, like, sized
from typedtensor._rules.dtypes import Bool, DType, Inexact, Integer, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import elementwise, require_fits
from typedtensor._rules.sizes.dims import Dim, less
from typedtensor._rules.spec import (
    DimOrDims,
    Operand,
    Spec,
    require_at_least,
    require_dtype,
    require_floating,
    require_rank,
    require_real,
    stretches_to,
)


def continuous(input: Spec) -> Spec:
    require_dtype(input.dtype, Inexact, "a floating or complex dtype")
    return input


def random(*size: DimOrDims, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    return continuous(sized(*size, dtype=dtype, requires_grad=requires_grad))


def random_like(input: Spec, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    return continuous(like(input, dtype, requires_grad))


def real_draws(input: Spec) -> Spec:
    require_floating(input.dtype)
    return input


def _require_range(low: Dim, high: Dim, dtype: DType) -> None:
    require_real(dtype)
    if less(high, low + 1):
        raise ShapeError(f"needs low below high, got {low} and {high}")
    if isinstance(dtype, Bool) or dtype is dtypes.uint8:
        if less(low, 0) or less(2 if isinstance(dtype, Bool) else 256, high):
            raise DTypeError(f"cannot hold the numbers from {low} to {high} in {show_dtype(dtype)}")
    else:
        require_fits(low, dtype)
        require_fits(high - 1, dtype)


def randint_arguments(
    low: Dim | None, high: DimOrDims | None, size: Sequence[Dim] | None
) -> tuple[Dim, Dim, Sequence[Dim]]:
    """Read `randint(high, size)` or `randint(low, high, size)` as the latter."""
    if isinstance(high, Sequence) and size is None:
        high, size = None, high
    if high is None:
        low, high = 0, low
    if high is None or isinstance(high, Sequence) or size is None:
        raise TypeError("randint takes (high, size) or (low, high, size), with size a tuple")
    return 0 if low is None else low, high, size


def randint(
    low: Dim | None = None,
    high: DimOrDims | None = None,
    size: Sequence[Dim] | None = None,
    dtype: DType | None = None,
    requires_grad: bool = False,
) -> Spec:
    low, high, size = randint_arguments(low, high, size)
    result = sized(size, dtype=chosen(dtype, dtypes.int64), requires_grad=requires_grad)
    _require_range(low, high, result.dtype)
    return result


def randint_like(
    input: Spec,
    low: Dim | None = None,
    high: Dim | None = None,
    dtype: DType | None = None,
    requires_grad: bool = False,
) -> Spec:
    return randint(low, high, input.shape, dtype or input.dtype, requires_grad)


def random_(input: Spec, from_: Dim | None = None, to: Dim | None = None) -> Spec:
    require_real(input.dtype)
    return input if from_ is None and to is None else randint_like(input, from_, to)


def geometric_(input: Spec) -> Spec:
    require_dtype(input.dtype, (Integer, dtypes.Floating), "an integer or floating tensor")
    return input


def randperm(n: Dim, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    result = sized(n, dtype=chosen(dtype, dtypes.int64), requires_grad=requires_grad)
    require_dtype(result.dtype, (Integer, dtypes.Floating), "an integer or floating dtype")
    exact_bits = {dtypes.uint8: 8, dtypes.float16: 11, dtypes.bfloat16: 8, dtypes.float32: 24}
    if less(2 ** exact_bits.get(result.dtype, 8 * result.dtype.itemsize - 1), n):
        raise DTypeError(f"cannot hold {n} different numbers in {show_dtype(result.dtype)}")
    return result


def bernoulli(input: Spec, p: float | None = None) -> Spec:
    (require_floating if p is None else require_real)(input.dtype)
    return input


def bernoulli_(input: Spec, p: Spec | float = 0.5) -> Spec:
    require_real(input.dtype)
    if isinstance(p, Spec):
        require_floating(p.dtype)
        if not stretches_to(p.shape, input.shape):
            raise ShapeError(f"cannot broadcast probabilities of shape {p} to {input}")
    return input


def multinomial(input: Spec, num_samples: Dim, replacement: bool = False) -> Spec:
    require_floating(input.dtype)
    require_rank(input, 1, 2)
    require_at_least(1, num_samples=num_samples, categories=input.shape[-1])
    if less(input.shape[-1], num_samples) and not replacement:
        raise ShapeError(
            f"cannot draw {num_samples} different samples from weights of shape {input}; "
            "pass replacement=True"
        )
    return Spec(dtypes.int64, (*input.shape[:-1], num_samples))


def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Sequence[Dim] | None = None,
    dtype: DType | None = None,
    requires_grad: bool = False,
) -> Spec:
    tensors = [each for each in (mean, std) if isinstance(each, Spec)]
    if not tensors:
        if size is None:
            raise ShapeError("needs a size when mean and std are both numbers")
        return random(size, dtype=dtype, requires_grad=requires_grad)
    if size is not None or dtype is not None or requires_grad:
        raise ShapeError("takes size, dtype and requires_grad only when mean and std are numbers")
    if isinstance(std, Spec):
        require_real(std.dtype)
    return continuous(elementwise(mean, std).with_dtype(tensors[0].dtype))

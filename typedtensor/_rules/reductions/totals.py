"""Rules for ops that reduce or scan along dims."""

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.creation.constructors import chosen
from typedtensor._rules.dtypes import Bool, Complex, DType, UInt8, show_dtype
from typedtensor._rules.errors import DTypeError, OutOfRangeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import elementwise
from typedtensor._rules.sizes.dims import Dim, product
from typedtensor._rules.spec import (
    DimOrDims,
    Number,
    Spec,
    axes,
    axis,
    require_floating,
    require_inexact,
    require_real,
)


def reduced_axes(input: Spec, dim: DimOrDims | None) -> tuple[int, ...]:
    """The positions that a reduction removes. No dims at all means every one."""
    positions = () if dim is None else axes(dim, input)
    return positions if positions and input.shape else tuple(range(input.ndim))


def reduced(input: Spec, dim: DimOrDims | None, keepdim: bool) -> Spec:
    """Remove the dims named, or with `keepdim` shrink them to 1."""
    positions = reduced_axes(input, dim)
    if keepdim:
        return input.with_shape([1 if i in positions else n for i, n in enumerate(input.shape)])
    return input.with_shape([n for i, n in enumerate(input.shape) if i not in positions])


def require_elements(input: Spec, dim: DimOrDims | None) -> None:
    """Refuse to pick among no elements."""
    if product(input.shape[i] for i in reduced_axes(input, dim)) == 0:
        raise OutOfRangeError(f"has no elements to choose from in {input}")


def sum(
    input: Spec, dim: DimOrDims | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Spec:
    return reduced(input, dim, keepdim).with_dtype(chosen(dtype, promotion.summed(input.dtype)))


def mean(
    input: Spec, dim: DimOrDims | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Spec:
    require_inexact(chosen(dtype, input.dtype))
    return reduced(input, dim, keepdim).with_dtype(chosen(dtype, input.dtype))


def sum_plan(
    input: Spec, dim: DimOrDims | None, dtype: DType | None
) -> tuple[DType, tuple[int, ...]]:
    """All that the runtime asks about a sum, in one call: its dtype and its axes."""
    return sum(input, dim, dtype=dtype).dtype, reduced_axes(input, dim)


def mean_plan(
    input: Spec, dim: DimOrDims | None, dtype: DType | None
) -> tuple[DType, tuple[int, ...]]:
    """Like `sum_plan`, for a mean."""
    return mean(input, dim, dtype=dtype).dtype, reduced_axes(input, dim)


def extreme(input: Spec, dim: DimOrDims | None = (), keepdim: bool = False) -> Spec:
    require_real(input.dtype)
    require_elements(input, dim)
    return reduced(input, dim, keepdim)


def extreme_index(input: Spec, dim: Dim | None = None, keepdim: bool = False) -> Spec:
    if isinstance(input.dtype, Bool):
        raise DTypeError("cannot take Bool; convert it with .int()")
    return extreme(input, dim, keepdim).with_dtype(dtypes.int64)


def aminmax(input: Spec, dim: Dim | None = None, keepdim: bool = False) -> tuple[Spec, Spec]:
    result = extreme(input, dim, keepdim)
    return result, result


def prod(
    input: Spec, dim: Dim | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Spec:
    return sum(input, None if dim is None else axis(dim, input), keepdim, dtype)


def scan(input: Spec, dim: Dim, dtype: DType | None = None) -> Spec:
    axis(dim, input)
    if isinstance(dtype, Bool):
        raise DTypeError("cannot accumulate in Bool")
    return input.with_dtype(chosen(dtype, promotion.summed(input.dtype)))


def truth(input: Spec, dim: DimOrDims | None = None, keepdim: bool = False) -> Spec:
    result = input if dim == () else reduced(input, dim, keepdim)
    return result if isinstance(input.dtype, UInt8) else result.with_dtype(dtypes.bool_)


def count_nonzero(input: Spec, dim: DimOrDims | None = None) -> Spec:
    return reduced(input, dim, False).with_dtype(dtypes.int64)


def logsumexp(input: Spec, dim: DimOrDims, keepdim: bool = False) -> Spec:
    return reduced(input, dim, keepdim).with_dtype(promotion.float_promoted(input.dtype))


def spread(
    input: Spec,
    dim: DimOrDims | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    correction: float | None = None,
) -> Spec:
    return spread_and_mean(input, dim, unbiased, keepdim, correction)[0]


def spread_and_mean(
    input: Spec,
    dim: DimOrDims | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    correction: float | None = None,
) -> tuple[Spec, Spec]:
    if isinstance(dim, bool):  # `x.var(False)` means `unbiased`
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise TypeError("expected unbiased or correction, got both")
    centre = mean(input, dim, keepdim)
    return centre.with_dtype(promotion.real_part(input.dtype)), centre


def norm(
    input: Spec,
    p: Number | str | None = "fro",
    dim: DimOrDims | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Spec:
    require_inexact(input.dtype)
    working = chosen(dtype, input.dtype)
    changes_kind = isinstance(working, Complex) != isinstance(input.dtype, Complex)
    if changes_kind or promotion.promoted(input.dtype, working) is not working:
        raise DTypeError(
            f"needs a dtype that {show_dtype(input.dtype)} widens to, got {show_dtype(working)}"
        )
    if isinstance(p, str) and p != "fro":
        raise ShapeError(f'needs p to be a number or "fro", got {p!r}; see linalg.matrix_norm')
    if isinstance(p, int | float) and not 0 <= p < float("inf"):
        require_elements(input, dim)
    return reduced(input, dim, keepdim).with_dtype(promotion.real_part(working))


def dist(input: Spec, other: Spec, p: Number = 2) -> Spec:
    return norm(elementwise(input, other), p)


def softmax(input: Spec, dim: Dim, dtype: DType | None = None) -> Spec:
    require_floating(chosen(dtype, input.dtype))
    axis(dim, input)
    return input.with_dtype(chosen(dtype, input.dtype))

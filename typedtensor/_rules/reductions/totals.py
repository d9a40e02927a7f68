"""Rules for ops that reduce or scan along dims."""

import math
from typing import Final

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.creation.constructors import chosen
from typedtensor._rules.dtypes import (
    Bool,
    Complex,
    DType,
    Floating,
    Inexact,
    Integer,
    UInt8,
    show_dtype,
)
from typedtensor._rules.errors import DTypeError, OptionError, OutOfRangeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import elementwise
from typedtensor._rules.sizes.dims import Dim, differ, is_one, product, show_shape
from typedtensor._rules.spec import (
    DimOrDims,
    Number,
    Spec,
    axes,
    axis,
    broadcast,
    require_dtype,
    require_floating,
    require_inexact,
    require_matrices,
    require_rank,
    require_real,
    require_same_dtype,
    require_shape,
    shapes_differ,
    stretches_to,
    unpacked,
)

# For each `compute_mode` of `cdist`: beyond this, Euclidean distances come from a matrix product.
MOST_ROWS_WITHOUT_PRODUCTS: Final = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": 0,
    "donot_use_mm_for_euclid_dist": math.inf,
}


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


def logcumsumexp(input: Spec, dim: Dim) -> Spec:
    require_inexact(input.dtype)
    return scan(input, dim)


def sum_to_size(input: Spec, *size: DimOrDims) -> Spec:
    shape = unpacked(size)
    if not stretches_to(shape, input.shape):
        raise ShapeError(f"needs a size that broadcasts to {input}, got {show_shape(shape)}")
    if shape and not shapes_differ(shape, input.shape):
        return input
    return Spec(promotion.summed(input.dtype), shape)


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


def cdist(
    x1: Spec, x2: Spec, p: Number = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary"
) -> Spec:
    require_floating(x1.dtype)
    require_same_dtype(x1=x1, x2=x2)
    require_matrices(x1)
    require_matrices(x2)
    if differ(x1.shape[-1], x2.shape[-1]):
        raise ShapeError(f"needs rows of one length, got {x1} and {x2}")
    if isinstance(p, int | float) and not p >= 0:
        raise OptionError(f"needs p of at least 0, got {p}")
    if isinstance(compute_mode, str) and compute_mode not in MOST_ROWS_WITHOUT_PRODUCTS:
        known = ", ".join(MOST_ROWS_WITHOUT_PRODUCTS)
        raise OptionError(f"needs one of {known} as compute_mode, got {compute_mode!r}")
    return x1.with_shape((*broadcast(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2]))


def renorm(input: Spec, p: Number, dim: Dim, maxnorm: Number) -> Spec:
    require_inexact(input.dtype)
    require_matrices(input)
    axis(dim, input)
    if isinstance(p, int | float) and not p > 0:
        raise OptionError(f"needs p above 0, got {p}")
    if isinstance(maxnorm, int | float) and not maxnorm >= 0:
        raise OptionError(f"needs maxnorm of at least 0, got {maxnorm}")
    return input


def cov(input: Spec, fweights: Spec | None = None, aweights: Spec | None = None) -> Spec:
    require_rank(input, 0, 1, 2)
    require_dtype(input.dtype, (Integer, Inexact), "a numeric tensor", "convert it with .float()")
    variables, observations = (1, 1, *input.shape)[-2:]
    require_shape(fweights, (observations,), "fweights")
    require_shape(aweights, (observations,), "aweights")
    if fweights is not None:
        require_dtype(fweights.dtype, Integer, "integer fweights")
    if aweights is not None:
        require_dtype(aweights.dtype, Floating, "floating aweights")
    dtype = promotion.division(input.dtype, (input if aweights is None else aweights).dtype)
    return Spec(dtype, () if is_one(variables) else (variables, variables))


def corrcoef(input: Spec) -> Spec:
    return cov(input)


def softmax(input: Spec, dim: Dim, dtype: DType | None = None) -> Spec:
    require_floating(chosen(dtype, input.dtype))
    axis(dim, input)
    return input.with_dtype(chosen(dtype, input.dtype))

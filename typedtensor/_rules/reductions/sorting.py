"""Rules for ops that sort, rank and find the distinct elements."""

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Float32, Float64, Floating, Integer
from typedtensor._rules.errors import OptionError, OutOfRangeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import elementwise
from typedtensor._rules.reductions.totals import extreme
from typedtensor._rules.sizes.dims import Dim, Unknown, less, product
from typedtensor._rules.spec import (
    Number,
    Spec,
    as_dim,
    axis,
    require_dtype,
    require_rank,
    require_real,
    require_same_dtype,
    sized_axis,
    under_any_name,
)


def _refuse_keepdim_alone(dim: Dim | Spec | None, keepdim: bool) -> None:
    if (dim is None or isinstance(dim, Spec)) and keepdim:
        raise ShapeError("takes keepdim only together with a dim")


def _with_indices(values: Spec) -> tuple[Spec, Spec]:
    return values, values.with_dtype(dtypes.int64)


def sort(input: Spec, dim: Dim = -1) -> tuple[Spec, Spec]:
    require_real(input.dtype)
    axis(dim, input)
    return _with_indices(input)


def argsort(input: Spec, dim: Dim = -1) -> Spec:
    return sort(input, dim)[1]


def msort(input: Spec) -> Spec:
    return sort(input, 0)[0]


def running_extreme(input: Spec, dim: Dim) -> tuple[Spec, Spec]:
    return sort(input, dim)


def kthvalue(input: Spec, k: Dim, dim: Dim = -1, keepdim: bool = False) -> tuple[Spec, Spec]:
    require_dtype(input.dtype, (Integer, Floating), "an integer or floating tensor")
    size = (input.shape or (1,))[axis(dim, input)]
    if less(as_dim(k), 1) or less(size, k):
        raise OutOfRangeError(f"needs k from 1 to {size} for dim {dim} of {input}, got {k}")
    return mode(input, dim, keepdim)


def quantile(
    input: Spec,
    q: Spec | Number,
    dim: Dim | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Spec:
    require_dtype(input.dtype, (Float32, Float64), "Float32 or Float64", "convert it with .float()")
    if product(input.shape) == 0:
        raise OutOfRangeError(f"has no elements to choose from in {input}")
    known = ("linear", "lower", "higher", "midpoint", "nearest")
    if isinstance(interpolation, str) and interpolation not in known:
        raise OptionError(
            f"needs one of {', '.join(known)} as interpolation, got {interpolation!r}"
        )
    result = extreme(input, None if dim is None else axis(dim, input), keepdim)
    if not isinstance(q, Spec):
        return result
    require_same_dtype(q=q, input=input)
    require_rank(q, 0, 1, name="q")
    return result.with_shape((*q.shape, *result.shape))


def topk(input: Spec, k: Dim, dim: Dim = -1) -> tuple[Spec, Spec]:
    require_dtype(input.dtype, (Integer, Floating), "an integer or floating tensor")
    position, k = axis(dim, input), as_dim(k)
    size = (input.shape or (1,))[position]
    if less(k, 0) or less(size, k):
        raise OutOfRangeError(f"needs k from 0 to {size} for dim {dim} of {input}, got {k}")
    return _with_indices(input.with_size(position, k))


def mode(input: Spec, dim: Dim = -1, keepdim: bool = False) -> tuple[Spec, Spec]:
    return _with_indices(extreme(input, axis(dim, input), keepdim))


def extremum(
    input: Spec, dim: Dim | Spec | None = None, keepdim: bool = False, other: Spec | None = None
) -> Spec | tuple[Spec, Spec]:
    if other is not None:
        dim = under_any_name(dim=dim, other=other)
    _refuse_keepdim_alone(dim, keepdim)
    if isinstance(dim, Spec):
        for operand in (input, dim):
            require_real(operand.dtype)
        return elementwise(input, dim)
    return extreme(input) if dim is None else mode(input, dim, keepdim)


def median(input: Spec, dim: Dim | None = None, keepdim: bool = False) -> Spec | tuple[Spec, Spec]:
    require_dtype(input.dtype, (Integer, Floating), "an integer or floating tensor")
    _refuse_keepdim_alone(dim, keepdim)
    if dim is not None:
        return mode(input, dim, keepdim)
    # The median of nothing is NaN, which only a float can say.
    return input.with_shape(()) if isinstance(input.dtype, Floating) else extreme(input)


def unique(
    input: Spec,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: Dim | None = None,
) -> Spec | tuple[Spec, ...]:
    require_real(input.dtype)
    return unique_consecutive(input, return_inverse, return_counts, dim)


def unique_consecutive(
    input: Spec, return_inverse: bool = False, return_counts: bool = False, dim: Dim | None = None
) -> Spec | tuple[Spec, ...]:
    if dim is None:
        values, inverse = input.with_shape((Unknown(),)), input.shape
    else:
        position = sized_axis(dim, input)
        values, inverse = input.with_size(position, Unknown()), (input.shape[position],)
    extras = [Spec(dtypes.int64, inverse)] if return_inverse else []
    extras += [Spec(dtypes.int64, (Unknown(),))] if return_counts else []
    return (values, *extras) if extras else values

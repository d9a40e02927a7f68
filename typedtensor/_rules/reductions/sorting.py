"""Rules for ops that sort, rank and count."""

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Float32, Floating, Integer
from typedtensor._rules.errors import OutOfRangeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import elementwise
from typedtensor._rules.reductions.totals import extreme
from typedtensor._rules.sizes.dims import Dim, Unknown, less
from typedtensor._rules.spec import (
    Spec,
    as_dim,
    axis,
    require_at_least,
    require_dtype,
    require_rank,
    require_real,
    require_shape,
    sized_axis,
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
    input: Spec, dim: Dim | Spec | None = None, keepdim: bool = False
) -> Spec | tuple[Spec, Spec]:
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
    if dim is None:
        values, inverse = input.with_shape((Unknown(),)), input.shape
    else:
        position = sized_axis(dim, input)
        values, inverse = input.with_size(position, Unknown()), (input.shape[position],)
    extras = [Spec(dtypes.int64, inverse)] if return_inverse else []
    extras += [Spec(dtypes.int64, (Unknown(),))] if return_counts else []
    return (values, *extras) if extras else values


def bincount(input: Spec, weights: Spec | None = None, minlength: Dim = 0) -> Spec:
    require_dtype(input.dtype, Integer, "an integer tensor")
    require_rank(input, 1)
    require_at_least(0, minlength=minlength)
    if weights is None:
        return Spec(dtypes.int64, (Unknown(),))
    require_real(weights.dtype)
    require_shape(weights, input.shape, "weights")
    dtype = weights.dtype if isinstance(weights.dtype, Float32) else dtypes.float64
    return Spec(dtype, (Unknown(),))

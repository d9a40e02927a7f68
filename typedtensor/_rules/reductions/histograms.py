"""Rules for ops that count values into bins."""

from collections.abc import Sequence

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Float32, Floating, Integer
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.sizes.dims import Dim, Unknown, differ, literal
from typedtensor._rules.spec import (
    Spec,
    as_dim,
    require_at_least,
    require_dtype,
    require_floating,
    require_matrices,
    require_rank,
    require_real,
    require_same_dtype,
    require_shape,
)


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


def histc(input: Spec, bins: Dim = 100) -> Spec:
    require_dtype(input.dtype, (Integer, Floating), "an integer or floating tensor")
    require_at_least(1, bins=bins)
    return input.with_shape((as_dim(bins),))


def histogram(input: Spec, bins: Dim | Spec = 100, weight: Spec | None = None) -> tuple[Spec, Spec]:
    require_floating(input.dtype)
    require_same_dtype(input=input, weights=weight)
    require_shape(weight, input.shape, "weight")
    if isinstance(bins, Spec):
        require_same_dtype(bins=bins, input=input)
        require_rank(bins, 1, name="bins")
    count = bins.shape[0] - 1 if isinstance(bins, Spec) else as_dim(bins)
    require_at_least(1, bins=count)
    return input.with_shape((count,)), input.with_shape((count + 1,))


def histogramdd(
    input: Spec, bins: Dim | Sequence[Dim | Spec], weight: Spec | None = None
) -> tuple[Spec, tuple[Spec, ...]]:
    require_matrices(input)
    each = bins if isinstance(bins, Sequence) else (bins,) * literal(input.shape[-1])
    if differ(len(each), input.shape[-1]):
        raise ShapeError(f"needs bins for each of {input.shape[-1]} coordinates, got {len(each)}")
    results = [histogram(input.with_shape(input.shape[:-1]), one, weight) for one in each]
    shape = [counts.shape[0] for counts, _ in results]
    return input.with_shape(shape), tuple(edges for _, edges in results)

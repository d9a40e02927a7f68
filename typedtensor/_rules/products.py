"""Rules for matrix products."""

from typedtensor._rules.dims import differ
from typedtensor._rules.dtypes import Inexact, Integer
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.registry import rule
from typedtensor._rules.spec import Spec, broadcast, require_dtype, require_same_dtype


@rule()
def matmul(input: Spec, other: Spec) -> Spec:
    require_same_dtype(input=input, other=other)
    require_dtype(input.dtype, (Integer, Inexact), "numeric tensors")
    if not input.shape or not other.shape:
        raise ShapeError(f"needs tensors with at least one dim, got {input} and {other}")
    inner, other_inner = input.shape[-1], other.shape[-2:][0]
    if differ(inner, other_inner):
        fix = "" if differ(inner, other.shape[-1]) else "; transpose the second with .mT"
        raise ShapeError(f"cannot multiply {input} by {other}: {inner} is not {other_inner}{fix}")
    try:
        batch = broadcast(input.shape[:-2], other.shape[:-2])
    except ShapeError:
        raise ShapeError(f"cannot multiply {input} by {other}: the batch dims differ") from None
    columns = other.shape[-1:] if other.ndim > 1 else ()
    return input.with_shape((*batch, *input.shape[-2:-1], *columns))

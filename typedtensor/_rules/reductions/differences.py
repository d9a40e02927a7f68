"""Rules for the differences, slopes and integrals of samples."""

from collections.abc import Sequence
from typing import cast

from typedtensor._rules import dtypes
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import division, neg
from typedtensor._rules.reductions.totals import reduced
from typedtensor._rules.shape.joining import cat
from typedtensor._rules.sizes.dims import Dim, differ, less, literal
from typedtensor._rules.spec import (
    DimOrDims,
    Number,
    Operand,
    Spec,
    as_dim,
    axes,
    common_dtype,
    require_at_least,
    require_rank,
    require_real,
    require_shape,
    sized_axis,
)


def spacings(
    input: Spec, spacing: Operand | Sequence[Operand] | None, dim: DimOrDims | None
) -> list[tuple[int, Operand]]:
    """Each dim to differentiate along, with its step or its coordinates."""
    positions = tuple(range(input.ndim)) if dim is None else axes(dim, input)
    if isinstance(spacing, Spec):
        raise ShapeError("needs coordinates in a list, with one tensor for each dim")
    if not isinstance(spacing, Sequence):
        return [(position, 1 if spacing is None else spacing) for position in positions]
    if len(spacing) != len(positions):
        raise ShapeError(f"needs one spacing for each of {len(positions)} dims, got {len(spacing)}")
    return list(zip(positions, cast("Sequence[Operand]", spacing), strict=True))


def gradient(
    input: Spec,
    spacing: Operand | Sequence[Operand] | None = None,
    dim: DimOrDims | None = None,
    edge_order: Dim = 1,
) -> tuple[Spec, ...]:
    neg(input)
    if input.dtype is dtypes.uint8:
        raise DTypeError("cannot take UInt8, whose differences wrap round; use .float()")
    if literal(edge_order) not in (1, 2):
        raise ShapeError(f"needs an edge_order of 1 or 2, got {edge_order}")
    results = []
    for position, step in spacings(input, spacing, dim):
        if not input.shape or less(input.shape[position], edge_order + 1):
            raise ShapeError(
                f"needs {edge_order + 1} or more samples along dim {position}, got {input}"
            )
        if isinstance(step, Spec) and step.shape:
            require_shape(step, (input.shape[position],), f"coordinates for dim {position}")
            step = step.with_shape(())
        results.append(division(input, step))
    return tuple(results)


def _shortened(input: Spec, position: int, count: Dim) -> Spec:
    size = input.shape[position] - count
    return input.with_size(position, 0 if less(size, 0) else size)


def diff(
    input: Spec, n: Dim = 1, dim: Dim = -1, prepend: Spec | None = None, append: Spec | None = None
) -> Spec:
    position = sized_axis(dim, input)
    require_at_least(0, n=n)
    parts = [each for each in (prepend, input, append) if each is not None]
    for part in parts:
        require_rank(part, input.ndim, name="prepend and append")
    joined = cat(parts, dim)
    return input if n == 0 else _shortened(joined, position, as_dim(n))


def cumulative_trapezoid(
    y: Spec, x: Spec | None = None, dx: Number | None = None, dim: Dim = -1
) -> Spec:
    position = sized_axis(dim, y)
    if x is None:
        require_real(common_dtype(1 if dx is None else dx))
        return _shortened(division(neg(y), 2), position, 1)
    if dx is not None:
        raise TypeError("expected x or dx, got both")
    sized_axis(0, x)
    if x.ndim == 1:
        x = y.with_shape([1] * y.ndim).with_size(position, x.shape[0]).with_dtype(x.dtype)
    x = x.with_shape((*[1] * (y.ndim - x.ndim), *x.shape))
    if x.ndim > y.ndim or differ(x.shape[position], y.shape[position]):
        raise ShapeError(f"needs a coordinate for each sample in dim {dim} of {y}, got {x}")
    return _shortened(division(neg(y), neg(x)), position, 1)


def trapezoid(y: Spec, x: Spec | None = None, dx: Number | None = None, dim: Dim = -1) -> Spec:
    return reduced(cumulative_trapezoid(y, x, dx, dim), dim, False)

"""The rule for estimating slopes from samples."""

from collections.abc import Sequence
from typing import cast

from typedtensor._rules import dtypes
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import division, neg
from typedtensor._rules.sizes.dims import Dim, less, literal
from typedtensor._rules.spec import DimOrDims, Operand, Spec, axes, require_shape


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

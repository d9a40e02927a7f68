"""Rules for sampling images at a grid of points."""

from collections.abc import Sequence

from typedtensor._rules.errors import ShapeError
from typedtensor._rules.nn.common import require_choice
from typedtensor._rules.nn.windows import require_filled
from typedtensor._rules.sizes.dims import Dim, Opaque, differ, most_precise, show_shape
from typedtensor._rules.spec import (
    Spec,
    as_dims,
    require_at_least,
    require_floating,
    require_rank,
    require_same_dtype,
    require_shape,
)


def grid_sample(
    input: Spec, grid: Spec, mode: str = "bilinear", padding_mode: str = "zeros"
) -> Spec:
    require_choice("mode", mode, "bilinear", "nearest", "bicubic")
    require_choice("padding_mode", padding_mode, "zeros", "border", "reflection")
    require_same_dtype(input=input, grid=grid)
    require_floating(input.dtype)
    require_rank(input, *((4,) if not isinstance(mode, Opaque) and mode == "bicubic" else (4, 5)))
    (batch, channels), rank = input.shape[:2], input.ndim - 2
    require_filled(input, rank)
    if grid.ndim != input.ndim or differ(grid.shape[0], batch) or differ(grid.shape[-1], rank):
        wanted = show_shape((batch, *"DHW"[-rank:], rank))
        raise ShapeError(f"needs a grid of shape {wanted} for input {input}, got {grid}")
    return input.with_shape((most_precise(batch, grid.shape[0]), channels, *grid.shape[1:-1]))


def affine_grid(theta: Spec, size: Sequence[Dim]) -> Spec:
    require_floating(theta.dtype)
    if len(sizes := as_dims(size)) not in (4, 5):
        raise ShapeError(f"needs a size of (N, C, H, W) or (N, C, D, H, W), got {sizes}")
    require_at_least(1, size=sizes)
    batch, _, *spatial = sizes
    require_shape(theta, (batch, len(spatial), len(spatial) + 1), "theta")
    return theta.with_shape((most_precise(batch, theta.shape[0]), *spatial, len(spatial)))

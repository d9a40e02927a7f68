"""Resizing images and their like."""

from collections.abc import Sequence

import numpy as np

from typedtensor._rules import dtypes
from typedtensor._rules.nn import resizing as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._average_pooling import adaptive_means
from typedtensor.nn.functional._image_layouts import of_interpolation
from typedtensor.nn.functional._precision import rounded, wide
from typedtensor.nn.functional._resampling import in_fixed_point, interpolating_taps, resampled


@op(rules.interpolate, layout=of_interpolation)
def interpolate(
    input: Tensor[D],
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor[D]:
    """Resize the dims after (N, C), to a size or by a factor.

    `align_corners` lines up the centres of the corner elements, and not their outer edges.
    `recompute_scale_factor` samples by the ratio of the rounded sizes, and not by the factor.
    `antialias` smooths as it shrinks.
    """
    counts = infer(rules.interpolate, input, size, scale_factor, mode).shape[2:]
    if align_corners is not None and mode in ("nearest", "nearest-exact", "area"):
        raise ValueError(f'interpolate cannot use align_corners in mode "{mode}"')
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError('interpolate needs antialias and no align_corners in mode "lanczos"')
    if antialias and mode not in ("bilinear", "bicubic", "lanczos"):
        raise ValueError(f'interpolate cannot use antialias in mode "{mode}"')
    if recompute_scale_factor and size is not None:
        raise ValueError("interpolate cannot use recompute_scale_factor with a size")
    if mode == "area":
        return adaptive_means(input, counts)
    given = None if recompute_scale_factor else scale_factor
    factors = given if isinstance(given, Sequence) else [given] * len(counts)
    blends = not mode.startswith("nearest")
    blends_bytes = blends and input._dtype is dtypes.uint8
    real = np.float64 if blends_bytes or (blends and input._dtype is dtypes.float64) else np.float32
    steps = [*zip(range(2, input.ndim), input.shape[2:], counts, factors, strict=True)]
    result = wide(input)
    # Bytes are rounded after each dim, so for them the order shows. Otherwise the last dim, which
    # is the slowest to resize, has its turn while the tensor is small.
    grows = result._array.shape[-1] < counts[-1]
    for dim, own, count, factor in reversed(steps) if blends_bytes or grows else steps:
        if own == count and (antialias or blends_bytes or mode.endswith("linear")):
            continue
        taps = interpolating_taps(own, count, factor, mode, bool(align_corners), antialias, real)
        if blends_bytes:
            exact = resampled(result.double(), dim, in_fixed_point(taps))
            result = (exact + 0.5).clamp(0, 255).to(dtypes.uint8)
        else:
            result = resampled(result, dim, taps)
    return input.clone() if result is input else rounded(result, input)

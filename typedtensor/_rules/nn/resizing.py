"""Rules for padding and interpolation."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Final, Protocol

from typedtensor._rules.dtypes import Floating, UInt8
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import require_choice
from typedtensor._rules.nn.windows import require_batch_layout, require_filled
from typedtensor._rules.sizes.dims import (
    Dim,
    Dims,
    Opaque,
    Symbolic,
    Unknown,
    less,
    show_shape,
    smaller,
)
from typedtensor._rules.spec import DimOrDims, Number, Spec, as_dims, require_dtype, require_rank

# The ranks of input that each mode of interpolation takes.
_RANKS: Final = {
    "nearest": (3, 4, 5),
    "nearest-exact": (3, 4, 5),
    "area": (3, 4, 5),
    "linear": (3,),
    "bilinear": (4,),
    "bicubic": (4,),
    "lanczos": (4,),
    "trilinear": (5,),
}


def pad(input: Spec, pad: Sequence[Dim], mode: str = "constant") -> Spec:
    require_choice("mode", mode, "constant", "reflect", "replicate", "circular")
    pads = as_dims(pad)
    rank, odd = divmod(len(pads), 2)
    if odd or rank > input.ndim:
        raise ShapeError(f"needs two pads for each of the last dims of {input}, got {pads}")
    sizes = list(input.shape)
    for position, before, after in zip(
        range(-1, -rank - 1, -1), pads[::2], pads[1::2], strict=True
    ):
        sizes[position] += before + after
        if not isinstance(mode, Opaque):
            _require_paddable(input, pads, mode, input.shape[position], before, after)
    return input.with_shape(sizes)


def _require_paddable(
    input: Spec, pads: Dims, mode: str, size: Dim, before: Dim, after: Dim
) -> None:
    kept = size + smaller(before, 0) + smaller(after, 0)
    crops_first = mode in ("constant", "circular")
    if less(kept, 0) if crops_first else less(size + before + after, 1):
        raise ShapeError(f"cannot cut {input} down by {pads}")
    if mode == "constant":
        return
    if len(pads) > 6:
        raise ShapeError(f'pads at most three dims in mode "{mode}", got {pads}')
    require_batch_layout(input, len(pads) // 2)
    require_filled(input, len(pads) // 2 + 1)
    most = {"reflect": size - 1, "circular": kept}.get(mode)
    if most is not None and (less(most, before) or less(most, after)):
        raise ShapeError(f'can pad at most {most} in mode "{mode}", got {pads} for {input}')


def scaled(size: Dim, factor: Number) -> Dim:
    """A size times a factor, rounded down."""
    if isinstance(factor, int | Symbolic | Unknown):
        return size * factor
    if isinstance(factor, Opaque):
        return Unknown()
    if isinstance(size, int):
        return math.floor(size * float(factor.real))
    # Only for factors such as 0.5 and 1.25 is the floating product exact at every size.
    ratio = Fraction(float(factor.real))
    return size * ratio.numerator // ratio.denominator if ratio.denominator <= 64 else Unknown()


def interpolate(
    input: Spec,
    size: DimOrDims | None = None,
    scale_factor: Number | Sequence[Number] | None = None,
    mode: str = "nearest",
) -> Spec:
    require_choice("mode", mode, *_RANKS)
    if isinstance(mode, Opaque) or mode not in ("area", "linear", "trilinear"):
        require_dtype(input.dtype, (Floating, UInt8), "a floating or UInt8 tensor")
    else:
        require_dtype(input.dtype, Floating, f'a floating tensor in mode "{mode}"')
    require_rank(input, *_RANKS["nearest" if isinstance(mode, Opaque) else mode])
    require_filled(input, input.ndim - 1)
    given = scale_factor if size is None else size
    if given is None or (size is not None and scale_factor is not None):
        raise ShapeError("needs either size or scale_factor")
    spatial = input.shape[2:]
    values = tuple(given) if isinstance(given, Sequence) else (given,) * len(spatial)
    if len(values) != len(spatial):
        raise ShapeError(f"needs a value for each dim of {input} past the channels, got {given}")
    if size is None:
        sizes = tuple(map(scaled, spatial, values))
    else:
        sizes = as_dims(size) if isinstance(size, Sequence) else as_dims(size) * len(spatial)
    if any(less(each, 1) for each in sizes):
        raise ShapeError(f"cannot resize {input} to {show_shape(sizes)}")
    return input.with_shape((*input.shape[:2], *sizes))


@layer
class Upsample:
    size: DimOrDims | None = None
    scale_factor: Number | Sequence[Number] | None = None
    mode: str = "nearest"

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, *_RANKS)

    def forward(self, input: Spec) -> Spec:
        return interpolate(input, self.size, self.scale_factor, self.mode)


@layer
class UpsamplingNearest2d:
    size: DimOrDims | None = None
    scale_factor: Number | Sequence[Number] | None = None

    def forward(self, input: Spec) -> Spec:
        return interpolate(input, self.size, self.scale_factor)


@layer
class UpsamplingBilinear2d(UpsamplingNearest2d):
    def forward(self, input: Spec) -> Spec:
        return interpolate(input, self.size, self.scale_factor, "bilinear")


def with_margins(input: Spec, margins: Sequence[tuple[Dim, Dim]]) -> Spec:
    pairs = zip(input.shape, margins, strict=True)
    return input.with_shape([size + before + after for size, (before, after) in pairs])


class _Taps(Protocol):
    @property
    def count(self) -> int: ...


def resampled(input: Spec, dim: int, taps: _Taps) -> Spec:
    return input.with_size(dim, taps.count)

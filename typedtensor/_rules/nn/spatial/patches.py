"""Rules for cutting images into patches, and for adding patches up again."""

from typedtensor._rules.dtypes import Bool, Inexact
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.windows import (
    per_dim,
    require_batch_layout,
    require_filled,
    window_counts,
)
from typedtensor._rules.sizes.dims import (
    Dims,
    differ,
    evenly_divided,
    indivisible,
    product,
    show_shape,
)
from typedtensor._rules.spec import DimOrDims, Spec, require_dtype, require_rank


def patch_options(
    kernel_size: DimOrDims, dilation: DimOrDims, padding: DimOrDims, stride: DimOrDims
) -> tuple[Dims, Dims, Dims, Dims]:
    """The kernel, stride, padding and dilation, with a value for each of two dims."""
    return (
        per_dim(kernel_size, 2, "kernel_size"),
        per_dim(stride, 2, "stride"),
        per_dim(padding, 2, "padding", least=0),
        per_dim(dilation, 2, "dilation"),
    )


def _require_dtype(input: Spec) -> None:
    require_dtype(input.dtype, (Inexact, Bool), "a floating, complex or Bool tensor")


def unfold(
    input: Spec,
    kernel_size: DimOrDims,
    dilation: DimOrDims = 1,
    padding: DimOrDims = 0,
    stride: DimOrDims = 1,
) -> Spec:
    options = patch_options(kernel_size, dilation, padding, stride)
    _require_dtype(input)
    require_batch_layout(input, 2)
    require_filled(input, 3)
    width, count = input.shape[-3] * product(options[0]), product(window_counts(input, *options))
    return input.with_shape((*input.shape[:-3], width, count))


def fold(
    input: Spec,
    output_size: DimOrDims,
    kernel_size: DimOrDims,
    dilation: DimOrDims = 1,
    padding: DimOrDims = 0,
    stride: DimOrDims = 1,
) -> Spec:
    options = patch_options(kernel_size, dilation, padding, stride)
    _require_dtype(input)
    require_rank(input, 2, 3)
    require_filled(input, 2)
    (*batch, width, count), area = input.shape, product(options[0])
    if indivisible(width, area):
        raise ShapeError(f"needs patches of {area} elements for each channel, got input {input}")
    sizes = per_dim(output_size, 2, "output_size")
    images = input.with_shape((*batch, evenly_divided(width, area), *sizes))
    if differ(count, wanted := product(window_counts(images, *options))):
        raise ShapeError(f"needs {wanted} patches to fill {show_shape(sizes)}, got input {input}")
    return images


@layer
class Unfold:
    kernel_size: DimOrDims
    dilation: DimOrDims = 1
    padding: DimOrDims = 0
    stride: DimOrDims = 1

    def __post_init__(self) -> None:
        patch_options(self.kernel_size, self.dilation, self.padding, self.stride)

    def forward(self, input: Spec) -> Spec:
        return unfold(input, **vars(self))


@layer
class Fold(Unfold):
    output_size: DimOrDims

    def forward(self, input: Spec) -> Spec:
        return fold(input, **vars(self))

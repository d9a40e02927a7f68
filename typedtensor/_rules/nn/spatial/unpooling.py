"""Rules for putting maxima back where they were found."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from typedtensor._rules.dtypes import Int64
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.windows import per_dim, require_batch_layout, require_filled
from typedtensor._rules.sizes.dims import Dim, Dims, less, show_shape
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    as_dims,
    require_at_least,
    require_dtype,
    require_floating,
    require_shape,
)


def _options(
    rank: int, kernel_size: DimOrDims, stride: DimOrDims | None, padding: DimOrDims
) -> tuple[Dims, Dims, Dims]:
    kernel = per_dim(kernel_size, rank, "kernel_size")
    strides = kernel if stride is None else per_dim(stride, rank, "stride")
    return kernel, strides, per_dim(padding, rank, "padding", least=0)


def usual_sizes(
    counts: Dims, kernel_size: DimOrDims, stride: DimOrDims | None, padding: DimOrDims
) -> Dims:
    """The sizes that so many windows cover exactly."""
    options = _options(len(counts), kernel_size, stride, padding)
    return tuple(
        (count - 1) * step + width - 2 * pad
        for count, width, step, pad in zip(counts, *options, strict=True)
    )


def _chosen(output_size: Sequence[Dim], usual: Dims, strides: Dims) -> Dims:
    """The sizes asked for, which may come after a batch and channels."""
    rank, given = len(usual), as_dims(output_size)
    if len(given) not in (rank, rank + 2):
        raise ShapeError(f"needs an output_size of {rank} or {rank + 2} sizes, got {given}")
    least = [size - step + 1 for size, step in zip(usual, strides, strict=True)]
    most = [size + step - 1 for size, step in zip(usual, strides, strict=True)]
    if any(map(less, given[-rank:], least)) or any(map(less, most, given[-rank:])):
        raise ShapeError(
            f"needs an output_size from {show_shape(least)} to {show_shape(most)}, got {given}"
        )
    return given[-rank:]


def _max_unpool(rank: int) -> Callable[..., Spec]:
    def max_unpool(
        input: Spec,
        indices: Spec,
        kernel_size: DimOrDims,
        stride: DimOrDims | None = None,
        padding: DimOrDims = 0,
        output_size: Sequence[Dim] | None = None,
    ) -> Spec:
        require_floating(input.dtype)
        require_dtype(indices.dtype, Int64, "Int64 indices")
        require_batch_layout(input, rank)
        require_filled(input, rank + 1)
        require_shape(indices, input.shape, "indices")
        sizes = usual_sizes(input.shape[-rank:], kernel_size, stride, padding)
        if output_size is not None:
            _, strides, _ = _options(rank, kernel_size, stride, padding)
            sizes = _chosen(output_size, sizes, strides)
        require_at_least(0, output_size=sizes)
        return input.with_shape((*input.shape[:-rank], *sizes))

    return max_unpool


MAX_UNPOOL = {rank: _max_unpool(rank) for rank in (1, 2, 3)}


@layer
class MaxUnpool1d:
    rank: ClassVar[int] = 1

    kernel_size: DimOrDims
    stride: DimOrDims | None = None
    padding: DimOrDims = 0

    def __post_init__(self) -> None:
        _options(self.rank, self.kernel_size, self.stride, self.padding)

    def forward(self, input: Spec, indices: Spec, output_size: Sequence[Dim] | None = None) -> Spec:
        return MAX_UNPOOL[self.rank](input, indices, **vars(self), output_size=output_size)


@layer
class MaxUnpool2d(MaxUnpool1d):
    rank = 2


@layer
class MaxUnpool3d(MaxUnpool1d):
    rank = 3

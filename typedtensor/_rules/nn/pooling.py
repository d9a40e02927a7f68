"""Rules for pooling."""

from collections.abc import Callable
from typing import ClassVar

from typedtensor._rules.dims import less
from typedtensor._rules.dtypes import Floating, Integer
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.nn.windows import per_dim, require_batch_layout, window_counts
from typedtensor._rules.registry import layer, rule
from typedtensor._rules.spec import DimOrDims, Spec, require_dtype


def _max_pool(rank: int) -> Callable[..., Spec]:
    @rule(f"max_pool{rank}d")
    def max_pool(
        input: Spec,
        kernel_size: DimOrDims,
        stride: DimOrDims | None = None,
        padding: DimOrDims = 0,
        dilation: DimOrDims = 1,
        ceil_mode: bool = False,
    ) -> Spec:
        require_dtype(input.dtype, (Floating, Integer), "a floating or integer tensor")
        require_batch_layout(input, rank)
        kernel = per_dim(kernel_size, rank, "kernel_size")
        strides = kernel if stride is None else per_dim(stride, rank, "stride")
        pads = per_dim(padding, rank, "padding", least=0)
        if any(less(width // 2, pad) for width, pad in zip(kernel, pads, strict=True)):
            raise ShapeError(f"needs padding of at most half of {kernel_size}, got {padding}")
        dilations = per_dim(dilation, rank, "dilation")
        sizes = window_counts(input, kernel, strides, pads, dilations, ceil_mode)
        return input.with_shape((*input.shape[:-rank], *sizes))

    return max_pool


MAX_POOL = {rank: _max_pool(rank) for rank in (2,)}


@layer
class MaxPool2d:
    rank: ClassVar[int] = 2

    kernel_size: DimOrDims
    stride: DimOrDims | None = None
    padding: DimOrDims = 0
    dilation: DimOrDims = 1
    ceil_mode: bool = False

    def forward(self, input: Spec) -> Spec:
        return MAX_POOL[self.rank](input, **vars(self))

"""Rules for pooling."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeAlias

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Floating, Int64, Integer
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.windows import (
    per_dim,
    require_batch_layout,
    require_filled,
    window_counts,
)
from typedtensor._rules.sizes.dims import Dim, Dims, less, show_shape
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    as_dim,
    require_at_least,
    require_dtype,
    require_floating,
)

Maxima: TypeAlias = Spec | tuple[Spec, Spec]
# None keeps the input's size in that dim.
OutputSize: TypeAlias = Dim | Sequence[Dim | None]


def window_options(
    rank: int,
    kernel_size: DimOrDims,
    stride: DimOrDims | None,
    padding: DimOrDims,
    dilation: DimOrDims,
) -> tuple[Dims, Dims, Dims, Dims]:
    """The four options with a value for each spatial dim. With no stride the windows abut."""
    kernel = per_dim(kernel_size, rank, "kernel_size")
    strides = kernel if stride is None or stride == () else per_dim(stride, rank, "stride")
    pads = per_dim(padding, rank, "padding", least=0)
    if any(less(width // 2, pad) for width, pad in zip(kernel, pads, strict=True)):
        raise ShapeError(f"needs padding of at most half of {kernel_size}, got {padding}")
    return kernel, strides, pads, per_dim(dilation, rank, "dilation")


def _pooled(input: Spec, options: tuple[Dims, Dims, Dims, Dims], ceil_mode: bool) -> Spec:
    rank = len(options[0])
    require_batch_layout(input, rank)
    require_filled(input, rank + 1)
    return input.with_shape((*input.shape[:-rank], *window_counts(input, *options, ceil_mode)))


def with_indices(values: Spec, return_indices: bool) -> Maxima:
    """The maxima, and their indices if those are asked for."""
    return (values, values.with_dtype(dtypes.int64)) if return_indices else values


def _max_pool(rank: int) -> Callable[..., Maxima]:
    def max_pool(
        input: Spec,
        kernel_size: DimOrDims,
        stride: DimOrDims | None = None,
        padding: DimOrDims = 0,
        dilation: DimOrDims = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Maxima:
        require_dtype(input.dtype, (Floating, Integer), "a floating or integer tensor")
        options = window_options(rank, kernel_size, stride, padding, dilation)
        return with_indices(_pooled(input, options, ceil_mode), return_indices)

    return max_pool


def _avg_pool(rank: int) -> Callable[..., Spec]:
    def avg_pool(
        input: Spec,
        kernel_size: DimOrDims,
        stride: DimOrDims | None = None,
        padding: DimOrDims = 0,
        ceil_mode: bool = False,
    ) -> Spec:
        require_dtype(input.dtype, (Floating, Int64), "a floating or Int64 tensor")
        options = window_options(rank, kernel_size, stride, padding, 1)
        result, kernel = _pooled(input, options, ceil_mode), options[0]
        # In three dims alone, PyTorch does not let padding make up for a small input.
        if rank == 3 and any(map(less, input.shape[-rank:], kernel)):
            raise ShapeError(f"has a kernel {show_shape(kernel)} that is larger than input {input}")
        return result

    return avg_pool


def _lp_pool(rank: int) -> Callable[..., Spec]:
    def lp_pool(
        input: Spec,
        kernel_size: DimOrDims,
        stride: DimOrDims | None = None,
        ceil_mode: bool = False,
    ) -> Spec:
        require_floating(input.dtype)
        return AVG_POOL[rank](input, kernel_size, stride, 0, ceil_mode)

    return lp_pool


def _adapted(input: Spec, output_size: OutputSize, rank: int) -> Spec:
    require_floating(input.dtype)
    require_batch_layout(input, rank)
    require_filled(input, rank)
    wanted = tuple(output_size) if isinstance(output_size, Sequence) else (output_size,) * rank
    if len(wanted) != rank:
        raise ShapeError(f"needs an output_size for each of {rank} spatial dims, got {output_size}")
    pairs = zip(wanted, input.shape[-rank:], strict=True)
    sizes = tuple(own if size is None else as_dim(size) for size, own in pairs)
    require_at_least(0, output_size=sizes)
    return input.with_shape((*input.shape[:-rank], *sizes))


def _adaptive_max_pool(rank: int) -> Callable[..., Maxima]:
    def adaptive_max_pool(
        input: Spec, output_size: OutputSize, return_indices: bool = False
    ) -> Maxima:
        return with_indices(_adapted(input, output_size, rank), return_indices)

    return adaptive_max_pool


def _adaptive_avg_pool(rank: int) -> Callable[..., Spec]:
    def adaptive_avg_pool(input: Spec, output_size: OutputSize) -> Spec:
        return _adapted(input, output_size, rank)

    return adaptive_avg_pool


MAX_POOL = {rank: _max_pool(rank) for rank in (1, 2, 3)}
AVG_POOL = {rank: _avg_pool(rank) for rank in (1, 2, 3)}
LP_POOL = {rank: _lp_pool(rank) for rank in (1, 2, 3)}
ADAPTIVE_MAX_POOL = {rank: _adaptive_max_pool(rank) for rank in (1, 2, 3)}
ADAPTIVE_AVG_POOL = {rank: _adaptive_avg_pool(rank) for rank in (1, 2, 3)}


@layer
class MaxPool1d:
    rank: ClassVar[int] = 1

    kernel_size: DimOrDims
    stride: DimOrDims | None = None
    padding: DimOrDims = 0
    dilation: DimOrDims = 1
    return_indices: bool = False
    ceil_mode: bool = False

    def __post_init__(self) -> None:
        window_options(self.rank, self.kernel_size, self.stride, self.padding, self.dilation)

    def forward(self, input: Spec) -> Maxima:
        return MAX_POOL[self.rank](input, **vars(self))


@layer
class AvgPool1d:
    rank: ClassVar[int] = 1

    kernel_size: DimOrDims
    stride: DimOrDims | None = None
    padding: DimOrDims = 0
    ceil_mode: bool = False

    def __post_init__(self) -> None:
        window_options(self.rank, self.kernel_size, self.stride, self.padding, 1)

    def forward(self, input: Spec) -> Spec:
        return AVG_POOL[self.rank](input, **vars(self))


@layer
class LPPool1d:
    rank: ClassVar[int] = 1

    kernel_size: DimOrDims
    stride: DimOrDims | None = None
    ceil_mode: bool = False

    def __post_init__(self) -> None:
        window_options(self.rank, self.kernel_size, self.stride, 0, 1)

    def forward(self, input: Spec) -> Spec:
        return LP_POOL[self.rank](input, **vars(self))


@layer
class AdaptiveMaxPool1d:
    rank: ClassVar[int] = 1

    output_size: OutputSize
    return_indices: bool = False

    def forward(self, input: Spec) -> Maxima:
        return ADAPTIVE_MAX_POOL[self.rank](input, self.output_size, self.return_indices)


@layer
class AdaptiveAvgPool1d:
    rank: ClassVar[int] = 1

    output_size: OutputSize

    def forward(self, input: Spec) -> Spec:
        return ADAPTIVE_AVG_POOL[self.rank](input, self.output_size)


@layer
class MaxPool2d(MaxPool1d):
    rank = 2


@layer
class MaxPool3d(MaxPool1d):
    rank = 3


@layer
class AvgPool2d(AvgPool1d):
    rank = 2


@layer
class AvgPool3d(AvgPool1d):
    rank = 3


@layer
class LPPool2d(LPPool1d):
    rank = 2


@layer
class LPPool3d(LPPool1d):
    rank = 3


@layer
class AdaptiveMaxPool2d(AdaptiveMaxPool1d):
    rank = 2


@layer
class AdaptiveMaxPool3d(AdaptiveMaxPool1d):
    rank = 3


@layer
class AdaptiveAvgPool2d(AdaptiveAvgPool1d):
    rank = 2


@layer
class AdaptiveAvgPool3d(AdaptiveAvgPool1d):
    rank = 3

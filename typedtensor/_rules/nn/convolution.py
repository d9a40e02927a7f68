"""Rules for convolution."""

from collections.abc import Callable
from typing import ClassVar

from typedtensor._rules import dtypes
from typedtensor._rules.dims import Dim, Dims, Unknown, differ, indivisible
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.nn.linear import require_parameter_dtype
from typedtensor._rules.nn.windows import per_dim, require_batch_layout, window_counts
from typedtensor._rules.registry import layer, rule
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    require_at_least,
    require_inexact,
    require_rank,
    require_same_dtype,
    require_shape,
)


def _require_groups(groups: Dim, **channels: Dim) -> None:
    require_at_least(1, groups=groups)
    for name, count in channels.items():
        if indivisible(count, groups):
            raise ShapeError(f"needs {name} that divide into {groups} groups, got {count}")


def _require_channels(input: Spec, rank: int, in_channels: Dim) -> None:
    require_batch_layout(input, rank)
    channels = input.shape[-rank - 1]
    if differ(channels, in_channels):
        fix = "; move its channels before the spatial dims with permute" * (
            input.shape[-1] == in_channels
        )
        raise ShapeError(
            f"has in_channels={in_channels}, but input {input} needs in_channels={channels}{fix}"
        )


def _convolved(
    input: Spec,
    out_channels: Dim,
    kernel: Dims,
    stride: DimOrDims,
    padding: DimOrDims | str,
    dilation: DimOrDims,
) -> Spec:
    rank = len(kernel)
    strides, dilations = per_dim(stride, rank, "stride"), per_dim(dilation, rank, "dilation")
    if padding == "same":
        if any(differ(step, 1) for step in strides):
            raise ShapeError(f'needs stride 1 with padding="same", got {stride}')
        sizes = input.shape[-rank:]
    elif isinstance(padding, str) and padding != "valid":
        raise ShapeError(f'needs padding "same", "valid" or sizes, got "{padding}"')
    else:
        pads = per_dim(0 if isinstance(padding, str) else padding, rank, "padding", least=0)
        sizes = window_counts(input, kernel, strides, pads, dilations)
    return input.with_shape((*input.shape[: -rank - 1], out_channels, *sizes))


def _convolution(rank: int) -> Callable[..., Spec]:
    @rule(f"conv{rank}d")
    def convolution(
        input: Spec,
        weight: Spec,
        bias: Spec | None = None,
        stride: DimOrDims = 1,
        padding: DimOrDims | str = 0,
        dilation: DimOrDims = 1,
        groups: Dim = 1,
    ) -> Spec:
        require_same_dtype(input=input, weight=weight, bias=bias)
        require_inexact(input.dtype)
        require_rank(weight, rank + 2, name="a weight")
        out_channels, group_channels, *kernel = weight.shape
        _require_groups(groups, out_channels=out_channels)
        _require_channels(input, rank, group_channels * groups)
        require_shape(bias, (out_channels,), "a bias")
        return _convolved(
            input, out_channels, per_dim(kernel, rank, "kernel_size"), stride, padding, dilation
        )

    return convolution


CONVOLUTION = {rank: _convolution(rank) for rank in (2,)}


@layer
class Conv2d:
    rank: ClassVar[int] = 2

    dtype: DType = dtypes.float32
    in_channels: Dim
    out_channels: Dim
    kernel_size: DimOrDims
    stride: DimOrDims = 1
    padding: DimOrDims | str = 0
    dilation: DimOrDims = 1
    groups: Dim = 1

    def __post_init__(self) -> None:
        require_parameter_dtype(self.dtype)
        _require_groups(self.groups, in_channels=self.in_channels, out_channels=self.out_channels)
        self.forward(Spec(self.dtype, (self.in_channels, *(Unknown() for _ in range(self.rank)))))

    def forward(self, input: Spec) -> Spec:
        require_same_dtype(input=input, weight=Spec(self.dtype, ()))
        _require_channels(input, self.rank, self.in_channels)
        kernel = per_dim(self.kernel_size, self.rank, "kernel_size")
        return _convolved(
            input, self.out_channels, kernel, self.stride, self.padding, self.dilation
        )

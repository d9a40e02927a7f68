"""Rules for convolution and its transpose."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType, Inexact, Int64
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import require_choice, require_parameter_dtype
from typedtensor._rules.nn.resizing import pad
from typedtensor._rules.nn.windows import (
    Windows,
    per_dim,
    require_batch_layout,
    require_filled,
    span,
    to_input,
    to_output,
    window_counts,
)
from typedtensor._rules.sizes.dims import (
    Dim,
    Dims,
    Opaque,
    Unknown,
    differ,
    indivisible,
    less,
    show_shape,
)
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    as_dims,
    require_at_least,
    require_dtype,
    require_rank,
    require_same_dtype,
    require_shape,
)


def _require_groups(groups: Dim, **channels: Dim) -> None:
    require_at_least(1, groups=groups, **channels)
    for name, count in channels.items():
        if indivisible(count, groups):
            raise ShapeError(f"needs {name} that divide into {groups} groups, got {count}")


def _require_operands(input: Spec, weight: Spec, bias: Spec | None, rank: int) -> None:
    require_same_dtype(input=input, weight=weight, bias=bias)
    require_dtype(input.dtype, (Inexact, Int64), "a floating, complex or Int64 tensor")
    require_rank(weight, rank + 2, name="a weight")


def _require_channels(input: Spec, rank: int, in_channels: Dim) -> None:
    require_batch_layout(input, rank)
    channels = input.shape[-rank - 1]
    if differ(channels, in_channels):
        fix = ""
        if input.shape[-1] == in_channels:
            fix = "; move its channels before the spatial dims with permute"
        elif in_channels == 1 and input.ndim == rank + 1:
            fix = "; if it is a batch, give it a channel with .unsqueeze(1)"
        raise ShapeError(
            f"has in_channels={in_channels}, but input {input} needs in_channels={channels}{fix}"
        )
    require_filled(input, rank)


def margins(kernel: Dims, padding: DimOrDims | str, dilation: DimOrDims) -> list[tuple[Dim, Dim]]:
    """The padding before and after each spatial dim. An odd total has more after."""
    rank = len(kernel)
    if padding == "same":
        totals = [each - 1 for each in map(span, kernel, per_dim(dilation, rank, "dilation"))]
        return [(total // 2, total - total // 2) for total in totals]
    if isinstance(padding, str) and padding != "valid":
        raise ShapeError(f'needs padding "same", "valid" or sizes, got "{padding}"')
    pads = per_dim(0 if isinstance(padding, str) else padding, rank, "padding", least=0)
    return [(each, each) for each in pads]


def as_pads(margins: Sequence[tuple[Dim, Dim]]) -> Dims:
    """Margins in the order that `pad` takes them: the last dim first."""
    return tuple(size for pair in reversed(margins) for size in pair)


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
    if isinstance(padding, Opaque):
        sizes: Dims = tuple(Unknown() for _ in kernel)
    elif padding == "same":
        if any(differ(step, 1) for step in strides):
            raise ShapeError(f'needs stride 1 with padding="same", got {stride}')
        sizes = input.shape[-rank:]
    else:
        pads = tuple(before for before, _ in margins(kernel, padding, dilation))
        sizes = window_counts(input, kernel, strides, pads, dilations)
    return input.with_shape((*input.shape[: -rank - 1], out_channels, *sizes))


def _transposed(
    input: Spec,
    out_channels: Dim,
    kernel: Dims,
    stride: DimOrDims,
    padding: DimOrDims,
    output_padding: DimOrDims,
    dilation: DimOrDims,
) -> Spec:
    rank, sizes = len(kernel), []
    for size, width, step, cut, extra, gap in zip(
        input.shape[-rank:],
        kernel,
        per_dim(stride, rank, "stride"),
        per_dim(padding, rank, "padding", least=0),
        per_dim(output_padding, rank, "output_padding", least=0),
        per_dim(dilation, rank, "dilation"),
        strict=True,
    ):
        if less(step - 1, extra) and less(gap - 1, extra):
            raise ShapeError(
                f"needs output_padding below its stride or its dilation, got {output_padding}"
            )
        sizes.append((size - 1) * step + span(width, gap) - 2 * cut + extra)
    if any(less(size, 1) for size in sizes):
        cuts = per_dim(padding, rank, "padding", least=0)
        raise ShapeError(f"has padding {cuts}, which leaves nothing of input {input}")
    return input.with_shape((*input.shape[: -rank - 1], out_channels, *sizes))


# These three are each other's gradients, and take arguments that are known to fit.


def convolve(input: Spec, weight: Spec, windows: Windows) -> Spec:
    return to_output(input, windows).with_size(1, weight.shape[0])


def convolve_to_input(output: Spec, weight: Spec, windows: Windows, groups: Dim) -> Spec:
    return to_input(output, windows).with_size(1, weight.shape[1] * groups)


def convolve_to_weight(output: Spec, input: Spec, windows: Windows, groups: Dim) -> Spec:
    return output.with_shape((output.shape[1], input.shape[1] // groups, *windows.kernel))


def _convolution(rank: int) -> Callable[..., Spec]:
    def convolution(
        input: Spec,
        weight: Spec,
        bias: Spec | None = None,
        stride: DimOrDims = 1,
        padding: DimOrDims | str = 0,
        dilation: DimOrDims = 1,
        groups: Dim = 1,
    ) -> Spec:
        _require_operands(input, weight, bias, rank)
        out_channels, group_channels, *sizes = weight.shape
        _require_groups(groups, out_channels=out_channels, in_channels=group_channels * groups)
        _require_channels(input, rank, group_channels * groups)
        require_shape(bias, (out_channels,), "a bias")
        kernel = per_dim(sizes, rank, "kernel_size")
        return _convolved(input, out_channels, kernel, stride, padding, dilation)

    return convolution


def _transposed_convolution(rank: int) -> Callable[..., Spec]:
    def transposed_convolution(
        input: Spec,
        weight: Spec,
        bias: Spec | None = None,
        stride: DimOrDims = 1,
        padding: DimOrDims = 0,
        output_padding: DimOrDims = 0,
        groups: Dim = 1,
        dilation: DimOrDims = 1,
    ) -> Spec:
        _require_operands(input, weight, bias, rank)
        in_channels, group_channels, *sizes = weight.shape
        out_channels = group_channels * groups
        _require_groups(groups, in_channels=in_channels, out_channels=out_channels)
        _require_channels(input, rank, in_channels)
        require_shape(bias, (out_channels,), "a bias")
        kernel = per_dim(sizes, rank, "kernel_size")
        return _transposed(input, out_channels, kernel, stride, padding, output_padding, dilation)

    return transposed_convolution


CONVOLUTION = {rank: _convolution(rank) for rank in (1, 2, 3)}
TRANSPOSED_CONVOLUTION = {rank: _transposed_convolution(rank) for rank in (1, 2, 3)}


def _check_layer(layer: "Conv1d | ConvTranspose1d") -> None:
    require_parameter_dtype(layer.dtype)
    _require_groups(layer.groups, in_channels=layer.in_channels, out_channels=layer.out_channels)
    layer.forward(Spec(layer.dtype, (layer.in_channels, *(Unknown() for _ in range(layer.rank)))))


def _kernel_for(layer: "Conv1d | ConvTranspose1d", input: Spec) -> Dims:
    require_same_dtype(input=input, weight=Spec(layer.dtype, ()))
    _require_channels(input, layer.rank, layer.in_channels)
    return per_dim(layer.kernel_size, layer.rank, "kernel_size")


@layer
class Conv1d:
    rank: ClassVar[int] = 1

    dtype: DType = dtypes.float32
    in_channels: Dim
    out_channels: Dim
    kernel_size: DimOrDims
    stride: DimOrDims = 1
    padding: DimOrDims | str = 0
    dilation: DimOrDims = 1
    groups: Dim = 1
    padding_mode: str = "zeros"

    def __post_init__(self) -> None:
        require_choice(
            "padding_mode", self.padding_mode, "zeros", "reflect", "replicate", "circular"
        )
        _check_layer(self)

    def forward(self, input: Spec) -> Spec:
        kernel = _kernel_for(self, input)
        if not isinstance(self.padding_mode, Opaque) and self.padding_mode != "zeros":
            pad(input, as_pads(margins(kernel, self.padding, self.dilation)), self.padding_mode)
        return _convolved(
            input, self.out_channels, kernel, self.stride, self.padding, self.dilation
        )


@layer
class Conv2d(Conv1d):
    rank = 2


@layer
class Conv3d(Conv1d):
    rank = 3


@layer
class ConvTranspose1d:
    rank: ClassVar[int] = 1

    dtype: DType = dtypes.float32
    in_channels: Dim
    out_channels: Dim
    kernel_size: DimOrDims
    stride: DimOrDims = 1
    padding: DimOrDims = 0
    output_padding: DimOrDims = 0
    groups: Dim = 1
    dilation: DimOrDims = 1

    def __post_init__(self) -> None:
        _check_layer(self)

    def forward(self, input: Spec, output_size: Sequence[Dim] | None = None) -> Spec:
        kernel = _kernel_for(self, input)
        extra = self.output_padding if output_size is None else 0
        least = _transposed(
            input, self.out_channels, kernel, self.stride, self.padding, extra, self.dilation
        )
        if output_size is None:
            return least
        wanted, smallest = as_dims(output_size)[-self.rank :], least.shape[-self.rank :]
        steps = per_dim(self.stride, self.rank, "stride")
        largest = [size + step - 1 for size, step in zip(smallest, steps, strict=True)]
        if (
            len(output_size) not in (self.rank, input.ndim)
            or any(map(less, wanted, smallest))
            or any(map(less, largest, wanted))
        ):
            raise ShapeError(
                f"needs an output_size from {show_shape(smallest)} to {show_shape(largest)} "
                f"for input {input}, got {show_shape(output_size)}"
            )
        return least.with_shape((*least.shape[: -self.rank], *wanted))


@layer
class ConvTranspose2d(ConvTranspose1d):
    rank = 2


@layer
class ConvTranspose3d(ConvTranspose1d):
    rank = 3

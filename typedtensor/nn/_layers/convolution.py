"""Convolution layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._rules.nn import convolution as rules
from typedtensor._rules.nn.windows import per_dim
from typedtensor._tensor.inference import infer
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, In, Options, Out, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import (
    blank,
    check_call,
    check_options,
    draw_for_fan_in,
    worded_by,
)
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter
from typedtensor.nn.functional._windows import Sizes


class _Filters(Module, Generic[D]):
    weight: Parameter[D]
    bias: Parameter[D] | None

    _rule: ClassVar[type[rules.Conv1d | rules.ConvTranspose1d]]
    _function: ClassVar[Callable[..., Tensor]]
    _shown = ("in_channels", "out_channels", "kernel_size", "stride", "padding", "bias")

    def _per_dim(self, option: Sizes) -> tuple[int, ...]:
        values: Any = per_dim(option, self._rule.rank, "an option", least=0)
        return tuple(values)

    def reset_parameters(self) -> None:
        """Draw the weight and bias afresh."""
        draw_for_fan_in(math.prod(self.weight.shape[1:]), self.weight, self.bias)


class _Conv(_Filters[D]):
    transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: D | None = None,
    ) -> None:
        check_options(
            self._rule,
            dtype=dtype,
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            dilation=dilation,
            groups=groups,
            padding_mode=padding_mode,
        )
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride = self._per_dim(kernel_size), self._per_dim(stride)
        self.padding = padding if isinstance(padding, str) else self._per_dim(padding)
        self.dilation, self.padding_mode = self._per_dim(dilation), padding_mode
        self.output_padding = self._per_dim(0)
        # The padding as `F.pad` takes it, under the name that subclasses know it by.
        margins = infer(rules.margins, self.kernel_size, self.padding, self.dilation)
        self._reversed_padding_repeated_twice = list(infer(rules.as_pads, margins))
        self.weight = blank((out_channels, in_channels // groups, *self.kernel_size), device, dtype)
        self.bias = blank((out_channels,), device, dtype) if bias else None
        self.reset_parameters()

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Convolve a batch or one sample."""
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(
        self, input: Tensor[D], weight: Tensor[D], bias: Tensor[D] | None
    ) -> Tensor[D]:
        """Convolve with this layer's options and the given weight and bias."""
        convolve = type(self)._function
        if self.padding_mode == "zeros":
            options = (self.stride, self.padding, self.dilation, self.groups)
            return convolve(input, weight, bias, *options)
        with worded_by(self._rule, self, input):
            padded = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
            return convolve(padded, weight, bias, self.stride, 0, self.dilation, self.groups)


class Conv1d(_Conv[D], Generic[D, In, Out, Options]):
    """Learned filters slid over sequences (N, C, L)."""

    weight: Parameter[D, Shape[Out, int, int]]
    bias: Parameter[D, Shape[Out]] | None
    _rule, _function = rules.Conv1d, F.conv1d


class Conv2d(_Conv[D], Generic[D, In, Out, Options]):
    """Learned filters slid over images (N, C, H, W)."""

    weight: Parameter[D, Shape[Out, int, int, int]]
    bias: Parameter[D, Shape[Out]] | None
    _rule, _function = rules.Conv2d, F.conv2d


class Conv3d(_Conv[D], Generic[D, In, Out, Options]):
    """Learned filters slid over volumes (N, C, D, H, W)."""

    weight: Parameter[D, Shape[Out, int, int, int, int]]
    bias: Parameter[D, Shape[Out]] | None
    _rule, _function = rules.Conv3d, F.conv3d


def _require_zeros(padding_mode: str) -> None:
    if padding_mode != "zeros":
        raise ValueError(f'padding_mode must be "zeros" when transposed, got {padding_mode!r}')


class _ConvTranspose(_Filters[D]):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: D | None = None,
    ) -> None:
        _require_zeros(padding_mode)
        check_options(
            self._rule,
            dtype=dtype,
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            output_padding=output_padding,
            groups=groups,
            dilation=dilation,
        )
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride = self._per_dim(kernel_size), self._per_dim(stride)
        self.padding, self.output_padding = self._per_dim(padding), self._per_dim(output_padding)
        self.dilation, self.padding_mode = self._per_dim(dilation), padding_mode
        self.weight = blank((in_channels, out_channels // groups, *self.kernel_size), device, dtype)
        self.bias = blank((out_channels,), device, dtype) if bias else None
        self.reset_parameters()

    def forward(self, input: Tensor[D], output_size: Sequence[int] | None = None) -> Tensor[D]:
        """Enlarge a batch or one sample. `output_size` picks among those that a stride allows."""
        _require_zeros(self.padding_mode)
        window = (self.stride, self.padding, self.kernel_size, self._rule.rank, self.dilation)
        extra = self._output_padding(input, output_size, *window)
        options = (self.stride, self.padding, extra, self.groups, self.dilation)
        return type(self)._function(input, self.weight, self.bias, *options)

    def _output_padding(
        self,
        input: Tensor[D],
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sequence[int]:
        """How much to add to the end of each spatial dim, so that the output has `output_size`."""
        if output_size is None:
            return self.output_padding
        window = {"stride": stride, "padding": padding, "kernel_size": kernel_size}
        unpadded = {"output_padding": 0, "dilation": 1 if dilation is None else dilation}
        layer = SimpleNamespace(**vars(self) | window | unpadded)
        wanted = check_call(layer, self._rule, self.weight, input, output_size).shape
        least = check_call(layer, self._rule, self.weight, input).shape
        return [wanted[dim] - least[dim] for dim in range(-num_spatial_dims, 0)]


class ConvTranspose1d(_ConvTranspose[D], Generic[D, In, Out, Options]):
    """The transpose of `Conv1d`: with a stride, it enlarges."""

    weight: Parameter[D, Shape[In, int, int]]
    bias: Parameter[D, Shape[Out]] | None
    _rule, _function = rules.ConvTranspose1d, F.conv_transpose1d


class ConvTranspose2d(_ConvTranspose[D], Generic[D, In, Out, Options]):
    """The transpose of `Conv2d`: with a stride, it enlarges."""

    weight: Parameter[D, Shape[In, int, int, int]]
    bias: Parameter[D, Shape[Out]] | None
    _rule, _function = rules.ConvTranspose2d, F.conv_transpose2d


class ConvTranspose3d(_ConvTranspose[D], Generic[D, In, Out, Options]):
    """The transpose of `Conv3d`: with a stride, it enlarges."""

    weight: Parameter[D, Shape[In, int, int, int, int]]
    bias: Parameter[D, Shape[Out]] | None
    _rule, _function = rules.ConvTranspose3d, F.conv_transpose3d

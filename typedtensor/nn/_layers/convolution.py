"""Convolution layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._rules.nn import convolution as rules
from typedtensor._rules.nn.windows import per_dim
from typedtensor._tensor.dispatch import infer
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, In, Options, Out, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import blank, check_call, check_options, draw_for_fan_in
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
        self.weight = blank((out_channels, in_channels // groups, *self.kernel_size), device, dtype)
        self.bias = blank((out_channels,), device, dtype) if bias else None
        self.reset_parameters()

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Convolve a batch or one sample."""
        padding: Sizes | str = self.padding
        if self.padding_mode != "zeros":
            check_call(self, self._rule, self.weight, input)
            margins = infer(rules.margins, self.kernel_size, padding, self.dilation)
            input, padding = F.pad(input, infer(rules.as_pads, margins), self.padding_mode), 0
        return type(self)._function(
            input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups
        )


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


class _ConvTranspose(_Filters[D]):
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
        if padding_mode != "zeros":
            raise ValueError(f'padding_mode must be "zeros" when transposed, got {padding_mode!r}')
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
        extra = self.output_padding
        if output_size is not None:
            wanted = check_call(self, self._rule, self.weight, input, output_size).shape
            usual = check_call(self, self._rule, self.weight, input).shape
            extra = tuple(extra[dim] + wanted[dim] - usual[dim] for dim in range(-len(extra), 0))
        options = (self.stride, self.padding, extra, self.groups, self.dilation)
        return type(self)._function(input, self.weight, self.bias, *options)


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

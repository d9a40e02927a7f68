"""Convolution layers."""

from __future__ import annotations

import math
from typing import Any, Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._rules import dtypes
from typedtensor._rules.nn import convolution as rules
from typedtensor._tensor.dispatch import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, In, Options, Out, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.linear import uniform_parameter
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter
from typedtensor.nn.functional._convolution import Sizes


class Conv2d(Module, Generic[D, In, Out, Options]):
    """Learned filters slid over images."""

    weight: Parameter[D, Shape[Out, int, int, int]]
    bias: Parameter[D, Shape[Out]] | None

    def __init__(
        self: Conv2d[Chosen, Any, Any, Any],
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        device: DeviceLike = None,
        dtype: Chosen | None = None,
    ) -> None:
        chosen = dtype or dtypes.float32
        with naming("Conv2d"):
            rules.Conv2d(
                dtype=chosen,
                in_channels=in_channels,
                out_channels=out_channels,
                kernel_size=kernel_size,
                stride=stride,
                padding=padding,
                dilation=dilation,
                groups=groups,
            )
        self.stride, self.padding, self.dilation, self.groups = stride, padding, dilation, groups
        kernel = (kernel_size,) * 2 if isinstance(kernel_size, int) else tuple(kernel_size)
        shape = (out_channels, in_channels // groups, *kernel)
        fan_in = math.prod(shape[1:])
        self.weight = uniform_parameter(shape, fan_in, device, chosen)
        self.bias = uniform_parameter((out_channels,), fan_in, device, chosen) if bias else None

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Convolve (N, C, H, W) or (C, H, W)."""
        return F.conv2d(
            input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
        )

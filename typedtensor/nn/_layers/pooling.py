"""Pooling layers."""

from typing import Generic

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._module import Module
from typedtensor.nn.functional._convolution import Sizes


class MaxPool2d(Module, Generic[Options]):
    """The largest element of each window of an image."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        *,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.dilation, self.ceil_mode = dilation, ceil_mode

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Pool (N, C, H, W) or (C, H, W)."""
        return F.max_pool2d(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        )

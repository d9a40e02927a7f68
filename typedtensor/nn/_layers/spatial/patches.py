"""Layers that cut images into patches, and add patches up again."""

from typing import Generic

from typedtensor._rules.nn.spatial import patches as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import check_options
from typedtensor.nn._module import Module
from typedtensor.nn.functional._windows import Sizes


class Unfold(Module, Generic[Options]):
    """A column for each window of images: (N, C, H, W) becomes (N, C*kH*kW, windows)."""

    _shown = ("kernel_size", "dilation", "padding", "stride")

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        self.kernel_size, self.dilation = kernel_size, dilation
        self.padding, self.stride = padding, stride
        check_options(rules.Unfold, **{name: getattr(self, name) for name in Unfold._shown})

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Unfold a batch or one sample."""
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Module, Generic[Options]):
    """Put the columns that `Unfold` makes back into images. Where windows overlap they add up."""

    _shown = ("output_size", "kernel_size", "dilation", "padding", "stride")

    def __init__(
        self,
        output_size: Sizes,
        kernel_size: Sizes,
        dilation: Sizes = 1,
        padding: Sizes = 0,
        stride: Sizes = 1,
    ) -> None:
        self.output_size, self.kernel_size, self.dilation = output_size, kernel_size, dilation
        self.padding, self.stride = padding, stride
        check_options(rules.Fold, **{name: getattr(self, name) for name in Fold._shown})

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Fold a batch or one sample."""
        options = (self.kernel_size, self.dilation, self.padding, self.stride)
        return F.fold(input, self.output_size, *options)

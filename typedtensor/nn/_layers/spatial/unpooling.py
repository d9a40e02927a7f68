"""Layers that put maxima back where they were found."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic

from typedtensor._rules.dtypes import Int64
from typedtensor._rules.nn.spatial import unpooling as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import check_options
from typedtensor.nn._module import Module
from typedtensor.nn.functional._windows import Sizes


class _MaxUnpool(Module):
    _rule: ClassVar[type]
    _function: ClassVar[Callable[..., Tensor]]
    _shown = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        check_options(self._rule, kernel_size=kernel_size, stride=stride, padding=padding)
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding = padding

    def forward(
        self, input: Tensor[D], indices: Tensor[Int64], output_size: Sequence[int] | None = None
    ) -> Tensor[D]:
        """Unpool a batch or one sample. `output_size` chooses among the sizes that pool alike."""
        options = (self.kernel_size, self.stride, self.padding)
        return type(self)._function(input, indices, *options, output_size)


class MaxUnpool1d(_MaxUnpool, Generic[Options]):
    """Zeros, with each result of `MaxPool1d` at the index that came with it."""

    _rule, _function = rules.MaxUnpool1d, F.max_unpool1d


class MaxUnpool2d(_MaxUnpool, Generic[Options]):
    """Zeros, with each result of `MaxPool2d` at the index that came with it."""

    _rule, _function = rules.MaxUnpool2d, F.max_unpool2d


class MaxUnpool3d(_MaxUnpool, Generic[Options]):
    """Zeros, with each result of `MaxPool3d` at the index that came with it."""

    _rule, _function = rules.MaxUnpool3d, F.max_unpool3d

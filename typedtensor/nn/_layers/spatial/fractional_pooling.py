"""Max pooling layers with windows at random places."""

from collections.abc import Callable
from typing import Any, ClassVar, Generic

from typedtensor._rules.nn.spatial import fractional_pooling as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import check_options
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Buffer
from typedtensor.nn.functional._spatial.fractional_pooling import Ratios
from typedtensor.nn.functional._windows import Sizes


class _FractionalMaxPool(Module):
    _rule: ClassVar[type]
    _function: ClassVar[Callable[..., Any]]
    _shown = ("kernel_size", "output_size", "output_ratio")

    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: Ratios | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        check_options(
            self._rule, kernel_size=kernel_size, output_size=output_size, output_ratio=output_ratio
        )
        self.kernel_size, self.return_indices = kernel_size, return_indices
        self.output_size, self.output_ratio = output_size, output_ratio
        self._random_samples = None if _random_samples is None else Buffer(_random_samples)

    def forward(self, input: Tensor[D]) -> Tensor[D] | Any:
        """Pool a batch or one sample. With `return_indices`, the result is a pair."""
        options = (self.kernel_size, self.output_size, self.output_ratio, self.return_indices)
        return type(self)._function(input, *options, self._random_samples)


class FractionalMaxPool2d(_FractionalMaxPool, Generic[Options]):
    """`MaxPool2d` with windows at random places, to a size or by a ratio."""

    _rule, _function = rules.FractionalMaxPool2d, F.fractional_max_pool2d


class FractionalMaxPool3d(_FractionalMaxPool, Generic[Options]):
    """`MaxPool3d` with windows at random places, to a size or by a ratio."""

    _rule, _function = rules.FractionalMaxPool3d, F.fractional_max_pool3d

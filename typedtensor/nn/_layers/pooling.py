"""Pooling and upsampling layers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic

from typedtensor._rules.nn import pooling as rules
from typedtensor._rules.nn import resizing
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import check_options
from typedtensor.nn._module import Module
from typedtensor.nn.functional._windows import OutputSize, Sizes


class _MaxPool(Module):
    _rule: ClassVar[type]
    _function: ClassVar[Callable[..., Any]]
    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        check_options(
            self._rule, kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation
        )
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def forward(self, input: Tensor[D]) -> Tensor[D] | Any:
        """Pool a batch or one sample. With `return_indices`, the result is a pair."""
        return type(self)._function(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )


class MaxPool1d(_MaxPool, Generic[Options]):
    """The largest element of each window of sequences (N, C, L)."""

    _rule, _function = rules.MaxPool1d, F.max_pool1d


class MaxPool2d(_MaxPool, Generic[Options]):
    """The largest element of each window of images (N, C, H, W)."""

    _rule, _function = rules.MaxPool2d, F.max_pool2d


class MaxPool3d(_MaxPool, Generic[Options]):
    """The largest element of each window of volumes (N, C, D, H, W)."""

    _rule, _function = rules.MaxPool3d, F.max_pool3d


class _AvgPool(Module):
    _rule: ClassVar[type]
    _function: ClassVar[Callable[..., Tensor]]
    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        check_options(self._rule, kernel_size=kernel_size, stride=stride, padding=padding)
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Pool a batch or one sample."""
        options = (self.kernel_size, self.stride, self.padding, self.ceil_mode)
        divisor = () if self.divisor_override is None else (self.divisor_override,)
        return type(self)._function(input, *options, self.count_include_pad, *divisor)


class AvgPool1d(_AvgPool, Generic[Options]):
    """The mean of each window of sequences (N, C, L)."""

    _rule, _function = rules.AvgPool1d, F.avg_pool1d

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)


class AvgPool2d(_AvgPool, Generic[Options]):
    """The mean of each window of images (N, C, H, W)."""

    _rule, _function = rules.AvgPool2d, F.avg_pool2d


class AvgPool3d(_AvgPool, Generic[Options]):
    """The mean of each window of volumes (N, C, D, H, W)."""

    _rule, _function = rules.AvgPool3d, F.avg_pool3d


class _LPPool(Module):
    _rule: ClassVar[type]
    _function: ClassVar[Callable[..., Tensor]]
    _shown = ("norm_type", "kernel_size", "stride", "ceil_mode")

    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        ceil_mode: bool = False,
    ) -> None:
        check_options(self._rule, kernel_size=kernel_size, stride=stride)
        self.norm_type, self.kernel_size = norm_type, kernel_size
        self.stride, self.ceil_mode = stride, ceil_mode

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Pool a batch or one sample."""
        options = (self.norm_type, self.kernel_size, self.stride, self.ceil_mode)
        return type(self)._function(input, *options)


class LPPool1d(_LPPool, Generic[Options]):
    """`sum(x ** p) ** (1 / p)` over each window of sequences (N, C, L). p is `norm_type`."""

    _rule, _function = rules.LPPool1d, F.lp_pool1d


class LPPool2d(_LPPool, Generic[Options]):
    """`sum(x ** p) ** (1 / p)` over each window of images (N, C, H, W). p is `norm_type`."""

    _rule, _function = rules.LPPool2d, F.lp_pool2d


class LPPool3d(_LPPool, Generic[Options]):
    """`sum(x ** p) ** (1 / p)` over each window of volumes (N, C, D, H, W). p is `norm_type`."""

    _rule, _function = rules.LPPool3d, F.lp_pool3d


class _AdaptiveMaxPool(Module):
    _function: ClassVar[Callable[..., Any]]
    _shown = ("output_size",)

    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: Tensor[D]) -> Tensor[D] | Any:
        """Pool a batch or one sample. With `return_indices`, the result is a pair."""
        return type(self)._function(input, self.output_size, self.return_indices)


class AdaptiveMaxPool1d(_AdaptiveMaxPool, Generic[Options]):
    """`MaxPool1d` with windows that are chosen to give `output_size`."""

    _function = F.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPool, Generic[Options]):
    """`MaxPool2d` with windows that are chosen to give `output_size`."""

    _function = F.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptiveMaxPool, Generic[Options]):
    """`MaxPool3d` with windows that are chosen to give `output_size`."""

    _function = F.adaptive_max_pool3d


class _AdaptiveAvgPool(Module):
    _function: ClassVar[Callable[..., Tensor]]
    _shown = ("output_size",)

    def __init__(self, output_size: OutputSize) -> None:
        self.output_size = output_size

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Pool a batch or one sample."""
        return type(self)._function(input, self.output_size)


class AdaptiveAvgPool1d(_AdaptiveAvgPool, Generic[Options]):
    """`AvgPool1d` with windows that are chosen to give `output_size`."""

    _function = F.adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptiveAvgPool, Generic[Options]):
    """`AvgPool2d` with windows that are chosen to give `output_size`."""

    _function = F.adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptiveAvgPool, Generic[Options]):
    """`AvgPool3d` with windows that are chosen to give `output_size`."""

    _function = F.adaptive_avg_pool3d


class Upsample(Module, Generic[Options]):
    """Resize to a size or by a factor. `F.interpolate` explains the options."""

    _shown = ("size", "scale_factor", "mode")

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        check_options(resizing.Upsample, mode=mode)
        self.size, self.scale_factor = size, scale_factor
        self.mode = mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Resize the dims after (N, C)."""
        return F.interpolate(
            input,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.recompute_scale_factor,
        )


class UpsamplingNearest2d(Upsample[Any], Generic[Options]):
    """`Upsample` in mode "nearest"."""

    def __init__(
        self, size: Sizes | None = None, scale_factor: float | Sequence[float] | None = None
    ) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample[Any], Generic[Options]):
    """`Upsample` in mode "bilinear", with `align_corners=True`."""

    def __init__(
        self, size: Sizes | None = None, scale_factor: float | Sequence[float] | None = None
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True)

"""Convolution. Its two transposes are its gradients, and it and they are each other's."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from typedtensor._backend import convolution as kernels
from typedtensor._backend.windows import Windows
from typedtensor._rules.nn import convolution as rules
from typedtensor._rules.nn.windows import per_dim, span
from typedtensor._rules.spec import Spec
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.recording import record
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D

Sizes: TypeAlias = int | Sequence[int]


@op
def conv2d(
    input: Tensor[D],
    weight: Tensor[D],
    bias: Tensor[D] | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor[D]:
    """Slide filters (O, C/groups, kH, kW) over images (N, C, H, W), or over one (C, H, W)."""
    return _convolution(2, input, weight, bias, stride, padding, dilation, groups)


def _convolution(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    result = infer(rules.CONVOLUTION[rank], input, weight, bias, stride, padding, dilation, groups)
    windows = infer(_windows, input, weight, result, stride, padding, dilation)
    if input.ndim == rank + 1:
        return convolve(input.unsqueeze(0), weight, bias, windows, groups).squeeze(0)
    return convolve(input, weight, bias, windows, groups)


def _windows(
    input: Spec, weight: Spec, result: Spec, stride: Sizes, padding: Sizes | str, dilation: Sizes
) -> Windows:
    kernel = weight.shape[2:]
    rank = len(kernel)
    dilations = per_dim(dilation, rank, "dilation")
    if padding == "same":  # what is left over of an odd total overhangs the end
        pads = tuple(
            (span(width, gap) - 1) // 2 for width, gap in zip(kernel, dilations, strict=True)
        )
    else:
        pads = per_dim(0 if isinstance(padding, str) else padding, rank, "padding", least=0)
    fields: Any = (
        input.shape[-rank:],
        result.shape[-rank:],
        kernel,
        per_dim(stride, rank, "stride"),
        pads,
        dilations,
    )
    return Windows(*fields)


def convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, windows: Windows, groups: int
) -> Tensor:
    """Convolution of a batch, with arguments known to fit."""
    all_but_channels = (0, *range(2, input.ndim))
    return record(
        kernels.convolve(
            input._array, weight._array, None if bias is None else bias._array, windows, groups
        ),
        (input, lambda grad: convolve_to_input(grad, weight.conj(), windows, groups)),
        (weight, lambda grad: convolve_to_weight(grad, input.conj(), windows, groups)),
        (bias, lambda grad: grad.sum(all_but_channels)),
    )


def convolve_to_input(output: Tensor, weight: Tensor, windows: Windows, groups: int) -> Tensor:
    """The transpose of `convolve` in its input."""
    return record(
        kernels.convolve_to_input(output._array, weight._array, windows, groups),
        (output, lambda grad: convolve(grad, weight.conj(), None, windows, groups)),
        (weight, lambda grad: convolve_to_weight(output.conj(), grad, windows, groups)),
    )


def convolve_to_weight(output: Tensor, input: Tensor, windows: Windows, groups: int) -> Tensor:
    """The transpose of `convolve` in its weight."""
    return record(
        kernels.convolve_to_weight(output._array, input._array, windows, groups),
        (output, lambda grad: convolve(input.conj(), grad, None, windows, groups)),
        (input, lambda grad: convolve_to_input(output.conj(), grad, windows, groups)),
    )

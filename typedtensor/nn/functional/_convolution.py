"""Convolution. Its two transposes are its gradients, and it and they are each other's."""

from collections.abc import Callable
from typing import Any

from typedtensor._backend import convolution as kernels
from typedtensor._backend import precision
from typedtensor._backend.windows import Windows
from typedtensor._rules.nn import convolution as rules
from typedtensor._rules.nn.windows import per_dim
from typedtensor._rules.spec import Spec
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._image_layouts import of_convolution
from typedtensor.nn.functional._windows import Sizes, windows_of


@op(rules.CONVOLUTION[1], layout=of_convolution(1))
def conv1d(
    input: Tensor[D],
    weight: Tensor[D],
    bias: Tensor[D] | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor[D]:
    """Slide filters (O, C/groups, k) over sequences (N, C, L), or one (C, L)."""
    return _convolution(1, input, weight, bias, stride, padding, dilation, groups)


@op(rules.CONVOLUTION[2], layout=of_convolution(2))
def conv2d(
    input: Tensor[D],
    weight: Tensor[D],
    bias: Tensor[D] | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor[D]:
    """Slide filters (O, C/groups, kH, kW) over images (N, C, H, W), or one (C, H, W)."""
    return _convolution(2, input, weight, bias, stride, padding, dilation, groups)


@op(rules.CONVOLUTION[3], layout=of_convolution(3))
def conv3d(
    input: Tensor[D],
    weight: Tensor[D],
    bias: Tensor[D] | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor[D]:
    """Slide filters (O, C/groups, kD, kH, kW) over volumes (N, C, D, H, W), or one (C, D, H, W)."""
    return _convolution(3, input, weight, bias, stride, padding, dilation, groups)


@op(rules.TRANSPOSED_CONVOLUTION[1], layout=of_convolution(1))
def conv_transpose1d(
    input: Tensor[D],
    weight: Tensor[D],
    bias: Tensor[D] | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor[D]:
    """The transpose of `conv1d`, which enlarges. The weight is (C, O/groups, k)."""
    return _transposed(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


@op(rules.TRANSPOSED_CONVOLUTION[2], layout=of_convolution(2))
def conv_transpose2d(
    input: Tensor[D],
    weight: Tensor[D],
    bias: Tensor[D] | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor[D]:
    """The transpose of `conv2d`, which enlarges. The weight is (C, O/groups, kH, kW)."""
    return _transposed(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


@op(rules.TRANSPOSED_CONVOLUTION[3], layout=of_convolution(3))
def conv_transpose3d(
    input: Tensor[D],
    weight: Tensor[D],
    bias: Tensor[D] | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor[D]:
    """The transpose of `conv3d`, which enlarges. The weight is (C, O/groups, kD, kH, kW)."""
    return _transposed(3, input, weight, bias, stride, padding, output_padding, groups, dilation)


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
    windows = infer(_windows, rank, input, weight, bias, stride, padding, dilation, groups)
    if input._array.ndim == rank + 1:
        return convolve(input.unsqueeze(0), weight, bias, windows, groups).squeeze(0)
    return convolve(input, weight, bias, windows, groups)


def _windows(
    rank: int,
    input: Spec,
    weight: Spec,
    bias: Spec | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Windows:
    result = rules.CONVOLUTION[rank](input, weight, bias, stride, padding, dilation, groups)
    kernel = weight.shape[2:]
    # Where there is more padding after than before, the last window overhangs.
    pads = tuple(before for before, _ in rules.margins(kernel, padding, dilation))
    strides, dilations = per_dim(stride, rank, "stride"), per_dim(dilation, rank, "dilation")
    return windows_of(input, result, kernel, strides, pads, dilations)


def _transposed(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Tensor:
    rule = rules.TRANSPOSED_CONVOLUTION[rank]
    result = infer(rule, input, weight, bias, stride, padding, output_padding, groups, dilation)
    windows = infer(_transposed_windows, input, result, weight, stride, padding, dilation)
    if input.ndim == rank + 1:
        output = convolve_to_input(input.unsqueeze(0), weight, windows, groups).squeeze(0)
    else:
        output = convolve_to_input(input, weight, windows, groups)
    return output if bias is None else output + bias.reshape(bias.shape + (1,) * rank)


def _transposed_windows(input: Spec, result: Spec, weight: Spec, *options: Sizes) -> Windows:
    kernel = weight.shape[2:]
    spread = [per_dim(option, len(kernel), "an option", least=0) for option in options]
    return windows_of(result, input, kernel, *spread)


@inner_op(rules.convolve)
def convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, windows: Windows, groups: int
) -> Tensor:
    """Convolution of a batch, with arguments known to fit."""
    all_but_channels = (0, *range(2, input._array.ndim))
    again = _alike(windows, groups)
    return record(
        kernels.convolve(
            input._array, weight._array, None if bias is None else bias._array, windows, groups
        ),
        (input, lambda grad: again(convolve_to_input, grad, weight.conj())),
        (weight, lambda grad: again(convolve_to_weight, grad, input.conj())),
        (bias, lambda grad: grad.sum(all_but_channels)),
    )


@inner_op(rules.convolve_to_input)
def convolve_to_input(output: Tensor, weight: Tensor, windows: Windows, groups: int) -> Tensor:
    """The transpose of `convolve` in its input."""
    again = _alike(windows, groups)
    return record(
        kernels.convolve_to_input(output._array, weight._array, windows, groups),
        (output, lambda grad: again(convolve, grad, weight.conj(), None)),
        (weight, lambda grad: again(convolve_to_weight, output.conj(), grad)),
    )


@inner_op(rules.convolve_to_weight)
def convolve_to_weight(output: Tensor, input: Tensor, windows: Windows, groups: int) -> Tensor:
    """The transpose of `convolve` in its weight."""
    again = _alike(windows, groups)
    return record(
        kernels.convolve_to_weight(output._array, input._array, windows, groups),
        (output, lambda grad: again(convolve, input.conj(), grad, None)),
        (input, lambda grad: again(convolve_to_input, output.conj(), grad)),
    )


def _alike(windows: Windows, groups: int) -> Callable[..., Tensor]:
    """A way to call one of the three later, with this geometry and in the present precision."""
    setting = precision.current()

    def call(function: Callable[..., Tensor], *operands: Any) -> Tensor:
        with setting:
            return function(*operands, windows, groups)

    return call

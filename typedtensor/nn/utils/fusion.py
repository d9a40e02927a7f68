"""Folding a batch norm's fixed statistics into the layer before it."""

import copy
from typing import Any, TypeVar

from typedtensor._graph.modes import no_grad
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter

_Layer = TypeVar("_Layer", bound=Module)


def fuse_conv_bn_eval(conv: _Layer, bn: Module, transpose: bool = False) -> _Layer:
    """A copy of a convolution that gives `bn(conv(x))`. Both must be in evaluation mode.

    Pass `transpose=True` for a transposed convolution.
    """
    if conv.training or bn.training:
        raise ValueError("a batch norm can be fused only in evaluation mode; call eval() on both")
    fused: Any = copy.deepcopy(conv)
    norm: Any = bn
    if norm.running_mean is None or norm.running_var is None:
        raise ValueError("a batch norm can be fused only if it has running statistics")
    statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    fused.weight, fused.bias = fuse_conv_bn_weights(
        fused.weight, fused.bias, *statistics, transpose
    )
    result: _Layer = fused
    return result


def fuse_linear_bn_eval(linear: _Layer, bn: Module) -> _Layer:
    """A copy of a linear layer that gives `bn(linear(x))`. Both must be in evaluation mode."""
    return fuse_conv_bn_eval(linear, bn)


@no_grad()
def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """A convolution's weight and bias, with a batch norm's statistics and weights folded in."""
    scale = (bn_rv + bn_eps).rsqrt() * (1 if bn_w is None else bn_w)
    weight = conv_w * scale.reshape(-1, *[1] * (conv_w.ndim - 1 - transpose))
    bias = ((0 if conv_b is None else conv_b) - bn_rm) * scale + (0 if bn_b is None else bn_b)
    return (
        Parameter(weight.to(conv_w.dtype), conv_w.requires_grad),
        Parameter(bias.to(conv_w.dtype), conv_b is not None and conv_b.requires_grad),
    )


def fuse_linear_bn_weights(
    linear_w: Tensor,
    linear_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
) -> tuple[Parameter, Parameter]:
    """`fuse_conv_bn_weights` for a linear layer."""
    return fuse_conv_bn_weights(linear_w, linear_b, bn_rm, bn_rv, bn_eps, bn_w, bn_b)

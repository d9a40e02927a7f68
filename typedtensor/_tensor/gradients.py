"""Asking for gradients, and where they end up."""

from __future__ import annotations

import weakref
from collections.abc import Callable

import numpy as np

from typedtensor._graph.engine import backpropagate
from typedtensor._graph.modes import mode
from typedtensor._graph.nodes import Node
from typedtensor._rules import conversion, creation
from typedtensor._rules.dtypes import DType
from typedtensor._tensor.base import Tensor, storage_of, wrap
from typedtensor._tensor.dispatch import infer, naming, op
from typedtensor._tensor.recording import node_of
from typedtensor._tensor.views import Target

__all__: list[str] = []


@op
def requires_grad_(input: Target, requires_grad: bool = True) -> Target:
    """Start or stop tracking a leaf tensor."""
    infer(creation.trackable, input, requires_grad)
    node = node_of(input)
    if requires_grad and node is None:
        input._view = None  # a leaf answers to no base
        input._node = Node("a leaf", input._array.shape, input._dtype)
        input._node.retain = _accumulator(input)
    elif not requires_grad and node is not None:
        if node.parents:
            raise RuntimeError("only a leaf can stop requiring grad; use .detach()")
        input._node = node.retain = None
    return input


def _accumulator(tensor: Tensor) -> Callable[[Tensor], None]:
    reference = weakref.ref(tensor)  # the tensor holds its node, which holds this

    def accumulate(grad: Tensor) -> None:
        if (tensor := reference()) is None:
            return
        if mode.recording:
            tensor._grad = grad.clone() if tensor._grad is None else tensor._grad + grad
        elif tensor._grad is None:
            tensor._grad = _owned(grad, tensor)
        else:
            tensor._grad.add_(grad)

    return accumulate


def _owned(grad: Tensor, tensor: Tensor) -> Tensor:
    """The gradient on memory of its own, laid out like its tensor. Copied only if it must be."""
    if (
        grad._storage is None
        and grad._node is None
        and grad._array.strides == tensor._array.strides
    ):
        storage_of(grad)  # the next taker will copy it
        return grad
    array = np.empty_like(tensor._array)
    array[...] = grad._array
    return wrap(array)


def backward(
    input: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """Add the gradient of this tensor to the `.grad` of every leaf that it was computed from."""
    with naming("backward"):
        infer(conversion.backward, input, gradient)
    if (node := node_of(input)) is None:
        raise RuntimeError("backward needs a tensor that was computed from one that requires grad")
    if gradient is None:
        gradient = wrap(np.ones_like(input._array))
    else:
        storage_of(gradient)  # the caller's memory must not become a `.grad`
    retain_graph = create_graph if retain_graph is None else retain_graph
    backpropagate([(node, gradient)], retain_graph=retain_graph, create_graph=create_graph)


def conformed(grad: Tensor, shape: tuple[int, ...], dtype: DType) -> Tensor:
    """Undo broadcasting and promotion: the gradient in the shape and dtype of its tensor."""
    own = grad._array.shape
    if own != shape:
        padded = (1,) * (len(own) - len(shape)) + shape[max(len(shape) - len(own), 0) :]
        stretched = [axis for axis, size in enumerate(padded) if size != own[axis]]
        grad = (grad.sum(stretched) if stretched else grad).reshape(shape)
    return grad if grad._dtype is dtype else grad.to(dtype)


class GradientMethods:
    """The functions above as methods."""

    __slots__ = ()

    backward = backward
    requires_grad_ = requires_grad_
    _conformed = conformed

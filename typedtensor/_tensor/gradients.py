"""Asking for gradients, and where they end up."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, Self, TypeAlias

import numpy as np

from typedtensor._backend import bulk
from typedtensor._backend.devices import working_beside
from typedtensor._backend.kernels import Symbolic
from typedtensor._backend.layouts import assign
from typedtensor._backend.pointwise import apply_in_place
from typedtensor._forking import fork_safe_lock
from typedtensor._graph.engine import backpropagate
from typedtensor._graph.modes import mode
from typedtensor._graph.nodes import Node
from typedtensor._rules import conversion, gradients
from typedtensor._rules.creation import constructors
from typedtensor._rules.dtypes import DType, show_dtype
from typedtensor._rules.errors import DeviceError, DTypeError, OpError, ShapeError
from typedtensor._rules.memory import ALWAYS
from typedtensor._tensor.base import Tensor, lay_out, storage_of, wrap
from typedtensor._tensor.context import contexts_for
from typedtensor._tensor.dispatch import checked_by, inner_op, op
from typedtensor._tensor.inference import describe, infer, naming
from typedtensor._tensor.layout.strides import is_dense
from typedtensor._tensor.observers import observers
from typedtensor._tensor.placement import only_device
from typedtensor._tensor.recording import node_of
from typedtensor._tensor.registry import METHOD, WRITES_INPUT
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.views import Target, prepare_write
from typedtensor._typing import D, S

Tensors: TypeAlias = Tensor | Iterable[Tensor]

_SMALL_BYTES: Final = 1 << 20
_ON_HOST: Final = (np.ndarray, Symbolic)

_accumulating = fork_safe_lock()  # threads may add to the same `.grad`


@op(constructors.trackable, METHOD, layout=as_made, view=ALWAYS)
def requires_grad_(input: Target, requires_grad: bool = True) -> Target:
    """Start or stop tracking a leaf tensor."""
    infer(constructors.trackable, input, requires_grad)
    node = node_of(input)
    if requires_grad and node is None:
        # Graphs built before a pause lead to the old node, and its hooks still apply.
        node = getattr(input, "_paused", None)
        if node is None or (node.shape, node.dtype) != (input._array.shape, input._dtype):
            node = Node("a leaf", input._array.shape, input._dtype)
            node.retain = _accumulator(input)
        input._node, input._view = node, None  # a leaf answers to no base
    elif not requires_grad and node is not None:
        if node.parents:
            raise RuntimeError("only a leaf can stop requiring grad; use .detach()")
        input._node, input._paused = None, node
    return input


def retain_grad(input: Tensor) -> None:
    """Have `backward` fill this tensor's `.grad` although it is not a leaf."""
    node = required_node(input, "retain_grad")
    if node.retain is None:
        node.retain = _accumulator(input, may_take=False)


def _accumulator(tensor: Tensor, *, may_take: bool = True) -> Callable[[Tensor], None]:
    reference = weakref.ref(tensor)  # the tensor holds its node, which holds this

    def accumulate(grad: Tensor) -> None:
        tensor = reference()
        if tensor is None or tensor._node is None:
            return
        if not may_take:
            storage_of(grad)  # it has further to go
        with _accumulating:
            if tensor._grad is None:
                tensor._grad = owned(grad, tensor)
            elif mode.recording:
                tensor._grad = tensor._grad + grad
            else:
                add_gradient_(tensor._grad, grad)

    return accumulate


_adding: Final = contexts_for("add_")


@inner_op(gradients.like, WRITES_INPUT)
def add_gradient_(input: Tensor, grad: Tensor) -> Tensor:
    """`add_` of a gradient that fits, while nothing is recorded."""
    if type(input._array) is not np.ndarray or input._dtype.itemsize == 2:
        return input.add_(grad)
    context = _adding()
    context.run(prepare_write, input)
    context.run(apply_in_place, input._array, np.add, grad._array)
    return input


def owned(grad: Tensor, tensor: Tensor) -> Tensor:
    """The gradient on memory of its own, laid out like its tensor. Copied only if it must be."""
    if mode.recording:
        return grad.clone()
    is_free = grad._storage is None and grad._node is None
    if not is_free or grad._array.strides != tensor._array.strides:
        grad = copy_of_gradient(grad, tensor)
    storage_of(grad)  # the next taker will copy it
    if (strides := tensor._strides) is None and grad._strides is None:
        return grad
    return lay_out(grad, strides if strides and is_dense(tensor._array.shape, strides) else None)


@inner_op(gradients.like)
def copy_of_gradient(grad: Tensor, input: Tensor) -> Tensor:
    """A copy whose array lies like its tensor's, so that an update runs through both alike."""
    model = input._array
    # An expanded tensor has no layout worth following.
    with working_beside(model):
        copy = np.empty_like(model, order="C" if 0 in model.strides else "K")
        assign(copy, grad._array)
    return wrap(copy)


class RemovableHandle:
    """What `register_hook` returns. As a context manager it removes the hook at the end."""

    __slots__ = ("_key", "_node")

    def __init__(self, node: Node, key: object) -> None:
        self._node, self._key = weakref.ref(node), key

    def remove(self) -> None:
        """Stop calling the hook. Doing so twice is harmless."""
        if (node := self._node()) is not None and node.hooks:
            node.hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def register_hook(
    input: Tensor[D, S], hook: Callable[[Tensor[D, S]], Tensor[D, S] | None]
) -> RemovableHandle:
    """Call `hook` with each gradient of this tensor. If it returns one, that is used instead."""
    node = required_node(input, "register_hook")
    if not callable(hook):
        raise TypeError(f"register_hook needs a function, got {type(hook).__name__}")

    def checked(grad: Tensor) -> Tensor | None:
        storage_of(grad)  # the hook may keep it, and what it returns
        replacement = hook(grad)
        if replacement is not None:
            with naming("a gradient hook"):
                _require_alike(replacement, grad)
            storage_of(replacement)
        return replacement

    if node.hooks is None:
        node.hooks = {}
    node.hooks[key := object()] = checked
    return RemovableHandle(node, key)


def _require_alike(returned: object, grad: Tensor) -> None:
    if not isinstance(returned, Tensor):
        raise TypeError(f"a gradient hook must return a tensor or None, not {returned!r}")
    if returned._dtype is not grad._dtype:
        given, found = show_dtype(grad._dtype), show_dtype(returned._dtype)
        raise DTypeError(f"was given {given} and returned {found}")
    if returned._array.shape != grad._array.shape:
        raise ShapeError(f"was given {describe(grad)} and returned {describe(returned)}")
    if returned.device != grad.device:
        raise DeviceError(f"was given a tensor on {grad.device}, returned one on {returned.device}")


@checked_by(conversion.backward)
def backward(
    input: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradient of this tensor to the `.grad` of every leaf that it was computed from.

    `gradient` weighs the elements, and may be left out if there is only one. What the graph saved
    is freed unless `retain_graph`. With `create_graph` the gradients can be differentiated in turn.
    With `inputs`, only those tensors get a gradient.
    """
    accumulate([seed("backward", input, gradient)], retain_graph, create_graph, inputs)


def accumulate(
    seeds: Sequence[tuple[Node, Tensor]],
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Tensors | None,
) -> None:
    """Carry `seeds` into the `.grad` of `inputs`, or of every leaf."""
    targets = None
    if inputs is not None:
        tensors = listed(inputs, "backward", "inputs")
        targets = {required_node(each, "backward, in inputs,") for each in tensors}
        for each in tensors:
            retain_grad(each)
    backpropagate(
        seeds,
        targets,
        retain_graph=create_graph if retain_graph is None else retain_graph,
        create_graph=create_graph,
        accumulate=True,
    )


def seed(caller: str, output: Tensor, gradient: Tensor | None) -> tuple[Node, Tensor]:
    """Where a backward walk starts, and with what."""
    node = required_node(output, caller)
    try:
        return node, first_gradient(output, gradient)
    except OpError as error:
        error.op = caller
        raise


@inner_op(gradients.first)
def first_gradient(output: Tensor, gradient: Tensor | None) -> Tensor:
    """The gradient with which a backward pass leaves `output`."""
    array = output._array
    if gradient is None:
        if array.size != 1:
            infer(conversion.backward, output, None)
        if output._dtype.is_complex:
            raise DTypeError(
                f"needs a real tensor, got {show_dtype(output._dtype)}; "
                "take its .real or .abs(), or pass a gradient"
            )
        with working_beside(array):
            return wrap(np.ones_like(array))
    if not isinstance(gradient, Tensor):
        raise TypeError(f"a gradient must be a tensor, not {type(gradient).__name__}")
    if gradient._array.shape != array.shape:
        infer(conversion.backward, output, gradient)
    if gradient._dtype is not output._dtype and (
        gradient._dtype.is_complex != output._dtype.is_complex
    ):
        given, own = show_dtype(gradient._dtype), show_dtype(output._dtype)
        raise DTypeError(f"cannot take {given} as the gradient of {own}")
    if not type(gradient._array) is type(array) is np.ndarray:
        gradient = gradient if gradient.ndim or not gradient.is_cpu else gradient.to(output.device)
        only_device([output, gradient])
    storage_of(gradient)  # the caller's memory must not become a `.grad`
    return gradient


def required_node(tensor: Tensor, caller: str) -> Node:
    """The history of a tensor that must have one."""
    if (node := node_of(tensor)) is None:
        raise RuntimeError(
            f"{caller} needs a tensor that requires grad, or was computed from one outside no_grad"
        )
    return node


def listed(tensors: Tensors, caller: str, name: str) -> list[Tensor]:
    """One tensor or several, as a list that is not empty."""
    several = isinstance(tensors, Iterable) and not isinstance(tensors, Tensor)
    found: list[Any] = list(tensors) if several else [tensors]
    if not found:
        raise RuntimeError(f"{caller} needs at least one tensor in {name}")
    for each in found:
        if not isinstance(each, Tensor):
            raise TypeError(f"{caller} needs tensors in {name}, got {type(each).__name__}")
    return found


def conformed(grad: Tensor, shape: tuple[int, ...], dtype: DType) -> Tensor:
    """Undo broadcasting and promotion: the gradient in the shape and dtype of its tensor."""
    if grad._array.shape != shape:
        grad = _summed_to(grad, shape)
    return grad if grad._dtype is dtype else grad.to(dtype)


def _summed_to(grad: Tensor, shape: tuple[int, ...]) -> Tensor:
    own = grad._array.shape
    padded = (1,) * (len(own) - len(shape)) + shape[max(len(shape) - len(own), 0) :]
    if stretched := [axis for axis, size in enumerate(padded) if size != own[axis]]:
        grad = grad.sum(stretched)
    return grad if grad._array.shape == shape else grad.reshape(shape)


def may_wait(grad: Tensor) -> bool:
    """Whether a gradient is better kept, to be added together with those that follow."""
    if observers or mode.recording or isinstance(array := grad._array, _ON_HOST):
        return False
    return grad._strides is None and array.nbytes <= _SMALL_BYTES and bulk.lie_alike(array, ())


def plus(grad: Tensor, others: Sequence[Tensor]) -> Tensor:
    """A gradient plus some that `may_wait`."""
    if len(others) == 1:
        return grad + others[0]
    return wrap(bulk.sum_of(grad._array, [each._array for each in others]))


class GradientMethods:
    """The functions above as methods."""

    __slots__ = ()

    backward = backward
    register_hook = register_hook
    retain_grad = retain_grad
    _conformed = conformed
    _may_wait = may_wait
    _plus = plus

    @property
    def retains_grad(self: Any) -> bool:
        """Whether `retain_grad` was called on this tensor, which is not a leaf."""
        node = node_of(self)
        return node is not None and bool(node.parents) and node.retain is not None

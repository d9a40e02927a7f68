"""Giving a module's tensors other memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from typedtensor._advice.table import TO_CONVERT
from typedtensor._backend import devices
from typedtensor._graph.modes import no_grad
from typedtensor._rules import memory
from typedtensor._rules.dtypes import DType, Inexact, show_dtype
from typedtensor._tensor.base import share
from typedtensor._tensor.inference import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import writable
from typedtensor.nn._members import (
    overrides,
    own_buffers,
    own_children,
    own_parameters,
    replace_tensor,
)
from typedtensor.nn._parameter import Buffer, Parameter

if TYPE_CHECKING:
    from typedtensor.nn._module import Module


def require_dtype(model: Module, dtype: DType) -> None:
    """Refuse a dtype that would change one of a model's tensors, and so make its type false."""
    if not isinstance(dtype, Inexact):
        raise TypeError(f"Module.to needs a floating or complex dtype, got {dtype!r}")
    for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
        if isinstance(tensor.dtype, Inexact) and tensor.dtype is not dtype:
            problem = f"{name} is {show_dtype(tensor.dtype)}, not {show_dtype(dtype)}"
            raise TypeError(f"a module never changes its dtype, and {problem}; {TO_CONVERT}")


def mover(module: Module, device: devices.device) -> Callable[[Tensor], Tensor]:
    """The function for `module._apply` that moves a tensor to a device."""
    # Copy all before changing any, so that running out of memory leaves the model whole.
    with no_grad():
        distinct = {id(each): each for each in _sure_to_move(module)}
        copies = {key: (each, each.to(device)) for key, each in distinct.items()}
    return lambda tensor: copies.pop(id(tensor))[1] if id(tensor) in copies else tensor.to(device)


def _sure_to_move(module: Module) -> Iterator[Tensor]:
    if overrides(module, "_apply"):  # it may keep its tensors where they are
        return
    for _, tensor in [*own_parameters(module), *own_buffers(module)]:
        if _keeps_its_identity(tensor):
            yield from (each for each in (tensor, tensor._grad) if each is not None)
    for _, child in own_children(module):
        yield from _sure_to_move(child)


def _keeps_its_identity(tensor: Tensor) -> bool:
    """A plain tensor that serves as a buffer is also its giver's, who must not find it changed."""
    if tensor._is_immutable:
        return False
    return isinstance(tensor, Parameter) or (isinstance(tensor, Buffer) and tensor.is_leaf)


def apply_to_own(module: Module, fn: Callable[[Tensor], Tensor]) -> None:
    """Put the results of `fn` in place of a module's own parameters, gradients and buffers."""
    for name, tensor in [*own_parameters(module), *own_buffers(module)]:
        if _keeps_its_identity(tensor):
            with no_grad():
                for each in (tensor, tensor._grad):
                    if each is not None:
                        take_memory(each, fn(each))
        else:
            replace_tensor(module, name, fn(tensor))


def take_memory(tensor: Tensor, source: Tensor) -> None:
    """Put a leaf on the memory of another tensor, whose dtype and shape it takes too."""
    if source._array is tensor._array:
        return
    is_alike = source._dtype is tensor._dtype and source._array.shape == tensor._array.shape
    if tensor._is_immutable:
        with naming("a parametrization"):
            raise memory.refusal()
    share(tensor, writable(source))
    tensor._view = None
    if not is_alike and tensor.requires_grad:  # its node has the old dtype and shape
        tensor.requires_grad_(False).requires_grad_(True)

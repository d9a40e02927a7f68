"""Tensors under `pickle` and `copy`."""

from __future__ import annotations

from copy import deepcopy
from importlib import import_module
from typing import Any

import numpy as np

from typedtensor._backend import arrays, devices
from typedtensor._backend.arrays import Array
from typedtensor._tensor.base import Tensor, TensorBase, borrowing, lay_out, share, wrap
from typedtensor._tensor.layout.strides import Strides
from typedtensor._tensor.memory_formats import preserve_format, strides_of_copy
from typedtensor._tensor.storage import Storage
from typedtensor._tensor.views import Target, reveal


def _extras(tensor: Tensor) -> dict[str, Any]:
    """The attributes that a subclass has added."""
    state: Any = object.__getstate__(tensor)
    attributes, slots = state
    added = {name: value for name, value in slots.items() if name not in TensorBase.__slots__}
    return (attributes or {}) | added


def _made(cls: type[Target], source: Tensor, requires_grad: bool) -> Target:
    tensor = object.__new__(cls)
    tensor._node = tensor._grad = tensor._view = None
    share(tensor, source)
    return tensor.requires_grad_(requires_grad)


def restored(
    cls: type[Target],
    array: Array,
    device: str,
    requires_grad: bool,
    strides: Strides | None = None,
) -> Target:
    """An unpickled tensor. Pickles hold this function's name, so it must not move."""
    import_module("typedtensor._ops")  # this may be the first that a process sees of the library
    # Protocol 5 keeps an array read-only, and may leave it on a buffer that the caller owns.
    array = devices.moved(array if array.flags.writeable else array.copy(), device)
    return _made(cls, lay_out(wrap(array), strides), requires_grad)


def reduce(input: Tensor) -> tuple[Any, ...]:
    """Pickle the values and device, but no gradient or history: the copy is a leaf."""
    array = devices.moved(input._array, devices.CPU).view()
    strides = strides_of_copy(input, preserve_format)
    arguments = (type(input), array, str(input.device), input.requires_grad, strides)
    return restored, arguments, (None, _extras(input))


def shallow_copy(input: Target) -> Target:
    """A new leaf on the same memory."""
    result = _made(type(input), input, input.requires_grad)
    for name, value in _extras(input).items():
        setattr(result, name, value)
    return result


def _copied_memory(tensor: Tensor, memo: dict[int, Any]) -> Tensor:
    """A copy of a tensor's elements. Tensors that share memory get copies that share it too."""
    array = owner = reveal(tensor)
    while isinstance(owner.base, type(array)):
        owner = owner.base
    if tensor._storage is None:
        with devices.working_beside(array):
            return lay_out(wrap(array.copy("K")), tensor._strides)
    if isinstance(owner, np.ndarray) and owner.flags.owndata and array.size:
        block = deepcopy(owner, memo).ravel("K").view(np.uint8)
        offset = arrays.address(array) - arrays.address(owner)
        copy = wrap(np.ndarray(array.shape, array.dtype, block.data, offset, array.strides))
        copy._strides = tensor._strides
    else:
        with devices.working_beside(array):
            copy = borrowing(deepcopy(array, memo))
    copy._storage = memo.setdefault(id(tensor._storage), Storage())
    return copy


def deep_copy(input: Target, memo: dict[int, Any]) -> Target:
    """A new leaf with its own memory, and a copy of the gradient unless it is a parameter."""
    if not input.is_leaf:
        raise RuntimeError(
            "deepcopy cannot take a tensor that was computed from one that requires grad; "
            "keep its .detach() instead"
        )
    result = memo[id(input)] = _made(type(input), _copied_memory(input, memo), input.requires_grad)
    for name, value in _extras(input).items():
        setattr(result, name, deepcopy(value, memo))
    if getattr(input, "_copies_its_grad", True):
        result.grad = deepcopy(input._grad, memo)
    return result


class CopyingMethods:
    """The functions above as special methods."""

    __slots__ = ()

    __copy__ = shallow_copy
    __deepcopy__ = deep_copy
    __reduce__ = reduce

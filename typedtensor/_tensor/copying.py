"""Tensors under `pickle` and `copy`."""

from __future__ import annotations

from copy import deepcopy
from importlib import import_module
from typing import Any

import numpy as np
from typing_extensions import Buffer

from typedtensor._backend import arrays, devices
from typedtensor._backend.arrays import Array
from typedtensor._tensor.base import Tensor, TensorBase, lay_out, share, wrap
from typedtensor._tensor.layout.strides import Strides
from typedtensor._tensor.memory_formats import preserve_format, strides_of_copy
from typedtensor._tensor.storage import Storage
from typedtensor._tensor.views import Target, frozen, reveal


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
    return (frozen(tensor) if cls._is_immutable else tensor).requires_grad_(requires_grad)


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
    may_keep = array.flags.writeable and not cls._is_immutable
    array = devices.moved(array if may_keep else array.copy(), device)
    return _made(cls, lay_out(wrap(array), strides), requires_grad)


def reduce(input: Tensor) -> tuple[Any, ...]:
    """Pickle the values and device, but no gradient or history: the copy is a leaf."""
    array = (
        devices.on_host(input._array) if devices.is_cupy(input._array) else input._array
    ).view()
    if input._is_immutable:  # protocol 5 may hand the array's memory to the caller
        array = array.copy("K")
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
    array = reveal(tensor)
    if isinstance(array, np.ndarray) and array.size:
        copy = wrap(_on_copy_of_its_block(array, memo))
        copy._strides = tensor._strides
    else:
        with devices.working_beside(array):
            copy = lay_out(wrap(deepcopy(array, memo)), strides_of_copy(tensor, preserve_format))
    if tensor._storage is not None:
        copy._storage = memo.setdefault(id(tensor._storage), Storage())
    return copy


def _on_copy_of_its_block(array: Array, memo: dict[Any, Any]) -> Array:
    """The same view of a copy of the array that this one is a view of, gaps and all."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if isinstance(owner.base, Buffer):  # such as a mapped file, of which this may be a speck
        owner = array
    low, high = np.lib.array_utils.byte_bounds(owner)

    def view_in(block: Array, model: Array) -> Array:
        offset = arrays.address(model) - low
        return np.ndarray(model.shape, model.dtype, block.data, offset, model.strides)

    if (key := (id(owner), "block")) not in memo:
        block = np.zeros(high - low, np.uint8)
        view_in(block, owner)[...] = owner
        memo[key] = block, owner  # which must outlive the memo's use of its id
    return view_in(memo[key][0], array)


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

"""Tensors whose arrays do not lie as their strides say, and the moment when they must.

Views of such a tensor are views of its true array, and each notes the steps that made it. When
the memory is to be handed out, or a view cannot be had from it, `reveal` copies it into the order
that it claims and takes every view again.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Final, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from typedtensor._backend import layouts
from typedtensor._backend.arrays import Array
from typedtensor._backend.devices import working_beside
from typedtensor._forking import fork_safe_lock
from typedtensor._tensor.layout import strides
from typedtensor._tensor.layout.strides import Strides

if TYPE_CHECKING:
    from typedtensor._tensor.tensor import Tensor

# From an array to a view of it.
Step: TypeAlias = Callable[[Array], Array]


class _Block(NamedTuple):
    """Some memory, the strides that it claims, and the tensors on it by id."""

    array: Array
    strides: Strides | None
    tensors: WeakValueDictionary[int, Tensor]


class Disguise(NamedTuple):
    """How a tensor looks into a block. One that shares with no other tensor needs none."""

    block: _Block
    steps: tuple[Step, ...]


# No block may be viewed or written while another thread moves it.
_moving: Final = fork_safe_lock()
_NO_NEED: Final = nullcontext()


def lies_as_it_seems(tensor: Tensor) -> bool:
    """Whether a tensor's array has the strides that the tensor claims."""
    array = tensor._array
    if tensor._strides is None:
        return array.flags.c_contiguous
    return strides.agree(array.shape, array.strides, tensor._strides, array.itemsize)


def held_still(tensor: Tensor) -> AbstractContextManager[object]:
    """Keep other threads from moving a tensor's memory, which would lose a write into it."""
    return _NO_NEED if tensor._disguise is None and lies_as_it_seems(tensor) else _moving


def look_into(source: Tensor, view: Tensor, step: Step | None) -> None:
    """Give `view` the array of a tensor in disguise, or what a step takes, now and after a move."""
    with _moving:
        array = source._array if step is None else step(source._array)
        if source._disguise is None and not lies_as_it_seems(source):
            tensors = WeakValueDictionary({id(source): source})
            source._disguise = Disguise(_Block(source._array, source._strides, tensors), ())
        view._array, view._disguise = array, source._disguise
        if source._disguise is not None:
            block, steps = source._disguise
            block.tensors[id(view)] = view
            view._disguise = Disguise(block, steps if step is None else (*steps, step))


def drop_disguise(tensor: Tensor, on_copy: Callable[[Tensor], None]) -> None:
    """Make a tensor, and all that share its memory, lie as they seem.

    A `view` that PyTorch would refuse may have been possible only in the old order. Such a tensor
    is left on a copy, and shown to `on_copy`.
    """
    with _moving, working_beside(tensor._array):
        if tensor._disguise is None:
            if not lies_as_it_seems(tensor):
                tensor._array = in_order(tensor._array, tensor._strides)
            return
        block = tensor._disguise.block
        whole = in_order(block.array, block.strides)
        for each in list(block.tensors.values()):
            if each._disguise is not None and each._disguise.block is block:
                array = whole
                for step in each._disguise.steps:
                    array = step(array)
                if array.size and not np.may_share_memory(array, whole):
                    on_copy(each)
                each._array = array
                each._disguise = None


def in_order(array: Array, wanted: Strides | None) -> Array:
    """A copy of an array with some strides that leave no gaps. None is row-major."""
    if wanted is None:
        return layouts.copied(array, "C")
    outermost_first = sorted(range(array.ndim), key=lambda dim: -wanted[dim])
    places = sorted(range(array.ndim), key=outermost_first.__getitem__)
    return layouts.copied(array.transpose(outermost_first), "C").transpose(places)

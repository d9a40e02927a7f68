"""Tensors that a module owns."""

from collections.abc import Sequence

from typedtensor._backend import devices
from typedtensor._tensor.base import storage_of
from typedtensor._tensor.recording import attach, tracked
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S


class _Owned(Tensor[D, S]):
    __slots__ = ()

    def __init__(self, data: Tensor[D, S]) -> None:
        if not isinstance(data, Tensor):
            raise TypeError(f"{type(self).__name__} needs a tensor, got {type(data).__name__}")
        self._array, self._dtype, self._storage = data._array, data._dtype, storage_of(data)
        self._node = self._grad = self._view = None


class Parameter(_Owned[D, S]):
    """A tensor to be trained. Assigning one to a module's attribute registers it."""

    __slots__ = ("__dict__",)  # models tag their parameters, as in `weight.no_decay = True`
    _copies_its_grad = False

    def __init__(self, data: Tensor[D, S], requires_grad: bool = True) -> None:
        super().__init__(data)
        self.requires_grad_(requires_grad)


class Buffer(_Owned[D, S]):
    """State that is saved and moved with a module, and not trained. Registered on assignment."""

    __slots__ = ("persistent",)

    def __init__(self, data: Tensor[D, S], *, persistent: bool = True) -> None:
        super().__init__(data)
        self.persistent = persistent


def successor_of(buffer: Buffer, value: Tensor) -> Buffer:
    """The buffer that stands for a plain tensor assigned over `buffer`, history and all."""
    successor = Buffer(value, persistent=buffer.persistent)
    if tracked(value):
        attach(successor, [(value, lambda grad: grad)])
    return successor


def move_in_place(tensors: Sequence[Tensor], device: devices.device) -> None:
    """Move tensors and their gradients, so that whoever holds one finds it on the device."""
    moving = [each for tensor in tensors for each in (tensor, tensor._grad) if each is not None]
    # Copy all before changing any, so that running out of memory leaves the model whole.
    arrays = [devices.moved(tensor._array, device) for tensor in moving]
    for tensor, array in zip(moving, arrays, strict=True):
        if array is not tensor._array:
            tensor._array, tensor._storage, tensor._view = array, None, None
            storage_of(tensor)

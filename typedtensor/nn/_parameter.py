"""Tensors that a module owns."""

from typedtensor._tensor.base import share
from typedtensor._tensor.tensor import Immutable, Tensor
from typedtensor._tensor.views import writable
from typedtensor._typing import D, S


class _Owned(Tensor[D, S]):
    __slots__ = ()

    def __init__(self, data: Tensor[D, S]) -> None:
        if not isinstance(data, Tensor):
            raise TypeError(f"{type(self).__name__} needs a tensor, got {type(data).__name__}")
        share(self, data)
        self._node = self._grad = self._view = None


class Parameter(_Owned[D, S]):
    """A tensor to be trained. Assigning one to a module's attribute registers it.

    It shares the memory of `data`, unless that is immutable: then it starts as a copy.
    """

    __slots__ = ("__dict__",)  # models tag their parameters, as in `weight.no_decay = True`
    _copies_its_grad = False

    def __init__(self, data: Tensor[D, S], requires_grad: bool = True) -> None:
        super().__init__(writable(data))
        self.requires_grad_(requires_grad)


class Buffer(_Owned[D, S]):
    """State that is saved and moved with a module, and not trained. Registered on assignment.

    It shares the memory of `data`, and is a new leaf that requires grad if `data` does. A tensor
    that is later assigned to the same attribute becomes the buffer as it is, history and all.
    If `data` is immutable, so is the buffer.
    """

    __slots__ = ("persistent",)

    def __init__(self, data: Tensor[D, S], *, persistent: bool = True) -> None:
        super().__init__(data)
        if data._is_immutable:
            self.__class__ = ImmutableBuffer
        self.persistent = persistent
        self.requires_grad_(data.requires_grad)


class ImmutableBuffer(Buffer[D, S], Immutable[D, S]):  # type: ignore[misc, unused-ignore]
    """What `Buffer` makes of an immutable tensor. Pickles hold this name."""

    __slots__ = ()

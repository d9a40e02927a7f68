"""A table of what is known about tensors."""

import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

from typedtensor._tensor.base import Tensor

_Value = TypeVar("_Value")


class TensorMap(Generic[_Value]):
    """A `WeakKeyDictionary` by identity, as `==` on tensors is an op."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[Tensor], _Value]] = {}

    def __setitem__(self, tensor: Tensor, value: _Value) -> None:
        key, entries = id(tensor), self._entries
        entries[key] = weakref.ref(tensor, lambda _: entries.pop(key, None)), value

    def __contains__(self, tensor: object) -> bool:
        return id(tensor) in self._entries

    def get(self, tensor: object) -> _Value | None:
        """A tensor's entry, if it has one."""
        entry = self._entries.get(id(tensor))
        return None if entry is None else entry[1]

    def discard(self, tensor: object) -> None:
        """Remove a tensor's entry, if it has one."""
        self._entries.pop(id(tensor), None)

    def items(self) -> Iterator[tuple[Tensor, _Value]]:
        """Each tensor that is still alive, with its entry."""
        for reference, value in list(self._entries.values()):
            if (tensor := reference()) is not None:
                yield tensor, value

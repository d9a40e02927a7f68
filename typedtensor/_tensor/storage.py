"""What tensors that share memory know about it."""

from __future__ import annotations

import weakref
from functools import cache
from typing import TYPE_CHECKING, NoReturn, cast

from typedtensor._graph.nodes import Version

if TYPE_CHECKING:
    from typedtensor._tensor.tensor import Tensor


class Storage(Version):
    """The record shared by all tensors on one block of memory. Made when first needed.

    `view` copies where strides require it. In PyTorch such a copy, its base and the base's other
    copies would be one memory, so a write to one of them must not leave the others unaware.
    """

    __slots__ = ("__weakref__", "copied_from", "copies", "is_frozen")

    def __init__(self) -> None:
        self.writes = 0
        self.is_frozen = False  # it is the memory of an `Immutable`
        # For a copy: the memory that it was copied from, and so on back.
        self.copied_from: tuple[weakref.ref[Storage], ...] = ()
        # The tensors on every copy in the family, by id. The whole family shares this.
        self.copies: weakref.WeakValueDictionary[int, Tensor] | None = None

    def stand_in_for(self, source: Storage) -> None:
        """Note that this memory is a copy of `source`, where a view was asked for."""
        if source.copies is None:
            source.copies = weakref.WeakValueDictionary()
        self.copies, self.is_frozen = source.copies, source.is_frozen
        self.copied_from = (weakref.ref(source), *(each for each in source.copied_from if each()))

    def has_source(self) -> bool:
        """Whether this is a copy of memory that something can still see."""
        return any(source() is not None for source in self.copied_from)

    def watch(self, tensor: Tensor) -> None:
        """Note a tensor on this copy, so that a write elsewhere in the family can outdate it."""
        if self.copies is not None:
            self.copies[id(tensor)] = tensor

    def outdate_copies(self) -> None:
        """Make the tensors on the family's other copies unusable, as this is being written."""
        for key, tensor in list((self.copies or {}).items()):
            storage = tensor._storage
            if self.copies is not None and storage is not self:
                del self.copies[key]
                if storage is not None and storage.copies is self.copies:  # it has not moved
                    tensor.__class__ = _outdated(cast("type", type(tensor)))


@cache
def _outdated(cls: type) -> type[Tensor]:
    # A change of class costs the tensors that are never outdated nothing.
    def refuse(_: Tensor) -> NoReturn:
        raise RuntimeError(
            "this tensor came from a view or reshape that had to copy, and its base has been "
            "written since; take the view again after the write"
        )

    return type(cls.__name__, (cls,), {"__slots__": (), "_array": property(refuse)})

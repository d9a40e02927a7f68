"""What tensors that share memory know about it."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from typedtensor._graph.nodes import Version

if TYPE_CHECKING:
    from typedtensor._tensor.tensor import Tensor


class Storage(Version):
    """The record shared by all tensors on one block of memory. Made when first needed."""

    __slots__ = ("__weakref__", "copied_from", "copies")

    def __init__(self) -> None:
        self.writes = 0
        # `view` copies where strides require it. These keep a copy from drifting from its base.
        self.copied_from: weakref.ref[Storage] | None = None
        self.copies: weakref.WeakValueDictionary[int, Tensor] | None = None

    def source(self) -> Storage | None:
        """The memory that this stands in for, if anything can still see that."""
        return None if self.copied_from is None else self.copied_from()

    def watch(self, tensor: Tensor) -> None:
        """Note a tensor on this memory with each memory that it was copied from."""
        source = self.source()
        while source is not None:
            if source.copies is None:
                source.copies = weakref.WeakValueDictionary()
            source.copies[id(tensor)] = tensor
            source = source.source()

"""Which value each tensor holds, as views are taken and memory is written.

ONNX has neither views nor writes. A view is kept as a recipe that makes it from its base's value,
and a write gives the base a new value, from which each view is made again when it is next used.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from typedtensor._tensor.base import Tensor, storage_of
from typedtensor.onnx._errors import Unsupported
from typedtensor.onnx._values import Value, Varies, positions_in, scattered


@dataclass
class _Block:
    """Some memory, and the value of the tensor that covers it."""

    value: Value
    writes: int
    borrowed: bool  # it outlives the run, so writing it would change the model


@dataclass
class _Entry:
    block: _Block
    recipe: Callable[[Value], Value] | None  # None for a tensor that covers its block
    value: Value
    made_from: Value


class Memory:
    """The values of one run's tensors. It keeps no tensor alive, as that could change the run."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[Any], weakref.ref[Any], _Entry]] = {}

    def _find(self, tensor: Tensor) -> _Entry | None:
        # Wrapping a tensor, as nn.Parameter does, passes no op but keeps the array.
        for key in (tensor, tensor._array):
            owner, storage, entry = self._entries.get(id(key), (None, None, None))
            if owner and storage and owner() is key and storage() is storage_of(tensor):
                return entry
        return None

    def _keep(self, tensor: Tensor, entry: _Entry) -> None:
        for key in (tensor, tensor._array) if self._find(tensor) is None else (tensor,):
            self._entries[id(key)] = (weakref.ref(key), weakref.ref(storage_of(tensor)), entry)

    def __contains__(self, tensor: Tensor) -> bool:
        return self._find(tensor) is not None

    def _entry(self, tensor: Tensor) -> _Entry:
        entry = self._find(tensor)
        assert entry is not None
        return entry

    def add(self, tensor: Tensor, value: Value, *, borrowed: bool = False) -> None:
        """Note a tensor that has memory of its own."""
        value = _fitted(value, tensor)
        block = _Block(value, storage_of(tensor).writes, borrowed)
        self._keep(tensor, _Entry(block, None, value, value))

    def add_view(
        self, tensor: Tensor, value: Value, base: Tensor, step: Callable[[Value], Value]
    ) -> None:
        """Note a tensor that looks into another, and the step that makes it from that one."""
        outer, shape = self._entry(base), tensor._array.shape
        earlier = outer.recipe or (lambda whole: whole)

        def recipe(whole: Value) -> Value:
            return replace(step(earlier(whole)), example=shape)

        self._keep(tensor, _Entry(outer.block, recipe, _fitted(value, tensor), outer.block.value))

    def read(self, tensor: Tensor) -> Value:
        """The value that a tensor holds now."""
        entry = self._entry(tensor)
        whole = entry.block.value
        if storage_of(tensor).writes != entry.block.writes:
            raise Unsupported("of a tensor that was written in a way that tracing cannot see")
        if entry.made_from is not whole:
            entry.value, entry.made_from = entry.recipe(whole) if entry.recipe else whole, whole
        return entry.value

    def varies(self, tensor: Tensor) -> Varies:
        """What may differ about a tensor, or its base. One not seen before is a constant."""
        entry = self._find(tensor)
        return Varies.NEVER if entry is None else entry.value.varies | entry.block.value.varies

    def is_borrowed(self, tensor: Tensor) -> bool:
        """Whether a tensor is on memory that the run did not make."""
        return self._entry(tensor).block.borrowed

    def write(self, tensor: Tensor, value: Value) -> None:
        """Note that a tensor has been given new elements."""
        entry = self._entry(tensor)
        block = entry.block
        if entry.recipe is None:
            block.value = value.to(tensor._dtype).shaped_like(block.value)
        else:
            block.value = scattered(block.value, entry.recipe(positions_in(block.value)), value)
        block.writes = storage_of(tensor).writes


def _fitted(value: Value, tensor: Tensor) -> Value:
    return replace(value.to(tensor._dtype), example=tensor._array.shape)

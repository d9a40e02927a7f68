"""A tensor that passes for one sample, and holds a batch of them.

The graph is recorded on the real tensors, which have the batch as their first dim. So `backward`
through a call of `vmap` needs nothing of this package.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Final, Literal, NoReturn, TypeAlias, TypeGuard

from typedtensor._backend import devices
from typedtensor._graph.modes import mode
from typedtensor._ops.shape.views import reshape_to_read
from typedtensor._rules.dtypes import show_dtype
from typedtensor._rules.sizes.dims import show_shape
from typedtensor._size import Size
from typedtensor._tensor.base import storage_of
from typedtensor._tensor.recording import node_of
from typedtensor._tensor.tensor import Immutable, Tensor

Randomness: TypeAlias = Literal["error", "different", "same"]

_next_order: Final = itertools.count().__next__


class BatchingError(RuntimeError):
    """Something was asked of a batch that can be done only to one sample at a time."""


class Level:
    """One call of `vmap`. Where calls nest, a later one's tensors hold an earlier one's."""

    def __init__(self, size: int, randomness: Randomness) -> None:
        self.size, self.randomness, self.order = size, randomness, _next_order()
        # While this is set, whoever draws random numbers has already allowed for the batch.
        self.draws_plainly = False

    def holds(self, value: object) -> TypeGuard[Batched]:
        """Whether a value differs from one of this call's samples to the next."""
        return type(value) is Batched and value.level is self

    def as_sample(self, batch: Tensor) -> Tensor:
        """What stands for each slice of a tensor along its first dim."""
        if type(batch) is Batched and batch.level.order > self.order:
            return Batched(batch.level, self.as_sample(batch.samples.transpose(0, 1)))
        return Batched(self, batch)

    def as_batch(self, sample: Tensor) -> Tensor:
        """All the samples along a first dim. A tensor that they share is expanded."""
        if self.holds(sample):
            return sample.samples
        if type(sample) is Batched and sample.level.order > self.order:
            return Batched(sample.level, self.as_batch(sample.samples).transpose(0, 1))
        return sample.expand(self.size, *sample.shape)

    def aligned(self, sample: Tensor, ndim: int) -> Tensor:
        """A tensor ready to broadcast with a batch whose samples have `ndim` dims."""
        if not self.holds(sample):
            return sample
        if missing := ndim - sample.ndim:
            return reshape_to_read(sample.samples, (self.size, *[1] * missing, *sample.shape))
        return sample.samples

    @contextmanager
    def drawing_plainly(self) -> Iterator[None]:
        """For a while, leave random ops to draw just what they are asked for."""
        outer, self.draws_plainly = self.draws_plainly, True
        try:
            yield
        finally:
            self.draws_plainly = outer


class _NoArray:
    """Has a sample's sizes in place of its array. Code that wants the elements is stopped."""

    __slots__ = ("itemsize", "level", "ndim", "shape", "size")

    def __init__(self, level: Level, shape: tuple[int, ...], itemsize: int) -> None:
        self.level, self.shape, self.itemsize = level, shape, itemsize
        self.ndim, self.size = len(shape), math.prod(shape)

    def __len__(self) -> int:
        return self.shape[0]

    def refuse(self, *_: object, **__: object) -> NoReturn:
        if self.level not in mode.batches:
            raise RuntimeError(
                "this tensor stands for the samples of a vmap that has ended, or is in another "
                "thread; have the function return it"
            )
        raise BatchingError(
            "under vmap a tensor stands for every sample, so it has no memory of its own to "
            "read, share or replace"
        )

    __getattr__ = refuse


# Python and numpy look these up on the class, past `__getattr__`.
_OPERATORS: Final = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_PROTOCOLS: Final = """
array array_function array_ufunc getitem setitem iter bool int float index
eq ne lt le gt ge neg abs invert
"""
for _name in (*_PROTOCOLS.split(), *_OPERATORS.split(), *map("r{}".format, _OPERATORS.split())):
    setattr(_NoArray, f"__{_name}__", _NoArray.refuse)


class Batched(Tensor):
    """What a function under `vmap` is given: the dtype and shape of one sample."""

    __slots__ = ("_sizes", "level", "samples")

    def __init__(self, level: Level, samples: Tensor) -> None:
        self.level, self.samples = level, samples
        self._sizes = _NoArray(level, samples._array.shape[1:], samples._array.itemsize)
        self._dtype = samples._dtype
        self._grad = self._view = self._strides = self._disguise = None

    def refuse(self, *_: object) -> NoReturn:
        """Raise the error for something that needs a sample to have memory of its own."""
        self._sizes.refuse()

    if not TYPE_CHECKING:
        _array = property(lambda self: self._sizes, refuse)
        _node = property(lambda self: node_of(self.samples), refuse)
        _storage = property(lambda self: storage_of(self.samples), refuse)
        _is_immutable = property(lambda self: self.samples._is_immutable)
        # For `isinstance`, which asks this where the true class does not fit.
        __class__ = property(lambda self: Immutable if self._is_immutable else Batched)

        def backward(self, *_, **__):
            """Refused, as are the others that would hand out the whole batch's gradient."""
            raise RuntimeError("under vmap, take gradients with func.grad or func.vjp")

        register_hook = retain_grad = backward

    @property
    def shape(self) -> Size:
        """The size of each dim of a sample."""
        return Size(self._sizes.shape)

    @property
    def device(self) -> devices.device:
        """Where the samples are."""
        return self.samples.device

    def _whole(self) -> Tensor:
        return self.samples._whole()

    def __repr__(self) -> str:
        kind = f"dtype={show_dtype(self._dtype)}, shape={show_shape(self.shape)}"
        return f"each of {self.level.size} samples ({kind}) in\n{self.samples!r}"

    def __format__(self, format_spec: str) -> Any:
        return format(self.item(), format_spec) if format_spec else repr(self)

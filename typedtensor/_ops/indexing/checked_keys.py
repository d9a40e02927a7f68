"""The primitives beneath all indexing: read, write and add at a key.

A key here has been checked. It is either basic (integers, slices, None and an ellipsis), or made of
full slices and index tensors. For each kind on its own, numpy means what PyTorch does.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from typedtensor._backend import layouts, primitives
from typedtensor._backend.arrays import Array, converted, is_channels_last
from typedtensor._ops.pointwise.evaluation import operand_array
from typedtensor._rules import conversion, dtypes
from typedtensor._rules.errors import OutOfRangeError
from typedtensor._rules.indexing import subscripts
from typedtensor._rules.shape import views
from typedtensor._tensor.base import Number, Tensor, strides_of
from typedtensor._tensor.dispatch import inner_op
from typedtensor._tensor.layout.strides import subscripted
from typedtensor._tensor.recording import record
from typedtensor._tensor.views import prepare_write, record_view, record_write

Key: TypeAlias = tuple[Any, ...]


def for_array(key: Key) -> Key:
    """The key with each tensor's array in its place."""
    return tuple([each._array if isinstance(each, Tensor) else each for each in key])


def _may_repeat(key: Key) -> bool:
    return any(isinstance(each, Tensor) and each._dtype is not dtypes.bool_ for each in key)


def require_in_range(index: Tensor, size: int, *, negative: bool = False) -> None:
    """Refuse indices that a dim does not have. Only some ops count negative ones from the end."""
    low, complaint = -size if negative else 0, primitives.OUT_OF_RANGE
    if primitives.checks_later(index._array, low, size, complaint):
        return
    if (outside := primitives.first_outside(index._array, low, size)) is not None:
        raise OutOfRangeError(complaint.format(index=outside, high=size))


def check(input: Tensor, key: Key) -> None:
    """Have `read` at a key that is out of range be an IndexError, here or there."""
    primitives.check_key(input._array, for_array(key))


def viewed(input: Tensor, key: Key) -> Tensor:
    """The view at a basic key. It must hold an ellipsis, without which numpy may give a scalar."""
    array = input._array
    is_a_row = input._strides is None and len(key) == 2 and type(key[0]) is int and key[1] is ...
    seeming = None if is_a_row else subscripted(array.shape, strides_of(input), key)
    return record_view(input, itemgetter(key), seeming, _spreading(key, array))


def read(input: Tensor, key: Key) -> Tensor:
    """A copy of what a key with index tensors selects."""
    array = input._array
    values = primitives.read_at(array, for_array(key))
    return record(values, (input, _spreading(key, array)))


@inner_op(subscripts.index)
def taken_at(input: Tensor, key: Key) -> Tensor:
    """The gradient of a write at a key, or of `spread_at`."""
    return read(input, key) if any(isinstance(each, Tensor) for each in key) else viewed(input, key)


def _spreading(key: Key, source: Array) -> Callable[[Tensor], Tensor]:
    """The gradient of a read: zeros laid out like its source, plus the gradient at the key."""
    shape, channels_last = source.shape, is_channels_last(source)
    return lambda grad: spread_at(grad, key, shape, channels_last)


@inner_op(views.in_shape)
def spread_at(input: Tensor, key: Key, shape: tuple[int, ...], channels_last: bool) -> Tensor:
    """Zeros of a shape, plus `input` at a key."""
    array = layouts.zeros(input._array, shape, channels_last=channels_last)
    put = primitives.add_at if _may_repeat(key) else primitives.write_at
    return record(
        put(array, for_array(key), input._array), (input, lambda grad: taken_at(grad, key))
    )


def _operands(target: Tensor, key: Key, value: Tensor | Number) -> tuple[Key, Any]:
    """The arrays for a write, copied where the write itself would change them."""

    def apart(array: Array) -> Array:
        return array.copy() if np.may_share_memory(array, target._array) else array

    arrays = tuple([apart(each._array) if isinstance(each, Tensor) else each for each in key])
    if isinstance(value, Tensor):
        return arrays, apart(converted(value._array, target._dtype))
    return arrays, operand_array(value, target._dtype)


def write(target: Tensor, key: Key, value: Tensor | Number) -> None:
    """Set what a key selects to a value that broadcasts to it."""
    operands = _operands(target, key, value)
    recorded = prepare_write(target, value)
    primitives.write_at(target._array, *operands)

    if recorded:
        to_target = (target, lambda grad: erased_at(grad, key))
        record_write(target, to_target, (value, lambda grad: taken_at(grad, key)))


@inner_op(conversion.unchanged)
def erased_at(input: Tensor, key: Key) -> Tensor:
    """A copy with zeros at a key: what is left of a gradient for the values that a write spared."""
    write(rest := input.clone(), key, 0)
    return rest


def accumulate(target: Tensor, key: Key, value: Tensor | Number) -> None:
    """Add to what a key with index tensors selects. Repeated indices add up."""
    operands = _operands(target, key, value)
    recorded = prepare_write(target, value)
    primitives.add_at(target._array, *operands)
    if recorded:
        record_write(target, (target, lambda grad: grad), (value, lambda grad: taken_at(grad, key)))


def scale(target: Tensor, key: Key, value: Tensor | Number) -> None:
    """Multiply what a key with index tensors selects. This has no gradient."""
    operands = _operands(target, key, value)
    recorded = prepare_write(target, value)
    primitives.multiply_at(target._array, *operands)

    def refuse(_: Tensor) -> Tensor:
        raise NotImplementedError('scatter has no gradient for reduce="multiply"')

    if recorded:
        record_write(target, (target, refuse), (value, refuse))

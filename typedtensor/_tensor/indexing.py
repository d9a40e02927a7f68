"""Reading and writing parts of a tensor with `x[...]`."""

from __future__ import annotations

from types import EllipsisType
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from typedtensor._backend import primitives
from typedtensor._rules import indexing as rules
from typedtensor._rules.errors import OutOfRangeError
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import operand_array
from typedtensor._tensor.recording import record
from typedtensor._tensor.views import prepare_write, record_view, record_write
from typedtensor._typing import D

__all__: list[str] = []

Key: TypeAlias = "SupportsIndex | slice | Tensor | EllipsisType | None"


def _for_rule(keys: tuple[Key, ...]) -> tuple[object, ...]:
    return tuple(rules.Slice(k.start, k.stop, k.step) if isinstance(k, slice) else k for k in keys)


def _for_array(keys: tuple[Key, ...]) -> tuple[Any, ...]:
    # With an ellipsis numpy gives a view, even of a single element.
    ellipsis = () if any(key is ... for key in keys) else (...,)
    return (*(key._array if isinstance(key, Tensor) else key for key in keys), *ellipsis)


def _has_tensors(keys: tuple[Key, ...]) -> bool:
    return any(isinstance(key, Tensor) for key in keys)


@op
def index(input: Tensor[D], key: Key | tuple[Key, ...]) -> Tensor[D]:
    """`input[key]`: a view, or a copy if the key holds index tensors or masks."""
    keys = key if isinstance(key, tuple) else (key,)
    infer(rules.index, input, _for_rule(keys))
    shape = input._array.shape

    def gradient(grad: Tensor) -> Tensor:
        return _spread(grad, keys, shape)

    if not _has_tensors(keys):
        return record_view(input._array[_for_array(keys)], input, gradient)
    try:
        return record(primitives.read_at(input._array, _for_array(keys)), (input, gradient))
    except IndexError as error:
        raise OutOfRangeError(f"is out of range: {error}") from None


def _spread(values: Tensor, keys: tuple[Key, ...], shape: tuple[int, ...]) -> Tensor:
    """Zeros with `values` added at `keys`: the transpose of `index`."""
    array = np.zeros_like(values._array, shape=shape, order="C")
    put = primitives.add_at if _has_tensors(keys) else primitives.write_at
    return record(put(array, _for_array(keys), values._array), (values, lambda grad: grad[keys]))


@op
def index_put_(input: Tensor, key: Key | tuple[Key, ...], value: Tensor | complex) -> None:
    """`input[key] = value`."""
    keys = key if isinstance(key, tuple) else (key,)
    infer(rules.index_put_, input, _for_rule(keys), value)
    recorded = prepare_write(input, value)
    primitives.write_at(input._array, _for_array(keys), operand_array(value, input._dtype))

    def elsewhere(grad: Tensor) -> Tensor:
        rest = grad.clone()
        rest[keys] = 0
        return rest

    if recorded:
        record_write(input, (input, elsewhere), (value, lambda grad: grad[keys]))


class IndexingMethods:
    """The ops above as operators."""

    __slots__ = ()

    __getitem__ = index
    __setitem__ = index_put_

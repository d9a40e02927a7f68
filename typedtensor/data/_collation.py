"""Joining samples into a batch."""

import copy
import dataclasses
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from typedtensor._ops.creation.from_data import from_numpy
from typedtensor._ops.shape.joining import stack
from typedtensor._rules.errors import ShapeError
from typedtensor._tensor.tensor import Tensor
from typedtensor.data._worker import get_worker_info

# Each holds the values of those before it.
_NUMBERS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


def default_collate(batch: Sequence[Any]) -> Any:
    """Join samples along a new first dim, keeping their tuples, lists, dicts and dataclasses.

    Tensors and numpy data are stacked. Python's bools, ints and floats become Bool, Int64 and
    Float64 tensors. Strings and bytes become lists.
    """
    if not len(batch):  # `__getitems__` may give an array
        raise ValueError("cannot collate no samples")
    return _collated(batch, "sample")


def default_convert(data: Any) -> Any:
    """A sample with its numpy numbers as tensors: what a loader gives with `batch_size=None`."""
    if isinstance(data, np.ndarray | np.generic):
        return data if data.dtype.kind in "OSU" else from_numpy(np.asarray(data))
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, tuple | list):
        return getattr(data, "_make", type(data))(list(map(default_convert, data)))
    return data


def in_row_major_order(batch: Tensor) -> Tensor:
    """A batch with the strides of a new tensor, even in its dims of size 1."""
    return batch.contiguous().view(-1).view(batch.shape)


def _collated(values: Sequence[Any], where: str) -> Any:
    first = values[0]
    kinds = set(map(type, values))
    if all(issubclass(kind, str | bytes) for kind in kinds):
        return list(values)
    if all(issubclass(kind, Tensor) for kind in kinds):
        _require_one_shape([value.shape for value in values], where)
        batch = stack(list(values))
        return batch if get_worker_info() is None else in_row_major_order(batch)  # as in PyTorch
    if all(issubclass(kind, (np.ndarray, np.generic, *_NUMBERS)) for kind in kinds):
        return _from_numbers(values, kinds, where)
    if len(kinds) > 1:
        names = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise TypeError(f"cannot collate {where}: it is of different types, {names}")
    if isinstance(first, Mapping):
        return _from_mappings(values, where)
    if isinstance(first, tuple | list):
        _require_one_shape([(len(value),) for value in values], where)
        columns = enumerate(zip(*values, strict=True))
        items = [_collated(column, f"{where}[{i}]") for i, column in columns]
        return getattr(first, "_make", type(first))(items)  # a NamedTuple has `_make`
    if dataclasses.is_dataclass(first):
        result = copy.copy(first)  # and not the constructor, whose checks are meant for one sample
        for name in (field.name for field in dataclasses.fields(first)):
            column = [getattr(value, name) for value in values]
            object.__setattr__(result, name, _collated(column, f"{where}.{name}"))
        return result
    raise TypeError(f"cannot collate {where}, of type {type(first).__name__}; pass a collate_fn")


def _from_numbers(values: Sequence[Any], kinds: set[type], where: str) -> Tensor:
    if any(issubclass(kind, np.ndarray | np.generic) for kind in kinds):
        _require_one_shape([np.shape(value) for value in values], where)
        arrays = list(map(np.asarray, values))
        if len({array.dtype for array in arrays}) == 1:
            return from_numpy(np.stack(arrays))
        # numpy would promote float32 beside an integer to float64.
        return stack(list(map(from_numpy, arrays)))
    widest = max(
        next(rank for rank, number in enumerate(_NUMBERS) if issubclass(kind, number))
        for kind in kinds
    )
    return from_numpy(np.array(values, list(_NUMBERS.values())[widest]))


def _from_mappings(values: Sequence[Any], where: str) -> Any:
    first = values[0]
    for value in values:
        if odd := set(value) ^ set(first):
            raise ValueError(f"cannot collate {where}: only some have the key {odd.pop()!r}")
    items = {key: _collated([value[key] for value in values], f"{where}[{key!r}]") for key in first}
    return _mapping_like(first, items)


def _mapping_like(first: Any, items: dict[Any, Any]) -> Any:
    if not isinstance(first, MutableMapping):
        return type(first)(items)
    result = copy.copy(first) if isinstance(first, dict) else copy.deepcopy(first)
    result.update(items)
    return result


def _require_one_shape(shapes: Sequence[tuple[int, ...]], where: str) -> None:
    for shape in shapes:
        if shape != shapes[0]:
            raise ShapeError(
                f"cannot collate {where}: it has shapes {shapes[0]} and {shape} in one batch; "
                "resize the samples, or pad them in a collate_fn"
            )

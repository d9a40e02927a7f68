"""Datasets, and parts of them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Generic, Protocol, cast, overload

import numpy as np
from typing_extensions import TypeVar

from typedtensor._ops.creation.random import randperm
from typedtensor._rules.errors import ShapeError
from typedtensor._tensor.generator import Generator
from typedtensor._tensor.tensor import Tensor

Sample = TypeVar("Sample")
Second = TypeVar("Second")
Third = TypeVar("Third")
Sample_co = TypeVar("Sample_co", covariant=True, default=Any)
Row_co = TypeVar("Row_co", covariant=True, default=tuple[Tensor, ...])


class Indexable(Protocol[Sample_co]):
    """What can serve as a dataset: a `Dataset`, a list, or anything else with these methods."""

    def __getitem__(self, index: Any, /) -> Sample_co: ...

    def __len__(self) -> int: ...


class Dataset(ABC, Generic[Sample_co]):
    """Samples by index. A subclass defines `__getitem__` and `__len__`.

    If it also defines `__getitems__(indices)`, a loader calls that once for each batch.
    """

    @abstractmethod
    def __getitem__(self, index: Any, /) -> Sample_co: ...

    @abstractmethod
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Sample_co]:
        return (self[index] for index in range(len(self)))

    def __add__(self, other: Indexable[Sample]) -> ConcatDataset[Sample_co | Sample]:
        return ConcatDataset([self, other])


class TensorDataset(Dataset[Row_co]):
    """Tensors of one length. A sample is the tuple of their slices along the first dim."""

    def __init__(self, *tensors: Tensor) -> None:
        if not tensors:
            raise TypeError("TensorDataset needs at least one tensor")
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise TypeError(f"TensorDataset needs tensors, got {type(tensor).__name__}")
            if not tensor.ndim:
                raise ShapeError("TensorDataset needs tensors with at least one dim")
            if len(tensor) != len(tensors[0]):
                raise ShapeError(
                    f"TensorDataset needs tensors of one length, got shapes {tensors[0].shape} "
                    f"and {tensor.shape}"
                )
        self.tensors = tensors

    @overload
    def __getitem__(self, index: int, /) -> Row_co: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | Tensor, /) -> tuple[Tensor, ...]: ...
    def __getitem__(self, index: int | slice | Sequence[int] | Tensor, /) -> Any:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


def checked_indices(indices: Sequence[Any] | Tensor) -> Sequence[Any]:
    """Indices of samples: integers, or keys such as strings and tuples."""
    listed: Sequence[Any] = indices.tolist() if isinstance(indices, Tensor) else indices
    refuse_mask(kinds := set(map(type, listed)))
    for kind in kinds:
        if issubclass(kind, float | np.floating | list):
            raise TypeError(f"expected integers or keys as indices, got {kind.__name__}")
    return listed


def refuse_mask(kinds: set[type]) -> None:
    """Raise if indices of these types are a mask, which would pass for indices of 0 and 1."""
    if kinds & {bool, np.bool_}:
        raise TypeError("expected indices, got a mask; convert it with .nonzero().flatten()")


class Subset(Dataset[Sample_co]):
    """The samples of a dataset at some indices."""

    def __init__(self, dataset: Indexable[Sample_co], indices: Sequence[Any] | Tensor) -> None:
        self.dataset = dataset
        self.indices = checked_indices(indices)

    def __getitem__(self, index: int | list[int], /) -> Sample_co:
        if isinstance(index, list):  # from a `BatchSampler` that serves as a loader's `sampler`
            return self.dataset[[self.indices[each] for each in index]]
        return self.dataset[self.indices[index]]

    def __getitems__(self, indices: list[int], /) -> list[Sample_co]:
        places, read = [self.indices[index] for index in indices], batch_reader(self.dataset)
        return [self.dataset[place] for place in places] if read is None else read(places)

    def __len__(self) -> int:
        return len(self.indices)


def batch_reader(dataset: Any) -> Callable[[list[int]], list[Any]] | None:
    """A dataset's `__getitems__`, or None if its samples are to be read one by one."""
    read = getattr(dataset, "__getitems__", None)
    if getattr(read, "__func__", None) is Subset.__getitems__:
        # It would bypass a subclass's own `__getitem__`, and gains nothing over a plain dataset.
        is_plain = type(dataset).__getitem__ is Subset.__getitem__
        return read if is_plain and batch_reader(dataset.dataset) is not None else None
    return read if callable(read) else None


class ConcatDataset(Dataset[Sample_co]):
    """The samples of several datasets, one after another."""

    def __init__(self, datasets: Iterable[Indexable[Sample_co]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise ValueError("ConcatDataset needs at least one dataset")
        for each in self.datasets:
            if not hasattr(each, "__getitem__"):
                raise TypeError(
                    f"ConcatDataset needs datasets with __getitem__, got {type(each).__name__}; "
                    "ChainDataset joins iterable ones"
                )
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Indexable[Any]]) -> list[int]:
        """Where each of some datasets ends, when they are joined."""
        return list(accumulate(map(len, sequence)))

    def __getitem__(self, index: int, /) -> Sample_co:
        total = self.cumulative_sizes[-1]
        if not -total <= index < total:
            raise IndexError(f"{index} is out of range for a dataset of {total} samples")
        position = int(index) % total
        part = bisect_right(self.cumulative_sizes, position)
        return self.datasets[part][position - (part and self.cumulative_sizes[part - 1])]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class StackDataset(Dataset[Sample_co]):
    """Datasets of one length, side by side. A sample is a tuple, or a dict if they have names."""

    @overload
    def __init__(
        self: StackDataset[tuple[Sample, Second]], a: Indexable[Sample], b: Indexable[Second], /
    ) -> None: ...
    @overload
    def __init__(
        self: StackDataset[tuple[Sample, Second, Third]],
        a: Indexable[Sample],
        b: Indexable[Second],
        c: Indexable[Third],
        /,
    ) -> None: ...
    @overload
    def __init__(self: StackDataset[tuple[Any, ...]], *args: Indexable[Any]) -> None: ...
    @overload
    def __init__(self: StackDataset[dict[str, Any]], **kwargs: Indexable[Any]) -> None: ...
    def __init__(self, *args: Indexable[Any], **kwargs: Indexable[Any]) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("StackDataset needs datasets, either all with names or all without")
        self.datasets = args or kwargs
        lengths = [len(each) for each in args or kwargs.values()]
        if len(set(lengths)) > 1:
            raise ValueError(f"StackDataset needs datasets of one length, got {lengths}")
        self._length = lengths[0]

    def __getitem__(self, index: int, /) -> Sample_co:
        if isinstance(self.datasets, dict):
            return cast("Sample_co", {name: each[index] for name, each in self.datasets.items()})
        return cast("Sample_co", tuple(each[index] for each in self.datasets))

    def __len__(self) -> int:
        return self._length


def random_split(
    dataset: Indexable[Sample], lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Sample]]:
    """Deal a dataset at random into parts of some lengths, or of fractions that sum to 1.

    Fractions are rounded down, and the samples left over go to the first parts, one each.
    """
    total = len(dataset)
    if any(length < 0 for length in lengths):
        raise ValueError(f"random_split needs lengths of at least 0, got {list(lengths)}")
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for position in range(total - sum(counts)):
            counts[position % len(counts)] += 1
    elif sum(lengths) == total and all(length == int(length) for length in lengths):
        counts = [int(length) for length in lengths]
    else:
        raise ValueError(
            f"random_split needs lengths that sum to the dataset's {total}, or fractions that sum "
            f"to 1, got {list(lengths)}"
        )
    order: list[int] = randperm(total, generator=generator).tolist()
    parts, start = [], 0
    for count in counts:
        parts.append(Subset(dataset, order[start : start + count]))
        start += count
    return parts

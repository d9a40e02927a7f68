"""The batches of a `TensorDataset`, with one gather for each tensor."""

from typing import Any, NamedTuple

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._ops.creation.from_data import from_numpy
from typedtensor._ops.shape.joining import stack
from typedtensor._tensor.tensor import Tensor
from typedtensor.data._collation import in_row_major_order
from typedtensor.data._datasets import Subset, TensorDataset, batch_reader


class Rows(NamedTuple):
    """A dataset whose samples are no more than rows of some tensors."""

    tensors: tuple[Tensor, ...]
    subsets: tuple[Array, ...] = ()  # the indices of each, from the outermost

    def batch(self, indices: Array, as_worker: bool) -> tuple[Tensor, ...]:
        """What `default_collate` would make of some samples, here or in a worker."""
        for subset in self.subsets:
            indices = subset[indices]
        return tuple(_gathered(each, from_numpy(indices), as_worker) for each in self.tensors)


def as_rows(dataset: Any) -> Rows | None:
    """A dataset as `Rows`, if it is no more than that."""
    if batch_reader(dataset) is not None:
        return None
    reader = type(dataset).__getitem__  # a subclass with its own may do anything
    if reader is Subset.__getitem__ and (rows := as_rows(dataset.dataset)):
        indices = np.asarray(dataset.indices, np.int64)
        return Rows(rows.tensors, (indices, *rows.subsets)) if indices.ndim == 1 else None
    return Rows(dataset.tensors) if reader is TensorDataset.__getitem__ else None


def _gathered(tensor: Tensor, rows: Tensor, as_worker: bool) -> Tensor:
    if tensor.is_contiguous() and 1 not in tensor.shape:
        return tensor[rows.to(tensor.device)]
    if tensor.ndim > 4 and not as_worker:  # `stack` keeps such samples channels-last
        return stack([tensor[row] for row in rows.tolist()])
    return in_row_major_order(tensor[rows.to(tensor.device)])

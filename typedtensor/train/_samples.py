"""The samples of a batch, which lie along the first dim of its tensors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from typedtensor._ops.conversion.batches import items_of, map_items
from typedtensor._tensor.tensor import Tensor
from typedtensor.data._epoch import Share
from typedtensor.nn._packed import PackedSequence


def count_samples(batch: object) -> int:
    """The first size of a batch's tensors and arrays, which must agree.

    A batch with none counts as the length of its list of strings, or else as 1.
    """
    match batch:  # the usual pair, at a fraction of the cost
        case (Tensor(_array=x), Tensor(_array=y)) if x.shape[:1] == y.shape[:1] != ():
            return len(x)
    columns = list(_columns(batch))
    sizes = {_length(each) for each in columns if not isinstance(each, list)}
    if len(sizes) > 1:
        raise ValueError(
            f"cannot tell how many samples a batch has, as its tensors' first sizes are "
            f"{sorted(sizes)}; pass count=, a function from a batch to the number of things that "
            "its loss is the mean of"
        )
    return sizes.pop() if sizes else len(columns[0]) if columns else 1


def share_of(batch: Any, samples: int, share: Share) -> Any:
    """One rank's rows of a batch of so many samples."""
    if isinstance(batch, PackedSequence):
        raise TypeError("cannot divide a PackedSequence among ranks; pack it in a collate_fn")
    if not _is_column(batch):
        return map_items(lambda item: share_of(item, samples, share), batch)
    rows = share.of(batch) if len(batch) == samples else batch
    return rows.contiguous() if isinstance(rows, Tensor) else rows


def _columns(batch: object) -> Iterator[Any]:
    if _is_column(batch) or isinstance(batch, PackedSequence):
        yield batch
    else:
        for item in items_of(batch).values():
            yield from _columns(item)


def _is_column(item: object) -> bool:
    if isinstance(item, Tensor | np.ndarray):
        return item.ndim > 0
    return isinstance(item, list) and all(isinstance(each, str | bytes) for each in item)


def _length(column: Any) -> int:
    if not isinstance(column, PackedSequence):
        return len(column)
    order = column.sorted_indices
    return column.batch_sizes[0].item() if order is None else len(order)

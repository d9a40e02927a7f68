"""From indices to vectors."""

import math
from collections.abc import Callable
from typing import Final

from typedtensor._backend import primitives
from typedtensor._graph.modes import no_grad
from typedtensor._ops.creation.constructors import arange
from typedtensor._ops.pointwise.evaluation import unchanged
from typedtensor._rules.dtypes import Int64
from typedtensor._rules.errors import OutOfRangeError
from typedtensor._rules.memory import writing
from typedtensor._rules.nn import linear as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record, tracked
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._precision import rounded, wide

_WEIGHT_IF_LIMITED: Final = writing("weight", max_norm=None)


@op(rules.embedding, writes=_WEIGHT_IF_LIMITED)
def embedding(
    input: Tensor,
    weight: Tensor[D],
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor[D]:
    """The row of `weight` for each index.

    The row `padding_idx` gets no gradient. With `max_norm`, the rows that are read are first shrunk
    to that norm in place. `scale_grad_by_freq` divides a row's gradient by how often it is read.
    """
    infer(rules.embedding, input, weight, padding_idx)
    require_dense(sparse)
    indices = input if isinstance(input._dtype, Int64) else input.long()
    if max_norm is not None:
        _limit_norms(weight, indices, max_norm, norm_type)
        weight = _stand_in(weight, unchanged)  # the next lookup will write to it again
    if scale_grad_by_freq and tracked(weight):
        uses = _uses(weight, indices).clamp(min=1).unsqueeze(1)
        weight = _stand_in(weight, lambda grad: grad / uses)
    return lookup_rows(weight, indices, None if padding_idx is None else padding_idx % len(weight))


@op(rules.embedding_bag, COMPOSED, writes=_WEIGHT_IF_LIMITED)
def embedding_bag(
    input: Tensor,
    weight: Tensor[D],
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor[D] | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor[D]:
    """The "sum", "mean" or "max" of the embeddings in each bag of indices. An empty bag gives 0.

    The bags are the rows of a matrix, or the pieces of a vector that start at `offsets`. With
    `include_last_offset`, those end with the vector's length. `padding_idx` is in no bag.
    `per_sample_weights` scales each term of a sum. `embedding` explains the other options.
    """
    options = (mode, per_sample_weights, include_last_offset, padding_idx)
    infer(rules.embedding_bag, input, weight, offsets, *options)
    if scale_grad_by_freq and mode == "max":
        raise ValueError('embedding_bag cannot use scale_grad_by_freq with mode="max"')
    if offsets is not None:
        _require_offsets(offsets, input._array.size, include_last_offset)
        offsets = (offsets[:-1] if include_last_offset else offsets).long()
    is_plain = max_norm is None and per_sample_weights is None and padding_idx is None
    if is_plain and mode != "max" and not (scale_grad_by_freq or sparse) and input._array.size:
        return pooled_rows(weight, input.long(), offsets, mode == "mean")
    rows = wide(embedding(input, weight, None, max_norm, norm_type, scale_grad_by_freq, sparse))
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.unsqueeze(-1)
    counted = input.new_ones(input.shape).unsqueeze(-1)
    if padding_idx is not None:
        counted = (input != padding_idx % weight._array.shape[0]).unsqueeze(-1).to(input.dtype)
        rows = rows.where(counted > 0, -math.inf if mode == "max" else 0)
    bags = _Rows() if offsets is None else _Pieces(offsets, input.shape[0])
    if mode == "sum" or not input._array.size:
        return rounded(bags.sums(rows), weight)
    sizes = bags.sums(counted)
    if mode == "mean":
        return rounded(bags.sums(rows) / sizes.clamp(min=1), weight)
    return rounded(bags.peaks(rows).where(sizes > 0, 0), weight)


@fusable
def pooled_rows(weight: Tensor, indices: Tensor, starts: Tensor | None, is_mean: bool) -> Tensor:
    """The sum or the mean of each bag's rows of a matrix. There is at least one index."""
    bags = _Rows() if starts is None else _Pieces(starts, indices.shape[0])
    sums = bags.sums(wide(embedding(indices, weight)))
    if is_mean:
        sums = sums / bags.sums(indices.new_ones(indices.shape).unsqueeze(-1)).clamp(min=1)
    return rounded(sums, weight)


def _require_offsets(offsets: Tensor, length: int, includes_last: bool) -> None:
    marks = offsets._array.tolist() or [length]
    if marks[0] != 0 or marks != sorted(marks) or marks[-1] > length:
        raise ValueError(
            f"embedding_bag needs offsets that rise from 0 to at most {length}, the input's length"
        )
    if includes_last and marks[-1] != length:
        raise ValueError(
            f"embedding_bag needs a last offset of {length}, the input's length, got {marks[-1]}"
        )


class _Rows:
    """Bags that are the rows of a matrix of indices."""

    def sums(self, vectors: Tensor) -> Tensor:
        return vectors.sum(1)

    def peaks(self, vectors: Tensor) -> Tensor:
        return vectors.max(1).values


class _Pieces:
    """Bags that are the pieces of a vector of indices."""

    def __init__(self, starts: Tensor, length: int) -> None:
        opened = starts.new_zeros(length + 1).index_add(0, starts, starts.new_ones(starts.shape))
        self._owners = opened.cumsum(0)[:-1] - 1
        self._starts = starts.clamp(max=length - 1)  # an empty bag may start at the very end

    def sums(self, vectors: Tensor) -> Tensor:
        totals = vectors.new_zeros(self._starts.shape[0], vectors.shape[1])
        return totals.index_add(0, self._owners, vectors)

    def peaks(self, vectors: Tensor) -> Tensor:
        """Sort each column by bag and then by value. Of equals, the first gets the gradient."""
        by_value = vectors.detach().argsort(dim=0, descending=True, stable=True)
        by_bag = by_value.gather(0, self._owners[by_value].argsort(dim=0, stable=True))
        return vectors.gather(0, by_bag[self._starts])


def require_dense(sparse: bool) -> None:
    """Refuse `sparse=True`."""
    if sparse:
        raise ValueError("sparse gradients are not supported; leave out sparse=True")


def _uses(weight: Tensor, indices: Tensor) -> Tensor:
    require_below(len(weight), indices, "indices")
    flat = indices.flatten()
    return flat.new_zeros(len(weight)).index_add(0, flat, flat.new_ones(len(flat)))


def _stand_in(weight: Tensor, gradient: Callable[[Tensor], Tensor]) -> Tensor:
    """The same values, unaware of later writes: a lookup's gradient does not read them."""
    return record(weight._array, (weight, gradient))


@no_grad()
def _limit_norms(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> None:
    used = _uses(weight, indices) > 0
    rows = wide(weight[used])
    norms = rows.norm(norm_type, 1, keepdim=True)
    weight[used] = rounded(
        rows.where(norms <= max_norm, rows * (max_norm / (norms + 1e-7))), weight
    )


@op(rules.one_hot)
def one_hot(input: Tensor[Int64], num_classes: int = -1) -> Tensor[Int64]:
    """A new last dim with a 1 at each label. By default it is as long as the labels need."""
    infer(rules.one_hot, input, num_classes)
    count = (
        int(primitives.confirm_indices(input._array).max()) + 1
        if num_classes == -1
        else num_classes
    )
    require_below(max(count, 1), input, "labels")
    return (input.unsqueeze(-1) == arange(count, device=input.device)).long()


@fusable
def lookup_rows(weight: Tensor, indices: Tensor, padding_idx: int | None) -> Tensor:
    """The row of a matrix for each Int64 index. The padding row gets no gradient."""
    require_below(len(weight), indices, "indices")
    rows = weight[indices.flatten()].reshape((*indices.shape, weight.shape[1]))
    if padding_idx is None:
        return rows
    return rows.where((indices != padding_idx).unsqueeze(-1), rows.detach())


def require_below(count: int, indices: Tensor, name: str) -> None:
    """Refuse indices that are negative or too large."""
    array = indices._whole()._array
    complaint = f"needs {name} from 0 to {{last}}, got {{index}}"
    if primitives.checks_later(array, 0, count, complaint):
        return
    if (outside := (array < 0) | (array >= count)).any():
        raise OutOfRangeError(complaint.format(last=count - 1, index=int(array[outside][0])))

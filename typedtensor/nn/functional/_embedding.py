"""From indices to vectors."""

from collections.abc import Callable, Mapping
from typing import Any

from typedtensor._graph.modes import no_grad
from typedtensor._ops.creation.constructors import arange
from typedtensor._ops.pointwise.evaluation import unchanged
from typedtensor._rules.dtypes import Int64
from typedtensor._rules.errors import OutOfRangeError
from typedtensor._rules.nn import linear as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record, tracked
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._precision import rounded, wide


def _weight_if_limited(arguments: Mapping[str, Any]) -> list[Any]:
    return [] if arguments["max_norm"] is None else [arguments["weight"]]


@op(rules.embedding, writes=_weight_if_limited)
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
    count = int(input._array.max()) + 1 if num_classes == -1 else num_classes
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
    """Refuse indices that are negative or too large. One value is read on the host."""
    array = indices._array
    outside = (array < 0) | (array >= count)
    if outside.any():
        raise OutOfRangeError(f"needs {name} from 0 to {count - 1}, got {int(array[outside][0])}")

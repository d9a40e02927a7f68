"""Softmax and its kin."""

from typing import Any, overload

from typedtensor._ops.creation.constructors import empty, zeros_like
from typedtensor._rules.dtypes import DType
from typedtensor._rules.nn import activations as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.nn.functional._precision import rounded, wide


@overload
def softmax(input: Tensor[D, S], dim: int | None = None, dtype: None = None) -> Tensor[D, S]: ...
@overload
def softmax(input: Tensor[Any, S], dim: int | None, dtype: D) -> Tensor[D, S]: ...
@overload
def softmax(
    input: Tensor[Any, S], dim: int | None = None, dtype: DType | None = None
) -> Tensor[Any, S]: ...
@op(rules.softmax, COMPOSED)
def softmax(input: Tensor, dim: int | None = None, dtype: DType | None = None) -> Tensor:
    """Exponentials scaled to sum to 1 along a dim.

    Given none, that is dim 0 of a tensor with 0, 1 or 3 dims, and dim 1 of any other.
    """
    return Tensor.softmax(input, _dim(input, dim), dtype)


@overload
def log_softmax(
    input: Tensor[D, S], dim: int | None = None, dtype: None = None
) -> Tensor[D, S]: ...
@overload
def log_softmax(input: Tensor[Any, S], dim: int | None, dtype: D) -> Tensor[D, S]: ...
@overload
def log_softmax(
    input: Tensor[Any, S], dim: int | None = None, dtype: DType | None = None
) -> Tensor[Any, S]: ...
@op(rules.softmax, COMPOSED)
def log_softmax(input: Tensor, dim: int | None = None, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`, without its overflow."""
    return Tensor.log_softmax(input, _dim(input, dim), dtype)


@overload
def softmin(input: Tensor[D, S], dim: int | None = None, dtype: None = None) -> Tensor[D, S]: ...
@overload
def softmin(input: Tensor[Any, S], dim: int | None, dtype: D) -> Tensor[D, S]: ...
@overload
def softmin(
    input: Tensor[Any, S], dim: int | None = None, dtype: DType | None = None
) -> Tensor[Any, S]: ...
@op(rules.softmax, COMPOSED)
def softmin(input: Tensor, dim: int | None = None, dtype: DType | None = None) -> Tensor:
    """`softmax` of `-input`."""
    infer(rules.softmax, input, dim, dtype)
    return softmax(-input, dim, dtype)


def _dim(input: Tensor, dim: int | None) -> int:
    return rules.implied_dim(input.ndim) if dim is None else dim


@op(rules.gumbel_softmax, COMPOSED)
def gumbel_softmax(
    logits: Tensor[D, S], tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor[D, S]:
    """A draw of one class along `dim`, blurred by the temperature `tau` so that it has a gradient.

    With `hard` the draw is one-hot, and keeps the blurred one's gradient. No logarithm here needs
    `eps`, which has no effect in PyTorch either.
    """
    infer(rules.gumbel_softmax, logits, dim)
    scores = wide(logits)
    waits = empty(scores.shape, dtype=scores.dtype, device=scores.device).exponential_()
    soft = ((scores - waits.log()) / tau).softmax(dim)
    if not hard:
        return rounded(soft, logits)
    one_hot = zeros_like(soft).scatter_(dim, soft.argmax(dim, keepdim=True), 1)
    return rounded(one_hot + (soft - soft.detach()), logits)

"""From the loss of each element to what a loss function returns."""

from typedtensor._tensor.elementwise import Chain, fused, fused_sum
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn.functional._precision import rounded, wide


def weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
    """The losses times their weights, if they have any."""
    return losses if weight is None else losses * weight


def reduced(losses: Tensor, reduction: str, input: Tensor) -> Tensor:
    """Their mean, their sum or themselves, in the dtype of the input."""
    if reduction != "none":
        losses = losses.mean() if reduction == "mean" else losses.sum()
    return rounded(losses, input)


def reduced_from(chain: Chain, reduction: str, input: Tensor, *others: object) -> Tensor:
    """`reduced` of the losses that a chain of elementwise ops gives, in one pass."""
    if reduction == "none":
        return rounded(fused(chain, input, *others), input)
    return rounded(fused_sum(chain, None, False, input, *others, mean=reduction == "mean"), input)


def averaged_by(weight: Tensor | None, losses: Tensor, reduction: str, input: Tensor) -> Tensor:
    """Reduce weighted losses, where a mean divides by the total weight."""
    if weight is None or reduction != "mean":
        return reduced(losses, reduction, input)
    return rounded(losses.sum() / wide(weight).sum(), input)

"""Losses that ask for a margin between scores or distances."""

from collections.abc import Callable

from typedtensor._ops.creation.constructors import arange
from typedtensor._rules.errors import DTypeError
from typedtensor._rules.nn import margins as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._activations import logsigmoid
from typedtensor.nn.functional._distances import pairwise_distance
from typedtensor.nn.functional._embedding import require_below
from typedtensor.nn.functional._losses.reducing import reduced, reduced_from, weighted
from typedtensor.nn.functional._precision import rounded, wide

# Keeps the cosine of a vector of zeros finite.
_LEAST_SQUARE = 1e-12


@op(rules.signed, COMPOSED, layout=as_made)
def soft_margin_loss(input: Tensor[D], target: Tensor, *, reduction: str = "mean") -> Tensor[D]:
    """The logistic loss `log(1 + exp(-target * input))`, for targets of 1 or -1."""
    infer(rules.signed, input, target, reduction)
    return reduced_from(lambda x, y: -logsigmoid(wide(x) * y), reduction, input, target)


@op(rules.signed, COMPOSED, layout=as_made)
def hinge_embedding_loss(
    input: Tensor[D], target: Tensor, margin: float = 1.0, *, reduction: str = "mean"
) -> Tensor[D]:
    """A distance where the target is 1, and how far it falls short of `margin` where it is -1."""
    infer(rules.signed, input, target, reduction)
    distances = wide(input)
    signs = rounded(target, distances)
    apart = (margin - distances).clamp(min=0).where(signs != 1, 0)
    return reduced(apart + distances.where(signs != -1, 0), reduction, input)


@op(rules.margin_ranking_loss, COMPOSED, layout=as_made)
def margin_ranking_loss(
    input1: Tensor[D],
    input2: Tensor[D],
    target: Tensor,
    margin: float = 0.0,
    *,
    reduction: str = "mean",
) -> Tensor[D]:
    """How far `input1` is from leading by `margin`, or `input2` where the target is -1."""
    infer(rules.margin_ranking_loss, input1, input2, target, reduction)
    lead = target * (wide(input1) - wide(input2))
    return reduced((margin - lead).clamp(min=0), reduction, input1)


@op(rules.cosine_embedding_loss, COMPOSED)
def cosine_embedding_loss(
    input1: Tensor[D],
    input2: Tensor[D],
    target: Tensor,
    margin: float = 0.0,
    *,
    reduction: str = "mean",
) -> Tensor[D]:
    """For pairs of rows, `1 - cos` where the target is 1, and its excess over `margin` at -1."""
    infer(rules.cosine_embedding_loss, input1, input2, target, reduction)
    first, second = wide(input1), wide(input2)
    squares = [(each * each).sum(-1) + _LEAST_SQUARE for each in (first, second)]
    cosines = (first * second).sum(-1) / (squares[0] * squares[1]).sqrt()
    signs = rounded(target, cosines)
    unlike = (cosines - margin).clamp(min=0).where(signs == -1, 0)
    return reduced((1 - cosines).where(signs == 1, 0) + unlike, reduction, input1)


@op(rules.triplet_margin_loss, COMPOSED)
def triplet_margin_loss(
    anchor: Tensor[D],
    positive: Tensor[D],
    negative: Tensor[D],
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: str = "mean",
) -> Tensor[D]:
    """How far the negative is from being `margin` further from the anchor than the positive is.

    A distance is the `p`-norm of a difference plus `eps`, over the last dim. With `swap`, the
    negative's distance is to the nearer of the anchor and the positive.
    """
    infer(rules.triplet_margin_loss, anchor, positive, negative, reduction)

    def distance(first: Tensor, second: Tensor) -> Tensor:
        return pairwise_distance(wide(first), wide(second), p, eps)

    losses = _shortfalls(distance, anchor, positive, negative, margin, swap)
    return reduced(losses, reduction, anchor)


@op(rules.triplet_margin_with_distance_loss, COMPOSED)
def triplet_margin_with_distance_loss(
    anchor: Tensor[D],
    positive: Tensor[D],
    negative: Tensor[D],
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor[D]:
    """`triplet_margin_loss` by any distance. The default is the Euclidean one."""
    triplet = (anchor, positive, negative)
    if distance_function is None:
        return triplet_margin_loss(*triplet, margin, swap=swap, reduction=reduction)
    infer(rules.require_triplet, *triplet, reduction)
    losses = _shortfalls(distance_function, *triplet, margin, swap)
    if losses.dtype is not anchor.dtype:  # which is what the result is declared to have
        raise DTypeError(f"needs distances in the anchor's {anchor.dtype}, got {losses.dtype}")
    return reduced(losses, reduction, anchor)


def require_positive_margin(margin: float) -> None:
    """Refuse a margin that a triplet meets when all its points are one."""
    if not margin > 0:
        raise ValueError(f"a triplet loss needs a positive margin, got {margin}")


def _shortfalls(
    distance: Callable[[Tensor, Tensor], Tensor],
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float,
    swap: bool,
) -> Tensor:
    require_positive_margin(margin)
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return (margin + near - far).clamp(min=0)


@op(rules.multi_margin_loss, COMPOSED)
def multi_margin_loss(
    input: Tensor[D],
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor[D] | None = None,
    *,
    reduction: str = "mean",
) -> Tensor[D]:
    """How far the label's score is from leading each other by `margin`, averaged over classes.

    Each shortfall is raised to `p`, which is 1 or 2. `weight` scales each label.
    """
    infer(rules.multi_margin_loss, input, target, p, weight, reduction)
    scores, labels = _as_matrix(wide(input)), target.reshape(-1, 1)
    require_below(scores._array.shape[1], labels, "labels")
    is_other = arange(scores.shape[1], device=scores.device) != labels
    shortfalls = (margin - scores.gather(1, labels) + scores).relu().where(is_other, 0)
    losses = (shortfalls if p == 1 else shortfalls * shortfalls).mean(1)
    if weight is not None:
        losses = losses * weight[labels.squeeze(1)]
    return reduced(losses.reshape(target.shape), reduction, input)


@op(rules.multilabel_margin_loss)
def multilabel_margin_loss(
    input: Tensor[D], target: Tensor, *, reduction: str = "mean"
) -> Tensor[D]:
    """How far each label's score is from leading each other class's by 1, over the class count.

    A row of the target lists a sample's labels, and ends at its first -1.
    """
    infer(rules.multilabel_margin_loss, input, target, reduction)
    scores, labels = _as_matrix(wide(input)), _as_matrix(target)
    require_below(scores.shape[1], labels.where(labels != -1, 0), "labels of -1 or")
    is_listed = (labels == -1).cumsum(1) == 0
    most = int(is_listed.any(0).sum())  # so that memory does not go with the classes squared
    is_listed, labels = is_listed[:, :most], labels.where(is_listed, 0)[:, :most]
    is_other = labels.new_zeros(scores.shape).scatter_add(1, labels, is_listed.long()) == 0
    shortfalls = (1 - scores.gather(1, labels).unsqueeze(2) + scores.unsqueeze(1)).relu()
    losses = shortfalls.where(is_listed.unsqueeze(2) & is_other.unsqueeze(1), 0).sum(1).mean(1)
    return reduced(losses.reshape(input.shape[:-1]), reduction, input)


@op(rules.multilabel_soft_margin_loss, COMPOSED)
def multilabel_soft_margin_loss(
    input: Tensor[D], target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor[D]:
    """The binary cross-entropy of logits with targets of 0 or 1, averaged over the last dim."""
    infer(rules.multilabel_soft_margin_loss, input, target, weight, reduction)
    logits = wide(input)
    losses = (1 - rounded(target, logits)) * logits - logsigmoid(logits)
    return reduced(weighted(losses, weight).mean(-1), reduction, input)


def _as_matrix(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim == 2 else tensor.reshape(1, -1)

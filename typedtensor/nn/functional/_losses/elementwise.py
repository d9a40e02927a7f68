"""Losses that compare each element with its target."""

import math

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.primitives import apply
from typedtensor._ops.creation.constructors import full_like
from typedtensor._rules.nn import losses as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import as_made, like_input
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._activations import logsigmoid
from typedtensor.nn.functional._losses.reducing import averaged_by, reduced, reduced_from, weighted
from typedtensor.nn.functional._precision import rounded, wide


@op(rules.distance, COMPOSED, layout=as_made)
def mse_loss(
    input: Tensor[D], target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None
) -> Tensor[D]:
    """The squared difference between input and target. A mean divides by the total `weight`."""
    infer(rules.distance, input, target, weight, reduction)
    if weight is None:
        return reduced_from(_squared_errors, reduction, input, target)
    return averaged_by(weight, _squared_errors(input, target) * weight, reduction, input)


@op(rules.l1_loss, COMPOSED, layout=as_made)
def l1_loss(
    input: Tensor[D], target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None
) -> Tensor[D]:
    """The absolute difference between input and target. A mean divides by the total `weight`."""
    infer(rules.l1_loss, input, target, weight, reduction)
    if weight is None:
        return reduced_from(_absolute_errors, reduction, input, target)
    return averaged_by(weight, _absolute_errors(input, target) * weight, reduction, input)


@op(rules.distance, COMPOSED, layout=as_made)
def huber_loss(
    input: Tensor[D],
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor[D]:
    """Half the squared difference up to `delta`, and a straight line of slope `delta` beyond."""
    infer(rules.distance, input, target, weight, reduction)
    if not delta > 0:
        raise ValueError(f"huber_loss needs a positive delta, got {delta}")
    return reduced_from(_huber, reduction, input, target, delta, weight)


@op(rules.smooth_l1_loss, COMPOSED, layout=as_made)
def smooth_l1_loss(
    input: Tensor[D], target: Tensor, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor[D]:
    """The absolute difference, rounded off into a parabola within `beta` of zero."""
    infer(rules.smooth_l1_loss, input, target, reduction)
    if not beta >= 0:
        raise ValueError(f"smooth_l1_loss needs a beta of at least 0, got {beta}")
    if not beta:
        return reduced_from(_absolute_errors, reduction, input, target)
    return reduced_from(lambda x, y: _huber(x, y, beta) / beta, reduction, input, target)


def _errors(input: Tensor, target: Tensor) -> Tensor:
    widened = wide(input)
    return widened - target.to(widened.dtype)


def _squared_errors(input: Tensor, target: Tensor) -> Tensor:
    errors = _errors(input, target)
    return errors * errors


def _absolute_errors(input: Tensor, target: Tensor) -> Tensor:
    return _errors(input, target).abs()


def _huber(input: Tensor, target: Tensor, delta: float, weight: Tensor | None = None) -> Tensor:
    errors = _errors(input, target)
    slope = errors.clamp(-delta, delta)
    return weighted(slope * (errors - 0.5 * slope), weight)


@op(rules.binary_cross_entropy, layout=like_input)
def binary_cross_entropy(
    input: Tensor[D],
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
) -> Tensor[D]:
    """The cross-entropy of probabilities with targets from 0 to 1. Logs stop at -100."""
    infer(rules.binary_cross_entropy, input, target, weight, reduction)
    chances = wide(input)
    wanted = rounded(target, chances)
    p, t = chances._array, wanted._array
    valid = apply(lambda p, t: (p >= 0) & (p <= 1) & (t >= 0) & (t <= 1), p, t)
    if input.is_cuda:  # a check would wait for the GPU in every step, so a NaN must tell
        t = np.where(valid, t, np.nan)
    elif not valid.all():
        raise ValueError(
            "binary_cross_entropy needs input and target from 0 to 1; "
            "for logits, use binary_cross_entropy_with_logits"
        )

    def slope(grad: Tensor, chances: Tensor, wanted: Tensor) -> Tensor:
        return grad * (chances - wanted) / ((1 - chances) * chances).clamp(min=1e-12)

    losses = record(
        apply(_cross_entropies, p, t),
        (chances, lambda grad: fused(slope, grad, chances, wanted)),
        (wanted, lambda grad: grad * ((-chances).log1p() - chances.log())),
    )
    return reduced(weighted(losses, weight), reduction, input)


def _cross_entropies(p: Array, t: Array) -> Array:
    losses: Array = (t - 1) * np.maximum(np.log1p(-p), -100) - t * np.maximum(np.log(p), -100)
    return losses


@op(rules.binary_cross_entropy_with_logits, COMPOSED, layout=as_made)
def binary_cross_entropy_with_logits(
    input: Tensor[D],
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor[D]:
    """`binary_cross_entropy` of `sigmoid(input)`, exact for logits of any size.

    `pos_weight` scales the part of the loss that comes from positive targets.
    """
    infer(rules.binary_cross_entropy_with_logits, input, target, weight, reduction, pos_weight)
    return reduced_from(_losses_of_logits, reduction, input, target, weight, pos_weight)


def _losses_of_logits(
    input: Tensor, target: Tensor, weight: Tensor | None, pos_weight: Tensor | None
) -> Tensor:
    logits = wide(input)
    wanted, log_chances = rounded(target, logits), logsigmoid(logits)
    if pos_weight is not None:
        log_chances = log_chances * ((wide(pos_weight) - 1) * wanted + 1)
    return weighted((1 - wanted) * logits - log_chances, weight)


@op(rules.kl_div, COMPOSED, layout=as_made)
def kl_div(
    input: Tensor[D],
    target: Tensor,
    *,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor[D]:
    """`target * (log(target) - input)`, where input holds log-probabilities.

    "batchmean" gives the divergence per sample; "mean" divides by every element.
    """
    infer(rules.kl_div, input, target, reduction)
    logs = wide(input)
    wanted = rounded(target, logs)
    losses = wanted.exp() * (wanted - logs) if log_target else wanted.xlogy(wanted) - wanted * logs
    if reduction == "batchmean":
        return rounded(losses.sum() / (len(input) if input.ndim else 1), input)
    return reduced(losses, reduction, input)


@op(rules.poisson_nll_loss, COMPOSED, layout=as_made)
def poisson_nll_loss(
    input: Tensor[D],
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    *,
    eps: float = 1e-8,
    reduction: str = "mean",
) -> Tensor[D]:
    """The negative log-likelihood of counts, given the logs of their rates, or else the rates.

    `full` adds Stirling's approximation of `log(target!)`. `eps` is added to a rate before its log.
    """
    infer(rules.poisson_nll_loss, input, target, reduction)
    x = wide(input)
    counts = rounded(target, x)
    losses = x.exp() - counts * x if log_input else x - counts * (x + eps).log()
    if full:
        stirling = counts * counts.log() - counts + 0.5 * (math.tau * counts).log()
        losses = losses + stirling.masked_fill(counts <= 1, 0)
    return reduced(losses, reduction, input)


@op(rules.gaussian_nll_loss, COMPOSED, layout=as_made)
def gaussian_nll_loss(
    input: Tensor[D],
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor[D]:
    """The negative log-likelihood of targets, given the means and variances of normals.

    `var` may lack the input's last dim. It counts as at least `eps`, but keeps its gradient below
    that. `full` adds the constant term.
    """
    infer(
        rules.gaussian_nll_loss, input, target, var if isinstance(var, Tensor) else 1.0, reduction
    )
    if (var._array < 0).any() if isinstance(var, Tensor) else var < 0:
        raise ValueError("gaussian_nll_loss needs a var that is nowhere negative")
    errors = _errors(input, target)
    spread = rounded(var, errors) if isinstance(var, Tensor) else full_like(errors, var)
    if spread.ndim < errors.ndim:
        spread = spread.unsqueeze(-1)
    spread = spread.where(spread >= eps, spread - spread.detach() + eps)
    losses = 0.5 * (spread.log() + errors * errors / spread)
    return reduced(losses + 0.5 * math.log(math.tau) if full else losses, reduction, input)

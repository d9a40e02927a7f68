"""The Kullback-Leibler divergence between distributions, in closed form."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Final, TypeVar

import numpy as np

from typedtensor._ops import functions as tt
from typedtensor._rules import distributions as rules
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.promotion import promoted
from typedtensor._tensor.inference import infer, naming
from typedtensor._tensor.tensor import Tensor
from typedtensor.distributions._counts import Binomial, Geometric, Poisson
from typedtensor.distributions._parametric import Located, OfClasses, OfTrials
from typedtensor.distributions._tailed import Cauchy, Gumbel, Laplace
from typedtensor.distributions.bernoulli import Bernoulli
from typedtensor.distributions.beta import Beta
from typedtensor.distributions.categorical import Categorical, OneHotCategorical
from typedtensor.distributions.dirichlet import Dirichlet
from typedtensor.distributions.distribution import Distribution
from typedtensor.distributions.gamma import Exponential, Gamma
from typedtensor.distributions.independent import Independent
from typedtensor.distributions.multivariate_normal import MultivariateNormal, squared_lengths
from typedtensor.distributions.normal import HalfNormal, LogNormal, Normal
from typedtensor.distributions.transformed_distribution import TransformedDistribution
from typedtensor.distributions.uniform import Uniform
from typedtensor.distributions.utils import _sum_rightmost

__all__ = ["kl_divergence", "register_kl"]

_Formula = TypeVar("_Formula", bound=Callable[[Any, Any], Tensor])

_FORMULAS: Final[dict[tuple[type, type], Callable[[Any, Any], Tensor]]] = {}


def register_kl(
    type_p: type[Distribution], type_q: type[Distribution]
) -> Callable[[_Formula], _Formula]:
    """Decorate the function that `kl_divergence` is to use for two classes and their subclasses.

    Of several that fit, it uses that for the nearest base of `p`, and then of `q`.
    """
    for each in (type_p, type_q):
        if not (isinstance(each, type) and issubclass(each, Distribution)):
            raise TypeError(f"register_kl needs subclasses of Distribution, got {each!r}")

    def register(formula: _Formula) -> _Formula:
        _FORMULAS[type_p, type_q] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of `p.log_prob(x) - q.log_prob(x)` over draws from `p`, for each of the batch."""
    pairs = ((left, right) for left in type(p).__mro__ for right in type(q).__mro__)
    if (formula := next(filter(None, map(_FORMULAS.get, pairs)), None)) is None:
        raise NotImplementedError(
            f"kl_divergence has no formula for {type(p).__name__} and {type(q).__name__}; "
            "add one with register_kl, or estimate it from samples"
        )
    with naming("kl_divergence"):
        infer(rules.kl_divergence, p._law(), q._law())
    return formula(p, q)


def _between_scales(ratio: Tensor) -> Tensor:
    """The divergence of exponential distributions whose means are in a ratio."""
    return ratio - 1 - ratio.log()


@register_kl(Normal, Normal)
@register_kl(LogNormal, LogNormal)
def _normal(p: Located, q: Located) -> Tensor:
    return 0.5 * (_between_scales((p.scale / q.scale).square()) + q._standardized(p.loc).square())


@register_kl(HalfNormal, HalfNormal)
def _half_normal(p: HalfNormal, q: HalfNormal) -> Tensor:
    return 0.5 * _between_scales((p.scale / q.scale).square())


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    factor = p._factor.to(promoted(p._dtype, q._dtype))
    spread = squared_lengths(q._factor, factor).sum(-1) - p.event_shape[0]
    return 0.5 * (spread + q._squared_distance(p.loc)) + q._log_volume() - p._log_volume()


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    ratio, gap = p.scale / q.scale, (p.loc - q.loc).abs()
    return gap / q.scale + ratio * (-gap / p.scale).exp() - ratio.log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    reach = (p.scale + q.scale).square() + (p.loc - q.loc).square()
    return reach.log() - (4 * p.scale * q.scale).log()


@register_kl(Gumbel, Gumbel)
def _gumbel(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, gap = p.scale / q.scale, q._standardized(p.loc)
    tail = ((1 + ratio).lgamma() - gap).exp()
    return gap + (ratio - 1) * np.euler_gamma + tail - ratio.log() - 1


@register_kl(Uniform, Uniform)
@register_kl(Beta, Uniform)
def _from_uniform(p: Uniform | Beta, q: Uniform) -> Tensor:
    low, high = (p.low, p.high) if isinstance(p, Uniform) else (0.0, 1.0)
    return (q.entropy() - p.entropy()).where((q.low <= low) & (q.high >= high), math.inf)


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Tensor:
    return _between_scales(q.rate / p.rate)


@register_kl(Gamma, Gamma)
@register_kl(Gamma, Exponential)
@register_kl(Exponential, Gamma)
def _gamma(p: Gamma | Exponential, q: Gamma | Exponential) -> Tensor:
    own, other = (
        each.concentration if isinstance(each, Gamma) else tt.ones_like(each.rate)
        for each in (p, q)
    )
    ratio = q.rate / p.rate
    shapes = (own - other) * own.digamma() + other.lgamma() - own.lgamma()
    return shapes + own * (ratio - 1) - other * ratio.log()


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    gap = p.concentration - q.concentration
    return (gap * p._mean_log()).sum(-1) + q._log_normalizer() - p._log_normalizer()


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._as_pair(), q._as_pair())


@register_kl(Beta, Normal)
@register_kl(Exponential, Normal)
@register_kl(Gamma, Normal)
@register_kl(Gumbel, Normal)
@register_kl(Laplace, Normal)
@register_kl(Uniform, Normal)
def _from_normal(p: Distribution, q: Normal) -> Tensor:
    squares = (p.variance + (p.mean - q.loc).square()) / q.variance
    return 0.5 * (squares - 1) + q.entropy() - p.entropy()


@register_kl(Normal, Laplace)
def _normal_from_laplace(p: Normal, q: Laplace) -> Tensor:
    gap = p._standardized(q.loc) * math.sqrt(0.5)
    distance = (
        p.scale * math.sqrt(2) * ((-gap.square()).exp() / math.sqrt(math.pi) + gap * gap.erf())
    )
    return distance / q.scale + (2 * q.scale).log() - p.entropy()


def _weighed(share: Tensor, rival: Tensor, log_ratio: Tensor) -> Tensor:
    """One outcome's part of a divergence, given its probability on each side."""
    is_plain = (share != 0) & (rival != 0)
    part = share * log_ratio.where(is_plain, 0)  # masked first, or its gradient would be NaN
    return part.where(is_plain | (share == 0), math.inf)


@register_kl(Bernoulli, Bernoulli)
def _one_trial(p: OfTrials, q: OfTrials) -> Tensor:
    success, failure = (p._mean_log_prob(side) - q._mean_log_prob(side) for side in (1, 0))
    return _weighed(p.probs, q.probs, success) + _weighed(1 - p.probs, 1 - q.probs, failure)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return _one_trial(p, q) / p.probs


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count)._whole().any():
        raise NotImplementedError("kl_divergence has no formula for a Binomial q with more trials")
    per_trial = p._mean_log_prob(p.probs) - q._mean_log_prob(p.probs)
    return (p.total_count * per_trial).where(p.total_count == q.total_count, math.inf)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categorical(p: OfClasses, q: OfClasses) -> Tensor:
    if p._classes != q._classes:
        with naming("kl_divergence"):
            raise ShapeError(f"needs as many classes in each, got {p._classes} and {q._classes}")
    return _weighed(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return p.rate.xlogy(p.rate) - p.rate.xlogy(q.rate) + q.rate - p.rate


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence needs Independents that move as many dims")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms:
        raise NotImplementedError("kl_divergence needs distributions with the same transforms")
    return kl_divergence(p.base_dist, q.base_dist)

"""Probability distributions, whose types hold their dtypes and their batch and event shapes."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor._advice.paths import add_longer_paths
from typedtensor.distributions import constraints, kl, transforms, utils
from typedtensor.distributions._counts import (
    Binomial,
    Geometric,
    Multinomial,
    NegativeBinomial,
    Poisson,
)
from typedtensor.distributions._mixture import MixtureSameFamily
from typedtensor.distributions._relaxed import RelaxedBernoulli, RelaxedOneHotCategorical
from typedtensor.distributions._tailed import (
    Cauchy,
    Gumbel,
    HalfCauchy,
    Laplace,
    Pareto,
    StudentT,
    Weibull,
)
from typedtensor.distributions.bernoulli import Bernoulli
from typedtensor.distributions.beta import Beta
from typedtensor.distributions.categorical import (
    Categorical,
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
)
from typedtensor.distributions.dirichlet import Dirichlet
from typedtensor.distributions.distribution import Distribution
from typedtensor.distributions.gamma import Chi2, Exponential, Gamma
from typedtensor.distributions.independent import Independent
from typedtensor.distributions.kl import kl_divergence, register_kl
from typedtensor.distributions.multivariate_normal import MultivariateNormal
from typedtensor.distributions.normal import HalfNormal, LogNormal, Normal
from typedtensor.distributions.transformed_distribution import TransformedDistribution
from typedtensor.distributions.transforms import (
    AbsTransform,
    AffineTransform,
    ComposeTransform,
    ExpTransform,
    IndependentTransform,
    PowerTransform,
    SigmoidTransform,
    SoftmaxTransform,
    SoftplusTransform,
    TanhTransform,
    Transform,
)
from typedtensor.distributions.uniform import Uniform

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Chi2",
    "ComposeTransform",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Independent",
    "IndependentTransform",
    "Laplace",
    "LogNormal",
    "MixtureSameFamily",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Pareto",
    "Poisson",
    "PowerTransform",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "Weibull",
    "constraints",
    "kl",
    "kl_divergence",
    "register_kl",
    "transforms",
    "utils",
]

add_longer_paths(__name__)

if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)

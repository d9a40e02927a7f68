"""Distributions, each as one expression that serves typedtensor, PyTorch and mypy."""

import torch

import typedtensor as tt
from tests.support.reference import from_torch
from tests.support.rows import f64

PARAMETERS = {
    "real": f64(2, 3),
    "other": f64(3),
    "wide": f64(2, 3, low=1.2, high=4),
    "size": f64(3, low=0.4, high=2),
    "share": f64(2, 3, low=0.1, high=0.9),
    "square": f64(2, 3, 3, low=-1, high=1),
}
_FACTOR = "square.tril(-1) + size.diag()"
_SPREAD = "square @ square.mT + size.diag()"
CASES = [
    *(f"{name}(real, size)" for name in ("Normal", "Laplace", "Cauchy", "Gumbel")),
    "Normal(other, 2)",
    "LogNormal(real / 4, size / 4)",
    "HalfNormal(wide)",
    "HalfCauchy(wide)",
    "Pareto(size, wide + 4)",
    "Weibull(size, wide)",
    "NegativeBinomial(wide, share)",
    "Uniform(-size, wide)",
    "StudentT(wide + 4, other, size)",
    "StudentT(size * 1.3)",
    "Exponential(wide)",
    "Gamma(wide, size)",
    "Gamma(share, 2)",
    "Chi2(wide)",
    "Beta(wide, size)",
    "Beta(share, 0.5)",
    "Dirichlet(wide)",
    "Poisson(wide)",
    *(
        f"{start}{parameter})"
        for start in (
            *("Bernoulli(", "Geometric(", "Binomial(7, ", "RelaxedBernoulli(size, "),
            *("Categorical(", "OneHotCategorical(", "OneHotCategoricalStraightThrough("),
            *("Multinomial(5, ", "RelaxedOneHotCategorical(wide[0, 0], "),
        )
        for parameter in ("probs=share", "logits=real")
    ),
    f"MultivariateNormal(other, {_SPREAD})",
    f"MultivariateNormal(real, ({_SPREAD})[0])",
    f"MultivariateNormal(real, precision_matrix={_SPREAD})",
    f"MultivariateNormal(real, scale_tril={_FACTOR})",
    "Independent(Normal(real, size), 1)",
    "Independent(Categorical(logits=square), 2)",
    "MixtureSameFamily(Categorical(share), Normal(real, size))",
    "MixtureSameFamily(Categorical(share), Independent(Gumbel(square, size), 1))",
    "TransformedDistribution(Normal(real, size), TanhTransform())",
    "TransformedDistribution(Normal(real, size), [SigmoidTransform(), AffineTransform(1, -2)])",
    "TransformedDistribution(Uniform(share / 2, 0.8), SigmoidTransform().inv)",
    "TransformedDistribution(Independent(Laplace(real, size), 1), SoftplusTransform())",
    "TransformedDistribution(Normal(other, 1), [AffineTransform(real, size, 1), ExpTransform()])",
    "TransformedDistribution(Exponential(size), PowerTransform(share))",
    "TransformedDistribution(Normal(real, size), "
    "IndependentTransform(ComposeTransform([ExpTransform(), AffineTransform(0, size)]), 1))",
]


def names_in_both(salt="", device="cpu"):
    """The names that a case uses: ours, and then PyTorch's."""
    theirs = {name: each.make(name + salt) for name, each in PARAMETERS.items()}
    ours = {name: from_torch(each, device).requires_grad_() for name, each in theirs.items()}
    return vars(tt.distributions) | ours, vars(torch.distributions) | theirs

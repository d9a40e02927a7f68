"""Validation, edge cases, subclasses, and distributions under `func`."""

import math

import pytest

import typedtensor as tt
from typedtensor import distributions, func
from typedtensor.distributions import Categorical, Distribution, Normal, constraints, kl
from typedtensor.distributions.utils import broadcast_all

NAMES = vars(distributions) | {"tt": tt, "x": tt.tensor([0.25, 0.75]), "inf": math.inf}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            "Normal(x, x - 0.5)",
            r"Normal needs numbers that are above 0.0 as its scale, .*\[-0.25\]",
        ),
        ("Normal(x * 0 / 0, 1)", "not NaN as its loc"),
        ("Uniform(1, x)", "as its low"),
        ("Bernoulli(x + 1)", "at least 0.0 and at most 1.0 as its probs"),
        ("Bernoulli(x, x)", "Bernoulli needs exactly one of probs and logits"),
        ("Categorical()", "exactly one of probs and logits"),
        ("Categorical(x - 0.3)", "shares that add up to 1 as its probs"),
        ("Geometric(0)", "above 0.0 as its probs"),
        ("Binomial(x, x)", "whole numbers .* as its total_count"),
        ("Multinomial(-1, x)", "total_count"),
        ("RelaxedOneHotCategorical(0, x)", "as its temperature"),
        ("MultivariateNormal(x, -tt.eye(2))", "positive definite matrices as its covariance"),
        ("MultivariateNormal(x, scale_tril=tt.ones(2, 2))", "lower triangular"),
        ("Categorical(x).log_prob(tt.tensor(2))", "at most 1 as its value"),
        ("Bernoulli(x).log_prob(x)", "whole numbers"),
        ("Independent(Exponential(x), 1).log_prob(-x)", "at least 0.0 as its value"),
        ("OneHotCategorical(x).log_prob(x)", "a single 1"),
    ],
)
def test_values_out_of_range_are_refused(code, message):
    with pytest.raises(ValueError, match=message):
        eval(code, NAMES)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("Normal([0.0], 1)", "a tensor or a number as its loc, got list"),
        ("Normal(x, 1).sample(3)", "sample needs a tuple of sizes"),
        ("Normal(x, 1).log_prob(0.5)", "log_prob needs a tensor"),
        ("Independent(x, 1)", "needs a distribution"),
        ("MixtureSameFamily(Categorical(tt.ones(3)), Normal(x, 1))", "each of 2 components, got 3"),
        ("kl_divergence(Categorical(x), Categorical(x[:1]))", "as many classes"),
        ("kl_divergence(Poisson(x), Cauchy(x, x))", "no formula for Poisson and Cauchy"),
    ],
)
def test_misuse_is_named(code, message):
    with pytest.raises((TypeError, RuntimeError), match=message):
        eval(code, NAMES)


def test_validation_can_be_turned_off(monkeypatch):
    assert Normal(0, -1, validate_args=False).scale.item() == -1
    monkeypatch.setattr(Distribution, "_validate_args", True)
    Distribution.set_default_validate_args(False)
    assert distributions.Uniform(0, 1).log_prob(tt.tensor(2)).item() == -math.inf
    with pytest.raises(ValueError, match="as its scale"):
        Normal(0, -1, validate_args=True)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("Categorical(logits=tt.tensor([0, -inf, 0])).entropy()", math.log(2)),
        ("Categorical(logits=tt.tensor([-inf, 0])).sample((99,)).min()", 1),
        ("Bernoulli(0).sample((999,)).max() + Bernoulli(1).sample((999,)).min()", 1),
        ("Geometric(1).log_prob(tt.tensor(0))", 0),
        ("Multinomial(2, logits=tt.tensor([0, -inf])).log_prob(tt.tensor([2, 0]))", 0),
        ("Multinomial(0, x).sample().sum()", 0),
        ("kl_divergence(Bernoulli(0.5), Bernoulli(0))", math.inf),
        ("kl_divergence(Categorical(logits=tt.tensor([0, -inf])), Categorical(x))", math.log(4)),
        ("Dirichlet(x / 100).sample((99,)).sum(-1).max()", 1),
    ],
)
def test_certain_and_impossible_outcomes(code, expected):
    assert eval(code, NAMES).item() == pytest.approx(expected, abs=1e-6)


def test_a_seed_repeats_the_draws():
    def draws():
        tt.manual_seed(3)
        codes = "Gamma(x, x)", "Binomial(99, x)", "Poisson(x)", "Categorical(x)", "Laplace(x, x)"
        return [eval(code, NAMES).sample((9,)).tolist() for code in codes]

    assert draws() == draws()


def test_a_cached_transform_scores_draws_that_have_saturated():
    base = Normal(tt.full((9,), 30.0), 1)
    squashed = distributions.TransformedDistribution(
        base, distributions.TanhTransform(cache_size=1)
    )
    assert squashed.log_prob(squashed.rsample()).isfinite().all()


class Shifted(Distribution):
    """Written as for PyTorch."""

    arg_constraints = {"start": constraints.positive}  # noqa: RUF012
    support = constraints.real
    has_rsample = True

    def __init__(self, start):
        (self.start,) = broadcast_all(start)
        super().__init__(self.start.shape)

    def rsample(self, sample_shape=()):
        return self.start + tt.rand(self._extended_shape(sample_shape))

    def log_prob(self, value):
        self._validate_sample(value)
        return tt.ones_like(value)


def test_a_subclass_is_validated_composed_and_registered(monkeypatch):
    with pytest.raises(ValueError, match=r"Shifted needs .* as its start"):
        Shifted(-1)
    whole = distributions.Independent(Shifted(tt.ones(3, requires_grad=True)), 1)
    assert (whole.rsample().requires_grad, whole.sample().requires_grad) == (True, False)
    assert whole.log_prob(whole.sample((2,))).tolist() == [3, 3]
    monkeypatch.setattr(kl, "_FORMULAS", dict(kl._FORMULAS))
    distributions.register_kl(Shifted, Distribution)(lambda p, q: p.start)
    distributions.register_kl(Shifted, Shifted)(lambda p, q: q.start)
    assert (
        distributions.kl_divergence(
            whole, distributions.Independent(Shifted(tt.full((3,), 2.0)), 1)
        )
        == 6
    )
    assert distributions.kl_divergence(Shifted(5), Normal(0, 1)) == 5


def test_a_subclass_may_build_rsample_on_sample():
    class Through(distributions.OneHotCategorical):
        def rsample(self, sample_shape=()):
            return self.sample(sample_shape) + (self.probs - self.probs.detach())

    draw = Through(tt.tensor([0.0, 1.0], requires_grad=True)).rsample()
    assert (draw.tolist(), draw.requires_grad) == ([0, 1], True)


def test_distributions_are_scored_drawn_from_and_validated_under_vmap():
    logits, labels = tt.randn(4, 3), tt.tensor([0, 2, 1, 2])
    scores = func.vmap(func.grad(lambda x, y: Categorical(logits=x).log_prob(y)))(logits, labels)
    assert tt.allclose(scores, tt.eye(3)[labels] - logits.softmax(1), atol=1e-6)
    draw = func.vmap(lambda x: distributions.Beta(x, x).sample(), randomness="different")
    assert len(draw(tt.ones(5)).unique()) == 5
    with pytest.raises(ValueError, match="as its scale"):
        func.vmap(lambda x: Normal(0, x).mean)(tt.tensor([1.0, -1.0]))

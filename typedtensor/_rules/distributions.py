"""Rules for probability distributions: what each is built from, and what its methods give."""

from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType, Floating
from typedtensor._rules.errors import OptionError, ShapeError
from typedtensor._rules.sizes.dims import Dim, Dims, Undecided, differ, most_precise, show_shape
from typedtensor._rules.spec import (
    Operand,
    Spec,
    as_dim,
    as_dims,
    broadcast,
    require_at_least,
    require_one_element,
    require_real,
    shapes_differ,
    stretches_to,
)

# A distribution: its parameters' dtype with its batch shape, and its values' with its event shape.
Law: TypeAlias = tuple[Spec, Spec]


def joint_parameters(*parameters: Operand | None) -> Spec:
    """What some parameters are broadcast and converted to. Numbers and integers follow floats."""
    tensors = [each for each in parameters if isinstance(each, Spec)]
    for each in tensors:
        require_real(each.dtype)
    floats = [each.dtype for each in tensors if isinstance(each.dtype, Floating)]
    dtype = promotion.promoted(*floats) if floats else dtypes.float32
    return Spec(dtype, broadcast(*(each.shape for each in tensors)))


def _univariate(*parameters: Operand | None) -> Law:
    batch = joint_parameters(*parameters)
    return batch, batch.with_shape(())


def _over_last_dim(vectors: Operand | None, name: str) -> Law:
    whole = joint_parameters(vectors)
    if not whole.ndim:
        raise ShapeError(f"needs {name} with at least one dim, got ()")
    return whole.with_shape(whole.shape[:-1]), whole.with_shape(whole.shape[-1:])


def _only(**choices: Operand | None) -> tuple[Operand, str]:
    given = [(each, name) for name, each in choices.items() if each is not None]
    if len(given) != 1:
        *others, last = choices
        raise OptionError(f"needs exactly one of {', '.join(others)} and {last}")
    return given[0]


def located(loc: Operand, scale: Operand) -> Law:
    return _univariate(loc, scale)


def scaled(scale: Operand) -> Law:
    return _univariate(scale)


def with_rate(rate: Operand) -> Law:
    return _univariate(rate)


def uniform(low: Operand, high: Operand) -> Law:
    return _univariate(low, high)


def gamma(concentration: Operand, rate: Operand) -> Law:
    return _univariate(concentration, rate)


def pareto(scale: Operand, alpha: Operand) -> Law:
    return _univariate(scale, alpha)


def weibull(scale: Operand, concentration: Operand) -> Law:
    return _univariate(scale, concentration)


def chi2(df: Operand) -> Law:
    return _univariate(df)


def beta(concentration1: Operand, concentration0: Operand) -> Law:
    return _univariate(concentration1, concentration0)


def student_t(df: Operand, loc: Operand = 0.0, scale: Operand = 1.0) -> Law:
    return _univariate(df, loc, scale)


def bernoulli(probs: Operand | None = None, logits: Operand | None = None) -> Law:
    return _univariate(_only(probs=probs, logits=logits)[0])


def binomial(
    total_count: Operand = 1, probs: Operand | None = None, logits: Operand | None = None
) -> Law:
    chances, event = bernoulli(probs, logits)
    return chances.with_shape(joint_parameters(total_count, chances).shape), event


def negative_binomial(
    total_count: Operand, probs: Operand | None = None, logits: Operand | None = None
) -> Law:
    return binomial(total_count, probs, logits)


def relaxed_bernoulli(
    temperature: Operand, probs: Operand | None = None, logits: Operand | None = None
) -> Law:
    return binomial(temperature, probs, logits)


def one_hot(probs: Spec | None = None, logits: Spec | None = None) -> Law:
    return _over_last_dim(*_only(probs=probs, logits=logits))


def categorical(probs: Spec | None = None, logits: Spec | None = None) -> Law:
    return one_hot(probs, logits)[0], Spec(dtypes.int64, ())


def relaxed_one_hot(
    temperature: Operand, probs: Spec | None = None, logits: Spec | None = None
) -> Law:
    if isinstance(temperature, Spec):
        require_one_element(temperature, "the whole batch has one temperature")
    return one_hot(probs, logits)


def dirichlet(concentration: Spec) -> Law:
    return _over_last_dim(concentration, "concentration")


def multivariate_normal(
    loc: Spec,
    covariance_matrix: Spec | None = None,
    precision_matrix: Spec | None = None,
    scale_tril: Spec | None = None,
) -> Law:
    matrix, name = _only(
        covariance_matrix=covariance_matrix,
        precision_matrix=precision_matrix,
        scale_tril=scale_tril,
    )
    (size,), matrices = _over_last_dim(loc, "loc")[1].shape, joint_parameters(matrix)
    if matrices.ndim < 2 or shapes_differ(matrices.shape[-2:], (size, size)):
        raise ShapeError(
            f"needs {name} that ends in ({size}, {size}) for loc {loc}, got {matrices}"
        )
    assert isinstance(matrix, Spec)
    batch = joint_parameters(loc.with_shape(loc.shape[:-1]), matrix.with_shape(matrix.shape[:-2]))
    return batch, batch.with_shape([most_precise(size, *matrices.shape[-2:])])


def independent(base_distribution: Law, reinterpreted_batch_ndims: Dim) -> Law:
    batch, event = base_distribution
    count = as_dim(reinterpreted_batch_ndims)
    if not isinstance(count, int):
        raise Undecided(count, range(batch.ndim + 1))
    if not 0 <= count <= batch.ndim:
        raise ShapeError(f"cannot move {count} dims of the batch shape {batch} into the event")
    kept = batch.ndim - count
    return batch.with_shape(batch.shape[:kept]), event.with_shape(batch.shape[kept:] + event.shape)


def mixture_same_family(mixture_distribution: Law, component_distribution: Law) -> Law:
    weights, (components, event) = mixture_distribution[0], component_distribution
    if not components.ndim or not stretches_to(weights.shape, components.shape[:-1]):
        raise ShapeError(
            "needs components whose batch shape is the mixture's and then their count, "
            f"got {components} for {weights}"
        )
    return Spec(promotion.promoted(weights.dtype, components.dtype), components.shape[:-1]), event


def transformed(base_distribution: Law, transforms: bool) -> Law | None:
    """`transforms` is whether they are all known to keep the dtype and shape of floats."""
    return (
        base_distribution if transforms and base_distribution[1].dtype.is_floating_point else None
    )


CONSTRUCTORS: Final[dict[str, Callable[..., object]]] = {
    "Bernoulli": bernoulli,
    "Beta": beta,
    "Binomial": binomial,
    "Categorical": categorical,
    "Cauchy": located,
    "Chi2": chi2,
    "Dirichlet": dirichlet,
    "Exponential": with_rate,
    "Gamma": gamma,
    "Geometric": bernoulli,
    "Gumbel": located,
    "HalfCauchy": scaled,
    "HalfNormal": scaled,
    "Independent": independent,
    "Laplace": located,
    "LogNormal": located,
    "MixtureSameFamily": mixture_same_family,
    "Multinomial": one_hot,
    "MultivariateNormal": multivariate_normal,
    "NegativeBinomial": negative_binomial,
    "Normal": located,
    "OneHotCategorical": one_hot,
    "OneHotCategoricalStraightThrough": one_hot,
    "Pareto": pareto,
    "Poisson": with_rate,
    "RelaxedBernoulli": relaxed_bernoulli,
    "RelaxedOneHotCategorical": relaxed_one_hot,
    "StudentT": student_t,
    "TransformedDistribution": transformed,
    "Uniform": uniform,
    "Weibull": weibull,
}


def sample(self: Law, sample_shape: Sequence[Dim] = ()) -> Spec:
    batch, event = self
    require_at_least(0, sample_shape=sample_shape)
    return event.with_shape(as_dims(sample_shape) + batch.shape + event.shape)


def scoring_dtype(own: DType, value: DType) -> DType:
    """The dtype in which a distribution scores a value."""
    require_real(value)
    return promotion.promoted(own, value) if isinstance(value, Floating) else own


def log_prob(self: Law, value: Spec) -> Spec:
    batch, event = self
    leading = value.ndim - event.ndim
    if leading < 0 or any(map(differ, value.shape[leading:], event.shape)):
        raise ShapeError(f"needs a value that ends in the event shape {event}, got {value}")
    is_label = not event.dtype.is_floating_point
    dtype = scoring_dtype(batch.dtype, event.dtype if is_label else value.dtype)
    return Spec(dtype, broadcast(value.shape[:leading], batch.shape))


def expand(self: Law, batch_shape: Sequence[Dim]) -> Law:
    batch, event = self
    shape: Dims = as_dims(batch_shape)
    require_at_least(0, batch_shape=shape)
    if not stretches_to(batch.shape, shape):
        raise ShapeError(f"cannot stretch the batch shape {batch} to {show_shape(shape)}")
    return batch.with_shape(shape), event


def moment(self: Law) -> Spec:
    return self[0].with_shape(sample(self).shape)


METHODS: Final[dict[str, Callable[..., object]]] = {
    "sample": sample,
    "rsample": sample,
    "log_prob": log_prob,
    "cdf": log_prob,
    "icdf": log_prob,
    "expand": expand,
}
PROPERTIES: Final[dict[str, Callable[..., object]]] = {
    "mean": moment,
    "stddev": moment,
    "variance": moment,
    "mode": sample,
}


def kl_divergence(p: Law, q: Law) -> Spec:
    if shapes_differ(p[1].shape, q[1].shape):
        raise ShapeError(f"needs distributions with one event shape, got {p[1]} and {q[1]}")
    return Spec(promotion.promoted(p[0].dtype, q[0].dtype), broadcast(p[0].shape, q[0].shape))

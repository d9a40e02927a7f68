"""Distributions keep their shapes through users' code, and `func` keeps what stays true."""

from typing import Any, TypeVar, assert_type
from typing import Literal as L

import typedtensor as tt
from typedtensor import Float32, Float64, Int64, Shape, Tensor, func, nn
from typedtensor.distributions import (
    AffineTransform,
    Categorical,
    Dirichlet,
    Distribution,
    Independent,
    MixtureSameFamily,
    MultivariateNormal,
    Normal,
    TanhTransform,
    TransformedDistribution,
    kl_divergence,
)

B = TypeVar("B", bound=int)
Z = TypeVar("Z", bound=int)


def posterior(x: Tensor[Float32, Shape[B, Z]]) -> Normal[Float32, Shape[B, Z]]:
    return Normal(x, x.exp())


def draw(d: Distribution[Float32, Shape[B], Shape[Z], Float32]) -> Tensor[Float32, Shape[B, Z]]:
    return d.rsample()


def shapes(x: Tensor[Float32, Shape[B, L[4]]], count: int) -> None:
    q = posterior(x)
    assert_type(q.loc, Tensor[Float32, Shape[B, L[4]]])
    assert_type(q.stddev, Tensor[Float32, Shape[B, L[4]]])
    assert_type(q.log_prob(x.double()), Tensor[Float64, Shape[B, L[4]]])
    assert_type(q.sample((count,)), Tensor[Float32, Shape[int, B, L[4]]])
    assert_type(kl_divergence(q, Normal(0, 1)), Tensor[Float32, Shape[B, L[4]]])
    assert_type(Independent(q, 1).entropy(), Tensor[Float32, Shape[B]])
    assert_type(draw(Independent(q, 1)), Tensor[Float32, Shape[B, L[4]]])
    assert_type(Dirichlet(x).mean, Tensor[Float32, Shape[B, L[4]]])
    assert_type(Categorical(logits=x).mode, Tensor[Int64, Shape[B]])
    assert_type(q.expand((2, len(x), 4)).scale, Tensor[Float32, Shape[L[2], B, L[4]]])
    assert_type(MixtureSameFamily(Categorical(x), q).sample(), Tensor[Float32, Shape[B]])
    squashed = TransformedDistribution(q, [TanhTransform(), AffineTransform(0, 2).inv])
    assert_type(squashed.log_prob(squashed.rsample()), Tensor[Float32, Shape[B, L[4]]])
    assert_type(TransformedDistribution(q, AffineTransform(x, 2)).sample(), Tensor)


class Summed(Normal):
    def log_prob(self, value: Tensor) -> Tensor:
        return super().log_prob(value).sum(-1)


def unknowns(x: Tensor[Float32, Shape[B, L[4]]], any_kind: Distribution, count: int) -> None:
    assert_type(Summed(x, 1).log_prob(x), Tensor)
    assert_type(any_kind.sample(), Tensor)
    assert_type(Independent(Normal(x, 1), count).log_prob(x), Tensor[Float32])


def mistakes(x: Tensor[Float32, Shape[B, L[4]]], y: Tensor[Float32, Shape[L[3]]]) -> None:
    Normal(x, y)  # error: Normal cannot broadcast (B, 4) with (3,) [tensor-shape]
    Normal(x, 1).log_prob(y)  # error: log_prob cannot broadcast (3,) with (B, 4) [tensor-shape]
    Dirichlet(x).log_prob(y)  # error: log_prob needs a value that ends in the event [tensor-shape]
    Categorical(x, x)  # error: Categorical needs exactly one of probs and logits [arg-type]
    Independent(Normal(y, 1), 2)  # error: Independent cannot move 2 dims [tensor-shape]
    MultivariateNormal(x, tt.eye(3))  # error: MultivariateNormal needs covariance [tensor-shape]
    kl_divergence(Dirichlet(x), Dirichlet(y))  # error: kl_divergence needs [tensor-shape]


def energy(w: Tensor[Float32, Shape[L[3]]], scale: float) -> Tensor[Float32, Shape[()]]:
    return w.square().sum() * scale


def total(parameters: dict[str, Tensor]) -> tuple[Tensor, str]:
    return parameters["w"].sum(), "aux"


def transforms(w: Tensor[Float32, Shape[L[3]]], model: nn.Linear) -> None:
    assert_type(func.grad(energy)(w, 2), Tensor[Float32, Shape[L[3]]])
    assert_type(func.grad_and_value(energy)(w, 2)[1], Tensor[Float32, Shape[()]])
    assert_type(func.grad(total, has_aux=True)({"w": w}), tuple[dict[str, Tensor], str])
    assert_type(func.grad(energy, (0,))(w, 2), Any)
    assert_type(func.hessian(energy)(w, 2), Tensor[Float32])
    assert_type(func.vmap(func.grad(energy), (0, None))(tt.ones(5, 3), 2), Tensor[Float32])
    assert_type(func.functional_call(model, dict(model.named_parameters()), w), Tensor)
    func.grad(lambda x: x.sin().sum())(w)
    func.jacrev(tt.sin)(w)
    func.grad(total, argnums=0, has_aux=True)({"w": w})
    assert_type(func.vmap(func.grad(total, has_aux=True))({"w": w}), tuple[dict[str, Tensor], Any])
    assert_type(func.vmap(model)(w), Tensor)
    assert_type(func.vjp(total, {"w": w}, has_aux=True)[0], Tensor)
    func.vmap(func.jacrev(lambda x, y: x @ y, 1))(w, w)
    func.vmap(tt.dot)(w, w)
    func.vjp(lambda x: x.sin(), w)[1](w)
    func.grad(energy)(w, "2")  # error: Argument 2 has incompatible type "str" [arg-type]


def product(a: Tensor[Float32], b: Tensor[Float32]) -> Tensor[Float32]:
    return a * b


def halved(a: Tensor[Float32]) -> Tensor[Float32]:
    return a / 2


def other_dtypes(w: Tensor[Float32, Shape[L[5], L[3]]]) -> None:
    func.vmap(energy, (0, None))(w.double(), 2)  # error: this passes [tensor-dtype]
    assert_type(func.vjp(product, w.double(), w)[0], Tensor)
    assert_type(func.vjp(lambda a: (product(w, w), 0), w, has_aux=True)[0], Tensor)
    assert_type(func.vjp(halved, w)[0], Tensor[Float32])


def wrapped(x: Tensor[Float32, Shape[B, L[4]]]) -> None:
    q = Independent(Normal(x, 1), 1)
    assert_type(q.base_dist.loc, Tensor[Float32, Shape[B, L[4]]])
    q.base_dist.rate  # error: "Normal[ [attr-defined]
    mixture = MixtureSameFamily(Categorical(x), Normal(x, 1))
    assert_type(mixture.component_distribution.loc, Tensor[Float32, Shape[B, L[4]]])

"""The normal distribution of vectors."""

from __future__ import annotations

import math

from typedtensor import linalg
from typedtensor._ops import functions as tt
from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    Parametric,
)
from typedtensor.distributions.distribution import Batch, Event
from typedtensor.distributions.utils import lazy_property

__all__ = ["MultivariateNormal"]


def squared_lengths(factor: Tensor, columns: Tensor) -> Tensor:
    """The squared length of each column, once it is divided by a lower triangular matrix."""
    factor = factor.to(columns.dtype)
    return linalg.solve_triangular(factor, columns, upper=False).square().sum(-2)


class MultivariateNormal(Parametric[D, Batch, Event, D]):
    """Gaussian vectors around `loc`.

    Give their covariance as one of `covariance_matrix`, its inverse `precision_matrix`, or its
    Cholesky factor `scale_tril`.
    """

    loc: Tensor[D]
    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = self._converted(
            rules.multivariate_normal,
            loc=loc,
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        )
        loc = given.pop("loc").expand(self._extended_shape())
        ((name, matrix),) = given.items()
        self._keep(validate_args, loc=loc, **{name: matrix})
        vars(self)[name] = self._for_each(matrix)
        # It is not expanded, so that a matrix that the batch shares is worked on once.
        self._factor = matrix
        if name == "covariance_matrix":
            self._factor = linalg.cholesky(matrix)
        elif name == "precision_matrix":
            # Factored from its far corner, the precision gives the inverse of a lower factor.
            self._factor = self._inverted(linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT)

    def _for_each(self, matrices: Tensor) -> Tensor:
        return matrices.expand(self.batch_shape + self.event_shape * 2)

    def _inverted(self, factor: Tensor) -> Tensor:
        identity = tt.eye(self.event_shape[0], dtype=self._dtype, device=self._device)
        return linalg.solve_triangular(factor, identity, upper=False)

    @lazy_property
    def scale_tril(self) -> Tensor[D]:
        """The lower triangular matrix whose product with its transpose is the covariance."""
        return self._for_each(self._factor)

    @lazy_property
    def covariance_matrix(self) -> Tensor[D]:
        """The covariance of each pair of elements."""
        return self._for_each(self._factor @ self._factor.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor[D]:
        """The inverse of the covariance."""
        inverse = self._inverted(self._factor)
        return self._for_each(inverse.mT @ inverse)

    def _mean(self) -> Tensor:
        return self.loc

    def _mode(self) -> Tensor:
        return self.loc

    def _variance(self) -> Tensor:
        return self._factor.square().sum(-1).expand(self._extended_shape())

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self.loc + (self._normal(sample_shape).unsqueeze(-2) @ self._factor.mT).squeeze(-2)

    def _log_volume(self) -> Tensor:
        """Half the logarithm of the covariance's determinant."""
        return self._factor.diagonal(0, -2, -1).log().sum(-1)

    def _squared_distance(self, value: Tensor) -> Tensor:
        """The square of the Mahalanobis distance from `loc`."""
        offsets = value - self.loc
        # All the vectors that share a matrix are the columns of one system.
        own = offsets.ndim - self._factor.ndim + 1
        columns = offsets.reshape(math.prod(offsets.shape[:own]), *offsets.shape[own:]).movedim(
            0, -1
        )
        return squared_lengths(self._factor, columns).movedim(-1, 0).reshape(offsets.shape[:-1])

    def _log_prob(self, value: Tensor) -> Tensor:
        constant = self.event_shape[0] * math.log(math.tau)
        return -0.5 * (constant + self._squared_distance(value)) - self._log_volume()

    def _entropy(self) -> Tensor:
        constant = self.event_shape[0] * (1 + math.log(math.tau)) / 2
        return (constant + self._log_volume()).expand(self.batch_shape)

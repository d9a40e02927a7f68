"""Functions that know their inverse, and how much they stretch a density."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, overload

import numpy as np
from typing_extensions import TypeVar

from typedtensor._advice import missing_name
from typedtensor._limits import finfo
from typedtensor._ops import functions as tt
from typedtensor._tensor.tensor import Tensor
from typedtensor.distributions import constraints
from typedtensor.distributions.constraints import Constraint
from typedtensor.distributions.utils import _sum_rightmost
from typedtensor.nn import functional as F

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ComposeTransform",
    "ExpTransform",
    "IndependentTransform",
    "PowerTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "TanhTransform",
    "Transform",
]

KeepsShapes = TypeVar("KeepsShapes", default=Any, covariant=True)


class Transform(Generic[KeepsShapes]):
    """A function of tensors, which is called to apply it.

    A subclass sets `domain` and `codomain`, and defines `_call`, `_inverse` and
    `log_abs_det_jacobian`. With `cache_size=1` the latest result is remembered, so that its inverse
    is exact even where the function has saturated. `Transform[Literal[True]]` is one that works on
    each element alone and keeps a floating tensor's dtype and shape.
    """

    bijective: bool = False
    domain: Constraint
    codomain: Constraint

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"cache_size must be 0 or 1, got {cache_size}")
        self._cache_size = cache_size
        self._latest: tuple[Tensor, Tensor] | None = None
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        """The function's value."""
        if self._latest is not None and self._latest[0] is x:
            return self._latest[1]
        return self._remembered(x, self._call(x))[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        if self._latest is not None and self._latest[1] is y:
            return self._latest[0]
        return self._remembered(self._inverse(y), y)[0]

    def _remembered(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if self._cache_size:
            self._latest = x, y
        return x, y

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no _call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """The logarithm of how much volumes grow at `x`, where the function's value is `y`."""
        return self._log_stretch(x, y)

    def _log_stretch(self, x: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no log_abs_det_jacobian")

    @property
    def inv(self) -> Transform[KeepsShapes]:
        """The inverse function."""
        return _Inverse(self)

    @property
    def sign(self) -> Tensor | int:
        """1 where it rises, and -1 where it falls."""
        return self._sign()

    def _sign(self) -> Tensor | int:
        raise NotImplementedError(f"{type(self).__name__} has no sign")

    @property
    def event_dim(self) -> int:
        """How many last dims it takes together, if it gives as many."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError("this transform's domain and codomain each have their own event_dim")
        return self.domain.event_dim

    def with_cache(self, cache_size: int = 1) -> Self:
        """The same function with another `cache_size`."""
        twin = copy(self)
        Transform.__init__(twin, cache_size)
        return twin

    def forward_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape of the result for an argument of a shape."""
        own = [each.shape for each in self._parameters() or () if isinstance(each, Tensor)]
        return np.broadcast_shapes(tuple(shape), *own)

    def inverse_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape of the inverse's result."""
        return Transform.forward_shape(self, shape)

    def _parameters(self) -> tuple[object, ...] | None:
        """All that tells apart two functions of this class, or None if that is not known."""
        return None

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, Transform) or type(other) is not type(self):
            return self is other
        own, theirs = self._parameters(), other._parameters()
        return own is not None and theirs is not None and _same(own, theirs)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _same(left: Sequence[Any], right: Sequence[Any]) -> bool:
    matches = [a is b or a == b for a, b in zip(left, right, strict=False)]
    agree = all(each.all() if isinstance(each, Tensor) else each for each in matches)
    return agree and len(left) == len(right)


class _Inverse(Transform):
    def __init__(self, forward: Transform) -> None:
        super().__init__()
        self._forward, self.bijective = forward, forward.bijective
        self.domain, self.codomain = forward.codomain, forward.domain

    def _call(self, x: Tensor) -> Tensor:
        return self._forward._inv_call(x)

    def _log_stretch(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._forward.log_abs_det_jacobian(y, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._forward(y)

    @property
    def inv(self) -> Transform:
        return self._forward

    def _sign(self) -> Tensor | int:
        return self._forward.sign

    def forward_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return self._forward.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return self._forward.forward_shape(shape)

    def _parameters(self) -> tuple[object, ...]:
        return (self._forward,)

    def __repr__(self) -> str:
        return f"{self._forward}.inv"


class _Rising(Transform[Literal[True]]):
    """A fixed function of each real number, which rises everywhere."""

    bijective = True
    domain = constraints.real

    def _sign(self) -> int:
        return 1

    def _parameters(self) -> tuple[object, ...]:
        return ()


class ExpTransform(_Rising):
    """`exp(x)`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _log_stretch(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(_Rising):
    """`sigmoid(x)`, kept off 0 and 1."""

    codomain = constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return _inside(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        inside = _inside(y)
        return inside.log() - (-inside).log1p()

    def _log_stretch(self, x: Tensor, y: Tensor) -> Tensor:
        return F.logsigmoid(x) + F.logsigmoid(-x)


def _inside(shares: Tensor) -> Tensor:
    limits = finfo(shares.dtype)
    return shares.clamp(limits.tiny, 1 - limits.eps)


class SoftplusTransform(_Rising):
    """`log(1 + exp(x))`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return F.softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def _log_stretch(self, x: Tensor, y: Tensor) -> Tensor:
        return F.logsigmoid(x)


class TanhTransform(_Rising):
    """`tanh(x)`. To score its own draws where they have rounded to 1, give it `cache_size=1`."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def _log_stretch(self, x: Tensor, y: Tensor) -> Tensor:
        return math.log(4) + F.logsigmoid(2 * x) + F.logsigmoid(-2 * x)


class AbsTransform(Transform[Literal[True]]):
    """`abs(x)`. It has no Jacobian, so its distribution can be drawn from but not scored."""

    domain = constraints.real
    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y

    def _parameters(self) -> tuple[object, ...]:
        return ()


class SoftmaxTransform(Transform):
    """`softmax` along the last dim. Like `AbsTransform`, it has no Jacobian."""

    domain = constraints.real_vector
    codomain = constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _parameters(self) -> tuple[object, ...]:
        return ()


def _sign_of(factor: Tensor | float) -> Tensor | int:
    return factor.sign() if isinstance(factor, Tensor) else (factor > 0) - (factor < 0)


class PowerTransform(Transform):
    """`x ** exponent`, of positive numbers."""

    bijective = True
    domain = codomain = constraints.positive

    def __init__(self, exponent: Tensor | float, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.exponent = exponent

    def _call(self, x: Tensor) -> Tensor:
        return x.pow(self.exponent)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.pow(1 / self.exponent)

    def _log_stretch(self, x: Tensor, y: Tensor) -> Tensor:
        return (y / x * self.exponent).abs().log()

    def _sign(self) -> Tensor | int:
        return _sign_of(self.exponent)

    def _parameters(self) -> tuple[object, ...]:
        return (self.exponent,)


class AffineTransform(Transform[KeepsShapes]):
    """`loc + scale * x`, which takes `event_dim` last dims together."""

    bijective = True

    @overload
    def __init__(
        self: AffineTransform[Literal[True]],
        loc: float,
        scale: float,
        event_dim: Literal[0] = 0,
        cache_size: int = 0,
    ) -> None: ...
    @overload
    def __init__(
        self: AffineTransform[Any],
        loc: Tensor | float,
        scale: Tensor | float,
        event_dim: int = 0,
        cache_size: int = 0,
    ) -> None: ...
    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.domain = self.codomain = _widened(constraints.real, event_dim)

    def _call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def _log_stretch(self, x: Tensor, y: Tensor) -> Tensor:
        scale = self.scale
        logs = scale.abs().log() if isinstance(scale, Tensor) else math.log(abs(scale))
        return _sum_rightmost(tt.zeros_like(x) + logs, self.event_dim)

    def _sign(self) -> Tensor | int:
        return _sign_of(self.scale)

    def _parameters(self) -> tuple[object, ...]:
        return self.loc, self.scale, self.event_dim


def _widened(constraint: Constraint, event_dim: int) -> Constraint:
    """The constraint on blocks of at least so many dims."""
    missing = event_dim - constraint.event_dim
    return constraints.independent(constraint, missing) if missing > 0 else constraint


class ComposeTransform(Transform):
    """Several transforms, applied in the order given."""

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        for each in parts:
            if not isinstance(each, Transform):
                raise TypeError(f"expected a Transform, got {type(each).__name__}")
        self.parts = [each.with_cache(cache_size) if cache_size else each for each in parts]
        self.bijective = all(each.bijective for each in parts)
        taken = gained = 0  # the event dims that the whole needs, and that it has added so far
        for each in parts:
            taken = max(taken, each.domain.event_dim - gained)
            gained += each.codomain.event_dim - each.domain.event_dim
        self.domain = _widened(parts[0].domain if parts else constraints.real, taken)
        self.codomain = _widened(parts[-1].codomain if parts else constraints.real, taken + gained)

    def with_cache(self, cache_size: int = 1) -> Self:
        """The same function, with another `cache_size` for it and its parts."""
        twin = super().with_cache(cache_size)
        twin.parts = [each.with_cache(cache_size) for each in self.parts]
        return twin

    def _call(self, x: Tensor) -> Tensor:
        for each in self.parts:
            x = each(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for each in reversed(self.parts):
            y = each.inv(y)
        return y

    def _log_stretch(self, x: Tensor, y: Tensor) -> Tensor:
        event_dim = self.domain.event_dim
        total = _sum_rightmost(tt.zeros_like(x), event_dim)
        for count, each in enumerate(self.parts, 1):
            result, own = (
                y if count == len(self.parts) else each(x),
                event_dim - each.domain.event_dim,
            )
            total = total + _sum_rightmost(each.log_abs_det_jacobian(x, result), own)
            x, event_dim = result, own + each.codomain.event_dim
        return total

    def _sign(self) -> Tensor | int:
        sign: Any = 1
        for each in self.parts:
            sign = sign * each.sign
        return sign  # type: ignore[no-any-return]

    def forward_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape that the last part gives."""
        for each in self.parts:
            shape = each.forward_shape(shape)
        return tuple(shape)

    def inverse_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape that the first part's inverse gives."""
        for each in reversed(self.parts):
            shape = each.inverse_shape(shape)
        return tuple(shape)

    def _parameters(self) -> tuple[object, ...]:
        return tuple(self.parts)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.parts})"


class IndependentTransform(ComposeTransform):
    """A transform that takes some more last dims together, and so sums its Jacobian over them."""

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__([base_transform], cache_size)
        self.base_transform = self.parts[0]
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.domain = constraints.independent(self.domain, reinterpreted_batch_ndims)
        self.codomain = constraints.independent(self.codomain, reinterpreted_batch_ndims)

    def _parameters(self) -> tuple[object, ...]:
        return self.base_transform, self.reinterpreted_batch_ndims


if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)

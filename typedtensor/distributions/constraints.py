"""Sets of values: those that a parameter may have, and those that a distribution gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from typedtensor import linalg
from typedtensor._advice import missing_name
from typedtensor._limits import finfo
from typedtensor._ops.shape import joining
from typedtensor._tensor.tensor import Tensor

__all__ = [
    "Constraint",
    "boolean",
    "cat",
    "corr_cholesky",
    "dependent",
    "dependent_property",
    "greater_than",
    "greater_than_eq",
    "half_open_interval",
    "independent",
    "integer_interval",
    "interval",
    "is_dependent",
    "less_than",
    "lower_cholesky",
    "lower_triangular",
    "multinomial",
    "nonnegative",
    "nonnegative_integer",
    "one_hot",
    "positive",
    "positive_definite",
    "positive_integer",
    "positive_semidefinite",
    "real",
    "real_vector",
    "simplex",
    "square",
    "stack",
    "symmetric",
    "unit_interval",
]


class Constraint:
    """A set of values. A subclass defines `check`."""

    is_discrete: bool = False
    event_dim: int = 0
    """How many of a tensor's last dims make one value."""

    def check(self, value: Tensor) -> Tensor:
        """Whether each value is in the set."""
        raise NotImplementedError(f"{type(self).__name__} has no check method")


@dataclass(eq=False, repr=False)
class _Interval(Constraint):
    """The numbers between two bounds, of which either may be missing."""

    lower_bound: Tensor | float | None = None
    upper_bound: Tensor | float | None = None
    _: KW_ONLY
    has_lower: bool = True  # whether the bound itself is in the set
    has_upper: bool = True
    is_discrete: bool = False

    def check(self, value: Tensor) -> Tensor:
        lower, upper = self.lower_bound, self.upper_bound
        inside = value == (
            value.floor() if self.is_discrete and value.is_floating_point() else value
        )
        if lower is not None:
            inside = inside & (value >= lower if self.has_lower else value > lower)
        if upper is not None:
            inside = inside & (value <= upper if self.has_upper else value < upper)
        return inside

    def __repr__(self) -> str:
        limits = [
            f"{words} {bound}"
            for words, bound in (
                ("at least" if self.has_lower else "above", self.lower_bound),
                ("at most" if self.has_upper else "below", self.upper_bound),
            )
            if bound is not None
        ]
        kind = "whole numbers" if self.is_discrete else "numbers"
        return f"{kind} that are {' and '.join(limits) or 'not NaN'}"


@dataclass(eq=False, repr=False)
class _Described(Constraint):
    """The values that pass a test."""

    description: str
    test: Callable[[Tensor], Tensor]
    event_dim: int = 0
    is_discrete: bool = False

    def check(self, value: Tensor) -> Tensor:
        return self.test(value)

    def __repr__(self) -> str:
        return self.description


class independent(Constraint):  # noqa: N801 - PyTorch's name
    """Blocks of some more dims, all of whose values meet another constraint."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.is_discrete = base_constraint.is_discrete
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        """Whether all of each block is in the other set."""
        inside, count = self.base_constraint.check(value), self.reinterpreted_batch_ndims
        return inside.flatten(-count).all(-1) if count else inside

    def __repr__(self) -> str:
        return repr(self.base_constraint)


class cat(Constraint):  # noqa: N801 - PyTorch's name
    """Values whose consecutive parts along a dim each meet a constraint of their own."""

    def __init__(
        self, cseq: Iterable[Constraint], dim: int = 0, lengths: Sequence[int] | None = None
    ) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)
        self.is_discrete = any(each.is_discrete for each in self.cseq)
        self.event_dim = max(each.event_dim for each in self.cseq)

    def check(self, value: Tensor) -> Tensor:
        """Whether each part is in its set."""
        parts = zip(self.cseq, value.split(self.lengths, self.dim), strict=True)
        return joining.cat([each.check(part) for each, part in parts], self.dim)


class stack(Constraint):  # noqa: N801 - PyTorch's name
    """Values whose slices along a dim each meet a constraint of their own."""

    def __init__(self, cseq: Iterable[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.is_discrete = any(each.is_discrete for each in self.cseq)
        inner = max(each.event_dim for each in self.cseq)
        self.event_dim = inner + (dim + inner < 0)

    def check(self, value: Tensor) -> Tensor:
        """Whether each slice is in its set."""
        slices = zip(self.cseq, value.unbind(self.dim), strict=True)
        return joining.stack([each.check(part) for each, part in slices], self.dim)


@dataclass(eq=False, kw_only=True)
class _Dependent(Constraint):
    """A set that other parameters decide. Calling it gives one of which more is known."""

    is_discrete: bool = False
    event_dim: int = 0

    def __call__(self, **known: Any) -> _Dependent:
        return _Dependent(**vars(self) | known)

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("a dependent constraint cannot be checked, as other values decide it")


class dependent_property(property, Constraint):  # noqa: N801 - PyTorch's name
    """A property that gives an instance's constraint, and is `dependent` on the class."""

    def __init__(
        self,
        fn: Callable[[Any], Constraint] | None = None,
        *,
        is_discrete: bool = False,
        event_dim: int = 0,
    ) -> None:
        super().__init__(fn)
        self.is_discrete, self.event_dim = is_discrete, event_dim

    def __call__(self, fn: Callable[[Any], Constraint]) -> dependent_property:
        """Decorate a method, after the options have been given."""
        return dependent_property(fn, is_discrete=self.is_discrete, event_dim=self.event_dim)


def is_dependent(constraint: Constraint) -> bool:
    """Whether other parameters decide a constraint, so that it cannot be checked alone."""
    return isinstance(constraint, _Dependent | dependent_property)


def greater_than(lower_bound: Tensor | float) -> Constraint:
    """The numbers above a bound."""
    return _Interval(lower_bound, has_lower=False)


def greater_than_eq(lower_bound: Tensor | float) -> Constraint:
    """The numbers from a bound up."""
    return _Interval(lower_bound)


def less_than(upper_bound: Tensor | float) -> Constraint:
    """The numbers below a bound."""
    return _Interval(None, upper_bound, has_upper=False)


def interval(lower_bound: Tensor | float, upper_bound: Tensor | float) -> Constraint:
    """The numbers between two bounds, and both of those."""
    return _Interval(lower_bound, upper_bound)


def half_open_interval(lower_bound: Tensor | float, upper_bound: Tensor | float) -> Constraint:
    """`interval`, without its upper bound."""
    return _Interval(lower_bound, upper_bound, has_upper=False)


def integer_interval(lower_bound: Tensor | int, upper_bound: Tensor | int) -> Constraint:
    """The whole numbers of an `interval`."""
    return _Interval(lower_bound, upper_bound, is_discrete=True)


def multinomial(upper_bound: int) -> Constraint:
    """Vectors of counts that add up to no more than a bound."""
    return _Described(
        f"counts that add up to at most {upper_bound}",
        lambda value: (value >= 0).all(-1) & (value.sum(-1) <= upper_bound),
        event_dim=1,
        is_discrete=True,
    )


def _is_simplex(value: Tensor) -> Tensor:
    return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < 1e-6)


def _is_one_hot(value: Tensor) -> Tensor:
    return boolean.check(value).all(-1) & (value.sum(-1) == 1)


def _is_square(value: Tensor) -> Tensor:
    rows, columns = value.shape[-2:]
    return value.new_full(value.shape[:-2], rows == columns).bool()


def _is_symmetric(value: Tensor) -> Tensor:
    if value.shape[-2] != value.shape[-1]:
        return _is_square(value)
    return value.isclose(value.mT, atol=1e-6).flatten(-2).all(-1)


def _is_lower_triangular(value: Tensor) -> Tensor:
    return (value == value.tril()).flatten(-2).all(-1)


def _is_lower_cholesky(value: Tensor) -> Tensor:
    return _is_lower_triangular(value) & (value.diagonal(0, -2, -1) > 0).all(-1)


def _is_corr_cholesky(value: Tensor) -> Tensor:
    tolerance = 10 * value.shape[-1] * finfo(value.dtype).eps
    return _is_lower_cholesky(value) & ((value.detach().norm(dim=-1) - 1).abs() <= tolerance).all(
        -1
    )


def _is_positive_definite(value: Tensor) -> Tensor:
    return _is_symmetric(value) & (linalg.cholesky_ex(value.detach()).info == 0)


def _is_positive_semidefinite(value: Tensor) -> Tensor:
    return _is_symmetric(value) & (linalg.eigvalsh(value.detach()) >= 0).all(-1)


dependent: Final = _Dependent()
real: Final[Constraint] = _Interval()
real_vector: Final[Constraint] = independent(real, 1)
positive: Final = greater_than(0.0)
nonnegative: Final = greater_than_eq(0.0)
unit_interval: Final = interval(0.0, 1.0)
boolean: Final = integer_interval(0, 1)
nonnegative_integer: Final[Constraint] = _Interval(0, is_discrete=True)
positive_integer: Final[Constraint] = _Interval(1, is_discrete=True)
simplex: Final[Constraint] = _Described("vectors of shares that add up to 1", _is_simplex, 1)
one_hot: Final[Constraint] = _Described("vectors of zeros and a single 1", _is_one_hot, 1, True)
lower_cholesky: Final[Constraint] = _Described(
    "lower triangular matrices with a positive diagonal", _is_lower_cholesky, 2
)
positive_definite: Final[Constraint] = _Described(
    "symmetric positive definite matrices", _is_positive_definite, 2
)
positive_semidefinite: Final[Constraint] = _Described(
    "symmetric positive semidefinite matrices", _is_positive_semidefinite, 2
)
square: Final[Constraint] = _Described("square matrices", _is_square, 2)
symmetric: Final[Constraint] = _Described("symmetric matrices", _is_symmetric, 2)
lower_triangular: Final[Constraint] = _Described(
    "lower triangular matrices", _is_lower_triangular, 2
)
corr_cholesky: Final[Constraint] = _Described(
    "Cholesky factors of correlation matrices", _is_corr_cholesky, 2
)


if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)

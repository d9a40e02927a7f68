"""The base of all distributions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NoReturn, Self

from typing_extensions import TypeVar

from typedtensor._graph.modes import no_grad
from typedtensor._rules import distributions as rules
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.spec import Spec
from typedtensor._size import Size
from typedtensor._tensor.inference import infer, naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions.constraints import Constraint, is_dependent
from typedtensor.distributions.utils import lazy_property

__all__ = ["Distribution"]

# The plugin fills in these, and `D`, by their names.
Batch = TypeVar("Batch", default=Any, covariant=True)
Event = TypeVar("Event", default=Any, covariant=True)
Value = TypeVar("Value", bound=DType, default=Any)


class Distribution(Generic[D, Batch, Event, Value]):
    """A batch of probability distributions.

    `D` is the dtype of its parameters, and `Value` that of its samples. One sample has the shape
    `Batch` and then `Event`, and has a probability for each element of `Batch`. A subclass defines
    `sample` or `rsample`, `log_prob`, and whichever of the other members it can.
    """

    has_rsample: bool = False
    """Whether gradients can flow through its samples."""
    has_enumerate_support: bool = False
    _validate_args: bool = __debug__

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            for name, constraint in self.arg_constraints.items():
                is_lazy = isinstance(getattr(type(self), name, None), lazy_property)
                if not is_dependent(constraint) and (name in vars(self) or not is_lazy):
                    self._require(constraint, getattr(self, name), name)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check their parameters and values, unless told otherwise."""
        if not isinstance(value, bool):
            raise ValueError(f"set_default_validate_args needs True or False, got {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """The shape over which the parameters vary."""
        return Size(self._batch_shape)

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one distribution of the batch."""
        return Size(self._event_shape)

    @property
    def arg_constraints(self) -> Mapping[str, Constraint]:
        """The values that each parameter may have."""
        return {}

    @property
    def support(self) -> Constraint:
        """The values that it can give."""
        self._lacks("support")

    @property
    def mean(self) -> Tensor[D]:
        """The expected value."""
        return self._mean()

    @property
    def mode(self) -> Tensor[Value]:
        """The likeliest value."""
        return self._mode()

    @property
    def variance(self) -> Tensor[D]:
        """The variance of each element."""
        return self._variance()

    @property
    def stddev(self) -> Tensor[D]:
        """The root of the variance."""
        return self._stddev()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor[Value]:
        """Draws with no gradient, whose shape is `sample_shape`, the batch's and the event's."""
        with no_grad():
            return self._sample(self._sizes("sample", sample_shape))

    def sample_n(self, n: int) -> Tensor[Value]:
        """The older spelling of `sample((n,))`."""
        return self.sample((n,))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor[Value]:
        """`sample`, as a function of the parameters that gradients flow through."""
        if not self.has_rsample:
            self._lacks("rsample")
        return self._rsample(self._sizes("rsample", sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the probability, of each event in `value`."""
        return self._log_prob(self._accepted("log_prob", value))

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw that is no more than `value`."""
        return self._cdf(self._accepted("cdf", value))

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        return self._icdf(self._accepted("icdf", value, is_event=False))

    def entropy(self) -> Tensor[D, Batch]:
        """The entropy of each distribution, in nats."""
        return self._entropy()

    def perplexity(self) -> Tensor[D, Batch]:
        """The exponential of the entropy."""
        perplexity: Tensor = self.entropy().exp()
        return perplexity

    def enumerate_support(self, expand: bool = True) -> Tensor[Value]:
        """Every possible value along a first dim. Unless `expand`, the batch's dims have size 1."""
        if not self.has_enumerate_support:
            self._lacks("enumerate_support")
        values, batch, event = self._every_value(), self.batch_shape, self.event_shape
        values = values.reshape(len(values), *[1] * len(batch), *event)
        return values.expand(len(values), *batch, *event) if expand else values

    def expand(
        self, batch_shape: Sequence[int], _instance: Any = None
    ) -> Distribution[D, Any, Event, Value]:
        """The same distribution with a larger batch shape. Its parameters are not copied."""
        with naming("expand"):
            shape = infer(rules.expand, self._law(), tuple(batch_shape))[0].shape
        new = self._get_checked_instance(type(self), _instance)
        vars(new).update(vars(self) | vars(new) | self._expanded(shape), _batch_shape=shape)
        return new

    def __repr__(self) -> str:
        given = [(name, vars(self)[name]) for name in self.arg_constraints if name in vars(self)]
        shown = [f"{name}: {getattr(each, 'shape', each)}" for name, each in given]
        return f"{type(self).__name__}({', '.join(shown)})"

    # Subclasses that were written for PyTorch call these three.

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> tuple[int, ...]:
        return (*sample_shape, *self.batch_shape, *self.event_shape)

    def _validate_sample(self, value: Tensor) -> None:
        infer(rules.log_prob, self._law(), value)
        try:
            support = self.support
        except NotImplementedError:
            return
        self._require(support, value, "value")

    def _get_checked_instance(self, cls: type, _instance: Self | None = None) -> Self:
        return object.__new__(type(self)) if _instance is None else _instance

    def _law(self) -> rules.Law:
        """Itself as the rules take it. At run time they are asked only about shapes."""
        return Spec(dtypes.float32, self._batch_shape), Spec(dtypes.float32, self._event_shape)

    def _built_by(self, rule: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with naming(type(self).__name__):
            return infer(rule, *args, **kwargs)

    def _sizes(self, caller: str, sample_shape: Sequence[int]) -> tuple[int, ...]:
        if not isinstance(sample_shape, Sequence):
            raise TypeError(f"{caller} needs a tuple of sizes, got {sample_shape!r}")
        with naming(caller):
            shape: tuple[int, ...] = infer(rules.sample, self._law(), tuple(sample_shape)).shape
        return shape[: len(sample_shape)]

    def _accepted(self, caller: str, value: Tensor, *, is_event: bool = True) -> Tensor:
        """A value that has been checked, in the dtype in which it is scored."""
        if not isinstance(value, Tensor):
            raise TypeError(f"{caller} needs a tensor, got {type(value).__name__}")
        with naming(caller):
            infer(rules.log_prob, self._law(), value)
            if is_event and self._validate_args:
                self._validate_sample(value)
        return value

    def _require(self, constraint: Constraint, value: Tensor | float, name: str) -> None:
        if not isinstance(value, Tensor):
            return
        inside = constraint.check(value.detach())._whole()  # under vmap, of every sample
        if not inside.all():
            culprits = value._whole().detach()
            culprits = (
                culprits[~inside] if culprits.shape[: inside.ndim] == inside.shape else culprits
            )
            raise ValueError(
                f"{type(self).__name__} needs {constraint} as its {name}, got {culprits}"
            )

    def _require_distribution(self, part: object) -> None:
        if not isinstance(part, Distribution):
            raise TypeError(
                f"{type(self).__name__} needs a distribution, got {type(part).__name__}"
            )

    def _lacks(self, member: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} has no {member}")

    # What the public members do once their arguments are checked.

    def _mean(self) -> Tensor:
        self._lacks("mean")

    def _mode(self) -> Tensor:
        self._lacks("mode")

    def _variance(self) -> Tensor:
        self._lacks("variance")

    def _stddev(self) -> Tensor:
        return self.variance.sqrt()

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self.rsample(sample_shape)

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        self._lacks("rsample")

    def _log_prob(self, value: Tensor) -> Tensor:
        self._lacks("log_prob")

    def _cdf(self, value: Tensor) -> Tensor:
        self._lacks("cdf")

    def _icdf(self, value: Tensor) -> Tensor:
        self._lacks("icdf")

    def _entropy(self) -> Tensor:
        self._lacks("entropy")

    def _every_value(self) -> Tensor:
        self._lacks("enumerate_support")

    def _expanded(self, batch_shape: tuple[int, ...]) -> dict[str, Any]:
        """The attributes that change with the batch shape."""
        self._lacks("expand")

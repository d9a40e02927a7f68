"""Sizes that remember how they were computed, and a log of where Python acts on their values."""

from __future__ import annotations

import itertools
import math
import operator
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._tensor.inference import infer
from typedtensor.onnx._errors import ExportError, Place, current_place, is_asked_by_user, refusal
from typedtensor.onnx._showing import is_only_shown

# Orders decisions and nodes in time, so that a difference in a graph can be put down to its cause.
clock = itertools.count()

ACTS_ON_DATA: Final = "cannot export Python code that acts on a size which a tensor's values decide"


@dataclass(frozen=True, eq=False)
class Decision:
    """Python has compared a size, or taken it as a plain number. The graph knows nothing of it."""

    outcome: Size
    place: Place | None = field(default_factory=current_place)
    time: int = field(default_factory=clock.__next__)
    is_the_users: bool = field(default_factory=lambda: is_asked_by_user(__name__))

    @property
    def lets_go(self) -> bool:
        """Whether the user's code got a plain number, of which tracing hears no more."""
        return self.is_the_users and not isinstance(self.outcome.number, bool)


@dataclass
class Log:
    """The decisions of one run, and its refusal, kept in case the model swallows that."""

    decisions: list[Decision] = field(default_factory=list)
    failure: ExportError | None = None
    # Dims that were sliced at a fixed bound, each with that bound.
    clipped: list[tuple[int, int]] = field(default_factory=list)

    def note_a_write(self) -> None:
        """Have the run tried on both sides of each fixed bound.

        Whether a slice is all of its base decides whether `reshape` and `contiguous` copy it, and
        so where a write lands.
        """
        for size, bound in self.clipped:
            outcome = _derived(operator.gt, size, bound)
            self.decisions.append(Decision(outcome, is_the_users=False))
        self.clipped.clear()

    def refusing(self, problem: str) -> ExportError:
        """An error about the line that is running."""
        self.failure = refusal(problem, current_place())
        return self.failure


class _Current(threading.local):
    log: Log | None = None


_current = _Current()


@contextmanager
def logging_to(log: Log) -> Iterator[None]:
    """Note this thread's decisions for a while."""
    _current.log = log
    try:
        yield
    finally:
        _current.log = None


def note_a_slice(size: int, key: slice) -> None:
    """Tell this thread's log of a slice that is the whole of a dim only at some of its sizes."""
    if _current.log is not None and isinstance(size, Size) and not size.from_data:
        reaches = [-key.start if type(key.start) is int else 0, key.stop]
        _current.log.clipped += [(size, each) for each in reaches if type(each) is int and each > 0]


def is_in_onnx_export() -> bool:
    """Whether `export` is tracing a model in this thread."""
    return _current.log is not None


def _derived(function: Callable[..., Any], *operands: Any) -> Any:
    if not all(isinstance(each, int | float) for each in operands):
        return NotImplemented  # a tensor's reflected operator takes over
    from_data = any(isinstance(each, Size) and each.from_data for each in operands)
    return Size(function(*map(plain, operands)), function, operands, from_data)


def _arithmetic(function: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
    neutral = {operator.add: 0, operator.mul: 1}.get(function)

    def method(self: Size, *others: Any) -> Any:
        if others and type(others[0]) is int and others[0] == neutral:
            return self
        return _derived(function, *((*others, self) if reflected else (self, *others)))

    return method


def _decision(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Size, *others: Any) -> Any:
        outcome = _derived(function, self, *others)
        if outcome is NotImplemented:
            return outcome
        if (log := _current.log) is not None and not is_only_shown():
            if outcome.from_data:
                raise log.refusing(ACTS_ON_DATA)
            log.decisions.append(Decision(outcome))
        return outcome.number

    return method


class Size:
    """A dim of a traced tensor, or a number computed from some.

    It passes `isinstance(size, int)` and yet is no subclass of int: `range` and its like read a
    subclass's value without asking, whereas they must ask this, and so are logged.
    """

    __slots__ = ("from_data", "function", "number", "operands")

    def __init__(
        self,
        number: float,
        function: Callable[..., Any] | None,
        operands: tuple[Any, ...],
        from_data: bool,
    ) -> None:
        self.number = number
        # A dim has no function, and its operands are its tensor's value and its position.
        self.function, self.operands = function, operands
        self.from_data = from_data

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.number)

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, reflected=True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, reflected=True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, reflected=True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, reflected=True)
    __pow__, __rpow__ = _arithmetic(operator.pow), _arithmetic(operator.pow, reflected=True)
    __truediv__ = _arithmetic(operator.truediv)
    __rtruediv__ = _arithmetic(operator.truediv, reflected=True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, reflected=True)
    __neg__, __abs__ = _arithmetic(operator.neg), _arithmetic(abs)
    __floor__, __ceil__ = _arithmetic(math.floor), _arithmetic(math.ceil)

    __eq__, __ne__ = _decision(operator.eq), _decision(operator.ne)
    __lt__, __le__ = _decision(operator.lt), _decision(operator.le)
    __gt__, __ge__ = _decision(operator.gt), _decision(operator.ge)
    __bool__, __int__, __float__ = _decision(bool), _decision(int), _decision(float)
    __index__, __round__ = _decision(operator.index), _decision(round)
    __and__ = __rand__ = _decision(operator.and_)
    __or__ = __ror__ = _decision(operator.or_)
    __xor__ = __rxor__ = _decision(operator.xor)
    __lshift__, __rshift__ = _decision(operator.lshift), _decision(operator.rshift)
    __rlshift__ = _decision(lambda count, number: number << count)
    __rrshift__ = _decision(lambda count, number: number >> count)
    __trunc__, __invert__ = _decision(math.trunc), _decision(operator.invert)
    is_integer = _decision(lambda number: float(number).is_integer())

    def __hash__(self) -> int:
        if sys._getframe(1).f_globals is infer.__globals__:
            raise TypeError("the rules' cache serves every thread, and must not keep a run's sizes")
        return hash(self._let_go())

    def __getattr__(self, name: str) -> Any:
        """The rest of what a number has, such as `bit_length`."""
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        return getattr(self._let_go(), name)

    def __pos__(self) -> Size:
        return self

    def __divmod__(self, other: float) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: float) -> tuple[Any, Any]:
        return other // self, other % self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._let_go(), dtype)

    def __format__(self, spec: str) -> str:
        # The library makes text of a size only to explain an error.
        return format(self._let_go() if is_asked_by_user(__name__) else self.number, spec)

    def __repr__(self) -> str:
        return format(self)

    def __reduce_ex__(self, _: object) -> tuple[type, tuple[float]]:
        return type(self.number), (self._let_go(),)

    def __deepcopy__(self, _: object) -> Size:
        return self

    def _let_go(self) -> float:
        return int(self) if isinstance(self, int) else float(self)


def plain(number: Any) -> Any:
    """A size's number in this run, taken without a decision. Anything else is left as it is."""
    return number.number if isinstance(number, Size) else number


def _sources(number: object) -> list[Size]:
    if not isinstance(number, Size):
        return []
    if number.function is None:
        return [number]
    return [dim for operand in number.operands for dim in _sources(operand)]


def dims_in(number: object) -> list[int]:
    """The dims that a number was computed from, as they were in its run."""
    return [int(dim.number) for dim in _sources(number)]


def positions_of(number: object) -> list[int]:
    """Where each of those dims is in its tensor's shape."""
    return [dim.operands[1] for dim in _sources(number)]


def recomputed(number: object, next_dim: Callable[[], int]) -> Any:
    """What a number would be with other dims, supplied in the order of `dims_in`."""
    if not isinstance(number, Size):
        return number
    if number.function is None:
        return next_dim()
    return number.function(*[recomputed(operand, next_dim) for operand in number.operands])

"""`@op`, and the way of a call from the user to the op's body."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import wraps
from types import EllipsisType, NoneType
from typing import Any, Final, TypeVar, cast

import numpy as np

from typedtensor._rules.errors import OpError
from typedtensor._rules.memory import NEVER, Viewing, Writes
from typedtensor._tensor import placement, result_layouts, spellings
from typedtensor._tensor.base import Tensor, tensors_have
from typedtensor._tensor.context import contexts_for, current_op, numpy_context
from typedtensor._tensor.layout.disguise import held_still
from typedtensor._tensor.observers import Call, is_observed, observed, observers
from typedtensor._tensor.registry import (
    NO_TRAITS,
    READS_VALUES,
    WRITES_INPUT,
    Op,
    Rule,
    Trait,
    register,
)
from typedtensor._tensor.views import with_immutables

_Function = TypeVar("_Function", bound=Callable[..., Any])


def op(
    rule: Rule | None,
    traits: Trait = NO_TRAITS,
    *,
    names: str = "",
    layout: result_layouts.Layout = result_layouts.row_major,
    view: Viewing = NEVER,
    writes: Writes | None = None,
    anywhere: str | None = None,
    indices: str | None = None,
    as_operator: Callable[[Any], Any] | None = None,
) -> Callable[[_Function], _Function]:
    """Make a function an op. `Op` explains the arguments; `names` are separated by spaces."""

    def define(function: _Function) -> _Function:
        options = (tuple(names.split()), layout, view, writes, anywhere, indices, as_operator)
        definition = register(Op(function.__name__, function, rule, traits, *options))
        return cast("_Function", _dispatching(definition))

    return define


def inner_op(
    rule: Rule, traits: Trait = NO_TRAITS, *, writes: Writes | None = None
) -> Callable[[_Function], _Function]:
    """`op`, for a step that only ops and gradients call, by position and with what is known to fit.

    While nobody watches, calling it is calling its body, in numpy's settings for ops.
    """

    def define(function: _Function) -> _Function:
        dispatched = op(rule, traits, layout=result_layouts.as_made, writes=writes)(function)

        @wraps(dispatched)
        def run(*args: Any) -> Any:
            if observers and is_observed():
                return dispatched(*args)
            if current_op.get(None) is None:  # as in a backward pass, which no op surrounds
                return numpy_context.copy().run(function, *args)
            return function(*args)

        return cast("_Function", run)

    return define


def checked_by(rule: Rule) -> Callable[[_Function], _Function]:
    """Have mypy check a function's calls by a rule, though they do not pass through `op`."""

    def define(function: _Function) -> _Function:
        register(Op(function.__name__, function, rule))
        return function

    return define


def op_of(function: Callable[..., Any]) -> Op:
    """The op behind a function that `op` has made."""
    found: Op = vars(function)["op"]
    return found


# What may keep a call from going straight to the op's body. These are bits, for speed.
_NUMPY_BOOL, _NO_DIMS, _ON_A_GPU, _STRIDED, _IMMUTABLE = 1, 2, 4, 8, 16
_INERT: Final = frozenset({bool, int, float, str, slice, EllipsisType, NoneType})
_INERT_IN_A_LIST: Final = _INERT | {list, tuple}
_ndarray: Final = np.ndarray


def _survey(values: Iterable[Any]) -> int:
    found = 0
    for value in values:
        if isinstance(value, Tensor):
            array = value._array
            if value._strides is not None:
                found |= _STRIDED
            if type(array) is not _ndarray:
                found |= _ON_A_GPU
            if not array.ndim:  # it may stand for a number
                found |= _NO_DIMS
            if value._storage is not None and value._storage.is_frozen:
                found |= _IMMUTABLE
        elif (kind := type(value)) in _INERT:
            pass
        elif kind is np.bool_:
            found |= _NUMPY_BOOL
        elif isinstance(value, (tuple, list)) and not _INERT_IN_A_LIST.issuperset(map(type, value)):
            found |= _survey([each for each in value if not isinstance(each, (tuple, list))])
    return found


def _spread(args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """A call's arguments, with the items of a list in its place."""
    values: list[Any] = []
    for value in (*args, *kwargs.values()) if kwargs else args:
        if isinstance(value, (tuple, list)):
            values += value
        else:
            values.append(value)
    return values


def _with_its_target_held(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def write(*args: Any, **kwargs: Any) -> Any:
        target = args[0] if args else kwargs.get("input")
        with held_still(target) if isinstance(target, Tensor) else nullcontext():
            return function(*args, **kwargs)

    return write


def _dispatching(op: Op) -> Callable[..., Any]:
    """The function that users call."""
    name, function, layout, fresh_context = op.name, op.function, op.layout, contexts_for(op.name)
    if WRITES_INPUT in op.traits:
        function = _with_its_target_held(function)
    has_no_layout = layout is result_layouts.as_made or op.traits & (WRITES_INPUT | READS_VALUES)
    concerns = _ON_A_GPU if has_no_layout else _ON_A_GPU | _STRIDED

    def carry_out(args: tuple[Any, ...], kwargs: dict[str, Any], found: int) -> Any:
        if found & _ON_A_GPU:
            call, on_its_device = placement.placed(Call(op, args, kwargs), _spread(args, kwargs))
            with on_its_device:
                returned = fresh_context().run(function, *call.args, **call.kwargs)
        else:
            returned = fresh_context().run(function, *args, **kwargs)
        if found & _STRIDED:
            result_layouts.apply(layout, returned, _spread(args, kwargs))
        return returned

    def for_observer(call: Call) -> Any:
        found = _survey(call.args) | _survey(call.kwargs.values())
        return carry_out(call.args, call.kwargs, found & concerns)

    def watched_or_not(call: Call) -> Any:
        return observed(call, for_observer) if observers else for_observer(call)

    @wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            found = _survey(args)
            if not (found or kwargs or observers):
                match args:  # passing `*args` on would double the cost of this call
                    case (first,):
                        return fresh_context().run(function, first)
                    case (first, second):
                        return fresh_context().run(function, first, second)
                    case (first, second, third):
                        return fresh_context().run(function, first, second, third)
                return fresh_context().run(function, *args)
            if kwargs:
                found |= _survey(kwargs.values())
                if not spellings.OTHER_KEYWORDS.isdisjoint(kwargs):
                    if "out" in kwargs:
                        return spellings.copied_into(kwargs.pop("out"), run(*args, **kwargs))
                    args, kwargs = spellings.with_our_keywords(op, args, kwargs)
            if found & _NUMPY_BOOL:
                args, kwargs = spellings.with_plain_bools(args, kwargs)
            if found & _NO_DIMS:
                args, kwargs = spellings.with_plain_numbers(op, args, kwargs)
            if found & _IMMUTABLE:
                return with_immutables(Call(op, args, kwargs), watched_or_not)
            if observers and is_observed():
                return observed(Call(op, args, kwargs), for_observer)
            return carry_out(args, kwargs, found & concerns)
        except OpError as error:
            error.op = name  # the outermost op is the one that the user wrote
            raise
        except AttributeError as error:
            refuse_if_not_a_tensor(name, error, args)
            raise
        except TypeError:  # respelt only now, so that other calls pay nothing for it
            if kwargs or not (respelt := spellings.with_its_factor_named(op, args)):
                raise
        return run(*respelt[0], **respelt[1])

    vars(run)["op"] = op
    return run


def refuse_if_not_a_tensor(name: str, error: AttributeError, args: Iterable[object]) -> None:
    """Explain an error that came of taking one of `args` for a tensor."""
    culprit = error.obj
    is_argument = any(each is culprit for each in args) and not isinstance(culprit, Tensor)
    if is_argument and tensors_have(error.name or ""):
        raise TypeError(f"{name} needs a tensor, got {type(culprit).__name__}") from None

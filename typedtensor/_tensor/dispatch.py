"""The one point that every op passes, and the bridge from tensors to rules."""

import contextvars
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial, wraps
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from typedtensor._backend import cpu
from typedtensor._rules.errors import OpError
from typedtensor._rules.spec import Spec
from typedtensor._tensor.base import Tensor, tensors_have
from typedtensor._tensor.spellings import respelled

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Call(NamedTuple):
    """An op and its arguments, as an observer sees them."""

    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


# An observer is given each call and a way to carry it out, and returns the result. It sees the
# ops that an op is composed of too, and those of every thread.
Observer: TypeAlias = Callable[[Call, Callable[[Call], Any]], Any]
observers: list[Observer] = []

current_op: contextvars.ContextVar[str] = contextvars.ContextVar("current_op", default="an op")

# numpy keeps its settings in context variables. Ops run in copies of this context, which silences
# its warnings for them alone, and for a tenth of what `np.errstate` costs. It also has their
# arrays, but not the user's, come from the buffer cache.
numpy_context = contextvars.Context()
numpy_context.run(np.seterr, all="ignore")
numpy_context.run(cpu.allocate_from_cache)


def contexts_for(name: str) -> Callable[[], contextvars.Context]:
    """What gives each call of an op a context to run in."""
    context = numpy_context.copy()
    context.run(current_op.set, name)
    return context.copy


def op(function: _Function) -> _Function:
    """Make a function an op: observed, named in its errors, and free of numpy's warnings."""
    name = function.__name__
    fresh_context = contexts_for(name)

    def carry_out(call: Call) -> Any:
        return fresh_context().run(function, *call.args, **call.kwargs)

    @wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            if observers:
                return observed(Call(name, function, args, kwargs), carry_out)
            match None if kwargs else args:  # passing `*args` on would double the cost of this call
                case (first,):
                    return fresh_context().run(function, first)
                case (first, second):
                    return fresh_context().run(function, first, second)
                case (first, second, third):
                    return fresh_context().run(function, first, second, third)
            return fresh_context().run(function, *args, **kwargs)
        except OpError as error:
            error.op = name  # the outermost op is the one that the user wrote
            raise
        except AttributeError as error:
            refuse_if_not_a_tensor(name, error, args)
            raise
        except TypeError:  # ops check their arguments before they write or draw anything
            if (again := respelled(function, args, kwargs)) is None:
                raise
        return run(*again[0], **again[1])

    return cast("_Function", run)


def refuse_if_not_a_tensor(name: str, error: AttributeError, args: Iterable[object]) -> None:
    """Explain an error that came of taking one of `args` for a tensor."""
    culprit = error.obj
    is_argument = any(each is culprit for each in args) and not isinstance(culprit, Tensor)
    if is_argument and tensors_have(error.name or ""):
        raise TypeError(f"{name} needs a tensor, got {type(culprit).__name__}") from None


def observed(call: Call, carry_out: Callable[[Call], Any]) -> Any:
    """Pass a call through every observer."""
    for observer in tuple(observers):
        carry_out = partial(_through, observer, carry_out)
    return carry_out(call)


def _through(observer: Observer, carry_out: Callable[[Call], Any], call: Call) -> Any:
    return observer(call, carry_out)


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Show every op to `observer` for a while."""
    observers.append(observer)
    try:
        yield
    finally:
        observers.remove(observer)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Name the errors of something that asks a rule and is not an op, such as a constructor."""
    try:
        yield
    except OpError as error:
        error.op = name
        raise


def describe(value: Any) -> Any:
    """What a rule sees of a value: a Spec for a tensor, and a tuple for a list."""
    if isinstance(value, Tensor):
        return Spec(value._dtype, value._array.shape)
    return tuple(map(describe, value)) if type(value) is tuple or isinstance(value, list) else value


def _outline(head: object, values: Iterable[Any]) -> tuple[object, ...]:
    """A key that tells apart all that a rule could: 1 from 1.0 and True, at any depth."""
    parts = [head]
    for value in values:
        if isinstance(value, Tensor):
            value = value._dtype, value._array.shape
        elif (kind := type(value)) is tuple or kind is list:
            value = _outline(kind, value)
        elif kind is not int and value is not None:
            value = kind, value
        parts.append(value)
    return tuple(parts)


@lru_cache(maxsize=8192)
def _remembered(question: tuple[object, ...]) -> list[Any]:
    """Where the answer to a question is kept: a list that is empty until it has been asked."""
    return []


def infer(rule: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Ask a rule, or one of the rules' helpers, about real tensors. Raises what the rule raises."""
    key = _outline((rule, *kwargs), (*args, *kwargs.values())) if kwargs else _outline(rule, args)
    try:
        answer = _remembered(key)
    except TypeError:  # an argument cannot be hashed
        answer = []
    if not answer:
        answer.append(_ask(rule, args, kwargs))
    return answer[0]


def _ask(rule: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return rule(*describe(args), **{key: describe(each) for key, each in kwargs.items()})
    except AttributeError as error:
        if not hasattr(Spec, error.name or ""):
            raise
        wish = f"{name} needs" if (name := current_op.get(None)) else "expected"
        complaint = f"{wish} a tensor, got {type(error.obj).__name__}"
    except TypeError as error:
        if not str(error).endswith("got tuple"):
            raise
        complaint = str(error)
    if list in map(type, args):  # which the rule saw as a tuple
        complaint = complaint.replace("got tuple", "got list; convert it with tt.tensor")
    raise TypeError(complaint)

"""Asking a rule about real tensors."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from typedtensor._rules.errors import OpError
from typedtensor._rules.slices import Slice
from typedtensor._rules.spec import Spec
from typedtensor._size import Size
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.context import current_op


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Name the errors of something that asks a rule and is not an op, such as a constructor."""
    try:
        yield
    except OpError as error:
        error.op = name
        raise


def describe(value: Any) -> Any:
    """What a rule sees of a value: a Spec for a tensor, a Slice for a slice, a tuple for a list."""
    if isinstance(value, Tensor):
        return Spec(value._dtype, value._array.shape)
    if type(value) is slice:
        return Slice(value.start, value.stop, value.step)
    is_sequence = type(value) in (tuple, Size) or isinstance(value, list)
    return tuple(map(describe, value)) if is_sequence else value


def _outline(head: object, values: Iterable[Any]) -> tuple[object, ...]:
    """A key that tells apart all that a rule could: 1 from 1.0 and True, at any depth."""
    parts = [head]
    for value in values:
        if isinstance(value, Tensor):
            value = value._dtype, value._array.shape
        elif (kind := type(value)) is tuple or kind is list or kind is Size:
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

"""The other ways in which PyTorch lets an argument be written."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from typedtensor._rules import memory
from typedtensor._rules.dtypes import show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.registry import Op

_Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]

_NUMPY_KEYWORDS: Final = {"axis": "dim", "keepdims": "keepdim"}
OTHER_KEYWORDS: Final = frozenset({*_NUMPY_KEYWORDS, "size", "out"})


def with_our_keywords(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Arguments:
    """A call with `dim` for `axis`, `keepdim` for `keepdims`, and `size=` moved into `*size`."""
    parameters, kwargs = op.signature.parameters, dict(kwargs)
    for theirs, ours in _NUMPY_KEYWORDS.items():
        if theirs in kwargs and ours in parameters and ours not in kwargs:
            kwargs[ours] = kwargs.pop(theirs)
    if "size" in kwargs and len(args) < len(parameters):
        following = list(parameters.values())[len(args)]
        if following.kind is following.VAR_POSITIONAL and following.name in ("size", "shape"):
            args = (*args, kwargs.pop("size"))
    return args, kwargs


# For the ops that once took their factor before their tensors: its keyword, and how many follow.
_FACTORS: Final = {
    "add": ("alpha", 1),
    "sub": ("alpha", 1),
    "addcmul": ("value", 2),
    "addcdiv": ("value", 2),
}


def with_its_factor_named(op: Op, args: tuple[Any, ...]) -> _Arguments | None:
    """`x.add(y, alpha=2)` for the older `x.add(2, y)` and its like, and None for any other call."""
    keyword, count = _FACTORS.get(op.plain.name, ("", 0))
    if not keyword or len(args) != count + 2 or not isinstance(args[2], Tensor):
        return None
    return (args[0], *args[2:]), {keyword: args[1]}


def copied_into(out: Any, result: Any) -> Any:
    """An op's result, or each of several, in the tensors that `out=` gave."""
    if out is None:
        return result
    if isinstance(result, tuple) and isinstance(out, tuple | list) and len(out) == len(result):
        for each in out:  # before the first is written
            _require_mutable(each)
        return tuple.__new__(type(result), map(copied_into, out, result))
    if not (isinstance(out, Tensor) and isinstance(result, Tensor)):
        raise TypeError(f"out needs a tensor for each result, got {type(out).__name__}")
    _require_mutable(out)
    if out.dtype is not result.dtype:
        raise DTypeError(f"needs out of {show_dtype(result.dtype)}, got {show_dtype(out.dtype)}")
    if out.shape != result.shape:
        raise ShapeError(
            f"needs out of shape {result.shape}, got {out.shape}; a tensor's shape never changes"
        )
    return out.copy_(result)


def _require_mutable(out: object) -> None:
    if isinstance(out, Tensor) and out._is_immutable:
        raise memory.refusal("out")


class _Numbers(NamedTuple):
    """The parameters of an op that take numbers, and no tensors."""

    names: frozenset[str]
    positions: frozenset[int]
    from_position: float  # where a `*sizes` starts


def with_plain_bools(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Arguments:
    """A call with Python's bools for numpy's."""
    return _mapped(_as_bool, args), {name: _mapped(_as_bool, each) for name, each in kwargs.items()}


def with_plain_numbers(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Arguments:
    """A call with the number in each tensor with no dims that stands where a number should."""
    names, positions, from_position = _numbers_of(op)
    for position, value in enumerate(args):
        if (position in positions or position >= from_position) and type(value) is not int:
            args = (*args[:position], _mapped(_as_number, value), *args[position + 1 :])
    for name in names.intersection(kwargs) if kwargs else ():
        kwargs = kwargs | {name: _mapped(_as_number, kwargs[name])}
    return args, kwargs


@cache
def _numbers_of(op: Op) -> _Numbers:
    hints, parameters = get_type_hints(op.function), op.signature.parameters.values()
    names = frozenset(each.name for each in parameters if _takes_only_numbers(hints[each.name]))
    kinds = {place: each.kind for place, each in enumerate(parameters) if each.name in names}
    return _Numbers(
        names,
        frozenset(place for place, kind in kinds.items() if kind < Parameter.VAR_POSITIONAL),
        next((place for place, kind in kinds.items() if kind is Parameter.VAR_POSITIONAL), np.inf),
    )


def _takes_only_numbers(annotation: Any) -> bool:
    kinds = _classes_in(annotation)
    takes_tensors = any(issubclass(kind, Tensor) for kind in kinds)
    return not takes_tensors and not kinds.isdisjoint((bool, int, float, complex))


def _classes_in(annotation: Any) -> set[type]:
    if isinstance(annotation, TypeVar):
        return _classes_in(annotation.__bound__)
    kind = get_origin(annotation) or annotation
    own = {kind} if isinstance(kind, type) else {type(kind)}  # as for the values of a Literal
    return own.union(*map(_classes_in, get_args(annotation)))


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is tuple or type(value) is list:
        return type(value)([_mapped(function, each) for each in value])
    return function(value)


def _as_bool(value: Any) -> Any:
    return bool(value) if isinstance(value, np.bool_) else value


def _as_number(value: Any) -> Any:
    is_number = isinstance(value, Tensor) and not value.ndim and not value.requires_grad
    return value.item() if is_number else value

"""The other ways in which PyTorch lets an argument be written.

They are looked for only once a call has failed, so the usual spellings pay nothing for them.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, Final, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from typedtensor._tensor.base import Tensor

_NUMPY_KEYWORDS: Final = {"axis": "dim", "keepdims": "keepdim"}


def respelled(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    """A call's arguments as the op spells them, or None if that changes nothing."""
    signature = _signature(function)
    renamed = dict(kwargs)
    for theirs, ours in _NUMPY_KEYWORDS.items():
        if theirs in renamed and ours in signature.parameters and ours not in renamed:
            renamed[ours] = renamed.pop(theirs)
    parameters = list(signature.parameters.values())
    if "size" in renamed and len(args) < len(parameters):
        following = parameters[len(args)]
        if following.kind is following.VAR_POSITIONAL and following.name in ("size", "shape"):
            args = (*args, renamed.pop("size"))
    try:
        call = signature.bind(*args, **renamed)
    except TypeError:
        return None
    given = dict(call.arguments)
    for name, value in given.items():
        call.arguments[name] = _plain(value, signature.parameters[name].annotation)
    if renamed.keys() == kwargs.keys() and all(call.arguments[k] is given[k] for k in given):
        return None
    return call.args, call.kwargs


@cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    signature, hints = inspect.signature(function), get_type_hints(function)
    parameters = signature.parameters.values()
    return signature.replace(parameters=[p.replace(annotation=hints[p.name]) for p in parameters])


def _plain(value: Any, annotation: Any) -> Any:
    """Python's own value for numpy's bool, and for a tensor that stands where a number should."""
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, Tensor):
        is_number = not value.ndim and not value.requires_grad and not _takes_tensors(annotation)
        return value.item() if is_number else value
    if type(value) is tuple or type(value) is list:
        items = [_plain(each, annotation) for each in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return type(value)(items)
    return value


def _takes_tensors(annotation: Any) -> bool:
    if isinstance(annotation, TypeVar):
        return _takes_tensors(annotation.__bound__)
    kind = get_origin(annotation) or annotation
    is_tensor = isinstance(kind, type) and issubclass(kind, Tensor)
    return is_tensor or any(map(_takes_tensors, get_args(annotation)))

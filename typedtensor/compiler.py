"""What code asks of `torch.compile`. Nothing is compiled here: every op runs as it is called."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

__all__ = [
    "allow_in_graph",
    "compile",
    "disable",
    "is_compiling",
    "is_dynamo_compiling",
    "is_exporting",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_T = TypeVar("_T")


def is_compiling() -> bool:
    """Always False."""
    return False


is_dynamo_compiling = is_exporting = is_compiling


def allow_in_graph(fn: _T) -> _T:
    """The function itself."""
    return fn


@overload
def compile(model: None = None, **options: object) -> Callable[[_T], _T]: ...
@overload
def compile(model: _T, **options: object) -> _T: ...
def compile(model: object = None, **options: object) -> object:
    """The model or function itself, so its `state_dict` keeps its keys. Also a decorator."""
    return allow_in_graph if model is None else model


@overload
def disable(
    fn: None = None, recursive: bool = True, *, reason: str | None = None
) -> Callable[[_Function], _Function]: ...
@overload
def disable(fn: _Function, recursive: bool = True, *, reason: str | None = None) -> _Function: ...
def disable(fn: object = None, recursive: bool = True, *, reason: str | None = None) -> object:
    """The function itself. A decorator, with or without brackets."""
    return compile(fn)

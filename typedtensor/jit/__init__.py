"""The marks and questions of code that is written for TorchScript too. It all runs as Python."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload
from typing import Final as Final

from typedtensor._advice import missing_name
from typedtensor.nn import Module

__all__ = [
    "ScriptModule",
    "annotate",
    "export",
    "ignore",
    "interface",
    "is_scripting",
    "is_tracing",
    "script",
    "script_if_tracing",
    "script_method",
    "unused",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_T = TypeVar("_T")


class ScriptModule(Module):
    """A plain module, for code that subclasses this or tests for it."""


def is_scripting() -> bool:
    """Always False."""
    return False


is_tracing = is_scripting


def script(obj: _T) -> _T:
    """The function, class or module itself. To run a model with no Python, use `onnx.export`."""
    return obj


export = interface = script_if_tracing = script_method = unused = _overload_method = script


@overload
def ignore(drop: bool = False) -> Callable[[_T], _T]: ...
@overload
def ignore(drop: _Function) -> _Function: ...
def ignore(drop: object = False) -> object:
    """The function itself. A decorator, with or without brackets."""
    return script if isinstance(drop, bool) else drop


def annotate(the_type: object, the_value: _T) -> _T:
    """The value itself."""
    return the_value


if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)

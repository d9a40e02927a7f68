"""Holding calls to their annotations at run time, by the solver that the checker uses."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

__all__ = ["shape_checked"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def shape_checked(function: _Function) -> _Function:
    """Hold each call of a function, or of each method of a class, to its annotations.

    A symbol has one value in all of a call's arguments and in its result. A size that is a type
    parameter of a class keeps the value that a checked `__init__` gave it. A call that does not
    fit raises `DTypeError` or `ShapeError` in mypy's words. Other types are not checked.
    """
    from typedtensor._contracts.calls import decorated  # only now, as it loads every layer

    return cast("_Function", decorated(function, sys._getframe(1)))

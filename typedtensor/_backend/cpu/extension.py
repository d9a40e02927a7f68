"""Finding the compiled kernels, which are built once for each instruction set."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from typedtensor._backend.arrays import Array

if TYPE_CHECKING:
    from typedtensor._backend.cpu import _baseline as native
else:
    native = ModuleType("native")  # holds the functions of the build that is in use

__all__ = ["Fused", "Gradients", "available", "chosen", "native", "of_those_given", "use"]

# What stands in for a `fusable`: its results and their pullback, or None to decline.
Fused: TypeAlias = tuple[Any, Callable[..., Any]] | None
Gradients: TypeAlias = tuple[Array | None, ...]

VARIABLE: Final = "TYPEDTENSOR_KERNELS"


def _build(name: str) -> ModuleType | None:
    try:
        return import_module(f"{__package__}._{name}")
    except ModuleNotFoundError:
        return None


@cache
def _runnable() -> tuple[str, ...]:
    """The instruction sets of this processor, best first. Loading any other would crash."""
    if (baseline := _build("baseline")) is None:
        return ()
    avx2, avx512 = baseline.wider_builds()
    return (*["avx512"] * avx512, *["avx2"] * avx2, "baseline")


def available() -> list[str]:
    """The builds that are installed and that this processor can run, best first."""
    return [name for name in _runnable() if _build(name)]


@cache
def chosen() -> str:
    """The build that the environment asks for, or else the best. "numpy" stands for none."""
    wanted = os.environ.get(VARIABLE)
    if not wanted:
        return next(filter(_build, _runnable()), "numpy")
    if wanted != "numpy" and wanted not in available():
        choices = ", ".join([*available(), "numpy"])
        raise ImportError(f"{VARIABLE} is {wanted!r}, but this installation can run only {choices}")
    return wanted


def use(name: str) -> None:
    """Make `native` the build of that name."""
    functions = vars(import_module(f"{__package__}._{name}"))
    vars(native).update({key: value for key, value in functions.items() if callable(value)})


def of_those_given(arguments: Sequence[Array | None], gradients: Gradients) -> Gradients:
    """Drop the gradients of optional arguments that were left out, as a pullback must."""
    pairs = zip(arguments, gradients, strict=True)
    return tuple([gradient for argument, gradient in pairs if argument is not None])

"""Finding the compiled kernels, which are built once for each instruction set."""

import os
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from typedtensor._backend.arrays import Array

if TYPE_CHECKING:
    from typedtensor._backend.cpu import _baseline as native
else:
    native = ModuleType("native")  # holds the functions of the build that is in use

__all__ = [
    "Fused",
    "Gradients",
    "available",
    "chosen",
    "complaint",
    "native",
    "of_those_given",
    "use",
    "warn_of_absence",
    "why_absent",
]

# What stands in for a `fusable`: its results and their pullback, or None to decline.
Fused: TypeAlias = tuple[Any, Callable[..., Any]] | None
Gradients: TypeAlias = tuple[Array | None, ...]

VARIABLE: Final = "TYPEDTENSOR_KERNELS"
# Set once the user has been told, so that worker processes do not say it again.
_HAS_WARNED: Final = "_TYPEDTENSOR_HAS_WARNED"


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


def complaint() -> str | None:
    """Why the best build that failed here did so, as the install noted it."""
    for name in _runnable() or ("baseline",):
        if (note := Path(__file__).with_name(f"_{name}.failure")).exists():
            return f"the {name} build failed: {note.read_text(encoding='utf-8')}"
        if _build(name):
            break
    return None


def why_absent() -> str:
    """Why this installation has no kernels, and what to do about it."""
    return (
        f"{complaint() or 'none were built for this Python'}. With GCC or Clang for C++17 at hand, "
        "install again with pip's --force-reinstall --no-cache-dir"
    )


def warn_of_absence() -> None:
    """Say that there are no kernels, unless that was asked for or a parent process has said it."""
    if not os.environ.get(VARIABLE) and _HAS_WARNED not in os.environ:
        os.environ[_HAS_WARNED] = "1"
        warnings.warn(
            f"typedtensor has no compiled CPU kernels, and runs more slowly on numpy: "
            f"{why_absent()}. To do without them quietly, set {VARIABLE}=numpy.",
            stacklevel=1,
        )


def use(name: str) -> None:
    """Make `native` the build of that name."""
    functions = vars(import_module(f"{__package__}._{name}"))
    vars(native).update({key: value for key, value in functions.items() if callable(value)})


def of_those_given(arguments: Sequence[Array | None], gradients: Gradients) -> Gradients:
    """Drop the gradients of optional arguments that were left out, as a pullback must."""
    pairs = zip(arguments, gradients, strict=True)
    return tuple([gradient for argument, gradient in pairs if argument is not None])

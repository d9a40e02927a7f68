"""`accelerates` for a GPU: each stand-in runs on the device of its first argument."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import cupy

from typedtensor._backend.arrays import DTYPE_OF, Array
from typedtensor._backend.cuda.launching import ELEMENTS
from typedtensor._backend.cuda.runtime import working_on
from typedtensor._backend.kernels import FastForm, accelerates

_FastT = TypeVar("_FastT", bound=FastForm)

Needed: TypeAlias = Sequence[bool]
Gradients: TypeAlias = Sequence[Array | None]
Pullback: TypeAlias = Callable[..., Gradients]
Fused: TypeAlias = tuple[Array | tuple[Array, ...], Pullback]


def has_kernels(array: Array) -> bool:
    """Whether an array has elements, of a dtype that the kernels are compiled for."""
    return DTYPE_OF[array.dtype] in ELEMENTS and array.size > 0


def any_array(_: Array) -> bool:
    """For a stand-in that is written in CuPy's own functions, and so takes every dtype."""
    return True


def offers(name: str, accepts: Callable[[Array], bool] = has_kernels) -> Callable[[_FastT], _FastT]:
    """Stand in for a `kernel`, where the first argument is one that `accepts` takes."""

    def register(function: _FastT) -> _FastT:
        @accelerates(name, "cuda")
        def run(first: cupy.ndarray, *args: Any, **kwargs: Any) -> Any:
            if not accepts(first):
                return None
            with working_on(first.device.id):
                return function(first, *args, **kwargs)

        return function

    return register


def fuses(name: str) -> Callable[[_FastT], _FastT]:
    """Stand in for a `fusable`, where the first argument `has_kernels`."""
    return offers(name)


def reading_results(pullback: Pullback) -> Pullback:
    """Mark a pullback that reads its results, so that a write to one is caught."""
    cast("Any", pullback).reads_results = True
    return pullback


def select(gradients: Gradients, arguments: Sequence[Array | None]) -> Gradients:
    """The gradients of the optional arguments that were given, each in its argument's dtype."""
    return [
        None if gradient is None else gradient.astype(argument.dtype, copy=False)
        for gradient, argument in zip(gradients, arguments, strict=True)
        if argument is not None
    ]


def spread(needed: Needed, arguments: Sequence[Array | None]) -> Needed:
    """`needed`, with a False in the place of each optional argument that was not given."""
    given = iter(needed)
    return [argument is not None and next(given) for argument in arguments]

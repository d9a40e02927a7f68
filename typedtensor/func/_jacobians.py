"""Jacobians and Hessians: one backward pass, batched over the elements of the result."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from typedtensor._ops.creation.constructors import arange
from typedtensor._rules.dtypes import show_dtype
from typedtensor._rules.errors import DTypeError
from typedtensor._tensor.inference import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._trees import leaves, refilled
from typedtensor.func._gradients import Argnums, Recording, recorded
from typedtensor.func._vmap import require_chunk_size, vmap

_P = ParamSpec("_P")


def jacrev(
    func: Callable[_P, object],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    chunk_size: int | None = None,
) -> Callable[_P, Any]:
    """A function that gives the Jacobian of `func`: the result's dims, and then the argument's.

    Where either is nested, each result has a Jacobian for each tensor of the argument. `argnums`
    and `has_aux` are as for `grad`. With `chunk_size`, so many rows are computed at a time.
    """
    require_chunk_size(chunk_size)

    @wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        run = recorded("jacrev", func, argnums, has_aux, args, kwargs)
        blocks = _blocks(run, chunk_size)
        found = refilled(
            run.output, (each if isinstance(argnums, tuple) else each[0] for each in blocks)
        )
        return (found, run.aux) if has_aux else found

    return jacobian


def _blocks(run: Recording, chunk_size: int | None) -> list[tuple[Any, ...]]:
    """For each result, its Jacobian for each input."""
    results: list[Tensor] = [each for _, each in leaves(run.output)]
    for _, each in leaves((run.output, run.primals)):
        if each.is_complex():
            with naming("jacrev"):
                raise DTypeError(f"needs real inputs and results, got {show_dtype(each.dtype)}")
    sizes, device = [each.numel() for each in results], results[0].device
    places = arange(sum(sizes), device=device)

    def row(place: Tensor) -> tuple[Any, ...]:
        pairs = zip((places == place).split(sizes), results, strict=True)
        units = (unit.to(like.device, like.dtype).reshape(like.shape) for unit, like in pairs)
        return run.pull_back(refilled(run.output, units))

    # A backward pass draws only to repeat what the forward pass drew.
    rows = vmap(row, randomness="same", chunk_size=chunk_size)(places)
    pieces = [each.split(sizes) for _, each in leaves(rows)]
    return [
        refilled(rows, (each[place].reshape(like.shape + each[place].shape[1:]) for each in pieces))
        for place, like in enumerate(results)
    ]


def hessian(func: Callable[_P, object], argnums: Argnums = 0) -> Callable[_P, Any]:
    """A function that gives the second derivatives of `func`: `jacrev` of its `jacrev`."""
    return jacrev(jacrev(func, argnums), argnums)

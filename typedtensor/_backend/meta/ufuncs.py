"""The rule of every ufunc, and of the other functions that go element by element."""

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from typedtensor._backend.meta.array import (
    FUNCTIONS,
    blank,
    device_among,
    foretells,
    foretold,
    replaces,
    sample_of,
    unwrapped,
    written,
)

_COMPARISONS: Final = frozenset(
    {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
)


def _broadcast_shape(operands: tuple[Any, ...]) -> tuple[int, ...]:
    shapes = {shape for each in operands if (shape := getattr(each, "shape", ()))}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


@foretells(np.where, np.clip, np.isclose, np.sinc)
def _elementwise(function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """Blank results, whose dtypes and typical values numpy finds from typical operands."""
    shape, where = _broadcast_shape(operands), device_among(operands)
    with np.errstate(all="ignore"):
        found = function(*map(sample_of, operands), **options)
    if isinstance(found, tuple):
        return tuple(blank(shape, each.dtype, where) for each in found)
    # A mask is taken to select everything, so that the code which it guards is reached.
    is_mask = function in _COMPARISONS and shape
    return blank(shape, found.dtype, where, True if is_mask else found.item())


@replaces(np.ufunc)
def _ufunc(ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
    if method == "at":
        if written(*operands):
            ufunc.at(*unwrapped(operands))
        return None
    if method != "__call__":
        return NotImplemented
    if ufunc is np.matmul:
        return FUNCTIONS[np.matmul](*operands)
    if out is not None:
        if written(target := out[0], operands):
            ufunc(*unwrapped(operands), out=target.geometry, **options)
        return target
    return foretold(ufunc, _elementwise, *operands, **options)

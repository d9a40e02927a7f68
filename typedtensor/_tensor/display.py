"""How a tensor prints."""

from __future__ import annotations

from typing import Final

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array, widened
from typedtensor._rules.dtypes import Inexact, show_dtype
from typedtensor._rules.sizes.dims import show_shape
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.context import numpy_context

_LINE_WIDTH: Final = 100
# Beyond this many elements, only the first and last few along each dim are shown.
_MOST_SHOWN: Final = 1000
_EDGE: Final = 3


def _edges(array: Array) -> Array:
    """What a summary shows, with one element between for numpy to leave out."""
    for axis, size in enumerate(array.shape):
        if size > 2 * _EDGE + 1:
            before = (slice(None),) * axis
            ends = array[(*before, slice(_EDGE + 1))], array[(*before, slice(-_EDGE, None))]
            array = np.concatenate(ends, axis)
    return array


def _needs_exponents(array: Array) -> bool:
    magnitudes = np.abs(array[np.isfinite(array)])
    return bool(magnitudes.size) and not 1e-3 <= magnitudes.max() < 1e8


def _values(input: Tensor, prefix: str) -> str:
    summarised = input._array.size > _MOST_SHOWN
    with devices.working_beside(input._array):
        shown = _edges(input._array) if summarised else input._array
    array = widened(devices.moved(shown, devices.CPU))
    return np.array2string(
        array,
        max_line_width=_LINE_WIDTH,
        precision=4,
        suppress_small=isinstance(input._dtype, Inexact) and not _needs_exponents(array),
        separator=", ",
        prefix=prefix,
        threshold=0 if summarised and array.size else _MOST_SHOWN,
        edgeitems=_EDGE,
        floatmode="maxprec_equal",
    )


def show(input: Tensor) -> str:
    """The elements, summarised if there are many, with the dtype, shape and device."""
    name = type(input).__name__
    prefix = "tensor(" if name == "Tensor" else f"{name}("
    facts = (
        f"dtype={show_dtype(input._dtype)}, shape={show_shape(input._array.shape)}, "
        f"device={input.device}"
    )
    if input.requires_grad:
        facts += ", requires_grad=True" if input.is_leaf else f", grad_fn={input.grad_fn}"
    text = f"{prefix}{numpy_context.copy().run(_values, input, prefix)},"
    fits = len(text.rpartition("\n")[2]) + len(facts) + 2 <= _LINE_WIDTH
    return text + (" " if fits else "\n" + " " * len(prefix)) + facts + ")"


def formatted(input: Tensor, format_spec: str) -> str:
    """Format a tensor with no dims as its number, so that `f"{loss:.3f}"` works."""
    if not input._array.ndim or (format_spec and input._array.size == 1):
        return format(input.item(), format_spec)
    if format_spec:
        raise TypeError(
            f"the format {format_spec!r} needs a tensor of one element, got {input._array.shape}"
        )
    return str(input)


class DisplayMethods:
    """The functions above as special methods."""

    __slots__ = ()

    __format__ = formatted
    __repr__ = show

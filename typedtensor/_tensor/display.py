"""How a tensor prints."""

from __future__ import annotations

import math
import operator
import sys
from typing import Any, Final, Literal, NamedTuple

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array, widened
from typedtensor._rules.dtypes import Inexact, show_dtype
from typedtensor._rules.sizes.dims import show_shape
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.context import numpy_context

__all__ = ["set_printoptions"]


class _Options(NamedTuple):
    """See `set_printoptions`."""

    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 100
    sci_mode: bool | None = None


_PROFILES: Final = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=math.inf),
}
_options = _PROFILES["default"]


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: Literal["default", "short", "full"] | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Set how tensors print, for the whole process.

    Floats show up to `precision` decimals. A tensor of over `threshold` elements shows only
    `edgeitems` at each end of a dim. A `profile` resets the options that are not given. `sci_mode`
    turns exponents on or off; each call without it lets the values decide.
    """
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"profile must be one of {', '.join(_PROFILES)}, got {profile!r}")
    for name, count in ("precision", precision), ("edgeitems", edgeitems), ("linewidth", linewidth):
        if count is not None and operator.index(count) < 0:
            raise ValueError(f"{name} cannot be negative, got {count}")
    old = _options if profile is None else _PROFILES[profile]
    _options = _Options(
        old.precision if precision is None else precision,
        old.threshold if threshold is None else float(threshold),
        old.edgeitems if edgeitems is None else edgeitems,
        old.linewidth if linewidth is None else linewidth,
        sci_mode,
    )


def _edges(array: Array) -> Array:
    """What a summary shows, with one element between for numpy to leave out."""
    edge = _options.edgeitems
    for axis, size in enumerate(array.shape):
        if size > 2 * edge + 1:
            before = (slice(None),) * axis
            ends = array[(*before, slice(edge + 1))], array[(*before, slice(size - edge, None))]
            array = np.concatenate(ends, axis)
    return array


def _needs_exponents(array: Array) -> bool:
    magnitudes = np.abs(array[np.isfinite(array)])
    return bool(magnitudes.size) and not 1e-3 <= magnitudes.max() < 1e8


def _in_one_notation(array: Array) -> Any:
    """numpy's `formatter` for floats in the notation that `sci_mode` demands, all of one width."""
    if array.dtype.kind not in "fc":
        return None
    style = f".{_options.precision}{'e' if _options.sci_mode else 'f'}"
    width = max((len(format(each, style)) for each in array.ravel().tolist()), default=0)
    return {"all": lambda number: format(number.item(), style).rjust(width)}


def _values(input: Tensor, prefix: str) -> str:
    if not devices.has_data(input._array):
        return "..."
    summarised = input._array.size > _options.threshold
    with devices.working_beside(input._array):
        shown = _edges(input._array) if summarised else input._array
    array = widened(devices.moved(shown, devices.CPU))
    return np.array2string(
        array,
        max_line_width=_options.linewidth,
        precision=_options.precision,
        suppress_small=isinstance(input._dtype, Inexact) and not _needs_exponents(array),
        separator=", ",
        prefix=prefix,
        threshold=0 if summarised and array.size else sys.maxsize,
        edgeitems=_options.edgeitems,
        floatmode="maxprec_equal",
        formatter=None if _options.sci_mode is None else _in_one_notation(array),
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
    fits = len(text.rpartition("\n")[2]) + len(facts) + 2 <= _options.linewidth
    return text + (" " if fits else "\n" + " " * len(prefix)) + facts + ")"


def formatted(input: Tensor, format_spec: str) -> str:
    """Format a tensor with no dims as its number, so that `f"{loss:.3f}"` works."""
    if input.is_meta and not format_spec:
        return str(input)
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

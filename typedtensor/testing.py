"""Checks for the tests of programs that use tensors."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Final, NamedTuple, TypeGuard

import numpy as np

from typedtensor._backend.devices import DeviceLike
from typedtensor._limits import finfo, iinfo
from typedtensor._ops.creation.constructors import empty
from typedtensor._ops.creation.from_data import tensor
from typedtensor._ops.indexing.positions import unravel_index
from typedtensor._ops.shape.complex_pairs import view_as_real
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType, show_dtype
from typedtensor._tensor.memory_formats import memory_format as MemoryFormat
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D

__all__ = ["assert_close", "make_tensor"]

# Relative and absolute. Bool and integers must be equal.
_TOLERANCES: Final[dict[DType, tuple[float, float]]] = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}
_NUMBERS: Final = (int, float, complex, np.number, np.bool_)


class _Pair(NamedTuple):
    """Two values to compare, and the subscripts that lead to them."""

    actual: object
    expected: object
    path: str


def assert_close(
    actual: object,
    expected: object,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless `abs(actual - expected) <= atol + rtol * abs(expected)`.

    The two are tensors, numpy arrays, numbers or None, or sequences or mappings of those. Shapes
    must be equal. Give both tolerances or neither: by default they are PyTorch's for the dtype.
    `msg` replaces the message, or is a function of it. Every tensor is dense, so `check_layout`
    always holds.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close needs both rtol and atol, or neither")

    def complaint(pair: _Pair) -> str | None:
        if problem := _difference_in_structure(pair):
            return problem
        if (tensors := _as_tensors(pair, allow_subclasses)) is None:
            return None
        found, wanted = tensors
        for name, is_checked, one, other in (
            ("shapes", True, found.shape, wanted.shape),
            ("devices", check_device, found.device, wanted.device),
            ("dtypes", check_dtype, show_dtype(found.dtype), show_dtype(wanted.dtype)),
            ("strides", check_stride, found.stride(), wanted.stride()),
        ):
            if is_checked and one != other:
                return f"The {name} differ: got {one}, expected {other}."
        tolerances = _usual_tolerances(*tensors) if rtol is None or atol is None else (rtol, atol)
        return _difference_in_values(found, wanted, *tolerances, equal_nan)

    for pair in _pairs(_Pair(actual, expected, "")):
        if (text := complaint(pair)) is not None:
            text += f"\nThis is item {pair.path}." if pair.path else ""
            raise AssertionError(
                text if msg is None else msg if isinstance(msg, str) else msg(text)
            )


def _is_sequence(value: object) -> TypeGuard[Sequence[object]]:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _pairs(pair: _Pair) -> Iterator[_Pair]:
    """A pair, and then all that are inside it. The caller stops at one whose keys differ."""
    yield pair
    actual, expected, path = pair
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        for key in actual:
            yield from _pairs(_Pair(actual[key], expected[key], f"{path}[{key!r}]"))
    elif isinstance(actual, Sequence) and isinstance(expected, Sequence):
        for index, (one, other) in enumerate(zip(actual, expected, strict=True)):
            yield from _pairs(_Pair(one, other, f"{path}[{index}]"))


def _difference_in_structure(pair: _Pair) -> str | None:
    actual, expected, _ = pair
    if (actual is None) != (expected is None):
        return f"Only one is None: got {actual}, expected {expected}."
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        missing = [key for key in expected if key not in actual]
        extra = [key for key in actual if key not in expected]
        return f"The keys differ: {missing} missing, {extra} extra." if missing or extra else None
    if _is_sequence(actual) and _is_sequence(expected) and len(actual) != len(expected):
        return f"The lengths differ: got {len(actual)}, expected {len(expected)}."
    return None


def _as_tensors(pair: _Pair, allow_subclasses: bool) -> tuple[Tensor, Tensor] | None:
    """Two leaves as tensors. None stands for two containers of one kind, or two Nones."""
    actual, expected, path = pair
    both = actual, expected
    if actual is None or all(map(_is_sequence, both)) or all(isinstance(x, Mapping) for x in both):
        return None
    if all(isinstance(each, _NUMBERS) for each in both):
        return _widest(actual), _widest(expected)
    is_related = allow_subclasses or type(actual) is type(expected)
    if is_related and isinstance(actual, Tensor) and isinstance(expected, Tensor):
        return actual.detach(), expected.detach()
    if is_related and isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
        return tensor(actual), tensor(expected)
    one, other = map(promotion.show_type, both)
    raise TypeError(f"assert_close cannot compare {one} with {other}{path and f' at {path}'}")


def _widest(number: object) -> Tensor:
    """A number in the widest dtype of its kind."""
    return tensor(np.asarray(number.item() if isinstance(number, np.generic) else number))


def _usual_tolerances(*tensors: Tensor) -> tuple[float, float]:
    return max(_TOLERANCES.get(promotion.real_part(each.dtype), (0, 0)) for each in tensors)


def _difference_in_values(
    actual: Tensor, expected: Tensor, rtol: float, atol: float, equal_nan: bool
) -> str | None:
    dtype = promotion.promoted(actual.dtype, expected.dtype)
    actual, expected = actual.to("cpu", dtype), expected.to("cpu", dtype)
    differs = ~actual.isclose(expected, rtol, atol, equal_nan)
    if not differs.any():
        return None
    wide = promotion.promoted(dtype, dtypes.float64)
    gaps = (actual.to(wide) - expected.to(wide)).abs()
    lines = [f"{int(differs.sum())} of {differs.numel()} elements differ."]
    for kind, errors, allowed in (
        ("absolute", gaps, atol),
        ("relative", gaps / expected.to(wide).abs(), rtol),
    ):
        at = tuple(map(int, unravel_index(errors.where(differs, -1).argmax(), errors.shape)))
        lines.append(
            f"Greatest {kind} difference: {errors[at].item():.6g} at {at}, where {allowed} is "
            f"allowed: got {actual[at].item()}, expected {expected[at].item()}."
        )
    return "\n".join(lines)


def make_tensor(
    *shape: int | Sequence[int],
    dtype: D,
    device: DeviceLike,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: MemoryFormat | None = None,
) -> Tensor[D]:
    """A tensor of any dtype, drawn evenly from `low` up to, not at, `high`.

    Those are by default -9 and 9, or 10 for integers, and are kept within the dtype's range.
    `noncontiguous` leaves a gap after each element. `exclude_zero` replaces each zero by 1, or by
    the least normal float.
    """
    if noncontiguous and memory_format is not None:
        raise ValueError("make_tensor takes noncontiguous or a memory_format, and not both")
    result: Tensor = empty(*shape or [()], dtype=dtype, device=device)
    is_inexact = dtype.is_floating_point or dtype.is_complex
    if is_inexact:
        parts = view_as_real(result) if dtype.is_complex else result
        limits = finfo(parts.dtype)
        parts.uniform_(*_bounds(low, high, 9, limits.min, limits.max))
    else:
        least, most = (0, 1) if dtype is dtypes.bool_ else (iinfo(dtype).min, iinfo(dtype).max)
        result.random_(*map(math.ceil, _bounds(low, high, 10, least, most + 1)))
    if exclude_zero:
        result.masked_fill_(result == 0, limits.tiny if is_inexact else True)
    if noncontiguous and result.numel() > 1:
        result = result.repeat_interleave(2, -1)[..., ::2].detach()
    elif memory_format is not None:
        result = result.clone(memory_format=memory_format)
    return result.requires_grad_(requires_grad)


def _bounds(
    low: float | None, high: float | None, usual_high: int, least: float, most: float
) -> tuple[float, float]:
    low, high = -9 if low is None else low, usual_high if high is None else high
    if not max(low, least) < min(high, most):
        raise ValueError(f"make_tensor finds no value of its dtype from {low} up to {high}")
    return max(low, least), min(high, most)

"""Fourier transforms."""

from dataclasses import replace
from functools import partial
from typing import Any, Final

from typedtensor._ops.spectral.transforms import OPPOSITE, Norm
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.spectral import transforms as rules
from typedtensor._rules.spectral.transforms import Kind
from typedtensor.onnx._lowerings.complex_numbers import conjugate
from typedtensor.onnx._lowerings.registry import lowers_complex
from typedtensor.onnx._lowerings.shaping import axis_of, flip, listed, sliced, spec_of
from typedtensor.onnx._sizes import plain
from typedtensor.onnx._values import (
    Operand,
    Value,
    as_pairs,
    as_value,
    dim_of,
    from_pairs,
    node,
    paired,
    parts_of,
    reshaped,
    shape_of,
    transposed,
    vector,
)

# Each family of `typedtensor.fft`: its kind, and whether it is an inverse.
_FAMILIES: Final[dict[str, tuple[Kind, bool]]] = {
    "fft": ("complex", False),
    "ifft": ("complex", True),
    "rfft": ("to half", False),
    "irfft": ("from half", True),
    "hfft": ("from half", False),
    "ihfft": ("to half", True),
}


def _resized(signal: Value, axis: int, length: Operand) -> Value:
    """Cut at the end of a dim, or padded there with zeros."""

    def resized(part: Value) -> Value:
        part = sliced(part, axis, 0, length)
        missing = as_value(length, dtypes.int64) - dim_of(part, axis)
        margins: list[Operand] = [
            *[0] * (signal.ndim + axis),
            missing,
            *[0] * (signal.ndim - axis - 1),
        ]
        return node("Pad", part, vector(margins))

    if not signal.dtype.is_complex:
        return replace(resized(signal), example=signal.example)
    return replace(paired(*map(resized, parts_of(signal))), example=signal.example)


def _dft(signal: Value, axis: int, norm: Norm, inverse: bool) -> Value:
    """The whole spectrum along one dim. The example of a value here gives only its rank."""
    order = [*(each for each in range(signal.ndim) if each != axis), axis]
    # In Float32, ONNX Runtime is good to only three digits at a length of 4,001.
    pairs = transposed(as_pairs(signal.to(dtypes.complex128)), [*order, signal.ndim])
    length = dim_of(signal, axis)
    spectra = node("DFT", reshaped(pairs, [-1, length, 2]), inverse=int(inverse))
    # ONNX's inverse divides by the length already.
    if power := {"backward": 0, "ortho": 0.5, "forward": 1}[norm]:
        spectra = spectra * length.to(dtypes.float64) ** (power if inverse else -power)
    back = [*map(order.index, range(signal.ndim)), signal.ndim]
    result = from_pairs(transposed(reshaped(spectra, shape_of(pairs)), back))
    dtype = promotion.promoted(signal.dtype, dtypes.complex64)
    return replace(result, example=signal.example).to(dtype)


@lowers_complex()
def complex_transform(input: Value, dim: int, norm: Norm, inverse: bool) -> Value:
    return _dft(input, axis_of(dim, input), norm, inverse)


@lowers_complex()
def to_half_spectrum(input: Value, dim: int, norm: Norm) -> Value:
    axis = axis_of(dim, input)
    kept, parts = dim_of(input, axis) / 2 + 1, parts_of(_dft(input, axis, norm, inverse=False))
    return replace(paired(*(sliced(x, axis, 0, kept) for x in parts)), example=input.example)


@lowers_complex()
def from_half_spectrum(input: Value, n: Operand, dim: int, norm: Norm) -> Value:
    axis, length = axis_of(dim, input), as_value(n, dtypes.int64)
    half = _resized(input, axis, length / 2 + 1)

    def whole(part: Value, mirrored: Value) -> Value:
        inner = replace(sliced(mirrored, axis, 1, (length + 1) / 2), example=input.example)
        return node("Concat", part, flip(inner, [axis], None), axis=axis)

    spectrum = paired(*map(whole, parts_of(half), parts_of(conjugate(half))))
    return parts_of(_dft(replace(spectrum, example=input.example), axis, norm, inverse=True))[0]


def _transformed(
    kind: Kind, inverse: bool, input: Value, s: Any, dim: Any, norm: Norm | None
) -> Value:
    """Any function of `typedtensor.fft`, as one pass along each of its dims."""
    given = None if s is None else listed(s)
    dims = rules.plan(
        kind, spec_of(input), None if given is None else tuple(map(plain, given)), dim, norm
    ).dims
    dtype = rules.spectrum_dtype(input.dtype)
    values = input.to(promotion.real_part(dtype) if kind == "to half" else dtype)
    scaling = norm or "backward"
    if not dims:
        return values
    *others, last = dims
    lengths = {axis: n for axis, n in zip(dims, given or (), strict=False) if plain(n) != -1}
    for axis, length in lengths.items():
        if (kind, axis) != ("from half", last):
            values = _resized(values, axis, length)
    # A Hermitian signal's transform is the conjugate of the real one in the other direction.
    is_hermitian = kind != "complex" and inverse == (kind == "to half")
    if is_hermitian:
        scaling, inverse = OPPOSITE[scaling], not inverse
    if kind == "to half":
        values = to_half_spectrum(values, last, scaling)
    elif is_hermitian:
        values = conjugate(values)
    for axis in dims if kind == "complex" else others:
        values = _dft(values, axis, scaling, inverse)
    if kind == "from half":
        length = lengths.get(last, (dim_of(values, last) - 1) * 2)
        return from_half_spectrum(values, length, last, scaling)
    return conjugate(values) if is_hermitian else values


def _along_one_dim(
    kind: Kind, inverse: bool, input: Value, n: int | None, dim: int, norm: Norm | None
) -> Value:
    return _transformed(kind, inverse, input, n, dim, norm)


for _name, _family in _FAMILIES.items():
    lowers_complex(f"fft.{_name}")(partial(_along_one_dim, *_family))
    lowers_complex(f"fft.{_name}2", f"fft.{_name}n")(partial(_transformed, *_family))


@lowers_complex()
def checked_envelope(input: Value) -> Value:
    return input

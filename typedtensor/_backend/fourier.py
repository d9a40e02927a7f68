"""Fourier transforms along one axis: SciPy's, imported on first use, or CuPy's."""

import importlib
from typing import Any

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.kernels import kernel


@kernel
def threads_for(array: Array) -> int:
    """How many threads another library may use on an array."""
    return 1


def _transform(name: str, array: Array, *length: int, axis: int, norm: str) -> Any:
    """numpy's functions are slower than SciPy's, but hand CuPy's arrays on to CuPy."""
    if not isinstance(array, np.ndarray):
        return getattr(np.fft, name)(array, *length, axis=axis, norm=norm)
    transform = getattr(importlib.import_module("scipy.fft"), name)
    return transform(array, *length, axis=axis, norm=norm, workers=threads_for(array))


def complex_transform(array: Array, axis: int, norm: str, inverse: bool) -> Any:
    """The transform of a complex array, or its inverse."""
    return _transform("ifft" if inverse else "fft", array, axis=axis, norm=norm)


def to_half_spectrum(array: Array, axis: int, norm: str) -> Any:
    """The transform of a real array, without the negative frequencies."""
    return _transform("rfft", array, axis=axis, norm=norm)


def from_half_spectrum(array: Array, length: int, axis: int, norm: str) -> Any:
    """The inverse of `to_half_spectrum`. It ignores the imaginary parts that must be zero."""
    if not isinstance(array, np.ndarray):  # cuFFT's result would be undefined
        array = array.copy()
        array.imag.swapaxes(axis, 0)[:: length if length % 2 else length // 2] = 0
    return _transform("irfft", array, length, axis=axis, norm=norm)

"""Fourier transforms along one axis: SciPy's, imported on first use, or CuPy's."""

import importlib
from typing import Any

import numpy as np

from typedtensor._backend.arrays import Array


def _transforms(array: Array) -> Any:
    """numpy's functions are slower than SciPy's, but hand CuPy's arrays on to CuPy."""
    return importlib.import_module("scipy.fft") if isinstance(array, np.ndarray) else np.fft


def complex_transform(array: Array, axis: int, norm: str, inverse: bool) -> Any:
    """The transform of a complex array, or its inverse."""
    transforms = _transforms(array)
    return (transforms.ifft if inverse else transforms.fft)(array, axis=axis, norm=norm)


def to_half_spectrum(array: Array, axis: int, norm: str) -> Any:
    """The transform of a real array, without the negative frequencies."""
    return _transforms(array).rfft(array, axis=axis, norm=norm)


def from_half_spectrum(array: Array, length: int, axis: int, norm: str) -> Any:
    """The inverse of `to_half_spectrum`. It ignores the imaginary parts that must be zero."""
    if not isinstance(array, np.ndarray):  # cuFFT's result would be undefined
        array = array.copy()
        array.imag.swapaxes(axis, 0)[:: length if length % 2 else length // 2] = 0
    return _transforms(array).irfft(array, length, axis=axis, norm=norm)

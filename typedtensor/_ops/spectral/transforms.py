"""The three transforms along one dim, of which all the others are made."""

from __future__ import annotations

from typing import Final, Literal, TypeAlias

from typedtensor._backend import fourier
from typedtensor._ops.creation.constructors import arange
from typedtensor._ops.shape.joining import cat
from typedtensor._rules import promotion
from typedtensor._rules.spectral import transforms as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.recording import record

# Which direction divides by the length. "ortho" has both divide by its root.
Norm: TypeAlias = Literal["backward", "ortho", "forward"]

# With this norm, the transform in the other direction is scaled as the first is.
OPPOSITE: Final[dict[Norm, Norm]] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def padded(input: Tensor, dim: int, before: int, after: int) -> Tensor:
    """A copy with zeros at the ends of a dim."""
    dim %= input.ndim
    head, tail = (
        input.new_zeros(*input.shape[:dim], count, *input.shape[dim + 1 :])
        for count in (before, after)
    )
    return cat([head, input, tail], dim)


def resized(input: Tensor, dim: int, size: int) -> Tensor:
    """A tensor cut at the end of a dim, or padded there with zeros."""
    missing = size - input.shape[dim]
    if missing > 0:
        return padded(input, dim, 0, missing)
    return input.narrow(dim, 0, size) if missing else input


@op(rules.fft)
def complex_transform(input: Tensor, dim: int, norm: Norm, inverse: bool) -> Tensor:
    """The Fourier transform of a complex tensor, or its inverse."""
    return record(
        fourier.complex_transform(input._array, dim, norm, inverse),
        (input, lambda grad: complex_transform(grad, dim, OPPOSITE[norm], not inverse)),
    )


@op(rules.rfft)
def to_half_spectrum(input: Tensor, dim: int, norm: Norm) -> Tensor:
    """The Fourier transform of a real tensor, without the negative frequencies."""
    length = input._array.shape[dim]

    def gradient(grad: Tensor) -> Tensor:
        return from_half_spectrum(
            grad / copies_of_each(grad, length, dim), length, dim, OPPOSITE[norm]
        )

    return record(fourier.to_half_spectrum(input._array, dim, norm), (input, gradient))


@op(rules.irfft)
def from_half_spectrum(input: Tensor, n: int, dim: int, norm: Norm) -> Tensor:
    """The real signal of length `n` whose first `n // 2 + 1` frequencies are given."""

    def gradient(grad: Tensor) -> Tensor:
        spectrum = to_half_spectrum(grad, dim, OPPOSITE[norm])
        return spectrum * copies_of_each(spectrum, n, dim)

    return record(fourier.from_half_spectrum(input._array, n, dim, norm), (input, gradient))


def copies_of_each(half: Tensor, length: int, dim: int) -> Tensor:
    """How often each frequency is in the whole spectrum: twice, unless it is its own mirror."""
    frequencies = arange(length // 2 + 1, device=half.device)
    copies = (2 * frequencies % length != 0).to(promotion.real_part(half.dtype)) + 1
    return copies.reshape(-1, *[1] * (half.ndim - 1 - dim % half.ndim))

"""The frequencies of a spectrum, and their order."""

from collections.abc import Sequence

import numpy as np

from typedtensor._backend.arrays import converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.creation.constructors import created
from typedtensor._rules.spec import as_dims
from typedtensor._rules.spectral import transforms as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED, FROM_DATA
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, S


@op(rules.fftfreq, FROM_DATA)
def fftfreq(
    n: int,
    d: float = 1.0,
    *,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """The frequency of each element of the `fft` of `n` samples that are `d` apart."""
    result = infer(rules.fftfreq, n, dtype, requires_grad)
    cycles = np.fft.ifftshift(np.arange(n) - n // 2)
    return created(converted(cycles / (n * d), result.dtype), device, requires_grad)


@op(rules.rfftfreq, FROM_DATA)
def rfftfreq(
    n: int,
    d: float = 1.0,
    *,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """The frequency of each element of the `rfft` of `n` samples that are `d` apart."""
    result = infer(rules.rfftfreq, n, dtype, requires_grad)
    return created(converted(np.arange(n // 2 + 1) / (n * d), result.dtype), device, requires_grad)


def _rolled_by_half(input: Tensor, dim: int | Sequence[int] | None, sign: int) -> Tensor:
    infer(rules.fftshift, input, dim)
    dims = range(input.ndim) if dim is None else infer(as_dims, dim)
    shifts = [sign * (input.shape[each] // 2) for each in dims]
    return input.roll(shifts, tuple(dims)) if shifts else input.clone()


@op(rules.fftshift, COMPOSED, layout=as_made)
def fftshift(input: Tensor[D, S], dim: int | Sequence[int] | None = None) -> Tensor[D, S]:
    """A spectrum with its frequencies rising, and zero in the middle, along some dims or all."""
    return _rolled_by_half(input, dim, 1)


@op(rules.fftshift, COMPOSED, layout=as_made)
def ifftshift(input: Tensor[D, S], dim: int | Sequence[int] | None = None) -> Tensor[D, S]:
    """The inverse of `fftshift`."""
    return _rolled_by_half(input, dim, -1)

"""Windows, which taper the frames of a signal."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from typedtensor._backend.arrays import Array, converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.creation.constructors import created
from typedtensor._rules.dtypes import DType
from typedtensor._rules.spectral import short_time as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import FROM_DATA, FUNCTION
from typedtensor._typing import Chosen


def _window(
    symmetric: Callable[[int], Array],
    length: int,
    periodic: bool,
    dtype: DType | None,
    device: DeviceLike,
    requires_grad: bool,
) -> Tensor:
    """A periodic window is a symmetric one that is a sample longer, without its last."""
    dtype = infer(rules.window, length, dtype, requires_grad).dtype
    values = np.ones(length) if length < 2 else symmetric(length + periodic)[:length]
    return created(converted(values, dtype), device, requires_grad)


@op(rules.window, FUNCTION | FROM_DATA)
def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """One period of a raised cosine. `periodic` suits `stft`; without it, it is symmetric."""
    return _window(np.hanning, window_length, periodic, dtype, device, requires_grad)


@op(rules.window, FUNCTION | FROM_DATA)
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """`alpha - beta * cos(t)`, over one period. `periodic` is as in `hann_window`."""

    def symmetric(length: int) -> Array:
        return alpha - beta * np.cos(np.linspace(0, 2 * np.pi, length))

    return _window(symmetric, window_length, periodic, dtype, device, requires_grad)


@op(rules.window, FUNCTION | FROM_DATA)
def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """The Blackman window, a sum of three cosines. `periodic` is as in `hann_window`."""
    return _window(np.blackman, window_length, periodic, dtype, device, requires_grad)


@op(rules.window, FUNCTION | FROM_DATA)
def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """A triangle that is zero at its ends. `periodic` is as in `hann_window`."""
    return _window(np.bartlett, window_length, periodic, dtype, device, requires_grad)


@op(rules.window, FUNCTION | FROM_DATA)
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """The Kaiser window, which narrows as `beta` grows. `periodic` is as in `hann_window`."""
    return _window(
        partial(np.kaiser, beta=beta), window_length, periodic, dtype, device, requires_grad
    )

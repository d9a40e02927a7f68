"""Tensors made from sizes and numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array, converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._rules import creation as rules
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import operand_array
from typedtensor._typing import Chosen, D

__all__ = ["arange", "empty", "full", "ones", "ones_like", "zeros", "zeros_like"]


def created(array: Array, device: DeviceLike, requires_grad: bool) -> Tensor:
    """A new leaf of a fresh array, on the device asked for."""
    tensor = wrap(devices.moved(array, device or devices.device_of(array)))
    return tensor.requires_grad_() if requires_grad else tensor


def _filled(spec: Any, value: complex | None, device: DeviceLike, requires_grad: bool) -> Tensor:
    array = devices.allocate(spec.shape, spec.dtype, device)
    if value is not None:
        array[...] = operand_array(value, spec.dtype)
    return created(array, None, requires_grad)


@op
def empty(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """A tensor whose elements are not set."""
    return _filled(infer(rules.sized, *size, dtype=dtype), None, device, requires_grad)


@op
def zeros(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """A tensor of zeros."""
    return _filled(infer(rules.sized, *size, dtype=dtype), 0, device, requires_grad)


@op
def ones(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """A tensor of ones."""
    return _filled(infer(rules.sized, *size, dtype=dtype), 1, device, requires_grad)


@op
def full(
    size: Sequence[int],
    fill_value: complex,
    *,
    dtype: D | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[D]:
    """A tensor of one value, whose kind gives the dtype unless one is named."""
    return _filled(infer(rules.full, size, fill_value, dtype), fill_value, device, requires_grad)


@op
def zeros_like(
    input: Tensor, *, dtype: D | None = None, device: DeviceLike = None, requires_grad: bool = False
) -> Tensor[D]:
    """Zeros in the shape of `input`, and by default its dtype and device."""
    return _filled(infer(rules.like, input, dtype), 0, device or input.device, requires_grad)


@op
def ones_like(
    input: Tensor, *, dtype: D | None = None, device: DeviceLike = None, requires_grad: bool = False
) -> Tensor[D]:
    """Ones in the shape of `input`, and by default its dtype and device."""
    return _filled(infer(rules.like, input, dtype), 1, device or input.device, requires_grad)


@op
def new_zeros(
    input: Tensor,
    *size: int | Sequence[int],
    dtype: D | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[D]:
    """Zeros of any shape, by default in the dtype and on the device of `input`."""
    spec = infer(rules.new_sized, input, *size, dtype=dtype)
    return _filled(spec, 0, device or input.device, requires_grad)


@op
def arange(
    start: float,
    end: float | None = None,
    step: float = 1,
    *,
    dtype: D | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[D]:
    """Numbers from `start` up to `end`, without it. One argument is the end, from 0."""
    spec = infer(rules.arange, start, end, step, dtype)
    values = (0 if end is None else start) + np.arange(spec.shape[0]) * step
    return created(converted(values, spec.dtype), device, requires_grad)


class CreationMethods:
    """The ops above as methods."""

    __slots__ = ()

    new_zeros = new_zeros

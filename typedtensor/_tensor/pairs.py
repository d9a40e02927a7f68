"""Complex numbers as pairs of floats."""

from __future__ import annotations

from typedtensor._backend.arrays import NUMPY_DTYPE
from typedtensor._rules import shaping as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.joining import stack
from typedtensor._tensor.views import record_copied_view, record_view


@op
def view_as_real(input: Tensor) -> Tensor:
    """A view of a complex tensor with a last dim of 2: the real and the imaginary part."""
    dtype = NUMPY_DTYPE[infer(rules.view_as_real, input).dtype]
    return record_view(input._array[..., None].view(dtype), input, view_as_complex)


@op
def view_as_complex(input: Tensor) -> Tensor:
    """A view of pairs of floats as complex numbers. As with `view`, strides may force a copy."""
    dtype = NUMPY_DTYPE[infer(rules.view_as_complex, input).dtype]
    pairs = input._array
    if pairs.strides[-1] == pairs.itemsize and not any(
        step % dtype.itemsize for step in pairs.strides[:-1]
    ):
        return record_view(pairs.view(dtype)[..., 0], input, view_as_real)
    return record_copied_view(pairs.copy("C").view(dtype)[..., 0], input, view_as_real)


@op
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """The complex numbers with these magnitudes and these angles in radians."""
    infer(rules.polar, abs, angle)
    return view_as_complex(stack([abs * angle.cos(), abs * angle.sin()], -1)).clone()

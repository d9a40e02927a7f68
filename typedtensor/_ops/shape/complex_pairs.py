"""Complex numbers as pairs of floats."""

from __future__ import annotations

from typedtensor._backend.arrays import NUMPY_DTYPE
from typedtensor._ops.shape.joining import stack
from typedtensor._ops.shape.views import broadcast_tensors
from typedtensor._rules.memory import ALWAYS
from typedtensor._rules.shape import views as rules
from typedtensor._tensor.base import Tensor, strides_of
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED, FUNCTION
from typedtensor._tensor.result_layouts import as_made, like_tensors
from typedtensor._tensor.views import record_copied_view, record_view, reveal


@op(rules.view_as_real, FUNCTION, layout=as_made, view=ALWAYS)
def view_as_real(input: Tensor) -> Tensor:
    """A view of a complex tensor with a last dim of 2: the real and the imaginary part."""
    dtype = NUMPY_DTYPE[infer(rules.view_as_real, input).dtype]
    strides = (*[2 * step for step in strides_of(input)], 1)
    return record_view(input, lambda array: array[..., None].view(dtype), strides, view_as_complex)


@op(rules.view_as_complex, FUNCTION, layout=as_made, view=ALWAYS)
def view_as_complex(input: Tensor) -> Tensor:
    """A view of pairs of floats as complex numbers. As with `view`, strides may force a copy."""
    dtype = NUMPY_DTYPE[infer(rules.view_as_complex, input).dtype]
    *outer, last = strides_of(input)
    if last != 1 or any(step % 2 for step in outer):
        return record_copied_view(input._array.copy("C").view(dtype)[..., 0], input, view_as_real)
    reveal(input)
    strides = tuple([step // 2 for step in outer])
    return record_view(input, lambda pairs: pairs.view(dtype)[..., 0], strides, view_as_real)


@op(rules.polar, FUNCTION | COMPOSED, layout=like_tensors)
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """The complex numbers with these magnitudes and these angles in radians."""
    infer(rules.polar, abs, angle)
    return view_as_complex(stack([abs * angle.cos(), abs * angle.sin()], -1)).clone()


@op(rules.from_parts, FUNCTION | COMPOSED, layout=like_tensors)
def complex(real: Tensor, imag: Tensor) -> Tensor:
    """The complex numbers with these real and these imaginary parts."""
    infer(rules.from_parts, real, imag)
    return view_as_complex(stack(broadcast_tensors(real, imag), -1)).clone()

"""The parts of a number: its sign and magnitude, its real and imaginary parts, its exponent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from typedtensor._backend import pointwise
from typedtensor._backend.arrays import converted, widened
from typedtensor._backend.primitives import apply
from typedtensor._ops.pointwise.evaluation import (
    compute,
    conjugate,
    evaluate,
    flat,
    operand_array,
    unary,
    unchanged,
)
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Bool, Complex, Inexact, Int32
from typedtensor._rules.memory import ALWAYS
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Real, Tensor, lay_out, strides_of, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.strides import Shape, Strides
from typedtensor._tensor.memory_formats import preserve_format, strides_of_copy
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.registry import COMPOSED, FUNCTION, IN_PLACE, PUBLIC
from typedtensor._tensor.result_layouts import as_made, like_operands
from typedtensor._tensor.views import record_copied_view, record_view
from typedtensor._typing import D, S

_Mantissa = TypeVar("_Mantissa")
_Exponent = TypeVar("_Exponent")


class MantissaExponent(NamedTuple, Generic[_Mantissa, _Exponent]):
    """What `frexp` returns."""

    mantissa: _Mantissa
    exponent: _Exponent


def _is_complex(input: Tensor) -> bool:
    dtype = input._dtype if isinstance(input, Tensor) else infer(rules.same, input).dtype
    return isinstance(dtype, Complex)


@signatures.real_part
@op(rules.magnitude, PUBLIC | IN_PLACE, names="abs absolute __abs__", layout=like_operands)
def abs(input: Tensor) -> Tensor:
    """The magnitude of each element."""
    if _is_complex(input):
        values = np.abs(input._array)
    else:
        values = unary(np.absolute, rules.magnitude, input)
    return record(values, (input, lambda grad: fused(_times_sign, grad, input)))


def _times_sign(grad: Tensor, input: Tensor) -> Tensor:
    return grad * sgn(input)


@op(rules.sign, PUBLIC | IN_PLACE, layout=like_operands)
def sign(input: Tensor[D, S]) -> Tensor[D, S]:
    """-1, 0 or 1 as each element is negative, zero or positive. NaN gives 0."""
    return record(unary(pointwise.sign, rules.sign, input), (input, flat))


@op(rules.same, PUBLIC | IN_PLACE, layout=like_operands)
def sgn(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element over its magnitude, or zero: `sign`, for complex tensors too."""
    if not _is_complex(input):
        return sign(input)

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        return ((grad - conjugate(grad) * result * result) / (2 * abs(input))).where(input != 0, 0)

    return record(pointwise.sign(input._array), (input, from_result(gradient)))


@op(rules.real_predicate, PUBLIC, layout=like_operands)
def signbit(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the sign bit is set, as it is in -0.0."""
    infer(rules.real_predicate, input)
    array = widened(input._array)
    return wrap(np.signbit(array) if isinstance(input._dtype, Inexact) else array < 0)


@signatures.division
@op(rules.copysign, PUBLIC | IN_PLACE, layout=like_operands)
def copysign(input: Tensor, other: Tensor | Real) -> Tensor:
    """The magnitudes of `input` with the signs of `other`."""
    return record(
        compute(np.copysign, rules.copysign, input, other),
        (input, from_result(lambda grad, result: grad * (result / input).where(input != 0, 0))),
        (other, flat),
    )


def _of_parts(input: Tensor) -> Strides:
    return tuple([2 * step for step in strides_of(input)])


@signatures.real_part
@op(rules.real, FUNCTION, layout=as_made, view=ALWAYS)
def real(input: Tensor) -> Tensor:
    """A view of the real parts. A real tensor is returned as it is."""
    if infer(rules.real, input).dtype is input._dtype:
        return input
    return record_view(input, attrgetter("real"), _of_parts(input), unchanged)


@signatures.real_part
@op(rules.imag, FUNCTION, layout=as_made, view=ALWAYS)
def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts of a complex tensor."""
    infer(rules.imag, input)
    return record_view(input, attrgetter("imag"), _of_parts(input), lambda grad: grad * 1j)


@op(rules.angle, PUBLIC, layout=like_operands)
def angle(input: Tensor[Any, S]) -> Tensor[Any, S]:
    """The angle of each element from the positive real axis, in radians."""

    def gradient(grad: Tensor) -> Tensor:
        return (grad * 1j * input / abs(input).square()).where(input != 0, 0)

    if _is_complex(input):
        return record(pointwise.angle(input._array), (input, gradient))
    return record(unary(pointwise.angle, rules.angle, input), (input, flat))


@op(rules.same, PUBLIC, layout=as_made, view=ALWAYS)
def conj(input: Tensor[D, S]) -> Tensor[D, S]:
    """The complex conjugate. A real tensor is returned as it is.

    PyTorch's is a view, so neither this nor `input` may be written while the other is in use.
    """
    if not _is_complex(input):
        return input
    result = record_copied_view(np.conjugate(input._array), input, conj_physical)
    return lay_out(result, strides_of_copy(input, preserve_format))


@op(rules.same, PUBLIC | IN_PLACE, layout=like_operands)
def conj_physical(input: Tensor[D, S]) -> Tensor[D, S]:
    """The complex conjugate, in memory of its own. A real tensor is returned as it is."""
    if not _is_complex(input):
        return input
    return record(np.conjugate(input._array), (input, conj_physical))


@op(rules.same, PUBLIC | COMPOSED, names="resolve_conj resolve_neg", layout=as_made, view=ALWAYS)
def resolve_conj(input: Tensor[D, S]) -> Tensor[D, S]:
    """The tensor itself. No conjugation or negation is ever left pending."""
    infer(rules.same, input)
    return input


@op(rules.frexp, PUBLIC, layout=like_operands)
def frexp(input: Tensor[D, S]) -> MantissaExponent[Tensor[D, S], Tensor[Int32, S]]:
    """Each element as `mantissa * 2**exponent`, with a mantissa from 0.5 up to 1 in magnitude."""
    infer(rules.frexp, input)
    fractions, powers = np.frexp(widened(input._array))
    exponent = wrap(powers)
    mantissa = record(
        converted(fractions, input._dtype), (input, lambda grad: ldexp(grad, -exponent))
    )
    return MantissaExponent(mantissa, exponent)


def _like_input_and_a_power(shape: Shape, arguments: Sequence[Any]) -> Strides:
    """PyTorch first raises 2 to the exponents, which gives a row-major tensor."""
    input, other = arguments
    return like_operands(shape, [input, wrap(other._array)])


@signatures.division
@op(rules.ldexp, PUBLIC | IN_PLACE, layout=_like_input_and_a_power)
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """`input * 2**other`."""
    dtype = infer(rules.ldexp, input, other).dtype
    if isinstance(other._dtype, Inexact) or isinstance(dtype, Complex):
        wide = promotion.accumulator(dtype)

        def to_other(grad: Tensor) -> Tensor:
            return grad * conjugate(input * other.to(wide).exp2()) * math.log(2)

        return record(
            evaluate(lambda array, powers: array * np.exp2(powers), dtype, input, other),
            (input, lambda grad: grad * conjugate(other.to(dtype).exp2())),
            (other, to_other),
        )
    # The power alone may overflow where the product does not.
    powers = np.clip(converted(other._array, dtypes.int64), -(2**16), 2**16).astype(np.int32)
    return record(
        evaluate(lambda array: np.ldexp(array, powers), dtype, input),
        (input, lambda grad: ldexp(grad, other)),
    )


@signatures.promoted
@op(rules.floating_pair, PUBLIC | IN_PLACE, layout=like_operands)
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The next number that the dtype can hold, from `input` in the direction of `other`."""
    dtype = infer(rules.floating_pair, input, other).dtype
    return record(
        apply(np.nextafter, operand_array(input, dtype), operand_array(other, dtype)),
        (input, lambda grad: grad.where(input != other, 0)),
        (other, flat),
    )

"""The parts of a number: its sign and magnitude, its real and imaginary parts, its exponent."""

from __future__ import annotations

import math
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from typedtensor._backend import pointwise
from typedtensor._backend.arrays import converted, widened
from typedtensor._rules import dtypes, promotion
from typedtensor._rules import pointwise as rules
from typedtensor._rules.dtypes import Bool, Complex, Inexact, Int32
from typedtensor._tensor.base import Real, Tensor, wrap
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import (
    compute,
    conjugate,
    evaluate,
    flat,
    operand_array,
    unary,
    unchanged,
)
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.signatures import division_op, promoted_op, real_part_op
from typedtensor._tensor.views import record_copied_view, record_view
from typedtensor._typing import D, S

__all__ = [
    "abs",
    "absolute",
    "angle",
    "conj",
    "conj_physical",
    "copysign",
    "frexp",
    "imag",
    "ldexp",
    "nextafter",
    "real",
    "sgn",
    "sign",
    "signbit",
]


_Mantissa = TypeVar("_Mantissa")
_Exponent = TypeVar("_Exponent")


class MantissaExponent(NamedTuple, Generic[_Mantissa, _Exponent]):
    """What `frexp` returns."""

    mantissa: _Mantissa
    exponent: _Exponent


def _is_complex(input: Tensor) -> bool:
    dtype = input._dtype if isinstance(input, Tensor) else infer(rules.same, input).dtype
    return isinstance(dtype, Complex)


@real_part_op
def abs(input: Tensor) -> Tensor:
    """The magnitude of each element."""
    if _is_complex(input):
        values = np.abs(input._array)
    else:
        values = unary(np.absolute, rules.magnitude, input)
    return record(values, (input, lambda grad: grad * sgn(input)))


@op
def sign(input: Tensor[D, S]) -> Tensor[D, S]:
    """-1, 0 or 1 as each element is negative, zero or positive. NaN gives 0."""
    return record(unary(pointwise.sign, rules.sign, input), (input, flat))


@op
def sgn(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element over its magnitude, or zero: `sign`, for complex tensors too."""
    if not _is_complex(input):
        return sign(input)

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        return ((grad - conjugate(grad) * result * result) / (2 * abs(input))).where(input != 0, 0)

    return record(pointwise.sign(input._array), (input, from_result(gradient)))


@op
def signbit(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the sign bit is set, as it is in -0.0."""
    infer(rules.real_predicate, input)
    array = widened(input._array)
    return wrap(np.signbit(array) if isinstance(input._dtype, Inexact) else array < 0)


@division_op
def copysign(input: Tensor, other: Tensor | Real) -> Tensor:
    """The magnitudes of `input` with the signs of `other`."""
    return record(
        compute(np.copysign, rules.copysign, input, other),
        (input, from_result(lambda grad, result: grad * (result / input).where(input != 0, 0))),
        (other, flat),
    )


@real_part_op
def real(input: Tensor) -> Tensor:
    """A view of the real parts. A real tensor is returned as it is."""
    if infer(rules.real, input).dtype is input._dtype:
        return input
    return record_view(input._array.real, input, unchanged)


@real_part_op
def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts of a complex tensor."""
    infer(rules.imag, input)
    return record_view(input._array.imag, input, lambda grad: grad * 1j)


@op
def angle(input: Tensor[Any, S]) -> Tensor[Any, S]:
    """The angle of each element from the positive real axis, in radians."""

    def gradient(grad: Tensor) -> Tensor:
        return (grad * 1j * input / abs(input).square()).where(input != 0, 0)

    if _is_complex(input):
        return record(pointwise.angle(input._array), (input, gradient))
    return record(unary(pointwise.angle, rules.angle, input), (input, flat))


@op
def conj(input: Tensor[D, S]) -> Tensor[D, S]:
    """The complex conjugate. A real tensor is returned as it is.

    PyTorch's is a view, so neither this nor `input` may be written while the other is in use.
    """
    if not _is_complex(input):
        return input
    return record_copied_view(np.conjugate(input._array), input, conj_physical)


@op
def conj_physical(input: Tensor[D, S]) -> Tensor[D, S]:
    """The complex conjugate, in memory of its own. A real tensor is returned as it is."""
    if not _is_complex(input):
        return input
    return record(np.conjugate(input._array), (input, conj_physical))


@op
def frexp(input: Tensor[D, S]) -> MantissaExponent[Tensor[D, S], Tensor[Int32, S]]:
    """Each element as `mantissa * 2**exponent`, with a mantissa from 0.5 up to 1 in magnitude."""
    infer(rules.frexp, input)
    fractions, powers = np.frexp(widened(input._array))
    exponent = wrap(powers)
    mantissa = record(
        converted(fractions, input._dtype), (input, lambda grad: ldexp(grad, -exponent))
    )
    return MantissaExponent(mantissa, exponent)


@division_op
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


@promoted_op
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The next number that the dtype can hold, from `input` in the direction of `other`."""
    dtype = infer(rules.floating_pair, input, other).dtype
    return record(
        np.nextafter(operand_array(input, dtype), operand_array(other, dtype)),
        (input, lambda grad: grad.where(input != other, 0)),
        (other, flat),
    )


absolute = abs


class PartMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    abs = abs
    absolute = absolute
    angle = angle
    conj = conj
    conj_physical = conj_physical
    copysign = copysign
    frexp = frexp
    ldexp = ldexp
    nextafter = nextafter
    sgn = sgn
    sign = sign
    signbit = signbit
    __abs__ = abs

    @property
    def real(self: Tensor[Any, S]) -> Tensor[Any, S]:  # type: ignore[misc]
        """A view of the real parts."""
        return real(self)

    @real.setter
    def real(self: Tensor, value: Tensor | Real) -> None:  # type: ignore[misc]
        real(self)[...] = value

    @property
    def imag(self: Tensor[Any, S]) -> Tensor[Any, S]:  # type: ignore[misc]
        """A view of the imaginary parts."""
        return imag(self)

    @imag.setter
    def imag(self: Tensor, value: Tensor | Real) -> None:  # type: ignore[misc]
        imag(self)[...] = value

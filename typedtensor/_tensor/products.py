"""Matrix and vector products."""

from __future__ import annotations

from collections.abc import Callable

from typedtensor._backend import layouts, precision, primitives
from typedtensor._rules import dtypes, promotion
from typedtensor._rules import products as rules
from typedtensor._rules.dtypes import Complex
from typedtensor._rules.spec import Spec
from typedtensor._tensor.base import Number, Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.einsum import einsum
from typedtensor._tensor.recording import record
from typedtensor._typing import D

__all__ = [
    "addmm",
    "baddbmm",
    "bmm",
    "cross",
    "dot",
    "einsum",
    "matmul",
    "mm",
    "mv",
    "outer",
    "trace",
]


def _adjoint(matrices: Tensor) -> Tensor:
    transposed = matrices.transpose(-2, -1)
    return transposed.conj() if isinstance(matrices._dtype, Complex) else transposed


@op
def matmul(input: Tensor[D], other: Tensor[D]) -> Tensor[D]:
    """The matrix product of the last two dims, broadcast over the rest. Vectors work too."""
    return _product(input, other, infer(rules.matmul, input, other).shape)


def _product(input: Tensor, other: Tensor, shape: tuple[int, ...]) -> Tensor:
    left, right = input._array, other._array
    if right.ndim == 1:
        return matmul(input, other.unsqueeze(1)).squeeze(-1)
    if left.ndim == 1:
        return matmul(input.unsqueeze(0), other).squeeze(-2)
    if left.ndim > 2 == right.ndim:  # one large product is faster than many small ones
        return matmul(input.flatten(0, -2), other).reshape(shape)
    is_transposed = right.strides[-2] < right.strides[-1]
    same_precision = precision.current()

    def to_input(grad: Tensor) -> Tensor:
        with same_precision:
            return matmul(grad, _adjoint(other))

    def to_other(grad: Tensor) -> Tensor:
        with same_precision:
            if is_transposed:  # as in `x @ weight.T`, whose weight's gradient should be row-major
                return _adjoint(matmul(_adjoint(grad), input))
            return matmul(_adjoint(input), grad)

    return record(
        layouts.tidied(primitives.matmul(left, right)), (input, to_input), (other, to_other)
    )


def _special_case(rule: Callable[..., Spec], input: Tensor, other: Tensor) -> Tensor:
    infer(rule, input, other)
    return matmul(input, other)


@op
def mm(input: Tensor[D], mat2: Tensor[D]) -> Tensor[D]:
    """The product of two matrices."""
    return _special_case(rules.mm, input, mat2)


@op
def bmm(input: Tensor[D], mat2: Tensor[D]) -> Tensor[D]:
    """The products of two equally long batches of matrices."""
    return _special_case(rules.bmm, input, mat2)


@op
def mv(input: Tensor[D], vec: Tensor[D]) -> Tensor[D]:
    """The product of a matrix and a vector."""
    return _special_case(rules.mv, input, vec)


@op
def dot(input: Tensor[D], tensor: Tensor[D]) -> Tensor[D]:
    """The sum of the products of two vectors' elements. Neither is conjugated."""
    return _special_case(rules.dot, input, tensor)


def _scaled_sum(input: Tensor, left: Tensor, right: Tensor, beta: Number, alpha: Number) -> Tensor:
    working = promotion.accumulator(input.dtype)
    product, addend = matmul(left.to(working), right.to(working)), input.to(working)
    if beta == 0:  # not even NaN comes through
        addend = addend.masked_fill(addend.new_ones((), dtype=dtypes.bool_), 0)
    elif beta != 1:
        addend = addend * beta
    return ((product if alpha == 1 else product * alpha) + addend).to(input.dtype)


@op
def addmm(
    input: Tensor[D], mat1: Tensor[D], mat2: Tensor[D], *, beta: Number = 1, alpha: Number = 1
) -> Tensor[D]:
    """`beta * input + alpha * mm(mat1, mat2)`."""
    infer(rules.addmm, input, mat1, mat2, beta, alpha)
    return _scaled_sum(input, mat1, mat2, beta, alpha)


@op
def baddbmm(
    input: Tensor[D], batch1: Tensor[D], batch2: Tensor[D], *, beta: Number = 1, alpha: Number = 1
) -> Tensor[D]:
    """`beta * input + alpha * bmm(batch1, batch2)`."""
    infer(rules.baddbmm, input, batch1, batch2, beta, alpha)
    return _scaled_sum(input, batch1, batch2, beta, alpha)


@op
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of the products of each element of one vector with each of another."""
    infer(rules.outer, input, vec2)
    return input.unsqueeze(1) * vec2


@op
def cross(input: Tensor[D], other: Tensor[D], dim: int | None = None) -> Tensor[D]:
    """The cross products of 3-vectors along a dim: by default the first of size 3."""
    infer(rules.cross, input, other, dim)
    axis = infer(rules.cross_axis, input, dim)
    left, right = (each.to(promotion.accumulator(input.dtype)) for each in (input, other))
    turned = left * right.roll(-1, axis) - left.roll(-1, axis) * right
    return turned.roll(-1, axis).to(input.dtype)


@op
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's main diagonal. Bool and integers give Int64."""
    infer(rules.trace, input)
    return input.diagonal().sum()


class ProductMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    addmm = addmm
    baddbmm = baddbmm
    bmm = bmm
    cross = cross
    dot = dot
    matmul = matmul
    mm = mm
    mv = mv
    outer = outer
    trace = trace
    __matmul__ = matmul

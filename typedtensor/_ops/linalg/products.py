"""Matrix and vector products."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from typedtensor._backend import precision, primitives
from typedtensor._ops.shape.views import reshape_to_read
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Complex
from typedtensor._rules.linalg import products as rules
from typedtensor._rules.spec import Spec
from typedtensor._tensor.base import Number, Tensor, strides_of
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.strides import Shape, Strides, of_elementwise
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED, IN_PLACE, PUBLIC
from typedtensor._typing import D


def _adjoint(matrices: Tensor) -> Tensor:
    transposed = matrices.transpose(-2, -1)
    return transposed.conj() if isinstance(matrices._dtype, Complex) else transposed


@op(rules.matmul, PUBLIC, names="matmul __matmul__")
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
        rows = reshape_to_read(input, (math.prod(left.shape[:-1]), left.shape[-1]))
        return matmul(rows, other).reshape(shape)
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

    return record(primitives.matmul(left, right), (input, to_input), (other, to_other))


def _special_case(rule: Callable[..., Spec], input: Tensor, other: Tensor) -> Tensor:
    infer(rule, input, other)
    return matmul(input, other)


@op(rules.mm, PUBLIC | COMPOSED)
def mm(input: Tensor[D], mat2: Tensor[D]) -> Tensor[D]:
    """The product of two matrices."""
    return _special_case(rules.mm, input, mat2)


@op(rules.bmm, PUBLIC | COMPOSED)
def bmm(input: Tensor[D], mat2: Tensor[D]) -> Tensor[D]:
    """The products of two equally long batches of matrices."""
    return _special_case(rules.bmm, input, mat2)


@op(rules.mv, PUBLIC | COMPOSED)
def mv(input: Tensor[D], vec: Tensor[D]) -> Tensor[D]:
    """The product of a matrix and a vector."""
    return _special_case(rules.mv, input, vec)


@op(rules.dot, PUBLIC | COMPOSED)
def dot(input: Tensor[D], tensor: Tensor[D]) -> Tensor[D]:
    """The sum of the products of two vectors' elements. Neither is conjugated."""
    return _special_case(rules.dot, input, tensor)


@op(rules.vdot, PUBLIC | COMPOSED)
def vdot(input: Tensor[D], other: Tensor[D]) -> Tensor[D]:
    """`dot`, with the first vector conjugated."""
    infer(rules.vdot, input, other)
    return matmul(input.conj(), other)


@fusable
def wide_matmul(left: Tensor, right: Tensor) -> Tensor:
    """`matmul`, in the dtype that its sums are kept in."""
    working = promotion.accumulator(left.dtype)
    return matmul(left.to(working), right.to(working))


def _scaled_sum(input: Tensor, product: Tensor, beta: Number, alpha: Number) -> Tensor:
    addend = input.to(product.dtype)
    if beta == 0:  # not even NaN comes through
        addend = addend.masked_fill(addend.new_ones((), dtype=dtypes.bool_), 0)
    elif beta != 1:
        addend = addend * beta
    return ((product if alpha == 1 else product * alpha) + addend).to(input.dtype)


@op(rules.addmm, PUBLIC | IN_PLACE | COMPOSED)
def addmm(
    input: Tensor[D], mat1: Tensor[D], mat2: Tensor[D], *, beta: Number = 1, alpha: Number = 1
) -> Tensor[D]:
    """`beta * input + alpha * mm(mat1, mat2)`."""
    infer(rules.addmm, input, mat1, mat2, beta, alpha)
    return _scaled_sum(input, wide_matmul(mat1, mat2), beta, alpha)


@op(rules.baddbmm, PUBLIC | IN_PLACE | COMPOSED)
def baddbmm(
    input: Tensor[D], batch1: Tensor[D], batch2: Tensor[D], *, beta: Number = 1, alpha: Number = 1
) -> Tensor[D]:
    """`beta * input + alpha * bmm(batch1, batch2)`."""
    infer(rules.baddbmm, input, batch1, batch2, beta, alpha)
    return _scaled_sum(input, wide_matmul(batch1, batch2), beta, alpha)


@op(rules.addbmm, PUBLIC | IN_PLACE | COMPOSED)
def addbmm(
    input: Tensor[D], batch1: Tensor[D], batch2: Tensor[D], *, beta: Number = 1, alpha: Number = 1
) -> Tensor[D]:
    """`beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
    infer(rules.addbmm, input, batch1, batch2, beta, alpha)
    product = wide_matmul(batch1.movedim(0, 1).flatten(1), batch2.flatten(0, 1))
    return _scaled_sum(input, product, beta, alpha)


@op(rules.addmv, PUBLIC | IN_PLACE | COMPOSED)
def addmv(
    input: Tensor[D], mat: Tensor[D], vec: Tensor[D], *, beta: Number = 1, alpha: Number = 1
) -> Tensor[D]:
    """`beta * input + alpha * mv(mat, vec)`."""
    infer(rules.addmv, input, mat, vec, beta, alpha)
    return _scaled_sum(input, wide_matmul(mat, vec.unsqueeze(1)).squeeze(1), beta, alpha)


def _like_input_and_outer(shape: Shape, arguments: Sequence[Any]) -> Strides:
    input, column, row = (each for each in arguments if isinstance(each, Tensor))
    operands = [(each._array.shape, strides_of(each)) for each in (input, row)]
    operands.insert(1, ((column._array.size, 1), strides_of(column) * 2))
    return of_elementwise(shape, tuple(operands))


@op(rules.addr, PUBLIC | IN_PLACE | COMPOSED, layout=_like_input_and_outer)
def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`."""
    dtype = infer(rules.addr, input, vec1, vec2, beta, alpha).dtype
    working = promotion.accumulator(dtype)
    return _scaled_sum(input.to(dtype), outer(vec1.to(working), vec2.to(working)), beta, alpha)


@op(rules.outer, PUBLIC | COMPOSED, names="outer ger")
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of the products of each element of one vector with each of another."""
    infer(rules.outer, input, vec2)
    return input.unsqueeze(1) * vec2


@op(rules.cross, PUBLIC | COMPOSED)
def cross(input: Tensor[D], other: Tensor[D], dim: int | None = None) -> Tensor[D]:
    """The cross products of 3-vectors along a dim: by default the first of size 3."""
    infer(rules.cross, input, other, dim)
    axis = infer(rules.cross_axis, input, dim)
    left, right = (each.to(promotion.accumulator(input.dtype)) for each in (input, other))
    turned = left * right.roll(-1, axis) - left.roll(-1, axis) * right
    return turned.roll(-1, axis).to(input.dtype)


@op(rules.trace, PUBLIC | COMPOSED)
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's main diagonal. Bool and integers give Int64."""
    infer(rules.trace, input)
    return input.diagonal().sum()

"""Rules for matrix and vector products."""

from collections.abc import Sequence
from itertools import zip_longest

from typedtensor._rules import promotion
from typedtensor._rules.dtypes import Bool, Inexact, Integer, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import assignable, of_tensors
from typedtensor._rules.sizes.dims import Dim, Undecided, Unknown, differ, literal, most_precise
from typedtensor._rules.spec import (
    Number,
    Spec,
    as_dim,
    as_dims,
    axes,
    broadcast,
    require_dtype,
    require_rank,
    require_same_dtype,
    sized_axis,
    stretches_to,
)


def matmul(input: Spec, other: Spec) -> Spec:
    require_same_dtype(input=input, other=other)
    require_dtype(input.dtype, (Integer, Inexact), "numeric tensors")
    if not input.shape or not other.shape:
        raise ShapeError(f"needs tensors with at least one dim, got {input} and {other}")
    inner, other_inner = input.shape[-1], other.shape[-2:][0]
    if differ(inner, other_inner):
        fix = "" if differ(inner, other.shape[-1]) else "; transpose the second with .mT"
        raise ShapeError(f"cannot multiply {input} by {other}: {inner} is not {other_inner}{fix}")
    try:
        batch = broadcast(input.shape[:-2], other.shape[:-2])
    except ShapeError:
        raise ShapeError(f"cannot multiply {input} by {other}: the batch dims differ") from None
    columns = other.shape[-1:] if other.ndim > 1 else ()
    return input.with_shape((*batch, *input.shape[-2:-1], *columns))


def _ranked_product(input: Spec, other: Spec, ranks: tuple[int, int], wanted: str) -> Spec:
    if (input.ndim, other.ndim) != ranks:
        raise ShapeError(f"needs {wanted}, got {input} and {other}; use matmul for other ranks")
    return matmul(input, other)


def mm(input: Spec, mat2: Spec) -> Spec:
    return _ranked_product(input, mat2, (2, 2), "two matrices")


def bmm(input: Spec, mat2: Spec) -> Spec:
    result = _ranked_product(input, mat2, (3, 3), "two batches of matrices")
    if differ(input.shape[0], mat2.shape[0]):
        raise ShapeError(f"cannot multiply {input} by {mat2}: the batch dims differ; use matmul")
    return result.with_size(0, most_precise(input.shape[0], mat2.shape[0]))


def mv(input: Spec, vec: Spec) -> Spec:
    return _ranked_product(input, vec, (2, 1), "a matrix and a vector")


def dot(input: Spec, tensor: Spec) -> Spec:
    return _ranked_product(input, tensor, (1, 1), "two vectors")


def _added(input: Spec, product: Spec, beta: Number, alpha: Number) -> Spec:
    require_same_dtype(input=input, product=product)
    for scale in (beta, alpha):
        assignable(scale, product)
    if not stretches_to(input.shape, product.shape):
        raise ShapeError(f"cannot stretch {input} to the shape of the product, {product}")
    return product


def addmm(input: Spec, mat1: Spec, mat2: Spec, beta: Number = 1, alpha: Number = 1) -> Spec:
    return _added(input, mm(mat1, mat2), beta, alpha)


def baddbmm(input: Spec, batch1: Spec, batch2: Spec, beta: Number = 1, alpha: Number = 1) -> Spec:
    return _added(input, bmm(batch1, batch2), beta, alpha)


def outer(input: Spec, vec2: Spec) -> Spec:
    if (input.ndim, vec2.ndim) != (1, 1):
        raise ShapeError(f"needs two vectors, got {input} and {vec2}")
    return Spec(promotion.promoted(input.dtype, vec2.dtype), (*input.shape, *vec2.shape))


def addbmm(input: Spec, batch1: Spec, batch2: Spec, beta: Number = 1, alpha: Number = 1) -> Spec:
    products = bmm(batch1, batch2)
    return _added(input, products.with_shape(products.shape[1:]), beta, alpha)


def addmv(input: Spec, mat: Spec, vec: Spec, beta: Number = 1, alpha: Number = 1) -> Spec:
    return _added(input, mv(mat, vec), beta, alpha)


def addr(input: Spec, vec1: Spec, vec2: Spec, beta: Number = 1, alpha: Number = 1) -> Spec:
    product = outer(vec1, vec2)
    dtype = promotion.promoted(input.dtype, product.dtype)
    if not isinstance(dtype, Bool) and (isinstance(beta, bool) or isinstance(alpha, bool)):
        raise DTypeError(f"takes a bool beta or alpha only for Bool, got {show_dtype(dtype)}")
    return _added(input.with_dtype(dtype), product.with_dtype(dtype), beta, alpha)


def vdot(input: Spec, other: Spec) -> Spec:
    return dot(input, other)


def contracted_axes(
    a: Spec, b: Spec, dims: Dim | Sequence[Sequence[Dim]]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The positions in each operand that `tensordot` sums over."""
    if isinstance(dims, Sequence):
        if len(dims) != 2 or len(as_dims(dims[0])) != len(as_dims(dims[1])):
            raise ShapeError(f"needs two equally long lists of dims, got {dims}")
        return axes(dims[0], a), axes(dims[1], b)
    count = literal(as_dim(dims))
    if not 0 <= count <= min(a.ndim, b.ndim):
        raise ShapeError(f"cannot sum over {count} dims of {a} and {b}")
    return tuple(range(a.ndim - count, a.ndim)), tuple(range(count))


def tensordot(a: Spec, b: Spec, dims: Dim | Sequence[Sequence[Dim]] | Spec = 2) -> Spec:
    require_same_dtype(a=a, b=b)
    require_dtype(a.dtype, (Integer, Inexact), "numeric tensors")
    if isinstance(dims, Spec):
        raise Undecided(dims)
    left, right = contracted_axes(a, b, dims)
    for i, j in zip(left, right, strict=True):
        one, other = a.shape[sized_axis(i, a)], b.shape[sized_axis(j, b)]
        if one != 1 and other != 1 and differ(one, other):
            raise ShapeError(
                f"cannot pair dim {i} of {a} with dim {j} of {b}: {one} is not {other}"
            )
    rows = [size for i, size in enumerate(a.shape) if i not in left]
    return a.with_shape([*rows, *(size for j, size in enumerate(b.shape) if j not in right)])


def inner(input: Spec, other: Spec) -> Spec:
    if not input.shape or not other.shape:
        return of_tensors(input, other)
    if differ(input.shape[-1], other.shape[-1]):
        raise ShapeError(f"needs last dims of one size, got {input} and {other}")
    return tensordot(input, other, ((-1,), (-1,)))


def kron(input: Spec, other: Spec) -> Spec:
    columns = zip_longest(reversed(input.shape), reversed(other.shape), fillvalue=1)
    shape = [one * another for one, another in columns]
    return Spec(promotion.promoted(input.dtype, other.dtype), tuple(reversed(shape)))


def cross_axis(input: Spec, dim: Dim | None) -> int:
    """The dim that holds the vectors: by default the first of size 3."""
    if dim is not None:
        return sized_axis(dim, input)
    for position, size in enumerate(input.shape):
        if size == 3:
            return position
        if isinstance(size, Unknown):
            raise Undecided(size)
    raise ShapeError(f"needs a dim of size 3, got {input}")


def cross(input: Spec, other: Spec, dim: Dim | None = None) -> Spec:
    require_same_dtype(input=input, other=other)
    require_dtype(input.dtype, (Integer, Inexact), "numeric tensors")
    if input.ndim != other.ndim:
        raise ShapeError(f"needs tensors with as many dims as each other, got {input} and {other}")
    position = cross_axis(input, dim)
    if differ(input.shape[position], 3) or differ(other.shape[position], 3):
        raise ShapeError(f"needs size 3 in dim {position}, got {input} and {other}")
    return input.with_shape(broadcast(input.shape, other.shape)).with_size(position, 3)


def trace(input: Spec) -> Spec:
    require_rank(input, 2)
    return Spec(promotion.summed(input.dtype), ())

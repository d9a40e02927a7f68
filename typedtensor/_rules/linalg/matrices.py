"""What the rules of linear algebra share, and the rules for functions of a square matrix."""

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Complex, Float32, Float64, Inexact, Integer
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.sizes.dims import Dim, Dims, differ, less, most_precise
from typedtensor._rules.spec import Spec, as_dim, require_dtype, require_inexact, require_matrices


def require_precise(input: Spec) -> None:
    """Refuse the dtypes that LAPACK has no routines for."""
    wanted = "a Float32, Float64 or complex tensor"
    require_dtype(input.dtype, (Float32, Float64, Complex), wanted, "convert it with .float()")


def sizes(input: Spec) -> tuple[Dims, Dim, Dim]:
    """The batch dims, rows and columns of matrices that can be factored."""
    require_precise(input)
    require_matrices(input)
    return input.shape[:-2], input.shape[-2], input.shape[-1]


def _of_any_dtype(input: Spec) -> Spec:
    require_matrices(input)
    *batch, rows, columns = input.shape
    if differ(rows, columns):
        raise ShapeError(f"needs a square matrix or a batch of them, got {input}")
    size = most_precise(rows, columns)
    return input.with_shape((*batch, size, size))


def square(input: Spec) -> Spec:
    require_precise(input)
    return _of_any_dtype(input)


def real(input: Spec) -> Spec:
    return input.with_dtype(promotion.real_part(input.dtype))


def info(input: Spec) -> Spec:
    """The Int32 that says of each matrix whether its factorization failed."""
    return Spec(dtypes.int32, input.shape[:-2])


def nothing(like: Spec) -> Spec:
    """What stands for a result that was not asked for."""
    return like.with_shape((0,))


def det(input: Spec) -> Spec:
    return input.with_shape(square(input).shape[:-2])


def slogdet(input: Spec) -> tuple[Spec, Spec]:
    return det(input), real(det(input))


def det_of(A: Spec) -> Spec:
    return det(A)


def slogdet_of(A: Spec) -> tuple[Spec, Spec]:
    return slogdet(A)


def matrix_power(input: Spec, n: Dim) -> Spec:
    if less(as_dim(n), 0):
        return square(input)
    require_dtype(input.dtype, (Integer, Inexact), "a numeric tensor")
    return _of_any_dtype(input)


def matrix_exp(input: Spec) -> Spec:
    require_inexact(input.dtype)
    return _of_any_dtype(input)

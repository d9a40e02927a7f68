"""Linear algebra on batches of matrices, real or complex, with gradients."""

from typedtensor._ops.linalg.matrix_functions import matrix_exp, matrix_power
from typedtensor._ops.linalg.products import matmul
from typedtensor._rules.errors import LinAlgError
from typedtensor.linalg._eigenvalues import eig, eigh, eigvals, eigvalsh
from typedtensor.linalg._factorizations import (
    cholesky,
    cholesky_ex,
    det,
    householder_product,
    ldl_factor,
    ldl_factor_ex,
    qr,
    slogdet,
)
from typedtensor.linalg._lu import lu, lu_factor, lu_factor_ex, lu_solve
from typedtensor.linalg._norms import cond, matrix_norm, norm, vector_norm
from typedtensor.linalg._products import cross, diagonal, multi_dot, vander, vecdot
from typedtensor.linalg._singular_values import lstsq, matrix_rank, pinv, svd, svdvals
from typedtensor.linalg._solvers import (
    inv,
    inv_ex,
    ldl_solve,
    solve,
    solve_ex,
    solve_triangular,
    tensorinv,
    tensorsolve,
)

__all__ = [
    "LinAlgError",
    "cholesky",
    "cholesky_ex",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "householder_product",
    "inv",
    "inv_ex",
    "ldl_factor",
    "ldl_factor_ex",
    "ldl_solve",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "multi_dot",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensorinv",
    "tensorsolve",
    "vander",
    "vecdot",
    "vector_norm",
]

"""The named tuples that `linalg` returns. An `info` is zero for each matrix that did not fail."""

from typing import Generic, NamedTuple, TypeVar

_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_D = TypeVar("_D")


class CholeskyInfo(NamedTuple, Generic[_A, _B]):
    """The factor, and the order of the first leading minor that is not positive-definite."""

    L: _A
    info: _B


class InverseInfo(NamedTuple, Generic[_A, _B]):
    """The inverse, and where the factorization met a zero."""

    inverse: _A
    info: _B


class ResultInfo(NamedTuple, Generic[_A, _B]):
    """The solution, and where the factorization met a zero."""

    result: _A
    info: _B


class LUPivots(NamedTuple, Generic[_A, _B]):
    """L and U in one matrix, and the row that each row was swapped with, counted from 1."""

    LU: _A
    pivots: _B


class LUPivotsInfo(NamedTuple, Generic[_A, _B, _C]):
    """`LUPivots`, and where U has a zero on its diagonal."""

    LU: _A
    pivots: _B
    info: _C


class LDPivots(NamedTuple, Generic[_A, _B]):
    """L and D in one matrix, and LAPACK's record of the swaps and of D's blocks."""

    LD: _A
    pivots: _B


class LDPivotsInfo(NamedTuple, Generic[_A, _B, _C]):
    """`LDPivots`, and where D has a zero on its diagonal."""

    LD: _A
    pivots: _B
    info: _C


class QR(NamedTuple, Generic[_A, _B]):
    """Orthonormal columns, and an upper triangle."""

    Q: _A
    R: _B


class Eigenpairs(NamedTuple, Generic[_A, _B]):
    """Eigenvalues, and a matrix whose columns are their eigenvectors."""

    eigenvalues: _A
    eigenvectors: _B


class SVD(NamedTuple, Generic[_A, _B, _C]):
    """Left singular vectors as columns, singular values, and conjugate right ones as rows."""

    U: _A
    S: _B
    Vh: _C


class LeastSquares(NamedTuple, Generic[_A, _B, _C, _D]):
    """A least-squares solution, and what the driver reports of it."""

    solution: _A
    residuals: _B
    rank: _C
    singular_values: _D

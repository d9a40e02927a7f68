"""Eigenvalues and eigenvectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from typedtensor._backend import lapack
from typedtensor._backend.arrays import Array
from typedtensor._ops.linalg.matrices import (
    column_major,
    diagonal_of,
    mirrored,
    product,
    record_factors,
    require_no_phase,
    with_diagonal,
)
from typedtensor._ops.linalg.solvers import (
    solved,
)
from typedtensor._rules.linalg import decompositions as rules
from typedtensor._tensor.base import wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import tracked
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.linalg._results import (
    Eigenpairs,
)


def _in_eigenbasis(to_values: Tensor | None, along: Tensor, values: Tensor) -> Tensor:
    """A gradient in the basis of the eigenvectors, given how they are pulled along each other."""
    if along.is_complex():
        require_no_phase(diagonal_of(along).imag, "eigenvectors")
    gaps = (values.unsqueeze(-2) - values.unsqueeze(-1)).conj()
    core = along / with_diagonal(gaps, values.new_ones(values.shape))
    return with_diagonal(core, values.new_zeros(values.shape) if to_values is None else to_values)


def _eigh_gradient(grads: Sequence[Tensor | None], results: Sequence[Tensor]) -> list[Tensor]:
    (to_values, to_vectors), (values, vectors) = grads, results
    if to_vectors is None:  # then equal eigenvalues do no harm
        assert to_values is not None
        return [product(vectors * to_values.unsqueeze(-2), vectors.mH)]
    along = product(vectors.mH, to_vectors)
    return [product(vectors, _in_eigenbasis(to_values, (along - along.mH) / 2, values), vectors.mH)]


def _eig_gradient(grads: Sequence[Tensor | None], results: Sequence[Tensor]) -> list[Tensor]:
    (to_values, to_vectors), (values, vectors) = grads, results
    if to_vectors is None:
        assert to_values is not None
        scaled = to_values.unsqueeze(-1) * vectors.mH
    else:
        along = product(vectors.mH, to_vectors)
        # Each vector has a length of 1, so a pull along itself does nothing.
        along = along - product(vectors.mH, vectors) * diagonal_of(along).real.unsqueeze(-2)
        scaled = product(_in_eigenbasis(to_values, along, values), vectors.mH)
    return [solved(vectors.mH, scaled)[0]]


def _hermitian(input: Tensor, triangle: str) -> Array:
    """The whole matrices, so that what lies in the other triangle cannot matter."""
    return mirrored(input.detach(), upper=triangle.upper() == "U")._array


@op(rules.eigh, layout=as_made)
def eigh(input: Tensor[D, S], UPLO: str = "L") -> Eigenpairs[Tensor, Tensor[D, S]]:
    """The rising eigenvalues and the eigenvectors of symmetric or Hermitian matrices.

    Only the lower triangle is read, or with "U" the upper. Each vector's sign is arbitrary.
    """
    infer(rules.eigh, input, UPLO)
    arrays = lapack.converged(np.linalg.eigh, _hermitian(input, UPLO))
    values, vectors = record_factors(arrays, [input], _eigh_gradient)
    return Eigenpairs(values, column_major(vectors))


@op(rules.eigvalsh)
def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of `eigh` alone, whose gradient is finite even where some are equal."""
    infer(rules.eigvalsh, input, UPLO)
    if tracked(input):
        return eigh(input, UPLO).eigenvalues
    return wrap(lapack.converged(np.linalg.eigvalsh, _hermitian(input, UPLO)))


@op(rules.eig, layout=as_made)
def eig(input: Tensor[Any, S]) -> Eigenpairs[Tensor, Tensor[Any, S]]:
    """The complex eigenvalues of square matrices, in no order, and eigenvectors of length 1."""
    infer(rules.eig, input)
    arrays = lapack.eig(input._array, with_vectors=True)
    values, vectors = record_factors(arrays, [input], _eig_gradient)
    return Eigenpairs(values, column_major(vectors))


@op(rules.eigvals)
def eigvals(input: Tensor) -> Tensor:
    """The eigenvalues of `eig` alone."""
    infer(rules.eigvals, input)
    if tracked(input):
        return eig(input).eigenvalues
    return wrap(lapack.eig(input._array, with_vectors=False)[0])

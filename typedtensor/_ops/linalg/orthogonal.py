"""The QR decomposition, and the randomized low-rank ones that are found with it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typedtensor._ops.creation.random import randn
from typedtensor._ops.linalg.matrices import (
    diagonal_of,
    mirrored,
    product,
    record_factors,
    row_major,
    with_diagonal,
)
from typedtensor._ops.linalg.singular_values import singular_factors
from typedtensor._ops.linalg.solvers import substituted_on_right
from typedtensor._ops.shape.joining import cat
from typedtensor._rules.linalg import decompositions as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import FUNCTION, RANDOM
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import D


@op(rules.qr)
def orthogonal_factors(A: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Q and R."""
    arrays = np.linalg.qr(A._array, "complete" if mode == "complete" else "reduced")
    q, r = record_factors(arrays, [A], _qr_gradient)
    return q, r


def _qr_gradient(grads: Sequence[Tensor | None], factors: Sequence[Tensor]) -> list[Tensor]:
    (q, r), (to_q, to_r) = factors, grads
    rows, columns = r.shape[-2:]
    if rows > columns:
        raise RuntimeError('qr of a tall matrix has a gradient only in mode "reduced"')
    to_q = q.new_zeros(q.shape) if to_q is None else to_q
    to_r = r.new_zeros(r.shape) if to_r is None else to_r
    # A wide matrix is a square one beside further columns, which are Q times the rest of R.
    core = product(to_r, r.mH) - product(q.mH, to_q)
    if rows == columns:
        moved = product(q, mirrored(core, upper=True)) + to_q
        return [substituted_on_right(r.mH, moved, upper=False)]
    turned = (core.mH - core).tril()
    turned = product(q, with_diagonal(turned, diagonal_of(turned) / 2))
    to_square = substituted_on_right(r[..., :rows].mH, turned, upper=False)
    to_rest = to_r.new_zeros(to_r[..., rows:].shape)
    return [cat([to_square, to_rest], -1) + product(q, to_r)]


@op(rules.svd_lowrank, FUNCTION | RANDOM, layout=as_made)
def svd_lowrank(
    A: Tensor[D], q: int | None = 6, niter: int | None = 2, M: Tensor[D] | None = None
) -> tuple[Tensor[D], Tensor, Tensor[D]]:
    """U, S and V of rank `q`, such that `U @ diag(S) @ V.mH` is near `A - M`.

    They come from a random subspace, which each of `niter` rounds improves.
    """
    rank = infer(rules.svd_lowrank, A, q, niter, M)[1].shape[-1]
    matrices = A if M is None else A - M
    basis = randn(A.shape[-1], rank, dtype=A.dtype, device=A.device)
    for factor in [matrices, *[matrices.mH, matrices] * (2 if niter is None else niter)]:
        basis, _ = orthogonal_factors(product(factor, basis))
    u, s, vh = singular_factors(product(basis.mH, matrices), full_matrices=False)
    return product(basis, u), s, row_major(vh.conj_physical().mT)


@op(rules.pca_lowrank, FUNCTION | RANDOM, layout=as_made)
def pca_lowrank(
    A: Tensor[D], q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor[D], Tensor, Tensor[D]]:
    """`svd_lowrank` of rows less their mean. The columns of V are the principal directions."""
    infer(rules.pca_lowrank, A, q, niter)
    return svd_lowrank(A, q, niter, A.mean(-2, keepdim=True) if center else None)

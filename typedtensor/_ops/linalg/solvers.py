"""Linear systems and inverses. `typedtensor.linalg` builds on these."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from typedtensor._backend import lapack
from typedtensor._ops.linalg.matrices import (
    column_major,
    identity,
    product,
    record_factors,
    require_success,
)
from typedtensor._rules.linalg import matrices
from typedtensor._rules.linalg import solvers as rules
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import tracked
from typedtensor._tensor.registry import PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import D, S

SINGULAR: Final = "got a singular matrix: diagonal element {} of its factorization is zero"


@op(rules.solved)
def solved(A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    """The matrices X of `A @ X = B`, and an `info` that says which of A are singular."""
    needs_a = tracked(A)

    def gradients(grads: Sequence[Tensor | None], results: Sequence[Tensor]) -> list[Tensor | None]:
        assert grads[0] is not None
        to_b, _ = solved(A.mH, grads[0])
        return [-product(to_b, results[0].mH) if needs_a else None, to_b]

    solution, info = lapack.solve(A._array, B._array)
    return record_factors([solution], [A, B], gradients)[0], wrap(info)


@op(rules.solution)
def substituted(A: Tensor, B: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """The X of `A @ X = B`, reading one triangle of A. `unit` puts ones on its diagonal."""
    needs_a = tracked(A)

    def gradients(grads: Sequence[Tensor | None], results: Sequence[Tensor]) -> list[Tensor | None]:
        assert grads[0] is not None
        to_b = substituted(A.mH, grads[0], not upper, unit)
        if not needs_a:
            return [None, to_b]
        to_a = -product(to_b, results[0].mH)
        return [to_a.triu(int(unit)) if upper else to_a.tril(-int(unit)), to_b]

    solution = lapack.solve_triangular(A._array, B._array, upper, unit)
    return record_factors([solution], [A, B], gradients)[0]


def substituted_on_right(A: Tensor, B: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """`substituted`, for `X @ A = B`."""
    return substituted(A.mT, B.mT, not upper, unit).mT


@op(rules.inv_ex)
def inverted(A: Tensor) -> tuple[Tensor, Tensor]:
    """The inverses, and an `info` that says which matrices are singular."""

    def gradients(grads: Sequence[Tensor | None], results: Sequence[Tensor]) -> list[Tensor]:
        assert grads[0] is not None
        return [-product(results[0].mH, grads[0], results[0].mH)]

    inverses, info = lapack.solve(A._array, identity(A, A.shape[-1])._array)
    return record_factors([inverses], [A], gradients)[0], wrap(info)


@op(matrices.square, PUBLIC, layout=as_made)
def inverse(input: Tensor[D, S]) -> Tensor[D, S]:
    """The inverse of each square matrix. A singular one raises `linalg.LinAlgError`."""
    infer(matrices.square, input)
    result, info = inverted(input)
    require_success(info, SINGULAR)
    return column_major(result)


@op(rules.cholesky_solve, PUBLIC, layout=as_made)
def cholesky_solve(input: Tensor[D], input2: Tensor[D], upper: bool = False) -> Tensor[D]:
    """The X of `A @ X = input`, where `input2` is the Cholesky factor of A."""
    infer(rules.cholesky_solve, input, input2)
    needs_factor = tracked(input2)

    def gradients(grads: Sequence[Tensor | None], results: Sequence[Tensor]) -> list[Tensor | None]:
        assert grads[0] is not None
        to_input = cholesky_solve(grads[0], input2, upper)
        if not needs_factor:
            return [to_input, None]
        half = product(to_input, results[0].mH)
        to_a = -(half + half.mH)
        return [to_input, product(input2, to_a) if upper else product(to_a, input2)]

    lower = input2.detach().mH if upper else input2.detach()
    solution = substituted(lower.mH, substituted(lower, input.detach(), upper=False), upper=True)
    return column_major(record_factors([solution._array], [input, input2], gradients)[0])


@op(matrices.square, PUBLIC, layout=as_made)
def cholesky_inverse(input: Tensor[D, S], upper: bool = False) -> Tensor[D, S]:
    """The inverse of each matrix whose Cholesky factor is given."""
    infer(matrices.square, input)
    require_success(wrap(lapack.zero_pivots(input._array)), SINGULAR)
    return cholesky_solve(identity(input, input.shape[-1]), input, upper)

"""Batching rules for products, solvers and factorizations."""

from typing import Any

from typedtensor import linalg
from typedtensor._ops import functions as tt
from typedtensor._ops.linalg import solvers
from typedtensor.func._batching.rules import SampleCall, batches, elementwise, on_last_dims

batches(linalg.cholesky_ex, linalg.det, linalg.slogdet, linalg.eigh, linalg.eigvalsh)(on_last_dims)
batches(linalg.inv, linalg.svd, linalg.svdvals, solvers.inverted)(on_last_dims)
batches(tt.inverse, tt.det, tt.slogdet, tt.matrix_exp)(on_last_dims)
# Their operands are all matrices, whose leading dims broadcast as elements do.
batches(solvers.substituted, tt.cholesky_solve, tt.cdist)(elementwise)


@batches(solvers.solved)
def _solved(call: SampleCall) -> Any:
    level, ndim = call.level, call.check()[0].ndim
    matrices = level.aligned(level.as_sample(call.batch("A")), ndim)
    return call.shaped(call.run(A=matrices, B=level.aligned(call["B"], ndim)))


@batches(tt.matmul)
def _matmul(call: SampleCall) -> Any:
    call.check()
    level, left, right = call.level, call["input"], call["other"]
    if not level.holds(right) and right.ndim <= 2:  # the samples are more rows of one product
        return call.run(input=call.batch("input"))
    if not level.holds(left) and left.ndim <= 2 and right.ndim == 1:
        return call.batch("other") @ left.t()
    left = left.unsqueeze(0) if left.ndim == 1 else left
    right = right.unsqueeze(1) if right.ndim == 1 else right
    ndim = max(left.ndim, right.ndim)
    return call.shaped(call.run(input=level.aligned(left, ndim), other=level.aligned(right, ndim)))

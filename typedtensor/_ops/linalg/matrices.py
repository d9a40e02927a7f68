"""What the factorizations, the solvers and their gradients are written with."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NoReturn, TypeAlias

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array
from typedtensor._backend.precision import mixed_precision
from typedtensor._graph.modes import mode
from typedtensor._graph.nodes import Node
from typedtensor._ops.creation.constructors import eye
from typedtensor._ops.linalg.products import matmul
from typedtensor._rules.errors import LinAlgError
from typedtensor._tensor.base import Tensor, lay_out, reader, wrap
from typedtensor._tensor.context import current_op
from typedtensor._tensor.layout import strides
from typedtensor._tensor.recording import branch, node_of, record, saved_by, trunk

# From each result's gradient, or None if none arrived, and the results, to each input's gradient.
FactorGradient: TypeAlias = Callable[
    [Sequence[Tensor | None], Sequence[Tensor]], Sequence[Tensor | None]
]


def product(*matrices: Tensor) -> Tensor:
    """The product from left to right, in full precision: rounding would spoil a factorization."""
    with mixed_precision(enabled=False):
        return reduce(matmul, matrices)


def identity(like: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """An identity matrix with the dtype and device of a tensor."""
    return eye(rows, columns, dtype=like.dtype, device=like.device)


def diagonal_of(matrices: Tensor) -> Tensor:
    """A view of each main diagonal."""
    return matrices.diagonal(0, -2, -1)


def with_diagonal(matrices: Tensor, diagonal: Tensor) -> Tensor:
    """A copy with another main diagonal."""
    return matrices.diagonal_scatter(diagonal.to(matrices.dtype), 0, -2, -1)


def mirrored(matrices: Tensor, upper: bool = False) -> Tensor:
    """The Hermitian matrices that one triangle stands for."""
    lower = (matrices.mH if upper else matrices).tril(-1)
    return with_diagonal(lower + lower.mH, diagonal_of(matrices).real)


def row_major(fresh: Tensor) -> Tensor:
    """Give an op's result the usual strides."""
    return lay_out(fresh, None)


def column_major(fresh: Tensor) -> Tensor:
    """Give an op's result the strides that LAPACK leaves in PyTorch's."""
    shape = fresh._array.shape
    last = len(shape) - 1
    order = (last - 1, last, *reversed(range(last - 1)))
    return lay_out(fresh, strides.packed(shape, order) if last > 0 else None)


def require_success(info: Tensor, complaint: str) -> None:
    """Raise for the first matrix that has an `info`, which goes in the braces of `complaint`."""
    if info.is_meta:
        return
    steps = devices.on_host(info._array).reshape(-1)
    if steps.any():
        first = np.flatnonzero(steps)[0]
        place = f" (batch element {first})" if info._array.ndim else ""
        raise LinAlgError(complaint.format(steps[first]) + place)


def record_factors(
    arrays: Sequence[Array], inputs: Sequence[Tensor], gradients: FactorGradient
) -> list[Tensor]:
    """`record` for fresh arrays whose gradients are found together, and from the results."""
    results = list(map(wrap, arrays))
    if not mode.recording or not any(parents := list(map(node_of, inputs))):
        return results
    values = [reader(each._array, each) for each in results]  # the results would make a cycle

    def jointly(grads: Sequence[Tensor | None], _: Sequence[bool]) -> Sequence[Tensor | None]:
        if mode.recording and (stem := history()):  # a second derivative flows through them too
            return gradients(grads, _branching(stem, [reader(x._array, x) for x in values]))
        return gradients(grads, values)

    pullback, saved = devices.bound_beside(arrays[0], jointly), saved_by([values, gradients])
    node = trunk(current_op.get(), len(results), parents, pullback, saved)
    history = weakref.ref(node)
    return _branching(node, results)


def _branching(stem: Node, results: list[Tensor]) -> list[Tensor]:
    for position, result in enumerate(results):
        result._node = branch(stem, position, result)
    return results


def record_without_gradient(array: Array, *inputs: Tensor) -> Tensor:
    """A result whose backward pass is an error, and not a gradient that is silently missing."""
    name = current_op.get()

    def refuse(_: Tensor) -> NoReturn:
        raise NotImplementedError(f"{name} has no gradient")

    return record(array, *[(each, refuse) for each in inputs])


def require_no_phase(turning: Tensor, vectors: str) -> None:
    """Refuse a loss that changes as complex vectors turn, given how fast it does for each."""
    if (turning.detach().abs() > 1e-2).any():
        raise RuntimeError(
            f"complex {vectors} are unique only up to a phase, and this loss depends on that "
            "phase, so it has no gradient"
        )

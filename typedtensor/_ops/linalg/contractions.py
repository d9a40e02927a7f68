"""Products of tensors with any number of dims."""

from __future__ import annotations

import math
from collections.abc import Sequence

from typedtensor._rules.linalg import products as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED, FUNCTION, PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import D


@op(rules.tensordot, FUNCTION | COMPOSED, anywhere="dims")
def tensordot(
    a: Tensor[D], b: Tensor[D], dims: int | Sequence[Sequence[int]] | Tensor = 2
) -> Tensor[D]:
    """Sums of products over the last `dims` dims of `a` and the first of `b`.

    `dims` may also be two lists, which pair dims of `a` with dims of `b`.
    """
    if isinstance(dims, Tensor):
        return tensordot(a, b, int(dims) if dims.numel() == 1 else dims.tolist())
    infer(rules.tensordot, a, b, dims)
    left, right = infer(rules.contracted_axes, a, b, dims)
    for i, j in zip(left, right, strict=True):  # a dim of size 1 broadcasts
        if a._array.shape[i] == 1 != b._array.shape[j]:
            b = b.sum(j, keepdim=True, dtype=b.dtype)
        elif b._array.shape[j] == 1 != a._array.shape[i]:
            a = a.sum(i, keepdim=True, dtype=a.dtype)
    rows = [i for i in range(a.ndim) if i not in left]
    columns = [j for j in range(b.ndim) if j not in right]
    product = _as_matrix(a, rows, left) @ _as_matrix(b, right, columns)
    return product.reshape([*(a.shape[i] for i in rows), *(b.shape[j] for j in columns)])


def _as_matrix(input: Tensor, rows: Sequence[int], columns: Sequence[int]) -> Tensor:
    sizes = [math.prod(input.shape[dim] for dim in group) for group in (rows, columns)]
    return input.permute([*rows, *columns]).reshape(sizes)


@op(rules.inner, PUBLIC | COMPOSED, layout=as_made)
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sums of products over the last dim of both. A tensor with no dims only multiplies."""
    infer(rules.inner, input, other)
    return tensordot(input, other, ([-1], [-1])) if input.ndim and other.ndim else input * other


@signatures.promoted
@op(rules.kron, PUBLIC | COMPOSED, layout=as_made)
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a block like `other` for each element of `input`, scaled by it."""
    ndim = infer(rules.kron, input, other).ndim
    blocks, within = ((*[1] * (ndim - each.ndim), *each.shape) for each in (input, other))
    scales = input.reshape([n for size in blocks for n in (size, 1)])
    block = other.reshape([n for size in within for n in (1, size)])
    return (scales * block).reshape([m * n for m, n in zip(blocks, within, strict=True)])

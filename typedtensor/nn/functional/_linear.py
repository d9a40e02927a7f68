"""Dense layers."""

from itertools import pairwise

from typedtensor._ops.shape.joining import cat, stack
from typedtensor._ops.spectral.transforms import resized
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.nn import linear as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._precision import rounded, wide


@op(rules.linear)
def linear(input: Tensor[D], weight: Tensor[D], bias: Tensor[D] | None = None) -> Tensor[D]:
    """`input @ weight.T + bias`, over the last dim."""
    infer(rules.linear, input, weight, bias)
    return affine(input, weight, bias)


@op(rules.bilinear, COMPOSED)
def bilinear(
    input1: Tensor[D], input2: Tensor[D], weight: Tensor[D], bias: Tensor[D] | None = None
) -> Tensor[D]:
    """`input1 @ weight[k] @ input2 + bias[k]` for each k, over the last dims."""
    infer(rules.bilinear, input1, input2, weight, bias)
    pairs = (wide(input1).unsqueeze(-1) * wide(input2).unsqueeze(-2)).flatten(-2)
    return rounded(affine(pairs, wide(weight).flatten(1), wide(bias)), input1)


@op(rules.grouped_mm)
def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: None = None,
    out_dtype: DType | None = None,
) -> Tensor:
    """A product for each group, as the experts of a mixture need.

    A tensor of 3 dims has a matrix for each group. One of 2 dims is cut where `offs` says that each
    group ends: `mat_a` into rows, `mat_b` into columns, or both along the dim that is summed over.
    Rows and columns of the result that lie past the last offset are zero.
    """
    result = infer(rules.grouped_mm, mat_a, mat_b, offs, bias, out_dtype)
    if result.dtype is not mat_a.dtype:
        mat_a, mat_b = wide(mat_a), wide(mat_b)
    if offs is None:
        products = mat_a @ mat_b
    elif mat_a.ndim == mat_b.ndim:
        pairs = zip(_groups(mat_a, offs, 1), _groups(mat_b, offs, 0), strict=True)
        products = stack([left @ right for left, right in pairs])
    else:
        dim = int(mat_b.ndim == 2)
        lefts = mat_a.unbind() if dim else _groups(mat_a, offs, 0)
        rights = _groups(mat_b, offs, 1) if dim else mat_b.unbind()
        joined = cat([left @ right for left, right in zip(lefts, rights, strict=True)], dim)
        products = resized(joined, dim, result.shape[dim])
    return products.to(result.dtype)


def _groups(matrix: Tensor, offs: Tensor, dim: int) -> tuple[Tensor, ...]:
    ends = offs.tolist()
    sizes = [end - start for start, end in pairwise([0, *ends, matrix.shape[dim]])]
    if min(sizes) < 0:
        raise ShapeError(f"needs offs that rise from 0 to at most {matrix.shape[dim]}, got {ends}")
    return matrix.split(sizes, dim)[:-1]


@fusable
def affine(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`linear` of (..., In), (Out, In) and (Out,)."""
    if bias is None:
        return input @ weight.t()
    return rounded(wide(input) @ wide(weight).t() + bias, input)

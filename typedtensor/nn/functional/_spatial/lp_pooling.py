"""Pooling by the p-norm."""

import math
from collections.abc import Callable
from typing import Any, Final

from typedtensor._rules.nn import pooling as rules
from typedtensor._rules.nn.windows import per_dim
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._average_pooling import avg_pool1d, avg_pool2d, avg_pool3d
from typedtensor.nn.functional._max_pooling import max_pool1d, max_pool2d, max_pool3d
from typedtensor.nn.functional._precision import rounded, wide
from typedtensor.nn.functional._windows import Sizes

_MEANS: Final[dict[int, Callable[..., Tensor]]] = {1: avg_pool1d, 2: avg_pool2d, 3: avg_pool3d}
_MAXIMA: Final[dict[int, Callable[..., Any]]] = {1: max_pool1d, 2: max_pool2d, 3: max_pool3d}


@op(rules.LP_POOL[1], COMPOSED, layout=as_made)
def lp_pool1d(
    input: Tensor[D],
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor[D]:
    """`sum(x ** p) ** (1 / p)` over each window of sequences (N, C, L), or one (C, L).

    `norm_type` is p. If it is infinite, the result is the largest or the least magnitude.
    """
    return _norms(1, input, norm_type, kernel_size, stride, ceil_mode)


@op(rules.LP_POOL[2], COMPOSED, layout=as_made)
def lp_pool2d(
    input: Tensor[D],
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor[D]:
    """`lp_pool1d` for images (N, C, H, W), or one (C, H, W)."""
    return _norms(2, input, norm_type, kernel_size, stride, ceil_mode)


@op(rules.LP_POOL[3], COMPOSED, layout=as_made)
def lp_pool3d(
    input: Tensor[D],
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor[D]:
    """`lp_pool1d` for volumes (N, C, D, H, W), or one (C, D, H, W)."""
    return _norms(3, input, norm_type, kernel_size, stride, ceil_mode)


def _norms(
    rank: int, input: Tensor, p: float, kernel_size: Sizes, stride: Sizes | None, ceil_mode: bool
) -> Tensor:
    infer(rules.LP_POOL[rank], input, kernel_size, stride, ceil_mode)
    if p == 0:
        raise ValueError(f"lp_pool{rank}d needs a norm_type other than 0")
    if math.isinf(p):
        sign = math.copysign(1, p)
        found: Tensor = _MAXIMA[rank](sign * input.abs(), kernel_size, stride, 0, 1, ceil_mode)
        return sign * found
    # As in PyTorch, a window that overhangs the end is scaled up to a whole one.
    means = _MEANS[rank](wide(input) ** p, kernel_size, stride, 0, ceil_mode)
    sums = means * math.prod(infer(per_dim, kernel_size, rank, "kernel_size"))
    is_zero = sums == 0  # where the root has no slope
    roots = sums.where(~is_zero, 1) ** (1 / p)
    return rounded(roots.where(~is_zero, 0 if p > 0 else math.inf), input)

"""Attention."""

import math

from typedtensor._rules import dtypes
from typedtensor._tensor.creation import arange
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn.functional._precision import rounded, wide


@fusable
def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    """Attention of (N, heads, L, E) over (N, heads, S, E) and (N, heads, S, Ev).

    The mask broadcasts to (N, heads, L, S), and is added or is True where a query may see a key.
    """
    return rounded(attention_weights(query, key, mask, is_causal, scale) @ wide(value), query)


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    """How much each query takes from each key, in at least float32. Zeros if it sees none."""
    scores = (wide(query) * scale) @ wide(key).transpose(-2, -1)
    if is_causal:
        rows, columns = (arange(size, device=scores.device) for size in scores.shape[-2:])
        scores = scores.where(rows.unsqueeze(1) >= columns, -math.inf)
    if mask is None:
        return scores.softmax(-1)
    if mask.dtype is dtypes.bool_:
        scores = scores.where(mask, -math.inf)
    else:
        scores = scores + rounded(mask, scores)
    sees = (scores != -math.inf).any(-1, keepdim=True)
    return scores.where(sees, 0).softmax(-1).where(sees, 0)

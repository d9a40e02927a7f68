"""Attention."""

import math

from typedtensor._backend import random
from typedtensor._ops.creation.constructors import arange
from typedtensor._ops.creation.random import randint
from typedtensor._rules import dtypes, gradients
from typedtensor._rules.nn import attention as rules
from typedtensor._rules.promotion import promoted
from typedtensor._tensor.base import lay_out, strides_of, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.memory_formats import preserve_format, strides_of_copy
from typedtensor._tensor.observers import is_observed
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._dropout import require_probability
from typedtensor.nn.functional._precision import rounded, wide


@op(rules.scaled_dot_product_attention, layout=as_made)
def scaled_dot_product_attention(
    query: Tensor[D],
    key: Tensor[D],
    value: Tensor[D],
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor[D]:
    """For each query (..., L, E), the values (..., S, Ev) averaged by how their keys match it.

    `attn_mask` is added to the scores, or is True where a query may see a key. `is_causal` hides
    the keys after each query's position. A query that sees no key gets zeros. `scale` defaults to
    `1 / sqrt(E)`. With `enable_gqa`, groups of query heads share a head of keys and values.
    """
    shape = infer(
        rules.scaled_dot_product_attention, query, key, value, attn_mask, enable_gqa
    ).shape
    if scale is None:
        scale = 1 / math.sqrt(query._array.shape[-1] or 1)
    # `attend` lets heads share keys and values without a copy, if no dim has to be added or moved.
    are_shared = enable_gqa and _are_grouped(shape, key, value)
    if enable_gqa and not are_shared:
        key, value = (_repeated_heads(each, query.shape[-3]) for each in (key, value))
    batch, operands = shape[:-2], [query, key, value]
    if attn_mask is not None and attn_mask._dtype not in (dtypes.bool_, query._dtype):
        common = promoted(attn_mask._dtype, query._dtype)
        attn_mask, operands = attn_mask.to(common), [each.to(common) for each in operands]
    queries, keys, values = operands
    queries = _in_four_dims(queries, batch, stretch=True)
    if not are_shared:
        keys, values = (_in_four_dims(each, batch, stretch=True) for each in (keys, values))
    mask = None if attn_mask is None else _in_four_dims(attn_mask, batch, stretch=False)
    require_probability(dropout_p)
    seed = randint(2**62, (), device="cpu") if dropout_p else None
    result = attend(queries, keys, values, mask, is_causal, scale, dropout_p, seed)
    result = rounded(result if len(batch) == 2 else result.reshape(shape), query)
    follows_query = (
        not dropout_p and query._strides and _suits_flash(query, key, value, attn_mask, enable_gqa)
    )
    return lay_out(result, strides_of_copy(query, preserve_format) if follows_query else None)


def _are_grouped(result: tuple[int, ...], key: Tensor, value: Tensor) -> bool:
    keys, values = key._array.shape, value._array.shape
    return (
        len(result) == len(keys) == len(values) == 4
        and result[0] == keys[0]
        and keys[:2] == values[:2]
        and result[1] > 0
    )


def _suits_flash(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, enable_gqa: bool
) -> bool:
    """Whether PyTorch would use its fused kernel, whose result is laid out like the query."""
    batch, heads, _, width = query._array.shape if query.ndim == 4 else (0,) * 4
    return (mask is None or (mask.ndim in (2, 4) and not mask.requires_grad)) and all(
        each.ndim == 4
        and each._array.size
        and (each._array.shape[0], each._array.shape[3]) == (batch, width)
        and (enable_gqa or each._array.shape[1] == heads)
        and strides_of(each)[3] == 1
        for each in (query, key, value)
    )


def _repeated_heads(tensor: Tensor, heads: int) -> Tensor:
    *batch, own, length, width = tensor.shape
    return tensor.unsqueeze(-3).expand(*batch, own, heads // own, length, width).flatten(-4, -3)


def _in_four_dims(tensor: Tensor, batch: tuple[int, ...], stretch: bool) -> Tensor:
    """The tensor with two leading dims. Unless it must `stretch`, those of size 1 may stay so."""
    shape = tensor._array.shape
    if len(batch) > 2 or (stretch and shape[:-2] != batch):
        tensor = tensor.expand(batch + (1, 1, *shape)[-2:])
    if tensor.ndim < 4:
        return tensor.reshape((1,) * (4 - tensor.ndim) + tensor.shape)
    return tensor if tensor.ndim == 4 else tensor.flatten(0, -4)


@fusable
def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float,
    dropout_p: float,
    seed: Tensor | None,
) -> Tensor:
    """Attention of (N, heads, L, E) over (N, heads, S, E) and (N, heads, S, Ev).

    The mask broadcasts to (N, heads, L, S), and is added or is True where a query may see a key.
    Which weights are dropped follows from `seed`, a number on the CPU, so a kernel keeps no mask.
    The keys and values may have fewer heads, each of which a group of the query's share.
    """
    if key._array.shape[1] != (heads := query._array.shape[1]):
        key, value = _repeated_heads(key, heads), _repeated_heads(value, heads)
        return attend(query, key, value, mask, is_causal, scale, dropout_p, seed)
    weights = attention_weights(query, key, mask, is_causal, scale)
    if seed is not None:
        weights = weights * dropout_factors(weights, seed, dropout_p)
    return rounded(weights @ wide(value), query)


@op(gradients.like, anywhere="seed")
def dropout_factors(input: Tensor, seed: Tensor, p: float) -> Tensor:
    """What dropout multiplies each element by, for a seed."""
    return wrap(random.dropout_factors(input._array, random.Dropout.of(seed._array, p)))


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    """How much each query takes from each key, in at least float32. Zeros if it sees none."""
    scores = (wide(query) * scale) @ wide(key).transpose(-2, -1)
    if is_causal:
        rows, columns = (arange(size, device=scores.device) for size in scores.shape[-2:])
        scores = scores.where(rows.unsqueeze(1) >= columns, -math.inf)
    if mask is not None:
        is_flags = mask.dtype is dtypes.bool_
        scores = scores.where(mask, -math.inf) if is_flags else scores + rounded(mask, scores)
    if _all_see_the_first_key(scores):
        return scores.softmax(-1)
    sees = (scores != -math.inf).any(-1, keepdim=True)
    return scores.where(sees, 0).softmax(-1).where(sees, 0)


def _all_see_the_first_key(scores: Tensor) -> bool:
    """A cheap way to rule out a row of -inf, unless it would stall a GPU or mislead an observer."""
    return not (not scores.is_cpu or is_observed() or (scores._array[..., :1] == -math.inf).any())

"""Attention with several heads, between projections."""

import math
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from typedtensor._ops.shape.joining import cat
from typedtensor._rules import dtypes
from typedtensor._rules.nn import attention as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._attention import attention_weights, scaled_dot_product_attention
from typedtensor.nn.functional._dropout import dropout
from typedtensor.nn.functional._linear import linear
from typedtensor.nn.functional._padding import pad
from typedtensor.nn.functional._precision import rounded


@op(rules.multi_head_attention_forward, COMPOSED, layout=as_made)
def multi_head_attention_forward(
    query: Tensor[D],
    key: Tensor[D],
    value: Tensor[D],
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor[D] | None,
    in_proj_bias: Tensor[D] | None,
    bias_k: Tensor[D] | None,
    bias_v: Tensor[D] | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor[D],
    out_proj_bias: Tensor[D] | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor[D] | None = None,
    k_proj_weight: Tensor[D] | None = None,
    v_proj_weight: Tensor[D] | None = None,
    static_k: Tensor[D] | None = None,
    static_v: Tensor[D] | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor[D], Tensor[D] | Any]:
    """What `nn.MultiheadAttention` computes, from (L, N, E) over (S, N, E), given its weights.

    With `use_separate_proj_weight`, three matrices stand in for `in_proj_weight`. `static_k` and
    `static_v`, of (N * num_heads, S, E // num_heads), stand in for the projected keys and values.
    """
    sequences, learned, static = (query, key, value), (bias_k, bias_v), (static_k, static_v)
    apart = (q_proj_weight, k_proj_weight, v_proj_weight)
    asked = (key_padding_mask, need_weights, attn_mask)
    infer(
        rules.multi_head_attention_forward,
        *(*sequences, embed_dim_to_check, num_heads, bias_k, add_zero_attn, out_proj_weight),
        *(*asked, use_separate_proj_weight, *static, average_attn_weights),
    )
    weights: Any = apart if use_separate_proj_weight else in_proj_weight
    infer(rules.require_projections, sequences, weights, in_proj_bias, learned, static)
    heads = Heads(num_heads, False, add_zero_attn, dropout_p if training else 0.0, learned, static)
    projected = project(sequences, weights, in_proj_bias)
    joined, shares = heads.attend(projected, *asked, average_attn_weights, is_causal)
    return linear(joined, out_proj_weight, out_proj_bias), shares


def project(
    sequences: tuple[Tensor, ...], weights: Tensor | tuple[Tensor, ...], bias: Tensor | None
) -> tuple[Tensor, ...]:
    """Queries, keys and values, by three matrices or by one that holds them all."""
    query, key, value = sequences
    if isinstance(weights, Tensor):
        if query is key is value:  # one product in place of three
            return linear(query, weights, bias).chunk(3, -1)
        weights = weights.chunk(3)
    return tuple(map(linear, sequences, weights, (None,) * 3 if bias is None else bias.chunk(3)))


class Heads(NamedTuple):
    """How attention is shared among heads. Each pair is for the keys and then the values."""

    number: int
    batch_first: bool
    add_zero_attn: bool
    dropout_p: float
    learned: tuple[Tensor | None, Tensor | None]
    static: tuple[Tensor | None, Tensor | None] = (None, None)

    def attend(
        self,
        projected: tuple[Tensor, ...],
        padding: Tensor | None,
        need_weights: bool,
        pairs: Tensor | None,
        average: bool,
        is_causal: bool,
    ) -> tuple[Tensor, Tensor | None]:
        """The heads' results side by side, in the shape of the queries, and their weights."""
        query = projected[0]
        queries = self._split(query)
        keys, values = (
            self._split(each) if static is None else static.unflatten(0, (-1, self.number))
            for each, static in zip(projected[1:], self.static, strict=True)
        )
        length = keys.shape[2]
        keys, values = map(self._extended, (keys, values), self.learned)
        if is_causal and padding is None and not need_weights:
            pairs = None
        is_causal = is_causal and pairs is None
        mask, weights = self._merged(pairs, padding, queries, keys.shape[2] - length), None
        if need_weights:
            weights = attention_weights(queries, keys, mask, is_causal, keys.shape[-1] ** -0.5)
            weights = rounded(dropout(weights, self.dropout_p), query)
            attended = weights @ values
            weights = weights.mean(1) if average else weights
            weights = weights if query.ndim == 3 else weights.squeeze(0)
        else:
            options = (mask, self.dropout_p, is_causal)
            attended = scaled_dot_product_attention(queries, keys, values, *options)
        order = (0, 2, 1, 3) if self.batch_first else (2, 0, 1, 3)
        return attended.permute(order).reshape(query.shape), weights

    def _split(self, sequence: Tensor) -> Tensor:
        """A sequence in any of its layouts as (N, heads, length, head_dim)."""
        heads = sequence.unflatten(-1, (self.number, sequence._array.shape[-1] // self.number))
        if heads.ndim == 3:
            return heads.transpose(0, 1).unsqueeze(0)
        return heads.permute((0, 2, 1, 3) if self.batch_first else (1, 2, 0, 3))

    def _extended(self, heads: Tensor, learned: Tensor | None) -> Tensor:
        if learned is not None:
            row = learned.reshape(self.number, 1, -1)
            heads = cat([heads, row.expand(len(heads), -1, -1, -1)], 2)
        return pad(heads, (0, 0, 0, 1)) if self.add_zero_attn else heads

    def _merged(
        self, pairs: Tensor | None, padding: Tensor | None, queries: Tensor, appended: int
    ) -> Tensor | None:
        """Both masks as one to add to (N, heads, L, S). The appended keys are never hidden."""
        batch, masks = len(queries), []
        if pairs is not None:
            masks.append(pairs if pairs.ndim == 2 else pairs.unflatten(0, (batch, self.number)))
        if padding is not None:
            masks.append(padding.reshape(batch, 1, 1, padding.shape[-1]))
        if not masks:
            return None
        merged: Tensor = reduce(add, (additive(mask, queries) for mask in masks))
        return pad(merged, (0, appended)) if appended else merged


def additive(mask: Tensor, like: Tensor) -> Tensor:
    """A mask as numbers to add to the scores."""
    if mask.dtype is not dtypes.bool_:
        return mask
    return like.new_zeros(mask.shape).masked_fill(mask, -math.inf)

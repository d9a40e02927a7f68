"""Attention with several heads."""

from __future__ import annotations

from typing import Any, ClassVar, Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._rules.dtypes import float32
from typedtensor._rules.nn import attention as rules
from typedtensor._tensor.recording import tracked
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, Options, Shape
from typedtensor.nn import functional as F
from typedtensor.nn import init
from typedtensor.nn._layers.building import (
    Width,
    blank,
    check_call,
    check_options,
    fill,
    seem_length_first,
)
from typedtensor.nn._layers.linear import Linear
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter
from typedtensor.nn.functional._dropout import require_probability
from typedtensor.nn.functional._multi_head import Heads, project


class MultiheadAttention(Module, Generic[D, Width, Options]):
    """Project queries, keys and values, attend in each head, and project the joined results.

    Keys and values have the widths `kdim` and `vdim`. `add_bias_kv` appends a learned key and
    value to each sequence, and `add_zero_attn` one of zeros.
    """

    # The three projections are one matrix if keys and values are as wide as queries.
    in_proj_weight: Parameter[D, Shape[int, Width]] | Any
    q_proj_weight: Parameter[D, Shape[Width, Width]] | Any
    k_proj_weight: Parameter[D, Shape[Width, int]] | Any
    v_proj_weight: Parameter[D, Shape[Width, int]] | Any
    in_proj_bias: Parameter[D, Shape[int]] | None
    bias_k: Parameter[D, Shape[int, int, Width]] | None
    bias_v: Parameter[D, Shape[int, int, Width]] | None
    out_proj: Linear[D, Width, Width]
    _shown = ("embed_dim", "num_heads", "dropout", "batch_first")
    _never_used: ClassVar = {"merge_masks": "merge them in forward instead"}

    def __init__(
        self: MultiheadAttention[Chosen, Any, Any],
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        check_options(
            rules.MultiheadAttention, dtype=dtype, embed_dim=embed_dim, num_heads=num_heads
        )
        require_probability(dropout)
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.batch_first = dropout, batch_first
        self.add_bias_kv, self.add_zero_attn = add_bias_kv, add_zero_attn

        def made(wanted: bool, *shape: int) -> Parameter | None:
            return blank(shape, device, dtype) if wanted else None

        packed = self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = made(packed, 3 * embed_dim, embed_dim)
        self.q_proj_weight = made(not packed, embed_dim, embed_dim)
        self.k_proj_weight = made(not packed, embed_dim, self.kdim)
        self.v_proj_weight = made(not packed, embed_dim, self.vdim)
        self.in_proj_bias = made(bias, 3 * embed_dim)
        self.bias_k = made(add_bias_kv, 1, 1, embed_dim)
        self.bias_v = made(add_bias_kv, 1, 1, embed_dim)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        """Draw the input projections and the learned key and value afresh, and zero the biases."""
        apart = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        for weight in (self.in_proj_weight,) if self._qkv_same_embed_dim else apart:
            init.xavier_uniform_(weight)
        for learned in (self.bias_k, self.bias_v):
            if learned is not None:
                init.xavier_normal_(learned)
        fill(0, self.in_proj_bias, self.out_proj.bias)

    def forward(
        self,
        query: Tensor[D],
        key: Tensor[D],
        value: Tensor[D],
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor[D], Tensor[D] | Any]:
        """Attend from (L, N, E) over (S, N, E), giving the result and, if needed, the weights.

        A mask is added to the scores, or is True where a key is hidden: `key_padding_mask` is
        (N, S), and `attn_mask` (L, S) or (N * num_heads, L, S). `is_causal` promises that
        `attn_mask` is the causal one, which can then be left out. A query that sees no key attends
        to nothing. The weights are None unless `need_weights`, which is slower.
        """
        arguments = (query, key, value, key_padding_mask, need_weights, attn_mask)
        check_call(self, rules.MultiheadAttention, self.out_proj.weight, *arguments)
        matrices = self.in_proj_weight
        if not self._qkv_same_embed_dim or matrices is None:
            matrices = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        projected = project((query, key, value), matrices, self.in_proj_bias)
        rate, learned = self.dropout if self.training else 0.0, (self.bias_k, self.bias_v)
        heads = Heads(self.num_heads, self.batch_first, self.add_zero_attn, rate, learned)
        joined, weights = heads.attend(projected, *arguments[3:], average_attn_weights, is_causal)
        output = F.linear(joined, self.out_proj.weight, self.out_proj.bias)
        if self.batch_first and query.ndim == 3 and not self._suits_fast_path(*arguments):
            seem_length_first(output)
        return output, weights

    def _suits_fast_path(self, query: Tensor, key: Tensor, value: Tensor, *options: Any) -> bool:
        """Whether PyTorch would use its kernel for inference, whose result is row-major."""
        is_plain = self.in_proj_bias is not None and self.bias_k is None and not self.add_zero_attn
        return (
            not self.training
            and query is key is value
            and is_plain
            and self.num_heads % 2 == 0
            and not any(isinstance(each, Tensor) and each.is_floating_point() for each in options)
            and not tracked(query, *self.parameters())
        )

"""Transformers. Masks mean what they mean to `MultiheadAttention`."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeAlias

from typedtensor._backend.devices import DeviceLike
from typedtensor._rules.dtypes import float32
from typedtensor._rules.nn import attention as rules
from typedtensor._rules.nn.common import require_choice
from typedtensor._tensor.creation import full
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, Options, S
from typedtensor.nn import functional as F
from typedtensor.nn import init
from typedtensor.nn._layers.activations import Dropout
from typedtensor.nn._layers.attention import MultiheadAttention
from typedtensor.nn._layers.building import Width, check_call, check_options
from typedtensor.nn._layers.containers import ModuleList
from typedtensor.nn._layers.linear import Linear
from typedtensor.nn._layers.normalization import LayerNorm
from typedtensor.nn._module import Module

Activation: TypeAlias = str | Callable[[Tensor], Tensor]


class _TransformerLayer(Module, Generic[D, Width]):
    self_attn: MultiheadAttention[D, Width]
    linear1: Linear[D, Width, Any]
    linear2: Linear[D, Any, Width]
    norm1: LayerNorm[D]
    norm2: LayerNorm[D]
    dropout1: Dropout
    dropout2: Dropout

    _rule: ClassVar[type]
    _attentions: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: D | None = None,
    ) -> None:
        check_options(self._rule, dtype=dtype, d_model=d_model, nhead=nhead)
        self.d_model, self.nhead, self.norm_first = d_model, nhead, norm_first
        shared: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, batch_first=batch_first, **shared
            )
            self.add_module(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, **shared)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **shared)
        blocks = range(1, len(self._attentions) + 2)
        for block in blocks:
            self.add_module(f"norm{block}", LayerNorm(d_model, layer_norm_eps, **shared))
        for block in blocks:
            self.add_module(f"dropout{block}", Dropout(dropout))
        if isinstance(activation, str):
            require_choice("activation", activation, "relu", "gelu")
            activation = F.relu if activation == "relu" else F.gelu
        self.activation: Callable[[Tensor], Tensor] = activation

    @property
    def batch_first(self) -> bool:
        """Whether sequences are (N, L, E), and not (L, N, E)."""
        return self.self_attn.batch_first

    def _residual(
        self, x: Tensor, block: Callable[[Tensor], Tensor], norm: Module, dropout: Dropout
    ) -> Tensor:
        if self.norm_first:
            return x + dropout(block(norm(x)))
        output: Tensor = norm(x + dropout(block(x)))
        return output

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def _attending(
    attention: MultiheadAttention,
    memory: Tensor | None,
    mask: Tensor | None,
    padding: Tensor | None,
    is_causal: bool,
) -> Callable[[Tensor], Tensor]:
    """A block that attends over `memory`, or else over its own input."""

    def block(x: Tensor) -> Tensor:
        source = x if memory is None else memory
        return attention(x, source, source, padding, False, mask, is_causal=is_causal)[0]

    return block


class TransformerEncoderLayer(_TransformerLayer[D, Width], Generic[D, Width, Options]):
    """Self-attention and then a feed-forward network, each with a residual and a `LayerNorm`.

    The norm comes after the sum, or with `norm_first` before the block.
    """

    _rule, _attentions = rules.TransformerEncoderLayer, ("self_attn",)

    def forward(
        self,
        src: Tensor[D, S],
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor[D, S]:
        """Encode (L, N, d_model), or (N, L, d_model) if `batch_first`, or one sequence."""
        check_call(self, self._rule, self.linear1.weight, src, src_mask, src_key_padding_mask)
        attend = _attending(self.self_attn, None, src_mask, src_key_padding_mask, is_causal)
        x = self._residual(src, attend, self.norm1, self.dropout1)
        return self._residual(x, self._feed_forward, self.norm2, self.dropout2)


class TransformerDecoderLayer(_TransformerLayer[D, Width], Generic[D, Width, Options]):
    """An encoder layer that also attends over an encoder's output, between its two blocks."""

    multihead_attn: MultiheadAttention[D, Width]
    norm3: LayerNorm[D]
    dropout3: Dropout
    _rule, _attentions = rules.TransformerDecoderLayer, ("self_attn", "multihead_attn")

    def forward(
        self,
        tgt: Tensor[D, S],
        memory: Tensor[D],
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor[D, S]:
        """Decode `tgt` in the light of `memory`."""
        masks = (tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
        check_call(self, self._rule, self.linear1.weight, tgt, memory, *masks)
        attend = _attending(self.self_attn, None, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        recall = _attending(
            self.multihead_attn, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        )
        x = self._residual(tgt, attend, self.norm1, self.dropout1)
        x = self._residual(x, recall, self.norm2, self.dropout2)
        return self._residual(x, self._feed_forward, self.norm3, self.dropout3)


def _copies(layer: Module, count: int) -> ModuleList:
    if count < 1:
        raise ValueError(f"num_layers must be at least 1, got {count}")
    return ModuleList(copy.deepcopy(layer) for _ in range(count))


class TransformerEncoder(Module, Generic[Options]):
    """Copies of an encoder layer, which start with equal weights, and then an optional norm.

    `enable_nested_tensor` and `mask_check` tune a shortcut of PyTorch's, and change no result here.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        self.layers = _copies(encoder_layer, num_layers)
        self.num_layers, self.norm = num_layers, norm

    def forward(
        self,
        src: Tensor[D, S],
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor[D, S]:
        """Pass a sequence through every layer."""
        for layer in self.layers:
            src = layer(
                src,
                src_mask=mask,
                src_key_padding_mask=src_key_padding_mask,
                is_causal=bool(is_causal),
            )
        return src if self.norm is None else self.norm(src)


class TransformerDecoder(Module, Generic[Options]):
    """Copies of a decoder layer, which start with equal weights, and then an optional norm."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        self.layers = _copies(decoder_layer, num_layers)
        self.num_layers, self.norm = num_layers, norm

    def forward(
        self,
        tgt: Tensor[D, S],
        memory: Tensor[D],
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor[D, S]:
        """Pass a sequence through every layer, each with the same memory."""
        for layer in self.layers:
            tgt = layer(
                tgt,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=bool(tgt_is_causal),
                memory_is_causal=memory_is_causal,
            )
        return tgt if self.norm is None else self.norm(tgt)


class Transformer(Module, Generic[D, Width, Options]):
    """An encoder and a decoder, each ending in a `LayerNorm`. Every matrix is drawn afresh."""

    def __init__(
        self: Transformer[Chosen, Any, Any],
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = F.relu,
        *,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        check_options(rules.Transformer, dtype=dtype, d_model=d_model, nhead=nhead)
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        options: list[Any] = [d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps]
        options += [batch_first, norm_first, bias, device, dtype]
        norm = LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)
        self.encoder: TransformerEncoder = TransformerEncoder(
            TransformerEncoderLayer(*options), num_encoder_layers, norm
        )
        self.decoder: TransformerDecoder = TransformerDecoder(
            TransformerDecoderLayer(*options), num_decoder_layers, copy.deepcopy(norm)
        )
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor[D],
        tgt: Tensor[D, S],
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor[D, S]:
        """Encode `src`, and decode `tgt` in the light of that."""
        masks, paddings = (tgt_mask, memory_mask), (tgt_key_padding_mask, memory_key_padding_mask)
        arguments = (src, tgt, src_mask, *masks, src_key_padding_mask, *paddings)
        check_call(self, rules.Transformer, next(self.parameters()), *arguments)
        memory = self.encoder(src, src_mask, src_key_padding_mask, src_is_causal)
        return self.decoder(tgt, memory, *masks, *paddings, tgt_is_causal, memory_is_causal)

    @staticmethod
    @op
    def generate_square_subsequent_mask(
        sz: int, device: DeviceLike = None, dtype: Chosen | None = None
    ) -> Tensor[Chosen]:
        """The causal mask: minus infinity above the diagonal, and 0 elsewhere."""
        spec = infer(rules.generate_square_subsequent_mask, sz, dtype)
        return full(spec.shape, -math.inf, dtype=spec.dtype, device=device).triu(1)

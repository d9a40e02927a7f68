"""Transformers. Masks mean what they mean to `MultiheadAttention`."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ClassVar, Generic, TypeAlias

from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.creation.constructors import full
from typedtensor._rules.dtypes import float32
from typedtensor._rules.nn import attention as rules
from typedtensor._rules.nn.common import require_choice
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, Options, S
from typedtensor.nn import functional as F
from typedtensor.nn import init
from typedtensor.nn._layers.attention import MultiheadAttention
from typedtensor.nn._layers.building import Width, check_options, worded_by
from typedtensor.nn._layers.containers import ModuleList
from typedtensor.nn._layers.dropout import Dropout
from typedtensor.nn._layers.linear import Linear
from typedtensor.nn._layers.normalization import LayerNorm
from typedtensor.nn._module import Module, is_ours
from typedtensor.nn.functional._multi_head import additive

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
        self.d_model, self.nhead = d_model, nhead
        self.batch_first, self.norm_first = batch_first, norm_first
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

    def _sa_block(
        self,
        x: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        """Self-attention, and its dropout."""
        return self.dropout1(_attend(self.self_attn, x, x, attn_mask, key_padding_mask, is_causal))

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def _attend(
    attention: MultiheadAttention,
    x: Tensor,
    source: Tensor,
    mask: Tensor | None,
    padding: Tensor | None,
    is_causal: bool,
) -> Tensor:
    return attention(
        x,
        source,
        source,
        attn_mask=mask,
        key_padding_mask=padding,
        need_weights=False,
        is_causal=is_causal,
    )[0]


def _additive(like: Tensor, *masks: Tensor | None) -> list[Tensor | None]:
    """Masks as numbers, which is how the parts of an encoder that a user supplies expect them."""
    return [additive(mask, like) if isinstance(mask, Tensor) else mask for mask in masks]


def _may_heed_the_hint(layer: Module) -> bool:
    """Whether `is_causal` reaches code that is not ours."""
    if not is_ours(type(getattr(layer, "self_attn", None))):
        return True
    foreign = (vars(cls) for cls in type(layer).__mro__ if not is_ours(cls))
    return any("forward" in names or "_sa_block" in names for names in foreign)


def _is_causal(hint: bool | None, mask: Tensor | None, layers: ModuleList) -> bool:
    """The hint, or without one whether the mask is the causal one."""
    if hint is not None or mask is None:
        return bool(hint)
    # Our own code gives the same result either way, so it is spared a look at the values.
    if not any(map(_may_heed_the_hint, layers)):
        return False
    if mask.ndim != 2 or mask.shape[0] != mask.shape[1]:
        return False
    return mask.equal(full(mask.shape, -math.inf, device=mask.device).triu(1).to(mask.dtype))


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
        with worded_by(self._rule, self, src, src_mask, src_key_padding_mask):
            mask, padding = _additive(src, src_mask, src_key_padding_mask)
            if self.norm_first:
                x = src + self._sa_block(self.norm1(src), mask, padding, is_causal=is_causal)
                return x + self._ff_block(self.norm2(x))
            x = self.norm1(src + self._sa_block(src, mask, padding, is_causal=is_causal))
            return self.norm2(x + self._ff_block(x))

    def _ff_block(self, x: Tensor) -> Tensor:
        """The feed-forward network, and its dropout."""
        return self.dropout2(self._feed_forward(x))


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
        own = (tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        recalled = (memory, memory_mask, memory_key_padding_mask, memory_is_causal)
        with worded_by(self._rule, self, tgt, memory, *masks):
            if self.norm_first:
                x = tgt + self._sa_block(self.norm1(tgt), *own)
                x = x + self._mha_block(self.norm2(x), *recalled)
                return x + self._ff_block(self.norm3(x))
            x = self.norm1(tgt + self._sa_block(tgt, *own))
            x = self.norm2(x + self._mha_block(x, *recalled))
            return self.norm3(x + self._ff_block(x))

    def _mha_block(
        self,
        x: Tensor,
        mem: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        """Attention over the encoder's output, and its dropout."""
        masks = (attn_mask, key_padding_mask)
        return self.dropout2(_attend(self.multihead_attn, x, mem, *masks, is_causal))

    def _ff_block(self, x: Tensor) -> Tensor:
        """The feed-forward network, and its dropout."""
        return self.dropout3(self._feed_forward(x))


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
        mask, padding = _additive(src, mask, src_key_padding_mask)
        is_causal = _is_causal(is_causal, mask, self.layers)
        for layer in self.layers:
            src = layer(src, src_mask=mask, src_key_padding_mask=padding, is_causal=is_causal)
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
        tgt_is_causal = _is_causal(tgt_is_causal, tgt_mask, self.layers)
        for layer in self.layers:
            tgt = layer(
                tgt,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=tgt_is_causal,
                memory_is_causal=memory_is_causal,
            )
        return tgt if self.norm is None else self.norm(tgt)


class Transformer(Module, Generic[D, Width, Options]):
    """An encoder and a decoder, each ending in a `LayerNorm`. Every matrix is drawn afresh.

    `custom_encoder` and `custom_decoder` stand in for them, and are called as they would be.
    """

    encoder: TransformerEncoder | Any
    decoder: TransformerDecoder | Any
    _is_standard = True

    def __init__(
        self: Transformer[Chosen, Any, Any],
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = F.relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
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
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*options)
            self.encoder = TransformerEncoder(encoding, num_encoder_layers, norm)
        else:
            self.encoder = custom_encoder
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*options)
            self.decoder = TransformerDecoder(decoding, num_decoder_layers, copy.deepcopy(norm))
        else:
            self.decoder = custom_decoder
        self._is_standard = custom_encoder is None and custom_decoder is None
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        """Draw every matrix afresh."""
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
        wording = worded_by(rules.Transformer, self, *arguments)
        with wording if self._is_standard else nullcontext():
            memory = self.encoder(
                src,
                mask=src_mask,
                src_key_padding_mask=src_key_padding_mask,
                is_causal=src_is_causal,
            )
            return self.decoder(
                tgt,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=tgt_is_causal,
                memory_is_causal=memory_is_causal,
            )

    @staticmethod
    @op(rules.generate_square_subsequent_mask)
    def generate_square_subsequent_mask(
        sz: int, device: DeviceLike = None, dtype: Chosen | None = None
    ) -> Tensor[Chosen]:
        """The causal mask: minus infinity above the diagonal, and 0 elsewhere."""
        spec = infer(rules.generate_square_subsequent_mask, sz, dtype)
        return full(spec.shape, -math.inf, dtype=spec.dtype, device=device).triu(1)

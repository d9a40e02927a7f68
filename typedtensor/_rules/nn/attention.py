"""Rules for attention and transformers."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Bool, DType, Float32, show_dtype
from typedtensor._rules.errors import OptionError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import require_real_parameter_dtype, require_width
from typedtensor._rules.nn.linear import linear
from typedtensor._rules.sizes.dims import (
    Dim,
    Dims,
    differ,
    indivisible,
    most_precise,
    product,
    show_shape,
)
from typedtensor._rules.spec import (
    Spec,
    broadcast,
    require_at_least,
    require_dtype,
    require_floating,
    require_rank,
    require_same_dtype,
    require_shape,
    shapes_differ,
    stretches_to,
)


def _require_mask_dtype(mask: Spec, dtype: DType, name: str) -> None:
    wanted = f"{name} of Bool or {show_dtype(dtype)}"
    require_dtype(mask.dtype, (Bool, Float32, type(dtype)), wanted, "convert it with .bool()")


def _with_query_heads(tensor: Spec, query: Spec) -> Spec:
    """A key or a value once each of its heads is repeated for a group of the query's."""
    if min(tensor.ndim, query.ndim) < 3:
        raise ShapeError(f"needs a dim of heads for enable_gqa, got {query} and {tensor}")
    if tensor.shape[-3] == 0 or indivisible(query.shape[-3], tensor.shape[-3]):
        raise ShapeError(f"cannot share the heads of {tensor} among those of query {query}")
    return tensor.with_size(tensor.ndim - 3, query.shape[-3])


def scaled_dot_product_attention(
    query: Spec, key: Spec, value: Spec, attn_mask: Spec | None = None, enable_gqa: bool = False
) -> Spec:
    require_same_dtype(query=query, key=key, value=value)
    require_floating(query.dtype)
    if min(query.ndim, key.ndim, value.ndim) < 2:
        raise ShapeError(f"needs tensors of at least 2 dims, got {query}, {key} and {value}")
    if differ(query.shape[-1], key.shape[-1]):
        raise ShapeError(f"needs query and key of one width, got {query} and {key}")
    if differ(key.shape[-2], value.shape[-2]):
        raise ShapeError(f"needs key and value of one length, got {key} and {value}")
    if enable_gqa:
        key, value = _with_query_heads(key, query), _with_query_heads(value, query)
    try:
        batch = broadcast(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    except ShapeError:
        raise ShapeError(
            f"needs query, key and value whose leading dims broadcast, "
            f"got {query}, {key} and {value}"
        ) from None
    if attn_mask is not None:
        _require_mask_dtype(attn_mask, query.dtype, "attn_mask")
        scores = (*batch, query.shape[-2], key.shape[-2])
        if not stretches_to(attn_mask.shape, scores):
            raise ShapeError(
                f"needs attn_mask to broadcast to {show_shape(scores)}, got {attn_mask}"
            )
    return query.with_shape((*batch, query.shape[-2], value.shape[-1]))


def _require_heads(dtype: DType, **sizes: Dim) -> None:
    require_real_parameter_dtype(dtype)
    require_at_least(1, **sizes)
    (width_name, width), (heads_name, heads) = sizes.items()
    if indivisible(width, heads):
        raise ShapeError(f"needs {width_name} to divide by {heads_name}, got {width} and {heads}")


def _batch_and_length(sequence: Spec, batch_first: bool) -> tuple[Dims, Dim]:
    if sequence.ndim == 2:
        return (), sequence.shape[0]
    first, second, _ = sequence.shape
    return ((first,), second) if batch_first else ((second,), first)


def _require_sequences(
    dtype: DType, batch_first: bool, **sequences: tuple[Spec, str, Dim]
) -> list[Dim]:
    """Check sequences, each given with its width's name and size. Returns their lengths."""
    first_name, (first, _, _) = next(iter(sequences.items()))
    lengths = []
    for name, (sequence, option, width) in sequences.items():
        require_same_dtype(**{name: sequence}, weight=Spec(dtype, ()))
        require_rank(sequence, 2, 3, name=name)
        require_width(sequence, width, option, name)
        batch, length = _batch_and_length(sequence, batch_first)
        if shapes_differ(batch, _batch_and_length(first, batch_first)[0]):
            raise ShapeError(
                f"needs {first_name} and {name} with one batch size, got {first} and {sequence}"
                + "; the batch is dim 1 unless batch_first=True" * (not batch_first)
            )
        lengths.append(length)
    return lengths


def _require_mask(mask: Spec | None, dtype: DType, name: str, *shapes: Sequence[Dim]) -> None:
    if mask is not None:
        _require_mask_dtype(mask, dtype, name)
        if all(shapes_differ(mask.shape, shape) for shape in shapes):
            wanted = " or ".join(map(show_shape, shapes))
            raise ShapeError(f"needs {name} of shape {wanted}, got {mask}")


def _require_masks(
    query: Spec, keys: Dim, heads: Dim, batch_first: bool, **masks: Spec | None
) -> None:
    """Check a mask of pairs and then a mask of keys, by the names given."""
    (pairs_name, pairs), (padding_name, padding) = masks.items()
    batch, length = _batch_and_length(query, batch_first)
    planes = batch[0] * heads if batch else heads
    _require_mask(pairs, query.dtype, pairs_name, (length, keys), (planes, length, keys))
    _require_mask(padding, query.dtype, padding_name, (*batch, keys))


@layer
class MultiheadAttention:
    dtype: DType = dtypes.float32
    embed_dim: Dim
    num_heads: Dim
    add_bias_kv: bool = False
    add_zero_attn: bool = False
    kdim: Dim | None = None
    vdim: Dim | None = None
    batch_first: bool = False

    def __post_init__(self) -> None:
        _require_heads(self.dtype, embed_dim=self.embed_dim, num_heads=self.num_heads)

    def forward(
        self,
        query: Spec,
        key: Spec,
        value: Spec,
        key_padding_mask: Spec | None = None,
        need_weights: bool = True,
        attn_mask: Spec | None = None,
        average_attn_weights: bool = True,
    ) -> tuple[Spec, Spec | None]:
        length, keys, values = _require_sequences(
            self.dtype,
            self.batch_first,
            query=(query, "embed_dim", self.embed_dim),
            key=(key, "kdim", self.embed_dim if self.kdim is None else self.kdim),
            value=(value, "vdim", self.embed_dim if self.vdim is None else self.vdim),
        )
        if differ(keys, values):
            raise ShapeError(f"needs key and value of one length, got {key} and {value}")
        _require_masks(
            query,
            keys,
            self.num_heads,
            self.batch_first,
            attn_mask=attn_mask,
            key_padding_mask=key_padding_mask,
        )
        if not need_weights:
            return query, None
        seen = most_precise(keys, values) + bool(self.add_bias_kv) + bool(self.add_zero_attn)
        batch, _ = _batch_and_length(query, self.batch_first)
        heads = () if average_attn_weights else (self.num_heads,)
        return query, query.with_shape((*batch, *heads, length, seen))


def multi_head_attention_forward(
    query: Spec,
    key: Spec,
    value: Spec,
    embed_dim_to_check: Dim,
    num_heads: Dim,
    bias_k: Spec | None,
    add_zero_attn: bool,
    out_proj_weight: Spec,
    key_padding_mask: Spec | None = None,
    need_weights: bool = True,
    attn_mask: Spec | None = None,
    use_separate_proj_weight: bool = False,
    static_k: Spec | None = None,
    static_v: Spec | None = None,
    average_attn_weights: bool = True,
) -> tuple[Spec, Spec | None]:
    width = embed_dim_to_check
    sequences = [key, value]
    for place, (name, static) in enumerate({"static_k": static_k, "static_v": static_v}.items()):
        require_rank(sequences[place], 2, 3, name=("key", "value")[place])
        if static is not None:
            _require_heads(query.dtype, embed_dim=width, num_heads=num_heads)
            require_rank(static, 3, name=name)
            planes = product(query.shape[1:-1]) * num_heads
            require_shape(static, (planes, static.shape[1], width // num_heads), name)
            sequences[place] = sequences[place].with_size(0, static.shape[1])
    attention = MultiheadAttention(
        dtype=query.dtype,
        embed_dim=width,
        num_heads=num_heads,
        add_bias_kv=bias_k is not None,
        add_zero_attn=add_zero_attn,
        kdim=key.shape[-1] if use_separate_proj_weight else None,
        vdim=value.shape[-1] if use_separate_proj_weight else None,
    )
    asked = (key_padding_mask, need_weights, attn_mask, average_attn_weights)
    joined, weights = attention.forward(query, sequences[0], sequences[1], *asked)
    return linear(joined, out_proj_weight), weights


def require_projections(
    sequences: Sequence[Spec],
    weights: Spec | Sequence[Spec | None] | None,
    bias: Spec | None,
    learned: Sequence[Spec | None],
    static: Sequence[Spec | None],
) -> None:
    """The checks of `multi_head_attention_forward` that its results' types do not depend on."""
    width = sequences[0].shape[-1]
    wanted: dict[str, tuple[Spec | None, Dims]]
    if weights is None or isinstance(weights, Spec):
        wanted = {"in_proj_weight": (weights, (3 * width, width))}
    else:
        trios = zip("qkv", weights, sequences, strict=True)
        wanted = {f"{c}_proj_weight": (w, (width, each.shape[-1])) for c, w, each in trios}
    for name, (weight, shape) in wanted.items():
        if weight is None:
            raise OptionError(f"needs {name}, as use_separate_proj_weight is {len(wanted) > 1}")
        require_shape(weight, shape, name)
    require_shape(bias, (3 * width,), "in_proj_bias")
    if any(learned) and (not all(learned) or any(static)):
        raise OptionError("needs bias_k and bias_v together, and without static_k or static_v")
    for name, row in zip(("bias_k", "bias_v"), learned, strict=True):
        require_same_dtype(query=sequences[0], **{name: row})
        if row is not None and differ(product(row.shape), width):
            raise ShapeError(f"needs {name} of shape {show_shape((1, 1, width))}, got {row}")


@dataclass(frozen=True, kw_only=True)
class _TransformerLayer:
    dtype: DType = dtypes.float32
    d_model: Dim
    nhead: Dim
    batch_first: bool = False

    def __post_init__(self) -> None:
        _require_heads(self.dtype, d_model=self.d_model, nhead=self.nhead)

    def _lengths(self, **sequences: Spec) -> list[Dim]:
        widths = {name: (each, "d_model", self.d_model) for name, each in sequences.items()}
        return _require_sequences(self.dtype, self.batch_first, **widths)

    def _require_masks(self, query: Spec, keys: Dim, **masks: Spec | None) -> None:
        _require_masks(query, keys, self.nhead, self.batch_first, **masks)


@layer
class TransformerEncoderLayer(_TransformerLayer):
    def forward(
        self, src: Spec, src_mask: Spec | None = None, src_key_padding_mask: Spec | None = None
    ) -> Spec:
        (length,) = self._lengths(src=src)
        self._require_masks(
            src, length, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask
        )
        return src


@layer
class TransformerDecoderLayer(_TransformerLayer):
    def forward(
        self,
        tgt: Spec,
        memory: Spec,
        tgt_mask: Spec | None = None,
        memory_mask: Spec | None = None,
        tgt_key_padding_mask: Spec | None = None,
        memory_key_padding_mask: Spec | None = None,
    ) -> Spec:
        length, remembered = self._lengths(tgt=tgt, memory=memory)
        self._require_masks(
            tgt, length, tgt_mask=tgt_mask, tgt_key_padding_mask=tgt_key_padding_mask
        )
        self._require_masks(
            tgt,
            remembered,
            memory_mask=memory_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )
        return tgt


@layer
class TransformerEncoder:
    encoder_layer: TransformerEncoderLayer | None

    def forward(
        self, src: Spec, mask: Spec | None = None, src_key_padding_mask: Spec | None = None
    ) -> Spec | None:
        if not isinstance(self.encoder_layer, TransformerEncoderLayer):
            return None
        return self.encoder_layer.forward(src, mask, src_key_padding_mask)


@layer
class TransformerDecoder:
    decoder_layer: TransformerDecoderLayer | None

    def forward(
        self,
        tgt: Spec,
        memory: Spec,
        tgt_mask: Spec | None = None,
        memory_mask: Spec | None = None,
        tgt_key_padding_mask: Spec | None = None,
        memory_key_padding_mask: Spec | None = None,
    ) -> Spec | None:
        if not isinstance(self.decoder_layer, TransformerDecoderLayer):
            return None
        return self.decoder_layer.forward(
            tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask
        )


@layer
class Transformer(_TransformerLayer):
    d_model: Dim = 512
    nhead: Dim = 8
    custom_encoder: TransformerEncoder | None = None
    custom_decoder: TransformerDecoder | None = None

    def forward(
        self,
        src: Spec,
        tgt: Spec,
        src_mask: Spec | None = None,
        tgt_mask: Spec | None = None,
        memory_mask: Spec | None = None,
        src_key_padding_mask: Spec | None = None,
        tgt_key_padding_mask: Spec | None = None,
        memory_key_padding_mask: Spec | None = None,
    ) -> Spec | None:
        if self.custom_decoder is not None:
            return None
        if self.custom_encoder is not None:
            self._lengths(tgt=tgt)
            return tgt
        shared = {field.name: getattr(self, field.name) for field in fields(_TransformerLayer)}
        self._lengths(src=src, tgt=tgt)
        TransformerEncoderLayer(**shared).forward(src, src_mask, src_key_padding_mask)
        return TransformerDecoderLayer(**shared).forward(
            tgt, src, tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask
        )


def generate_square_subsequent_mask(sz: Dim, dtype: DType | None = None) -> Spec:
    require_at_least(0, sz=sz)
    require_real_parameter_dtype(dtype or dtypes.float32)
    return Spec(dtype or dtypes.float32, (sz, sz))

"""Linear layers, normalisation, attention and losses."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from typedtensor._backend.arrays import NUMPY_DTYPE
from typedtensor._rules import dtypes
from typedtensor.onnx._errors import Unsupported
from typedtensor.onnx._lowerings.reductions import log_shares, reduced
from typedtensor.onnx._lowerings.registry import lowers
from typedtensor.onnx._lowerings.shaping import (
    broadcast_tensors,
    listed,
    repeat_interleave,
    transpose,
)
from typedtensor.onnx._values import (
    Value,
    as_value,
    counting,
    dim_of,
    expanded,
    node,
    reshaped,
    shape_of,
    unsqueezed,
    vector,
    where,
    widened,
)


@lowers()
def linear(input: Value, weight: Value, bias: Value | None) -> Value:
    x, matrix = widened(input), widened(weight)
    if input.ndim == weight.ndim == 2 and x.dtype.is_floating_point:
        return node("Gemm", x, matrix, None if bias is None else bias.to(x.dtype), transB=1)
    product = node("MatMul", x, transpose(matrix, 0, -1))
    return product if bias is None else product + bias


@lowers("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")
def dropout(input: Value, p: float, training: bool) -> Value:
    if training and p:
        raise Unsupported("with training=True; pass it training=self.training")
    return input


def _rescaled(x: Value, weight: Value | None, bias: Value | None, trailing: int = 0) -> Value:
    """Scale and shift, by tensors that leave out some trailing dims."""
    if weight is not None:
        x = x * unsqueezed(weight, *range(-trailing, 0))
    return x if bias is None else x + unsqueezed(bias, *range(-trailing, 0))


def standardized(x: Value, axes: Sequence[int], eps: float) -> Value:
    """With a mean of 0 and a variance of 1 over some dims."""
    centered = x - reduced("Mean", x, axes, keepdim=True)
    variance = reduced("Mean", centered * centered, axes, keepdim=True)
    return centered / node("Sqrt", variance + eps)


@lowers()
def batch_norm(
    input: Value,
    running_mean: Value | None,
    running_var: Value | None,
    weight: Value | None,
    bias: Value | None,
    training: bool,
    eps: float,
) -> Value:
    x = widened(input)
    if training or running_mean is None or running_var is None:
        standard = standardized(x, [0, *range(2, input.ndim)], eps)
        return _rescaled(standard, weight, bias, input.ndim - 2)
    scale, shift = (
        expanded(as_value(usual, x.dtype), shape_of(running_mean)) if each is None else each
        for each, usual in ((weight, 1), (bias, 0))
    )
    vectors = [each.to(x.dtype) for each in (scale, shift, running_mean, running_var)]
    return node("BatchNormalization", x, *vectors, epsilon=float(eps))


@lowers("nn.instance_norm")
def instance_norm(
    input: Value,
    running_mean: Value | None,
    running_var: Value | None,
    weight: Value | None,
    bias: Value | None,
    use_input_stats: bool,
    eps: float,
) -> Value:
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, False, eps)
    standard = standardized(widened(input), range(2, input.ndim), eps)
    return _rescaled(standard, weight, bias, input.ndim - 2)


@lowers()
def layer_norm(
    input: Value, normalized_shape: Any, weight: Value | None, bias: Value | None, eps: float
) -> Value:
    x, sizes = widened(input), listed(normalized_shape)
    scale = expanded(as_value(1, x.dtype), vector(sizes)) if weight is None else weight.to(x.dtype)
    shift = None if bias is None else bias.to(x.dtype)
    return node("LayerNormalization", x, scale, shift, axis=-len(sizes), epsilon=float(eps))


@lowers()
def rms_norm(input: Value, normalized_shape: Any, weight: Value | None, eps: float | None) -> Value:
    x, count = widened(input), len(listed(normalized_shape))
    eps = float(np.finfo(NUMPY_DTYPE[x.dtype]).eps) if eps is None else eps
    mean_square = reduced("Mean", x * x, range(input.ndim - count, input.ndim), keepdim=True)
    return _rescaled(x / node("Sqrt", mean_square + eps), weight, None)


@lowers()
def group_norm(
    input: Value, num_groups: int, weight: Value | None, bias: Value | None, eps: float
) -> Value:
    batch, *rest = input.shape
    groups = reshaped(widened(input), [batch, num_groups, math.prod(rest) // num_groups])
    standard = reshaped(standardized(groups, [2], eps), shape_of(input))
    return _rescaled(standard, weight, bias, input.ndim - 2)


@lowers()
def cosine_similarity(x1: Value, x2: Value, dim: int, eps: float) -> Value:
    def direction(x: Value) -> Value:
        norms = node("Sqrt", reduced("Sum", x * x, axis, keepdim=True))
        return x / node("Max", norms, as_value(eps, x.dtype))

    axis = int(dim) % max(x1.ndim, x2.ndim) if x1.ndim or x2.ndim else None
    first, second = map(direction, broadcast_tensors([widened(x1), widened(x2)]))
    return reduced("Sum", first * second, axis)


@lowers()
def scaled_dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Value:
    if dropout_p:
        raise Unsupported("with dropout; pass it dropout_p=0 unless self.training")
    keys, values = transpose(widened(key), -2, -1), widened(value)
    if enable_gqa:
        keys = repeat_interleave(keys, query.shape[-3] // key.shape[-3], -3)
        values = repeat_interleave(values, query.shape[-3] // value.shape[-3], -3)
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = node("MatMul", widened(query) * scale, keys)
    if is_causal:
        rows, columns = counting(dim_of(query, -2)), counting(dim_of(key, -2))
        scores = where(unsqueezed(rows, 1) >= columns, scores, -math.inf)
    if attn_mask is None:
        return node("MatMul", node("Softmax", scores, axis=-1), values)
    is_flags = attn_mask.dtype is dtypes.bool_
    scores = where(attn_mask, scores, -math.inf) if is_flags else scores + attn_mask
    # The sum shows a NaN that Max passes over.
    best, total = (reduced(op, scores, -1, keepdim=True) for op in ("Max", "Sum"))
    is_blind = best.equals(-math.inf) & total.equals(-math.inf)
    return node("MatMul", where(is_blind, 0, node("Softmax", scores, axis=-1)), values)


@lowers()
def nll_loss(
    input: Value, target: Value, weight: Value | None, ignore_index: int, reduction: str
) -> Value:
    x, labels = widened(input), target.to(dtypes.int64)
    if input.ndim == 1:
        x, labels = unsqueezed(x, 0), reshaped(labels, [1])
    weight = None if weight is None else weight.to(x.dtype)
    options = {"ignore_index": int(ignore_index), "reduction": reduction}
    loss = node("NegativeLogLikelihoodLoss", x, labels, weight, dtype=x.dtype, **options)
    return reshaped(loss, []) if input.ndim == 1 else loss


@lowers()
def cross_entropy(
    input: Value,
    target: Value,
    weight: Value | None,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
) -> Value:
    if label_smoothing or target.dtype.is_floating_point:
        return NotImplemented  # type: ignore[no-any-return]
    logs = log_shares(widened(input), min(input.ndim - 1, 1)).shaped_like(input)
    return nll_loss(logs, target, weight, ignore_index, reduction)


@lowers()
def binary_cross_entropy(
    input: Value, target: Value, weight: Value | None, reduction: str
) -> Value:
    chances = widened(input)
    wanted, floor = target.to(chances.dtype), as_value(-100, chances.dtype)
    yes, no = (node("Max", node("Log", each), floor) for each in (chances, 1 - chances))
    losses = _rescaled((wanted - 1) * no - wanted * yes, weight, None)
    return losses if reduction == "none" else reduced(reduction.title(), losses, None)

"""Batching rules for the layers' ops, so that they keep their fused kernels where they can."""

from typing import Any

from typedtensor._ops.pointwise.exponentials import where_positive
from typedtensor._tensor.tensor import Tensor
from typedtensor._trees import mapped
from typedtensor.func._batching.rules import (
    SampleCall,
    along,
    batches,
    elementwise,
    in_shape,
    on_last_dims,
)
from typedtensor.nn import functional as F
from typedtensor.nn.functional._average_pooling import spread_over_windows, window_sums
from typedtensor.nn.functional._convolution import convolve, convolve_to_input, convolve_to_weight
from typedtensor.nn.functional._max_pooling import spread_to_winners
from typedtensor.nn.functional._normalization import blend_
from typedtensor.nn.functional._padding import with_margins
from typedtensor.nn.functional._precision import rounded, wide
from typedtensor.nn.functional._resampling import resampled

batches(F.gelu, F.silu, F.leaky_relu, F.hardtanh, F.logsigmoid)(elementwise)
batches(F.linear)(on_last_dims)
batches(resampled)(along("dim"))


@batches(where_positive)
def _where_positive(call: SampleCall) -> Any:
    return call.run(input=call.batch("input"), gate=call.batch("gate"))


@batches(F.layer_norm, F.rms_norm)
def _normalized(call: SampleCall) -> Any:
    if call.batched == {"input"}:
        return on_last_dims(call)
    if "input" not in call.batched or call["input"].element_size() == 2:  # it must round once
        return NotImplemented
    call.check()
    weight, bias = call["weight"], call.arguments.get("bias")
    plain = dict.fromkeys(call.tensors.keys() - {"input"})
    result = call.level.as_sample(call.run(input=call.batch("input"), **plain))
    result = result if weight is None else result * weight
    return result if bias is None else result + bias


@batches(F.batch_norm, F.instance_norm)
def _batch_norm(call: SampleCall) -> Any:
    return call.follow()  # though it writes: every step of it has a rule


@batches(blend_)
def _blend(call: SampleCall) -> Any:
    call.run(input=call.batch("input"), fresh=call.batch("fresh"))
    return call["input"]


@batches(with_margins)
def _with_margins(call: SampleCall) -> Any:
    return call.run(input=call.batch("input"), margins=[(0, 0), *call["margins"]])


def _merged(batch: Tensor, dim: int) -> Tensor:
    """The samples end to end along their first dim or their second."""
    samples = batch.transpose(0, 1) if dim else batch
    shape = samples.shape
    return in_shape(samples, (*shape[:dim], shape[dim] * shape[dim + 1], *shape[dim + 2 :]))


def _parted(merged: Tensor, dim: int, size: int) -> Tensor:
    """The reverse of `_merged`."""
    shape = merged.shape
    samples = in_shape(merged, (*shape[:dim], size, shape[dim] // size, *shape[dim + 1 :]))
    return samples.transpose(0, 1) if dim else samples


def _as_one_batch(call: SampleCall, *names: str, **changes: Any) -> Any:
    """Run an op on the samples of some arguments joined along their first dim."""
    results = call.run(**{name: _merged(call.batch(name), 0) for name in names}, **changes)
    return mapped(lambda each: _parted(each, 0, call.level.size), results)


@batches(F.max_pool1d, F.max_pool2d, F.max_pool3d, F.avg_pool1d, F.avg_pool2d, F.avg_pool3d)
@batches(F.adaptive_max_pool1d, F.adaptive_max_pool2d, F.adaptive_max_pool3d, F.interpolate)
@batches(F.fold, F.unfold, spread_to_winners, window_sums, spread_over_windows)
def _on_each_plane(call: SampleCall) -> Any:
    call.check()
    return _as_one_batch(call, *call.tensors) if call.level.size else NotImplemented


@batches(convolve, convolve_to_input)
def _convolve(call: SampleCall) -> Any:
    """Samples that share their filters are one larger batch. Others are more groups."""
    if not (size := call.level.size):
        return NotImplemented
    images = "input" if "input" in call.arguments else "output"
    if call.batched == {images}:
        return _as_one_batch(call, images)
    merged = {name: _merged(call.batch(name), int(name == images)) for name in call.tensors}
    return _parted(call.run(**merged, groups=call["groups"] * size), 1, size)


@batches(convolve_to_weight)
def _convolve_to_weight(call: SampleCall) -> Any:
    if not (size := call.level.size):
        return NotImplemented
    merged = {name: _merged(call.batch(name), 1) for name in call.tensors}
    return _parted(call.run(**merged, groups=call["groups"] * size), 0, size)


@batches(F.embedding)
def _embedding(call: SampleCall) -> Any:
    return NotImplemented if call["scale_grad_by_freq"] else on_last_dims(call)


@batches(F.scaled_dot_product_attention)
def _attention(call: SampleCall) -> Any:
    if call["dropout_p"]:
        return NotImplemented
    ndim, level = call.check().ndim, call.level
    operands = {name: level.aligned(call[name], ndim) for name in call.batched}
    query = call["query"]
    query = level.as_batch(query[(None,) * (ndim - query.ndim)])  # it gives the result its dims
    return call.run(**operands | {"query": query})


@batches(F.cross_entropy, F.nll_loss)
def _label_loss(call: SampleCall) -> Any:
    """The plain mean is computed on arrays. That with class weights is made of ops."""
    call.check()
    input = call["input"]
    if call["weight"] is not None or call["target"].is_floating_point():
        return NotImplemented
    classes = input.shape[1 if input.ndim > 1 else 0]
    return call.follow(weight=input._whole().new_ones(classes))


@batches(F.binary_cross_entropy)
def _binary_cross_entropy(call: SampleCall) -> Any:
    call.check()
    input, weight, reduction = call["input"], call["weight"], call["reduction"]
    operands = {"input": wide(call.batch("input")), "target": call.batch("target")}
    losses = call.level.as_sample(call.run(**operands, weight=None, reduction="none"))
    losses = losses if weight is None else losses * weight
    if reduction != "none":
        losses = losses.mean() if reduction == "mean" else losses.sum()
    return rounded(losses, input)

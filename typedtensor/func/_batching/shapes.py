"""Batching rules for views, joins and reductions."""

import math
from collections.abc import Sequence
from typing import Any

from typedtensor._ops import functions as tt
from typedtensor._ops.shape.views import reshape_to_read
from typedtensor._ops.spectral.transforms import (
    complex_transform,
    from_half_spectrum,
    to_half_spectrum,
)
from typedtensor._rules.spec import unpacked
from typedtensor._tensor.tensor import Tensor
from typedtensor.func._batching.rules import (
    SampleCall,
    along,
    batches,
    in_shape,
    on_last_dims,
    past_the_batch,
)

batches(tt.tril, tt.triu, tt.view_as_real, tt.view_as_complex)(on_last_dims)
batches(tt.transpose)(along("dim0", "dim1"))
batches(tt.diagonal, tt.diagonal_scatter)(along("dim1", "dim2"))
batches(complex_transform, to_half_spectrum, from_half_spectrum)(along("dim"))
batches(tt.roll)(along("dims"))
batches(tt.split, tt.chunk, tt.unbind)(along("dim"))
batches(tt.tensor_split)(along("dim", shared=("indices_or_sections", "indices")))
batches(Tensor.unfold)(along("dimension"))


@batches(tt.as_strided)
def _as_strided(call: SampleCall) -> Any:
    if call["storage_offset"] is not None:
        call["input"].refuse()
    return NotImplemented


@batches(tt.repeat_interleave)
def _repeat_interleave(call: SampleCall) -> Any:
    if call["repeats"] is None or call.batched != {"input"}:
        return NotImplemented
    call.check()
    if call["dim"] is None:
        return call.run(input=_in_rows(call), dim=1)
    return call.run(input=call.batch("input"), dim=past_the_batch(call["dim"]))


def _batch_shape(call: SampleCall) -> tuple[int, ...]:
    return (call.level.size, *call.check().shape)


def _in_rows(call: SampleCall) -> Tensor:
    """The input with each sample flattened."""
    return in_shape(call.batch("input"), (call.level.size, math.prod(call["input"].shape)))


@batches(tt.reshape, tt.flatten, tt.unflatten, tt.squeeze, tt.unsqueeze)
def _reshape(call: SampleCall) -> Any:
    return call.batch("input").reshape(_batch_shape(call))


@batches(Tensor.view)
def _view(call: SampleCall) -> Any:
    if call.check().dtype is not call["input"].dtype:
        return on_last_dims(call)
    return call.batch("input").view(_batch_shape(call))


@batches(reshape_to_read)
def _reshape_to_read(call: SampleCall) -> Any:
    return reshape_to_read(call.batch("input"), (call.level.size, *call["shape"]))


@batches(Tensor.expand)
def _expand(call: SampleCall) -> Any:
    shape, batch = _batch_shape(call), call.batch("input")
    return batch[:, *[None] * (len(shape) - batch.ndim)].expand(shape)


@batches(Tensor.repeat)
def _repeat(call: SampleCall) -> Any:
    batch = call.level.aligned(call["input"], call.check().ndim)
    counts: tuple[Any, ...] = unpacked(call["times"] or [call["repeats"] or ()])
    return batch.repeat(1, *counts)


def _listed_dims(call: SampleCall, spread: str) -> tuple[int, ...]:
    """The dims of the batch that an op was given one by one, as a sequence, or as `dims=`."""
    call.check()
    dims: tuple[int, ...] = past_the_batch(unpacked(call[spread] or [call["dims"] or ()]))
    return dims


@batches(tt.permute)
def _permute(call: SampleCall) -> Any:
    return call.batch("input").permute(0, *_listed_dims(call, "order"))


@batches(tt.flip)
def _flip(call: SampleCall) -> Any:
    dims = _listed_dims(call, "which")
    return call.batch("input").flip(dims if call["input"].ndim else ())


@batches(tt.cat, tt.stack)
def _join(call: SampleCall) -> Any:
    call.check()
    if len({each.ndim for each in call["tensors"]}) > 1:  # `cat` passes over empty vectors
        return NotImplemented
    tensors = [call.level.as_batch(each) for each in call["tensors"]]
    return call.run(tensors=tensors, dim=past_the_batch(call["dim"]))


@batches(tt.sum, tt.mean, tt.prod, tt.any, tt.all, tt.norm, tt.std, tt.std_mean)
@batches(tt.amax, tt.amin, tt.aminmax, tt.argmax, tt.argmin, tt.mode)
@batches(tt.cumsum, tt.cumprod, tt.softmax, tt.log_softmax, tt.sort, tt.argsort, tt.topk)
@batches(tt.cummax, tt.cummin, tt.logcumsumexp)
def _reduction(call: SampleCall) -> Any:
    """For an op along some dims, where none means all of them."""
    call.check()
    dim = call["dim"]
    if isinstance(dim, Sequence) and not dim:
        if call.op.signature.parameters["dim"].default != ():  # ops differ on what it then means
            return NotImplemented
        dim = None
    if isinstance(dim, bool) or call.arguments.get("p") == "nuc":
        return NotImplemented
    if dim is None or not call["input"].ndim:
        return call.shaped(call.run(input=_in_rows(call), dim=1))
    return call.run(input=call.batch("input"), dim=past_the_batch(dim))


def _extremum(of_all: Any) -> Any:
    def rule(call: SampleCall) -> Any:
        if len(call.tensors) > 1:
            return NotImplemented
        call.check()
        return of_all(_in_rows(call), 1) if call["dim"] is None else _reduction(call)

    return rule


batches(tt.max)(_extremum(tt.amax))
batches(tt.min)(_extremum(tt.amin))
batches(tt.median, tt.nanmedian)(along("dim"))

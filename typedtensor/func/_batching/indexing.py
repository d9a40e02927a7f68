"""Batching rules for subscripts, gathers and scatters."""

from collections.abc import Sequence
from typing import Any, Final

from typedtensor._ops import functions as tt
from typedtensor._ops.indexing import checked_keys, subscripts
from typedtensor._rules import dtypes
from typedtensor._rules.indexing import subscripts as rules
from typedtensor._tensor.inference import describe, infer
from typedtensor._tensor.tensor import Tensor
from typedtensor.func._batching.batched import Batched, Level
from typedtensor.func._batching.rules import SampleCall, along, batches, elementwise

_ALL: Final = slice(None)

batches(tt.gather, tt.take_along_dim, tt.scatter, tt.scatter_add, tt.scatter_reduce)(along("dim"))
batches(tt.select_scatter, tt.slice_scatter)(along("dim"))
batches(tt.index_add, tt.index_copy, tt.index_fill)(_at_shared := along("dim", shared=("index",)))


@batches(tt.masked_fill)
def _masked_fill(call: SampleCall) -> Any:
    if "value" not in call.batched:
        return elementwise(call)
    return tt.where(call["mask"], call["value"].to(call.check().dtype), call["input"])


@batches(tt.index_select)
def _index_select(call: SampleCall) -> Any:
    input, index = call["input"], call["index"]
    if "index" not in call.batched or not input.ndim:
        return _at_shared(call)
    call.check()
    checked_keys.require_in_range(index._whole(), input.shape[call["dim"]])
    return input[*[_ALL] * (call["dim"] % input.ndim), index.flatten()]


@batches(tt.take)
def _take(call: SampleCall) -> Any:
    call.check()
    return call["input"].flatten()[call["index"]]


@batches(tt.masked_select)
def _masked_select(call: SampleCall) -> Any:
    if "mask" in call.batched:
        return NotImplemented
    call.check()
    input, mask = tt.broadcast_tensors(call["input"], call["mask"])
    return input[mask]


def _keys(call: SampleCall) -> list[Any]:
    """A subscript's parts, checked against one sample, with a slice for every dim left whole."""
    input = call["input"]
    keys = [
        each if isinstance(each, Batched) else subscripts.normalised(each, input)
        for each in subscripts.keys_of(call["key"])
    ]
    infer(rules.index, input, keys)
    spare = input.ndim - sum(rules.dims_taken(describe(each)) for each in keys)
    place = next((place for place, each in enumerate(keys) if each is ...), len(keys))
    call.arguments["key"] = tuple(keys)  # as the op's rule takes it, should the call be declined
    return [*keys[:place], *[_ALL] * spare, *keys[place + 1 :]]


def _is_mask(key: object) -> bool:
    return isinstance(key, Tensor) and key.dtype is dtypes.bool_


@batches(subscripts.index, checked_keys.taken_at)
def _index(call: SampleCall) -> Any:
    level, keys = call.level, _keys(call)
    if any(level.holds(each) for each in keys):
        if any(_is_mask(each) and isinstance(each, Batched) for each in keys):
            return NotImplemented
        return _at_own_indices(level, call["input"], keys)
    if sum(isinstance(each, Tensor) for each in keys) < 2:
        return call.batch("input")[:, *keys]
    # Index tensors that are apart put their dims first, but nothing displaces the last dim.
    return call.batch("input").movedim(0, -1)[*keys, :].movedim(-1, 0)


def _at_own_indices(level: Level, input: Tensor, keys: Sequence[Any]) -> Tensor:
    """A read in which each sample has indices of its own."""
    if not level.holds(input) and level.holds(keys[0]) and all(k is _ALL for k in keys[1:]):
        return input[keys[0].samples]
    ranks = [1 if _is_mask(k) else k.ndim if isinstance(k, Tensor) else 0 for k in keys]
    rank = max(ranks)
    rows = tt.arange(level.size, device=input.device).reshape(level.size, *[1] * rank)
    result = level.as_batch(input)[rows, *[level.aligned(each, rank) for each in keys]]
    # The indices' dims follow the batch's here. A sample has them in place if they are adjacent.
    pairs = zip(keys, ranks, strict=True)
    indexed = [n > 0 for key, n in pairs if n or key is None or isinstance(key, slice)]
    start = indexed.index(True) if rank else 0
    if not start or not all(indexed[start : start + sum(indexed)]):
        return result
    dims = range(1, 1 + rank)
    return result.movedim(tuple(dims), tuple(dim + start for dim in dims))


@batches(subscripts.set_item)
def _set_item(call: SampleCall) -> Any:
    keys, value = _keys(call), call["value"]
    if any(isinstance(each, Batched) for each in keys):
        return NotImplemented
    if isinstance(value, Tensor):
        infer(rules.set_item, call["input"], keys, value)
        value = value.samples.movedim(0, -1) if call.level.holds(value) else value.unsqueeze(-1)
    call.batch("input").movedim(0, -1)[*keys, :] = value
    return None


@batches(checked_keys.spread_at, checked_keys.erased_at)
def _at_checked_key(call: SampleCall) -> Any:
    """These are steps of a backward pass, whose key is as a rule every sample's."""
    key, size, batch = call["key"], call.level.size, call.batch("input")
    if any(map(call.level.holds, key)):
        return NotImplemented
    comes_last = any(isinstance(each, Tensor) for each in key)
    changes: dict[str, Any] = {}
    if "shape" in call.arguments:
        shape = (*call["shape"], size) if comes_last else (size, *call["shape"])
        changes = {"shape": shape, "channels_last": False}
    if comes_last:
        return call.run(input=batch.movedim(0, -1), **changes).movedim(-1, 0)
    return call.run(input=batch, key=(_ALL, *key), **changes)

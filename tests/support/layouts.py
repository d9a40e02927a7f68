"""The same elements in other layouts, for tensors of either library."""

import numpy as np

from typedtensor._tensor.base import lay_out, wrap
from typedtensor._tensor.layout.strides import is_dense


def in_order(tensor, outermost_first):
    places = sorted(range(tensor.ndim), key=list(outermost_first).__getitem__)
    return tensor.permute(*outermost_first).contiguous().permute(*places) if places else tensor


def as_it_is(tensor, chance):
    return tensor


def shuffled(tensor, chance):
    return in_order(tensor, chance.sample(range(tensor.ndim), tensor.ndim))


def channels_last(tensor, chance):
    return in_order(tensor, (0, *range(2, tensor.ndim), 1)) if tensor.ndim > 1 else tensor


def with_gaps(tensor, chance):
    if not tensor.ndim:
        return tensor
    dim = chance.randrange(tensor.ndim)
    doubled = chance.choice([as_it_is, shuffled, channels_last])(
        tensor.repeat_interleave(2, dim), chance
    )
    return doubled[(*[slice(None)] * dim, slice(None, None, 2))]


ARRANGEMENTS = (as_it_is, shuffled, channels_last, with_gaps)


def disguised(tensor):
    """A copy that seems to have the strides of one of our tensors, and truly lies backwards."""
    if not is_dense(tensor.shape, tensor.stride()):
        return tensor
    order = sorted(range(tensor.ndim), key=tensor.stride().__getitem__)
    return lay_out(wrap(in_order(tensor, order).numpy().copy("K")), tensor.stride())


def _addresses(tensor):
    offsets = np.zeros((), np.int64)
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        offsets = offsets[..., None] + np.arange(size) * stride
    return tensor.data_ptr() + offsets * tensor.element_size()


def shares_memory(first, second):
    """Whether two tensors have an element in one place, going by `data_ptr` and `stride`."""
    return bool(np.isin(_addresses(first), _addresses(second)).any())

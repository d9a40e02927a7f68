"""Max pooling with windows at random places, so that a size can shrink by any ratio."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, overload

from typedtensor._ops.creation.constructors import arange
from typedtensor._ops.creation.random import rand
from typedtensor._rules.nn.spatial import fractional_pooling as rules
from typedtensor._rules.nn.windows import per_dim
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._max_pooling import WithIndices
from typedtensor.nn.functional._windows import Sizes

Ratios: TypeAlias = float | Sequence[float]


@overload
def fractional_max_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: Literal[False] = False,
    _random_samples: Tensor[D] | None = None,
) -> Tensor[D]: ...
@overload
def fractional_max_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    *,
    return_indices: Literal[True],
    _random_samples: Tensor[D] | None = None,
) -> WithIndices[D]: ...
@overload
def fractional_max_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor[D] | None = None,
) -> Tensor[D] | WithIndices[D]: ...
@op(rules.FRACTIONAL_MAX_POOL[2], COMPOSED)
def fractional_max_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor[D] | None = None,
) -> Tensor[D] | WithIndices[D]:
    """`max_pool2d` with windows at random places, to a size or by a ratio.

    `_random_samples` fixes the places, by a number from 0 to 1 for each (sample, channel, dim).
    """
    found = _maxima(2, input, kernel_size, output_size, output_ratio, _random_samples)
    return found if return_indices else found[0]


@overload
def fractional_max_pool3d(
    input: Tensor[D],
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: Literal[False] = False,
    _random_samples: Tensor[D] | None = None,
) -> Tensor[D]: ...
@overload
def fractional_max_pool3d(
    input: Tensor[D],
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    *,
    return_indices: Literal[True],
    _random_samples: Tensor[D] | None = None,
) -> WithIndices[D]: ...
@overload
def fractional_max_pool3d(
    input: Tensor[D],
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor[D] | None = None,
) -> Tensor[D] | WithIndices[D]: ...
@op(rules.FRACTIONAL_MAX_POOL[3], COMPOSED)
def fractional_max_pool3d(
    input: Tensor[D],
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor[D] | None = None,
) -> Tensor[D] | WithIndices[D]:
    """`fractional_max_pool2d` for volumes (N, C, D, H, W), or one (C, D, H, W)."""
    found = _maxima(3, input, kernel_size, output_size, output_ratio, _random_samples)
    return found if return_indices else found[0]


def _maxima(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None,
    output_ratio: Ratios | None,
    draws: Tensor | None,
) -> WithIndices:
    rule = rules.FRACTIONAL_MAX_POOL[rank]
    counts = infer(rule, input, kernel_size, output_size, output_ratio, False, draws).shape[-rank:]
    planes = (input if input.ndim == rank + 2 else input.unsqueeze(0)).flatten(2)
    if draws is None:
        draws = rand(*planes.shape[:2], rank, dtype=input.dtype, device=input.device)
    # PyTorch reads an image's draws from the last dim back, and a volume's from the first on.
    offsets = draws.detach()[: planes.shape[0]].unbind(2)[:: -1 if rank == 2 else 1]
    kernel = infer(per_dim, kernel_size, rank, "kernel_size")
    members = arange(1, device=input.device).reshape(1, 1)  # (..., windows, places in each)
    for size, count, width, offset in zip(
        input.shape[-rank:], counts, kernel, offsets, strict=True
    ):
        along = _starts(size - width, count, offset)[..., None] + arange(width, device=input.device)
        joint = members[..., :, None, :, None] * size + along[..., None, :, None, :]
        members = joint.flatten(-2).flatten(-3, -2)
    candidates = planes.detach().gather(2, members.flatten(2)).reshape(members.shape)
    indices = members.gather(3, candidates.argmax(3, keepdim=True)).squeeze(3)
    shape = (*input.shape[:-rank], *counts)
    return planes.gather(2, indices).reshape(shape), indices.reshape(shape)


def _starts(last: int, count: int, offset: Tensor) -> Tensor:
    """Where `count` windows start: at 0, at `last`, and between by even steps from an offset."""
    numbers, offset = arange(count, device=offset.device), offset.unsqueeze(-1)
    step = offset.new_full((), last) / max(count - 1, 1)
    starts = ((numbers + offset) * step).long() - (offset * step).long()
    return starts.clamp(max=last).masked_fill(numbers == count - 1, last)

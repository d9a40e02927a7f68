"""Attention whose scores and mask are given by functions of one position, which `vmap` batches.

PyTorch has it in `nn.attention.flex_attention`, and it can be imported from there too. Every score
is computed: a mask saves no time or memory.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.functions import arange, logical_and, logical_or
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.promotion import accumulator
from typedtensor._tensor.tensor import Tensor
from typedtensor.func._vmap import vmap

__all__ = [
    "BlockMask",
    "and_masks",
    "create_block_mask",
    "create_mask",
    "flex_attention",
    "or_masks",
]

# These take the sample, the head, and the positions of the query and the key; one a score first.
_MaskMod: TypeAlias = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
_ScoreMod: TypeAlias = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class BlockMask:
    """Which keys each query sees. `create_block_mask` makes one."""

    mask_mod: _MaskMod
    shape: tuple[int, int, int, int]


def _at_each_position(
    function: Callable[..., Tensor], shape: tuple[int, ...], device: DeviceLike, *scores: Tensor
) -> Tensor:
    for dim in reversed(range(4)):
        of_indices = [0 if each == dim else None for each in range(4)]
        function = vmap(function, in_dims=(*[0] * len(scores), *of_indices))
    return function(*scores, *(arange(size, device=device) for size in shape))


def create_mask(
    mod_fn: _MaskMod,
    B: int | None,
    H: int | None,
    Q_LEN: int,
    KV_LEN: int,
    device: DeviceLike = None,
) -> Tensor:
    """What `mod_fn` gives at each position, as (B, H, Q_LEN, KV_LEN). None stands for 1."""
    return _at_each_position(mod_fn, (B or 1, H or 1, Q_LEN, KV_LEN), device)


def create_block_mask(
    mask_mod: _MaskMod,
    B: int | None,
    H: int | None,
    Q_LEN: int,
    KV_LEN: int,
    device: DeviceLike = None,
    BLOCK_SIZE: int | tuple[int, int] = 128,
    _compile: bool = False,
) -> BlockMask:
    """The mask that lets a query see a key where `mask_mod` is true. The options change nothing."""
    return BlockMask(mask_mod, (B or 1, H or 1, Q_LEN, KV_LEN))


def and_masks(*mask_mods: _MaskMod) -> _MaskMod:
    """The function that is true where all of these are."""
    return lambda b, h, q, k: reduce(logical_and, (f(b, h, q, k) for f in mask_mods), b >= 0)


def or_masks(*mask_mods: _MaskMod) -> _MaskMod:
    """The function that is true where any of these is."""
    return lambda b, h, q, k: reduce(logical_or, (f(b, h, q, k) for f in mask_mods), b < 0)


def flex_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: _ScoreMod | None = None,
    block_mask: BlockMask | None = None,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    kernel_options: Mapping[str, object] | None = None,
) -> Tensor:
    """`scaled_dot_product_attention` of (B, H, L, E), with each score changed by `score_mod`.

    A query that sees no key gives zeros. `kernel_options` change nothing.
    """
    if {query.ndim, key.ndim, value.ndim} != {4}:
        raise ShapeError("flex_attention needs a query, a key and a value of 4 dims")
    if (heads := query.shape[1]) != (shared := key.shape[1]):
        if not enable_gqa or heads % shared:
            raise ShapeError(
                f"flex_attention needs {heads} heads of keys, or with enable_gqa a divisor of "
                f"that, got {shared}"
            )
        key, value = (each.repeat_interleave(heads // shared, 1) for each in (key, value))
    wide = accumulator(query.dtype)
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores: Tensor = query.to(wide) @ key.to(wide).mT * scale
    if score_mod is not None:
        scores = _at_each_position(score_mod, scores.shape, scores.device, scores)
    if block_mask is not None:
        if block_mask.shape[2:] != scores.shape[2:]:
            raise ShapeError(
                f"flex_attention needs a mask for {scores.shape[2:]}, got {block_mask.shape[2:]}"
            )
        seen = _at_each_position(block_mask.mask_mod, scores.shape, scores.device)
        scores = scores.where(seen, -math.inf)
    is_blind = scores.isneginf().all(-1, keepdim=True)
    weights = scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0)
    return weights.to(value.dtype) @ value

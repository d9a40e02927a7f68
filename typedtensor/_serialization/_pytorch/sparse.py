"""Sparse tensors, made dense."""

from typing import Any

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._serialization._files import Refusal


def from_coordinates(indices: Array, values: Array, shape: tuple[int, ...]) -> Array:
    """The dense form of COO. Values at one place add up."""
    if indices.ndim != 2 or values.shape != (indices.shape[1], *shape[len(indices) :]):
        raise Refusal("it has a sparse tensor whose indices and values do not match")
    if indices.size and (indices.min() < 0 or (indices.max(1) >= shape[: len(indices)]).any()):
        raise Refusal(f"it has a sparse tensor with an index outside its shape {shape}")
    dense = np.zeros(shape, values.dtype)
    # The leading dim gives something to index even if no dim is sparse.
    places: Any = (np.zeros(len(values), np.intp), *indices)
    with np.errstate(all="ignore"):
        np.add.at(dense[None], places, values)
    return dense


def from_compressed(
    layout: str, starts: Array, others: Array, values: Array, shape: tuple[int, ...]
) -> Array:
    """The dense form of CSR, CSC, BSR or BSC, which may have batch dims and dense dims too."""
    at = starts.ndim - 1
    batch, (height, width), inner = shape[:at], shape[at : at + 2], shape[at + 2 :]
    block = values.shape[at + 1 : at + 3] if layout in ("bsr", "bsc") else (1, 1)
    counts = np.diff(starts).ravel()
    if (counts < 0).any() or counts.sum(dtype=object) != others.size:
        raise Refusal("it has a sparse tensor whose indices and values do not match")
    matrices, lines = np.divmod(
        np.repeat(np.arange(counts.size), counts), starts.shape[-1] - 1 or 1
    )
    places = (lines, others.ravel()) if layout in ("csr", "bsr") else (others.ravel(), lines)
    grid = (int(np.prod(batch)), height // block[0], width // block[1])
    blocks = from_coordinates(
        np.stack([matrices, *places]),
        values.reshape(others.size, *block, *inner),
        (*grid, *block, *inner),
    )
    return blocks.swapaxes(2, 3).reshape(shape)

"""What numpy's subscripts select, worked out from shapes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._backend.arrays import Array


def _parts(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _is_basic(part: object) -> bool:
    return part is None or part is ... or isinstance(part, int | slice | np.integer)


def basic(key: Any) -> tuple[Any, ...] | None:
    """A key that gives a view and never a scalar, or None if this one has index arrays."""
    parts = _parts(key)
    if not all(map(_is_basic, parts)):
        return None
    return parts if any(part is ... for part in parts) else (*parts, ...)


def _is_mask(part: Any) -> bool:
    return not _is_basic(part) and part.dtype.kind == "b"


def _dims_taken(part: Any) -> int:
    return 0 if part is None or part is ... else part.ndim if _is_mask(part) else 1


def require_in_bounds(index: Array | None, size: int) -> None:
    """Raise numpy's error for indices that are known, and out of range."""
    if index is not None and index.size and not -size <= index.min() <= index.max() < size:
        raise IndexError(f"an index is out of bounds for an axis with size {size}")


def selected_shape(
    shape: tuple[int, ...],
    key: Any,
    values_of: Callable[[Any], Array | None],
    count_of: Callable[[Any], int],
) -> tuple[int, ...]:
    """The shape that a key with index arrays selects. `count_of` counts the elements of a mask."""
    parts = [np.asarray(part) if isinstance(part, list) else part for part in _parts(key)]
    spare = len(shape) - sum(map(_dims_taken, parts))
    kept: list[int] = []
    indices: list[tuple[int, ...]] = []
    places: set[int] = set()  # where each index array stands among the dims that are kept
    dim = 0
    for part in parts:
        if part is None:
            kept.append(1)
        elif part is ...:
            kept += shape[dim : dim + spare]
        elif isinstance(part, slice):
            kept.append(len(range(shape[dim])[part]))
        else:
            places.add(len(kept))
            indices.append((count_of(part),) if _is_mask(part) else np.shape(part))
            if not _is_mask(part):
                require_in_bounds(values_of(part), shape[dim])
        dim += spare if part is ... else _dims_taken(part)
    kept += shape[dim:]
    start = places.pop() if len(places) == 1 else 0
    return (*kept[:start], *np.broadcast_shapes(*indices), *kept[start:])

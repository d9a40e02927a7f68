"""The strides that PyTorch would give, in elements. Plain arithmetic on tuples.

A dim of size 1 has a stride too. It moves nothing, but it sways the order of later results.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Final, TypeAlias

Shape: TypeAlias = tuple[int, ...]
Strides: TypeAlias = tuple[int, ...]
# A tensor, as far as these functions care.
Geometry: TypeAlias = tuple[Shape, Strides]

_remembered: Final = lru_cache(maxsize=4096)


def packed(shape: Shape, innermost_first: Sequence[int]) -> Strides:
    """The strides of elements that lie with no gaps, with their dims in a given order."""
    strides, reach = [0] * len(shape), 1
    for dim in innermost_first:
        strides[dim] = reach
        reach *= max(shape[dim], 1)
    return tuple(strides)


@_remembered
def row_major(shape: Shape) -> Strides:
    """The usual strides, with the last dim innermost."""
    return packed(shape, range(len(shape))[::-1])


def _channels_innermost(ndim: int) -> tuple[int, ...]:
    return (1, *range(ndim - 1, 1, -1), 0)


@_remembered
def channels_last(shape: Shape) -> Strides:
    """The strides of images (N, C, ...) whose channels are innermost."""
    return packed(shape, _channels_innermost(len(shape)))


@_remembered
def agree(shape: Shape, first: Strides, second: Strides, scale: int = 1) -> bool:
    """Whether `first`, and `second` times `scale`, put every element in the same place."""
    triples = zip(shape, first, second, strict=True)
    return 0 in shape or all(size == 1 or one == other * scale for size, one, other in triples)


def is_dense(shape: Shape, strides: Strides) -> bool:
    """Whether the elements lie with no gaps and no overlaps, in any order of dims."""
    return agree(shape, strides, packed(shape, sorted(range(len(shape)), key=strides.__getitem__)))


@_remembered
def looks_channels_last(shape: Shape, strides: Strides) -> bool:
    """Whether images are in channels-last order, gaps or not. In doubt they are not."""
    if len(shape) not in (4, 5) or 0 in shape or not strides[1]:
        return False
    reach = 0
    for dim in _channels_innermost(len(shape)):
        if strides[dim] < reach or (dim == 0 and reach == strides[1]):
            return False
        reach = strides[dim] * shape[dim]
    return True


# Fresh results


@_remembered
def preserved(shape: Shape, strides: Strides) -> Strides:
    """The strides of a copy: the same order of dims, without the gaps."""
    return strides if is_dense(shape, strides) else packed(shape, order_of(shape, [strides]))


@_remembered
def of_elementwise(shape: Shape, operands: tuple[Geometry, ...]) -> Strides:
    """The strides of a result whose operands broadcast to it. The earlier ones have more say."""
    if all(own == shape for own, _ in operands):
        usual = [row_major(shape), *([channels_last(shape)] if len(shape) == 4 else [])]
        for candidate in usual:
            if all(agree(shape, strides, candidate) for _, strides in operands):
                return candidate
        first, *others = (strides for _, strides in operands)
        if is_dense(shape, first) and all(strides == first for strides in others):
            return first
    return packed(shape, order_of(shape, [broadcast(*each, shape) for each in operands]))


def broadcast(shape: Shape, strides: Strides, target: Shape) -> Strides:
    """The strides with which an operand is read at each element of a larger result."""
    missing = len(target) - len(shape)
    triples = zip(shape, strides, target[missing:], strict=True)
    return (0,) * missing + tuple(step * (size == wanted) for size, step, wanted in triples)


def order_of(shape: Shape, operands: Sequence[Strides]) -> list[int]:
    """The dims from the innermost out, as the first operand that tells two apart has them."""

    def lies_outside(dim: int, rival: int) -> bool | None:
        for strides in operands:
            own, other = abs(strides[dim]), abs(strides[rival])
            if own and other and (own != other or shape[dim] > shape[rival]):
                return own >= other
        return None

    # No library sort will do: a pair that nobody tells apart is stepped over, and stays as it is.
    order = list(reversed(range(len(shape))))
    for place in range(1, len(order)):
        for earlier in reversed(range(place)):
            verdict = lies_outside(order[earlier], order[place])
            if verdict is False:
                break
            if verdict:
                order[earlier], order[place], place = order[place], order[earlier], earlier
    return order


# Views


@_remembered
def reshaped(shape: Shape, strides: Strides, target: Shape) -> Strides | None:
    """The strides of a view in another shape, or None if there can be no such view."""
    if 0 in shape:
        return strides if target == shape else row_major(target)
    if not shape:
        return row_major(target)
    found: list[int] = []
    unplaced = list(target)
    for count, step in _even_runs(shape, strides):
        covered = 1
        while unplaced and (covered < count or unplaced[-1] == 1):
            found.append(covered * step)
            covered *= unplaced.pop()
        if covered != count:
            return None
    return tuple(reversed(found))


def _even_runs(shape: Shape, strides: Strides) -> list[tuple[int, int]]:
    """The groups of dims that could be one, from the last on: each one's size and stride."""
    runs = [(shape[-1], strides[-1])]
    for size, stride in zip(shape[-2::-1], strides[-2::-1], strict=True):
        count, step = runs[-1]
        if size == 1 or stride == count * step:
            runs[-1] = (count * size, step)
        else:
            runs.append((size, stride))
    return runs


def _of_new_dim(shape: Shape, strides: Strides, before: int) -> int:
    return math.prod((*shape[before : before + 1], *strides[before : before + 1]))


def unsqueezed(shape: Shape, strides: Strides, dim: int) -> Strides:
    """The strides of a view with a new dim of size 1, at a place counted from the left."""
    return (*strides[:dim], _of_new_dim(shape, strides, dim), *strides[dim:])


@_remembered
def expanded(shape: Shape, strides: Strides, target: Shape) -> Strides:
    """The strides of a view with dims of size 1 stretched, and new ones in front."""
    found = list(broadcast(shape, strides, target))
    for dim in reversed(range(len(target) - len(shape) if shape else 0)):
        found[dim] = target[dim + 1] * found[dim + 1] * (target[dim] == 1)
    return tuple(found)


def subscripted(shape: Shape, strides: Strides, key: Sequence[Any]) -> Strides:
    """The strides of the view at a key of integers, slices, None and one ellipsis."""
    found: list[int] = []
    dim = 0
    for each in key:
        if each is None:
            found.append(_of_new_dim(shape, strides, dim))
        elif each is ...:
            start, dim = dim, dim + len(shape) - (len(key) - key.count(None) - 1)
            found += strides[start:dim]
        else:
            if type(each) is slice:
                found.append(strides[dim] * (each.step or 1))
            dim += 1
    return tuple(found)

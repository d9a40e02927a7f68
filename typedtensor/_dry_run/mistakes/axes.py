"""Following a dim of a tensor through the ops that use it."""

import math
from collections.abc import Iterator
from typing import Final

from typedtensor._dry_run.events import Done
from typedtensor._dry_run.tensor_map import TensorMap
from typedtensor._tensor.base import Tensor

_RESHAPES: Final = frozenset(
    {"flatten", "reshape", "reshape_as", "squeeze", "unflatten", "unsqueeze", "view", "view_as"}
)
_PRODUCTS: Final = frozenset({"bmm", "linear", "matmul", "mm"})


class Axes:
    """Marks on the dims of tensors. A mark is dropped wherever its dim's fate is in doubt."""

    def __init__(self) -> None:
        self._marks = TensorMap[dict[object, frozenset[int]]]()

    def mark(self, tensor: Tensor, dim: int, mark: object) -> None:
        """Mark a dim. One of size 1 mixes nothing, and could not be told from others."""
        if tensor._array.shape[dim] > 1:
            marks = self._marks.get(tensor) or {}
            self._marks[tensor] = marks | {mark: marks.get(mark, frozenset()) | {dim % tensor.ndim}}

    def of(self, tensor: Tensor) -> dict[object, frozenset[int]]:
        """The dims that have each of a tensor's marks."""
        return self._marks.get(tensor) or {}

    def follow(self, done: Done) -> None:
        """Pass the marks of an op's inputs on to its results."""
        for place, source in enumerate(done.inputs):
            for mark, dims in self.of(source).items():
                for result in done.results:
                    for dim in dims if result is not source else ():
                        for found in _successors(done, place, dim, result):
                            self.mark(result, found, mark)


def _successors(done: Done, place: int, dim: int, result: Tensor) -> Iterator[int]:
    """The dim of a result that a dim of an input has become, if that is sure."""
    source = done.inputs[place]
    old, new = source._array.shape, result._array.shape
    alike = [each for each, size in enumerate(new) if size == old[dim]]
    peers = [each for each, size in enumerate(old) if size == old[dim]]
    if not alike or source._whole() is not source:
        return
    if done.name in _RESHAPES:
        yield from (each for each in alike if math.prod(new[:each]) == math.prod(old[:dim]))
    elif result._storage is not None and result._storage is source._storage:
        step = source._array.strides[dim]
        yield from (each for each in alike if step and result._array.strides[each] == step)
    elif done.name in _PRODUCTS:
        is_summed = dim == len(old) - (2 if place and done.name != "linear" else 1)
        if not is_summed and not (place and done.name == "linear"):
            yield from {dim + len(new) - len(old)} & {*alike}
    elif len(alike) == len(peers) and (len(peers) == 1 or done.name != "einsum"):
        yield alike[peers.index(dim)]
    elif (len(new) == len(old) and done.name != "einsum") or done.name == "embedding":
        yield from {dim} & {*alike}
    elif len(new) == len(old) - 1 and isinstance(removed := done.argument("dim"), int):
        kept = [each for each in range(len(old)) if each != removed % len(old)]
        yield from (each for each in alike if kept[each] == dim)

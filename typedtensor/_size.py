"""The tuple that `Tensor.shape` gives."""

import math
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, overload

__all__ = ["Size"]

_new, _item = tuple.__new__, tuple.__getitem__


class Size(tuple[int, ...]):
    """The sizes of a tensor's dims: a tuple that can also count the elements."""

    __slots__ = ()

    def __new__(cls, sizes: Iterable[SupportsIndex] = (), /) -> Self:
        """Take integers, or what stands for them."""
        return _new(cls, [n if isinstance(n, int) else operator.index(n) for n in sizes])

    def numel(self) -> int:
        """The product of the sizes."""
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex, /) -> int: ...
    @overload
    def __getitem__(self, key: slice, /) -> "Size": ...
    def __getitem__(self, key: Any, /) -> Any:
        return _new(Size, _item(self, key)) if type(key) is slice else _item(self, key)

    if not TYPE_CHECKING:  # anything may be joined to a tuple, so checkers keep the tuple's word

        def __add__(self, other):
            return _joined(self, other) if isinstance(other, tuple) else NotImplemented

        def __radd__(self, other):
            return _joined(other, self) if isinstance(other, tuple) else NotImplemented


def _joined(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    items = (*left, *right)
    return _new(Size, items) if all(isinstance(each, int) for each in items) else items

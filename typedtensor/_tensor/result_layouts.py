"""The order in which an op's fresh results seem to lie, which is one of the op's traits.

Each is asked only if an argument has unusual strides: from row-major tensors come row-major ones.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from typedtensor._tensor.base import Tensor, lay_out, strides_of
from typedtensor._tensor.layout import strides
from typedtensor._tensor.layout.strides import Geometry, Shape, Strides

# From a result's shape and the op's arguments, with lists spread out, to the result's strides.
Layout: TypeAlias = Callable[[Shape, Sequence[Any]], Strides | None]


def row_major(shape: Shape, arguments: Sequence[Any]) -> None:
    """Whatever the arguments are like. This is the default."""


def as_made(shape: Shape, arguments: Sequence[Any]) -> None:
    """The op gives its results their strides itself, as every view does. This is never asked."""


def like_operands(shape: Shape, arguments: Sequence[Any]) -> Strides:
    """As the tensors that broadcast to the result lie. A number counts as one with no dims."""
    operands: list[Geometry] = []
    for each in arguments:
        if isinstance(each, Tensor):
            own = each._array.shape
            operands.append((own, each._strides or strides.row_major(own)))
        elif isinstance(each, (int, float, complex)):
            operands.append(((), ()))
    return strides.of_elementwise(shape, tuple(operands))


def like_tensors(shape: Shape, arguments: Sequence[Any]) -> Strides:
    """`like_operands`, for an op whose numbers are options."""
    return strides.of_elementwise(shape, tuple(map(_geometry, _tensors(arguments))))


def like_input(shape: Shape, arguments: Sequence[Any]) -> Strides | None:
    """As a clone of the first tensor would, if the result has its shape."""
    own, steps = _geometry(_tensors(arguments)[0])
    return strides.preserved(own, steps) if own == shape else None


def like_any_image(shape: Shape, arguments: Sequence[Any]) -> Strides | None:
    """Channels-last if the input or the weight is."""
    return _channels_last_if(any, shape, arguments)


def like_all_images(shape: Shape, arguments: Sequence[Any]) -> Strides | None:
    """Channels-last if every tensor is."""
    return _channels_last_if(all, shape, arguments)


def _channels_last_if(
    enough: Callable[[Iterable[bool]], bool], shape: Shape, arguments: Sequence[Any]
) -> Strides | None:
    if len(shape) not in (4, 5):
        return None
    votes = [
        strides.looks_channels_last(each._array.shape, strides_of(each))
        for each in arguments
        if isinstance(each, Tensor)
    ]
    return strides.channels_last(shape) if enough(votes) else None


def _tensors(arguments: Sequence[Any]) -> list[Tensor]:
    return [each for each in arguments if isinstance(each, Tensor)]


def _geometry(tensor: Tensor) -> Geometry:
    return tensor._array.shape, strides_of(tensor)


def apply(layout: Layout, returned: Any, arguments: Sequence[Any]) -> None:
    """Lay out those of an op's results that are on no argument's memory."""
    for result in returned if isinstance(returned, tuple) else (returned,):
        if not isinstance(result, Tensor) or (layout is row_major and result._strides is None):
            continue
        if not _is_on_any(result, arguments):
            lay_out(result, layout(result._array.shape, arguments))


def _is_on_any(result: Tensor, arguments: Sequence[Any]) -> bool:
    storage = result._storage
    for each in arguments:
        if each is result or (storage and isinstance(each, Tensor) and each._storage is storage):
            return True
    return False

"""Rules for reading and writing parts of a tensor."""

from types import EllipsisType
from typing import NamedTuple, TypeAlias

from typedtensor._rules.dims import Dim, Dims, Symbolic, Unknown, less, show_shape
from typedtensor._rules.dtypes import Bool, Int32, Int64
from typedtensor._rules.errors import OutOfRangeError, ShapeError
from typedtensor._rules.pointwise import assignable
from typedtensor._rules.registry import rule
from typedtensor._rules.spec import Operand, Spec, as_dim, broadcast, require_dtype, shapes_differ


class Slice(NamedTuple):
    """A `slice` whose parts may be symbolic."""

    start: Dim | None = None
    stop: Dim | None = None
    step: Dim | None = None


Key: TypeAlias = Dim | Slice | Spec | EllipsisType | None


def _position(bound: Dim, size: Dim) -> Dim:
    """Where a slice's bound falls. One that is symbolic, or on a symbolic dim, is in range."""
    if isinstance(bound, Symbolic):
        signs = {coefficient > 0 for monomial, coefficient in bound.terms if monomial}
        return size + bound if signs == {False} else bound
    return size + bound if less(bound, 0) else bound


def sliced(size: Dim, key: Slice) -> Dim:
    """How many elements a slice takes from a dim."""
    start, stop, step = (None if part is None else as_dim(part) for part in key)
    step = 1 if step is None else step
    if less(step, 1):
        raise ShapeError(f"needs a positive step, got {step}; use flip to reverse")
    if isinstance(size, Unknown):
        return Unknown()
    match size, start, stop, step:
        case int(size), int() | None as start, int() | None as stop, int(step):
            return len(range(size)[start:stop:step])
    first = 0 if start is None else _position(start, size)
    last = size if stop is None else _position(stop, size)
    return 0 if less(last, first) else (last - first + step - 1) // step


def _dims_taken(key: Key) -> int:
    if isinstance(key, Spec):
        require_dtype(
            key.dtype, (Bool, Int32, Int64), "Int64, Int32 or Bool indices", "use .long()"
        )
        return key.ndim if isinstance(key.dtype, Bool) else 1
    return 0 if key is None or key is ... else 1


def spelled_out(input: Spec, keys: tuple[Key, ...]) -> tuple[Key, ...]:
    """Write the ellipsis, or the dims left off the end, as full slices."""
    taken = sum(map(_dims_taken, keys))
    if taken > input.ndim:
        raise OutOfRangeError(f"got {taken} indices for the {input.ndim} dims of {input}")
    ellipses = [i for i, key in enumerate(keys) if key is ...] or [len(keys)]
    if len(ellipses) > 1:
        raise OutOfRangeError("takes at most one ellipsis")
    return (*keys[: ellipses[0]], *[Slice()] * (input.ndim - taken), *keys[ellipses[0] + 1 :])


@rule()
def index(input: Spec, key: Key | tuple[Key, ...]) -> Spec:
    keys = key if type(key) is tuple else (key,)
    shape: list[Dim] = []
    index_shapes: list[Dims] = []
    index_places: set[int] = set()
    sizes = input.shape
    for each in spelled_out(input, keys):  # type: ignore[arg-type]
        taken, sizes = sizes[: _dims_taken(each)], sizes[_dims_taken(each) :]
        if each is None:
            shape.append(1)
        elif isinstance(each, Slice):
            shape.append(sliced(taken[0], each))
        elif isinstance(each, Spec):
            is_mask = isinstance(each.dtype, Bool)
            if is_mask and shapes_differ(each.shape, taken):
                raise OutOfRangeError(
                    f"needs a mask of shape {show_shape(taken)} for {input}, got {each}"
                )
            index_shapes.append((Unknown(),) if is_mask else each.shape)
            index_places.add(len(shape))
        elif less(taken[0] - 1, as_dim(each)) or less(as_dim(each), -taken[0]):
            raise OutOfRangeError(f"{each} is out of range for a dim of size {taken[0]} in {input}")
    # Index tensors side by side leave their dims in place; apart, they move them to the front.
    place = index_places.pop() if len(index_places) == 1 else 0
    return input.with_shape((*shape[:place], *broadcast(*index_shapes), *shape[place:]))


@rule()
def index_put_(input: Spec, key: Key | tuple[Key, ...], value: Operand) -> Spec:
    region = index(input, key)
    while isinstance(value, Spec) and value.ndim > region.ndim and value.shape[0] == 1:
        value = value.with_shape(value.shape[1:])
    assignable(value, region)
    return input

"""Rules for reading and writing parts of a tensor with `x[...]`."""

from collections.abc import Sequence
from types import EllipsisType
from typing import TypeAlias, cast

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Bool, Int8, Int16, Int32, Int64
from typedtensor._rules.errors import DTypeError, KeyKindError, OutOfRangeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import assignable, require_fits
from typedtensor._rules.shape.views import require_index
from typedtensor._rules.sizes.dims import Dim, Dims, Opaque, Symbolic, Unknown, show_shape
from typedtensor._rules.slices import Slice, sliced
from typedtensor._rules.spec import Operand, Spec, as_dim, broadcast, require_dtype, shapes_differ

# A sequence among the keys is a list of indices, which may be nested.
Key: TypeAlias = Dim | Slice | Spec | EllipsisType | Sequence[object] | None


def _listed(key: object) -> Spec:
    """The index tensor that a list stands for."""
    if isinstance(key, Spec):
        return key
    if isinstance(key, str) or not isinstance(key, int | Symbolic | Unknown | Sequence):
        kind = key.kind if isinstance(key, Opaque) else type(key)
        error = KeyKindError if kind is str else DTypeError
        raise error(f"needs integers, slices, masks or index tensors, got {kind.__name__}")
    if not isinstance(key, Sequence):
        return Spec(dtypes.bool_ if isinstance(key, bool) else dtypes.int64, ())
    items = [_listed(item) for item in key] or [Spec(dtypes.int64, ())]
    if any(shapes_differ(items[0].shape, item.shape) for item in items):
        raise ShapeError("needs lists of indices whose rows have one length")
    is_mask = all(isinstance(item.dtype, Bool) for item in items)
    return Spec(dtypes.bool_ if is_mask else dtypes.int64, (len(key), *items[0].shape))


def _plain(key: Key) -> Key:
    """A list or a bool as the tensor it stands for, and a tensor with no dims as its integer."""
    if key is None or key is ... or isinstance(key, Slice):
        return key
    if isinstance(key, int | Symbolic | Unknown) and not isinstance(key, bool):
        return key
    tensor = _listed(key)
    if not tensor.shape and isinstance(tensor.dtype, Int8 | Int16 | Int32 | Int64):
        return Unknown()
    require_dtype(tensor.dtype, (Bool, Int32, Int64), "Int64, Int32 or Bool indices", "use .long()")
    return tensor


def dims_taken(key: Key) -> int:
    """How many of the tensor's dims a key uses up."""
    if isinstance(key, Spec):
        return key.ndim if isinstance(key.dtype, Bool) else 1
    return 0 if key is None or key is ... else 1


def _spelled_out(input: Spec, keys: Sequence[Key]) -> tuple[Key, ...]:
    """Write the ellipsis, or the dims left off the end, as full slices."""
    taken = sum(map(dims_taken, keys))
    if taken > input.ndim:
        raise OutOfRangeError(f"got {taken} indices for the {input.ndim} dims of {input}")
    ellipses = [i for i, key in enumerate(keys) if key is ...] or [len(keys)]
    if len(ellipses) > 1:
        raise OutOfRangeError("takes at most one ellipsis")
    return (*keys[: ellipses[0]], *[Slice()] * (input.ndim - taken), *keys[ellipses[0] + 1 :])


def index(input: Spec, key: Key | tuple[Key, ...]) -> Spec:
    keys = cast("tuple[Key, ...]", key if type(key) is tuple else (key,))
    shape: list[Dim] = []
    index_shapes: list[Dims] = []
    index_places: set[int] = set()
    position = 0
    for each in _spelled_out(input, [_plain(each) for each in keys]):
        sizes = input.shape[position : position + dims_taken(each)]
        if each is None:
            shape.append(1)
        elif isinstance(each, Slice):
            shape.append(sliced(sizes[0], each))
        elif isinstance(each, Spec):
            is_mask = isinstance(each.dtype, Bool)
            if is_mask and shapes_differ(each.shape, sizes):
                raise OutOfRangeError(
                    f"needs a mask of shape {show_shape(sizes)} for {input}, got {each}"
                )
            index_shapes.append((Unknown(),) if is_mask else each.shape)
            index_places.add(len(shape))
        else:
            require_index(as_dim(each), position, input)
        position += len(sizes)
    try:
        picked = broadcast(*index_shapes)
    except ShapeError:
        listed = " and ".join(map(show_shape, index_shapes))
        raise OutOfRangeError(f"needs indices that broadcast together, got {listed}") from None
    # Index tensors side by side leave their dims in place; apart, they move them to the front.
    place = index_places.pop() if len(index_places) == 1 else 0
    return input.with_shape((*shape[:place], *picked, *shape[place:]))


def set_item(input: Spec, key: Key | tuple[Key, ...], value: Operand) -> Spec:
    assignable_to(index(input, key), value)
    return input


def assignable_to(region: Spec, value: Operand) -> Operand:
    """Check a value for `x[...] = value`, and drop the leading 1s that it has to spare."""
    while isinstance(value, Spec) and value.ndim > region.ndim:
        if shapes_differ(value.shape[:1], (1,)):
            break
        value = value.with_shape(value.shape[1:])
    assignable(value, region)
    require_fits(value, region.dtype)
    return value

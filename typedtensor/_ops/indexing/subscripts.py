"""Reading and writing parts of a tensor with `x[...]`, and the views that are slices."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import Any, Final, SupportsIndex, TypeAlias

import numpy as np

from typedtensor._backend import devices, layouts
from typedtensor._backend.arrays import Array
from typedtensor._backend.primitives import confirm_indices
from typedtensor._graph.modes import mode
from typedtensor._ops.indexing import checked_keys
from typedtensor._rules import dtypes
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.indexing import scatter
from typedtensor._rules.indexing import subscripts as rules
from typedtensor._rules.memory import ALWAYS, IF_BASIC
from typedtensor._rules.shape import views
from typedtensor._rules.slices import Slice
from typedtensor._rules.spec import Spec
from typedtensor._tensor.base import Number, Tensor, lay_out, strides_of, view_of, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import describe, infer
from typedtensor._tensor.layout import strides
from typedtensor._tensor.layout.strides import Shape, Strides
from typedtensor._tensor.registry import COMPOSED, METHOD, PUBLIC, WRITES_INPUT
from typedtensor._tensor.result_layouts import as_made, like_input
from typedtensor._tensor.views import Target, record_view
from typedtensor._typing import D, S

Key: TypeAlias = SupportsIndex | slice | Tensor | Array | Sequence[Any] | EllipsisType | None

_ALL: Final = slice(None)
_PLAIN: Final = frozenset({int, type(None)})
_SIGNED: Final = (dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64)


def keys_of(key: Any) -> tuple[Any, ...]:
    """The parts of a subscript."""
    if isinstance(key, tuple):
        return key
    # As in PyTorch, a short list that holds more than numbers is a key for each dim.
    if isinstance(key, list) and len(key) < 32:
        nested = (Tensor, np.ndarray, Sequence, slice, EllipsisType, type(None))
        if any(isinstance(each, nested) for each in key):
            return tuple(key)
    return (key,)


def _basic(keys: tuple[Any, ...]) -> checked_keys.Key | None:
    """The key for numpy, if these are plain enough for numpy to check them as the rule would."""
    ellipsis: tuple[Any, ...] = (...,)
    for key in keys:
        if type(key) is slice:
            step = key.step
            if type(key.start) not in _PLAIN or type(key.stop) not in _PLAIN:
                return None
            if step is not None and (type(step) is not int or step < 1):
                return None
        elif key is ...:
            ellipsis = ()
        elif type(key) not in _PLAIN:
            return None
    return keys + ellipsis


def _index_tensor(key: Any) -> Tensor:
    """The tensor for a bool, a list or a numpy array."""
    try:
        array = np.array(key)
    except ValueError:
        raise ShapeError("needs lists of indices whose rows have one length") from None
    if array.dtype.kind == "b":
        return wrap(array)
    if array.dtype.kind in "iu" or not (array.size or isinstance(key, np.ndarray)):
        if array.dtype == np.uint8:  # PyTorch reads these as a mask, and numpy as indices
            raise DTypeError("needs Int64, Int32 or Bool indices, got UInt8; convert them")
        return wrap(array.astype(np.int64, copy=False))
    found = array.dtype.name if isinstance(key, np.ndarray | list) else type(key).__name__
    raise DTypeError(f"needs integers, slices, masks or index tensors, got {found}")


def normalised(key: Any, input: Tensor) -> Any:
    """A key as an int, a slice of ints, None, an ellipsis, or a tensor on the input's device."""
    if key is None or key is ...:
        return key
    if isinstance(key, slice):
        bounds = (key.start, key.stop, key.step)
        return slice(*(None if each is None else operator.index(each) for each in bounds))
    if not isinstance(key, Tensor):
        if hasattr(key, "__index__") and not isinstance(key, bool | np.bool_ | np.ndarray):
            return operator.index(key)
        key = _index_tensor(key)
    if not key._array.ndim and key._dtype in _SIGNED:
        return int(confirm_indices(key._array))
    array = devices.moved(key._array, input.device)
    return key if array is key._array else wrap(array)


def _region(input: Tensor, keys: Sequence[Any]) -> Any:
    for_rule = [Slice(k.start, k.stop, k.step) if isinstance(k, slice) else k for k in keys]
    return infer(rules.index, input, for_rule)


def _is_mask(key: object) -> bool:
    return isinstance(key, Tensor) and key._dtype is dtypes.bool_


def _without_masks(keys: Sequence[Any]) -> Iterator[Any]:
    for key in keys:
        yield from map(wrap, np.nonzero(key._array)) if _is_mask(key) else (key,)


def _in_two_steps(input: Tensor, keys: Sequence[Any]) -> tuple[Tensor, list[Any]]:
    """Apply the integers and slices, and return that view with the key for the index tensors.

    That order is PyTorch's. numpy would treat an integer beside an array as one more array.
    """
    taken = [rules.dims_taken(describe(key)) for key in keys]
    spare = input._array.ndim - sum(taken)
    basic: list[Any] = []
    advanced: list[Any] = []
    for key, count in zip(keys, taken, strict=True):
        if key is ...:
            basic += [_ALL] * spare
            advanced += [_ALL] * spare
        elif not isinstance(key, Tensor):
            basic.append(key)
            advanced += [] if isinstance(key, int) else [_ALL]
        elif key._array.ndim:
            basic += [_ALL] * count
            advanced.append(key)
        else:  # True or False: a new dim, which is kept or not
            basic.append(None)
            advanced.append(wrap(key._array.reshape(1).copy()))
    while advanced and advanced[-1] is _ALL:
        advanced.pop()
    if basic.count(_ALL) < len(basic):
        input = checked_keys.viewed(input, (*basic, ...))
    if any(map(_is_mask, advanced)) and sum(key is not _ALL for key in advanced) > 1:
        advanced = list(_without_masks(advanced))
        _region(input, advanced)
    return input, advanced


def _require_in_range(input: Tensor, keys: Sequence[Any]) -> None:
    for size, key in zip(input._array.shape, keys, strict=False):
        if isinstance(key, Tensor) and not _is_mask(key):
            checked_keys.require_in_range(key, size, negative=True)


@op(rules.index, METHOD, names="__getitem__", layout=as_made, view=IF_BASIC, indices="key")
def index(input: Tensor[D], key: Key | tuple[Key, ...]) -> Tensor[D]:
    """`input[key]`: a view, or a copy if the key holds index tensors, lists or masks."""
    keys = key if type(key) is tuple else keys_of(key)
    if (basic := _basic(keys)) is not None:
        try:
            result = checked_keys.viewed(input, basic)
        except IndexError:
            pass  # the rule has the words for it
        else:
            if result._view is not None and not isinstance(key, list):  # a list may change
                result._view.subscript = (input._array, key)
            return result
    keys = tuple([normalised(each, input) for each in keys])
    _region(input, keys)
    if (basic := _basic(keys)) is not None:
        return checked_keys.viewed(input, basic)
    if any(map(_is_mask, keys)):  # which decide the result's size
        confirm_indices(input._array)
    source, advanced = _in_two_steps(input, keys)
    try:
        checked_keys.check(source, tuple(advanced))
        result = checked_keys.read(source, tuple(advanced))
    except IndexError:
        _require_in_range(source, advanced)
        raise
    if any(each is not _ALL and each._strides for each in (source, *advanced)):
        lay_out(result, _strides_of_read(source, advanced, result._array.shape))
    return result


def _strides_of_read(source: Tensor, keys: Sequence[Any], shape: Shape) -> Strides:
    """The dims that are kept follow the source, and the others follow the index tensors."""
    is_indexed = [key is not _ALL for key in keys for _ in range(key.ndim if _is_mask(key) else 1)]
    first, count = is_indexed.index(True), sum(is_indexed)
    start = first if all(is_indexed[first : first + count]) else 0  # of the index tensors' dims
    pairs = itertools.zip_longest(strides_of(source), is_indexed)
    kept = [step for step, indexed in pairs if not indexed]
    own = shape[start : start + len(shape) - len(kept)]
    operands = [(shape, (*kept[:start], *[0] * len(own), *kept[start:]))]
    spaced = (*[1] * start, *own, *[1] * (len(kept) - start))
    for key in keys:
        if key is not _ALL:
            geometry = (own[-1:], (1,)) if _is_mask(key) else (key._array.shape, strides_of(key))
            steps = strides.reshaped(own, strides.expanded(*geometry, own), spaced)
            operands.append((spaced, steps or strides.row_major(spaced)))
    return strides.of_elementwise(shape, tuple(operands))


def _place(
    input: Tensor, keys: Sequence[Any], value: Tensor | Number
) -> tuple[Tensor, checked_keys.Key, Spec]:
    """Check all of a key before anything is written: what to write into, where, and its shape."""
    if (basic := _basic(tuple(keys))) is not None:
        try:
            return input, basic, Spec(input._dtype, input._array[basic].shape)
        except IndexError:
            pass  # the rule has the words for it
    keys = [normalised(each, input) for each in keys]
    region = _region(input, keys)
    if (basic := _basic(tuple(keys))) is not None:
        return input, basic, region
    target, advanced = _in_two_steps(input, keys)
    _require_in_range(target, advanced)
    if isinstance(value, Tensor) and value._array.ndim and any(map(_is_mask, keys)):
        advanced = list(_without_masks(advanced))
        region = _region(target, advanced)  # now that the masks have been counted
    return target, tuple(advanced), region


def _is_there_already(input: Tensor, key: object, value: object) -> bool:
    """Whether `value` is the view `input[key]`, which `input[key] += other` ends by assigning."""
    view = view_of(value) if isinstance(value, Tensor) else None
    if view is None or view.base is not input or view.subscript is None:
        return False
    array, taken_with = view.subscript
    has_history = view.origin == "op" or not mode.recording
    return array is input._array and taken_with is key and has_history


@op(rules.set_item, METHOD | WRITES_INPUT, names="__setitem__", anywhere="value", indices="key")
def set_item(input: Tensor, key: Key | tuple[Key, ...], value: Tensor | Number) -> None:
    """`input[key] = value`. Of repeated indices the last wins."""
    if _is_there_already(input, key, value):
        return
    _store(checked_keys.write, input, keys_of(key), value)


def _store(
    put: Callable[..., None], input: Tensor, keys: Sequence[Any], value: Tensor | Number
) -> None:
    target, checked, region = _place(input, keys, value)
    fitted = infer(rules.assignable_to, region, value)
    if isinstance(value, Tensor):
        value = value if value._array.ndim == fitted.ndim else value.reshape(fitted.shape)
        value = value if value.device is input.device else value.to(input.device)
    put(target, checked, value)


@op(scatter.index_put, PUBLIC | WRITES_INPUT, anywhere="values", indices="indices")
def index_put_(
    input: Target, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Target:
    """`input[indices] = values`. With `accumulate` it adds them, and repeated indices add up."""
    infer(scatter.index_put, input, indices, values)
    _store(checked_keys.accumulate if accumulate else checked_keys.write, input, indices, values)
    return input


@op(scatter.index_put, PUBLIC, layout=like_input, anywhere="values", indices="indices")
def index_put(
    input: Tensor[D, S], indices: Sequence[Tensor], values: Tensor[D], accumulate: bool = False
) -> Tensor[D, S]:
    """`index_put_` on a copy."""
    infer(scatter.index_put, input, indices, values)
    return index_put_(input.clone(), indices, values, accumulate)


@op(views.select, PUBLIC, layout=as_made, view=ALWAYS)
def select(input: Tensor[D], dim: int, index: int) -> Tensor[D]:
    """A view of one slice along a dim, without that dim."""
    infer(views.select, input, dim, index := operator.index(index))
    return input[(*[_ALL] * (dim % input.ndim), index)]


@op(views.narrow, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def narrow(input: Tensor[D], dim: int, start: int | Tensor, length: int) -> Tensor[D]:
    """A view of `length` slices along a dim, from `start` on."""
    infer(views.narrow, input, dim, start, length)
    if isinstance(start, Tensor):
        return narrow(input, dim, int(start), length)
    first = start + input.shape[dim] if start < 0 else start
    return input[(*[_ALL] * (dim % input.ndim), slice(first, first + length))]


@op(views.narrow, PUBLIC | COMPOSED)
def narrow_copy(input: Tensor[D], dim: int, start: int, length: int) -> Tensor[D]:
    """A copy of what `narrow` views."""
    return narrow(input, dim, start, length).clone().contiguous()


@op(views.diagonal, PUBLIC, layout=as_made, view=ALWAYS)
def diagonal(input: Tensor[D], offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor[D]:
    """A view of a diagonal of two dims, which becomes the last dim. Offsets above 0 lie above."""
    infer(views.diagonal, input, offset, dim1, dim2)
    shape, own = input._array.shape, strides_of(input)
    others = [step for dim, step in enumerate(own) if dim not in (dim1 % len(own), dim2 % len(own))]
    return record_view(
        input,
        lambda array: layouts.diagonal(array, offset, dim1, dim2),
        (*others, own[dim1] + own[dim2]),
        lambda grad: grad.new_zeros(shape).diagonal_scatter(grad, offset, dim1, dim2),
    )

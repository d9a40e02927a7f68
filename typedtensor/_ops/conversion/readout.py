"""A tensor's values out to Python, numpy and other libraries."""

from __future__ import annotations

from typing import Any, Protocol, TypeVar

import numpy as np

from typedtensor._backend import arrays, devices, dlpack, layouts
from typedtensor._backend.arrays import Array
from typedtensor._graph.modes import is_grad_enabled
from typedtensor._rules import conversion as rules
from typedtensor._rules.dtypes import Inexact, show_dtype
from typedtensor._rules.errors import DeviceError
from typedtensor._tensor.base import Tensor, storage_of, strides_of
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import METHOD, PUBLIC, READS_VALUES
from typedtensor._tensor.views import is_frozen, reveal

_Number_co = TypeVar("_Number_co", covariant=True)


# These give `item` its type. Overloads cannot: an unknown shape makes them ambiguous.
class _Yielding(Protocol[_Number_co]):
    @property
    def _python_type(self) -> type[_Number_co]: ...


class _Holding(Protocol[_Number_co]):
    @property
    def _array(self) -> Array: ...
    @property
    def _dtype(self) -> _Yielding[_Number_co]: ...


def _handed_out(input: Tensor) -> Array:
    """A tensor's memory as others are to see it: shared from now on, and with its strides."""
    storage_of(input)
    array = reveal(input)
    if not devices.has_data(array):
        return devices.on_host(array)
    strides = tuple([step * array.itemsize for step in strides_of(input)])
    if strides == array.strides or not isinstance(array, np.ndarray):
        return array.view()
    return layouts.restrided(array, strides, array.shape)  # they differ only for dims of size 1


@op(None, METHOD | READS_VALUES)
def numpy(input: Tensor, *, force: bool = False) -> Array:
    """A numpy array on the tensor's memory. `force` detaches it and copies it off a GPU.

    That of an immutable tensor is a read-only copy, since a flag alone does not stop every writer.
    """
    if not force and input.requires_grad and is_grad_enabled():
        raise RuntimeError("numpy cannot take a tensor that requires grad; use .detach().numpy()")
    if not force and input.is_cuda:
        raise DeviceError(f"cannot take a tensor on {input.device}; use .cpu().numpy()")
    array = _handed_out(input.cpu() if input.is_cuda else input)
    if is_frozen(input):
        array = array.copy("K")
        array.flags.writeable = False
    return array


def as_array(input: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    """What `np.asarray` makes of a tensor."""
    return np.array(numpy(input), dtype, copy=copy)


@op(None, METHOD | READS_VALUES, names="__dlpack__")
def to_dlpack(
    input: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule on the tensor's memory, or on a copy if the tensor is immutable."""
    if input.requires_grad:
        raise BufferError("a tensor that requires grad cannot be shared; use .detach()")
    if is_frozen(input):  # not every library heeds the capsule's read-only flag
        if copy is False:
            raise BufferError("an immutable tensor cannot share its memory; .clone() it first")
        copy = True
    return dlpack.exported(
        _handed_out(input), stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
    )


def dlpack_device(input: Tensor) -> tuple[int, int]:
    """The tensor's device in DLPack's terms."""
    array = input._array if devices.has_data(input._array) else np.empty(0)
    return array.__dlpack_device__()


@op(None, METHOD | READS_VALUES)
def data_ptr(input: Tensor) -> int:
    """The address of the first element. Call `contiguous` first to read the rest from there."""
    if not devices.has_data(input._array):  # programs compare these to find tensors that are tied
        return 0 if input.is_meta else id(storage_of(input)) + arrays.address(input._array)
    return arrays.address(_handed_out(input))


@op(rules.item, METHOD | READS_VALUES)
def item(input: _Holding[_Number_co]) -> _Number_co:
    """The one element, as a Python number."""
    if input._array.size != 1:
        infer(rules.item, input)
    number: _Number_co = input._array.item()
    return number


@op(None, METHOD | READS_VALUES)
def tolist(input: Tensor) -> Any:
    """The elements as nested lists of Python numbers."""
    return input._array.tolist()


@op(rules.truth, METHOD | READS_VALUES, names="__bool__")
def truth(input: Tensor) -> bool:
    """Whether the one element is not zero."""
    infer(rules.truth, input)
    return bool(input._array)


@op(rules.truth, PUBLIC | READS_VALUES)
def is_nonzero(input: Tensor) -> bool:
    """`bool(input)`."""
    return truth(input)


@op(rules.real_item, METHOD | READS_VALUES, names="__int__")
def as_int(input: Tensor) -> int:
    """The one element, rounded towards zero."""
    infer(rules.real_item, input)
    return int(input._array.item())


@op(rules.real_item, METHOD | READS_VALUES, names="__float__")
def as_float(input: Tensor) -> float:
    """The one element, as a float."""
    infer(rules.real_item, input)
    return float(input._array.item())


@op(rules.item, METHOD | READS_VALUES, names="__complex__")
def as_complex(input: Tensor) -> complex:
    """The one element, as a complex number."""
    infer(rules.item, input)
    return complex(input._array.item())


def as_index(input: Tensor) -> int:
    """The one element of an integer tensor, where Python wants an index."""
    if isinstance(input._dtype, Inexact) or input._array.size != 1:
        raise TypeError(  # callers that try for an index catch this error and no other
            "only an integer tensor of one element can be an index, got "
            f"{show_dtype(input._dtype)} of shape {input._array.shape}"
        )
    return int(item(input))

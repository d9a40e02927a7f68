"""Devices, and moving arrays between them."""

import importlib
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, Final, ParamSpec, Self, TypeAlias, TypeVar, cast

import numpy as np

from typedtensor._backend import dry, gpus
from typedtensor._backend.arrays import NUMPY_DTYPE, Array
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import DeviceError

_P = ParamSpec("_P")
_R = TypeVar("_R")


@dataclass(frozen=True, init=False, repr=False)
class device:  # noqa: N801 - PyTorch's spelling
    """Where a tensor lives: `device("cpu")`, `device("cuda")`, `device("cuda:1")`, `device(1)`.

    A tensor on `device("meta")` has a dtype and a shape, and no data. In a `with` block, a device
    is where this thread's tensors are made unless `device=` is given.
    """

    type: str
    index: int | None

    def __init__(self, type: "str | int | device", index: int | None = None) -> None:
        kind = f"cuda:{type}" if isinstance(type, int) else type
        name = str(kind) if index is None else f"{kind}:{index}"
        if not (match := re.fullmatch(r"(cpu|meta)(?::0)?|(cuda)(?::([0-9]+))?", name)):
            raise DeviceError(
                f'expected "cpu", "cuda", "cuda:N" or "meta" as a device, got {name!r}'
            )
        object.__setattr__(self, "type", match[1] or match[2])
        object.__setattr__(self, "index", match[3] and int(match[3]))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device({str(self)!r})"

    def __enter__(self) -> Self:
        _defaults().enter(resolved(self))
        return self

    def __exit__(self, *_: object) -> None:
        _defaults().leave()


def _defaults() -> Any:
    """What watches ops for a `with device` block. It is above this layer."""
    return importlib.import_module("typedtensor._tensor.default_device")


@cache
def _meta() -> Any:
    """The arrays that have no data. Few programs need them, so they are loaded by name."""
    return importlib.import_module(f"{__package__}.meta")


# An integer is the number of a GPU.
DeviceLike: TypeAlias = device | str | int | None

CPU: Final = device("cpu")
META: Final = device("meta")


class _Default(threading.local):
    index = 0


# The GPU that plain "cuda" means in this thread.
default_gpu: Final = _Default()


@cache
def _gpu(index: int) -> device:
    return device("cuda", index)


def resolved(where: DeviceLike) -> device:
    """The device that a `device=` argument means, which must be available.

    Each device has one such object, so they can be compared with `is`.
    """
    if where is None or where is CPU:
        return CPU
    wanted = where if isinstance(where, device) else device(where)
    if wanted.type != "cuda":
        return CPU if wanted.type == "cpu" else META
    gpus.runtime()
    index = default_gpu.index if wanted.index is None else wanted.index
    if not dry.is_dry_run() and index >= (count := gpus.survey().gpu_count):
        raise DeviceError(f"cannot use {wanted}: the last GPU here is cuda:{count - 1}")
    return _gpu(index)


def device_of(array: Array | np.generic) -> device:
    """The device that holds an array."""
    where: Any = array.device  # numpy's is "cpu", CuPy's has an `id`, and without data it is ours
    if type(where) is str:
        return CPU
    return where if isinstance(where, device) else _gpu(where.id)


def has_data(array: Array | np.generic) -> bool:
    """Whether an array is neither on the meta device nor made in a dry run."""
    return not isinstance(cast("object", array.device), device)


def is_cupy(array: Array) -> bool:
    """Whether an array is truly on a GPU."""
    return hasattr(array.device, "id")


def given_or(where: DeviceLike, array: Array) -> DeviceLike:
    """A `device=` argument, which by default is the device of an array."""
    return device_of(array) if where is None else where


def moved(array: Array, where: DeviceLike) -> Array:
    """The array on a device, or itself if it is there. In a dry run, the result has no data."""
    target, is_dry = resolved(where), dry.thread.run is not None
    if target is device_of(array) and not (is_dry and has_data(array)):
        return array
    if target is META or is_dry or not has_data(array):
        return cast("Array", _meta().moved(array, target))
    if target.index is None:
        return gpus.runtime().to_host(array)
    return gpus.runtime().to_gpu(array, target.index)


def on_host(array: Array) -> Array:
    """numpy's array of the same elements. In a dry run those may be placeholders."""
    array = gpus.true_runtime().to_host(array) if is_cupy(array) else array
    return array if has_data(array) else cast("Array", cast("Any", array).on_host())


def allocate(shape: tuple[int, ...], dtype: DType, where: DeviceLike) -> Array:
    """An array whose elements are not set."""
    target = resolved(where)
    if target is META or dry.thread.run is not None:
        return cast("Array", _meta().unset(shape, NUMPY_DTYPE[dtype], target))
    if target.index is None:
        return np.empty(shape, NUMPY_DTYPE[dtype])
    return gpus.runtime().allocate(shape, NUMPY_DTYPE[dtype], target.index)


def unknown(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An array of a dry run, on the CPU, whose values are not known."""
    return cast("Array", _meta().blank(shape, dtype, CPU))


_NOTHING_TO_DO: Final = nullcontext()


def working_on(where: DeviceLike) -> AbstractContextManager[object]:
    """Make a device the one that computes. Ops and kernels have this done for them."""
    index = resolved(where).index
    return _NOTHING_TO_DO if index is None else gpus.runtime().working_on(index)


def working_beside(array: Array) -> AbstractContextManager[object]:
    """`working_on` an array's device, for arithmetic on arrays outside any op."""
    return _NOTHING_TO_DO if isinstance(array, np.ndarray) else working_on(device_of(array))


def bound_beside(array: Array, function: Callable[_P, _R]) -> Callable[_P, _R]:
    """The function, made to work on an array's device whenever it is called."""
    if (where := device_of(array)) is CPU:
        return function

    def bound(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with working_on(where):
            return function(*args, **kwargs)

    return bound


def through_host(function: Callable[..., Sequence[Array]], *arrays: Array) -> list[Array]:
    """Call a function that CuPy lacks on the host's copies, and bring its results back."""
    where = shared_device(arrays)
    results = function(*map(on_host, arrays))
    return [moved(np.asarray(on_host(each)), where) for each in results]


def shared_device(operands: Sequence[object]) -> device:
    """The GPU of any of some arrays and numbers, or else the CPU."""
    places = (device_of(cast("Array", each)) for each in operands if hasattr(each, "device"))
    return next((each for each in places if each is not CPU), CPU)

"""Keeping an op's tensors on one device, and making that the one that computes.

This is an observer, installed when a GPU is first used. Until then ops pay nothing for it.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Final

from typedtensor._backend import devices, gpus
from typedtensor._backend.devices import CPU, device, device_of
from typedtensor._rules.errors import DeviceError
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import Call, observers

# The parameters whose tensors may be on any device: an op moves these itself, or reads only their
# description, or wants their values on the host.
_ANYWHERE: Final = {
    "copy_": ("src",),
    "expand_as": ("other",),
    "index_put_": ("value",),
    "new_tensor": ("data",),
    "reshape_as": ("other",),
    "tensor_split": ("indices_or_sections",),
    "to": ("target",),
    "type_as": ("other",),
    "view_as": ("other",),
}
_INDEXING: Final = ("index", "index_put_")


def _tensors_in(values: Iterable[object]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from (each for each in value if isinstance(each, Tensor))


def _place(call: Call, carry_out: Callable[[Call], Any]) -> Any:
    if call.name == "shape":
        return carry_out(call)
    found = {device_of(each._array) for each in _tensors_in((*call.args, *call.kwargs.values()))}
    if len(found) > 1:
        call, where = _reconciled(call)
    else:
        where = found.pop() if found else CPU
    if where is CPU:
        return carry_out(call)
    with devices.working_on(where):
        return carry_out(call)


def _reconciled(call: Call) -> tuple[Call, device]:
    """The call with its CPU scalars brought to the one device of its other tensors."""
    bound = inspect.signature(call.function).bind(*call.args, **call.kwargs)
    names = [name for name in bound.arguments if name not in _ANYWHERE.get(call.name, ())]
    tensors = list(_tensors_in(bound.arguments[name] for name in names))
    first = tensors[0]
    if call.name in _INDEXING:  # which also takes indices from the CPU, and reads a lone one there
        keys = [each for each in tensors[1:] if each._array.ndim and each.device is not CPU]
        return call, only_device([first, *keys])
    writes = call.name.endswith("_")
    fixed = [each for each in tensors if not _is_cpu_scalar(each) or (writes and each is first)]
    where = only_device(fixed or tensors)

    def brought(value: object) -> object:
        if isinstance(value, Tensor):
            return value.to(where)
        if type(value) is list or type(value) is tuple:
            return type(value)(map(brought, value))
        return value

    bound.arguments.update({name: brought(bound.arguments[name]) for name in names})
    return call._replace(args=bound.args, kwargs=bound.kwargs), where


def _is_cpu_scalar(tensor: Tensor) -> bool:
    return not tensor._array.ndim and tensor.device is CPU


def only_device(tensors: list[Tensor]) -> device:
    """The device of some tensors, which must have one between them."""
    first, *others = dict.fromkeys(each.device for each in tensors)
    if others:
        raise DeviceError(
            f"needs its tensors on one device, got {first} and {others[0]}; move one with .to(...)"
        )
    return first


def watch_once_a_gpu_is_used() -> None:
    """Have every op placed, from the first use of a GPU on."""
    gpus.on_first_use.append(lambda: observers.append(_place))

"""Keeping an op's tensors on one device, and making that the one that computes.

Only a call with a tensor on a GPU, or with one that has no data, comes here.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager

from typedtensor._backend import devices
from typedtensor._backend.devices import CPU, device, device_of
from typedtensor._backend.primitives import confirm_indices
from typedtensor._rules.errors import DeviceError
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.observers import Call
from typedtensor._tensor.registry import READS_VALUES, WRITES_INPUT


def placed(call: Call, arguments: Iterable[object]) -> tuple[Call, AbstractContextManager[object]]:
    """The call with its tensors on one device, and what makes that device the one that computes."""
    found = {device_of(each._array) for each in arguments if isinstance(each, Tensor)}
    call, where = _reconciled(call) if len(found) > 1 else (call, found.pop() if found else CPU)
    if READS_VALUES in call.op.traits:
        for each in _tensors_in(call.args or call.kwargs.values()):
            confirm_indices(each._array)
    return call, devices.working_on(where)


def _tensors_in(values: Iterable[object]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors_in(value)


def _reconciled(call: Call) -> tuple[Call, device]:
    """The call with its CPU scalars brought to the one device of its other tensors."""
    op = call.op
    bound = op.signature.bind(*call.args, **call.kwargs)
    names = [name for name in bound.arguments if name not in (op.anywhere or "").split()]
    tensors = list(_tensors_in(bound.arguments[name] for name in names))
    first = tensors[0]
    if op.indices is not None:  # the op moves those from the CPU, and reads a lone one there
        keys = _tensors_in([bound.arguments[op.indices]])
        return call, only_device([first, *(key for key in keys if key.ndim and not key.is_cpu)])
    writes = WRITES_INPUT in op.traits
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

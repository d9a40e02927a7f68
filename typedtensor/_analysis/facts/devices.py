"""Devices as values, and the one question on which they hang: is there a GPU?"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.registry import models
from typedtensor._analysis.sources import Place
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import A_GPU, EITHER_DEVICE, Choice, Device, Given, Test
from typedtensor._analysis.trials import HAS_A_GPU
from typedtensor._rules.sizes.dims import Opaque

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

CPU: Final = "cpu"
GPU: Final = "cuda"  # any of them
# For a tensor that an error has named, and all that is made of it: one mistake gives one error.
BLAMED: Final = "blamed"


def named(vm: Interpreter, value: Value) -> str | None:
    """The device that a `device=` argument means, if that is known."""
    value = value.name if type(value) is Device else value
    value = chosen(vm) if value is EITHER_DEVICE else value
    if type(value) is str:
        return value if joins.is_a_device(value) or value is BLAMED else None
    if value is A_GPU or values.is_size(value):
        return f"{GPU}:{value}" if type(value) is int else GPU
    if type(value) is Given and value.name == "device" and vm.trial and not vm.trial.lacks_a_gpu:
        is_a_gpu = vm.trial.answer(Choice(value, GPU, default=True), may_turn=True)
        return GPU if is_a_gpu else None
    return None


def chosen(vm: Interpreter) -> Value:
    """The device of a program that takes a GPU if there is one."""
    if vm.trial is None:
        return EITHER_DEVICE
    vm.trial.has_chosen_a_device = True
    return GPU if vm.trial.answer(HAS_A_GPU, may_turn=True) else CPU


def as_an_option(vm: Interpreter, default: Value) -> Value:
    """A `--device` option. Whatever its default, it is there to be given a GPU."""
    if joins.is_same(default, CPU) or default is EITHER_DEVICE:
        return EITHER_DEVICE
    return ANYTHING if vm.trial and vm.trial.lacks_a_gpu else default


def is_a_gpu(device: str | None) -> bool:
    """Whether a device certainly is."""
    return device is not None and device.startswith(GPU)


def differ(left: str | None, right: str | None) -> bool:
    """Whether two devices certainly do."""
    if left in (None, BLAMED) or right in (None, BLAMED) or left == right:
        return False
    return CPU in (left, right) or GPU not in (left, right)


def as_value(device: str | None, chosen_at: Place | None = None) -> Device:
    """What `tensor.device` gives."""
    return Device(Opaque(str) if device is None else device, chosen_at)


def as_text(vm: Interpreter, device: Device) -> Value:
    """`str(device)`. A test of one that is not known is not free to go both ways."""
    found = named(vm, device)
    return vm.guess(A_GPU if is_a_gpu(found) else CPU if found == CPU else ANYTHING, Opaque(str))


def attribute(vm: Interpreter, device: Device, name: str) -> Value:
    """`device.name`."""
    if name != "type":
        return ANYTHING
    found = named(vm, device)
    kind = GPU if is_a_gpu(found) else found
    return vm.guess(ANYTHING if kind in (None, BLAMED) else kind, Opaque(str))


def are_equal(vm: Interpreter, left: Value, right: Value) -> Value:
    """`left == right`, of which one is a device, or the name of some GPU."""
    if (type(left) is Device) == (type(right) is Device):
        one, other = named(vm, left), named(vm, right)
        if differ(one, other) or one == other == CPU:
            return vm.guess(one == other, Test())
    return False if left is None or right is None else Test()


@models("tt.device")
def _device(vm: Interpreter, type: Value, index: Value = None) -> Value:
    if isinstance(type, Device):
        return type
    return Device(type if index is None else index if joins.is_same(type, GPU) else ANYTHING)


@models("tt.get_default_device")
def _default(vm: Interpreter) -> Value:
    return as_value(vm.modes.default_device)


@models("tt.cuda.is_available")
def _has_a_gpu(vm: Interpreter) -> Value:
    return Test(is_free=True, choice=HAS_A_GPU)


@models("tt.backends.is_available")  # of Apple's GPUs, and of cuDNN
def _has_another(vm: Interpreter) -> Value:
    return False

"""Whether gradients are recorded, and where tensors are made: what `with` blocks set."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis import syntax
from typedtensor._analysis.facts import devices
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.registry import models
from typedtensor._analysis.state.objects import (
    AS_IT_IS,
    Arguments,
    Device,
    External,
    Function,
    GradMode,
    Instance,
    List,
    Modes,
    Partial,
    Test,
)

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

UNKNOWN: Final = Modes(None, None)
_IN_A_MODE: Final = "tt.call_in_a_mode"


@contextmanager
def recording(vm: Interpreter, is_recording: bool | None) -> Iterator[None]:
    """Follow some code with gradients recorded or not."""
    outer, vm.modes = vm.modes, vm.modes._replace(is_recording=is_recording)
    try:
        yield
    finally:
        vm.modes = outer


def enter(vm: Interpreter, manager: Value, written: ast.expr) -> bool:
    """Begin a `with` block, and say whether its end puts the modes back."""
    match manager:
        case GradMode(is_recording):
            vm.modes = vm.modes._replace(is_recording=is_recording)
        case Device():
            vm.modes = vm.modes._replace(default_device=devices.named(vm, manager))
        case Instance() if not manager.cls.is_open:
            return False  # its methods are followed
        case _ if manager is AS_IT_IS or type(manager) is List:
            return False
        case _ if syntax.called_name(written) == "open":
            return False
        case _:
            vm.modes = UNKNOWN
    return True


def decorated(vm: Interpreter, mode: GradMode, function: Value) -> Value:
    """A function that runs in a mode."""
    vm.modes = mode.outer or vm.modes
    if type(function) is Function:
        return replace(function, mode=mode)
    return Partial(External(_IN_A_MODE), Arguments((mode, function)))


@models(_IN_A_MODE, takes_any=True)
def _call_in_a_mode(vm: Interpreter, arguments: Arguments) -> Value:
    mode, function, *others = arguments.positional
    with recording(vm, mode.is_recording):
        return vm.apply(function, arguments._replace(positional=tuple(others)))


def _flag(vm: Interpreter, value: Value) -> bool | None:
    return found if isinstance(found := vm.decided(value), bool) else None


def _names(name: str) -> tuple[str, str]:
    return f"tt.{name}", f"tt.autograd.{name}"


def _switch(is_recording: bool, vm: Interpreter, function: Value = None) -> Value:
    mode = GradMode(is_recording)
    return mode if function is None else decorated(vm, mode, function)


models(*_names("no_grad"))(partial(_switch, False))
models(*_names("enable_grad"))(partial(_switch, True))


@models(*_names("inference_mode"))
def _inference_mode(vm: Interpreter, mode: Value = True) -> Value:
    if type(mode) in (Function, Partial) or mode is ANYTHING:
        return ANYTHING if mode is ANYTHING else _switch(False, vm, mode)
    return GradMode(False if _flag(vm, mode) else None)


@models(*_names("set_grad_enabled"))
def _set_grad_enabled(vm: Interpreter, mode: Value) -> Value:
    """It takes effect at once. The modes are not taken back with a branch, as the heap is."""
    found = GradMode(_flag(vm, mode), outer=vm.modes)
    is_on_one_path = any(each.open_forks or each.exits for each in vm.frames)
    vm.modes = vm.modes._replace(is_recording=None if is_on_one_path else found.is_recording)
    return found


@models(*_names("is_grad_enabled"))
def _is_grad_enabled(vm: Interpreter) -> Value:
    return Test() if vm.modes.is_recording is None else vm.guess(vm.modes.is_recording, Test())

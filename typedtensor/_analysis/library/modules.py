"""Calling a module, its hooks, and what is done to all its parts."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from typedtensor._analysis.facts import cells, effects, modes
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import containers
from typedtensor._analysis.library.members import MODULE, is_module, named_children, on_module
from typedtensor._analysis.registry import models, models_property, under
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    HOOKS,
    MISSING,
    OTHERS,
    Arguments,
    Class,
    Function,
    Partial,
    Test,
)

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter


def _for_each_child(vm: Interpreter, module: Value, method: str, argument: Value) -> None:
    def step(child: Value) -> Value:
        return vm.call(vm.attribute(child, method), argument)

    for each in containers.column(named_children(module), 1):
        child = joins.any_item([each])
        if is_module(each):
            step(child)
        elif any(map(is_module, values.alternatives(child))):
            vm.branch(Test(), partial(step, child), lambda: None)


@models(f"{MODULE}.apply")
def _apply(vm: Interpreter, module: Value, fn: Value) -> Value:
    _for_each_child(vm, module, "apply", fn)
    vm.call(fn, module)
    return module


@models(f"{MODULE}.train")
def _train(vm: Interpreter, module: Value, mode: Value = True) -> Value:
    vm.set_attribute(module, "training", mode)
    _for_each_child(vm, module, "train", mode)
    return module


@models(f"{MODULE}.eval")
def _eval(vm: Interpreter, module: Value) -> Value:
    return vm.call(vm.attribute(module, "train"), False)


@models_property(f"{MODULE}.training")
def _training(vm: Interpreter, module: Value) -> Value:
    return vm.training


@models(*on_module("float share_memory"), takes_any=True)
def _itself(vm: Interpreter, arguments: Arguments) -> Value:
    return next(iter(arguments.positional), ANYTHING)


@models(*on_module("__init__ zero_grad __setstate__"), "builtins.object.__init__", takes_any=True)
def _nothing(vm: Interpreter, arguments: Arguments) -> None:
    return None


@models(*on_module("state_dict extra_repr forward _get_name"), takes_any=True)
def _something(vm: Interpreter, arguments: Arguments) -> Value:
    return vm.forget()


def _register_hook(
    is_before: bool, vm: Interpreter, module: Value, hook: Value, **options: Value
) -> Value:
    hooks: Value = module.slots.get(HOOKS, ()) if is_module(module) else None
    if options or type(hooks) is not tuple:
        return vm.forget(module, hook)
    vm.heap.write(module.slots, HOOKS, (*hooks, (is_before, hook)))
    return ANYTHING


models(f"{MODULE}.register_forward_pre_hook")(partial(_register_hook, True))
models(f"{MODULE}.register_forward_hook")(partial(_register_hook, False))


@models(
    *under("tt.nn", "register_module_forward_hook register_module_forward_pre_hook"), takes_any=True
)
def _register_global_hook(vm: Interpreter, arguments: Arguments) -> Value:
    vm.has_global_hooks = True
    return vm.forget(*arguments.values)


@models(f"{MODULE}.__call__", takes_any=True)
def _call(vm: Interpreter, arguments: Arguments) -> Value:
    module, inputs = arguments.positional[0], arguments.positional[1:]
    hooks: Value = module.slots.get(HOOKS, ()) if is_module(module) else None
    is_known = type(hooks) is tuple and values.is_fixed(hooks) and OTHERS not in module.slots
    if not is_known or vm.has_global_hooks or not all(type(each[0]) is bool for each in hooks):
        return vm.forget(*arguments.values)
    for is_before, hook in hooks:
        if is_before and _hooked(vm, hook, None, module, inputs) is not None:
            inputs = tuple(ANYTHING for _ in inputs)
    result = vm.apply(vm.attribute(module, "forward"), arguments._replace(positional=inputs))
    for is_before, hook in hooks:
        result = result if is_before else _hooked(vm, hook, result, module, inputs, result)
    return result


def _hooked(vm: Interpreter, hook: Value, otherwise: Value, *given: Value) -> Value:
    """What a hook returns in place of something. It may have been removed by now."""

    def run() -> Value:
        result = vm.call(hook, *given)
        return vm.branch(vm.compare(ast.Is, result, None), lambda: otherwise, lambda: result)

    return vm.branch(Test(), run, lambda: otherwise)


@models("tt.nn.is_ours")
def _is_ours(vm: Interpreter, cls: Value) -> Value:
    return cls.source.is_library if type(cls) is Class else Test()


@models("tt.autograd.Function.apply", takes_any=True)
def _apply_function(vm: Interpreter, arguments: Arguments) -> Value:
    cls, *inputs = arguments.positional
    has_context = vm.attribute(cls, "setup_context", MISSING) is MISSING
    forward = vm.attribute(cls, "forward")
    if not isinstance(forward, Function | Partial):
        return vm.forget(*arguments.values)
    with modes.recording(vm, False):
        result = vm.apply(
            forward, arguments._replace(positional=(*[ANYTHING] * has_context, *inputs))
        )
    return cells.mapped(result, lambda each: effects.derived(vm, each, each, None))

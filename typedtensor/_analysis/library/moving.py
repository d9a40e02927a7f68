"""What moves a module's tensors, or sets their gradient flags."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from typedtensor._analysis.facts import cells, devices
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library.members import MODULE, are_names, is_module
from typedtensor._analysis.registry import models, under
from typedtensor._analysis.state import forgetting, joins
from typedtensor._analysis.state.objects import (
    BUFFERS,
    MISSING,
    Arguments,
    Bag,
    Cell,
    Dict,
    Facts,
    Instance,
    Tensor,
)

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter


def _options(value: Value) -> Iterator[Value]:
    for each in values.alternatives(value):
        yield from forgetting.contents(each) if type(each) is Bag else (each,)


def _tree(vm: Interpreter, root: Value) -> list[Instance]:
    """A module, and all that may be inside it."""
    found = dict.fromkeys(filter(is_module, [root]))
    for module in (pending := list(found)):
        inside = (each for held in module.slots.named().values() for each in _options(held))
        new = dict.fromkeys(each for each in inside if is_module(each) and each not in found)
        found |= new
        pending += new
    vm.steps += len(found) // 8
    return pending


def _cells(module: Instance) -> Iterator[Cell]:
    """Those of its own parameters and buffers."""
    held = (each for value in module.slots.named().values() for each in _options(value))
    tensors = (each for each in held if type(each) is Tensor)
    return (cell for each in tensors for cell in each.cells if cell and cell.is_owned)


def _change_all(vm: Interpreter, root: Value, changed: Callable[[Facts], Facts]) -> None:
    for cell in (each for module in _tree(vm, root) for each in _cells(module)):
        cells.write(vm, cell, changed(cell.facts))


def _move(vm: Interpreter, root: Value, device: str | None) -> Value:
    tree = _tree(vm, root)
    if any("_apply" in e.slots for m in tree for e in m.cls.lineage if not e.source.is_library):
        vm.lose_track(devices=True)  # it moves what it likes
        return root
    _change_all(vm, root, lambda facts: facts._replace(device=device))
    for module in tree:
        _replace_plain_buffers(vm, module, device)
    return root


def _replace_plain_buffers(vm: Interpreter, module: Instance, device: str | None) -> None:
    """A tensor that was assigned to a buffer's name is also its giver's, and so is copied."""
    names = module.slots.get(BUFFERS, ())
    if not are_names(names):
        names, device = module.slots.named(), None
    declared = (each.slots.get("_buffer_names") for each in module.cls.lineage)  # by our layers
    names = {*names, *(name for each in declared if type(each) is Dict for name in each.slots)}

    def moved(tensor: Tensor) -> Tensor:
        facts = cells.facts_of(vm, tensor)._replace(device=device)
        return tensor if tensor.is_owned else cells.new(vm, tensor.spec, facts, tensor.role)

    for name in (each for each in names if each in module.slots):
        if any(type(each) is Tensor for each in values.alternatives(module.slots[name])):
            vm.heap.write(module.slots, name, cells.mapped(module.slots[name], moved))


@models(f"{MODULE}.to", takes_any=True)
def _to(vm: Interpreter, arguments: Arguments) -> Value:
    module, *others = arguments.positional or (ANYTHING,)
    target = next(iter(others), arguments.named.get("device"))
    if not (values.is_fixed(others) and arguments.others is MISSING):
        return _move(vm, module, None)
    if target is None or isinstance(target, values.DTYPES):
        return module
    target = vm.attribute(target, "device") if type(target) is Tensor else target
    return _move(vm, module, devices.named(vm, target))


@models(f"{MODULE}.to_empty", takes_any=True)
def _to_empty(vm: Interpreter, arguments: Arguments) -> Value:
    named = arguments.named
    device = None if "recurse" in named else devices.named(vm, named.get("device"))
    return _move(vm, next(iter(arguments.positional), ANYTHING), device)


@models(f"{MODULE}.cpu")
def _cpu(vm: Interpreter, module: Value) -> Value:
    return _move(vm, module, devices.CPU)


@models(f"{MODULE}.cuda")
def _cuda(vm: Interpreter, module: Value, device: Value = None) -> Value:
    return _move(vm, module, devices.named(vm, device) or devices.GPU)


@models(f"{MODULE}._apply", takes_any=True)
def _apply(vm: Interpreter, arguments: Arguments) -> Value:
    return _move(vm, next(iter(arguments.positional), ANYTHING), None)


@models(f"{MODULE}.load_state_dict", takes_any=True)
def _load(vm: Interpreter, arguments: Arguments) -> Value:
    if len(arguments.positional) > 3 or arguments.named.get("assign", False) is not False:
        _apply(vm, arguments)
    return vm.forget()


@models(f"{MODULE}.requires_grad_")
def _requires_grad(vm: Interpreter, module: Value, requires_grad: Value = True) -> Value:
    listed = vm.items(vm.call(vm.attribute(module, "parameters")))
    for each in listed:
        vm.set_attribute(joins.any_item([each]), "requires_grad", requires_grad)
    return module


@models(
    *under("tt.nn", "weight_norm spectral_norm remove_weight_norm remove_spectral_norm"),
    takes_any=True,
)
def _reparametrize(vm: Interpreter, arguments: Arguments) -> Value:
    """The weight is computed from then on."""
    module = next(iter(arguments.positional), ANYTHING)
    _change_all(vm, module, Facts.without_gradient)
    return module

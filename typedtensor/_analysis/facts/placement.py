"""Which device an op's result is on, and the calls whose tensors are not on one."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING, Final, NamedTuple

from typedtensor._analysis.facts import cells, devices
from typedtensor._analysis.facts.devices import BLAMED, CPU, GPU
from typedtensor._analysis.facts.operands import Call, Operand
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.sources import Place
from typedtensor._analysis.state.objects import MISSING, Device, External, Instance, Tensor
from typedtensor._rules.index import ANYWHERE, FACTORIES, INDICES, WRITES

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_ON_THE_HOST: Final = ("cpu", "from_numpy", "frombuffer")
_BESIDE_THEIR_DATA: Final = ("tensor", "as_tensor", "asarray", "normal")


class Whereabouts(NamedTuple):
    """A tensor's device, and the line that put it there."""

    device: str | None
    placed_at: Place | None = None


def of_result(vm: Interpreter, call: Call) -> Whereabouts:
    """Where an op puts its result. Tensors that it cannot take together are reported."""
    key, asked = call.key, call.given.get("device")
    target = call.given.get("other" if key == "type_as" else "target") if _moves(key) else None
    if type(target) is Tensor:
        return Whereabouts(cells.facts_of(vm, target).device, cells.users_place(vm))
    if key == "to_type" and not isinstance(call.given.get("dtype"), values.DTYPES):
        return Whereabouts(None)
    asked = target if asked is None and not isinstance(target, values.DTYPES) else asked
    if key in _ON_THE_HOST:
        device: str | None = CPU
    elif key == "cuda" or asked is not None:
        device = devices.named(vm, asked) or (GPU if key == "cuda" else None)
    elif key in FACTORIES and not _follows_its_data(call):
        device = vm.modes.default_device
    else:
        return _shared(vm, call)
    if isinstance(asked, Device) and asked.chosen_at and device == CPU:
        return Whereabouts(CPU, asked.chosen_at)  # it is another tensor's, which is the stray
    return Whereabouts(device, cells.users_place(vm))


def _moves(key: str) -> bool:
    return key in ("to", "type_as")


def _follows_its_data(call: Call) -> bool:
    return call.key in _BESIDE_THEIR_DATA and bool(call.operands or call.unknown)


def _shared(vm: Interpreter, call: Call) -> Whereabouts:
    anywhere, indices = ANYWHERE.get(call.key, "").split(), INDICES.get(call.key)
    placed = [each for each in call.operands if each.parameter not in anywhere]
    if any(each.facts.device is BLAMED for each in placed):
        return Whereabouts(BLAMED)
    fixed = [each for each in placed if _is_fixed(call, each, indices)]
    if any(devices.is_a_gpu(each.facts.device) for each in fixed):
        fixed += (each for each in placed if each not in fixed and _needs_dims(vm, call, each))
    for other in fixed[1:]:
        if devices.differ(fixed[0].facts.device, other.facts.device):
            _report(vm, call, fixed[0], other)
            return Whereabouts(BLAMED)
    if indices is not None:
        fixed = placed = [each for each in placed if each.parameter != indices]
    is_open = bool(call.unknown.difference(anywhere, [indices]))
    if not fixed and (is_open or any(each.facts.device is None for each in placed)):
        return Whereabouts(None)
    found = [each.facts for each in fixed or placed]
    lines = (each.placed_at for each in found if each.placed_at)
    return Whereabouts(found[0].device if found else None, next(lines, None))


def _is_fixed(call: Call, operand: Operand, indices: str | None) -> bool:
    """Whether a tensor's device is known, and is one that the op will not move it from."""
    device = operand.facts.device
    if operand.parameter == indices:
        return devices.is_a_gpu(device) and operand.has_dims
    is_target = operand is call.first and (indices is not None or _always_writes(call.key))
    return device is not None and (device != CPU or operand.has_dims or is_target)


def _needs_dims(vm: Interpreter, call: Call, operand: Operand) -> bool:
    """Whether a tensor on the CPU, whose rank is not known, would be refused if it had no dims."""
    parameter, tensor, facts = operand
    if facts.device != CPU or values.is_fixed(tensor.spec.shape) or not call.operand(parameter):
        return False
    given = {**call.given, parameter: Tensor(tensor.spec.with_shape(()))}
    trying = partial(vm.call, External(f"tt.{call.key}"), **given)
    return vm.branch(ANYTHING, trying, lambda: MISSING) is MISSING


def _always_writes(key: str) -> bool:
    return key in WRITES and not WRITES[key].options


def _report(vm: Interpreter, call: Call, first: Operand, other: Operand) -> None:
    has_no_gpu = vm.trial is not None and vm.trial.lacks_a_gpu
    stray = first if (first.facts.device == CPU) != has_no_gpu else other
    found = f"{first.facts.device} and {other.facts.device}"
    advice = "ask for a GPU only if there is one" if has_no_gpu else _advice(vm, stray)
    words = f"needs its tensors on one device, got {found}{' where there is no GPU' * has_no_gpu}"
    vm.warn("device", f"{words}; {advice}", subject=call.name, stray=stray.tensor)
    _blame(vm, stray.tensor)


def _advice(vm: Interpreter, stray: Operand) -> str:
    if stray.tensor.is_owned:
        return "move the model with .to(...)"
    modules = (e.receiver for e in vm.frames if type(e.receiver) is Instance)
    attributes = (
        name
        for module in modules
        for name, held in module.slots.named().items()
        if module.is_module and type(held) is Tensor and not held.is_owned
        if stray.facts.placed_at and cells.facts_of(vm, held).placed_at == stray.facts.placed_at
    )
    if (name := next(attributes, None)) is not None:
        return f"register {name} as a buffer, so that it moves with its module"
    return "move one with .to(...), or make it with device=..."


def _blame(vm: Interpreter, tensor: Tensor) -> None:
    for cell in filter(None, tensor.cells):
        cells.write(vm, cell, cell.facts._replace(device=BLAMED))


def require_on_the_host(vm: Interpreter, tensor: Tensor) -> None:
    """Report a tensor that numpy cannot read where it is."""
    if devices.is_a_gpu(device := cells.facts_of(vm, tensor).device):
        vm.warn("device", f"numpy cannot take a tensor on {device}; use .cpu().numpy()")


def note_unused(vm: Interpreter, node: ast.expr, result: Value) -> None:
    """Report a statement that moves a tensor and drops the result."""
    match node:
        case ast.Call(ast.Attribute(ast.Name() | ast.Attribute() | ast.Subscript() as owner, name)):
            if name not in ("to", "cuda") or type(result) is not Tensor:
                return
            left, vm.frame.node = vm.evaluate(owner), node
            if type(left) is Tensor and _has_moved(vm, left, result):
                written = ast.unparse(owner)
                words = f"{name} leaves a tensor where it is, and its result is not used"
                vm.warn("device", f"{words}; write {written} = {written}.{name}(...)")
                _blame(vm, left)


def _has_moved(vm: Interpreter, tensor: Tensor, result: Tensor) -> bool:
    """Whether a call has named a device, and the tensor is not known to be there already."""
    before, after = cells.facts_of(vm, tensor), cells.facts_of(vm, result)
    is_unsure = None in (before.device, after.device)
    may_differ = is_unsure or devices.differ(before.device, after.device)
    return may_differ and after.placed_at == vm.frame.place

"""What an op does to facts: those of its results, and those of the tensors that it writes."""

from __future__ import annotations

from collections.abc import Container, Mapping
from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.facts import cells, contents, gradients, operands, placement
from typedtensor._analysis.facts.contents import Held
from typedtensor._analysis.facts.devices import CPU
from typedtensor._analysis.facts.operands import Call, Operand, all_of, any_of
from typedtensor._analysis.facts.placement import Whereabouts
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.state.objects import CONSTANTS, Facts, Tensor
from typedtensor._rules import dtypes, memory, suspicions
from typedtensor._rules.index import VIEWS, WRITES
from typedtensor._rules.memory import ALWAYS, IF_BASIC, IF_POSSIBLE, IF_SAME_DTYPE, Writes
from typedtensor._rules.slices import Slice

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

# Code that names none of these, and has no `~` and no UInt8, has no mistake that facts would show.
TELLING_NAMES: Final = {
    *("to", "cuda", "device", "requires_grad", "requires_grad_", "Parameter", "backward", "numpy"),
    *("byte", "uint8", "scaled_dot_product_attention", *suspicions.WANTED),
}


def of_op(
    vm: Interpreter, key: str, given: Mapping[str, Value], result: Value, plain: Container[str] = ()
) -> Value:
    """The result of an op that its rule has accepted, with its facts."""
    call = operands.read(vm, key, given, plain)
    if call.first and key in ("requires_grad_", "detach_"):
        asked = key != "detach_" and given.get("requires_grad", True)
        return gradients.require(vm, call.first.tensor, asked)
    contents.check(vm, call)
    where = placement.of_result(vm, call)
    writes = WRITES.get(key)
    is_written = writes is not None and _is_asked(writes, given)
    if writes is not None and is_written is not False:
        for target in filter(None, map(call.operand, writes.parameters)):
            _write(vm, call, target, is_certain=is_written is True)
        if is_written and call.first and call.first.parameter in writes.parameters:
            return call.first.tensor
    return cells.mapped(result, partial(_made, vm, call, where))


def _is_asked(writes: Writes, given: Mapping[str, Value]) -> bool | None:
    unsure = [name for name, _ in writes.options if type(given.get(name)) not in CONSTANTS]
    may_be = bool(writes.of_call({**given, **dict.fromkeys(unsure, True)}))
    return None if may_be and unsure else may_be


def _write(vm: Interpreter, call: Call, target: Operand, *, is_certain: bool) -> None:
    is_recorded = target is call.first and vm.modes.is_recording
    if is_certain and target.facts.is_immutable:
        refuse_a_write(vm, call.name, target.parameter)
    elif is_certain and is_recorded and not _may_write_itself(call, target):
        gradients.refuse_a_write(vm, call, target)
    source = gradients.has_a_tracked_source(call)
    gains = all_of(is_recorded, source, gradients.is_inexact(target.tensor))
    held = contents.of_result(vm, call, target.tensor) if target is call.first else Held()

    def changed(facts: Facts) -> Facts:
        return facts._replace(requires_grad=any_of([facts.requires_grad, gains]), **held._asdict())

    cells.change(vm, target.tensor, changed, is_certain=is_certain)


def refuse_a_write(vm: Interpreter, op: str, parameter: str = "input") -> None:
    """Report a write into an immutable tensor."""
    vm.warn("immutable", memory.refusal(parameter).said_by(op))


def _may_write_itself(call: Call, target: Operand) -> bool:
    """`x[0] = x[0]` does nothing."""
    value = call.operand("value") if call.key == "set_item" else None
    kin = cells.with_kin([each for each in target.tensor.cells if each])
    return value is not None and not value.tensor.cells.isdisjoint(kin)


def _made(vm: Interpreter, call: Call, where: Whereabouts, result: Tensor) -> Tensor:
    first, view = call.first, VIEWS.get(call.key)
    may_be_a_view = view is not None or "dropout" in call.name
    if first and _is_unchanged(call, first, where, result):
        return cells.new(vm, result.spec, first.facts, kin=[first.tensor])
    requires_grad = gradients.of_result(vm, call, result, may_be_a_view=may_be_a_view)
    is_a_view = view is ALWAYS or (view is IF_BASIC and _is_basic(call))
    is_leaf = "requires_grad" in call.given or bool(first and first.facts.is_leaf and is_a_view)
    facts = Facts(
        where.device,
        where.placed_at,
        requires_grad,
        is_leaf and requires_grad is True,
        _is_immutable(call, result),
        *contents.of_result(vm, call, result),
    )
    bases = (each.tensor for each in call.operands if each.parameter not in ("key", "other"))
    return cells.new(vm, result.spec, facts, kin=bases if may_be_a_view else ())


def _is_immutable(call: Call, result: Tensor) -> bool:
    first, view = call.first, VIEWS.get(call.key)
    if call.key == "immutable" or not (first and first.facts.is_immutable):
        return call.key == "immutable"
    if view is IF_SAME_DTYPE:
        has_flags = not {"input", "target", "other", "device", "dtype"}.issuperset(call.given)
        return not has_flags and _keeps_its_dtype(first, result)
    return _is_basic(call) if view is IF_BASIC else view in (ALWAYS, IF_POSSIBLE)


def _keeps_its_dtype(source: Operand, result: Tensor) -> bool:
    dtype = result.spec.dtype
    return isinstance(dtype, dtypes.DType) and dtype is source.tensor.spec.dtype


def _is_unchanged(call: Call, first: Operand, where: Whereabouts, result: Tensor) -> bool:
    """Whether a move or a cast has nothing to do, and so gives the tensor itself."""
    is_a_cast = VIEWS.get(call.key) is IF_SAME_DTYPE or call.key == "cpu"
    if not (is_a_cast and {"input", "target", "device"}.issuperset(call.given)):
        return False
    stays = where.device == first.facts.device and (where.device == CPU or len(call.given) == 1)
    return stays and _keeps_its_dtype(first, result)


def _is_basic(call: Call) -> bool:
    """Whether a subscript has no index tensor, list or mask."""
    key = call.given.get("key")
    keys = key if type(key) is tuple else (key,)
    return all(values.is_size(e) or type(e) is Slice or e is None or e is ... for e in keys)


def derived(vm: Interpreter, result: Value, sources: Value, requires_grad: bool | None) -> Value:
    """What code that is not followed has made of some tensors, beside which it is."""
    call = operands.read(vm, "", {"sources": sources}, ())
    found = {each.facts.device for each in call.operands} or {vm.modes.default_device}
    facts = Facts(
        found.pop() if len(found) == 1 and not call.unknown else None, None, requires_grad
    )
    return cells.mapped(result, lambda each: cells.new(vm, each.spec, facts))

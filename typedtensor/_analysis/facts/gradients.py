"""Which tensors require grad, and the calls that refuse one that does, or one that does not."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from typedtensor._analysis.facts import cells
from typedtensor._analysis.facts.operands import Call, Operand, all_of, any_of
from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.state.objects import Facts, Tensor
from typedtensor._rules import dtypes
from typedtensor._rules.gradients import MIXED_RESULTS, PASSED_OVER, has_none
from typedtensor._rules.index import FACTORIES, VIEWS
from typedtensor._rules.memory import EACH

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_KEEPING_HISTORY: Final = ("as_tensor", "asarray")


def as_flag(value: Value) -> bool | None:
    """A `requires_grad` argument, if it is known."""
    return value if type(value) is bool else None


def is_inexact(tensor: Tensor) -> bool | None:
    """Whether a tensor's dtype can have a gradient."""
    dtype = tensor.spec.dtype
    return isinstance(dtype, dtypes.Inexact) if isinstance(dtype, dtypes.DType) else None


def has_a_tracked_source(call: Call) -> bool | None:
    """Whether the op passes a gradient on to a tensor that requires one."""
    key = call.key
    if has_none(key) or (key in FACTORIES and key not in (*_KEEPING_HISTORY, "normal")):
        return False
    passed = PASSED_OVER.get(key, "").split()
    flags = [each.facts.requires_grad for each in call.operands if each.parameter not in passed]
    found = any_of([*flags, *(None for each in call.unknown if each not in passed)])
    is_mixed = key in MIXED_RESULTS or VIEWS.get(key) is EACH
    return None if found and is_mixed else found


def of_result(vm: Interpreter, call: Call, result: Tensor, *, may_be_a_view: bool) -> bool | None:
    """Whether an op's result requires grad."""
    if (asked := call.given.get("requires_grad")) not in (None, False):
        return as_flag(asked)
    # A view that is taken while nothing is recorded may still share its base's flag.
    is_recording = vm.modes.is_recording or (None if may_be_a_view else vm.modes.is_recording)
    return all_of(is_recording, has_a_tracked_source(call), is_inexact(result))


def require(vm: Interpreter, tensor: Tensor, asked: Value) -> Tensor:
    """`tensor.requires_grad_(asked)`."""
    flag = as_flag(asked)

    def changed(facts: Facts) -> Facts:
        is_leaf = flag is True and (facts.is_leaf or facts.requires_grad is False)
        return facts._replace(requires_grad=flag, is_leaf=is_leaf)

    if None not in tensor.cells:
        cells.change(vm, tensor, changed)
        return tensor
    vm.lose_track(gradients=True)
    return cells.new(vm, tensor.spec, changed(cells.facts_of(vm, tensor)), tensor.role)


def refuse_a_write(vm: Interpreter, call: Call, target: Operand) -> None:
    """Report a write into a leaf while gradients are recorded."""
    if target.facts.is_leaf and vm.modes.is_recording:
        words = "is a leaf that requires grad, or a view of one; write under tt.no_grad()"
        vm.warn("grad", f"{call.name} cannot write into a tensor that {words}")
        cells.change(vm, target.tensor, lambda facts: facts._replace(is_leaf=False))  # once will do


def refuse_tracked(vm: Interpreter, tensor: Tensor) -> bool:
    """Report a tensor that numpy cannot take for its history, and say whether it is one."""
    if is_tracked := bool(cells.facts_of(vm, tensor).requires_grad and vm.modes.is_recording):
        vm.warn("grad", "numpy cannot take a tensor that requires grad; use .detach().numpy()")
    return is_tracked


def refuse_untracked(vm: Interpreter, tensor: Tensor) -> None:
    """Report `backward` of a tensor that has no history, unless it may be under `if loss > 0`."""
    if cells.facts_of(vm, tensor).requires_grad is False and not vm.frame.open_forks:
        words = "needs a tensor that requires grad, or was computed from one outside no_grad"
        vm.warn("grad", f"backward {words}")

"""Other libraries' functions that make numpy's arrays of the tensors that they are given."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from typedtensor._analysis.facts import gradients, operands, placement
from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.registry import under
from typedtensor._analysis.state.objects import Tensor

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_CONVERTING: Final = {
    *under("numpy", "array asarray ascontiguousarray copy uint8 float32 float64"),
    *under("numpy", "stack concatenate vstack hstack transpose sort argsort unique"),
    *under("numpy", "abs exp log sqrt square isnan median histogram corrcoef linalg.norm"),
    *under("matplotlib.pyplot", "plot imshow hist"),
}
# Given one tensor, these call its method of the same name.
_CONVERTING_LISTS: Final = set(under("numpy", "mean sum std var min max argmin argmax"))
READERS: Final = _CONVERTING | _CONVERTING_LISTS


def check(vm: Interpreter, name: str, data: Value) -> None:
    """Report the first argument of one of the READERS, if numpy cannot take it."""
    if name in _CONVERTING or type(data) is not Tensor:
        for each in operands.read(vm, name, {"data": data}, ()).operands[:1]:
            require_readable(vm, each.tensor)


def require_readable(vm: Interpreter, tensor: Tensor) -> None:
    """Report a tensor that numpy cannot take."""
    if not gradients.refuse_tracked(vm, tensor):
        placement.require_on_the_host(vm, tensor)

"""What kind of values a tensor holds, and the ops that take those and do not do what is meant."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, NamedTuple

from typedtensor._analysis.facts import cells
from typedtensor._analysis.facts.operands import Call, Operand
from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.sources import Place
from typedtensor._analysis.state.objects import Instance, Tensor
from typedtensor._rules import dtypes, suspicions
from typedtensor._rules.index import VIEWS

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

# Beside these, probabilities are known by the name of the op that made them.
ZEROS: Final = "zeros"
ONES: Final = "ones"
_FILLED: Final = "one number"
_MASK: Final = "zeros and ones"
_INVERTED: Final = "integers with their bits flipped"
_POSITIONS: Final = "positions"
_EXTREMES: Final = "least or greatest values"

_MADE_BY: Final = {
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros"), ZEROS),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), ONES),
    **dict.fromkeys(("full_like", "new_full"), _FILLED),
    **dict.fromkeys(("arange", "argsort", "argmax", "argmin", "randperm"), _POSITIONS),
    **dict.fromkeys(("min", "max", "amin", "amax", "minimum", "maximum"), _EXTREMES),
    **{name: name for name in suspicions.PROBABILITIES},
    "eye": _MASK,
}
_REARRANGING: Final = {*VIEWS, "clone", "repeat", "repeat_interleave", "tile", "flip", "dropout"}
_SETTING: Final = ("set_item", "masked_fill", "masked_fill_")
_MASKS: Final = ("attn_mask", "key_padding_mask")
_SUSPECT: Final = (_MASK, _INVERTED, *suspicions.PROBABILITIES)


class Held(NamedTuple):
    """The kind of a tensor's values, and the line that made them so."""

    holds: str | None = None
    filled_at: Place | None = None


def of_result(vm: Interpreter, call: Call, result: Tensor) -> Held:
    """What an op's result holds."""
    if (kind := _kind(call, result)) not in _SUSPECT:
        return Held(kind)
    if call.first and call.first.facts.holds == kind and call.name not in _MADE_BY:
        return Held(kind, call.first.facts.filled_at)
    layer = vm.frame.receiver
    is_ours = type(layer) is Instance and vm.frame.scope.source.is_library
    return Held(kind, layer.place if is_ours else cells.users_place(vm))


def _kind(call: Call, result: Tensor) -> str | None:
    name, first = call.name, call.first
    if name in _MADE_BY or first is None:
        return _MADE_BY.get(name)
    held, dtype = first.facts.holds, first.tensor.spec.dtype
    if name in _REARRANGING:
        return _MASK if dtype is dtypes.bool_ and result.spec.dtype is not dtype else held
    if name == "bitwise_not":
        is_a_mask = isinstance(dtype, dtypes.Integer) and held not in (_POSITIONS, _INVERTED)
        return _INVERTED if is_a_mask else None
    if name.removesuffix("_") in ("tril", "triu"):
        return _MASK if held in (ONES, _MASK) else None
    if name in _SETTING and held in (ZEROS, ONES, _MASK):
        value = call.given.get("value")
        return _MASK if _is(value, 1, held != ONES) or _is(value, 0, held != ZEROS) else None
    return _MASK if name == "rsub" and held == _MASK and _is(call.given.get("other"), 1) else None


def _is(value: Value, number: int, also: bool = True) -> bool:
    return also and type(value) in (int, float) and value == number


def check(vm: Interpreter, call: Call) -> None:
    """Report what is legal, and almost surely a mistake."""
    operands = call.operands
    if call.name in ("sub", "sub_") and len(operands) == 2 and _may_wrap(*operands):
        words = "sub of UInt8 tensors wraps around below 0; convert them first, as with .float()"
        vm.warn("suspicious", words)
    for each in operands:
        if each.facts.holds in _SUSPECT and (doubt := _doubt(call, each)):
            vm.warn("suspicious", doubt, made_at=each.facts.filled_at)


def _doubt(call: Call, operand: Operand) -> str | None:
    parameter, tensor, facts = operand
    if facts.holds in suspicions.PROBABILITIES:
        is_scored = call.name in suspicions.WANTED and operand is call.first
        return suspicions.wrong_input(call.name, facts.holds) if is_scored else None
    if facts.holds == _INVERTED and parameter == "key":
        return "~ of an integer mask flips all its bits, and gives no mask; call .bool() first"
    is_floating = isinstance(tensor.spec.dtype, dtypes.Floating)
    if facts.holds == _MASK and parameter in _MASKS and is_floating:
        return (
            f"attention adds a floating {parameter} to its scores, so zeros and ones hide "
            "nothing; pass a Bool mask, or zeros and -inf"
        )
    return None


def _may_wrap(left: Operand, right: Operand) -> bool:
    """`x - x.min()`, `full_like(x, 255) - x` and their like are not meant to."""
    specs = left.tensor.spec, right.tensor.spec
    is_bounded = left.facts.holds in (_EXTREMES, _FILLED, ONES) or right.facts.holds == _EXTREMES
    return not is_bounded and all(each.dtype is dtypes.uint8 and each.shape for each in specs)

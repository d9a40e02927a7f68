"""What kind of values a tensor holds, and the ops that take those and do not do what is meant."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.facts.operands import Call, Operand
from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.state.objects import Tensor
from typedtensor._rules import dtypes, suspicions
from typedtensor._rules.index import VIEWS

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

# Beside these, probabilities are known by the name of the op that made them.
ZEROS: Final = "zeros"
ONES: Final = "ones"
_MASK: Final = "zeros and ones"
_INVERTED: Final = "integers with their bits flipped"
_POSITIONS: Final = "positions"
_EXTREMES: Final = "least or greatest values"

_MADE_BY: Final = {
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros"), ZEROS),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), ONES),
    **dict.fromkeys(("arange", "argsort", "argmax", "argmin", "randperm"), _POSITIONS),
    **dict.fromkeys(("min", "max", "amin", "amax", "minimum", "maximum"), _EXTREMES),
    **{name: name for name in suspicions.PROBABILITIES},
    "eye": _MASK,
}
_REARRANGING: Final = {*VIEWS, "clone", "repeat", "repeat_interleave", "tile", "flip", "dropout"}
_SETTING: Final = ("set_item", "masked_fill", "masked_fill_")
_MASKS: Final = ("attn_mask", "key_padding_mask")


def of_result(call: Call, result: Tensor) -> str | None:
    """What an op's result holds."""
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
    for words in filter(None, _doubts(call)):
        vm.warn("suspicious", words)


def _doubts(call: Call) -> Iterator[str | None]:
    name, source = call.name, (call.first and call.first.facts.holds) or ""
    if name in suspicions.WANTED and source in suspicions.PROBABILITIES:
        yield suspicions.wrong_input(name, source)
    if name in ("sub", "sub_") and len(call.operands) == 2 and all(map(_may_wrap, call.operands)):
        yield "sub of UInt8 tensors wraps around below 0; convert them first, as with .float()"
    for parameter, tensor, facts in call.operands:
        if facts.holds == _INVERTED and parameter == "key":
            yield "~ of an integer mask flips all its bits, and gives no mask; call .bool() first"
        is_floating = isinstance(tensor.spec.dtype, dtypes.Floating)
        if facts.holds == _MASK and parameter in _MASKS and is_floating:
            yield (
                f"attention adds a floating {parameter} to its scores, so zeros and ones hide "
                "nothing; pass a Bool mask, or zeros and -inf"
            )


def _may_wrap(operand: Operand) -> bool:
    """`x - x.min()` and its like cannot."""
    spec = operand.tensor.spec
    return spec.dtype is dtypes.uint8 and bool(spec.shape) and operand.facts.holds != _EXTREMES

"""The ops through which optimizers change a parameter and its state."""

from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

from typedtensor._backend.arrays import Array, converted
from typedtensor._backend.updates import average_in
from typedtensor._rules import optim as rules
from typedtensor._rules.dtypes import float16, float32
from typedtensor._rules.memory import writing
from typedtensor._tensor.context import contexts_for
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import WRITES_INPUT
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write
from typedtensor.optim._optimizer import Group

# Changes the arrays of a parameter and of its slots in place, given the gradient's between them,
# the number of the step, and the options.
Formula: TypeAlias = Callable[[Array, Array, Sequence[Array], int, Group], None]

# A step runs in one of these: numpy is silent, and a refused write names its cause.
fresh_context: Final = contexts_for("an optimizer")


@inner_op(rules.update_, writes=writing("input slots"))
def update_(
    input: Tensor,
    grad: Tensor,
    slots: Sequence[Tensor],
    formula: Formula,
    number: int,
    group: Group,
) -> Tensor:
    """One step of one parameter, after `prepare_write`. The formula sees only real numbers."""
    array, slope, state = input._array, grad._array, [each._array for each in slots]
    if input._dtype is float16:
        array, slope = converted(array, float32), converted(slope, float32)
    if group["maximize"]:
        slope = -slope
    if array.dtype.kind == "c":
        formula(_pairs(array), _pairs(slope), list(map(_pairs, state)), number, group)
    else:
        formula(array, slope, state, number, group)
    if array is not input._array:
        input._array[...] = array
    return input


def _pairs(array: Array) -> Array:
    """A complex array's memory as real numbers, in a last dim of two."""
    return array[..., None].view(array.real.dtype)


@op(rules.average_in_, WRITES_INPUT)
def average_in_(input: Tensor, value: Tensor, keep: float) -> Tensor:
    """Move a running average towards a value, keeping a share of it. Nothing is recorded."""
    infer(rules.average_in_, input, value)
    prepare_write(input)
    average_in(input._array, value._array, keep)
    return input

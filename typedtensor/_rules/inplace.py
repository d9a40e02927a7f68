"""Rules for ops that write their result into their first argument."""

from collections.abc import Callable
from functools import wraps

from typedtensor._rules import pointwise
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.pointwise import assignable, require_fits, stored
from typedtensor._rules.registry import OPS, rule
from typedtensor._rules.spec import Operand, Spec


def _in_place(name: str) -> Callable[..., Spec]:
    """The rule of an op's in-place form: its own, and the result must fit where it is written."""
    plain = OPS[name]

    @rule(f"{name}_")
    @wraps(plain)
    def in_place(input: Spec, *args: object, **kwargs: object) -> Spec:
        result = plain(input, *args, **kwargs)
        assert isinstance(result, Spec)
        return stored(result, input)

    return in_place


OF = {
    name: _in_place(name)
    for name in (
        *("add", "sub", "mul", "div", "floor_divide", "remainder", "fmod", "pow"),
        *("addcmul", "addcdiv", "lerp", "clamp", "clamp_min", "clamp_max", "nan_to_num"),
        *("neg", "abs", "sign", "relu", "sigmoid", "tanh", "ceil", "floor", "round", "trunc"),
        *("exp", "log", "log1p", "sqrt", "rsqrt", "square", "reciprocal", "sin", "cos", "erfinv"),
        *("bitwise_not", "bitwise_and", "bitwise_or", "bitwise_xor"),
        *("bitwise_left_shift", "bitwise_right_shift"),
        *("logical_not", "logical_and", "logical_or", "logical_xor"),
    )
}


@rule()
def copy_(input: Spec, src: Spec) -> Spec:
    return assignable(src.with_dtype(src.dtype), input)


@rule()
def fill_(input: Spec, value: Operand) -> Spec:
    if isinstance(value, Spec) and value.shape:
        raise ShapeError(f"needs a number or a tensor with no dims, got {value}")
    assignable(value, input)
    require_fits(value, input.dtype)
    return input


rule("zero_")(pointwise.same)

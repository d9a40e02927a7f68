"""Rules for ops that write their result into their first argument."""

from collections.abc import Callable
from functools import wraps

from typedtensor._rules import comparison, pointwise, rearranging
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.pointwise import assignable, require_fits, stored
from typedtensor._rules.registry import OPS, Rule, rule
from typedtensor._rules.spec import Operand, Spec, require_rank


def _in_place(name: str, plain: Rule) -> Callable[..., Spec]:
    """The rule of an op's in-place form: its own, and the result must fit where it is written."""

    @rule(f"{name}_")
    @wraps(plain)
    def in_place(input: Spec, *args: object, **kwargs: object) -> Spec:
        result = plain(input, *args, **kwargs)
        assert isinstance(result, Spec)
        return stored(result, input)

    return in_place


OF = {
    name: _in_place(name, OPS[name])
    for name in (
        *("add", "sub", "mul", "div", "floor_divide", "remainder", "fmod", "pow"),
        *("addcmul", "addcdiv", "lerp", "nan_to_num"),
        *("neg", "abs", "sign", "relu", "sigmoid", "tanh", "ceil", "floor", "round", "trunc"),
        *("exp", "log", "log1p", "sqrt", "rsqrt", "square", "reciprocal", "sin", "cos", "erfinv"),
        *("bitwise_not", "bitwise_and", "bitwise_or", "bitwise_xor"),
        *("bitwise_left_shift", "bitwise_right_shift"),
        *("logical_not", "logical_and", "logical_or", "logical_xor"),
    )
} | {
    plain.__name__: _in_place(plain.__name__, plain)
    for plain in (comparison.clamp, comparison.clamp_min, comparison.clamp_max)
}
OF |= {name: _in_place(name, rearranging.triangle) for name in ("tril", "triu")}


@rule()
def copy_(input: Spec, src: Spec) -> Spec:
    pointwise.require_tensors(input, src)
    return assignable(src, input)


@rule()
def fill_(input: Spec, value: Operand) -> Spec:
    if isinstance(value, Spec) and value.shape:
        raise ShapeError(f"needs a number or a tensor with no dims, got {value}")
    assignable(value, input)
    require_fits(value, input.dtype)
    return input


@rule()
def fill_diagonal_(input: Spec, fill_value: Operand) -> Spec:
    require_rank(input, 2)
    return fill_(input, fill_value)


rule("zero_", "detach_")(pointwise.same)

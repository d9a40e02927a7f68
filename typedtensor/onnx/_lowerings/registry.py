"""Where the tracer finds how to export an op. One that is `COMPOSED` needs no lowering."""

from collections.abc import Callable
from typing import Any, Final, TypeAlias, TypeVar

from typedtensor import fft, nn  # noqa: F401 - importing them registers their ops
from typedtensor._tensor.registry import OPS, Op

Lowering: TypeAlias = Callable[..., Any]
_LoweringT = TypeVar("_LoweringT", bound=Lowering)

LOWERINGS: Final[dict[Op, Lowering]] = {}
# These take their place in a call that is given, or gives, a complex tensor.
COMPLEX_LOWERINGS: Final[dict[Op, Lowering]] = {}


def lowers(*ops: str) -> Callable[[_LoweringT], _LoweringT]:
    """Make a function the lowering of the ops named, or else of the op that has its name.

    It is called once the op has accepted its arguments, with those that it names: a `Value` for
    each tensor, and perhaps a `Size` for a number. `result` is the Spec of the op's first result.
    It returns a value for each result, which the tracer converts to that result's dtype, or
    NotImplemented to have the op followed inside. It serves the op's in-place form too.

    What it builds must not depend on the example's sizes; a graph that does is refused.
    """

    def register(function: _LoweringT) -> _LoweringT:
        for name in ops or (function.__name__,):
            LOWERINGS[op_named(name)] = function
        return function

    return register


def lowers_complex(*ops: str) -> Callable[[_LoweringT], _LoweringT]:
    """`lowers`, for the calls with a complex tensor, and for all of an op that has no other."""

    def register(function: _LoweringT) -> _LoweringT:
        for each in map(op_named, ops or (function.__name__,)):
            COMPLEX_LOWERINGS[each] = function
            LOWERINGS.setdefault(each, function)
        return function

    return register


def op_named(name: str) -> Op:
    """An op of the top level, or else of `nn`."""
    return OPS.get(name) or OPS[f"nn.{name}"]

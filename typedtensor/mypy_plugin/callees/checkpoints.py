"""Having mypy check `checkpoint(f, x)` as it would `f(x)`.

No signature can say that: a ParamSpec allows no options of `checkpoint`'s own, and would not reach
the rule of a layer. So once mypy has checked the options, the call is rewritten in its tree.
"""

from mypy import nodes
from mypy.types import Type

from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.types.typetools import SEQUENTIAL, is_instance_of, members


def check_checkpoint(call: Call) -> Type:
    """The function gets all the arguments but `checkpoint`'s own options."""
    passed = [each.expression for each in call.arguments if each.name in ("args", "kwargs")]
    return _as_call_of_first(call, passed)


def check_checkpoint_sequential(call: Call) -> Type:
    """A `Sequential` gets the input. Of a list of functions, nothing is known."""
    functions, input = call.named("functions"), call.named("input")
    if functions and input and all(is_instance_of(t, SEQUENTIAL) for t in members(functions.type)):
        return _as_call_of_first(call, [input.expression], by_position=True)
    return call.declared


def _as_call_of_first(
    call: Call, passed: list[nodes.Expression], by_position: bool = False
) -> Type:
    node = call.ctx.context
    if call.is_indirect or not isinstance(node, nodes.CallExpr) or not call.arguments:
        return call.declared
    first = call.arguments[0]
    if first.kind.is_star() or (by_position and any(kind.is_star() for kind in node.arg_kinds)):
        return call.declared
    kept = [place for place, each in enumerate(node.args) if each in passed]
    node.callee, node.args = first.expression, [node.args[place] for place in kept]
    node.arg_kinds = [nodes.ARG_POS if by_position else node.arg_kinds[place] for place in kept]
    node.arg_names = [None if by_position else node.arg_names[place] for place in kept]
    return call.checker.check_call(node)

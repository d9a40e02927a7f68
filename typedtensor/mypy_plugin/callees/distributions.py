"""Building and using distributions: each call is checked and typed by its rule."""

from collections.abc import Callable
from typing import Any, Final

from mypy.nodes import TypeInfo
from mypy.plugin import MethodContext
from mypy.types import Instance, Type, get_proper_type

from typedtensor._analysis.inference import binding, values
from typedtensor._analysis.inference.values import Run, Typed, Value
from typedtensor._rules import distributions as rules
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.callees.ops import given_values
from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.types.reading import read, read_dtype, read_shape
from typedtensor.mypy_plugin.types.typetools import as_base, blurred, unknown_type

PACKAGE: Final = "typedtensor.distributions."
DISTRIBUTION: Final = f"{PACKAGE}distribution.Distribution"
_TRANSFORM: Final = f"{PACKAGE}transforms.Transform"
# The type parameters that record a distribution inside another, each with its argument.
_WRAPPED: Final = {"Base": "base_distribution", "Component": "component_distribution"}


def constructor_rule(info: TypeInfo) -> Callable[..., Any] | None:
    """The rule of a class that is one of our distributions."""
    return rules.CONSTRUCTORS.get(info.name) if info.fullname.startswith(PACKAGE) else None


def _law(distribution: Value) -> Value:
    """What a distribution's type says, as the rules take it."""
    base = as_base(distribution.type, DISTRIBUTION) if isinstance(distribution, Typed) else None
    if base is None:
        return values.any_tensor(), values.any_tensor()
    own, batch, event, of_values = base.args
    dtype = read_dtype(own)
    return (
        values.tensor(dtype, read_shape(batch)),
        values.tensor(dtype if of_values is own else read_dtype(of_values), read_shape(event)),
    )


def _keep_shapes(transforms: Value) -> bool:
    """Whether the type of a transform, or of each in a list, says that it keeps shapes."""
    if values.is_sequence(transforms):
        return all(
            _keep_shapes(each.item if isinstance(each, Run) else each) for each in transforms
        )
    base = as_base(transforms.type, _TRANSFORM) if isinstance(transforms, Typed) else None
    return base is not None and read(base.args[0]) is True


def check_call(name: str, rule: Callable[..., Any], call: Call) -> Type:
    """Check a constructor, a method, a property or `kl_divergence`."""
    given, declared = given_values(call, rule), get_proper_type(call.declared)
    if isinstance(call.ctx, MethodContext):
        given["self"] = read(call.ctx.type)
    for parameter in binding.parameters(rule).values():
        if parameter.annotation == rules.Law and parameter.name in given:
            given[parameter.name] = _law(given[parameter.name])
    if "transforms" in given:
        given["transforms"] = _keep_shapes(given["transforms"])
    answer = binding.ask(rule, given, call.premises)
    if answer.error is not None:
        call.refuse(name, answer.error)
    if not isinstance(declared, Instance) or not declared.type.has_base(DISTRIBUTION):
        if isinstance(answer.result, Spec):
            return call.writer.result(answer.result, call.declared)
        return blurred(call.declared)
    receiver = get_proper_type(getattr(call.ctx, "type", None))
    keeps_class = isinstance(receiver, Instance) and constructor_rule(receiver.type) is not None
    info = receiver.type if isinstance(receiver, Instance) and keeps_class else declared.type
    return _written(info, answer.result, call)


def _written(info: TypeInfo, law: Value, call: Call) -> Instance:
    """A distribution's class, with whichever of its type parameters it has filled in."""
    types: dict[str, Type] = {}
    if values.is_sequence(law) and values.is_fixed(law):
        (batch, event), writer = law, call.writer
        types = {"D": writer.exact(batch.dtype), "Batch": writer.shape(batch.shape)}
        types |= {"Value": writer.exact(event.dtype), "Event": writer.shape(event.shape)}
    for variable, parameter in _WRAPPED.items():
        if (wrapped := call.named(parameter)) and not wrapped.kind.is_star():
            types[variable] = wrapped.type
    return Instance(info, [types.get(each.name, unknown_type()) for each in info.defn.type_vars])

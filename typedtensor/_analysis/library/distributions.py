"""Probability distributions. Each is known by its law: the tensors of its batch and its event."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from typedtensor._analysis.facts import effects
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import ops
from typedtensor._analysis.registry import models, models_property
from typedtensor._analysis.state.objects import Arguments, Instance, Tensor
from typedtensor._rules import distributions as rules

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

# No class has this name, so a user's subclass, whose law may be another, inherits no model.
_OURS: Final = "tt.distributions.WithLaw"
_TAKING_OTHER_ARGUMENTS: Final = ("Multinomial", "TransformedDistribution")  # than their rules


def _law(value: Value) -> Value:
    is_ours = type(value) is Instance and value.cls.derives_from(_OURS)
    return value.slots["_law"] if is_ours else value


def _ask(name: str, rule: Callable[..., Any], vm: Interpreter, arguments: Arguments) -> Value:
    positional, named, others = arguments
    laws = Arguments(tuple(map(_law, positional)), {k: _law(v) for k, v in named.items()}, others)
    result = ops.ask(vm, rule, laws, name)
    sources = (*laws.positional, *laws.named.values())
    result = effects.derived(vm, result, sources, False if name == "sample" else None)
    if type(result) is not tuple:
        return result
    distribution = vm.instance_of(_OURS, {"_law": result}, is_open=True)
    distribution.cls.is_frozen = True
    return distribution


def _read(name: str, rule: Callable[..., Any], vm: Interpreter, distribution: Value) -> Value:
    return _ask(name, rule, vm, Arguments((distribution,)))


for _name, _rule in rules.CONSTRUCTORS.items():
    if _name not in _TAKING_OTHER_ARGUMENTS:
        models(f"tt.distributions.{_name}", takes_any=True)(partial(_ask, _name, _rule))
for _name, _rule in rules.METHODS.items():
    models(f"{_OURS}.{_name}", takes_any=True)(partial(_ask, _name, _rule))
for _name, _rule in rules.PROPERTIES.items():
    models_property(f"{_OURS}.{_name}")(partial(_read, _name, _rule))


@models(f"{_OURS}.entropy", f"{_OURS}.perplexity")
def _for_each_of_the_batch(vm: Interpreter, distribution: Value) -> Value:
    return _law(distribution)[0]


def _shape(part: int, vm: Interpreter, distribution: Value) -> Value:
    tensor = _law(distribution)[part]
    return tensor.spec.shape if type(tensor) is Tensor else ANYTHING


models_property(f"{_OURS}.batch_shape")(partial(_shape, 0))
models_property(f"{_OURS}.event_shape")(partial(_shape, 1))


@models("tt.distributions.kl_divergence")
def _divergence(vm: Interpreter, p: Value, q: Value) -> Value:
    if _law(p) is p or _law(q) is q:
        return vm.forget(p, q)  # the user may have registered a function for them
    return _ask("kl_divergence", rules.kl_divergence, vm, Arguments((p, q)))

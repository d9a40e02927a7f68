"""Every op and layer has a rule, which the plugin finds, and which takes its parameters."""

import inspect
from typing import Any, get_overloads

import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor._rules import layers, load_all
from typedtensor._rules.index import ALIASES, RULES
from typedtensor._tensor.dispatch import op_of

load_all()

# The data alone decides what these give.
UNTYPED_DATA = {"__dlpack__", "data_ptr", "from_dlpack", "numpy", "tolist"}
# The plugin types these from the modules that they hold.
CONTAINERS = {"Module", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"}

# These cannot be built.
BASES = {"RNNBase", "RNNCellBase"}

CALLABLES = {
    f"{owner.__name__}.{name}": (name, function)
    for owner in (tt, F, tt.Tensor)
    for name in dir(owner)
    if inspect.isfunction(function := getattr(owner, name))
}
OPS = {
    label: (name, function)
    for label, (name, function) in CALLABLES.items()
    if (hasattr(function, "op") or label.startswith(F.__name__))
}
LAYERS = {
    name: cls
    for name in tt.nn.__all__
    if inspect.isclass(cls := getattr(tt.nn, name)) and issubclass(cls, tt.nn.Module)
}


def assert_reads_only_what_is_passed(rule, function):
    taken = inspect.signature(function).parameters
    for name, parameter in inspect.signature(rule).parameters.items():
        if name == "self" or (name == "input" and "self" in taken and name not in taken):
            continue
        assert name in taken
        if taken[name].kind is parameter.VAR_KEYWORD:
            assert parameter.default == (), name
        elif isinstance(parameter.default, bool | int | str | tuple):
            assert parameter.default == taken[name].default, name


@pytest.mark.parametrize(
    "label", [label for label, (name, _) in OPS.items() if name not in UNTYPED_DATA]
)
def test_an_op_has_a_rule_with_its_parameters(label):
    name, function = OPS[label]
    assert ALIASES.get(name, name) == function.__name__
    assert_reads_only_what_is_passed(RULES[op_of(function).key], function)


@pytest.mark.parametrize("name", sorted(LAYERS.keys() - CONTAINERS - BASES))
def test_a_layer_has_a_rule_with_its_parameters(name):
    rule, layer = layers.LAYERS[name], LAYERS[name]
    assert_reads_only_what_is_passed(rule, layer)
    assert_reads_only_what_is_passed(rule.forward, layer.forward)


def test_every_alias_is_in_use():
    assert ALIASES.keys() <= {name for name, _ in CALLABLES.values()}


def test_no_public_function_returns_any():
    returning_any = {
        name
        for name, function in CALLABLES.values()
        if not name.startswith("_")
        and not get_overloads(function)
        and inspect.signature(function).return_annotation in (Any, "Any")
    }
    assert returning_any == {"load", "tolist"}

"""Matching a call's arguments to a function's parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    MISSING,
    OTHERS,
    Arguments,
    Dict,
    Factory,
    Function,
    Given,
)

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter


def bind(vm: Interpreter, function: Function, arguments: Arguments) -> dict[str, Value] | None:
    """The value of each parameter, or None if the arguments do not fit."""
    parameters, (positional, named, others) = function.node.args, arguments
    by_position = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
    sure = next((i for i, e in enumerate(positional) if not values.is_fixed([e])), len(positional))
    found = dict(zip(by_position, positional[:sure], strict=False))
    spare = positional[len(found) :]
    if sure < min(len(positional), len(by_position)):  # it is not known which of them goes where
        unsure = joins.join(joins.any_item(spare), ANYTHING)
        found |= {name: unsure for name in by_position[sure:] if name not in named}
        spare = values.any_number_of(unsure)
    elif parameters.vararg is None and sure > len(by_position):
        return None
    by_name = {each.arg for each in (*parameters.args, *parameters.kwonlyargs)}
    extra = {name: value for name, value in named.items() if name not in by_name}
    if (extra and parameters.kwarg is None) or not by_name.isdisjoint(found.keys() & named.keys()):
        return None
    found |= {name: value for name, value in named.items() if name in by_name}
    for name in (*by_position, *(each.arg for each in parameters.kwonlyargs)):
        if name not in found:
            found[name] = _left_out(vm, function.defaults.get(name, MISSING), name, others)
            if found[name] is MISSING:
                return None
    if parameters.vararg is not None:
        found[parameters.vararg.arg] = spare
    if parameters.kwarg is not None:
        found[parameters.kwarg.arg] = vm.heap.dict(extra | _unlisted(vm, others, by_name))
    return found


def _left_out(vm: Interpreter, default: Value, name: str, others: Value) -> Value:
    """The value of a parameter that no argument is known to go to."""
    default = vm.call(default.make) if type(default) is Factory else default
    if others is MISSING:
        return default
    if type(others) is Given:
        return others.part(name)
    if type(others) is not Dict:
        return ANYTHING
    held = others.slots.get(name, MISSING)
    if held is not MISSING and not joins.may_be_missing(held):
        return held
    if type(rest := others.slots.get(OTHERS, MISSING)) is Given:
        return rest.part(name)
    options = [joins.present(each) for each in (held, rest, default) if each is not MISSING]
    return joins.join_all(options) if options else MISSING


def _unlisted(vm: Interpreter, others: Value, taken: set[str]) -> dict[object, Value]:
    if type(others) is Dict:
        return {key: value for key, value in others.slots.items() if key not in taken}
    return (
        {}
        if others is MISSING
        else {OTHERS: others if type(others) is Given else vm.forget(others)}
    )

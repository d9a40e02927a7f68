"""Variables."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference.values import ANYTHING, OneOf, Value
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import MISSING, OTHERS, Deferred, External, Scope, Usual
from typedtensor._rules.sizes.dims import Unknown

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_BUILTINS: Final[dict[str, Value]] = {
    name: External(f"builtins.{name}", name) for name in vars(builtins)
} | {"Ellipsis": ...}


def own(vm: Interpreter, scope: Scope, name: str) -> Value:
    """What one scope has under a name, or MISSING."""
    value: Value = scope.slots.get(name, MISSING)
    if type(value) is Deferred:
        value, registers = value.forced(), value.registers
        for slots, key, entry in registers:
            if key not in slots:
                vm.heap.write(slots, key, entry)
    kind = type(value)
    return (
        vm.guess(value.value) if kind is Usual else joins.present(value) if kind is OneOf else value
    )


def load(vm: Interpreter, scope: Scope, name: str) -> Value:
    """The value of a variable, as code in a scope sees it."""
    inner = scope.outer.get(name, scope)
    while (value := own(vm, inner, name)) is MISSING:
        if OTHERS in inner.slots:
            return ANYTHING
        if inner.parent is None:
            is_builtin = name in _BUILTINS
            starred = vm.importer.starred(vm, inner, name, only_ours=is_builtin)
            return _BUILTINS.get(name, ANYTHING) if starred is MISSING else starred
        inner = inner.parent
    return value


def store(vm: Interpreter, name: str, value: Value) -> None:
    """Set a variable of the code that is running, or with MISSING delete it."""
    scope = vm.frame.scope
    # Items of a run share one Unknown, and the variables that they are put in must not.
    vm.heap.write(
        scope.outer.get(name, scope).slots, name, Unknown() if type(value) is Unknown else value
    )


def inner(vm: Interpreter, outer: Scope, variables: dict[str, Value] | None = None) -> Scope:
    """A new scope for code that is written inside another. A class's is not seen from there."""
    while outer.is_class and outer.parent:
        outer = outer.parent
    return Scope(vm.heap.slots(variables, is_shared=False), outer.source, outer)

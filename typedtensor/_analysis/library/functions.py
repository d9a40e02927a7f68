"""What takes a function and gives one, and the makers of type variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import managers
from typedtensor._analysis.registry import models, under
from typedtensor._analysis.state.objects import (
    AS_IT_IS,
    MISSING,
    Arguments,
    Class,
    Descriptor,
    Function,
    Instance,
    Partial,
    TypeVariable,
    bound,
)

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_CHECKPOINT_OPTIONS: Final = ("use_reentrant", "preserve_rng_state", "determinism_check", "debug")


@models("functools.partial", takes_any=True)
def _partial(vm: Interpreter, arguments: Arguments) -> Value:
    callee, *others = arguments.positional or (ANYTHING,)
    return Partial(callee, arguments._replace(positional=tuple(others)))


@models(
    AS_IT_IS.name,
    *under("tt", "mixed_precision compile"),
    *under("tt", "autocast amp.autocast cuda.autocast amp.custom_fwd amp.custom_bwd shape_checked"),
    "tt.op",
    *under("tt", "fx.wrap compiler.compile compiler.disable compiler.allow_in_graph"),
    *under("tt.jit", "script ignore unused export interface"),
    *under("typing", "final override no_type_check runtime_checkable"),
    *under("functools", "lru_cache cache total_ordering"),
    *("abc.abstractmethod", "beartype.beartype", "jaxtyping.jaxtyped", "typeguard.typechecked"),
    takes_any=True,
)
def _decorator(vm: Interpreter, arguments: Arguments) -> Value:
    """One that changes nothing that the analysis knows, with options or without."""
    first = next(iter(arguments.positional), None)
    is_decorated = isinstance(first, Function | Class | Instance | Partial | Descriptor)
    return first if is_decorated or first is ANYTHING else AS_IT_IS


@models("functools.wraps", "contextlib.nullcontext", takes_any=True)
def _wraps(vm: Interpreter, arguments: Arguments) -> Value:
    return AS_IT_IS


@models("contextlib.contextmanager")
def _context_manager(vm: Interpreter, function: Value) -> Value:
    if type(function) is Function and function.home.source.is_library:
        return AS_IT_IS
    if type(function) is Function and managers.halves(function.node):
        return managers.of(function)
    return bound(ANYTHING, function)  # what it changes around a block is forgotten at each call


@models("tt.utils.checkpoint", takes_any=True)
def _checkpoint(vm: Interpreter, arguments: Arguments) -> Value:
    function, *others = arguments.positional or (ANYTHING,)
    named = {k: v for k, v in arguments.named.items() if k not in _CHECKPOINT_OPTIONS}
    return vm.apply(function, Arguments(tuple(others), named, arguments.others))


@models("builtins.print", "warnings.warn", takes_any=True)
def _print(vm: Interpreter, arguments: Arguments) -> None:
    return None


@models("typing.cast", "tt.jit.annotate")
def _cast(vm: Interpreter, form: Value, value: Value) -> Value:
    return vm.as_declared(value, form)


@models("types.MappingProxyType")
def _read_only(vm: Interpreter, mapping: Value) -> Value:
    return mapping


@models("builtins.reveal_type", "typing.reveal_type", "typing.assert_type")
def _reveal(vm: Interpreter, value: Value, form: Value = None) -> Value:
    return value


@models("typing.TypeVar")
def _variable(
    vm: Interpreter, name: Value, *options: Value, bound: Value = MISSING, **_: Value
) -> Value:
    return TypeVariable(str(name), options if bound is MISSING else (bound,))


@models("typing.TypeVarTuple")
def _variadic(vm: Interpreter, name: Value, **_: Value) -> Value:
    return TypeVariable(str(name), is_variadic=True)


@models("typing.NewType")
def _new_type(vm: Interpreter, name: Value, base: Value) -> Value:
    return TypeVariable(str(name), (base,))

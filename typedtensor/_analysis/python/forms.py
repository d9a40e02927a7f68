"""What annotations say of values."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import (
    ANYTHING,
    AnyDType,
    DTypeVariable,
    OneOf,
    Run,
    Value,
    Variadic,
)
from typedtensor._analysis.python import names
from typedtensor._analysis.python.frames import Dead, Frame
from typedtensor._analysis.registry import models
from typedtensor._analysis.state.objects import Class, External, Form, Scope, Test, TypeVariable
from typedtensor._rules.dtypes import DTYPES, DType
from typedtensor._rules.sizes.dims import Dim, Opaque, Symbol, Symbolic, Unknown

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_TENSORS: Final = ("tt.Tensor", "tt.Immutable", "tt.nn.Parameter", "tt.nn.Buffer")
_ARITHMETIC: Final[dict[str, Callable[[Any, Any], Dim]]] = {
    "tt.Add": operator.add,
    "tt.Sub": operator.sub,
    "tt.Mul": operator.mul,
    "tt.FloorDiv": operator.floordiv,
}
_ALIAS: Final = "typing.TypeAliasType"
_UNPACK: Final = "typing.Unpack"
_WRAPPERS: Final = ("typing.Final", "typing.Annotated", "typing.ClassVar")
_SEQUENCES: Final = (
    *("builtins.list", "builtins.tuple", "typing.List", "typing.Tuple"),
    *("typing.Sequence", "collections.abc.Sequence"),
)
_PLAIN: Final[dict[str, Callable[[], Value]]] = {
    "builtins.int": Unknown,
    "builtins.bool": Test,
    "builtins.float": lambda: Opaque(float),
    "builtins.str": lambda: Opaque(str),
    **dict.fromkeys(_TENSORS, values.any_tensor),
}


def evaluated(vm: Interpreter, node: ast.expr | None, scope: Scope) -> Value:
    """An annotation as the object that Python makes of it, also if it is written as a string."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        try:
            node = ast.parse(node.value.strip(), mode="eval").body
        except SyntaxError:
            return ANYTHING
    if node is None:
        return ANYTHING
    on_value, vm.on_value = vm.on_value, None
    try:
        with vm.inside(Frame(names.inner(vm, scope), vm.heap.position)), vm.doubting():
            return vm.evaluate(node)
    except Dead:
        return ANYTHING
    finally:
        vm.on_value = on_value


def _head(form: Value) -> tuple[str, tuple[Value, ...]]:
    origin, arguments = (form.origin, form.arguments) if type(form) is Form else (form, ())
    if type(origin) is External and origin.name == _ALIAS:  # with no arguments, so they may be any
        return _head(substituted(arguments[0], {each: _any(each) for each in arguments[1:]}))
    if type(origin) is Form:  # a generic alias, as in `Images[B]`
        is_named = type(origin.origin) is External and origin.origin.name == _ALIAS
        meaning, *variables = (
            origin.arguments if is_named else (origin, *dict.fromkeys(_variables_in(origin)))
        )
        if (types := _paired(variables, arguments)) is not None:
            return _head(substituted(meaning, types))
    return origin.name if type(origin) is External else "", arguments


def _any(variable: Value) -> Value:
    is_variadic = type(variable) is TypeVariable and variable.is_variadic
    return (Form(External(_UNPACK), (ANYTHING,)),) if is_variadic else ANYTHING


def _paired(variables: list[Value], arguments: tuple[Value, ...]) -> dict[Value, Value] | None:
    """The type for each TypeVar of an alias, and a tuple of them for its `*Ts`."""
    if not all(type(each) is TypeVariable for each in variables):
        return None
    star = next((i for i, each in enumerate(variables) if each.is_variadic), None)
    if star is not None and (spare := len(arguments) - len(variables) + 1) >= 0:
        end = star + spare
        arguments = (*arguments[:star], arguments[star:end], *arguments[end:])
    if len(variables) != len(arguments) or any(_head(e)[0] == _UNPACK for e in arguments):
        return None
    return dict(zip(variables, arguments, strict=True))


@models(_ALIAS)
def alias(vm: Interpreter, name: Value, value: Value, *, type_params: Value = ()) -> Value:
    """What a `type` statement makes."""
    return Form(External(_ALIAS), (value, *vm.items(type_params)))


def _variables_in(form: Value) -> list[TypeVariable]:
    if type(form) is Form:
        return [each for argument in form.arguments for each in _variables_in(argument)]
    return [form] * (type(form) is TypeVariable)


def substituted(form: Value, types: Mapping[Value, Value]) -> Value:
    """A type, with others in place of some TypeVars."""
    if type(form) is Form:
        name, inner = _head(form)
        if name == _UNPACK and inner and type(several := substituted(inner[0], types)) is tuple:
            return several
        found = (substituted(each, types) for each in form.arguments)
        spread = (each for one in found for each in (one if type(one) is tuple else (one,)))
        return Form(form.origin, tuple(spread))
    return next((given for variable, given in types.items() if variable is form), form)


def entries(form: Value) -> Value | None:
    """The type of what a dict holds, if the type is a dict's."""
    name, arguments = _head(form)
    return arguments[1] if name in ("builtins.dict", "typing.Dict") and arguments[1:] else None


def members(form: Value) -> list[Value]:
    """The types in a union, or the type alone."""
    name, arguments = _head(form)
    if name in ("typing.Union", "typing.Optional"):
        optional = [None] * (name == "typing.Optional")
        return [each for member in arguments for each in members(member)] + optional
    return members(arguments[0]) if name in _WRAPPERS and arguments else [form]


def pattern(form: Value) -> Value:
    """The value of which a type says all that is known, with a Spec for each tensor."""
    options = [_of_member(each) for each in members(form)]
    if any(each is ANYTHING for each in options):
        return ANYTHING
    return options[0] if len(options) == 1 else OneOf(tuple(options))


def _of_member(form: Value) -> Value:
    name, arguments = _head(form)
    if form is None:
        return None
    if name in _TENSORS and arguments:
        shape = _shape(arguments[1]) if len(arguments) > 1 else values.any_shape()
        return values.tensor(dtype(arguments[0]), shape)
    if name in _PLAIN:
        return _PLAIN[name]()
    if name in ("builtins.tuple", "typing.Tuple") and arguments and arguments[-1] is not ...:
        return tuple(map(pattern, arguments))
    if name in _SEQUENCES and arguments:
        return values.any_number_of(pattern(arguments[0]))
    if name == "typing.Literal" and len(arguments) == 1:
        return arguments[0]
    if isinstance(found := size(form), Symbolic):
        return found
    return found if not isinstance(found := dtype(form), AnyDType) else ANYTHING


def dtype(form: Value) -> Value:
    """The dtype that a type stands for."""
    if type(form) is TypeVariable:
        bounds = {_head(each)[0] for bound in form.bounds for each in members(bound)}
        within = tuple(each for each in DTYPES if bounds & _class_names(each))
        return DTypeVariable(Symbol(form.name, form), within) if within else AnyDType()
    name = _head(form)[0]
    return next((each for each in DTYPES if f"tt.{type(each).__name__}" == name), AnyDType())


def _class_names(each: DType) -> set[str]:
    return {f"tt.{base.__name__}" for base in type(each).__mro__}


def size(form: Value) -> Dim:
    """The size that a type stands for."""
    name, arguments = _head(form)
    if type(form) is int:
        return form
    if name == "typing.Literal" and len(arguments) == 1 and type(arguments[0]) is int:
        return arguments[0]
    if name in _ARITHMETIC and len(arguments) == 2:
        left, right = map(size, arguments)
        return Unknown() if name == "tt.FloorDiv" and right == 0 else _ARITHMETIC[name](left, right)
    is_variable = type(form) is TypeVariable and External("builtins.int") in form.bounds
    is_named = type(form) is Class and form.derives_from("tt.Dim")
    return Symbolic.of(Symbol(form.name, form)) if is_variable or is_named else Unknown()


def _shape(form: Value) -> tuple[Value, ...]:
    name, arguments = _head(form)
    if type(form) is TypeVariable:
        return (Variadic(Symbol(form.name, form)),)
    if name != "tt.Shape" or type(form) is not Form:
        return values.any_shape()
    return tuple(map(_dims, arguments))


def _dims(form: Value) -> Value:
    name, arguments = _head(form)
    if name != _UNPACK:
        return size(form)
    [rest] = arguments
    return (
        Variadic(Symbol(rest.name, rest))
        if type(rest) is TypeVariable
        else Run(Unknown(), Unknown())
    )

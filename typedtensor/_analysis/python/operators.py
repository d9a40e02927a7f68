"""Python's arithmetic."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Run, Value
from typedtensor._analysis.library import arrays, constants, ops
from typedtensor._analysis.python import paths
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    CONSTANTS,
    MISSING,
    Array,
    Class,
    Counter,
    Dict,
    External,
    Form,
    Given,
    Instance,
    List,
    Scale,
    Shifted,
    Tensor,
    Test,
    TypeVariable,
)
from typedtensor._rules.index import ALIASES
from typedtensor._rules.sizes.dims import Opaque, Symbol, Symbolic, Unknown, product, symbols_of

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_BINARY: Final[dict[type[ast.operator], Callable[[Any, Any], Any]]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_UNARY: Final[dict[type[ast.unaryop], Callable[[Any], Any]]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_OF_SIZES: Final = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
_LONGEST: Final = 4096  # of a sequence that is spelt out, and in bits of an integer
_LARGEST_FACTOR: Final = 2**31  # with which numpy's integers cannot overflow


def _special(op: type[ast.operator], prefix: str = "") -> str:
    return f"__{prefix}{_BINARY[op].__name__.rstrip('_')}__"


def unary(vm: Interpreter, op: type[ast.unaryop], value: Value) -> Value:
    """`-value`, `+value` or `~value`."""
    if type(value) in CONSTANTS:
        return constants.computed(vm, _UNARY[op], value)
    if type(value) is Tensor:
        return ops.apply(vm, ALIASES[f"__{_UNARY[op].__name__}__"], value)
    return binary(vm, ast.Mult, -1, value) if op is ast.USub else ANYTHING


def augmented(vm: Interpreter, op: type[ast.operator], left: Value, right: Value) -> Value:
    """What `left <op>= right` leaves in its target."""
    match left:
        case Tensor() if (name := _special(op, "i")) in ALIASES:
            return ops.apply(vm, ALIASES[name], left, right)
        case List(kind="list") if op is ast.Add:
            vm.call(External("builtins.list.extend"), left, right)
            return left
        case Dict() if op is ast.BitOr:
            vm.call(vm.attribute(left, "update"), right)
            return left
        case List() | Dict():
            vm.forget(left, right)
            return left
        case Instance() if (method := vm.special(left, _special(op, "i"))) is not MISSING:
            return vm.call(method, right)
        case OneOf():
            return paths.over(vm, left, lambda each: augmented(vm, op, each, right), right)
    return binary(vm, op, left, right)


def binary(vm: Interpreter, op: type[ast.operator], left: Value, right: Value) -> Value:
    """`left <op> right`."""
    kinds = type(left), type(right)
    if kinds[0] in CONSTANTS and kinds[1] in CONSTANTS and not _is_huge(op, left, right):
        return constants.computed(vm, _BINARY[op], left, right)
    if kinds[0] is OneOf:
        return paths.over(vm, left, lambda each: binary(vm, op, each, right), right)
    if kinds[1] is OneOf:
        return paths.over(vm, right, partial(binary, vm, op, left), left)
    for one, other, name in ((left, right, _special(op)), (right, left, _special(op, "r"))):
        if type(one) is Tensor and type(other) is not Instance:
            return ops.apply(vm, ALIASES[name], one, other) if name in ALIASES else ANYTHING
        if (method := vm.special(one, name)) is not MISSING:
            return vm.call(method, other)
    if Array in kinds:
        return _of_arrays(op, left, right)
    if op is ast.BitOr and (Form in kinds or None in (left, right) or _is_type(left)):
        return Form(External("typing.Union"), (left, right))
    if {tuple, List, Dict} & set(kinds):
        return _of_containers(vm, op, left, right)
    if kinds[0] is str:
        return Opaque(str)
    return _of_numbers(vm, op, left, right)


def _of_arrays(op: type[ast.operator], left: Value, right: Value) -> Value:
    result, numbers = arrays.combined(op, left, right), tuple(map(arrays.number_of, (left, right)))
    is_small = all(type(each) in (int, float) and abs(each) < _LARGEST_FACTOR for each in numbers)
    if is_small and op in (*_OF_SIZES, ast.Div):
        with suppress(ZeroDivisionError):  # of which numpy only warns
            return Array(result.spec, _BINARY[op](*numbers))
    return result


def _is_type(value: Value) -> bool:
    return type(value) in (Class, External, TypeVariable)


def _is_huge(op: type[ast.operator], left: Value, right: Value) -> bool:
    """Whether working out a constant could take too long."""
    match left, right:
        case int(), int() if op in (ast.Pow, ast.LShift):
            return right * (left.bit_length() if op is ast.Pow else 1) > _LONGEST
        case int(), int():
            return left.bit_length() + right.bit_length() > _LONGEST
        case (str() | bytes() as text, int(times)) | (int(times), str() | bytes() as text):
            return op is ast.Mult and len(text) * times > _LONGEST
        case str() | bytes(), str() | bytes():
            return len(left) + len(right) > _LONGEST
    return False


def _of_containers(vm: Interpreter, op: type[ast.operator], left: Value, right: Value) -> Value:
    if type(left) is type(right) is Dict and op is ast.BitOr:
        merged = vm.call(External("builtins.dict"), left)
        vm.call(vm.attribute(merged, "update"), right)
        return merged
    sequence, other = (left, right) if type(left) in (tuple, List) else (right, left)
    if type(sequence) is tuple or (type(sequence) is List and sequence.kind == "list"):
        items = None
        if op is ast.Add and (type(other) in (type(sequence), Given) or other is ANYTHING):
            items = joins.bounded(vm.items(left) + vm.items(right))
        elif op is ast.Mult and (values.is_size(other) or type(other) in (bool, Given, Test)):
            items = _repeated(vm, vm.items(sequence), other)
        if items is not None:
            return items if type(sequence) is tuple else vm.heap.list(items)
    return vm.forget(*(vm.items(each) for each in (left, right) if type(each) in (tuple, List)))


def _repeated(vm: Interpreter, items: tuple[Value, ...], times: Value) -> tuple[Value, ...]:
    times = times.size if type(times) is Given else Unknown() if type(times) is Test else times
    times = times if vm.trial is None else vm.trial.counted(times)
    if isinstance(times, int) and times * len(items) <= _LONGEST:
        return items * times
    return (Run(joins.any_item(items), values.length(items) * times),) if items else ()


def _of_numbers(vm: Interpreter, op: type[ast.operator], left: Value, right: Value) -> Value:
    if Given in (type(left), type(right)):
        sizes = (each.size if type(each) is Given else each for each in (left, right))
        formula = _of_numbers(vm, op, *sizes)
        given = [each for each in (left, right) if type(each) is Given]
        if not isinstance(formula, Symbolic):
            made_of = [symbols_of(each.size) for each in given if each.kind is not int]
            return _scale(formula, *made_of)
        kind = int if all(each.kind is int for each in given) else None
        return Given(repr(formula), repr(formula), formula=formula, kind=kind)
    if scales := [each.made_of for each in (left, right) if type(each) is Scale]:
        numbers = [Opaque(float) if type(each) is Scale else each for each in (left, right)]
        return _scale(_of_numbers(vm, op, *numbers), *scales)
    left, right = (int(each) if type(each) is bool else each for each in (left, right))
    if values.is_size(left) and values.is_size(right):
        return _of_sizes(vm, op, left, right)
    numbers = [each for each in (left, right) if values.is_size(each) or _is_float(each)]
    return Opaque(float) if len(numbers) == 2 else ANYTHING


def _scale(result: Value, *made_of: Iterable[Symbol]) -> Value:
    """What arithmetic gives, where it would give a result if some symbols were numbers."""
    if type(result) is Scale:
        return Scale(result.made_of.union(*made_of))
    if not _is_float(result):
        return ANYTHING
    return Scale(frozenset().union(*made_of)) if made_of else result


def _is_float(value: Value) -> bool:
    return type(value) is float or (type(value) is Opaque and value.kind is float)


def _of_sizes(vm: Interpreter, op: type[ast.operator], left: Value, right: Value) -> Value:
    if op in (ast.Pow, ast.LShift, ast.RShift):
        power = right if vm.trial is None else vm.trial.counted(right)
        if type(power) is not int or not 0 <= power <= 32:
            return ANYTHING
        if op is ast.Pow:
            return product([left] * power)
        return left * 2**power if op is ast.LShift else left // 2**power
    if op not in _OF_SIZES:
        return Opaque(float) if op is ast.Div else Unknown()
    if Counter in (type(left), type(right)):
        return Counter()
    if op is ast.Add and isinstance(left, Unknown) != isinstance(right, Unknown):
        return Shifted(left, right) if isinstance(left, Unknown) else Shifted(right, left)
    return Unknown() if op in (ast.FloorDiv, ast.Mod) and right == 0 else _BINARY[op](left, right)

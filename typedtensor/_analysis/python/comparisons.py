"""Python's comparisons."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Final

from typedtensor._analysis.facts import devices
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, OneOf, Value
from typedtensor._analysis.library import arrays, constants, ops
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    A_GPU,
    CONSTANTS,
    MISSING,
    OTHERS,
    Array,
    Choice,
    Class,
    Counter,
    Device,
    Dict,
    External,
    Form,
    Function,
    Given,
    Instance,
    List,
    Mutable,
    Tensor,
    Test,
)
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import Dim, Opaque, Quotient, Symbolic, symbols_of
from typedtensor._rules.sizes.divisibility import closing

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_ORDERS: Final[dict[type[ast.cmpop], Callable[[Any, Any], Any]]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_MIRRORED: Final = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_NEGATED: Final[dict[type[ast.cmpop], type[ast.cmpop]]] = {
    ast.NotEq: ast.Eq,
    ast.IsNot: ast.Is,
    ast.NotIn: ast.In,
}


def negated(test: bool | Test) -> bool | Test:
    """`not test`."""
    return not test if isinstance(test, bool) else test.negated()


def compare(vm: Interpreter, op: type[ast.cmpop], left: Value, right: Value) -> Value:
    """`left <op> right`."""
    if op in _ORDERS and Tensor in (type(left), type(right)):
        name = _ORDERS[op].__name__
        if type(left) is Tensor:
            return ops.apply(vm, name, left, right)
        return ops.apply(vm, _MIRRORED.get(name, name), right, left)
    if op in _ORDERS and Array in (type(left), type(right)):
        return arrays.compared(left, right)
    if op in _NEGATED:
        result = compare(vm, _NEGATED[op], left, right)
        return negated(result) if isinstance(result, bool | Test) else result
    if type(left) is OneOf or type(right) is OneOf:
        pairs = [(a, b) for a in values.alternatives(left) for b in values.alternatives(right)]
        return joins.join_all(compare(vm, op, *pair) for pair in pairs)
    if op is ast.Is:
        return _identical(left, right)
    if op is ast.In:
        return _contains(vm, right, left)
    if op is ast.Eq and not (_is_number(left) and _is_number(right)):
        return _equal(vm, left, right)
    return _ordered(vm, op, left, right)


def _is_number(value: Value) -> bool:
    return values.is_size(value) or type(value) in (float, Opaque, Given)


def _ordered(vm: Interpreter, op: type[ast.cmpop], left: Value, right: Value) -> Value:
    sizes = [each.size if type(each) is Given else each for each in (left, right)]
    if all(map(values.is_size, sizes)):
        return of_sizes(vm, op, *sizes)
    known = constants.lowered((left, right))
    if known is not MISSING:
        return constants.computed(vm, _ORDERS[op], *known)
    if Given in (type(left), type(right)):
        return Test() if vm.trial is None else Test(is_free=_is_unanswered(vm, sizes))
    if _is_number(left) and _is_number(right):
        return Test(is_free=Opaque in (type(left), type(right)))
    return ANYTHING


def _is_unanswered(vm: Interpreter, sizes: Iterable[Value]) -> bool:
    return vm.trial is None or not any(
        map(vm.trial.has_answered_for, filter(values.is_size, sizes))
    )


def of_sizes(vm: Interpreter, op: type[ast.cmpop], left: Dim, right: Dim) -> bool | Test:
    """Compare two integers."""
    vm.has_compared_sizes = True
    if op is ast.NotEq:
        return negated(of_sizes(vm, ast.Eq, left, right))
    gap = 0 if left is right and isinstance(left, Symbolic) else vm.premises.resolved(left - right)
    if vm.trial is not None and isinstance(gap, Symbolic):
        vm.trial.compared.append(symbols_of(gap))
        gap = vm.trial.known(gap)
    if isinstance(gap, int):
        return bool(_ORDERS[op](gap, 0))
    if not isinstance(gap, Symbolic):
        return _of_unknowns(vm, op, left, right)
    gap = gap if gap.terms[0][1] > 0 or op is not ast.Eq else -gap
    assert isinstance(gap, Symbolic)
    above, below = (Premises(not_negative=frozenset([each])) for each in _both_signs(gap))
    if op is not ast.Eq:
        is_free = _is_unanswered(vm, [gap])
        return (
            Test(is_free, above, below) if op in (ast.Gt, ast.GtE) else Test(is_free, below, above)
        )
    divides = any(isinstance(each, Quotient) for each in gap.factors)
    choice = Choice(gap, default=divides) if all(s.is_free for s in symbols_of(gap)) else None
    equal = Premises(even=closing(gap)) if divides else above | below
    return Test(False, equal, Premises(has_remainder=divides), choice)


def _of_unknowns(vm: Interpreter, op: type[ast.cmpop], left: Dim, right: Dim) -> Test:
    if Counter not in (type(left), type(right)):
        return Test()
    if op is ast.Eq:  # `step == 0` may need what only the first turns have
        return Test(is_free=not vm.is_in_a_late_turn)
    if int not in (type(left), type(right)):
        return Test()
    vm.thresholds += 1
    return Test(in_the_end=(op in (ast.Gt, ast.GtE)) == (type(left) is Counter))


def _both_signs(gap: Symbolic) -> tuple[Symbolic, Symbolic]:
    opposite = -gap
    assert isinstance(opposite, Symbolic)
    return gap, opposite


def _identical(left: Value, right: Value) -> bool | Test:
    if type(right) is Given:
        left, right = right, left
    if type(left) is Given and type(right) in CONSTANTS:
        return False if left.formula is not None else Test(is_free=True, choice=Choice(left, right))
    if left is ANYTHING or right is ANYTHING or type(left) is Given:
        return Test()
    if left is None or right is None:
        return left is right
    if all(isinstance(each, Mutable | Function | DType | bool) for each in (left, right)):
        return left is right or _are_one_class(left, right)
    if type(left) is type(right) and type(left) in (str, int):  # as an enum's members are kept
        return bool(left == right)
    if External in (type(left), type(right)):
        return _as_externals(left, right)
    is_flag = bool in (type(left), type(right)) and Test not in (type(left), type(right))
    return False if is_flag else Test()


def _are_one_class(left: Value, right: Value) -> bool:
    """A file that is checked may also be imported, and then has each class twice."""
    return type(left) is type(right) is Class and left.node is right.node


def _as_externals(left: Value, right: Value) -> bool | Test:
    if joins.is_same(left, right):
        return True
    # Somebody else's name may stand for anything.
    names = [each.name for each in (left, right) if type(each) is External]
    return False if all(each.startswith(("tt.", "builtins.")) for each in names) else Test()


def _equal(vm: Interpreter, left: Value, right: Value) -> Value:
    kinds = {type(left), type(right)}
    if kinds <= CONSTANTS:
        return bool(left == right)
    if Device in kinds or left is A_GPU or right is A_GPU:
        return devices.are_equal(vm, left, right)
    if kinds in ({tuple}, {List}):
        return _equal_items(vm, vm.items(left), vm.items(right))
    for one, other in ((left, right), (right, left)):
        if (method := vm.special(one, "__eq__")) is not MISSING:
            return vm.call(method, other)
    if any(type(each) is Instance and not _equals_only_itself(each) for each in (left, right)):
        return True if left is right else False if None in (left, right) else Test()
    if all(isinstance(each, DType) for each in (left, right)):
        vm.has_compared_sizes = True
    if kinds & {Opaque, Test, AnyDType, values.DTypeVariable} or kinds == {Dict}:
        return False if left is None or right is None else Test(is_free=Opaque in kinds)
    if kinds & {tuple, List, str} and not kinds & {Given, External, type(ANYTHING)}:
        return False
    return ANYTHING if left is ANYTHING or right is ANYTHING else _identical(left, right)


def _equals_only_itself(instance: Instance) -> bool:
    return instance.is_module or instance.cls.derives_from("enum.Enum")


def _equal_items(vm: Interpreter, left: tuple[Value, ...], right: tuple[Value, ...]) -> bool | Test:
    if not values.is_fixed(left + right):
        return Test()
    if len(left) != len(right):
        vm.has_compared_sizes = all(map(values.is_size, left + right))
        return False
    tests = [vm.truth(compare(vm, ast.Eq, *pair)) for pair in zip(left, right, strict=True)]
    return negated(_any([negated(each) for each in tests]))


def _any(tests: list[bool | Test]) -> bool | Test:
    undecided = [each for each in tests if isinstance(each, Test)]
    if any(each is True for each in tests) or not undecided:
        return any(each is True for each in tests)
    if len(undecided) == 1:
        return undecided[0]
    none = Premises()
    for each in undecided:
        none |= each.if_false
    return Test(if_false=none)


def _contains(vm: Interpreter, container: Value, item: Value) -> Value:
    match container:
        case str() if type(item) is str:
            return item in container
        case range() if type(item) is int:
            return item in container
        case Dict(slots=slots) if (key := constants.as_key(item)) is not MISSING:
            vm.importer.fill(vm, container, key)
            if key not in slots:
                return Test() if OTHERS in slots else False
            return Test() if joins.may_be_missing(slots[key]) else True
        case List(items=items) | (tuple() as items) if values.is_fixed(items):
            if type(item) is Tensor:
                return Test()
            return _any([vm.truth(compare(vm, ast.Eq, item, each)) for each in items])
        case Given() if type(item) is str:
            return Test(is_free=True, choice=Choice(container.part(item), None, is_negated=True))
        case Form(External("builtins.dir"), (owner,)):
            return vm.call(External("builtins.hasattr"), owner, item)
        case External("os.environ"):
            return vm.guess(False, Test())
        case Instance() if (method := vm.special(container, "__contains__")) is not MISSING:
            return vm.truth(vm.call(method, item))
    return Test()

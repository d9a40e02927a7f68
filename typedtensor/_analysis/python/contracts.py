"""Holding calls to the shapes in their signatures, and learning from those what is not known."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.solver import Demand, Solver
from typedtensor._analysis.inference.values import (
    ANYTHING,
    AnyDType,
    DTypeVariable,
    OneOf,
    Run,
    Value,
    Variadic,
)
from typedtensor._analysis.python import names, parameters
from typedtensor._analysis.python.forms import evaluated as annotation
from typedtensor._analysis.python.forms import pattern
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    ITEMS,
    Arguments,
    Function,
    Given,
    List,
    Scope,
    Tensor,
)
from typedtensor._rules.errors import DTypeError, OpError
from typedtensor._rules.sizes.dims import Symbol, Symbolic, Unknown, symbols_of
from typedtensor._rules.spec import Spec

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

__all__ = ["annotation", "as_declared", "by_signature", "enter", "has_holes", "returned"]


class Contract(NamedTuple):
    """What a function's annotations say."""

    parameters: dict[str, Value]
    result: Value
    variables: frozenset[Symbol]


def contract_of(vm: Interpreter, function: Function) -> Contract:
    """Read a function's annotations, once."""
    if function.contract is None:
        node = function.node
        scope = names.inner(vm, function.home, dict(function.type_parameters))
        given = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
        written = {each.arg: each.annotation for each in given if each.annotation}
        wanted = {name: pattern(annotation(vm, each, scope)) for name, each in written.items()}
        returns = None if isinstance(node, ast.Lambda) else node.returns
        result = pattern(annotation(vm, returns, scope))
        wanted = {name: each for name, each in wanted.items() if each is not ANYTHING}
        function.contract = Contract(wanted, result, _variables((result, *wanted.values())))
    contract: Contract = function.contract
    return contract


def _variables(wanted: Value) -> frozenset[Symbol]:
    found: set[Symbol] = set()
    for part in values.parts(wanted):
        if isinstance(part, DTypeVariable | Variadic):
            found.add(part.symbol)
        elif isinstance(part, Symbolic):
            found |= symbols_of(part)
    return frozenset(found)


def held_fixed(wanted: Value) -> Value:
    """A type's value inside the function that it annotates, where no call solves its TypeVars."""

    def fixed(symbol: Symbol) -> Symbol:
        return Symbol(symbol.name, (symbol.identity,))

    if isinstance(wanted, tuple):
        return values.rebuilt(wanted, map(held_fixed, wanted))
    match wanted:
        case OneOf(options):
            return OneOf(held_fixed(options))
        case Run(item, count):
            return Run(held_fixed(item), count)
        case DTypeVariable(symbol, members):
            return DTypeVariable(fixed(symbol), members)
        case Variadic(symbol):
            return Variadic(fixed(symbol))
    return values.renamed(wanted, fixed)


def enter(vm: Interpreter, function: Function, scope: Scope, *, is_root: bool) -> Solver | None:
    """Hold the arguments in a new scope to the function's annotations, and fill in their holes."""
    contract, variables = contract_of(vm, function), scope.slots
    if not contract.parameters and contract.result is ANYTHING:
        return None
    solver = Solver(contract.variables, vm.premises)
    demands = [
        demand
        for name, wanted in contract.parameters.items()
        for demand in _demands(name, wanted, variables[name])
    ]
    _meet(vm, solver, demands, _called(function), is_root=is_root)
    for name, wanted in contract.parameters.items():
        variables[name] = _filled(vm, variables[name], wanted, solver)
    return solver


def _called(function: Function) -> str:
    cls = function.home.cls
    return (
        cls.name if cls and function.name in ("forward", "__init__", "__call__") else function.name
    )


def _only(wanted: Value) -> Value:
    """The one member of a union that an argument which is not None can be held to."""
    options = [each for each in values.alternatives(wanted) if each is not None]
    return options[0] if len(options) == 1 else ANYTHING


def _demands(name: str, wanted: Value, given: Value) -> Iterator[Demand]:
    wanted, given = _only(wanted), _only(given)
    given = given.items if type(given) is List and given.kind == "list" else given
    if isinstance(wanted, Spec) and type(given) is Tensor:
        yield Demand(name, wanted, given.spec)
    elif isinstance(wanted, Symbolic) and (values.is_size(given) or type(given) is Given):
        yield Demand(name, wanted, given.size if type(given) is Given else given)
    elif isinstance(wanted, DTypeVariable) and isinstance(given, values.DTYPES):
        yield Demand(name, wanted, given)
    elif _pair_up(wanted, given):
        for pair in zip(wanted, given, strict=True):
            yield from _demands(name, *pair)


def _pair_up(left: Value, right: Value) -> bool:
    are_tuples = type(left) is tuple and type(right) is tuple
    return are_tuples and len(left) == len(right) and values.is_fixed(left + right)


def _meet(
    vm: Interpreter, solver: Solver, demands: list[Demand], name: str, *, is_root: bool = False
) -> None:
    """Solve for a signature's TypeVars. What no sizes could make right is a finding."""
    before = dict(solver.solved)
    try:
        solver.meet(demands)
    except OpError as error:
        loose = Solver(solver.variables, solver.premises)
        loose.solved = {symbol: values.loosened(each) for symbol, each in before.items()}
        try:
            loose.meet([each._replace(given=values.loosened(each.given)) for each in demands])
        except OpError:
            if not is_root and not values.is_generic(
                (*(each.given for each in demands), *before.values())
            ):
                vm.fail("dtype" if isinstance(error, DTypeError) else "shape", error.said_by(name))
        solver.solved = before


def returned(vm: Interpreter, value: Value) -> Value:
    """Hold a result to the annotation of the function that is running, and fill in its holes."""
    frame = vm.frame
    if frame.solver is None or frame.function is None or frame.yields is not None:
        return value
    wanted = contract_of(vm, frame.function).result
    solver = Solver(frame.solver.variables, vm.premises)
    solver.solved = dict(frame.solver.solved)
    _meet(vm, solver, list(_demands("a result", wanted, value)), _called(frame.function))
    return _filled(vm, value, wanted, solver)


def by_signature(vm: Interpreter, function: Function, arguments: Arguments) -> Value:
    """What a function's annotations alone say of a call's result."""
    vm.surprises += 1
    variables = parameters.bind(vm, function, arguments)
    solver = variables and enter(
        vm, function, names.inner(vm, function.home, variables), is_root=False
    )
    return _filled(vm, ANYTHING, contract_of(vm, function).result, solver) if solver else ANYTHING


def as_declared(vm: Interpreter, value: Value, form: Value) -> Value:
    """A value, with what is unknown of it filled in from a type."""
    wanted = pattern(form)
    solver = Solver(_variables(wanted), vm.premises)
    solver.solved = dict(vm.frame.solver.solved) if vm.frame.solver else {}
    return _filled(vm, value, wanted, solver)


def of_type(vm: Interpreter, form: Value) -> Value:
    """A value of which only the type is known, and nothing of that type's TypeVars."""
    if (wanted := pattern(form)) is ANYTHING:
        return ANYTHING
    return instance(Solver(_variables(wanted), vm.premises).resolved, wanted)


def has_holes(value: Value) -> bool:
    """Whether a type could add to what is known of a value."""
    if type(value) is Tensor:
        return isinstance(value.spec.dtype, AnyDType) or not values.is_fully_known(value.spec)
    return value is ANYTHING or type(value) in (Given, tuple, Unknown)


def _filled(vm: Interpreter, value: Value, wanted: Value, solver: Solver) -> Value:
    if type(value) is List and type(wanted) is tuple and not values.is_fixed(wanted):
        _fill_items(vm, value, instance(solver.resolved, joins.any_item(wanted)))
    if wanted is ANYTHING or not has_holes(value):
        return value
    only = _only(wanted)
    if type(value) is Given and values.is_size(only) and only is wanted:
        return value.size
    if value is ANYTHING or (type(value) is Given and isinstance(wanted, Spec)):
        return instance(solver.resolved, wanted)
    if type(value) is Tensor and isinstance(only, Spec):
        return replace(value, spec=values.refined(value.spec, solver.resolved(only)))
    if _pair_up(value, only):
        return tuple(_filled(vm, *pair, solver) for pair in zip(value, only, strict=True))
    return solver.resolved(only) if type(value) is Unknown and values.is_size(only) else value


def _fill_items(vm: Interpreter, sequence: List, item: Value) -> None:
    match sequence.items:
        case [Run(held, count)] if held is ANYTHING and item is not ANYTHING:
            vm.heap.write(sequence.slots, ITEMS, (Run(item, count),))


def instance(resolved: Value, wanted: Value) -> Value:
    """A value of which only the type is known. `resolved` gives its TypeVars their values."""
    if isinstance(wanted, Spec):
        return Tensor(resolved(wanted))
    if type(wanted) is OneOf:
        return joins.join_all(instance(resolved, each) for each in wanted.options)
    if type(wanted) is tuple:
        # A sequence of any length may be a list, which others could change.
        is_tuple = values.is_fixed(wanted)
        return tuple(instance(resolved, each) for each in wanted) if is_tuple else ANYTHING
    # A `float` may be an int, and so may have been what another type was declared for.
    return Unknown() if type(wanted) is Unknown else resolved(wanted)

"""Calling things."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis import syntax
from typedtensor._analysis.facts import modes
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Value
from typedtensor._analysis.library import externals, layers, mappings, ops, records
from typedtensor._analysis.python import contracts, declarations, names, parameters, paths
from typedtensor._analysis.python.frames import Frame
from typedtensor._analysis.registry import models
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    ENTRIES,
    MISSING,
    Arguments,
    Class,
    Dict,
    External,
    Form,
    Function,
    Given,
    GradMode,
    Instance,
    Mutable,
    Partial,
    Rule,
    TypeVariable,
)
from typedtensor._rules.sizes.dims import Symbolic

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_DEEPEST: Final = 120
_MOST_BLIND_RECURSIONS: Final = 2


def call(vm: Interpreter, callee: Value, arguments: Arguments) -> Value:
    """The result of a call."""
    match callee:
        case Partial(inner, first):
            others = arguments.others if first.others is MISSING else first.others
            named = {**first.named, **arguments.named}
            return call(
                vm, inner, Arguments(first.positional + arguments.positional, named, others)
            )
        case Function():
            return _call_function(vm, callee, arguments)
        case External():
            return externals.call(vm, callee, arguments)
        case Class():
            return _construct(vm, callee, arguments)
        case Instance() if (method := vm.special(callee, "__call__")) is not MISSING:
            return vm.memory.output(callee, arguments, partial(call, vm, method, arguments))
        case Given(kind=Class()) if (method := declarations.as_callable(callee)) is not None:
            return call(vm, method, arguments)
        case Rule(real):
            return ops.ask(vm, real, arguments)
        case Form(origin):
            return call(vm, origin, arguments)
        case TypeVariable() if len(arguments.positional) == 1:  # a NewType
            return arguments.positional[0]
        case GradMode() if len(arguments.positional) == 1:
            return modes.decorated(vm, callee, *arguments.positional)
        case OneOf():
            return paths.over(vm, callee, lambda each: call(vm, each, arguments), *arguments.values)
        case None:
            vm.give_up()
    return vm.forget(callee, *arguments.values)


def new(vm: Interpreter, cls: Class) -> Instance:
    """An object whose constructor has not run."""
    users = (each for each in reversed(vm.frames) if not each.scope.source.is_library)
    place = next((each.place for each in users), None)
    instance = Instance(vm.heap.slots(), cls, place, cls.derives_from("tt.nn.Module"))
    vm.modules_built += instance.is_module
    if not instance.is_module and cls.derives_from(mappings.SUBCLASS):
        instance.slots[ENTRIES] = vm.heap.dict()
    return instance


def _construct(vm: Interpreter, cls: Class, arguments: Arguments) -> Value:
    if cls.derives_from("tt.Dim"):
        return next(iter(arguments.positional), ANYTHING)
    if cls.derives_from("enum.Enum"):
        return records.member_of(vm, cls, next(iter(arguments.positional), ANYTHING))
    instance = _allocated(vm, cls, arguments)
    if type(instance) is not Instance or cls not in instance.cls.lineage:
        is_another = type(instance) is Instance  # whose constructor Python does not run
        return instance if is_another else vm.forget(instance, *arguments.values)
    if instance.is_module and not cls.source.is_library and not _is_left_open(vm, arguments):
        vm.classes_tried.update(each.node for each in cls.lineage)
    constructor = vm.special(instance, "__init__")
    if cls.is_open and not (
        isinstance(constructor, Partial) and type(constructor.callee) is Function
    ):
        vm.forget(*arguments.values)
    elif instance.is_module and cls.source.is_library:
        vm.memory.build(instance, arguments, partial(call, vm, constructor, arguments))
    else:
        call(vm, constructor, arguments)
    return instance


def _allocated(vm: Interpreter, cls: Class, arguments: Arguments) -> Value:
    """What the class's `__new__` gives."""
    for each in cls.lineage:
        if "__new__" in each.slots and not each.source.is_library:
            return call(vm, each.slots["__new__"], arguments.after(cls))
    return new(vm, cls)


@models("builtins.object.__new__", takes_any=True)
def _new_object(vm: Interpreter, arguments: Arguments) -> Value:
    cls = next(iter(arguments.positional), None)
    return new(vm, cls) if type(cls) is Class else ANYTHING


def _is_left_open(vm: Interpreter, arguments: Arguments) -> bool:
    """Whether a model is built from unknown sizes, and not as a part of another."""
    if any(type(each.receiver) is Instance and each.receiver.is_module for each in vm.frames):
        return False
    held = (tuple(e.slots.values()) if isinstance(e, Mutable) else e for e in arguments.values)
    return any(type(each) in (Given, Symbolic) for each in values.parts(tuple(held)))


def _call_function(vm: Interpreter, function: Function, arguments: Arguments) -> Value:
    is_library = function.home.source.is_library
    if is_library and (stand_in := layers.stand_in(function)) is not None:
        return follow(vm, function, arguments, stand_in)
    is_readable = isinstance(function.node, ast.FunctionDef | ast.Lambda)
    is_too_much = not is_library and (vm.is_spent or _recurs_blindly(vm, function, arguments))
    if not is_readable or is_too_much or len(vm.frames) > _DEEPEST:
        vm.forget(function, *arguments.values)
        return contracts.by_signature(vm, function, arguments) if is_readable else ANYTHING
    if syntax.is_placeholder(function.node):
        return contracts.by_signature(vm, function, arguments)
    run = partial(follow, vm, function, arguments)
    return run() if is_library else vm.memory.result(function, arguments, run)


def _recurs_blindly(vm: Interpreter, function: Function, arguments: Arguments) -> bool:
    """Whether a function calls itself yet again on the same objects, on an unknown test."""
    is_unsure, count = False, 0
    for frame in reversed(vm.frames):
        is_unsure = is_unsure or bool(frame.open_forks or frame.exits)
        if (
            frame.function is function
            and frame.arguments
            and _objects(frame.arguments) == _objects(arguments)
        ):
            count, is_unsure = count + is_unsure, False
    return count >= _MOST_BLIND_RECURSIONS


def _objects(arguments: Arguments) -> list[int]:
    return [id(each) for each in values.parts(arguments.values) if type(each) is Instance]


def follow(
    vm: Interpreter,
    function: Function,
    arguments: Arguments,
    stand_in: layers.StandIn | None = None,
    *,
    is_root: bool = False,
) -> Value:
    """Run a function's body, or what stands in for it."""
    variables = parameters.bind(vm, function, arguments)
    if variables is None:
        return vm.forget(*arguments.values)
    scope = names.inner(vm, function.home, function.type_parameters | variables)
    frame = Frame(scope, vm.heap.position, None, function, arguments)
    frame.is_root = frame.goes_on = is_root
    if not function.home.source.is_library:
        frame.solver = contracts.enter(vm, function, scope, is_root=is_root)
    horizon = vm.heap.horizon
    vm.frames.append(frame)
    try:
        result = stand_in(vm, variables) if stand_in else MISSING
        return _run_in_its_mode(vm, frame, function) if result is MISSING else result
    finally:
        vm.frames.pop()
        vm.heap.horizon = horizon


def resume(vm: Interpreter, function: Function, variables: Dict, block: list[ast.stmt]) -> None:
    """Run a part of a generator's body, whose variables are kept in a dict meanwhile."""
    scope = names.inner(vm, function.home)
    scope.slots = variables.slots
    given = Arguments(tuple(variables.slots.values())[:1])
    with vm.inside(Frame(scope, vm.heap.position, None, function, given)):
        vm.execute(block)


def _run_in_its_mode(vm: Interpreter, frame: Frame, function: Function) -> Value:
    if function.mode is None and not syntax.is_generator(function.node):
        return _run_body(vm, frame, function.node)
    # A generator runs in the mode of whoever asks for its items.
    with modes.recording(vm, function.mode.is_recording if function.mode else None):
        return _run_body(vm, frame, function.node)


def _run_body(vm: Interpreter, frame: Frame, node: syntax.Definition) -> Value:
    if isinstance(node, ast.Lambda):
        vm.steps += 1
        return vm.evaluate(node.body)
    if not syntax.is_generator(node):
        return _returned(vm, node.body)
    frame.yields, mark = vm.heap.list((), "iterator"), vm.heap.mark()
    _returned(vm, node.body)
    # It really runs by turns with its caller, which may see any of the changes on the way.
    for slots, key, old in vm.heap.before(mark.position).values():
        is_its_own = vm.heap.birth(slots) >= frame.scope.slots.born
        if slots.is_shared and not is_its_own:
            vm.forget(old, slots.get(key))
            vm.heap.write(slots, key, joins.unknown_slot(key))
    frame.yields.made_at = vm.replacements
    return frame.yields


def _returned(vm: Interpreter, body: list[ast.stmt]) -> Value:
    is_alive = paths.survives(vm, lambda: vm.execute(body), 0)
    results = paths.gather(vm, "return", 0, is_alive=is_alive) + [None] * is_alive
    if not results:
        vm.give_up()  # it never ends
    return joins.join_all(results)

"""Forgetting all that code which is not followed may change."""

from collections.abc import Callable, Iterable, Iterator
from typing import Final

from typedtensor._analysis import syntax
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Run, Value
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.heap import Heap
from typedtensor._analysis.state.objects import (
    CONSTANTS,
    FACTS,
    ITEMS,
    MISSING,
    OTHERS,
    Array,
    Bag,
    Class,
    Deferred,
    Dict,
    External,
    Function,
    Instance,
    List,
    Mutable,
    Partial,
    Scope,
    Super,
    Tensor,
)

_CHANGING: Final = (List, Dict, Instance, Function, Tensor)


def forget(heap: Heap, *held: Value) -> int:
    """Forget the contents of every object that can be reached from these values, and count them."""
    reached = [each for each in _reached(held, _within_reach) if isinstance(each, _CHANGING)]
    for each in reached:
        if isinstance(each, Tensor):
            _forget_facts(heap, each)
        elif isinstance(each, Function):
            _forget_outer_variables(heap, each)
        elif not (isinstance(each, Instance) and each.cls.is_frozen):
            empty(heap, each)
    return len(reached)


def _forget_facts(heap: Heap, tensor: Tensor) -> None:
    for cell in filter(None, tensor.cells):
        facts = cell.facts._replace(holds=None, device=None if cell.is_owned else cell.facts.device)
        if facts.is_leaf or not facts.requires_grad:  # a history is not taken away
            facts = facts.without_gradient()
        if facts != cell.facts:
            heap.write(cell.slots, FACTS, facts)


def empty(heap: Heap, holder: List | Dict | Instance) -> None:
    """Forget what one object holds."""
    if isinstance(holder, List):
        heap.write(holder.slots, ITEMS, values.any_number_of(ANYTHING))
        return
    for key in list(holder.slots):
        heap.write(holder.slots, key, MISSING if isinstance(holder, Dict) else ANYTHING)
    heap.write(holder.slots, OTHERS, ANYTHING)


def forget_arrays(heap: Heap, held: Iterable[Value]) -> None:
    """Forget all of each array that these values lead to, as any may be one that has changed."""
    for each in list(_reached(held, _within_sight)):
        for key, value in list(each.slots.items()) if isinstance(each, Mutable) else ():
            if any(type(part) is Array and part.spec.shape for part in values.parts(value)):
                heap.write(each.slots, key, _without_arrays(value))


def _without_arrays(value: Value) -> Value:
    match value:
        case Array():
            return Array(values.any_tensor())
        case OneOf(options):
            return OneOf(_without_arrays(options))
        case Run(item, count):
            return Run(_without_arrays(item), count)
    return tuple(map(_without_arrays, value)) if type(value) is tuple else value


def _within_sight(value: Value) -> Iterable[Value]:
    match value:
        case Scope() | Class() if not value.source.is_library:
            return (getattr(value, "parent", None), *value.slots.values())
        case Function(home=home):
            return (home,)
    return _within_reach(value)


def reachable(held: Iterable[Value]) -> Iterator[List | Dict | Instance | Function]:
    """The objects that somebody with these values could change, and the functions among them."""
    reached = _reached(held, _within_reach)
    return (each for each in reached if isinstance(each, List | Dict | Instance | Function))


def tensors_in(held: Iterable[Value]) -> Iterator[Tensor]:
    """The tensors that can be reached from these values."""
    return (each for each in _reached(held, _within_reach) if isinstance(each, Tensor))


def _reached(held: Iterable[Value], around: Callable[[Value], Iterable[Value]]) -> Iterator[Value]:
    pending, seen = list(held), dict[int, Value]()
    while pending:
        each = pending.pop()
        if type(each) in CONSTANTS or id(each) in seen:
            continue
        seen[id(each)] = each
        yield each
        pending += around(each)


def contents(bag: Bag) -> Iterator[Value]:
    """The things with an identity that a bag may be."""
    pending, seen = [bag], {id(bag)}
    while pending:
        for each in (e for held in pending.pop().held for e in values.alternatives(held)):
            if id(each) not in seen and each is not MISSING and joins.has_identity(each):
                seen.add(id(each))
                yield from () if type(each) is Bag else (each,)
                pending += [each] * (type(each) is Bag)


def _within_reach(value: Value) -> Iterable[Value]:
    match value:
        case Dict(slots=slots, owner=owner):
            return (owner, *slots.values())
        case List(slots=slots) | Instance(slots=slots):
            return slots.values()
        case OneOf(options) | Bag(options):
            return options
        case Run(item=inner) | Super(receiver=inner) | Deferred(value=inner):
            return (inner,)
        case Partial(callee=callee, arguments=arguments):
            return (callee, *arguments.values) if _may_write(callee) else (callee,)
        case Function(node=node, home=home) if not home.source.is_library:
            named = variables(home, syntax.mentioned_names(node))
            return [each for each in named if _may_write(value) or isinstance(each, Function)]
    return value if type(value) is tuple else ()


def _may_write(callee: Value) -> bool:
    if isinstance(callee, Function):
        return syntax.may_change_objects(callee.node)
    if isinstance(callee, External):
        is_a_manager = callee.name.startswith("contextlib.")
        return is_a_manager or callee.name.rpartition(".")[2] in syntax.CHANGING | syntax.REWIRING
    return True


def variables(scope: Scope | None, names: Iterable[str]) -> list[Value]:
    """What the variables of these names hold, in a scope and those around it."""
    if scope is None:
        return []
    own = [scope.slots[name] for name in names if name in scope.slots]
    return own + variables(scope.parent, names)


def _forget_outer_variables(heap: Heap, function: Function) -> None:
    for name in syntax.outer_names(function.node):
        scope: Scope | None = function.home
        while scope is not None:
            if name in scope.slots:
                heap.write(scope.slots, name, ANYTHING)
            scope = scope.parent

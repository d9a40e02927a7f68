"""What a file's functions may change, at times that the analysis of one of them cannot know."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from typedtensor._analysis import syntax
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, Value, tensor
from typedtensor._analysis.state import forgetting
from typedtensor._analysis.state.heap import Heap
from typedtensor._analysis.state.objects import (
    CONSTANTS,
    OTHERS,
    Array,
    Deferred,
    Dict,
    External,
    Function,
    Instance,
    List,
    Scope,
    Tensor,
    Usual,
)


class Changes(NamedTuple):
    """What a file sets or changes outside constructors."""

    rebound: set[str]  # variables that a function declares global
    variables: set[str]  # those whose objects have items changed
    attributes: set[str]  # those that are set, or whose objects have items changed
    lent: set[str]  # variables and attributes that a function passes on
    rewires: bool  # it changes modules in a way that names no attribute


@lru_cache(maxsize=64)
def _changes(tree: ast.Module, *, at_top_level: bool, in_classes: bool = True) -> Changes:
    rebound, variables, attributes, lent, rewires = (
        set[str](),
        set[str](),
        set[str](),
        set[str](),
        False,
    )
    found = ast.walk(tree) if in_classes else syntax.own_nodes(tree)
    functions = [each for each in found if isinstance(each, syntax.Definition)]
    for body in [*functions, *[tree] * at_top_level]:
        nodes = list(syntax.own_nodes(body))
        rebound.update(
            name for each in nodes if isinstance(each, ast.Global) for name in each.names
        )
        is_building = getattr(body, "name", None) in syntax.CONSTRUCTORS
        for node in nodes:
            owner = syntax.changed_object(node)
            if isinstance(node, ast.Attribute) and owner is not None:
                attributes.update([node.attr] * (not is_building))
            elif owner is not None:
                for holder in _holders(owner, nodes):
                    if isinstance(holder, ast.Name):
                        variables.add(holder.id)
                    elif not is_building:
                        attributes.add(holder.attr)
            if isinstance(node, ast.Expr) and syntax.called_name(node.value) == "resize":
                attributes.update(["shape"] * (not is_building))
            if isinstance(node, ast.Call) and body is not tree:
                lent.update(each.id for each in node.args if isinstance(each, ast.Name))
            if syntax.called_name(node) in syntax.REWIRING and not is_building:
                assert isinstance(node, ast.Call)
                named = [
                    e.value
                    for e in node.args
                    if isinstance(e, ast.Constant) and isinstance(e.value, str)
                ]
                attributes.update(each.rpartition(".")[2] for each in named)
                rewires |= not named
    return Changes(rebound, variables, attributes, lent, rewires)


def _holders(owner: ast.expr, nodes: list[ast.AST]) -> Iterator[ast.Name | ast.Attribute]:
    """The variables and attributes that may hold an object, under this name or by an alias."""
    while isinstance(owner, ast.Subscript):
        owner = owner.value
    if isinstance(owner, ast.Name | ast.Attribute):
        yield owner
    if not isinstance(owner, ast.Name):
        return
    for node in nodes:
        match node:
            case ast.Assign([target], source) | ast.For(target, source):
                is_new = isinstance(source, ast.Call | ast.List)
                if not is_new and owner.id in syntax.mentioned_names(target):
                    yield from (
                        e for e in ast.walk(source) if isinstance(e, ast.Name | ast.Attribute)
                    )


def forget_settings(heap: Heap, module: Scope) -> None:
    """Of an imported module, doubt the variables that its functions set, and forget registries."""
    if not any(
        isinstance(each, List | Dict) or type(each) in CONSTANTS for each in module.slots.values()
    ):
        return
    changes = _changes(module.source.tree, at_top_level=False)
    for name, value in list(module.slots.items()):
        is_filled = name in changes.variables and name != "__all__"
        if isinstance(value, Dict) and (is_filled or not value.slots):
            value.home, has_entries = module, bool(value.slots)
            value.slots[OTHERS] = ANYTHING
            module.slots[name] = Usual(value) if has_entries else value
        elif isinstance(value, List) and (is_filled or not value.items):
            forgetting.empty(heap, value)
        elif name in changes.rebound:
            module.slots[name] = Usual(value)


def forget_globals(heap: Heap, module: Scope, *, for_types: bool) -> None:
    """Keep of a module's variables what holds whenever one of its functions is called."""
    source = module.source
    objects = {
        k: v
        for k, v in module.slots.items()
        if isinstance(v, List | Dict | Instance | tuple | Array)
    }
    unstable = syntax.rebound_names(source.tree.body)
    if objects or b"global" in source.text:
        changes = _changes(source.tree, at_top_level=True)
        unstable |= changes.rebound
        for name in objects.keys() & (
            changes.variables | changes.lent if for_types else changes.variables
        ):
            forgetting.forget(heap, objects[name])
        _forget_attributes(heap, [module, *objects.values()], changes, set())
    for name in unstable & module.slots.keys():
        if type(module.slots[name]) not in (Deferred, External):
            heap.write(module.slots, name, ANYTHING)


def forget_state(heap: Heap, instance: Instance) -> None:
    """Keep of a new object what holds whenever one of its methods is called."""
    tree = instance.cls.source.tree
    changes = _changes(tree, at_top_level=True)
    if b"converted(" in instance.cls.source.text:  # a copy in another dtype runs the same methods
        changes = changes._replace(rewires=True)
    _forget_attributes(heap, [instance], changes, overridden(tree, instance.cls.name))


def forget_own_state(heap: Heap, instance: Instance) -> None:
    """Forget the attributes that a call of one of an object's methods may set."""
    for name in _changes(instance.cls.source.tree, at_top_level=True).attributes:
        if name in instance.slots:
            heap.write(instance.slots, name, ANYTHING)


def forget_adaptations(heap: Heap, instance: Instance) -> None:
    """Forget what code outside the classes may have to change before a new model can run."""
    source = instance.cls.source
    changed = _changes(source.tree, at_top_level=True, in_classes=False).attributes
    is_converted = b"converted(" in source.text
    reached = forgetting.reachable([instance]) if changed or is_converted else ()
    for each in [each for each in reached if isinstance(each, Instance)]:
        for name, held in list(each.slots.items()):
            if name in changed:
                heap.write(each.slots, name, ANYTHING)
            elif is_converted and type(held) is Tensor and held.is_owned:
                heap.write(
                    each.slots, name, replace(held, spec=tensor(AnyDType(), held.spec.shape))
                )


def forget_placeholders(heap: Heap, instance: Instance, method: Function) -> None:
    """Forget what another method may have to fill in before this one is called. Layers stay."""
    methods = [each for each in instance.cls.slots.values() if type(each) is Function]
    on_the_way = [each for each in methods if each is method or each.name in syntax.CONSTRUCTORS]
    called = {syntax.called_name(node) for each in on_the_way for node in ast.walk(each.node)}
    others = [each for each in methods if each not in on_the_way and each.name not in called]
    for name in {name for each in others for name in _changed_attributes(each.node)}:
        held = instance.slots.get(name)
        if name in instance.slots and not (type(held) is Instance and held.is_module):
            heap.write(instance.slots, name, ANYTHING)


def _changed_attributes(function: ast.AST) -> Iterator[str]:
    for node in ast.walk(function):
        if (owner := syntax.changed_object(node)) is not None:
            changed = node if isinstance(node, ast.Attribute) else owner
            if isinstance(changed, ast.Attribute):
                yield changed.attr


def _forget_attributes(heap: Heap, held: list[Value], changes: Changes, others: set[str]) -> None:
    if not syntax.RESHAPING.isdisjoint(changes.attributes):
        forgetting.forget_arrays(heap, held)
    for each in list(forgetting.reachable(held)):
        if not isinstance(each, Instance) or each.cls.is_frozen:
            continue
        if changes.rewires:
            forgetting.empty(heap, each)
        for name in (changes.attributes | others) & (each.slots.keys() | others):
            forgetting.forget(heap, each.slots.get(name))
            heap.write(each.slots, name, ANYTHING)


@lru_cache(maxsize=256)
def overridden(tree: ast.Module, name: str) -> set[str]:
    """The members that a class's subclasses in the same file define or set."""
    found: set[str] = set()
    family = {name}
    for node in (each for each in ast.walk(tree) if isinstance(each, ast.ClassDef)):
        if any(not family.isdisjoint(syntax.mentioned_names(base)) for base in node.bases):
            family.add(node.name)
            stored = (
                e.attr
                for e in ast.walk(node)
                if isinstance(e, ast.Attribute) and syntax.changed_object(e)
            )
            found.update(stored, syntax.bound_names(node))
    return found - set(syntax.CONSTRUCTORS)

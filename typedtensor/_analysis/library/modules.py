"""`nn.Module`: its members, its calls and its hooks."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Run, Value
from typedtensor._analysis.library import containers
from typedtensor._analysis.library.registry import models, models_property, under
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    CHILDREN,
    HOOKS,
    MISSING,
    OTHERS,
    Arguments,
    Dict,
    Function,
    Given,
    Instance,
    Partial,
    Tensor,
    Test,
)
from typedtensor._rules.sizes.dims import Opaque, Unknown

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_MODULE: Final = "tt.nn.Module"
_SOME: Final = Run((Opaque(str), ANYTHING), Unknown())  # among named members: there may be others

_on_module = partial(under, _MODULE)


def _is_module(value: Value) -> bool:
    return type(value) is Instance and value.is_module


def _members(
    module: Value, is_wanted: Callable[[Value], bool], declared: Value = ()
) -> list[Value]:
    """Each attribute of one kind with its name, and a run wherever there may be more."""
    if not _is_module(module) or OTHERS in module.slots or not _are_names(declared):
        return [_SOME]
    found: list[Value] = []
    for name, value in module.slots.named().items():
        options = values.alternatives(value)
        if all(map(is_wanted, options)) or (name in declared and not joins.may_be_missing(value)):
            found.append((name, value))
        elif any(is_wanted(each) or each is ANYTHING or type(each) is Given for each in options):
            found.append(Run((name, joins.present(value)), Unknown()))
    return found


def _are_names(declared: Value) -> bool:
    return type(declared) is tuple and all(type(each) is str for each in declared)


def _children(module: Value) -> list[Value]:
    return _members(
        module, _is_module, module.slots.get(CHILDREN, ()) if _is_module(module) else ()
    )


def _walk(module: Value, prefix: Value, seen: set[int]) -> Iterator[Value]:
    if id(module) in seen:
        return
    seen.add(id(module))
    yield prefix, module
    for each in _children(module):
        name, child = each.item if type(each) is Run else each
        path = _dotted(prefix, name)
        if type(each) is not Run and _is_module(child):
            yield from _walk(child, path, seen)
        elif child is not None:
            options = (
                e
                for option in values.alternatives(child)
                if _is_module(option)
                for e in _walk(option, path, seen)
            )
            yield from (e if type(e) is Run else Run(e, Unknown()) for e in options)
            yield _SOME


def _dotted(prefix: Value, name: Value) -> Value:
    return f"{prefix}.{name}".lstrip(".") if type(prefix) is type(name) is str else Opaque(str)


def _named_children(module: Value, **_: Value) -> list[Value]:
    found = [each for each in _children(module) if type(each) is Run or each[1] is not None]
    first = {id(each[1]): each for each in reversed(found) if type(each) is not Run}
    return [e for e in found if type(e) is Run or not _is_module(e[1]) or first[id(e[1])] is e]


def _named_modules(module: Value, prefix: Value = "", **_: Value) -> list[Value]:
    return list(_walk(module, prefix, set()))


def _named_tensors(role: str, module: Value, recurse: Value = True, **_: Value) -> list[Value]:
    found: list[Value] = []
    for each in _named_modules(module) if recurse is not False else [("", module)]:
        path, owner = each.item if type(each) is Run else each
        for member in _members(owner, lambda e: type(e) is Tensor and e.role == role):
            name, tensor = member.item if type(member) is Run else member
            is_certain = Run not in (type(each), type(member)) and type(recurse) is bool
            pair = _dotted(path, name), tensor
            found.append(pair if is_certain else Run(pair, Unknown()))
    return found


def _listing(
    find: Callable[..., list[Value]],
    is_named: bool,
    vm: Interpreter,
    module: Value,
    **options: Value,
) -> Value:
    found: list[Value] = find(module, **options)
    vm.steps += len(found) // 8
    runs = [each for each in found if type(each) is Run]
    if len(runs) > 2:  # each costs a loop several turns, and order is lost at the first in any case
        start, some = (
            next(i for i, each in enumerate(found) if each is runs[0]),
            Run(joins.any_item(runs), Unknown()),
        )
        found = [
            *found[:start],
            some,
            *(each for each in found[start:] if type(each) is not Run),
            some,
        ]
    return vm.heap.list(found if is_named else containers.column(found, 1), "iterator")


_FINDERS: Final[dict[str, Callable[..., list[Value]]]] = {
    "children": _named_children,
    "modules": _named_modules,
    "parameters": partial(_named_tensors, "Parameter"),
    "buffers": partial(_named_tensors, "Buffer"),
}
for _name, _find in _FINDERS.items():
    models(f"{_MODULE}.{_name}")(partial(_listing, _find, False))
    models(f"{_MODULE}.named_{_name}")(partial(_listing, _find, True))


def _as_dict(vm: Interpreter, module: Value, found: list[Value]) -> Dict:
    registry = vm.heap.dict()
    containers.update(vm, registry, tuple(found))
    return Dict(registry.slots, module if _is_module(module) else None)


@models("tt.nn.child_slots")
@models_property(f"{_MODULE}._modules")
def _child_slots(vm: Interpreter, module: Value) -> Value:
    return _as_dict(vm, module, _children(module))


@models(f"{_MODULE}._modules.setter")
def _replace_children(vm: Interpreter, module: Value, children: Value) -> None:
    old = _children(module)
    if not (values.is_fixed(old) and type(children) is Dict and joins.is_listed(children.slots)):
        vm.forget(module, children)
        return
    for name, _ in old:
        vm.heap.write(module.slots, name, MISSING)
    vm.heap.write(module.slots, CHILDREN, ())
    for name, child in children.slots.items():
        _add_module(vm, module, name, child)


def _own_tensors(role: str, vm: Interpreter, module: Value) -> Value:
    return _as_dict(vm, module, [*_named_tensors(role, module, recurse=False), _SOME])


models_property(f"{_MODULE}._parameters")(partial(_own_tensors, "Parameter"))
models_property(f"{_MODULE}._buffers")(partial(_own_tensors, "Buffer"))


@models(*_on_module("add_module register_module"))
def _add_module(vm: Interpreter, self: Value, name: Value, module: Value) -> None:
    vm.set_attribute(self, name, module)
    if (
        _is_module(self)
        and not _is_module(module)
        and _are_names(names := self.slots.get(CHILDREN, ()))
    ):
        vm.heap.write(self.slots, CHILDREN, (*names, name))  # its value does not show what it is


@models(f"{_MODULE}.register_parameter")
def _register_parameter(vm: Interpreter, self: Value, name: Value, param: Value) -> None:
    vm.set_attribute(self, name, param)


@models(f"{_MODULE}.register_buffer")
def _register_buffer(
    vm: Interpreter, self: Value, name: Value, tensor: Value, persistent: Value = True
) -> None:
    vm.set_attribute(
        self, name, Tensor(tensor.spec, "Buffer") if type(tensor) is Tensor else tensor
    )


@models(*_on_module("get_submodule get_parameter get_buffer"))
def _get(vm: Interpreter, module: Value, target: Value) -> Value:
    if type(target) is not str:
        return vm.forget(module)
    for name in filter(None, target.split(".")):
        module = vm.attribute(module, name)
    return module


@models(f"{_MODULE}.set_submodule")
def _set_submodule(
    vm: Interpreter, self: Value, target: Value, module: Value, strict: Value = False
) -> None:
    path, _, name = target.rpartition(".") if type(target) is str else (target, None, target)
    _add_module(vm, _get(vm, self, path), name, module)


def _for_each_child(vm: Interpreter, module: Value, method: str, argument: Value) -> None:
    def step(child: Value) -> Value:
        return vm.call(vm.attribute(child, method), argument)

    for each in containers.column(_named_children(module), 1):
        child = joins.any_item([each])
        if _is_module(each):
            step(child)
        elif any(map(_is_module, values.alternatives(child))):
            vm.branch(Test(), partial(step, child), lambda: None)


@models(f"{_MODULE}.apply")
def _apply(vm: Interpreter, module: Value, fn: Value) -> Value:
    _for_each_child(vm, module, "apply", fn)
    vm.call(fn, module)
    return module


@models(f"{_MODULE}.train")
def _train(vm: Interpreter, module: Value, mode: Value = True) -> Value:
    vm.set_attribute(module, "training", mode)
    _for_each_child(vm, module, "train", mode)
    return module


@models(f"{_MODULE}.eval")
def _eval(vm: Interpreter, module: Value) -> Value:
    return vm.call(vm.attribute(module, "train"), False)


@models_property(f"{_MODULE}.training")
def _training(vm: Interpreter, module: Value) -> Value:
    return vm.training


@models(
    *_on_module("to to_empty float cpu cuda requires_grad_ _apply share_memory"),
    *under("tt.nn", "weight_norm spectral_norm remove_weight_norm remove_spectral_norm"),
    takes_any=True,
)
def _itself(vm: Interpreter, arguments: Arguments) -> Value:
    return next(iter(arguments.positional), ANYTHING)


@models(*_on_module("__init__ zero_grad __setstate__"), "builtins.object.__init__", takes_any=True)
def _nothing(vm: Interpreter, arguments: Arguments) -> None:
    return None


@models(*_on_module("state_dict load_state_dict extra_repr forward _get_name"), takes_any=True)
def _something(vm: Interpreter, arguments: Arguments) -> Value:
    return vm.forget()


def _register_hook(
    is_before: bool, vm: Interpreter, module: Value, hook: Value, **options: Value
) -> Value:
    hooks: Value = module.slots.get(HOOKS, ()) if _is_module(module) else None
    if options or type(hooks) is not tuple:
        return vm.forget(module, hook)
    vm.heap.write(module.slots, HOOKS, (*hooks, (is_before, hook)))
    return ANYTHING


models(f"{_MODULE}.register_forward_pre_hook")(partial(_register_hook, True))
models(f"{_MODULE}.register_forward_hook")(partial(_register_hook, False))


@models(
    *under("tt.nn", "register_module_forward_hook register_module_forward_pre_hook"), takes_any=True
)
def _register_global_hook(vm: Interpreter, arguments: Arguments) -> Value:
    vm.has_global_hooks = True
    return vm.forget(*arguments.values)


@models(f"{_MODULE}.__call__", takes_any=True)
def _call(vm: Interpreter, arguments: Arguments) -> Value:
    module, inputs = arguments.positional[0], arguments.positional[1:]
    hooks: Value = module.slots.get(HOOKS, ()) if _is_module(module) else None
    is_known = type(hooks) is tuple and values.is_fixed(hooks) and OTHERS not in module.slots
    if not is_known or vm.has_global_hooks or not all(type(each[0]) is bool for each in hooks):
        return vm.forget(*arguments.values)
    for is_before, hook in hooks:
        if is_before and _hooked(vm, hook, None, module, inputs) is not None:
            inputs = tuple(ANYTHING for _ in inputs)
    result = vm.apply(vm.attribute(module, "forward"), arguments._replace(positional=inputs))
    for is_before, hook in hooks:
        result = result if is_before else _hooked(vm, hook, result, module, inputs, result)
    return result


def _hooked(vm: Interpreter, hook: Value, otherwise: Value, *given: Value) -> Value:
    """What a hook returns in place of something. It may have been removed by now."""

    def run() -> Value:
        result = vm.call(hook, *given)
        return vm.branch(vm.compare(ast.Is, result, None), lambda: otherwise, lambda: result)

    return vm.branch(Test(), run, lambda: otherwise)


@models("tt.nn.is_ours")
def _is_ours(vm: Interpreter, cls: Value) -> Value:
    return cls.source.is_library if hasattr(cls, "source") else Test()


@models("tt.autograd.Function.apply", takes_any=True)
def _apply_function(vm: Interpreter, arguments: Arguments) -> Value:
    cls, *inputs = arguments.positional
    has_context = vm.attribute(cls, "setup_context", MISSING) is MISSING
    forward = vm.attribute(cls, "forward")
    if not isinstance(forward, Function | Partial):
        return vm.forget(*arguments.values)
    return vm.apply(forward, arguments._replace(positional=(*[ANYTHING] * has_context, *inputs)))

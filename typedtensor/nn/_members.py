"""Which of a module's attributes are its children, parameters and buffers."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Final, TypeVar

from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._parameter import Buffer, Parameter

_Member = TypeVar("_Member")

_PLAIN_CONTAINERS: Final = (list, tuple, dict, set, frozenset, deque)


class Holder:
    """The part of `Module` that registers what is assigned to it."""

    # The members that were set to None. Each keeps its place in the order for the next one.
    _vacated: frozenset[str] = frozenset()
    # The names under which a plain tensor is a buffer, and whether that buffer is saved.
    _buffer_names: Mapping[str, bool] = MappingProxyType({})

    if not TYPE_CHECKING:  # checkers would otherwise let any misspelt name be assigned

        def __setattr__(self, name: str, value: object) -> None:
            _prepare_assignment(self, name, value)
            object.__setattr__(self, name, value)

        def __delattr__(self, name: str) -> None:
            object.__delattr__(self, name)
            if name in self._buffer_names:
                self._buffer_names = {k: v for k, v in self._buffer_names.items() if k != name}


if TYPE_CHECKING:
    from typedtensor.nn._module import Module
else:
    Module = Holder  # serves `isinstance`

_MEMBERS: Final = (Module, Parameter, Buffer)


def own_children(module: Module) -> list[tuple[str, Module]]:
    """A module's children by name. One that has several names comes under each."""
    return _attributes(module, Module)


def own_parameters(module: Module) -> list[tuple[str, Parameter]]:
    """The parameters that are attributes of a module."""
    return _attributes(module, Parameter)


def own_buffers(module: Module) -> list[tuple[str, Tensor]]:
    """The buffers that are attributes of a module."""
    return [each for each in _attributes(module, Tensor) if _kind(module, *each) is Buffer]


def own_state(module: Module) -> list[tuple[str, Tensor]]:
    """The tensors that a module itself saves: its parameters, and then its persistent buffers."""
    saved = [
        (name, buffer)
        for name, buffer in own_buffers(module)
        if (buffer.persistent if isinstance(buffer, Buffer) else module._buffer_names[name])
    ]
    return [*own_parameters(module), *saved]


def walk(module: Module, prefix: str = "") -> Iterator[tuple[str, Module]]:
    """Each module with the prefix of its keys, whatever `named_modules` a subclass defines."""
    yield prefix, module
    for name, child in own_children(module):
        yield from walk(child, f"{prefix}{name}.")


def overrides(module: Module, method: str) -> bool:
    """Whether a module has its own form of one of `Module`'s methods."""
    return method in vars(module) or sum(method in vars(cls) for cls in type(module).__mro__) > 1


def _attributes(module: Module, kind: type[_Member]) -> list[tuple[str, _Member]]:
    found = []
    for name, value in vars(module).items():
        if isinstance(value, kind):
            found.append((name, value))
        elif isinstance(value, _PLAIN_CONTAINERS):  # it may have been filled since
            _refuse_hidden_members(module, name, value)
    return found


def _kind(module: Module, name: str, value: object) -> type | None:
    """Which kind of member a value is under a name, if any."""
    if isinstance(value, Module):
        return Module
    if isinstance(value, Parameter):
        return Parameter
    is_buffer = isinstance(value, Tensor if name in module._buffer_names else Buffer)
    return Buffer if is_buffer else None


def _prepare_assignment(module: Module, name: str, value: object) -> None:
    """Refuse an assignment that would quietly drop trained or saved state, and note any other."""
    old = vars(module).get(name)
    awaits_a_buffer = old is None and name in module._buffer_names
    kind = Buffer if awaits_a_buffer else _kind(module, name, old)
    if kind is None:
        if isinstance(value, _PLAIN_CONTAINERS):
            _refuse_hidden_members(module, name, value)
        elif isinstance(value, _MEMBERS) and name not in module._vacated:
            vars(module).pop(name, None)  # members are ordered by when they became members
    elif value is None or (kind is Buffer and isinstance(value, Tensor)):
        if value is None:
            module._vacated |= {name}
        if isinstance(old, Buffer) and not isinstance(value, _MEMBERS):
            module._buffer_names = {**module._buffer_names, name: old.persistent}
    elif not isinstance(value, _MEMBERS):
        fix = "wrap it in nn.Parameter, or copy_ into the old one under tt.no_grad()"
        raise TypeError(
            f"{type(module).__name__}.{name} is a {'Module' if kind is Module else kind.__name__}, "
            f"so it cannot be assigned a {type(value).__name__}"
            + f"; {fix}"
            * isinstance(value, Tensor)
        )


def _refuse_hidden_members(module: Module, name: str, container: Any) -> None:
    pending, seen = [container], {id(container)}
    while pending:
        items = each.values() if isinstance(each := pending.pop(), dict) else each
        for kind in set(map(type, items)):  # quick even for a vocabulary
            if not issubclass(kind, (Module, Parameter, *_PLAIN_CONTAINERS)):
                continue
            found = {id(item): item for item in items if type(item) is kind}
            if issubclass(kind, _PLAIN_CONTAINERS):
                pending += [found[key] for key in found.keys() - seen]
                seen.update(found)
            elif not found.keys() <= _registered(module):
                held, holder = _proper_holder(kind, container)
                raise TypeError(
                    f"{type(module).__name__}.{name} is a plain {type(container).__name__} of "
                    f"{held}, which would never be trained, moved or saved; use nn.{holder}"
                )


def _proper_holder(kind: type, container: object) -> tuple[str, str]:
    if issubclass(kind, Parameter):
        return "parameters", "ParameterList"
    return "modules", "ModuleDict" if isinstance(container, dict) else "ModuleList"


def _registered(module: Module) -> set[int]:
    """The ids of the modules and parameters beneath one. A plain list of these loses nothing."""
    found, pending = {id(module)}, [module]
    while pending:
        for value in vars(pending.pop()).values():
            if isinstance(value, Module | Parameter) and id(value) not in found:
                found.add(id(value))
                pending += [value] if isinstance(value, Module) else []
    return found

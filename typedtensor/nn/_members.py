"""Which of a module's attributes are its children, parameters and buffers."""

from __future__ import annotations

import inspect
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Final, Literal, TypeAlias, TypeVar

from typedtensor._backend import dry
from typedtensor._backend.devices import has_data
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import writable
from typedtensor.nn._parameter import Buffer, Parameter
from typedtensor.nn._registries import Registry

_Member = TypeVar("_Member")

Kind: TypeAlias = Literal["Module", "Parameter", "Buffer"]

_PLAIN_CONTAINERS: Final = (list, tuple, dict, set, frozenset, deque)
# The id of each module, and the name, for which an assignment is calling `register_...`.
_being_assigned: Final[set[tuple[int, str]]] = set()


def _registry(kind: Kind) -> Registry[str, Any]:
    def read(module: Holder) -> dict[str, Any]:
        return {k: v for k, v in vars(module).items() if _kind(module, k, v) == kind}

    def write(module: Holder, name: str, value: object) -> None:
        if kind == "Parameter" and isinstance(value, Tensor):  # with its history, to learn to learn
            _store(module, name, value, kind)
        else:
            _register(module, name, value, kind, _is_persistent(module, name))

    return Registry(read, write, lambda module, name: Holder.__delattr__(module, name))


class Holder:
    """The part of `Module` that registers what is assigned to it."""

    # The members that are None. Each keeps its place in the order for the next one.
    _vacant: Mapping[str, Kind] = MappingProxyType({})
    # The names under which any tensor is a buffer, and whether that buffer is saved. A layer may
    # list its own in its class.
    _buffer_names: Mapping[str, bool] = MappingProxyType({})
    # The names under which a plain tensor stands in for a parameter.
    _lent: frozenset[str] = frozenset()

    _modules: Registry[str, Any] = _registry("Module")
    _parameters: Registry[str, Parameter | None] = _registry("Parameter")
    _buffers: Registry[str, Tensor | None] = _registry("Buffer")

    @property
    def _non_persistent_buffers_set(self) -> frozenset[str]:
        return frozenset(name for name in self._buffers if not _is_persistent(self, name))

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Make that very tensor an attribute that moves with the module, and is never trained.

        It is in the state dict if `persistent`. A tensor that is later assigned to the attribute
        is the buffer in its turn.
        """
        _register(self, name, tensor, "Buffer", persistent)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Assign a parameter under a name that is computed, or keep its place with None."""
        _register(self, name, param, "Parameter")

    def add_module(self, name: str, module: Module | None) -> None:
        """Assign a child under a name that is computed, or keep its place with None."""
        _register(self, name, module, "Module")

    def register_module(self, name: str, module: Module | None) -> None:
        """Another name for `add_module`."""
        self.add_module(name, module)

    if not TYPE_CHECKING:  # checkers would otherwise let any misspelt name be assigned

        def __setattr__(self, name: str, value: object) -> None:
            kind = _kind_once_assigned(self, name, value)
            if kind is None:
                object.__setattr__(self, name, value)
            else:
                _assign_member(self, name, value, kind)

        def __delattr__(self, name: str) -> None:
            object.__delattr__(self, name)
            _note_kind(self, name, None, None)


if TYPE_CHECKING:
    from typedtensor.nn._module import Module
else:
    Module = Holder  # serves `isinstance`

_TAKEN_AS: Final = {"Module": Module, "Parameter": Parameter, "Buffer": Tensor}


def own_children(module: Module) -> list[tuple[str, Module]]:
    """A module's children by name. One that has several names comes under each."""
    return _attributes(module, Module)


def child_slots(module: Module) -> dict[str, Any]:
    """A module's children by name, with those that are None."""
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, Module) or (value is None and module._vacant.get(name) == "Module")
    }


def own_parameters(module: Module) -> list[tuple[str, Parameter]]:
    """The parameters that are attributes of a module."""
    if not (module._buffer_names or module._lent):
        return _attributes(module, Parameter)
    tensors: list[Any] = _attributes(module, Tensor)
    return [each for each in tensors if _kind(module, *each) == "Parameter"]


def own_buffers(module: Module) -> list[tuple[str, Tensor]]:
    """The buffers that are attributes of a module."""
    return [each for each in _attributes(module, Tensor) if _kind(module, *each) == "Buffer"]


def own_state(module: Module) -> list[tuple[str, Tensor]]:
    """The tensors that a module itself saves: its parameters, and then its persistent buffers."""
    saved = [each for each in own_buffers(module) if _is_persistent(module, each[0])]
    return [*own_parameters(module), *saved]


def replace_tensor(module: Module, name: str, tensor: Tensor) -> None:
    """Put a tensor in the place of a parameter or a buffer, as the same kind of member."""
    old = vars(module)[name]
    if (run := dry.thread.run) is not None and has_data(old._array):
        run.undo.callback(replace_tensor, module, name, old)
    if _kind(module, name, old) == "Buffer":
        alike = tensor.immutable() if old._is_immutable else writable(tensor)
        _store(module, name, alike, "Buffer", _is_persistent(module, name))
    elif name in module._lent:
        _store(module, name, tensor, "Parameter")
    else:
        parameter = tensor if isinstance(tensor, Parameter) else Parameter(tensor, False)
        _store(module, name, parameter.requires_grad_(old.requires_grad), "Parameter")


class _Loans(threading.local):
    standing: tuple[tuple[Module, str, Tensor], ...] = ()


# What this thread is `lending`, for whoever must run a module again later as it runs now.
loans: Final = _Loans()


@contextmanager
def lending(module: Module, name: str, tensor: Tensor) -> Iterator[None]:
    """For a while, put any tensor in the place of a parameter or a buffer, and count it as one."""
    if _has_setter(module, name):
        raise TypeError(f"{type(module).__name__}.{name} is computed; replace what it comes from")
    attributes, touched = vars(module), {name, "_buffer_names", "_lent", "_vacant"}
    before = {each: attributes[each] for each in touched & attributes.keys()}
    kind = _kind(module, name, attributes.get(name))
    _note_kind(module, name, tensor, kind, _is_persistent(module, name))
    attributes[name], outer = tensor, loans.standing
    loans.standing = (*outer, (module, name, tensor))
    try:
        yield
    finally:
        loans.standing = outer
        for each in touched - before.keys():
            attributes.pop(each, None)
        attributes.update(before)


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


def _kind(module: Holder, name: str, value: object) -> Kind | None:
    """Which kind of member a value is under a name, if any."""
    if name in module._buffer_names and (value is None or isinstance(value, Tensor)):
        return "Buffer"
    if name in module._lent and isinstance(value, Tensor):
        return "Parameter"
    return module._vacant.get(name) if value is None else _own_kind(value)


def _own_kind(value: object) -> Kind | None:
    if isinstance(value, Module):
        return "Module"
    if isinstance(value, Parameter):
        return "Parameter"
    return "Buffer" if isinstance(value, Buffer) else None


def _is_persistent(module: Holder, name: str) -> bool:
    return module._buffer_names.get(name, getattr(vars(module).get(name), "persistent", True))


def _kind_once_assigned(module: Module, name: str, value: object) -> Kind | None:
    """The member that an assignment makes. One that would quietly drop state is refused."""
    is_awaited = name in module._buffer_names and name not in vars(module)
    if (own := _own_kind(value)) and not is_awaited:
        return own
    old = vars(module).get(name)
    kind = _kind(module, name, old)
    if value is None or (kind == "Buffer" and isinstance(value, Tensor)):
        return kind
    if kind == "Buffer" or (kind and old is not None):
        fix = "wrap it in nn.Parameter, or copy_ into the old one under tt.no_grad()"
        raise TypeError(_misfit(module, name, value, kind) + f"; {fix}" * isinstance(value, Tensor))
    # A setter decides for itself what to keep.
    if isinstance(value, _PLAIN_CONTAINERS) and not _has_setter(module, name):
        _refuse_hidden_members(module, name, value)
    return None


def _has_setter(module: Module, name: str) -> bool:
    return isinstance(getattr(type(module), name, None), property | Registry)


def _misfit(module: Holder, name: str, value: object, kind: Kind) -> str:
    member = f"{type(module).__name__}.{name}"
    return f"{member} is a {kind}, so it cannot be assigned a {type(value).__name__}"


def _assign_member(module: Module, name: str, value: Any, kind: Kind) -> None:
    """Assign through `register_parameter` or `register_buffer`, which may be overridden."""
    persistent = value.persistent if isinstance(value, Buffer) else _is_persistent(module, name)
    key = id(module), name
    if kind == "Module" or key in _being_assigned:  # an override may assign in its turn
        _store(module, name, value, kind, persistent)
        return
    _being_assigned.add(key)
    try:
        if kind == "Parameter":
            module.register_parameter(name, value)
        elif not persistent or _takes_persistent(module.register_buffer):
            module.register_buffer(name, value, persistent=persistent)
        else:
            module.register_buffer(name, value)
    finally:
        _being_assigned.discard(key)


def _takes_persistent(method: Any) -> bool:
    is_ours = getattr(method, "__func__", None) is Holder.register_buffer
    return is_ours or "persistent" in inspect.signature(method).parameters


def _register(
    module: Holder, name: str, value: object, kind: Kind, persistent: bool = True
) -> None:
    """Store a member, unless its name or its value will not do."""
    if not isinstance(name, str):
        raise TypeError(f"the name of a {kind} must be a string, got {name!r}")
    if not name or "." in name:
        raise KeyError(f"the name of a {kind} must be a string with no dots, got {name!r}")
    if value is not None and not isinstance(value, _TAKEN_AS[kind]):
        fix = "; wrap it in nn.Parameter" * (kind == "Parameter" and isinstance(value, Tensor))
        raise TypeError(_misfit(module, name, value, kind) + fix)
    if (id(module), name) not in _being_assigned:  # an assignment may replace anything
        old = getattr(module, name, None)
        if old is not None and (name not in vars(module) or _kind(module, name, old) != kind):
            raise KeyError(f"{type(module).__name__} already has an attribute {name!r}")
    _store(module, name, value, kind, persistent)


def _store(module: Holder, name: str, value: object, kind: Kind, persistent: bool = True) -> None:
    attributes = vars(module)
    if name in attributes and _kind(module, name, attributes[name]) != kind:
        del attributes[name]  # members are ordered by when they became members
    object.__setattr__(module, name, value)
    _note_kind(module, name, value, kind, persistent)


def _note_kind(
    module: Holder, name: str, value: object, kind: Kind | None, persistent: bool = True
) -> None:
    """Note what a name is for, where its value does not show that."""
    _note(module, "_buffer_names", name, bool(persistent) if kind == "Buffer" else None)
    _note(module, "_vacant", name, kind if value is None and kind != "Buffer" else None)
    is_lent = kind == "Parameter" and not isinstance(value, Parameter | None)
    if is_lent != (name in module._lent):
        vars(module)["_lent"] = module._lent ^ {name}


def _note(module: Holder, table: str, name: str, entry: object) -> None:
    """Set or drop an entry in a copy of a table, which the class or a `copy.copy` may share."""
    entries = getattr(module, table)
    if entries.get(name) != entry:
        vars(module)[table] = {k: v for k, v in {**entries, name: entry}.items() if v is not None}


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
    form = "Dict" if isinstance(container, dict) else "List"
    if issubclass(kind, Parameter):
        return "parameters", f"Parameter{form}"
    return "modules", f"Module{form}"


def _registered(module: Module) -> set[int]:
    """The ids of the modules and parameters beneath one. A plain list of these loses nothing."""
    found, pending = {id(module)}, [module]
    while pending:
        for value in vars(pending.pop()).values():
            if isinstance(value, Module | Parameter) and id(value) not in found:
                found.add(id(value))
                pending += [value] if isinstance(value, Module) else []
    return found

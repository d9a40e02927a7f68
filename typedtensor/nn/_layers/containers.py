"""Modules that hold other modules."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, cast, overload

from typing_extensions import TypeVar

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Options
from typedtensor.nn._members import child_slots
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter


class _Child(Protocol):
    """A Module, or an `nn.Layer`, which is one at run time."""

    def parameters(self) -> Iterator[Parameter]: ...


M = TypeVar("M", bound=_Child | None, default=Any)
_Other = TypeVar("_Other", bound=_Child | None)
_Item = TypeVar("_Item")


def _described(item: object) -> str:
    if isinstance(item, type):
        return f"the class {item.__name__}; make one with {item.__name__}(...)"
    return type(item).__name__ + "; unpack it with *" * isinstance(item, list | tuple | Iterator)


def _module_or_none(container: Module, item: object) -> Module | None:
    if item is not None and not isinstance(item, Module):
        raise TypeError(f"{type(container).__name__} needs a Module, got {_described(item)}")
    return item


class Listed(Module, Generic[_Item]):
    """A list whose items are attributes, named by their positions."""

    _never_used: ClassVar = dict.fromkeys(
        ("_get_item_by_idx", "_get_abs_string_index"), "override __getitem__ instead"
    )

    def _slots(self) -> dict[str, Any]:
        """The items by name."""
        return child_slots(self)

    def _checked(self, item: object) -> Any:
        """What the list is to hold for an item."""
        return _module_or_none(self, item)

    def _items(self) -> list[Any]:
        return list(self._slots().values())

    def _add(self, items: Iterable[object]) -> None:
        position = len(self._slots())
        for item in [self._checked(each) for each in items]:
            while str(position) in vars(self):  # a slice of a Sequential keeps its names
                position += 1
            self.add_module(str(position), item)

    def _slice_class(self, base: type) -> Any:
        """A slice keeps a subclass, unless all that it changes is how the list is first filled."""
        cls = type(self)
        own = {name for each in cls.__mro__[: cls.__mro__.index(base)] for name in vars(each)}
        return base if "__init__" in own and not own & {"forward", "__call__"} else cls

    def _name_at(self, index: int) -> str:
        names = list(self._slots())
        if not -len(names) <= operator.index(index) < len(names):
            raise IndexError(f"{type(self).__name__} has {len(names)} items, and no item {index}")
        return names[index]

    def _refill(self, items: list[Any]) -> None:
        self._modules = {str(position): item for position, item in enumerate(items)}

    def __len__(self) -> int:
        return len(self._slots())

    def __iter__(self) -> Iterator[_Item]:
        return iter(self._slots().values())

    def __setitem__(self, index: int, item: _Item) -> None:
        setattr(self, self._name_at(index), self._checked(item))

    def __delitem__(self, index: int | slice) -> None:
        items = self._items()
        del items[index]
        self._refill(items)

    def append(self, module: _Item) -> Self:
        """Add an item at the end."""
        self._add([module])
        return self

    def extend(self, items: Iterable[_Item], /) -> Self:
        """Add items at the end."""
        for item in [self._checked(each) for each in items]:
            self.append(item)
        return self

    def __iadd__(self, items: Iterable[_Item]) -> Self:
        return self.extend(items)

    def insert(self, index: int, module: _Item) -> Self:
        """Add an item before the one at `index`."""
        items = self._items()
        items.insert(index, self._checked(module))
        self._refill(items)
        return self

    @overload
    def pop(self, key: int = -1) -> _Item: ...
    @overload
    def pop(self, key: slice) -> Any: ...
    def pop(self, key: int | slice = -1) -> Any:
        """Take out the item at a position, or a slice of them."""
        taken = cast("Any", self)[key]
        del self[key]
        return taken


class Sequential(Listed[Any], Generic[Options]):
    """Modules that run one after another. A dict gives them names, in place of positions."""

    @overload
    def __init__(self, *modules: _Child) -> None: ...
    @overload
    def __init__(self, modules: Mapping[str, _Child], /) -> None: ...
    def __init__(self, *modules: Any) -> None:
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, self._checked(module))
        else:
            self._add(modules)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Sequential: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._slice_class(Sequential)(OrderedDict(list(self._slots().items())[index]))
        return getattr(self, self._name_at(index))

    def __add__(self, other: Sequential) -> Sequential:
        return Sequential(*self, *other) if isinstance(other, Sequential) else NotImplemented

    def __mul__(self, times: int) -> Sequential:
        return Sequential(*self._repeated(times))

    __rmul__ = __mul__

    def __imul__(self, times: int) -> Self:
        return self.extend(self._repeated(times)[len(self) :])

    def _repeated(self, times: int) -> list[Any]:
        if operator.index(times) < 1:
            raise ValueError(f"a Sequential can be repeated 1 or more times, not {times}")
        return self._items() * times

    if TYPE_CHECKING:  # modules that were given names are attributes too

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, module: Module) -> None: ...

    def forward(self, input: Tensor) -> Tensor:
        """Pass the input through every module."""
        for module in self:
            input = module(input)
        return input


class ModuleList(Listed[M]):
    """A list of modules that registers them. An item may be None."""

    def __init__(self, modules: Iterable[M] | None = None) -> None:
        if modules is not None:
            self.extend(modules)

    def extend(self, items: Iterable[M], /) -> Self:
        """Add modules at the end."""
        self._add(items)
        return self

    @overload
    def __getitem__(self, index: int) -> M: ...
    @overload
    def __getitem__(self, index: slice) -> ModuleList[M]: ...
    def __getitem__(self, index: int | slice) -> M | ModuleList[M]:
        if isinstance(index, slice):
            return cast("ModuleList[M]", self._slice_class(ModuleList)(self._items()[index]))
        return cast("M", getattr(self, self._name_at(index)))

    def __add__(self, other: Iterable[_Other]) -> ModuleList[M | _Other]:
        return ModuleList([*self, *other])

    def _child_lines(self) -> list[str]:
        """Neighbours that look alike share a line."""
        lines = []
        for text, run in groupby(self._slots().items(), lambda entry: repr(entry[1])):
            names = [name for name, _ in run]
            several = f"({names[0]}-{names[-1]}): {len(names)} x {text}"
            lines.append(several if len(names) > 1 else f"({names[0]}): {text}")
        return lines


class ModuleDict(Module, Generic[M, Options]):
    """A dict of modules that registers them, in the order given. A value may be None."""

    def __init__(self, modules: Mapping[str, M] | Iterable[tuple[str, M]] | None = None) -> None:
        self.update(() if modules is None else modules)

    def _as_dict(self) -> dict[str, M]:
        return child_slots(self)

    def __getitem__(self, key: str) -> M:
        return self._as_dict()[key]

    if TYPE_CHECKING:  # the modules are attributes too

        def __getattr__(self, key: str) -> Any: ...

        def __setattr__(self, key: str, module: M) -> None: ...

    def __setitem__(self, key: str, module: M) -> None:
        self.add_module(key, _module_or_none(self, module))

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def __len__(self) -> int:
        return len(self._as_dict())

    def __iter__(self) -> Iterator[str]:
        return iter(self._as_dict())

    def __contains__(self, key: object) -> bool:
        return key in self._as_dict()

    def keys(self) -> KeysView[str]:
        """The names."""
        return self._as_dict().keys()

    def values(self) -> ValuesView[M]:
        """The modules."""
        return self._as_dict().values()

    def items(self) -> ItemsView[str, M]:
        """Each name with its module."""
        return self._as_dict().items()

    def update(self, modules: Mapping[str, M] | Iterable[tuple[str, M]]) -> None:
        """Add modules, or replace those of the same names."""
        for key, module in dict(modules).items():
            self[key] = module

    def clear(self) -> None:
        """Take out every module."""
        self._modules.clear()

    def pop(self, key: str) -> M:
        """Take out a module."""
        module = self[key]
        del self[key]
        return module

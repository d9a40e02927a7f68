"""Modules that hold other modules, or parameters."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, cast, overload

from typing_extensions import TypeVar

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options, S
from typedtensor.nn._members import own_children
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter


class _Child(Protocol):
    """A Module, or an `nn.Layer`, which is one at run time."""

    def parameters(self) -> Iterator[Parameter]: ...


M = TypeVar("M", bound=_Child, default=Any)
_Item = TypeVar("_Item")


def _described(item: object) -> str:
    if isinstance(item, type):
        return f"the class {item.__name__}; make one with {item.__name__}(...)"
    return type(item).__name__ + "; unpack it with *" * isinstance(item, list | tuple | Iterator)


class _Listed(Module, Generic[_Item]):
    """A list whose items are attributes, named by their positions."""

    _kind: ClassVar[type] = Module
    _never_used: ClassVar = dict.fromkeys(
        ("_get_item_by_idx", "_get_abs_string_index"), "override __getitem__ instead"
    )

    def _entries(self) -> list[tuple[str, Any]]:
        return [entry for entry in vars(self).items() if isinstance(entry[1], self._kind)]

    def _items(self) -> list[Any]:
        return [item for item in vars(self).values() if isinstance(item, self._kind)]

    def _add(self, items: Iterable[object]) -> None:
        position = len(self._entries())
        for item in [self._checked(each) for each in items]:
            while str(position) in vars(self):  # a slice of a Sequential keeps its names
                position += 1
            self._place(str(position), item)

    def _place(self, name: str, item: Any) -> None:
        self.add_module(name, item)

    def _slice_class(self, base: type) -> Any:
        """A slice keeps a subclass, unless all that it changes is how the list is first filled."""
        cls = type(self)
        own = {name for each in cls.__mro__[: cls.__mro__.index(base)] for name in vars(each)}
        return base if "__init__" in own and not own & {"forward", "__call__"} else cls

    def _checked(self, item: object) -> object:
        if not isinstance(item, self._kind):
            kind = self._kind.__name__
            raise TypeError(f"{type(self).__name__} needs a {kind}, got {_described(item)}")
        return item

    def _entry(self, index: int) -> tuple[str, Any]:
        entries = self._entries()
        if not -len(entries) <= operator.index(index) < len(entries):
            raise IndexError(f"{type(self).__name__} has {len(entries)} items, and no item {index}")
        return entries[index]

    def _renumber(self, items: Iterable[object]) -> None:
        checked = [self._checked(item) for item in items]
        for name, _ in self._entries():
            delattr(self, name)
        for position, item in enumerate(checked):
            setattr(self, str(position), item)

    def __len__(self) -> int:
        return len(self._entries())

    def __iter__(self) -> Iterator[_Item]:
        return iter(self._items())

    def __setitem__(self, index: int, item: _Item) -> None:
        setattr(self, self._entry(index)[0], self._checked(item))

    def __delitem__(self, index: int | slice) -> None:
        items = self._items()
        del items[index]
        self._renumber(items)

    def append(self, item: _Item, /) -> Self:
        """Add an item at the end."""
        self._add([item])
        return self

    def extend(self, items: Iterable[_Item], /) -> Self:
        """Add items at the end."""
        for item in [self._checked(each) for each in items]:
            self.append(cast("_Item", item))
        return self

    def __iadd__(self, items: Iterable[_Item]) -> Self:
        return self.extend(items)

    def insert(self, index: int, item: _Item, /) -> Self:
        """Add an item before the one at `index`."""
        items = self._items()
        items.insert(index, item)
        self._renumber(items)
        return self

    def pop(self, index: int = -1, /) -> _Item:
        """Take out the item at `index`."""
        item: _Item = self._entry(index)[1]
        del self[index]
        return item


class Sequential(_Listed[Any], Generic[Options]):
    """Modules that run one after another. A dict gives them names, in place of positions."""

    @overload
    def __init__(self, *modules: _Child) -> None: ...
    @overload
    def __init__(self, modules: Mapping[str, _Child], /) -> None: ...
    def __init__(self, *modules: Any) -> None:
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, cast("Module", self._checked(module)))
        else:
            self._add(modules)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Sequential: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._slice_class(Sequential)(OrderedDict(self._entries()[index]))
        return self._entry(index)[1]

    if TYPE_CHECKING:  # modules that were given names are attributes too

        def __getattr__(self, name: str) -> Any: ...

    def forward(self, input: Tensor) -> Tensor:
        """Pass the input through every module."""
        for module in self:
            input = module(input)
        return input


class ModuleList(_Listed[M]):
    """A list of modules that registers them."""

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
        return cast("M", self._entry(index)[1])


class ParameterList(_Listed[Parameter[D, S]]):
    """A list of parameters that registers them. A plain tensor is made a parameter."""

    _kind = Parameter

    def __init__(self, values: Iterable[Tensor[D, S]] | None = None) -> None:
        self.extend(() if values is None else cast("Iterable[Parameter[D, S]]", values))

    def _place(self, name: str, item: Any) -> None:
        setattr(self, name, item)

    def _checked(self, item: object) -> object:
        plain = isinstance(item, Tensor) and not isinstance(item, Parameter)
        return Parameter(cast("Tensor", item)) if plain else super()._checked(item)

    @overload
    def __getitem__(self, index: int) -> Parameter[D, S]: ...
    @overload
    def __getitem__(self, index: slice) -> ParameterList[D, S]: ...
    def __getitem__(self, index: int | slice) -> Parameter[D, S] | ParameterList[D, S]:
        if isinstance(index, slice):
            sliced = self._slice_class(ParameterList)(self._items()[index])
            return cast("ParameterList[D, S]", sliced)
        return cast("Parameter[D, S]", self._entry(index)[1])

    def extra_repr(self) -> str:
        """The dtype and shape of each parameter."""
        return "\n".join(f"({name}): {p.dtype.name} {p.shape}" for name, p in self._entries())


class ModuleDict(Module, Generic[M, Options]):
    """A dict of modules that registers them. It keeps the order in which they were added."""

    def __init__(self, modules: Mapping[str, M] | Iterable[tuple[str, M]] | None = None) -> None:
        self.update(() if modules is None else modules)

    def _as_dict(self) -> dict[str, M]:
        return cast("dict[str, M]", dict(own_children(self)))

    def __getitem__(self, key: str) -> M:
        return self._as_dict()[key]

    if TYPE_CHECKING:  # the modules are attributes too

        def __getattr__(self, key: str) -> Any: ...

    def __setitem__(self, key: str, module: M) -> None:
        if not isinstance(module, Module):
            raise TypeError(f"{type(self).__name__} needs a Module, got {_described(module)}")
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        if key not in self._as_dict():
            raise KeyError(key)
        delattr(self, key)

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
        for key in self._as_dict():
            delattr(self, key)

    def pop(self, key: str) -> M:
        """Take out a module."""
        module = self[key]
        del self[key]
        return module

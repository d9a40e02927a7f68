"""The dicts in which PyTorch keeps a module's members and hooks, such as `_modules`.

They are private there, and yet models read and write them. Here each is a live view.
"""

from collections.abc import (
    Callable,
    ItemsView,
    Iterator,
    KeysView,
    Mapping,
    MutableMapping,
    ValuesView,
)
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar, overload

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Registry(Generic[_Key, _Value]):
    """Stands in a class for one such dict. Each function takes the module first."""

    read: Callable[[Any], dict[_Key, _Value]]
    write: Callable[[Any, _Key, _Value], object]
    erase: Callable[[Any, _Key], object]

    @overload
    def __get__(self, module: None, owner: type) -> Self: ...
    @overload
    def __get__(self, module: object, owner: type) -> "_View[_Key, _Value]": ...
    def __get__(self, module: object, owner: type) -> "Self | _View[_Key, _Value]":
        return self if module is None else _View(self, module)

    def __set__(self, module: object, entries: Mapping[_Key, _Value]) -> None:
        view, entries = _View(self, module), dict(entries.items())
        view.clear()
        view.update(entries)


class _View(MutableMapping[_Key, _Value]):
    def __init__(self, registry: Registry[_Key, _Value], module: object) -> None:
        self._registry, self._module = registry, module

    def copy(self) -> dict[_Key, _Value]:
        return self._registry.read(self._module)

    def __getitem__(self, key: _Key) -> _Value:
        return self.copy()[key]

    def __setitem__(self, key: _Key, value: _Value) -> None:
        self._registry.write(self._module, key, value)

    def __delitem__(self, key: _Key) -> None:
        if key not in self.copy():
            raise KeyError(key)
        self._registry.erase(self._module, key)

    def __iter__(self) -> Iterator[_Key]:
        return iter(self.copy())

    def __reversed__(self) -> Iterator[_Key]:
        return reversed(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def keys(self) -> KeysView[_Key]:
        return self.copy().keys()

    def values(self) -> ValuesView[_Value]:
        return self.copy().values()

    def items(self) -> ItemsView[_Key, _Value]:
        return self.copy().items()

    def popitem(self) -> tuple[_Key, _Value]:
        key, value = self.copy().popitem()  # the last, where a plain mapping gives the first
        del self[key]
        return key, value

    def __repr__(self) -> str:
        return repr(self.copy())

"""Modules that hold parameters. As in PyTorch, any other value is kept as an attribute."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator, KeysView, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar, cast, overload

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.nn._layers.containers import Listed
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter

_Default = TypeVar("_Default")
_Entries: TypeAlias = (
    "Mapping[str, Tensor[D, S]] | Iterable[tuple[str, Tensor[D, S]]] | ParameterDict[D, S]"
)


def _trainable(value: object) -> Any:
    is_plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(cast("Tensor", value)) if is_plain else value


def _listing(entries: Iterable[tuple[str, object]]) -> str:
    return "\n".join(
        f"({name}): {value.dtype.name} {value.shape}"
        if isinstance(value, Tensor)
        else f"({name}): {value!r}"
        for name, value in entries
        if not isinstance(value, Module)  # the repr shows children already
    )


class ParameterList(Listed[Parameter[D, S]]):
    """A list of parameters that registers them. A plain tensor is made a parameter."""

    _size = 0

    def __init__(self, values: Iterable[Tensor[D, S]] | None = None) -> None:
        if values is not None:
            self.extend(values)

    def _slots(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in map(str, range(self._size))}

    def _checked(self, item: object) -> Any:
        return _trainable(item)

    def _name_at(self, index: int) -> str:
        if not -self._size <= index < self._size:
            raise IndexError(f"{type(self).__name__} has {self._size} items, and no item {index}")
        return str(range(self._size)[index])

    def _refill(self, items: list[Any]) -> None:
        for position in range(self._size):
            delattr(self, str(position))
        self._size = len(items)
        for position, item in enumerate(items):
            setattr(self, str(position), item)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Parameter[D, S]]:
        return (self[position] for position in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Parameter[D, S]: ...
    @overload
    def __getitem__(self, index: slice) -> ParameterList[D, S]: ...
    def __getitem__(self, index: int | slice) -> Parameter[D, S] | ParameterList[D, S]:
        if isinstance(index, slice):
            sliced: ParameterList[D, S] = self._slice_class(ParameterList)()
            return sliced.extend(self[position] for position in range(len(self))[index])
        return cast("Parameter[D, S]", getattr(self, self._name_at(index)))

    def __setitem__(self, index: int, item: Tensor[D, S]) -> None:
        setattr(self, self._name_at(index), _trainable(item))

    def append(self, value: Tensor[D, S]) -> Self:
        """Add a parameter at the end."""
        self._size += 1
        try:
            self[self._size - 1] = value
        except BaseException:
            self._size -= 1
            raise
        return self

    def extend(self, values: Iterable[Tensor[D, S]]) -> Self:
        """Add parameters at the end."""
        if isinstance(values, Tensor):
            raise TypeError(f"{type(self).__name__} needs a list of tensors, got one tensor")
        for value in list(values):
            self.append(value)
        return self

    def __iadd__(self, values: Iterable[Tensor[D, S]]) -> Self:
        return self.extend(values)

    def extra_repr(self) -> str:
        """The dtype and shape of each parameter."""
        return _listing(self._slots().items())


class ParameterDict(Module, Generic[D, S]):
    """A dict of parameters that registers them. A plain tensor is made a parameter.

    The keys of a plain dict are added in sorted order. Pairs and an `OrderedDict` keep theirs.
    """

    _keys: Mapping[str, None] = MappingProxyType({})

    def __init__(self, parameters: _Entries[D, S] | None = None) -> None:
        if parameters is not None:
            self.update(parameters)

    def __getitem__(self, key: str) -> Parameter[D, S]:
        if key not in self._keys and key not in self._parameters:
            raise KeyError(key)
        return cast("Parameter[D, S]", getattr(self, key))

    if TYPE_CHECKING:  # the parameters are attributes too

        def __getattr__(self, key: str) -> Parameter[D, S]: ...

    def __setitem__(self, key: str, value: Tensor[D, S]) -> None:
        if not isinstance(key, str):
            raise TypeError(f"{type(self).__name__} needs a string as a key, got {key!r}")
        if key not in self._keys and key not in self._parameters and hasattr(self, key):
            raise KeyError(f"{type(self).__name__} already has an attribute {key!r}")
        setattr(self, key, _trainable(value))
        self._keys = {**self._keys, key: None}

    def __delitem__(self, key: str) -> None:
        if key not in self._keys:
            raise KeyError(key)
        delattr(self, key)
        self._keys = {each: None for each in self._keys if each != key}

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self._keys))

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __or__(self, other: _Entries[D, S]) -> ParameterDict[D, S]:
        return self.copy().__ior__(other)

    def __ror__(self, other: _Entries[D, S]) -> ParameterDict[D, S]:
        return ParameterDict(other).__ior__(self)

    def __ior__(self, other: _Entries[D, S]) -> Self:
        self.update(other)
        return self

    def keys(self) -> KeysView[str]:
        """The names."""
        return self._keys.keys()

    def values(self) -> list[Parameter[D, S]]:
        """The parameters."""
        return [self[key] for key in self._keys]

    def items(self) -> list[tuple[str, Parameter[D, S]]]:
        """Each name with its parameter."""
        return [(key, self[key]) for key in self._keys]

    @overload
    def get(self, key: str) -> Parameter[D, S] | None: ...
    @overload
    def get(self, key: str, default: _Default) -> Parameter[D, S] | _Default: ...
    def get(self, key: str, default: object = None) -> object:
        """The parameter under a key, or else the default."""
        return self[key] if key in self._keys else default

    @overload
    def setdefault(self, key: str, default: None = None) -> Parameter[D, S] | None: ...
    @overload
    def setdefault(self, key: str, default: Tensor[D, S]) -> Parameter[D, S]: ...
    def setdefault(self, key: str, default: Any = None) -> Parameter[D, S] | None:
        """The parameter under a key, which is given the default if it has none."""
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, parameters: _Entries[D, S]) -> None:
        """Add parameters, or replace those of the same names."""
        entries: dict[str, Any] = dict(parameters)
        is_unordered = isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict)
        for key in sorted(entries) if is_unordered else entries:
            self[key] = entries[key]

    def pop(self, key: str) -> Parameter[D, S]:
        """Take out a parameter."""
        parameter = self[key]
        del self[key]
        return parameter

    def popitem(self) -> tuple[str, Parameter[D, S]]:
        """Take out the last name with its parameter."""
        key, _ = dict(self._keys).popitem()
        return key, self.pop(key)

    def clear(self) -> None:
        """Take out every parameter."""
        for key in self._keys:
            del self[key]

    def copy(self) -> ParameterDict[D, S]:
        """Another dict of the same parameters."""
        return ParameterDict(self)

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        """A new dict with the same value under each key."""
        return ParameterDict((key, default) for key in keys)

    def extra_repr(self) -> str:
        """The dtype and shape of each parameter."""
        return _listing(self.items())

"""What a sampler keeps between draws, as values that can be saved.

A running `__iter__` cannot be saved or copied, and to draw its rest would hide later updates from
it. So a loop is resumed by putting the sampler back as it began, and drawing from it again.
"""

import copy
import inspect
import random
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Final

import numpy as np

from typedtensor._tensor.generator import Generator, default_generator
from typedtensor._tensor.tensor import Tensor
from typedtensor.data._plain_values import NotPlainError, copied, loaded, same, stored
from typedtensor.data._streams import listed_state

_GENERATORS: Final = (Generator, np.random.Generator, np.random.RandomState, random.Random)


class Journal:
    """How a loader's sampler has changed, since its first loop and within the latest."""

    def __init__(self) -> None:
        self._first: dict[str, Any] | None = None
        self._at_start: dict[str, Any] = {}
        self._objects: dict[str, object] = {}  # that its variables held at the start

    def open(self, sampler: object, dataset: object, changes: Mapping[str, Any] | None) -> None:
        """Note how a loop finds the sampler, after putting it back as a saved loop found it."""
        if self._first is None and changes is not None:
            self._first = _state_of(sampler, dataset)
        if changes is not None:
            _restore(sampler, loaded(changes["at_start"]), changes["replaced"])
        self._at_start = _state_of(sampler, dataset)
        self._first = self._at_start if self._first is None else self._first
        self._objects = {path: holder[name] for path, holder, name in _variables(sampler)}

    def changes(self, sampler: object, dataset: object, everything: bool) -> dict[str, Any]:
        """The generators, and the variables that have changed, at the loop's start and now."""
        now, at_start = _state_of(sampler, dataset), self._at_start
        objects = {path: holder[name] for path, holder, name in _variables(sampler)}
        changed = {*_differing(now, at_start), *_differing(now, self._first or {})}
        paths = [
            path
            for path in now
            if everything or path in changed or isinstance(objects[path], _GENERATORS)
        ]
        return {
            "at_start": stored({path: at_start[path] for path in paths if path in at_start}),
            "now": stored({path: now[path] for path in paths}),
            "replaced": [path for path in paths if objects[path] is not self._objects.get(path)],
        }


def bring_up_to_date(sampler: object, dataset: object, changes: Mapping[str, Any]) -> bool:
    """Give a sampler the state that it was saved with. Returns whether it had another."""
    saved = loaded(changes["now"])
    paths = _differing(saved, _state_of(sampler, dataset))
    _restore(sampler, {path: saved[path] for path in paths}, changes["replaced"])
    return bool(paths)


def _state_of(sampler: object, dataset: object) -> dict[str, Any]:
    state = {}
    for path, holder, name in _variables(sampler):
        if (value := holder[name]) is not dataset and value is not default_generator:
            with suppress(NotPlainError, RecursionError):
                state[path] = _place_of(value) if isinstance(value, _GENERATORS) else copied(value)
    return state


def _restore(sampler: object, state: Mapping[str, Any], replaced: Collection[str]) -> None:
    """In place where the saved run kept the object, as the program may share it."""
    variables = list(_variables(sampler))
    holders = Counter(id(holder[name]) for _, holder, name in variables)
    for path, holder, name in variables:
        if path in state:
            live = holder[name]
            if not isinstance(live, _GENERATORS) and (path in replaced or holders[id(live)] > 1):
                live = copy.deepcopy(live)
            holder[name] = _refilled(live, state[path])


def _differing(state: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    return [path for path in state if path not in other or not same(state[path], other[path])]


def _variables(
    sampler: object, outer: tuple[object, ...] = (), prefix: str = ""
) -> Iterator[tuple[str, dict[str, Any], str]]:
    """The attributes of a sampler and of those in it, and the generators that `__iter__` names."""
    attributes, outer = getattr(sampler, "__dict__", {}), (*outer, sampler)
    for name, value in list(attributes.items()):
        if not isinstance(value, Iterable) or hasattr(value, "__getitem__") or type(value) is set:
            yield prefix + name, attributes, name
        elif not any(value is each for each in outer):
            yield from _variables(value, outer, f"{prefix}{name}.")
    if inspect.isfunction(method := getattr(type(sampler), "__iter__", None)):
        variables = dict(method.__globals__)
        for name, cell in zip(method.__code__.co_freevars, method.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                variables[name] = cell.cell_contents
        for name in (*method.__code__.co_names, *method.__code__.co_freevars):
            value = variables.get(name)
            if isinstance(value, _GENERATORS):
                yield f"{prefix}__iter__.{name}", {name: value}, name


def _place_of(generator: Any) -> Any:
    if isinstance(generator, random.SystemRandom):
        raise NotPlainError
    if isinstance(generator, Generator):
        return generator.get_state()
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return listed_state(generator.get_state(legacy=False))
    return listed_state(generator.bit_generator.state)


def _refilled(live: Any, saved: Any) -> Any:
    if isinstance(live, Generator | np.random.RandomState):
        live.set_state(saved)
    elif isinstance(live, random.Random):
        live.setstate(saved)
    elif isinstance(live, np.random.Generator):
        live.bit_generator.state = saved
    elif isinstance(live, list | deque) and isinstance(saved, list):
        live.clear()
        live.extend(saved)
    elif isinstance(live, set) and isinstance(saved, set):
        live.clear()
        live.update(saved)
    elif isinstance(live, dict) and isinstance(saved, dict):
        earlier = dict(live)
        live.clear()
        for key, item in saved.items():
            inner = earlier.get(key)  # which may be a defaultdict
            live[key] = _refilled(copy.copy(inner), item) if isinstance(inner, dict) else item
    elif _is_vector(live) and _is_vector(saved):
        if (live.shape, live.dtype) != (saved.shape, saved.dtype):
            return saved.to(live.device) if isinstance(live, Tensor) else saved
        (live.detach() if isinstance(live, Tensor) else live)[...] = saved
    else:
        return saved
    return live


def _is_vector(value: object) -> bool:
    return isinstance(value, Tensor | np.ndarray)

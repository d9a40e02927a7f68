"""Where the plugin finds the rule for an op or a layer, by its public name."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias, TypeVar, dataclass_transform

from typedtensor import _rules

Rule: TypeAlias = Callable[..., object]
_RuleT = TypeVar("_RuleT", bound=Rule)
_LayerT = TypeVar("_LayerT", bound=type[Any])

OPS: dict[str, Rule] = {}
LAYERS: dict[str, type[Any]] = {}


def rule(*ops: str) -> Callable[[_RuleT], _RuleT]:
    """Make a function the rule for the ops named, or else for the op that has its name.

    Outside `_tensor` and `nn`, a name starts with its package, as in "vision.make_grid".
    """

    def register(function: _RuleT) -> _RuleT:
        for name in ops or (function.__name__,):
            if OPS.setdefault(name, function) is not function:
                raise ValueError(f"{name} has two rules")
        return function

    return register


@dataclass_transform(kw_only_default=True, frozen_default=True)
def layer(cls: _LayerT) -> _LayerT:
    """Make a class the rule for the layer that has its name.

    Its fields are those arguments of the layer's constructor that types depend on, and
    `__post_init__` may check them. They fill the layer's type parameters in order, and
    `Options` takes all that are left. Its `forward` is the rule for a call. A subclass serves
    another layer with the same fields.
    """
    LAYERS[cls.__name__] = dataclass(frozen=True, kw_only=True)(cls)
    return cls


@cache
def load_all() -> tuple[str, ...]:
    """Import every rule, and return the source files that they came from."""
    found = pkgutil.walk_packages(_rules.__path__, f"{_rules.__name__}.")
    return tuple(inspect.getfile(importlib.import_module(module.name)) for module in found)

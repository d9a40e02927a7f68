"""Where the plugin finds the rule for a layer, by its public name."""

from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

_LayerT = TypeVar("_LayerT", bound=type[Any])

LAYERS: dict[str, type[Any]] = {}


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

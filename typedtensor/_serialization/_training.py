"""Checkpoints from which training goes on exactly as if it had not stopped."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final, Protocol, TypeAlias

from typedtensor._serialization._values import File, load, name_of, save
from typedtensor._tensor.generator import Generator
from typedtensor._tensor.tensor import Tensor

if TYPE_CHECKING:
    from typedtensor.nn import Module
    from typedtensor.optim import Optimizer

_OWN_KEY: Final = "__training__"


class Stateful(Protocol):
    """A module, an optimizer, an `Ema`, a `DataLoader`, or anything else with these methods."""

    def state_dict(self) -> Mapping[str, Any]:
        """What is to be saved."""

    def load_state_dict(self, state_dict: Any, /) -> object:
        """Take on what was saved, or raise and change nothing."""


Part: TypeAlias = Stateful | Generator | dict[Any, Any] | list[Any]


def save_training(
    f: File,
    model: Module,
    optimizer: Optimizer | None = None,
    *,
    step: int = 0,
    **parts: Part | None,
) -> None:
    """Save a model, its optimizer, the step, the random state and any other parts, atomically.

    Name the other parts as you like, such as `loader=loader, ema=ema, losses=losses`. Each is
    something with a `state_dict`, a `Generator`, or a list or dict of what `save` takes.
    """
    from typedtensor._serialization import _random_state

    present = _present(model, optimizer, parts)
    kinds = {name: _kind(name, part) for name, part in present.items()}
    own = {"step": operator.index(step), _OWN_KEY: {"kinds": kinds, "random": _random_state.get()}}
    save({name: _state(part) for name, part in present.items()} | own, f)


def load_training(
    f: File,
    model: Module,
    optimizer: Optimizer | None = None,
    *,
    strict: bool = True,
    **parts: Part | None,
) -> int:
    """Restore in place all that `save_training` saved, and return the step.

    Pass the parts under the names that they were saved by; `strict=False` lets you leave some out.
    Each stays on its device. If any does not fit, none changes.
    """
    from typedtensor._serialization import _random_state

    present = _present(model, optimizer, parts)
    saved = load(f, map_location="cpu")
    if mismatch := _mismatch(saved, present, strict):
        raise ValueError(f"cannot resume from {name_of(f)}: {mismatch}")
    random_state, earlier = _random_state.get(), list[tuple[Part, Any]]()
    try:
        _random_state.put(saved[_OWN_KEY]["random"])
        for name, part in present.items():
            if name != "model":
                earlier.append((part, _copied(_state(part))))
                _restore(part, saved[name])
        model.load_state_dict(saved["model"])  # last, so that it needs no copy to fall back on
    except BaseException:
        _random_state.put(random_state)
        for part, state in reversed(earlier):
            _restore(part, state)
        raise
    return operator.index(saved["step"])


def _present(
    model: Module, optimizer: Optimizer | None, parts: Mapping[str, Part | None]
) -> dict[str, Part]:
    if not hasattr(model, "named_parameters"):
        raise TypeError(
            f"expected a file and then a model, got {type(model).__name__} as the model"
        )
    if reserved := parts.keys() & {"step", "strict", _OWN_KEY}:
        raise TypeError(f"{reserved.pop()!r} cannot name a part of a checkpoint")
    named: dict[str, Part | None] = {"model": model, "optimizer": optimizer, **parts}
    return {name: part for name, part in named.items() if part is not None}


def _kind(name: str, part: Part) -> str:
    """What a part must also be when it is loaded."""
    if hasattr(part, "param_groups"):  # some optimizers' states look alike and mean other things
        inner = getattr(part, "inner", None)
        return type(part).__name__ + ("" if inner is None else f"({_kind(name, inner)})")
    if hasattr(part, "state_dict") and hasattr(part, "load_state_dict"):
        return "state_dict"
    for kind in (Generator, dict, list):
        if isinstance(part, kind):
            return kind.__name__
    raise TypeError(f"cannot restore the {type(part).__name__} {name} in place; put it in a dict")


def _mismatch(saved: Any, present: Mapping[str, Part], strict: bool) -> str | None:
    if not isinstance(saved, dict) or _OWN_KEY not in saved:
        return "save_training did not write it; read it with tt.load"
    kinds = saved[_OWN_KEY]["kinds"]
    for name, part in present.items():
        if name not in kinds:
            return f"it has no {name}, only {', '.join(kinds)}"
        if kinds[name] != _kind(name, part):
            return f"its {name} is {kinds[name]}, and this one is {_kind(name, part)}"
    if strict and (left_out := [name for name in kinds if name not in present]):
        return f"it also has {', '.join(left_out)}; pass every part, or strict=False"
    return None


def _state(part: Part) -> Any:
    if isinstance(part, Generator):
        return part.get_state()
    return part if isinstance(part, dict | list) else part.state_dict()


def _restore(part: Part, state: Any) -> None:
    if isinstance(part, Generator):
        part.set_state(state)
    elif isinstance(part, list):
        part[:] = state
    elif isinstance(part, dict):
        part.clear()
        part.update(state)
    else:
        part.load_state_dict(state)


def _copied(state: Any) -> Any:
    """A state that loading another into its owner will not change."""
    if isinstance(state, Tensor):
        return state.detach().clone()
    if isinstance(state, Mapping):
        return {key: _copied(value) for key, value in state.items()}
    return list(map(_copied, state)) if isinstance(state, list) else state

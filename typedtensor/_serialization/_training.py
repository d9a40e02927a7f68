"""Checkpoints from which training goes on exactly as if it had not stopped."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final

from typedtensor._serialization._parts import Part, Restoration, borrowers, is_stateful, state_of
from typedtensor._serialization._values import Source, Target, load, name_of, save
from typedtensor._tensor.generator import Generator
from typedtensor._tensor.tensor import Tensor

if TYPE_CHECKING:
    from typedtensor.nn import Module
    from typedtensor.optim import Optimizer

OWN_KEY: Final = "__training__"


def save_training(
    f: Target,
    model: Module,
    optimizer: Optimizer | None = None,
    *,
    step: int = 0,
    **parts: Part | None,
) -> None:
    """Save a model, its optimizer, the step, the random state and any other parts, atomically.

    Name the other parts as you like, such as `loader=loader, ema=ema, losses=losses`. Each is
    something with a `state_dict`, a `Generator`, a tensor, or a list or dict of those and of
    plain values.
    """
    from typedtensor._serialization import _random_state

    present = _present(model, optimizer, parts)
    kinds = {name: _kind(name, part) for name, part in present.items()}
    states = {name: state_of(part) for name, part in present.items()}
    own = {"kinds": kinds, "random": _random_state.get(), "borrowers": borrowers(present, states)}
    save(states | {"step": operator.index(step), OWN_KEY: own}, f)


def load_training(
    f: Source,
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
    from_gpu = set[Tensor]()

    def on_cpu(tensor: Tensor, saved_from: str) -> Tensor:
        # The GPU that saved it may be another process's, or have no room for a second copy.
        if saved_from != "cpu":
            from_gpu.add(tensor)
        return tensor

    saved = load(f, map_location=on_cpu)
    home = next((parameter.device for parameter in model.parameters()), "cpu")
    restoration = Restoration(lambda tensor: tensor.to(home) if tensor in from_gpu else tensor)
    mismatch = _mismatch(saved, present, strict) or restoration.plan(
        present, saved, saved[OWN_KEY].get("borrowers", ())
    )
    if mismatch:
        raise ValueError(f"cannot resume from {name_of(f)}: {mismatch}")
    random_state = _random_state.get()
    try:
        _random_state.put(saved[OWN_KEY]["random"])
        restoration.carry_out()
    except BaseException:
        _random_state.put(random_state)
        raise
    return operator.index(saved["step"])


def _present(
    model: Module, optimizer: Optimizer | None, parts: Mapping[str, Part | None]
) -> dict[str, Part]:
    if not hasattr(model, "named_parameters"):
        raise TypeError(
            f"expected a file and then a model, got {type(model).__name__} as the model"
        )
    if reserved := parts.keys() & {"step", "strict", OWN_KEY}:
        raise TypeError(f"{reserved.pop()!r} cannot name a part of a checkpoint")
    named: dict[str, Part | None] = {"model": model, "optimizer": optimizer, **parts}
    return {name: part for name, part in named.items() if part is not None}


def _kind(name: str, part: Part) -> str:
    """What a part must also be when it is loaded."""
    if hasattr(part, "param_groups"):  # some optimizers' states look alike and mean other things
        inner = getattr(part, "inner", None)
        return type(part).__name__ + ("" if inner is None else f"({_kind(name, inner)})")
    if is_stateful(part):
        return "state_dict"
    for kind in (Generator, Tensor, dict, list):
        if isinstance(part, kind):
            return kind.__name__
    raise TypeError(f"cannot restore the {type(part).__name__} {name} in place; put it in a dict")


def _mismatch(saved: Any, present: Mapping[str, Part], strict: bool) -> str | None:
    if not isinstance(saved, dict) or OWN_KEY not in saved:
        return "save_training did not write it; read it with tt.load"
    kinds = saved[OWN_KEY]["kinds"]
    for name, part in present.items():
        if name not in kinds:
            return f"it has no {name}, only {', '.join(kinds)}"
        if kinds[name] != _kind(name, part):
            return f"its {name} is {kinds[name]}, and this one is {_kind(name, part)}"
    if strict and (left_out := [name for name in kinds if name not in present]):
        return f"it also has {', '.join(left_out)}; pass every part, or strict=False"
    return None

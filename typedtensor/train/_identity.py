"""Telling a run that is started again from another run in the same place."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sized
from typing import Any, Final

from typedtensor._tensor.generator import ARBITRARY_SEED, initial_seed
from typedtensor._tensor.tensor import Tensor
from typedtensor.data import DataLoader
from typedtensor.nn import Module
from typedtensor.optim import Optimizer

EMA_DECAY: Final = "the Ema's decay"
_SEED: Final = "the seed"
_WEIGHTS: Final = "the hash of the starting weights"
_IS_SEEDED: Final = "is seeded"
_SAMPLED_WEIGHTS: Final = 64  # from each parameter


def described(
    model: Module, optimizer: Optimizer, loader: object, settings: Mapping[str, object]
) -> dict[str, Any]:
    """What decides the course of a run that is about to start, as text by name."""
    layout = [(name, each.dtype.name, *each.shape) for name, each in model.named_parameters()]
    facts = {
        "the model": f"{type(model).__name__} with layout {_hashed(layout)}",
        "the optimizer": type(optimizer).__name__,
        **{
            option_name(number, key): value
            for number, group in enumerate(optimizer.param_groups)
            for key, value in options_of(group).items()
        },
        **_data(loader),
        **settings,
        _SEED: initial_seed(),
        _WEIGHTS: _hashed(map(_sampled, model.parameters())),
    }
    texts: dict[str, Any] = {name: _shown(value) for name, value in facts.items()}
    return texts | {_IS_SEEDED: initial_seed() != ARBITRARY_SEED}


def differences(saved: Mapping[str, Any], present: Mapping[str, Any]) -> dict[str, str]:
    """Each fact in which two descriptions differ, with a clause that says how."""
    ignored = {_IS_SEEDED}
    if not saved[_IS_SEEDED]:  # no two starts of such a script are alike
        ignored |= {_WEIGHTS} if present[_IS_SEEDED] else {_WEIGHTS, _SEED}
    return {
        name: f"{name} was {saved.get(name, 'absent')}, and is {present.get(name, 'absent')}"
        for name in {**present, **saved}
        if name not in ignored and saved.get(name) != present.get(name)
    }


def options_of(group: Mapping[str, Any]) -> dict[str, Any]:
    """The options of an optimizer's group."""
    return {key: value for key, value in group.items() if key not in ("params", "param_names")}


def option_name(group: int, key: str) -> str:
    """What a description calls an option of the optimizer."""
    return f"{key} of group {group}" if group else key


def _data(loader: object) -> dict[str, object]:
    if isinstance(loader, DataLoader):
        samples = len(loader.dataset) if isinstance(loader.dataset, Sized) else None
        options = {name: getattr(loader, name) for name in ("batch_size", "shuffle", "drop_last")}
        return {"the number of samples": samples, **options}
    return {"the number of batches": len(loader) if isinstance(loader, list | tuple) else None}


def _sampled(parameter: Tensor) -> list[str]:
    values = parameter.detach().flatten()[:_SAMPLED_WEIGHTS].tolist()
    return [f"{value:.2f}" for value in values]  # roughly, as another machine may round otherwise


def _hashed(values: Iterable[object]) -> str:
    return hashlib.blake2b(ascii(list(values)).encode(), digest_size=4).hexdigest()


def _shown(value: object) -> str:
    """A value in words that are the same in each process."""
    if isinstance(value, set | frozenset):
        value = sorted(map(_shown, value))
    return value if isinstance(value, str) else re.sub(r" at 0x\w+", "", repr(value))

"""One checkpoint for a whole job. Only rank 0 touches the file."""

import io
import os
from collections.abc import Callable, Mapping
from typing import Any, Final, TypeVar

import numpy as np

from typedtensor._serialization import _training, _values
from typedtensor._serialization._parts import Part
from typedtensor._tensor.base import wrap
from typedtensor._tensor.tensor import Tensor
from typedtensor.distributed._job import current_group
from typedtensor.distributed._parallel import DistributedDataParallel
from typedtensor.nn import Module
from typedtensor.optim import Ema, Optimizer

_Result = TypeVar("_Result")

RANKS: Final = "ranks"


def save_training(
    f: str | os.PathLike[str],
    model: Module,
    optimizer: Optimizer | None = None,
    *,
    step: int = 0,
    **parts: Part | None,
) -> None:
    """`tt.save_training` for a job. Every rank calls it, and rank 0 writes one file, atomically.

    Models, optimizers and `Ema`s are saved once, from rank 0. The random state and the other parts,
    such as a loader, are saved for each rank. If saving fails, every rank raises.
    """
    save_job(f, model, optimizer, step, *common_and_own(parts))


def save_job(
    f: str | os.PathLike[str],
    model: Module,
    optimizer: Optimizer | None,
    step: int,
    common: Mapping[str, Any],
    own: dict[str, Part],
) -> None:
    """Save rank 0's `common` parts, and each rank's `own`."""
    group, doing = current_group(), "in save_training"
    state = everywhere(doing, lambda: _packed(model, own))
    with group.together(doing, [f"step {step}", *sorted([*common, *own])]):
        ranks = _Ranks(model, own, dict(enumerate(group.gathered(state))))

    def write() -> None:
        if group.rank == 0:
            bare = unwrapped(model)
            _training.save_training(f, bare, optimizer, step=step, **common, ranks=ranks)

    everywhere(doing, write)


def load_training(
    f: str | os.PathLike[str],
    model: Module,
    optimizer: Optimizer | None = None,
    *,
    strict: bool = True,
    **parts: Part | None,
) -> int:
    """Restore what `save_training` saved, each rank's own state included, and return the step.

    Every rank calls it. Rank 0 reads the file, so the others need not see it. If loading fails,
    every rank raises; with no file, a FileNotFoundError. The job must have as many ranks as it had.
    """
    group, doing = current_group(), "in load_training"
    common, own = common_and_own(parts)
    data = everywhere(doing, lambda: np.fromfile(f, np.uint8) if group.rank == 0 else None)
    with group.together(doing):
        size = group.gathered(0 if data is None else data.size)[0]
        data = np.empty(size, np.uint8) if data is None else data
        group.broadcast(data, 0)
    file = _Named(data.data, os.fspath(f))
    del data

    def read() -> int:
        # Taken now to fall back on, as loading starts by replacing the random state.
        earlier = dict.fromkeys(range(group.size), _packed(model, own))
        ranks = _Ranks(model, own, earlier, strict, file.name)
        bare = unwrapped(model)
        return _training.load_training(file, bare, optimizer, strict=strict, **common, ranks=ranks)

    return everywhere(doing, read)


def first_ranks_own(saved: Mapping[str, Any]) -> Any:
    """The checkpoint, within a job's, of what was rank 0's own."""
    return _values.load(io.BytesIO(saved[RANKS]["0"]._array.tobytes()), map_location="cpu")


class _Named(io.BytesIO):
    """Bytes that errors call by the name of the file that they came from."""

    def __init__(self, data: bytes | memoryview, name: str) -> None:
        super().__init__(data)
        self.name = name


class _Ranks:
    """The part of a checkpoint that holds, for each rank, a checkpoint of what is its own."""

    def __init__(
        self,
        model: Module,
        own: dict[str, Part],
        states: dict[int, Tensor],
        strict: bool = True,
        name: str = "",
    ) -> None:
        self._model, self._own, self._states = model, own, states
        self._strict, self._name = strict, name

    def state_dict(self) -> dict[str, Tensor]:
        """The state of each rank."""
        return {str(rank): state for rank, state in self._states.items()}

    def load_state_dict(self, states: Mapping[str, Tensor], /) -> None:
        """Take on this rank's state."""
        group = current_group()
        if len(states) != group.size:
            raise ValueError(
                f"cannot resume from {self._name}: it is from a job of size {len(states)}, and "
                f"this one has size {group.size}; to go on without the ranks' loaders and random "
                "state, call tt.load_training(path, model.module, optimizer, strict=False)"
            )
        file = _Named(states[str(group.rank)]._array.tobytes(), self._name)
        _training.load_training(file, _Unsaved(self._model), None, strict=self._strict, **self._own)


class _Unsaved(Module):
    """A model with no state: it shows a rank's own parts its device, and the memory that it has."""

    def __init__(self, model: Module) -> None:
        super().__init__()
        self.model = model

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Nothing."""
        return {}

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Change nothing."""


def _packed(model: Module, own: Mapping[str, Part]) -> Tensor:
    file = io.BytesIO()
    _training.save_training(file, _Unsaved(model), None, step=0, **own)
    return wrap(np.frombuffer(file.getbuffer(), np.uint8))


def unwrapped(model: Module) -> Module:
    """A model without its `DistributedDataParallel`."""
    return model.module if isinstance(model, DistributedDataParallel) else model


def common_and_own(parts: Mapping[str, Part | None]) -> tuple[dict[str, Part], dict[str, Part]]:
    """The parts that all ranks have in common, and those that are this rank's own."""
    if RANKS in parts:
        raise TypeError(f"{RANKS!r} cannot name a part of a checkpoint")
    common, own = dict[str, Part](), dict[str, Part]()
    for name, part in parts.items():
        if isinstance(part, Module):
            common[name] = unwrapped(part)
        elif part is not None:
            (common if isinstance(part, Optimizer | Ema) else own)[name] = part
    return common, own


def everywhere(doing: str, action: Callable[[], _Result]) -> _Result:
    """Run an action on each rank, and raise on all of them if it raised on any."""
    group = current_group()
    try:
        result = action()
    except Exception as error:
        is_portable = type(error).__module__ == "builtins"
        with group.together(doing):
            group.gathered(error if is_portable else RuntimeError(repr(error)))
        raise
    with group.together(doing):
        errors: list[Exception | None] = group.gathered(None)
    for rank, theirs in enumerate(errors):
        if theirs is not None:
            theirs.add_note(f"on rank {rank}")
            raise theirs
    return result

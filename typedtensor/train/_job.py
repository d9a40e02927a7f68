"""The ranks that train together. One process alone is a job in which nothing is exchanged."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

import numpy as np

from typedtensor import cuda, distributed
from typedtensor._backend import devices
from typedtensor._backend.dry import is_dry_run
from typedtensor._serialization import _random_state
from typedtensor._tensor.generator import initial_seed, private_stream
from typedtensor._tensor.tensor import Tensor
from typedtensor.distributed import DistributedDataParallel, _launcher
from typedtensor.distributed._checkpoints import everywhere
from typedtensor.distributed._group import Group
from typedtensor.distributed._job import current_group
from typedtensor.nn import Module
from typedtensor.optim import Ema
from typedtensor.train._metrics import Means

_Value = TypeVar("_Value")


class Job:
    """Joins the processes that a launcher started, if `joins` is set and there are any."""

    def __init__(self, model: Module, joins: bool) -> None:
        self._model, self._group = model, Group()
        if (
            joins
            and not is_dry_run()
            and (distributed.is_initialized() or not _launcher.is_alone())
        ):
            distributed.init_process_group()
            self._group = current_group()
        self.rank, self.size = self._group.rank, self._group.size
        self._parallel = model if isinstance(model, DistributedDataParallel) else None
        # A script that wraps its own model also sees to each rank's data and seed.
        self.is_automatic = self.size > 1 and self._parallel is None

    def own_device(self, wanted: devices.DeviceLike) -> devices.device:
        """A device, where plain "cuda" is a GPU for each rank of the host, as far as they go."""
        device = devices.resolved(wanted)
        if (
            self.size > 1
            and wanted is not None
            and devices.device(wanted) == devices.device("cuda")
        ):
            cuda.set_device(self._group.local_rank % cuda.device_count())
            return devices.resolved(wanted)
        return device

    def gathered(self, doing: str, value: _Value) -> list[_Value]:
        """A small value from each rank."""
        if self.size == 1:
            return [value]
        with self._group.together(doing):
            return self._group.gathered(value)

    def greatest(self, *values: int) -> tuple[int, ...]:
        """Each value's maximum over the ranks."""
        if self.size == 1:
            return values
        return tuple(map(max, *self.gathered("between steps", values)))

    def total_weight(self, weight: float, has_batches: bool, is_last: bool) -> float:
        """The weight of a step's batches on all the ranks, which must be at one place."""
        if self.size == 1:
            return weight
        ranks = self.gathered("starting a step", (weight, (has_batches, is_last)))
        if len({place for _, place in ranks}) > 1:
            raise RuntimeError("the ranks' loaders have unlike numbers of batches in an epoch")
        return sum(each for each, _ in ranks)

    def merged(self, means: Means) -> Means:
        """All the ranks' metrics, with the same bits on each."""
        if self.size == 1:
            return means
        first, *others = self.gathered("averaging metrics", means)
        for each in others:
            first.merge(each)
        return first

    def on_first_rank(self, doing: str, action: Callable[[], _Value]) -> _Value:
        """Act on rank 0 alone. Its small result, or its error, comes to all."""
        if self.size == 1:
            return action()
        results = everywhere(doing, lambda: [action()] if self.rank == 0 else [])
        return self.gathered(doing, results)[0][0]

    def copy_from_first_rank(self, values: Iterable[object]) -> None:
        """Give the tensors among some values the elements that they have on rank 0."""
        for value in values if self.size > 1 else ():
            if isinstance(value, Tensor):
                distributed.broadcast(value, 0)

    @contextmanager
    def replicating(self, ema: Ema | None) -> Iterator[None]:
        """Keep the ranks' models alike for a while, starting from rank 0's."""
        if not self.is_automatic:
            yield
            return
        self._parallel = DistributedDataParallel(self._model)
        self.copy_from_first_rank(ema.state_dict()["averages"].values() if ema else ())
        try:
            yield
        finally:
            self._parallel.require_backward_grad_sync = False
        # The rest of the script must draw alike on every rank, as it did before.
        _random_state.put(self.gathered("ending a fit", _random_state.get())[0])

    def no_sync(self) -> AbstractContextManager[None]:
        """A block in which `backward` exchanges nothing."""
        return nullcontext() if self._parallel is None else self._parallel.no_sync()

    def own_noise(self, step: int) -> AbstractContextManager[None]:
        """A block in which ranks with one seed still draw different dropout masks."""
        if not self.is_automatic or self.rank == 0:
            return nullcontext()
        entropy = np.random.SeedSequence((initial_seed(), self.rank, step))
        return private_stream(int(entropy.generate_state(1, np.uint64)[0]))

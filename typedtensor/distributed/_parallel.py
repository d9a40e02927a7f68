"""A model that is trained by every rank at once."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final, Generic, Protocol

import numpy as np
from typing_extensions import TypeVar

from typedtensor._backend import devices
from typedtensor._graph.engine import when_finished
from typedtensor._tensor.base import wrap
from typedtensor._tensor.tensor import Tensor
from typedtensor.distributed import _transfer
from typedtensor.distributed._group import Group
from typedtensor.distributed._job import current_group
from typedtensor.nn._module import HasForward, Module

_Model_co = TypeVar("_Model_co", bound=Module, covariant=True, default=Any)
_Forward_co = TypeVar("_Forward_co", covariant=True)

_MEBIBYTE: Final = 1 << 20
_next_number: Final = itertools.count(1).__next__


class _Wraps(Protocol[_Forward_co]):
    @property
    def module(self) -> HasForward[_Forward_co]: ...


class DistributedDataParallel(Module, Generic[_Model_co]):
    """Keeps the ranks' copies of a model alike. It is called, and checked, as the model is.

    It starts each copy from rank 0's parameters and buffers. When a `backward` that reached the
    model returns, each `.grad` is the mean over the ranks, and with `broadcast_buffers` each buffer
    is rank 0's. Messages hold about `bucket_cap_mb` MiB. Parameters that a rank did not use are
    always handled, whatever `find_unused_parameters` says.
    """

    def __init__(
        self,
        module: _Model_co,
        *,
        broadcast_buffers: bool = True,
        bucket_cap_mb: float = 25,
        find_unused_parameters: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"DistributedDataParallel needs a module, got {type(module).__name__}")
        if not bucket_cap_mb > 0:
            raise ValueError(f"bucket_cap_mb must be positive, got {bucket_cap_mb}")
        self.module: Final = module
        self.training = module.training
        self._replica = _Replica(module, broadcast_buffers, bucket_cap_mb * _MEBIBYTE)
        self._replica.start()

    if TYPE_CHECKING:
        # A checker that finds the model here goes on to check a call of the model itself.
        @property
        def __call__(self) -> _Model_co: ...

        @property
        def forward(self: _Wraps[_Forward_co]) -> _Forward_co:
            """Call the model."""

    else:

        def forward(self, /, *args: Any, **kwargs: Any) -> Any:
            """Call the model."""
            self._replica.watch()  # a parameter may have been thawed or replaced
            return self.module(*args, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """In this block, `backward` only accumulates. The next one outside it averages the sum."""
        outer, self._replica.syncs = self._replica.syncs, False
        try:
            yield
        finally:
            self._replica.syncs = outer


class _Replica:
    """One rank's copy of a model, and what has happened to it since the ranks last met."""

    def __init__(self, model: Module, shares_buffers: bool, bucket_bytes: float) -> None:
        self.syncs = True
        self._model, self._shares_buffers, self._bucket_bytes = model, shares_buffers, bucket_bytes
        self._number = _next_number()  # tells apart two models that look the same
        self._used: set[str] = set()

    def start(self) -> None:
        """Take on rank 0's state."""
        group, state = current_group(), [*self._model.named_parameters(), *self._buffers()]
        if group.size > 1:
            with group.together("wrapping a model in DistributedDataParallel", _layout(state)):
                _transfer.copy_from_first_rank(group, dict(state).values(), self._bucket_bytes)
        self.watch()

    def watch(self) -> None:
        """Hear of each gradient that is accumulated, in place of any earlier wrapper."""
        if current_group().size == 1:
            return
        for name, parameter in self._model.named_parameters():
            if (node := parameter._node) is not None and (retain := node.retain) is not None:
                accumulate = retain.accumulate if isinstance(retain, _Tap) else retain
                node.retain = _Tap(accumulate, self, name)

    def note_use(self, name: str) -> None:
        """Note, during a backward, that a parameter has been given a gradient."""
        self._used.add(name)
        if self.syncs:
            when_finished(self._synchronize)

    def _buffers(self) -> list[tuple[str, Tensor]]:
        return list(self._model.named_buffers())

    def _has_news(self, name: str, parameter: Tensor) -> bool:
        # One that was thawed or replaced since the wrapper's last call has not been watched.
        is_unheard = parameter._node is not None and not isinstance(parameter._node.retain, _Tap)
        return parameter._grad is not None and (is_unheard or name in self._used)

    def _synchronize(self) -> None:
        group, parameters = current_group(), list(self._model.named_parameters())
        if any(each._grad is not None and each._grad.requires_grad for _, each in parameters):
            raise RuntimeError(
                "DistributedDataParallel cannot average gradients that have a history; in place of "
                "backward(create_graph=True), use autograd.grad(..., create_graph=True)"
            )
        buffers = self._buffers() if self._shares_buffers else []
        layout = [f"model {self._number}", *_layout([*parameters, *buffers])]
        with group.together("averaging gradients in backward", layout):
            used = np.array([self._has_news(name, each) for name, each in parameters])
            group.reduce(used, "LOR")
            wanted = itertools.compress((each for _, each in parameters), used)
            for bucket in _transfer.buckets(wanted, self._bucket_bytes):
                _average_gradients(group, bucket)
            _transfer.copy_from_first_rank(group, dict(buffers).values(), self._bucket_bytes)
        self._used.clear()


@dataclass(frozen=True, slots=True)
class _Tap:
    """Stands in for what fills a `.grad`. A hook would also fire under `autograd.grad`."""

    accumulate: Callable[[Tensor], None]
    replica: _Replica
    name: str

    def __call__(self, grad: Tensor) -> None:
        self.accumulate(grad)
        self.replica.note_use(self.name)


def _layout(named: Sequence[tuple[str, Tensor]]) -> list[str]:
    return [f"{name} as {_transfer.described(tensor)}" for name, tensor in named]


def _average_gradients(group: Group, parameters: Sequence[Tensor]) -> None:
    message, parts = _transfer.message_for(parameters, _transfer.wire_dtype(parameters[0]))
    for parameter, part in zip(parameters, parts, strict=True):
        if parameter._grad is None:
            part[...] = 0
            with devices.working_beside(parameter._array):
                parameter.grad = wrap(np.empty_like(parameter._array))
        else:
            with np.errstate(all="ignore"):  # divided first, so that the sum cannot overflow
                np.divide(_transfer.on_host(parameter._grad), group.size, part, dtype=part.dtype)
    group.reduce(message, "SUM")
    for parameter, part in zip(parameters, parts, strict=True):
        assert parameter._grad is not None
        _transfer.announce_write("DistributedDataParallel", parameter._grad)
        _transfer.write(parameter._grad, part)
